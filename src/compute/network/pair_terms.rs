//! Each neuron's terms in a layer's sums, for a tile of neurons of networks on two points.

use fearless_simd::prelude::*;

use super::model::Model;
use super::pair_algebra::{Handover, Signal};
use crate::math::lanes::{Floats, LANES, Tile, map_lanes, vectorized};
use crate::model::tiled::Evaluator;

/// Sums in each lane. Forward they are the features' three products, the gap's two, and the overlap by rows.
/// Backward they are the gradients' three products, two unused, and ZᵀG by rows.
pub type Lanewise = [[f64; LANES]; 9];
/// Each lane's size, lean, residual and predicted lean.
pub type Factors = [[f32; LANES]; 4];
/// Each lane's `from_fresh` and `from_basis`, by rows.
pub type Signals = [[f32; LANES]; 8];

/// A lane for each trial, or all the lanes for one.
fn spread<T, const N: usize>(trials: &[T], values: impl Fn(&T) -> [f32; N]) -> [[f32; LANES]; N] {
    let mut lanes = [[0.0; LANES]; N];
    for (nth, trial) in trials.iter().enumerate() {
        lanes.iter_mut().zip(values(trial)).for_each(|(lanes, value)| lanes[nth..][..LANES / trials.len()].fill(value));
    }
    lanes
}

pub fn factors(inputs: &[Handover]) -> Factors {
    spread(inputs, |Handover { factor, .. }| [factor.size, factor.lean, factor.residual, factor.predicted()])
}

pub fn signals(signals: &[Signal]) -> Signals {
    spread(signals, |signal| {
        bytemuck::cast::<_, [f64; 8]>([signal.from_fresh, signal.from_basis]).map(|entry| entry as f32)
    })
}

/// A tile for each of the two points.
#[derive(Default)]
pub struct Terms {
    evaluator: Evaluator,
    /// With their gains.
    pre: [Tile<f32>; 2],
    /// These two are not yet scaled.
    features: [Tile<f32>; 2],
    slopes: [Tile<f32>; 2],
    scales: [f32; 2],
    /// The places that hold neurons. The rest of their last vector is zero.
    len: usize,
}

#[inline(always)]
fn vector<S: Simd>(simd: S, values: &[f32], index: usize) -> Floats<S> {
    Floats::load_array_ref(simd, &values.as_chunks().0[index])
}

/// Adds up `terms` of each vector, and then adds those short sums to the long ones.
#[inline(always)]
fn add_up<S: Simd, const N: usize>(
    simd: S,
    vectors: usize,
    sums: &mut [[f64; LANES]],
    terms: impl Fn(usize) -> [[Floats<S>; 2]; N],
) {
    let mut short_sums = [Floats::splat(simd, 0.0); N];
    for index in 0..vectors {
        let terms = terms(index);
        for at in 0..N {
            short_sums[at] = terms[at][0].mul_add(terms[at][1], short_sums[at]);
        }
    }
    for at in 0..N {
        let short_sums = short_sums[at].to_array();
        for lane in 0..LANES {
            sums[at][lane] += f64::from(short_sums[lane]);
        }
    }
}

impl Terms {
    pub fn find_features(&mut self, model: &Model, layer: usize, factors: &Factors, normals: [&[f32]; 4], len: usize) {
        let (own, whole) = (model.layers[layer].of_pair(), len.next_multiple_of(LANES));
        (self.len, self.scales) = (len, own.map(|own| own.scale));
        let [first, second] = &mut self.pre;
        vectorized!(simd => {
            let (size, lean) = (vector(simd, &factors[0], 0), vector(simd, &factors[1], 0));
            let residual = vector(simd, &factors[2], 0);
            for (index, (first, second)) in first[..whole].as_chunks_mut().0.iter_mut().zip(second.as_chunks_mut().0).enumerate() {
                let x = size * vector(simd, normals[0], index);
                (x * own[0].gain).store_array(first);
                (lean.mul_add(x, residual * vector(simd, normals[1], index)) * own[1].gain).store_array(second);
            }
        });
        for (pre, features) in self.pre.iter().zip(&mut self.features) {
            self.evaluator.apply(&model.phi, 1.0, &pre[..], &mut features[..whole]);
            features[len..whole].fill(0.0);
        }
    }

    /// Each neuron's two features, multiplied. They take the place of the slopes, which only a backward pass needs.
    pub fn products(&mut self) -> &[f32] {
        let ([first, second], [first_scale, second_scale]) = (&self.features, self.scales);
        let products = &mut self.slopes[0][..self.len.next_multiple_of(LANES)];
        vectorized!(simd => map_lanes!(simd, products, |a in first, b in second| (a * first_scale) * (b * second_scale)));
        &self.slopes[0][..self.len]
    }

    /// The two features and their gap.
    #[inline(always)]
    fn with_gap<S: Simd>(&self, simd: S, factors: &Factors, index: usize) -> [Floats<S>; 3] {
        let first = self.features[0].vector(simd, index) * self.scales[0];
        let second = self.features[1].vector(simd, index) * self.scales[1];
        [first, second, (-vector(simd, &factors[3], 0)).mul_add(first, second)]
    }

    /// With `normals`, the overlap with their fresh ones too.
    pub fn add_forward(&self, factors: &Factors, normals: Option<[&[f32]; 4]>, sums: &mut Lanewise) {
        let vectors = self.len.div_ceil(LANES);
        vectorized!(simd => {
            add_up(simd, vectors, &mut sums[..5], #[inline(always)] |index| {
                let [first, second, gap] = self.with_gap(simd, factors, index);
                [[first, first], [first, second], [second, second], [first, gap], [gap, gap]]
            });
            if let Some([_, _, one, other]) = normals {
                add_up(simd, vectors, &mut sums[5..], #[inline(always)] |index| {
                    let [first, _, gap] = self.with_gap(simd, factors, index);
                    let (one, other) = (vector(simd, one, index), vector(simd, other, index));
                    [[first, one], [first, other], [gap, one], [gap, other]]
                });
            }
        });
    }

    pub fn add_backward(
        &mut self,
        model: &Model,
        layer: usize,
        factors: &Factors,
        signals: &Signals,
        normals: [&[f32]; 4],
        sums: &mut Lanewise,
    ) {
        let (own, vectors) = (model.layers[layer].of_pair(), self.len.div_ceil(LANES));
        let slope = model.slope.as_ref().expect("a backward pass has a slope");
        for (pre, slopes) in self.pre.iter().zip(&mut self.slopes) {
            self.evaluator.apply(slope, 1.0, &pre[..], &mut slopes[..vectors * LANES]);
            slopes[self.len..vectors * LANES].fill(0.0);
        }
        vectorized!(simd => {
            // The gradients take the slopes' place.
            for index in 0..vectors {
                let [first, _, gap] = self.with_gap(simd, factors, index);
                let sources = [vector(simd, normals[2], index), vector(simd, normals[3], index), first, gap];
                for point in 0..2 {
                    let mut signal = Floats::splat(simd, 0.0);
                    for at in 0..4 {
                        signal = sources[at].mul_add(vector(simd, &signals[2 * at + point], 0), signal);
                    }
                    let slope = self.slopes[point].vector(simd, index) * own[point].slope_scale;
                    (signal * slope).store_array(&mut self.slopes[point].as_chunks_mut().0[index]);
                }
            }
            let [first, second] = &self.slopes;
            add_up(simd, vectors, &mut sums[..3], #[inline(always)] |index| {
                let (first, second) = (first.vector(simd, index), second.vector(simd, index));
                [[first, first], [first, second], [second, second]]
            });
            add_up(simd, vectors, &mut sums[5..], #[inline(always)] |index| {
                let (first, second) = (first.vector(simd, index), second.vector(simd, index));
                let (one, other) = (vector(simd, normals[0], index), vector(simd, normals[1], index));
                [[one, first], [one, second], [other, first], [other, second]]
            });
        });
    }
}
