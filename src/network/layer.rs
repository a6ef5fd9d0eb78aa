//! What a layer is, and chains of them.

use std::sync::Arc;

use super::limit::{Limit, Walk};
use super::planner::Planner;
use super::state::{State, Trial};
use super::weight_gradients::WeightGradients;
use crate::error::Result;
use crate::model::Activation;

pub trait Layer: Send + Sync {
    /// Whether every path through it crosses a dense layer, so that its neurons are independent of its input's.
    fn is_independent(&self) -> bool {
        false
    }

    /// Whether it, or a layer inside it, must see all the columns as they are.
    fn joins_columns(&self) -> bool {
        false
    }

    /// Its function, if it is an activation.
    fn activation(&self) -> Option<&Activation> {
        None
    }

    /// Its rule for an infinite width.
    fn limit(&self, input: Limit, walk: &mut Walk<'_>) -> Result<Limit>;

    /// The same rule, and the layer's step in a finite network. States and gradients there are divided by their
    /// [units](Limit::units), so that f32 holds them however the network grows or shrinks.
    fn prepare(&self, input: Limit, planner: &mut Planner<'_>) -> Result<(Limit, Forward)>;
}

/// Gives the next state, and the step back.
pub type Forward = Box<dyn Fn(&State, &Trial<'_>) -> Result<(State, Backward)> + Send + Sync>;

/// From the gradient in a layer's output to that in its input. It hands over the gradient in its own weights.
pub type Backward = Box<dyn Fn(&State, &Trial<'_>, &mut dyn WeightGradients) -> Result<State>>;

/// A layer, with the text that stands for it.
#[derive(Clone)]
pub struct Item {
    pub text: Arc<str>,
    pub layer: Arc<dyn Layer>,
}

#[derive(Clone, Default)]
pub struct Chain(pub Vec<Item>);

impl Chain {
    /// With one more layer, which is a part of the one that the walk is at, and goes by that one's text.
    pub fn then(mut self, layer: impl Layer + 'static, walk: &Walk<'_>) -> Self {
        self.0.push(Item { text: walk.inside.last().cloned().unwrap_or_default(), layer: Arc::new(layer) });
        self
    }
}

impl Layer for Chain {
    fn joins_columns(&self) -> bool {
        self.0.iter().any(|item| item.layer.joins_columns())
    }

    fn is_independent(&self) -> bool {
        self.0.iter().any(|item| item.layer.is_independent())
    }

    fn limit(&self, mut limit: Limit, walk: &mut Walk<'_>) -> Result<Limit> {
        for Item { text, layer } in &self.0 {
            walk.inside.push(text.clone());
            limit = layer.limit(limit, walk)?;
            walk.leave(&limit)?;
        }
        Ok(limit)
    }

    fn prepare(&self, mut limit: Limit, planner: &mut Planner<'_>) -> Result<(Limit, Forward)> {
        let mut steps: Vec<Forward> = Vec::new();
        for Item { text, layer } in &self.0 {
            planner.walk.inside.push(text.clone());
            let (output, step) = layer.prepare(limit, planner)?;
            planner.walk.leave(&output)?;
            steps.push(step);
            limit = output;
        }
        let forward = move |input: &State, trial: &Trial<'_>| {
            let (mut state, mut steps_back) = (input.clone(), Vec::new());
            for step in &steps {
                let (output, step_back) = step(&state, trial)?;
                state = output.kept_if_costly(trial)?;
                steps_back.extend(trial.goes_backward.then_some(step_back));
            }
            let backward = move |gradient: &State, trial: &Trial<'_>, weights: &mut dyn WeightGradients| {
                let mut steps = steps_back.iter().rev();
                steps
                    .try_fold(gradient.clone(), |gradient, step| step(&gradient, trial, weights)?.kept_if_costly(trial))
            };
            Ok((state, Box::new(backward) as Backward))
        };
        Ok((limit, Box::new(forward)))
    }
}
