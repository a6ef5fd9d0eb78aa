//! What a sweep can vary, and the results grouped by it.

use crate::math::sorted;
use crate::report::plot::{typeset, typeset_number};
use crate::report::summary::Printed;
use crate::results::RidgeResult;
use Parameter::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Parameter {
    Dim,
    Train,
    Features,
    Theta,
    Alpha,
    Lambda,
    Flip,
    InputNoise,
    Teacher,
    Activation,
}

/// Those that make a setting, within which activations and models are compared.
pub const OF_A_SETTING: [Parameter; 9] = [Dim, Train, Features, Theta, Alpha, Lambda, Flip, InputNoise, Teacher];

#[derive(PartialEq)]
pub enum Value<'a> {
    Count(usize),
    Number(Option<f64>),
    Name(Option<&'a str>),
}

impl Printed for Value<'_> {
    fn printed(&self) -> String {
        match self {
            Self::Count(count) => count.printed(),
            Self::Number(number) => number.printed(),
            Self::Name(name) => name.printed(),
        }
    }
}

impl Parameter {
    pub fn symbol(self) -> &'static str {
        match self {
            Dim => "n",
            Train => "m",
            Features => "k",
            Theta => "θ",
            Alpha => "α",
            Lambda => "λ",
            Flip => "flip",
            InputNoise => "noise",
            Teacher => "teacher",
            Activation => "σ",
        }
    }

    pub fn of(self, result: &RidgeResult) -> Value<'_> {
        match self {
            Dim => Value::Count(result.n),
            Train => Value::Count(result.m),
            Features => Value::Count(result.k),
            Theta => Value::Number(result.theta),
            Alpha => Value::Number(result.alpha),
            Lambda => Value::Number(Some(result.lambda)),
            Flip => Value::Number(result.flip),
            InputNoise => Value::Number(result.input_noise),
            Teacher => Value::Name(result.teacher.as_deref()),
            Activation => Value::Name(Some(&result.activation)),
        }
    }

    pub fn number(self, result: &RidgeResult) -> Option<f64> {
        match self.of(result) {
            Value::Count(count) => Some(count as f64),
            Value::Number(number) => number,
            Value::Name(_) => None,
        }
    }

    /// Its distinct numbers, rising.
    pub fn values(self, results: &[&RidgeResult]) -> Vec<f64> {
        sorted(results.iter().filter_map(|result| self.number(result)))
    }

    pub fn varies(self, results: &[RidgeResult]) -> bool {
        results.iter().any(|result| self.of(result) != self.of(&results[0]))
    }
}

/// Such as "n = 400, teacher = ReLU", for a figure.
pub fn describe(result: &RidgeResult, parameters: &[Parameter]) -> String {
    let value = |parameter: Parameter| match parameter.of(result) {
        Value::Name(name) => name.map(typeset),
        _ => parameter.number(result).map(typeset_number),
    };
    let parts =
        parameters.iter().filter_map(|&parameter| Some(format!("{} = {}", parameter.symbol(), value(parameter)?)));
    parts.collect::<Vec<_>>().join(", ")
}

/// The results split by the values of some parameters, in order of first appearance, into `most` groups at most.
pub fn group<'a>(results: &[&'a RidgeResult], parameters: &[Parameter], most: usize) -> Vec<Vec<&'a RidgeResult>> {
    let mut groups: Vec<Vec<&RidgeResult>> = Vec::new();
    for &result in results {
        match groups.iter().position(|group| parameters.iter().all(|by| by.of(group[0]) == by.of(result))) {
            Some(at) => groups[at].push(result),
            None if groups.len() < most => groups.push(vec![result]),
            None => {}
        }
    }
    groups
}
