//! What `reproduce` found.

use std::fmt;

use serde::Serialize;
use serde_json::json;

use super::claims::claim::{Claim, table};
use crate::message::Message;
use crate::report::{FORMAT, Report};

/// The outcome of [`Reproduce`](crate::Reproduce). It prints as a Markdown table of the claims.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Reproduction {
    /// Those that the chosen figures bear on.
    pub claims: Vec<Claim>,
    /// Each run's report, under the name of its figure.
    pub reports: Vec<(&'static str, Report)>,
    /// What a reader should know, the runs' own warnings included.
    pub warnings: Vec<Message>,
    /// Whether the images could not be used. A warning says why, and the other figures stand.
    pub images_failed: bool,
    pub(super) quick: bool,
    pub(super) commands: Vec<Command>,
    pub(super) seconds: f64,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Command {
    pub figure: &'static str,
    pub command: String,
}

impl Reproduction {
    /// The text of `claims.json`.
    pub fn to_json(&self) -> String {
        let document = json!({
            "format": FORMAT,
            "command": "reproduce",
            "config": {"quick": self.quick, "runs": self.commands},
            "backend": self.reports.first().map(|(_, report)| &report.backend),
            "seconds": self.seconds,
            "warnings": crate::report::in_shell(&self.warnings),
            "results": self.claims,
        });
        format!("{document:#}\n")
    }
}

impl fmt::Display for Reproduction {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&table(&self.claims, self.quick))
    }
}
