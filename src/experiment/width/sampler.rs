//! Sends each batch of layers to the host or to a GPU.

use super::gpu::OnDevice;
use super::job::{Job, Kernel, WidthTally};
use super::replica::WidthReplica;
use crate::backend::batch::{Batch, BatchJob};
use crate::backend::gpu::DeviceCache;
use crate::backend::replica::Replicas;
use crate::backend::{Device, Pending};
use crate::compute::summand::Summand;
use crate::error::Result;

pub struct WidthSampler {
    pub job: Job,
    cache: DeviceCache<OnDevice>,
}

impl WidthSampler {
    pub fn new(job: Job) -> Self {
        Self { job, cache: DeviceCache::default() }
    }
}

impl BatchJob for WidthSampler {
    type Tally = WidthTally;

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
        if let Some(gpu) = device.gpu {
            let cache = self.cache.on(gpu, || self.job.prepare(gpu))?;
            return self.job.submit_to(device, gpu, &cache, batch);
        }
        let tally = self.job.sample_on_host(device, batch)?;
        Ok(Box::new(|| Ok(tally)))
    }
}
