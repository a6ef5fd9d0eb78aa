//! A small, well-penalised regression on synthetic data, by which a GPU is checked. Real data take the same shaders.

use super::job::Job;
use super::sampler::RidgeSampler;
use super::settings::{Data, Settings};
use super::tally::ModelTally;
use crate::backend::batch::Batch;
use crate::backend::replica::{Expected, Replica};
use crate::backend::{Device, Pending};
use crate::compute::margin::{Profile, margin};
use crate::error::Result;
use crate::model::{Activation, Model};
use crate::rng::counter::RESERVED_INDICES;

/// A fit magnifies the features' rounding by up to about this.
const CONDITION: f64 = 10.0;

pub fn teacher() -> Activation {
    Activation::built_in("relu")
}

/// One activation's.
pub struct RidgeReplica {
    sampler: RidgeSampler,
    margin: f64,
}

impl RidgeReplica {
    pub fn new(settings: &Settings, phi: &Activation) -> Result<Self> {
        let profile = Profile::new(phi.expr(), 1.0);
        let teachers = vec![teacher()];
        let has_polynomials = settings.models.iter().any(|model| !model.is_faithful());
        let small = Settings {
            activations: vec![phi.clone()],
            models: [Model::Rfm].into_iter().chain(has_polynomials.then_some(Model::NoisyPoly(3))).collect(),
            // One fit in primal form, and one in dual form that is larger than a block of its factor.
            train: vec![36],
            features: vec![18, 44],
            lambda: vec![(0.1 * profile.rms * profile.rms).max(1e-30)],
            data: Data::Synthetic { dim: vec![40], theta: vec![1.0], alpha: vec![0.5], spikes: Vec::new(), teachers },
            test_samples: settings.test_samples.map(|_| 20),
            classes: 0,
            outputs: 1,
            theory: false,
            moment_gaps: false,
            ..*settings
        };
        let mut job = Job::new(&small)?;
        job.linear_penalties = Some(vec![vec![0.1]]);
        let margin = CONDITION * margin(phi.expr(), [1.0, profile.scale(1e3)], 4.5);
        Ok(Self { sampler: RidgeSampler::new(job), margin })
    }
}

fn batch(draw: u64) -> Batch {
    Batch::covering(RESERVED_INDICES + draw..RESERVED_INDICES + draw + 1, 1)
}

fn readings(cell: &ModelTally) -> [f64; 5] {
    [cell.train, cell.train_mse, cell.test, cell.linear.test, cell.eta].map(|errors| errors.mean().unwrap_or(f64::NAN))
}

impl Replica for RidgeReplica {
    fn expected(&self, host: Device<'_>, draw: u64) -> Result<Vec<Expected>> {
        let tally = self.sampler.start(host, &batch(draw))?()?;
        Ok(tally
            .iter()
            .flatten()
            .flat_map(readings)
            .map(|error| Expected::around(error, self.margin * error))
            .collect())
    }

    fn submit<'a>(&'a self, device: Device<'a>, draw: u64) -> Result<Pending<'a, Vec<f64>>> {
        let tally = self.sampler.start(device, &batch(draw))?;
        Ok(Box::new(move || Ok(tally()?.iter().flatten().flat_map(readings).collect())))
    }
}
