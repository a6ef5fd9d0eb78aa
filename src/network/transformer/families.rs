//! Each `model_type` as a network's text.
//!
//! Biases start at zero and norms' gains at 1, and dropout is off as in evaluation, so their keys change nothing.

use super::blocks::{Blocks, LLAMA, Order, Usual, rms_norm, window};
use super::config::{COUNT, Config, EPSILON, FLAG, POSITIVE, SIZE, WHOLE, WHOLES, WORD};
use super::mixtures::{deepseek_v3, mixtral, qwen3_moe};
use super::recipe::{Init, Recipe, exact};
use super::refusals::{require_modelled_keys, require_plain_code};
use crate::error::{Result, bad_input, quoted, require};
use crate::network::signal::language_model::LanguageModel;
use crate::setting::SET;

pub struct Transformer {
    /// The blocks, in the grammar.
    pub network: String,
    /// N and L.
    pub width: usize,
    pub depth: usize,
    pub model: LanguageModel,
}

type Family = fn(Order<'_>) -> Result<Transformer>;

const FAMILIES: [(&str, Family); 18] = [
    ("bert", bert),
    ("deepseek_v3", deepseek_v3),
    ("gemma2", gemma2),
    ("gemma3_text", gemma3),
    ("gpt2", gpt2),
    ("gpt_neox", gpt_neox),
    ("granite", granite),
    ("llama", llama),
    ("mistral", mistral),
    ("mixtral", mixtral),
    ("olmo2", olmo2),
    ("olmo3", olmo3),
    ("phi3", phi3),
    ("qwen2", qwen),
    ("qwen3", qwen),
    ("qwen3_moe", qwen3_moe),
    ("roberta", roberta),
    ("smollm3", smollm3),
];

fn family_of(name: &str) -> Result<Family> {
    let names = || FAMILIES.map(|(name, _)| name).join(", ");
    let found = FAMILIES.iter().find(|(known, _)| *known == name).map(|&(_, family)| family);
    found.ok_or_else(|| bad_input!("the config's model_type {} is not modelled; these are: {}", quoted(name), names()))
}

pub fn transformer(config: &Config, recipe: &Recipe, tokens: usize) -> Result<Transformer> {
    require!(
        config.peek("model_type").is_some(),
        "the config has no model_type; name its family, as in {SET} model_type=llama"
    );
    let family = &config.get("model_type", None, WORD)?;
    let write = family_of(family)?;
    if let Some(own) = config.own_family.as_ref().filter(|own| family_of(own).is_err()) {
        return Err(bad_input!(
            "the config's own model_type {} is not modelled, and {SET} cannot make it {}, whose blocks are not the same",
            quoted(own),
            quoted(family)
        ));
    }
    require_plain_code(config, family)?;
    let made = write(Order { family, config, recipe, tokens })?;
    require_modelled_keys(config, made.model.kind).map(|()| made)
}

const BASE: Usual =
    Usual { width: 768, inner: 3072, depth: 12, heads: 12, activation: ["hidden_act", "gelu"], ..LLAMA };

fn gpt2(order: Order<'_>) -> Result<Transformer> {
    let (norm, activation) = (("layernorm", "layer_norm_epsilon", 1e-5), ["activation_function", "gelu_new"]);
    let mut blocks =
        Blocks::new(order, Usual { vocabulary: 50257, norm, activation, pad: None, is_tied: true, ..BASE })?;
    // transformers shrinks the ends of this family's branches.
    blocks.init = if blocks.init == Init::Transformers { Init::Megatron } else { blocks.init };
    let branches = [blocks.splitting(", causal=true")?, blocks.plain(order.config.optional("n_inner", None, SIZE)?)?];
    let mut made = blocks.decoder(blocks.pre_norm(branches))?;
    made.model.positions = Some(order.config.get("n_positions", 1024, COUNT)?);
    Ok(made)
}

fn post_norm_encoder(order: Order<'_>, vocabulary: usize, pad: i64) -> Result<Transformer> {
    let blocks = Blocks::new(
        order,
        Usual { vocabulary, norm: ("layernorm", "layer_norm_eps", 1e-12), pad: Some(Some(pad)), ..BASE },
    )?;
    let branches = [blocks.splitting("")?, blocks.plain(Some(blocks.inner()?))?];
    let mut made = blocks.encoder(branches.map(|branch| format!("residual({branch}), {}", blocks.norm)).join(", "))?;
    made.model.positions = Some(order.config.get("max_position_embeddings", 512, COUNT)?);
    Ok(made)
}

fn bert(order: Order<'_>) -> Result<Transformer> {
    post_norm_encoder(order, 30522, 0)
}

/// Its positions start after the pad's id, and a pad has the position of that id, whose embedding is zero.
fn roberta(order: Order<'_>) -> Result<Transformer> {
    let mut made = post_norm_encoder(order, 50265, 1)?;
    let pad = made
        .model
        .pad
        .ok_or_else(|| bad_input!("the config needs a pad_token_id, from which roberta counts its positions"))?;
    (made.model.positions, made.model.pad_has_no_position) =
        (made.model.positions.map(|all| all.saturating_sub(pad + 1)), true);
    Ok(made)
}

fn gpt_neox(order: Order<'_>) -> Result<Transformer> {
    let (config, norm) = (order.config, ("layernorm", "layer_norm_eps", 1e-5));
    let rope_theta = config.get("rotary_emb_base", 1e4, POSITIVE)?;
    let sizes = Usual { vocabulary: 50432, width: 6144, inner: 24576, depth: 44, heads: 64, ..BASE };
    let blocks = Blocks::new(order, Usual { norm, rope_theta, pad: None, ..sizes })?;
    let rotary =
        blocks.partly_rotary(blocks.rope(blocks.width / blocks.heads)?, config.get("rotary_pct", 0.25, EPSILON)?)?;
    let branches = [blocks.splitting(&format!(", causal=true{rotary}"))?, blocks.plain(Some(blocks.inner()?))?];
    match config.get("use_parallel_residual", true, FLAG)? {
        true => blocks.decoder(format!("residual({}, sum(({}), ({})))", blocks.norm, branches[0], branches[1])),
        false => blocks.decoder(blocks.pre_norm(branches)),
    }
}

/// Llama's blocks, with these arguments for each one's attention.
fn like_llama(blocks: &Blocks<'_>, arguments: impl Fn(usize) -> Result<String>) -> Result<Transformer> {
    blocks.decoder(blocks.pre_norm([blocks.grouped(arguments)?, blocks.gated(blocks.inner()?)?]))
}

fn llama(order: Order<'_>) -> Result<Transformer> {
    let blocks = Blocks::new(order, LLAMA)?;
    like_llama(&blocks, |_| blocks.rotary())
}

fn mistral(order: Order<'_>) -> Result<Transformer> {
    let blocks = Blocks::new(order, Usual { inner: 14336, kv_heads: Some(8), positions: 131072, ..LLAMA })?;
    let (size, sliding) = (order.config.optional("sliding_window", Some(4096), COUNT)?, blocks.sliding(|_| true)?);
    like_llama(&blocks, |block| Ok(blocks.rotary()? + &window(size.filter(|_| sliding[block]))))
}

/// The window of the blocks that slide, if the config uses one.
pub fn window_if_used(config: &Config, usual: Option<usize>) -> Result<Option<usize>> {
    if config.get("use_sliding_window", false, FLAG)? {
        config.optional("sliding_window", usual, COUNT)
    } else {
        Ok(None)
    }
}

/// Qwen 3 has a norm of each head.
fn qwen(order: Order<'_>) -> Result<Transformer> {
    let (is_third, sizes) =
        (order.family == "qwen3", Usual { vocabulary: 151936, inner: 22016, kv_heads: Some(32), ..LLAMA });
    let blocks = Blocks::new(order, Usual { head_dim: is_third.then_some(128), positions: 32768, ..sizes })?;
    let (size, norm) =
        (window_if_used(order.config, Some(4096))?, if is_third { blocks.qk_norm("qk_norm") } else { String::new() });
    let first = size.map(|_| order.config.get("max_window_layers", 28, WHOLE)).transpose()?;
    let sliding = first.map_or(Ok(vec![false; blocks.depth]), |first| blocks.sliding(|block| block as i64 >= first))?;
    like_llama(&blocks, |block| Ok(format!("{norm}{}{}", blocks.rotary()?, window(size.filter(|_| sliding[block])))))
}

fn phi3(order: Order<'_>) -> Result<Transformer> {
    let sizes = Usual { vocabulary: 32064, width: 3072, inner: 8192, positions: 4096, ..LLAMA };
    let blocks = Blocks::new(order, Usual { norm: rms_norm(1e-5), pad: Some(Some(32000)), ..sizes })?;
    let is_yarn = order.config.peek("rope_parameters.rope_type").is_some_and(|kind| kind == "yarn");
    require!(!is_yarn, "phi3 treats the rope_type 'yarn' as longrope, which is not modelled");
    let size = order.config.optional("sliding_window", None, COUNT)?;
    like_llama(&blocks, |_| Ok(blocks.partly_rotary(blocks.rope(blocks.head_dim()?)?, 1.0)? + &window(size)))
}

fn smollm3(order: Order<'_>) -> Result<Transformer> {
    let sizes =
        Usual { vocabulary: 128256, width: 2048, depth: 36, heads: 16, kv_heads: Some(4), positions: 32768, ..LLAMA };
    let (config, blocks) =
        (order.config, Blocks::new(order, Usual { rope_theta: 2e6, pad: Some(Some(128004)), is_tied: true, ..sizes })?);
    // Despite its name, an entry of 1 is for a block that has rotary positions.
    let turns = match config.optional("no_rope_layers", None, WHOLES)? {
        Some(list) => blocks.for_each_block("no_rope_layers", list.iter().map(|&entry| entry != 0).collect())?,
        None => config
            .get("no_rope_layer_interval", 4, COUNT)
            .map(|every| (1..=blocks.depth).map(|block| block % every != 0).collect())?,
    };
    let (size, sliding) = (window_if_used(config, None)?, blocks.sliding(|block| !turns[block])?);
    let rotary = |block: usize| if turns[block] { blocks.rotary() } else { Ok(String::new()) };
    like_llama(&blocks, |block| Ok(rotary(block)? + &window(size.filter(|_| sliding[block]))))
}

fn granite(order: Order<'_>) -> Result<Transformer> {
    let (blocks, multiplier) = (Blocks::new(order, LLAMA)?, |key: &str| order.config.get(key, 1.0, POSITIVE));
    let (scale, shrink) = (exact(multiplier("attention_multiplier")?), exact(multiplier("residual_multiplier")?));
    let branches =
        [blocks.grouped(|_| Ok(format!(", scale={scale}{}", blocks.rotary()?)))?, blocks.gated(blocks.inner()?)?];
    let mut made = blocks.decoder(blocks.pre_norm(branches.map(|branch| format!("{branch}, scale({shrink})"))))?;
    made.model.embedding_scale = Some(multiplier("embedding_multiplier")?);
    made.model.logit_scale = Some(multiplier("logits_scaling")?.recip());
    Ok(made)
}

const GEMMA: Usual = Usual {
    vocabulary: 256000,
    width: 2304,
    inner: 9216,
    depth: 26,
    heads: 8,
    kv_heads: Some(4),
    head_dim: Some(256),
    activation: ["hidden_activation", "gelu_pytorch_tanh"],
    positions: 8192,
    pad: Some(Some(0)),
    is_tied: true,
    ..LLAMA
};

/// With a norm on both sides of each branch. All but one in `period` blocks slide, and `arguments` is told which.
fn like_gemma(
    blocks: &Blocks<'_>,
    period: usize,
    usual_cap: Option<f64>,
    arguments: impl Fn(bool) -> Result<String>,
) -> Result<Transformer> {
    let (config, sliding) = (blocks.config, blocks.sliding(|block| (block + 1) % period != 0)?);
    let (size, scalar) = (
        config.optional("sliding_window", Some(4096), COUNT)?,
        exact(config.get("query_pre_attn_scalar", 256.0, POSITIVE)?),
    );
    let own = |block: usize| {
        Ok(format!(", scale=1/sqrt({scalar}){}{}", arguments(sliding[block])?, window(size.filter(|_| sliding[block]))))
    };
    let branches =
        [blocks.grouped(own)?, blocks.gated(blocks.inner()?)?].map(|branch| format!("{branch}, {}", blocks.norm));
    let mut made = blocks.decoder(blocks.pre_norm(branches))?;
    made.model.embedding_scale = Some((blocks.width as f64).sqrt());
    made.model.logit_cap = config.optional("final_logit_softcapping", usual_cap, POSITIVE)?;
    Ok(made)
}

fn gemma2(order: Order<'_>) -> Result<Transformer> {
    let (blocks, cap) =
        (Blocks::new(order, GEMMA)?, order.config.optional("attn_logit_softcapping", Some(50.0), POSITIVE)?);
    let cap = cap.map_or(String::new(), |cap| format!(", cap={}", exact(cap)));
    like_gemma(&blocks, 2, Some(30.0), |_| Ok(format!("{cap}{}", blocks.rotary()?)))
}

fn gemma3(order: Order<'_>) -> Result<Transformer> {
    let blocks = Blocks::new(order, Usual { vocabulary: 262208, positions: 131072, rope_theta: 1e6, ..GEMMA })?;
    let (period, local) = (
        order.config.get("sliding_window_pattern", 6, COUNT)?,
        order.config.get("rope_local_base_freq", 1e4, POSITIVE)?,
    );
    like_gemma(&blocks, period, None, |is_sliding| {
        Ok(blocks.qk_norm("qk_norm") + &blocks.rotary_of_kind(is_sliding, local)?)
    })
}

const OLMO: Usual = Usual { vocabulary: 50304, norm: rms_norm(1e-5), pad: Some(Some(1)), ..LLAMA };

/// With the norm after each branch, and one of all the queries and of all the keys.
fn like_olmo(blocks: &Blocks<'_>, arguments: impl Fn(usize) -> Result<String>) -> Result<Transformer> {
    let branches = [
        blocks.grouped(|block| Ok(blocks.qk_norm("full_qk_norm") + &arguments(block)?))?,
        blocks.gated(blocks.inner()?)?,
    ];
    blocks.decoder(branches.map(|branch| format!("residual({branch}, {})", blocks.norm)).join(", "))
}

fn olmo2(order: Order<'_>) -> Result<Transformer> {
    let blocks = Blocks::new(order, OLMO)?;
    like_olmo(&blocks, |_| blocks.rotary())
}

/// In transformers, a `rope_theta` at the top reaches only its blocks of full attention.
fn olmo3(order: Order<'_>) -> Result<Transformer> {
    const BASE: f64 = 5e5;
    let blocks = Blocks::new(order, Usual { rope_theta: BASE, ..OLMO })?;
    let (size, sliding) =
        (order.config.optional("sliding_window", Some(4096), COUNT)?, blocks.sliding(|block| (block + 1) % 4 != 0)?);
    like_olmo(&blocks, |block| {
        Ok(blocks.rotary_of_kind(sliding[block], BASE)? + &window(size.filter(|_| sliding[block])))
    })
}
