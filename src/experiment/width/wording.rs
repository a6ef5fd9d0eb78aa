//! What the figures of one width and of many depths share: their words, and their series of moments.

use super::options::Width;
use super::settings::Settings;
use crate::compute::statistic::Scope;
use crate::experiment::network_spec::NetworkSpec;
use crate::experiment::network_spec::captions::shared_activation;
use crate::experiment::overlay::Subject;
use crate::experiment::sweep::Axes;
use crate::model::Stat;
use crate::report::or_nan;
use crate::report::plot::{Series, typeset, typeset_number};
use crate::report::summary::Moment;
use crate::results::{Setup, ToleranceResult, WidthResult};
use crate::stats::interval::student_95;

/// What either kind of result is of.
pub trait Cell {
    fn activation(&self) -> &str;
    fn label(&self) -> Option<&str>;
    fn setup(&self) -> Setup;
}

macro_rules! cells {
    ($($result:ty),+) => {$(
        impl Cell for $result {
            fn activation(&self) -> &str {
                &self.activation
            }

            fn label(&self) -> Option<&str> {
                self.label.as_deref()
            }

            fn setup(&self) -> Setup {
                self.setup
            }
        }
    )+};
}

cells!(WidthResult, ToleranceResult);

/// The wording that a run's table and figures share.
#[derive(Clone, Copy)]
pub struct Wording<'a> {
    pub variants: &'a [Settings],
    /// The first of them.
    pub settings: &'a Settings,
    pub axes: Axes,
}

impl<'a> Wording<'a> {
    pub fn new(variants: &'a [Settings]) -> Self {
        Self { variants, settings: &variants[0], axes: Axes::new(variants) }
    }

    fn hiddens(self) -> Vec<&'a NetworkSpec> {
        self.variants.iter().map(|variant| &variant.spec).collect()
    }

    pub fn has_labels(self) -> bool {
        self.settings.spec.label.is_some()
    }

    pub fn is_one_layer(self) -> bool {
        self.variants.iter().all(|variant| variant.spec.is_one_layer())
    }

    /// Networks with labels go by those alone, unless one has several activations.
    pub fn names_activations(self) -> bool {
        let has_several = |of_network: &[Settings]| {
            of_network.iter().flat_map(|variant| &variant.activations).any(|phi| *phi != of_network[0].activations[0])
        };
        !self.has_labels() || self.variants.chunk_by(|a, b| a.spec == b.spec).any(has_several)
    }

    /// Those of all the networks, in rising order.
    pub fn depths(self) -> Vec<usize> {
        let all = self.variants.iter().flat_map(|variant| variant.spec.depths.iter().copied());
        std::collections::BTreeSet::from_iter(all).into_iter().collect()
    }

    pub fn has_several_depths(self) -> bool {
        self.variants.iter().any(|variant| variant.spec.depths.len() > 1)
    }

    /// A result's depth, unless its network is a text with no L.
    fn depth_of(self, at: &impl Cell) -> Option<usize> {
        let own = self.variants.iter().map(|variant| &variant.spec).find(|spec| spec.label.as_deref() == at.label())?;
        (own.network.is_none() || own.has_depth()).then_some(at.setup().depth)
    }

    pub fn subject<'r>(self, at: &'r WidthResult) -> Subject<'r> {
        let (Setup { rho, sigma, .. }, depth) = (at.setup, self.depth_of(at));
        Subject { network: at.label(), activation: &at.activation, depth, width: Some(at.width), rho, sigma }
    }

    pub fn symbol(self, relative: bool) -> String {
        let [deviation, size] = match self.settings.stat.scope() {
            Scope::Entry => ["|Q_{ij} − K_{ij}|", "(K_{ii}K_{jj})^{1/2}"],
            Scope::Output => ["|f_{i}|", "its RMS in the limit"],
            Scope::Matrix(norm) => norm.traits().symbols,
        };
        if relative { format!("{deviation} / {size}") } else { deviation.into() }
    }

    /// What was measured, as the results give it.
    pub fn measured(self) -> String {
        self.symbol(self.settings.relative)
    }

    /// What a result's name starts with.
    pub fn first_word<T: Cell>(self, at: &T) -> &str {
        at.label().filter(|_| !self.names_activations()).unwrap_or(at.activation())
    }

    /// An activation or a network, with the settings that vary and are on no axis.
    pub fn name(self, at: &impl Cell) -> String {
        let network = at.label().filter(|_| self.names_activations()).map(|label| format!(", {}", typeset(label)));
        self.axes.label(self.first_word(at), at.setup().rho, at.setup().sigma) + &network.unwrap_or_default()
    }

    pub fn name_at_depth(self, at: &impl Cell) -> String {
        let depth = self.depth_of(at).filter(|_| self.has_several_depths());
        self.name(at) + &depth.map_or(String::new(), |depth| format!(", L = {depth}"))
    }

    pub fn setting(self) -> String {
        let Settings { layer, options: Width { stat, .. }, .. } = self.settings;
        let activation = shared_activation(self.variants.iter().flat_map(|variant| &variant.activations));
        layer.caption(*stat == Stat::Entry, self.axes.varied)
            + &activation
            + &NetworkSpec::shared_caption(&self.hiddens())
    }

    /// Sentences that say what the networks' labels stand for.
    pub fn definitions(self) -> String {
        NetworkSpec::definitions(&self.hiddens())
    }

    pub fn caption(self, trials: u64) -> String {
        format!(
            "{}, {} trials. Bands are 95% intervals.{}",
            self.setting(),
            typeset_number(trials as f64),
            self.definitions()
        )
    }

    /// For a figure of moments.
    pub fn caption_of(self, results: &[WidthResult]) -> String {
        let stand_ins =
            " Where a few rare networks account for most of a mean, its exact value or a lower bound is drawn.";
        let overflows = " Networks that overflow are left out.";
        self.caption(most_trials(results))
            + if results.iter().any(WidthResult::has_stand_in) { stand_ins } else { "" }
            + if results.iter().any(|result| result.overflow.is_some()) { overflows } else { "" }
    }
}

/// A moment against `x`: its values with their 95% band, and the lower bounds of those that are withheld.
pub fn moment_series<'a>(
    colour: usize,
    label: String,
    points: impl Iterator<Item = (f64, &'a WidthResult, Moment)> + Clone,
) -> [Series; 2] {
    let measured = points.clone().map(|(x, result, Moment { value, se, .. })| {
        let (value, reach) = (or_nan(value), or_nan(se) * student_95(result.trials as f64));
        [x, value, value - reach, value + reach]
    });
    let bounds = points.filter_map(|(x, _, moment)| Some([x, moment.low?]));
    [Series::measured(colour, measured).labelled(label), Series::lower_bounds(Some(colour), bounds)]
}

/// Up to `most` of the widths, evenly spread and ending with the last.
pub fn thinned(values: &[usize], most: usize) -> Vec<usize> {
    values.iter().copied().rev().step_by(values.len().div_ceil(most.max(1))).rev().collect()
}

/// Says so if some were left out.
pub fn thinning_note(drawn: &[usize], all: &[usize]) -> String {
    if drawn.len() < all.len() {
        format!(" {} of the {} widths are drawn.", drawn.len(), all.len())
    } else {
        String::new()
    }
}

pub fn most_trials(results: &[WidthResult]) -> u64 {
    results.iter().map(|result| result.trials).max().unwrap_or(0)
}
