//! The papers' claims, each tested against the run that measures it.

mod concentration;
mod results;
mod spiked;
#[cfg(test)]
mod tests;
mod verdict;

use serde::Serialize;
use serde_json::Value;
use widetail::Report;

use results::Results;
use verdict::{Estimate, Finding, Verdict};

/// Two quantities agree if they are within this share of each other.
const AGREE_WITHIN: f64 = 0.05;

#[derive(Serialize)]
pub struct Claim {
    source: &'static str,
    claim: &'static str,
    measured: String,
    /// The number that decides the verdict, and its standard error.
    value: f64,
    se: f64,
    verdict: Verdict,
    holds: bool,
}

/// `describe` puts the deciding estimate into words.
fn claim(source: &'static str, claim: &'static str, finding: Finding, describe: impl Fn(Estimate) -> String) -> Claim {
    let Finding { verdict, deciding: deciding @ Estimate { value, se } } = finding;
    let measured = if value.is_nan() { "nothing that could decide it".into() } else { describe(deciding) };
    Claim { source, claim, measured, value, se, verdict, holds: verdict == Verdict::Holds }
}

pub fn table(claims: &[Claim], reduced: bool) -> String {
    let row = |row: &Claim| format!("| {} | {} | {} | {} |\n", row.source, row.claim, row.measured, row.verdict);
    let size = if reduced { " These runs are of reduced size." } else { "" };
    let legend = "C is the concentration paper and S the spiked-covariance paper. To agree is to be within 5%. \
        Each row gives the point that decides it, ± its standard error. A claim holds if every point bears it out \
        by 2 standard errors, and fails if one contradicts it by 3.";
    let rows: String = claims.iter().map(row).collect();
    format!("| Source | Claim | Measured | Verdict |\n| --- | --- | --- | --- |\n{rows}\n{legend}{size}\n")
}

pub fn of(figure: &str, report: &Report) -> Vec<Claim> {
    let report: Value = serde_json::from_str(&report.to_json()).unwrap_or_default();
    from_results(figure, &Results::of(&report["results"]))
}

fn from_results(figure: &str, results: &Results<'_>) -> Vec<Claim> {
    match figure {
        "tail" => vec![concentration::slopes(results, "C section 5", "On the paper's window the slope is about 1/p")],
        "deep-tail" => {
            vec![concentration::slopes(results, "C Lemmas 27, 28", "The summand's tail has order 1/p, and 1 for ReLU")]
        }
        "width" => vec![concentration::rate(results)],
        "bounds" => vec![concentration::bounded(results)],
        "regimes" => vec![concentration::gaussian_regime(results)],
        "large-deviations" => concentration::large_deviations(results),
        "output" => vec![concentration::output(results)],
        "1a" => spiked::phase_diagram(results),
        "1b" => spiked::misaligned(results),
        "2" => spiked::aligned(results),
        "3a" => spiked::oracles_by_size(results),
        "3b" => spiked::oracles_by_alignment(results),
        "3c" => spiked::oracles_by_spike(results),
        _ => spiked::real_data(results),
    }
}
