//! The expression tree, with its f64 and WGSL forms. Typed text ends at the parser.

use std::fmt::Write;

use super::function::Function;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
    /// A power of a base that is not negative.
    RealPower,
}

impl Operator {
    pub fn eval(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Min | Self::Max if a.is_nan() || b.is_nan() => f64::NAN,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::RealPower => a.powf(b),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    X,
    Constant(f64),
    Call(Function, Box<Expr>),
    /// A whole power, of 2 or more.
    Power(Box<Expr>, u32),
    Binary(Operator, Box<Expr>, Box<Expr>),
}

/// φ(x) = `right`·xᵈ for x > 0 and `left`·|x|ᵈ for x < 0. Exact laws exist for these.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Homogeneous {
    pub degree: f64,
    pub right: f64,
    pub left: f64,
}

impl Expr {
    pub fn call(function: Function, argument: Self) -> Self {
        match argument {
            Self::Constant(value) => Self::Constant(function.eval(value)),
            _ => Self::Call(function, Box::new(argument)),
        }
    }

    pub fn binary(operator: Operator, a: Self, b: Self) -> Self {
        match (&a, &b) {
            (&Self::Constant(a), &Self::Constant(b)) => Self::Constant(operator.eval(a, b)),
            _ => Self::Binary(operator, Box::new(a), Box::new(b)),
        }
    }

    pub fn power(base: Self, exponent: i32) -> Self {
        match (base, exponent) {
            (Self::Constant(value), _) => Self::Constant(value.powi(exponent)),
            (_, 0) => Self::Constant(1.0),
            (base, 1) => base,
            (base, ..0) => Self::binary(Operator::Divide, Self::Constant(1.0), Self::power(base, -exponent)),
            (base, _) => Self::Power(Box::new(base), exponent.unsigned_abs()),
        }
    }

    pub fn eval(&self, x: f64) -> f64 {
        match self {
            Self::X => x,
            Self::Constant(value) => *value,
            Self::Call(function, argument) => function.eval(argument.eval(x)),
            Self::Power(base, exponent) => base.eval(x).powi(*exponent as i32),
            Self::Binary(operator, a, b) => operator.eval(a.eval(x), b.eval(x)),
        }
    }

    /// This node and all below it, children first.
    pub fn nodes(&self) -> Vec<&Self> {
        let mut nodes = match self {
            Self::X | Self::Constant(_) => Vec::new(),
            Self::Call(_, inner) | Self::Power(inner, _) => inner.nodes(),
            Self::Binary(_, a, b) => [a.nodes(), b.nodes()].concat(),
        };
        nodes.push(self);
        nodes
    }

    pub fn homogeneous(&self) -> Option<Homogeneous> {
        let degree = self.degree().filter(|&degree| degree > 0.0)?;
        Some(Homogeneous { degree, right: self.eval(1.0), left: self.eval(-1.0) })
    }

    /// The same form with degree 0, for an expression such as a step that has one value on each side of zero.
    pub fn two_valued(&self) -> Option<Homogeneous> {
        (self.degree()? == 0.0).then(|| Homogeneous { degree: 0.0, right: self.eval(1.0), left: self.eval(-1.0) })
    }

    /// The d with φ(cx) = cᵈφ(x) for all c > 0, where the form of the tree shows one.
    fn degree(&self) -> Option<f64> {
        let zero = Self::Constant(0.0);
        match self {
            Self::X => Some(1.0),
            Self::Constant(_) => Some(0.0),
            Self::Call(Function::Relu | Function::Abs, inner) => inner.degree(),
            Self::Call(Function::Sqrt, inner) => Some(0.5 * inner.degree()?),
            Self::Call(Function::Step | Function::Sign, inner) => inner.degree().map(|_| 0.0),
            Self::Call(..) => None,
            Self::Power(base, exponent) => Some(base.degree()? * f64::from(*exponent)),
            Self::Binary(operator, a, b) => match (operator, &**b) {
                (Operator::Multiply, _) => Some(a.degree()? + b.degree()?),
                (Operator::Divide, _) => Some(a.degree()? - b.degree()?),
                (Operator::RealPower, Self::Constant(exponent)) => Some(a.degree()? * exponent),
                (Operator::RealPower, _) => None,
                _ if **a == zero => b.degree(),
                _ => a.degree().filter(|&degree| **b == zero || b.degree() == Some(degree)),
            },
        }
    }

    /// A WGSL function `name(x: f32) -> f32` that computes this.
    pub fn wgsl(&self, name: &str) -> String {
        let mut steps = Vec::new();
        let result = self.emit(&mut steps);
        let mut source = format!("fn {name}(x: f32) -> f32 {{\n");
        for (index, step) in steps.iter().enumerate() {
            let _ = writeln!(source, "    let v{index} = {step};");
        }
        source + &format!("    return {result};\n}}\n")
    }

    /// Appends the steps that compute this node, and names its value.
    fn emit(&self, steps: &mut Vec<String>) -> String {
        let step = match self {
            Self::X => return "x".into(),
            Self::Constant(value) => wgsl_float(*value as f32),
            Self::Call(function, argument) => format!("fn_{}({})", function.name(), argument.emit(steps)),
            Self::Power(base, exponent) => {
                let base = base.emit(steps);
                let mut value = base.clone();
                for bit in (0..exponent.ilog2()).rev() {
                    let odd = if exponent >> bit & 1 == 1 { format!(" * {base}") } else { String::new() };
                    steps.push(format!("{value} * {value}{odd}"));
                    value = format!("v{}", steps.len() - 1);
                }
                return value;
            }
            Self::Binary(operator, a, b) => {
                let (a, b) = (a.emit(steps), b.emit(steps));
                match operator {
                    Operator::Add => format!("{a} + {b}"),
                    Operator::Subtract => format!("{a} - {b}"),
                    Operator::Multiply => format!("{a} * {b}"),
                    Operator::Divide => format!("quotient({a}, {b})"),
                    Operator::Min => format!("min({a}, {b})"),
                    Operator::Max => format!("max({a}, {b})"),
                    Operator::RealPower => format!("real_power({a}, {b})"),
                }
            }
        };
        steps.push(step);
        format!("v{}", steps.len() - 1)
    }
}

/// A WGSL literal with exactly this finite value.
pub fn wgsl_float(value: f32) -> String {
    format!("{value:e}f")
}
