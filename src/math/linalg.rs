//! Dense linear algebra in f64, on one thread: callers spread whole trials over the cores.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::cholesky::llt::solve::solve_in_place;
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::traits::ComplexField;
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};
use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::lanes::vectorized;
use crate::error::{Error, Result};

#[inline(always)]
pub fn dot_with<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let ((a_vectors, a_rest), (b_vectors, b_rest)) = (a.as_chunks::<8>(), b[..a.len()].as_chunks::<8>());
    let mut sums = [f64x8::splat(simd, 0.0); 2];
    for (x, y) in a_vectors.iter().zip(b_vectors) {
        sums = [sums[1], f64x8::load_array_ref(simd, x).mul_add(f64x8::load_array_ref(simd, y), sums[0])];
    }
    (sums[0] + sums[1]).reduce_sum() + a_rest.iter().zip(b_rest).map(|(x, y)| x * y).sum::<f64>()
}

/// The dot product of `a` with as much of `b`.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    vectorized!(simd => dot_with(simd, a, b))
}

/// The Euclidean length, even where its square would leave f64's range.
pub fn length(values: &[f64]) -> f64 {
    faer::ColRef::from_slice(values).norm_l2()
}

pub fn product(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Mat<f64> {
    let mut out = Mat::zeros(a.nrows(), b.ncols());
    matmul(&mut out, Accum::Replace, a, b, 1.0, Par::Seq);
    out
}

/// Sets the lower triangle of `out` to that of A Aᵀ.
pub fn lower_gram<T: ComplexField>(out: MatMut<'_, T>, a: MatRef<'_, T>) {
    let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    triangular::matmul(out, lower, Accum::Replace, a, full, a.transpose(), full, T::one_impl(), Par::Seq);
}

/// A Aᵀ, in full.
pub fn gram(a: MatRef<'_, f64>) -> Mat<f64> {
    let mut lower = Mat::zeros(a.nrows(), a.nrows());
    lower_gram(lower.as_mut(), a);
    Mat::from_fn(a.nrows(), a.nrows(), |i, j| lower[(i.max(j), i.min(j))])
}

/// The eigenvalues, increasing, and eigenvectors of a symmetric matrix given by its lower half.
pub fn eigen(matrix: MatRef<'_, f64>) -> Result<(Vec<f64>, Mat<f64>)> {
    let parts = matrix
        .self_adjoint_eigen(Side::Lower)
        .map_err(|_| Error::Numerical("an eigenvalue decomposition did not converge".into()))?;
    Ok((parts.S().column_vector().iter().copied().collect(), parts.U().to_owned()))
}

/// The factor of a positive definite matrix, made in place, which saves two copies of it.
pub struct Cholesky(Mat<f64>);

impl Cholesky {
    /// Of the matrix with this lower half and `shift` added to its diagonal, if that is definite.
    pub fn new(size: usize, shift: f64, entry: impl Fn(usize, usize) -> f64) -> Option<Self> {
        let mut lower = Mat::zeros(size, size);
        for j in 0..size {
            (j..).zip(&mut lower.col_as_slice_mut(j)[j..]).for_each(|(i, place)| *place = entry(i, j));
            lower[(j, j)] += shift;
        }
        let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default()));
        let stack = MemStack::new(&mut scratch);
        cholesky_in_place(lower.as_mut(), Default::default(), Par::Seq, stack, Default::default()).ok()?;
        Some(Self(lower))
    }

    pub fn solve(&self, columns: MatRef<'_, f64>) -> Mat<f64> {
        let mut solution = columns.to_owned();
        solve_in_place(self.0.as_ref(), solution.as_mut(), Par::Seq, MemStack::new(&mut []));
        solution
    }
}

/// L with L Lᵀ equal to a positive semi-definite matrix, and as many columns as its rank.
/// Pivoting makes this Cholesky factorisation safe on singular matrices.
pub fn semidefinite_factor(matrix: MatRef<'_, f64>) -> Vec<Vec<f64>> {
    let size = matrix.nrows();
    let (mut rows, mut taken) = (vec![Vec::new(); size], vec![false; size]);
    let mut left: Vec<f64> = (0..size).map(|i| matrix[(i, i)]).collect();
    let negligible = 1e-13 * super::largest(left.iter().copied());
    while let Some(pivot) = (0..size).rev().filter(|&i| left[i] > negligible).max_by(|&i, &j| {
        // Rounded, so that the order of the pivots does not hang on the last bits.
        (left[i] as f32).total_cmp(&(left[j] as f32))
    }) {
        let (root, pivot_row) = (left[pivot].sqrt(), rows[pivot].clone());
        for (i, row) in rows.iter_mut().enumerate() {
            // Exact zeros for the rows that were pivots make the factor triangular in their order.
            let entry = if taken[i] { 0.0 } else { (matrix[(i, pivot)] - dot(row, &pivot_row)) / root };
            row.push(entry);
            left[i] -= entry * entry;
        }
        (left[pivot], taken[pivot]) = (0.0, true);
    }
    rows
}

/// The largest absolute eigenvalue of a symmetric matrix stored in full, by Lanczos iteration
/// until the residual shows nine digits.
/// `go_on` is asked before each step, and may end the search with its error.
pub fn operator_norm(matrix: &[f64], size: usize, go_on: impl Fn() -> Result<()>) -> Result<f64> {
    let length = |v: &[f64]| dot(v, v).sqrt();
    // Any start with a part along every eigenvector will do; this one has no pattern.
    let mut next: Vec<f64> =
        (1..=size as u64).map(|i| (i * i * 2_654_435_761 % 1_000_003) as f64 - 499_979.3).collect();
    let (mut diagonal, mut off_diagonal) = (Vec::new(), Vec::new());
    let mut basis: Vec<f64> = Vec::new();
    let mut stretch = length(&next);
    let mut previous = [0.0; 2];
    loop {
        go_on()?;
        let start = basis.len();
        basis.extend(next.iter().map(|x| x / stretch));
        vectorized!(simd => {
            for (entry, row) in next.iter_mut().zip(matrix.chunks_exact(size)) {
                *entry = dot_with(simd, row, &basis[start..]);
            }
            diagonal.push(dot_with(simd, &next, &basis[start..]));
            for vector in basis.chunks_exact(size).rev() {
                let overlap = dot_with(simd, &next, vector);
                next.iter_mut().zip(vector).for_each(|(x, v)| *x -= overlap * v);
            }
        });
        stretch = length(&next);
        let spanned = diagonal.len() == size || stretch <= 1e-13 * length(&diagonal).max(length(&off_diagonal));
        if spanned || !stretch.is_finite() || diagonal.len() % 4 == 0 {
            let ends = [1.0, -1.0].map(|sign| top_ritz_pair(&diagonal, &off_diagonal, sign));
            let norm = ends[0].0.max(ends[1].0);
            // An end is settled once it has converged, or has slowed and cannot catch up.
            let settled = ends.iter().zip(previous).all(|(&(value, last), before)| {
                let residual = stretch * last;
                residual <= 1e-6 * norm || (value - before <= 1e-3 * norm && value + 3.0 * residual < norm)
            });
            if spanned || settled || !stretch.is_finite() {
                return Ok(norm);
            }
            previous = ends.map(|(value, _)| value);
        }
        off_diagonal.push(stretch);
    }
}

/// The top eigenvalue of `sign` times a tridiagonal matrix, and the size of its eigenvector's
/// last entry. Laguerre's method on the characteristic polynomial descends to it from above.
fn top_ritz_pair(diagonal: &[f64], off_diagonal: &[f64], sign: f64) -> (f64, f64) {
    let n = diagonal.len() as f64;
    let size = |values: &[f64]| values.iter().fold(0.0, |most: f64, x| most.max(x.abs()));
    let bound = size(diagonal) + 2.0 * size(off_diagonal);
    let mut x = 1.001 * bound;
    'descent: for _ in 0..60 {
        // The pivots of x − T multiply to the polynomial; carry their first two derivatives.
        let (mut inverse, mut slope, mut bend) = (0.0, 0.0, 0.0);
        let (mut first, mut second) = (0.0, 0.0);
        for (i, entry) in diagonal.iter().enumerate() {
            let coupling = if i == 0 { 0.0 } else { off_diagonal[i - 1].powi(2) * inverse };
            let pivot = x - sign * entry - coupling;
            if pivot <= 0.0 {
                break 'descent;
            }
            bend = coupling * inverse * (bend - 2.0 * slope * slope * inverse);
            slope = 1.0 + coupling * inverse * slope;
            inverse = 1.0 / pivot;
            first += slope * inverse;
            second += (slope * inverse).powi(2) - bend * inverse;
        }
        let step = n / (first + ((n - 1.0) * (n * second - first * first)).max(0.0).sqrt());
        if step.is_nan() || step <= 1e-13 * bound {
            break;
        }
        // Stopping just short keeps the pivots positive.
        x -= step * (1.0 - 1e-6);
    }
    // The eigenvector is built from its last entry upward, the way in which it grows, and kept at unit length.
    let (mut newest_square, mut last_square, mut coupling) = (1.0, 1.0, 0.0);
    for (entry, beta) in diagonal[1..].iter().zip(off_diagonal).rev() {
        let ratio = beta / (x - sign * entry - coupling).max(1e-15 * bound);
        let square = newest_square + ratio * ratio;
        last_square *= ratio * ratio / square;
        newest_square /= square;
        coupling = beta * ratio;
    }
    (x, f64::sqrt(last_square))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::property_config;

    fn operator_norm(matrix: &[f64], size: usize) -> f64 {
        super::operator_norm(matrix, size, || Ok(())).unwrap()
    }

    /// Its top end converges within a few steps, and must then stay settled.
    #[test]
    fn one_large_eigenvalue_is_found_in_a_few_steps() {
        let (size, steps) = (300, std::cell::Cell::new(0));
        let matrix = Vec::from_iter(
            (0..size * size).map(|at| 1.0 - f64::from(at / size == at % size) * (at % size) as f64 * 1e-3),
        );
        let norm = super::operator_norm(&matrix, size, || {
            steps.update(|steps| steps + 1);
            Ok(())
        });
        assert!((norm.unwrap() - 299.8505).abs() < 1e-3 && steps.get() <= 12, "{steps:?}");
    }

    proptest! {
        #![proptest_config(property_config(300))]

        #[test]
        fn operator_norm_matches_a_dense_solver(
            size in 1usize..90,
            entries in prop::collection::vec(-1.0f64..1.0, 90 * 90),
            spike in -0.3f64..0.3,
            period in 1usize..120,
        ) {
            // A short period repeats rows, which makes the matrix singular.
            let entry = |i: usize, j: usize| entries[(i % period).max(j % period) * 90 + (i % period).min(j % period)] + spike;
            let values = eigen(Mat::from_fn(size, size, entry).as_ref()).unwrap().0;
            let flat: Vec<f64> = (0..size * size).map(|at| entry(at / size, at % size)).collect();
            let expected = values[size - 1].max(-values[0]);
            prop_assert!((operator_norm(&flat, size) / expected - 1.0).abs() < 1e-8);
        }
    }

    #[test]
    fn operator_norm_sees_a_negative_extreme_and_a_zero_matrix() {
        assert!((operator_norm(&[1.0, 0.0, 0.0, -3.0], 2) - 3.0).abs() < 1e-11);
        assert_eq!(operator_norm(&[0.0; 9], 3), 0.0);
    }

    #[test]
    fn a_singular_matrix_is_factored_at_its_rank() {
        let points = faer::mat![[1.0, 2.0, 0.0], [1.0, 2.0, 0.0], [0.0, 0.0, 0.0], [-1.0, -2.0, 0.0], [3.0, 1.0, 1.0]];
        let matrix = gram(points.as_ref());
        let rows = semidefinite_factor(matrix.as_ref());
        assert_eq!(rows[0].len(), 2);
        for (i, j) in (0..25).map(|at| (at / 5, at % 5)) {
            assert!((dot(&rows[i], &rows[j]) - matrix[(i, j)]).abs() < 1e-13);
        }
    }
}
