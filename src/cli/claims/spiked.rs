//! The claims of the spiked-covariance paper. Gaps are paired: both models saw the same draws.

use serde_json::Value;

use super::results::{Results, estimate, get};
use super::verdict::{Estimate, Finding, all_above, all_below, any_above};
use super::{AGREE_WITHIN, Claim, claim};

/// The models that the paper draws beside the cubic oracle, for each activation.
const RIVALS: [&str; 3] = ["oracle-linear", "rfm", "noisy-poly-4"];
/// A gap grows if it ends this much larger than it began.
const GROWTH: f64 = 0.25;

/// A gap between a model's error and a rival's, as a share of the rival's.
fn relative(gap: Estimate, own: f64) -> Estimate {
    let rival = own - gap.value;
    Estimate { value: gap.value / rival, se: gap.se / rival.abs() }
}

impl Results<'_> {
    /// By what share each result's test error is above a rival's.
    fn excess_over(&self, rival: &str) -> Vec<Estimate> {
        self.each(|result| {
            let gaps = Results::of(&result["gaps"]).with("against", rival);
            relative(gaps.0.first().map_or(Estimate::MISSING, |gap| estimate(gap, "gap")), get(result, "test_mean"))
        })
    }

    fn gap_sizes(&self, rival: &str) -> impl Iterator<Item = Estimate> {
        self.excess_over(rival).into_iter().map(Estimate::size)
    }

    fn agreement(&self, source: &'static str, text: &'static str) -> Claim {
        gap_claim(source, text, all_below(self.gap_sizes("rfm"), AGREE_WITHIN))
    }

    fn disagreement(&self, source: &'static str, text: &'static str) -> Claim {
        gap_claim(source, text, any_above(self.gap_sizes("rfm"), AGREE_WITHIN))
    }

    fn training_agreement(&self, source: &'static str, text: &'static str) -> Claim {
        let sizes = self.each(|result| relative(estimate(result, "train_gap"), get(result, "train_mean")).size());
        gap_claim(source, text, all_below(sizes, AGREE_WITHIN))
    }

    fn oracles_agree(&self, source: &'static str, text: &'static str) -> Claim {
        gap_claim(source, text, all_below(self.with("model", "oracle-linear").gap_sizes("oracle-cubic"), AGREE_WITHIN))
    }

    /// At every point, against every rival.
    fn cubic_oracle_wins(&self, source: &'static str, text: &'static str) -> Claim {
        let cubic = self.with("model", "oracle-cubic");
        let finding = all_below(RIVALS.map(|rival| cubic.excess_over(rival)).concat(), 0.0);
        claim(source, text, finding, |excess| format!("its error less a rival's is {}", excess.percent()))
    }
}

fn gap_claim(source: &'static str, text: &'static str, finding: Finding) -> Claim {
    claim(source, text, finding, |gap| format!("a gap of {}", gap.percent()))
}

pub fn phase_diagram(results: &Results<'_>) -> Vec<Claim> {
    let is_below = |result: &Value| {
        let (theta, alpha) = (get(result, "theta"), get(result, "alpha"));
        theta * alpha / (1.0 + theta * alpha * alpha).sqrt() < 2.5
    };
    let linear = results.with("model", "noisy-linear");
    let proved = linear.such_that(|result| is_below(result) && get(result, "theta") < get(result, "n").sqrt());
    vec![
        proved.agreement(
            "S Corollary 3",
            "At n = 400 and θ < √n, the model is effectively linear below the drawn boundary",
        ),
        linear.such_that(is_below).agreement("S Figure 1a", "Below the boundary it is so for every θ"),
        linear.such_that(|result| !is_below(result)).disagreement("S Figure 1a", "Above the boundary a gap opens"),
    ]
}

pub fn misaligned(results: &Results<'_>) -> Vec<Claim> {
    let linear = results.with("model", "noisy-linear");
    vec![
        linear.agreement("S Figure 1b", "Misaligned, the noisy linear model matches the test error"),
        linear.training_agreement("S Figure SM1", "It matches the training error too"),
    ]
}

pub fn aligned(results: &Results<'_>) -> Vec<Claim> {
    let (linear, cubic) = (results.with("model", "noisy-linear"), results.with("model", "noisy-poly-4"));
    let matched = |result: &Value| result["teacher"] == result["activation"];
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

pub fn oracles_by_size(results: &Results<'_>) -> Vec<Claim> {
    let relu = results.with("activation", "relu").with("model", "rfm").excess_over("oracle-linear");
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

pub fn oracles_by_alignment(results: &Results<'_>) -> Vec<Claim> {
    let alpha = |result: &Value| get(result, "alpha");
    vec![
        results
            .such_that(|result| alpha(result) < 0.301)
            .oracles_agree("S Figure 3b", "For α ≤ 0.3 the two oracles agree"),
        results
            .such_that(|result| alpha(result) > 0.601)
            .cubic_oracle_wins("S Figure 3b", "For α > 0.6 the cubic oracle wins"),
    ]
}

pub fn oracles_by_spike(results: &Results<'_>) -> Vec<Claim> {
    let beta = |result: &Value| get(result, "theta").ln() / get(result, "n").ln();
    let surrogates = results.with("model", "noisy-poly-4").such_that(|result| beta(result) > 0.501);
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
            .such_that(|result| get(result, "flip") == flip)
            .0
            .first()
            .map_or(Estimate::MISSING, |result| estimate(result, "gap"))
    };
    let (random, faithful) = (at(0.5), at(0.0));
    let growth = Estimate { value: faithful.value - random.value, se: faithful.se.hypot(random.se) };
    let finding = all_above([growth], GROWTH * random.value.abs());
    claim(source, text, finding, |_| {
        format!("{} with random labels, {} with true ones", random.plain(3), faithful.plain(3))
    })
}

pub fn real_data(results: &Results<'_>) -> Vec<Claim> {
    let (linear, quartic) = (results.with("model", "noisy-linear"), results.with("model", "noisy-poly-5"));
    let [clean, noisy] =
        [false, true].map(|noisy| linear.such_that(|result| (get(result, "input_noise") > 0.0) == noisy));
    vec![
        gap_grows(
            &clean,
            "S Figure 4a",
            "The gap to the noisy linear model grows with input-label correlation, by a quarter or more",
        ),
        gap_grows(&noisy, "S Figure 4b", "With input noise it does so too"),
        quartic.agreement("S Figure 4", "On images the quartic surrogate matches"),
        linear
            .such_that(|result| get(result, "flip") == 0.0)
            .disagreement("S Figure 4", "With true labels the noisy linear model fails"),
        noisy
            .such_that(|result| get(result, "flip") == 0.5)
            .agreement("S Figure 4b", "With random labels and input noise it matches"),
        quartic.training_agreement("S Figure SM3", "The quartic surrogate matches the training error"),
    ]
}
