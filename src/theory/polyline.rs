//! Activations made of straight pieces, such as a hard tanh, whose mean under a Gaussian has a closed form.
//!
//! For Y = c + s·z with z standard normal, and a piece a + b·y between z = l and z = h,
//!
//! ```text
//! E (a + bY) 1{l < z < h} = (a + bc) P(l < z < h) + bs (pdf(l) − pdf(h))
//! ```

use crate::math::quadrature::Terms;
use crate::math::sorted;
use crate::math::special::{ln_normal_density, normal_tail};
use crate::model::expr::{Expr, Operator};
use crate::model::function::Function;

/// A piece this many times narrower than the Gaussian loses too many digits to the formula's differences.
const MAX_SPREAD: f64 = 1e3;

/// An intercept and a slope.
pub type Line = [f64; 2];

pub struct Polyline {
    /// Rising.
    knots: Vec<f64>,
    /// One more than the knots.
    lines: Vec<Line>,
}

impl Polyline {
    /// `None` unless the expression is straight between its kinks. No piece of the result changes sign.
    pub fn new(expr: &Expr) -> Option<Self> {
        Self::of(expr).map(|line| line.with(&Self::straight([0.0; 2]), |own, _, _| own))
    }

    fn straight(line: Line) -> Self {
        Self { knots: Vec::new(), lines: vec![line] }
    }

    fn of(expr: &Expr) -> Option<Self> {
        let zero = Self::straight([0.0; 2]);
        let greater = |a: Line, b: Line, a_is_above: bool| if a_is_above { a } else { b };
        let scaled = |expr: &Expr, by: f64| Some(Self::of(expr)?.with(&zero, |line, _, _| line.map(|part| by * part)));
        match expr {
            Expr::X => Some(Self::straight([0.0, 1.0])),
            Expr::Constant(value) => Some(Self::straight([*value, 0.0])),
            Expr::Call(Function::Relu, inner) => Some(Self::of(inner)?.with(&zero, greater)),
            Expr::Call(Function::Abs, inner) => Some(Self::of(inner)?.with(&scaled(inner, -1.0)?, greater)),
            Expr::Call(function @ (Function::Step | Function::Sign), inner) => {
                let inner = Self::of(inner)?.with(&zero, |own, _, _| own);
                let level = |(span, line): ([f64; 2], &Line)| [function.eval(line[0] + line[1] * inside(span)), 0.0];
                Some(Self { lines: spans(&inner.knots).zip(&inner.lines).map(level).collect(), knots: inner.knots })
            }
            Expr::Binary(operator, a, b) => match (operator, &**a, &**b) {
                (Operator::Multiply, Expr::Constant(by), other) | (Operator::Multiply, other, Expr::Constant(by)) => {
                    scaled(other, *by)
                }
                (Operator::Multiply, ..) => {
                    let (a, b) = (Self::of(a)?, Self::of(b)?);
                    let is_flat = |factor: &Self| factor.lines.iter().all(|line| line[1] == 0.0);
                    (is_flat(&a) || is_flat(&b)).then(|| a.with(&b, |a, b, _| [a[0] * b[0], a[0] * b[1] + a[1] * b[0]]))
                }
                (Operator::Divide, other, Expr::Constant(by)) => scaled(other, by.recip()),
                (Operator::Max, ..) => Some(Self::of(a)?.with(&Self::of(b)?, greater)),
                (Operator::Min, ..) => {
                    Some(Self::of(a)?.with(&Self::of(b)?, |a, b, a_is_above| greater(b, a, a_is_above)))
                }
                (Operator::Add | Operator::Subtract, ..) => {
                    Some(Self::of(a)?.with(&Self::of(b)?, |a, b, _| [0, 1].map(|part| operator.eval(a[part], b[part]))))
                }
                _ => None,
            },
            _ => None,
        }
    }

    fn line_at(&self, x: f64) -> Line {
        self.lines[self.knots.partition_point(|&knot| knot < x)]
    }

    /// Combines two, piece by piece, with further knots where they cross. `combine` is told whether `self` is above.
    fn with(&self, other: &Self, combine: impl Fn(Line, Line, bool) -> Line) -> Self {
        let both = sorted(self.knots.iter().chain(&other.knots).copied());
        let gap_at = |x: f64| [0, 1].map(|part| self.line_at(x)[part] - other.line_at(x)[part]);
        let crossing = |[low, high]: [f64; 2]| {
            let [intercept, slope] = gap_at(inside([low, high]));
            Some(-intercept / slope).filter(|&x| low < x && x < high)
        };
        let knots = sorted(spans(&both).filter_map(crossing).chain(both.iter().copied()));
        let line = |x: f64| combine(self.line_at(x), other.line_at(x), gap_at(x)[0] + gap_at(x)[1] * x > 0.0);
        Self { lines: spans(&knots).map(inside).map(line).collect(), knots }
    }

    /// The knots, and the lines before, between and after them.
    pub fn into_pieces(self) -> (Vec<f64>, Vec<Line>) {
        (self.knots, self.lines)
    }

    /// Whether [`Self::mean`] keeps its digits at this spread.
    pub fn resolves(&self, spread: f64) -> bool {
        spread > 0.0 && self.knots.windows(2).all(|ends| spread <= MAX_SPREAD * (ends[1] - ends[0]))
    }

    /// E φ(centre + spread·z), with the mean of its size.
    pub fn mean(&self, centre: f64, spread: f64) -> Terms {
        let pieces = spans(&self.knots).zip(&self.lines).filter(|(_, line)| **line != [0.0; 2]);
        let of_piece = |(ends, &[intercept, slope]): ([f64; 2], &Line)| {
            let [low, high] = ends.map(|x| (x - centre) / spread);
            // From the side where both tails are small.
            let mass =
                if low > 0.0 { normal_tail(low) - normal_tail(high) } else { normal_tail(-high) - normal_tail(-low) };
            let tilt = if slope == 0.0 { 0.0 } else { ln_normal_density(low).exp() - ln_normal_density(high).exp() };
            Terms::from((intercept + slope * centre) * mass + slope * spread * tilt)
        };
        pieces.map(of_piece).sum()
    }
}

/// The stretches that some knots cut the whole line into.
fn spans(knots: &[f64]) -> impl Iterator<Item = [f64; 2]> {
    let lows = [f64::NEG_INFINITY].into_iter().chain(knots.iter().copied());
    lows.zip(knots.iter().copied().chain([f64::INFINITY])).map(Into::into)
}

/// A point well inside a stretch.
fn inside([low, high]: [f64; 2]) -> f64 {
    match (low.is_finite(), high.is_finite()) {
        (true, true) => low.midpoint(high),
        (true, false) => low + 1.0 + low.abs(),
        (false, true) => high - 1.0 - high.abs(),
        (false, false) => 0.0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::linspace;
    use crate::model::activation::Activation;
    use crate::testing::assert_close;

    #[test]
    fn means_match_a_plain_sum_and_curved_activations_are_refused() {
        let kinked = ["hardtanh", "relu6", "leaky_relu(x-2,0.1)/3", "1-abs(2-abs(3*x+1))", "x+1"];
        for name in kinked.into_iter().chain(["(x-1)*sign(x-1)", "step(2-x)*(x-2)"]) {
            let phi = Activation::built_in(name);
            let line = Polyline::new(phi.expr()).unwrap();
            for (centre, spread) in [(0.3, 1.0), (-4.0, 0.5), (5.0, 30.0)] {
                let terms = linspace(-14.0, 14.0, 1_400_001)
                    .map(|z| 2e-5 * phi.eval(centre + spread * z) * ln_normal_density(z).exp());
                let (expected, found): (Terms, _) = (terms.map(Terms::from).sum(), line.mean(centre, spread));
                assert_close(found.value, expected.value, 1e-7 * expected.size, (name, centre));
                assert_close(found.size, expected.size, 1e-7 * expected.size, (name, centre));
            }
        }
        assert!(
            ["x*abs(x)", "relu(x)^2", "max(tanh(x),0)"]
                .iter()
                .all(|name| Polyline::new(Activation::built_in(name).expr()).is_none())
        );
    }
}
