//! The networks that one run compares, each with its label.

use crate::error::{Result, quoted, require};
use crate::model::Activation;
use crate::model::activation::checked_label;
use crate::network::grammar::{self, Bindings};
use crate::setting::{ACTIVATION, DEPTH, NETWORK};

const MAX_NETWORKS: usize = 16;
/// A longer text would crowd a legend, so its network goes by its number.
const LONGEST_TEXT_AS_LABEL: usize = 32;

#[derive(Clone, PartialEq)]
pub struct Compared {
    /// A lone network has one only if it was given one.
    pub label: Option<String>,
    pub text: String,
    pub uses_depth: bool,
    pub uses_activation: bool,
}

/// From texts that may start with `NAME=`. Any depths, and any activations that were given, must serve at least one.
pub fn compared<'a>(
    texts: impl IntoIterator<Item = &'a String>,
    depths: &[usize],
    has_activations: bool,
) -> Result<Vec<Compared>> {
    let mut networks: Vec<Compared> = Vec::new();
    for text in texts {
        let network = Compared::new(text, depths.first().copied().unwrap_or(1))?;
        require!(!network.uses_depth || !depths.is_empty(), "{NETWORK} has an L, so it needs a {DEPTH}");
        networks.extend((!networks.contains(&network)).then_some(network));
        require!(networks.len() <= MAX_NETWORKS, "{NETWORK} may be given up to {MAX_NETWORKS} times");
    }
    let none = |uses: fn(&Compared) -> bool| !networks.is_empty() && !networks.iter().any(uses);
    let has_depths = depths.iter().any(|&depth| depth > 1);
    require!(!(has_depths && none(|it| it.uses_depth)), "{DEPTH} sets the L in {NETWORK}, but this network has no L");
    require!(
        !(has_activations && none(|it| it.uses_activation)),
        "{ACTIVATION} sets the act in {NETWORK}, but this network has no act"
    );
    if networks.len() > 1 {
        for (network, number) in networks.iter_mut().zip(1..) {
            let is_short = network.text.chars().count() <= LONGEST_TEXT_AS_LABEL;
            network.label.get_or_insert(if is_short { network.text.clone() } else { format!("network {number}") });
        }
    }
    let labels = Vec::from_iter(networks.iter().filter_map(|network| network.label.as_deref()));
    for (at, label) in labels.iter().enumerate() {
        require!(
            !labels[..at].contains(label),
            "two different networks are named {}; give each {NETWORK} its own name",
            quoted(label)
        );
    }
    Ok(networks)
}

impl Compared {
    fn new(given: &str, depth: usize) -> Result<Self> {
        let (label, text) = match grammar::split_label(given) {
            Some((label, text)) => (Some(checked_label(label).map_err(|error| error.about(NETWORK))?), text),
            None => (None, given),
        };
        let parsed = grammar::parse(text, Bindings { depth, ..Bindings::of(&Activation::built_in("x")) })?;
        let (uses_depth, uses_activation) = (parsed.uses_depth, parsed.uses_activation);
        Ok(Self { label, text: grammar::canonical(text), uses_depth, uses_activation })
    }
}

/// For a caption: what each label stands for.
pub fn definitions<'a>(networks: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let mut sentences: Vec<String> = Vec::new();
    for (label, text) in networks.into_iter().filter(|(label, text)| label != text) {
        let sentence = format!(" “{label}” is {text}.");
        sentences.extend((!sentences.contains(&sentence)).then_some(sentence));
    }
    sentences.concat()
}
