//! Puts the curves of a run on the same axes, under the names of what the user varied.

use crate::report::as_typed;
use crate::report::plot::typeset;

/// As many as the palette has colours.
const MAX_CURVES: usize = 7;

/// What a curve can differ in, in the order that its name gives them.
#[derive(Clone, Copy, PartialEq)]
pub enum Facet {
    Network,
    Activation,
    Depth,
    Width,
    Rho,
    Sigma,
}

/// Where a panel would have too many curves, these get panels of their own, in this order.
const TO_PANELS: [Facet; 6] = [Facet::Width, Facet::Rho, Facet::Sigma, Facet::Activation, Facet::Network, Facet::Depth];

/// What one curve is of.
#[derive(Clone, Copy, Default)]
pub struct Subject<'a> {
    /// The network's label, if it has one.
    pub network: Option<&'a str>,
    pub activation: &'a str,
    pub depth: Option<usize>,
    pub width: Option<usize>,
    pub rho: Option<f64>,
    pub sigma: f64,
}

impl Subject<'_> {
    fn word(&self, facet: Facet) -> Option<String> {
        match facet {
            Facet::Network => self.network.map(typeset),
            Facet::Activation => Some(typeset(self.activation)),
            Facet::Depth => self.depth.map(|depth| format!("L = {depth}")),
            Facet::Width => self.width.map(|width| format!("N = {width}")),
            Facet::Rho => self.rho.map(|rho| format!("ρ = {}", as_typed(rho).replace('-', "−"))),
            Facet::Sigma => Some(format!("σ = {}", as_typed(self.sigma))),
        }
    }

    pub fn name(&self, facets: &[Facet]) -> String {
        Vec::from_iter(facets.iter().filter_map(|&facet| self.word(facet))).join(", ")
    }
}

/// Those that tell the subjects apart. What differs only from one network to the next is part of that network.
pub fn varied(subjects: &[Subject<'_>]) -> Vec<Facet> {
    let differs = |&facet: &Facet| {
        let first_of = |subject: &Subject<'_>| {
            let is_rival = |other: &&Subject<'_>| facet == Facet::Network || other.network == subject.network;
            subjects.iter().find(is_rival).and_then(|first| first.word(facet))
        };
        subjects.iter().any(|subject| subject.word(facet) != first_of(subject))
    };
    use Facet::{Activation, Depth, Network, Rho, Sigma, Width};
    [Network, Activation, Depth, Width, Rho, Sigma].into_iter().filter(differs).collect()
}

/// The items with one name, which has the same colour in every panel.
pub struct Curve<'a, T> {
    pub label: String,
    pub colour: usize,
    pub items: Vec<&'a T>,
}

/// Each panel's title and curves. Items that differ only in the facet `along` make one curve.
pub fn overlaid<'a, T>(
    items: &[&'a T],
    subject: impl Fn(&'a T) -> Subject<'a>,
    along: Option<Facet>,
) -> Vec<(String, Vec<Curve<'a, T>>)> {
    let subjects = Vec::from_iter(items.iter().map(|&item| subject(item)));
    let all = Vec::from_iter(varied(&subjects).into_iter().filter(|&facet| Some(facet) != along));
    let (mut in_labels, mut in_titles) = (all.clone(), Vec::new());
    let names = |facets: &[Facet]| distinct(subjects.iter().map(|subject| subject.name(facets)));
    for facet in TO_PANELS {
        if in_labels.len() > 1 && in_labels.contains(&facet) && names(&in_labels).len() > MAX_CURVES {
            in_labels.retain(|&other| other != facet);
            in_titles = all.iter().copied().filter(|other| !in_labels.contains(other)).collect();
        }
    }
    if in_labels.is_empty() {
        in_labels.push(if subjects.iter().any(|it| it.network.is_some()) { Facet::Network } else { Facet::Activation });
    }
    let (labels, named) = (names(&in_labels), subjects.iter().map(|it| [it.name(&in_titles), it.name(&in_labels)]));
    let named = Vec::from_iter(named.zip(items.iter().copied()));
    let panel = |title: String| {
        let curve = |(colour, label): (usize, &String)| {
            let own = named.iter().filter(|([its_title, its_label], _)| *its_title == title && its_label == label);
            let items = Vec::from_iter(own.map(|&(_, item)| item));
            (!items.is_empty()).then(|| Curve { label: label.clone(), colour, items })
        };
        let curves = labels.iter().enumerate().filter_map(curve).collect();
        (title, curves)
    };
    names(&in_titles).into_iter().map(panel).collect()
}

/// In the order that they first come.
fn distinct(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut kept = Vec::new();
    for name in names {
        if !kept.contains(&name) {
            kept.push(name);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(subjects: &[Subject<'static>], along: Option<Facet>) -> Vec<String> {
        let panels = overlaid(&Vec::from_iter(subjects), |&subject| subject, along);
        let labels =
            |curves: &[Curve<'_, _>]| Vec::from_iter(curves.iter().map(|it| format!("{}#{}", it.label, it.colour)));
        panels.iter().map(|(title, curves)| format!("{title}: {}", labels(curves).join("; "))).collect()
    }

    #[test]
    fn curves_share_a_panel_until_there_are_too_many_and_none_is_left_out() {
        let grid = |depths: &[usize], widths: &[usize]| {
            let at = |depth, width| Subject { activation: "relu", depth, width, ..Subject::default() };
            Vec::from_iter(
                depths.iter().flat_map(|&depth| widths.iter().map(move |&width| at(Some(depth), Some(width)))),
            )
        };
        assert_eq!(names(&grid(&[3], &[8]), None), [": ReLU#0"]);
        assert_eq!(
            names(&grid(&[1, 2], &[8, 9]), None),
            [": L = 1, N = 8#0; L = 1, N = 9#1; L = 2, N = 8#2; L = 2, N = 9#3"]
        );
        let expected = [8, 9].map(|width| format!("N = {width}: L = 1#0; L = 2#1; L = 3#2; L = 4#3"));
        assert_eq!(names(&grid(&[1, 2, 3, 4], &[8, 9]), None), expected);
        assert_eq!(names(&grid(&[1, 2, 3, 4], &[8, 9]), Some(Facet::Depth)), [": N = 8#0; N = 9#1"]);
        assert!(names(&grid(&Vec::from_iter(1..=12), &[8]), None)[0].ends_with("L = 12#11"));
    }

    #[test]
    fn networks_go_by_their_labels_alone() {
        let of =
            |network, activation, depth| Subject { network: Some(network), activation, depth, ..Subject::default() };
        assert_eq!(names(&[of("plain", "relu", Some(10)), of("deep", "network", None)], None), [": plain#0; deep#1"]);
    }
}
