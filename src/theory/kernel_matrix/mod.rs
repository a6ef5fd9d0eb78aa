//! The limiting kernel on many points.

mod patches;
mod series;

use faer::MatRef;
use rayon::prelude::*;

use super::kernel::closed_form;
use crate::error::Result;
use crate::math::largest;
use crate::model::activation::Activation;
use crate::model::pair::Pair;
use crate::watch::Watch;
use patches::Wanted;
use series::{Expansion, orders_needed};

/// The estimated error allowed in an entry, as a share of itself, or where its integrand changes
/// sign, of what cancels. It leaves a margin on the 1e-8 that is promised.
const TOLERANCE: f64 = 1e-9;
const MOST_ORDERS: usize = 4096;

/// K for pre-activations with this covariance, row by row, and the method's name. An entry that
/// cannot be found to the tolerance is NaN.
///
/// Without a closed form, the Hermite series gives what it can. The rest are nearly parallel pairs,
/// and entries far below the diagonal, which are integrated.
pub fn kernel_matrix(phi: &Activation, covariance: MatRef<'_, f64>, watch: &Watch) -> Result<(Vec<f64>, &'static str)> {
    let size = covariance.nrows();
    let pair = |i: usize, j: usize| Pair::from_covariance(covariance[(i, i)], covariance[(j, j)], covariance[(j, i)]);
    if let Some(formula) = closed_form(phi) {
        return Ok((mirrored(lower_triangle(size, watch, |i, j| formula(pair(i, j)))?), "closed form"));
    }
    let phase = watch.begin("expanding each point", size);
    // Few pairs are integrated sooner than a long series is made, and many are interpolated sooner than it is summed.
    let most_orders = (25 * size).min(1_000_000 / size).clamp(64, MOST_ORDERS);
    let expand = |i: usize| {
        let closest = largest((0..size).filter(|&j| j != i).map(|j| pair(i, j).rho.abs())).max(0.0);
        phase
            .advance(1)
            .map(|()| Expansion::new(phi, covariance[(i, i)].sqrt(), orders_needed(closest).min(most_orders)))
    };
    let points = (0..size).into_par_iter().map(expand).collect::<Result<Vec<Expansion>>>()?;
    let mut matrix = lower_triangle(size, watch, |i, j| match i == j {
        true => points[i].series.energy,
        false => points[i].entry(&points[j], pair(i, j).rho).unwrap_or(f64::NAN),
    })?;
    // Rows go in bands, so that the list of what is wanted stays small beside the matrix.
    let band_rows = (1usize << 22).div_ceil(size);
    for (band, rows) in matrix.chunks_mut(size * band_rows).enumerate() {
        let first = band * band_rows;
        let open = (0..rows.len()).filter(|&at| at % size < first + at / size && rows[at].is_nan());
        let mut wanted: Vec<Wanted> = open.map(|at| Wanted::new(at, pair(first + at / size, at % size))).collect();
        let phase = watch.begin("integrating nearly parallel pairs", wanted.len());
        patches::fill(phi, &mut wanted, &phase)?;
        wanted.into_iter().for_each(|entry| rows[entry.place] = entry.value);
    }
    Ok((mirrored(matrix), "Hermite series and quadrature"))
}

fn lower_triangle(size: usize, watch: &Watch, entry: impl Fn(usize, usize) -> f64 + Sync) -> Result<Vec<f64>> {
    let (mut matrix, phase) =
        (vec![0.0; size * size], watch.begin("finding the limiting kernel", size * (size + 1) / 2));
    matrix.par_chunks_mut(size).enumerate().try_for_each(|(i, row)| {
        (0..=i).for_each(|j| row[j] = entry(i, j));
        phase.advance(i + 1)
    })?;
    Ok(matrix)
}

fn mirrored(mut matrix: Vec<f64>) -> Vec<f64> {
    let size = matrix.len().isqrt();
    for i in 0..size {
        (0..i).for_each(|j| matrix[j * size + i] = matrix[i * size + j]);
    }
    matrix
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::linalg::gram;
    use crate::testing::{assert_close, reference, scattered};

    fn kernel_matrix(phi: &Activation, covariance: MatRef<'_, f64>) -> (Vec<f64>, &'static str) {
        super::kernel_matrix(phi, covariance, &Watch::default()).unwrap()
    }

    #[test]
    fn entries_far_below_the_diagonal_keep_their_relative_accuracy() {
        let (matrix, _) =
            kernel_matrix(&Activation::built_in("exp(x)"), faer::mat![[36.0, -18.0], [-18.0, 36.0]].as_ref());
        [72.0, 18.0].into_iter().zip(matrix).for_each(|(ln, entry)| assert_close(entry.ln(), ln, 1e-9, "exp"));
        // The trapezoid rule converges at once on a smooth integrand that dies away.
        let phi = Activation::built_in("gelu(x-13.24)");
        let terms = (0..3000).map(|at| 0.01 * f64::from(at) - 5.0).map(|z| phi.eval(z).powi(2) * (-0.5 * z * z).exp());
        let expected = 0.01 * terms.sum::<f64>() / std::f64::consts::TAU.sqrt();
        assert_close(expected, 3.506e-27, 1e-30, "the known value");
        assert_close(kernel_matrix(&phi, faer::mat![[1.0]].as_ref()).0[0] / expected, 1.0, 1e-9, "gelu");
    }

    #[test]
    fn an_entry_whose_quadrature_fails_is_nan() {
        // At this scale, 1 − cos x has four digits.
        let (matrix, _) =
            kernel_matrix(&Activation::built_in("1-cos(x)"), faer::mat![[1e-12, 5e-13], [5e-13, 1e-12]].as_ref());
        assert!(matrix.iter().all(|entry| entry.is_nan()), "{matrix:?}");
    }

    #[test]
    fn many_nearly_parallel_points_match_the_closed_forms() {
        // Of one length, of lengths within a tenth, and opposed in two bundles.
        for (count, scale, spread, flip) in [(150, 9.0, 0.0, 1.0), (250, 20.0, 0.1, 1.0), (100, 1.0, 0.0, -1.0)] {
            let points = faer::Mat::from_fn(count, 2, |row, axis| {
                let (angle, length) =
                    (0.06 * f64::from(scattered(0, row, 0)), scale * (1.0 + spread * f64::from(scattered(1, row, 0))));
                length * [angle.cos(), angle.sin()][axis] * if row % 2 == 0 { 1.0 } else { flip }
            });
            let covariance = gram(points.as_ref());
            for name in ["erf", "relu"] {
                let (exact, _) = kernel_matrix(&Activation::built_in(name), covariance.as_ref());
                let (general, _) =
                    kernel_matrix(&Activation::built_in(&format!("{name}+0*sigmoid")), covariance.as_ref());
                for (at, (general, exact)) in general.into_iter().zip(exact).enumerate() {
                    assert_close(general, exact, 1e-8 * exact.abs(), (name, count, at));
                }
            }
        }
    }

    #[test]
    fn points_along_a_line_match_pairwise_quadrature() {
        // Their lengths run from 2 to 47, and they are nearly parallel or nearly opposed.
        let along = |row: usize| (2.0 + 0.15 * row as f64) * [1.0, -1.0][row % 2];
        let covariance = gram(faer::Mat::from_fn(300, 2, |row, axis| [along(row), 0.05][axis]).as_ref());
        for phi in ["softplus", "max(min(x,1),-1)"].map(Activation::built_in) {
            let (matrix, _) = kernel_matrix(&phi, covariance.as_ref());
            for (i, j) in (0..300).map(|i| (i, (i * i * 7 + 11) % 300)) {
                let pair = Pair::from_covariance(covariance[(i, i)], covariance[(j, j)], covariance[(i, j)]);
                let expected = crate::theory::kernel::kernel(&phi, pair);
                assert_close(matrix[300 * i + j], expected, 2.0 * TOLERANCE * expected.abs(), (&phi, pair));
            }
        }
    }

    #[test]
    fn a_series_that_looks_exhausted_is_not_trusted_beside_a_long_one() {
        let (phi, pair) = (Activation::built_in("softplus"), Pair { std: [5.15, 30.35], rho: -0.9999355 });
        let [short, long] = pair.std.map(|std| Expansion::new(&phi, std, 500));
        assert!(short.series.residual(500) == 0.0 && short.entry(&long, pair.rho).is_none());
    }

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
