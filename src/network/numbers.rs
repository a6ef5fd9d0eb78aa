//! Numbers, counts and widths in a network's text, which may be expressions in L, N and `block`.

use super::limit::Width;
use crate::error::quoted;
use crate::message::{Message, message};
use crate::model::expr::Expr;
use crate::model::parse;
use crate::rng::counter::MAX_NEURONS;

/// So that the counter has a number for each neuron at the largest N.
const MAX_MULTIPLE: f64 = 16.0;

pub struct Variables {
    /// L.
    pub depth: usize,
    /// N, if the network is for one width alone.
    pub width: Option<usize>,
    /// Whether any number has needed it, beyond widths that are its multiples.
    pub needs_width: bool,
    /// The number of the innermost repeat, from 1.
    pub block: Option<usize>,
}

/// The text in pieces, of which each name is one.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_letter = |byte: &u8| byte.is_ascii_alphabetic() || *byte == b'_';
    let pieces = text.as_bytes().chunk_by(move |a, b| is_letter(a) == is_letter(b));
    pieces.map(|piece| std::str::from_utf8(piece).expect("pieces end at ASCII letters"))
}

/// With a name replaced. After a number, as in 4N, it is a factor.
pub fn substituted(text: &str, name: &str, value: &str) -> String {
    words(text).fold(String::new(), |so_far, word| {
        if !word.eq_ignore_ascii_case(name) {
            return so_far + word;
        }
        let is_factor = so_far.trim_end().ends_with(|letter: char| letter.is_ascii_digit() || ".)".contains(letter));
        so_far + if is_factor { "*" } else { "" } + value
    })
}

pub fn has(text: &str, name: &str) -> bool {
    words(text).any(|word| word.eq_ignore_ascii_case(name))
}

impl Variables {
    /// With L and `block` replaced.
    fn with_counts(&self, text: &str) -> Result<String, Message> {
        if words(text).any(|word| word == "l") {
            return Err(message!(
                "{} has a lower-case l, which could mean two things; write L for the depth, or block for the number of a repeat",
                quoted(text)
            ));
        }
        let with_depth = substituted(&text.replace(char::is_whitespace, " "), "L", &self.depth.to_string());
        match self.block {
            None if has(text, "block") => Err(message!(
                "{} uses the name block, which has a value only inside a repeat such as 4*(…)",
                quoted(text)
            )),
            block => Ok(substituted(&with_depth, "block", &block.unwrap_or(1).to_string())),
        }
    }

    /// With N replaced too.
    pub fn with_values(&mut self, text: &str) -> Result<String, Message> {
        self.needs_width |= has(text, "N");
        Ok(substituted(&self.with_counts(text)?, "N", &self.width.unwrap_or(1).to_string()))
    }

    /// As a function of N.
    fn expression(&mut self, text: &str) -> Result<Option<Expr>, Message> {
        Ok(parse::parse(&substituted(&self.with_counts(text)?, "n", "x"), 0).ok().filter(|_| !has(text, "x")))
    }

    pub fn number(&mut self, text: &str) -> Result<f64, Message> {
        match parse::parse(&self.with_values(text)?, 0) {
            Ok(Expr::Constant(value)) if value.is_finite() => Ok(value),
            _ => Err(message!("{} is not a finite number, or an expression in L, N and block", quoted(text))),
        }
    }

    pub fn count(&mut self, text: &str) -> Result<usize, Message> {
        let value = self.number(text)?;
        let is_count = value >= 0.0 && (value - value.round()).abs() < 1e-9;
        if is_count {
            Ok(value.round() as usize)
        } else {
            Err(message!("{} is {value}, which is not a count", quoted(text)))
        }
    }

    pub fn width(&mut self, text: &str) -> Result<Width, Message> {
        let width = match self.expression(text)? {
            Some(Expr::Constant(_)) => {
                self.count(text).ok().filter(|count| (1..=MAX_NEURONS).contains(count)).map(Width::Count)
            }
            Some(of_n) => {
                let multiple = of_n.eval(1.0);
                let is_proportional = [0.0, 3.0, 1e6].iter().all(|&n| (of_n.eval(n) - n * multiple).abs() <= 1e-9 * n);
                // Two spellings of one ratio must give one width.
                let rounded = format!("{multiple:.13e}").parse().unwrap_or(multiple);
                match is_proportional {
                    true => (multiple > 0.0 && multiple <= MAX_MULTIPLE).then_some(Width::Multiple(rounded)),
                    false => Some((self.number(text)? + 1e-9) as usize)
                        .filter(|count| (1..=MAX_NEURONS).contains(count))
                        .map(Width::Count),
                }
            }
            None => None,
        };
        width.ok_or_else(|| {
            message!("{} is not a width: give a count from 1 to {MAX_NEURONS}, or a multiple of N up to {MAX_MULTIPLE}N, such as 4N or N/2", quoted(text))
        })
    }
}
