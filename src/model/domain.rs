//! Scans the real line for the places where an expression is undefined or has a kink.

use std::sync::LazyLock;

use super::expr::{Expr, Operator};
use super::function::Function;
use crate::math::minimize::golden_section;
use crate::math::{bisect, geomspace, linspace, sorted};

/// Beyond this an exact zero is taken for underflow, as in exp(−x).
const ZEROS_WITHIN: f64 = 25.0;
const MAX_KINKS: usize = 64;

static GRID: LazyLock<Vec<f64>> = LazyLock::new(|| {
    let half = linspace(0.0, 32.0, 1025).chain(geomspace(1e-6, 1e6, 400));
    sorted(half.flat_map(|x| [x, 0.0 - x]))
});

fn nearest_zero(points: impl Iterator<Item = f64>) -> Option<f64> {
    points.min_by(|a, b| a.abs().total_cmp(&b.abs()))
}

fn sign_changes(f: &impl Fn(f64) -> f64) -> Vec<f64> {
    let signed: Vec<(f64, bool)> =
        GRID.iter().map(|&x| (x, f(x))).filter(|(_, y)| y.abs() > 0.0).map(|(x, y)| (x, y > 0.0)).collect();
    let changes = signed.windows(2).filter(|ends| ends[0].1 != ends[1].1);
    let roots = changes.map(|ends| bisect(ends[0].0, ends[1].0, 70, |x| (f(x) > 0.0) == ends[0].1));
    roots.map(|x| if x.abs() < 1e-18 { 0.0 } else { x }).collect()
}

/// A point where `expr` crosses zero or touches it.
fn zero_of(expr: &Expr) -> Option<f64> {
    let sizes: Vec<f64> = GRID.iter().map(|&x| expr.eval(x).abs()).collect();
    let near = (1..GRID.len() - 1).filter(|&i| GRID[i].abs() <= ZEROS_WITHIN);
    let touches =
        near.filter(|&i| sizes[i] == 0.0 || (sizes[i] < sizes[i - 1] && sizes[i] <= sizes[i + 1])).filter_map(|i| {
            if sizes[i] == 0.0 {
                return Some(GRID[i]);
            }
            let x = golden_section(GRID[i - 1], GRID[i + 1], 80, |x| expr.eval(x).abs());
            (expr.eval(x).abs() <= 1e-7 * sizes[i - 1].max(sizes[i + 1])).then_some(x)
        });
    nearest_zero(touches.chain(sign_changes(&|x| expr.eval(x))))
}

fn negative_at(expr: &Expr) -> Option<f64> {
    let negative = || GRID.iter().copied().filter(|&x| expr.eval(x) < 0.0);
    nearest_zero(negative().filter(|x| x.abs() >= 1.0)).or_else(|| nearest_zero(negative()))
}

/// Why the expression cannot serve as an activation on the whole line, if it cannot.
pub fn fault(expr: &Expr) -> Option<String> {
    let nan = |what: &str, x: f64| format!("is NaN on part of the line: {what} of a negative number at x = {x:.4}");
    let pole = |what: &str, x: f64| format!("is not finite at x = {x:.4}, where it {what} zero");
    expr.nodes().into_iter().find_map(|node| match node {
        Expr::Constant(value) if !(*value as f32).is_finite() => {
            Some("holds a constant that is NaN or beyond f32".into())
        }
        Expr::Call(Function::Sqrt, inner) => negative_at(inner).map(|x| nan("the square root", x)),
        Expr::Call(Function::Log, inner) => negative_at(inner)
            .map(|x| nan("the logarithm", x))
            .or_else(|| zero_of(inner).map(|x| pole("takes the logarithm of", x))),
        Expr::Binary(Operator::Divide, _, divisor) => zero_of(divisor).map(|x| pole("divides by", x)),
        Expr::Binary(Operator::RealPower, base, exponent) => {
            negative_at(base).map(|x| nan("a fractional power", x)).or_else(|| {
                zero_of(base).filter(|&x| exponent.eval(x) <= 0.0).map(|x| pole("takes a negative power of", x))
            })
        }
        _ => None,
    })
}

/// Where a function such as `abs`, `step` or `max` switches branches, or a root's argument touches zero, nearest to zero first.
pub fn kinks(expr: &Expr) -> Vec<f64> {
    let mut kinks = sorted(expr.nodes().into_iter().flat_map(|node| match node {
        Expr::Call(Function::Abs | Function::Relu | Function::Elu | Function::Step | Function::Sign, inner) => {
            sign_changes(&|x| inner.eval(x))
        }
        Expr::Binary(Operator::Min | Operator::Max, a, b) => sign_changes(&|x| a.eval(x) - b.eval(x)),
        Expr::Call(Function::Sqrt, inner) | Expr::Binary(Operator::RealPower, inner, _) => {
            Vec::from_iter(zero_of(inner))
        }
        _ => Vec::new(),
    }));
    kinks.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
    kinks.truncate(MAX_KINKS);
    kinks
}

/// The first of its kinks across which the expression jumps.
pub fn jump(expr: &Expr, kinks: &[f64]) -> Option<f64> {
    let has_steps = expr.nodes().iter().any(|node| matches!(node, Expr::Call(Function::Step | Function::Sign, _)));
    // Across a kink, the gap shrinks with the span.
    let gap = |x: f64, span: f64| (expr.eval(x + span * (1.0 + x.abs())) - expr.eval(x - span * (1.0 + x.abs()))).abs();
    kinks.iter().copied().find(|&x| has_steps && gap(x, 1e-12) > 0.9 * gap(x, 1e-9))
}
