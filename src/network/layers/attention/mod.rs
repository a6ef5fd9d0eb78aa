//! `attention`: each head gives V P, where P is the softmax down the columns of KᵀQ/√d.
//!
//! Q, K and V are dense layers of one input, and so share its factor. In latent attention they read narrow, normalised states
//! instead, and all the heads share the keys' rotary part: see DeepSeek-AI, *DeepSeek-V2* (2024).

mod rotary;
mod step;

use std::sync::Arc;

use super::dense::{Dense, SCALES, Weights};
use super::norm::{Norm, USUAL_EPSILON};
use crate::compute::attention::Scoring;
use crate::compute::network::MAX_DEEP_NEURONS;
use crate::compute::softmax::Mask;
use crate::error::{Result, bad_input, require};
use crate::math::largest;
use crate::network::arguments::Arguments;
use crate::network::entries::Entries;
use crate::network::layer::{Chain, Forward, Layer};
use crate::network::limit::{Limit, Units, Walk, Width};
use crate::network::planner::Planner;
use rotary::Rotary;
use step::{Part, Role, Step};

const MAX_HEADS: usize = 1024;
/// f32 rounds a larger logit by more than 0.1.
const LARGEST_LOGIT: f64 = 1e6;

struct Attention {
    heads: usize,
    kv_heads: usize,
    head_dim: Option<usize>,
    value_dim: Option<usize>,
    /// Of the matrices that read the input.
    weights: Weights,
    /// For the queries, and for the keys and the values.
    latents: [Option<Latent>; 2],
    /// What the logits are multiplied by, if not by 1/√d.
    scale: Option<f64>,
    scoring: Scoring,
    /// Of the queries and the keys, and of any latent states.
    norm: Norm,
    normed: Normed,
    rotary: Option<Rotary>,
}

#[derive(Clone, Copy)]
struct Latent {
    rank: usize,
    /// Of the matrices that read it.
    weights: Weights,
}

#[derive(Clone, Copy, PartialEq)]
enum Normed {
    Not,
    EachHead,
    AllHeads,
}

/// Some neurons of each head of the queries, the keys or the values, which one matrix makes.
struct Projection {
    role: Role,
    /// 0 for the input, and then its latent states.
    source: usize,
    heads: usize,
    dim: usize,
    is_turned: bool,
}

pub fn build(arguments: &mut dyn Arguments) -> Result<Box<dyn Layer>> {
    let is_causal = arguments.flag("causal")?;
    let normed = match [arguments.flag("qk_norm")?, arguments.flag("full_qk_norm")?] {
        [true, true] => return Err(bad_input!("it takes qk_norm or full_qk_norm, not both")),
        [true, _] => Normed::EachHead,
        [_, true] => Normed::AllHeads,
        _ => Normed::Not,
    };
    let heads = arguments
        .count("heads", 1..=MAX_HEADS)?
        .ok_or_else(|| bad_input!("it needs heads, as in attention(heads=8)"))?;
    let kv_heads = arguments.count("kv_heads", 1..=heads)?.unwrap_or(heads);
    require!(heads.is_multiple_of(kv_heads), "its {heads} heads cannot share {kv_heads} kv_heads equally");
    let head_dim = arguments.count("head_dim", 1..=MAX_DEEP_NEURONS / heads)?;
    let weights = Weights::given(arguments.number("sigma", SCALES)?, arguments)?;
    let before = arguments.count("window", 1..=usize::MAX)?.map_or(usize::MAX, |window| window - 1);
    let mask = Mask { before, after: if is_causal { 0 } else { before } };
    let (epsilon, rotary) = (arguments.number("eps", SCALES)?, Rotary::given(arguments)?);
    let value_dim = arguments.count("value_dim", 1..=MAX_DEEP_NEURONS / heads)?;
    let (scale, cap) =
        (arguments.number("scale", SCALES)?, arguments.number("cap", 1e-6..=1e30)?.map(|cap| cap as f32));
    let mut latent = |rank: &'static str, std: &'static str| {
        let (given, own) = (arguments.count(rank, 1..=MAX_DEEP_NEURONS)?, arguments.number(std, SCALES)?);
        require!(given.is_some() || own.is_none(), "{std} needs {rank}");
        Ok(given.map(|rank| Latent { rank, weights: own.map_or(weights, Weights::Std) }))
    };
    let latents = [latent("q_rank", "q_std")?, latent("kv_rank", "kv_std")?];
    require!(
        latents[1].is_none() || normed == Normed::Not,
        "kv_rank cannot go with a norm of the queries and the keys"
    );
    let has_norm = normed != Normed::Not || latents.iter().any(Option::is_some);
    require!(has_norm || epsilon.is_none(), "eps is for qk_norm, full_qk_norm, q_rank and kv_rank");
    let (norm, scoring) =
        (Norm { is_centred: false, epsilon: epsilon.unwrap_or(USUAL_EPSILON) }, Scoring { mask, cap });
    Ok(Box::new(Attention {
        heads,
        kv_heads,
        head_dim,
        value_dim,
        weights,
        latents,
        scale,
        scoring,
        norm,
        normed,
        rotary,
    }))
}

impl Attention {
    fn head_dim(&self, input: &Limit, walk: &Walk<'_>) -> usize {
        self.head_dim.unwrap_or(input.width.at(walk.width) / self.heads).max(1)
    }

    /// From the input to itself and to each latent state.
    fn sources(&self, walk: &mut Walk<'_>) -> Vec<Chain> {
        walk.has_no_limit("mixes the columns by weights that stay random at any width");
        (walk.has_masks, walk.mixes_columns) = (true, true);
        let latent =
            |own: &Latent| Chain::default().then(Dense::matrix(own.rank, self.weights), walk).then(self.norm, walk);
        [Chain::default()].into_iter().chain(self.latents.iter().flatten().map(latent)).collect()
    }

    /// The values come last.
    fn projections(&self, head_dim: usize) -> Vec<Projection> {
        let [has_queries, has_keys] = self.latents.map(|latent| usize::from(latent.is_some()));
        let (queries, keys) =
            ((Role::Queries, has_queries, self.heads), (Role::Keys, has_keys * (1 + has_queries), self.kv_heads));
        let part =
            |(role, source, heads), dim: usize, is_turned: bool| Projection { role, source, heads, dim, is_turned };
        let mut all = match self.rotary.filter(|_| has_keys > 0).map(|rotary| rotary.dim(head_dim).min(head_dim)) {
            None => vec![part(queries, head_dim, true), part(keys, head_dim, true)],
            Some(turned) => vec![
                part(queries, head_dim - turned, false),
                part(queries, turned, true),
                part(keys, head_dim - turned, false),
                part((Role::Keys, 0, 1), turned, true),
            ],
        };
        all.retain(|projection| projection.dim > 0);
        all.push(part((Role::Values, keys.1, keys.2), self.value_dim.unwrap_or(head_dim), false));
        all
    }

    fn layers_of(&self, &Projection { role, source, heads, dim, .. }: &Projection, walk: &Walk<'_>) -> Chain {
        let weights =
            [self.weights].into_iter().chain(self.latents.iter().flatten().map(|latent| latent.weights)).nth(source);
        let matrix = Chain::default().then(Dense::matrix(heads * dim, weights.expect("the source is there")), walk);
        if self.normed == Normed::AllHeads && role != Role::Values { matrix.then(self.norm, walk) } else { matrix }
    }

    /// Only a usual size: half from a column's own value, and half from the others'.
    fn output(&self, input: &Limit, values: Limit) -> Limit {
        let mixed = |entries: Entries| {
            let mean = entries.diagonal().iter().sum::<f64>() / entries.diagonal().len().max(1) as f64;
            entries.affine(0.5, 0.5 * mean)
        };
        Limit {
            width: self.value_dim.or(self.head_dim).map_or(input.width, |dim| Width::Count(self.heads * dim)),
            is_gaussian: false,
            kernel: mixed(values.kernel),
            tangent: values.tangent.map(mixed),
            ..values
        }
    }

    /// The norm of each of its heads, if there is one, and the units after it.
    fn normed(&self, role: Role, projected: Limit, planner: &mut Planner<'_>) -> Result<(Option<Forward>, Units)> {
        if self.normed != Normed::EachHead || role == Role::Values {
            return Ok((None, projected.units()));
        }
        self.norm.prepare(projected, planner).map(|(normed, forward)| (Some(forward), normed.units()))
    }
}

impl Layer for Attention {
    fn is_independent(&self) -> bool {
        true
    }

    fn joins_columns(&self) -> bool {
        true
    }

    fn limit(&self, input: Limit, walk: &mut Walk<'_>) -> Result<Limit> {
        let sources =
            self.sources(walk).iter().map(|layers| layers.limit(input.clone(), walk)).collect::<Result<Vec<_>>>()?;
        let mut last = input.clone();
        for projection in self.projections(self.head_dim(&input, walk)) {
            last = self.layers_of(&projection, walk).limit(sources[projection.source].clone(), walk)?;
        }
        Ok(self.output(&input, last))
    }

    fn prepare(&self, input: Limit, planner: &mut Planner<'_>) -> Result<(Limit, Forward)> {
        let (heads, width, name) = (self.heads, input.width.at(planner.walk.width), planner.walk.layer());
        require!(
            self.head_dim.is_some() || width.is_multiple_of(heads),
            "{name} cannot split a width of {width} into {heads} heads; change either, or give head_dim"
        );
        let (head_dim, sources) = (self.head_dim(&input, &planner.walk), self.sources(&mut planner.walk));
        let sources =
            sources.iter().map(|layers| layers.prepare(input.clone(), planner)).collect::<Result<Vec<_>>>()?;
        let (mut prepared, mut output, mut has_logits) = (Vec::new(), input.clone(), true);
        for projection in self.projections(head_dim) {
            let (limit, forward) =
                self.layers_of(&projection, &planner.walk).prepare(sources[projection.source].0.clone(), planner)?;
            match projection.role {
                Role::Values => output = self.output(&input, limit.clone()),
                _ => has_logits &= largest(limit.kernel.stds()) > 0.0,
            }
            let (norm, units) = self.normed(projection.role, limit, planner)?;
            prepared.push((projection, units, forward, norm));
        }

        // Columns are summed, so each matrix is brought to the unit of its largest. The queries carry the logits' scale.
        let top = |role: Role| {
            largest(prepared.iter().filter(|(own, ..)| own.role == role).flat_map(|(_, units, ..)| units.state.clone()))
        };
        let ([query_unit, key_unit, value_unit], of_output) =
            ([Role::Queries, Role::Keys, Role::Values].map(top), output.units());
        let (gradient_unit, root_dim) = (largest(of_output.gradient.iter().copied()), (head_dim as f64).sqrt());
        let scale = key_unit * self.scale.unwrap_or(root_dim.recip());
        let logit = query_unit * scale * root_dim;
        require!(
            !has_logits || logit <= LARGEST_LOGIT,
            "the logits of {name} have a size of {logit:.1e}, which f32 cannot follow"
        );
        let (constants, output_width, mut parts) =
            (&mut planner.constants, output.width.at(planner.walk.width), Vec::new());
        for (Projection { role, source, heads, dim, is_turned }, units, projection, norm) in prepared {
            let into = [scale, key_unit.recip(), value_unit.recip()][role as usize];
            // Gradients are held times the root of their state's width.
            let back = into * value_unit / gradient_unit * ((heads * dim) as f64 / output_width as f64).sqrt();
            parts.push(Part {
                role,
                source,
                projection,
                norm,
                heads,
                dim,
                turns: self.rotary.filter(|_| is_turned).map(|rotary| rotary.prepare(dim, constants)).transpose()?,
                into: constants.row(|point| units.state[point] * into),
                back: constants.row(|point| units.gradient[point] * back),
            });
        }
        let step = Arc::new(Step {
            sources: sources.into_iter().map(|(_, forward)| forward).collect(),
            parts,
            heads: [heads, self.kv_heads, self.kv_heads],
            scoring: self.scoring,
            to_output: constants.row(|point| value_unit / of_output.state[point]),
            from_gradient: constants.row(|point| gradient_unit / of_output.gradient[point]),
        });
        Ok((output, Box::new(move |input, trial| step.forward(input, trial))))
    }
}
