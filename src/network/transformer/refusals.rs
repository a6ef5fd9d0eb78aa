//! What a config may ask for that is not modelled.

use serde_json::{Value, json};

use super::config::{Config, KEYS, shown};
use crate::error::{Result, bad_input, require};
use crate::network::signal::language_model::Kind;
use crate::setting::SET;

/// They were first published with their own code, which transformers has since taken in.
const TAKEN_IN: [&str; 2] = ["phi3", "deepseek_v3"];

pub fn require_plain_code(config: &Config, family: &str) -> Result<()> {
    // A tokeniser's own code changes no weight.
    let classes = config.optional("auto_map", None, KEYS)?.unwrap_or_default();
    require!(
        TAKEN_IN.contains(&family)
            || !classes.iter().any(|class| class.starts_with("AutoModel") || class == "AutoConfig"),
        "the config's auto_map names the model's own code, which may build other blocks than {family}'s; \
         to draw plain {family} regardless, add {SET} auto_map=null"
    );
    Ok(())
}

/// Keys that would change the law, each with the value at which it does not.
fn keys_of_other_families(kind: Kind) -> Vec<(&'static str, Value)> {
    let experts =
        ["num_local_experts", "num_experts", "n_routed_experts", "num_experts_per_tok", "moe_intermediate_size"];
    let caps = ["attn_logit_softcapping", "final_logit_softcapping", "clip_qkv", "attention_multiplier", "scale_depth"];
    let ones = [
        "partial_rotary_factor",
        "embedding_multiplier",
        "residual_multiplier",
        "logits_scaling",
        "scale_emb",
        "moe_layer_freq",
    ];
    let off = ["add_cross_attention", "scale_attn_by_inverse_layer_idx", "alibi", "use_bidirectional_attention"];
    let others = [
        ("scale_attn_weights", json!(true)),
        ("position_embedding_type", json!("absolute")),
        ("pruned_heads", json!({})),
        ("scoring_func", json!("sigmoid")),
        ("topk_method", json!("noaux_tc")),
        ("is_causal", json!(kind != Kind::Encoder)),
    ];
    let zeros = experts.into_iter().chain(caps).map(|key| (key, json!(0)));
    let off = off.into_iter().chain((kind == Kind::Encoder).then_some("is_decoder")).map(|key| (key, json!(false)));
    zeros.chain(ones.map(|key| (key, json!(1)))).chain(off).chain(others).collect()
}

/// Once the family has taken the keys that it models.
pub fn require_modelled_keys(config: &Config, kind: Kind) -> Result<()> {
    let taken = config.deciding_keys();
    for (key, harmless) in
        keys_of_other_families(kind).into_iter().filter(|(key, _)| taken.iter().all(|own| own != key))
    {
        let is_harmless =
            |value: &&Value| **value == harmless || harmless.as_f64().is_some_and(|own| value.as_f64() == Some(own));
        if let Some(value) = config.peek(key).filter(|value| !is_harmless(value)) {
            return Err(bad_input!(
                "the config's {key} of {} changes the network in a way that is not modelled",
                shown(value)
            ));
        }
    }
    Ok(())
}
