//! Trains a batch of networks at each setting and width, and tallies their courses.

use std::sync::Arc;

use super::data::Data;
use super::plan::{Subject, TrainPlan};
use super::replica::TrainReplica;
use super::settings::Settings;
use super::tally::TrainTally;
use crate::backend::batch::{Batch, BatchJob};
use crate::backend::replica::{Replica, Replicas};
use crate::backend::{Device, Pending};
use crate::compute::ops::interface::Arithmetic;
use crate::compute::ops::runner::{Found, Runner};
use crate::compute::storage::Recycling;
use crate::compute::trials::Trials;
use crate::error::Result;
use crate::math::largest;
use crate::memory::{require_memory, workers_for};
use crate::message::message;
use crate::network::training::course::{Record, Statistic};
use crate::network::training::cut_down;
use crate::network::training::program::Training;
use crate::rng::counter::key;
use crate::setting::{RATE, WIDTHS};
use crate::watch::Watch;

/// A first step that moves the features by less is near f32's rounding. Its network is trained again in f64, from the
/// same random numbers.
const LEAST_F32_MOVEMENT: f64 = 1e-4;
/// f64 takes twice the bytes, and copies a basis to extend it.
const ROOM_FOR_F64: f64 = 2.5;

pub struct TrainJob {
    runner: Runner<Training>,
    watch: Arc<Watch>,
    _recycling: Recycling,
}

impl TrainJob {
    pub fn new(settings: &Settings, plan: &TrainPlan, data: &Data, watch: &Arc<Watch>) -> Result<Self> {
        let (mut held, mut programs) = (None, Vec::new());
        for ((setting, width), planned) in settings.trainings().zip(&plan.trainings) {
            let subject = Subject::of(&mut held, &setting.network, (settings, data), watch)?;
            programs.push(subject.training(width, settings.descent(setting, width, planned.rate), watch)?);
        }
        let workers = workers_for(ROOM_FOR_F64 * largest(programs.iter().map(|training| training.demand.bytes)));
        let runner = Runner { programs, key: key(settings.options.seed), workers };
        Ok(Self { runner, watch: watch.clone(), _recycling: Recycling::begin() })
    }

    /// What was found in f32, or the same network in f64 if its steps were too small for that. The flag says which.
    fn resolved(
        &self,
        program: usize,
        trial: u64,
        found: Found<Training>,
        device: Device<'_>,
    ) -> Result<(Vec<Record>, bool)> {
        let training = &self.runner.programs[program];
        let records = training.course(found.unwrap_or_default());
        if records
            .get(1)
            .and_then(|first| first.get(Statistic::Movement))
            .is_none_or(|moved| moved >= LEAST_F32_MOVEMENT)
        {
            return Ok((records, false));
        }
        let remedy = message!("its steps are so small that it needs f64; use a larger {RATE} or smaller {WIDTHS}");
        require_memory(ROOM_FOR_F64 * training.demand.bytes, remedy)?;
        let found = self.runner.on_host(program, trial, Arithmetic::F64, &|| device.check_stop())?;
        Ok((training.course(found.unwrap_or_default()), true))
    }
}

impl BatchJob for TrainJob {
    type Tally = Vec<TrainTally>;

    fn needs_subnormals(&self) -> bool {
        self.runner.programs.iter().any(|training| training.constants.needs_subnormals)
    }

    fn most_workers(&self) -> usize {
        self.runner.workers
    }

    fn replicas(&self) -> Result<Replicas> {
        let replica =
            |(training, margin)| Box::new(TrainReplica::new(training, self.runner.key, margin)) as Box<dyn Replica>;
        Ok(cut_down::trainings(&self.runner.programs)?.into_iter().map(replica).collect())
    }

    fn submit<'a>(&'a self, device: Device<'a>, batch: &Batch) -> Result<Pending<'a, Self::Tally>> {
        let (programs, trials) = (&self.runner.programs, Trials::of(batch));
        let passes: usize = programs.iter().map(|training| training.steps + 1).sum();
        let phase = self.watch.begin("training a batch of networks", passes * trials.count);
        let add = move |tallies: &mut Self::Tally, program: usize, trial, found| {
            let ((records, is_in_f64), training) = (self.resolved(program, trial, found, device)?, &programs[program]);
            tallies.resize_with(programs.len(), Default::default);
            tallies[program].add(&records, training.recorded.len(), training.gauge.neurons as u64, is_in_f64);
            Ok(())
        };
        self.runner.submit(device, &trials, &|passes| phase.advance(passes), add)
    }
}
