//! Draws a batch of each variant's networks, and tallies their statistics.

use std::sync::Arc;

use super::replica::SignalReplica;
use super::sampler::{bytes_on_host, require_room, resolved};
use super::tally::SignalTally;
use crate::backend::batch::{Batch, BatchJob};
use crate::backend::replica::{Replica, Replicas};
use crate::backend::{Device, Pending};
use crate::compute::ops::runner::Runner;
use crate::compute::storage::Recycling;
use crate::compute::trials::Trials;
use crate::error::Result;
use crate::memory::workers_for;
use crate::network::signal::cut_down;
use crate::network::signal::traced::Traced;
use crate::rng::counter::Key;
use crate::watch::Watch;

/// With this many multiply-adds for each dense layer, many cores can share one network.
const SHARED_WORK: f64 = 1e9;
/// Such networks are drawn only so many at once as fit in this, however many cores there are.
const SHARED_BYTES: f64 = 3e9;

pub struct SignalJob {
    runner: Runner<Traced>,
    watch: Arc<Watch>,
    _recycling: Recycling,
}

/// How many such networks the host draws at once.
fn workers(traced: &Traced) -> usize {
    let is_shared = traced.least_work >= SHARED_WORK * traced.draws as f64;
    let wanted = if is_shared { (SHARED_BYTES / traced.demand.bytes).max(1.0) as usize } else { usize::MAX };
    wanted.min(workers_for(bytes_on_host(traced.demand)))
}

impl SignalJob {
    pub fn new(programs: Vec<Traced>, key: Key, watch: Arc<Watch>) -> Result<Self> {
        programs.iter().try_for_each(require_room)?;
        let workers = programs.iter().map(workers).min().unwrap_or(1);
        Ok(Self { runner: Runner { programs, key, workers }, watch, _recycling: Recycling::begin() })
    }
}

impl BatchJob for SignalJob {
    type Tally = Vec<SignalTally>;

    fn needs_subnormals(&self) -> bool {
        self.runner.programs.iter().any(|traced| traced.constants.needs_subnormals)
    }

    fn most_workers(&self) -> usize {
        self.runner.workers
    }

    fn replicas(&self) -> Result<Replicas> {
        let replica =
            |(traced, margin)| Box::new(SignalReplica::new(traced, self.runner.key, margin)) as Box<dyn Replica>;
        Ok(cut_down::networks(&self.runner.programs)?.into_iter().map(replica).collect())
    }

    fn submit<'a>(&'a self, device: Device<'a>, batch: &Batch) -> Result<Pending<'a, Self::Tally>> {
        let (runner, trials) = (&self.runner, Trials::of(batch));
        let steps: usize = runner.programs.iter().map(|traced| 2 * traced.layers()).sum();
        let phase = self.watch.begin("drawing a batch of networks", steps * trials.count);
        runner.submit(
            device,
            &trials,
            &|steps| phase.advance(steps),
            move |tallies: &mut Self::Tally, variant, trial, found| {
                let (drawn, is_in_f64) = resolved(runner, (variant, trial), found, &|| device.check_stop())?;
                tallies.resize_with(runner.programs.len(), Default::default);
                tallies[variant].add(drawn, is_in_f64);
                Ok(())
            },
        )
    }
}
