//! Sends each batch of trials to the host or to a GPU.

use std::sync::Arc;

use super::gpu::{self, OnDevice};
use super::job::Job;
use super::tally::RidgeTally;
use crate::backend::batch::Batch;
use crate::backend::gpu::DeviceCache;
use crate::backend::{Device, Pending};
use crate::error::Result;
use crate::memory::workers_for;

pub struct RidgeSampler {
    pub job: Arc<Job>,
    cache: DeviceCache<OnDevice>,
}

impl RidgeSampler {
    pub fn new(job: Job) -> Self {
        Self { job: Arc::new(job), cache: DeviceCache::default() }
    }

    pub fn start<'a>(&'a self, device: Device<'a>, batch: &Batch) -> Result<Pending<'a, RidgeTally>> {
        let job = &self.job;
        if let Some(gpu) = device.gpu.filter(|_| !job.settings.is_all_on_host()) {
            return gpu::submit(job, self.cache.on(gpu, || OnDevice::new(job, gpu))?, device, gpu, batch);
        }
        let (datasets, workers) = (job.sweep.datasets.len() as u64, workers_for(job.settings.bytes_per_trial()));
        let tally = device.cpu.tally(batch.blocks, workers, |tally: &mut RidgeTally, nth| {
            let (trial, dataset) = (batch.block(nth) / datasets, (batch.block(nth) % datasets) as usize);
            let (outcomes, alignment, inexact) =
                job.on_host(device, move |job, host| job.trial(host, dataset, trial))?;
            tally.resize(datasets as usize, Vec::new());
            job.add_trial(&mut tally[dataset], &outcomes, &alignment, inexact);
            Ok(())
        })?;
        Ok(Box::new(|| Ok(tally)))
    }
}
