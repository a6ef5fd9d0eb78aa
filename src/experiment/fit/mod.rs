//! The tails of values that the user saved, such as trained weights and activations.

mod cells;
mod centre;
mod estimates;
mod figures;
mod findings;
mod groups;
mod jackknife;
mod ladder;
mod layer_maps;
mod lead;
mod moments;
mod naming;
mod outliers;
mod pairs;
mod places;
mod readings;
mod rounding;
mod survey;
mod table;
mod tally;
mod verdict;

use std::collections::BTreeSet;

use rayon::prelude::*;
use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};
use wildmatch::WildMatch;

use super::curve::{PAPER_WINDOW, USUAL_LEVEL, require_window};
use crate::backend::cpu;
use crate::command::perform;
use crate::data::common::listed;
use crate::data::sample::{Sample, quantised};
use crate::error::{Result, quoted, require};
use crate::options::{from_text, options};
use crate::report::Report;
use crate::results::FitResult;
use crate::run::file::VALUES_HASH;
use crate::run::{Input, RunOptions, driver};
use crate::setting::{ARRAY, COUNTS};
pub use centre::Centre;
use readings::{READINGS, Readings};

const FEWEST_VALUES: u64 = 100;

options! {
    /// The tail of each of some arrays: its order α in P(|X| > t) ≈ exp(−t^α), its outliers, and what they cost in rounding.
    ///
    /// ```
    /// use widetail::{Fit, RunOptions, Sample, Values};
    ///
    /// let exponential = (0..100_000).map(|nth| -((nth as f64 + 0.5) / 1e5).ln());
    /// let mut fit = Fit::default();
    /// fit.samples = vec![Sample::new("waits", Values::Floats(exponential.collect()), &[100_000])?];
    /// let report = fit.run(&RunOptions::default())?;
    /// assert_eq!(report.fit_results().unwrap()[0].verdict, "heavier, with order 1.00");
    /// # Ok::<(), widetail::Error>(())
    /// ```
    #[derive(Debug, Serialize)]
    pub struct Fit {
        /// Files, tables, or models' folders. Each array in them is a sample, and so is each column of a
        /// table that has a header or at most 16 columns.
        #[arg(skip)]
        #[serde(skip)]
        pub files: Vec<Input>;
        /// Arrays in memory.
        #[arg(skip)]
        #[serde(skip)]
        pub samples: Vec<Sample>;
        /// Fit only the arrays or columns whose names match, as in 'h.*.mlp.*'. * is any text and ? any letter. It may repeat.
        #[arg(value_name = "PATTERN")]
        pub arrays as "array": Vec<String>;
        /// The quantile of the distances from the centre at which the tail starts; 0.95 by default.
        pub level: f64 = USUAL_LEVEL, in 0.5..=0.999_999_999;
        /// The percentiles that the survival curve's slope is fitted between; 95 to 99.9995 by default.
        #[arg(value_name = "LOW,HIGH", value_parser = from_text::<[f64; 2]>)]
        pub window: [f64; 2] = PAPER_WINDOW;
        /// What is subtracted first. By default it is the median. Nothing is subtracted from values of one sign that are skewed away from 0, such as waiting times.
        pub centre: Option<Centre>;
        /// The column of a table that says how many values each row stands for: its name, or its number from 0, not counting an index.
        #[arg(value_name = "COLUMN", allow_negative_numbers = true)]
        #[serde(skip_serializing_if = "Option::is_none")]
        pub counts: Option<String>;
    }
}

impl Fit {
    /// Reads and reports. It uses the CPU's threads, and no GPU.
    pub fn run(&self, options: &RunOptions) -> Result<Report> {
        perform(options, |_, options| {
            self.require_ranges()?;
            require_window(self.window)?;
            driver::once("fit", json!(self), options, |config| {
                require!(
                    self.counts.is_none() || self.samples.is_empty(),
                    "{COUNTS} names a column of a table, and these are arrays"
                );
                let (mut notes, mut warnings) = (Vec::new(), Vec::new());
                let mut samples = quantised::paired(self.samples.clone());
                for file in &self.files {
                    let file = file.with(|read| read.counts_column.clone_from(&self.counts));
                    samples.extend(file.samples(&mut notes, &mut warnings)?);
                }
                let samples = self.chosen(samples)?;
                let values = samples.iter().map(Sample::len).fold(0, u64::saturating_add);
                let phase = options.watch.begin("reading the values", values.saturating_mul(READINGS) as usize);
                let readings = Readings { fit: self, phase: &phase };
                let each = samples.par_iter().with_max_len(1).map(|sample| readings.result(sample));
                let results = each.collect::<Result<Vec<_>>>()?;
                config[VALUES_HASH] = fingerprint(&results).into();
                let mut findings = findings::findings(self, results);
                findings.notes.extend(notes);
                findings.warnings.splice(..0, warnings);
                Ok((findings, cpu::info()))
            })
        })
    }

    fn chosen(&self, mut samples: Vec<Sample>) -> Result<Vec<Sample>> {
        require!(!samples.is_empty(), "there is no array to fit");
        let patterns = Vec::from_iter(self.arrays.iter().map(|text| WildMatch::new(text)));
        for (pattern, text) in patterns.iter().zip(&self.arrays) {
            let mut seen = BTreeSet::new();
            let names = samples.iter().map(|sample| quoted(&sample.name)).filter(|name| seen.insert(name.clone()));
            let is_matched = samples.iter().any(|sample| pattern.matches(&sample.name));
            require!(is_matched, "{ARRAY} {} matches none of {}", quoted(text), listed(names));
        }
        samples.retain(|sample| patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(&sample.name)));
        Ok(samples)
    }
}

/// Tells other values apart without the cost of hashing them all, so that a folder's report is replaced only by its like.
fn fingerprint(results: &[FitResult]) -> String {
    let marks = |r: &FitResult| json!([r.file, r.name, r.samples, r.nan, r.infinite, r.centre, r.sample_rms, r.peak]);
    format!("{:x}", Sha256::digest(json!(Vec::from_iter(results.iter().map(marks))).to_string()))
}
