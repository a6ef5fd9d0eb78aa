//! Small, well-conditioned networks that between them take every shader that a traced one does, for the check of a GPU.

use super::language_model::{Kind, LanguageModel};
use super::traced::{Source, Traced};
use crate::compute::cut_down::USUAL_POINTS;
use crate::compute::margin::LEAST_MARGIN;
use crate::compute::pivoted::LARGE_FROM;
use crate::error::Result;
use crate::model::Activation;
use crate::model::expr::Expr;
use crate::network::cut_down::probe;
use crate::network::grammar::{self, Bindings};
use crate::network::layer::Chain;
use crate::network::planner::add_probe;
use crate::watch::Watch;

const BLOCK: &str =
    "residual(layernorm, attention(heads=2, kv_heads=1, head_dim=4, causal, qk_norm, rotary=100, cap=3), dense)";
/// Each token's best expert is seldom near enough to its second for rounding to change it.
const EXPERTS: &str = "experts(count=4, top=1, groups=2, top_groups=1, sigma=1, dense(sigma=1))";
const PROBED_WIDTH: usize = 64;

/// A language model of one block, and a network for each function. Each comes with the share by which devices may differ.
pub fn networks(like: &[Traced]) -> Result<Vec<(Traced, f64)>> {
    let columns = like.iter().map(|traced| traced.constants.columns).max().unwrap_or(1);
    let tokens = if columns >= LARGE_FROM { LARGE_FROM } else { columns.clamp(2, USUAL_POINTS) };
    // Wide enough for its weights to be revealed lazily.
    let (width, watch) = (4 * tokens + 16, Watch::default());
    let model = LanguageModel {
        vocabulary: 2 * tokens,
        std: (width as f64).sqrt().recip(),
        positions: Some(tokens),
        norm: "rmsnorm".into(),
        kind: Kind::Decoder { is_tied: false },
        logit_cap: Some(3.0),
        ..LanguageModel::default()
    };
    let identity = Activation::built_in("x");
    let bindings = Bindings { sigma: 0.3, bias: 0.1, ..Bindings::of(&identity) };
    let (blocks, ids) = (grammar::parse(BLOCK, bindings)?.blocks, model.first_ids(tokens));
    let mut networks =
        vec![(Traced::new(&Source::Tokens(&model, &ids), &blocks, width, true, &watch)?, 4.0 * LEAST_MARGIN)];
    if let Some(pairs) =
        like.iter().filter(|traced| traced.has_experts).map(|traced| traced.constants.most_columns()).max()
    {
        let tokens = if pairs >= LARGE_FROM { LARGE_FROM } else { USUAL_POINTS };
        let (source, blocks) = (Source::RandomTokens(tokens), grammar::parse(EXPERTS, bindings)?.blocks);
        networks.push((Traced::new(&source, &blocks, 2 * tokens, true, &watch)?, 4.0 * LEAST_MARGIN));
    }
    let mut probes: Vec<(Expr, f64)> = Vec::new();
    like.iter().flat_map(|traced| &traced.probes).for_each(|(phi, gain)| add_probe(&mut probes, phi, *gain));
    for (item, margin) in probes.iter().map(probe) {
        let source = Source::RandomTokens(tokens.min(USUAL_POINTS));
        networks.push((Traced::new(&source, &[Chain(vec![item])], PROBED_WIDTH, false, &watch)?, margin));
    }
    Ok(networks)
}
