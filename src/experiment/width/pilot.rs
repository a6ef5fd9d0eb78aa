//! Pilots on reserved draws, which bracket the width that meets a tolerance and choose the ladder to measure.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::job::{Cell, Job, WidthTally, block_len};
use super::plan::{Channel, Plan, Search};
use super::sampler::WidthSampler;
use super::settings::{Goal, Settings, Stat};
use crate::data::table::Table;
use crate::error::Result;
use crate::math::largest;
use crate::math::special::{ln_normal_density, normal_quantile};
use crate::report::{brief, duration};
use crate::rng::counter::RESERVED_INDICES;
use crate::run::aside::sample_aside;
use crate::run::devices::Devices;

const USUAL_BUDGET: Duration = Duration::from_secs(3600);

/// How finely a search looks.
pub struct Effort {
    /// The ratios between the widths that are tried.
    pilot_step: f64,
    final_step: f64,
    /// The standard errors in ln N that the pilot and each half of the final run aim for.
    pilot_error: f64,
    pub final_error: f64,
    /// The final widths' range, as multiples of the pilot's answer.
    range: [f64; 2],
    widest: usize,
}

impl Effort {
    /// One layer's widths share their neurons. A deep network's do not, so it gets fewer of them.
    pub fn of(settings: &Settings) -> Self {
        let widest = settings.hidden.widest();
        match settings.hidden.is_deep() {
            false => Self {
                pilot_step: 1.1,
                final_step: 1.03,
                pilot_error: 0.04,
                final_error: 0.008,
                range: [0.68, 1.3],
                widest,
            },
            true => Self {
                pilot_step: 1.15,
                final_step: 1.05,
                pilot_error: 0.07,
                final_error: 0.025,
                range: [0.75, 1.25],
                widest,
            },
        }
    }

    /// The rungs between two widths of one fixed geometric ladder, so that pilots that differ a
    /// little still choose the same widths.
    fn ladder(&self, [low, high]: [f64; 2], step: f64) -> Vec<usize> {
        let [first, last] = [low, high].map(|width| (width.max(1.0).ln() / step.ln()).round() as i32);
        let mut widths: Vec<usize> =
            (first..=last + 1).map(|rung| (step.powi(rung).round() as usize).min(self.widest)).collect();
        widths.dedup();
        widths
    }
}

/// Has a deep network's channel measured only from the first of these widths to the last.
fn confine(channel: &mut Channel, widths: &[usize]) {
    if let Some(deep) = &mut channel.deep {
        deep.widths = Some(widths.first().zip(widths.last()).map_or(0..0, |(&first, &last)| first..last + 1));
    }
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
        sample_aside(&self.sampler, reserved, block_len(self.settings, widths), "drawing pilot networks", self.devices)
    }

    /// The central-limit widths, and the seconds that a neuron takes.
    fn probe(&mut self, goal: Goal, plan: &Plan) -> Result<(Vec<f64>, f64)> {
        let width = (8 * self.settings.rows().len()).max(32 * self.settings.hidden.deepest()).max(1024);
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
            (at_one_neuron / (goal.tolerance * channel.scale(self.settings))).powi(2).ceil().clamp(1.0, f64::MAX)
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
    let (options, effort, hidden) = (devices.options, Effort::of(settings), &settings.hidden);
    let sampler = WidthSampler::new(Job::new(settings, &plan, tables, &options.watch)?);
    let mut pilot = Pilot { settings, sampler, devices };
    let (guesses, seconds_per_neuron) = pilot.probe(goal, &plan)?;
    // How fast ln P falls with ln N for a Gaussian deviation, which sets the failures to count.
    let z = normal_quantile(goal.failure / 2.0);
    let steepness = z * (ln_normal_density(z) - goal.failure.ln()).exp();
    let trials_for = |error: f64, fewest: f64| {
        (((1.0 - goal.failure) / (steepness * error).powi(2)).max(fewest) / goal.failure).ceil()
    };
    let trials = 2.0 * trials_for(effort.final_error, 200.0);
    let budget =
        options.time.unwrap_or(USUAL_BUDGET).as_secs_f64() * options.shard.map_or(1.0, |shard| shard.count as f64);
    let cost = |at: usize, width: f64| {
        // The probe's neurons were those of the deepest networks.
        let share = settings.channels()[at].1 as f64 / hidden.deepest() as f64;
        let layers = if hidden.is_deep() {
            share * effort.ladder(effort.range.map(|end| end * 1e3), effort.final_step).len() as f64
        } else {
            1.3
        };
        trials * (layers * width + 64.0) * seconds_per_neuron
    };
    let too_costly = |at: usize, width: f64| {
        let seconds = cost(at, width);
        let remedy = match width > effort.widest as f64 {
            true => format!("widths end at {}", effort.widest),
            false if seconds > budget && settings.layer.is_gaussian() => "allow that with --time".into(),
            false if seconds > budget => {
                "--time allows that, but these weights shift the kernel, so first see with --widths whether any width can do".into()
            }
            false => return None,
        };
        let (trials, width, time) = (brief(trials), brief(width.round()), duration(seconds));
        Some(format!(
            "it would take about {trials} trials of width {width} or more, or {time} on this device; {remedy}"
        ))
    };
    let mut out_of_reach = vec![None; guesses.len()];
    plan.channels.iter_mut().for_each(|channel| confine(channel, &[]));
    // The channels that are still to be bracketed, each with the widths to try.
    let mut open: Vec<(usize, [f64; 2])> = guesses.iter().map(|guess| [guess / 2.0, 1.6 * guess]).enumerate().collect();
    loop {
        open.retain(|&(at, [_, high])| {
            out_of_reach[at] = too_costly(at, high / 1.6);
            out_of_reach[at].is_none()
        });
        let Some([low, high]) = open.iter().map(|(_, span)| *span).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
        else {
            break;
        };
        let widths = effort.ladder([low, high], effort.pilot_step);
        for (at, channel) in pilot.sampler.job.channels.iter_mut().enumerate() {
            let span = open.iter().find(|(own, _)| *own == at);
            confine(channel, &span.map_or(Vec::new(), |&(_, span)| effort.ladder(span, effort.pilot_step)));
        }
        let seconds = largest(open.iter().map(|&(at, [_, high])| cost(at, high / 1.6)));
        let outlook =
            if seconds > 60.0 { format!("; confirming it may take {}", duration(seconds)) } else { String::new() };
        let (narrowest, widest) = (widths[0], widths[widths.len() - 1]);
        options.note(&format!("bracketing the answer between widths {narrowest} and {widest}{outlook}"));
        let passes = |cell: &Cell| cell.all_failures() as f64 <= goal.failure * cell.sizes.count as f64;
        let tally = pilot.run(&widths, trials_for(effort.pilot_error, 30.0) as u64)?;
        for (at, own) in std::mem::take(&mut open) {
            let (channel, places) = (&mut plan.channels[at], pilot.sampler.job.channels[at].places_in(&widths));
            let (widths, cells) = (&widths[places.clone()], &tally[at][places]);
            let [low, high] = if hidden.is_deep() { own } else { [low, high] };
            let floor = channel.unit / channel.scale(settings) * deviation_floor(widths, cells);
            match first_passing(cells, passes) {
                None if !settings.layer.is_gaussian() && floor >= goal.tolerance => {
                    out_of_reach[at] = Some(format!(
                        "with these weights the kernel tends to a limit about {} from the Gaussian K, so no width meets the tolerance",
                        brief(floor)
                    ));
                }
                None => open.push((at, [if hidden.is_deep() { high } else { low }, 4.0 * high])),
                Some(0) if widths[0] > 1 => open.push((at, [1.0, 1.6 * low])),
                Some(first) => {
                    let [low, high] = effort.range.map(|end| end * widths[first] as f64);
                    let rungs = effort.ladder([low, high + 2.0], effort.final_step);
                    confine(channel, &rungs);
                    plan.widths.extend(rungs);
                }
            }
        }
    }
    plan.widths.sort_unstable();
    plan.widths.dedup();
    plan.search = Some(Search { guesses, trials, out_of_reach });
    Ok(plan)
}

/// The deviation that no width removes: b, where the mean square goes as b² + v/N.
fn deviation_floor(widths: &[usize], cells: &[Cell]) -> f64 {
    let [(narrow, first), (wide, last)] = [0, widths.len() - 1]
        .map(|at| (widths[at] as f64, widths[at] as f64 * cells[at].squares.mean().unwrap_or(0.0)));
    ((last - first) / (wide - narrow)).max(0.0).sqrt()
}
