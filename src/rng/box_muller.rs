//! Box and Muller's normals: √(−2 ln u) times the cosine and the sine of a uniform angle.
//!
//! The radii and the angles have a loop each, since two short loops keep more vectors in flight than one long chain of
//! dependent steps.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, PI};

use fearless_simd::i32x16;
use fearless_simd::prelude::*;

use super::words::{Band, REFINE_BELOW, WORD_STEP, with_sign};
use crate::math::elementary::{LN, horner, ln, signed_to_float, sin_cos};
use crate::math::lanes::{Floats, LANES, Words, vectorized};

/// `cosines` holds uniforms on entry.
#[inline(always)]
pub fn from_uniforms(band: Band, angles: &[u32], cosines: &mut [f32], sines: &mut [f32]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(skylake) = super::skylake::Skylake::chosen() {
        return skylake.box_muller(band, angles, cosines, sines);
    }
    vectorized!(simd => {
        for radius in cosines.as_chunks_mut::<LANES>().0 {
            let uniform = Floats::load_array_ref(simd, radius).mul_add(band.span, band.floor);
            ln(uniform).mul_add(-2.0, 2.0 * band.start).max(0.0).store_array(radius);
        }
        turn(simd, angles, cosines, sines);
    })
}

/// The same normals in fewer steps, for the whole band. Says false if they must come from [`from_uniforms`] instead,
/// as when a radius needs more bits than its word.
#[inline(always)]
pub fn from_words(radii: &[u32], angles: &[u32], cosines: &mut [f32], sines: &mut [f32]) -> bool {
    #[cfg(target_arch = "x86_64")]
    if super::skylake::Skylake::chosen().is_some() {
        return false;
    }
    vectorized!(simd => {
        let mut least = Words::splat(simd, u32::MAX);
        for (word, square) in radii.as_chunks::<LANES>().0.iter().zip(cosines.as_chunks_mut().0) {
            let word = Words::load_array_ref(simd, word);
            least = least.min(word);
            squared_radius(word).store_array(square);
        }
        turn(simd, angles, cosines, sines);
        !least.simd_lt(REFINE_BELOW).any_true()
    })
}

/// [`LN`] in g = −2f, times −½, so that −2 ln(1 + f) = g + g² · this polynomial. Powers of two round nothing.
const RADIUS: [f32; 8] = {
    let (mut scaled, mut factor, mut order) = (LN, -0.5, 0);
    while order < LN.len() {
        scaled[order] *= factor;
        (factor, order) = (-0.5 * factor, order + 1);
    }
    scaled
};

/// −2 ln u for u = (word/2 + ½) / 2³¹: the steps of [`ln`], with the two scales folded into its constants.
#[inline(always)]
fn squared_radius<S: Simd>(word: Words<S>) -> Floats<S> {
    const ONE_OCTAVE: u32 = 1 << 23;
    let low = FRAC_1_SQRT_2.to_bits();
    let offset = (signed_to_float(word >> 1) + 0.5).to_bits() - (low + 31 * ONE_OCTAVE);
    let exponent: Floats<S> = (offset.bitcast::<i32x16<S>>() >> 23).to_float();
    let g = Floats::splat(word.simd, 2.0) - Floats::from_bits((offset & (ONE_OCTAVE - 1)) + (low + ONE_OCTAVE));
    let square = g * g;
    let series = horner(g, &RADIUS[4..]).mul_add(square * square, horner(g, &RADIUS[..4]));
    exponent.mul_add(-2.0 * LN_2, square.mul_add(series, g))
}

/// `cosines` holds squared radii on entry. The angle's top bit picks the half plane.
#[inline(always)]
fn turn<S: Simd>(simd: S, angles: &[u32], cosines: &mut [f32], sines: &mut [f32]) {
    let outputs = cosines.as_chunks_mut::<LANES>().0.iter_mut().zip(sines.as_chunks_mut().0);
    for (word, (cosine, sine)) in angles.as_chunks::<LANES>().0.iter().zip(outputs) {
        let word = Words::load_array_ref(simd, word);
        let radius = with_sign(Floats::load_array_ref(simd, cosine).sqrt(), word);
        let (sin, cos) = sin_cos(signed_to_float(word << 1) * (PI * WORD_STEP));
        (radius * cos).store_array(cosine);
        (radius * sin).store_array(sine);
    }
}
