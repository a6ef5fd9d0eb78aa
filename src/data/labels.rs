//! The labels that a table carries beside its points.

use std::collections::BTreeSet;

use super::{Parsed, counted};
use crate::error::quoted;
use crate::setting::LABEL_COLUMN;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels {
    /// One for each row: a number, or a place in `words`.
    pub values: Vec<f64>,
    /// In order, each once. Empty if the labels are numbers.
    pub words: Vec<String>,
    /// Whether they stay real values unless classes are named, as CIFAR-10's have in every release.
    pub stay_values: bool,
}

impl Labels {
    pub fn numbers(values: Vec<f64>) -> Self {
        Self { values, ..Self::default() }
    }

    pub fn words(cells: &[String]) -> Self {
        let words: Vec<String> = BTreeSet::from_iter(cells).into_iter().cloned().collect();
        let values = cells.iter().map(|cell| words.partition_point(|word| word < cell) as f64).collect();
        Self { values, words, stay_values: false }
    }
}

/// The place of the column that is `wanted`: by name if it is one of the `names`, and else by number.
pub(super) fn find_column(wanted: &str, names: &[String], columns: usize) -> Parsed<usize> {
    let matches = |exact: bool| {
        let is_it =
            |name: &str| if exact { name == wanted } else { name.to_lowercase() == wanted.trim().to_lowercase() };
        (0..names.len()).filter(|&at| is_it(&names[at])).collect::<Vec<usize>>()
    };
    let named = Some(matches(true)).filter(|found| !found.is_empty()).unwrap_or_else(|| matches(false));
    match (&named[..], wanted.trim().parse::<i64>()) {
        (&[only], _) => Ok(only),
        ([_, _, ..], _) => {
            Err(format!("has {} columns named {}: give {LABEL_COLUMN} a number", named.len(), quoted(wanted)))
        }
        ([], Ok(number)) => usize::try_from(if number < 0 { number + columns as i64 } else { number })
            .ok()
            .filter(|&at| at < columns)
            .ok_or_else(|| {
                format!(
                    "has {}, so there is no {LABEL_COLUMN} {number}; they count from 0, or from -1 at the end",
                    counted(columns, "column")
                )
            }),
        ([], Err(_)) if names.is_empty() => {
            Err(format!("does not name its columns, so {LABEL_COLUMN} must be a number, not {}", quoted(wanted)))
        }
        ([], Err(_)) => {
            let ends: Vec<String> = names
                .iter()
                .enumerate()
                .filter(|&(at, _)| at < 4 || at + 4 >= names.len())
                .map(|(_, name)| quoted(name))
                .collect();
            Err(format!("has no column {} for {LABEL_COLUMN}; its names include {}", quoted(wanted), ends.join(", ")))
        }
    }
}
