//! The SIMD form of an expression: each node is one pass over a tile that stays in L1.

use fearless_simd::prelude::*;

use super::expr::{Expr, Operator};
use crate::math::elementary::{exp, ln};
use crate::math::lanes::{Floats, Tile, map_lanes, vectorized};

/// Evaluates expressions, and keeps the tiles that their inner nodes need.
#[derive(Default)]
pub struct Evaluator {
    spare: Vec<Tile<f32>>,
}

impl Evaluator {
    /// Sets `out` to the expression at `gain` times `x`: at most a tile, in whole vectors.
    pub fn apply(&mut self, expr: &Expr, gain: f32, x: &[f32], out: &mut [f32]) {
        let needed = tiles_needed(expr) + 1;
        if self.spare.len() < needed {
            self.spare.resize_with(needed, Tile::default);
        }
        if gain == 1.0 {
            return evaluate(expr, x, out, &mut self.spare);
        }
        let (scaled, spare) = self.spare.split_at_mut(1);
        let scaled = &mut scaled[0][..out.len()];
        vectorized!(simd => map_lanes!(simd, scaled, |x in x| x * gain));
        evaluate(expr, scaled, out, spare);
    }
}

fn tiles_needed(expr: &Expr) -> usize {
    match expr {
        Expr::X | Expr::Constant(_) => 0,
        Expr::Call(_, inner) | Expr::Power(inner, _) => 1 + tiles_needed(inner),
        Expr::Binary(_, a, b) => 2 + tiles_needed(a).max(tiles_needed(b)),
    }
}

/// The values of an operand, and the tiles that are still free.
fn operand<'a>(expr: &Expr, x: &'a [f32], len: usize, spare: &'a mut [Tile<f32>]) -> (&'a [f32], &'a mut [Tile<f32>]) {
    if matches!(expr, Expr::X) {
        return (x, spare);
    }
    let (own, spare) = spare.split_at_mut(1);
    evaluate(expr, x, &mut own[0][..len], spare);
    (&own[0][..len], spare)
}

fn evaluate(expr: &Expr, x: &[f32], out: &mut [f32], spare: &mut [Tile<f32>]) {
    let len = out.len();
    match expr {
        Expr::X => out.copy_from_slice(&x[..len]),
        Expr::Constant(value) => vectorized!(_ => out.fill(*value as f32)),
        Expr::Call(function, argument) => function.apply(operand(argument, x, len, spare).0, out),
        Expr::Power(base, exponent) => power(operand(base, x, len, spare).0, *exponent, out),
        Expr::Binary(operator, a, b) => {
            let (a, spare) = operand(a, x, len, spare);
            combine(*operator, a, operand(b, x, len, spare).0, out);
        }
    }
}

fn power(base: &[f32], exponent: u32, out: &mut [f32]) {
    // A literal exponent lets the compiler unroll the commonest cases.
    vectorized!(simd => match exponent {
        2 => map_lanes!(simd, out, |x in base| whole_power(x, 2)),
        3 => map_lanes!(simd, out, |x in base| whole_power(x, 3)),
        4 => map_lanes!(simd, out, |x in base| whole_power(x, 4)),
        5 => map_lanes!(simd, out, |x in base| whole_power(x, 5)),
        _ => map_lanes!(simd, out, |x in base| whole_power(x, exponent)),
    });
}

#[inline(always)]
pub fn whole_power<S: Simd>(base: Floats<S>, exponent: u32) -> Floats<S> {
    let mut value = base;
    for bit in (0..exponent.ilog2()).rev() {
        value *= value;
        if exponent >> bit & 1 == 1 {
            value *= base;
        }
    }
    value
}

fn combine(operator: Operator, a: &[f32], b: &[f32], out: &mut [f32]) {
    vectorized!(simd => match operator {
        Operator::Add => map_lanes!(simd, out, |a in a, b in b| a + b),
        Operator::Subtract => map_lanes!(simd, out, |a in a, b in b| a - b),
        Operator::Multiply => map_lanes!(simd, out, |a in a, b in b| a * b),
        Operator::Divide => map_lanes!(simd, out, |a in a, b in b| a / b),
        Operator::Min => map_lanes!(simd, out, |a in a, b in b| a.min(b)),
        Operator::Max => map_lanes!(simd, out, |a in a, b in b| a.max(b)),
        Operator::RealPower => map_lanes!(simd, out, |a in a, b in b| {
            a.simd_gt(0.0).select(exp(b * ln(a.max(f32::MIN_POSITIVE))), Floats::splat(simd, 0.0))
        }),
    });
}
