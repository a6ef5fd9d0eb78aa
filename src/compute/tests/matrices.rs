//! The GPU's linear algebra against plain f64 code, at sizes that are no multiple of any tile.

use faer::Mat;

use crate::compute::cholesky::Cholesky;
use crate::compute::columns::Reduction;
use crate::compute::counts;
use crate::compute::norm::{MAX_STEPS, Norms};
use crate::compute::product::{Finish, Product, Shaders};
use crate::compute::sizes::Sizes;
use crate::compute::stack::Stack;
use crate::math::linalg::{self, eigen, gram};
use crate::model::Activation;
use crate::testing::{assert_close, gpu, on_gpu, scattered};

fn wide(nth: usize, rows: usize, columns: usize) -> Mat<f64> {
    Mat::from_fn(rows, columns, |row, column| scattered(nth, row, column).into())
}

#[test]
fn every_form_of_product_matches_f64() {
    let Some(gpu) = gpu() else { return };
    let tanh = Shaders::new(Some(Activation::built_in("tanh").expr()));
    for [inner, rows, columns] in
        [[1, 1, 1], [17, 65, 63], [2100, 70, 70], [131, 131, 131], [3, 301, 2], [8300, 2, 2], [77, 9, 13]]
    {
        let b_entry =
            |row: usize, column: usize| if inner == columns && row > column { 0.0 } else { scattered(2, row, column) };
        let base_entry = |row: usize, column: usize| scattered(3, row.max(column), row.min(column));
        let (fetched, readings) = on_gpu(&gpu, |recorder| {
            let a = Stack::upload(recorder, [2, inner, rows], scattered)?;
            let b = Stack::upload(recorder, [1, inner, columns], |_, row, column| b_entry(row, column))?;
            let base = Stack::upload(recorder, [1, rows, rows.max(columns)], |_, row, column| base_entry(row, column))?;
            let (base, square) = (base.corner(rows, columns), base.corner(rows, rows));
            let scalings = Stack::upload(recorder, [1, 2, columns], |_, row, column| scattered(4, row, column))?;
            let product = Product::new(&a, &b).triangular(inner == columns);
            let forms =
                [Finish::Keep, Finish::TakeFrom(&base), Finish::Add(-2.0, &base), Finish::Activate(&tanh, &scalings)];
            let forms = forms
                .map(|finish| product.finish(finish))
                .into_iter()
                .chain([Product::gram(&a).finish(Finish::Centre(&square))]);
            forms.map(|product| product.record(recorder)?.fetch(recorder)).collect::<crate::Result<Vec<_>>>()
        });
        for nth in 0..2 {
            let (a, b) =
                (wide(nth, inner, rows), Mat::from_fn(inner, columns, |row, column| b_entry(row, column).into()));
            let (plain, square) = (linalg::product(a.transpose(), b.as_ref()), gram(a.transpose()));
            let tolerance = 2e-7 * (inner as f64 + 10.0);
            for (i, j) in (0..rows).flat_map(|i| (0..columns).map(move |j| (i, j))) {
                let (sum, base, [gain, scale]) =
                    (plain[(i, j)], f64::from(base_entry(i, j)), [0, 1].map(|row| f64::from(scattered(4, row, j))));
                for (fetched, expected) in
                    fetched.iter().zip([sum, base - sum, sum - 2.0 * base, scale * (gain * sum).tanh()])
                {
                    assert_close(
                        fetched.entry(&readings, nth, i, j),
                        expected,
                        tolerance,
                        (inner, rows, columns, i, j),
                    );
                }
            }
            for (i, j) in (0..rows).flat_map(|i| (0..rows).map(move |j| (i, j))) {
                let (found, centre) =
                    (fetched[4].entry(&readings, nth, i, j), inner as f64 * f64::from(base_entry(i, j)));
                assert_close(found, square[(i, j)] - centre, tolerance, (inner, rows, i, j));
                assert_eq!(found, fetched[4].entry(&readings, nth, j, i));
            }
        }
    }
}

#[test]
fn a_product_reads_either_layout_scales_its_columns_and_shares_long_sums() {
    let Some(gpu) = gpu() else { return };
    for [inner, rows, columns] in [[1, 1, 1], [18, 65, 63], [5, 301, 2], [2101, 70, 19], [9303, 3, 2], [2101, 263, 257]]
    {
        let (fetched, readings) = on_gpu(&gpu, |recorder| {
            let mut both_ways = |first: usize, columns: usize| {
                let upright = Stack::upload(recorder, [2, inner, columns], |nth, k, at| scattered(first + nth, k, at));
                [upright, Stack::upload(recorder, [2, columns, inner], |nth, at, k| scattered(first + nth, k, at))]
                    .map(Result::unwrap)
            };
            let ([a, lying_a], [b, lying_b]) = (both_ways(0, rows), both_ways(2, columns));
            let onto = Stack::upload(recorder, [1, rows + 1, columns], |_, row, column| scattered(4, row, column))?;
            let onto = onto.corner(rows, columns);
            let scales = Stack::upload(recorder, [2, 1, columns], |nth, _, column| scattered(5, nth, column))?;
            let products = [
                Product::new(&a, &b),
                Product::new(lying_a.transposed(), &b),
                Product::new(&a, lying_b.transposed()),
                Product::new(lying_a.transposed(), lying_b.transposed()),
            ];
            let fetch = |product: Product<'_>| {
                product.weighted(2.0).scaled(Some(&scales)).record_onto(recorder, Some(&onto))?.fetch(recorder)
            };
            products.into_iter().map(fetch).collect::<crate::Result<Vec<_>>>()
        });
        for nth in 0..2 {
            let plain = linalg::product(wide(nth, inner, rows).transpose(), wide(2 + nth, inner, columns).as_ref());
            for (i, j) in (0..rows).flat_map(|i| (0..columns).map(move |j| (i, j))) {
                let expected = 2.0 * plain[(i, j)] * f64::from(scattered(5, nth, j)) + f64::from(scattered(4, i, j));
                for found in fetched.iter().map(|fetched| fetched.entry(&readings, nth, i, j)) {
                    assert_close(found, expected, 2e-7 * (inner as f64 + 10.0), (inner, rows, columns, i, j));
                }
            }
        }
    }
}

#[test]
fn long_columns_are_summed_and_counted_whole() {
    let Some(gpu) = gpu() else { return };
    for [rows, columns] in [[1, 1], [17, 301], [300, 5], [70_001, 6]] {
        let entry = |nth: usize, row: usize, column: usize| 9.0 * scattered(nth, row, column);
        let (fetched, readings) = on_gpu(&gpu, |recorder| {
            let values = Stack::upload(recorder, [2, rows, columns], entry)?;
            let first_row = values.corner(1, columns);
            let reductions = [Reduction::Sums(-2.0), Reduction::Dots(&values, 0.5), Reduction::Maxima];
            let mut found = Vec::from(reductions.map(|it| it.record(recorder, &values, Some(&first_row)).unwrap()));
            found.push(counts::record(recorder, &values, None)?);
            found.iter().map(|stack| stack.fetch(recorder)).collect::<crate::Result<Vec<_>>>()
        });
        for nth in 0..2 {
            let values = Mat::from_fn(rows, columns, |row, column| f64::from(entry(nth, row, column)));
            for (at, column) in values.col_iter().enumerate() {
                let expected =
                    [column[0] - 2.0 * column.sum(), column[0] + 0.5 * column.squared_norm_l2(), column.max().unwrap()];
                for (fetched, expected) in fetched.iter().zip(expected) {
                    assert_close(fetched.entry(&readings, nth, 0, at), expected, 1e-5 * rows as f64, (rows, at));
                }
            }
            for edge in 0..counts::EDGES {
                let least = 0.5 * f64::from(1 << (edge / 16)) * (1.0 + (edge % 16) as f64 / 16.0);
                let expected = values.col_iter().flat_map(|column| column.iter()).filter(|value| value.abs() >= least);
                assert_eq!(fetched[3].entry(&readings, nth, 0, edge), expected.count() as f64);
            }
        }
    }
}

/// A matrix with these leading eigenvalues, and the rest spread up to `bulk` either side of zero.
fn with_spectrum(basis: &Mat<f64>, leading: &[f64], bulk: f64) -> Mat<f64> {
    let value = |at: usize| leading.get(at).copied().unwrap_or(2.0 * bulk * f64::from(scattered(9, at, 0)));
    let scaled = Mat::from_fn(basis.nrows(), basis.nrows(), |i, j| basis[(i, j)] * value(j));
    let matrix = linalg::product(scaled.as_ref(), basis.transpose());
    Mat::from_fn(basis.nrows(), basis.nrows(), |i, j| f64::from(matrix[(i.max(j), i.min(j))] as f32))
}

#[test]
fn norms_match_a_dense_solver_on_close_rank_deficient_and_extreme_spectra() {
    let Some(gpu) = gpu() else { return };
    let spectra: [(&[f64], f64); 14] = [
        (&[], 0.0),
        (&[-3.0], 0.0),
        (&[1.0, -0.5, 0.2], 0.0),
        (&[1.0, 0.999], 0.5),
        (&[1.0, 0.9999], 0.9),
        (&[1.0, 0.99997, 0.99994], 0.3),
        (&[1.0, 1.0, 1.0], 0.7),
        (&[0.9999, -1.0], 0.8),
        (&[0.999, -1.0, -0.998, -0.99, -0.98], 0.2),
        (&[1.0, -1.0], 0.0),
        (&[1.0; 200], 0.0),
        (&[], 1.0),
        (&[1e30, -0.99e30], 1e29),
        (&[1e-20, 0.99e-20], 1e-21),
    ];
    for size in [1, 2, 3, 13, 64, 67, 131] {
        let bases: Vec<Mat<f64>> = (0..3).map(|nth| eigen(wide(nth, size, size).as_ref()).unwrap().1).collect();
        let matrices: Vec<Mat<f64>> =
            bases.iter().flat_map(|basis| spectra.map(|(leading, bulk)| with_spectrum(basis, leading, bulk))).collect();
        let ((norms, sizes), readings) = on_gpu(&gpu, |recorder| {
            let stack =
                Stack::upload(recorder, [matrices.len(), size, size], |nth, i, j| matrices[nth][(i, j)] as f32)?;
            Ok((Norms::record(recorder, &stack, MAX_STEPS)?, Sizes::record(recorder, &stack)?.fetch(recorder)?))
        });
        for (nth, matrix) in matrices.iter().enumerate() {
            let (values, case) = (eigen(matrix.as_ref()).unwrap().0, (size, spectra[nth % spectra.len()]));
            let expected = values[size - 1].max(-values[0]);
            assert_close(norms.get(&readings, nth).unwrap_or(f64::NAN), expected, 1e-4 * expected, case);
            assert_close(sizes.frobenius(&readings, nth).unwrap(), matrix.norm_l2(), 1e-6 * matrix.norm_l2(), case);
            assert_eq!(sizes.largest(&readings, nth), Some(matrix.norm_max()));
        }
    }
}

#[test]
fn a_norm_goes_on_across_tiles_and_dispatches_or_says_that_it_has_not_converged() {
    let Some(gpu) = gpu() else { return };
    let size = 1101;
    let entry = |i: usize, j: usize| scattered(0, i.max(j), i.min(j));
    let ((norms, hurried, sizes), readings) = on_gpu(&gpu, |recorder| {
        let stack = Stack::upload(recorder, [1, size, size], |_, i, j| entry(i, j))?;
        let sizes = Sizes::record(recorder, &stack)?.fetch(recorder)?;
        Ok((Norms::record(recorder, &stack, MAX_STEPS)?, Norms::record(recorder, &stack, 12)?, sizes))
    });
    let matrix = Mat::from_fn(size, size, |i, j| f64::from(entry(i, j)));
    let values = matrix.self_adjoint_eigenvalues(faer::Side::Lower).unwrap();
    assert_close(norms.get(&readings, 0).unwrap() / values[size - 1].max(-values[0]), 1.0, 1e-5, "operator");
    assert_close(sizes.frobenius(&readings, 0).unwrap() / matrix.norm_l2(), 1.0, 1e-6, "Frobenius");
    assert_eq!(hurried.get(&readings, 0), None);
}

#[test]
fn solves_match_f64_and_a_singular_matrix_has_weak_pivots() {
    let Some(gpu) = gpu() else { return };
    for size in [1, 5, 32, 33, 130, 547] {
        // The last has half its rank, and a penalty below f32's rounding.
        let (ranks, penalties) = ([2 * size, size / 2 + 1, size / 2], [1e-9, 2.0, 1e-9]);
        let grams = [0, 1, 2].map(|nth| gram(wide(nth, size, ranks[nth]).as_ref()));
        let ((solved, health), readings) = on_gpu(&gpu, |recorder| {
            let stack = Stack::upload(recorder, [3, size, size], |nth, i, j| grams[nth][(i, j)] as f32)?;
            let penalties = Stack::upload(recorder, [3, 1, 1], |nth, _, _| penalties[nth] as f32)?;
            let (factor, sides) =
                (Cholesky::record(recorder, &stack, &penalties)?, Stack::upload(recorder, [3, size, 6], scattered)?);
            factor.solve(recorder, &sides)?;
            Ok((sides.fetch(recorder)?, factor.health.fetch(recorder)?))
        });
        let weak = |nth: usize| (0..size).any(|row| health.entry(&readings, nth, row, 1) != 0.0);
        assert_eq!([0, 1, 2].map(weak), [false, false, size > 1]);
        for nth in 0..2 {
            let factor = linalg::Cholesky::new(size, penalties[nth], |i, j| grams[nth][(i, j)]).unwrap();
            let expected = factor.solve(wide(nth, size, 6).as_ref());
            let found = Mat::from_fn(size, 6, |row, column| solved.entry(&readings, nth, row, column));
            assert_close((found - &expected).norm_l2() / expected.norm_l2(), 0.0, 3e-5, (size, nth));
        }
    }
}
