//! A decoder's head: the logits E h, and the cross-entropy of each next token.
//!
//! The rows of E for the words in the sequence are drawn whole, since they are the targets, and if E is tied they have
//! been seen as embeddings. All its other rows meet nothing but h, and are one dense layer. With probabilities p and
//! targets y, the gradient in h is Eᵀ(p − y).

use super::embedding::Table;
use super::language_model::{LanguageModel, Words};
use crate::compute::ops::constants::{Constant, Map};
use crate::compute::ops::interface::Matrix;
use crate::error::Result;
use crate::math::largest;
use crate::network::layer::{Forward, Layer};
use crate::network::layers::dense::{Dense, Weights};
use crate::network::limit::Limit;
use crate::network::planner::Planner;
use crate::network::reading::Reading;
use crate::network::state::{State, Trial};
use crate::network::weight_gradients::Ignored;

pub struct Head {
    table: Table,
    /// How many are in the sequence, apart from a tied pad.
    words: usize,
    /// From h's units to those of logits.
    to_logits: Constant,
    /// For each token, the number of the next word, and −1 if there is one that is not a tied pad.
    targets: Constant,
    minus_has_target_row: Constant,
    /// 1 for each token that has a next one.
    has_target: Constant,
    /// The logits of a tied pad, which are 0.
    pad_logits: Option<Constant>,
    rest: Option<Rest>,
    to_gradient: Constant,
    minus_one: Constant,
    functions: [Map; 3],
    /// What gradients are held times, beyond their units.
    pub gradient_factor: f64,
}

/// The words that are not in the sequence.
struct Rest {
    forward: Forward,
    to_logits: Constant,
    to_gradient: Constant,
}

/// For each token, the largest logit so far, and the sum of the exponentials of the logits less that.
struct Softmax {
    top: Matrix,
    total: Matrix,
}

impl Head {
    pub fn new(
        model: &LanguageModel,
        is_tied: bool,
        ids: &[usize],
        input: Limit,
        planner: &mut Planner<'_>,
    ) -> Result<Self> {
        let (tokens, units, pad) = (ids.len(), input.units(), model.pad.filter(|_| is_tied));
        let (width, words) = (input.width.at(planner.walk.width) as f64, Words::new(ids, pad));
        let (others, top) =
            (model.vocabulary - words.count - usize::from(pad.is_some()), largest(units.gradient.iter().copied()));
        // The gradient of one token's loss is near this over the root of the width, in the largest unit.
        let usual_gradient = model.std * width.sqrt() * top;
        let mut rest = None;
        if others > 0 {
            let (logits, forward) = Dense::matrix(others, Weights::Std(model.std)).prepare(input, planner)?;
            let of_logits = logits.units();
            rest = Some(Rest {
                forward,
                to_logits: planner.constants.row(|token| of_logits.state[token]),
                to_gradient: planner
                    .constants
                    .row(|token| of_logits.gradient[token] * (others as f64).sqrt() / usual_gradient),
            });
        }
        let functions = ["exp(x)", "log(x)", "1/x"].map(|formula| planner.function(formula));
        let (constants, next) = (&mut planner.constants, |token: usize| *words.numbers.get(token + 1)?);
        Ok(Self {
            table: if is_tied { Table::Words } else { Table::UntiedHead },
            words: words.count,
            to_logits: constants.row(|token| model.std * units.state[token]),
            targets: constants.row(|token| next(token).unwrap_or(0) as f64),
            minus_has_target_row: constants.row(|token| -f64::from(next(token).is_some())),
            has_target: constants.row(|token| f64::from(token + 1 < tokens)),
            pad_logits: pad.map(|_| constants.row(|_| 0.0)),
            rest,
            to_gradient: constants.row(|token| units.gradient[token] / top),
            minus_one: constants.row(|_| -1.0),
            functions,
            gradient_factor: (tokens - 1) as f64 / usual_gradient,
        })
    }

    /// Notes the losses, and gives the gradient of their mean if the trial goes backward. Logits that are not kept are
    /// worked out twice.
    pub fn apply(&self, input: &State, keeps_logits: bool, trial: &Trial<'_>) -> Result<Option<State>> {
        let (ops, [exp, ln, inverse]) = (trial.ops, self.functions);
        let held = |logits: State| if keeps_logits && trial.goes_backward { logits.kept(trial) } else { Ok(logits) };
        let (whole, to_logits) = (input.values(trial)?, ops.constant(self.to_logits));
        let rows = self.table.drawn(self.words.max(1), input.width);
        let of_words = (self.words > 0).then(|| held(rows.times_scaled(whole.clone(), 1.0, to_logits.clone(), None)));
        let (of_words, mut of_rest) = (of_words.transpose()?, None);
        if let Some(rest) = &self.rest {
            let (output, step_back) = (rest.forward)(input, trial)?;
            of_rest = Some((rest, held(output.scaled(ops.constant(rest.to_logits), None))?, step_back));
        }
        let of_pad = self.pad_logits.map(State::constant);
        let all_logits = [of_words.as_ref(), of_rest.as_ref().map(|(_, logits, _)| logits), of_pad.as_ref()];
        let Softmax { top, total } = self.softmax(all_logits.into_iter().flatten(), trial)?;

        let targets = ops.pick_rows(&rows.values(trial)?, &ops.constant(self.targets))?;
        let minus_targets = ops.multiply(&targets, &ops.constant(self.minus_has_target_row), None)?;
        let above_target =
            ops.multiply(&ops.column_sums(&minus_targets, Some(&whole), 1.0, None)?, &to_logits, Some(&top))?;
        trial.note(Reading::Losses, ops.column_sums(&ops.map(&total, ln)?, None, 1.0, Some(&above_target))?);
        if !trial.goes_backward {
            return Ok(None);
        }

        let (shift, to_gradient) =
            (ops.multiply(&top, &ops.constant(self.minus_one), None)?, ops.constant(self.to_gradient));
        let terms = |logits: &State| logits.shifted(shift.clone(), trial).mapped(exp);
        let to_shares = ops.multiply(&ops.map(&total, inverse)?, &ops.constant(self.has_target), None)?;
        let mut by_words = minus_targets;
        if let Some(logits) = &of_words {
            let expected = trial.sum_as_state([&rows, &terms(logits)], 1.0, &to_shares)?;
            by_words = ops.multiply(&by_words, &ops.constant(trial.ones), Some(&expected))?;
        }
        let mut by_others = None;
        if let Some((rest, logits, step_back)) = &of_rest {
            let gradient = terms(logits).scaled(ops.multiply(&to_shares, &ops.constant(rest.to_gradient), None)?, None);
            by_others = Some(step_back(&gradient, trial, &mut Ignored)?);
        }
        Ok(Some(State::whole(by_words).scaled(to_gradient, by_others)))
    }

    /// In one pass. Where a segment raises the top, the total so far shrinks by the exponential of that rise.
    fn softmax<'s>(&self, all_logits: impl Iterator<Item = &'s State>, trial: &Trial<'_>) -> Result<Softmax> {
        let (ops, [exp, ..], mut so_far) = (trial.ops, self.functions, None::<Softmax>);
        let [ones, minus_one] = [trial.ones, self.minus_one].map(|row| ops.constant(row));
        for logits in all_logits {
            for segment in trial.segments(logits.width) {
                let logits = logits.at(&segment)?;
                let top = ops.column_maxima(&logits, so_far.as_ref().map(|before| &before.top))?;
                let terms = |values: &Matrix| ops.map(&ops.multiply_add(&[values, &ones, &top, &minus_one])?, exp);
                let shrunk =
                    so_far.map(|before| ops.multiply(&terms(&before.top)?, &before.total, None)).transpose()?;
                let total = ops.column_sums(&terms(&logits)?, None, 1.0, shrunk.as_ref())?;
                so_far = Some(Softmax { top, total });
            }
        }
        Ok(so_far.expect("a vocabulary has a word"))
    }
}
