//! The smallest width that meets a tolerance.
//!
//! The stored run measures a fine ladder of widths: its even trials pick a width, and its odd trials confirm it.

use super::bounds::{Bounds, heading};
use super::curves::Resolution;
use super::findings::{scope_notes, setup_columns};
use super::job::{Cell, WidthTally};
use super::pilot::{Effort, first_passing};
use super::plan::Plan;
use super::results::{Rung, Setup, ToleranceResult};
use super::search_figures::figures;
use super::settings::{Goal, Settings, Stat};
use crate::experiment::curve::{CurvePoint, Point};
use crate::report::summary::Column;
use crate::report::{Findings, brief, known};
use crate::stats::interval::{binomial, upper_limit};
use crate::watch::Phase;

pub fn findings(settings: &Settings, goal: Goal, plan: &Plan, tally: &WidthTally, phase: &Phase<'_>) -> Findings {
    let (mut results, mut notes, mut warnings) = (Vec::new(), Vec::from_iter(scope_notes(settings)), Vec::new());
    let Some(search) = &plan.search else { return Findings::new(results, &[]) };
    for (at, (phi, _)) in settings.channels().into_iter().enumerate() {
        let (channel, resolution) = (&plan.channels[at], Resolution::new(settings, plan, at));
        let (places, tolerance) = (channel.places_in(&plan.widths), goal.tolerance * channel.scale(settings));
        let (cells, widths) =
            (tally.get(at).and_then(|cells| cells.get(places.clone())).unwrap_or_default(), &plan.widths[places]);
        let confirmed = confirmed(cells, goal);
        let doubt = match (confirmed, &search.out_of_reach[at]) {
            (None, Some(cause)) => Some(format!("the answer is out of reach: {cause}")),
            (None, None) => {
                Some("no width tried is confirmed yet; `widetail resume` with more --trials may confirm one".into())
            }
            (Some(0), _) if widths[0] > 1 => Some("the narrowest width tried passes, so a narrower one may too".into()),
            _ => None,
        };
        // The width goes as the tolerance to the power −2.
        let widest = widths.last().map_or(1, |&widest| widest);
        let rounding = 2.0 * resolution.blur.of_threshold(widest, tolerance) / tolerance;
        let blurred = (rounding > Effort::of(settings).final_error).then(|| {
            format!("the tolerance is so near f32's rounding that the width may be off by {}%", brief(100.0 * rounding))
        });
        let setup = Setup::new(settings, plan, at);
        let too_easy =
            setup.limit_size.filter(|&size| !settings.relative && 0.0 < size && size < goal.tolerance).map(|size| {
                let remedy = "see --relative, and --sigma critical for a deep network";
                format!(
                    "the tolerance is more than the limit's whole size, {}, so a kernel of 0 meets it; {remedy}",
                    brief(size)
                )
            });
        let remarks = [doubt, blurred, too_easy.filter(|_| settings.stat != Stat::Output)];
        warnings.extend(remarks.into_iter().flatten().map(|warning| format!("{}: {warning}", settings.name(at))));

        let ladder = || widths.iter().copied().zip(cells);
        let curve = |(width, cell)| resolution.curves(cell, width).counted(None).iter().map(Point::reported).collect();
        let curves: Vec<Vec<CurvePoint>> = ladder().map(curve).collect();
        let curves: Vec<_> = widths.iter().copied().zip(curves.iter().map(Vec::as_slice)).collect();
        let bounds = Bounds::new(settings, plan, phi, &curves, phase);
        let [bound_width, hoeffding_width] = bounds.both(|bound| bound.width_for(tolerance, goal.failure));
        notes.extend(bounds.note(phi));
        results.push(ToleranceResult {
            activation: phi.to_string(),
            required_width: confirmed.map(|rung| widths[rung]),
            stat: settings.stat,
            tolerance: goal.tolerance,
            failure: goal.failure,
            failure_high: confirmed.map(|rung| failure_limit(&cells[rung], 1)),
            trials: cells.first().map_or(0, |cell| cell.sizes.count),
            clt_width: search.guesses[at],
            bound_width,
            hoeffding_width,
            ladder: ladder().map(rung).collect(),
            bound: bounds.source(),
            setup,
        });
    }
    Findings { notes, warnings, ..presented(std::slice::from_ref(settings), goal, results) }
}

pub fn presented(variants: &[Settings], goal: Goal, results: Vec<ToleranceResult>) -> Findings {
    let (mut columns, figures) = (Vec::from(columns(&results)), figures(variants, goal, &results));
    if variants[0].hidden.is_deep() {
        // No bound covers a deep network.
        columns.drain(4..6);
    }
    columns.splice(1..1, setup_columns(variants, |r: &ToleranceResult| r.setup));
    Findings { keys: &["activation", "depth", "rho", "sigma"], figures, ..Findings::new(results, &columns) }
}

/// The upper 95% limit of the probability of failure, from one half of the trials.
fn failure_limit(cell: &Cell, half: usize) -> f64 {
    let (failures, trials) = cell.failures_in(half);
    upper_limit(failures, trials)
}

/// The first rung that the odd trials pass, from the one that the even trials pick.
fn confirmed(cells: &[Cell], goal: Goal) -> Option<usize> {
    let picked = first_passing(cells, |cell| failure_limit(cell, 0) <= goal.failure)?;
    (picked..cells.len()).find(|&rung| failure_limit(&cells[rung], 1) <= goal.failure)
}

fn rung((width, cell): (usize, &Cell)) -> Rung {
    let (count, trials) = (cell.all_failures(), cell.sizes.count);
    let [failure_low, failure_high] = binomial(count, trials).map(known);
    Rung { width, count, failure: known(count as f64 / trials as f64), failure_low, failure_high }
}

fn columns(results: &[ToleranceResult]) -> [Column<ToleranceResult>; 7] {
    [
        Column::new("activation", |r: &ToleranceResult| r.activation.clone()),
        Column::new("required width", |r: &ToleranceResult| r.required_width),
        Column::new("failure at most", |r: &ToleranceResult| r.failure_high),
        Column::new("central-limit guess", |r: &ToleranceResult| r.clt_width),
        Column::new(heading(results.iter().map(|result| result.bound)), |r: &ToleranceResult| r.bound_width),
        Column::new("Hoeffding", |r: &ToleranceResult| r.hoeffding_width),
        Column::new("trials", |r: &ToleranceResult| r.trials),
    ]
}
