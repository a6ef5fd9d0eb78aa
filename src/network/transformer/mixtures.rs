//! The families with experts, as networks' texts.

use super::blocks::{Blocks, LLAMA, Order, Usual, in_turn, rms_norm, window};
use super::config::{COUNT, EPSILON, FLAG, POSITIVE, SIZE, WHOLE, WHOLES};
use super::families::{Transformer, window_if_used};
use super::recipe::{Role, exact};
use crate::error::{Result, bad_input, require};

impl Blocks<'_> {
    /// transformers takes either key for the other.
    fn expert_count(&self, keys: [&str; 2], usual: usize) -> Result<usize> {
        let [own, other] = keys.map(|key| self.config.optional(key, None, COUNT));
        match (own?, other?) {
            (Some(own), Some(other)) if own != other => {
                Err(bad_input!("the config's {} and {} differ", keys[0], keys[1]))
            }
            (own, other) => Ok(own.or(other).unwrap_or(usual)),
        }
    }

    /// Gated ones of this width, with more arguments after a comma.
    fn experts(&self, [count, usually_chosen, inner]: [usize; 3], arguments: &str) -> Result<String> {
        let chosen = self.config.get("num_experts_per_tok", usually_chosen, COUNT)?;
        require!(chosen <= count, "the config's num_experts_per_tok of {chosen} is more than its {count} experts");
        Ok(format!(
            "experts(count={count}, top={chosen}, std={}{arguments}, {})",
            self.std(Role::Router, self.width)?,
            self.gated(inner)?
        ))
    }

    fn normalising(&self, usually: bool) -> Result<&'static str> {
        Ok(if self.config.optional("norm_topk_prob", Some(usually), FLAG)? == Some(true) {
            ", normalize=true"
        } else {
            ""
        })
    }

    /// A plain branch for some blocks, and `mixture` for the others.
    fn plain_or(&self, is_plain: impl Fn(usize) -> bool, mixture: &str) -> Result<String> {
        let each =
            (0..self.depth).map(|block| if is_plain(block) { self.gated(self.inner()?) } else { Ok(mixture.into()) });
        Ok(in_turn(each.collect::<Result<_>>()?))
    }

    /// transformers would add it to the loss.
    fn require_no_balancing_loss(&self) -> Result<()> {
        let is_added = self.config.get("output_router_logits", false, FLAG)?
            && self.config.get("router_aux_loss_coef", 0.001, EPSILON)? > 0.0;
        require!(
            !is_added,
            "the config's output_router_logits adds a balancing loss, which is not modelled; set it to false"
        );
        Ok(())
    }
}

pub fn mixtral(order: Order<'_>) -> Result<Transformer> {
    let usual =
        Usual { inner: 14336, kv_heads: Some(8), norm: rms_norm(1e-5), positions: 131072, rope_theta: 1e6, ..LLAMA };
    let (blocks, size) = (Blocks::new(order, usual)?, order.config.optional("sliding_window", None, COUNT)?);
    blocks.require_no_balancing_loss()?;
    let sizes = [blocks.expert_count(["num_local_experts", "num_experts"], 8)?, 2, blocks.inner()?];
    let attention = blocks.grouped(|_| Ok(blocks.rotary()? + &window(size)))?;
    blocks.decoder(blocks.pre_norm([attention, blocks.experts(sizes, ", normalize=true")?]))
}

pub fn qwen3_moe(order: Order<'_>) -> Result<Transformer> {
    let usual =
        Usual { vocabulary: 151936, width: 2048, inner: 6144, depth: 24, kv_heads: Some(4), positions: 32768, ..LLAMA };
    let (config, blocks, size) = (order.config, Blocks::new(order, usual)?, window_if_used(order.config, Some(4096))?);
    blocks.require_no_balancing_loss()?;
    let sizes = [
        blocks.expert_count(["num_experts", "num_local_experts"], 128)?,
        8,
        config.get("moe_intermediate_size", 768, SIZE)?,
    ];
    let (plain, every) = (
        config.optional("mlp_only_layers", None, WHOLES)?.unwrap_or_default(),
        config.get("decoder_sparse_step", 1, COUNT)?,
    );
    let mixture = blocks.experts(sizes, blocks.normalising(false)?)?;
    let feeding = blocks.plain_or(|block| plain.contains(&(block as i64)) || (block + 1) % every != 0, &mixture)?;
    let attention =
        blocks.grouped(|_| Ok(format!("{}{}{}", blocks.qk_norm("qk_norm"), blocks.rotary()?, window(size))))?;
    blocks.decoder(blocks.pre_norm([attention, feeding]))
}

/// With its output matrix. The latent states' norms have an ε of their own.
fn latent_attention(blocks: &Blocks<'_>) -> Result<String> {
    let (config, heads, std) = (blocks.config, blocks.heads, blocks.std(Role::Qkv, blocks.width)?);
    let kv_heads = config.optional("num_key_value_heads", Some(128), SIZE)?.unwrap_or(heads);
    require!(
        kv_heads == heads,
        "the config's num_key_value_heads of {kv_heads} must equal its num_attention_heads, {heads}"
    );
    let (turned, value_dim) = (config.get("qk_rope_head_dim", 64, SIZE)?, config.get("v_head_dim", 128, SIZE)?);
    let head_dim = turned + config.get("qk_nope_head_dim", 128, SIZE)?;
    let latent = |name: &str, rank: usize| {
        let own = Some(blocks.std(Role::Qkv, rank)?).filter(|own| *own != std);
        Result::Ok(format!(", {name}_rank={rank}{}", own.map_or(String::new(), |own| format!(", {name}_std={own}"))))
    };
    let queries =
        config.optional("q_lora_rank", Some(1536), SIZE)?.map_or(Ok(String::new()), |rank| latent("q", rank))?;
    let (keys, mut rope) = (latent("kv", config.get("kv_lora_rank", 512, SIZE)?)?, blocks.rope(head_dim)?);
    rope.dims[1] = turned;
    let scale = Some(rope.logit_gain()?)
        .filter(|&gain| gain != 1.0)
        .map(|gain| format!(", scale={}/sqrt({head_dim})", exact(gain)));
    Ok(format!(
        "attention(heads={heads}, head_dim={head_dim}, value_dim={value_dim}, std={std}, causal=true{queries}{keys}, eps=1e-6{}, {}), {}",
        scale.unwrap_or_default(),
        rope.arguments()?,
        blocks.narrowing(Role::AttentionOut, heads * value_dim)?
    ))
}

pub fn deepseek_v3(order: Order<'_>) -> Result<Transformer> {
    let usual =
        Usual { vocabulary: 129280, width: 7168, inner: 18432, depth: 61, heads: 128, positions: 4096, ..LLAMA };
    let (config, blocks) = (order.config, Blocks::new(order, usual)?);
    let sizes @ [.., inner] = [
        blocks.expert_count(["n_routed_experts", "num_local_experts"], 256)?,
        8,
        config.get("moe_intermediate_size", 2048, SIZE)?,
    ];
    let (groups, chosen_groups) = (config.get("n_group", 8, COUNT)?, config.get("topk_group", 4, COUNT)?);
    let routing = format!(", sigmoid=true{}, groups={groups}, top_groups={chosen_groups}", blocks.normalising(true)?);
    let routed = format!(
        "{}, scale({})",
        blocks.experts(sizes, &routing)?,
        exact(config.get("routed_scaling_factor", 2.5, POSITIVE)?)
    );
    let mixture = match usize::try_from(config.get("n_shared_experts", 1, WHOLE)?) {
        Ok(shared @ 1..) => format!("sum(({routed}), ({}))", blocks.gated(shared.saturating_mul(inner))?),
        _ => routed,
    };
    let first = config.get("first_k_dense_replace", 3, WHOLE)?;
    blocks.decoder(
        blocks.pre_norm([latent_attention(&blocks)?, blocks.plain_or(|block| (block as i64) < first, &mixture)?]),
    )
}
