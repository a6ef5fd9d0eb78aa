//! A run of `train` as it is stored: one setting for each combination of the values that are swept.

use serde::{Deserialize, Serialize};

use super::options::Train;
use crate::error::{Result, bad_input, require};
use crate::experiment::compared::{Compared, compared};
use crate::experiment::network_spec::plain_text;
use crate::experiment::{built_ins, require_activations};
use crate::math::sorted;
use crate::model::network::Scaling;
use crate::model::{Activation, KernelKind};
use crate::network::design::{Design, as_plain};
use crate::network::grammar::{self, Bindings};
use crate::report::{as_typed, brief};
use crate::setting::{AT, NETWORK, SIGMA_CRITICAL, WIDTHS};
use crate::stored::as_stored;
use crate::theory::phase::require_critical_sigma;

const PLAIN_CHAIN: &str = "L*(dense, act)";
/// The most settings times widths. Each has two curves, with the covariances of their points.
const MAX_TRAININGS: usize = 128;
const MAX_THRESHOLDS: usize = 32;

/// The tables are the inputs, their labels if those are apart, any test points, and their labels if those are apart.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// Less the lists that `settings` were made from.
    #[serde(flatten)]
    pub options: Train,
    pub settings: Vec<Setting>,
    pub has_labels: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    pub network: Network,
    pub regime: Regime,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Network {
    pub label: Option<String>,
    pub text: String,
    /// These four are what the text's names stand for, where it has them.
    pub activation: Option<Activation>,
    pub depth: Option<usize>,
    pub sigma: f64,
    pub bias: f64,
}

/// How a network is trained.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Regime {
    pub scaling: Scaling,
    pub richness: f64,
    /// `None` for the default.
    pub rate: Option<f64>,
}

impl Regime {
    pub fn gamma(self, width: usize) -> f64 {
        self.richness * if self.scaling == Scaling::Mup { (width as f64).sqrt() } else { 1.0 }
    }

    pub fn scaling_name(self) -> &'static str {
        if self.scaling == Scaling::Mup { "mup" } else { "ntk" }
    }
}

impl Network {
    pub fn design(&self, kernel: KernelKind, dim: usize, width: Option<usize>) -> Result<Design> {
        let (activation, depth) =
            (&self.activation.clone().unwrap_or(Activation::built_in("x")), self.depth.unwrap_or(1));
        let bindings = Bindings { depth, activation, sigma: self.sigma, bias: self.bias, width };
        Design::new(Some(&self.text), bindings, &[depth], kernel, dim)
    }

    pub fn is_plain(&self) -> bool {
        self.text == PLAIN_CHAIN
    }

    /// A plain chain has its depth and its activation filled in.
    pub fn written(&self) -> String {
        let plain = self.activation.as_ref().zip(self.depth).filter(|_| self.is_plain());
        plain.map_or_else(|| self.text.clone(), |(phi, depth)| plain_text(phi, depth))
    }
}

/// In the order given and without repeats, or else the usual one alone.
fn listed<T: PartialEq>(given: impl IntoIterator<Item = T>, usual: T) -> Vec<T> {
    let mut distinct = Vec::new();
    for value in given {
        if !distinct.contains(&value) {
            distinct.push(value);
        }
    }
    if distinct.is_empty() { vec![usual] } else { distinct }
}

/// Takes an iterator, so that a sweep that is far too large is not made first.
fn within_limit<T>(items: impl Iterator<Item = T>, each: usize) -> Result<Vec<T>> {
    let items = Vec::from_iter(items.take(MAX_TRAININGS + 1));
    require!(
        items.len() * each <= MAX_TRAININGS,
        "a run may have up to {MAX_TRAININGS} combinations of settings and {WIDTHS}; shorten the lists"
    );
    Ok(items)
}

/// Each of the first with each of the second.
fn pairings<A: Clone, B: Clone>(first: Vec<A>, second: Vec<B>) -> Result<Vec<(A, B)>> {
    within_limit(first.iter().flat_map(|a| second.iter().map(move |b| (a.clone(), b.clone()))), 1)
}

impl Train {
    pub(super) fn settings(&self) -> Result<Settings> {
        self.require_ranges()?;
        let mut options = as_stored(self);
        options.widths.sort_unstable();
        options.widths.dedup();
        options.at = sorted(options.at);
        require!(!options.widths.is_empty(), "{WIDTHS} needs a value");
        require!(options.at.len() <= MAX_THRESHOLDS, "{AT} takes up to {MAX_THRESHOLDS} thresholds");
        let all = pairings(self.all_networks()?, self.regimes()?)?.into_iter();
        let settings = within_limit(all.map(|(network, regime)| Setting { network, regime }), options.widths.len())?;
        Ok(Settings { options, settings, has_labels: self.labels.is_some() })
    }

    fn regimes(&self) -> Result<Vec<Regime>> {
        let [richnesses, rates] =
            [&self.richnesses, &self.rates].map(|values| values.iter().copied().take(MAX_TRAININGS + 1));
        let strengths = pairings(listed(richnesses, 1.0), listed(rates.map(Some), None))?;
        let all = pairings(listed(self.scalings.iter().copied(), Scaling::Mup), strengths)?.into_iter();
        Ok(all.map(|(scaling, (richness, rate))| Regime { scaling, richness, rate }).collect())
    }

    fn all_networks(&self) -> Result<Vec<Network>> {
        let texts = match &self.networks[..] {
            [] => compared([&PLAIN_CHAIN.into()], &[1], false)?,
            texts => compared(texts, &self.depths, !self.activations.is_empty())?,
        };
        Ok(texts.iter().map(|text| self.networks_of(text)).collect::<Result<Vec<_>>>()?.concat())
    }

    fn networks_of(&self, Compared { label, text, uses_depth, uses_activation }: &Compared) -> Result<Vec<Network>> {
        let activations = if self.activations.is_empty() { built_ins(&["relu"]) } else { self.activations.clone() };
        require_activations(&activations)?;
        let activations = listed(activations.into_iter().filter(|_| *uses_activation).map(Some), None);
        let depths = listed(self.depths.iter().filter(|_| *uses_depth).copied().map(Some), uses_depth.then_some(1));
        let [sigmas, biases] =
            [&self.sigmas, &self.biases].map(|values| values.iter().copied().take(MAX_TRAININGS + 1));
        let scales =
            pairings(listed(sigmas.map(Some).chain(self.critical.then_some(None)), Some(1.0)), listed(biases, 0.0))?;
        let mut networks = Vec::new();
        for ((activation, depth), (sigma, bias)) in pairings(pairings(activations, depths)?, scales)? {
            let sigma = sigma.map_or_else(|| critical_sigma(text, activation.as_ref(), bias), Ok)?;
            networks.push(Network { label: label.clone(), text: text.clone(), activation, depth, sigma, bias });
        }
        Ok(networks)
    }
}

fn critical_sigma(text: &str, activation: Option<&Activation>, bias: f64) -> Result<f64> {
    let identity = Activation::built_in("x");
    let parsed = grammar::parse(text, Bindings::of(activation.unwrap_or(&identity)))?;
    let (_, phi) = as_plain(&parsed.chain())
        .ok_or_else(|| bad_input!("{SIGMA_CRITICAL} is for plain chains, and {NETWORK} is not one"))?;
    require_critical_sigma(&phi, bias)
}

fn network_words(network: &Network) -> Vec<Option<String>> {
    vec![
        network.label.clone(),
        network.activation.as_ref().map(|phi| phi.name().into()),
        network.depth.map(|depth| format!("L = {depth}")),
        Some(format!("σ = {}", brief(network.sigma))),
        Some(format!("bias {}", as_typed(network.bias))),
    ]
}

fn regime_words(regime: Regime) -> Vec<Option<String>> {
    let Regime { richness, rate, .. } = regime;
    vec![
        Some(regime.scaling_name().into()),
        Some(format!("G = {}", as_typed(richness))),
        rate.map(|rate| format!("η = {}", as_typed(rate))),
    ]
}

impl Settings {
    /// The words of a setting in which others differ from it, or those that they all share.
    fn words(&self, setting: &Setting, are_varied: bool, of: impl Fn(&Setting) -> Vec<Option<String>>) -> String {
        let all = Vec::from_iter(self.settings.iter().map(&of));
        let varies =
            |at: usize, word: &String| all.iter().any(|other| other[at].as_ref().is_some_and(|other| other != word));
        let own = of(setting)
            .into_iter()
            .enumerate()
            .filter_map(|(at, word)| word.filter(|word| varies(at, word) == are_varied));
        Vec::from_iter(own).join(", ")
    }

    /// What tells its network from the others. Like the next two, it is empty if there are none.
    pub fn network_name(&self, setting: &Setting) -> String {
        self.words(setting, true, |it| network_words(&it.network))
    }

    pub fn regime_name(&self, setting: &Setting) -> String {
        self.words(setting, true, |it| regime_words(it.regime))
    }

    pub fn name(&self, setting: &Setting) -> String {
        self.words(setting, true, all_words)
    }

    /// What all the settings share.
    pub fn in_common(&self) -> String {
        self.words(&self.settings[0], false, all_words)
    }

    /// What a remark on one setting starts with.
    pub fn prefix(&self, setting: &Setting) -> String {
        Some(self.name(setting)).filter(|name| !name.is_empty()).map_or_else(String::new, |name| format!("{name}: "))
    }

    /// Each setting at each width, in the order of the plan and the tallies.
    pub fn trainings(&self) -> impl Iterator<Item = (&Setting, usize)> {
        self.settings.iter().flat_map(|setting| self.options.widths.iter().map(move |&width| (setting, width)))
    }
}

fn all_words(setting: &Setting) -> Vec<Option<String>> {
    [network_words(&setting.network), regime_words(setting.regime)].concat()
}
