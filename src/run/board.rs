//! Hands out batches to the devices that share a run, and records what they finish in order.
//!
//! A run file knows only how far each shard is done from its start. So a batch that is finished early waits here for
//! those before it, and one that a failed card gives back goes to the next device that asks.

use std::collections::VecDeque;
use std::time::Duration;

use super::coverage::Backlog;
use super::ledger::{Drawn, Ledger};
use crate::backend::DeviceInfo;
use crate::backend::batch::{AnyTally, Batch};
use crate::error::Result;

/// A device's number among those that share the run.
pub type Worker = usize;

enum State {
    Open,
    Taken(Worker),
    /// Finished, by a GPU that has still to pass a check after it.
    Unchecked(Worker, Drawn),
    Checked(Drawn),
}

struct Entry {
    batch: Batch,
    state: State,
}

pub struct Board<'a> {
    pub ledger: &'a mut dyn Ledger,
    backlog: Backlog,
    /// What has left the backlog and is not yet recorded, in its order.
    entries: VecDeque<Entry>,
    /// The units that no device has taken.
    untaken: u64,
    /// The devices at work, which a run file names as one.
    team: DeviceInfo,
    workers: u32,
    has_recorded: bool,
    is_closed: bool,
}

impl<'a> Board<'a> {
    pub fn new(ledger: &'a mut dyn Ledger, team: DeviceInfo) -> Self {
        let (coverage, block_len, end) = (ledger.coverage(), ledger.pace().block_len, ledger.end());
        let (backlog, untaken) =
            (coverage.backlog(end, block_len), coverage.due(end, block_len) - coverage.done(block_len));
        Self {
            ledger,
            backlog,
            entries: VecDeque::new(),
            untaken,
            team,
            workers: 1,
            has_recorded: false,
            is_closed: false,
        }
    }

    pub fn begin(&mut self, team: DeviceInfo, workers: u32) {
        (self.team, self.workers) = (team, workers);
    }

    /// One of the devices has been given up.
    pub fn leave(&mut self) {
        self.workers = (self.workers - 1).max(1);
    }

    /// Nothing more is handed out or recorded.
    pub fn close(&mut self) {
        self.is_closed = true;
    }

    pub fn blocks_left(&self) -> u64 {
        self.untaken.div_ceil(self.ledger.pace().block_len)
    }

    /// However short the time, one batch is drawn.
    pub fn has_work(&self) -> bool {
        let owes_one =
            !self.has_recorded && self.entries.front().is_none_or(|first| matches!(first.state, State::Open));
        !self.is_closed && self.untaken > 0 && (owes_one || !self.ledger.time_left().is_zero())
    }

    /// Up to `most` of the first blocks that nobody has. Towards the end it is fewer, so that all finish together.
    pub fn take(&mut self, worker: Worker, most: u64) -> Option<Batch> {
        if !self.has_work() {
            return None;
        }
        let most = if self.workers > 1 { most.min(self.blocks_left().div_ceil(self.workers.into())) } else { most };
        let at = self.entries.iter().position(|entry| matches!(entry.state, State::Open)).or_else(|| {
            self.entries.push_back(Entry { batch: self.backlog.next_batch(most)?, state: State::Open });
            Some(self.entries.len() - 1)
        })?;
        if let Some(batch) = self.entries[at].batch.split_off(most) {
            self.entries.insert(at + 1, Entry { batch, state: State::Open });
        }
        let Entry { batch, state } = &mut self.entries[at];
        (*state, self.untaken) = (State::Taken(worker), self.untaken - batch.unit_count());
        Some(batch.clone())
    }

    pub fn finish(&mut self, worker: Worker, batch: Batch, tally: AnyTally, took: Duration) {
        let entry = self.entries.iter_mut().find(|entry| entry.batch.first == batch.first).expect("it was taken");
        let drawn = Drawn { batch, device: self.team.clone(), tally, took, beside: self.workers };
        entry.state = State::Unchecked(worker, drawn);
    }

    pub fn has_unchecked(&self, worker: Worker) -> bool {
        self.entries.iter().any(|entry| matches!(entry.state, State::Unchecked(own, _) if own == worker))
    }

    /// A device has passed a check, so all that it has finished is sound.
    pub fn vouch_for(&mut self, worker: Worker) -> Result<()> {
        for Entry { state, .. } in &mut self.entries {
            *state = match std::mem::replace(state, State::Open) {
                State::Unchecked(own, drawn) if own == worker => State::Checked(drawn),
                other => other,
            };
        }
        let count = self.entries.iter().take_while(|entry| matches!(entry.state, State::Checked(_))).count();
        let drawn = |entry: Entry| if let State::Checked(drawn) = entry.state { Some(drawn) } else { None };
        let ready: Vec<_> = self.entries.drain(..count).filter_map(drawn).collect();
        // After a refusal, later batches would have nothing to follow on from.
        if !ready.is_empty() && !self.is_closed {
            self.has_recorded = true;
            self.ledger.record(ready).inspect_err(|_| self.is_closed = true)?;
        }
        self.tell_progress();
        Ok(())
    }

    /// Nothing that a device drew since its last good check was kept, so drawing it again doubles nothing.
    pub fn give_back(&mut self, worker: Worker) {
        for Entry { batch, state } in &mut self.entries {
            if matches!(state, State::Taken(own) | State::Unchecked(own, _) if *own == worker) {
                (*state, self.untaken) = (State::Open, self.untaken + batch.unit_count());
            }
        }
    }

    pub fn tell_progress(&self) {
        let waiting =
            self.entries.iter().filter(|entry| matches!(entry.state, State::Unchecked(..) | State::Checked(_)));
        self.ledger.tell_progress(waiting.map(|entry| entry.batch.unit_count()).sum());
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::backend::cpu;
    use crate::run::Pace;
    use crate::run::coverage::Coverage;
    use crate::run::options::Shard;
    use crate::testing::property_config;

    const END: u64 = 301;

    /// Its tallies are the units themselves.
    struct Listing {
        block_len: u64,
        coverage: Coverage,
        units: Vec<u64>,
    }

    impl Ledger for Listing {
        fn pace(&self) -> Pace {
            Pace { block_len: self.block_len, units_each: 1 }
        }

        fn end(&self) -> u64 {
            END
        }

        fn coverage(&self) -> &Coverage {
            &self.coverage
        }

        fn time_left(&self) -> Duration {
            Duration::MAX
        }

        fn record(&mut self, batches: Vec<Drawn>) -> Result<()> {
            for drawn in batches {
                self.coverage.record(&drawn.batch, &drawn.device);
                self.units.extend(drawn.tally::<Vec<u64>>());
                assert_eq!(self.coverage.done(self.block_len), self.units.len() as u64);
            }
            Ok(())
        }

        fn save(&mut self) -> Result<()> {
            Ok(())
        }
    }

    proptest! {
        #![proptest_config(property_config(300))]

        #[test]
        fn in_any_order_of_work_checks_and_faults_each_unit_is_recorded_once(
            shards in 1u64..40,
            block_len in 1u64..9,
            events in prop::collection::vec((0usize..3, 0u8..6, 1u64..9), 0..60),
        ) {
            let coverage = Coverage { only: None, ..Coverage::new(Shard::new(0, shards).ok()) };
            let mut ledger = Listing { block_len, coverage, units: Vec::new() };
            let mut board = Board::new(&mut ledger, cpu::info());
            board.begin(cpu::info(), 3);
            let work = |board: &mut Board<'_>, worker, most| {
                let batch = board.take(worker, most)?;
                let units = Vec::from_iter((0..batch.blocks).flat_map(|nth| batch.units(nth)));
                board.finish(worker, batch, Box::new(units), Duration::ZERO);
                Some(())
            };
            for (worker, event, most) in events {
                match event {
                    0 => board.give_back(worker),
                    1 => board.vouch_for(worker).unwrap(),
                    _ => drop(work(&mut board, worker, most)),
                }
            }
            board.give_back(1);
            while work(&mut board, 0, 3).is_some() {}
            [0, 2].into_iter().for_each(|worker| board.vouch_for(worker).unwrap());
            ledger.units.sort_unstable();
            prop_assert_eq!(ledger.units, (0..END).collect::<Vec<_>>());
        }
    }
}
