//! Partial sums of one kernel entry over segments of a layer: the twin of `shaders/entry.wgsl`.

use fearless_simd::prelude::*;

use super::source::{self, shader_struct};
use super::summand::{self, AT_ONCE, Mixing, Scratch, Summand};
use crate::backend::gpu::{Gpu, Shader};
use crate::error::Result;
use crate::math::lanes::{Floats, LANES, TILE, Tile, vectorized};
use crate::rng::counter::{Field, Key, Purpose, Walk, counter};
use crate::rng::draws::{Draws, Recipe};

/// The most neurons in one f32 partial sum.
pub const SEGMENT: usize = 512;

shader_struct!(Params { key_low: u32, key_high: u32, purpose: u32, trials: u32, segments: u32 });

pub struct EntryJob {
    pub key: Key,
    pub mixing: Mixing,
    pub summands: Vec<Summand>,
    /// Segment s holds the neurons from `cuts[s]` up to `cuts[s + 1]`.
    pub cuts: Vec<u32>,
}

impl EntryJob {
    /// The most trials that one call should take, so that its result stays small.
    pub fn most_trials(&self) -> usize {
        ((1 << 20) / self.cuts.len()).max(LANES)
    }

    /// For each activation, the centred sums of every trial for the first segment, then the next.
    pub fn run(&self, gpu: Option<&Gpu>, trials: &[u64]) -> Result<Vec<Vec<f32>>> {
        gpu.map_or_else(|| Ok(self.run_on_cpu(trials)), |gpu| self.run_on_gpu(gpu, trials))
    }

    pub(super) fn shader(&self, summands: &[Summand], int64: bool) -> Shader {
        let shared = [
            source::draws(&Recipe::NORMAL, int64),
            source::item_numbering(),
            self.mixing.wgsl(),
            summand::wgsl(summands),
        ];
        Shader { source: shared.concat() + include_str!("../../shaders/entry.wgsl"), inputs: 2, outputs: 2 }
    }

    fn run_on_gpu(&self, gpu: &Gpu, trials: &[u64]) -> Result<Vec<Vec<f32>>> {
        let segments = self.cuts.len() - 1;
        let (items, purpose) = (segments * trials.len(), counter(Purpose::Pairs, 0, 0, 0)[2]);
        let params = Params {
            key_low: self.key[0],
            key_high: self.key[1],
            purpose,
            trials: trials.len() as u32,
            segments: segments as u32,
        };
        let (indices, cuts) = (gpu.upload(trials)?, gpu.upload(&self.cuts)?);
        let mut all = Vec::new();
        for summands in self.summands.chunks(AT_ONCE) {
            let (sums, drawn) = (gpu.zeros(AT_ONCE * items)?, gpu.zeros(1)?);
            gpu.dispatch(
                &self.shader(summands, gpu.tuning.int64),
                &params,
                &[&indices, &cuts, &sums, &drawn],
                source::item_grid(items),
            )?;
            let (sums, drawn) = (gpu.fetch(&sums)?, gpu.fetch(&drawn)?);
            gpu.check_count(gpu.wait::<u32>(drawn)?[0].into(), u64::from(self.cuts[segments]) * trials.len() as u64)?;
            let sums: Vec<[f32; AT_ONCE]> = gpu.wait(sums)?;
            all.extend((0..summands.len()).map(|at| sums.iter().map(|sums| sums[at]).collect()));
        }
        Ok(all)
    }

    /// A trial in each lane, and a counter's pair of neurons in each vector.
    fn run_on_cpu(&self, trials: &[u64]) -> Vec<Vec<f32>> {
        const VECTORS: usize = TILE / LANES;
        let segments = self.cuts.len() - 1;
        let mut all = vec![vec![0.0; segments * trials.len()]; self.summands.len()];
        let (mut draws, mut scratch) = (Draws::default(), Scratch::default());
        let (mut y, mut centred) = ([Tile::default(), Tile::default()], [Tile::default(), Tile::default()]);
        let mut sums = vec![vec![[0.0; LANES]; segments]; self.summands.len()];
        let (neurons, mut done) = (self.cuts[segments] as usize, 0);
        for group in trials.chunk_by(|a, b| a / LANES as u64 == b / LANES as u64) {
            let start = group[0] - group[0] % LANES as u64;
            for first in (0..neurons).step_by(2 * VECTORS) {
                let len = (neurons - first).div_ceil(2).min(VECTORS) * LANES;
                let walk = Walk::grid(counter(Purpose::Pairs, start, first as u32 / 2, 0), Field::Index, Field::Neuron);
                draws.fill(self.key, &walk, len / LANES, &Recipe::NORMAL);
                let pairs = draws.values.as_chunks::<2>().0;
                pairs.iter().zip(&mut y).for_each(|([x, free], y)| self.mixing.apply(&x[..], &free[..], &mut y[..len]));
                for (summand, sums) in self.summands.iter().zip(&mut sums) {
                    (0..2).for_each(|side| {
                        summand.apply(&pairs[side][0][..], &y[side][..], &mut centred[side][..len], &mut scratch)
                    });
                    vectorized!(simd => self.add_neurons(simd, &centred, first..neurons.min(first + 2 * VECTORS), sums));
                }
            }
            for (all, sums) in all.iter_mut().zip(&mut sums) {
                for (row, lanes) in all.chunks_exact_mut(trials.len()).zip(sums.iter_mut()) {
                    row[done..].iter_mut().zip(group).for_each(|(sum, trial)| *sum = lanes[(trial - start) as usize]);
                    *lanes = [0.0; LANES];
                }
            }
            done += group.len();
        }
        all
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
