//! From random words to normals and other weight laws: the twin of `shaders/draws.wgsl`.

use std::f32::consts::FRAC_1_SQRT_2;

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use super::box_muller;
use super::counter::{EXTRA_BITS, Key, Walk};
use super::philox::{self, philox};
use super::words::{Band, REFINE_BELOW, SIGN, WORD_STEP, with_sign};
use crate::math::elementary::{ln, signed_to_float};
use crate::math::lanes::{Floats, LANES, Tile, Words, map_lanes, vectorized};

/// The law of each first-layer weight, scaled to variance σ².
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WeightLaw {
    /// Normal.
    #[default]
    Gaussian,
    /// ±σ with equal chances.
    Rademacher,
    /// Uniform on ±σ√3.
    Uniform,
    /// Two-sided exponential.
    Laplace,
}

/// The format that weights are rounded to, with ties to even.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Precision {
    /// No further rounding.
    #[default]
    F32,
    /// IEEE half precision, subnormals included.
    F16,
    /// bfloat16.
    Bf16,
}

/// How words become values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recipe {
    pub law: WeightLaw,
    pub precision: Precision,
    /// Multiplies unit-variance draws before they are rounded. Unused in f32.
    pub scale: f32,
    pub band: Band,
}

impl Recipe {
    pub const NORMAL: Self =
        Self { law: WeightLaw::Gaussian, precision: Precision::F32, scale: 1.0, band: Band::WHOLE };
}

/// A tile of counters' words, and the four values that each counter gives.
#[derive(Default)]
pub struct Draws {
    pub words: [Tile<u32>; 4],
    pub values: [Tile<f32>; 4],
}

impl Draws {
    /// Draws the first `vectors` vectors of a walk.
    pub fn fill(&mut self, key: Key, walk: &Walk, vectors: usize, recipe: &Recipe) {
        philox::fill(key, walk, vectors, &mut self.words);
        self.convert(vectors, recipe, &|word, at| {
            let mut counter = walk.at(at / LANES, at % LANES);
            counter[2] |= EXTRA_BITS;
            philox(counter, key)[word]
        });
    }

    /// Turns `words` into `values`. `extra(word, at)` supplies the bits that refine a tiny word.
    pub fn convert(&mut self, vectors: usize, recipe: &Recipe, extra: &dyn Fn(usize, usize) -> u32) {
        let len = vectors * LANES;
        if recipe.law == WeightLaw::Gaussian {
            // Words 0 and 2 give radii, and words 1 and 3 their angles.
            let pairs = self.words.as_chunks().0.iter().zip(self.values.as_chunks_mut().0);
            for (pair, ([radii, angles], [cosines, sines])) in pairs.enumerate() {
                let (radii, angles, cosines, sines) =
                    (&radii[..len], &angles[..len], &mut cosines[..len], &mut sines[..len]);
                if recipe.band != Band::WHOLE || !box_muller::from_words(radii, angles, cosines, sines) {
                    refined_uniforms(radii, 0, cosines, |at| extra(2 * pair, at));
                    box_muller::from_uniforms(recipe.band, angles, cosines, sines);
                }
            }
        } else {
            for (word, (words, values)) in self.words.iter().zip(&mut self.values).enumerate() {
                if recipe.law == WeightLaw::Laplace {
                    // The top bit is kept for the sign.
                    refined_uniforms(&words[..len], 1, &mut values[..len], |at| extra(word, at));
                }
                vectorized!(simd => other_law(simd, recipe.law, &words[..len], &mut values[..len]));
            }
        }
        if recipe.precision != Precision::F32 {
            for values in &mut self.values {
                round_in_place(&mut values[..len], recipe.scale, recipe.precision);
            }
        }
    }
}

/// Uniforms in (0, 1] from the words less their top `shift` bits. `extra(at)` supplies the bits that refine a tiny word.
#[inline(always)]
fn refined_uniforms(words: &[u32], shift: u32, out: &mut [f32], extra: impl Fn(usize) -> u32) {
    if uniforms(words, shift, out) {
        for at in (0..words.len()).filter(|&at| words[at] << shift < REFINE_BELOW) {
            out[at] = refined_uniform(words[at] << shift, extra(at), shift);
        }
    }
}

/// Says if any needs refining.
#[inline(always)]
fn uniforms(words: &[u32], shift: u32, out: &mut [f32]) -> bool {
    #[cfg(target_arch = "x86_64")]
    if let Some(skylake) = super::skylake::Skylake::chosen() {
        return skylake.uniforms(words, shift, out);
    }
    vectorized!(simd => uniforms_with(simd, words, shift, out))
}

#[inline(always)]
fn uniforms_with<S: Simd>(simd: S, words: &[u32], shift: u32, out: &mut [f32]) -> bool {
    let mut least = Words::splat(simd, u32::MAX);
    for (words, out) in words.as_chunks::<LANES>().0.iter().zip(out.as_chunks_mut().0) {
        let word = Words::load_array_ref(simd, words) << shift;
        least = least.min(word);
        signed_to_float(word >> 1).mul_add(2.0 * WORD_STEP, WORD_STEP).store_array(out);
    }
    least.simd_lt(REFINE_BELOW).any_true()
}

fn refined_uniform(word: u32, extra: u32, shift: u32) -> f32 {
    (word as f32 + (extra as f32 + 0.5) * WORD_STEP * (1 << shift) as f32) * WORD_STEP
}

#[inline(always)]
fn other_law<S: Simd>(simd: S, law: WeightLaw, words: &[u32], values: &mut [f32]) {
    for (word, value) in words.as_chunks::<LANES>().0.iter().zip(values.as_chunks_mut().0) {
        let word = Words::load_array_ref(simd, word);
        let size = match law {
            WeightLaw::Uniform => (signed_to_float(word & !SIGN) + 0.5) * (2.0 * WORD_STEP * 3f32.sqrt()),
            WeightLaw::Laplace => ln(Floats::load_array_ref(simd, value)) * -FRAC_1_SQRT_2,
            _ => Floats::splat(simd, 1.0),
        };
        with_sign(size, word).store_array(value);
    }
}

/// Scales whole vectors of values, then rounds them to 16 bits in integer arithmetic.
pub fn round_in_place(values: &mut [f32], scale: f32, precision: Precision) {
    const SMALLEST_NORMAL_F16: f32 = 1.0 / 16_384.0;
    const STEPS_IN_ONE: f32 = 16_777_216.0;
    let dropped = if precision == Precision::F16 { 13 } else { 16 };
    let subnormal_below = if precision == Precision::F16 { SMALLEST_NORMAL_F16 } else { 0.0 };
    let mut scaled = Tile::<f32>::default();
    scaled[..values.len()].copy_from_slice(values);
    vectorized!(simd => map_lanes!(simd, values, |x in scaled| {
        let x = x * scale;
        let bits = x.to_bits();
        let normal = (bits + ((bits >> dropped) & 1) + ((1 << (dropped - 1)) - 1)) & (u32::MAX << dropped);
        let subnormal = (x * STEPS_IN_ONE).round_ties_even() * STEPS_IN_ONE.recip();
        x.abs().simd_lt(subnormal_below).select(subnormal, Floats::from_bits(normal))
    }));
}
