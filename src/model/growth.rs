//! How an expression behaves as x runs to infinity, worked out on its leading term.

use std::cmp::Ordering;

use super::expr::{Expr, Operator};

/// The leading term `factor · exp(rate · x^reach) · x^degree · (ln x)^logs`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Growth {
    pub factor: f64,
    pub rate: f64,
    pub reach: f64,
    pub degree: f64,
    pub logs: f64,
    pub certainty: Certainty,
}

/// How much the leading term says, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    Exact,
    /// The expression keeps coming back to this size.
    Envelope,
    /// Leading terms cancelled, so this is only an upper bound.
    AtMost,
    Unknown,
}

pub enum Limit {
    Zero,
    Finite(f64),
    Bounded,
    Up,
    Down,
    Unsettled,
}

impl Growth {
    const UNKNOWN: Self = Self { certainty: Certainty::Unknown, ..Self::constant(1.0) };

    pub const fn constant(factor: f64) -> Self {
        Self { factor, rate: 0.0, reach: 0.0, degree: 0.0, logs: 0.0, certainty: Certainty::Exact }
    }

    /// The growth of `expr` as x runs to `direction` times infinity.
    pub fn of(expr: &Expr, direction: f64) -> Self {
        match expr {
            Expr::X => Self { degree: 1.0, ..Self::constant(direction) },
            Expr::Constant(value) => Self::constant(*value),
            Expr::Call(function, inner) => function.growth(Self::of(inner, direction)),
            Expr::Power(base, exponent) => Self::of(base, direction).power(f64::from(*exponent)),
            Expr::Binary(operator, a, b) => {
                let (left, right) = (Self::of(a, direction), Self::of(b, direction));
                match (operator, &**b) {
                    (Operator::Add, _) => left.plus(right),
                    (Operator::Subtract, _) => left.plus(right.negated()),
                    (Operator::Multiply, _) => left.times(right),
                    (Operator::Divide, _) => left.times(right.power(-1.0)),
                    (Operator::Max, _) => left.max(right),
                    (Operator::Min, _) => left.negated().max(right.negated()).negated(),
                    (Operator::RealPower, Expr::Constant(exponent)) => left.power(*exponent),
                    (Operator::RealPower, _) => right.times(left.log()).exp(),
                }
            }
        }
    }

    fn is_zero(self) -> bool {
        self.factor == 0.0
    }

    fn compare_size(self, other: Self) -> Ordering {
        let key = |g: Self| {
            let side = if g.rate == 0.0 { 0.0 } else { g.rate.signum() };
            [f64::from(!g.is_zero()), side, side * g.reach, g.rate, g.degree, g.logs]
        };
        key(self).partial_cmp(&key(other)).unwrap_or(Ordering::Equal)
    }

    pub fn is_bounded(self) -> bool {
        self.certainty != Certainty::Unknown && self.compare_size(Self::constant(1.0)).is_le()
    }

    pub fn limit(self) -> Limit {
        match (self.certainty, self.compare_size(Self::constant(1.0))) {
            (Certainty::Unknown, _) => Limit::Unsettled,
            (_, Ordering::Less) => Limit::Zero,
            (Certainty::Exact, Ordering::Equal) => Limit::Finite(self.factor),
            (_, Ordering::Equal) => Limit::Bounded,
            (Certainty::Exact, _) if self.factor > 0.0 => Limit::Up,
            (Certainty::Exact, _) => Limit::Down,
            _ => Limit::Unsettled,
        }
    }

    fn at_best(self, certainty: Certainty) -> Self {
        Self { certainty: self.certainty.max(certainty), ..self }
    }

    pub fn oscillating(self) -> Self {
        self.at_best(Certainty::Envelope)
    }

    pub fn bound(self) -> Self {
        self.at_best(Certainty::AtMost)
    }

    pub fn negated(self) -> Self {
        Self { factor: -self.factor, ..self }
    }

    pub fn abs(self) -> Self {
        Self { factor: self.factor.abs(), ..self }
    }

    /// Whichever is larger in size.
    pub fn larger(self, other: Self) -> Self {
        let sum = self.abs().plus(other.abs());
        // A bound on one side adds nothing to the size that the other is known to reach.
        let reached = |side: Self| side.certainty <= Certainty::Envelope && side.compare_size(sum).is_eq();
        let settled = sum.certainty == Certainty::AtMost && (reached(self) || reached(other));
        if settled { Self { certainty: Certainty::Envelope, ..sum } } else { sum }
    }

    fn plus(self, other: Self) -> Self {
        if self.certainty.max(other.certainty) == Certainty::Unknown {
            return Self::UNKNOWN;
        }
        let (big, small) = if self.compare_size(other).is_ge() { (self, other) } else { (other, self) };
        let sum = big.factor + small.factor;
        if small.is_zero() || big.compare_size(small).is_gt() {
            // A bound says nothing of what remains beneath it.
            big
        } else if sum.abs() <= 1e-12 * big.factor.abs() {
            big.bound()
        } else {
            Self { factor: sum, ..big }.at_best(small.certainty)
        }
    }

    pub fn times(self, other: Self) -> Self {
        if self.is_zero() || other.is_zero() {
            return Self::constant(0.0);
        }
        let (fast, slow) = if self.reach >= other.reach { (self, other) } else { (other, self) };
        let rate = if fast.reach == slow.reach { fast.rate + slow.rate } else { fast.rate };
        let reach = if rate == 0.0 { 0.0 } else { fast.reach };
        // Past exp(cx), an exponent's dropped terms can outgrow any power.
        let lost = rate == 0.0 && fast.reach > 1.0;
        let (degree, logs) = (self.degree + other.degree, self.logs + other.logs);
        Self { factor: self.factor * other.factor, rate, reach, degree, logs, certainty: self.certainty }
            .at_best(if lost { Certainty::Unknown } else { other.certainty })
    }

    pub fn power(self, exponent: f64) -> Self {
        if exponent < 0.0 && (self.is_zero() || self.certainty != Certainty::Exact) {
            return Self::UNKNOWN;
        }
        let base = if exponent.fract() == 0.0 { self.factor } else { self.factor.abs() };
        let [rate, degree, logs] = [self.rate, self.degree, self.logs].map(|part| part * exponent);
        Self { factor: base.powf(exponent), rate, degree, logs, ..self }
    }

    pub fn max(self, other: Self) -> Self {
        let difference = self.plus(other.negated());
        match difference.certainty {
            Certainty::Exact if difference.factor > 0.0 => self,
            Certainty::Exact => other,
            _ if self == other => self,
            // An envelope has no sign, so the larger size may belong to the side that never wins.
            certainty => self.larger(other).at_best(certainty).bound(),
        }
    }

    pub fn exp(self) -> Self {
        match self.limit() {
            Limit::Zero => Self::constant(1.0),
            Limit::Finite(value) => Self::constant(value.exp()),
            Limit::Bounded => Self::constant(1.0).oscillating(),
            Limit::Unsettled => Self::UNKNOWN,
            _ if self.rate > 0.0 => Self { rate: self.factor.signum(), reach: f64::MAX, ..Self::constant(1.0) },
            _ if self.degree > 0.0 => {
                // A logarithm in the exponent tips it past the plain power, or short of it.
                let reach = self.degree + 1e-9 * self.logs;
                Self { rate: self.factor, reach, ..Self::constant(1.0) }
            }
            _ if self.logs == 1.0 => Self { degree: self.factor, ..Self::constant(1.0) },
            _ => Self::UNKNOWN,
        }
    }

    pub fn log(self) -> Self {
        if self.certainty != Certainty::Exact || self.is_zero() || self.reach == f64::MAX {
            Self::UNKNOWN
        } else if self.rate != 0.0 {
            Self { degree: self.reach, ..Self::constant(self.rate) }
        } else if self.degree != 0.0 {
            Self { logs: 1.0, ..Self::constant(self.degree) }
        } else if self.logs != 0.0 {
            Self::UNKNOWN
        } else if self.factor == 1.0 {
            self.bound()
        } else {
            Self::constant(self.factor.ln())
        }
    }

    /// The tail of a quantity that grows like this in a Gaussian variable.
    pub fn tail_class(self) -> TailClass {
        if self.is_bounded() {
            TailClass::Bounded
        } else if self.certainty > Certainty::Envelope || (self.rate == 0.0 && self.degree == 0.0) {
            TailClass::Unknown
        } else if self.rate > 0.0 {
            TailClass::Heavier
        } else {
            TailClass::Weibull(2.0 / self.degree)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TailClass {
    Bounded,
    /// −ln P(|V| > t) grows as t to this order.
    Weibull(f64),
    /// Heavier than any Weibull tail.
    Heavier,
    Unknown,
}

impl TailClass {
    pub fn order(self) -> Option<f64> {
        match self {
            Self::Weibull(order) => Some(order),
            _ => None,
        }
    }

    /// The α of the Orlicz norm that measures this class. Bounded variables are sub-Gaussian.
    pub fn orlicz_order(self) -> Option<f64> {
        if self == Self::Bounded { Some(2.0) } else { self.order() }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Bounded => "bounded",
            Self::Weibull(2.0) => "sub-Gaussian",
            Self::Weibull(1.0) => "sub-exponential",
            Self::Weibull(_) => "sub-Weibull",
            Self::Heavier => "heavier",
            Self::Unknown => "unknown",
        }
    }
}
