//! `experts`: each column goes through the layers of the few experts that a router gives it, and their outputs are weighted.
//!
//! A device's shapes cannot depend on the routing. So the k pairs of each column and one of its experts are the columns of a
//! single pass, in which a dense layer takes the inner products between different experts as 0. Each expert then meets its own
//! normals, which is exact in law.

use std::sync::Arc;

use super::dense::{Dense, SCALES, Weights};
use super::routing::{Routes, Routing, Rule};
use crate::compute::ops::constants::Constant;
use crate::compute::ops::interface::Matrix;
use crate::compute::pivoted::MAX_POINTS;
use crate::compute::ranks::MAX_ROWS;
use crate::error::{Result, bad_input, require};
use crate::network::arguments::Arguments;
use crate::network::layer::{Backward, Chain, Forward, Layer};
use crate::network::limit::{Limit, Walk};
use crate::network::planner::Planner;
use crate::network::state::{State, Trial};
use crate::network::weight_gradients::WeightGradients;

struct Experts {
    rule: Rule,
    router: Dense,
    layers: Chain,
}

pub fn build(arguments: &mut dyn Arguments) -> Result<Box<dyn Layer>> {
    let (is_normalised, is_sigmoid) = (arguments.flag("normalize")?, arguments.flag("sigmoid")?);
    let usage = || bad_input!("it needs count, top and layers, as in experts(count=8, top=2, dense(4N), gelu, dense)");
    let layers = arguments.layers()?;
    let experts = arguments.count("count", 1..=MAX_ROWS)?.ok_or_else(usage)?;
    let chosen = arguments.count("top", 1..=experts)?.ok_or_else(usage)?;
    let groups = arguments.count("groups", 1..=experts)?.unwrap_or(1);
    let chosen_groups = arguments.count("top_groups", 1..=groups)?.unwrap_or(groups);
    require!(experts.is_multiple_of(groups), "its {experts} experts cannot make {groups} equal groups");
    require!(chosen <= chosen_groups * experts / groups, "its top_groups have fewer than {chosen} experts");
    let router = Dense::matrix(experts, Weights::given(arguments.number("sigma", SCALES)?, arguments)?);
    let rule = Rule { experts, chosen, groups, chosen_groups, is_normalised, is_sigmoid };
    Ok(Box::new(Experts { rule, router, layers }))
}

impl Experts {
    fn enter(&self, walk: &mut Walk<'_>) -> Result<()> {
        require!(!self.layers.joins_columns(), "{} cannot have attention or experts inside", walk.layer());
        walk.has_no_limit("routes the columns by weights that stay random at any width");
        walk.has_experts = true;
        Ok(())
    }

    /// Only a usual size.
    fn output(&self, of_expert: Limit) -> Limit {
        let square = self.rule.usual_size().powi(2);
        Limit {
            is_gaussian: false,
            kernel: of_expert.kernel.affine(square, 0.0),
            tangent: of_expert.tangent.map(|tangent| tangent.affine(square, 0.0)),
            means: of_expert.means.iter().map(|mean| mean * square.sqrt()).collect(),
            covariances: None,
            ..of_expert
        }
    }
}

impl Layer for Experts {
    fn is_independent(&self) -> bool {
        self.layers.is_independent()
    }

    fn joins_columns(&self) -> bool {
        true
    }

    fn limit(&self, input: Limit, walk: &mut Walk<'_>) -> Result<Limit> {
        self.enter(walk)?;
        self.router.limit(input.clone(), walk)?;
        Ok(self.output(self.layers.limit(input, walk)?))
    }

    fn prepare(&self, input: Limit, planner: &mut Planner<'_>) -> Result<(Limit, Forward)> {
        self.enter(&mut planner.walk)?;
        let (Rule { experts, chosen, .. }, columns) = (self.rule, planner.constants.columns);
        require!(
            chosen * columns <= MAX_POINTS,
            "with {chosen} experts for each token, there may be up to {} tokens, not {columns}",
            MAX_POINTS / chosen
        );
        let (logits, router) = self.router.prepare(input.clone(), planner)?;
        let (of_logits, size) = (logits.units(), self.rule.usual_size());
        let routing = Routing::new(self.rule, &of_logits.state, planner);
        planner.constants.repeat_columns(chosen);
        let (of_expert, layers) = self.layers.prepare(input, planner)?;
        let (own, widths) = (of_expert.units(), (of_expert.width.at(planner.walk.width) * experts) as f64);
        let step = Arc::new(Step {
            router,
            routing,
            layers,
            ones: planner.constants.row(|_| 1.0),
            to_output: planner.constants.row(|_| size.recip()),
            to_shares: planner
                .constants
                .row(|at| widths.sqrt() * own.state[at] / own.gradient[at] * of_logits.gradient[at] / size),
        });
        planner.constants.repeat_columns(1);
        Ok((self.output(of_expert), Box::new(move |input, trial| step.forward(input, trial))))
    }
}

/// Its rows have a column for each pair.
struct Step {
    router: Forward,
    routing: Routing,
    layers: Forward,
    ones: Constant,
    /// From an expert's units to the output's.
    to_output: Constant,
    /// From the mean product of an expert's output and the gradient, to the gradient in its share in the router's units.
    to_shares: Constant,
}

impl Step {
    /// Lets `work` see the pairs as the columns of a trial.
    fn on_pairs<T>(
        &self,
        same_expert: &Matrix,
        trial: &Trial<'_>,
        work: impl FnOnce(&Trial<'_>) -> Result<T>,
    ) -> Result<T> {
        let of_pairs = Trial {
            goes_backward: trial.goes_backward,
            max_cost: trial.max_cost,
            same_weights: Some(same_expert.clone()),
            ..Trial::new(trial.ops, trial.width, trial.segment_len, self.ones)
        };
        let made = work(&of_pairs);
        trial.readings.borrow_mut().extend(of_pairs.readings.take());
        made
    }

    fn forward(self: &Arc<Self>, input: &State, trial: &Trial<'_>) -> Result<(State, Backward)> {
        let (ops, (logits, back_through_router)) = (trial.ops, (self.router)(input, trial)?);
        let routes = self.routing.routes(&logits.values(trial)?, trial)?;
        let Routes { spread, gather, same_expert, shares, .. } = routes.clone();
        let pairs = input.times(spread.clone(), 1.0, None).kept(trial)?;
        let (outputs, back_through_experts) =
            self.on_pairs(&same_expert, trial, |trial| (self.layers)(&pairs, trial))?;
        let (outputs, weights) = (outputs.kept(trial)?, ops.multiply(&shares, &ops.constant(self.to_output), None)?);
        let (output, step) =
            (outputs.scaled(weights.clone(), None).times(gather.clone(), 1.0, None).kept(trial)?, self.clone());
        let backward = move |gradient: &State, trial: &Trial<'_>, matrices: &mut dyn WeightGradients| {
            let (ops, gradient) = (trial.ops, gradient.times(spread.clone(), 1.0, None).kept(trial)?);
            let [along] = trial.column_products([[&gradient, &outputs]])?;
            let in_logits =
                step.routing.back(&routes, &ops.multiply(&along, &ops.constant(step.to_shares), None)?, trial)?;
            let in_outputs = gradient.scaled(weights.clone(), None).kept_if_costly(trial)?;
            let in_pairs =
                step.on_pairs(&same_expert, trial, |trial| back_through_experts(&in_outputs, trial, matrices))?;
            let by_router = back_through_router(&State::whole(in_logits), trial, matrices)?;
            in_pairs.times(gather.clone(), 1.0, Some(by_router)).kept(trial)
        };
        Ok((output, Box::new(backward)))
    }
}
