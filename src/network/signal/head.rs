//! A decoder's head: the logits E h, and the cross-entropy of each next token.
//!
//! The rows of E for the words in the sequence are drawn whole, since they are the targets, and if E is tied they have
//! been seen as embeddings. All its other rows meet nothing but h, and are one dense layer. With probabilities p and
//! targets y, the gradient in the logits is D = p − y, times the slope of any soft cap. That in h is EᵀD, and that in E is Dhᵀ.

use super::embedding::{Table, TableGradient};
use super::language_model::LanguageModel;
use super::words::{Places, WordSums, Words};
use crate::compute::ops::constants::{Constant, Map};
use crate::compute::ops::interface::Matrix;
use crate::error::{Result, require};
use crate::math::largest;
use crate::network::layer::{Forward, Layer};
use crate::network::layers::dense::{Dense, Weights};
use crate::network::limit::Limit;
use crate::network::planner::Planner;
use crate::network::reading::Reading;
use crate::network::state::{State, Trial};
use crate::network::weight_gradients::SquaredNorms;

pub struct Head {
    table: Table,
    /// How many are in the sequence, apart from a tied pad.
    words: usize,
    sums: WordSums,
    /// From h's units to those of logits.
    to_logits: Constant,
    /// For each token, the number of the next word unless that is a tied pad, and the token before.
    targets: Places,
    earlier: Places,
    /// 1 for each token that has a next one.
    has_target: Constant,
    /// The logits of a tied pad, which are 0, and −1 for each token that it follows.
    pad: Option<[Constant; 2]>,
    rest: Option<Rest>,
    /// The soft cap, and its slope as a function of its value.
    cap: Option<[Map; 2]>,
    /// What the logits are multiplied by.
    scale: f64,
    to_gradient: Constant,
    /// Brings h to one unit, in which this is the unit of the gradient in E.
    to_one_unit: (Constant, f64),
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
        let (width, words) = (input.width.at(planner.walk.width), Words::new(ids, pad));
        require!(
            !is_tied || width == planner.walk.width,
            "the head shares its weights with the embedding, so the last layer must have the width N, not {width}"
        );
        let (others, scale) =
            (model.vocabulary - words.count - usize::from(pad.is_some()), model.logit_scale.unwrap_or(1.0));
        let (std, [top_state, top]) =
            (scale * model.head_std(), [&units.state, &units.gradient].map(|all| largest(all.iter().copied())));
        // The gradient of one token's loss is near this over the root of the width, in the largest unit.
        let usual_gradient = if std > 0.0 { std } else { 1.0 } * (width as f64).sqrt() * top;
        let mut rest = None;
        if others > 0 {
            let (logits, forward) = Dense::matrix(others, Weights::Std(std)).prepare(input, planner)?;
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
        let capping = |cap: f64| [format!("{cap:e}*tanh(x/{cap:e})"), format!("1 - (x/{cap:e})^2")];
        let cap = model.logit_cap.map(|cap| capping(cap).map(|formula| planner.function(&formula)));
        let (constants, precedes_pad) =
            (&mut planner.constants, |token: usize| words.numbers.get(token + 1) == Some(&None));
        Ok(Self {
            table: if is_tied { Table::Words } else { Table::UntiedHead },
            words: words.count,
            sums: WordSums::new(&words, constants),
            to_logits: constants.row(|token| std * units.state[token]),
            targets: Places::new(constants, |token| *words.numbers.get(token + 1)?),
            earlier: Places::new(constants, |token| token.checked_sub(1)),
            has_target: constants.row(|token| f64::from(token + 1 < tokens)),
            pad: pad.map(|_| [constants.row(|_| 0.0), constants.row(|token| -f64::from(precedes_pad(token)))]),
            rest,
            cap,
            scale,
            to_gradient: constants.row(|token| std * (width as f64).sqrt() * units.gradient[token] / usual_gradient),
            to_one_unit: (constants.row(|token| units.state[token] / top_state), scale * top_state / usual_gradient),
            minus_one: constants.row(|_| -1.0),
            functions,
            gradient_factor: (tokens - 1) as f64 / usual_gradient,
        })
    }

    pub fn is_tied(&self) -> bool {
        matches!(self.table, Table::Words)
    }

    /// Notes the losses. If the trial goes backward, it gives the gradient of their mean in h and in the sequence's rows of E,
    /// and notes that in all of E. Logits that are not kept are worked out again.
    pub fn apply(
        &self,
        input: &State,
        keeps_logits: bool,
        trial: &Trial<'_>,
    ) -> Result<Option<(State, TableGradient)>> {
        let (ops, [exp, ln, inverse], minus_one) = (trial.ops, self.functions, trial.ops.constant(self.minus_one));
        let capped = |logits: State| self.cap.map_or(logits.clone(), |[cap, _]| logits.mapped(cap));
        let held = |logits: State| {
            if keeps_logits && trial.goes_backward { capped(logits).kept(trial) } else { Ok(capped(logits)) }
        };
        let (whole, to_logits) = (input.values(trial)?, ops.constant(self.to_logits));
        let rows = self.table.drawn(self.words.max(1), input.width);
        let of_words = (self.words > 0).then(|| held(rows.times_scaled(whole.clone(), 1.0, to_logits.clone(), None)));
        let (of_words, mut of_rest) = (of_words.transpose()?, None);
        if let Some(rest) = &self.rest {
            let (output, step_back) = (rest.forward)(input, trial)?;
            of_rest = Some((rest, held(output.scaled(ops.constant(rest.to_logits), None))?, step_back));
        }
        let of_pad = self.pad.map(|[logits, _]| State::constant(logits));
        let all_logits = [of_words.as_ref(), of_rest.as_ref().map(|(_, logits, _)| logits), of_pad.as_ref()];
        let Softmax { top, total } = self.softmax(all_logits.into_iter().flatten(), trial)?;

        let targets = self.targets.rows_of(&rows.values(trial)?, None, ops)?;
        let of_targets = capped(State::whole(ops.multiply(
            &ops.column_sums(&targets, Some(&whole), 1.0, None)?,
            &to_logits,
            None,
        )?));
        let above_target = of_targets.scaled(minus_one.clone(), Some(State::whole(top.clone()))).values(trial)?;
        trial.note(Reading::Losses, ops.column_sums(&ops.map(&total, ln)?, None, 1.0, Some(&above_target))?);
        if !trial.goes_backward {
            return Ok(None);
        }

        let sloped = |values: State, logits: &State| {
            self.cap.map_or(values.clone(), |[_, slope]| values.multiplied(&logits.mapped(slope)))
        };
        let shift = ops.multiply(&top, &minus_one, None)?;
        let terms = |logits: &State| sloped(logits.shifted(shift.clone(), trial).mapped(exp), logits);
        let to_shares = ops.multiply(&ops.map(&total, inverse)?, &ops.constant(self.has_target), None)?;
        let in_targets = sloped(State::whole(minus_one), &of_targets).values(trial)?;
        let mut by_words = ops.multiply(&targets, &in_targets, None)?;
        if let Some(logits) = &of_words {
            let expected = trial.sum_as_state([&rows, &terms(logits)], 1.0, &to_shares)?;
            by_words = ops.multiply(&by_words, &ops.constant(trial.ones), Some(&expected))?;
        }
        let mut by_others = None;
        if let Some((rest, logits, step_back)) = &of_rest {
            let gradient = terms(logits).scaled(ops.multiply(&to_shares, &ops.constant(rest.to_gradient), None)?, None);
            let mut norms = SquaredNorms(&|unit| Reading::OuterGradient { unit: unit * self.scale });
            by_others = Some(step_back(&gradient, trial, &mut norms)?);
        }
        let shares = [&of_words, &of_pad]
            .map(|logits| logits.as_ref().map(|logits| terms(logits).scaled(to_shares.clone(), None)));
        let in_table = self.in_drawn_rows(&whole, shares, &in_targets, trial)?;
        Ok(Some((State::whole(by_words).scaled(ops.constant(self.to_gradient), by_others), in_table)))
    }

    /// Dhᵀ for the sequence's words and for a tied pad, from D's two parts: their probabilities, and a row for the targets.
    fn in_drawn_rows(
        &self,
        input: &Matrix,
        [of_words, of_pad]: [Option<State>; 2],
        in_targets: &Matrix,
        trial: &Trial<'_>,
    ) -> Result<TableGradient> {
        let (ops, (row, unit)) = (trial.ops, self.to_one_unit);
        let input = ops.multiply(input, &ops.constant(row), None)?;
        let mut values =
            self.sums.of(self.earlier.columns_of(&ops.multiply(&input, in_targets, None)?, None, ops)?, ops)?;
        if let Some(shares) = of_words {
            let by_word = shares.times(ops.transposed(&input), 1.0, None).kept(trial)?;
            values = self.sums.firsts.rows_of(&by_word.values(trial)?, Some(&values), ops)?;
        }
        let in_pad = of_pad.zip(self.pad).map(|(share, [_, minus_is_target])| {
            let in_logit = share.shifted(ops.constant(minus_is_target), trial).values(trial)?;
            ops.product(&input, &ops.transposed(&in_logit), 1.0, None)
        });
        for part in in_pad.transpose()?.iter().chain([&values]) {
            trial.note(Reading::OuterGradient { unit }, ops.column_sums(part, Some(part), 1.0, None)?);
        }
        Ok(TableGradient { values, unit: unit / self.gradient_factor })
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
