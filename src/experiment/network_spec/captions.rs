//! What captions, notes and warnings call a run's networks.

use super::{NO_ACTIVATION, NetworkSpec};
use crate::experiment::compared::definitions;
use crate::model::Activation;
use crate::report::plot::typeset;

/// For a caption: the activation, if the networks have only one that they do not name themselves.
pub fn shared_activation<'a>(activations: impl Iterator<Item = &'a Activation>) -> String {
    let mut given = activations.filter(|&phi| *phi != Activation::built_in(NO_ACTIVATION));
    let only = given.next().filter(|&first| given.all(|other| other == first));
    only.map_or(String::new(), |phi| format!(", {}", typeset(phi.name())))
}

impl NetworkSpec {
    /// What a channel is called in a note or a warning.
    pub fn channel_name(&self, phi: &Activation, depth: usize) -> String {
        if self.depths.len() > 1 { format!("{phi}, L = {depth}") } else { phi.to_string() }
    }

    /// What a caption adds to the first layer's.
    pub fn caption(&self) -> String {
        let depth = match (&self.network, &self.depths[..]) {
            (Some(text), [depth]) if self.has_depth() => format!(", network {text} with L = {depth}"),
            (Some(text), _) => format!(", network {text}"),
            (None, &[depth]) if depth > 1 => format!(", depth L = {depth}"),
            _ => String::new(),
        };
        format!("{depth}{}", if self.is_tangent() { ", tangent kernel" } else { "" })
    }

    /// The same for the networks of a run, which leaves those with labels to their [definitions](Self::definitions).
    pub fn shared_caption(all: &[&Self]) -> String {
        if all[0].label.is_none() {
            return all[0].caption();
        }
        let mut with_depth = all.iter().filter(|spec| spec.network.is_none() || spec.has_depth());
        let depths = with_depth
            .next()
            .map(|first| &first.depths)
            .filter(|&first| with_depth.all(|other| other.depths == *first));
        Self { depths: depths.cloned().unwrap_or_default(), kernel: all[0].kernel, ..Self::default() }.caption()
    }

    /// For a caption: what each label stands for.
    pub fn definitions(all: &[&Self]) -> String {
        let text = |spec: &Self| match (&spec.network, &spec.depths[..]) {
            (Some(text), _) => text.clone(),
            (None, [depth]) => format!("a plain chain of depth {depth}"),
            (None, _) => "a plain chain".into(),
        };
        definitions(all.iter().filter_map(|spec| Some((spec.label.as_deref()?, text(spec)))))
    }
}
