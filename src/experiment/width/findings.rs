//! From the width experiment's tallies to its results.

use std::f64::consts::LN_10;

use rayon::prelude::*;
use serde_json::{Value, json};

use super::blur::Blur;
use super::bounds::{Bounds, heading};
use super::curves::{Curves, EntryLaws};
use super::plan::{Channel, Plan};
use super::sampling::{Cell, WidthTally};
use super::{Settings, Stat, View, figures, output};
use crate::experiment::audit::Audit;
use crate::experiment::curve::Point;
use crate::math::linspace;
use crate::model::activation::Activation;
use crate::report::{Column, Findings, Record, brief, extend, with_error};
use crate::stats::slope_weights;
use crate::theory::law::Law;

pub fn findings(settings: &Settings, plan: &Plan, tally: &WidthTally, view: &View) -> Findings {
    let mut findings = Findings { keys: &["activation", "width"], ..Findings::default() };
    let empty = vec![Cell::default(); plan.widths.len()];
    for (at, phi) in settings.activations.iter().enumerate() {
        let (channel, cells) = (&plan.channels[at], tally.get(at).unwrap_or(&empty));
        let laws = EntryLaws::new(settings, plan, phi, channel, view.down_to);
        let blur = Blur::new(settings, plan, at);
        let at_width =
            |(&width, cell): (&usize, &Cell)| result(settings, plan, (at, blur), cell, width, laws.as_ref(), view);
        let (mut results, warnings): (Vec<Value>, Vec<Vec<String>>) =
            plan.widths.par_iter().zip(cells).map(at_width).unzip();
        findings.warnings.extend(warnings.concat());
        let curves = results.iter().map(|result| result["curve"].as_array().map_or(&[][..], Vec::as_slice));
        let bounds = Bounds::new(settings, plan, phi, &plan.widths.iter().copied().zip(curves).collect::<Vec<_>>());
        let (rate, rate_se) = rate(&results).filter(|_| settings.stat != Stat::Output).unzip();
        let branches = view.down_to.and_then(|_| Branches::new(phi, plan, channel));
        for (result, &width) in results.iter_mut().zip(&plan.widths) {
            add_bounds(result, &bounds, width as f64);
            extend(result, json!({"rate": rate, "rate_se": rate_se}));
            branches.iter().for_each(|branches| extend(result, branches.fields(channel, width as f64)));
        }
        let rate = rate.zip(rate_se).map(|(rate, se)| with_error(rate, se));
        findings.notes.extend(rate.map(|rate| format!("{phi}: the RMS deviation goes as N to the power {rate}.")));
        findings.notes.extend(bounds.note(phi));
        findings.results.extend(results);
    }
    findings.columns = columns(settings, view, &findings.results);
    findings.warnings.dedup();
    findings.notes.extend(
        view.down_to.map(|_| {
            "The curves are convolutions of the one-neuron law, with their numerical error as intervals.".into()
        }),
    );
    findings.notes.extend(
        (!settings.layer.is_gaussian())
            .then(|| "K and the exact values are those of Gaussian f32 weights, for comparison. The paper's bounds do not apply around that K.".into()),
    );
    findings.figures = figures::figures(settings, &findings.results, view);
    findings
}

fn columns(settings: &Settings, view: &View, results: &[Value]) -> Vec<Column> {
    let mut columns =
        vec![Column::new("activation", "activation"), Column::new("width", "width"), Column::new("trials", "trials")];
    if settings.stat == Stat::Output {
        columns.extend([
            Column::with_error("RMS of f", "rms", "rms_se"),
            Column::new("limit", "rms_exact"),
            Column::with_error("excess kurtosis", "kurtosis", "kurtosis_se"),
            Column::new("exact", "kurtosis_exact"),
            Column::with_error("KS distance", "ks_distance", "ks_margin"),
            Column::with_error("kurtosis of y", "y_kurtosis", "y_kurtosis_se"),
        ]);
        return columns;
    }
    columns
        .extend([Column::with_error("mean deviation", "mean", "mean_se"), Column::with_error("RMS", "rms", "rms_se")]);
    columns.extend(
        matches!(settings.stat, Stat::Entry | Stat::Frobenius).then_some(Column::new("exact RMS", "rms_exact")),
    );
    columns.extend([Column::new("99th percentile", "quantile_99"), Column::new(heading(results), "bound_99")]);
    columns.extend(
        (settings.stat == Stat::Entry && !settings.layer.is_gaussian())
            .then_some(Column::with_error("shift", "shift", "shift_se")),
    );
    if view.down_to.is_some() || !settings.at.is_empty() {
        columns.extend([Column::new("last t", "last_t"), Column::new("its log10 P", "last_log10_p")]);
    }
    columns
}

fn result<'a>(
    settings: &Settings,
    plan: &Plan,
    (activation, blur): (usize, Blur),
    cell: &Cell,
    width: usize,
    laws: Option<&'a EntryLaws<'a>>,
    view: &View,
) -> (Value, Vec<String>) {
    let (phi, channel) = (&settings.activations[activation], &plan.channels[activation]);
    let (curves, law) = (Curves::new(settings, plan, activation, blur, cell, width), laws.map(|laws| laws.at(width)));
    let (trials, scaled) = (cell.sizes.count, |value: Option<f64>| Some(value? * channel.unit));
    let rms = cell.squares.mean().map(f64::sqrt);
    let rms_exact = channel.mean_square.map(|mean_square| (mean_square / width as f64).sqrt());
    let quantiles = curves.quantiles();
    let unresolved = settings.at.iter().filter(|&&t| !curves.resolves(t));
    let cause = "it is below f32's rounding, or deviations pile up on it, as they do at |K|; move it by 0.1%";
    let mut warnings: Vec<String> =
        unresolved.map(|t| format!("{phi}, N = {width}: t = {t} is left out: {cause}")).collect();
    if channel.variance == 0.0 && settings.stat == Stat::Entry {
        warnings.push(format!("{phi}: the summand is constant, so there is no deviation"));
    } else if settings.layer.is_gaussian() && channel.variance.is_infinite() {
        warnings.push(format!(
            "{phi}: the summand's variance is infinite or beyond f64, so there is no exact law, and the RMS and standard errors mean nothing"
        ));
    } else if settings.layer.is_gaussian() && scaled(rms).zip(rms_exact).is_some_and(|(rms, exact)| rms < 0.7 * exact) {
        warnings.push(format!(
            "{phi}: the sampled RMS and the errors are too small, because rare large deviations have not been drawn"
        ));
    }
    warnings.extend(settings.at.iter().filter(|&&t| blur.slack(width) > 0.0 && curves.resolves(t) && curves.has_atom_at(t)).map(|t| {
        format!("{phi}, N = {width}: many layers have one deviation at or next to t = {t}; those within {} below t count as reaching it", brief(blur.slack(width)))
    }));
    let (mut audit, points) = (Audit::default(), curves.counted(law.as_ref()));
    let rounding = blur.of_size(width, scaled(rms).unwrap_or(0.0));
    let rms_se = scaled(cell.squares.se().zip(rms).map(|(se, rms)| if se == 0.0 { 0.0 } else { se / (2.0 * rms) }));
    let (mean_se, rms_se) =
        (audit.error("the mean", scaled(cell.sizes.se()), rounding), audit.error("the RMS", rms_se, rounding));
    let unknown = points.iter().filter(|point| point.exact.is_none() && point.count >= 10).count();
    warnings.extend((law.is_some() && unknown > 0 && view.down_to.is_none()).then(|| {
        format!(
            "{phi}, N = {width}: the convolution is not good to 1% at {unknown} thresholds, which have no exact value"
        )
    }));
    audit.curve(&points, settings.layer.is_gaussian());
    // An RMS that is too small has its warning above, and few trials do not show their own error.
    if let (Some(rms), Some(exact), Some(se)) = (scaled(rms), rms_exact, rms_se)
        && settings.layer.is_gaussian()
        && trials >= 100
        && rms >= 0.7 * exact
    {
        audit.compare((rms - exact) / se, || "the RMS".into());
    }
    let constant = channel.variance == 0.0 && settings.stat == Stat::Entry;
    warnings.extend(audit.warnings().filter(|_| !constant).map(|warning| format!("{phi}, N = {width}: {warning}")));
    let mut result = json!({
        "activation": phi,
        "width": width,
        "trials": trials,
        "stat": settings.stat,
        "mean": scaled(cell.sizes.mean()),
        "mean_se": mean_se,
        "rms": scaled(rms),
        "rms_se": rms_se,
        "rounding": rounding,
        "rms_exact": rms_exact,
        "quantile_99": quantiles.get(2).map(|quantile| &quantile["value"]),
        "exact_is_comparison": !settings.layer.is_gaussian(),
        "method": "plain sampling",
        "quantiles": quantiles,
        "curve": points.iter().map(Point::json).collect::<Vec<_>>(),
    });
    if settings.stat == Stat::Entry {
        let signed = crate::stats::moments::Moments { sum: cell.shift, ..cell.sizes };
        extend(
            &mut result,
            json!({"kernel_exact": channel.kernel, "shift": scaled(signed.mean()), "shift_se": scaled(signed.se()).map(|se| se.hypot(rounding))}),
        );
    }
    extend(&mut result, output::fields(settings, channel, &cell.output, width as f64, blur.relative()));
    if let (Some(law), Some(down_to)) = (&law, view.down_to) {
        let ((curve, whole), sampled) = (curves.convolved(law, down_to), result["curve"].take());
        let deepest = curve.iter().map(Record).filter_map(|point| point.number("log10_p")).fold(0.0, f64::min);
        if !whole || (settings.at.is_empty() && deepest > down_to.log10()) {
            let cause = "the summand ends, they lie beyond --down-to, or the convolution's error is over 10%";
            warnings.push(format!(
                "{phi}, N = {width}: the curve reaches 1e{}, with points left out where {cause}",
                brief(deepest.round())
            ));
        }
        extend(&mut result, json!({"method": "convolution", "curve": curve, "sampled_curve": sampled}));
    }
    let last =
        Record(&result).records("curve").last().map(|point| (point.number("t"), point.number("log10_p"))).unzip();
    extend(&mut result, json!({"last_t": last.0, "last_log10_p": last.1}));
    (result, warnings)
}

fn add_bounds(result: &mut Value, bounds: &Bounds, width: f64) {
    extend(result, bounds.fields());
    result["bound_99"] = json!(bounds.paper.map(|bound| bound.threshold_for(width, 0.01)));
    result["hoeffding_99"] = json!(bounds.hoeffding.map(|bound| bound.threshold_for(width, 0.01)));
    // A loose bound says nothing at the measured thresholds, so it also gets a curve of its own.
    let deepest = Record(result)
        .records("curve")
        .iter()
        .filter_map(|point| point.number("log10_p"))
        .fold(-1.0, f64::min)
        .max(-305.0);
    let at_level = |log10_p: f64| {
        let [paper, hoeffding] = [bounds.paper, bounds.hoeffding]
            .map(|bound| bound.map(|bound| bound.threshold_for(width, 10f64.powf(log10_p))));
        json!({"log10_p": log10_p, "t": paper, "t_hoeffding": hoeffding})
    };
    result["bound_curve"] = linspace(0.0, 1.0, 30)
        .filter(|_| bounds.paper.is_some())
        .map(|share| at_level(deepest * share * share))
        .collect();
    for point in result["curve"].as_array_mut().into_iter().flatten() {
        let t = Record(point).plotted("t");
        let [paper, hoeffding] =
            [bounds.paper, bounds.hoeffding].map(|bound| bound.map(|bound| bound.ln_p(width, t) / LN_10));
        extend(point, json!({"log10_bound": paper, "log10_hoeffding": hoeffding}));
    }
}

/// The slope of ln RMS on ln N. Widths share neurons, so the error allows for any correlation.
fn rate(results: &[Value]) -> Option<(f64, f64)> {
    let results = results.iter().map(Record);
    let weights = slope_weights(results.clone().map(|result| result.plotted("width").ln()))?;
    let (rate, se) = results.zip(weights).fold((0.0, 0.0), |(rate, se), (result, weight)| {
        (
            rate + weight * result.plotted("rms").ln(),
            se + weight.abs() * result.plotted("rms_se") / result.plotted("rms"),
        )
    });
    (rate + se).is_finite().then_some((rate, se))
}

/// The two regimes of Theorem 1: −ln P ≈ N t² / 2 Var V for small t, and (N t / scale)^α for large.
struct Branches {
    alpha: f64,
    /// From the one-neuron law, far out.
    scale: f64,
}

impl Branches {
    fn new(phi: &Activation, plan: &Plan, channel: &Channel) -> Option<Self> {
        let alpha = plan.pair.summand_class(phi).order().filter(|&alpha| alpha < 2.0 && channel.variance > 0.0)?;
        let law = Law::of_summand(phi, plan.pair)?;
        Some(Self { alpha, scale: law.quantile(channel.kernel, law.depth()) / (-law.depth()).powf(alpha.recip()) })
    }

    fn fields(&self, channel: &Channel, width: f64) -> Value {
        let (gaussian, weibull) =
            (width / (2.0 * channel.variance), width.powf(self.alpha.min(1.0)) / self.scale.powf(self.alpha));
        let crossover = (weibull / gaussian).powf((2.0 - self.alpha).recip());
        json!({"gaussian_coefficient": gaussian, "weibull_coefficient": weibull, "weibull_order": self.alpha, "crossover": crossover})
    }
}
