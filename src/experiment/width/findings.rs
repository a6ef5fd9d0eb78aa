//! A width run's results, with their table, notes and figures.

use rayon::prelude::*;

use super::bounds::{Bounds, heading};
use super::channel::Channel;
use super::curves::Resolution;
use super::entry_law::EntryLaws;
use super::figures::figures;
use super::measurement::Measurement;
use super::moments::{self, CellNeeds};
use super::plan::WidthPlan;
use super::settings::{Settings, View};
use super::wording::{Cell, Wording};
use crate::compute::width::tally::{DeviationTally, WidthTally};
use crate::experiment::network_spec::reach::{strayed, unresolved_refusal};
use crate::message::{Message, Name, message};
use crate::model::{Activation, Stat};
use crate::report::summary::{Column, Moment};
use crate::report::{Findings, brief, known, or_nan, with_error};
use crate::results::{Regimes, WidthResult};
use crate::setting::STAT;
use crate::stats::slope_weights;
use crate::theory::law::Law;
use crate::theory::log_variance::Heaviness;
use crate::watch::Phase;

pub fn findings(settings: &Settings, plan: &WidthPlan, tally: &WidthTally, view: &View, phase: &Phase<'_>) -> Findings {
    let (mut all, mut notes, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
    let empty = vec![DeviationTally::default(); plan.widths.len()];
    notes.extend(scope_notes(settings));
    let mut heaviness: Vec<Vec<Heaviness>> = Vec::new();
    for (at, (phi, _)) in settings.channels().into_iter().enumerate() {
        let (channel, cells, down_to) = (&plan.channels[at], tally.get(at).unwrap_or(&empty), view.down_to);
        let (activation, nth_depth) = (at / settings.spec.depths.len(), at % settings.spec.depths.len());
        if nth_depth == 0 {
            let at_width = moments::heaviness(settings, plan, activation);
            heaviness = plan.widths.par_iter().map(|&width| at_width(width)).collect();
        }
        let laws = channel.overflow.is_none().then(|| EntryLaws::new(settings, plan, at, down_to, phase)).flatten();
        let resolution = Resolution::new(settings, plan, at);
        let at_width = |((&width, cell), heaviness): ((&usize, &DeviationTally), &Vec<Heaviness>)| {
            if let Some(lost) = lost_cell(settings, plan, at, width, cell) {
                return lost;
            }
            let needs = CellNeeds::new(settings, plan, at, heaviness.get(nth_depth).copied(), width, cell.sizes.count);
            let (curves, law) = (resolution.curves(cell, width), laws.as_ref().and_then(|laws| laws.at(width, phase)));
            Measurement {
                settings,
                plan,
                at,
                channel,
                rounding_error: resolution.rounding_error,
                width,
                cell,
                curves,
                law,
                down_to,
                needs,
            }
            .result()
        };
        let (mut results, its_warnings): (Vec<WidthResult>, Vec<Vec<Message>>) =
            plan.widths.par_iter().zip(cells).zip(&heaviness).map(at_width).unzip();

        let curves: Vec<_> = results.iter().map(|result| (result.width, &result.curve[..])).collect();
        let bounds = Bounds::new(settings, plan, phi, &curves, phase);
        let rate = rate(&results).filter(|_| settings.stat != Stat::Output);
        let far_tail = down_to
            .filter(|_| channel.deep.is_none())
            .and_then(|_| phase.if_time(|| FarTail::new(phi, plan, channel))?);
        for result in &mut results {
            bounds.add_to(result);
            (result.rate, result.rate_se) = rate.unzip();
            result.regimes = far_tail.as_ref().map(|tail| tail.regimes(channel, result.width as f64));
            result.rescale(channel.scale(settings), &settings.at);
        }
        let name = settings.name(at);
        notes.extend(
            rate.map(|(rate, se)| {
                message!("{name}: the RMS deviation goes as N to the power {}.", with_error(rate, se))
            }),
        );
        notes.extend(bounds.note(phi).map(Message::from));
        warnings.extend(its_warnings.concat());
        all.extend(results);
    }
    warnings.dedup();
    if all.iter().any(WidthResult::has_stand_in) {
        notes.push("A few rare networks account for most of some means, and these trials are too few to meet them. The table then has the exact value or a lower bound (≥). Curves and quantiles are not affected.".into());
    }
    if view.down_to.is_some() {
        notes
            .push("The curves are convolutions of the one-neuron law, with their numerical error as intervals.".into());
    }
    if !settings.layer.is_gaussian() {
        notes.push("K and the exact values are those of Gaussian f32 weights, for comparison. The bounds of Ganguly et al. do not apply around that K.".into());
    }
    Findings { notes, warnings, ..presented(std::slice::from_ref(settings), view, all) }
}

/// The result and the warning of a cell that f32 or f64 cannot hold.
fn lost_cell(
    settings: &Settings,
    plan: &WidthPlan,
    at: usize,
    width: usize,
    cell: &DeviationTally,
) -> Option<(WidthResult, Vec<Message>)> {
    let channel = &plan.channels[at];
    let unresolved = || unresolved_refusal(channel.deep.as_ref()?.unresolved, channel.entry_size(settings), width);
    let at_width = (cell.overflowed > 0).then(|| strayed(settings.channels()[at].0)).or_else(unresolved);
    let (cause, place) = match &channel.overflow {
        Some(cause) => (cause.clone(), String::new()),
        None => (at_width?.message(), format!(", N = {width}")),
    };
    let warning = message!("{}{place} has no result: {cause}", settings.name(at));
    let blank = WidthResult::blank(settings, plan, at, width);
    Some((
        WidthResult { trials: cell.trials(), overflow: Some(cause.spelled(&Name::in_shell)), ..blank },
        vec![warning],
    ))
}

/// What the numbers are of, where a reader could take them for something else.
pub fn scope_notes(settings: &Settings) -> impl Iterator<Item = Message> {
    let of_pair = settings.layer.pair_note().filter(|_| settings.stat == Stat::Entry);
    let of_pair = of_pair.map(|note| message!("{note} {STAT} max, frobenius or operator uses them all."));
    let network = settings.spec.network.as_ref().map(|text| message!("The network is {text}."));
    network
        .into_iter()
        .chain(of_pair)
        .chain(settings.relative.then(|| "Deviations are shares of the limit's size.".into()))
}

pub fn presented(variants: &[Settings], view: &View, results: Vec<WidthResult>) -> Findings {
    let wording = Wording::new(variants);
    let (mut all, figures) = (setup_columns(wording), figures(variants, &results, view));
    all.extend(columns(wording, view, &results));
    let keys: &[_] = match wording.has_labels() {
        true => &["activation", "width", "depth", "rho", "sigma", "label"],
        false => &["activation", "width", "depth", "rho", "sigma"],
    };
    Findings { keys, figures, ..Findings::new(results, &all) }
}

/// What tells the results apart, and the limit's size.
pub fn setup_columns<T: Cell + 'static>(wording: Wording<'_>) -> Vec<Column<T>> {
    let (mut axes, mut columns) = (wording.axes, Vec::new());
    axes.varied.sigma |= !wording.is_one_layer();
    columns.extend(wording.has_labels().then(|| Column::new("network", |r: &T| r.label().map(String::from))));
    columns.extend(wording.names_activations().then(|| Column::new("activation", |r: &T| r.activation().to_owned())));
    columns.extend(axes.columns(|r: &T| r.setup().rho, |r| r.setup().sigma));
    let has_depth = wording.variants.iter().any(|variant| variant.spec.has_depth());
    columns.extend(has_depth.then(|| Column::new("depth", |r: &T| r.setup().depth)));
    columns.push(Column::new("limit's size", |r: &T| r.setup().limit_size));
    columns
}

fn columns(wording: Wording<'_>, view: &View, results: &[WidthResult]) -> Vec<Column<WidthResult>> {
    let (settings, is_one_layer) = (wording.settings, wording.is_one_layer());
    let mut columns =
        vec![Column::new("width", |r: &WidthResult| r.width), Column::new("trials", |r: &WidthResult| r.trials)];
    if settings.stat == Stat::Output {
        columns.extend([
            Column::new("RMS of f", WidthResult::rms_moment),
            Column::new("excess kurtosis", WidthResult::kurtosis_moment),
            Column::new("exact", |r: &WidthResult| r.output.as_ref()?.kurtosis_exact),
            Column::new("KS distance", |r: &WidthResult| r.output.as_ref().map(|f| (f.ks_distance, f.ks_margin))),
            Column::new("kurtosis of y", |r: &WidthResult| {
                r.output.as_ref().map(|f| Moment::from([f.y_kurtosis, f.y_kurtosis_se, f.y_kurtosis_low]))
            }),
        ]);
        return columns;
    }
    columns.push(Column::new("mean deviation", WidthResult::mean_moment));
    columns.push(Column::new("RMS", WidthResult::rms_moment));
    if results.iter().any(|result| result.rms_exact.is_some()) {
        columns.push(Column::new("exact RMS", |r: &WidthResult| r.rms_exact));
    }
    columns.push(Column::new("99th percentile", |r: &WidthResult| r.quantile_99));
    if is_one_layer {
        columns.push(Column::new(heading(results.iter().map(|result| result.bound)), |r: &WidthResult| r.bound_99));
    }
    columns.push(Column::new("tail slope", |r: &WidthResult| (r.slope, r.slope_se)));
    if !is_one_layer && results.iter().any(|result| result.setup.tail_class.is_some()) {
        columns.push(Column::new("tail order", |r: &WidthResult| {
            r.setup.tail_order.map(brief).or(r.setup.tail_class.map(String::from))
        }));
    }
    if settings.stat == Stat::Entry && (!is_one_layer || !settings.layer.is_gaussian()) {
        columns.push(Column::new("shift", |r: &WidthResult| {
            r.entry.map(|at| Moment::from([at.shift, at.shift_se, at.shift_low]))
        }));
        columns.push(Column::new("spread", |r: &WidthResult| {
            r.entry.map(|at| Moment::from([at.spread, at.spread_se, at.spread_low]))
        }));
    }
    if view.down_to.is_some() || !settings.at.is_empty() {
        columns.push(Column::new("last t", |r: &WidthResult| r.last_t));
        columns.push(Column::new("its log10 P", |r: &WidthResult| r.last_log10_p));
    }
    columns
}

/// The slope of ln RMS on ln N. Widths share neurons, so the error allows for any correlation.
fn rate(results: &[WidthResult]) -> Option<(f64, f64)> {
    let weights = slope_weights(results.iter().map(|result| (result.width as f64).ln()))?;
    let (rate, se) = results.iter().zip(weights).fold((0.0, 0.0), |(rate, se), (result, weight)| {
        let rms = or_nan(result.rms);
        (rate + weight * rms.ln(), se + weight.abs() * or_nan(result.rms_se) / rms)
    });
    (rate + se).is_finite().then_some((rate, se))
}

/// One neuron's law far out, where −ln P(|V − K| ≥ t) ≈ (t / scale)^α.
struct FarTail {
    alpha: f64,
    scale: f64,
}

impl FarTail {
    fn new(phi: &Activation, plan: &WidthPlan, channel: &Channel) -> Option<Self> {
        let alpha = plan.pair.summand_class(phi).order().filter(|&alpha| alpha < 2.0 && channel.variance > 0.0)?;
        let law = Law::of_summand(phi, plan.pair)?;
        Some(Self { alpha, scale: law.quantile(channel.kernel, law.depth()) / (-law.depth()).powf(alpha.recip()) })
    }

    /// The central limit theorem gives −ln P ≈ N t² / (2 Var V) for small t. For large t and α ≤ 1 one
    /// neuron jumps by Nt, which gives (Nt / scale)^α; for α > 1 all shift by t, which gives N (t / scale)^α.
    fn regimes(&self, channel: &Channel, width: f64) -> Regimes {
        let gaussian = width / (2.0 * channel.variance);
        let weibull = width.powf(self.alpha.min(1.0)) / self.scale.powf(self.alpha);
        Regimes {
            gaussian_coefficient: known(gaussian),
            weibull_coefficient: known(weibull),
            weibull_order: self.alpha,
            crossover: known((weibull / gaussian).powf((2.0 - self.alpha).recip())),
        }
    }
}
