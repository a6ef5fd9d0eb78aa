//! What `selftest` finds.

use serde::{Serialize, Serializer};

/// One check of a device. It serialises to an entry of the report's `results`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CheckResult {
    /// What was checked.
    pub check: String,
    /// In JSON this is `verdict`, with `pass` or `FAIL`.
    #[serde(rename = "verdict", serialize_with = "as_verdict")]
    pub passed: bool,
    /// The worst error found; `None` if the check could not be run, or found no number.
    pub error: Option<f64>,
    /// The most that it may be.
    pub limit: Option<f64>,
    /// The error's unit, or why the check could not be run.
    pub measure: String,
}

pub fn verdict(passed: bool) -> &'static str {
    if passed { "pass" } else { "FAIL" }
}

fn as_verdict<S: Serializer>(passed: &bool, serializer: S) -> std::result::Result<S::Ok, S::Error> {
    serializer.serialize_str(verdict(*passed))
}
