//! The limiting kernel on many points.

use faer::MatRef;
use rayon::prelude::*;

use super::hermite::Series;
use super::kernel::{closed_form, summand_moment};
use crate::math::largest;
use crate::model::activation::Activation;
use crate::model::pair::Pair;

/// The error allowed in an entry, relative to the two diagonal entries.
const TOLERANCE: f64 = 1e-11;
const MOST_ORDERS: usize = 4096;

/// K for pre-activations with this covariance, row by row, and the method's name.
///
/// Without a closed form each point is expanded once, and an entry is Σ aₚ bₚ ρᵖ. Pairs so
/// nearly parallel that the series has not converged are integrated instead.
pub fn kernel_matrix(phi: &Activation, covariance: MatRef<'_, f64>) -> (Vec<f64>, &'static str) {
    let size = covariance.nrows();
    let pair = |i: usize, j: usize| Pair::from_covariance(covariance[(i, i)], covariance[(j, j)], covariance[(j, i)]);
    if let Some(formula) = closed_form(phi) {
        return (symmetric(size, |i, j| formula(pair(i, j))), "closed form");
    }
    let expand = |i: usize| {
        let closest = largest((0..size).map(|j| pair(i, j).rho.abs()).filter(|&rho| rho < 1.0));
        Series::new(phi, covariance[(i, i)].sqrt(), orders_needed(closest.max(0.0)).min(MOST_ORDERS))
    };
    let series: Vec<Series> = (0..size).into_par_iter().map(expand).collect();
    let entry = |i: usize, j: usize| match pair(i, j) {
        _ if i == j => series[i].energy,
        pair => sum_series(&series[i], &series[j], pair.rho).unwrap_or_else(|| summand_moment(phi, pair, 1)),
    };
    (symmetric(size, entry), "Hermite series and quadrature")
}

fn orders_needed(rho: f64) -> usize {
    if rho.abs() < 1.0 { (TOLERANCE.ln() / rho.abs().ln()) as usize + 1 } else { usize::MAX }
}

fn sum_series(a: &Series, b: &Series, rho: f64) -> Option<f64> {
    let shorter = if a.coefficients.len() <= b.coefficients.len() { a } else { b };
    let (needed, orders) = (orders_needed(rho), shorter.coefficients.len());
    let converged = needed <= orders || shorter.complete || {
        let left = (a.residual(orders) / a.energy * b.residual(orders) / b.energy).max(1e-14).sqrt();
        left * rho.abs().powi(orders as i32) <= TOLERANCE
    };
    let terms = a.coefficients[..orders.min(needed)].iter().zip(&b.coefficients);
    converged.then(|| terms.rev().fold(0.0, |sum, (a, b)| sum * rho + a * b))
}

fn symmetric(size: usize, entry: impl Fn(usize, usize) -> f64 + Sync) -> Vec<f64> {
    let mut matrix = vec![0.0; size * size];
    matrix.par_chunks_mut(size).enumerate().for_each(|(i, row)| (0..=i).for_each(|j| row[j] = entry(i, j)));
    for i in 0..size {
        (0..i).for_each(|j| matrix[j * size + i] = matrix[i * size + j]);
    }
    matrix
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::linalg::gram;
    use crate::testing::{assert_close, reference};

    #[test]
    fn entries_match_the_reference_table() {
        for row in reference("kernels") {
            let [a, b, c, expected] = [1, 2, 3, 4].map(|column| row.number(column));
            let (matrix, _) = kernel_matrix(&row.activation(), faer::mat![[a, c], [c, b]].as_ref());
            assert_close(matrix[1], expected, 1e-10 * expected.abs().max(1.0), &row);
        }
    }

    #[test]
    fn zero_duplicate_negated_and_huge_rows_match_the_closed_forms() {
        let points = faer::mat![
            [1.0, 0.5],
            [1.0, 0.5],
            [-1.0, -0.5],
            [0.0, 0.0],
            [3000.0, 10.0],
            [2500.0, 900.0],
            [2500.0, 901.0]
        ];
        let covariance = gram(points.as_ref());
        for name in ["erf", "relu"] {
            let (exact, _) = kernel_matrix(&Activation::built_in(name), covariance.as_ref());
            let (general, _) = kernel_matrix(&Activation::built_in(&format!("{name}+0*tanh")), covariance.as_ref());
            for (at, (general, expected)) in general.iter().zip(&exact).enumerate() {
                let scale = (exact[at / 7 * 8] * exact[at % 7 * 8]).sqrt();
                assert_close(*general, *expected, 1e-10 * scale.max(1.0), (name, at));
            }
        }
    }
}
