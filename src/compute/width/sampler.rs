//! Sends each batch of layers to the host or to a GPU.

use super::gpu::OnDevice;
use super::job::Job;
use super::tally::WidthTally;
use crate::backend::batch::Batch;
use crate::backend::gpu::DeviceCache;
use crate::backend::{Device, Pending};
use crate::error::Result;

pub struct WidthSampler {
    pub job: Job,
    cache: DeviceCache<OnDevice>,
}

impl WidthSampler {
    pub fn new(job: Job) -> Self {
        Self { job, cache: DeviceCache::default() }
    }

    pub fn start<'a>(&'a self, device: Device<'a>, batch: &Batch) -> Result<Pending<'a, WidthTally>> {
        if let Some(gpu) = device.gpu {
            let cache = self.cache.on(gpu, || self.job.prepare(gpu))?;
            return self.job.submit_to(device, gpu, &cache, batch);
        }
        let tally = self.job.sample_on_host(device, batch)?;
        Ok(Box::new(|| Ok(tally)))
    }
}
