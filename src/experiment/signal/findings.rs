//! From the tallies to the results, their table and their notes.

use super::settings::{Settings, Variant};
use super::tally::{Estimate, LayerTally, SignalTally};
use super::{Plan, answer, figures};
use crate::message::{Message, message};
use crate::report::summary::{Column, Moment, Printed};
use crate::report::{Findings, with_error};
use crate::results::SignalResult;
use crate::setting::TRIALS;

pub const STRAYED: &str = "a network strayed so far from its usual size that the arithmetic cannot hold it; use wider or fewer layers, or smaller weights";
/// f64 drops a direction that holds under 1e-14 of a token's variance.
pub const LEAST_GAP: f64 = 1e-11;

/// What a remark on one variant starts with.
pub fn prefix(settings: &Settings, variant: &Variant) -> String {
    Some(settings.name(variant)).filter(|name| !name.is_empty()).map_or_else(String::new, |name| format!("{name}: "))
}

/// One variant, with its layers' results.
pub struct Line<'a> {
    pub variant: &'a Variant,
    pub tally: &'a SignalTally,
    pub results: Vec<SignalResult>,
}

fn result(layer: &LayerTally, blank: SignalResult) -> SignalResult {
    let [rms, peak, gradient] = [&layer.rms, &layer.peak, &layer.gradient].map(|statistic| statistic.estimate());
    let gap = Some(layer.gap.widened()).filter(|gap| gap.mean >= Some(LEAST_GAP)).unwrap_or_default();
    let [kurtosis, entropy, loss] =
        [&layer.kurtosis, &layer.entropy, &layer.loss].map(|moments| Estimate::of(moments, 1.0));
    let (slope, order) = (layer.tails.slope(), layer.tails.order().unwrap_or_default());
    SignalResult {
        rms: rms.mean,
        rms_se: rms.se,
        rms_spread: rms.spread,
        rms_low: rms.low,
        cosine: gap.mean.map(|gap| 1.0 - gap),
        cosine_se: gap.se,
        cosine_spread: gap.spread,
        cosine_gap: gap.mean,
        cosine_gap_se: gap.se,
        peak: peak.mean,
        peak_se: peak.se,
        peak_spread: peak.spread,
        peak_low: peak.low,
        kurtosis: kurtosis.mean,
        kurtosis_se: kurtosis.se,
        kurtosis_spread: kurtosis.spread,
        entropy: entropy.mean,
        entropy_se: entropy.se,
        entropy_spread: entropy.spread,
        entropy_uniform: layer.uniform_entropy.mean(),
        gradient: gradient.mean,
        gradient_se: gradient.se,
        gradient_spread: gradient.spread,
        gradient_low: gradient.low,
        loss: loss.mean,
        loss_se: loss.se,
        loss_spread: loss.spread,
        slope: slope.value,
        slope_se: slope.se,
        slope_normal: slope.of_normal,
        order: order.value,
        order_se: order.se,
        order_normal: order.of_normal,
        curve: layer.tails.curve(),
        ..blank
    }
}

impl<'a> Line<'a> {
    fn new(settings: &Settings, variant: &'a Variant, layers: usize, tally: &'a SignalTally) -> Self {
        let mut changes = variant.changes.clone();
        changes.shift_remove("width");
        let of_layer = |layer: usize| {
            let blank = SignalResult {
                setting: Some(variant.label(|_| true)).filter(|label| !label.is_empty()),
                changes: changes.clone(),
                network: variant.network.clone(),
                width: variant.width,
                tokens: settings.tokens,
                layer,
                trials: tally.trials,
                ..SignalResult::default()
            };
            // The other networks alone would give biased means.
            match tally.layers.get(layer).filter(|_| tally.strayed == 0) {
                Some(layer) => result(layer, blank),
                None => blank,
            }
        };
        Self { variant, tally, results: (0..layers).map(of_layer).collect() }
    }

    pub fn has_results(&self) -> bool {
        self.tally.strayed == 0 && self.tally.trials > 0
    }

    fn warnings(&self, whose: &str) -> Vec<Message> {
        let is_withheld = |result: &SignalResult| result.rms_low.or(result.peak_low).or(result.gradient_low).is_some();
        let withheld = self.results.iter().filter(|result| is_withheld(result)).count();
        let dead =
            self.tally.layers.iter().map(|layer| layer.rms.values.count - layer.kurtosis.count).max().unwrap_or(0);
        let warnings = [
            (self.tally.strayed > 0).then(|| message!("{whose}there is no result: {STRAYED}")),
            (withheld > 0).then(|| {
                message!("{whose}rare networks carry a mean at {withheld} of the layers, which gives only a lower bound; use more {TRIALS}")
            }),
            (dead > 0).then(|| message!("{whose}{dead} networks have a state of all zeros, which kurtosis and cosine leave out")),
        ];
        warnings.into_iter().flatten().collect()
    }
}

fn cosine(result: &SignalResult) -> String {
    match result.cosine_gap.zip(result.cosine_se) {
        Some((gap, se)) if gap < 1e-3 => format!("1 − {}", with_error(gap, se)),
        _ => (result.cosine, result.cosine_se).printed(),
    }
}

fn columns(settings: &Settings, results: &[SignalResult]) -> Vec<Column<SignalResult>> {
    let names =
        Vec::from_iter(settings.networks.iter().map(|variant| (Some(variant.label(|_| true)), settings.name(variant))));
    let name = move |result: &SignalResult| {
        names.iter().find(|(label, _)| *label == result.setting).map(|(_, name)| name.clone())
    };
    let columns = [
        (settings.networks.len() > 1).then(|| Column::new("setting", name)),
        Some(Column::new("layer", |r: &SignalResult| r.layer)),
        Some(Column::new("rms", |r: &SignalResult| Moment::from([r.rms, r.rms_se, r.rms_low]))),
        Some(Column::new("cosine", cosine)),
        Some(Column::new("peak", |r: &SignalResult| Moment::from([r.peak, r.peak_se, r.peak_low]))),
        Some(Column::new("kurtosis", |r: &SignalResult| (r.kurtosis, r.kurtosis_se))),
        Some(Column::new("slope", |r: &SignalResult| (r.slope, r.slope_se))),
        Some(Column::new("order", |r: &SignalResult| (r.order, r.order_se))),
        results
            .iter()
            .any(|r| r.entropy.is_some())
            .then(|| Column::new("entropy", |r: &SignalResult| (r.entropy, r.entropy_se))),
        Some(Column::new("gradient", |r: &SignalResult| Moment::from([r.gradient, r.gradient_se, r.gradient_low]))),
    ];
    columns.into_iter().flatten().collect()
}

pub fn findings(settings: &Settings, plan: &Plan, tallies: &[SignalTally]) -> Findings {
    let empty = SignalTally::default();
    let each = settings.networks.iter().zip(&plan.layers).zip(tallies.iter().chain(std::iter::repeat(&empty)));
    let lines = Vec::from_iter(each.map(|((variant, &layers), tally)| Line::new(settings, variant, layers, tally)));
    let mut warnings = plan.warnings.clone();
    warnings.extend(lines.iter().flat_map(|line| line.warnings(&prefix(settings, line.variant))));
    let (lead, notes, figures) =
        (answer::lead(settings, &lines), answer::notes(settings, &lines), figures::figures(settings, &lines));
    let results = Vec::from_iter(lines.into_iter().flat_map(|line| line.results));
    let columns = columns(settings, &results);
    Findings { keys: &["setting", "layer"], lead, notes, warnings, figures, ..Findings::new(results, &columns) }
}
