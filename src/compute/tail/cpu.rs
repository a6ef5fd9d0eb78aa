//! The SIMD twin of `shaders/tail.wgsl`. Where an invocation holds one value, this holds a tile of them, which
//! stays in L1. The shader's `score` and `count` are in [`Scorer`].

use std::ops::Range;

use fearless_simd::prelude::*;

use super::powers::{PLACES, PowerScorer, Steps};
use super::scorer::Scorer;
use super::{PairSource, SHARED_ABOVE, TailJob, TailTally};
use crate::backend::batch::Batch;
use crate::backend::cpu::Cpu;
use crate::compute::summand::Mixing;
use crate::error::Result;
use crate::math::lanes::{Floats, LANES, TILE, Tile, vectorized};
use crate::rng::counter::{Field, Purpose, Walk, counter, in_stratum};
use crate::rng::draws::{Draws, Recipe};
use crate::stats::tally_fields;

/// What one thread gathers.
#[derive(Default)]
struct Gathered {
    tally: TailTally,
    /// For the low powers, whose histograms are made from them at the end.
    products: Vec<u64>,
}

tally_fields!(Gathered: tally, products);

pub fn tally(job: &TailJob, cpu: &Cpu, batch: &Batch) -> Result<TailTally> {
    let steps = job.steps.get_or_init(|| Steps::new(job)).as_ref();
    let Gathered { mut tally, products } = cpu.tally(batch.blocks, usize::MAX, |gathered, nth| {
        add_block(job, steps, batch.units(nth), job.stratum(batch, nth), gathered);
        Ok(())
    })?;
    steps.into_iter().zip(&mut tally).for_each(|(steps, cells)| steps.spread(&products, cells));
    Ok(tally)
}

fn add_block(job: &TailJob, steps: Option<&Steps>, samples: Range<u64>, stratum: usize, gathered: &mut Gathered) {
    gathered.products.resize(if steps.is_some() { PLACES } else { 0 }, 0);
    let powers = steps.zip(gathered.products.first_chunk_mut()).map(|(steps, counts)| PowerScorer::new(steps, counts));
    let mut scorer = Scorer::new(job, job.cells(&mut gathered.tally, stratum), powers);
    match &job.source {
        PairSource::Weights { inputs, recipe } if inputs[0].len() > SHARED_ABOVE => {
            draw_together(inputs, recipe, samples, &mut scorer)
        }
        PairSource::Weights { inputs, recipe } => draw_weights(inputs, recipe, samples, &mut scorer),
        PairSource::Projected(mixing) => draw_projected(*mixing, samples, stratum, &mut scorer),
    }
    scorer.finish();
}

/// The aligned tiles that hold a range of indices.
fn tile_starts(indices: Range<u64>) -> impl Iterator<Item = u64> {
    (indices.start - indices.start % TILE as u64..indices.end).step_by(TILE)
}

fn part_of_tile(indices: Range<u64>, start: u64) -> Range<usize> {
    let place = |index: u64| index.saturating_sub(start).min(TILE as u64) as usize;
    place(indices.start)..place(indices.end)
}

/// One counter serves two samples: call j gives sample 2j its first two normals, and sample 2j + 1 the others.
fn draw_projected(mixing: Mixing, samples: Range<u64>, stratum: usize, scorer: &mut Scorer<'_>) {
    let recipe = Recipe { band: scorer.job.bands[stratum], ..Recipe::NORMAL };
    let (mut normals, mut y) = (Draws::default(), Tile::default());
    for call in tile_starts(samples.start / 2..samples.end.div_ceil(2)) {
        let counters = Walk::along(in_stratum(counter(Purpose::Pairs, call, 0, 0), stratum), Field::Index);
        normals.fill(scorer.job.key, &counters, TILE / LANES, &recipe);
        for (parity, [x, free]) in (0..).zip(normals.values.as_chunks::<2>().0) {
            let calls = (samples.start + 1 - parity) / 2..(samples.end + 1 - parity) / 2;
            mixing.mixed(&x[..], &free[..], &mut y[..]);
            scorer.score(x, &y, part_of_tile(calls, call));
        }
    }
}

/// A sample in each lane.
fn draw_weights(inputs: &[Vec<f32>; 2], recipe: &Recipe, samples: Range<u64>, scorer: &mut Scorer<'_>) {
    let (mut weights, [first, second]) = (Draws::default(), inputs.each_ref().map(|input| input.as_chunks::<4>().0));
    for nth in tile_starts(samples.clone()) {
        let (mut x, mut y) = (Tile::default(), Tile::default());
        for (quad, (first, second)) in (0..).zip(first.iter().zip(second)) {
            let counters = Walk::along(counter(Purpose::Weights, nth, 0, quad), Field::Index);
            weights.fill(scorer.job.key, &counters, TILE / LANES, recipe);
            vectorized!(simd => add_quad(simd, &weights.values, [*first, *second], [&mut x, &mut y]));
        }
        scorer.score(&x, &y, part_of_tile(samples.clone(), nth));
    }
}

/// One step of the shader's `partial_dot`: four weights times four coordinates of each input.
#[inline(always)]
fn add_quad<S: Simd>(simd: S, weights: &[Tile<f32>; 4], coordinates: [[f32; 4]; 2], mut sums: [&mut Tile<f32>; 2]) {
    for vector in 0..TILE / LANES {
        for (sum, coordinates) in sums.iter_mut().zip(coordinates) {
            let sum = &mut sum.as_chunks_mut::<LANES>().0[vector];
            let mut total = Floats::load_array_ref(simd, sum);
            for (weights, coordinate) in weights.iter().zip(coordinates) {
                total = weights.vector(simd, vector).mul_add(coordinate, total);
            }
            total.store_array(sum);
        }
    }
}

/// In high dimensions all the lanes share each sample.
fn draw_together(inputs: &[Vec<f32>; 2], recipe: &Recipe, samples: Range<u64>, scorer: &mut Scorer<'_>) {
    let (mut weights, mut pre) = (Draws::default(), [Tile::default(), Tile::default()]);
    for nth in samples {
        let mut total = [0.0; 2];
        for quad in (0..inputs[0].len() / 4).step_by(TILE) {
            let counters = Walk::along(counter(Purpose::Weights, nth, 0, quad as u32), Field::Block);
            weights.fill(scorer.job.key, &counters, TILE / LANES, recipe);
            let part = partial_dot(&weights.values, inputs, 4 * quad);
            total = [total[0] + f64::from(part[0]), total[1] + f64::from(part[1])];
        }
        (pre[0][0], pre[1][0]) = (total[0] as f32, total[1] as f32);
        scorer.score(&pre[0], &pre[1], 0..1);
    }
}

/// A tile of fours of weights, times each input from its coordinate `first` on.
fn partial_dot(weights: &[Tile<f32>; 4], inputs: &[Vec<f32>; 2], first: usize) -> [f32; 2] {
    let (mut in_order, coordinates) = ([0.0; 4 * TILE], first..inputs[0].len().min(first + 4 * TILE));
    vectorized!(simd => {
        for (at, quad) in in_order.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            *quad = [weights[0][at], weights[1][at], weights[2][at], weights[3][at]];
        }
        [dot(simd, &in_order, &inputs[0][coordinates.clone()]), dot(simd, &in_order, &inputs[1][coordinates])]
    })
}

#[inline(always)]
fn dot<S: Simd>(simd: S, weights: &[f32], input: &[f32]) -> f32 {
    let (vectors, rest) = input.as_chunks::<LANES>();
    let mut sum = Floats::splat(simd, 0.0);
    for (weights, input) in weights.as_chunks().0.iter().zip(vectors) {
        sum = Floats::load_array_ref(simd, weights).mul_add(Floats::load_array_ref(simd, input), sum);
    }
    sum.reduce_sum() + rest.iter().zip(&weights[vectors.len() * LANES..]).map(|(x, w)| x * w).sum::<f32>()
}
