//! Attention in a finite network. All the heads go through each operation together.

use std::sync::Arc;

use super::rotary::Turns;
use crate::compute::attention::Scoring;
use crate::compute::ops::constants::Constant;
use crate::compute::ops::interface::Matrix;
use crate::error::Result;
use crate::network::layer::{Backward, Forward};
use crate::network::reading::Reading;
use crate::network::state::{KEPT_COST, State, Trial};
use crate::network::weight_gradients::{Ignored, WeightGradients};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Queries,
    Keys,
    Values,
}

/// Some neurons of each head. The parts of one role stand one under another, and a part with one head serves them all.
pub struct Part {
    pub role: Role,
    pub source: usize,
    pub projection: Forward,
    /// Of each head.
    pub norm: Option<Forward>,
    pub heads: usize,
    pub dim: usize,
    pub turns: Option<Turns>,
    /// What turns each column's own units into common ones, and its gradient back.
    pub into: Constant,
    pub back: Constant,
}

pub struct Step {
    /// From the input to what the parts read. The first gives the input itself.
    pub sources: Vec<Forward>,
    pub parts: Vec<Part>,
    /// For each role.
    pub heads: [usize; 3],
    pub scoring: Scoring,
    pub to_output: Constant,
    pub from_gradient: Constant,
}

struct Heads {
    /// The queries, the keys and the values.
    by_role: [Matrix; 3],
    /// Each part's way back through its norm.
    through_norms: Vec<Option<Backward>>,
}

impl Part {
    /// In common units, with the way back through its norm.
    fn in_heads(&self, projected: &State, trial: &Trial<'_>) -> Result<(Matrix, Option<Backward>)> {
        let values = trial.ops.split_heads(&projected.kept(trial)?.values(trial)?, self.heads)?;
        let Some(norm) = &self.norm else { return Ok((self.turned(&values, 1.0, self.into, trial)?, None)) };
        let (normed, step_back) = norm(&State::whole(values), trial)?;
        Ok((self.turned(&normed.values(trial)?, 1.0, self.into, trial)?, Some(step_back)))
    }

    /// From the gradient in those heads to that in its projection.
    fn back(&self, gradient: &Matrix, through_norm: Option<&Backward>, trial: &Trial<'_>) -> Result<State> {
        let own = if gradient.heads > self.heads { trial.ops.sum_heads(gradient)? } else { gradient.clone() };
        let mut gradient = self.turned(&own, -1.0, self.back, trial)?;
        if let Some(step_back) = through_norm {
            gradient = step_back(&State::whole(gradient), trial, &mut Ignored)?.values(trial)?;
        }
        State::whole(trial.ops.join_heads(&gradient)?).kept(trial)
    }

    /// In other units, and turned by their positions if it has rotary ones.
    fn turned(&self, heads: &Matrix, direction: f32, units: Constant, trial: &Trial<'_>) -> Result<Matrix> {
        let (ops, units) = (trial.ops, trial.ops.constant(units));
        self.turns.map_or_else(|| ops.multiply(heads, &units, None), |turns| turns.apply(ops, heads, direction, &units))
    }
}

fn sum_of(gradients: Vec<State>, trial: &Trial<'_>) -> State {
    gradients.into_iter().reduce(|sum, next| sum.plus(next, trial)).expect("each source is read")
}

impl Step {
    pub fn forward(self: &Arc<Self>, input: &State, trial: &Trial<'_>) -> Result<(State, Backward)> {
        let sources = self.sources.iter().map(|source| source(input, trial)).collect::<Result<Vec<_>>>()?;
        let projected = self.parts.iter().map(|part| (part.projection)(&sources[part.source].0, trial));
        let (projected, steps_back): (Vec<State>, Vec<Backward>) = projected.collect::<Result<_>>()?;
        let (ops, heads) = (trial.ops, self.all_heads(&projected, trial)?);
        let [outputs, entropies, peaks] = ops.attend(heads.by_role.each_ref(), self.scoring)?;
        // A trial that must save memory makes them again on its way back.
        let kept = (trial.goes_backward && trial.max_cost == KEPT_COST).then_some(heads);
        kept.iter().flat_map(|heads| &heads.by_role).for_each(|own| ops.keep(own));
        trial.note(Reading::Entropies { heads: self.heads[0], mask: self.scoring.mask }, entropies);
        trial.note(Reading::Logits, peaks);
        let (output, step) = (
            State::whole(ops.join_heads(&outputs)?).scaled(ops.constant(self.to_output), None).kept(trial)?,
            self.clone(),
        );
        let backward = move |gradient: &State, trial: &Trial<'_>, weights: &mut dyn WeightGradients| {
            let mut in_sources = vec![Vec::new(); sources.len()];
            let in_parts = match &kept {
                Some(heads) => step.backward(heads, gradient, trial)?,
                None => step.backward(&step.all_heads(&projected, trial)?, gradient, trial)?,
            };
            for ((part, step_back), gradient) in step.parts.iter().zip(&steps_back).zip(in_parts) {
                in_sources[part.source].push(step_back(&gradient, trial, weights)?);
            }
            let mut in_input = in_sources.remove(0);
            for ((_, step_back), gradients) in sources[1..].iter().zip(in_sources) {
                in_input.push(step_back(&sum_of(gradients, trial), trial, weights)?);
            }
            Ok(sum_of(in_input, trial))
        };
        Ok((output, Box::new(backward)))
    }

    /// The gradient in each part's projection.
    fn backward(&self, heads: &Heads, gradient: &State, trial: &Trial<'_>) -> Result<Vec<State>> {
        let (ops, Heads { by_role: heads, through_norms }) = (trial.ops, heads);
        let gradient = gradient.scaled(ops.constant(self.from_gradient), None).kept(trial)?;
        let gradient = ops.split_heads(&gradient.values(trial)?, self.heads[0])?;
        let (in_roles, mut rows_taken) = (ops.attend_back(heads.each_ref(), self.scoring, &gradient)?, [0; 3]);
        let in_part = |(part, through_norm): (&Part, &Option<Backward>)| {
            let (whole, first) = (&in_roles[part.role as usize], rows_taken[part.role as usize]);
            rows_taken[part.role as usize] += part.dim;
            let own =
                if part.dim == whole.rows { whole.clone() } else { ops.join(&[(whole, first..first + part.dim)])? };
            part.back(&own, through_norm.as_ref(), trial)
        };
        self.parts.iter().zip(through_norms).map(in_part).collect()
    }

    fn all_heads(&self, projected: &[State], trial: &Trial<'_>) -> Result<Heads> {
        let (ops, mut by_role, mut through_norms) = (trial.ops, [(); 3].map(|()| Vec::new()), Vec::new());
        for (part, projected) in self.parts.iter().zip(projected) {
            let ((own, through_norm), heads) = (part.in_heads(projected, trial)?, self.heads[part.role as usize]);
            by_role[part.role as usize].push(if own.heads < heads { ops.repeat_heads(&own, heads)? } else { own });
            through_norms.push(through_norm);
        }
        let [queries, keys, values] = by_role.map(|parts| match &parts[..] {
            [only] => Ok(only.clone()),
            parts => ops.join(&Vec::from_iter(parts.iter().map(|part| (part, 0..part.rows)))),
        });
        Ok(Heads { by_role: [queries?, keys?, values?], through_norms })
    }
}
