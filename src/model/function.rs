//! The named functions. A new one is added here and in `shaders/functions.wgsl`.

use std::f32::consts::FRAC_1_SQRT_2;
use std::f64::consts::{FRAC_2_SQRT_PI, FRAC_PI_2, SQRT_2, TAU};

use fearless_simd::prelude::*;

use super::expr::{Expr, Operator};
use super::growth::{Certainty, Growth, Limit};
use crate::math::elementary::{atan, erf, erfc, exp, ln, ln_1p, sin, tanh};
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
    Atan,
    Elu,
    /// 1 above zero, and 0 at and below it.
    Step,
    Sign,
}

use Function::*;

impl Function {
    pub const ALL: [Self; 16] =
        [Relu, Abs, Erf, Tanh, Sigmoid, Softplus, Gelu, Silu, Sin, Exp, Log, Sqrt, Atan, Elu, Step, Sign];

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
            Atan => "atan",
            Elu => "elu",
            Step => "step",
            Sign => "sign",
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
            Atan => x.atan(),
            Elu if x < 0.0 => x.exp_m1(),
            Elu => x,
            Step | Sign if x.is_nan() => x,
            Step => f64::from(x > 0.0),
            Sign => f64::from(x > 0.0) - f64::from(x < 0.0),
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
            Atan => map_lanes!(simd, out, |x in input| atan(x)),
            Elu => map_lanes!(simd, out, |x in input| elu(x)),
            Step => map_lanes!(simd, out, |x in input| step(x)),
            Sign => map_lanes!(simd, out, |x in input| step(x) - step(-x)),
        });
    }

    /// This function's derivative at `x`, away from any kink or jump.
    pub fn derivative_at(self, x: &Expr) -> Expr {
        let (x, number) = (|| x.clone(), Expr::Constant);
        let (of, square) = (Expr::call, |base: Expr| Expr::power(base, 2));
        match self {
            Relu => of(Step, x()),
            Abs => of(Sign, x()),
            Erf => number(FRAC_2_SQRT_PI) * of(Exp, -square(x())),
            Tanh => number(1.0) - square(of(Tanh, x())),
            Sigmoid => of(Sigmoid, x()) * of(Sigmoid, -x()),
            Softplus => of(Sigmoid, x()),
            Gelu => {
                let below = number(0.5) * (number(1.0) + of(Erf, x() / number(SQRT_2)));
                below + number(TAU.sqrt().recip()) * x() * of(Exp, number(-0.5) * square(x()))
            }
            Silu => of(Sigmoid, x()) * (number(1.0) + x() * of(Sigmoid, -x())),
            Sin => of(Sin, x() + number(FRAC_PI_2)),
            Exp => of(Exp, x()),
            Log => number(1.0) / x(),
            Sqrt => number(0.5) / of(Sqrt, x()),
            Atan => number(1.0) / (number(1.0) + square(x())),
            Elu => of(Exp, Expr::binary(Operator::Min, x(), number(0.0))),
            Step | Sign => number(0.0),
        }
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
            (Step | Sign, _) if inner.certainty == Certainty::Exact => Growth::constant(self.eval(inner.factor)),
            (Step | Sign, _) => one.oscillating(),
            (Erf | Tanh | Sin | Atan | Elu, Limit::Zero) => inner.times(Growth::constant(self.eval(1e-9) * 1e9)),
            (_, Limit::Zero) => Growth::constant(self.eval(0.0)),
            (_, Limit::Finite(value)) => Growth::constant(self.eval(value)),
            (Sin, _) | (_, Limit::Bounded) => one.oscillating(),
            (Erf | Tanh | Sigmoid, Limit::Up) => one,
            (Erf | Tanh | Elu, Limit::Down) => Growth::constant(-1.0),
            (Atan, Limit::Up | Limit::Down) => Growth::constant(FRAC_PI_2.copysign(inner.factor)),
            (Erf | Tanh | Sigmoid | Atan, Limit::Unsettled) => one.oscillating(),
            (Sigmoid | Softplus, Limit::Down) => inner.exp(),
            (Silu, Limit::Down) => inner.times(inner.exp()),
            (Gelu, Limit::Down) => inner.times(inner).times(Growth::constant(-0.5)).exp().negated(),
            (Softplus | Gelu | Silu | Elu, Limit::Up) => inner,
            (Softplus | Gelu | Silu | Elu, Limit::Unsettled) => inner.bound(),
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

/// eˣ − 1 = 2t / (1 − t) for t = tanh(x / 2), which keeps its digits next to zero.
#[inline(always)]
fn elu<S: Simd>(x: Floats<S>) -> Floats<S> {
    let half = tanh(x.min(0.0) * 0.5);
    x.max(0.0) + (half + half) / (-half + 1.0)
}

#[inline(always)]
fn step<S: Simd>(x: Floats<S>) -> Floats<S> {
    x.simd_gt(0.0).select(Floats::splat(x.simd, 1.0), Floats::splat(x.simd, 0.0))
}
