//! A language model's first state: the sum of each token's embeddings. Only the rows that the tokens use are drawn.

use super::language_model::{Kind, LanguageModel};
use super::words::{Places, WordSums, Words};
use crate::compute::ops::constants::{Constant, Constants};
use crate::compute::ops::interface::{Matrix, Random};
use crate::error::Result;
use crate::network::reading::Reading;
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

/// The gradient in a table of words, with each word's at its first token. Times the unit, it is the true one.
pub struct TableGradient {
    pub values: Matrix,
    pub unit: f64,
}

pub struct Embedding {
    words: usize,
    places: Places,
    sums: WordSums,
    /// What the tables of words, of positions and of types are multiplied by for each token, where there are such.
    word_shares: Constant,
    position_shares: Option<[Constant; 2]>,
    type_shares: Option<Constant>,
    /// From the state's gradient to that in one unit, which is this over the root of the width.
    to_one_unit: (Constant, f64),
    word_scale: f64,
}

impl Embedding {
    /// With each token's variance.
    pub fn new(model: &LanguageModel, ids: &[usize], constants: &mut Constants) -> (Self, Vec<f64>) {
        let (words, word_scale) = (Words::new(ids, model.pad), model.embedding_scale.unwrap_or(1.0));
        let is_word = |token: usize| words.numbers[token].is_some();
        let has_position =
            |token: usize| f64::from(model.positions.is_some() && (is_word(token) || !model.pad_has_no_position));
        let has_types = model.kind == Kind::Encoder;
        let terms = |token: usize| {
            f64::from(is_word(token)) * word_scale * word_scale + has_position(token) + f64::from(has_types)
        };
        let variances = Vec::from_iter((0..ids.len()).map(|token| terms(token) * model.std * model.std));
        let unit = |token: usize| if variances[token] > 0.0 { variances[token].sqrt() } else { 1.0 };
        let (share, least) =
            (|token: usize| model.std / unit(token), (0..ids.len()).map(unit).fold(f64::MAX, f64::min));
        let embedding = Self {
            words: words.count.max(1),
            places: Places::new(constants, |token| words.numbers[token]),
            sums: WordSums::new(&words, constants),
            word_shares: constants.row(|token| word_scale * share(token)),
            position_shares: model
                .positions
                .map(|_| [constants.row(|token| has_position(token) * share(token)), constants.row(has_position)]),
            type_shares: has_types.then(|| constants.row(share)),
            to_one_unit: (constants.row(|token| least / unit(token)), least.recip()),
            word_scale,
        };
        (embedding, variances)
    }

    pub fn state(&self, trial: &Trial<'_>) -> Result<State> {
        let (ops, width) = (trial.ops, trial.width);
        let picked = self.places.rows_of(&Table::Words.drawn(self.words, width).values(trial)?, None, ops)?;
        let mut sum = State::whole(picked).scaled(ops.constant(self.word_shares), None);
        if let Some([shares, _]) = self.position_shares {
            sum = Table::Positions.drawn(width, shares.columns).scaled(ops.constant(shares), Some(sum));
        }
        if let Some(shares) = self.type_shares {
            sum = Table::Types.drawn(width, 1).times(ops.constant(shares), 1.0, Some(sum));
        }
        Ok(sum)
    }

    /// Notes the gradient in each table, from that in the state. `as_head` is that in the words' table as a tied head.
    pub fn note_gradients(&self, gradient: &State, as_head: Option<TableGradient>, trial: &Trial<'_>) -> Result<()> {
        let (ops, (row, unit)) = (trial.ops, self.to_one_unit);
        let (gradient, unit) =
            (gradient.scaled(ops.constant(row), None).values(trial)?, unit / (trial.width as f64).sqrt());
        let note = |values: &Matrix, unit: f64| {
            ops.column_sums(values, Some(values), 1.0, None)
                .map(|squares| trial.note(Reading::OuterGradient { unit }, squares))
        };
        let in_words = self.sums.of(gradient.clone(), ops)?;
        note(&in_words, unit * self.word_scale)?;
        if let Some(as_head) = as_head {
            let unit = as_head.unit * unit * self.word_scale;
            trial.note(Reading::TiedGradients { unit }, ops.column_sums(&as_head.values, Some(&in_words), 1.0, None)?);
        }
        if let Some([_, has_position]) = self.position_shares {
            note(&ops.multiply(&gradient, &ops.constant(has_position), None)?, unit)?;
        }
        if self.type_shares.is_some() {
            note(&ops.product(&gradient, &ops.transposed(&ops.constant(trial.ones)), 1.0, None)?, unit)?;
        }
        Ok(())
    }
}
