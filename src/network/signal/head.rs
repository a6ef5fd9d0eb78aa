//! A decoder's head: the logits E h, and the cross-entropy of each next token.
//!
//! The rows of E for the words in the sequence are drawn whole, since they are the targets, and if E is tied they have
//! been seen as embeddings. All its other rows meet nothing but h, and are one dense layer. With probabilities p and
//! targets y, the gradient in h is Eᵀ(p − y).

use super::embedding::Table;
use super::language_model::{LanguageModel, first_places};
use crate::compute::ops::constants::{Constant, Map};
use crate::error::Result;
use crate::math::largest;
use crate::network::layer::{Forward, Layer};
use crate::network::layers::dense::{Dense, Weights};
use crate::network::limit::Limit;
use crate::network::planner::Planner;
use crate::network::reading::Reading;
use crate::network::state::{State, Trial};
use crate::network::weight_gradients::Ignored;

/// Added to the logit of a word that has been counted at an earlier place.
const REPEATED: f64 = -1e30;

pub struct Head {
    table: Table,
    /// 0 for a pad that is tied, and else 1.
    is_drawn: Constant,
    /// From h's units to those of logits.
    to_logits: Constant,
    repeats: Constant,
    /// −y.
    minus_targets: Constant,
    /// 1 for each token that has a next one.
    has_target: Constant,
    /// The logit of a tied pad that is not in the sequence.
    pad_logit: Option<Constant>,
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

impl Head {
    pub fn new(
        model: &LanguageModel,
        is_tied: bool,
        ids: &[usize],
        input: Limit,
        planner: &mut Planner<'_>,
    ) -> Result<Self> {
        let (tokens, first, units) = (ids.len(), first_places(ids), input.units());
        let (width, pad) = (input.width.at(planner.walk.width) as f64, model.pad.filter(|_| is_tied));
        let has_unseen_pad = pad.is_some_and(|pad| !ids.contains(&pad));
        let words = first.iter().enumerate().filter(|(place, first)| place == *first).count();
        let (others, top) =
            (model.vocabulary - words - usize::from(has_unseen_pad), largest(units.gradient.iter().copied()));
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
        let constants = &mut planner.constants;
        Ok(Self {
            table: if is_tied { Table::Words } else { Table::UntiedHead },
            is_drawn: constants.row(|token| f64::from(Some(ids[token]) != pad)),
            to_logits: constants.row(|token| model.std * width * units.state[token]),
            repeats: constants.matrix(tokens, |word, _| if first[word] == word { 0.0 } else { REPEATED }),
            minus_targets: constants.matrix(tokens, |word, token| -f64::from(first.get(token + 1) == Some(&word))),
            has_target: constants.row(|token| f64::from(token + 1 < tokens)),
            pad_logit: has_unseen_pad.then(|| constants.row(|_| 0.0)),
            rest,
            to_gradient: constants.row(|token| units.gradient[token] / top),
            minus_one: constants.row(|_| -1.0),
            functions,
            gradient_factor: (tokens - 1) as f64 / usual_gradient,
        })
    }

    /// Notes the losses, and gives the gradient of their mean if the trial goes backward.
    pub fn apply(&self, input: &State, trial: &Trial<'_>) -> Result<Option<State>> {
        let (ops, [exp, ln, inverse]) = (trial.ops, self.functions);
        let (ones, minus_targets) = (ops.constant(trial.ones), ops.constant(self.minus_targets));
        let words = self.table.drawn(input.width, ones.columns).scaled(ops.constant(self.is_drawn), None);
        let products = trial.mean_products(&[[&words, input]])?.remove(0);
        let logits = ops.multiply(&products, &ops.constant(self.to_logits), Some(&ops.constant(self.repeats)))?;
        let pad_logit = self.pad_logit.map(|row| ops.constant(row));
        let mut top = ops.column_maxima(&logits, pad_logit.as_ref())?;
        let mut others = None;
        if let Some(rest) = &self.rest {
            let (output, step_back) = (rest.forward)(input, trial)?;
            let logits = output.scaled(ops.constant(rest.to_logits), None).kept(trial)?;
            top = trial.fold(&logits, |part, so_far| ops.column_maxima(part, so_far.or(Some(&top))))?;
            others = Some((rest, logits, step_back));
        }

        let shift = ops.multiply(&top, &ops.constant(self.minus_one), None)?;
        let terms = ops.map(&ops.multiply(&logits, &ones, Some(&shift))?, exp)?;
        let of_pad = pad_logit.map(|_| ops.map(&shift, exp)).transpose()?;
        let mut total = ops.column_sums(&terms, 1.0, of_pad.as_ref())?;
        let others =
            others.map(|(rest, logits, step_back)| (rest, logits.shifted(shift, trial).mapped(exp), step_back));
        if let Some((_, terms, _)) = &others {
            total = trial.fold(terms, |part, so_far| ops.column_sums(part, 1.0, so_far.or(Some(&total))))?;
        }
        let above_target = ops.column_sums(&ops.multiply(&logits, &minus_targets, None)?, 1.0, Some(&top))?;
        trial.note(Reading::Losses, ops.column_sums(&ops.map(&total, ln)?, 1.0, Some(&above_target))?);
        if !trial.goes_backward {
            return Ok(None);
        }

        let to_shares = ops.multiply(&ops.map(&total, inverse)?, &ops.constant(self.has_target), None)?;
        let mut by_others = None;
        if let Some((rest, terms, step_back)) = others {
            let gradient = terms.scaled(ops.multiply(&to_shares, &ops.constant(rest.to_gradient), None)?, None);
            by_others = Some(step_back(&gradient, trial, &mut Ignored)?);
        }
        let errors = ops.multiply(&terms, &to_shares, Some(&minus_targets))?;
        Ok(Some(words.times(ops.multiply(&errors, &ops.constant(self.to_gradient), None)?, 1.0, by_others)))
    }
}
