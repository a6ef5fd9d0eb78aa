//! Each `model_type` as a network's text. An absent key has the default of its class in transformers 5.
//!
//! Biases start at zero and norms' gains at 1, and dropout is off as in evaluation, so their keys change nothing.

use serde_json::{Value, json};

use super::config::{COUNT, Config, EPSILON, FLAG, KEYS, POSITIVE, SIZE, WHOLE, WORD, WORDS, shown};
use crate::compute::network::MAX_LAYERS;
use crate::error::{Result, bad_input, quoted, require};
use crate::network::signal::language_model::{Kind, LanguageModel};
use crate::setting::SET;

const FAMILIES: &str = "gpt2, llama, mistral, qwen2, qwen3 and bert";
const USUAL_STD: f64 = 0.02;
/// Llama's has the most.
const MATRICES_IN_A_BLOCK: usize = 7;
/// x(1 + tanh y)/2 = x sigmoid(2y), which has no cancellation.
const GELU_BY_TANH: &str = "map(x*sigmoid(1.5957691216057308*(x+0.044715*x^3)))";

pub struct Transformer {
    /// The blocks, in the grammar.
    pub network: String,
    /// N.
    pub width: usize,
    pub model: LanguageModel,
}

/// Keys that would change the law in a way that is not modelled, each with the value at which it does not.
fn unmodelled_keys() -> Vec<(&'static str, Value)> {
    let experts =
        ["num_local_experts", "num_experts", "n_routed_experts", "num_experts_per_tok", "moe_intermediate_size"];
    let caps = ["attn_logit_softcapping", "final_logit_softcapping", "clip_qkv", "attention_multiplier", "scale_depth"];
    let ones = ["partial_rotary_factor", "embedding_multiplier", "residual_multiplier", "logits_scaling", "scale_emb"];
    let off = ["add_cross_attention", "scale_attn_by_inverse_layer_idx", "alibi"];
    let others = [
        ("scale_attn_weights", json!(true)),
        ("position_embedding_type", json!("absolute")),
        ("pruned_heads", json!({})),
    ];
    let zeros = experts.into_iter().chain(caps).map(|key| (key, json!(0)));
    zeros.chain(ones.map(|key| (key, json!(1)))).chain(off.map(|key| (key, json!(false)))).chain(others).collect()
}

fn builder(family: &str) -> Result<fn(&Config, String) -> Result<Transformer>> {
    match family {
        "gpt2" => Ok(gpt2),
        "llama" | "mistral" | "qwen2" | "qwen3" => Ok(llama),
        "bert" => Ok(bert),
        _ => Err(bad_input!("the config's model_type {} is not modelled; {FAMILIES} are", quoted(family))),
    }
}

pub fn transformer(config: &Config) -> Result<Transformer> {
    let family = config.get("model_type", None, WORD)?;
    let build = builder(&family)?;
    if let Some(own) = config.own_family.as_ref().filter(|own| builder(own).is_err()) {
        return Err(bad_input!(
            "the config's own model_type {} is not modelled, and {SET} cannot make it {}, whose blocks are not the same",
            quoted(own),
            quoted(&family)
        ));
    }
    // A tokeniser's own code changes no weight.
    let classes = config.optional("auto_map", None, KEYS)?.unwrap_or_default();
    require!(
        !classes.iter().any(|class| class.starts_with("AutoModel") || class == "AutoConfig"),
        "the config's auto_map names the model's own code, which may build other blocks than {family}'s; \
         to draw plain {family} regardless, add {SET} auto_map=null"
    );
    let is_decoder = family != "bert";
    let masking = [Some(("is_causal", json!(is_decoder))), (!is_decoder).then(|| ("is_decoder", json!(false)))];
    for (key, harmless) in unmodelled_keys().into_iter().chain(masking.into_iter().flatten()) {
        let is_harmless =
            |value: &&Value| **value == harmless || harmless.as_f64().is_some_and(|own| value.as_f64() == Some(own));
        if let Some(value) = config.peek(key).filter(|value| !is_harmless(value)) {
            return Err(bad_input!(
                "the config's {key} of {} changes the network in a way that is not modelled",
                shown(value)
            ));
        }
    }
    build(config, family)
}

/// In full, with an exponent if it is very large or small.
fn exact(number: f64) -> String {
    format!("{number:?}").trim_end_matches(".0").into()
}

fn activation(config: &Config, key: &str, usual: &str) -> Result<String> {
    let name = config.get(key, usual.to_owned(), WORD)?;
    let layer = match name.as_str() {
        "gelu_new" | "gelu_fast" | "gelu_accurate" | "gelu_pytorch_tanh" | "gelu_python_tanh" => GELU_BY_TANH,
        "gelu_python" => "gelu",
        "quick_gelu" => "map(x*sigmoid(1.702*x))",
        "swish" => "silu",
        "relu2" => "map(relu(x)^2)",
        "leaky_relu" => "leaky_relu(0.01)",
        "linear" => "map(x)",
        same @ ("gelu" | "silu" | "relu" | "relu6" | "mish" | "tanh" | "sigmoid") => same,
        _ => return Err(bad_input!("the config's {key} of {} is not modelled", quoted(&name))),
    };
    Ok(layer.into())
}

fn depth(config: &Config, key: &str, usual: usize) -> Result<usize> {
    let (depth, most) = (config.get(key, usual, COUNT)?, MAX_LAYERS / MATRICES_IN_A_BLOCK);
    require!(depth <= most, "the config's {key} may be up to {most}, not {depth}");
    Ok(depth)
}

/// The width and the heads, which must split it.
fn split_width(config: &Config, [width_key, heads_key]: [&str; 2]) -> Result<[usize; 2]> {
    let [width, heads] = [config.get(width_key, 768, SIZE)?, config.get(heads_key, 12, SIZE)?];
    require!(
        width.is_multiple_of(heads),
        "the config's {width_key} of {width} is no multiple of its {heads_key}, {heads}"
    );
    Ok([width, heads])
}

/// As PyTorch reads it: from the end if it is negative.
fn pad(config: &Config, usual: Option<i64>, vocabulary: usize) -> Result<Option<usize>> {
    let (Some(id), size) = (config.optional("pad_token_id", usual, WHOLE)?, vocabulary as i64) else { return Ok(None) };
    require!((-size..size).contains(&id), "the config's pad_token_id of {id} is outside its vocab_size of {size}");
    Ok(Some(id.rem_euclid(size) as usize))
}

fn gpt2(config: &Config, family: String) -> Result<Transformer> {
    let [width, heads] = split_width(config, ["n_embd", "n_head"])?;
    let depth = depth(config, "n_layer", 12)?;
    let inner = config.optional("n_inner", None, SIZE)?.map_or("4N".into(), |inner| inner.to_string());
    let activation = activation(config, "activation_function", "gelu_new")?;
    let model = LanguageModel {
        family,
        vocabulary: config.get("vocab_size", 50257, SIZE)?,
        std: config.get("initializer_range", USUAL_STD, POSITIVE)?,
        // This family alone draws its pad like any other word.
        pad: None,
        positions: Some(config.get("n_positions", 1024, COUNT)?),
        norm: format!("layernorm(eps={})", exact(config.get("layer_norm_epsilon", 1e-5, EPSILON)?)),
        kind: Kind::Decoder { is_tied: config.get("tie_word_embeddings", true, FLAG)? },
    };
    let (norm, std) = (&model.norm, exact(model.std));
    let out = format!("dense(std={std}/sqrt({}))", 2 * depth);
    let mixing = format!("residual({norm}, attention(heads={heads}, std={std}, causal=true), {out})");
    let feeding = format!("residual({norm}, dense({inner}, std={std}), {activation}, {out})");
    Ok(Transformer { network: format!("{depth}*({mixing}, {feeding})"), width, model })
}

fn bert(config: &Config, family: String) -> Result<Transformer> {
    let [width, heads] = split_width(config, ["hidden_size", "num_attention_heads"])?;
    let depth = depth(config, "num_hidden_layers", 12)?;
    let inner = config.get("intermediate_size", 3072, SIZE)?;
    let activation = activation(config, "hidden_act", "gelu")?;
    let vocabulary = config.get("vocab_size", 30522, SIZE)?;
    let model = LanguageModel {
        family,
        vocabulary,
        std: config.get("initializer_range", USUAL_STD, POSITIVE)?,
        pad: pad(config, Some(0), vocabulary)?,
        positions: Some(config.get("max_position_embeddings", 512, COUNT)?),
        norm: format!("layernorm(eps={})", exact(config.get("layer_norm_eps", 1e-12, EPSILON)?)),
        kind: Kind::Encoder,
    };
    let (norm, std) = (&model.norm, exact(model.std));
    let mixing = format!("residual(attention(heads={heads}, std={std}), dense(std={std})), {norm}");
    let feeding = format!("residual(dense({inner}, std={std}), {activation}, dense(std={std})), {norm}");
    Ok(Transformer { network: format!("{depth}*({mixing}, {feeding})"), width, model })
}

/// With Mistral and Qwen, which differ in their defaults, their windows, and Qwen 3's norm of each head.
fn llama(config: &Config, family: String) -> Result<Transformer> {
    let (usual_vocabulary, usual_inner, usual_kv_heads, usual_positions) = match family.as_str() {
        "llama" => (32000, 11008, None, 2048.0),
        "mistral" => (32000, 14336, Some(8), 131072.0),
        _ => (151936, 22016, Some(32), 32768.0),
    };
    let is_qwen3 = family == "qwen3";
    let width = config.get("hidden_size", 4096, SIZE)?;
    let heads = config.get("num_attention_heads", 32, SIZE)?;
    let kv_heads = config.optional("num_key_value_heads", usual_kv_heads, SIZE)?.unwrap_or(heads);
    require!(
        heads.is_multiple_of(kv_heads),
        "the config's num_attention_heads of {heads} is no multiple of its num_key_value_heads, {kv_heads}"
    );
    let head_dim = config.optional("head_dim", is_qwen3.then_some(128), SIZE)?.unwrap_or(width / heads);
    let inner = config.get("intermediate_size", usual_inner, SIZE)?;
    let activation = activation(config, "hidden_act", "silu")?;
    let epsilon = exact(config.get("rms_norm_eps", 1e-6, EPSILON)?);
    let vocabulary = config.get("vocab_size", usual_vocabulary, SIZE)?;
    let windows = windows(config, &family, depth(config, "num_hidden_layers", 32)?)?;
    let model = LanguageModel {
        family,
        vocabulary,
        std: config.get("initializer_range", USUAL_STD, POSITIVE)?,
        pad: pad(config, None, vocabulary)?,
        positions: None,
        norm: format!("rmsnorm(eps={epsilon})"),
        kind: Kind::Decoder { is_tied: config.get("tie_word_embeddings", false, FLAG)? },
    };
    let (norm, std, rotary) = (&model.norm, exact(model.std), rotary(config, usual_positions)?);
    let head_norm = if is_qwen3 { format!(", qk_norm=true, eps={epsilon}") } else { String::new() };
    let attention =
        format!("heads={heads}, kv_heads={kv_heads}, head_dim={head_dim}, std={std}, causal=true{head_norm}, {rotary}");
    let widened = format!("dense({inner}, std={std})");
    let feeding = format!("residual({norm}, product(({widened}, {activation}), {widened}), dense(std={std}))");
    let blocks = windows.chunk_by(|a, b| a == b).map(|alike| {
        let window = alike[0].map_or(String::new(), |window| format!(", window={window}"));
        format!("{}*(residual({norm}, attention({attention}{window}), dense(std={std})), {feeding})", alike.len())
    });
    Ok(Transformer { network: Vec::from_iter(blocks).join(", "), width, model })
}

/// Each block's sliding window.
fn windows(config: &Config, family: &str, depth: usize) -> Result<Vec<Option<usize>>> {
    if family == "llama" {
        return Ok(vec![None; depth]);
    }
    let is_mistral = family == "mistral";
    let is_used = is_mistral || config.get("use_sliding_window", false, FLAG)?;
    let Some(window) = is_used.then(|| config.optional("sliding_window", Some(4096), COUNT)).transpose()?.flatten()
    else {
        return Ok(vec![None; depth]);
    };
    let Some(kinds) = config.optional("layer_types", None, WORDS)? else {
        let first = if is_mistral { 0 } else { config.get("max_window_layers", 28, WHOLE)? };
        return Ok((0..depth as i64).map(|block| (block >= first).then_some(window)).collect());
    };
    let is_uniform = kinds.chunk_by(|a, b| a == b).count() == 1;
    require!(
        is_uniform || kinds.len() == depth,
        "the config's layer_types has {} entries for {depth} blocks",
        kinds.len()
    );
    let of_kind = |kind: &String| match kind.as_str() {
        "full_attention" => Ok(None),
        "sliding_attention" => Ok(Some(window)),
        _ => Err(bad_input!("the config's layer_types has {}, which is not modelled", quoted(kind))),
    };
    kinds.iter().cycle().take(depth).map(of_kind).collect()
}

/// Attention's arguments for its rotary positions.
fn rotary(config: &Config, usual_positions: f64) -> Result<String> {
    let base = format!("rotary={}", exact(config.get("rope_theta", 10_000.0, POSITIVE)?));
    let number = |key: &str| config.get(&format!("rope_parameters.{key}"), None, POSITIVE);
    match config.optional("rope_parameters.rope_type", None, WORD)?.as_deref() {
        None | Some("default") => Ok(base),
        Some("linear") => Ok(format!("{base}, rotary_factor={}", exact(number("factor")?))),
        Some("llama3") => {
            // The first of these that the config has.
            let keys = ["original_max_position_embeddings", "rope_parameters.original_max_position_embeddings"];
            let key = keys.into_iter().find(|key| config.peek(key).is_some()).unwrap_or("max_position_embeddings");
            let context = config.get(key, usual_positions, POSITIVE)?;
            let [factor, short, long] =
                [number("factor")?, context / number("high_freq_factor")?, context / number("low_freq_factor")?]
                    .map(exact);
            Ok(format!("{base}, rotary_factor={factor}, rotary_short={short}, rotary_long={long}"))
        }
        Some(other) => Err(bad_input!(
            "the config's rope_scaling has the rope_type {}, which is not modelled; linear and llama3 are",
            quoted(other)
        )),
    }
}
