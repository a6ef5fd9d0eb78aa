//! Derivatives of expressions, with the arithmetic that builds them. Zeros and ones drop out as it goes.

use std::f64::consts::FRAC_PI_2;
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::expr::Expr::{self, Constant};
use super::expr::Operator;
use super::function::Function;

impl Expr {
    /// The derivative away from kinks and jumps.
    pub fn derivative(&self) -> Self {
        match self {
            Self::X => Constant(1.0),
            Constant(_) => Constant(0.0),
            Self::Call(function, inner) => match (function, &**inner) {
                // This is the cosine. A second quarter turn would round a small angle away.
                (Function::Sin, Self::Binary(Operator::Add, angle, turn)) if **turn == Constant(FRAC_PI_2) => {
                    -Self::call(Function::Sin, (**angle).clone()) * angle.derivative()
                }
                _ => function.derivative_at(inner) * inner.derivative(),
            },
            Self::Power(base, exponent) => {
                Constant(f64::from(*exponent)) * Self::power((**base).clone(), *exponent as i32 - 1) * base.derivative()
            }
            Self::Binary(operator, a, b) => of_binary(*operator, (**a).clone(), (**b).clone()),
        }
    }
}

fn of_binary(operator: Operator, a: Expr, b: Expr) -> Expr {
    let (da, db) = (a.derivative(), b.derivative());
    match operator {
        Operator::Add => da + db,
        Operator::Subtract => da - db,
        Operator::Multiply => da * b + a * db,
        Operator::Divide => (da - a / b.clone() * db) / b,
        Operator::Min | Operator::Max => {
            let a_wins = Expr::call(Function::Step, if operator == Operator::Max { a - b } else { b - a });
            a_wins.clone() * da + (Constant(1.0) - a_wins) * db
        }
        Operator::RealPower => {
            let power = |exponent: Expr| Expr::binary(Operator::RealPower, a.clone(), exponent);
            let by_base = b.clone() * power(b.clone() - Constant(1.0)) * da;
            by_base + power(b) * Expr::call(Function::Log, a) * db
        }
    }
}

impl Add for Expr {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        match (self, other) {
            (Constant(0.0), rest) | (rest, Constant(0.0)) => rest,
            (a, b) => Self::binary(Operator::Add, a, b),
        }
    }
}

impl Sub for Expr {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        if other == Constant(0.0) { self } else { Self::binary(Operator::Subtract, self, other) }
    }
}

impl Mul for Expr {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        match (self, other) {
            (Constant(0.0), _) | (_, Constant(0.0)) => Constant(0.0),
            (Constant(1.0), rest) | (rest, Constant(1.0)) => rest,
            (a, b) => Self::binary(Operator::Multiply, a, b),
        }
    }
}

impl Div for Expr {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        if self == Constant(0.0) { self } else { Self::binary(Operator::Divide, self, other) }
    }
}

impl Neg for Expr {
    type Output = Self;

    fn neg(self) -> Self {
        Constant(-1.0) * self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::activation::Activation;
    use crate::testing::assert_close;

    #[test]
    fn derivatives_match_central_differences() {
        let of_functions = Function::ALL.map(|function| format!("{}(1.3+sin(2*x))", function.name()));
        let others = ["mish", "selu", "elu", "hardtanh", "relu6", "leaky_relu(0.2)", "abs", "cos", "x^5", "x*step(x)"];
        let compound = ["abs(x)^1.5", "(1+x^2)^sin(x)", "x/(1+abs(x))", "2^x", "min(x^2,exp(x))", "-gelu(-x)-silu"];
        for name in of_functions.iter().map(String::as_str).chain(others).chain(compound) {
            let phi = Activation::built_in(name);
            let slope = phi.expr().derivative();
            for x in [-7.1, -1.9, -0.4, 0.3, 0.8, 2.2, 6.7] {
                let expected = (phi.eval(x + 1e-5) - phi.eval(x - 1e-5)) / 2e-5;
                assert_close(slope.eval(x), expected, 1e-7 * (1.0 + expected.abs()), (name, x));
            }
        }
    }
}
