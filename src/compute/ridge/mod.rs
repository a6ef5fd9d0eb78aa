//! Fits random features and plain ridge to one draw of the data after another, on a device or by its twin on the host.

pub mod baseline;
pub mod draws;
pub mod gpu;
pub mod job;
pub mod replica;
pub mod sampler;
pub mod schedule;
mod scoring;
pub mod settings;
pub mod solver;
pub mod sweep;
pub mod synthetic;
pub mod tally;
pub mod trial;

use crate::backend::Device;
use crate::backend::Pending;
use crate::backend::batch::{Batch, BatchJob};
use crate::backend::replica::{Replica, Replicas};
use crate::error::Result;
use crate::model::Activation;
use replica::RidgeReplica;
use sampler::RidgeSampler;
use tally::RidgeTally;

impl BatchJob for RidgeSampler {
    type Tally = RidgeTally;

    fn needs_subnormals(&self) -> bool {
        self.job.needs_subnormals()
    }

    fn replicas(&self) -> Result<Replicas> {
        let settings = &self.job.settings;
        let of = |phi| RidgeReplica::new(settings, phi).map(|replica| Box::new(replica) as Box<dyn Replica>);
        // A teacher takes the shader that it would have as an activation. Every replica has the usual one.
        let is_checked = |phi: &Activation| settings.activations.contains(phi) || *phi == replica::teacher();
        let teachers = self.job.teachers_for_shaders().iter().filter(|phi| !is_checked(phi));
        settings.activations.iter().chain(teachers).filter(|_| !settings.is_all_on_host()).map(of).collect()
    }

    fn submit<'a>(&'a self, device: Device<'a>, batch: &Batch) -> Result<Pending<'a, RidgeTally>> {
        self.start(device, batch)
    }
}
