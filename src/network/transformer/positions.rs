//! A config's rotary positions, as arguments of `attention`.

use std::f64::consts::TAU;

use super::config::{Config, EPSILON, FLAG, POSITIVE, WORD};
use super::recipe::exact;
use crate::error::{Result, bad_input, quoted, require};

/// Those of one kind of block.
pub struct Rope<'a> {
    pub config: &'a Config,
    /// Where its keys are, such as `rope_parameters`. The first of these that has a key gives it.
    pub objects: &'a [&'a str],
    pub base: f64,
    /// The neurons of a head, and those that turn.
    pub dims: [usize; 2],
    /// The family's default `max_position_embeddings`.
    pub usual_positions: f64,
    pub tokens: usize,
}

/// What YaRN multiplies by, to make up for waves that are this many times as long.
fn yarn_gain(factor: f64, strength: f64) -> f64 {
    1.0 + 0.1 * strength * factor.max(1.0).ln()
}

impl Rope<'_> {
    fn key(&self, name: &str) -> String {
        let keys = || self.objects.iter().map(|object| format!("{object}.{name}"));
        keys().find(|key| self.config.peek(key).is_some()).or(keys().next()).unwrap_or_default()
    }

    fn number(&self, name: &str) -> Result<f64> {
        self.config.get(&self.key(name), None, POSITIVE)
    }

    /// In transformers, 0 counts as absent.
    fn if_any(&self, name: &str) -> Result<Option<f64>> {
        Ok(self.config.optional(&self.key(name), None, EPSILON)?.filter(|&value| value > 0.0))
    }

    fn kind(&self) -> Result<String> {
        Ok(self.config.optional(&self.key("rope_type"), None, WORD)?.unwrap_or("default".into()))
    }

    fn positions(&self) -> Result<f64> {
        self.config.get("max_position_embeddings", self.usual_positions, POSITIVE)
    }

    /// The length that the model was first trained on.
    fn first_positions(&self) -> Result<f64> {
        let keys = ["original_max_position_embeddings".into(), self.key("original_max_position_embeddings")];
        let key = keys.into_iter().find(|key| self.config.peek(key).is_some());
        key.map_or_else(|| self.positions(), |key| self.config.get(&key, None, POSITIVE))
    }

    pub fn arguments(&self) -> Result<String> {
        let [head_dim, dim] = self.dims;
        let plain = format!(
            "rotary={}{}",
            exact(self.base),
            if dim == head_dim { String::new() } else { format!(", rotary_dim={dim}") }
        );
        let scaling = match self.kind()?.as_str() {
            "default" => String::new(),
            "linear" => format!(", rotary_factor={}", exact(self.number("factor")?)),
            "dynamic" => {
                let (_, positions, tokens) = (self.number("factor")?, self.positions()?, self.tokens);
                require!(
                    tokens as f64 <= positions,
                    "the config's dynamic rope_scaling is modelled only up to its max_position_embeddings of {positions}, and not on {tokens} tokens"
                );
                String::new()
            }
            "llama3" => {
                let (factor, context) = (self.number("factor")?, self.first_positions()?);
                let [factor, short, long] =
                    [factor, context / self.number("high_freq_factor")?, context / self.number("low_freq_factor")?]
                        .map(exact);
                format!(", rotary_factor={factor}, rotary_short={short}, rotary_long={long}")
            }
            "yarn" => self.yarn()?,
            other => {
                return Err(bad_input!(
                    "the config's rope_scaling has the rope_type {}, which is not modelled; linear, dynamic, llama3 and yarn are",
                    quoted(other)
                ));
            }
        };
        Ok(plain + &scaling)
    }

    fn yarn(&self) -> Result<String> {
        let (context, dim) = (self.first_positions()?, self.dims[1] as f64);
        let factor =
            self.if_any("factor")?.map_or_else(|| self.positions().map(|positions| positions / context), Ok)?;
        let by_strengths = self
            .if_any("mscale")?
            .zip(self.if_any("mscale_all_dim")?)
            .map(|(own, of_all)| yarn_gain(factor, own) / yarn_gain(factor, of_all));
        let gain = self.if_any("attention_factor")?.or(by_strengths).unwrap_or(yarn_gain(factor, 1.0));
        // The pair whose wave fits this many times in the first length.
        let pair = |turns: f64| dim * (context / (turns * TAU)).ln() / (2.0 * self.base.ln());
        let (first, last) =
            (pair(self.if_any("beta_fast")?.unwrap_or(32.0)), pair(self.if_any("beta_slow")?.unwrap_or(1.0)));
        let (first, last) = if self.config.get("rope_parameters.truncate", true, FLAG)? {
            (first.floor(), last.ceil())
        } else {
            (first, last)
        };
        let (first, last) = (first.max(0.0) + 0.0, last.min(dim - 1.0));
        require!(
            first <= last,
            "the config's yarn has no rotary frequency between its beta_fast and its beta_slow, which is not modelled"
        );
        let [factor, first, last, gain] =
            [factor, first, if first == last { last + 0.001 } else { last }, gain].map(exact);
        Ok(format!(", rotary_factor={factor}, rotary_from={first}, rotary_to={last}, rotary_gain={gain}"))
    }

    /// What latent attention multiplies all of its logits by, beside that.
    pub fn logit_gain(&self) -> Result<f64> {
        match self.if_any("mscale_all_dim")?.filter(|_| self.kind().is_ok_and(|kind| kind != "default")) {
            Some(strength) => Ok(yarn_gain(self.number("factor")?, strength).powi(2)),
            None => Ok(1.0),
        }
    }
}
