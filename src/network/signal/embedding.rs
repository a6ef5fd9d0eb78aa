//! A language model's first state: the sum of each token's embeddings. Only the rows that the tokens use are drawn.

use super::language_model::{Kind, LanguageModel, Words};
use crate::compute::ops::constants::{Constant, Constants};
use crate::compute::ops::interface::Random;
use crate::error::Result;
use crate::network::state::{State, Trial};
use crate::rng::counter::Purpose;

/// Tables of standard normals, by their numbers in the counter.
#[derive(Clone, Copy)]
pub enum Table {
    Words,
    Positions,
    Types,
    UntiedHead,
}

impl Table {
    /// Tables of words are drawn with a row for each word, and the others with a column for each token.
    pub fn drawn(self, width: usize, columns: usize) -> State {
        State::drawn(width, Random::normal(Purpose::Embeddings, self as usize, columns))
    }
}

pub struct Embedding {
    words: usize,
    /// For each token, its word's number and what that word's row is multiplied by.
    places: Constant,
    word_shares: Constant,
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
        let (share, words) = (|token: usize| terms(token).max(1.0).sqrt().recip(), Words::new(ids, model.pad));
        let embedding = Self {
            words: words.count.max(1),
            places: constants.row(|token| words.numbers[token].unwrap_or(0) as f64),
            word_shares: constants.row(|token| f64::from(has_word(token)) * share(token)),
            shares: constants.row(share),
            has_positions,
            has_types,
        };
        (embedding, (0..ids.len()).map(|token| terms(token) * model.std * model.std).collect())
    }

    pub fn state(&self, trial: &Trial<'_>) -> Result<State> {
        let (ops, width, shares) = (trial.ops, trial.width, trial.ops.constant(self.shares));
        let picked =
            ops.pick_rows(&Table::Words.drawn(self.words, width).values(trial)?, &ops.constant(self.places))?;
        let mut sum = State::whole(picked).scaled(ops.constant(self.word_shares), None);
        if self.has_positions {
            sum = Table::Positions.drawn(width, shares.columns).scaled(shares.clone(), Some(sum));
        }
        if self.has_types {
            sum = Table::Types.drawn(width, 1).times(shares, 1.0, Some(sum));
        }
        Ok(sum)
    }
}
