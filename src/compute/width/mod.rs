//! Draws networks at several widths, and tallies a statistic of each.

pub mod gpu;
pub mod gpu_output;
pub mod job;
pub mod launch;
pub mod measure;
pub mod output;
pub mod replica;
pub mod sampler;
pub mod tally;

use super::summand::Summand;
use crate::backend::Device;
use crate::backend::Pending;
use crate::backend::batch::{Batch, BatchJob};
use crate::backend::replica::Replicas;
use crate::error::Result;
use job::Kernel;
use replica::WidthReplica;
use sampler::WidthSampler;
use tally::WidthTally;

impl BatchJob for WidthSampler {
    type Tally = WidthTally;

    fn needs_f64(&self) -> bool {
        matches!(&self.job.kernel, Kernel::Matrices(networks) if networks.need_f64())
    }

    fn needs_subnormals(&self) -> bool {
        match &self.job.kernel {
            Kernel::Fused(job) => job.summands.iter().any(Summand::needs_subnormals),
            Kernel::Matrices(networks) => networks.need_subnormals(),
        }
    }

    fn replicas(&self) -> Result<Replicas> {
        Ok(vec![Box::new(WidthReplica::new(&self.job))])
    }

    fn submit<'a>(&'a self, device: Device<'a>, batch: &Batch) -> Result<Pending<'a, WidthTally>> {
        self.start(device, batch)
    }
}
