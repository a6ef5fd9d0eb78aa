//! The parser for activations.
//!
//! ```text
//! sum     = product { ("+" | "-") product }
//! product = signed { ("*" | "/") signed }
//! signed  = ("+" | "-") signed | atom [ ("^" | "**") signed ]
//! atom    = number | "x" | "pi" | "e" | name [ "(" sum { "," sum } ")" ] | "(" sum ")"
//! ```
//!
//! So `-x^2` is −(x²) and `2^3^2` is 2⁹. A function's bare name applies it to `x`.

use super::expr::{Expr, Operator};
use super::function::Function;
use super::other_names;
use crate::error::{Error, Result, bad_input, quoted, require, suggestion};

const MAX_LENGTH: usize = 500;
const MAX_NESTING: usize = 32;
const MAX_NODES: usize = 500;
const MAX_EXPONENT: f64 = 16.0;
const DEFAULT_LEAK: f64 = 0.01;
/// From Klambauer et al., *Self-Normalizing Neural Networks* (2017).
const SELU_SCALE: f64 = 1.050_700_987_355_480_5;
const SELU_ALPHA: f64 = 1.673_263_242_354_377_2;
/// The names that stand for an expression in other functions.
const COMPOUNDS: [&str; 8] = ["min", "max", "leaky_relu", "cos", "mish", "selu", "hardtanh", "relu6"];

/// The expression that starts after `skipped` letters of the text.
pub fn parse(text: &str, skipped: usize) -> Result<Expr> {
    let letters: Vec<char> = text.chars().map(|letter| letter.to_ascii_lowercase()).collect();
    require!(letters.len() <= MAX_LENGTH, "activation {} is longer than {MAX_LENGTH} characters", quoted(text));
    let mut parser = Parser { text, letters, at: skipped, nesting: 0 };
    let expr = parser.sum()?;
    match parser.peek() {
        None => Ok(expr),
        Some(letter) if letter.is_alphanumeric() || letter == '(' => {
            Err(parser.error("expected an operator such as *"))
        }
        Some(',') => Err(parser.error("unexpected ',' (give each activation by itself)")),
        Some(letter) => Err(parser.error(&format!("unexpected {}", quoted(&letter.to_string())))),
    }
}

struct Parser<'a> {
    text: &'a str,
    letters: Vec<char>,
    at: usize,
    nesting: usize,
}

impl Parser<'_> {
    fn error(&self, problem: &str) -> Error {
        bad_input!("activation {}, column {}: {problem}", quoted(self.text), self.at + 1)
    }

    fn error_at(&mut self, at: usize, problem: &str) -> Error {
        self.at = at;
        self.error(problem)
    }

    fn peek(&mut self) -> Option<char> {
        self.take_while(|letter| letter == ' ');
        self.letters.get(self.at).copied()
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> String {
        let taken: String = self.letters[self.at..].iter().take_while(|&&letter| wanted(letter)).collect();
        self.at += taken.len();
        taken
    }

    fn eat(&mut self, token: &str) -> bool {
        self.peek();
        let found = self.letters[self.at..].iter().copied().take(token.len()).eq(token.chars());
        self.at += if found { token.len() } else { 0 };
        found
    }

    fn chain(&mut self, operators: [(&str, Operator); 2], next: fn(&mut Self) -> Result<Expr>) -> Result<Expr> {
        let mut left = next(self)?;
        while let Some((_, operator)) = operators.into_iter().find(|(token, _)| self.eat(token)) {
            left = Expr::binary(operator, left, next(self)?);
        }
        Ok(left)
    }

    fn sum(&mut self) -> Result<Expr> {
        self.chain([("+", Operator::Add), ("-", Operator::Subtract)], Self::product)
    }

    fn product(&mut self) -> Result<Expr> {
        self.chain([("*", Operator::Multiply), ("/", Operator::Divide)], Self::signed)
    }

    fn signed(&mut self) -> Result<Expr> {
        if self.nesting > MAX_NESTING {
            return Err(self.error(&format!("nested more than {MAX_NESTING} deep")));
        }
        self.nesting += 1;
        let expr = if self.eat("-") {
            Expr::binary(Operator::Multiply, Expr::Constant(-1.0), self.signed()?)
        } else if self.eat("+") {
            self.signed()?
        } else {
            self.power()?
        };
        self.nesting -= 1;
        Ok(expr)
    }

    fn power(&mut self) -> Result<Expr> {
        let base = self.atom()?;
        if !(self.eat("^") || self.eat("**")) {
            return Ok(base);
        }
        let start = self.at;
        match (base, self.signed()?) {
            (Expr::Constant(base), Expr::Constant(exponent)) => Ok(Expr::Constant(base.powf(exponent))),
            (_, Expr::Constant(exponent)) if exponent.abs() > MAX_EXPONENT => {
                Err(self.error_at(start, &format!("powers go up to {MAX_EXPONENT}")))
            }
            (base, Expr::Constant(exponent)) if exponent.fract() == 0.0 => Ok(Expr::power(base, exponent as i32)),
            (base, exponent) => Ok(Expr::binary(Operator::RealPower, base, exponent)),
        }
    }

    fn atom(&mut self) -> Result<Expr> {
        match self.peek() {
            Some('0'..='9' | '.') => self.number(),
            Some('a'..='z') => self.named(),
            _ if self.eat("(") => {
                let inner = self.sum()?;
                self.close().map(|()| inner)
            }
            _ => Err(self.error("expected a number, x, a function or (")),
        }
    }

    fn close(&mut self) -> Result<()> {
        if self.eat(")") { Ok(()) } else { Err(self.error("expected )")) }
    }

    fn number(&mut self) -> Result<Expr> {
        let start = self.at;
        let mut digits = self.take_while(|letter| letter.is_ascii_digit() || letter == '.');
        if let ['e', '0'..='9', ..] | ['e', '+' | '-', '0'..='9', ..] = self.letters[self.at..] {
            digits.extend(&self.letters[self.at..self.at + 2]);
            self.at += 2;
            digits += &self.take_while(|letter| letter.is_ascii_digit());
        }
        digits.parse().map(Expr::Constant).map_err(|_| self.error_at(start, "not a number"))
    }

    fn named(&mut self) -> Result<Expr> {
        let start = self.at;
        let name = self.take_while(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        let name = match name.as_str() {
            "x" | "linear" | "identity" => return Ok(Expr::X),
            "pi" => return Ok(Expr::Constant(std::f64::consts::PI)),
            "e" => return Ok(Expr::Constant(std::f64::consts::E)),
            "ln" => "log",
            "swish" => "silu",
            "arctan" => "atan",
            "heaviside" => "step",
            "hard_tanh" => "hardtanh",
            "leakyrelu" | "leaky" => "leaky_relu",
            other => other,
        };
        let function = Function::ALL.into_iter().find(|function| function.name() == name);
        if function.is_none() && !COMPOUNDS.contains(&name) {
            let known = Function::ALL.map(Function::name).into_iter().chain(COMPOUNDS);
            let hint = other_names::advice(name).unwrap_or_else(|| suggestion(name, known));
            return Err(self.error_at(start, &format!("unknown name {}{hint}", quoted(name))));
        }
        let arguments = self.arguments()?;
        let expr = match (function, name, &arguments[..]) {
            (Some(function), _, [argument]) => Expr::call(function, argument.clone()),
            (_, "cos", [angle]) => {
                let quarter_turn = Expr::Constant(std::f64::consts::FRAC_PI_2);
                Expr::call(Function::Sin, Expr::binary(Operator::Add, angle.clone(), quarter_turn))
            }
            (_, "mish", [x]) => x.clone() * Expr::call(Function::Tanh, Expr::call(Function::Softplus, x.clone())),
            (_, "selu", [x]) => selu(x),
            (_, "hardtanh", [x]) => Expr::binary(Operator::Max, at_most(x.clone(), 1.0), Expr::Constant(-1.0)),
            (_, "relu6", [x]) => at_most(Expr::call(Function::Relu, x.clone()), 6.0),
            (_, "min", [a, b]) => Expr::binary(Operator::Min, a.clone(), b.clone()),
            (_, "max", [a, b]) => Expr::binary(Operator::Max, a.clone(), b.clone()),
            (_, "leaky_relu", [Expr::Constant(slope)]) => leaky_relu(&Expr::X, *slope),
            (_, "leaky_relu", [argument]) => leaky_relu(argument, DEFAULT_LEAK),
            (_, "leaky_relu", [argument, Expr::Constant(slope)]) => leaky_relu(argument, *slope),
            (_, "leaky_relu", _) => return Err(self.error_at(start, "write leaky_relu(SLOPE) or leaky_relu(x, SLOPE)")),
            (_, "min" | "max", _) => return Err(self.error_at(start, &format!("{name} takes two arguments"))),
            _ => return Err(self.error_at(start, &format!("{name} takes one argument"))),
        };
        // Leaky ReLU repeats its argument, so nesting it doubles the tree each time.
        if expr.nodes().len() > MAX_NODES {
            return Err(self.error_at(start, &format!("expands to more than {MAX_NODES} operations")));
        }
        Ok(expr)
    }

    fn arguments(&mut self) -> Result<Vec<Expr>> {
        if !self.eat("(") {
            return Ok(vec![Expr::X]);
        }
        let mut arguments = vec![self.sum()?];
        while self.eat(",") {
            arguments.push(self.sum()?);
        }
        self.close().map(|()| arguments)
    }
}

fn leaky_relu(argument: &Expr, slope: f64) -> Expr {
    let leaked = Expr::binary(Operator::Multiply, Expr::Constant(slope), argument.clone());
    Expr::binary(if slope <= 1.0 { Operator::Max } else { Operator::Min }, argument.clone(), leaked)
}

fn at_most(argument: Expr, ceiling: f64) -> Expr {
    Expr::binary(Operator::Min, argument, Expr::Constant(ceiling))
}

fn selu(x: &Expr) -> Expr {
    let below_zero = Expr::Constant(SELU_ALPHA) * Expr::call(Function::Elu, at_most(x.clone(), 0.0));
    Expr::Constant(SELU_SCALE) * (Expr::call(Function::Relu, x.clone()) + below_zero)
}
