//! From estimates with their errors to one of three verdicts. Noise can only make a claim undecided.

use std::fmt;

use serde::Serialize;

use crate::report::or_nan;

/// Standard errors by which every point must bear a claim out. Many points only make that harder.
const EVERY_POINT: f64 = 2.0;
/// Standard errors by which one point may settle a claim. It has many chances, so it needs more.
const ONE_POINT: f64 = 3.0;

/// What the measurements say of a claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// Every point bears it out by two standard errors.
    Holds,
    /// A point contradicts it by three.
    Fails,
    /// Neither, or the run misses it in a way that does not contradict the paper.
    Undecided,
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(["holds", "fails", "undecided"][*self as usize])
    }
}

/// NaN stands for what is missing.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub value: f64,
    pub se: f64,
}

impl Estimate {
    pub const MISSING: Self = Self { value: f64::NAN, se: f64::NAN };

    pub fn new(value: Option<f64>, se: Option<f64>) -> Self {
        Self { value: or_nan(value), se: or_nan(se) }
    }

    pub fn size(self) -> Self {
        Self { value: self.value.abs(), ..self }
    }

    fn negated(self) -> Self {
        Self { value: -self.value, ..self }
    }

    /// By what share this exceeds a base that is known exactly.
    pub fn excess_over(self, base: f64) -> Self {
        Self { value: self.value / base - 1.0, se: self.se / base.abs() }
    }

    /// The same for a base with an error of its own, taken as independent.
    pub fn excess_over_estimate(self, base: Self) -> Self {
        let ratio = self.value / base.value;
        Self { value: ratio - 1.0, se: self.se.hypot(ratio * base.se) / base.value.abs() }
    }

    pub fn percent(self) -> String {
        // Adding zero turns a rounded −0 into 0.
        format!("{:.1}% ± {:.1}%", (1000.0 * self.value).round() / 10.0 + 0.0, 100.0 * self.se)
    }

    /// An excess in words, such as "3.0% ± 0.1% below".
    pub fn above_or_below(self) -> String {
        format!("{} {}", self.size().percent(), if self.value < 0.0 { "below" } else { "above" })
    }

    pub fn plain(self, decimals: usize) -> String {
        format!("{:.decimals$} ± {:.decimals$}", self.value, self.se)
    }
}

#[derive(Clone, Copy)]
pub struct Finding {
    pub verdict: Verdict,
    pub deciding: Estimate,
    /// Its place among the estimates, unless it is missing.
    pub at: usize,
}

/// That every estimate is at most a limit.
pub fn all_below(estimates: impl IntoIterator<Item = Estimate>, limit: f64) -> Finding {
    let all: Vec<Estimate> = estimates.into_iter().collect();
    let known = || all.iter().copied().enumerate().filter(|(_, estimate)| !(estimate.value + estimate.se).is_nan());
    let contradicting = known().filter(|(_, estimate)| estimate.value - ONE_POINT * estimate.se > limit);
    if let Some((at, deciding)) = contradicting.max_by(|(_, a), (_, b)| a.value.total_cmp(&b.value)) {
        return Finding { verdict: Verdict::Fails, deciding, at };
    }
    let upper = |estimate: &Estimate| estimate.value + EVERY_POINT * estimate.se;
    let (at, deciding) =
        known().max_by(|(_, a), (_, b)| upper(a).total_cmp(&upper(b))).unwrap_or((0, Estimate::MISSING));
    let holds = upper(&deciding) <= limit && known().count() == all.len();
    Finding { verdict: if holds { Verdict::Holds } else { Verdict::Undecided }, deciding, at }
}

pub fn all_above(estimates: impl IntoIterator<Item = Estimate>, limit: f64) -> Finding {
    let finding = all_below(estimates.into_iter().map(Estimate::negated), -limit);
    Finding { deciding: finding.deciding.negated(), ..finding }
}

pub fn any_above(estimates: impl IntoIterator<Item = Estimate>, limit: f64) -> Finding {
    let finding = all_below(estimates, limit);
    Finding { verdict: [Verdict::Fails, Verdict::Holds, Verdict::Undecided][finding.verdict as usize], ..finding }
}
