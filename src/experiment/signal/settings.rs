//! A run of `signal` as it is stored: its networks in the grammar, so that it needs no config file again.

use std::sync::Arc;

use faer::Mat;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::data::Table;
use crate::error::{Error, Result, require};
use crate::message::Message;
use crate::model::Activation;
use crate::network::grammar::{self, Bindings};
use crate::network::program::Inputs;
use crate::network::signal::language_model::LanguageModel;
use crate::network::signal::traced::{REACH, Source, Traced};
use crate::report::as_typed;
use crate::setting::NORMALIZE;
use crate::stored::is_default;
use crate::watch::Watch;

/// The key under which a variant's changes hold its network's label.
pub const NETWORK_KEY: &str = "label";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub networks: Vec<Variant>,
    pub tokens: usize,
    /// Empty for the first ids other than the pad's.
    pub token_ids: Vec<usize>,
    pub normalize: bool,
    pub seed: u64,
}

/// One setting of a sweep.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variant {
    /// What the user set or swept.
    pub changes: Map<String, Value>,
    pub network: String,
    pub width: usize,
    /// These four are what the text's names stand for.
    pub depth: usize,
    pub activation: Activation,
    pub sigma: f64,
    pub bias: f64,
    pub model: Option<LanguageModel>,
    /// Where the run sweeps them, in place of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tokens: Option<usize>,
}

impl Default for Variant {
    fn default() -> Self {
        let (changes, network, activation) = (Map::new(), String::new(), Activation::built_in("x"));
        Self { changes, network, width: 1, depth: 1, activation, sigma: 1.0, bias: 0.0, model: None, tokens: None }
    }
}

impl Variant {
    /// Its changes with these keys, as `KEY=VALUE, …`. A network's label stands by itself.
    pub fn label(&self, is_shown: impl Fn(&str) -> bool) -> String {
        let written = |value: &Value| match value {
            Value::String(word) => word.clone(),
            Value::Number(number) if number.is_f64() => as_typed(number.as_f64().unwrap_or_default()),
            other => other.to_string(),
        };
        let shown = self.changes.iter().filter(|(key, _)| is_shown(key));
        let entry = |(key, value): (&String, &Value)| match key == NETWORK_KEY {
            true => written(value),
            false => format!("{key}={}", written(value)),
        };
        Vec::from_iter(shown.map(entry)).join(", ")
    }

    pub fn network_label(&self) -> Option<&str> {
        self.changes.get(NETWORK_KEY)?.as_str()
    }
}

impl Settings {
    pub fn is_swept(&self, key: &str) -> bool {
        let mut values = self.networks.iter().filter_map(|variant| variant.changes.get(key));
        values.next().is_some_and(|first| values.any(|other| other != first))
    }

    /// What tells a variant from the others. It is empty if there are none.
    pub fn name(&self, variant: &Variant) -> String {
        variant.label(|key| self.is_swept(key))
    }

    pub fn tokens_of(&self, variant: &Variant) -> usize {
        variant.tokens.unwrap_or(self.tokens)
    }

    pub fn ids(&self, model: &LanguageModel, tokens: usize) -> Vec<usize> {
        if self.token_ids.is_empty() { model.first_ids(tokens) } else { self.token_ids[..tokens].into() }
    }

    fn inputs(&self, table: &Table, tokens: usize) -> Result<Inputs> {
        let (mut directions, mut lengths) = (Mat::zeros(table.columns(), tokens), Vec::new());
        for token in 0..tokens {
            let row = table.row(token);
            let length = row.iter().fold(0.0, |length, &value| libm::hypot(length, value));
            require!(
                self.normalize || length == 0.0 || (1e-37..=1e37).contains(&length),
                "row {token} has a length of {length:e}, beyond f32; use {NORMALIZE}"
            );
            let unit = row.iter().map(|value| if length > 0.0 { value / length } else { 0.0 });
            directions.col_as_slice_mut(token).iter_mut().zip(unit).for_each(|(place, value)| *place = value);
            lengths.push(if self.normalize { f64::from(length > 0.0) } else { length });
        }
        Ok(Inputs { directions, lengths, weights: None, reach: REACH })
    }

    /// A network that has no gradient, as where an activation jumps, goes only forward and comes with the reason.
    pub fn traced(&self, variant: &Variant, tables: &[Arc<Table>], watch: &Watch) -> Result<(Traced, Option<Message>)> {
        let (&Variant { width, depth, sigma, bias, .. }, tokens) = (variant, self.tokens_of(variant));
        let bindings = Bindings { depth, activation: &variant.activation, sigma, bias, width: Some(width) };
        let blocks = grammar::parse(&variant.network, bindings)?.blocks;
        let inputs = tables.first().map(|table| self.inputs(table, tokens)).transpose()?;
        let ids = variant.model.as_ref().map(|model| self.ids(model, tokens)).unwrap_or_default();
        let source = match (&variant.model, &inputs) {
            (Some(model), _) => Source::Tokens(model, &ids),
            (None, Some(inputs)) => Source::Points(inputs),
            (None, None) => Source::RandomTokens(tokens),
        };
        match Traced::new(&source, &blocks, width, true, watch) {
            Err(Error::Input(cause)) => Ok((Traced::new(&source, &blocks, width, false, watch)?, Some(cause))),
            traced => Ok((traced?, None)),
        }
    }
}
