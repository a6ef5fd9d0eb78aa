//! `fit` on outliers: their places, their rounding errors, and how they are shown.

use rayon::prelude::*;
use safetensors::Dtype;
use serde_json::json;
use widetail::results::FitResult;

use crate::fit::{LAPLACE, Law, NORMAL, PARETO, STUDENT_3, draws, fit_all, fitted, sample};
use crate::fit_files::{column, singles, tensors};
use crate::support::{Sandbox, assert_close};

fn errors(r: &FitResult) -> [f64; 4] {
    [r.error_int8, r.error_int8_rows, r.error_fp8, r.error_int4_blocks].map(Option::unwrap)
}

/// Each group is scaled to a format's largest value, and goes to the nearest of all its values.
fn plain_errors(values: &[f64], row_len: usize) -> [f64; 4] {
    let e4m3 = |bits: i32| f64::from(bits % 8 + 8 * i32::from(bits >= 8)) * 2f64.powi((bits / 8).max(1) - 10);
    let whole = |most: i32| Vec::from_iter((0..=most).map(f64::from));
    let sizes = Vec::from_iter(values.iter().map(|value| if value.is_finite() { value.abs() } else { 0.0 }));
    let error = |groups: Vec<&[f64]>, grid: Vec<f64>| {
        let of_group = |group: &[f64]| {
            let unit = group.iter().copied().fold(1e-300, f64::max) / grid[grid.len() - 1];
            let change = |size: &f64| {
                let above = grid.partition_point(|point| point * unit < *size).clamp(1, grid.len() - 1);
                (size - grid[above - 1] * unit).min(grid[above] * unit - size).powi(2)
            };
            group.iter().map(change).sum::<f64>()
        };
        (groups.into_iter().map(of_group).sum::<f64>() / sizes.iter().map(|size| size * size).sum::<f64>()).sqrt()
    };
    [
        error(vec![&sizes], whole(127)),
        error(sizes.chunks(row_len).collect(), whole(127)),
        error(vec![&sizes], (0..127).map(e4m3).collect()),
        error(sizes.chunks(row_len).flat_map(|row| row.chunks(32)).collect(), whole(7)),
    ]
}

#[test]
fn rounding_errors_and_the_peaks_place_are_those_of_plain_code_at_any_shape() {
    let shapes: [&[usize]; 7] =
        [&[300, 77], &[9, 8, 3, 3], &[5000], &[5000, 1], &[1100, 2001], &[3, 750_001], &[2_200_003]];
    shapes.into_par_iter().for_each(|shape| {
        let (len, row_len) = (shape.iter().product::<usize>(), shape[shape.len() - 1]);
        let mut values = Vec::from_iter(draws(STUDENT_3, len, 0).into_iter().map(|value| value + 0.5));
        values[..row_len.min(40)].fill(0.0);
        let place = len / 7 * 5;
        (values[50], values[60], values[place]) = (f64::NAN, f64::INFINITY, -3e4);
        let result = fitted(&values, shape, None);
        for (ours, plain) in errors(&result).into_iter().zip(plain_errors(&values, row_len)) {
            assert_close(ours, plain, 1e-9 * plain + 1e-15, shape);
        }
        let found = result.peak_index.iter().zip(shape).fold(0, |place, (&at, side)| place * side + at as usize);
        assert_eq!((found, result.peak_index.len()), (place, shape.len()));
        let squares =
            values.iter().filter(|value| value.is_finite()).map(|value| (value - result.centre.unwrap()).powi(2));
        assert_close(result.peak_ratio.unwrap(), 3e4 / (squares.sum::<f64>() / (len - 2) as f64).sqrt(), 0.1, shape);
    });
}

/// The largest of 2,000 or more normals varies by under 9%, so a mean of 100 is within 4% at over 4 standard errors.
#[test]
fn the_errors_of_normal_values_are_what_normal_values_have() {
    for shape in [[40, 50], [1000, 3], [2, 1000]] {
        let results =
            fit_all((0..100).map(|seed| sample(draws(NORMAL, shape[0] * shape[1], seed), &shape)).collect(), None);
        let r = &results[0];
        let given = [r.error_int8_normal, r.error_int8_rows_normal, r.error_fp8_normal, r.error_int4_blocks_normal];
        for (nth, given) in given.map(Option::unwrap).into_iter().enumerate() {
            let mean_square = results.iter().map(|result| errors(result)[nth].powi(2)).sum::<f64>() / 100.0;
            assert_close(mean_square.sqrt(), given, 0.04 * given, (shape, nth));
        }
    }
}

#[test]
fn one_value_one_column_or_one_row_is_found_and_named() {
    const SIDE: usize = 2048;
    let normal = draws(NORMAL, SIDE * SIDE, 0);
    let with = |change: fn(usize, usize, f64) -> f64| {
        let values = Vec::from_iter(normal.iter().enumerate().map(|(at, &value)| change(at / SIDE, at % SIDE, value)));
        let result = fitted(&values, &[SIDE, SIDE], None);
        assert_close(result.order_rest.unwrap(), 1.805, 4.5 * result.order_rest_se.unwrap(), &result.verdict);
        (result.outlier_rows, result.outlier_columns, result.verdict)
    };
    let found = with(|row, column, value| if [row, column] == [1500, 9] { 1000.0 } else { value });
    assert_eq!(found, (vec![1500], vec![9], "outliers on a lighter bulk, at [1500, 9]".into()));
    let (rows, columns, verdict) = with(|_, column, value| if column == 447 { 100.0 * value } else { value });
    assert!(rows.is_empty() && columns == [447] && verdict.starts_with("outliers") && verdict.contains(", 447]"));
    let (rows, columns, _) =
        with(|row, _, value| value * [1.0, 4.0, 9.0][usize::from(row == 3) + 2 * usize::from(row == 70)]);
    assert_eq!((rows, columns), (vec![70, 3], vec![]));
}

#[test]
fn a_column_that_is_a_large_share_of_a_narrow_matrix_is_still_an_outlier() {
    let mut values = draws(NORMAL, 4000 * 16, 0);
    values.iter_mut().skip(5).step_by(16).for_each(|value| *value *= 100.0);
    let result = fitted(&values, &[10, 400, 16], None);
    assert!(result.outlier_columns == [5] && result.outlier_rows.is_empty() && result.verdict.starts_with("outliers"));
}

#[test]
fn one_large_filter_of_a_convolution_is_found() {
    let mut values = draws(NORMAL, 64 * 288, 0);
    values[5 * 288..][..288].iter_mut().for_each(|value| *value *= 30.0);
    let result = fitted(&values, &[64, 32, 3, 3], None);
    assert!(result.verdict.starts_with("outliers") && result.peak_index[0] == 5, "{}", result.verdict);
    assert!(result.outlier_rows.iter().all(|row| row / 96 == 5));
}

#[test]
fn values_with_no_tail_still_have_a_peak_and_rounding_errors() {
    let values = Vec::from_iter((0..256).map(|at| [0.999, 1.001][at % 2] + 1e-9 * at as f64));
    let result = fitted(&values, &[256], None);
    assert_close(result.peak.unwrap(), 0.001, 2e-5, "the peak");
    assert_close(result.error_int8.unwrap(), plain_errors(&values, 256)[0], 1e-12, "int8");
}

/// At a true rate of 0.2%, five or more in 500 come once in 270 times for each cell.
#[test]
fn under_one_percent_of_matrices_with_no_outliers_get_one() {
    let in_steps: Law = |p| (-1.5 * p.ln()).round();
    let laws: [(&str, Law); 4] =
        [("normal", NORMAL), ("Laplace", LAPLACE), ("uniform", |p| 1.0 - p), ("integers", in_steps)];
    let shapes = [[12, 12], [32, 32], [2000, 3], [128, 128]];
    let heavy = [("Student", STUDENT_3), ("Pareto", PARETO)].map(|law| (law, [128, 128]));
    for ((name, law), shape) in laws.into_iter().flat_map(|law| shapes.map(|shape| (law, shape))).chain(heavy) {
        let values = |seed: u64| draws(law, shape[0] * shape[1], seed);
        let results = fit_all((0..500).into_par_iter().map(|seed| sample(values(seed), &shape)).collect(), None);
        let has_lines = |r: &FitResult| r.outlier_rows.len() + r.outlier_columns.len() > 0;
        let alarms =
            results.iter().filter(|r| has_lines(r) || (name != "Pareto" && r.verdict.starts_with("outliers"))).count();
        assert!(alarms < 5, "{name} {shape:?}: {alarms}");
    }
}

/// A rate of 95% leaves 91 to 99% of 400 about once in 2,000 times.
#[test]
fn the_order_of_the_rest_has_an_interval_that_covers() {
    let of_seed = |seed: u64| {
        let mut values = draws(LAPLACE, 200 * 100, seed);
        values.iter_mut().skip(seed as usize % 100).step_by(100).for_each(|value| *value *= 30.0);
        sample(values, &[200, 100])
    };
    let results = fit_all((0..400).map(of_seed).collect(), None);
    let covered = results.iter().filter(|r| (r.order_rest.unwrap() - 1.0).abs() <= 1.96 * r.order_rest_se.unwrap());
    assert_close(covered.count() as f64 / 400.0, 0.95, 0.04, "the coverage");
}

/// Thirty layers of a matrix and a bias, whose biases all have an outlier, and whose matrix 27 has this one.
fn model(prefix: &str, outlier: f64) -> Vec<u8> {
    let layer = |layer: u64| {
        let [mut matrix, mut bias] = [4096, 512].map(|len| draws(NORMAL, len, layer));
        (matrix[130], bias[3]) = (if layer == 27 { outlier } else { 0.0 }, 1e4);
        [("weight", vec![64, 64], matrix), ("bias", vec![512], bias)]
            .map(|(kind, shape, values)| (format!("{prefix}h.{layer}.{kind}"), shape, singles(&values)))
    };
    let arrays = Vec::from_iter((0..30).flat_map(layer));
    tensors(&Vec::from_iter(arrays.iter().map(|(name, shape, bytes)| (&**name, Dtype::F32, &shape[..], &bytes[..]))))
}

#[test]
fn the_worst_matrix_comes_first_in_a_table_that_fits_a_terminal() {
    let sandbox = Sandbox::new();
    sandbox.write("m.safetensors", model(&"層".repeat(80), 90.0));
    let text = String::from_utf8(sandbox.run("fit m.safetensors --svg-text --dpi 50 --out run").stdout).unwrap();
    let [lead, table, _] = Vec::from_iter(text.split("\n\n"))[..] else { panic!("{text}") };
    let rows = Vec::from_iter(table.lines());
    assert!(lead.starts_with("The worst array is") && lead.contains("h.27.weight', whose peak at [2, 2]"), "{lead}");
    assert!(
        rows[1].contains("…")
            && rows[1].split("h.27.weight").nth(1).unwrap().trim_start().starts_with("outliers at [2, 2]"),
        "{table}"
    );
    assert!(rows[1..=30].iter().all(|row| row.contains("weight")) && rows[31].contains("bias"));
    assert!(rows.iter().all(|row| row.chars().count() + row.matches('層').count() <= 120), "{table}");
    assert!(
        sandbox.read("run/fit_peaks.svg").contains("U+5C64")
            && sandbox.read("run/fit.caption.txt").contains("h.27.weight")
    );
}

#[test]
fn two_models_are_paired_by_their_names() {
    let sandbox = Sandbox::new();
    for (folder, prefix, outlier) in [("new", "", 0.0), ("hub/snapshots/1f", "transformer.", 90.0)] {
        std::fs::create_dir_all(sandbox.path(folder)).unwrap();
        sandbox.write(&format!("{folder}/model.safetensors"), model(prefix, outlier));
    }
    let report = sandbox.json("fit new hub");
    let notes = [0, 1].map(|nth| report["notes"][nth].as_str().unwrap());
    assert!(
        notes[0].starts_with("new and hub share 60 fitted arrays") && notes[1].starts_with("  h.27.weight: "),
        "{notes:?}"
    );
    let changes = column(&report, "peak_ratio_change");
    assert!(changes[55].is_null() && changes[60] == 1.0 && changes[115].as_f64() > Some(10.0));
    assert!(sandbox.json("fit new new/model.safetensors")["notes"][0].as_str().unwrap().contains("changed in none"));
}

fn with_checkpoints() -> Sandbox {
    let (sandbox, inputs) = (Sandbox::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/inputs"));
    for name in ["checkpoint.ckpt", "lone-tensor.pt", "before-1.6.pth", "calls-a-function.pt"] {
        sandbox.write(name, std::fs::read(format!("{inputs}/{name}")).unwrap());
    }
    sandbox
}

/// PyTorch saved these values in each file: as float32, bfloat16, float16 and a transposed view.
fn saved_values() -> Vec<f64> {
    (0..600).map(|at| if at == 151 { 96.0 } else { f64::from(at * 37 % 101 - 50) / 8.0 }).collect()
}

#[test]
fn checkpoints_are_read_and_nothing_in_them_is_run() {
    let sandbox = with_checkpoints();
    std::fs::create_dir(sandbox.path("folder")).unwrap();
    std::fs::copy(sandbox.path("before-1.6.pth"), sandbox.path("folder/pytorch_model.bin")).unwrap();
    let report = sandbox.json("fit checkpoint.ckpt lone-tensor.pt folder calls-a-function.pt");
    assert_eq!(column(&report, "name"), json!(["model.h.2.w", "model.h.10.w", "tensor", "w", "w"]));
    let expected = json!(fitted(&saved_values(), &[30, 20], None));
    for field in ["peak_index", "sample_rms", "error_int8_rows"] {
        assert_eq!(column(&report, field), json!(vec![&expected[field]; 5]), "{field}");
    }
    assert!(expected["peak_index"] == json!([7, 11]) && !sandbox.path("was-run").exists());
    let whole = std::fs::read(sandbox.path("checkpoint.ckpt")).unwrap();
    sandbox.write("cut.pt", &whole[..whole.len() / 2]);
    sandbox.refuses("fit cut.pt", 2, "cut.pt: is a PyTorch checkpoint that cannot be read");
}

#[test]
fn a_checkpoints_tensor_is_points_for_the_other_commands() {
    let (sandbox, values) = (with_checkpoints(), saved_values());
    let rows = values.chunks(20).map(|row| Vec::from_iter(row.iter().map(f64::to_string)).join(",") + "\n");
    sandbox.write("same.csv", String::from_iter(rows));
    let largest = |inputs: &str| sandbox.json(&format!("kernel --inputs {inputs}"))["results"][0]["max"].take();
    for inputs in ["lone-tensor.pt", "before-1.6.pth", "checkpoint.ckpt --array model.h.2.w"] {
        assert_eq!(largest(inputs), largest("same.csv"), "{inputs}");
    }
    sandbox.refuses("kernel --inputs checkpoint.ckpt", 2, "--array");
}
