//! Partial sums of one kernel entry over segments of a layer: the twin of `shaders/entry.wgsl`.

use fearless_simd::prelude::*;

use super::draw::NORMAL_WORK;
use super::running::{self, Segments};
use super::source::{self, Functions, ITEM_GROUP, shader, shader_struct};
use super::summand::{self, AT_ONCE, Mixing, Scratch, Summand};
use super::tally::Values;
use super::trials::{Numbered, Numbering};
use crate::backend::gpu::{Demand, Recorder, Shader};
use crate::error::Result;
use crate::math::lanes::{Floats, LANES, TILE, Tile, vectorized};
use crate::rng::counter::{Field, Key, Purpose, Walk, counter};
use crate::rng::draws::{Draws, Recipe};

/// The most neurons in one f32 partial sum.
pub const SEGMENT: usize = 512;

/// The segments that a GPU holds at once.
const ROUND: usize = 256;
const NEURON_WORK: f64 = 2.0 * NORMAL_WORK + 100.0;

shader_struct!(Params { trials: Numbering, key_low: u32, key_high: u32, purpose: u32, segments: u32 });

pub struct EntryJob {
    pub key: Key,
    pub mixing: Mixing,
    pub summands: Vec<Summand>,
    /// Segment s holds the neurons from `cuts[s]` up to `cuts[s + 1]`.
    pub cuts: Vec<u32>,
}

/// The CPU's working space. A tile has a trial in each lane and a call in each vector, and there is
/// one for the even neurons and one for the odd.
#[derive(Default)]
struct Lanes {
    normals: Draws,
    y: [Tile<f32>; 2],
    centred: [Tile<f32>; 2],
    scratch: Scratch,
    /// By activation, then by segment.
    sums: Vec<Vec<[f32; LANES]>>,
}

impl Lanes {
    fn new(job: &EntryJob) -> Self {
        Self { sums: vec![vec![[0.0; LANES]; job.cuts.len() - 1]; job.summands.len()], ..Self::default() }
    }
}

impl EntryJob {
    /// The most trials that one call should take, so that its result stays small.
    pub fn most_trials(&self) -> usize {
        ((1 << 20) / self.cuts.len()).max(LANES)
    }

    /// A shader for each [`AT_ONCE`] activations.
    pub fn shaders(&self, int64: bool) -> Vec<Shader> {
        let shared = source::draws(&Recipe::NORMAL, int64, Functions::Own)
            + &source::workgroup(ITEM_GROUP)
            + &self.mixing.wgsl();
        let of =
            |summands| Shader::new(&[&shared, &summand::wgsl(summands), shader!("trials"), shader!("entry")], 2, 1);
        self.summands.chunks(AT_ONCE).map(of).collect()
    }

    /// What one trial needs of a GPU.
    pub fn demand(&self) -> Demand {
        let (segments, neurons) = (self.cuts.len() - 1, f64::from(self.cuts[self.cuts.len() - 1]));
        let round = (4 * AT_ONCE * segments.min(ROUND)) as f64;
        Demand { bytes: 2.0 * round, largest: round, work: NEURON_WORK * neurons }
    }

    /// Calls `visit` with an activation's number, some cuts, and the trials' centred sums over all
    /// the neurons below each cut, as a row of values for each.
    pub fn record(
        &self,
        recorder: &mut Recorder<'_>,
        shaders: &[Shader],
        trials: &Numbered,
        mut visit: impl FnMut(&mut Recorder<'_>, usize, &[u32], &Values<'_>) -> Result<()>,
    ) -> Result<()> {
        let (segments, row_stride) = (self.cuts.len() - 1, AT_ONCE * trials.count);
        for (first_activation, shader) in (0..).step_by(AT_ONCE).zip(shaders) {
            let mut earlier = Segments { buffer: trials.blocks.clone(), count: 0 };
            for first in (0..segments).step_by(ROUND) {
                let cuts = &self.cuts[first..=segments.min(first + ROUND)];
                let (count, neurons) = (cuts.len() - 1, cuts[cuts.len() - 1] - cuts[0]);
                let (sums, uploaded) =
                    (Segments { buffer: recorder.scratch(count * row_stride)?, count }, recorder.upload(cuts)?);
                let params = Params {
                    trials: trials.numbering,
                    key_low: self.key[0],
                    key_high: self.key[1],
                    purpose: counter(Purpose::Pairs, 0, 0, 0)[2],
                    segments: count as u32,
                };
                let work = source::items(count * trials.count, NEURON_WORK * f64::from(neurons) / count as f64);
                recorder.dispatch(shader, &params, &[&trials.blocks, &uploaded, &sums.buffer], work)?;
                recorder.expect(u64::from(neurons) * trials.count as u64);
                running::record(recorder, trials.count, &earlier, &sums)?;
                for activation in first_activation..self.summands.len().min(first_activation + AT_ONCE) {
                    let (buffer, first) = (&sums.buffer, activation % AT_ONCE);
                    let totals = Values { buffer, first, rows: count, row_stride, trial_stride: AT_ONCE };
                    visit(recorder, activation, &cuts[1..], &totals)?;
                }
                earlier = sums;
            }
        }
        Ok(())
    }

    /// For each activation, the centred sums of every trial for the first segment, then the next.
    pub fn run_on_cpu(&self, trials: &[u64]) -> Vec<Vec<f32>> {
        let mut all = vec![vec![0.0; (self.cuts.len() - 1) * trials.len()]; self.summands.len()];
        let (mut lanes, mut done) = (Lanes::new(self), 0);
        for group in trials.chunk_by(|a, b| a / LANES as u64 == b / LANES as u64) {
            let trial = group[0] - group[0] % LANES as u64;
            self.sum_segments(trial, &mut lanes);
            for (all, sums) in all.iter_mut().zip(&mut lanes.sums) {
                for (row, sum) in all.chunks_exact_mut(trials.len()).zip(sums.iter_mut().map(std::mem::take)) {
                    row[done..].iter_mut().zip(group).for_each(|(place, own)| *place = sum[(own - trial) as usize]);
                }
            }
            done += group.len();
        }
        all
    }

    /// The shader's `main`, for every segment of the trials from `trial` on: one in each lane.
    fn sum_segments(&self, trial: u64, Lanes { normals, y, centred, scratch, sums }: &mut Lanes) {
        const CALLS: usize = TILE / LANES;
        let neurons = self.cuts[self.cuts.len() - 1] as usize;
        // One counter serves two neurons.
        for call in (0..neurons.div_ceil(2)).step_by(CALLS) {
            let (first, last) = (2 * call, neurons.min(2 * (call + CALLS)));
            let len = (last - first).div_ceil(2) * LANES;
            let counters = Walk::grid(counter(Purpose::Pairs, trial, call as u32, 0), Field::Index, Field::Neuron);
            normals.fill(self.key, &counters, len / LANES, &Recipe::NORMAL);
            let pairs = normals.values.as_chunks::<2>().0;
            for ([x, free], y) in pairs.iter().zip(y.iter_mut()) {
                self.mixing.mixed(&x[..], &free[..], &mut y[..len]);
            }
            for (summand, sums) in self.summands.iter().zip(sums.iter_mut()) {
                for parity in 0..2 {
                    summand.apply(&pairs[parity][0][..], &y[parity][..], &mut centred[parity][..len], scratch);
                }
                vectorized!(simd => self.add_neurons(simd, centred, first..last, sums));
            }
        }
    }

    #[inline(always)]
    fn add_neurons<S: Simd>(
        &self,
        simd: S,
        centred: &[Tile<f32>; 2],
        neurons: std::ops::Range<usize>,
        sums: &mut [[f32; LANES]],
    ) {
        let mut segment = self.cuts.partition_point(|&cut| cut as usize <= neurons.start) - 1;
        let mut next = neurons.start;
        while next < neurons.end {
            let end = neurons.end.min(self.cuts[segment + 1] as usize);
            let mut sum = Floats::load_array_ref(simd, &sums[segment]);
            for at in next - neurons.start..end - neurons.start {
                sum += centred[at % 2].vector(simd, at / 2);
            }
            sum.store_array(&mut sums[segment]);
            (next, segment) = (end, segment + 1);
        }
    }
}
