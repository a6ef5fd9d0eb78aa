//! What a layer can ask of the text between its brackets.

use std::ops::RangeInclusive;

use super::layer::{Chain, Layer};
use super::limit::Width;
use crate::error::{Result, bad_input};
use crate::model::Activation;

/// Makes a layer from its arguments. Any that it does not take are refused.
pub type Build = fn(&mut dyn Arguments) -> Result<Box<dyn Layer>>;

/// A value is given as `NAME=VALUE`, or else it is the next one with no name.
pub trait Arguments {
    fn number(&mut self, name: &'static str, range: RangeInclusive<f64>) -> Result<Option<f64>>;

    fn required_number(&mut self, name: &'static str, range: RangeInclusive<f64>) -> Result<f64> {
        self.number(name, range)?.ok_or_else(|| bad_input!("it needs a number in brackets"))
    }

    fn count(&mut self, name: &'static str, range: RangeInclusive<usize>) -> Result<Option<usize>>;

    /// `NAME=true`, or the name alone. Ask for these first, or the name would be taken for a value.
    fn flag(&mut self, name: &'static str) -> Result<bool>;

    fn width(&mut self) -> Result<Option<Width>>;

    /// An expression in x.
    fn activation(&mut self) -> Result<Activation>;

    /// The next argument: a layer, or a bracketed chain.
    fn branch(&mut self) -> Result<Chain>;

    /// All the arguments that have no name, as one chain.
    fn layers(&mut self) -> Result<Chain>;

    /// The one of the run's activations that `act` stands for.
    fn swept_activation(&mut self) -> Activation;

    /// The run's σ and bias.
    fn usual_scales(&self) -> [f64; 2];
}
