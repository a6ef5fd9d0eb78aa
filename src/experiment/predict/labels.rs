//! Labels as the numbers that are fitted: a real value, or ±1 for each class.

use serde::{Deserialize, Serialize};

use crate::data::labels::Labels;
use crate::error::{Result, quoted, require};
use crate::experiment::classes::Classes;
use crate::setting::{AGAINST, INPUTS};

/// The label of a new point whose class no training row has.
pub const UNSEEN: f64 = -1.0;

/// A coded label is a real value, or its class's place.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Coding {
    /// None for real values.
    pub classes: Vec<String>,
    /// Whether rows of other classes are passed over.
    is_selection: bool,
}

fn name_of(label: f64, labels: &Labels) -> String {
    // Adding 0 turns −0 into 0.
    labels.words.get(label as usize).cloned().unwrap_or_else(|| (label + 0.0).to_string())
}

impl Coding {
    pub fn new(labels: &Labels, names: &[String], classify: Option<bool>) -> Result<Self> {
        let values = Vec::from_iter(labels.values.iter().copied().filter(|label| !label.is_nan()));
        require!(!values.is_empty(), "no row has a label");
        let Classes { kept, are_named } =
            Classes::of(&Labels { values, words: labels.words.clone() }, names, classify)?;
        Ok(Self { classes: kept.iter().map(|&label| name_of(label, labels)).collect(), is_selection: are_named })
    }

    pub fn outputs(&self) -> usize {
        self.classes.len().max(1)
    }

    pub fn has_classes(&self) -> bool {
        !self.classes.is_empty()
    }

    /// `None` where a label is missing or passed over. Classes go by name, since each file numbers its own words.
    pub fn coded(&self, labels: &Labels) -> Result<Vec<Option<f64>>> {
        let present = || labels.values.iter().map(|&label| (!label.is_nan()).then_some(label));
        if !self.has_classes() {
            require!(
                labels.words.is_empty(),
                "the labels of {AGAINST} are words, such as {}, and those of {INPUTS} are numbers",
                quoted(&labels.words[0])
            );
            return Ok(present().collect());
        }
        let place = |label: f64| {
            let name = name_of(label, labels);
            let place = self.classes.iter().position(|class| *class == name);
            place.map(|place| place as f64).or((!self.is_selection).then_some(UNSEEN))
        };
        let coded = Vec::from_iter(present().map(|label| place(label?)));
        if let Some(first) = present().flatten().next() {
            let (first, usual) = (quoted(&name_of(first, labels)), quoted(&self.classes[0]));
            let has_known = self.is_selection || coded.iter().flatten().any(|&label| label != UNSEEN);
            require!(has_known, "no label of {AGAINST}, such as {first}, is a class of {INPUTS}, such as {usual}");
        }
        Ok(coded)
    }

    pub fn targets(&self, label: f64) -> impl Iterator<Item = f64> {
        let sign = move |class: usize| if label == class as f64 { 1.0 } else { -1.0 };
        (0..self.outputs()).map(move |output| if self.has_classes() { sign(output) } else { label })
    }
}

/// The labels of the training rows. Equal rows make one group, which has their mean and a noise that is so much smaller.
/// That changes no prediction, and leaves them out together.
#[derive(Clone)]
pub struct Grouped {
    pub counts: Vec<f64>,
    /// For each group, its mean target in each output.
    pub means: Vec<f64>,
    /// The squares of its targets' distances from those, summed.
    scatters: Vec<f64>,
    /// ȳ, for each output.
    pub offsets: Vec<f64>,
}

impl Grouped {
    pub fn new(coding: &Coding, groups: &[Vec<f64>]) -> Self {
        let mean = |labels: &[f64]| {
            let mut sums = vec![0.0; coding.outputs()];
            labels
                .iter()
                .for_each(|&label| sums.iter_mut().zip(coding.targets(label)).for_each(|(sum, target)| *sum += target));
            Vec::from_iter(sums.into_iter().map(|sum| sum / labels.len() as f64))
        };
        let means = Vec::from_iter(groups.iter().map(|labels| mean(labels)));
        let scatter = |(labels, mean): (&Vec<f64>, &Vec<f64>)| {
            labels
                .iter()
                .flat_map(|&label| coding.targets(label).zip(mean))
                .map(|(target, mean)| (target - mean).powi(2))
                .sum()
        };
        Self {
            counts: groups.iter().map(|labels| labels.len() as f64).collect(),
            scatters: groups.iter().zip(&means).map(scatter).collect(),
            means: means.concat(),
            offsets: mean(&groups.concat()),
        }
    }

    pub fn len(&self) -> usize {
        self.counts.len()
    }

    pub fn outputs(&self) -> usize {
        self.offsets.len()
    }

    pub fn mean(&self, group: usize, output: usize) -> f64 {
        self.means[group * self.outputs() + output]
    }

    pub fn only(&self, groups: &[usize]) -> Self {
        let each =
            |values: &[f64], len: usize| groups.iter().flat_map(|&at| &values[at * len..][..len]).copied().collect();
        let (counts, scatters) = (each(&self.counts, 1), each(&self.scatters, 1));
        Self { counts, scatters, means: each(&self.means, self.outputs()), offsets: self.offsets.clone() }
    }

    /// Over rows, where each group has one value.
    pub fn average(&self, values: impl Iterator<Item = f64>) -> f64 {
        self.counts.iter().zip(values).map(|(count, value)| count * value).sum::<f64>()
            / self.counts.iter().sum::<f64>()
    }

    /// Each group's mean squared error, if it is given these predictions.
    pub fn errors(&self, predicted: &[f64]) -> impl Iterator<Item = f64> {
        let pairs = self.means.chunks(self.outputs()).zip(predicted.chunks(self.outputs()));
        pairs.zip(self.scatters.iter().zip(&self.counts)).map(|((means, predicted), (scatter, count))| {
            let between: f64 = means.iter().zip(predicted).map(|(mean, value)| (mean - value).powi(2)).sum();
            (between + scatter / count) / means.len() as f64
        })
    }
}
