//! Which of a table's rows and classes a run learns from.

use crate::data::table::Channels;
use crate::stored::is_default;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Selection {
    /// Two labels, which training takes in equal numbers.
    pub classes: Option<[f64; 2]>,
    /// Or any labels, which it takes in proportion.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub all_classes: Vec<f64>,
    /// What those labels stand for, if they are words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub class_names: Vec<String>,
    /// The real outputs, if there are several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outputs: Option<usize>,
    /// `None` if the inputs are raw, or the run is from the first release.
    pub channels: Option<Channels>,
    /// Whether `rfm-tuned` chooses λ in each trial, as plain ridge does, so that no rows are held out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tunes_each_trial: bool,
    pub rows: Option<usize>,
    pub raw: bool,
    pub normalize: bool,
}

impl Selection {
    /// The labels that are kept, or none if labels are real values.
    pub fn kept(&self) -> &[f64] {
        self.classes.as_ref().map_or(&self.all_classes, |pair| pair)
    }
}
