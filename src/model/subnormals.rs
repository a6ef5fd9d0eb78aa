//! Finds features that rest on f32's subnormal numbers, which the CPU keeps and WGSL may flush to zero.

use std::collections::HashSet;

use super::expr::Expr;
use crate::math::geomspace;

/// Whether flushing would move `scale` · φ(`gain`·z) by more than rounding does, for any of these `[gain, scale]`.
/// That feature is near 1 in size, for a standard normal z.
pub fn are_needed(phi: &Expr, scalings: impl IntoIterator<Item = [f32; 2]>) -> bool {
    // Scalings with the same binary exponents share their check.
    let mut seen = HashSet::new();
    scalings.into_iter().filter(|scaling| seen.insert(scaling.map(|value| value.to_bits() >> 23))).any(|scaling| {
        let [gain, scale] = scaling.map(f64::from);
        geomspace(1e-3, 8.0, 40).flat_map(|z| [gain * z, -gain * z]).any(|x| {
            let exact = scale * phi.eval(x);
            (flushed(scale) * eval_flushing(phi, x) - exact).abs() > f64::from(f32::EPSILON) * (1.0 + exact.abs())
        })
    })
}

fn flushed(value: f64) -> f64 {
    if value.abs() < f64::from(f32::MIN_POSITIVE) { 0.0 } else { value }
}

fn eval_flushing(expr: &Expr, x: f64) -> f64 {
    flushed(match expr {
        Expr::X | Expr::Constant(_) => expr.eval(x),
        Expr::Call(function, argument) => function.eval(eval_flushing(argument, x)),
        Expr::Power(base, exponent) => eval_flushing(base, x).powi(*exponent as i32),
        Expr::Binary(operator, a, b) => operator.eval(eval_flushing(a, x), eval_flushing(b, x)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::activation::Activation;

    #[test]
    fn only_a_flush_that_matters_counts() {
        let needs = |formula: &str, scaling| are_needed(Activation::built_in(formula).expr(), [scaling]);
        assert!(
            needs("tanh(x)^2", [2e-19, 2e37]) && needs("tanh(x)^2*1e30", [2e-19, 2e7]) && needs("tanh", [1e-37, 1e37])
        );
        assert!(
            !needs("tanh(x)^2", [1e-12, 1e24]) && !needs("tanh", [1e-30, 1e30]) && !needs("exp(-x^2)", [100.0, 16.0])
        );
    }
}
