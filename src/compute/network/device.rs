//! Networks on a GPU: as the same sums that one layer gives, or as their last states.

use super::job::{Case, NetworkJob, Path, TrialGroup};
use super::model::FULL_RANGE;
use super::pair_gpu::{self, DevicePair, Pass};
use crate::backend::gpu::{Buffer, Demand, Gpu, Recorder, Shader};
use crate::compute::combine::combine;
use crate::compute::layer::Frame;
use crate::compute::multiply::multiply;
use crate::compute::ops::demand::demand;
use crate::compute::ops::gpu::GpuOps;
use crate::compute::ops::interface::{Arithmetic, Matrix};
use crate::compute::product::Product;
use crate::compute::stack::{Stack, bytes};
use crate::compute::trials::Numbered;
use crate::compute::{draw, pivoted};
use crate::error::Result;
use crate::rng::draws::Recipe;

/// What a [`NetworkJob`] keeps on a device.
pub struct DeviceNetworks {
    /// One for each activation, if they are fused.
    pairs: Vec<DevicePair>,
    /// For each channel, the products of its points' weights, and its centre. None with a readout.
    frames: Vec<[Stack; 2]>,
    pub draw_normals: Shader,
    gives_states: bool,
}

/// Where the recording of a group of trials has got to.
#[derive(Clone, Copy)]
struct Reached<'a> {
    case: &'a Case,
    depth: usize,
    channel: usize,
    /// Of a state that comes in segments.
    first_neuron: usize,
    alarm: &'a Buffer,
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

    /// The same for the last states, of which only a fused pair holds all the neurons at once.
    pub fn demand_of_states(&self) -> Demand {
        let widest = self.cases.iter().map(|case| case.neurons).max().unwrap_or(0);
        let (each, states) = (self.demand(), if matches!(self.path, Path::Pair(..)) { bytes(widest, 2) } else { 0.0 });
        Demand { bytes: each.bytes + states, largest: each.largest.max(states), ..each }
    }

    pub fn needs_f64(&self) -> bool {
        matches!(self.path, Path::Layers { arithmetic: Arithmetic::F64, .. })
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
            networks.record_depths(recorder, self, &trials, |recorder, Reached { case, channel, .. }, kernels| {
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
        Self::giving(gpu, job, frames, Pass::Forward)
    }

    /// For [`record_states`](Self::record_states).
    pub fn for_states(gpu: &Gpu, job: &NetworkJob) -> Result<Self> {
        Self::giving(gpu, job, &[], Pass::ToStates)
    }

    fn giving(gpu: &Gpu, job: &NetworkJob, frames: &[Frame<'_>], forward: Pass) -> Result<Self> {
        let pairs = match &job.path {
            Path::Pair(pair, models) => {
                models.iter().map(|model| DevicePair::new(gpu, model, *pair, forward)).collect::<Result<_>>()?
            }
            Path::Layers { .. } => Vec::new(),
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
            pairs,
            frames: frames.iter().filter(|_| !job.readout).map(frame).collect::<Result<_>>()?,
            draw_normals: draw::shader(&Recipe::NORMAL, gpu.tuning.int64),
            gives_states: forward == Pass::ToStates,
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
        self.record_depths(recorder, job, trials, |recorder, Reached { case, depth, channel, alarm, .. }, kernels| {
            let neurons = case.neurons as f64;
            let sums = if job.readout {
                let root = pivoted::record(recorder, kernels, FULL_RANGE, alarm, false)?.root;
                let normals = job.readout_normals(depth).record(recorder, &self.draw_normals, trials)?;
                Product::new(&root, &normals).weighted(neurons.sqrt()).record(recorder)?
            } else {
                let [weights, centre] = &self.frames[channel];
                let weighted = multiply(recorder, &[kernels, weights])?;
                combine(recorder, trials.count, [(neurons as f32, &weighted), (-neurons as f32, centre)], None)?
            };
            visit(recorder, channel, case.width, &sums)
        })
    }

    /// Calls `visit` with each channel's number, a neuron's number, and the trials' last states from that neuron on, with a
    /// row for each neuron. Alarms are raised as in [`record`](Self::record).
    pub fn record_states(
        &self,
        recorder: &mut Recorder<'_>,
        job: &NetworkJob,
        trials: &Numbered,
        mut visit: impl FnMut(&mut Recorder<'_>, usize, usize, &Stack) -> Result<()>,
    ) -> Result<()> {
        self.record_depths(recorder, job, trials, |recorder, at, states| {
            visit(recorder, at.channel, at.first_neuron, states)
        })
    }

    /// Visits each case at each of its depths, with the kernels or the states there.
    fn record_depths(
        &self,
        recorder: &mut Recorder<'_>,
        job: &NetworkJob,
        trials: &Numbered,
        mut visit: impl FnMut(&mut Recorder<'_>, Reached<'_>, &Stack) -> Result<()>,
    ) -> Result<()> {
        for case in &job.cases {
            let alarm = &recorder.zeros(1)?;
            let mut visit = |recorder: &mut Recorder<'_>, (depth, channel), first_neuron: usize, values: &Stack| {
                visit(recorder, Reached { case, depth, channel, first_neuron, alarm }, values)?;
                recorder.raise_if_set(alarm, [channel, case.width])
            };
            match &job.path {
                Path::Pair(..) => {
                    let group = TrialGroup { job, trials, alarm };
                    self.pairs[case.model]
                        .record(recorder, group, case, |recorder, at, values| visit(recorder, at, 0, values))?
                }
                Path::Layers { programs, .. } => {
                    let ops = GpuOps::new(recorder, programs[case.model].constants(), job.key, trials, alarm)?;
                    let mut visit = |depth: usize, first_neuron: usize, values: &Matrix| {
                        let values = ops.upright(values)?;
                        visit(&mut ops.recorder.borrow_mut(), case.at_depth(depth), first_neuron, values)
                    };
                    let (program, depths) = (&programs[case.model], case.depth_numbers());
                    match self.gives_states {
                        true => program.draw_states(&ops, case.neurons, &depths, &mut visit)?,
                        false => {
                            program.draw(&ops, case.neurons, &depths, &mut |depth, kernels| visit(depth, 0, kernels))?
                        }
                    }
                }
            }
        }
        Ok(())
    }
}
