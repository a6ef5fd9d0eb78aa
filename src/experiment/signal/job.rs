//! Draws a batch of networks on either device, and tallies their statistics.

use std::sync::Arc;

use super::replica::SignalReplica;
use super::tally::SignalTally;
use crate::backend::batch::{Batch, BatchJob};
use crate::backend::gpu::{Demand, DeviceCache, Gpu};
use crate::backend::replica::{Replica, Replicas};
use crate::backend::{Device, Pending};
use crate::compute::columns::EDGES;
use crate::compute::ops::cpu::{CpuOps, wide};
use crate::compute::ops::gpu::{DeviceConstants, GpuOps};
use crate::compute::trials::Trials;
use crate::error::Result;
use crate::memory::{require_memory, workers_for};
use crate::message::message;
use crate::network::signal::measured::Measured;
use crate::network::signal::traced::Traced;
use crate::rng::counter::Key;
use crate::setting::TOKENS;
use crate::stats::Tally;
use crate::watch::{Phase, Watch};

/// f32 drops a direction that holds under 4e-6 of a token's variance. Where 1 − cosine is above this, that is under
/// 0.2% of it. Closer tokens are drawn again in f64, from the same random numbers.
const LEAST_NARROW_GAP: f64 = 2e-3;
/// A larger statistic has no square in f64.
const LARGEST_STATISTIC: f64 = 1e140;
/// The most readings that come back from a GPU at once.
const MAX_FETCHED: usize = 1 << 22;

/// One network's layers, or `None` if it strayed so far from its usual size that the arithmetic cannot hold it.
pub type Drawn = Option<Vec<Measured>>;

/// Fails once the work is to stop.
type GoOn<'a> = &'a dyn Fn() -> Result<()>;

/// It may be drawn in f64.
pub fn bytes_on_host(demand: Demand) -> f64 {
    2.0 * demand.bytes
}

fn checked(layers: Vec<Measured>) -> Drawn {
    let mut statistics = layers.iter().flat_map(Measured::statistics).flatten();
    statistics.all(|value| value.abs() <= LARGEST_STATISTIC).then_some(layers)
}

fn is_too_close(drawn: &Drawn) -> bool {
    drawn.iter().flatten().any(|layer| layer.gap.is_some_and(|gap| gap < LEAST_NARROW_GAP))
}

/// One variant's networks.
pub struct Sampler {
    pub traced: Traced,
    key: Key,
    cache: DeviceCache<DeviceConstants>,
}

impl Sampler {
    pub fn new(traced: Traced, key: Key) -> Self {
        Self { traced, key, cache: DeviceCache::default() }
    }

    /// On this thread. It advances the phase by twice the layers.
    pub fn on_cpu(&self, go_on: GoOn<'_>, trial: u64, is_wide: bool, phase: Option<&Phase<'_>>) -> Result<Drawn> {
        let constants = &self.traced.constants;
        let ops = CpuOps { constants, key: self.key, trial, is_wide, go_on, has_strayed: false.into() };
        let readings = self.traced.draw(&ops, &|| phase.map_or(Ok(()), |phase| phase.advance(1)))?;
        let on_host = readings.iter().map(|(layer, reading, values)| {
            (*layer, *reading, wide(values).col_iter().flat_map(|column| column.iter().copied()).collect())
        });
        Ok(checked(self.traced.measure(on_host)).filter(|_| !ops.has_strayed.get()))
    }

    /// In f32, or in f64 if its tokens come too close for that. The flag says which.
    pub fn resolved_on_cpu(&self, go_on: GoOn<'_>, trial: u64, phase: Option<&Phase<'_>>) -> Result<(Drawn, bool)> {
        let drawn = self.on_cpu(go_on, trial, false, phase)?;
        Ok(if is_too_close(&drawn) { (self.on_cpu(go_on, trial, true, None)?, true) } else { (drawn, false) })
    }

    /// If one has strayed, all count as having done so.
    pub fn on_gpu(
        &self,
        device: Device<'_>,
        gpu: &Gpu,
        trials: &Trials,
        phase: Option<&Phase<'_>>,
    ) -> Result<Vec<Drawn>> {
        let constants = self.cache.on(gpu, || DeviceConstants::new(gpu, &self.traced.constants))?;
        let (groups, submitted) = gpu.record(device.stop, |recorder| {
            let mut groups = Vec::new();
            for group in trials.parts(recorder.at_once(trials.count, self.traced.demand)) {
                let (numbered, alarm) = (group.upload(recorder)?, recorder.zeros(1)?);
                let ops = GpuOps {
                    recorder: (&mut *recorder).into(),
                    constants: &constants,
                    key: self.key,
                    trials: &numbered,
                    alarm: &alarm,
                };
                let mut fetched = Vec::new();
                for (layer, reading, values) in
                    self.traced.draw(&ops, &|| phase.map_or(Ok(()), |phase| phase.advance(group.count)))?
                {
                    let stack = ops.upright(&values)?;
                    fetched.push((
                        layer,
                        reading,
                        [values.rows, values.columns],
                        stack.fetch(&mut ops.recorder.borrow_mut())?,
                    ));
                }
                recorder.raise_if_set(&alarm, [0, 0])?;
                groups.push((group.count, fetched));
            }
            Ok(groups)
        })?;
        let (readings, mut drawn) = (submitted.wait()?, Vec::new());
        for (fetched, nth) in groups.iter().flat_map(|(count, fetched)| std::iter::repeat(fetched).zip(0..*count)) {
            let on_host = fetched.iter().map(|&(layer, reading, [rows, columns], ref values)| {
                (
                    layer,
                    reading,
                    (0..rows * columns).map(|at| values.entry(&readings, nth, at / columns, at % columns)).collect(),
                )
            });
            drawn.push(checked(self.traced.measure(on_host)).filter(|_| readings.alarms.is_empty()));
        }
        Ok(drawn)
    }
}

pub struct SignalJob {
    samplers: Vec<Sampler>,
    /// How many networks the host has memory for at once.
    workers: usize,
    watch: Arc<Watch>,
}

impl SignalJob {
    pub fn new(networks: Vec<Traced>, key: Key, watch: Arc<Watch>) -> Result<Self> {
        let bytes = networks.iter().map(|traced| bytes_on_host(traced.demand)).fold(0.0, f64::max);
        require_memory(bytes, message!("use fewer {TOKENS} or layers"))?;
        let samplers = networks.into_iter().map(|traced| Sampler::new(traced, key)).collect();
        Ok(Self { samplers, workers: workers_for(bytes), watch })
    }

    fn sample_on_cpu(&self, device: Device<'_>, batch: &Batch, phase: &Phase<'_>) -> Result<Vec<SignalTally>> {
        let variants = self.samplers.len();
        device.cpu.tally(batch.blocks * variants as u64, self.workers, |tallies: &mut Vec<SignalTally>, item| {
            tallies.resize_with(variants, Default::default);
            let (sampler, tally) = (&self.samplers[item as usize % variants], &mut tallies[item as usize % variants]);
            for trial in batch.units(item / variants as u64) {
                let (drawn, is_in_f64) = sampler.resolved_on_cpu(&|| device.check_stop(), trial, Some(phase))?;
                tally.add(drawn, is_in_f64);
            }
            Ok(())
        })
    }

    fn sample_on_gpu(
        &self,
        sampler: &Sampler,
        device: Device<'_>,
        gpu: &Gpu,
        batch: &Batch,
        phase: &Phase<'_>,
    ) -> Result<SignalTally> {
        let floats = sampler.traced.layers() * (4 * EDGES + 16 * sampler.traced.constants.columns);
        let (mut tally, mut too_close) = (SignalTally::default(), Vec::new());
        for trials in Trials::of(batch).parts((MAX_FETCHED / floats).max(1)) {
            for (nth, drawn) in sampler.on_gpu(device, gpu, &trials, Some(phase))?.into_iter().enumerate() {
                if is_too_close(&drawn) { too_close.push(trials.index(nth)) } else { tally.add(drawn, false) }
            }
        }
        tally.merge(&device.cpu.tally(too_close.len() as u64, self.workers, |tally: &mut SignalTally, nth| {
            sampler
                .on_cpu(&|| device.check_stop(), too_close[nth as usize], true, None)
                .map(|drawn| tally.add(drawn, true))
        })?);
        Ok(tally)
    }
}

impl BatchJob for SignalJob {
    type Tally = Vec<SignalTally>;

    fn needs_subnormals(&self) -> bool {
        self.samplers.iter().any(|sampler| sampler.traced.constants.needs_subnormals)
    }

    fn replicas(&self) -> Result<Replicas> {
        let (networks, key) =
            (Vec::from_iter(self.samplers.iter().map(|sampler| &sampler.traced)), self.samplers[0].key);
        let replica = |(traced, margin)| {
            Box::new(SignalReplica { sampler: Sampler::new(traced, key), margin }) as Box<dyn Replica>
        };
        Ok(crate::network::signal::tame::networks(&networks)?.into_iter().map(replica).collect())
    }

    fn submit<'a>(&'a self, device: Device<'a>, batch: &Batch) -> Result<Pending<'a, Self::Tally>> {
        let steps: usize = self.samplers.iter().map(|sampler| 2 * sampler.traced.layers()).sum();
        let phase = self.watch.begin("drawing a batch of networks", steps * batch.unit_count() as usize);
        let tallies = match device.gpu {
            Some(gpu) => {
                self.samplers.iter().map(|sampler| self.sample_on_gpu(sampler, device, gpu, batch, &phase)).collect()
            }
            None => self.sample_on_cpu(device, batch, &phase),
        }?;
        Ok(Box::new(|| Ok(tallies)))
    }
}
