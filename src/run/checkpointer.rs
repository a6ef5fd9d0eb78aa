//! Keeps a run while it samples: its tally, its checkpoints, its progress and its time.

use std::path::Path;
use std::time::{Duration, Instant};

use super::coverage::Coverage;
use super::devices::Devices;
use super::file::Run;
use super::ledger::{Drawn, LONG_BATCH, Ledger};
use super::options::{Event, RunOptions};
use super::{Experiment, Pace, sampling};
use crate::backend::batch::Erased;
use crate::error::{Error, Result};
use crate::stats::Tally;

/// With less time than this, a rehearsal of the report would cost more than it could save.
const REHEARSED_FROM: Duration = Duration::from_secs(2);
/// The most of the time that a rehearsal may take, and that may be kept back for the report.
const REHEARSAL_SHARE: f64 = 0.2;
const REPORT_SHARE: f64 = 0.3;
/// A report may take this long past the time allowed.
const FREE_REPORT: Duration = Duration::from_millis(500);
/// A run file that takes longer than this to save is saved less often, so that sampling gets this many times as long.
const SLOW_SAVE: Duration = Duration::from_millis(250);
const WORK_FOR_A_SAVE: u32 = 9;

/// Samples more of a run. Whatever was finished is saved, even when an error follows.
pub fn sample_run<E: Experiment>(
    run: &mut Run<E>,
    job: &E::Job,
    folder: Option<&Path>,
    devices: &mut Devices<'_>,
) -> Result<()> {
    let options = devices.options;
    let block_len = run.pace.block_len;
    let (done, due) = (run.coverage.done(block_len), run.target.map(|_| run.coverage.due(run.end(), block_len)));
    let mut checkpointer =
        Checkpointer { run, folder, options, done, due, saved: None, for_report: None, last_took: Duration::ZERO };
    checkpointer.save()?;
    checkpointer.tell_progress(0);
    let outcome = sampling::sample(&mut checkpointer, &Erased(job), devices);
    checkpointer.save()?;
    options.tell(Event::Sampled);
    match (outcome, folder) {
        (Err(Error::Device(fault)), Some(folder)) => {
            Err(Error::Device(format!("{fault}; progress is saved in {}", folder.display())))
        }
        (outcome, _) => outcome,
    }
}

struct Checkpointer<'a, E: Experiment> {
    run: &'a mut Run<E>,
    folder: Option<&'a Path>,
    options: &'a RunOptions,
    /// The units that the run holds, and will hold. Counting them afresh takes a look at every shard.
    done: u64,
    due: Option<u64>,
    saved: Option<Save>,
    /// The time kept back for the report's exact values, once they have been timed.
    for_report: Option<Duration>,
    last_took: Duration,
}

#[derive(Clone, Copy)]
struct Save {
    ended: Instant,
    took: Duration,
    done: u64,
}

impl<E: Experiment> Checkpointer<'_, E> {
    fn save_is_due(&self, batch_took: Duration) -> bool {
        self.saved.is_none_or(|Save { ended, took, .. }| {
            let is_wanted = ended.elapsed() >= self.options.checkpoint || batch_took >= LONG_BATCH;
            is_wanted && (took < SLOW_SAVE || ended.elapsed() >= WORK_FOR_A_SAVE * took)
        })
    }

    /// A tenth of the way through the time, the tally is full enough to show what a report will cost.
    fn rehearsal_is_due(&self, time: Duration) -> bool {
        let is_time = time >= REHEARSED_FROM && (time / 10..time / 2).contains(&self.options.watch.elapsed());
        // A run with a count gets all the time that it needs for it.
        is_time && self.for_report.is_none() && self.run.target.is_none()
    }

    /// The time to keep back.
    fn rehearse_report(&self, time: Duration) -> Result<Duration> {
        let (started, mut phase) = (Instant::now(), self.options.watch.begin("timing the report", 0));
        phase.limit = time.mul_f64(REHEARSAL_SHARE);
        self.run.findings(&phase)?;
        let needed =
            if phase.was_cut_short() { time } else { started.elapsed().mul_f64(1.5).saturating_sub(FREE_REPORT) };
        Ok(needed.min(time.mul_f64(REPORT_SHARE)))
    }
}

impl<E: Experiment> Ledger for Checkpointer<'_, E> {
    fn races(&self) -> bool {
        true
    }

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
        match E::USUAL_TIME.filter(|_| self.options.time.is_none() && self.run.target.is_none()) {
            Some(_) if self.done < 2 * self.run.pace.units_each => Duration::MAX,
            // Another batch starts only if it should end in time.
            Some(time) => time.saturating_sub(self.options.watch.elapsed() + self.last_took),
            None => self.options.time_left().saturating_sub(self.for_report.unwrap_or_default()),
        }
    }

    fn record(&mut self, batches: Vec<Drawn>) -> Result<()> {
        let took = batches.last().map_or(Duration::ZERO, |last| last.took);
        self.last_took = took;
        for drawn @ Drawn { batch, device, .. } in &batches {
            let tally = drawn.tally();
            self.run.settings.require_a_result(&self.run.plan, tally)?;
            self.run.tally.merge(tally);
            self.run.coverage.record(batch, device);
            self.run.seconds += drawn.share_of_time().as_secs_f64();
            self.done += batch.unit_count();
        }
        if self.save_is_due(took) {
            self.save()?;
        }
        if let Some(time) = self.options.time.filter(|&time| self.rehearsal_is_due(time)) {
            self.for_report = Some(self.rehearse_report(time)?);
        }
        Ok(())
    }

    fn tell_progress(&self, unchecked: u64) {
        let counted = |units: u64| units as f64 / self.run.pace.units_each as f64;
        let (done, total) = (counted(self.done + unchecked), self.due.map(counted));
        self.options.tell(Event::Progress { done, total, counted: &E::COUNTED.name() });
    }

    fn save(&mut self) -> Result<()> {
        if self.saved.is_none_or(|save| save.done != self.done) {
            let started = Instant::now();
            self.folder.map_or(Ok(()), |folder| self.run.save(folder))?;
            self.saved = Some(Save { ended: Instant::now(), took: started.elapsed(), done: self.done });
        }
        Ok(())
    }
}
