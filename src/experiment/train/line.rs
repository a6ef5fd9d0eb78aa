//! One setting's results: for each width, step by step.

use super::estimates::estimate;
use super::plan::Planned;
use super::settings::{Setting, Settings};
use super::tally::{StepTally, TrainTally};
use crate::compute::counts::SIZES;
use crate::experiment::clustered_tails::Tails;
use crate::experiment::estimate::Estimate;
use crate::network::training::course::Statistic;
use crate::results::{CurvePoint, TrainResult};
use crate::stats::clustered::Clustered;
use crate::stats::interval::{binomial, upper_limit};
use crate::stats::needs::Needs;
use crate::stats::slope_weights;

/// A kernel whose logarithm has a larger variance widens the errors of a tail's fit no further.
const LARGEST_VARIANCE: f64 = 4.0;

/// One setting at one width.
pub struct Course<'a> {
    pub width: usize,
    pub planned: &'a Planned,
    pub tally: &'a TrainTally,
    /// For each recorded step.
    estimates: Vec<[Estimate; Statistic::ALL.len()]>,
    pub results: Vec<TrainResult>,
}

/// One setting.
pub struct Line<'a> {
    pub setting: &'a Setting,
    /// By rising width.
    pub courses: Vec<Course<'a>>,
    /// The slope of ln movement on ln N at the last step, and its standard error.
    pub exponent: Option<[f64; 2]>,
}

fn with_estimates(estimates: [Estimate; Statistic::ALL.len()], blank: TrainResult) -> TrainResult {
    let [loss, test_loss, movement, kernel_change, alignment] = estimates;
    let [loss_median, loss_median_low, loss_median_high] = loss.median_fields();
    let [test_loss_median, test_loss_median_low, test_loss_median_high] = test_loss.median_fields();
    let [movement_median, movement_median_low, movement_median_high] = movement.median_fields();
    let [kernel_change_median, kernel_change_median_low, kernel_change_median_high] = kernel_change.median_fields();
    let [alignment_median, alignment_median_low, alignment_median_high] = alignment.median_fields();
    TrainResult {
        loss: loss.mean,
        loss_se: loss.se,
        loss_spread: loss.spread,
        loss_low: loss.low,
        loss_median,
        loss_median_low,
        loss_median_high,
        test_loss: test_loss.mean,
        test_loss_se: test_loss.se,
        test_loss_spread: test_loss.spread,
        test_loss_low: test_loss.low,
        test_loss_median,
        test_loss_median_low,
        test_loss_median_high,
        movement: movement.mean,
        movement_se: movement.se,
        movement_spread: movement.spread,
        movement_low: movement.low,
        movement_median,
        movement_median_low,
        movement_median_high,
        kernel_change: kernel_change.mean,
        kernel_change_se: kernel_change.se,
        kernel_change_spread: kernel_change.spread,
        kernel_change_low: kernel_change.low,
        kernel_change_median,
        kernel_change_median_low,
        kernel_change_median_high,
        alignment: alignment.mean,
        alignment_se: alignment.se,
        alignment_spread: alignment.spread,
        alignment_low: alignment.low,
        alignment_median,
        alignment_median_low,
        alignment_median_high,
        ..blank
    }
}

/// Where many of a network's summands are equal, as ReLU's are at |Qᵢⱼ|, they pass a threshold together. The networks
/// drawn may all have that pile on one side of a threshold, so near it the interval allows for a share that they do not show.
fn allow_for_piles(curve: &mut [CurvePoint], counts: &Clustered, planned: &Planned) {
    /// A smooth law has under this share of its values in one bin.
    const PILE: f64 = 0.06;
    let piles = (0..counts.counts.len()).filter(|&edge| counts.crowding(edge) > PILE);
    let (reach, unseen) = (0.1 + 4.0 * planned.kernel_variance.sqrt(), upper_limit(0, counts.clusters));
    let piles = Vec::from_iter(piles.map(|edge| planned.edge_unit * SIZES.edge(edge)));
    for point in curve.iter_mut().filter(|point| piles.iter().any(|pile| (point.t / pile).ln().abs() < reach)) {
        point.log10_p_low = point.log10_p_low.map(|low| low + (1.0 - unseen).log10());
        point.log10_p_high = point.log10_p_high.map(|high| ((1.0 - unseen) * 10f64.powf(high) + unseen).log10());
    }
}

fn with_tails(step: &StepTally, planned: &Planned, thresholds: &[f64], blank: TrainResult) -> TrainResult {
    if step.diverged > 0 || step.tails.clusters == 0 {
        return blank;
    }
    let tails = Tails(&step.tails, planned.edge_unit);
    let (slope, order, mut curve) = (tails.slope(), tails.order().unwrap_or_default(), tails.curve());
    for (counts, &t) in step.at_thresholds.iter().zip(thresholds) {
        if let Err(place) = curve.binary_search_by(|point| point.t.total_cmp(&t)) {
            curve.insert(place, CurvePoint { in_fit: Some(false), ..Tails(counts, 1.0).point(0, t) });
        }
    }
    allow_for_piles(&mut curve, &step.tails, planned);
    // The networks whose kernels are largest have most of the far tail, and a small run has too few of them.
    let needs = Needs { fewest: 0.0, ..Needs::of_lognormal_mean(planned.kernel_variance.min(LARGEST_VARIANCE)) };
    let [slope_se, order_se] = [slope.se, order.se].map(|se| Some(se? * needs.factor(step.tails.clusters)?));
    TrainResult { slope: slope.value, slope_se, order: order.value, order_se, curve, ..blank }
}

impl<'a> Course<'a> {
    pub fn new(
        settings: &Settings,
        (setting, width): (&Setting, usize),
        planned: &'a Planned,
        tally: &'a TrainTally,
    ) -> Self {
        let Setting { network, regime } = setting;
        let blank = TrainResult {
            setting: Some(settings.name(setting)).filter(|name| !name.is_empty()),
            network: network.written(),
            label: network.label.clone(),
            activation: network.activation.as_ref().map(|phi| phi.name().into()),
            depth: network.depth,
            sigma: network.sigma,
            bias: network.bias,
            scaling: regime.scaling,
            richness: regime.richness,
            rate: planned.rate,
            momentum: settings.options.momentum,
            width,
            trials: tally.trials,
            diverged_high: 1.0,
            ..TrainResult::default()
        };
        let of_step = |place: usize| {
            let blank =
                TrainResult { step: planned.steps[place], loss_lazy: planned.lazy_losses[place], ..blank.clone() };
            let Some(step) = tally.steps.get(place) else { return (Default::default(), blank) };
            let estimates = Statistic::ALL.map(|statistic| estimate(tally, planned, place, statistic));
            let [diverged_low, diverged_high] = binomial(step.diverged, tally.trials);
            let blank = TrainResult {
                diverged: step.diverged as f64 / tally.trials as f64,
                diverged_low,
                diverged_high,
                ..blank
            };
            (estimates, with_tails(step, planned, &settings.options.at, with_estimates(estimates, blank)))
        };
        let (estimates, results) = (0..planned.steps.len()).map(of_step).unzip();
        Self { width, planned, tally, estimates, results }
    }

    /// One statistic, step by step.
    pub fn of(&self, statistic: Statistic) -> impl Iterator<Item = &Estimate> {
        self.estimates.iter().map(move |step| &step[statistic as usize])
    }

    /// At the first step and at the last.
    pub fn ends(&self, statistic: Statistic) -> [&Estimate; 2] {
        [0, self.estimates.len() - 1].map(|place| &self.estimates[place][statistic as usize])
    }

    pub fn last(&self) -> &TrainResult {
        &self.results[self.results.len() - 1]
    }

    /// Rounding hides a loss below this.
    pub fn loss_floor(&self) -> f64 {
        self.planned.loss_unit * self.planned.loss_floors[usize::from(self.tally.in_f64 == self.tally.trials)]
    }

    /// An upper bound on the last step's loss, if rounding hides it.
    pub fn unresolved_loss(&self) -> Option<f64> {
        self.ends(Statistic::Loss)[1]
            .mean
            .filter(|&loss| loss < self.loss_floor())
            .map(|loss| loss + 2.0 * self.loss_floor())
    }

    pub fn diverged(&self) -> u64 {
        self.tally.steps.last().map_or(0, |step| step.diverged)
    }

    /// The mean logarithm of the last step's movement, which no rare network carries, and its standard error.
    fn log_movement(&self) -> Option<[f64; 2]> {
        self.ends(Statistic::Movement)[1].typical().filter(|&moved| moved > 0.0)?;
        let logarithms = &self.tally.steps.last()?.samples[Statistic::Movement as usize].logarithms;
        Some([logarithms.mean()?, logarithms.se()?])
    }
}

impl<'a> Line<'a> {
    pub fn new(setting: &'a Setting, mut courses: Vec<Course<'a>>) -> Self {
        let exponent = exponent(&courses).filter(|_| !courses[0].planned.has_masks);
        for last in courses.iter_mut().filter_map(|course| course.results.last_mut()) {
            [last.movement_exponent, last.movement_exponent_se] = exponent.map_or([None; 2], |both| both.map(Some));
        }
        Self { setting, courses, exponent }
    }

    /// The widest in which no network diverged, or else the widest.
    pub fn widest(&self) -> &Course<'a> {
        self.courses.iter().rfind(|course| course.diverged() == 0).unwrap_or(&self.courses[self.courses.len() - 1])
    }
}

/// A wider network holds a narrower one's neurons, so the widths' errors go together. Taking them as independent
/// overstates the slope's error a little.
fn exponent(courses: &[Course<'_>]) -> Option<[f64; 2]> {
    let points =
        Vec::from_iter(courses.iter().filter_map(|course| Some(((course.width as f64).ln(), course.log_movement()?))));
    let weights = slope_weights(points.iter().map(|&(ln_width, _)| ln_width)).filter(|_| points.len() > 1)?;
    let terms = || points.iter().zip(&weights).map(|((_, both), weight)| both.map(|value| weight * value));
    Some([terms().map(|[mean, _]| mean).sum(), terms().fold(0.0, |se, [_, own]| own.hypot(se))])
}
