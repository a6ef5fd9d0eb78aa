//! The claims of the spiked-covariance paper. Gaps are paired: both models saw the same draws.
//!
//! Its theorems are limits, for odd activations and θ below √n. No run here can contradict them, so each claim is
//! credited to the figure of which the text makes it.

use super::claim::{AGREE_WITHIN, Claim, claim};
use super::verdict::{Estimate, Finding, Verdict, all_above, all_below, any_above};
use crate::Model::{self, NoisyLinear, NoisyPoly, OracleCubic, OracleLinear, Rfm};
use crate::experiment::ridge::BOUNDARY;
use crate::report::or_nan;
use crate::results::RidgeResult;

/// A gap clearly grows if it ends this much larger than it began.
const GROWTH: f64 = 0.25;
/// The values in one of the paper's images.
const CIFAR_10_SIZE: usize = 3072;

fn beta(result: &RidgeResult) -> f64 {
    or_nan(result.theta).ln() / (result.n as f64).ln()
}

/// A model in words. The plain one goes by its activation.
fn name(model: Model, activation: &str) -> String {
    match (model, activation) {
        (Rfm, "relu") => "ReLU".into(),
        (Rfm, _) => activation.into(),
        (NoisyLinear, _) => "the noisy linear model".into(),
        (NoisyPoly(4), _) => "the cubic surrogate".into(),
        (NoisyPoly(5), _) => "the quartic surrogate".into(),
        (OracleLinear, _) => "the linear oracle".into(),
        (OracleCubic, _) => "the cubic oracle".into(),
        _ => model.to_string(),
    }
}

/// One model against a rival at one point of a figure.
struct Comparison {
    /// By what share its error is above the rival's.
    excess: Estimate,
    words: String,
}

struct Comparisons(Vec<Comparison>);

impl Comparisons {
    fn excesses(&self) -> impl Iterator<Item = Estimate> {
        self.0.iter().map(|point| point.excess)
    }

    fn and(mut self, others: Self) -> Self {
        self.0.extend(others.0);
        self
    }

    fn judged(&self, source: &'static str, text: &'static str, finding: Finding) -> Claim {
        claim(source, text, finding, |_| self.0[finding.at].words.clone())
    }

    fn all_match(&self) -> Finding {
        all_below(self.excesses().map(Estimate::size), AGREE_WITHIN)
    }

    fn match_everywhere(&self, source: &'static str, text: &'static str) -> Claim {
        self.judged(source, text, self.all_match())
    }

    fn differ_somewhere(&self, source: &'static str, text: &'static str) -> Claim {
        self.judged(source, text, any_above(self.excesses().map(Estimate::size), AGREE_WITHIN))
    }

    fn lead_everywhere(&self, margin: f64, source: &'static str, text: &'static str) -> Claim {
        self.judged(source, text, all_below(self.excesses(), -margin))
    }
}

/// Some of a run's results.
struct Results<'a> {
    results: Vec<&'a RidgeResult>,
    /// Where in the figure a result is, in words.
    place: fn(&RidgeResult) -> String,
}

impl<'a> Results<'a> {
    fn of(results: &'a [RidgeResult], place: fn(&RidgeResult) -> String) -> Self {
        Self { results: results.iter().collect(), place }
    }

    fn such_that(&self, keep: impl Fn(&RidgeResult) -> bool) -> Self {
        Self { results: self.results.iter().copied().filter(|result| keep(result)).collect(), place: self.place }
    }

    fn with(&self, model: Model) -> Self {
        self.such_that(|result| result.model == model)
    }

    /// `error_and_gap` gives a result's own error, and that less the rival's.
    fn compared(
        &self,
        rival: Model,
        kind: &str,
        error_and_gap: impl Fn(&RidgeResult) -> (Option<f64>, Estimate),
    ) -> Comparisons {
        let compare = |result: &&RidgeResult| {
            let (error, gap) = error_and_gap(result);
            let base = or_nan(error) - gap.value;
            let excess = Estimate { value: gap.value / base, se: gap.se / base.abs() };
            let [own, theirs] = [result.model, rival].map(|model| name(model, &result.activation));
            let place = (self.place)(result);
            let words = format!("{place}, {own}'s {kind} error is {} {theirs}'s", excess.above_or_below());
            Comparison { excess, words }
        };
        Comparisons(self.results.iter().map(compare).collect())
    }

    /// In test error.
    fn against(&self, rival: Model) -> Comparisons {
        self.compared(rival, "test", |result| {
            let gap = result.gaps.iter().find(|gap| gap.against == rival);
            (result.test_mean, gap.map_or(Estimate::MISSING, |gap| Estimate::new(gap.gap, gap.gap_se)))
        })
    }

    /// The supplement plots the training errors, and says nothing of them.
    fn training_matches(&self, source: &'static str, text: &'static str) -> Claim {
        self.compared(Rfm, "training", |result| {
            (result.train_mean, Estimate::new(result.train_gap, result.train_gap_se))
        })
        .match_everywhere(source, text)
        .excused("the paper only plots this")
    }

    fn oracles_match(&self, source: &'static str, text: &'static str) -> Claim {
        self.with(OracleLinear).against(OracleCubic).match_everywhere(source, text)
    }
}

pub fn phase_diagram(results: &[RidgeResult]) -> Vec<Claim> {
    let place =
        |result: &RidgeResult| format!("at θ = {:.1} and α = {:.2}", or_nan(result.theta), or_nan(result.alpha));
    let linear = Results::of(results, place).with(NoisyLinear);
    let is_below = |result: &RidgeResult| {
        let (theta, alpha) = (or_nan(result.theta), or_nan(result.alpha));
        theta * alpha / (1.0 + theta * alpha * alpha).sqrt() < BOUNDARY
    };
    vec![
        // The figure runs on to θ = n, but the boundary is derived for smaller spikes.
        linear.such_that(|result| is_below(result) && beta(result) < 0.499).against(Rfm).match_everywhere(
            "S Figure 1a",
            "Below the boundary the noisy linear model matches (we take θ < √n, and 2.5 for the boundary's constant)",
        ),
        linear
            .such_that(|result| !is_below(result))
            .against(Rfm)
            .differ_somewhere("S Figure 1a", "Above the boundary the noisy linear model stops matching"),
    ]
}

pub fn misaligned(results: &[RidgeResult]) -> Vec<Claim> {
    let linear = Results::of(results, |result| format!("at k = {}", result.k)).with(NoisyLinear);
    vec![
        linear
            .against(Rfm)
            .match_everywhere("S Figure 1b", "Misaligned, the noisy linear model matches the test error"),
        linear.training_matches(
            "S Figure SM1",
            "Misaligned, the noisy linear model matches the training error (our reading of the plot)",
        ),
    ]
}

pub fn aligned(results: &[RidgeResult]) -> Vec<Claim> {
    let results = Results::of(results, |result| {
        format!("at k = {} with a {} teacher", result.k, name(Rfm, result.teacher.as_deref().unwrap_or_default()))
    });
    let (linear, cubic) = (results.with(NoisyLinear), results.with(NoisyPoly(4)));
    let is_teachers = |result: &RidgeResult| result.teacher.as_ref() == Some(&result.activation);
    // It is said of each activation, so the weaker case decides.
    let [relu, tanh] = ["relu", "tanh"].map(|activation| {
        linear.such_that(|result| is_teachers(result) && result.activation == activation).against(Rfm).differ_somewhere(
            "S Figure 2",
            "Aligned, the noisy linear model misses ReLU with a ReLU teacher, and tanh with a tanh teacher",
        )
    });
    let strength = |claim: &Claim| (claim.verdict != Verdict::Fails, claim.verdict == Verdict::Holds, claim.value);
    vec![
        if strength(&relu) < strength(&tanh) { relu } else { tanh },
        linear.such_that(|result| !is_teachers(result)).against(Rfm).match_everywhere(
            "S Figure 2",
            "Aligned, the noisy linear model matches tanh with a ReLU teacher, and ReLU with a tanh teacher",
        ),
        cubic.against(Rfm).match_everywhere("S Figure 2", "Aligned, the cubic surrogate matches the test error"),
        cubic.training_matches(
            "S Figure SM2",
            "Aligned, the cubic surrogate matches the training error (our reading of the plot)",
        ),
    ]
}

pub fn oracles_by_size(results: &[RidgeResult]) -> Vec<Claim> {
    let results = Results::of(results, |result| format!("at m/k = {:.2}", result.m as f64 / result.k as f64));
    let cubic = results.with(OracleCubic);
    let middle = results.such_that(|result| 2 * result.m.max(result.k) <= 3 * result.m.min(result.k));
    vec![
        cubic.against(OracleLinear).and(cubic.against(Rfm)).lead_everywhere(
            0.0,
            "S Figure 3a",
            "At every m/k the cubic oracle beats the linear oracle, ReLU and softplus",
        ),
        middle.with(OracleLinear).against(Rfm).lead_everywhere(
            0.0,
            "S Figure 3a",
            "At middling m/k the linear oracle beats ReLU and softplus (we take 2/3 to 3/2)",
        ),
    ]
}

pub fn oracles_by_alignment(results: &[RidgeResult]) -> Vec<Claim> {
    let results = Results::of(results, |result| format!("at α = {:.1}", or_nan(result.alpha)));
    let [weak, strong] =
        [0.0..0.301, 0.601..1.001].map(|span| results.such_that(|result| span.contains(&or_nan(result.alpha))));
    vec![
        weak.oracles_match("S Figure 3b", "For α ≤ 0.3 the two oracles match"),
        strong.with(OracleCubic).against(OracleLinear).lead_everywhere(
            AGREE_WITHIN,
            "S Figure 3b",
            "For α > 0.6 the cubic oracle clearly beats the linear oracle (we ask for 5%)",
        ),
    ]
}

pub fn oracles_by_spike(results: &[RidgeResult]) -> Vec<Claim> {
    let results = Results::of(results, |result| format!("at β = {:.1}", beta(result)));
    let beyond = |least: f64| results.such_that(|result| beta(result) > least + 0.001);
    vec![
        results
            .such_that(|result| beta(result) < 0.399)
            .oracles_match("S Figure 3c", "For β < 0.4 the two oracles match"),
        beyond(0.4).with(OracleCubic).against(OracleLinear).lead_everywhere(
            0.0,
            "S Figure 3c",
            "For β > 0.4 the cubic oracle beats the linear oracle",
        ),
        surrogates_still_match(&beyond(0.5).with(NoisyPoly(4))),
    ]
}

/// The text does not say how far, so a miss also tells how far they do match.
fn surrogates_still_match(surrogates: &Results<'_>) -> Claim {
    let mut claim = surrogates.against(Rfm).match_everywhere(
        "S Figure 3c",
        "Beyond β = 0.5 the cubic surrogates still match ReLU and softplus (we take the whole figure, to β = 1)",
    );
    let match_up_to = |most: &f64| {
        surrogates.such_that(|result| beta(result) <= *most).against(Rfm).all_match().verdict == Verdict::Holds
    };
    let reach = surrogates.results.iter().map(|result| beta(result)).filter(match_up_to).reduce(f64::max);
    if let Some(reach) = reach.filter(|_| claim.verdict == Verdict::Fails) {
        claim.measured = format!("they match up to β = {reach:.1}; {}", claim.measured);
    }
    claim
}

/// The absolute gap, since a relative one grows whenever the error itself falls.
fn gap_grows(linear: &Results<'_>, source: &'static str, text: &'static str) -> Claim {
    let at = |flip: f64| {
        let result = linear.results.iter().find(|result| or_nan(result.flip) == flip);
        result.map_or(Estimate::MISSING, |result| Estimate::new(result.gap, result.gap_se))
    };
    let (random, faithful) = (at(0.5), at(0.0));
    let growth = Estimate { value: faithful.value - random.value, se: faithful.se.hypot(random.se) };
    let claim = claim(source, text, all_above([growth], GROWTH * random.value.abs()), |_| {
        format!("the gap is {} with random labels, and {} with true ones", random.plain(3), faithful.plain(3))
    });
    let shrinks = all_above([growth], 0.0).verdict == Verdict::Fails;
    if shrinks { claim } else { claim.excused("the paper does not say by how much") }
}

pub fn real_data(results: &[RidgeResult]) -> Vec<Claim> {
    let may_be_cifar = results.iter().all(|result| result.n == CIFAR_10_SIZE);
    let results = Results::of(results, |result| {
        let noise = if or_nan(result.input_noise) > 0.0 { " and input noise" } else { "" };
        format!("with {:.0}% of labels flipped{noise}", 100.0 * or_nan(result.flip))
    });
    let [clean, noisy] =
        [false, true].map(|noisy| results.such_that(|result| (or_nan(result.input_noise) > 0.0) == noisy));
    let linear_at = |results: &Results<'_>, flip: f64| {
        results.with(NoisyLinear).such_that(|result| or_nan(result.flip) == flip).against(Rfm)
    };
    let claims = [
        gap_grows(
            &clean.with(NoisyLinear),
            "S Figure 4a",
            "On these images, the noisy linear model's gap grows with input-label correlation (we ask for a quarter more)",
        ),
        gap_grows(
            &noisy.with(NoisyLinear),
            "S Figure 4b",
            "On these images with input noise, that gap grows too (we ask for a quarter more)",
        ),
        clean
            .with(NoisyPoly(5))
            .against(Rfm)
            .match_everywhere("S Figure 4a", "On these images, the quartic surrogate matches at every correlation"),
        linear_at(&clean, 0.0)
            .differ_somewhere("S Figure 4a", "On these images with true labels, the noisy linear model does not match"),
        linear_at(&noisy, 0.5).match_everywhere(
            "S Figure 4b",
            "On these images with random labels and input noise, the noisy linear model matches",
        ),
        results.with(NoisyPoly(5)).training_matches(
            "S Figure SM3",
            "On these images, the quartic surrogate matches the training error (our reading of the plot)",
        ),
    ];
    claims.map(|claim| if may_be_cifar { claim } else { claim.excused("the paper's images are CIFAR-10") }).into()
}
