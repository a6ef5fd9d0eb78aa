//! The named functions. A new one is added here and in `shaders/functions.wgsl`.

use std::f32::consts::FRAC_1_SQRT_2;

use fearless_simd::prelude::*;

use super::growth::{Growth, Limit};
use crate::math::elementary::{erf, erfc, exp, ln, ln_1p, sin, tanh};
use crate::math::lanes::{Floats, map_lanes, vectorized};
use crate::math::special::normal_tail;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Relu,
    Abs,
    Erf,
    Tanh,
    Sigmoid,
    Softplus,
    Gelu,
    Silu,
    Sin,
    Exp,
    Log,
    Sqrt,
}

use Function::*;

impl Function {
    pub const ALL: [Self; 12] = [Relu, Abs, Erf, Tanh, Sigmoid, Softplus, Gelu, Silu, Sin, Exp, Log, Sqrt];

    /// The name that users type. The shader's function is `fn_` and this.
    pub fn name(self) -> &'static str {
        match self {
            Relu => "relu",
            Abs => "abs",
            Erf => "erf",
            Tanh => "tanh",
            Sigmoid => "sigmoid",
            Softplus => "softplus",
            Gelu => "gelu",
            Silu => "silu",
            Sin => "sin",
            Exp => "exp",
            Log => "log",
            Sqrt => "sqrt",
        }
    }

    pub fn eval(self, x: f64) -> f64 {
        match self {
            Relu if x < 0.0 => 0.0,
            Relu => x,
            Abs => x.abs(),
            Erf => libm::erf(x),
            Tanh => x.tanh(),
            Sigmoid => 1.0 / (1.0 + (-x).exp()),
            Softplus => x.max(0.0) + (-x.abs()).exp().ln_1p(),
            Gelu => x * normal_tail(-x),
            Silu => x / (1.0 + (-x).exp()),
            Sin => x.sin(),
            Exp => x.exp(),
            Log => x.ln(),
            Sqrt => x.sqrt(),
        }
    }

    /// Applies the f32 form to whole vectors.
    pub fn apply(self, input: &[f32], out: &mut [f32]) {
        vectorized!(simd => match self {
            Relu => map_lanes!(simd, out, |x in input| x.max(0.0)),
            Abs => map_lanes!(simd, out, |x in input| x.abs()),
            Erf => map_lanes!(simd, out, |x in input| erf(x)),
            Tanh => map_lanes!(simd, out, |x in input| tanh(x)),
            Sigmoid => map_lanes!(simd, out, |x in input| sigmoid(x)),
            Softplus => map_lanes!(simd, out, |x in input| x.max(0.0) + ln_1p(exp(-x.abs()))),
            Gelu => map_lanes!(simd, out, |x in input| gelu(x)),
            Silu => map_lanes!(simd, out, |x in input| x * sigmoid(x)),
            Sin => map_lanes!(simd, out, |x in input| sin(x)),
            Exp => map_lanes!(simd, out, |x in input| exp(x)),
            Log => map_lanes!(simd, out, |x in input| ln(x.max(f32::MIN_POSITIVE))),
            Sqrt => map_lanes!(simd, out, |x in input| x.max(0.0).sqrt()),
        });
    }

    /// The growth of this function of an argument that grows as `inner`.
    pub fn growth(self, inner: Growth) -> Growth {
        let one = Growth::constant(1.0);
        match (self, inner.limit()) {
            (Abs, _) => inner.abs(),
            (Sqrt, _) => inner.power(0.5),
            (Relu, _) => inner.max(Growth::constant(0.0)),
            (Exp, _) => inner.exp(),
            (Log, _) => inner.log(),
            (Gelu | Silu, Limit::Zero) => inner.times(Growth::constant(0.5)),
            (Erf | Tanh | Sin, Limit::Zero) => inner.times(Growth::constant(self.eval(1e-9) * 1e9)),
            (_, Limit::Zero) => Growth::constant(self.eval(0.0)),
            (_, Limit::Finite(value)) => Growth::constant(self.eval(value)),
            (Sin, _) | (_, Limit::Bounded) => one.oscillating(),
            (Erf | Tanh | Sigmoid, Limit::Up) => one,
            (Erf | Tanh, Limit::Down) => Growth::constant(-1.0),
            (Erf | Tanh | Sigmoid, Limit::Unsettled) => one.oscillating(),
            (Sigmoid | Softplus, Limit::Down) => inner.exp(),
            (Silu, Limit::Down) => inner.times(inner.exp()),
            (Gelu, Limit::Down) => inner.times(inner).times(Growth::constant(-0.5)).exp().negated(),
            (Softplus | Gelu | Silu, Limit::Up) => inner,
            (Softplus | Gelu | Silu, Limit::Unsettled) => inner.bound(),
        }
    }
}

#[inline(always)]
fn sigmoid<S: Simd>(x: Floats<S>) -> Floats<S> {
    let small = exp(-x.abs());
    x.simd_lt(0.0).select(small, Floats::splat(x.simd, 1.0)) / (small + 1.0)
}

/// Through erfc, because 1 + erf loses everything on the negative side.
#[inline(always)]
fn gelu<S: Simd>(x: Floats<S>) -> Floats<S> {
    let size = x.abs().min(14.0);
    let tail = erfc(size * FRAC_1_SQRT_2, size * size * 0.5) * 0.5;
    x * x.simd_lt(0.0).select(tail, -tail + 1.0)
}
