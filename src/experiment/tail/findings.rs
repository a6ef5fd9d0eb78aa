//! A tail run's results, with their table, notes and figures.

use rayon::prelude::*;

use super::analysis::Analysis;
use super::context::Context;
use super::context::subject;
use super::figures::figures;
use super::plan::TailPlan;
use super::settings::{Settings, View};
use crate::compute::tail::TailTally;
use crate::experiment::overlay::{Facet, varied};
use crate::experiment::sweep::Axes;
use crate::message::{Message, message};
use crate::report::summary::{Column, Moment};
use crate::report::{Findings, brief, or_nan};
use crate::results::TailResult;
use crate::setting::{DOWN_TO, FIT};
use crate::watch::Phase;

pub fn findings(settings: &Settings, plan: &TailPlan, tally: &TailTally, view: &View, phase: &Phase<'_>) -> Findings {
    let analyse = |at: usize| Analysis::new(settings, plan, tally, at).result(view, phase);
    let (results, warnings): (Vec<TailResult>, Vec<Vec<Message>>) =
        (0..settings.activations.len()).into_par_iter().map(analyse).unzip();
    let notes = notes(settings, plan, tally, &results);
    Findings {
        notes,
        warnings: warnings.concat(),
        ..presented(&Settings::context(std::slice::from_ref(settings), view), results)
    }
}

impl Settings {
    pub(super) fn context(variants: &[Self], view: &View) -> Context {
        let (context, is_stratified) = (Context::new(variants, view), variants[0].down_to.is_some());
        Context { is_stratified, window: context.window.filter(|_| !is_stratified || view.window.is_some()), ..context }
    }
}

pub fn presented(context: &Context, results: Vec<TailResult>) -> Findings {
    let is_deep = results[0].width.is_some();
    let keys: &[_] = if is_deep {
        &["activation", "label", "depth", "width", "rho", "sigma"]
    } else {
        &["activation", "rho", "sigma"]
    };
    let (columns, figures) = (columns(context.axes, &results), figures(context, &results));
    Findings { keys, figures, ..Findings::new(results, &columns) }
}

fn columns(axes: Axes, results: &[TailResult]) -> Vec<Column<TailResult>> {
    let any = |has: fn(&TailResult) -> bool| results.iter().any(has);
    let (is_deep, is_gaussian) = (any(|r| r.width.is_some()), !any(|r| r.exact_is_comparison));
    let [slope, kernel] = if is_gaussian { ["exact slope", "K exact"] } else { ["Gaussian slope", "Gaussian K"] };
    let is_named_by_label = any(|r| r.label.is_some())
        && !varied(&Vec::from_iter(results.iter().map(subject))).contains(&Facet::Activation);
    let limit = |r: &TailResult| r.slope_limit.map_or(r.tail_class.into(), brief);
    let estimate = |r: &TailResult| Moment::from([r.kernel_estimate, r.kernel_se, r.kernel_estimate_low]);
    let names = [
        (any(|r| r.label.is_some()), Column::new("network", |r: &TailResult| r.label.clone())),
        (!is_named_by_label, Column::new("activation", |r: &TailResult| r.activation.clone())),
    ];
    let numbers = [
        (any(|r| r.depth.is_some()), Column::new("depth", |r: &TailResult| r.depth)),
        (is_deep, Column::new("width", |r: &TailResult| r.width)),
        (true, Column::new("fitted slope", |r: &TailResult| (r.slope, r.slope_se))),
        (!is_deep || any(|r| r.slope_exact.is_some()), Column::new(slope, |r: &TailResult| r.slope_exact)),
        (any(|r| r.slope_deep.is_some()), Column::new("deep slope", |r: &TailResult| (r.slope_deep, r.slope_deep_se))),
        (any(|r| r.slope_deep_exact.is_some()), Column::new("exact", |r: &TailResult| r.slope_deep_exact)),
        (true, Column::new("limit", limit)),
        (!is_deep, Column::new("K estimate", estimate)),
        (true, Column::new(kernel, |r: &TailResult| Some(r.kernel_exact).filter(|_| r.overflow.is_none()))),
        (!is_gaussian, Column::new("shift", |r: &TailResult| (r.kernel_shift, r.kernel_se))),
        (is_deep, Column::new("networks", |r: &TailResult| r.trials)),
        (true, Column::new("samples", |r: &TailResult| r.samples)),
    ];
    let settings = axes.columns(|r: &TailResult| r.rho, |r| r.sigma).map(|column| (true, column));
    names
        .into_iter()
        .chain(settings)
        .chain(numbers)
        .filter_map(|(is_shown, column)| is_shown.then_some(column))
        .collect()
}

fn notes(settings: &Settings, plan: &TailPlan, tally: &TailTally, results: &[TailResult]) -> Vec<Message> {
    let falls_short = |result: &TailResult| or_nan(result.slope_exact) < 0.97 * or_nan(result.slope_limit);
    let mut notes = Vec::from_iter(settings.layer.pair_note());
    notes.push(
        "The slope is that of ln(−ln P) against ln t, where P is the chance that one neuron's contribution to the kernel is \
         over t from its mean K. A smaller slope is a heavier tail."
            .into(),
    );
    notes.extend((settings.layer.rows > 2).then(|| {
        message!(
            "`tail` draws fresh weights on those two rows. For the tails of the saved values themselves, use {FIT}."
        )
    }));
    if !settings.layer.is_gaussian() {
        notes.push(
            "The exact values are those of Gaussian f32 weights, for comparison. Z is centred on their K.".into(),
        );
    } else if results.iter().any(falls_short) {
        let why = "The limit is the slope as P tends to 0. It is approached so slowly that the exact law falls short of it too on these thresholds";
        notes.push(match plan.strata {
            1 => message!("{why} (see {}).", DOWN_TO.set_to("1e-300")),
            _ => message!("{why}."),
        });
    }
    notes.extend(results.iter().any(|result| result.slope_deep.is_some()).then(|| {
        "The deep slope is the same fit over the last two decades of P that at least ten samples reach.".into()
    }));
    notes.extend(tally.iter().flatten().any(|cell| cell.built_in > 0).then(|| {
        "Normals were drawn with the GPU's own logarithm, sine and cosine, which passed a check of their accuracy."
            .into()
    }));
    notes
}
