//! Keeps a run while it samples: its tally, its checkpoints, its progress and its time.

use std::path::Path;
use std::time::{Duration, Instant};

use super::coverage::Coverage;
use super::devices::Devices;
use super::file::Run;
use super::options::{Event, RunOptions};
use super::sampling::{self, Drawn, Ledger};
use super::{Experiment, Pace};
use crate::error::{Error, Result};
use crate::stats::Tally;

/// With less time than this, a rehearsal of the report would cost more than it could save.
const REHEARSED_FROM: Duration = Duration::from_secs(2);
/// A report may take this long past the time allowed.
const FREE_REPORT: Duration = Duration::from_millis(500);

/// Samples more of a run. Whatever was finished is saved, even when an error follows.
pub fn sample_run<E: Experiment>(
    run: &mut Run<E>,
    job: &E::Job,
    folder: Option<&Path>,
    devices: &mut Devices<'_>,
) -> Result<()> {
    let options = devices.options;
    let mut keeper = Keeper { run, folder, options, saved: Instant::now(), for_report: None };
    keeper.save()?;
    keeper.tell_progress();
    let outcome = sampling::sample(&mut keeper, job, devices);
    keeper.save()?;
    options.tell(Event::Sampled);
    match (outcome, folder) {
        (Err(Error::Device(fault)), Some(folder)) => {
            Err(Error::Device(format!("{fault}; progress is saved in {}", folder.display())))
        }
        (outcome, _) => outcome,
    }
}

struct Keeper<'a, E: Experiment> {
    run: &'a mut Run<E>,
    folder: Option<&'a Path>,
    options: &'a RunOptions,
    saved: Instant,
    /// The time kept back for the report's exact values, once they have been timed.
    for_report: Option<Duration>,
}

impl<E: Experiment> Keeper<'_, E> {
    fn tell_progress(&self) {
        let Run { coverage, pace, target, .. } = &*self.run;
        let counted = |units: u64| units as f64 / pace.units_each as f64;
        let total = target.map(|_| counted(coverage.due(self.run.end(), pace.block_len)));
        self.options.tell(Event::Progress {
            done: counted(coverage.done(pace.block_len)),
            total,
            counted: E::COUNTED.name,
        });
    }

    /// A tenth of the way through the time, the tally is full enough to show what a report will cost.
    fn rehearsal_is_due(&self) -> bool {
        let is_time = |time: Duration| time >= REHEARSED_FROM && self.options.watch.elapsed() >= time / 10;
        let goes_on = || self.run.coverage.unfinished(self.end(), self.pace().block_len).next().is_some();
        self.for_report.is_none() && self.options.time.is_some_and(is_time) && !self.time_left().is_zero() && goes_on()
    }

    fn rehearse_report(&self) -> Result<Duration> {
        let (started, phase) = (Instant::now(), self.options.watch.begin("timing the report", 0));
        self.run.findings(&phase)?;
        Ok(started.elapsed().mul_f64(1.5).saturating_sub(FREE_REPORT))
    }
}

impl<E: Experiment> Ledger for Keeper<'_, E> {
    type Tally = E::Tally;
    const RACES: bool = true;

    fn pace(&self) -> Pace {
        self.run.pace
    }

    fn end(&self) -> u64 {
        self.run.end()
    }

    fn coverage(&self) -> &Coverage {
        &self.run.coverage
    }

    fn time_left(&self) -> Duration {
        let spent = self.options.watch.elapsed() + self.for_report.unwrap_or_default();
        self.options.time.map_or(Duration::MAX, |time| time.saturating_sub(spent))
    }

    fn record(&mut self, Drawn { shard, batch, device, tally, took }: Drawn<E::Tally>) -> Result<()> {
        self.run.tally.merge(&tally);
        self.run.coverage.record(shard, &batch, device);
        self.run.seconds += took.as_secs_f64();
        // The next long batch may be ended from outside, and nothing finished should go with it.
        if self.saved.elapsed() >= self.options.checkpoint || took >= Duration::from_secs(1) {
            self.save()?;
        }
        if self.rehearsal_is_due() {
            self.for_report = Some(self.rehearse_report()?);
        }
        self.tell_progress();
        Ok(())
    }

    fn save(&mut self) -> Result<()> {
        self.folder.map_or(Ok(()), |folder| self.run.save(folder))?;
        self.saved = Instant::now();
        Ok(())
    }
}
