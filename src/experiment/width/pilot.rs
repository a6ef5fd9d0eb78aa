//! One step of the pilots, on reserved draws, that bracket the width which meets a tolerance.

use std::sync::Arc;

use super::bracket::{Bracket, fewest_trials, spread_of};
use super::channel::Channel;
use super::effort::Effort;
use super::job::{block_len, new_job};
use super::plan::WidthPlan;
use super::search::{Search, Step};
use super::settings::{Goal, Settings};
use crate::compute::width::sampler::WidthSampler;
use crate::compute::width::tally::{DeviationTally, WidthTally};
use crate::data::Table;
use crate::error::Result;
use crate::math::largest;
use crate::math::special::normal_quantile;
use crate::message::message;
use crate::model::Stat;
use crate::report::{brief, duration};
use crate::rng::counter::RESERVED_INDICES;
use crate::run::Devices;
use crate::run::unstored::{Part, sample_unstored};
use crate::setting::{TIME, WIDTHS};

/// With no time given, a ladder may take this many seconds. Where it would take more, pilots of up to the second
/// figure still give a bracket.
const USUAL_BUDGET: f64 = 3600.0;
const SHORT_STEP: f64 = 5.0;

/// Draws the next pilot, and after the last one chooses the ladder.
pub fn step(
    settings: &Settings,
    goal: Goal,
    plan: &mut WidthPlan,
    tables: &[Arc<Table>],
    devices: &mut Devices<'_>,
) -> Result<()> {
    let options = devices.options;
    let job = new_job(settings, plan, tables, &options.watch)?;
    plan.keep_limits(job.limits.clone());
    let search = plan.search.get_or_insert_with(|| new_search(settings, &plan.channels));
    let mut step = search.next.expect("a step is taken only while one is left");
    step.is_patient |= options.time.is_some();
    let mut pilot =
        Pilot { settings, goal, channels: &plan.channels, sampler: WidthSampler::new(job), search, step, devices };
    let is_last = match step.seconds_a_neuron {
        None => pilot.probe().map(|()| false)?,
        Some(_) => pilot.narrow()?,
    };
    let (effort, open) = (pilot.effort(), pilot.open());
    (pilot.search.next, pilot.search.trials) = (Some(pilot.step).filter(|_| !is_last), effort.ladder_trials);
    if is_last {
        let ladders: Vec<_> = open.into_iter().map(|at| (at, effort.ladder(search.brackets[at].estimate))).collect();
        plan.channels.iter_mut().for_each(|channel| confine(channel, &[]));
        for (at, ladder) in ladders {
            confine(&mut plan.channels[at], &ladder);
            plan.widths.extend(ladder);
        }
        plan.widths.sort_unstable();
        plan.widths.dedup();
    }
    Ok(())
}

fn probe_width(settings: &Settings) -> usize {
    (8 * settings.rows().len()).max(32 * settings.cost()).max(1024)
}

fn new_search(settings: &Settings, channels: &[Channel]) -> Search {
    let trials = (8 * block_len(settings, &[probe_width(settings)])).max(128);
    Search {
        guesses: vec![None; channels.len()],
        trials: 0.0,
        out_of_reach: channels.iter().map(|channel| channel.overflow.clone()).collect(),
        brackets: vec![Bracket::default(); channels.len()],
        next: Some(Step { first_trial: 0, trials, seconds_a_neuron: None, is_patient: false }),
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
    goal: Goal,
    channels: &'a [Channel],
    sampler: WidthSampler,
    search: &'a mut Search,
    step: Step,
    devices: &'a mut Devices<'b>,
}

impl Pilot<'_, '_> {
    /// The channels whose search goes on.
    fn open(&self) -> Vec<usize> {
        (0..self.search.brackets.len()).filter(|&at| self.search.out_of_reach[at].is_none()).collect()
    }

    fn effort(&self) -> Effort {
        Effort::new(self.settings, self.goal, largest(self.open().into_iter().filter_map(|at| self.search.guesses[at])))
    }

    /// The tolerance, in the unit of a channel's tally.
    fn tolerance(&self, at: usize) -> f64 {
        let channel = &self.channels[at];
        self.goal.tolerance * channel.scale(self.settings) / channel.unit
    }

    /// Draws the step's trials, with each of these channels at its own rising widths, and judges those.
    fn draw(&mut self, wanted: &[(usize, Vec<usize>)]) -> Result<Part<Vec<Vec<DeviationTally>>>> {
        let mut widths: Vec<usize> = wanted.iter().flat_map(|(_, own)| own.iter().copied()).collect();
        widths.sort_unstable();
        widths.dedup();
        self.sampler.job.draw_only(&widths, wanted)?;
        let first = RESERVED_INDICES + self.step.first_trial;
        let (trials, block_len) = (first..first + self.step.trials, block_len(self.settings, &widths));
        let part: Part<WidthTally> =
            sample_unstored(&self.sampler, trials, block_len, "drawing pilot networks", self.devices)?;
        let mut cells = Vec::new();
        for (at, own) in wanted.iter().filter(|_| !part.tally.is_empty()) {
            let cell = |width: &usize| part.tally[*at][widths.partition_point(|other| other < width)].clone();
            let own_cells: Vec<DeviationTally> = own.iter().map(cell).collect();
            own.iter()
                .zip(&own_cells)
                .for_each(|(&width, cell)| self.search.brackets[*at].judge(width, cell, self.goal));
            cells.push(own_cells);
        }
        self.step.first_trial += if part.is_whole { self.step.trials } else { 0 };
        Ok(Part { tally: cells, is_whole: part.is_whole, took: part.took })
    }

    /// Finds the central-limit widths, and the seconds that a neuron takes.
    fn probe(&mut self) -> Result<()> {
        let (width, open, trials) = (probe_width(self.settings), self.open(), self.step.trials);
        let part = self.draw(&Vec::from_iter(open.iter().map(|&at| (at, vec![width]))))?;
        for (at, cells) in open.into_iter().zip(&part.tally) {
            let (channel, failure) = (&self.channels[at], self.goal.failure);
            // That of a normal's size, unless the trials show another.
            let (mean, spread) =
                (cells[0].sizes.mean().filter(|_| cells[0].overflowed == 0), spread_of(&cells[0]).unwrap_or(0.75));
            let at_one_neuron = match self.settings.stat {
                Stat::Entry if channel.deep.is_none() && channel.variance.is_finite() => {
                    Some(normal_quantile(failure / 2.0) * channel.variance.sqrt() / channel.unit)
                }
                _ => mean.map(|mean| mean * (1.0 + normal_quantile(failure) * spread) * (width as f64).sqrt()),
            };
            let guess = at_one_neuron.map(|size| (size / self.tolerance(at)).powi(2).ceil().clamp(1.0, 1e300));
            let bracket = &mut self.search.brackets[at];
            (bracket.estimate, bracket.spread) = (guess.unwrap_or(16.0 * width as f64), spread);
            self.search.guesses[at] = guess;
        }
        if !part.is_whole {
            return Ok(());
        }
        self.step.seconds_a_neuron = Some(part.took.as_secs_f64() / (trials * width as u64) as f64);
        self.step.trials = fewest_trials(self.goal).min(1e18) as u64;
        Ok(())
    }

    /// Tries two widths for each channel. Says whether that was the last step.
    fn narrow(&mut self) -> Result<bool> {
        self.close_the_costly(false);
        let (effort, trials) = (self.effort(), self.step.trials);
        let widths_of = |at: usize| (at, self.search.brackets[at].next_widths(self.goal, trials, effort.widest).into());
        let wanted: Vec<(usize, Vec<usize>)> = self.open().into_iter().map(widths_of).collect();
        if wanted.is_empty() {
            return Ok(true);
        }
        self.tell_outlook(&effort, &wanted);
        let part = self.draw(&wanted)?;
        if !part.is_whole {
            return Ok(false);
        }
        for ((at, widths), cells) in wanted.into_iter().zip(&part.tally) {
            let (widths, cells, tolerance) = ([widths[0], widths[1]], [&cells[0], &cells[1]], self.tolerance(at));
            self.search.brackets[at].move_estimate(widths, cells, self.goal, tolerance);
            let floor = deviation_floor(widths, cells) / tolerance;
            if !self.settings.layer.is_gaussian() && floor >= 1.0 && self.search.brackets[at].passes.is_none() {
                self.search.out_of_reach[at] = Some(message!(
                    "with these weights the kernel tends to a limit about {} from the Gaussian K, so no width meets the tolerance",
                    brief(floor * self.goal.tolerance)
                ));
            }
        }
        let is_settled = self.open().into_iter().all(|at| self.search.brackets[at].is_settled);
        // On a lattice an estimate can hop for ever.
        let is_last = trials as f64 >= effort.pilot_trials * if is_settled { 1.0 } else { 8.0 };
        self.step.trials = if is_settled { (2 * trials).min(effort.pilot_trials as u64) } else { trials + trials / 4 };
        self.close_the_costly(is_last);
        Ok(is_last || self.open().is_empty())
    }

    /// For `trials` of a channel, each with this many times its estimate in a layer.
    fn seconds_for(&self, at: usize, trials: f64, widths_drawn: f64) -> f64 {
        // The probe's neurons were those of the deepest networks.
        let share = self.settings.channels()[at].1 as f64 / self.settings.spec.deepest() as f64;
        let neurons = share * widths_drawn * self.search.brackets[at].estimate + 64.0;
        trials * neurons * self.step.seconds_a_neuron.unwrap_or(0.0)
    }

    fn ladder_seconds(&self, at: usize, effort: &Effort) -> f64 {
        let shards = self.devices.options.shard.map_or(1.0, |shard| shard.count as f64);
        self.seconds_for(at, effort.ladder_trials / shards, effort.widths_drawn(self.settings))
    }

    /// Ends the search of each channel whose next pilot, or whose ladder if that is next, is more than was bargained for.
    fn close_the_costly(&mut self, ladder_is_next: bool) {
        let (effort, time) = (self.effort(), self.devices.options.time);
        for at in self.open() {
            let Bracket { estimate, passes, .. } = self.search.brackets[at];
            let (of_step, of_ladder) =
                (self.seconds_for(at, self.step.trials as f64, 2.5), self.ladder_seconds(at, &effort));
            let is_too_long = match time {
                Some(time) => passes.is_none() && of_step > 10.0 * time.as_secs_f64().max(USUAL_BUDGET),
                None => !self.step.is_patient && of_ladder > USUAL_BUDGET && (ladder_is_next || of_step > SHORT_STEP),
            };
            let remedy = match estimate > effort.widest as f64 {
                true => message!("widths end at {}", effort.widest),
                false if !is_too_long => continue,
                false if self.settings.layer.is_gaussian() => message!("allow that with {TIME}"),
                false => message!(
                    "{TIME} allows that, but these weights shift the kernel, so first check with {WIDTHS} whether any width meets the tolerance"
                ),
            };
            let (trials, width, time) = (brief(effort.ladder_trials), brief(estimate.round()), duration(of_ladder));
            self.search.out_of_reach[at] = Some(message!(
                "it would take about {trials} trials of width {width} or more, or {time} on this device; {remedy}"
            ));
        }
    }

    /// Only for steps that the user will notice.
    fn tell_outlook(&self, effort: &Effort, wanted: &[(usize, Vec<usize>)]) {
        let seconds = wanted.iter().map(|&(at, _)| self.ladder_seconds(at, effort)).sum::<f64>();
        let widths = || wanted.iter().flat_map(|(_, widths)| widths);
        if let Some((narrowest, widest)) = widths().min().zip(widths().max()).filter(|_| seconds > 20.0) {
            let (trials, time) = (self.step.trials, duration(seconds));
            self.devices.options.note(message!(
                "trying widths from {narrowest} to {widest} on {trials} networks; confirming the answer may take {time}"
            ));
        }
    }
}

/// The deviation that no width removes: b, where the mean square goes as b² + v/N.
fn deviation_floor(widths: [usize; 2], cells: [&DeviationTally; 2]) -> f64 {
    let [(narrow, first), (wide, last)] =
        [0, 1].map(|at| (widths[at] as f64, widths[at] as f64 * cells[at].squares.mean().unwrap_or(0.0)));
    ((last - first) / (wide - narrow)).max(0.0).sqrt()
}
