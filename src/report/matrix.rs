//! The kernels and the predictions that a report holds.

use std::ops::Index;

use super::Report;

/// Numbers in rows and columns, such as a kernel. `matrix[[row, column]]` is one of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    /// Its files' name, without the ending.
    pub(crate) name: String,
    /// A matrix that is saved as a vector has one axis.
    pub(crate) shape: Vec<usize>,
    pub(crate) values: Vec<f64>,
}

impl Matrix {
    /// The number of rows, and of columns.
    pub fn shape(&self) -> [usize; 2] {
        [self.shape[0], self.shape.get(1).copied().unwrap_or(1)]
    }

    /// Each row in turn.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[f64]> {
        self.values.chunks(self.shape()[1].max(1))
    }

    /// All its numbers, in row order.
    pub fn values(&self) -> &[f64] {
        &self.values
    }
}

impl Index<[usize; 2]> for Matrix {
    type Output = f64;

    fn index(&self, [row, column]: [usize; 2]) -> &f64 {
        let columns = self.shape()[1];
        &self.values[row * columns..][..columns][column]
    }
}

/// What [`Predict`](crate::Predict) says of the new points. Each matrix has a row for each point, and a column for each
/// class or output.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Prediction<'a> {
    /// The predicted label.
    pub mean: &'a Matrix,
    /// A new label's variance, with its noise.
    pub variance: &'a Matrix,
    /// Each class's probability, if the labels are classes.
    pub probability: Option<&'a Matrix>,
    /// Whether each point lies outside the training rows, so that its interval may not hold.
    pub outside: Vec<bool>,
}

/// What the name of one network's own kernel ends in.
pub const EMPIRICAL: &str = "_empirical";

impl Report {
    /// The infinite network's kernels, in the order of the [results](Self::kernel_results) that have a limit.
    pub fn kernels(&self) -> Vec<&Matrix> {
        self.kernels_where(|name| !name.ends_with(EMPIRICAL))
    }

    /// The kernels of the one finite network that [`Kernel::width`](crate::Kernel::width) asks for, in the same order.
    pub fn empirical_kernels(&self) -> Vec<&Matrix> {
        self.kernels_where(|name| name.ends_with(EMPIRICAL))
    }

    fn kernels_where(&self, is_wanted: fn(&str) -> bool) -> Vec<&Matrix> {
        let matrices = self.kernel_results().map_or(&[][..], |_| &self.findings.matrices);
        matrices.iter().filter(|matrix| is_wanted(&matrix.name)).collect()
    }

    /// The predictions, if this is a report of [`Predict`](crate::Predict).
    pub fn prediction(&self) -> Option<Prediction<'_>> {
        let [mean, variance, probability] = ["mean", "variance", "probability"].map(|name| self.saved_as(name));
        Some(Prediction { mean: mean?, variance: variance?, probability, outside: self.outside() })
    }

    fn saved_as(&self, name: &str) -> Option<&Matrix> {
        self.findings.matrices.iter().find(|matrix| matrix.name == name)
    }

    /// The numbers of one of the run's `.npy` files, by its name without the ending, in row order.
    pub fn matrix(&self, name: &str) -> Option<&[f64]> {
        self.saved_as(name).map(Matrix::values)
    }

    /// The same, moved out of the report so that they need not be copied.
    pub fn take_matrix(&mut self, name: &str) -> Option<Vec<f64>> {
        let matrices = &mut self.findings.matrices;
        matrices.iter().position(|matrix| matrix.name == name).map(|at| matrices.remove(at).values)
    }
}
