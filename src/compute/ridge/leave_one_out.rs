//! Ridge regression at every penalty from one decomposition.
//!
//! With an intercept and centred inputs, for which XXᵀ = U S Uᵀ, a row's leverage is hᵢ = 1/m + Σⱼ Uᵢⱼ² sⱼ/(sⱼ + mλ), and leaving it out turns
//! its residual rᵢ into rᵢ/(1 − hᵢ). See Hastie, Tibshirani and Friedman, *The Elements of Statistical Learning*, 7.10.
//! c equal rows are left out together, which turns their mean residual r into r/(1 − c hᵢ).

use std::ops::Range;

use faer::{Mat, MatRef};

use super::solver::{centred_if, intercepts};
use crate::error::Result;
use crate::math::linalg::{eigen, gram, product};
use crate::stats::Tally;

/// The penalties that are tried, as powers of two times the inputs' mean squared length.
const EXPONENTS: std::ops::RangeInclusive<i32> = -44..=10;
/// Eigenvalues below this share of the largest are rounding, and so is this much of a row outside U.
const NULL_BELOW: f64 = 1e-12;
const INSIDE_BELOW: f64 = 1e-8;

pub struct Decomposed {
    intercept: bool,
    inputs: Mat<f64>,
    means: Vec<f64>,
    vectors: Mat<f64>,
    values: Vec<f64>,
    /// For each row, the run of equal rows that it is in.
    groups: Vec<Range<usize>>,
}

/// The λ with the least of some errors, one for each of the penalties, and of two that tie the larger.
pub fn best_penalty(errors: &[f64], trace: f64) -> f64 {
    let finite = errors.iter().zip(EXPONENTS).filter(|(error, _)| error.is_finite()).collect::<Vec<_>>();
    trace
        * 2f64.powi(
            finite
                .into_iter()
                .rev()
                .min_by(|a, b| a.0.total_cmp(b.0))
                .map_or(*EXPONENTS.end(), |(_, exponent)| exponent),
        )
}

impl Decomposed {
    pub fn new(inputs: MatRef<'_, f32>, intercept: bool) -> Result<Self> {
        let (inputs, means) =
            centred_if(intercept, Mat::from_fn(inputs.nrows(), inputs.ncols(), |i, j| inputs[(i, j)].into()).as_ref());
        let is_primal = inputs.ncols() < inputs.nrows();
        let (values, vectors) = eigen(gram(if is_primal { inputs.transpose() } else { inputs.as_ref() }).as_ref())?;
        let first = values.partition_point(|&value| value <= NULL_BELOW * values[values.len() - 1]);
        let (values, vectors) = (values[first..].to_vec(), vectors.subcols(first, values.len() - first));
        let vectors = match is_primal {
            true => product(
                inputs.as_ref(),
                Mat::from_fn(vectors.nrows(), values.len(), |i, j| vectors[(i, j)] / values[j].sqrt()).as_ref(),
            ),
            false => vectors.to_owned(),
        };
        let groups = (0..inputs.nrows()).map(|row| row..row + 1).collect();
        Ok(Self { intercept, inputs, means, vectors, values, groups })
    }

    /// The same, where the rows come in runs of equal ones, of these sizes.
    pub fn grouped(mut self, sizes: &[usize]) -> Self {
        let mut first = 0;
        for size in sizes {
            self.groups[first..first + size].fill(first..first + size);
            first += size;
        }
        self
    }

    /// For each column of labels, the leave-one-out error at each penalty, less the variance among equal rows.
    pub fn errors(&self, labels: MatRef<'_, f64>, trace: f64) -> Vec<Vec<f64>> {
        let (vectors, rows, rank) = (self.vectors.as_ref(), self.vectors.nrows(), self.values.len());
        let penalties: Vec<f64> = EXPONENTS.map(|exponent| rows as f64 * trace * 2f64.powi(exponent)).collect();
        // What the fit leaves of each component. Sums of these do not cancel, as 1 − hᵢ would.
        let left = Mat::from_fn(rank, penalties.len(), |j, at| penalties[at] / (self.values[j] + penalties[at]));
        let squares = Mat::from_fn(rows, rank, |i, j| vectors[(i, j)].powi(2));
        let (shrunk, inside) =
            (product(squares.as_ref(), left.as_ref()), product(squares.as_ref(), Mat::ones(rank, 1).as_ref()));
        let copies = |i: usize| self.groups[i].len() as f64;
        let outside = |i: usize| {
            let leverage = f64::from(self.intercept) / rows as f64 + inside[(i, 0)];
            Some(1.0 - copies(i) * leverage).filter(|&share| share > INSIDE_BELOW)
        };
        let group_mean =
            |i: usize, column: usize| self.groups[i].clone().map(|row| labels[(row, column)]).sum::<f64>() / copies(i);
        let (labels, _) = centred_if(self.intercept, Mat::from_fn(rows, labels.ncols(), group_mean).as_ref());
        let components = product(vectors.transpose(), labels.as_ref());
        let beyond = &labels - product(vectors, components.as_ref());
        let shares: Vec<Option<f64>> = (0..rows).map(outside).collect();
        let factors = Mat::from_fn(rows, penalties.len(), |i, at| {
            (shares[i].unwrap_or(0.0) + copies(i) * shrunk[(i, at)]).recip()
        });
        let of_column = |column: usize| {
            let residuals = product(vectors, (components.col(column).as_diagonal() * &left).as_ref());
            let beyond: Vec<f64> = (0..rows).map(|i| shares[i].map_or(0.0, |_| beyond[(i, column)])).collect();
            let error = |at: usize| {
                let each = residuals.col_as_slice(at).iter().zip(&beyond).zip(factors.col_as_slice(at));
                each.map(|((residual, beyond), factor)| ((residual + beyond) * factor).powi(2)).sum()
            };
            (0..penalties.len()).map(error).collect()
        };
        (0..labels.ncols()).map(of_column).collect()
    }

    /// For all these columns of labels together, with its leave-one-out error.
    pub fn best_penalty(&self, labels: MatRef<'_, f64>) -> (f64, f64) {
        let (trace, mut errors) =
            ((self.values.iter().sum::<f64>() / self.inputs.nrows() as f64).max(1e-200), Vec::new());
        self.errors(labels, trace).iter().for_each(|of_column| errors.merge(of_column));
        (best_penalty(&errors, trace), errors.into_iter().fold(f64::INFINITY, f64::min))
    }

    /// The readouts and the intercepts.
    pub fn fit(&self, labels: MatRef<'_, f64>, lambda: f64) -> (Mat<f64>, Vec<f64>) {
        let ((labels, label_means), penalty) =
            (centred_if(self.intercept, labels), self.inputs.nrows() as f64 * lambda);
        let components = product(self.vectors.transpose(), labels.as_ref());
        let divided = Mat::from_fn(components.nrows(), components.ncols(), |j, at| {
            components[(j, at)] / (self.values[j] + penalty)
        });
        let readouts = product(self.inputs.transpose(), product(self.vectors.as_ref(), divided.as_ref()).as_ref());
        let intercepts = intercepts(&label_means, &self.means, &readouts);
        (readouts, intercepts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::matrix::Matrix;
    use crate::compute::ridge::solver::Solver;
    use crate::testing::{assert_close, scattered};

    #[test]
    fn the_errors_are_those_of_leaving_each_group_of_equal_rows_out() {
        let shapes = [(12, 4, true), (7, 20, true), (12, 4, false), (7, 20, false)];
        for ((points, columns, intercept), most_copies) in shapes.into_iter().flat_map(|shape| [(shape, 1), (shape, 3)])
        {
            let sizes: Vec<usize> = (0..points).map(|point| 1 + point % most_copies).collect();
            let point_of: Vec<usize> = (0..points).flat_map(|point| vec![point; sizes[point]]).collect();
            let input = |row: usize, j: usize| scattered(0, point_of[row], j);
            let inputs = |kept: &[usize]| {
                Matrix::from_rows(
                    &Vec::from_iter(kept.iter().flat_map(|&i| (0..columns).map(move |j| input(i, j)))),
                    columns,
                )
            };
            let labels =
                |kept: &[usize]| Mat::from_fn(kept.len(), 1, |at, _| 3.0 + f64::from(scattered(1, kept[at], 0)));
            let all: Vec<usize> = (0..point_of.len()).collect();
            let decomposed = Decomposed::new(inputs(&all).item(0), intercept).unwrap().grouped(&sizes);
            let found = decomposed.errors(labels(&all).as_ref(), 1.0).remove(0);
            for (found, exponent) in found.into_iter().zip(EXPONENTS).skip(24).step_by(6) {
                let left_out = |point: usize| {
                    let (own, rest): (Vec<usize>, Vec<usize>) = all.iter().partition(|&&row| point_of[row] == point);
                    let lambda = 2f64.powi(exponent) * all.len() as f64 / rest.len() as f64;
                    let fit = Solver::new(&inputs(&rest), rest.len(), columns, intercept)
                        .fit_in_f64(lambda, labels(&rest).as_ref())
                        .unwrap();
                    let predicted: f64 = (0..columns).map(|j| f64::from(input(own[0], j)) * fit.readouts[(j, 0)]).sum();
                    own.len() as f64 * (labels(&own).sum() / own.len() as f64 - predicted - fit.intercepts[0]).powi(2)
                };
                assert_close(found / (0..points).map(left_out).sum::<f64>(), 1.0, 1e-5, (points, exponent));
            }
        }
    }
}
