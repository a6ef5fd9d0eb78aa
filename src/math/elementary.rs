//! Elementary functions on f32 vectors: the twin of `shaders/elementary.wgsl`.
//!
//! Both evaluate the minimax polynomials below, which are written into the shader from here.

use std::f32::consts::{FRAC_1_PI, FRAC_1_SQRT_2, FRAC_PI_2, LN_2, LOG2_E};

use fearless_simd::i32x16;
use fearless_simd::prelude::*;

use super::lanes::{Floats, Words};

/// (ln(1 + f) − f) / f² for 1 + f in [√½, √2].
pub const LN: [f32; 8] =
    [-0.49999982, 0.33333933, -0.25002584, 0.19963478, -0.16551788, 0.14883684, -0.14426877, 0.08979523];
/// eʳ for |r| ≤ ln(2) / 2.
const EXP: [f32; 7] = [1.0, 1.0, 0.5, 0.16666518, 0.041666202, 0.00836897, 0.001395063];
/// sin(a) / a in a², for |a| ≤ π/2.
pub const SIN: [f32; 5] = [1.0, -0.16666657, 0.0083330255, -0.0001980742, 2.6019031e-6];
/// cos(a) in a², for |a| ≤ π/2.
pub const COS: [f32; 5] = [0.99999994, -0.49999905, 0.041663583, -0.0013853704, 2.3153932e-5];
/// erf(x) / x in x², for |x| ≤ 1.
#[allow(clippy::approx_constant, reason = "a fitted coefficient")]
const ERF: [f32; 7] = [1.1283791, -0.37612626, 0.112835854, -0.026853813, 0.0051883277, -0.00080101937, 7.853861e-5];
/// erfc(x) exp(x²) / t in t = 2 / (2 + x), for x in [0, 10].
const ERFC: [f32; 9] =
    [0.28208643, 0.2823753, 0.24310376, 0.20268688, -0.026625697, 0.2780672, -0.48719996, 0.284575, -0.059068967];
/// tanh(x) / x in x², for |x| ≤ 0.6.
const TANH: [f32; 6] = [1.0, -0.33333284, 0.13331689, -0.053768706, 0.020753628, -0.0058521684];
/// ln(1 + e) / e for e in [0, 1].
const LN_1P: [f32; 9] =
    [0.99999994, -0.49999493, 0.33319098, -0.24842982, 0.19106005, -0.13663243, 0.07822591, -0.029505214, 0.005232688];
/// atan(x) / x in x², for |x| ≤ 1.
const ATAN: [f32; 9] =
    [1.0, -0.33333153, 0.19993773, -0.14211056, 0.10666004, -0.075522125, 0.043211836, -0.016367914, 0.0029206886];

/// Each polynomial under its name in the shader, lowest order first.
pub const POLYNOMIALS: [(&str, &[f32]); 9] = [
    ("ln", &LN),
    ("exp", &EXP),
    ("sin", &SIN),
    ("cos", &COS),
    ("erf", &ERF),
    ("erfc", &ERFC),
    ("tanh", &TANH),
    ("ln_1p", &LN_1P),
    ("atan", &ATAN),
];

#[inline(always)]
pub fn horner<S: Simd>(x: Floats<S>, coefficients: &[f32]) -> Floats<S> {
    let mut sum = Floats::splat(x.simd, coefficients[coefficients.len() - 1]);
    for &coefficient in coefficients[..coefficients.len() - 1].iter().rev() {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

/// Words as signed integers, converted to floats.
#[inline(always)]
pub fn signed_to_float<S: Simd>(words: Words<S>) -> Floats<S> {
    words.bitcast::<i32x16<S>>().to_float()
}

/// The natural logarithm of a positive normal number.
#[inline(always)]
pub fn ln<S: Simd>(x: Floats<S>) -> Floats<S> {
    let low = FRAC_1_SQRT_2.to_bits();
    let offset = x.to_bits() - low;
    let exponent: Floats<S> = (offset.bitcast::<i32x16<S>>() >> 23).to_float();
    let f = Floats::from_bits((offset & 0x007f_ffff) + low) - 1.0;
    // Split in halves, which shortens the chain of dependent steps in the generator's hottest loop.
    let square = f * f;
    let series = horner(f, &LN[4..]).mul_add(square * square, horner(f, &LN[..4]));
    exponent.mul_add(LN_2, square.mul_add(series, f))
}

/// ln(1 + e) for e in [0, 1].
#[inline(always)]
pub fn ln_1p<S: Simd>(e: Floats<S>) -> Floats<S> {
    e * horner(e, &LN_1P)
}

/// eˣ. It saturates above 88 and is 0 below −87.7, because shaders have no reliable infinity.
#[inline(always)]
pub fn exp<S: Simd>(x: Floats<S>) -> Floats<S> {
    let x = x.max(-88.0).min(88.0);
    let n = (x * LOG2_E).round_ties_even();
    let r = n.mul_add(2.1219444e-4, n.mul_add(-0.6933594, x));
    let power = (n.to_int::<i32x16<S>>() + 127) << 23;
    horner(r, &EXP) * power.bitcast::<Floats<S>>()
}

/// The sine and cosine of an angle in [−π/2, π/2].
#[inline(always)]
pub fn sin_cos<S: Simd>(angle: Floats<S>) -> (Floats<S>, Floats<S>) {
    let square = angle * angle;
    (angle * horner(square, &SIN), horner(square, &COS))
}

#[inline(always)]
pub fn sin<S: Simd>(x: Floats<S>) -> Floats<S> {
    let half_turns = (x * FRAC_1_PI).round_ties_even();
    let angle = half_turns.mul_add(-9.676536e-4, half_turns.mul_add(-3.140625, x));
    let sign = half_turns.to_int::<i32x16<S>>().bitcast::<Words<S>>() << 31;
    Floats::from_bits(sin_cos(angle.max(-1.6).min(1.6)).0.to_bits() ^ sign)
}

/// erfc(x) for x ≥ 0, given x² too, which the caller may know more exactly.
#[inline(always)]
pub fn erfc<S: Simd>(x: Floats<S>, square: Floats<S>) -> Floats<S> {
    let t = Floats::splat(x.simd, 2.0) / (x + 2.0);
    exp(-square) * (t * horner(t, &ERFC))
}

#[inline(always)]
pub fn erf<S: Simd>(x: Floats<S>) -> Floats<S> {
    let size = x.abs().min(10.0);
    let square = size * size;
    let near = size * horner(square, &ERF);
    let far = -erfc(size, square) + 1.0;
    size.simd_lt(1.0).select(near, far).copysign(x)
}

#[inline(always)]
pub fn tanh<S: Simd>(x: Floats<S>) -> Floats<S> {
    let size = x.abs().min(10.0);
    let near = size * horner(size * size, &TANH);
    let far = Floats::splat(x.simd, -2.0) / (exp(size + size) + 1.0) + 1.0;
    size.simd_lt(0.6).select(near, far).copysign(x)
}

#[inline(always)]
pub fn atan<S: Simd>(x: Floats<S>) -> Floats<S> {
    let size = x.abs().min(1e9);
    let ratio = size.min(1.0) / size.max(1.0);
    let angle = ratio * horner(ratio * ratio, &ATAN);
    size.simd_gt(1.0).select(-angle + FRAC_PI_2, angle).copysign(x)
}
