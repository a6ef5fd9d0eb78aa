//! The papers' claims, each tested against the run that measures it.

use serde::Serialize;
use widetail::{Record, Report};

/// Two test errors agree if they are within this share of each other.
const AGREE_WITHIN: f64 = 0.05;
/// Allowance for sampling error, in standard errors, over the many points of a claim.
const SLACK: f64 = 3.0;

#[derive(Serialize)]
pub struct Claim {
    source: &'static str,
    claim: &'static str,
    measured: String,
    holds: bool,
}

fn claim(source: &'static str, claim: &'static str, measured: String, holds: bool) -> Claim {
    Claim { source, claim, measured, holds }
}

pub fn table(claims: &[Claim], reduced: bool) -> String {
    let rows = claims.iter().map(|row| {
        format!("| {} | {} | {} | {} |\n", row.source, row.claim, row.measured, if row.holds { "yes" } else { "no" })
    });
    let size = if reduced { " These runs are of reduced size." } else { "" };
    let legend = "C is the concentration paper and S the spiked-covariance paper. Errors agree if within 5%, allowing for 3 standard errors.";
    format!(
        "| Source | Claim | Measured | Holds |\n| --- | --- | --- | --- |\n{}\n{legend}{size}\n",
        rows.collect::<String>()
    )
}

/// NaN where a value is missing, so that no claim can hold on it.
fn get(record: &Record<'_>, field: &str) -> f64 {
    record.number(field).unwrap_or(f64::NAN)
}

fn largest(values: impl Iterator<Item = f64>) -> f64 {
    values.reduce(|most, value| if value.is_nan() || value > most { value } else { most }).unwrap_or(f64::NAN)
}

fn percent(share: f64) -> String {
    // Adding zero turns a rounded −0 into 0.
    format!("{:.1}%", (1000.0 * share).round() / 10.0 + 0.0)
}

pub fn of(figure: &str, report: &Report) -> Vec<Claim> {
    let results = Results(report.results());
    match figure {
        "tail" => vec![slopes(&results, "C section 5", "On the paper's window the slope is about 1/p (within 5%)")],
        "deep-tail" => {
            vec![slopes(&results, "C Lemmas 27, 28", "The summand's tail has order 1/p, and 1 for ReLU (within 5%)")]
        }
        "width" => width(&results),
        "regimes" => regimes(&results),
        "output" => output(&results),
        "1a" => phase_diagram(&results),
        "1b" => vec![
            results
                .with("model", "noisy-linear")
                .agreement("S Figure 1b", "Misaligned, the noisy linear model matches the test error"),
            results.training_agreement("noisy-linear", "S Figure SM1", "It matches the training error too"),
        ],
        "2" => aligned(&results),
        "3a" | "3b" | "3c" => oracles(figure, &results),
        _ => real_data(&results),
    }
}

struct Results<'a>(Vec<Record<'a>>);

impl<'a> Results<'a> {
    fn such_that(&self, keep: impl Fn(&Record<'a>) -> bool) -> Self {
        Self(self.0.iter().copied().filter(keep).collect())
    }

    fn with(&self, field: &str, text: &str) -> Self {
        self.such_that(|result| result.text(field) == Some(text))
    }

    fn largest(&self, value: impl Fn(&Record<'a>) -> f64) -> f64 {
        largest(self.0.iter().map(value))
    }

    /// The largest relative gap to `rfm`, and whether every gap is within the allowance.
    fn gap(&self) -> (f64, bool) {
        let margin =
            |result: &Record<'_>| SLACK * get(result, "gap_se") / (get(result, "test_mean") - get(result, "gap"));
        (
            self.largest(|result| get(result, "relative_gap").abs()),
            self.largest(|result| get(result, "relative_gap").abs() - margin(result)) <= AGREE_WITHIN,
        )
    }

    fn agreement(&self, source: &'static str, text: &'static str) -> Claim {
        let (gap, agrees) = self.gap();
        claim(source, text, format!("largest gap {}", percent(gap)), agrees)
    }

    fn disagreement(&self, source: &'static str, text: &'static str) -> Claim {
        let agreement = self.agreement(source, text);
        Claim { holds: !agreement.holds && self.gap().0.is_finite(), ..agreement }
    }

    /// By how much one model's error exceeds another's at each setting, and the margin on that.
    fn excess(&self, error: &str, model: &str, baseline: &str) -> Vec<(f64, f64)> {
        let (mean, se) = (format!("{error}_mean"), format!("{error}_se"));
        let pairs = self.with("model", model).0.into_iter().zip(self.with("model", baseline).0);
        pairs
            .map(|(a, b)| {
                (get(&a, &mean) / get(&b, &mean) - 1.0, SLACK * get(&a, &se).hypot(get(&b, &se)) / get(&b, &mean))
            })
            .collect()
    }

    fn training_agreement(&self, model: &str, source: &'static str, text: &'static str) -> Claim {
        let excess = self.excess("train", model, "rfm");
        let measured = format!("largest gap {}", percent(largest(excess.iter().map(|(gap, _)| gap.abs()))));
        claim(source, text, measured, largest(excess.iter().map(|(gap, margin)| gap.abs() - margin)) <= AGREE_WITHIN)
    }
}

fn slopes(results: &Results<'_>, source: &'static str, text: &'static str) -> Claim {
    let listed: Vec<String> = results.0.iter().map(|result| format!("{:.3}", get(result, "slope"))).collect();
    let off = results.largest(|result| (get(result, "slope") / get(result, "slope_limit") - 1.0).abs());
    claim(source, text, format!("{}: up to {} off", listed.join(", "), percent(off)), off <= AGREE_WITHIN)
}

fn width(results: &Results<'_>) -> Vec<Claim> {
    let bounded = results.such_that(|result| result.flag("bound_is_measured") == Some(false));
    let closest = bounded.largest(|result| {
        largest(result.records("curve").iter().map(|point| get(point, "log10_p_low") - get(point, "log10_bound")))
    });
    let looseness = -bounded.largest(|result| -(get(result, "bound_99") / get(result, "quantile_99")).powi(2));
    let off = results.largest(|result| (get(result, "rate") + 0.5).abs());
    let settled = results.largest(|result| (get(result, "rate") + 0.5).abs() - SLACK * get(result, "rate_se")) <= 0.0;
    vec![
        claim(
            "C Theorems 4, 8",
            "erf and tanh obey 2 exp(-N t^2 / 8)",
            format!("it asks for {looseness:.0} times the width or more"),
            closest <= 0.0,
        ),
        claim(
            "C Theorem 1",
            "Typical deviations fall as N^-0.5",
            format!("exponents within {off:.4} of -0.5"),
            settled,
        ),
    ]
}

fn regimes(results: &Results<'_>) -> Vec<Claim> {
    // Each regime where it is clearest: the narrowest layer's far end, and the widest's start.
    let far = |source, text, activation: &str, order: f64| {
        let curve =
            results.with("activation", activation).0.first().map(|result| result.records("curve")).unwrap_or_default();
        let slope = match &curve[..] {
            [.., first, _, _, _, last] => {
                (get(last, "log10_p") / get(first, "log10_p")).ln() / (get(last, "t") / get(first, "t")).ln()
            }
            _ => f64::NAN,
        };
        claim(source, text, format!("slope {slope:.3}"), (slope / order - 1.0).abs() <= AGREE_WITHIN)
    };
    let off_gaussian = results.with("activation", "relu").0.last().map_or(f64::NAN, |widest| {
        let gaussian =
            |point: &Record<'_>| libm::erfc(get(point, "t") / get(widest, "rms_exact") / 2f64.sqrt()).log10();
        let curve = widest.records("curve").into_iter().filter(|point| get(point, "log10_p") > -2.0);
        largest(curve.map(|point| (get(&point, "log10_p") / gaussian(&point) - 1.0).abs()))
    });
    let measured = format!("ln P is within {} of it down to P = 0.01", percent(off_gaussian));
    vec![
        far("C Theorem 12", "Large ReLU deviations fall as exp(-c N t)", "relu", 1.0),
        far("C Theorem 31", "Large x^2 deviations fall as exp(-c (N t)^0.5)", "x^2", 0.5),
        claim(
            "C Theorem 1",
            "Small ReLU deviations follow the Gaussian, t^2 regime",
            measured,
            off_gaussian <= AGREE_WITHIN,
        ),
    ]
}

fn output(results: &Results<'_>) -> Vec<Claim> {
    let relu = results.with("activation", "relu").0;
    let [narrow, wide] =
        [relu.first(), relu.last()].map(|result| result.map_or(f64::NAN, |result| get(result, "ks_distance")));
    let measured = format!("ReLU's distance from the Gaussian falls from {narrow:.3} to {wide:.4}");
    vec![claim(
        "C Lemma 2",
        "The output tends to a Gaussian (distance below 0.01)",
        measured,
        wide < 0.01 && wide < narrow,
    )]
}

fn phase_diagram(results: &Results<'_>) -> Vec<Claim> {
    let strength = |result: &Record<'_>| {
        let (theta, alpha) = (get(result, "theta"), get(result, "alpha"));
        theta * alpha / (1.0 + theta * alpha * alpha).sqrt()
    };
    let linear = results.with("model", "noisy-linear");
    let proved = linear.such_that(|result| get(result, "theta") < get(result, "n").sqrt());
    vec![
        proved.such_that(|result| strength(result) < 2.5).agreement(
            "S Corollary 3",
            "At n = 400 and θ < √n, the model is effectively linear below the drawn boundary",
        ),
        linear
            .such_that(|result| strength(result) < 2.5)
            .agreement("S Figure 1a", "Below the boundary it is so for every θ"),
        linear
            .such_that(|result| strength(result) >= 2.5)
            .disagreement("S Figure 1a", "Above the boundary a gap opens"),
    ]
}

fn aligned(results: &Results<'_>) -> Vec<Claim> {
    let linear = results.with("model", "noisy-linear");
    let matched = |result: &Record<'_>| result.text("teacher") == result.text("activation");
    vec![
        linear
            .such_that(matched)
            .disagreement("S Figure 2", "Aligned, with matching spectra, the noisy linear model fails"),
        linear
            .such_that(|result| !matched(result))
            .agreement("S Remark 5", "With mismatched spectra it still suffices"),
        results.with("model", "noisy-poly-4").agreement("S Theorem 2", "The cubic surrogate matches the test error"),
        results.training_agreement("noisy-poly-4", "S Figure SM2", "It matches the training error too"),
    ]
}

fn oracles(figure: &str, results: &Results<'_>) -> Vec<Claim> {
    let relu = results.with("activation", "relu");
    // How much worse the linear oracle is than the cubic, over part of the sweep.
    let gain = |source, text, keep: &dyn Fn(&Record<'_>) -> bool, expected: bool| {
        let excess = relu.such_that(keep).excess("test", "oracle-linear", "oracle-cubic");
        let most = largest(excess.iter().map(|(gap, _)| *gap));
        let wins = largest(excess.iter().map(|(gap, margin)| gap - margin)) > AGREE_WITHIN;
        let holds = most.is_finite() && wins == expected;
        claim(source, text, format!("the linear oracle is up to {} worse", percent(most)), holds)
    };
    let beta = |result: &Record<'_>| get(result, "theta").ln() / get(result, "n").ln();
    match figure {
        "3a" => {
            let excess = ["rfm", "oracle-linear"].map(|rival| results.excess("test", "oracle-cubic", rival)).concat();
            let measured =
                format!("at worst {} above its best rival", percent(largest(excess.iter().map(|(gap, _)| *gap))));
            let tuned = largest(relu.excess("test", "rfm", "oracle-linear").into_iter().map(|(gap, _)| gap));
            vec![
                claim(
                    "S Figure 3a",
                    "The cubic oracle is best at every m/k",
                    measured,
                    largest(excess.iter().map(|(gap, margin)| gap - margin)) <= 0.0,
                ),
                claim(
                    "S Figure 3a",
                    "Near m = k the linear oracle beats untuned ReLU",
                    format!("ReLU is up to {} worse", percent(tuned)),
                    tuned > AGREE_WITHIN,
                ),
            ]
        }
        "3b" => vec![
            gain("S Figure 3b", "For α ≤ 0.3 the two oracles agree", &|result| get(result, "alpha") <= 0.3, false),
            gain("S Figure 3b", "For α > 0.6 the cubic oracle wins", &|result| get(result, "alpha") > 0.6, true),
        ],
        _ => vec![
            gain("S Figure 3c", "For β < 0.4 the two oracles agree", &|result| beta(result) < 0.399, false),
            gain("S Figure 3c", "For β > 0.4 the cubic oracle wins", &|result| beta(result) > 0.401, true),
            results
                .with("model", "noisy-poly-4")
                .such_that(|result| beta(result) > 0.501)
                .agreement("S Figure 3c", "The cubic surrogates still match beyond β = 0.5"),
        ],
    }
}

fn real_data(results: &Results<'_>) -> Vec<Claim> {
    let noisy_linear = results.with("model", "noisy-linear").such_that(|result| get(result, "input_noise") > 0.0);
    vec![
        results.with("model", "noisy-poly-5").agreement("S Figure 4", "On images the quartic surrogate matches"),
        results
            .with("model", "noisy-linear")
            .such_that(|result| get(result, "flip") == 0.0)
            .disagreement("S Figure 4", "With true labels the noisy linear model fails"),
        noisy_linear
            .such_that(|result| get(result, "flip") == 0.5)
            .agreement("S Figure 4b", "With random labels and input noise it matches"),
        results.training_agreement("noisy-poly-5", "S Figure SM3", "The quartic surrogate matches the training error"),
    ]
}
