//! Draws that no run file keeps, such as pilots.

use std::ops::Range;
use std::time::Duration;

use super::Pace;
use super::coverage::Coverage;
use super::devices::Devices;
use super::ledger::{Drawn, Ledger};
use super::options::RunOptions;
use super::sampling;
use crate::backend::batch::{Batch, BatchJob, Erased};
use crate::error::Result;
use crate::stats::Tally;
use crate::watch::Phase;

/// What was drawn of some units.
pub struct Part<T> {
    pub tally: T,
    /// Whether the time allowed, and a stop, left it all of them.
    pub is_whole: bool,
    pub took: Duration,
}

/// Draws these units, in a phase named `what`.
pub fn sample_unstored<T: Tally + Default + Send + 'static>(
    job: &impl BatchJob<Tally = T>,
    units: Range<u64>,
    block_len: u64,
    what: &'static str,
    devices: &mut Devices<'_>,
) -> Result<Part<T>> {
    devices.allow_for(job)?;
    let options = devices.options;
    let phase = options.watch.begin(what, (units.end - units.start) as usize);
    // The loop goes on from what is done, so the units before these count as done.
    let mut coverage = Coverage::new(None);
    coverage.record(&Batch::covering(0..units.start, block_len), &devices.info());
    let part = Part { tally: T::default(), is_whole: false, took: Duration::ZERO };
    let mut unstored = UnstoredLedger { block_len, end: units.end, coverage, part, phase, options };
    sampling::sample(&mut unstored, &Erased(job), devices)?;
    Ok(Part { is_whole: unstored.coverage.furthest() == units.end, ..unstored.part })
}

struct UnstoredLedger<'a, T> {
    block_len: u64,
    end: u64,
    coverage: Coverage,
    part: Part<T>,
    phase: Phase<'a>,
    options: &'a RunOptions,
}

impl<T: Tally + Send + 'static> Ledger for UnstoredLedger<'_, T> {
    fn pace(&self) -> Pace {
        Pace { block_len: self.block_len, units_each: 1 }
    }

    fn end(&self) -> u64 {
        self.end
    }

    fn coverage(&self) -> &Coverage {
        &self.coverage
    }

    fn time_left(&self) -> Duration {
        self.options.time_left()
    }

    fn record(&mut self, batches: Vec<Drawn>) -> Result<()> {
        for drawn @ Drawn { batch, device, .. } in &batches {
            self.part.tally.merge(drawn.tally());
            self.part.took += drawn.share_of_time();
            self.coverage.record(batch, device);
        }
        self.phase.advance(batches.iter().map(|drawn| drawn.batch.unit_count() as usize).sum())
    }

    fn save(&mut self) -> Result<()> {
        Ok(())
    }
}
