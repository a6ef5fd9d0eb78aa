//! The labels that a table carries beside its points.

use super::cell::{is_missing_word, is_na_a_code};
use super::common::{Parsed, counted};
use crate::error::quoted;
use crate::message::message;
use crate::setting::Setting;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels {
    /// One for each row: a number, or a place in `words`, or NaN if it is missing.
    pub values: Vec<f64>,
    /// In order, each once. Empty if the labels are numbers.
    pub words: Vec<String>,
}

impl Labels {
    pub fn numbers(values: Vec<f64>) -> Self {
        Self { values, ..Self::default() }
    }

    /// Marks such as `NA` are missing, as in a file.
    pub fn words(cells: &[impl AsRef<str>]) -> Self {
        let keeps_na = is_na_a_code(cells.iter().map(AsRef::as_ref));
        Self::words_but(cells, |cell| is_missing_word(cell) && !(keeps_na && cell == "NA"))
    }

    pub fn words_but(cells: &[impl AsRef<str>], is_missing: impl Fn(&str) -> bool) -> Self {
        let mut present: Vec<(&str, usize)> =
            cells.iter().map(AsRef::as_ref).zip(0..).filter(|(cell, _)| !is_missing(cell)).collect();
        present.sort_unstable();
        let mut labels = Self::numbers(vec![f64::NAN; cells.len()]);
        for rows in present.chunk_by(|a, b| a.0 == b.0) {
            rows.iter().for_each(|&(_, row)| labels.values[row] = labels.words.len() as f64);
            labels.words.push(rows[0].0.into());
        }
        labels
    }
}

/// The place of the column that is `wanted`: by name if it is one of the `names`, and else by number.
pub(super) fn find_column(wanted: &str, names: &[String], columns: usize, setting: Setting) -> Parsed<usize> {
    let matches = |exact: bool| {
        let is_it =
            |name: &str| if exact { name == wanted } else { name.to_lowercase() == wanted.trim().to_lowercase() };
        (0..names.len()).filter(|&at| is_it(&names[at])).collect::<Vec<usize>>()
    };
    let named = Some(matches(true)).filter(|found| !found.is_empty()).unwrap_or_else(|| matches(false));
    match (&named[..], wanted.trim().parse::<i64>()) {
        (&[only], _) => Ok(only),
        ([_, _, ..], _) => {
            Err(message!("has {} columns named {}: give {setting} a number", named.len(), quoted(wanted)))
        }
        ([], Ok(number)) => usize::try_from(if number < 0 { number + columns as i64 } else { number })
            .ok()
            .filter(|&at| at < columns)
            .ok_or_else(|| {
                message!(
                    "has {}, so there is no {setting} {number}; they count from 0, or from -1 at the end",
                    counted(columns, "column")
                )
            }),
        ([], Err(_)) if names.is_empty() => {
            Err(message!("does not name its columns, so {setting} must be a number, not {}", quoted(wanted)))
        }
        ([], Err(_)) => {
            let ends: Vec<String> = names
                .iter()
                .enumerate()
                .filter(|&(at, _)| at < 4 || at + 4 >= names.len())
                .map(|(_, name)| quoted(name))
                .collect();
            Err(message!("has no column {} for {setting}; its names include {}", quoted(wanted), ends.join(", ")))
        }
    }
}
