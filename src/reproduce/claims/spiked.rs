//! The claims of the spiked-covariance paper. Gaps are paired: both models saw the same draws.

use super::claim::{AGREE_WITHIN, Claim, claim};
use super::verdict::{Estimate, Finding, all_above, all_below, any_above};
use crate::Model::{self, NoisyLinear, NoisyPoly, OracleCubic, OracleLinear, Rfm};
use crate::experiment::ridge::BOUNDARY;
use crate::report::or_nan;
use crate::results::RidgeResult;

/// The models that the paper draws beside the cubic oracle, for each activation.
const RIVALS: [Model; 3] = [OracleLinear, Rfm, NoisyPoly(4)];
/// A gap grows if it ends this much larger than it began.
const GROWTH: f64 = 0.25;

/// A gap between a model's error and a rival's, as a share of the rival's.
fn relative(gap: Estimate, own: Option<f64>) -> Estimate {
    let rival = or_nan(own) - gap.value;
    Estimate { value: gap.value / rival, se: gap.se / rival.abs() }
}

/// Some of a run's results.
struct Results<'a>(Vec<&'a RidgeResult>);

impl<'a> Results<'a> {
    fn of(results: &'a [RidgeResult]) -> Self {
        Self(results.iter().collect())
    }

    fn such_that(&self, keep: impl Fn(&RidgeResult) -> bool) -> Self {
        Self(self.0.iter().copied().filter(|result| keep(result)).collect())
    }

    fn with(&self, model: Model) -> Self {
        self.such_that(|result| result.model == model)
    }

    /// By what share each result's test error is above a rival's.
    fn excess_over(&self, rival: Model) -> Vec<Estimate> {
        let excess = |result: &&RidgeResult| {
            let gap = result.gaps.iter().find(|gap| gap.against == rival);
            relative(gap.map_or(Estimate::MISSING, |gap| Estimate::new(gap.gap, gap.gap_se)), result.test_mean)
        };
        self.0.iter().map(excess).collect()
    }

    fn gap_sizes(&self, rival: Model) -> impl Iterator<Item = Estimate> {
        self.excess_over(rival).into_iter().map(Estimate::size)
    }

    fn agreement(&self, source: &'static str, text: &'static str) -> Claim {
        gap_claim(source, text, all_below(self.gap_sizes(Rfm), AGREE_WITHIN))
    }

    fn disagreement(&self, source: &'static str, text: &'static str) -> Claim {
        gap_claim(source, text, any_above(self.gap_sizes(Rfm), AGREE_WITHIN))
    }

    fn training_agreement(&self, source: &'static str, text: &'static str) -> Claim {
        let sizes = self
            .0
            .iter()
            .map(|result| relative(Estimate::new(result.train_gap, result.train_gap_se), result.train_mean).size());
        gap_claim(source, text, all_below(sizes, AGREE_WITHIN))
    }

    fn oracles_agree(&self, source: &'static str, text: &'static str) -> Claim {
        gap_claim(source, text, all_below(self.with(OracleLinear).gap_sizes(OracleCubic), AGREE_WITHIN))
    }

    /// At every point, against every rival.
    fn cubic_oracle_wins(&self, source: &'static str, text: &'static str) -> Claim {
        let cubic = self.with(OracleCubic);
        let finding = all_below(RIVALS.map(|rival| cubic.excess_over(rival)).concat(), 0.0);
        claim(source, text, finding, |excess| format!("its error less a rival's is {}", excess.percent()))
    }
}

fn gap_claim(source: &'static str, text: &'static str, finding: Finding) -> Claim {
    claim(source, text, finding, |gap| format!("a gap of {}", gap.percent()))
}

pub fn phase_diagram(results: &[RidgeResult]) -> Vec<Claim> {
    let results = Results::of(results);
    let is_below = |result: &RidgeResult| {
        let (theta, alpha) = (or_nan(result.theta), or_nan(result.alpha));
        theta * alpha / (1.0 + theta * alpha * alpha).sqrt() < BOUNDARY
    };
    let linear = results.with(NoisyLinear);
    let proved = linear.such_that(|result| is_below(result) && or_nan(result.theta) < (result.n as f64).sqrt());
    vec![
        proved.agreement(
            "S Corollary 3",
            "At n = 400 and θ < √n, the model is effectively linear below the drawn boundary",
        ),
        linear.such_that(is_below).agreement("S Figure 1a", "Below the boundary it is so for every θ"),
        linear.such_that(|result| !is_below(result)).disagreement("S Figure 1a", "Above the boundary a gap opens"),
    ]
}

pub fn misaligned(results: &[RidgeResult]) -> Vec<Claim> {
    let results = Results::of(results);
    let linear = results.with(NoisyLinear);
    vec![
        linear.agreement("S Figure 1b", "Misaligned, the noisy linear model matches the test error"),
        linear.training_agreement("S Figure SM1", "It matches the training error too"),
    ]
}

pub fn aligned(results: &[RidgeResult]) -> Vec<Claim> {
    let results = Results::of(results);
    let (linear, cubic) = (results.with(NoisyLinear), results.with(NoisyPoly(4)));
    let matched = |result: &RidgeResult| result.teacher.as_ref() == Some(&result.activation);
    vec![
        linear
            .such_that(matched)
            .disagreement("S Figure 2", "Aligned, with matching spectra, the noisy linear model fails"),
        linear
            .such_that(|result| !matched(result))
            .agreement("S Remark 5", "With mismatched spectra it still suffices"),
        cubic.agreement("S Theorem 2", "The cubic surrogate matches the test error"),
        cubic.training_agreement("S Figure SM2", "It matches the training error too"),
    ]
}

pub fn oracles_by_size(results: &[RidgeResult]) -> Vec<Claim> {
    let results = Results::of(results);
    let relu = results.such_that(|result| result.activation == "relu").with(Rfm).excess_over(OracleLinear);
    let describe = |excess: Estimate| format!("ReLU is worse by {}", excess.percent());
    vec![
        results.cubic_oracle_wins("S Figure 3a", "The cubic oracle is best at every m/k"),
        claim(
            "S Figure 3a",
            "Near m = k the linear oracle beats untuned ReLU",
            any_above(relu, AGREE_WITHIN),
            describe,
        ),
    ]
}

pub fn oracles_by_alignment(results: &[RidgeResult]) -> Vec<Claim> {
    let results = Results::of(results);
    let alpha = |result: &RidgeResult| or_nan(result.alpha);
    vec![
        results
            .such_that(|result| alpha(result) < 0.301)
            .oracles_agree("S Figure 3b", "For α ≤ 0.3 the two oracles agree"),
        results
            .such_that(|result| alpha(result) > 0.601)
            .cubic_oracle_wins("S Figure 3b", "For α > 0.6 the cubic oracle wins"),
    ]
}

pub fn oracles_by_spike(results: &[RidgeResult]) -> Vec<Claim> {
    let results = Results::of(results);
    let beta = |result: &RidgeResult| or_nan(result.theta).ln() / (result.n as f64).ln();
    let surrogates = results.with(NoisyPoly(4)).such_that(|result| beta(result) > 0.501);
    vec![
        results
            .such_that(|result| beta(result) < 0.399)
            .oracles_agree("S Figure 3c", "For β < 0.4 the two oracles agree"),
        results
            .such_that(|result| beta(result) > 0.401)
            .cubic_oracle_wins("S Figure 3c", "For β > 0.4 the cubic oracle wins"),
        surrogates.agreement("S Figure 3c", "The cubic surrogates still match beyond β = 0.5"),
    ]
}

/// The absolute gap, since a relative one grows whenever the error itself falls.
fn gap_grows(linear: &Results<'_>, source: &'static str, text: &'static str) -> Claim {
    let at = |flip: f64| {
        linear
            .such_that(|result| or_nan(result.flip) == flip)
            .0
            .first()
            .map_or(Estimate::MISSING, |result| Estimate::new(result.gap, result.gap_se))
    };
    let (random, faithful) = (at(0.5), at(0.0));
    let growth = Estimate { value: faithful.value - random.value, se: faithful.se.hypot(random.se) };
    let finding = all_above([growth], GROWTH * random.value.abs());
    claim(source, text, finding, |_| {
        format!("{} with random labels, {} with true ones", random.plain(3), faithful.plain(3))
    })
}

pub fn real_data(results: &[RidgeResult]) -> Vec<Claim> {
    let results = Results::of(results);
    let (linear, quartic) = (results.with(NoisyLinear), results.with(NoisyPoly(5)));
    let [clean, noisy] =
        [false, true].map(|noisy| linear.such_that(|result| (or_nan(result.input_noise) > 0.0) == noisy));
    vec![
        gap_grows(
            &clean,
            "S Figure 4a",
            "The gap to the noisy linear model grows with input-label correlation, by a quarter or more",
        ),
        gap_grows(&noisy, "S Figure 4b", "With input noise it does so too"),
        quartic.agreement("S Figure 4", "On images the quartic surrogate matches"),
        linear
            .such_that(|result| or_nan(result.flip) == 0.0)
            .disagreement("S Figure 4", "With true labels the noisy linear model fails"),
        noisy
            .such_that(|result| or_nan(result.flip) == 0.5)
            .agreement("S Figure 4b", "With random labels and input noise it matches"),
        quartic.training_agreement("S Figure SM3", "The quartic surrogate matches the training error"),
    ]
}
