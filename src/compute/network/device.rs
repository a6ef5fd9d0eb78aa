//! Networks on a GPU, as the same sums that one layer gives.

use super::job::{Case, Inputs, NetworkJob, TrialGroup};
use super::matrix_gpu::{self, DeviceMatrices};
use super::model::WIDE_RANGE;
use super::pair_gpu::{self, DevicePair};
use crate::backend::gpu::{Buffer, Demand, Gpu, Recorder, Shader};
use crate::compute::blend::Blend;
use crate::compute::combine::combine;
use crate::compute::layer::Frame;
use crate::compute::product::Product;
use crate::compute::stack::Stack;
use crate::compute::trials::Numbered;
use crate::compute::{draw, pivoted};
use crate::error::Result;
use crate::rng::draws::Recipe;

enum Path {
    Pair(DevicePair),
    Matrices(Box<DeviceMatrices>),
}

/// What a [`NetworkJob`] keeps on a device.
pub struct DeviceNetworks {
    /// One for each activation.
    paths: Vec<Path>,
    /// For each channel, a row of its points' weights, and its centre. None with a readout.
    frames: Vec<[Stack; 2]>,
    pub draw_normals: Shader,
}

impl NetworkJob {
    /// What one trial needs of a GPU.
    pub fn demand(&self) -> Demand {
        if matches!(self.inputs, Inputs::Pair(_)) { pair_gpu::demand(self) } else { matrix_gpu::demand(self) }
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
        let path = |model| match job.inputs {
            Inputs::Pair(pair) => DevicePair::new(gpu, model, pair).map(Path::Pair),
            Inputs::Matrix { .. } => DeviceMatrices::new(gpu, job, model).map(Box::new).map(Path::Matrices),
        };
        let frame = |frame: &Frame<'_>| {
            let weight = |point: usize| frame.weights[point] as f32;
            let centre =
                |i: usize, j: usize| ((frame.centre)(i, j) * f64::from(weight(i)) * f64::from(weight(j))) as f32;
            Ok([
                Stack::constant(gpu, 1, job.points, |_, point| weight(point))?,
                Stack::constant(gpu, job.points, job.points, centre)?,
            ])
        };
        Ok(Self {
            paths: job.models.iter().map(path).collect::<Result<_>>()?,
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
                let normals = job.fresh(depth, 0..1).record(recorder, &self.draw_normals, trials)?;
                Product::new(&root, &normals).weighted(neurons.sqrt()).record(recorder)?
            } else {
                let [weights, centre] = &self.frames[channel];
                let weighted = Blend { a: kernels, b: None, factors: Some(weights) }.record(recorder)?;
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
            let trial_group = TrialGroup { job, trials, alarm: &alarm };
            let visit = |recorder: &mut Recorder<'_>, depth @ (_, channel): (usize, usize), kernels: &Stack| {
                visit(recorder, &alarm, case, depth, kernels)?;
                recorder.raise_if_set(&alarm, [channel, case.width])
            };
            match &self.paths[case.model] {
                Path::Pair(pair) => pair.record(recorder, trial_group, case, visit)?,
                Path::Matrices(matrices) => matrices.record(recorder, trial_group, case, visit)?,
            }
        }
        Ok(())
    }
}
