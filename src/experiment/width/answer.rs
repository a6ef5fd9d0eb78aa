//! The smallest width that meets a tolerance, from a search's bracket and its ladder.

use super::bounds::{Bounds, heading};
use super::bracket::Bracket;
use super::curves::Resolution;
use super::findings::{scope_notes, setup_columns};
use super::plan::WidthPlan;
use super::search_figures::figures;
use super::settings::{Goal, Settings};
use super::wording::Wording;
use crate::compute::statistic::Scope;
use crate::compute::width::tally::{DeviationTally, WidthTally};
use crate::experiment::curve::Point;
use crate::message::{Message, message};
use crate::model::Stat;
use crate::report::summary::Column;
use crate::report::{Findings, as_typed, brief, known, or_nan};
use crate::results::{CurvePoint, Rung, Setup, ToleranceResult};
use crate::setting::{RESUME, SIGMA_CRITICAL, TIME, TOLERANCE, TRIALS};
use crate::stats::interval::{binomial, upper_limit};
use crate::watch::Phase;

/// f32 moves a width by less than this share in all but extreme cases, and that is lost in the ladder's own steps.
const NEGLIGIBLE_ROUNDING: f64 = 0.008;

pub fn findings(settings: &Settings, goal: Goal, plan: &WidthPlan, tally: &WidthTally, phase: &Phase<'_>) -> Findings {
    let (mut results, mut notes, mut warnings) = (Vec::new(), Vec::from_iter(scope_notes(settings)), Vec::new());
    let search = plan.search.as_ref();
    for (at, (phi, _)) in settings.channels().into_iter().enumerate() {
        let (channel, resolution) = (&plan.channels[at], Resolution::new(settings, plan, at));
        let (places, tolerance) = (channel.places_in(&plan.widths), goal.tolerance * channel.scale(settings));
        let (cells, widths) =
            (tally.get(at).and_then(|cells| cells.get(places.clone())).unwrap_or_default(), &plan.widths[places]);
        let ladder = || widths.iter().copied().zip(cells);
        let from_pilots = search.and_then(|search| search.brackets.get(at).copied()).unwrap_or_default();
        let bracket = with_ladder(from_pilots, widths, cells, goal);
        // The width goes as the tolerance to the power −2.
        let widest = bracket.passes.map_or(bracket.fails, |(width, _)| width).max(1);
        let rounding = 2.0 * resolution.rounding_error.of_threshold(widest, tolerance) / tolerance;
        let stretch = if rounding > NEGLIGIBLE_ROUNDING && !is_constant(settings, channel.variance) {
            1.0 + rounding
        } else {
            1.0
        };
        let passes = bracket.passes.filter(|_| stretch < 2.0);
        let doubt = match (passes, search.and_then(|search| search.out_of_reach[at].as_ref())) {
            (None, Some(cause)) => Some(message!("the answer is out of reach: {cause}")),
            (Some(_), Some(cause)) => Some(message!("a closer answer is out of reach: {cause}")),
            (None, None) if stretch >= 2.0 => {
                Some("the tolerance is within f32's rounding, so no width can be confirmed".into())
            }
            (None, None) => {
                Some(message!("no width tried is confirmed yet; {RESUME} with more {TIME} or {TRIALS} may confirm one"))
            }
            (Some(_), None) => None,
        };
        let setup = Setup::new(settings, plan, at);
        let too_easy =
            setup.limit_size.filter(|&size| !settings.relative && 0.0 < size && size < goal.tolerance).map(|size| {
                let remedy = message!(
                    "give the tolerance as a percentage, such as {}, and see {SIGMA_CRITICAL} for a deep network",
                    TOLERANCE.set_to("10%")
                );
                message!(
                    "the tolerance is more than the limit's whole size, {}, so a kernel of 0 meets it; {remedy}",
                    brief(size)
                )
            });
        warnings.extend(
            [doubt, too_easy].into_iter().flatten().map(|warning| message!("{}: {warning}", settings.name(at))),
        );

        let curve = |(width, cell)| resolution.curves(cell, width).counted(None).iter().map(Point::reported).collect();
        let curves: Vec<Vec<CurvePoint>> = ladder().map(curve).collect();
        let curves: Vec<_> = widths.iter().copied().zip(curves.iter().map(Vec::as_slice)).collect();
        let bounds = Bounds::new(settings, plan, phi, &curves, phase);
        let [bound_width, hoeffding_width] = bounds.both(|bound| bound.width_for(tolerance, goal.failure));
        notes.extend(bounds.note(phi).map(Message::from));
        results.push(ToleranceResult {
            activation: phi.to_string(),
            network: settings.network_text(at),
            label: settings.spec.label.clone(),
            required_width: passes.map(|(width, _)| (stretch * width as f64).ceil() as usize),
            required_width_low: (bracket.fails as f64 / stretch) as usize + 1,
            stat: settings.stat,
            tolerance: goal.tolerance,
            failure: goal.failure,
            failure_high: passes.map(|(_, failure)| failure),
            trials: cells.first().map_or(0, DeviationTally::trials),
            clt_width: or_nan(search.and_then(|search| search.guesses[at])),
            bound_width,
            hoeffding_width,
            ladder: ladder().map(rung).collect(),
            bound: bounds.source(),
            setup,
        });
    }
    Findings { notes, warnings, ..presented(std::slice::from_ref(settings), goal, results) }
}

fn is_constant(settings: &Settings, variance: f64) -> bool {
    settings.stat == Stat::Entry && variance == 0.0 && settings.spec.is_one_layer()
}

/// The pilots' bracket, narrowed by what the ladder has shown so far.
fn with_ladder(mut bracket: Bracket, widths: &[usize], cells: &[DeviationTally], goal: Goal) -> Bracket {
    let from_ladder = confirmed(cells, goal).map(|rung| (widths[rung], failure_limit(&cells[rung], 1)));
    let passes = from_ladder.into_iter().chain(bracket.passes).min_by_key(|&(width, _)| width);
    let is_below = |width: usize| passes.is_none_or(|(passing, _)| width < passing);
    widths
        .iter()
        .zip(cells)
        .filter(|(width, _)| is_below(**width))
        .for_each(|(&width, cell)| bracket.judge(width, cell, goal));
    Bracket { passes, fails: if is_below(bracket.fails) { bracket.fails } else { 0 }, ..bracket }
}

/// The upper 95% limit of the probability of failure, from one half of the trials.
fn failure_limit(cell: &DeviationTally, half: usize) -> f64 {
    let (failures, trials) = cell.failures_in(half);
    if cell.overflowed > 0 { 1.0 } else { upper_limit(failures, trials) }
}

/// The even trials pick the first rung from which on all pass. From there, this is the first that the odd trials pass.
fn confirmed(cells: &[DeviationTally], goal: Goal) -> Option<usize> {
    let picked = cells.iter().rposition(|cell| failure_limit(cell, 0) > goal.failure).map_or(0, |failing| failing + 1);
    (picked..cells.len()).find(|&rung| failure_limit(&cells[rung], 1) <= goal.failure)
}

fn rung((width, cell): (usize, &DeviationTally)) -> Rung {
    let (count, trials) = (cell.all_failures(), cell.sizes.count);
    let share = |value: f64| known(value).filter(|_| cell.overflowed == 0);
    let [failure_low, failure_high] = binomial(count, trials).map(share);
    Rung { width, count, failure: share(count as f64 / trials as f64), failure_low, failure_high }
}

pub fn presented(variants: &[Settings], goal: Goal, results: Vec<ToleranceResult>) -> Findings {
    let (mut columns, figures) = (Vec::from(columns(&results)), figures(variants, goal, &results));
    let wording = Wording::new(variants);
    if !wording.is_one_layer() {
        // No bound covers a deep network.
        columns.drain(4..6);
    }
    columns.splice(..0, setup_columns(wording));
    let lead = vec![lead(&variants[0], goal, &results).into()];
    let keys: &[_] = match wording.has_labels() {
        true => &["activation", "depth", "rho", "sigma", "label"],
        false => &["activation", "depth", "rho", "sigma"],
    };
    Findings { keys, lead, figures, ..Findings::new(results, &columns) }
}

/// The answer in words, or with several what they are the answers to.
fn lead(settings: &Settings, goal: Goal, results: &[ToleranceResult]) -> String {
    let ([i, j], points) = (settings.layer.pair, settings.layer.rows);
    let kernel = if settings.spec.is_tangent() { "tangent kernel (NTK)" } else { "last layer's kernel (NNGP)" };
    let measured = match settings.stat.scope() {
        Scope::Matrix(norm) => format!("the {kernel} on all {points} points, {},", norm.traits().words),
        Scope::Entry | Scope::Output => format!("entry ({i}, {j}) of the {kernel}"),
    };
    let percent = |share: f64| format!("{}%", brief(100.0 * share));
    let tolerance = match (settings.relative, settings.stat.scope()) {
        (false, _) => as_typed(goal.tolerance),
        (true, Scope::Matrix(_)) => percent(goal.tolerance),
        (true, _) => format!("{} × √(KᵢᵢKⱼⱼ)", percent(goal.tolerance)),
    };
    let aim =
        format!("keeps {measured} within {tolerance} of its limit in all but {} of networks", percent(goal.failure));
    match results {
        [ToleranceResult { activation, required_width: Some(width), required_width_low: low, .. }] => {
            let narrower = match low < width {
                true => format!("The smallest such width lies between {low} and {width}."),
                false => "No narrower network does.".into(),
            };
            format!("{activation}: a width of {width} {aim}. {narrower}")
        }
        [ToleranceResult { activation, required_width_low: low, .. }] => {
            format!("{activation}: no width is confirmed yet. The smallest that {aim} is {low} or more.")
        }
        _ => format!("Each required width {aim}."),
    }
}

fn columns(results: &[ToleranceResult]) -> [Column<ToleranceResult>; 7] {
    [
        Column::new("required width", |r: &ToleranceResult| r.required_width),
        Column::new("at least", |r: &ToleranceResult| r.required_width_low),
        Column::new("failure at most", |r: &ToleranceResult| r.failure_high),
        Column::new("central-limit guess", |r: &ToleranceResult| r.clt_width),
        Column::new(heading(results.iter().map(|result| result.bound)), |r: &ToleranceResult| r.bound_width),
        Column::new("Hoeffding", |r: &ToleranceResult| r.hoeffding_width),
        Column::new("trials", |r: &ToleranceResult| r.trials),
    ]
}
