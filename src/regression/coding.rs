//! Labels as the numbers that are fitted: real values, or ±1 for each class.

use serde::{Deserialize, Serialize};

use super::classes::Classes;
use super::labels::Given;
use crate::data::common::counted;
use crate::data::labels::Labels;
use crate::error::{Result, quoted, require};
use crate::setting::{AGAINST, INPUTS};

/// The label of a new point whose class no training row has.
pub const UNSEEN: f64 = -1.0;

/// A row's real value in each output, or its class's place.
pub type Label = Vec<f64>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Coding {
    /// None for real values.
    pub classes: Vec<String>,
    /// The names of real outputs, if there are several.
    #[serde(default)]
    pub outputs: Vec<String>,
    /// Whether rows of other classes are passed over.
    pub is_selection: bool,
}

fn name_of(label: f64, labels: &Labels) -> String {
    // Adding 0 turns −0 into 0.
    labels.words.get(label as usize).cloned().unwrap_or_else(|| (label + 0.0).to_string())
}

impl Coding {
    pub fn new(given: &Given, Classes { kept, are_named }: &Classes) -> Self {
        let classes = kept.iter().map(|&label| name_of(label, &given.labels)).collect();
        Self { classes, outputs: given.outputs.clone(), is_selection: *are_named }
    }

    /// The numbers in a [`Label`].
    pub fn width(&self) -> usize {
        self.outputs.len().max(1)
    }

    /// The numbers that are fitted for a row.
    pub fn fitted(&self) -> usize {
        self.classes.len().max(self.width())
    }

    pub fn has_classes(&self) -> bool {
        !self.classes.is_empty()
    }

    /// `None` where a label is missing or passed over. Classes go by name, since each file numbers its own words.
    pub fn coded(&self, given: &Given) -> Result<Vec<Option<Label>>> {
        let labels = &given.labels;
        require!(
            given.width() == self.width(),
            "the labels of {AGAINST} have {}, and those of {INPUTS} have {}",
            counted(given.width(), "column"),
            self.width()
        );
        if !self.has_classes() {
            require!(
                labels.words.is_empty(),
                "the labels of {AGAINST} are words, such as {}, and those of {INPUTS} are numbers",
                quoted(&labels.words[0])
            );
            // Outputs go by name where both files have the same names.
            let places = self.outputs.iter().map(|name| given.outputs.iter().position(|other| other == name));
            let places = places.collect::<Option<Vec<usize>>>().filter(|places| !places.is_empty());
            let places = places.unwrap_or_else(|| (0..self.width()).collect());
            return Ok(given
                .rows()
                .map(|label| label.map(|label| places.iter().map(|&at| label[at]).collect()))
                .collect());
        }
        let place = |label: &[f64]| {
            let name = name_of(label[0], labels);
            let place = self.classes.iter().position(|class| *class == name);
            place.map(|place| place as f64).or((!self.is_selection).then_some(UNSEEN))
        };
        let coded = Vec::from_iter(given.rows().map(|label| Some(vec![place(label?)?])));
        if let Some(first) = given.rows().flatten().next() {
            let (first, usual) = (quoted(&name_of(first[0], labels)), quoted(&self.classes[0]));
            let has_known = self.is_selection || coded.iter().flatten().any(|label| label[0] != UNSEEN);
            require!(has_known, "no label of {AGAINST}, such as {first}, is a class of {INPUTS}, such as {usual}");
        }
        Ok(coded)
    }

    /// What is fitted for a label, in one of [`Self::fitted`] columns.
    pub fn target(&self, label: &[f64], column: usize) -> f64 {
        if self.has_classes() { 2.0 * f64::from(label[0] == column as f64) - 1.0 } else { label[column] }
    }
}
