//! From a router's logits to each column's experts and their shares, and back.
//!
//! With T columns, pair sT + t is column t with the expert that it ranks in place s. Scores are the softmax of the logits, or
//! their sigmoids. In routing by groups, a group counts by its two best scores: see DeepSeek-AI, *DeepSeek-V3* (2024).

use crate::compute::ops::constants::{Constant, Map};
use crate::compute::ops::interface::{Matrix, Ops};
use crate::error::Result;
use crate::model::parse;
use crate::network::planner::Planner;
use crate::network::reading::Reading;
use crate::network::state::Trial;

#[derive(Clone, Copy)]
pub struct Rule {
    pub experts: usize,
    /// k, for each column.
    pub chosen: usize,
    pub groups: usize,
    pub chosen_groups: usize,
    /// Whether a column's shares are its experts' scores over their sum, and not the scores themselves.
    pub is_normalised: bool,
    pub is_sigmoid: bool,
}

impl Rule {
    /// About the length of a column's shares.
    pub fn usual_size(self) -> f64 {
        let (experts, chosen) = (self.experts as f64, self.chosen as f64);
        match (self.is_normalised, self.is_sigmoid) {
            (true, _) => chosen.sqrt().recip(),
            (_, true) => 0.7 * chosen.sqrt(),
            _ => (chosen * experts).powf(-0.25),
        }
    }
}

pub struct Routing {
    rule: Rule,
    /// From the router's units to logits.
    to_logits: Constant,
    minus_one: Constant,
    /// The identity on the columns, k times side by side.
    spread: Constant,
    /// exp or the sigmoid, and the reciprocal of a sum of scores.
    score: Map,
    inverse: Map,
    /// Of ranks: 1 for the best two; 0 for a chosen group, and else far below any logit; and on pairs, 1 at 0.
    is_among_two: Map,
    bar: Map,
    is_zero: Map,
}

#[derive(Clone)]
pub struct Routes {
    /// From columns to pairs, and its transpose.
    pub spread: Matrix,
    pub gather: Matrix,
    /// 1 for each two pairs that have one expert, and else 0.
    pub same_expert: Matrix,
    /// A row, with each pair's.
    pub shares: Matrix,
    /// Experts by columns.
    scores: Matrix,
    /// Experts by pairs, with a 1 in each column.
    choices: Matrix,
}

impl Routing {
    /// `units` are those of the router's state.
    pub fn new(rule: Rule, units: &[f64], planner: &mut Planner<'_>) -> Self {
        let columns = planner.constants.columns;
        planner.constants.repeat_columns(rule.chosen);
        let spread = planner.constants.shared("identity".into(), columns, |row, column| f64::from(row == column));
        let is_zero = planner.function("step(0.5 - abs(x))");
        planner.constants.repeat_columns(1);
        let score =
            parse::parse(if rule.is_sigmoid { "sigmoid(x)" } else { "exp(x)" }, 0).expect("the formula is right");
        Self {
            rule,
            to_logits: planner.constants.row(|column| units[column]),
            minus_one: planner.constants.row(|_| -1.0),
            spread,
            score: planner.probed_map(&score, 1e20, |_| [1.0; 2]),
            inverse: planner.function("1/(x + 1e-20)"),
            is_among_two: planner.function("step(1.5 - x)"),
            bar: planner.function(&format!("-1e30*step(x + 0.5 - {})", rule.chosen_groups)),
            is_zero,
        }
    }

    fn scores(&self, logits: &Matrix, trial: &Trial<'_>) -> Result<Matrix> {
        let ops = trial.ops;
        if self.rule.is_sigmoid {
            return ops.map(logits, self.score);
        }
        let [ones, minus_one] = [trial.ones, self.minus_one].map(|row| ops.constant(row));
        let terms =
            ops.map(&ops.multiply_add(&[logits, &ones, &ops.column_maxima(logits, None)?, &minus_one])?, self.score)?;
        ops.multiply(&terms, &ops.map(&ops.column_sums(&terms, None, 1.0, None)?, self.inverse)?, None)
    }

    /// The logits, with those of the groups that are not chosen far below the others.
    fn barred(&self, logits: &Matrix, scores: &Matrix, ops: &dyn Ops) -> Result<Matrix> {
        let Rule { experts, groups, chosen_groups, .. } = self.rule;
        if chosen_groups == groups {
            return Ok(logits.clone());
        }
        let is_among_two = ops.map(&ops.ranks(&ops.split_heads(logits, groups)?)?, self.is_among_two)?;
        let of_groups =
            ops.join_heads(&ops.column_sums(&ops.split_heads(scores, groups)?, Some(&is_among_two), 1.0, None)?)?;
        let members = ops.given([experts, groups], &|expert, group| f64::from(expert * groups / experts == group))?;
        ops.product(&members, &ops.map(&ops.ranks(&of_groups)?, self.bar)?, 1.0, Some(logits))
    }

    /// Notes the busiest expert's load.
    pub fn routes(&self, router_state: &Matrix, trial: &Trial<'_>) -> Result<Routes> {
        let (ops, Rule { experts, .. }, spread) = (trial.ops, self.rule, trial.ops.constant(self.spread));
        let (logits, pairs) = (ops.multiply(router_state, &ops.constant(self.to_logits), None)?, spread.columns);
        let (scores, gather, columns) = (self.scores(&logits, trial)?, ops.transposed(&spread), logits.columns);
        let ranks = ops.product(&ops.ranks(&self.barred(&logits, &scores, ops)?)?, &spread, 1.0, None)?;
        let (ones, minus_places) =
            (ops.given([1, pairs], &|_, _| 1.0)?, ops.given([1, pairs], &|_, pair| -((pair / columns) as f64))?);
        let choices = ops.map(&ops.multiply(&ranks, &ones, Some(&minus_places))?, self.is_zero)?;
        let loads = ops.product(&choices, &ops.transposed(&ones), experts as f64 / pairs as f64, None)?;
        trial.note(Reading::Load, ops.column_maxima(&loads, None)?);

        let mut shares = ops.column_sums(&choices, Some(&ops.product(&scores, &spread, 1.0, None)?), 1.0, None)?;
        if self.rule.is_normalised {
            let over_totals = ops.map(&ops.product(&shares, &gather, 1.0, None)?, self.inverse)?;
            shares = ops.multiply(&shares, &ops.product(&over_totals, &spread, 1.0, None)?, None)?;
        }
        Ok(Routes { same_expert: ops.inner(&choices, &choices, 1.0, None)?, spread, gather, shares, scores, choices })
    }

    /// From the gradient in the shares to that in the logits, by way of that in the scores' logarithms.
    pub fn back(&self, routes: &Routes, in_shares: &Matrix, trial: &Trial<'_>) -> Result<Matrix> {
        let (ops, Routes { spread, gather, shares, scores, choices, .. }) = (trial.ops, routes);
        let mut of_pairs = ops.multiply(shares, in_shares, None)?;
        if self.rule.is_normalised {
            let minus_means = ops.product(&ops.product(&of_pairs, gather, -1.0, None)?, spread, 1.0, None)?;
            of_pairs = ops.multiply(shares, &minus_means, Some(&of_pairs))?;
        }
        let in_logarithms = ops.product(&ops.multiply(choices, &of_pairs, None)?, gather, 1.0, None)?;
        let against = match self.rule.is_sigmoid {
            true => ops.multiply(&in_logarithms, &ops.constant(self.minus_one), None)?,
            false => ops.column_sums(&in_logarithms, None, -1.0, None)?,
        };
        ops.multiply(scores, &against, Some(&in_logarithms))
    }
}
