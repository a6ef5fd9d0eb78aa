//! Whether real data's labels are classes, and which are kept.

use super::labels::Given;
use crate::data::labels::Labels;
use crate::error::{Result, bad_input, quoted, require};
use crate::math::sorted;
use crate::setting::{CLASSES, CLASSES_NONE, LABEL_COLUMN};

const MAX_CLASSES: usize = 1000;
/// Whole numbers are taken for classes if there are no more kinds than this, with this many rows each on average.
const MAX_GUESSED: usize = 30;
const ROWS_A_CLASS: usize = 5;

/// The label that a class's name stands for.
fn label_named(name: &str, labels: &Labels, present: &[f64]) -> Result<f64> {
    let words = || labels.words.iter();
    let label = match name.trim().to_lowercase().as_str() {
        lower if !labels.words.is_empty() => words()
            .position(|word| word == name)
            .or_else(|| words().position(|word| word.to_lowercase() == lower))
            .map(|at| at as f64),
        "false" => Some(0.0),
        "true" => Some(1.0),
        number => number.parse().ok(),
    };
    label.filter(|label| present.contains(label)).ok_or_else(|| {
        let shown = |&label: &f64| labels.words.get(label as usize).map_or(label.to_string(), |word| quoted(word));
        let (listed, more) =
            (present.iter().take(12).map(shown).collect::<Vec<_>>(), if present.len() > 12 { ", …" } else { "" });
        let name = if name.parse::<f64>().is_ok() { name.into() } else { quoted(name) };
        bad_input!(
            "no row has the class {name}; the labels are {}{more}, for {CLASSES} to choose from",
            listed.join(", ")
        )
    })
}

pub fn count_of(class: f64, labels: &[f64]) -> usize {
    labels.iter().filter(|&&label| label == class).count()
}

pub struct Classes {
    /// Their labels, or none if the labels are real values.
    pub kept: Vec<f64>,
    /// Whether the user listed them.
    pub are_named: bool,
}

impl Classes {
    pub fn of(given: &Given, names: &[String], classify: Option<bool>) -> Result<Self> {
        let values = Vec::from_iter(given.rows().flatten().map(|label| label[0]));
        require!(!values.is_empty(), "no row has a label");
        if given.width() > 1 {
            require!(
                names.is_empty() && classify != Some(true),
                "the labels have {} columns and are not one-hot, so they cannot be used as {CLASSES}; choose one column with {LABEL_COLUMN}",
                given.width()
            );
            return Ok(Self { kept: Vec::new(), are_named: false });
        }
        let labels = &Labels { values, words: given.labels.words.clone() };
        // Adding 0 turns −0 into 0.
        let present = sorted(labels.values.iter().map(|label| label + 0.0));
        let named = names.iter().map(|name| label_named(name, labels, &present)).collect::<Result<Vec<f64>>>()?;
        require!(
            named.len() != 1 && sorted(named.clone()).len() == named.len(),
            "{CLASSES} takes two different labels or more"
        );
        require!(
            classify != Some(false) || (labels.words.is_empty() && named.is_empty()),
            "labels that are words, or named classes, cannot be fitted as real values; leave out {CLASSES_NONE}"
        );
        let look_like_classes = || {
            let are_few = (2..=MAX_GUESSED.min(labels.values.len() / ROWS_A_CLASS)).contains(&present.len());
            are_few && present.iter().all(|&label| label.fract() == 0.0 && count_of(label, &labels.values) > 1)
        };
        let are_named = !named.is_empty();
        let are_all = !are_named && classify.unwrap_or_else(|| !labels.words.is_empty() || look_like_classes());
        let kept = if are_all { present } else { named };
        require!(kept.len() != 1, "every row has the same label, so there are no classes to tell apart");
        require!(
            kept.len() <= MAX_CLASSES,
            "the labels make {} classes, over the limit of {MAX_CLASSES}; choose some with {CLASSES}",
            kept.len()
        );
        Ok(Self { kept, are_named })
    }
}
