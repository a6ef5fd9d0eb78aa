//! The SIMD twin of `shaders/tail.wgsl`. Each stage is a pass over tiles that stay in L1.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::scorer::Scorer;
use super::{SHARED_ABOVE, Source, TailJob, TailTally};
use crate::compute::summand::Mixing;
use crate::math::lanes::{Floats, LANES, TILE, Tile, vectorized};
use crate::rng::counter::{Field, Purpose, Walk, counter, in_stratum};
use crate::rng::draws::{Draws, Recipe};

pub fn add_block(job: &TailJob, samples: Range<u64>, stratum: usize, tally: &mut TailTally) {
    let mut scorer = Scorer::new(job, job.cells(tally, stratum));
    match &job.source {
        Source::Projected(mixing) => draw_projected(*mixing, samples, stratum, &mut scorer),
        Source::Weights { inputs, recipe } if inputs[0].len() > SHARED_ABOVE => {
            draw_together(inputs, recipe, samples, &mut scorer)
        }
        Source::Weights { inputs, recipe } => draw_weights(inputs, recipe, samples, &mut scorer),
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

/// Counter j serves sample 2j from its first two values, and sample 2j + 1 from the others.
fn draw_projected(mixing: Mixing, samples: Range<u64>, stratum: usize, scorer: &mut Scorer<'_>) {
    let recipe = Recipe { band: scorer.job.bands[stratum], ..Recipe::NORMAL };
    let (mut draws, mut y) = (Draws::default(), Tile::default());
    for start in tile_starts(samples.start / 2..samples.end.div_ceil(2)) {
        let walk = Walk::along(in_stratum(counter(Purpose::Pairs, start, 0, 0), stratum), Field::Index);
        draws.fill(scorer.job.key, &walk, TILE / LANES, &recipe);
        for (parity, [x, free]) in (0..).zip(draws.values.as_chunks::<2>().0) {
            mixing.apply(&x[..], &free[..], &mut y[..]);
            scorer.score(x, &y, part_of_tile((samples.start + 1 - parity) / 2..(samples.end + 1 - parity) / 2, start));
        }
    }
}

/// A sample in each lane.
fn draw_weights(inputs: &[Vec<f32>; 2], recipe: &Recipe, samples: Range<u64>, scorer: &mut Scorer<'_>) {
    let mut draws = Draws::default();
    for start in tile_starts(samples.clone()) {
        let (mut x, mut y) = (Tile::default(), Tile::default());
        for (quad, (first, second)) in (0..).zip(inputs[0].as_chunks::<4>().0.iter().zip(inputs[1].as_chunks::<4>().0))
        {
            let walk = Walk::along(counter(Purpose::Weights, start, 0, quad), Field::Index);
            draws.fill(scorer.job.key, &walk, TILE / LANES, recipe);
            vectorized!(simd => accumulate(simd, &draws.values, [*first, *second], [&mut x, &mut y]));
        }
        scorer.score(&x, &y, part_of_tile(samples.clone(), start));
    }
}

#[inline(always)]
fn accumulate<S: Simd>(simd: S, weights: &[Tile<f32>; 4], coordinates: [[f32; 4]; 2], mut sums: [&mut Tile<f32>; 2]) {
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

/// The lanes share one sample's weights.
fn draw_together(inputs: &[Vec<f32>; 2], recipe: &Recipe, samples: Range<u64>, scorer: &mut Scorer<'_>) {
    let (mut draws, mut pre) = (Draws::default(), [Tile::default(), Tile::default()]);
    for sample in samples {
        let mut totals = [0.0; 2];
        for first in (0..inputs[0].len()).step_by(4 * TILE) {
            let walk = Walk::along(counter(Purpose::Weights, sample, 0, first as u32 / 4), Field::Block);
            draws.fill(scorer.job.key, &walk, TILE / LANES, recipe);
            let mut weights = [0.0; 4 * TILE];
            vectorized!(simd => {
                for (at, quad) in weights.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                    *quad = [draws.values[0][at], draws.values[1][at], draws.values[2][at], draws.values[3][at]];
                }
                for (total, input) in totals.iter_mut().zip(inputs) {
                    *total += f64::from(dot(simd, &weights, &input[first..input.len().min(first + 4 * TILE)]));
                }
            });
        }
        (pre[0][0], pre[1][0]) = (totals[0] as f32, totals[1] as f32);
        scorer.score(&pre[0], &pre[1], 0..1);
    }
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
