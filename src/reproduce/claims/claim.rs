//! A claim with its verdict, and the table of them.

use serde::Serialize;

use super::verdict::{Estimate, Finding, Verdict};
use crate::report::known;

/// Two quantities agree if they are within this share of each other. The papers give no number.
pub const AGREE_WITHIN: f64 = 0.05;

/// One statement of a paper, and how it fared. It serialises to an entry of `results` in `claims.json`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Claim {
    /// Where it is made: `C` is the concentration paper and `S` the spiked-covariance paper.
    pub source: &'static str,
    /// The statement in our words, with any choice of ours in brackets.
    pub claim: &'static str,
    /// The point that decides it, in words.
    pub measured: String,
    /// That point's number.
    pub value: Option<f64>,
    /// Its standard error.
    pub se: Option<f64>,
    /// What follows from them.
    pub verdict: Verdict,
}

impl Claim {
    /// For a test that asks more than the paper says: a miss leaves the claim undecided, and says why.
    pub(super) fn excused(self, why: &str) -> Self {
        match self.verdict {
            Verdict::Fails => {
                Self { measured: format!("{}; but {why}", self.measured), verdict: Verdict::Undecided, ..self }
            }
            _ => self,
        }
    }
}

/// `describe` puts the deciding estimate into words.
pub fn claim(
    source: &'static str,
    claim: &'static str,
    finding: Finding,
    describe: impl Fn(Estimate) -> String,
) -> Claim {
    let Finding { verdict, deciding: deciding @ Estimate { value, se }, .. } = finding;
    let measured = if value.is_nan() { "nothing that could decide it".into() } else { describe(deciding) };
    Claim { source, claim, measured, value: known(value), se: known(se), verdict }
}

pub fn table(claims: &[Claim], reduced: bool) -> String {
    let row = |row: &Claim| format!("| {} | {} | {} | {} |\n", row.source, row.claim, row.measured, row.verdict);
    let size = if reduced { " These runs are of reduced size." } else { "" };
    let legend = "C is the concentration paper and S the spiked-covariance paper. The wording is ours, and so is \
        the rule that to match is to be within 5%. Each row gives the point that decides it, ± its standard error. \
        A claim holds if every point bears it out by 2 standard errors, and fails if one contradicts it by 3. \
        A limit, a bound with no constant, a plot with no statement or a claim on other images is at worst undecided.";
    let rows: String = claims.iter().map(row).collect();
    format!("| Source | Claim | Measured | Verdict |\n| --- | --- | --- | --- |\n{rows}\n{legend}{size}\n")
}
