//! Pilots on reserved draws, which bracket the width that meets a tolerance and choose the ladder to measure.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::job::{Cell, Job, WidthTally, block_len};
use super::plan::{Plan, Search};
use super::sampler::WidthSampler;
use super::settings::{Goal, Settings, Stat};
use crate::data::table::Table;
use crate::error::Result;
use crate::math::special::{ln_normal_density, normal_quantile};
use crate::report::{brief, duration};
use crate::rng::counter::{MAX_NEURONS, RESERVED_INDICES};
use crate::run::aside::sample_aside;
use crate::run::devices::Devices;

const USUAL_BUDGET: Duration = Duration::from_secs(3600);
const PILOT_STEP: f64 = 1.1;
const FINAL_STEP: f64 = 1.03;
/// The standard errors in ln N that the pilot and each half of the final run aim for.
const PILOT_ERROR: f64 = 0.04;
pub const FINAL_ERROR: f64 = 0.008;

/// The rungs between two widths of one fixed geometric ladder, so that pilots that differ a
/// little still choose the same widths.
fn ladder(low: f64, high: f64, step: f64) -> Vec<usize> {
    let [first, last] = [low, high].map(|width| (width.max(1.0).ln() / step.ln()).round() as i32);
    let mut widths: Vec<usize> =
        (first..=last + 1).map(|rung| (step.powi(rung).round() as usize).min(MAX_NEURONS)).collect();
    widths.dedup();
    widths
}

struct Pilot<'a, 'b> {
    settings: &'a Settings,
    sampler: WidthSampler,
    devices: &'a mut Devices<'b>,
}

impl Pilot<'_, '_> {
    fn run(&mut self, widths: &[usize], trials: u64) -> Result<WidthTally> {
        self.sampler.job.set_widths(widths);
        let reserved = RESERVED_INDICES..RESERVED_INDICES + trials;
        sample_aside(&self.sampler, reserved, block_len(self.settings, widths), "drawing pilot layers", self.devices)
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
pub fn first_passing(cells: &[Cell], passes: impl Fn(&Cell) -> bool) -> Option<usize> {
    Some(cells.iter().rposition(|cell| !passes(cell)).map_or(0, |failing| failing + 1))
        .filter(|&first| first < cells.len())
}

pub fn bracket(
    settings: &Settings,
    goal: Goal,
    mut plan: Plan,
    tables: &[Arc<Table>],
    devices: &mut Devices<'_>,
) -> Result<Plan> {
    let options = devices.options;
    let sampler = WidthSampler::new(Job::new(settings, &plan, tables, &options.watch)?);
    let mut pilot = Pilot { settings, sampler, devices };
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
        let passes = |cell: &Cell| cell.all_failures() as f64 <= goal.failure * cell.sizes.count as f64;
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
