//! The predictions row by row, as arrays and as a table.

use serde_json::{Value, json};

use super::limit::Predictions;
use super::scores::class_of;
use crate::report::{NamedMatrix, NamedSheet};
use crate::stats::interval::Z_95;

pub const MATRICES: [&str; 3] = ["mean", "variance", "probability"];

impl Predictions {
    /// Vectors for real values, and for classes a column each.
    pub fn matrices(&self) -> Vec<NamedMatrix> {
        let outputs = self.coding.outputs();
        let shape = Vec::from_iter([self.labels.len()].into_iter().chain(self.coding.has_classes().then_some(outputs)));
        let variances = self.variances.iter().flat_map(|&variance| std::iter::repeat_n(variance, outputs)).collect();
        let named = MATRICES.into_iter().zip([self.means.clone(), variances, self.probabilities.clone()]);
        let filled = named.filter(|(_, values)| !values.is_empty());
        filled.map(|(name, values)| NamedMatrix { name: name.into(), shape: shape.clone(), values }).collect()
    }

    pub fn class(&self, row: usize) -> usize {
        class_of(&self.means[row * self.coding.outputs()..][..self.coding.outputs()])
    }

    /// Of the class that is predicted.
    pub fn probability(&self, row: usize) -> f64 {
        self.probabilities[row * self.coding.outputs() + self.class(row)]
    }

    pub fn sheet(&self) -> NamedSheet {
        let column =
            |name: &str, cell: &dyn Fn(usize) -> Value| (name.to_owned(), (0..self.labels.len()).map(cell).collect());
        let mut columns = vec![column("row", &|row| row.into())];
        columns.extend((!self.names.is_empty()).then(|| column("index", &|row| as_cell(&self.names[row]))));
        let classes = &self.coding.classes;
        let label = |row: usize| match self.labels[row] {
            Some(class) if !classes.is_empty() => {
                if class < 0.0 {
                    Value::Null
                } else {
                    as_cell(&classes[class as usize])
                }
            }
            value => json!(value),
        };
        columns.extend(self.labels.iter().any(Option::is_some).then(|| column("label", &label)));
        if classes.is_empty() {
            let end = |row: usize, side: f64| json!(self.means[row] + side * Z_95 * self.variances[row].sqrt());
            columns.extend([
                column("mean", &|row| self.means[row].into()),
                column("variance", &|row| self.variances[row].into()),
                column("low", &|row| end(row, -1.0)),
                column("high", &|row| end(row, 1.0)),
            ]);
        } else {
            columns.extend([
                column("prediction", &|row| as_cell(&classes[self.class(row)])),
                column("probability", &|row| self.probability(row).into()),
                column("variance", &|row| self.variances[row].into()),
            ]);
            let mean = |(at, class): (usize, &String)| {
                column(&format!("mean_{class}"), &|row| self.means[row * classes.len() + at].into())
            };
            columns.extend(classes.iter().enumerate().map(mean));
        }
        NamedSheet { name: "predictions", columns }
    }
}

/// A name such as -1 is written as the number that it is, and not guarded as text.
fn as_cell(name: &str) -> Value {
    name.parse::<serde_json::Number>()
        .ok()
        .filter(|number| number.to_string() == name)
        .map_or(name.into(), Value::Number)
}
