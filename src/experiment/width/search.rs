//! The smallest width that meets a tolerance.
//!
//! Pilots on reserved draws bracket the answer. The stored run then measures a fine ladder of
//! widths: its even trials pick a width, and its odd trials confirm it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::blur::Blur;
use super::bounds::{Bounds, heading};
use super::curves::Curves;
use super::plan::Plan;
use super::sampling::{Cell, Job, WidthTally, block_len};
use super::{Goal, Settings, Stat, figures};
use crate::backend::Device;
use crate::backend::batch::{BATCH_TIME, Batch, next_size};
use crate::data::table::Table;
use crate::error::Result;
use crate::experiment::curve::Point;
use crate::math::special::{ln_normal_density, normal_quantile};
use crate::report::{Column, Findings, brief, duration, extend};
use crate::rng::counter::{MAX_NEURONS, RESERVED_INDICES};
use crate::run::options::RunOptions;
use crate::stats::Tally;
use crate::stats::interval::{binomial, upper_limit};
use crate::watch::Watch;

const USUAL_BUDGET: Duration = Duration::from_secs(3600);
const PILOT_STEP: f64 = 1.1;
const FINAL_STEP: f64 = 1.03;
/// The standard errors in ln N that the pilot and each half of the final run aim for.
const PILOT_ERROR: f64 = 0.04;
const FINAL_ERROR: f64 = 0.008;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Search {
    /// For each activation, the width at which a Gaussian deviation would meet the goal.
    guesses: Vec<f64>,
    pub trials: f64,
    /// For each activation, why it has no answer, if it has none.
    pub out_of_reach: Vec<Option<String>>,
}

/// The rungs between two widths of one fixed geometric ladder, so that pilots that differ a
/// little still choose the same widths.
fn ladder(low: f64, high: f64, step: f64) -> Vec<usize> {
    let [first, last] = [low, high].map(|width| (width.max(1.0).ln() / step.ln()).round() as i32);
    let mut widths: Vec<usize> =
        (first..=last + 1).map(|rung| (step.powi(rung).round() as usize).min(MAX_NEURONS)).collect();
    widths.dedup();
    widths
}

struct Pilot<'a> {
    settings: &'a Settings,
    job: Job,
    device: Device<'a>,
    watch: &'a Watch,
}

impl Pilot<'_> {
    fn run(&mut self, widths: &[usize], trials: u64) -> Result<WidthTally> {
        self.job.set_widths(widths);
        let (block_len, end) = (block_len(self.settings, widths), RESERVED_INDICES + trials);
        let (mut tally, mut next, mut blocks) = (WidthTally::new(), RESERVED_INDICES, self.device.cpu.threads() as u64);
        let phase = self.watch.begin("drawing pilot layers", trials as usize);
        while next < end {
            let (batch, started) =
                (Batch::covering(next..end.min(next + blocks * block_len), block_len), Instant::now());
            tally.merge(&self.job.submit(self.device, &batch)?()?);
            phase.advance((batch.within.end - next) as usize)?;
            (next, blocks) = (
                batch.within.end,
                next_size(blocks, started.elapsed(), BATCH_TIME).next_multiple_of(self.device.cpu.threads() as u64),
            );
        }
        Ok(tally)
    }

    /// The central-limit widths, and the seconds that a neuron takes.
    fn probe(&mut self, goal: Goal, plan: &Plan) -> Result<(Vec<f64>, f64)> {
        let width = (8 * self.settings.rows().len()).max(1024);
        let trials = (8 * block_len(self.settings, &[width])).max(128);
        // Once untimed, so that compiling shaders is not taken for sampling.
        self.run(&[width], 1)?;
        let (started, tally) = (Instant::now(), self.run(&[width], trials)?);
        let seconds = started.elapsed().as_secs_f64() / (trials * width as u64) as f64;
        let guesses = plan.channels.iter().zip(&tally).map(|(channel, cells)| {
            let (mean, spread) =
                (cells[0].sizes.mean().unwrap_or(0.0), cells[0].sizes.se().unwrap_or(0.0) * (trials as f64).sqrt());
            let at_one_neuron = match self.settings.stat {
                Stat::Entry if channel.variance.is_finite() => {
                    normal_quantile(goal.failure / 2.0) * channel.variance.sqrt()
                }
                _ => (mean + normal_quantile(goal.failure) * spread) * channel.unit * (width as f64).sqrt(),
            };
            (at_one_neuron / goal.tolerance).powi(2).ceil().clamp(1.0, f64::MAX)
        });
        Ok((guesses.collect(), seconds))
    }
}

/// The first of the last widths that all pass.
fn first_passing(cells: &[Cell], passes: impl Fn(&Cell) -> bool) -> Option<usize> {
    Some(cells.iter().rposition(|cell| !passes(cell)).map_or(0, |failing| failing + 1))
        .filter(|&first| first < cells.len())
}

fn counts(cell: &Cell, half: usize) -> (u64, u64) {
    cell.failures.get(half).map_or((0, 0), |failures| (failures.sum as u64, failures.count))
}

fn both_halves(cell: &Cell) -> (u64, u64) {
    (counts(cell, 0).0 + counts(cell, 1).0, cell.sizes.count)
}

pub fn bracket(
    settings: &Settings,
    goal: Goal,
    mut plan: Plan,
    tables: &[Arc<Table>],
    device: Device<'_>,
    options: &RunOptions,
) -> Result<Plan> {
    let mut pilot =
        Pilot { settings, job: Job::new(settings, &plan, tables, &options.watch)?, device, watch: &options.watch };
    let (guesses, seconds_per_neuron) = pilot.probe(goal, &plan)?;
    // How fast ln P falls with ln N for a Gaussian deviation, which sets the failures to count.
    let z = normal_quantile(goal.failure / 2.0);
    let steepness = z * (ln_normal_density(z) - goal.failure.ln()).exp();
    let trials_for = |error: f64, fewest: f64| {
        (((1.0 - goal.failure) / (steepness * error).powi(2)).max(fewest) / goal.failure).ceil()
    };
    let trials = 2.0 * trials_for(FINAL_ERROR, 200.0);
    let budget =
        options.time.unwrap_or(USUAL_BUDGET).as_secs_f64() * options.shard.map_or(1.0, |shard| shard.count as f64);
    let too_costly = |width: f64| {
        let seconds = trials * (1.3 * width + 64.0) * seconds_per_neuron;
        let remedy = match width > MAX_NEURONS as f64 {
            true => format!("widths end at {MAX_NEURONS}"),
            false if seconds > budget => "allow that with --time".into(),
            false => return None,
        };
        let (trials, width, time) = (brief(trials), brief(width.round()), duration(seconds));
        Some(format!(
            "it would take about {trials} trials of width {width} or more, or {time} on this device; {remedy}"
        ))
    };
    let mut out_of_reach = vec![None; guesses.len()];
    // The activations that are still to be bracketed, each with the widths to try.
    let mut open: Vec<(usize, [f64; 2])> = guesses.iter().map(|guess| [guess / 2.0, 1.6 * guess]).enumerate().collect();
    loop {
        open.retain(|&(at, [_, high])| {
            out_of_reach[at] = too_costly(high / 1.6);
            out_of_reach[at].is_none()
        });
        let Some([low, high]) = open.iter().map(|(_, span)| *span).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
        else {
            break;
        };
        let widths = ladder(low, high, PILOT_STEP);
        options.note(&format!("bracketing the answer between widths {} and {}", widths[0], widths[widths.len() - 1]));
        let passes = |cell: &Cell| both_halves(cell).0 as f64 <= goal.failure * cell.sizes.count as f64;
        let tally = pilot.run(&widths, trials_for(PILOT_ERROR, 30.0) as u64)?;
        for (at, _) in std::mem::take(&mut open) {
            let floor = plan.channels[at].unit * deviation_floor(&widths, &tally[at]);
            match first_passing(&tally[at], passes) {
                None if !settings.layer.is_gaussian() && floor >= goal.tolerance => {
                    out_of_reach[at] = Some(format!(
                        "with these weights the kernel tends to a limit about {} from the Gaussian K, so no width meets the tolerance",
                        brief(floor)
                    ));
                }
                None => open.push((at, [low, 4.0 * high])),
                Some(0) if widths[0] > 1 => open.push((at, [1.0, 1.6 * low])),
                Some(first) => plan.widths.extend(ladder(
                    0.68 * widths[first] as f64,
                    1.3 * widths[first] as f64 + 2.0,
                    FINAL_STEP,
                )),
            }
        }
    }
    plan.widths.sort_unstable();
    plan.widths.dedup();
    Ok(Plan { search: Some(Search { guesses, trials, out_of_reach }), ..plan })
}

/// The deviation that no width removes: b, where the mean square goes as b² + v/N.
fn deviation_floor(widths: &[usize], cells: &[Cell]) -> f64 {
    let [(narrow, first), (wide, last)] = [0, widths.len() - 1]
        .map(|at| (widths[at] as f64, widths[at] as f64 * cells[at].squares.mean().unwrap_or(0.0)));
    ((last - first) / (wide - narrow)).max(0.0).sqrt()
}

pub fn findings(settings: &Settings, goal: Goal, plan: &Plan, tally: &WidthTally) -> Findings {
    let columns = [
        ("activation", "activation"),
        ("required width", "required_width"),
        ("failure at most", "failure_high"),
        ("central-limit guess", "clt_width"),
        ("paper's bound", "bound_width"),
        ("Hoeffding", "hoeffding_width"),
        ("trials", "trials"),
    ];
    let columns = columns.map(|(heading, field)| Column::new(heading, field)).to_vec();
    let mut findings = Findings { keys: &["activation"], columns, ..Findings::default() };
    let Some(search) = &plan.search else { return findings };
    let limit = |cell: &Cell, half: usize| upper_limit(counts(cell, half).0, counts(cell, half).1);
    for (at, phi) in settings.activations.iter().enumerate() {
        let cells = tally.get(at).map_or(&[][..], Vec::as_slice);
        let picked = first_passing(cells, |cell| limit(cell, 0) <= goal.failure);
        let confirmed =
            picked.and_then(|picked| (picked..cells.len()).find(|&width| limit(&cells[width], 1) <= goal.failure));
        match confirmed {
            None => findings.warnings.push(match &search.out_of_reach[at] {
                Some(cause) => format!("{phi}: the answer is out of reach: {cause}"),
                None => format!(
                    "{phi}: no width tried is confirmed yet; `widetail resume` with more --trials may confirm one"
                ),
            }),
            Some(0) if plan.widths[0] > 1 => {
                findings.warnings.push(format!("{phi}: the narrowest width tried passes, so a narrower one may too"))
            }
            _ => {}
        }
        let blur = Blur::new(settings, plan, at);
        let curve = |(&width, cell)| {
            Curves::new(settings, plan, at, blur, cell, width).counted(None).iter().map(Point::json).collect()
        };
        let curves: Vec<Vec<Value>> = plan.widths.iter().zip(cells).map(curve).collect();
        // The width goes as the tolerance to the power −2.
        let rounding =
            2.0 * blur.of_threshold(plan.widths.last().map_or(1, |&widest| widest), goal.tolerance) / goal.tolerance;
        findings.warnings.extend((rounding > FINAL_ERROR).then(|| {
            format!(
                "{phi}: the tolerance is so near f32's rounding that the width may be off by {}%",
                brief(100.0 * rounding)
            )
        }));
        let bounds = Bounds::new(
            settings,
            plan,
            phi,
            &plan.widths.iter().copied().zip(curves.iter().map(Vec::as_slice)).collect::<Vec<_>>(),
        );
        let [paper, hoeffding] = [bounds.paper, bounds.hoeffding]
            .map(|bound| bound.map(|bound| bound.width_for(goal.tolerance, goal.failure)));
        let rung = |(width, cell): (&usize, &Cell)| {
            let (count, trials) = both_halves(cell);
            let [low, high] = binomial(count, trials);
            json!({"width": width, "count": count, "failure": count as f64 / trials as f64, "failure_low": low, "failure_high": high})
        };
        let mut result = json!({
            "activation": phi,
            "required_width": confirmed.map(|width| plan.widths[width]),
            "stat": settings.stat,
            "tolerance": goal.tolerance,
            "failure": goal.failure,
            "failure_high": confirmed.map(|width| limit(&cells[width], 1)),
            "trials": cells.first().map_or(0, |cell| cell.sizes.count),
            "clt_width": search.guesses[at],
            "bound_width": paper,
            "hoeffding_width": hoeffding,
            "ladder": plan.widths.iter().zip(cells).map(rung).collect::<Vec<_>>(),
        });
        extend(&mut result, bounds.fields());
        findings.notes.extend(bounds.note(phi));
        findings.results.push(result);
    }
    findings.columns[4].heading = heading(&findings.results);
    findings.figures.push(figures::search(settings, goal, &findings.results));
    findings
}
