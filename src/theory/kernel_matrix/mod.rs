//! One layer's limiting kernel on a tile of many points by many points.

mod arcs;
pub mod patches;
mod price;
mod series;

use rayon::prelude::*;

use super::gaussian::kernels_beside;
use super::kernel::{closed_form, energy, require_moments};
use crate::error::Result;
use crate::math::lanes::vectorized;
use crate::math::largest;
use crate::model::{Activation, Pair, Points};
use crate::watch::Watch;
use arcs::{Arc, Others};
use patches::Wanted;
use price::Straight;
use series::{expansions, orders_needed};

/// The estimated error allowed in an entry, as a share of itself, or where its integrand changes
/// sign, of what cancels. It leaves a margin on the 1e-8 that is promised.
const TOLERANCE: f64 = 1e-9;
/// The quadratures' own tolerance.
pub const AIM: f64 = 0.3 * TOLERANCE;
const MAX_ORDERS: usize = 4096;
/// The entries that are worth a thread, where each takes a few operations.
pub const CHEAP_PIECE: usize = 1 << 15;

/// One point's pre-activation.
#[derive(Clone, Copy)]
pub struct Point {
    pub std: f64,
    /// E φ² there.
    pub energy: f64,
}

pub struct Tile<'a> {
    pub rows: &'a [Point],
    pub columns: &'a [Point],
    /// In row order.
    pub covariances: &'a [f64],
    /// Whether the rows are the columns, so that only the lower triangle is read and written.
    pub symmetric: bool,
}

/// The kernel of `rows` by `columns`, or by themselves, as one tile in row order.
pub fn one_layer(phi: &Activation, rows: &Points, columns: Option<&Points>, watch: &Watch) -> Result<Vec<f64>> {
    let (symmetric, columns) = (columns.is_none(), columns.unwrap_or(rows));
    let covariances = &rows.covariances(0..rows.stds.len(), columns, 0..columns.stds.len(), watch)?;
    let point = |&std: &f64| require_moments(phi, std).map(|()| Point { std, energy: energy(phi, std) });
    let [rows, columns] = [rows, columns].map(|points| points.stds.iter().map(point).collect::<Result<Vec<_>>>());
    let (rows, columns, mut kernel) = (&rows?, &columns?, vec![0.0; covariances.len()]);
    Tile { rows, columns, covariances, symmetric }.kernels(phi, &mut kernel, watch)?;
    for (i, j) in (0..rows.len()).filter(|_| symmetric).flat_map(|i| (0..i).map(move |j| (i, j))) {
        kernel[j * rows.len() + i] = kernel[i * rows.len() + j];
    }
    Ok(kernel)
}

/// The logarithms of the lesser standard deviation and of the greater over it, and the angle. Where φ has a kink, K has
/// a crease along equal scales, which these coordinates keep on the edge of a box.
fn position(pair: Pair) -> [f64; 3] {
    let [a, b] = pair.std.map(|std| std.max(f64::MIN_POSITIVE).ln());
    [a.min(b), (a - b).abs(), pair.rho.acos()]
}

impl Tile<'_> {
    fn pair(&self, i: usize, j: usize) -> Pair {
        Pair::from_stds([self.rows[i].std, self.columns[j].std], self.covariances[i * self.columns.len() + j])
    }

    fn row_len(&self, i: usize) -> usize {
        if self.symmetric { i + 1 } else { self.columns.len() }
    }

    /// Sets `out` to K, in row order. An entry that cannot be found to the tolerance is NaN.
    ///
    /// Without a closed form, the Hermite series gives what it can. The rest are nearly parallel pairs,
    /// and entries far below the diagonal, which are integrated.
    pub fn kernels(&self, phi: &Activation, out: &mut [f64], watch: &Watch) -> Result<()> {
        if let Some(formula) = closed_form(phi) {
            return self.fill(phi, out, watch, |_, _, pair| formula(pair));
        }
        let orders = self.orders();
        let of_rows = expansions(phi, self.rows, orders, watch)?;
        let own = (!self.symmetric).then(|| expansions(phi, self.columns, orders, watch)).transpose()?;
        let of_columns = own.as_ref().unwrap_or(&of_rows);
        let straight = Straight::new(phi);
        self.fill(phi, out, watch, |i, j, pair| {
            let closed = straight.as_ref().and_then(|straight| straight.kernel(pair, false));
            closed.or_else(|| of_rows[i].entry(&of_columns[j], pair.rho)).unwrap_or(f64::NAN)
        })?;

        let (stride, mut wanted) = (self.columns.len(), Vec::new());
        for (i, row) in out.chunks_exact(stride).enumerate() {
            let open = (0..self.row_len(i)).filter(|&j| row[j].is_nan() && !self.pair(i, j).rho.is_nan());
            wanted.extend(open.map(|j| Wanted::new(i * stride + j, position(self.pair(i, j)))));
        }
        let phase = watch.begin("integrating nearly parallel pairs", wanted.len());
        let along = |scale: f64, ratios: &[f64], angle: f64| {
            let (lesser, greater) = (scale.exp(), Vec::from_iter(ratios.iter().map(|ratio| (scale + ratio).exp())));
            let closed =
                |&greater: &f64| straight.as_ref()?.kernel(Pair { std: [lesser, greater], rho: angle.cos() }, true);
            let closed: Option<Vec<f64>> = greater.iter().map(closed).collect();
            closed.unwrap_or_else(|| kernels_beside(phi, lesser, &greater, angle.cos(), AIM))
        };
        patches::fill(&along, &mut wanted, &phase)?;
        wanted.into_iter().for_each(|entry| out[entry.place] = entry.value);
        Ok(())
    }

    /// The length of series that the closest pair needs, within what is worth making.
    fn orders(&self) -> usize {
        let closest_in_row = |i: usize| {
            let others = (0..self.row_len(i)).filter(|&j| !self.symmetric || j != i);
            largest(others.map(|j| self.pair(i, j).rho.abs()))
        };
        let closest = (0..self.rows.len()).into_par_iter().map(closest_in_row).reduce(|| 0.0, f64::max);
        // Few pairs are integrated sooner than a long series is made, and many are interpolated sooner than it is summed.
        let size = (self.rows.len() * self.columns.len()).isqrt();
        orders_needed(closest).min((25 * size).min(1_000_000 / size).clamp(64, MAX_ORDERS))
    }

    /// A point's twin gets exactly its energy, since a chaotic network would magnify any difference.
    fn fill(
        &self,
        phi: &Activation,
        out: &mut [f64],
        watch: &Watch,
        entry: impl Fn(usize, usize, Pair) -> f64 + Sync,
    ) -> Result<()> {
        let (phase, parity) = (watch.begin("finding the limiting kernel", self.rows.len()), phi.parity());
        let (arc, stds) = (Arc::of(phi), &Vec::from_iter(self.columns.iter().map(|point| point.std)));
        let factors = &Vec::from_iter(arc.iter().flat_map(|arc| stds.iter().map(|&std| arc.factor(std))));
        let rows_a_thread = if arc.is_some() { CHEAP_PIECE.div_ceil(stds.len()) } else { 1 };
        out.par_chunks_mut(stds.len()).enumerate().with_min_len(rows_a_thread).try_for_each(|(i, row)| {
            let (row, covariances) = (&mut row[..self.row_len(i)], &self.covariances[i * stds.len()..]);
            match arc {
                Some(arc) => arc.fill_row(self.rows[i].std, Others { stds, factors, covariances }, row),
                None => row.fill(f64::NAN),
            }
            // Nearly every row is whole by now, and this test vectorises.
            let open =
                if vectorized!(_ => row.iter().fold(false, |any, entry| any | entry.is_nan())) { row.len() } else { 0 };
            for (j, place) in row[..open].iter_mut().enumerate().filter(|(_, place)| place.is_nan()) {
                let (pair, energy) = (self.pair(i, j), self.rows[i].energy);
                *place = match (pair.std[0] == pair.std[1], pair.rho, parity) {
                    (true, 1.0, _) => energy,
                    (true, -1.0, Some(sign)) => sign * energy,
                    _ if self.symmetric && i == j => energy,
                    _ => entry(i, j, pair),
                };
            }
            phase.advance(1)
        })
    }
}

#[cfg(test)]
mod tests {
    use faer::MatRef;

    use super::series::Expansion;
    use super::*;
    use crate::math::linalg::gram;
    use crate::testing::{assert_close, reference, scattered};

    fn kernel_matrix(phi: &Activation, covariance: MatRef<'_, f64>) -> Vec<f64> {
        let size = covariance.nrows();
        let point = |i: usize| Point { std: covariance[(i, i)].sqrt(), energy: energy(phi, covariance[(i, i)].sqrt()) };
        let points: Vec<Point> = (0..size).map(point).collect();
        let covariances: Vec<f64> = (0..size * size).map(|at| covariance[(at / size, at % size)]).collect();
        let mut lower = vec![0.0; size * size];
        let tile = Tile { rows: &points, columns: &points, covariances: &covariances, symmetric: true };
        tile.kernels(phi, &mut lower, &Watch::default()).unwrap();
        (0..size * size).map(|at| lower[at.max(at % size * size + at / size)]).collect()
    }

    #[test]
    fn entries_far_below_the_diagonal_keep_their_relative_accuracy() {
        let matrix = kernel_matrix(&Activation::built_in("exp(x)"), faer::mat![[36.0, -18.0], [-18.0, 36.0]].as_ref());
        [72.0, 18.0].into_iter().zip(matrix).for_each(|(ln, entry)| assert_close(entry.ln(), ln, 1e-9, "exp"));
        // The trapezoid rule converges at once on a smooth integrand that dies away.
        let phi = Activation::built_in("gelu(x-13.24)");
        let terms = (0..3000).map(|at| 0.01 * f64::from(at) - 5.0).map(|z| phi.eval(z).powi(2) * (-0.5 * z * z).exp());
        let expected = 0.01 * terms.sum::<f64>() / std::f64::consts::TAU.sqrt();
        assert_close(expected, 3.506e-27, 1e-30, "the known value");
        assert_close(kernel_matrix(&phi, faer::mat![[1.0]].as_ref())[0] / expected, 1.0, 1e-9, "gelu");
    }

    #[test]
    fn an_entry_whose_quadrature_fails_is_nan() {
        // At this scale, 1 − cos x has four digits.
        let matrix =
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
                let exact = kernel_matrix(&Activation::built_in(name), covariance.as_ref());
                let general = kernel_matrix(&Activation::built_in(&format!("{name}+0*sigmoid")), covariance.as_ref());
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
            let matrix = kernel_matrix(&phi, covariance.as_ref());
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
            let matrix = kernel_matrix(&row.activation(), faer::mat![[a, c], [c, b]].as_ref());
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
            let exact = kernel_matrix(&Activation::built_in(name), covariance.as_ref());
            let general = kernel_matrix(&Activation::built_in(&format!("{name}+0*tanh")), covariance.as_ref());
            for (at, (general, expected)) in general.iter().zip(&exact).enumerate() {
                let scale = (exact[at / 7 * 8] * exact[at % 7 * 8]).sqrt();
                assert_close(*general, *expected, 1e-10 * scale.max(1.0), (name, at));
            }
        }
    }
}
