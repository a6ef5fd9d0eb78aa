//! Draws that no run file keeps, such as pilots.

use std::ops::Range;
use std::time::Duration;

use super::Pace;
use super::coverage::Coverage;
use super::devices::Devices;
use super::sampling::{self, Drawn, Ledger};
use crate::backend::batch::{Batch, BatchJob};
use crate::error::{Error, Result};
use crate::stats::Tally;
use crate::watch::Phase;

/// The tally of all these units, drawn in a phase named `what`.
pub fn sample_aside<T: Tally + Default>(
    job: &impl BatchJob<Tally = T>,
    units: Range<u64>,
    block_len: u64,
    what: &'static str,
    devices: &mut Devices<'_>,
) -> Result<T> {
    devices.allow_for(job)?;
    let phase = devices.options.watch.begin(what, (units.end - units.start) as usize);
    // The loop goes on from what is done, so the units before these count as done.
    let mut coverage = Coverage::new(None);
    coverage.record(&Batch::covering(0..units.start, block_len), &devices.device().info());
    let mut aside = Aside { block_len, end: units.end, coverage, tally: T::default(), phase };
    sampling::sample(&mut aside, job, devices)?;
    if aside.coverage.furthest() == units.end { Ok(aside.tally) } else { Err(Error::Interrupted) }
}

struct Aside<'a, T> {
    block_len: u64,
    end: u64,
    coverage: Coverage,
    tally: T,
    phase: Phase<'a>,
}

impl<T: Tally> Ledger for Aside<'_, T> {
    type Tally = T;
    const RACES: bool = false;

    fn pace(&self) -> Pace {
        Pace { block_len: self.block_len, units_each: 1 }
    }

    fn end(&self) -> u64 {
        self.end
    }

    fn coverage(&self) -> &Coverage {
        &self.coverage
    }

    /// A part is of no use, so only a stop ends it early.
    fn time_left(&self) -> Duration {
        Duration::MAX
    }

    fn record(&mut self, Drawn { batch, device, tally, .. }: Drawn<T>) -> Result<()> {
        self.tally.merge(&tally);
        self.coverage.record(&batch, &device);
        self.phase.advance((batch.within.end - batch.within.start) as usize)
    }

    fn save(&mut self) -> Result<()> {
        Ok(())
    }
}
