//! Finite networks' whole kernels. They are the trials of `width`, by the same numbers.

mod replica;

use std::borrow::Cow;
use std::sync::Mutex;

use rayon::prelude::*;
use replica::KernelReplica;

use crate::backend::batch::{Batch, BatchJob};
use crate::backend::gpu::{DeviceCache, Gpu};
use crate::backend::replica::Replicas;
use crate::backend::{Device, Pending};
use crate::compute::layer::{DeviceLayer, Frame};
use crate::compute::networks::{Networks, NetworksOnDevice};
use crate::compute::trials::Trials;
use crate::error::Result;
use crate::memory::workers_for;
use crate::stats::Tally;
use crate::watch::lock;

/// A block holds about this many products of features, so that small networks are drawn many at a time.
const BLOCK_WORK: f64 = 4e6;
const LONGEST_BLOCK: u64 = 1024;
/// The most entries that come back from a GPU at once.
const MAX_FETCHED: usize = 1 << 22;

pub struct Drawing<'a> {
    networks: Networks,
    width: usize,
    pub block_len: u64,
    /// For each channel, each point's.
    units: Vec<Vec<f64>>,
    /// Each channel's K, which one layer's sums are centred on in a GPU.
    limits: Vec<Cow<'a, [f64]>>,
    cache: DeviceCache<NetworksOnDevice>,
    /// For each channel, trials by P by P. A trial is written to its own place, so drawing it again does no harm.
    kernels: Mutex<Vec<Vec<f64>>>,
}

/// One network's kernel in one channel, in row order. It is NaN if f32 could not hold the network.
pub struct Drawn {
    channel: usize,
    trial: u64,
    pub kernel: Vec<f64>,
}

/// The tally of work that leaves its results in place.
#[derive(Default)]
pub struct InPlace;

impl Tally for InPlace {
    fn merge(&mut self, _: &Self) {}
}

impl<'a> Drawing<'a> {
    /// `units` has each point's, for each channel.
    pub fn new(networks: Networks, width: usize, units: Vec<Vec<f64>>) -> Result<Self> {
        networks.require_memory()?;
        let block_len = 1 << ((BLOCK_WORK / networks.demand().work) as u64).clamp(1, LONGEST_BLOCK).ilog2();
        let (limits, cache, kernels) = Default::default();
        Ok(Self { networks, width, block_len, units, limits, cache, kernels })
    }

    /// With room for the kernels of the first `trials` networks, and each channel's limit.
    pub fn with_room(self, limits: Vec<&'a [f64]>, trials: u64) -> Self {
        let kernels = Mutex::new(limits.iter().map(|limit| vec![0.0; trials as usize * limit.len()]).collect());
        Self { limits: limits.into_iter().map(Cow::from).collect(), kernels, ..self }
    }

    /// For each channel, those that have been drawn, one after another in row order.
    pub fn into_kernels(self) -> Vec<Vec<f64>> {
        std::mem::take(&mut lock(&self.kernels))
    }

    /// For networks of one channel that are handed to [`Self::each_kernel`], with their limit.
    pub fn around(self, limit: Vec<f64>) -> Self {
        Self { limits: vec![limit.into()], ..self }
    }

    /// Networks of one width whose units are all 1, with room for some trials. `centre` stands in for their limit.
    pub fn in_units(networks: Networks, width: usize, channels: usize, centre: f64, trials: usize) -> Self {
        let points = networks.points();
        let (units, limits) = (vec![vec![1.0; points]; channels], vec![vec![centre; points * points].into(); channels]);
        let kernels = Mutex::new(vec![vec![0.0; trials * points * points]; channels]);
        Self { networks, width, block_len: 1, units, limits, cache: DeviceCache::default(), kernels }
    }

    /// Draws one trial, and gives its kernel in each channel.
    pub fn draw_one(&self, device: Device<'_>, trial: u64) -> Result<Vec<Vec<f64>>> {
        self.sample(device, &Batch::covering(trial..trial + 1, 1))?;
        let entries = self.networks.points().pow(2);
        Ok(lock(&self.kernels).iter().map(|all| all[trial as usize * entries..][..entries].to_vec()).collect())
    }

    /// `sum` gives the sum over neurons at a place in the lower triangle.
    fn drawn(&self, channel: usize, trial: u64, sum: impl Fn(usize, usize) -> f64) -> Drawn {
        let (units, size) = (&self.units[channel], self.networks.points());
        let mut kernel = vec![0.0; size * size];
        for (i, j) in (0..size).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            let entry = sum(i, j) * (units[i] * units[j]) / self.width as f64;
            (kernel[i * size + j], kernel[j * size + i]) = (entry, entry);
        }
        Drawn { channel, trial, kernel }
    }

    /// Draws a batch, and adds each kernel to a tally on the host's threads. That takes about two more kernels' memory.
    pub fn each_kernel<T: Tally + Default + Send>(
        &self,
        device: Device<'_>,
        batch: &Batch,
        add: impl Fn(&mut T, Drawn) -> Result<()> + Sync,
    ) -> Result<T> {
        let size = self.networks.points();
        let Some(gpu) = device.gpu else {
            let workers = workers_for(self.networks.bytes_per_thread() + 24.0 * (size * size) as f64);
            return device.cpu.tally(batch.blocks, workers, |tally: &mut T, nth| {
                let mut kernels = Vec::new();
                self.networks.run_on_cpu(device, &batch.units(nth).collect::<Vec<_>>(), &mut |found| {
                    kernels.push(self.drawn(found.activation, found.trial, |i, j| found.values[i * size + j]));
                })?;
                kernels.into_iter().try_for_each(|drawn| add(tally, drawn))
            });
        };
        let (at_once, mut all) = ((MAX_FETCHED / (self.units.len() * size * size)).max(1), T::default());
        for trials in Trials::of(batch).parts(at_once) {
            let alone = |drawn: Drawn| {
                let mut tally = T::default();
                add(&mut tally, drawn).map(|()| tally)
            };
            let kernels = self.draw_on_gpu(device, gpu, &trials)?;
            let tallies = device.cpu.install(|| kernels.into_par_iter().map(alone).collect::<Result<Vec<T>>>())?;
            tallies.iter().for_each(|tally| all.merge(tally));
        }
        Ok(all)
    }

    /// What a GPU takes from each product. A deep kernel comes whole, and centring it afterwards would gain nothing.
    fn centre(&self, channel: usize, i: usize, j: usize) -> f64 {
        let (units, limit) = (&self.units[channel], &self.limits[channel]);
        match self.networks {
            Networks::Shallow(_) => f64::from((limit[i * units.len() + j] / (units[i] * units[j])) as f32),
            Networks::Deep(_) => 0.0,
        }
    }

    fn prepare(&self, gpu: &Gpu) -> Result<NetworksOnDevice> {
        let size = self.networks.points();
        let frame = |at: usize| Frame { weights: vec![1.0; size], centre: Box::new(move |i, j| self.centre(at, i, j)) };
        let frames: Vec<Frame<'_>> = (0..self.units.len()).map(frame).collect();
        match &self.networks {
            // The points keep their order here.
            Networks::Shallow(job) => {
                DeviceLayer::new(gpu, job, &(0..size).collect::<Vec<_>>(), &frames).map(NetworksOnDevice::Shallow)
            }
            deep => deep.on_device(gpu, &frames),
        }
    }

    fn draw_on_gpu(&self, device: Device<'_>, gpu: &Gpu, trials: &Trials) -> Result<Vec<Drawn>> {
        let cache = self.cache.on(gpu, || self.prepare(gpu))?;
        let (results, submitted) = gpu.record(device.stop, |recorder| {
            let mut results = Vec::new();
            for trial_group in trials.parts(recorder.at_once(trials.count, self.networks.demand())) {
                let numbered = trial_group.upload(recorder)?;
                cache.record(recorder, &self.networks, &numbered, |recorder, channel, _, sums| {
                    results.push((channel, trial_group.clone(), sums.fetch(recorder)?));
                    Ok(())
                })?;
            }
            Ok(results)
        })?;
        let (readings, mut kernels) = (submitted.wait()?, Vec::new());
        for (channel, trial_group, sums) in results {
            let has_strayed = readings.alarms.iter().any(|&[strayed, _]| strayed == channel);
            for nth in 0..trial_group.count {
                let sum = |i, j| match has_strayed {
                    true => f64::NAN,
                    false => sums.entry(&readings, nth, i, j) + self.width as f64 * self.centre(channel, i, j),
                };
                kernels.push(self.drawn(channel, trial_group.index(nth), sum));
            }
        }
        Ok(kernels)
    }
}

impl BatchJob for Drawing<'_> {
    type Tally = InPlace;

    fn needs_f64(&self) -> bool {
        self.networks.need_f64()
    }

    fn needs_subnormals(&self) -> bool {
        self.networks.need_subnormals()
    }

    fn replicas(&self) -> Result<Replicas> {
        Ok(vec![Box::new(KernelReplica::new(&self.networks))])
    }

    fn submit<'a>(&'a self, device: Device<'a>, batch: &Batch) -> Result<Pending<'a, InPlace>> {
        self.each_kernel(device, batch, |_: &mut InPlace, Drawn { channel, trial, kernel }| {
            lock(&self.kernels)[channel][trial as usize * kernel.len()..][..kernel.len()].copy_from_slice(&kernel);
            Ok(())
        })?;
        Ok(Box::new(|| Ok(InPlace)))
    }
}
