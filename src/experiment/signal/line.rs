//! One variant's results, layer by layer.

use super::estimates::Estimates;
use super::pilot::Pilot;
use super::settings::{Settings, Variant};
use super::tally::{LayerTally, SignalTally};
use crate::data::common::counted;
use crate::experiment::clustered_tails::Tails;
use crate::experiment::estimate::Estimate;
use crate::message::{Message, message};
use crate::network::signal::measured::Statistic::{self, Entropy, Gap, Gradient, Kurtosis, Loss, Peak, Rms};
use crate::report::known;
use crate::results::SignalResult;
use crate::setting::TRIALS;
use crate::stats::median::{Median, MedianTally};
use crate::stats::moments::Moments;

pub const STRAYED: &str = "a network strayed so far from its usual size that the arithmetic cannot hold it; use wider or fewer layers, or smaller weights";

/// What a remark on one variant starts with.
pub fn prefix(settings: &Settings, variant: &Variant) -> String {
    Some(settings.name(variant)).filter(|name| !name.is_empty()).map_or_else(String::new, |name| format!("{name}: "))
}

/// One variant, with each layer's estimates and result.
pub struct Line<'a> {
    pub variant: &'a Variant,
    pub tally: &'a SignalTally,
    pub estimates: Vec<Estimates>,
    pub results: Vec<SignalResult>,
}

fn result(layer: &LayerTally, of: &Estimates, blank: SignalResult) -> SignalResult {
    let [rms, peak, kurtosis, gap, entropy, gradient, loss, logit, load, gradient_total] =
        Statistic::ALL.map(|statistic| of[statistic]);
    let [rms_median, rms_median_low, rms_median_high] = rms.median_fields();
    let [cosine_gap_median, cosine_gap_median_low, cosine_gap_median_high] = gap.median_fields();
    let [peak_median, peak_median_low, peak_median_high] = peak.median_fields();
    let [kurtosis_median, kurtosis_median_low, kurtosis_median_high] = kurtosis.median_fields();
    let [entropy_median, entropy_median_low, entropy_median_high] = entropy.median_fields();
    let [gradient_median, gradient_median_low, gradient_median_high] = gradient.median_fields();
    let [loss_median, loss_median_low, loss_median_high] = loss.median_fields();
    let [logit_median, logit_median_low, logit_median_high] = logit.median_fields();
    let [load_median, load_median_low, load_median_high] = load.median_fields();
    let [gradient_total_median, gradient_total_median_low, gradient_total_median_high] = gradient_total.median_fields();
    let tails = Tails(&layer.tails, 1.0);
    let (slope, order) = (tails.slope(), tails.order().unwrap_or_default());
    SignalResult {
        rms: rms.mean,
        rms_se: rms.se,
        rms_spread: rms.spread,
        rms_low: rms.low,
        rms_median,
        rms_median_low,
        rms_median_high,
        cosine: gap.mean.map(|gap| 1.0 - gap),
        cosine_se: gap.se,
        cosine_spread: gap.spread,
        cosine_gap: gap.mean,
        cosine_gap_se: gap.se,
        cosine_gap_low: gap.low,
        cosine_gap_median,
        cosine_gap_median_low,
        cosine_gap_median_high,
        peak: peak.mean,
        peak_se: peak.se,
        peak_spread: peak.spread,
        peak_low: peak.low,
        peak_median,
        peak_median_low,
        peak_median_high,
        kurtosis: kurtosis.mean,
        kurtosis_se: kurtosis.se,
        kurtosis_spread: kurtosis.spread,
        kurtosis_low: kurtosis.low,
        kurtosis_median,
        kurtosis_median_low,
        kurtosis_median_high,
        entropy: entropy.mean,
        entropy_se: entropy.se,
        entropy_spread: entropy.spread,
        entropy_low: entropy.low,
        entropy_median,
        entropy_median_low,
        entropy_median_high,
        entropy_uniform: layer.uniform_entropy.mean(),
        gradient: gradient.mean,
        gradient_se: gradient.se,
        gradient_spread: gradient.spread,
        gradient_low: gradient.low,
        gradient_median,
        gradient_median_low,
        gradient_median_high,
        loss: loss.mean,
        loss_se: loss.se,
        loss_spread: loss.spread,
        loss_low: loss.low,
        loss_median,
        loss_median_low,
        loss_median_high,
        logit: logit.mean,
        logit_se: logit.se,
        logit_spread: logit.spread,
        logit_low: logit.low,
        logit_median,
        logit_median_low,
        logit_median_high,
        load: load.mean,
        load_se: load.se,
        load_spread: load.spread,
        load_low: load.low,
        load_median,
        load_median_low,
        load_median_high,
        gradient_total: gradient_total.mean,
        gradient_total_se: gradient_total.se,
        gradient_total_spread: gradient_total.spread,
        gradient_total_low: gradient_total.low,
        gradient_total_median,
        gradient_total_median_low,
        gradient_total_median_high,
        slope: slope.value,
        slope_se: slope.se,
        slope_normal: slope.of_normal,
        order: order.value,
        order_se: order.se,
        order_normal: order.of_normal,
        curve: tails.curve(),
        ..blank
    }
}

impl<'a> Line<'a> {
    pub fn new(settings: &Settings, variant: &'a Variant, pilot: &Pilot, tally: &'a SignalTally) -> Self {
        let mut changes = variant.changes.clone();
        changes.retain(|key, _| key != "width" && key != "tokens");
        let of_layer = |layer: usize| {
            let blank = SignalResult {
                setting: Some(variant.label(|_| true)).filter(|label| !label.is_empty()),
                changes: changes.clone(),
                network: variant.network.clone(),
                width: variant.width,
                tokens: settings.tokens_of(variant),
                layer,
                trials: tally.trials,
                ..SignalResult::default()
            };
            // The other networks alone would give biased means.
            let Some(of_layer) = tally.layers.get(layer).filter(|_| tally.strayed == 0) else {
                return (Estimates::default(), blank);
            };
            let estimates = Estimates::new(of_layer, pilot, layer);
            (estimates, result(of_layer, &estimates, blank))
        };
        let (estimates, results) = (0..pilot.layers.len()).map(of_layer).unzip();
        Self { variant, tally, estimates, results }
    }

    pub fn has_results(&self) -> bool {
        self.tally.strayed == 0 && self.tally.trials > 0
    }

    /// One statistic, layer by layer.
    pub fn of(&self, statistic: Statistic) -> impl DoubleEndedIterator<Item = &Estimate> {
        self.estimates.iter().map(move |layer| &layer[statistic])
    }

    /// The layer at which a statistic is largest, with its estimate there.
    pub fn largest(&self, statistic: Statistic) -> Option<(usize, &Estimate)> {
        let typical =
            self.of(statistic).enumerate().filter_map(|(layer, estimate)| Some((estimate.typical()?, layer, estimate)));
        typical.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, layer, estimate)| (layer, estimate))
    }

    /// Only if it rests on all the networks, but for a few whose ratio is not defined.
    pub fn median_ratio(&self, ratios: &MedianTally) -> Option<Median> {
        ratios.median(0.0).filter(|_| 20 * ratios.count() >= 19 * self.tally.trials)
    }

    /// The last layer's rms over the first's. Its error takes the two as independent, which overstates it.
    pub fn growth(&self) -> Option<Estimate> {
        self.ratio([self.of(Rms).next_back()?, self.of(Rms).next()?], None, &self.tally.growth)
    }

    /// The first block's gradient over the last's.
    pub fn gradient_ratio(&self) -> Option<Estimate> {
        let with_weights =
            Vec::from_iter(self.of(Gradient).filter(|gradient| gradient.mean.or(gradient.low).is_some()));
        let [first, .., last] = with_weights[..] else { return None };
        self.ratio([first, last], Some(&self.tally.end_gradients), &self.tally.gradient_ratio)
    }

    /// The ratio of two means that come from the same networks, with its error to first order, or else the median ratio.
    fn ratio(
        &self,
        [above, below]: [&Estimate; 2],
        root_products: Option<&Moments>,
        ratios: &MedianTally,
    ) -> Option<Estimate> {
        let Some((top, bottom)) = above.mean.zip(below.mean) else {
            return Some(Estimate { median: self.median_ratio(ratios), ..Estimate::default() });
        };
        let covariance = root_products.map_or(0.0, |roots| {
            let count = roots.count as f64;
            (roots.squares / count / top / bottom - 1.0) / (count - 1.0)
        });
        let (ratio, errors) = (known(top / bottom)?, above.se.zip(below.se));
        let se = errors.map(|(first, second)| {
            ratio * ((first / top).powi(2) + (second / bottom).powi(2) - 2.0 * covariance).abs().sqrt()
        });
        Some(Estimate { mean: Some(ratio), se, ..Estimate::default() })
    }

    pub fn warnings(&self, whose: &str) -> Vec<Message> {
        let names = [
            (Rms, "rms"),
            (Gap, "cosine"),
            (Peak, "peak"),
            (Kurtosis, "kurtosis"),
            (Entropy, "entropy"),
            (Gradient, "gradient"),
            (Loss, "loss"),
            (Statistic::Logit, "logit"),
            (Statistic::Load, "load"),
            (Statistic::GradientTotal, "gradient_total"),
        ];
        let withheld = names.into_iter().filter(|&(statistic, _)| self.of(statistic).any(Estimate::is_withheld));
        let withheld = Vec::from_iter(withheld.map(|(_, name)| name)).join(", ");
        let dead = self.tally.layers.iter().map(|layer| layer.values(Rms).count - layer.values(Kurtosis).count);
        let dead = dead.max().unwrap_or(0);
        let is_all_zeros = self.tally.layers.iter().all(|layer| layer.values(Rms).mean() == Some(0.0));
        let warnings = [
            (self.tally.strayed > 0).then(|| message!("{whose}there is no result: {STRAYED}")),
            (!withheld.is_empty() && !is_all_zeros).then(|| {
                message!("{whose}at some layers a few rare networks account for most of these means, so they are withheld until there are more {TRIALS}: {withheld}")
            }),
            (dead > 0).then(|| message!("{whose}a state is all zeros in {}, which kurtosis and cosine leave out", counted(dead as usize, "network"))),
        ];
        warnings.into_iter().flatten().collect()
    }
}
