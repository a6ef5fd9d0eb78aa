//! A tail run's results, with their table, notes and figures.

use rayon::prelude::*;

use super::analysis::Analysis;
use super::figures::figures;
use super::plan::Plan;
use super::settings::{Settings, View};
use crate::compute::tail::TailTally;
use crate::experiment::sweep::Axes;
use crate::message::{Message, message};
use crate::report::summary::{Column, Moment};
use crate::report::{Findings, brief, or_nan};
use crate::results::TailResult;
use crate::setting::{DOWN_TO, FIT};
use crate::watch::Phase;

pub fn findings(settings: &Settings, plan: &Plan, tally: &TailTally, view: &View, phase: &Phase<'_>) -> Findings {
    let analyse = |at: usize| Analysis::new(settings, plan, tally, at).result(view, phase);
    let (results, warnings): (Vec<TailResult>, Vec<Vec<Message>>) =
        (0..settings.activations.len()).into_par_iter().map(analyse).unzip();
    let notes = notes(settings, plan, tally, &results);
    Findings { notes, warnings: warnings.concat(), ..presented(std::slice::from_ref(settings), results) }
}

pub fn presented(variants: &[Settings], results: Vec<TailResult>) -> Findings {
    let (axes, figures) = (Axes::new(variants), figures(variants, &results));
    let columns = columns(axes, variants[0].layer.is_gaussian());
    Findings { keys: &["activation", "rho", "sigma"], figures, ..Findings::new(results, &columns) }
}

fn columns(axes: Axes, is_gaussian: bool) -> Vec<Column<TailResult>> {
    let [slope, kernel] = if is_gaussian { ["exact slope", "K exact"] } else { ["Gaussian slope", "Gaussian K"] };
    let mut columns: Vec<Column<TailResult>> = vec![
        Column::new("activation", |r: &TailResult| r.activation.clone()),
        Column::new("fitted slope", |r: &TailResult| (r.slope, r.slope_se)),
        Column::new(slope, |r: &TailResult| r.slope_exact),
        Column::new("limit", |r: &TailResult| r.slope_limit.map_or(r.tail_class.into(), brief)),
        Column::new("K estimate", |r: &TailResult| {
            Moment::from([r.kernel_estimate, r.kernel_se, r.kernel_estimate_low])
        }),
        Column::new(kernel, |r: &TailResult| r.kernel_exact),
    ];
    columns.splice(1..1, axes.columns(|r: &TailResult| r.rho, |r| r.sigma));
    columns.extend((!is_gaussian).then(|| Column::new("shift", |r: &TailResult| (r.kernel_shift, r.kernel_se))));
    columns.push(Column::new("samples", |r: &TailResult| r.samples));
    columns
}

fn notes(settings: &Settings, plan: &Plan, tally: &TailTally, results: &[TailResult]) -> Vec<Message> {
    let falls_short = |result: &TailResult| or_nan(result.slope_exact) < 0.97 * or_nan(result.slope_limit);
    let mut notes = Vec::from_iter(settings.layer.pair_note());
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
        let why = "Slopes fall short of the limit because it is approached slowly: the exact law does so too on these thresholds";
        notes.push(match plan.strata {
            1 => message!("{why} (see {}).", DOWN_TO.set_to("1e-300")),
            _ => message!("{why}."),
        });
    }
    notes.extend(tally.iter().flatten().any(|cell| cell.built_in > 0).then(|| {
        "Normals were drawn with the GPU's own logarithm, sine and cosine, which passed a check of their accuracy."
            .into()
    }));
    notes
}
