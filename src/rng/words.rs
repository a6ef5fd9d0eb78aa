//! What every law does with a word: its band, its sign, and when it needs more bits.

use crate::math::lanes::{Floats, Words};
use fearless_simd::prelude::*;

/// Words below this are refined with 32 more bits, which takes normals out to 9.4σ.
pub const REFINE_BELOW: u32 = 1 << 16;

pub(super) const WORD_STEP: f32 = 1.0 / 4_294_967_296.0;

pub(super) const SIGN: u32 = 1 << 31;

/// A band of the radial variable E = R²/2, drawn as `start − ln(floor + span · u)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Band {
    pub start: f32,
    pub floor: f32,
    pub span: f32,
}

impl Band {
    pub const WHOLE: Self = Self { start: 0.0, floor: 0.0, span: 1.0 };

    /// E between `start` and `start + height`, which may be infinite.
    pub fn new(start: f64, height: f64) -> Self {
        let floor = libm::exp(-height);
        Self { start: start as f32, floor: floor as f32, span: (1.0 - floor) as f32 }
    }
}

#[inline(always)]
pub(super) fn with_sign<S: Simd>(size: Floats<S>, word: Words<S>) -> Floats<S> {
    Floats::from_bits(size.to_bits() ^ (word & SIGN))
}
