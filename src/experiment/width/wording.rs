//! What the figures of one width and of many depths share: their words, and their series of moments.

use super::options::Width;
use super::settings::Settings;
use crate::compute::statistic::Scope;
use crate::experiment::sweep::Axes;
use crate::model::Stat;
use crate::report::or_nan;
use crate::report::plot::{Series, typeset_number};
use crate::report::summary::Moment;
use crate::results::{Setup, WidthResult};
use crate::stats::interval::student_95;

/// The wording that a run's figures share.
#[derive(Clone, Copy)]
pub struct Wording<'a> {
    /// The first variant's.
    pub settings: &'a Settings,
    pub axes: Axes,
}

impl<'a> Wording<'a> {
    pub fn new(variants: &'a [Settings]) -> Self {
        Self { settings: &variants[0], axes: Axes::new(variants) }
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

    /// An activation, with the settings that vary and are on no axis.
    pub fn name(self, activation: &str, setup: Setup) -> String {
        self.axes.label(activation, setup.rho, setup.sigma)
    }

    pub fn name_at_depth(self, activation: &str, setup: Setup) -> String {
        let depth =
            if self.settings.hidden.depths.len() > 1 { format!(", L = {}", setup.depth) } else { String::new() };
        self.name(activation, setup) + &depth
    }

    pub fn setting(self) -> String {
        let Settings { layer, hidden, options: Width { stat, .. }, .. } = self.settings;
        layer.caption(*stat == Stat::Entry, self.axes.varied) + &hidden.caption()
    }

    pub fn caption(self, trials: u64) -> String {
        format!("{}, {} trials. Bands are 95% intervals.", self.setting(), typeset_number(trials as f64))
    }

    /// For a figure of moments.
    pub fn caption_of(self, results: &[WidthResult]) -> String {
        let stand_ins = " Where rare networks carry a moment, its exact value or a lower bound is drawn.";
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

/// Up to `most` of some values, evenly spread and ending with the last.
pub fn thinned(values: &[usize], most: usize) -> Vec<usize> {
    values.iter().copied().rev().step_by(values.len().div_ceil(most.max(1))).rev().collect()
}

/// Says so if some were left out.
pub fn thinning_note(drawn: &[usize], all: &[usize], what: &str) -> String {
    if drawn.len() < all.len() {
        format!(" {} of the {} {what} are drawn.", drawn.len(), all.len())
    } else {
        String::new()
    }
}

pub fn most_trials(results: &[WidthResult]) -> u64 {
    results.iter().map(|result| result.trials).max().unwrap_or(0)
}
