//! A language model's first state: the sum of each token's embeddings. Only the rows that the tokens use are drawn.

use super::language_model::{Kind, LanguageModel, first_places};
use crate::compute::ops::constants::{Constant, Constants};
use crate::compute::ops::interface::Random;
use crate::network::state::{State, Trial};
use crate::rng::counter::Purpose;
use crate::rng::draws::Recipe;

/// Tables of standard normals, by their numbers in the counter.
#[derive(Clone, Copy)]
pub enum Table {
    Words,
    Positions,
    Types,
    UntiedHead,
}

impl Table {
    /// Some of its rows, as columns.
    pub fn drawn(self, width: usize, columns: usize) -> State {
        State::drawn(
            width,
            Random { purpose: Purpose::Embeddings, layer: self as usize, columns, recipe: Recipe::NORMAL },
        )
    }
}

pub struct Embedding {
    /// Each token's column picks its word's.
    words: Constant,
    /// What the other tables are multiplied by, for each token.
    shares: Constant,
    has_positions: bool,
    has_types: bool,
}

impl Embedding {
    /// With each token's variance.
    pub fn new(model: &LanguageModel, ids: &[usize], constants: &mut Constants) -> (Self, Vec<f64>) {
        let (has_positions, has_types) = (model.positions.is_some(), model.kind == Kind::Encoder);
        let has_word = |token: usize| Some(ids[token]) != model.pad;
        let terms = |token: usize| f64::from(has_word(token)) + f64::from(has_positions) + f64::from(has_types);
        let (share, first) = (|token: usize| terms(token).max(1.0).sqrt().recip(), first_places(ids));
        let words = constants
            .matrix(ids.len(), |word, token| f64::from(word == first[token] && has_word(token)) * share(token));
        let variances = (0..ids.len()).map(|token| terms(token) * model.std * model.std).collect();
        (Self { words, shares: constants.row(share), has_positions, has_types }, variances)
    }

    pub fn state(&self, trial: &Trial<'_>) -> State {
        let (ops, width, tokens) = (trial.ops, trial.width, self.words.rows);
        let shares = ops.constant(self.shares);
        let mut sum = Table::Words.drawn(width, tokens).times(ops.constant(self.words), 1.0, None);
        if self.has_positions {
            sum = Table::Positions.drawn(width, tokens).scaled(shares.clone(), Some(sum));
        }
        if self.has_types {
            sum = Table::Types.drawn(width, 1).times(shares, 1.0, Some(sum));
        }
        sum
    }
}
