//! `attention`: each head gives V P, where P is the softmax down the columns of KᵀQ/√d.
//!
//! Q, K and V are dense layers of one input, and so share its factor. All the heads go through each step together.

use std::sync::Arc;

use super::dense::{Dense, SCALES, Weights};
use super::norm::{Norm, USUAL_EPSILON};
use super::rotary::{Rotary, Turns};
use crate::compute::network::MAX_DEEP_NEURONS;
use crate::compute::ops::constants::Constant;
use crate::compute::ops::interface::Matrix;
use crate::compute::softmax::Mask;
use crate::error::{Result, bad_input, require};
use crate::math::largest;
use crate::network::arguments::Arguments;
use crate::network::entries::Entries;
use crate::network::layer::{Backward, Forward, Layer};
use crate::network::limit::{Limit, Units, Walk, Width};
use crate::network::planner::Planner;
use crate::network::reading::Reading;
use crate::network::state::{State, Trial};
use crate::network::weight_gradients::{Ignored, WeightGradients};

const MAX_HEADS: usize = 1024;
/// f32 rounds a larger logit by more than 0.1.
const LARGEST_LOGIT: f64 = 1e6;

struct Attention {
    heads: usize,
    kv_heads: usize,
    head_dim: Option<usize>,
    weights: Weights,
    mask: Mask,
    /// Of each head's queries and keys.
    norm: Option<Norm>,
    rotary: Option<Rotary>,
}

pub fn build(arguments: &mut dyn Arguments) -> Result<Box<dyn Layer>> {
    let is_causal = arguments.flag("causal")?;
    let is_normed = arguments.flag("qk_norm")?;
    let heads = arguments
        .count("heads", 1..=MAX_HEADS)?
        .ok_or_else(|| bad_input!("it needs heads, as in attention(heads=8)"))?;
    let kv_heads = arguments.count("kv_heads", 1..=heads)?.unwrap_or(heads);
    require!(heads.is_multiple_of(kv_heads), "its {heads} heads cannot share {kv_heads} kv_heads equally");
    let head_dim = arguments.count("head_dim", 1..=MAX_DEEP_NEURONS / heads)?;
    let weights = Weights::given(arguments.number("sigma", SCALES)?, arguments)?;
    let before = arguments.count("window", 1..=usize::MAX)?.map_or(usize::MAX, |window| window - 1);
    let mask = Mask { before, after: if is_causal { 0 } else { before } };
    let epsilon = arguments.number("eps", SCALES)?;
    require!(is_normed || epsilon.is_none(), "eps is for qk_norm");
    let norm = is_normed.then(|| Norm { is_centred: false, epsilon: epsilon.unwrap_or(USUAL_EPSILON) });
    Ok(Box::new(Attention { heads, kv_heads, head_dim, weights, mask, norm, rotary: Rotary::given(arguments)? }))
}

impl Attention {
    fn head_dim(&self, input: &Limit, walk: &Walk<'_>) -> usize {
        self.head_dim.unwrap_or(input.width.at(walk.width) / self.heads).max(1)
    }

    /// The layers of the queries, the keys and the values.
    fn projections(&self, input: &Limit, walk: &mut Walk<'_>) -> [Dense; 3] {
        walk.has_no_limit("mixes the columns by weights that stay random at any width");
        (walk.has_masks, walk.mixes_columns) = (true, true);
        let head_dim = self.head_dim(input, walk);
        [self.heads, self.kv_heads, self.kv_heads].map(|heads| Dense::matrix(heads * head_dim, self.weights))
    }

    /// Only a usual size: half from a column's own value, and half from the others'.
    fn output(&self, input: &Limit, values: Limit) -> Limit {
        let mixed = |entries: Entries| {
            let mean = entries.diagonal().iter().sum::<f64>() / entries.diagonal().len().max(1) as f64;
            entries.affine(0.5, 0.5 * mean)
        };
        Limit {
            width: self.head_dim.map_or(input.width, |head_dim| Width::Count(self.heads * head_dim)),
            is_gaussian: false,
            kernel: mixed(values.kernel),
            tangent: values.tangent.map(mixed),
            ..values
        }
    }

    /// The norm of each head of queries or keys, if there is one, and the units after it.
    fn normed(&self, projected: Limit, planner: &mut Planner<'_>) -> Result<(Option<Forward>, Units)> {
        let Some(norm) = self.norm else { return Ok((None, projected.units())) };
        let (normed, forward) = norm.prepare(projected, planner)?;
        Ok((Some(forward), normed.units()))
    }
}

impl Layer for Attention {
    fn is_independent(&self) -> bool {
        true
    }

    fn limit(&self, input: Limit, walk: &mut Walk<'_>) -> Result<Limit> {
        let [_, _, values] = self.projections(&input, walk).map(|dense| dense.limit(input.clone(), walk));
        Ok(self.output(&input, values?))
    }

    fn prepare(&self, input: Limit, planner: &mut Planner<'_>) -> Result<(Limit, Forward)> {
        let (heads, width, name) = (self.heads, input.width.at(planner.walk.width), planner.walk.layer());
        require!(
            self.head_dim.is_some() || width.is_multiple_of(heads),
            "{name} cannot split a width of {width} into {heads} heads; change either, or give head_dim"
        );
        let head_dim = self.head_dim(&input, &planner.walk);
        let [queries, keys, values] =
            self.projections(&input, &mut planner.walk).map(|dense| dense.prepare(input.clone(), planner));
        let ((queries, to_queries), (keys, to_keys), (values, to_values)) = (queries?, keys?, values?);
        let is_zero = |limit: &Limit| largest(limit.kernel.stds()) == 0.0;
        let has_logits = !is_zero(&queries) && !is_zero(&keys);
        let (query_norm, of_queries) = self.normed(queries, planner)?;
        let (key_norm, of_keys) = self.normed(keys, planner)?;
        let of_values = values.units();
        let output = self.output(&input, values);
        let of_output = output.units();

        // Columns are summed, so each matrix is brought to the unit of its largest. The queries carry the logits' scale.
        let top = |units: &[f64]| largest(units.iter().copied());
        let (key_unit, value_unit, gradient_unit) =
            (top(&of_keys.state), top(&of_values.state), top(&of_output.gradient));
        let logit = top(&of_queries.state) * key_unit;
        require!(
            !has_logits || logit <= LARGEST_LOGIT,
            "the logits of {name} have a size of {logit:.1e}, which f32 cannot follow"
        );
        let scale = key_unit / (head_dim as f64).sqrt();
        // Gradients are held times the root of their state's width, which is smaller for keys and values.
        let (back, narrowing) = (value_unit / gradient_unit, (self.kv_heads as f64 / heads as f64).sqrt());
        let mut row = |units: &[f64], factor: f64| planner.constants.row(|point| units[point] * factor);
        let inverse = |units: &[f64]| Vec::from_iter(units.iter().map(|unit| unit.recip()));
        let rows = Rows {
            into: [
                row(&of_queries.state, scale),
                row(&of_keys.state, key_unit.recip()),
                row(&of_values.state, value_unit.recip()),
            ],
            output: row(&inverse(&of_output.state), value_unit),
            gradient: row(&inverse(&of_output.gradient), gradient_unit),
            back: [
                row(&of_queries.gradient, back * scale),
                row(&of_keys.gradient, back * narrowing / key_unit),
                row(&of_values.gradient, narrowing / gradient_unit),
            ],
        };
        let turns = self.rotary.map(|rotary| rotary.prepare(head_dim, &mut planner.constants)).transpose()?;
        let step = Arc::new(Step {
            projections: [to_queries, to_keys, to_values],
            norms: [query_norm, key_norm, None],
            heads: [heads, self.kv_heads, self.kv_heads],
            mask: self.mask,
            turns,
            rows,
        });
        Ok((output, Box::new(move |input, trial| step.forward(input, trial))))
    }
}

/// What turns each column's own units into common ones and back. The triples are for queries, keys and values.
struct Rows {
    into: [Constant; 3],
    output: Constant,
    gradient: Constant,
    back: [Constant; 3],
}

const VALUES: usize = 2;

struct Step {
    projections: [Forward; 3],
    norms: [Option<Forward>; 3],
    heads: [usize; 3],
    mask: Mask,
    turns: Option<Turns>,
    rows: Rows,
}

/// The queries, the keys or the values, in common units.
struct Heads {
    values: Matrix,
    back_through_norm: Option<Backward>,
}

impl Step {
    fn forward(self: &Arc<Self>, input: &State, trial: &Trial<'_>) -> Result<(State, Backward)> {
        let (ops, mut projected, mut steps_back) = (trial.ops, Vec::new(), Vec::new());
        for projection in &self.projections {
            let (state, step_back) = projection(input, trial)?;
            projected.push(state.kept_if_costly(trial)?);
            steps_back.push(step_back);
        }
        let heads = self.all_heads(&projected, trial)?;
        let [outputs, entropies] = ops.attend(heads.each_ref().map(|own| &own.values), self.mask)?;
        trial.note(Reading::Entropies { heads: self.heads[0], mask: self.mask }, entropies);
        let output =
            State::whole(ops.join_heads(&outputs)?).scaled(ops.constant(self.rows.output), None).kept(trial)?;
        let step = self.clone();
        let backward = move |gradient: &State, trial: &Trial<'_>, weights: &mut dyn WeightGradients| {
            let in_projected = step.backward(&projected, gradient, trial)?;
            let mut in_input =
                steps_back.iter().zip(&in_projected).map(|(step, gradient)| step(gradient, trial, weights));
            let first = in_input.next().expect("there are queries")?;
            in_input.try_fold(first, |sum, next| Ok(sum.plus(next?, trial)))
        };
        Ok((output, Box::new(backward)))
    }

    /// The gradients in the queries, the keys and the values.
    fn backward(&self, projected: &[State], gradient: &State, trial: &Trial<'_>) -> Result<Vec<State>> {
        let (ops, heads) = (trial.ops, self.all_heads(projected, trial)?);
        let gradient = gradient.scaled(ops.constant(self.rows.gradient), None).kept(trial)?;
        let gradient = ops.split_heads(&gradient.values(trial)?, self.heads[0])?;
        let in_heads = ops.attend_back(heads.each_ref().map(|own| &own.values), self.mask, &gradient)?;
        let in_projection = |(kind, gradient): (usize, Matrix)| {
            let mut gradient = self.turned(kind, &gradient, -1.0, self.rows.back[kind], trial)?;
            if let Some(step_back) = &heads[kind].back_through_norm {
                gradient = step_back(&State::whole(gradient), trial, &mut Ignored)?.values(trial)?;
            }
            State::whole(ops.join_heads(&gradient)?).kept(trial)
        };
        in_heads.into_iter().enumerate().map(in_projection).collect()
    }

    fn all_heads(&self, projected: &[State], trial: &Trial<'_>) -> Result<[Heads; 3]> {
        let [queries, keys, values] = [0, 1, 2].map(|kind| self.heads_of(kind, &projected[kind], trial));
        Ok([queries?, keys?, values?])
    }

    fn heads_of(&self, kind: usize, projected: &State, trial: &Trial<'_>) -> Result<Heads> {
        let mut values = trial.ops.split_heads(&projected.kept(trial)?.values(trial)?, self.heads[kind])?;
        let mut back_through_norm = None;
        if let Some(norm) = &self.norms[kind] {
            let (normed, step_back) = norm(&State::whole(values), trial)?;
            (values, back_through_norm) = (normed.values(trial)?, Some(step_back));
        }
        Ok(Heads { values: self.turned(kind, &values, 1.0, self.rows.into[kind], trial)?, back_through_norm })
    }

    /// In other units, and turned by their positions unless they are values.
    fn turned(
        &self,
        kind: usize,
        heads: &Matrix,
        direction: f32,
        units: Constant,
        trial: &Trial<'_>,
    ) -> Result<Matrix> {
        let (ops, units) = (trial.ops, trial.ops.constant(units));
        match self.turns.filter(|_| kind != VALUES) {
            Some(turns) => turns.apply(ops, heads, direction, &units),
            None => ops.multiply(heads, &units, None),
        }
    }
}
