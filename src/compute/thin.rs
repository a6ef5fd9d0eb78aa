//! The inner products of a few long rows with any others, on the host. A general product would spend longer on laying
//! them out than on the arithmetic.

use faer::Mat;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::matrix::Matrix;
use crate::math::lanes::{Floats, LANES, vectorized};

/// One side has at most this many rows, of at least this length.
const FEW_ROWS: usize = 8;
const LEAST_LEN: usize = 8 * LANES;
/// So many values of the few rows stay in cache, and are summed in f32.
const STRETCH: usize = 2048;
/// Idle cores take parts of about this many multiply-adds. The parts depend on the shapes alone.
const PART_WORK: usize = 1 << 22;

/// Whether [`products`] is the faster way for these.
pub fn suits(a: &Matrix, b: &Matrix) -> bool {
    a.rows.min(b.rows) <= FEW_ROWS && a.columns >= LEAST_LEN && a.has_whole_rows() && b.has_whole_rows()
}

/// A Bᵀ.
pub fn products(a: &Matrix, b: &Matrix) -> Mat<f64> {
    if a.rows < b.rows {
        return products(b, a).transpose().to_owned();
    }
    let part_len = (PART_WORK / (a.rows * b.rows)).max(1).next_multiple_of(STRETCH);
    let of_part = |nth: usize| {
        let (mut sums, end) = (Mat::zeros(a.rows, b.rows), a.columns.min((nth + 1) * part_len));
        for start in (nth * part_len..end).step_by(STRETCH) {
            let stretch = start..end.min(start + STRETCH);
            // A block that overhangs repeats the last row.
            let block = |all: &'_ Matrix, first: usize| [0, 1, 2, 3].map(|at| (first + at).min(all.rows - 1));
            for (i, j) in (0..a.rows).step_by(4).flat_map(|i| (0..b.rows).step_by(4).map(move |j| (i, j))) {
                let left = block(a, i).map(|row| &a.row(row)[stretch.clone()]);
                for (column, dots) in
                    (j..b.rows).zip(dots(left, block(b, j).map(|row| &b.row(row)[stretch.clone()]), b.rows - j))
                {
                    (i..a.rows).zip(dots).for_each(|(row, dot)| sums[(row, column)] += f64::from(dot));
                }
            }
        }
        sums
    };
    match a.columns.div_ceil(part_len) {
        1 => of_part(0),
        parts => (0..parts)
            .into_par_iter()
            .map(of_part)
            .collect::<Vec<_>>()
            .into_iter()
            .reduce(|sum, part| sum + part)
            .expect("there are parts"),
    }
}

/// For each of the first `wanted` on the right, its products with the four on the left.
fn dots(left: [&[f32]; 4], right: [&[f32]; 4], wanted: usize) -> [[f32; 4]; 4] {
    let mut all = [[0.0; 4]; 4];
    match wanted {
        1 => all[..1].copy_from_slice(&vectorized!(simd => block(simd, left, [right[0]]))),
        _ => {
            for first in (0..wanted.min(4)).step_by(2) {
                all[first..first + 2]
                    .copy_from_slice(&vectorized!(simd => block(simd, left, [right[first], right[first + 1]])));
            }
        }
    }
    all
}

#[inline(always)]
fn block<S: Simd, const N: usize>(simd: S, left: [&[f32]; 4], right: [&[f32]; N]) -> [[f32; 4]; N] {
    let whole = left[0].len() / LANES;
    let (lefts, rights) =
        (left.map(|row| &row.as_chunks::<LANES>().0[..whole]), right.map(|row| &row.as_chunks::<LANES>().0[..whole]));
    let mut sums = [[Floats::splat(simd, 0.0); 4]; N];
    for at in 0..whole {
        for (sums, right) in sums.iter_mut().zip(rights) {
            let right = Floats::load_array_ref(simd, &right[at]);
            for (sum, left) in sums.iter_mut().zip(lefts) {
                *sum = Floats::load_array_ref(simd, &left[at]).mul_add(right, *sum);
            }
        }
    }
    let mut dots = [[0.0; 4]; N];
    for (j, i) in (0..N).flat_map(|j| (0..4).map(move |i| (j, i))) {
        let ((low, high), rest) = (sums[j][i].split(), left[i][whole * LANES..].iter().zip(&right[j][whole * LANES..]));
        let (low, high) = (low + high).split();
        dots[j][i] = (low + high).as_slice().iter().sum::<f32>() + rest.map(|(a, b)| a * b).sum::<f32>();
    }
    dots
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, scattered};

    #[test]
    fn products_match_plain_sums_at_ragged_shapes() {
        for [rows, others, len] in [[1, 1, 128], [3, 7, 2049], [9, 2, 131], [5, 301, 9000]] {
            let of =
                |nth: usize, rows: usize| Vec::from_iter((0..rows * len).map(|at| scattered(nth, at / len, at % len)));
            let (a, b) = (of(0, rows), of(1, others));
            let found = products(&Matrix::from_rows(&a, len), &Matrix::from_rows(&b, len));
            for (i, j) in (0..rows).flat_map(|i| (0..others).map(move |j| (i, j))) {
                let exact = (0..len).map(|at| f64::from(a[i * len + at]) * f64::from(b[j * len + at])).sum();
                assert_close(found[(i, j)], exact, 1e-6 * len as f64, [rows, others, len, i, j]);
            }
        }
    }
}
