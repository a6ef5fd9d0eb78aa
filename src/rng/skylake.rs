//! The generator for Skylake and Cascade Lake Xeons, which have AVX-512 F, DQ, BW and VL and none of the later parts.
//!
//! fearless_simd's AVX-512 needs those parts, so these are the steps of `philox` and `draws` again, in intrinsics.
//! They give the same bits.

use std::arch::x86_64::*;
use std::f32::consts::{FRAC_1_SQRT_2, LN_2, PI};

use super::counter::{Key, Walk};
use super::philox::{MULTIPLIERS, ROUNDS, round_key};
use super::words::{Band, REFINE_BELOW, SIGN, WORD_STEP};
use crate::math::elementary::{COS, LN, SIN};
use crate::math::lanes::{LANES, Tile, has_avx512_generator};

/// Exists only where the CPU has the instructions.
#[derive(Clone, Copy)]
pub struct Skylake(());

impl Skylake {
    /// If it is the best that this CPU has, or `WIDETAIL_SIMD` asks for it.
    #[inline]
    pub fn chosen() -> Option<Self> {
        has_avx512_generator().then_some(Self(()))
    }

    pub fn fill(self, key: Key, walk: &Walk, vectors: usize, out: &mut [Tile<u32>; 4]) {
        // SAFETY: `self` shows that the CPU has the instructions.
        unsafe { fill(key, walk, vectors, out) }
    }

    pub fn uniforms(self, words: &[u32], shift: u32, out: &mut [f32]) -> bool {
        // SAFETY: as above.
        unsafe { uniforms(words, shift, out) }
    }

    pub fn box_muller(self, band: Band, angles: &[u32], cosines: &mut [f32], sines: &mut [f32]) {
        // SAFETY: as above.
        unsafe { box_muller(band, angles, cosines, sines) }
    }
}

/// Between a vector and an array of its lanes.
#[inline(always)]
fn cast<From: Lanes, To: Lanes>(lanes: From) -> To {
    // SAFETY: each of these types is 64 bytes, of which any pattern is valid.
    unsafe { std::mem::transmute_copy(&lanes) }
}

trait Lanes: Copy {}
impl Lanes for __m512 {}
impl Lanes for __m512i {}
impl Lanes for [f32; LANES] {}
impl Lanes for [u32; LANES] {}

#[target_feature(enable = "avx512f")]
fn words(value: u32) -> __m512i {
    _mm512_set1_epi32(value as i32)
}

#[target_feature(enable = "avx512f")]
fn floats(value: f32) -> __m512 {
    _mm512_set1_ps(value)
}

#[target_feature(enable = "avx512f,avx512dq,avx512bw,avx512vl")]
fn fill(key: Key, walk: &Walk, vectors: usize, out: &mut [Tile<u32>; 4]) {
    const XOR_OF_THREE: i32 = 0x96;
    const ODD_LANES: u16 = 0xaaaa;
    let keys: [Key; ROUNDS] = std::array::from_fn(|round| round_key(key, round));
    let (keys, multipliers) =
        (std::hint::black_box(keys.as_chunks::<2>().0), [words(MULTIPLIERS[0]), words(MULTIPLIERS[1])]);
    let mut counters = [words(0); 4];
    for (word, counter) in counters.iter_mut().enumerate() {
        *counter = cast::<[u32; LANES], _>(std::array::from_fn(|lane| walk.at(0, lane)[word]));
    }
    for vector in (0..vectors).step_by(2) {
        // Two vectors, each with its even and its odd lanes apart, in the low halves of 64-bit lanes.
        let mut chains = [counters; 4];
        for [even, odd] in chains.as_chunks_mut().0 {
            for word in 0..4 {
                (even[word], odd[word]) = (counters[word], _mm512_srli_epi64::<32>(counters[word]));
                counters[word] = _mm512_add_epi32(counters[word], words(walk.vector[word]));
            }
        }
        for two_keys in keys {
            for key in two_keys {
                for c in &mut chains {
                    let (p, q) = (_mm512_mul_epu32(c[0], multipliers[0]), _mm512_mul_epu32(c[2], multipliers[1]));
                    // A shuffle, since Skylake's shifts share a port with its multiplier.
                    let (p_high, q_high) =
                        (_mm512_shuffle_epi32::<_MM_PERM_CDAB>(p), _mm512_shuffle_epi32::<_MM_PERM_CDAB>(q));
                    let first = _mm512_ternarylogic_epi32::<XOR_OF_THREE>(q_high, c[1], words(key[0]));
                    let third = _mm512_ternarylogic_epi32::<XOR_OF_THREE>(p_high, c[3], words(key[1]));
                    *c = [first, q, third, p];
                }
            }
        }
        for (nth, [even, odd]) in chains.as_chunks().0.iter().enumerate() {
            for (word, tile) in out.iter_mut().enumerate() {
                let packed = _mm512_mask_shuffle_epi32::<_MM_PERM_CDAB>(even[word], ODD_LANES, odd[word]);
                tile.as_chunks_mut::<LANES>().0[vector + nth] = cast(packed);
            }
        }
    }
}

#[target_feature(enable = "avx512f,avx512dq,avx512bw,avx512vl")]
fn uniforms(given: &[u32], shift: u32, out: &mut [f32]) -> bool {
    let mut least = words(u32::MAX);
    for (&word, out) in given.as_chunks::<LANES>().0.iter().zip(out.as_chunks_mut::<LANES>().0) {
        let word = _mm512_sllv_epi32(cast(word), words(shift));
        least = _mm512_min_epu32(least, word);
        let halved = _mm512_cvtepi32_ps(_mm512_srli_epi32::<1>(word));
        *out = cast(_mm512_fmadd_ps(halved, floats(2.0 * WORD_STEP), floats(WORD_STEP)));
    }
    _mm512_cmplt_epu32_mask(least, words(REFINE_BELOW)) != 0
}

#[target_feature(enable = "avx512f,avx512dq,avx512bw,avx512vl")]
fn box_muller(band: Band, angles: &[u32], cosines: &mut [f32], sines: &mut [f32]) {
    for radius in cosines.as_chunks_mut::<LANES>().0 {
        let uniform = _mm512_fmadd_ps(cast(*radius), floats(band.span), floats(band.floor));
        let square = _mm512_fmadd_ps(ln(uniform), floats(-2.0), floats(2.0 * band.start));
        *radius = cast(_mm512_max_ps(square, floats(0.0)));
    }
    let outputs = cosines.as_chunks_mut::<LANES>().0.iter_mut().zip(sines.as_chunks_mut::<LANES>().0);
    for (&word, (cosine, sine)) in angles.as_chunks::<LANES>().0.iter().zip(outputs) {
        let radius = _mm512_xor_ps(_mm512_sqrt_ps(cast(*cosine)), cast(_mm512_and_si512(cast(word), words(SIGN))));
        let angle = _mm512_mul_ps(_mm512_cvtepi32_ps(_mm512_slli_epi32::<1>(cast(word))), floats(PI * WORD_STEP));
        let square = _mm512_mul_ps(angle, angle);
        *cosine = cast(_mm512_mul_ps(radius, horner(square, &COS)));
        *sine = cast(_mm512_mul_ps(radius, _mm512_mul_ps(angle, horner(square, &SIN))));
    }
}

#[inline]
#[target_feature(enable = "avx512f")]
fn horner(x: __m512, coefficients: &[f32]) -> __m512 {
    let mut sum = floats(coefficients[coefficients.len() - 1]);
    for &coefficient in coefficients[..coefficients.len() - 1].iter().rev() {
        sum = _mm512_fmadd_ps(sum, x, floats(coefficient));
    }
    sum
}

#[inline]
#[target_feature(enable = "avx512f")]
fn ln(x: __m512) -> __m512 {
    let low = words(FRAC_1_SQRT_2.to_bits());
    let offset = _mm512_sub_epi32(cast(x), low);
    let exponent = _mm512_cvtepi32_ps(_mm512_srai_epi32::<23>(offset));
    let f = _mm512_sub_ps(cast(_mm512_add_epi32(_mm512_and_si512(offset, words(0x007f_ffff)), low)), floats(1.0));
    let square = _mm512_mul_ps(f, f);
    let series = _mm512_fmadd_ps(horner(f, &LN[4..]), _mm512_mul_ps(square, square), horner(f, &LN[..4]));
    _mm512_fmadd_ps(exponent, floats(LN_2), _mm512_fmadd_ps(square, series, f))
}
