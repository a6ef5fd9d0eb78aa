//! Networks on two points on a GPU: the host's side of `shaders/pair.wgsl`.

use super::job::{BIAS_NEURON, Case, NetworkJob, TrialGroup, purpose};
use super::model::{FULL_RANGE, Model};
use super::pair_algebra::{CANCELLED, CLOSE, MAX_LEAN, RESOLVED, STRONG};
use crate::backend::gpu::{Buffer, Demand, Gpu, LOOP_BUDGET, Recorder, Shader};
use crate::compute::draw::NORMAL_WORK;
use crate::compute::pivoted::FLOOR;
use crate::compute::source::{self, Functions, ITEM_GROUP, shader, shader_struct};
use crate::compute::stack::Stack;
use crate::compute::trials::Numbering;
use crate::error::Result;
use crate::model::Pair;
use crate::model::expr::Expr;
use crate::rng::counter::counter;
use crate::rng::draws::Recipe;

/// An invocation takes this many of a layer's neurons, until a whole workgroup shares the layer.
const NEURONS_EACH: usize = 512;
/// The sizes of the shader's structs.
const HANDOVER_WORDS: usize = 16;
const SIGNAL_WORDS: usize = 8;

shader_struct!(Params {
    trials: Numbering,
    key_low: u32,
    key_high: u32,
    purpose: u32,
    width: u32,
    sharers: u32,
    first: u32,
    last: u32,
    depth: u32,
    rho: f32,
    residual: f32,
    floor_is_fatal: u32,
});

/// What one activation keeps on a device.
pub struct DevicePair {
    pair: Pair,
    layers: Buffer,
    forward: Shader,
    backward: Shader,
    gives_states: bool,
}

/// What a dispatch does.
#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    Forward,
    /// Forward, and gives the last layer's features in place of their kernel.
    ToStates,
    Backward,
}

pub fn shader(phi: &Expr, slope: Option<&Expr>, pass: Pass, int64: bool) -> Shader {
    let whole = [
        ("TANGENT", slope.is_some().into()),
        ("BACKWARD", (pass == Pass::Backward).into()),
        ("STATES", (pass == Pass::ToStates).into()),
        ("BIAS_NEURON", BIAS_NEURON as u64),
    ];
    let shares = [
        ("FLOOR", FLOOR),
        ("RESOLVED", RESOLVED),
        ("CANCELLED", CANCELLED),
        ("STRONG", STRONG),
        ("CLOSE", CLOSE),
        ("MAX_LEAN", MAX_LEAN),
        ("WIDE_CEILING", FULL_RANGE.ceiling),
    ];
    let parts = [
        &source::draws(&Recipe::NORMAL, int64, Functions::Own),
        &source::workgroup(ITEM_GROUP),
        &source::constants(&whole),
        &source::float_constants(&shares),
        &phi.wgsl("phi"),
        &slope.unwrap_or(&Expr::X).wgsl("slope"),
        shader!("trials"),
        shader!("pair_algebra"),
        shader!("pair"),
    ];
    Shader::new(&parts, 2, 4)
}

fn neuron_work(is_tangent: bool) -> f64 {
    (2.0 * NORMAL_WORK + 100.0) * if is_tangent { 2.0 } else { 1.0 }
}

fn layers_kept(job: &NetworkJob, deepest: usize) -> usize {
    if job.is_tangent() { deepest } else { 1 }
}

pub fn demand(job: &NetworkJob) -> Demand {
    let history = (4 * HANDOVER_WORDS * layers_kept(job, job.deepest())) as f64;
    Demand { bytes: history + 256.0, largest: history, work: neuron_work(job.is_tangent()) * job.neurons_a_trial() }
}

impl DevicePair {
    pub fn new(gpu: &Gpu, model: &Model, pair: Pair, forward: Pass) -> Result<Self> {
        let words = model.layers.iter().flat_map(|layer| {
            let [first, second] = layer.of_pair().map(|point| point.values());
            first.into_iter().zip(second).map(<[f32; 2]>::from).chain([[layer.range.ceiling; 2]])
        });
        let shader = |pass: Pass| shader(&model.phi, model.slope.as_ref(), pass, gpu.tuning.int64);
        Ok(Self {
            pair,
            layers: gpu.constant(&words.collect::<Vec<_>>())?,
            forward: shader(forward),
            backward: shader(Pass::Backward),
            gives_states: forward == Pass::ToStates,
        })
    }

    /// Calls `visit` with each of the case's depths, and the trials' kernels or states there.
    pub(super) fn record(
        &self,
        recorder: &mut Recorder<'_>,
        TrialGroup { job, trials, alarm }: TrialGroup<'_>,
        case: &Case,
        mut visit: impl FnMut(&mut Recorder<'_>, (usize, usize), &Stack) -> Result<()>,
    ) -> Result<()> {
        let sharers = case.neurons.div_ceil(NEURONS_EACH).next_power_of_two().min(ITEM_GROUP);
        let neurons_each = case.neurons.div_ceil(sharers);
        let layers_at_once = (LOOP_BUDGET / (neurons_each + neurons_each / 8 + 16)).max(1);
        let history = recorder.scratch(HANDOVER_WORDS * trials.count * layers_kept(job, case.deepest()))?;
        let rows = if self.gives_states { case.neurons } else { 2 };
        let (signals, kernels) =
            (recorder.scratch(SIGNAL_WORDS * trials.count)?, Stack::blank(recorder, [trials.count, rows, 2])?);
        let pass = |recorder: &mut Recorder<'_>, shader: &Shader, first: usize, depth: usize| {
            let last = depth.min(first + layers_at_once);
            let params = Params {
                trials: trials.numbering,
                key_low: job.key[0],
                key_high: job.key[1],
                purpose: counter(purpose(job.is_tangent()), 0, 0, 0)[2],
                width: case.neurons as u32,
                sharers: sharers as u32,
                first: first as u32,
                last: last as u32,
                depth: depth as u32,
                rho: self.pair.rho as f32,
                residual: self.pair.residual() as f32,
                floor_is_fatal: job.models()[case.model].layers[0].range.floor_is_fatal.into(),
            };
            let work = neuron_work(job.is_tangent()) * ((neurons_each + 4) * (last - first)) as f64;
            let buffers = [&trials.blocks, &self.layers, &history, &signals, &kernels.buffer, alarm];
            recorder.expect((case.neurons * (last - first)) as u64 * trials.count as u64);
            recorder.dispatch(shader, &params, &buffers, source::items(trials.count * sharers, work))
        };
        let mut reached = 0;
        for &(depth, channel) in &case.depths {
            (reached..depth)
                .step_by(layers_at_once)
                .try_for_each(|first| pass(recorder, &self.forward, first, depth))?;
            if job.is_tangent() {
                (0..depth)
                    .step_by(layers_at_once)
                    .rev()
                    .try_for_each(|first| pass(recorder, &self.backward, first, depth))?;
            }
            visit(
                recorder,
                (depth, channel),
                &kernels.corner(if self.gives_states { rows } else { job.points }, job.points),
            )?;
            reached = depth;
        }
        Ok(())
    }
}
