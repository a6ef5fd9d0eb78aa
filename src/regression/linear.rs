//! Ridge regression at every penalty from one decomposition.
//!
//! With an intercept and centred inputs, for which XXᵀ = U S Uᵀ, the fit is Hy with H = 11ᵀ/m + U S (S + mλ)⁻¹ Uᵀ. Leaving
//! out a row turns its residual rᵢ into rᵢ/(1 − Hᵢᵢ). See Hastie, Tibshirani and Friedman, *The Elements of Statistical
//! Learning*, 7.10. A point that stands for c equal rows is one row, with its inputs and its label multiplied by √c.

use std::ops::Range;

use faer::{Mat, MatRef};

use super::targets::{Guess, Targets};
use crate::compute::ridge::solver::intercepts;
use crate::error::{Error, Result};
use crate::math::linalg::{dot, eigen, gram, product};
use crate::stats::Tally;

/// The penalties that are tried, as powers of two times the inputs' mean squared length.
const EXPONENTS: std::ops::RangeInclusive<i32> = -44..=10;
/// Eigenvalues below this share of the largest are rounding, and so is this much of a row outside U.
const NULL_BELOW: f64 = 1e-12;
const INSIDE_BELOW: f64 = 1e-8;

pub struct Decomposed {
    intercept: bool,
    /// The root of each point's count, and the sum of the counts.
    roots: Vec<f64>,
    rows: f64,
    inputs: Mat<f64>,
    means: Vec<f64>,
    vectors: Mat<f64>,
    values: Vec<f64>,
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
    /// Of rows that each count once.
    pub fn of_singles(inputs: MatRef<'_, f32>, intercept: bool) -> Result<Self> {
        let wide = Mat::from_fn(inputs.nrows(), inputs.ncols(), |i, j| inputs[(i, j)].into());
        Self::new(wide, &vec![1.0; inputs.nrows()], intercept)
    }

    pub fn new(inputs: Mat<f64>, counts: &[f64], intercept: bool) -> Result<Self> {
        let roots = Vec::from_iter(counts.iter().map(|count| count.sqrt()));
        let (inputs, means) = weighted(inputs, &roots, intercept);
        let is_primal = inputs.ncols() < inputs.nrows();
        let (values, vectors) = eigen(gram(if is_primal { inputs.transpose() } else { inputs.as_ref() }).as_ref())?;
        let first = values.partition_point(|&value| value <= NULL_BELOW * values[values.len() - 1]);
        let (values, vectors) = (values[first..].to_vec(), vectors.subcols(first, values.len() - first));
        let vectors = if is_primal { other_side(inputs.as_ref(), vectors, &values) } else { vectors.to_owned() };
        let groups = (0..inputs.nrows()).map(|row| row..row + 1).collect();
        Ok(Self { intercept, roots, rows: counts.iter().sum(), inputs, means, vectors, values, groups })
    }

    /// The same, where the points come in groups of these sizes, if any are given.
    pub fn grouped(mut self, sizes: &[usize]) -> Self {
        if !sizes.is_empty() {
            let next = |end: &mut usize, size: &usize| {
                *end += size;
                Some(*end - size..*end)
            };
            self.groups = sizes.iter().scan(0, next).collect();
        }
        self
    }

    /// The inputs' mean squared length.
    pub fn trace(&self) -> f64 {
        (self.values.iter().sum::<f64>() / self.rows).max(1e-200)
    }

    /// For each column of labels, the error of leaving out each group at each penalty, less the variance within groups.
    ///
    /// A group's points all get its mean label, and it is left out along the one direction g in which they move together.
    /// Its residual is then gᵀr/(1 − gᵀHg), whatever that label is. For equal rows this is exact.
    pub fn errors(&self, labels: MatRef<'_, f64>, trace: f64) -> Vec<Vec<f64>> {
        let (groups, rank) = (self.groups.len(), self.values.len());
        let roots = Vec::from_iter(
            self.groups.iter().map(|group| &self.roots[group.clone()]).map(|roots| dot(roots, roots).sqrt()),
        );
        let along_groups = |matrix: &Mat<f64>| {
            let entry = |at: usize, j: usize| {
                self.groups[at].clone().map(|i| self.roots[i] * matrix[(i, j)]).sum::<f64>() / roots[at]
            };
            Mat::from_fn(groups, matrix.ncols(), entry)
        };
        let (vectors, labels) = (along_groups(&self.vectors), along_groups(&self.weighted(labels).0));
        let penalties: Vec<f64> = EXPONENTS.map(|exponent| self.rows * trace * 2f64.powi(exponent)).collect();
        // What the fit leaves of each component. Sums of these do not cancel, as 1 − Hᵢᵢ would.
        let left = Mat::from_fn(rank, penalties.len(), |j, at| penalties[at] / (self.values[j] + penalties[at]));
        let squares = Mat::from_fn(groups, rank, |i, j| vectors[(i, j)].powi(2));
        let (shrunk, inside) =
            (product(squares.as_ref(), left.as_ref()), product(squares.as_ref(), Mat::ones(rank, 1).as_ref()));
        let outside = |i: usize| {
            let leverage = f64::from(self.intercept) * roots[i].powi(2) / self.rows + inside[(i, 0)];
            Some(1.0 - leverage).filter(|&share| share > INSIDE_BELOW)
        };
        let components = product(vectors.transpose(), labels.as_ref());
        let beyond = &labels - product(vectors.as_ref(), components.as_ref());
        let shares: Vec<Option<f64>> = (0..groups).map(outside).collect();
        let factors =
            Mat::from_fn(groups, penalties.len(), |i, at| (shares[i].unwrap_or(0.0) + shrunk[(i, at)]).recip());
        let of_column = |column: usize| {
            let residuals = product(vectors.as_ref(), (components.col(column).as_diagonal() * &left).as_ref());
            let beyond: Vec<f64> = (0..groups).map(|i| shares[i].map_or(0.0, |_| beyond[(i, column)])).collect();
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
        let mut errors = Vec::new();
        self.errors(labels, self.trace()).iter().for_each(|of_column| errors.merge(of_column));
        (best_penalty(&errors, self.trace()), errors.into_iter().fold(f64::INFINITY, f64::min))
    }

    fn weighted(&self, labels: MatRef<'_, f64>) -> (Mat<f64>, Vec<f64>) {
        weighted(labels.to_owned(), &self.roots, self.intercept)
    }

    /// The readouts and the intercepts.
    pub fn fit(&self, labels: MatRef<'_, f64>, lambda: f64) -> (Mat<f64>, Vec<f64>) {
        let (labels, label_means) = self.weighted(labels);
        let components = product(self.vectors.transpose(), labels.as_ref());
        let divided = Mat::from_fn(components.nrows(), components.ncols(), |j, at| {
            components[(j, at)] / (self.values[j] + self.rows * lambda)
        });
        let readouts = product(self.inputs.transpose(), product(self.vectors.as_ref(), divided.as_ref()).as_ref());
        let intercepts = intercepts(&label_means, &self.means, &readouts);
        (readouts, intercepts)
    }

    /// Each fold's predictions from the others, with an intercept. The precision of the weighted labels is I − H.
    pub fn left_out(&self, targets: &Targets, lambda: f64) -> Result<Guess> {
        let (labels, penalty) = (self.weighted(targets.means.as_ref()).0, self.rows * lambda);
        // Where U and the intercept span every point, the rest of I − H is rounding.
        let rest = f64::from(self.values.len() + 1 < targets.len());
        let kept = Vec::from_iter(self.values.iter().map(|value| penalty / (value + penalty) - rest));
        let (components, mut guess) = (product(self.vectors.transpose(), labels.as_ref()), Guess::default());
        for fold in &targets.folds {
            let (vectors, roots) = (self.vectors.subrows(fold.start, fold.len()), &self.roots[fold.clone()]);
            let scaled = Mat::from_fn(fold.len(), kept.len(), |i, j| vectors[(i, j)] * kept[j]);
            let (inner, pulled) =
                (product(scaled.as_ref(), vectors.transpose()), product(scaled.as_ref(), components.as_ref()));
            let precision = Mat::from_fn(fold.len(), fold.len(), |i, j| {
                let others = f64::from(i == j) * (1.0 + NULL_BELOW) - roots[i] * roots[j] / self.rows;
                roots[i] * roots[j] * (inner[(i, j)] + rest * others)
            });
            let pulls = Mat::from_fn(fold.len(), labels.ncols(), |i, at| {
                roots[i] * (pulled[(i, at)] + rest * labels[(fold.start + i, at)])
            });
            let of_fold = targets.left_out(fold, precision.as_ref(), pulls.as_ref(), |_| 1.0);
            guess.extend(of_fold.ok_or_else(|| Error::Numerical("plain ridge has no solution".into()))?);
        }
        Ok(guess)
    }

    /// What predicts new points, which come as rows. A new label's variance is 1 + 1/m + xᵀ(XᵀX + mλ)⁻¹x.
    pub fn predictor(&self, labels: MatRef<'_, f64>, lambda: f64) -> impl Fn(MatRef<'_, f64>) -> Guess + use<'_> {
        let ((readouts, intercepts), penalty) = (self.fit(labels, lambda), self.rows * lambda);
        let axes = other_side(self.inputs.transpose(), self.vectors.as_ref(), &self.values);
        move |points| {
            let centred = Mat::from_fn(points.ncols(), points.nrows(), |j, point| points[(point, j)] - self.means[j]);
            let (fits, scores) =
                (product(readouts.transpose(), points.transpose()), product(axes.transpose(), centred.as_ref()));
            let means =
                |point: usize| fits.col_as_slice(point).iter().zip(&intercepts).map(|(fit, intercept)| fit + intercept);
            let variance = |point: usize| {
                let (whole, scores) = (centred.col_as_slice(point), scores.col_as_slice(point));
                let along: f64 =
                    scores.iter().zip(&self.values).map(|(score, value)| score * score / (value + penalty)).sum();
                1.0 + self.rows.recip() + along + (dot(whole, whole) - dot(scores, scores)).max(0.0) / penalty
            };
            Guess {
                means: (0..points.nrows()).flat_map(means).collect(),
                variances: (0..points.nrows()).map(variance).collect(),
            }
        }
    }
}

/// With an intercept each column less its mean, and then each row times its root; and those means.
fn weighted(mut matrix: Mat<f64>, roots: &[f64], intercept: bool) -> (Mat<f64>, Vec<f64>) {
    let (rows, columns) = (dot(roots, roots), matrix.ncols());
    let centre = |j: usize| {
        let column = matrix.col_as_slice_mut(j);
        let sum: f64 = column.iter().zip(roots).filter(|_| intercept).map(|(value, root)| value * root * root).sum();
        column.iter_mut().zip(roots).for_each(|(value, root)| *value = (*value - sum / rows) * root);
        sum / rows
    };
    let means = (0..columns).map(centre).collect();
    (matrix, means)
}

/// A matrix's left singular vectors, from its right ones and the squares of its singular values.
fn other_side(matrix: MatRef<'_, f64>, vectors: MatRef<'_, f64>, values: &[f64]) -> Mat<f64> {
    product(matrix, Mat::from_fn(vectors.nrows(), values.len(), |i, j| vectors[(i, j)] / values[j].sqrt()).as_ref())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::matrix::Matrix;
    use crate::compute::ridge::solver::Solver;
    use crate::testing::{assert_close, scattered};

    #[test]
    fn a_fold_is_predicted_as_a_new_fit_to_the_other_points_would() {
        for columns in [3, 20] {
            let inputs =
                |points: &[usize]| Mat::from_fn(points.len(), columns, |at, j| f64::from(scattered(0, points[at], j)));
            let targets = |points: &[usize], folds| {
                let means =
                    Mat::from_fn(points.len(), 2, |at, output| 3.0 + f64::from(scattered(1, points[at], output)));
                Targets::new(points.iter().map(|point| (1 + point % 3) as f64).collect(), means, folds)
            };
            let points = Vec::from_iter(0..12);
            let all = targets(&points, vec![0..1, 1..5, 5..12]);
            let found =
                Decomposed::new(inputs(&points), &all.counts, true).unwrap().left_out(&all, 0.3 / 24.0).unwrap();
            for fold in &all.folds {
                let (own, rest): (Vec<usize>, Vec<usize>) = points.iter().partition(|point| fold.contains(point));
                let kept = targets(&rest, Vec::new());
                let again = Decomposed::new(inputs(&rest), &kept.counts, true).unwrap();
                let expected = again.predictor(kept.means.as_ref(), 0.3 / again.rows)(inputs(&own).as_ref());
                let ours = found.means[2 * fold.start..2 * fold.end].iter().chain(&found.variances[fold.clone()]);
                ours.zip(expected.means.iter().chain(&expected.variances))
                    .for_each(|(a, b)| assert_close(*a, *b, 1e-9, (columns, fold)));
            }
        }
    }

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
            let decomposed = Decomposed::of_singles(inputs(&all).item(0), intercept).unwrap().grouped(&sizes);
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
