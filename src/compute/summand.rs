//! The centred summand φ(X)φ(Y) − K as devices compute it, in scaled f32.

use std::fmt::Write;

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use super::margin::margin;
use crate::math::lanes::{Floats, Tile, map_lanes, vectorized};
use crate::model::expr::{Expr, wgsl_float};
use crate::model::scaling::Scaling;
use crate::model::subnormals;
use crate::model::tiled::{Evaluator, whole_power};

/// A shader scores this many activations at once, one in each part of a vector.
pub const AT_ONCE: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Centring {
    pub scalings: [Scaling; 2],
    /// K in the scaled units.
    pub centre: f32,
}

impl Centring {
    pub fn new(scalings: [Scaling; 2], kernel: f64) -> Self {
        Self { scalings, centre: (kernel / (scalings[0].unit * scalings[1].unit)) as f32 }
    }

    /// What 1 on the device stands for.
    pub fn unit(&self) -> f64 {
        self.scalings[0].unit * self.scalings[1].unit
    }

    /// The mean of the summand, from the device's mean of its centred form.
    pub fn mean(&self, centred_mean: f64) -> f64 {
        (f64::from(self.centre) + centred_mean) * self.unit()
    }
}

#[derive(Clone)]
pub struct Summand {
    pub expr: Expr,
    pub centring: Centring,
}

impl Summand {
    /// The share by which devices may differ in it, on normals up to `reach`.
    pub fn margin(&self, reach: f64) -> f64 {
        self.centring.scalings.iter().map(|own| margin(&self.expr, [own.gain, own.scale], reach)).sum()
    }

    pub fn needs_subnormals(&self) -> bool {
        subnormals::are_needed(&self.expr, self.centring.scalings.map(|scaling| [scaling.gain, scaling.scale]))
    }
}

#[derive(Default)]
pub struct Scratch {
    evaluator: Evaluator,
    features: [Tile<f32>; 2],
}

/// Runs the body with `$centred` as the summand of a vector of products xy. Each exponent gets its own copy,
/// in which the power is unrolled.
macro_rules! with_low_power {
    ($power:expr, $centred:ident => $body:expr) => {
        with_low_power!($power, $centred => $body; 2, 3, 4, 5)
    };
    ($power:expr, $centred:ident => $body:expr; $($exponent:literal),+) => {{
        let LowPower { exponent, scale, centre } = $power;
        $(if exponent == $exponent {
            let $centred = centred_power::<_, $exponent>(scale, centre);
            $body
        })+
    }};
}

/// x² to x⁵ at unit gain, which take one step, as (xy)ᵖ. Higher powers could overflow before they
/// were scaled.
#[derive(Clone, Copy)]
pub struct LowPower {
    pub exponent: u32,
    pub scale: f32,
    pub centre: f32,
}

#[inline(always)]
pub fn centred_power<S: Simd, const EXPONENT: u32>(scale: f32, centre: f32) -> impl Fn(Floats<S>) -> Floats<S> {
    #[inline(always)]
    move |products| whole_power(products, EXPONENT).mul_sub(scale, centre)
}

impl Summand {
    pub fn low_power(&self) -> Option<LowPower> {
        let Centring { scalings: [first, second], centre } = self.centring;
        match (&self.expr, first.gain, second.gain) {
            (&Expr::Power(ref base, exponent @ 2..=5), 1.0, 1.0) if matches!(**base, Expr::X) => {
                Some(LowPower { exponent, scale: first.scale * second.scale, centre })
            }
            _ => None,
        }
    }

    /// Sets `out` to the centred summands of standardised pre-activations, in whole vectors.
    pub fn apply(&self, x: &[f32], y: &[f32], out: &mut [f32], scratch: &mut Scratch) {
        if let Some(power) = self.low_power() {
            return vectorized!(simd => with_low_power!(power, centred => map_lanes!(simd, out, |x in x, y in y| centred(x * y))));
        }
        let Centring { scalings: [first, second], centre } = self.centring;
        let [fx, fy] = &mut scratch.features;
        scratch.evaluator.apply(&self.expr, first.gain, x, &mut fx[..out.len()]);
        scratch.evaluator.apply(&self.expr, second.gain, y, &mut fy[..out.len()]);
        vectorized!(simd => map_lanes!(simd, out, |fx in fx, fy in fy| (fx * first.scale).mul_sub(fy * second.scale, centre)));
    }
}

/// `fn summands(pre: vec2f) -> vec4f` for up to [`AT_ONCE`] activations. Spare parts are 0.
pub fn wgsl(summands: &[Summand]) -> String {
    let mut source = String::new();
    let mut parts = vec!["0.0".to_owned(); AT_ONCE];
    for (index, summand @ Summand { expr, centring }) in summands.iter().enumerate() {
        if let Some(LowPower { exponent, scale, centre }) = summand.low_power() {
            // Compilers share these between activations.
            let power = ["square", "square * xy", "square * square", "square * square * xy"][exponent as usize - 2];
            parts[index] = format!("fma({power}, {}, {})", wgsl_float(scale), wgsl_float(-centre));
            continue;
        }
        source += &expr.wgsl(&format!("phi_{index}"));
        let feature = |side: usize| {
            let Scaling { gain, scale, .. } = centring.scalings[side];
            format!("phi_{index}({} * pre[{side}]) * {}", wgsl_float(gain), wgsl_float(scale))
        };
        parts[index] = format!("fma({}, {}, {})", feature(0), feature(1), wgsl_float(-centring.centre));
    }
    let shared = "let xy = pre.x * pre.y; let square = xy * xy;";
    let _ = writeln!(source, "fn summands(pre: vec2f) -> vec4f {{ {shared} return vec4f({}); }}", parts.join(", "));
    source
}

/// Turns two independent normals into a standardised pair: y = `rho`·x + `residual`·y.
#[derive(Clone, Copy)]
pub struct Mixing {
    pub rho: f32,
    pub residual: f32,
}

impl Mixing {
    pub fn new(pair: crate::model::pair::Pair) -> Self {
        Self { rho: pair.rho as f32, residual: pair.residual() as f32 }
    }

    /// The second pre-activation, from the first and a free normal.
    pub fn mixed(self, x: &[f32], free: &[f32], y: &mut [f32]) {
        vectorized!(simd => map_lanes!(simd, y, |x in x, free in free| x.mul_add(self.rho, free * self.residual)));
    }

    /// `fn mixed(normals: vec2f) -> vec2f`.
    pub fn wgsl(self) -> String {
        let (rho, residual) = (wgsl_float(self.rho), wgsl_float(self.residual));
        format!(
            "fn mixed(normals: vec2f) -> vec2f {{ return vec2f(normals.x, fma(normals.x, {rho}, normals.y * {residual})); }}\n"
        )
    }
}
