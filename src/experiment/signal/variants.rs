//! From the options to the networks that a run draws: one for each combination of the values that are swept.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::options::Signal;
use super::settings::{NETWORK_KEY, Variant};
use crate::error::{Result, bad_input, quoted, require, suggestion};
use crate::experiment::compared::{Compared, compared};
use crate::experiment::{built_ins, require_activations};
use crate::model::Activation;
use crate::network::design::as_plain;
use crate::network::grammar::{self, Bindings};
use crate::network::signal::language_model::{Kind, LanguageModel};
use crate::network::transformer::config::Config;
use crate::network::transformer::families::{Transformer, transformer};
use crate::network::transformer::recipe::{Init, Recipe, Role};
use crate::options::text;
use crate::setting::{
    ACTIVATION, BIAS, CONFIG, DEPTH, INIT, INPUTS, NETWORK, SET, SIGMA, SIGMA_CRITICAL, STD, TOKEN_IDS, WIDTH,
};
use crate::theory::phase::require_critical_sigma;

const MAX_VARIANTS: usize = 32;
const USUAL_WIDTH: usize = 256;
const PLAIN_CHAIN: &str = "L*(dense, act)";
const CRITICAL: &str = "critical";

/// A key, and the values that it takes in turn.
type Axis = (String, Vec<Value>);

/// Every choice of one value on each axis, in the order given and without repeats.
fn combinations(axes: &[Axis]) -> Result<Vec<Map<String, Value>>> {
    let mut all = vec![Map::new()];
    for (key, values) in axes.iter().filter(|(_, values)| !values.is_empty()) {
        let distinct = Vec::from_iter(values.iter().enumerate().filter(|(at, value)| !values[..*at].contains(value)));
        require!(all.len() * distinct.len() <= MAX_VARIANTS, "a run may sweep up to {MAX_VARIANTS} settings");
        let with = |changes: &Map<String, Value>, value: &Value| {
            changes.clone().into_iter().chain([(key.clone(), value.clone())]).collect()
        };
        all = all.iter().flat_map(|changes| distinct.iter().map(|(_, value)| with(changes, value))).collect();
    }
    Ok(all)
}

/// `KEY=VALUE,…`, where the values are JSON, or else numbers and words as people type them.
fn axis(change: &str) -> Result<Axis> {
    let parts = change.split_once('=').filter(|(key, values)| !key.trim().is_empty() && !values.trim().is_empty());
    let (key, values) =
        parts.ok_or_else(|| bad_input!("{SET} takes KEY=VALUE or KEY=VALUE,VALUE, not {}", quoted(change)))?;
    let typed = |value: &str| match value.trim().to_lowercase().as_str() {
        "none" => Value::Null,
        lower => serde_json::from_str(lower)
            .or_else(|_| text::number(lower).map(Value::from))
            .unwrap_or_else(|_| value.trim().into()),
    };
    let values =
        serde_json::from_str(&format!("[{values}]")).unwrap_or_else(|_| values.split(',').map(typed).collect());
    Ok((key.trim().into(), values))
}

impl Signal {
    /// On up to this many tokens.
    pub(super) fn variants(&self, tokens: usize, has_ids: bool) -> Result<Vec<Variant>> {
        let config = match (&self.config, &self.config_json) {
            (Some(_), Some(_)) => return Err(bad_input!("{CONFIG} is given both as a file and as text")),
            (Some(path), _) => Some(Config::read(path)),
            (_, text) => text.as_ref().map(|text| Config::parse(text, "the config")),
        };
        let is_for_a_config = !(self.set.is_empty() && self.inits.is_empty() && self.stds.is_empty()) || has_ids;
        require!(config.is_some() || !is_for_a_config, "{SET}, {INIT}, {STD} and {TOKEN_IDS} need a {CONFIG}");
        let variants = match config {
            Some(config) => {
                self.with_own_blocks(self.of_config(&config.map_err(|error| error.about(CONFIG))?, tokens)?)?
            }
            None => self.of_networks()?,
        };
        let lengths =
            combinations(&[("tokens".into(), self.all_token_counts().into_iter().map(Value::from).collect())])?;
        require!(variants.len() * lengths.len() <= MAX_VARIANTS, "a run may sweep up to {MAX_VARIANTS} settings");
        let at_length = |variant: &Variant, length: &Map<String, Value>| Variant {
            changes: variant.changes.clone().into_iter().chain(length.clone()).collect(),
            tokens: length["tokens"].as_u64().map(|count| count as usize),
            ..variant.clone()
        };
        match lengths.len() {
            1 => Ok(variants),
            _ => Ok(variants
                .iter()
                .flat_map(|variant| lengths.iter().map(|length| at_length(variant, length)))
                .collect()),
        }
    }

    /// With each of the user's networks in place of a config's blocks, if there are any.
    fn with_own_blocks(&self, variants: Vec<Variant>) -> Result<Vec<Variant>> {
        let networks = compared(self.texts(), &[1], false)?;
        require!(
            networks.iter().all(|network| !network.uses_activation),
            "beside a {CONFIG}, a {NETWORK} must name its activation, and not use act"
        );
        if networks.is_empty() {
            return Ok(variants);
        }
        let with = |variant: &Variant, Compared { label, text, .. }: &Compared| {
            let label = label.iter().map(|label| (NETWORK_KEY.into(), json!(label)));
            Variant {
                changes: label.chain(variant.changes.clone()).collect(),
                network: text.clone(),
                ..variant.clone()
            }
        };
        Ok(networks.iter().flat_map(|network| variants.iter().map(move |variant| with(variant, network))).collect())
    }

    /// Refuses a change of the recipe that no matrix would take.
    fn require_used(&self, recipe: &Recipe, model: &LanguageModel) -> Result<()> {
        require!(
            self.texts().next().is_none() || !recipe.changed_roles().any(Role::is_in_a_block),
            "a {NETWORK} sets its own standard deviations, so with one {STD} changes only the embedding and the head"
        );
        match recipe.unused().next() {
            Some((_, Role::Head)) if model.kind == (Kind::Decoder { is_tied: true }) => Err(bad_input!(
                "{STD}: this model's head is tied to its embedding; change the embedding, or add {SET} tie_word_embeddings=false"
            )),
            Some((name, _)) => Err(bad_input!("{STD}: this model has no {name}")),
            None => Ok(()),
        }
    }

    fn of_config(&self, config: &Config, tokens: usize) -> Result<Vec<Variant>> {
        require!(self.inputs.is_none(), "{CONFIG} cannot go with {INPUTS}");
        let is_shaped = !(self.widths.is_empty() && self.depths.is_empty() && self.activations.is_empty());
        require!(
            !is_shaped && self.sigmas.is_empty() && !self.critical && self.bias == 0.0,
            "{WIDTH}, {DEPTH}, {ACTIVATION}, {SIGMA} and {BIAS} are for a {NETWORK} alone; change a {CONFIG} with {SET}"
        );
        let axes = self.set.iter().map(|change| axis(change)).collect::<Result<Vec<_>>>()?;
        let names = Vec::from_iter(axes.iter().map(|(key, _)| config.own_name(key)));
        if let Some(at) = (0..names.len()).find(|&at| names[..at].contains(&names[at])) {
            return Err(bad_input!("{SET} gives {} twice; list its values with commas", quoted(&axes[at].0)));
        }
        let (mut variants, mut deciding) = (Vec::new(), Vec::new());
        let recipes = (INIT.name(), self.inits.iter().map(|init| json!(init)).collect());
        for mut changes in combinations(&[&[recipes], &axes[..]].concat())? {
            let (mut config, init) =
                (config.clone(), changes.get(&INIT.name()).and_then(|name| Init::deserialize(name).ok()));
            axes.iter().try_for_each(|(key, _)| config.set(key, changes[key].clone()))?;
            let recipe = Recipe::new(init.unwrap_or_default(), &self.stds)?;
            let Transformer { network, width, depth, model } = transformer(&config, &recipe, tokens)?;
            self.require_used(&recipe, &model)?;
            deciding.extend(config.deciding_keys());
            changes.extend((!self.stds.is_empty()).then(|| (STD.name(), json!(self.stds.join("; ")))));
            variants.push(Variant { changes, network, width, depth, model: Some(model), ..Variant::default() });
        }
        if let Some(((key, _), _)) = axes.iter().zip(&names).find(|(_, name)| !deciding.contains(name)) {
            deciding.sort();
            deciding.dedup();
            let hint = Some(suggestion(key, deciding.iter().map(String::as_str))).filter(|hint| !hint.is_empty());
            let hint = hint.unwrap_or_else(|| format!("; these do: {}", deciding.join(", ")));
            return Err(bad_input!(
                "{SET}: the key {} does not change this model at initialisation{hint}",
                quoted(key)
            ));
        }
        Ok(variants)
    }

    fn texts(&self) -> impl Iterator<Item = &String> {
        self.network.iter().chain(&self.networks)
    }

    fn of_networks(&self) -> Result<Vec<Variant>> {
        let mut networks = compared(self.texts(), &self.depths, !self.activations.is_empty())?;
        if networks.is_empty() {
            require!(!self.depths.is_empty(), "signal needs a {CONFIG}, a {NETWORK} or a {DEPTH}");
            networks = compared([&PLAIN_CHAIN.into()], &self.depths, false)?;
        }
        Ok(networks.iter().map(|network| self.of_network(network)).collect::<Result<Vec<_>>>()?.concat())
    }

    fn of_network(&self, network: &Compared) -> Result<Vec<Variant>> {
        let text = &network.text;
        let activations = if self.activations.is_empty() { built_ins(&["relu"]) } else { self.activations.clone() };
        require_activations(&activations)?;
        let sigmas = self.sigmas.iter().map(|sigma| json!(sigma)).chain(self.critical.then(|| json!(CRITICAL)));
        let axes = [
            (NETWORK_KEY, network.label.iter().map(|label| json!(label)).collect()),
            (
                "activation",
                self.activations.iter().filter(|_| network.uses_activation).map(|phi| json!(phi.to_string())).collect(),
            ),
            ("sigma", sigmas.collect()),
            ("depth", self.depths.iter().filter(|_| network.uses_depth).map(|depth| json!(depth)).collect()),
            ("width", self.widths.iter().map(|width| json!(width)).collect()),
        ];
        let axes = axes.map(|(key, values): (&str, Vec<Value>)| (key.to_owned(), values));
        let of_changes = |mut changes: Map<String, Value>| {
            let count = |key: &str| changes.get(key).and_then(Value::as_u64).map(|count| count as usize);
            let is_chosen = |phi: &&Activation| changes.get("activation").is_none_or(|name| *name == phi.to_string());
            let activation = activations.iter().find(is_chosen).expect("the axis was made from them");
            let (depth, width) = (count("depth").unwrap_or(1), count("width").unwrap_or(USUAL_WIDTH));
            let parsed = grammar::parse(text, Bindings { depth, width: Some(width), ..Bindings::of(activation) })?;
            require!(!parsed.blocks.is_empty(), "{NETWORK} has no layers");
            let sigma = match changes.get("sigma") {
                Some(word) if word == CRITICAL => {
                    let plain = as_plain(&parsed.chain()).map(|(_, phi)| phi);
                    let phi = plain
                        .ok_or_else(|| bad_input!("{SIGMA_CRITICAL} is for plain chains, and {NETWORK} is not one"))?;
                    require_critical_sigma(&phi, self.bias)?
                }
                number => number.and_then(Value::as_f64).unwrap_or(1.0),
            };
            changes.get_mut("sigma").into_iter().for_each(|value| *value = json!(sigma));
            let (network, activation) = (text.clone(), activation.clone());
            Ok(Variant { changes, network, width, depth, activation, sigma, bias: self.bias, ..Variant::default() })
        };
        combinations(&axes)?.into_iter().map(of_changes).collect()
    }
}
