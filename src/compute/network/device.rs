//! Networks on a GPU, as the same sums that one layer gives.

use super::job::{Case, NetworkJob, Path, TrialGroup};
use super::model::WIDE_RANGE;
use super::pair_gpu::{self, DevicePair};
use crate::backend::gpu::{Buffer, Demand, Gpu, Recorder, Shader};
use crate::compute::combine::combine;
use crate::compute::layer::Frame;
use crate::compute::multiply::multiply;
use crate::compute::ops::demand::demand;
use crate::compute::ops::gpu::{DeviceConstants, GpuOps};
use crate::compute::product::Product;
use crate::compute::stack::Stack;
use crate::compute::trials::Numbered;
use crate::compute::{draw, pivoted};
use crate::error::Result;
use crate::rng::draws::Recipe;

/// One for each activation.
enum DevicePath {
    Pair(Vec<DevicePair>),
    Layers(Vec<DeviceConstants>),
}

/// What a [`NetworkJob`] keeps on a device.
pub struct DeviceNetworks {
    path: DevicePath,
    /// For each channel, the products of its points' weights, and its centre. None with a readout.
    frames: Vec<[Stack; 2]>,
    pub draw_normals: Shader,
}

impl NetworkJob {
    /// What one trial needs of a GPU.
    pub fn demand(&self) -> Demand {
        let Path::Layers { programs, .. } = &self.path else { return pair_gpu::demand(self) };
        let each = self.cases.iter().map(|case| demand(&*programs[case.model], case.neurons, &case.depth_numbers()));
        each.fold(Demand { bytes: 1.0, largest: 1.0, work: 0.0 }, |all, one| Demand {
            bytes: all.bytes.max(one.bytes),
            largest: all.largest.max(one.largest),
            work: all.work + one.work,
        })
    }

    pub fn needs_f64(&self) -> bool {
        matches!(self.path, Path::Layers { is_wide: true, .. })
    }

    pub fn bytes_per_thread(&self) -> f64 {
        const SPARE: f64 = 1e8;
        self.demand().bytes * if self.needs_f64() { 2.0 } else { 1.0 } + SPARE
    }

    /// Trial 0's sums, on either kind of device.
    #[cfg(test)]
    pub fn run_one(
        &self,
        device: crate::backend::Device<'_>,
        visit: &mut dyn FnMut(crate::compute::layer::Sums<'_>),
    ) -> Result<()> {
        use crate::compute::{layer::Sums, trials::Trials};
        let Some(gpu) = device.gpu else { return self.run_on_cpu(device, &[0], visit) };
        let networks = DeviceNetworks::new(gpu, self, &[])?;
        let (results, submitted) = gpu.record(device.stop, |recorder| {
            let (trials, mut results) = (Trials::listed(&[0]).upload(recorder)?, Vec::new());
            networks.record_kernels(recorder, self, &trials, |recorder, _, case, (_, channel), kernels| {
                results.push((channel, case.width, case.neurons as f64, kernels.fetch(recorder)?));
                Ok(())
            })?;
            Ok(results)
        })?;
        let (readings, points) = (submitted.wait()?, self.points);
        for (activation, width, neurons, kernel) in results {
            let values: Vec<f64> =
                (0..points * points).map(|at| neurons * kernel.entry(&readings, 0, at / points, at % points)).collect();
            visit(Sums { trial: 0, width, activation, values: &values });
        }
        Ok(())
    }
}

impl DeviceNetworks {
    /// There is a frame for each channel.
    pub fn new(gpu: &Gpu, job: &NetworkJob, frames: &[Frame<'_>]) -> Result<Self> {
        let path = match &job.path {
            Path::Pair(pair, models) => {
                DevicePath::Pair(models.iter().map(|model| DevicePair::new(gpu, model, *pair)).collect::<Result<_>>()?)
            }
            Path::Layers { programs, .. } => {
                let each = programs.iter().map(|program| DeviceConstants::new(gpu, program.constants()));
                DevicePath::Layers(each.collect::<Result<_>>()?)
            }
        };
        let frame = |frame: &Frame<'_>| {
            let weight = |point: usize| frame.weights[point] as f32;
            let centre =
                |i: usize, j: usize| ((frame.centre)(i, j) * f64::from(weight(i)) * f64::from(weight(j))) as f32;
            Ok([
                Stack::constant(gpu, job.points, job.points, |i, j| weight(i) * weight(j))?,
                Stack::constant(gpu, job.points, job.points, centre)?,
            ])
        };
        Ok(Self {
            path,
            frames: frames.iter().filter(|_| !job.readout).map(frame).collect::<Result<_>>()?,
            draw_normals: draw::shader(&Recipe::NORMAL, gpu.tuning.int64),
        })
    }

    /// Calls `visit` with each channel's number, each width's number, and the trials' sums there:
    /// P × P centred products, or with a readout a column of P. Where a network has left f32's range, an alarm is
    /// raised with those two numbers, and the sums mean nothing.
    pub fn record(
        &self,
        recorder: &mut Recorder<'_>,
        job: &NetworkJob,
        trials: &Numbered,
        mut visit: impl FnMut(&mut Recorder<'_>, usize, usize, &Stack) -> Result<()>,
    ) -> Result<()> {
        self.record_kernels(recorder, job, trials, |recorder, alarm, case, (depth, channel), kernels| {
            let neurons = case.neurons as f64;
            let sums = if job.readout {
                let root = pivoted::record(recorder, kernels, WIDE_RANGE, alarm, false)?.root;
                let normals = job.readout_normals(depth).record(recorder, &self.draw_normals, trials)?;
                Product::new(&root, &normals).weighted(neurons.sqrt()).record(recorder)?
            } else {
                let [weights, centre] = &self.frames[channel];
                let weighted = multiply(recorder, kernels, weights, None)?;
                combine(recorder, trials.count, [(neurons as f32, &weighted), (-neurons as f32, centre)], None)?
            };
            visit(recorder, channel, case.width, &sums)
        })
    }

    fn record_kernels(
        &self,
        recorder: &mut Recorder<'_>,
        job: &NetworkJob,
        trials: &Numbered,
        mut visit: impl FnMut(&mut Recorder<'_>, &Buffer, &Case, (usize, usize), &Stack) -> Result<()>,
    ) -> Result<()> {
        for case in &job.cases {
            let alarm = recorder.zeros(1)?;
            let mut visit = |recorder: &mut Recorder<'_>, depth @ (_, channel): (usize, usize), kernels: &Stack| {
                visit(recorder, &alarm, case, depth, kernels)?;
                recorder.raise_if_set(&alarm, [channel, case.width])
            };
            match (&self.path, &job.path) {
                (DevicePath::Pair(pairs), _) => {
                    pairs[case.model].record(recorder, TrialGroup { job, trials, alarm: &alarm }, case, visit)?
                }
                (DevicePath::Layers(constants), Path::Layers { programs, .. }) => {
                    let (recorder, constants) = ((&mut *recorder).into(), &constants[case.model]);
                    let ops = GpuOps { recorder, constants, key: job.key, trials, alarm: &alarm };
                    programs[case.model].draw(&ops, case.neurons, &case.depth_numbers(), &mut |depth, kernels| {
                        let kernels = ops.upright(kernels)?;
                        visit(&mut ops.recorder.borrow_mut(), case.at_depth(depth), kernels)
                    })?
                }
                _ => unreachable!("what a device keeps is made from the job"),
            }
        }
        Ok(())
    }
}
