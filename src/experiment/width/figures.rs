//! The width experiment's figures.

use std::f64::consts::LN_10;

use super::bounds::heading;
use super::results::{OutputShape, ToleranceResult, WidthResult};
use super::settings::{Goal, Settings, Stat, View};
use crate::math::special::normal_tail;
use crate::math::{geomspace, largest};
use crate::report::or_nan;
use crate::report::plot::{Axis, Figure, Panel, Scale, Series, Stroke, typeset, typeset_number};
use crate::stats::interval::student_95;

/// More widths than this crowd a panel of survival curves.
const MOST_CURVES: usize = 4;

fn symbol(stat: Stat) -> &'static str {
    match stat {
        Stat::Entry => "|Q_{ij} − K_{ij}|",
        Stat::Max => "max |Q_{ij} − K_{ij}|",
        Stat::Frobenius => "‖Q − K‖_{F}",
        Stat::Operator => "‖Q − K‖_{op}",
        Stat::Output => "|f_{i}|",
    }
}

fn width_axis() -> Axis {
    Axis::new("width N", Scale::Log)
}

fn caption(settings: &Settings, trials: u64) -> String {
    let layer = settings.layer.caption(settings.stat == Stat::Entry);
    format!("{layer}, {} trials. Bands are 95% intervals.", typeset_number(trials as f64))
}

pub fn figures(settings: &Settings, results: &[WidthResult], view: &View) -> Vec<Figure> {
    let by_activation: Vec<&[WidthResult]> = results.chunks(settings.widths.len()).collect();
    let summary = match settings.stat {
        Stat::Output => output_panels(&by_activation),
        stat => vec![deviation(stat, &by_activation)],
    };
    let mut figures = vec![Figure::new("width", summary, caption(settings, results[0].trials))];

    let step = settings.widths.len().div_ceil(MOST_CURVES);
    let thinned: Vec<Vec<&WidthResult>> =
        by_activation.iter().map(|all| all.iter().rev().step_by(step).rev().collect()).collect();
    let mut of_curves = match view.down_to {
        Some(_) => format!("{}. Curves are convolutions of the one-neuron law.", settings.layer.caption(true)),
        None => figures[0].caption.clone(),
    };
    if step > 1 {
        of_curves += &format!(" {} of the {} widths are drawn.", thinned[0].len(), settings.widths.len());
    }
    let each = |name: &str, panel: fn(&[&WidthResult]) -> Panel| {
        Figure::new(name, thinned.iter().map(|results| panel(results)).collect(), of_curves.clone())
    };
    figures.push(each("width_survival", survival));
    figures.extend(view.down_to.map(|_| each("width_regimes", regimes)));
    figures
}

/// A value against width, with a band of `reach` times its error.
fn banded(
    colour: usize,
    results: &[WidthResult],
    reach: f64,
    estimate: impl Fn(&WidthResult) -> [Option<f64>; 2],
) -> Series {
    let point = |result: &WidthResult| {
        let [value, error] = estimate(result).map(or_nan);
        [result.width as f64, value, value - reach * error, value + reach * error]
    };
    Series::measured(colour, results.iter().map(point))
}

fn line(colour: usize, stroke: Stroke, results: &[WidthResult], value: fn(&WidthResult) -> Option<f64>) -> Series {
    Series::line(Some(colour), stroke, results.iter().map(|result| [result.width as f64, or_nan(value(result))]))
}

/// What to call the exact values, which hold only for Gaussian weights.
fn exact_label(result: &WidthResult, label: &'static str) -> &'static str {
    if result.exact_is_comparison { "Gaussian weights, to compare" } else { label }
}

/// Explains each kind of line that the panel really has.
fn add_keys(panel: &mut Panel, keys: &[(&str, Stroke)]) {
    let drawn = |stroke: Stroke| {
        panel.series.iter().any(|series| {
            series.stroke == stroke && series.points.iter().any(|point| (point[0] + point[1]).is_finite())
        })
    };
    let keys: Vec<Series> =
        keys.iter().filter(|(_, stroke)| drawn(*stroke)).map(|&(label, stroke)| Series::key(label, stroke)).collect();
    panel.series.extend(keys);
}

fn deviation(stat: Stat, by_activation: &[&[WidthResult]]) -> Panel {
    let mut panel = Panel::new("", width_axis(), Axis::new(symbol(stat), Scale::Log));
    for (colour, results) in by_activation.iter().enumerate() {
        let WidthResult { activation, rate, trials, .. } = &results[0];
        let rate = rate.map_or(String::new(), |rate| format!(", as N^{{{rate:.3}}}").replace('-', "−"));
        let rms = banded(colour, results, student_95(*trials as f64), |result| [result.rms, result.rms_se]);
        panel.series.extend([
            rms.labelled(format!("{}: RMS{rate}", typeset(activation))),
            line(colour, Stroke::Solid, results, |result| result.rms_exact),
            line(colour, Stroke::Dotted, results, |result| result.quantile_99),
            line(colour, Stroke::Dashed, results, |result| result.bound_99),
        ]);
    }
    let measured = by_activation.iter().any(|results| results[0].bound.bound_is_measured == Some(true));
    let bound = if measured { "its bound (constant measured if φ is unbounded)" } else { "the paper's bound on it" };
    let exact = exact_label(&by_activation[0][0], "exact RMS");
    add_keys(&mut panel, &[(exact, Stroke::Solid), ("99th percentile", Stroke::Dotted), (bound, Stroke::Dashed)]);
    panel
}

fn output_panels(by_activation: &[&[WidthResult]]) -> Vec<Panel> {
    let measured = Axis::new("measured E y_{i} y_{j}", Scale::Linear);
    let mut covariance = Panel::new("Covariance at the widest", Axis::new("limit", Scale::Linear), measured);
    let mut kurtosis = Panel::new("Excess kurtosis", width_axis(), Axis::new("excess kurtosis of f_{i}", Scale::Log));
    let mut distance =
        Panel::new("Distance from the Gaussian", width_axis(), Axis::new("Kolmogorov distance of f_{i}", Scale::Log));
    for (colour, results) in by_activation.iter().enumerate() {
        let label = typeset(&results[0].activation);
        let of_shape = |reach: f64, estimate: fn(&OutputShape) -> [Option<f64>; 2]| {
            banded(colour, results, reach, |result| result.output.as_ref().map_or([None; 2], estimate)).labelled(&label)
        };
        let entries = || results[results.len() - 1].output.iter().flat_map(|shape| &shape.covariance);
        let points =
            Series::line(Some(colour), Stroke::None, entries().map(|entry| [entry.y_limit, entry.y].map(or_nan)));
        covariance.series.push(Series { markers: true, ..points }.labelled(&label));
        covariance.series.push(Series::line(None, Stroke::Solid, entries().map(|entry| [or_nan(entry.y_limit); 2])));
        kurtosis.series.push(of_shape(student_95(results[0].trials as f64), |f| [f.kurtosis, f.kurtosis_se]));
        kurtosis.series.push(line(colour, Stroke::Solid, results, |result| result.output.as_ref()?.kurtosis_exact));
        distance.series.push(of_shape(1.0, |f| [f.ks_distance, f.ks_margin]).joined(Stroke::Dotted));
    }
    let mut panels = vec![covariance, kurtosis, distance];
    panels.iter_mut().for_each(|panel| add_keys(panel, &[(exact_label(&by_activation[0][0], "exact"), Stroke::Solid)]));
    panels
}

fn survival(results: &[&WidthResult]) -> Panel {
    let narrowest = results[0];
    let y = Axis::new(&format!("P({} ≥ t)", symbol(narrowest.stat)), Scale::Exponent);
    let mut panel = Panel::new(typeset(&narrowest.activation), Axis::new("threshold t", Scale::Log), y);
    for (colour, WidthResult { width, curve, sampled_curve, .. }) in results.iter().enumerate() {
        // Half of one ReLU neuron's outputs are 0, and its curve would stretch the axis by many decades.
        let least = if narrowest.stat == Stat::Output { 0.1 * or_nan(narrowest.rms_exact) } else { 0.0 };
        let measured = curve
            .iter()
            .filter(|at| at.t >= least)
            .map(|at| [Some(at.t), at.log10_p, at.log10_p_low, at.log10_p_high].map(or_nan));
        panel.series.push(Series::measured(colour, measured).labelled(format!("N = {width}")));
        if sampled_curve.is_none() {
            let exact = curve.iter().map(|at| [at.t, or_nan(at.log10_p_exact)]);
            panel.series.push(Series::line(Some(colour), Stroke::Solid, exact).into_guide());
        }
    }
    add_keys(&mut panel, &[(exact_label(narrowest, "exact law"), Stroke::Solid)]);
    panel.series.extend(if narrowest.stat == Stat::Output { gaussian_limit(results) } else { bounds(narrowest) });
    panel
}

/// Only the narrowest width's are drawn. They lie to the right of every curve, where others would cross them.
fn bounds(result: &WidthResult) -> Vec<Series> {
    let paper = heading([result.bound].into_iter());
    let curve = &result.bound_curve;
    let both = [
        (paper, Series::line(Some(0), Stroke::Dashed, curve.iter().filter_map(|at| Some([at.t?, at.log10_p])))),
        (
            "Hoeffding",
            Series::line(Some(0), Stroke::Dotted, curve.iter().filter_map(|at| Some([at.t_hoeffding?, at.log10_p]))),
        ),
    ];
    let drawn = both.into_iter().filter(|(_, series)| !series.points.is_empty());
    drawn.map(|(name, series)| series.labelled(format!("{name}, N = {}", result.width))).collect()
}

/// P(|f| ≥ t) = 2 P(G ≥ t / RMS), for the normal that f tends to.
fn gaussian_limit(results: &[&WidthResult]) -> Vec<Series> {
    let thresholds = || results.iter().flat_map(|result| &result.curve).map(|point| point.t);
    let Some(rms) = results[0].rms_exact.filter(|_| thresholds().next().is_some()) else { return Vec::new() };
    let across = geomspace(-largest(thresholds().map(|t| -t)), largest(thresholds()), 300);
    let points = across.map(|t| [t, (2.0 * normal_tail(t / rms)).log10()]);
    vec![Series::line(None, Stroke::Dashed, points).labelled("Gaussian limit").into_guide()]
}

fn regimes(results: &[&WidthResult]) -> Panel {
    let y = Axis::new("−ln P(|Q_{ij} − K_{ij}| ≥ t)", Scale::Log);
    let mut panel = Panel::new(typeset(&results[0].activation), Axis::new("threshold t", Scale::Log), y);
    let mut crossovers = Vec::new();
    for (colour, WidthResult { width, curve, rms_exact, regimes, .. }) in results.iter().enumerate() {
        let points = curve.iter().map(|point| [point.t, -LN_10 * or_nan(point.log10_p)]);
        panel.series.push(Series::line(Some(colour), Stroke::Solid, points).labelled(format!("N = {width}")));
        let (Some(first), Some(last)) = (curve.first(), curve.last()) else { continue };
        let regimes = regimes.unwrap_or_default();
        let gaussian = |t: f64| [t, 0.5 * (t / or_nan(*rms_exact)).powi(2)];
        let weibull = |t: f64| [t, or_nan(regimes.weibull_coefficient) * t.powf(regimes.weibull_order)];
        let crossover = regimes.crossover.unwrap_or(last.t);
        panel
            .series
            .push(Series::line(Some(colour), Stroke::Dotted, [first.t, 2.0 * crossover].map(gaussian)).into_guide());
        panel
            .series
            .push(Series::line(Some(colour), Stroke::Dashed, [0.5 * crossover, last.t].map(weibull)).into_guide());
        crossovers.extend(regimes.crossover.map(gaussian));
    }
    add_keys(&mut panel, &[("t^{2} branch", Stroke::Dotted), ("(Nt)^{α} branch", Stroke::Dashed)]);
    if !crossovers.is_empty() {
        panel
            .series
            .push(Series { markers: true, ..Series::line(None, Stroke::None, crossovers) }.labelled("crossover"));
    }
    panel
}

pub fn search(settings: &Settings, goal: Goal, results: &[ToleranceResult]) -> Figure {
    let y = Axis::new(&format!("P({} ≥ {})", symbol(settings.stat), typeset_number(goal.tolerance)), Scale::Log);
    let mut panel = Panel::new("", width_axis(), y);
    for (colour, result) in results.iter().enumerate() {
        let required = result.required_width.map(|width| width as f64);
        // The ladder also holds the rungs around the other activations' answers.
        let near = result
            .ladder
            .iter()
            .filter(|rung| required.is_none_or(|width| (rung.width as f64 / width).ln().abs() < 0.5));
        let points =
            near.map(|rung| [Some(rung.width as f64), rung.failure, rung.failure_low, rung.failure_high].map(or_nan));
        let answer = required.map_or("none confirmed".into(), |width| format!("N = {width} suffices"));
        panel
            .series
            .push(Series::measured(colour, points).labelled(format!("{}: {answer}", typeset(&result.activation))));
        panel.series.extend(required.map(|width| {
            Series::line(Some(colour), Stroke::Dotted, [[width, 1e-3 * goal.failure], [width, 1.0]]).into_guide()
        }));
    }
    let target = [1.0, 1e9].map(|width| [width, goal.failure]);
    panel.series.push(Series::line(None, Stroke::Dashed, target).labelled("failure allowed").into_guide());
    Figure::new("width", vec![panel], caption(settings, results[0].trials))
}
