//! The predictions row by row, as arrays and as a table.

use serde_json::{Value, json};

use super::limit::Predictions;
use crate::regression::scores::class_of;
use crate::report::{Matrix, NamedSheet};
use crate::stats::interval::Z_95;

pub const MATRICES: [&str; 3] = ["mean", "variance", "probability"];

impl Predictions {
    /// Vectors for one real output, and else a column for each output or class.
    pub fn matrices(&self) -> Vec<Matrix> {
        let (columns, sharing) = (self.coding.fitted(), self.coding.classes.len().max(1));
        let shape = Vec::from_iter([self.rows()].into_iter().chain((columns > 1).then_some(columns)));
        let variances = self.variances.iter().flat_map(|&variance| std::iter::repeat_n(variance, sharing)).collect();
        let named = MATRICES.into_iter().zip([self.means.clone(), variances, self.probabilities.clone()]);
        let filled = named.filter(|(_, values)| !values.is_empty());
        filled.map(|(name, values)| Matrix { name: name.into(), shape: shape.clone(), values }).collect()
    }

    pub fn class(&self, row: usize) -> usize {
        class_of(&self.means[row * self.coding.fitted()..][..self.coding.fitted()])
    }

    /// Of the class that is predicted.
    pub fn probability(&self, row: usize) -> f64 {
        self.probabilities[row * self.coding.fitted() + self.class(row)]
    }

    fn column(&self, name: &str, cell: impl Fn(usize) -> Value) -> (String, Vec<Value>) {
        (name.into(), (0..self.rows()).map(cell).collect())
    }

    pub fn sheet(&self) -> NamedSheet {
        let mut columns = vec![self.column("row", |row| row.into())];
        columns.extend((!self.names.is_empty()).then(|| self.column("index", |row| as_cell(&self.names[row]))));
        match self.coding.has_classes() {
            true => columns.extend(self.of_classes()),
            false => columns.extend((0..self.coding.width()).flat_map(|output| self.of_output(output))),
        }
        columns.extend(
            (!self.outside.is_empty()).then(|| self.column("outside", |row| u8::from(self.outside[row]).into())),
        );
        NamedSheet { name: "predictions", columns }
    }

    fn has_labels(&self) -> bool {
        self.labels.iter().any(Option::is_some)
    }

    /// One of several outputs has its name after each heading.
    fn of_output(&self, output: usize) -> Vec<(String, Vec<Value>)> {
        let ending = self.coding.outputs.get(output).map_or(String::new(), |name| format!("_{name}"));
        let column = |name: &str, cell: &dyn Fn(usize) -> Value| {
            self.column(&format!("{name}{ending}"), |row| cell(row * self.coding.width() + output))
        };
        let end = |at: usize, side: f64| json!(self.means[at] + side * Z_95 * self.variances[at].sqrt());
        let mut columns = Vec::from_iter(self.has_labels().then(|| column("label", &|at| json!(self.labels[at]))));
        columns.extend([
            column("mean", &|at| self.means[at].into()),
            column("variance", &|at| self.variances[at].into()),
            column("low", &|at| end(at, -1.0)),
            column("high", &|at| end(at, 1.0)),
        ]);
        columns
    }

    fn of_classes(&self) -> Vec<(String, Vec<Value>)> {
        let classes = &self.coding.classes;
        let label = |row: usize| {
            self.labels[row]
                .filter(|&class| class >= 0.0)
                .map_or(Value::Null, |class| as_cell(&classes[class as usize]))
        };
        let mut columns = Vec::from_iter(self.has_labels().then(|| self.column("label", label)));
        columns.extend([
            self.column("prediction", |row| as_cell(&classes[self.class(row)])),
            self.column("probability", |row| self.probability(row).into()),
            self.column("variance", |row| self.variances[row].into()),
        ]);
        let mean = |(at, class): (usize, &String)| {
            self.column(&format!("mean_{class}"), |row| self.means[row * classes.len() + at].into())
        };
        columns.extend(classes.iter().enumerate().map(mean));
        columns
    }
}

/// A name such as -1 is written as the number that it is, and not guarded as text.
fn as_cell(name: &str) -> Value {
    name.parse::<serde_json::Number>()
        .ok()
        .filter(|number| number.to_string() == name)
        .map_or(name.into(), Value::Number)
}
