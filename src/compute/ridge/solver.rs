//! The ridge fit on the host, in primal or dual form, whichever is smaller.
//!
//! The Gram matrix is formed in f32 and factored in f64. One step of iterative
//! refinement follows, whose size shows whether f32 was fine enough; if not, all is redone in f64.

use std::cell::OnceCell;

use faer::{Mat, MatRef, Scale};

use crate::compute::matrix::Matrix;
use crate::error::Result;
use crate::math::linalg::{Cholesky, dot, eigen, gram, product};

/// A refinement this large, relatively, leaves an error near its square.
const COARSE_ABOVE: f64 = 3e-3;
/// Eigenvalues below this share of the largest are taken for the rounding of f32 features.
const NULL_BELOW: f64 = 1e-12;

/// Whether λ is too small to lift the null space of k features with this mean square.
pub fn is_nearly_singular(lambda: f64, k: usize, mean_square: f64) -> bool {
    lambda <= 10.0 * NULL_BELOW * k as f64 * mean_square
}

/// A matrix times some columns, in f32.
pub fn times(matrix: &Matrix, columns: MatRef<'_, f64>) -> Mat<f64> {
    let size = columns.norm_max().max(f64::MIN_POSITIVE);
    let values: Vec<f32> =
        columns.col_iter().flat_map(|column| column.iter().map(|value| (value / size) as f32)).collect();
    let out = Matrix::from_rows(&values, columns.nrows()).times(&matrix.transposed()).values();
    Mat::from_fn(matrix.rows, columns.ncols(), |row, column| size * f64::from(out[column * matrix.rows + row]))
}

/// Each column less its mean, and those means.
pub fn centred(matrix: MatRef<'_, f64>) -> (Mat<f64>, Vec<f64>) {
    let means: Vec<f64> = matrix.col_iter().map(|column| column.sum() / matrix.nrows() as f64).collect();
    (Mat::from_fn(matrix.nrows(), matrix.ncols(), |i, j| matrix[(i, j)] - means[j]), means)
}

/// Without an intercept, the matrix itself and zeros.
pub fn centred_if(intercept: bool, matrix: MatRef<'_, f64>) -> (Mat<f64>, Vec<f64>) {
    if intercept { centred(matrix) } else { (matrix.to_owned(), vec![0.0; matrix.ncols()]) }
}

/// What a fit to centred features and labels leaves to its intercepts.
pub fn intercepts(label_means: &[f64], feature_means: &[f64], readouts: &Mat<f64>) -> Vec<f64> {
    label_means.iter().enumerate().map(|(at, mean)| mean - dot(feature_means, readouts.col_as_slice(at))).collect()
}

/// The labels less the predictions, from the leading features.
pub fn residuals(features: &Matrix, labels: MatRef<'_, f64>, readouts: &Mat<f64>, intercepts: &[f64]) -> Mat<f64> {
    let predictions = times(&features.corner(features.rows, readouts.nrows()), readouts.as_ref());
    Mat::from_fn(labels.nrows(), labels.ncols(), |row, at| labels[(row, at)] - intercepts[at] - predictions[(row, at)])
}

pub enum Inverse {
    Cholesky(Cholesky),
    /// Eigenvectors, and what each is multiplied by.
    Spectral(Mat<f64>, Vec<f64>),
}

impl Inverse {
    /// Of a Gram matrix plus a penalty.
    pub fn of_gram(gram: MatRef<'_, f64>, penalty: f64) -> Result<Self> {
        let is_regular = penalty > 10.0 * NULL_BELOW * gram.diagonal().column_vector().sum();
        let factor = is_regular.then(|| Cholesky::new(gram.nrows(), penalty, |i, j| gram[(i, j)])).flatten();
        if let Some(factor) = factor {
            return Ok(Self::Cholesky(factor));
        }
        // Dropping the null space gives the minimum-norm solution.
        let (values, vectors) = eigen(gram)?;
        let null = NULL_BELOW * values[values.len() - 1];
        Ok(Self::Spectral(
            vectors,
            values.into_iter().map(|value| if value > null { (value + penalty).recip() } else { 0.0 }).collect(),
        ))
    }

    pub fn apply(&self, columns: MatRef<'_, f64>) -> Mat<f64> {
        match self {
            Self::Cholesky(factor) => factor.solve(columns),
            Self::Spectral(vectors, factors) => {
                let rotated = product(vectors.transpose(), columns);
                product(
                    vectors.as_ref(),
                    Mat::from_fn(rotated.nrows(), rotated.ncols(), |i, j| factors[i] * rotated[(i, j)]).as_ref(),
                )
            }
        }
    }
}

/// One column for each column of labels.
pub struct Fit {
    /// All 0 without an intercept.
    pub intercepts: Vec<f64>,
    pub readouts: Mat<f64>,
    pub residuals: Mat<f64>,
    pub in_f64: bool,
    inverse: Inverse,
    /// mλ.
    penalty: f64,
}

/// The leading m × k corner of a feature matrix R, with its Gram matrix.
pub struct Solver {
    features: Matrix,
    /// With an intercept, the means that have been taken from the features.
    means: Option<Vec<f64>>,
    gram: Vec<f32>,
    /// R and its Gram matrix in f64, once they are needed.
    wide: OnceCell<(Mat<f64>, Mat<f64>)>,
}

impl Solver {
    pub fn new(all: &Matrix, m: usize, k: usize, intercept: bool) -> Self {
        let (mut features, mut means) = (all.corner(m, k), None);
        if intercept {
            let (mut values, mut found) = (features.values(), vec![0.0; k]);
            values
                .chunks_exact(k)
                .for_each(|row| found.iter_mut().zip(row).for_each(|(sum, &value)| *sum += f64::from(value)));
            found.iter_mut().for_each(|sum| *sum /= m as f64);
            values.chunks_exact_mut(k).for_each(|row| {
                row.iter_mut().zip(&found).for_each(|(value, mean)| *value = (f64::from(*value) - mean) as f32)
            });
            (features, means) = (Matrix::from_rows(&values, k), Some(found));
        }
        let gram = if k <= m { features.transposed().gram() } else { features.gram() };
        Self { features, means, gram: gram.values(), wide: OnceCell::new() }
    }

    /// The mean square of the features.
    pub fn mean_square(&self) -> f64 {
        let (m, k) = (self.features.rows, self.features.columns);
        self.gram.iter().step_by(m.min(k) + 1).map(|&entry| f64::from(entry)).sum::<f64>() / (m * k) as f64
    }

    fn is_primal(&self) -> bool {
        self.features.columns <= self.features.rows
    }

    /// R or Rᵀ times some columns.
    pub fn apply(&self, transposed: bool, in_f64: bool, columns: MatRef<'_, f64>) -> Mat<f64> {
        match self.wide.get().filter(|_| in_f64) {
            Some((features, _)) => product(if transposed { features.transpose() } else { features.as_ref() }, columns),
            None if transposed => times(&self.features.transposed(), columns),
            None => times(&self.features, columns),
        }
    }

    /// The factor of a Gram matrix plus mλ, unless that is nearly singular.
    fn factor(&self, lambda: f64, gram: impl Fn(usize, usize) -> f64) -> Option<Cholesky> {
        let (m, k) = (self.features.rows, self.features.columns);
        let regular = !is_nearly_singular(lambda, k, self.mean_square());
        regular.then(|| Cholesky::new(m.min(k), m as f64 * lambda, gram)).flatten()
    }

    pub fn fit(&self, lambda: f64, labels: MatRef<'_, f64>) -> Result<Fit> {
        let (side, penalty) = (self.gram.len().isqrt(), self.features.rows as f64 * lambda);
        if let Some(factor) = self.factor(lambda, |i, j| self.gram[i * side + j].into()) {
            let (fit, correction) = self.refine(Inverse::Cholesky(factor), penalty, labels, false);
            if correction <= COARSE_ABOVE {
                return Ok(fit);
            }
        }
        self.fit_in_f64(lambda, labels)
    }

    pub fn fit_in_f64(&self, lambda: f64, labels: MatRef<'_, f64>) -> Result<Fit> {
        let (_, gram) = self.wide.get_or_init(|| {
            let narrow = self.features.item(0);
            let features = Mat::from_fn(narrow.nrows(), narrow.ncols(), |i, j| f64::from(narrow[(i, j)]));
            let gram = gram(if self.is_primal() { features.transpose() } else { features.as_ref() });
            (features, gram)
        });
        let penalty = self.features.rows as f64 * lambda;
        Ok(self.refine(Inverse::of_gram(gram.as_ref(), penalty)?, penalty, labels, true).0)
    }

    /// The refined fit, and the relative size of the refinement.
    fn refine(&self, inverse: Inverse, penalty: f64, labels: MatRef<'_, f64>, in_f64: bool) -> (Fit, f64) {
        let (labels, label_means) = centred_if(self.means.is_some(), labels);
        let labels = labels.as_ref();
        let forward = |columns: &Mat<f64>| self.apply(false, in_f64, columns.as_ref());
        let back = |columns: MatRef<'_, f64>| self.apply(true, in_f64, columns);
        let readouts_of =
            |solution: &Mat<f64>| if self.is_primal() { solution.clone() } else { back(solution.as_ref()) };
        let right_side =
            |residuals: MatRef<'_, f64>| if self.is_primal() { back(residuals) } else { residuals.to_owned() };
        let first = inverse.apply(right_side(labels).as_ref());
        let missed = right_side((labels - forward(&readouts_of(&first))).as_ref()) - Scale(penalty) * &first;
        let correction = inverse.apply(missed.as_ref());
        let size = correction.norm_l2() / first.norm_l2().max(f64::MIN_POSITIVE);
        let solution = first + correction;
        let readouts = readouts_of(&solution);
        // The dual residual is mλ times the solution, which has no cancellation in it.
        let residuals =
            if self.is_primal() || in_f64 { labels - forward(&readouts) } else { Scale(penalty) * &solution };
        let intercepts = intercepts(&label_means, self.means.as_deref().unwrap_or_default(), &readouts);
        (Fit { intercepts, readouts, residuals, in_f64, inverse, penalty }, size)
    }

    /// (RᵀR + mλ)⁻¹ times some columns.
    pub fn solve(&self, fit: &Fit, columns: MatRef<'_, f64>) -> Mat<f64> {
        if self.is_primal() {
            return fit.inverse.apply(columns);
        }
        let inner = fit.inverse.apply(self.apply(false, fit.in_f64, columns).as_ref());
        Scale(fit.penalty.recip()) * (columns - self.apply(true, fit.in_f64, inner.as_ref()))
    }
}
