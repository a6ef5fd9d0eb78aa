//! `predict` against a Gaussian process in plain f64, and on tables as people save them.

use std::f64::consts::{PI, SQRT_2};

use faer::Mat;
use faer::linalg::solvers::Solve;
use serde_json::Value;
use widetail::results::PredictResult;
use widetail::{Backend, Input, Kernel, Predict, Report, RunOptions, Table};

use crate::fit::{LAPLACE, draws};
use crate::support::*;

pub fn table(values: &[f64], columns: usize) -> Option<Input> {
    Some(Table::from_values(values.into(), columns).unwrap().into())
}

/// Points of three columns, with noisy labels.
fn problem(rows: usize, seed: u64) -> (Vec<f64>, Vec<f64>) {
    let (x, noise) = (draws(|p| 2.0 * p, 3 * rows, seed), draws(LAPLACE, rows, !seed));
    let y = x.chunks(3).zip(noise).map(|(x, noise)| 5.0 + (2.0 * x[0]).sin() + x[1] * x[2] + 0.1 * noise).collect();
    (x, y)
}

fn raw(x: &[f64], y: &[f64]) -> Predict {
    let mut predict = Predict::default();
    (predict.inputs, predict.labels, predict.raw) = (table(x, 3), table(y, 1), true);
    predict
}

pub fn run(predict: &Predict) -> (Report, PredictResult) {
    let report = predict.run(&RunOptions::default()).unwrap();
    let first = report.predict_results().unwrap()[0].clone();
    (report, first)
}

/// Of three ReLU layers with σ² = 2 and a bias of 1, by Cho and Saul's formula.
fn default_kernel(a: &[f64], b: &[f64]) -> f64 {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let layer = |entries: [f64; 3], _| {
        let [aa, bb, ab] = entries.map(|entry| 2.0 * entry + 1.0);
        let angle = (ab / (aa * bb).sqrt()).min(1.0).acos();
        [aa / 2.0, bb / 2.0, (aa * bb).sqrt() * (angle.sin() + (PI - angle) * angle.cos()) / (2.0 * PI)]
    };
    (0..3).fold([dot(a, a), dot(b, b), dot(a, b)], layer)[2]
}

/// The mean and the unscaled variance at each point of `new`, from the points of `train`.
fn by_hand(
    kernel: impl Fn(usize, usize) -> f64,
    y: &[f64],
    shift: f64,
    train: &[usize],
    new: &[usize],
) -> Vec<[f64; 2]> {
    let centre = mean_of(train.iter().map(|&at| y[at]));
    let matrix = Mat::from_fn(train.len(), train.len(), |i, j| kernel(train[i], train[j]) + shift * f64::from(i == j));
    let cross = Mat::from_fn(train.len(), new.len(), |i, j| kernel(train[i], new[j]));
    let weights = matrix.partial_piv_lu().solve(&cross);
    let sum = |j: usize, of: &dyn Fn(usize) -> f64| (0..train.len()).map(|i| weights[(i, j)] * of(i)).sum::<f64>();
    let at = |j: usize| {
        [centre + sum(j, &|i| y[train[i]] - centre), kernel(new[j], new[j]) + shift - sum(j, &|i| cross[(i, j)])]
    };
    (0..new.len()).map(at).collect()
}

pub fn mean_of(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

#[test]
fn several_blocks_of_points_get_the_gaussian_processs_predictions() {
    const TRAIN: usize = 1450;
    let (x, y) = problem(TRAIN + 1100, 0);
    let mut predict = raw(&x[..3 * TRAIN], &y[..TRAIN]);
    (predict.against, predict.against_labels) = (table(&x[3 * TRAIN..], 3), table(&y[TRAIN..], 1));
    let (report, first) = run(&predict);
    let kernel = |i: usize, j: usize| default_kernel(&x[3 * i..][..3], &x[3 * j..][..3]);
    let shift = first.noise * mean_of((0..TRAIN).map(|i| kernel(i, i)));
    let expected = by_hand(kernel, &y[..TRAIN], shift, &Vec::from_iter(0..TRAIN), &Vec::from_iter(TRAIN..y.len()));
    for (at, [mean, variance]) in expected.iter().enumerate() {
        assert_close(report.matrix("mean").unwrap()[at], *mean, 1e-8, at);
        assert_close(
            report.matrix("variance").unwrap()[at] / first.variance_scale.unwrap(),
            *variance,
            1e-8 * variance,
            at,
        );
    }
    let error = mean_of(expected.iter().zip(&y[TRAIN..]).map(|([mean, _], label)| (mean - label).powi(2)));
    assert_close(first.test_error.unwrap(), error, 1e-9, "test error");
    for factor in [0.5, 2.0] {
        (predict.noise, predict.against, predict.against_labels) = (Some(factor * first.noise), None, None);
        assert!(run(&predict).1.loo_error > first.loo_error, "{factor}");
    }
}

#[test]
fn equal_and_nearly_equal_rows_are_left_out_together() {
    [0.0, 1e-3].into_iter().for_each(check_left_out_copies);
}

fn check_left_out_copies(jitter: f64) {
    let (distinct, (_, y)) = (problem(30, 1).0, problem(45, 1));
    let moved = Vec::from_iter(distinct[..30].iter().map(|value| value + jitter));
    let x = [&distinct[..], &moved, &distinct[..15]].concat();
    let (report, first) = run(&raw(&x, &y));
    let (point, original) = (|i: usize| &x[3 * i..][..3], |i: usize| if i < 30 { i } else { i % 10 });
    let kernel = |i: usize, j: usize| default_kernel(point(i), point(j));
    let shift = first.noise * mean_of((0..45).map(|i| kernel(i, i)));
    let left_out = |i: usize| {
        by_hand(kernel, &y, shift, &Vec::from_iter((0..45).filter(|&j| original(j) != original(i))), &[i])[0]
    };
    let expected = Vec::from_iter((0..45).map(left_out));
    let squares = expected.iter().zip(&y).map(|([mean, variance], label)| (mean - label).powi(2) / variance);
    // Student's quantile for 10 degrees of freedom, over the normal one.
    let scale = mean_of(squares) * (2.228138852f64 / 1.959963985).powi(2);
    for (at, [mean, variance]) in expected.into_iter().enumerate() {
        assert_close(report.matrix("mean").unwrap()[at], mean, 1e-7, at);
        assert_close(report.matrix("variance").unwrap()[at], scale * variance, 1e-7 * scale * variance, at);
    }
}

#[test]
fn a_singular_kernel_gets_the_noise_that_it_needs_and_no_variance_is_negative() {
    let (x, y) = problem(50, 2);
    let mut predict = raw(&x, &y);
    (predict.noise, predict.against) = (Some(0.0), table(&x, 3));
    let (report, first) = run(&predict);
    assert!(
        first.noise == 0.0 && report.matrix("variance").unwrap().iter().all(|variance| (0.0..1e-9).contains(variance))
    );
    report
        .matrix("mean")
        .unwrap()
        .iter()
        .zip(&y)
        .for_each(|(mean, label)| assert_close(*mean, *label, 1e-7, "a label"));
    predict.activations = activations(&["x"]);
    let (report, first) = run(&predict);
    assert!(first.noise > 0.0 && warnings(&report).contains("so the noise was raised"));
    assert!(report.matrix("variance").unwrap().iter().all(|&variance| variance > 0.0));
}

#[test]
fn lists_are_ranked_by_their_left_out_errors() {
    let (x, y) = problem(80, 3);
    let mut predict = raw(&x, &y);
    (predict.activations, predict.depths, predict.biases) = (activations(&["x", "erf"]), vec![1, 2], vec![0.1, 1.0]);
    let (report, first) = run(&predict);
    let results = report.predict_results().unwrap();
    assert!(results.len() == 9 && results[..8].is_sorted_by_key(|result| result.loo_error));
    (predict.activations, predict.depths) = (activations(&["erf"]), vec![first.depth.unwrap()]);
    predict.biases = vec![first.bias.unwrap()];
    assert_eq!(run(&predict).0.matrix("mean"), report.matrix("mean"));
    assert!(first.linear_gap.unwrap() < -2.0 * first.linear_gap_se.unwrap());
}

#[test]
fn a_fitted_network_predicts_as_the_command_does() {
    let (x, y) = problem(120, 6);
    let mut predict = raw(&x[..300], &y[..100]);
    (predict.raw, predict.against) = (false, table(&x[300..], 3));
    let ((report, fitted), options) = (predict.learn(&RunOptions::default()).unwrap(), RunOptions::default());
    let found = fitted.predict(predict.against.as_ref().unwrap(), &options).unwrap();
    assert_eq!(
        [Some(&found.means[..]), Some(&found.variances[..])],
        ["mean", "variance"].map(|name| report.matrix(name))
    );
    assert_eq!(found.outside, report.outside());
    let means = fitted.predict_means(predict.against.as_ref().unwrap(), &options).unwrap().means;
    means.iter().zip(&found.means).for_each(|(alone, with)| assert_close(*alone, *with, 1e-9, "a mean"));
}

/// At the limit's noise, a width near the number of rows would sit on the peak of double descent.
#[test]
fn each_width_is_scored_at_its_own_noise() {
    let x = problem(360, 7).0;
    let y = Vec::from_iter(x.chunks(3).map(|x| (2.0 * x[0]).sin() + x[1] * x[2]));
    let mut predict = raw(&x[..180], &y[..60]);
    (predict.against, predict.against_labels) = (table(&x[180..], 3), table(&y[60..], 1));
    (predict.widths, predict.depths) = (vec![100], vec![1]);
    let finite = |predict: &Predict| predict.run(&on(Backend::Cpu)).unwrap().predict_results().unwrap()[2].clone();
    let own = finite(&predict);
    predict.noise = own.limit_noise;
    let shared = finite(&predict);
    assert!(own.noise > shared.noise && own.test_error < shared.test_error, "{own:?} {shared:?}");
    assert_eq!(own.distance, shared.distance);
}

#[test]
fn finite_networks_predict_from_the_kernels_that_kernel_draws() {
    let (x, y) = problem(36, 4);
    let (train, new) = (Vec::from_iter(0..24), Vec::from_iter(24..36));
    for (depth, options) in backends().iter().flat_map(|options| [(1, options), (2, options)]) {
        let mut predict = raw(&x[..72], &y[..24]);
        (predict.against, predict.noise, predict.depths) = (table(&x[72..], 3), Some(0.01), vec![depth]);
        (predict.widths, predict.trials) = (vec![32], Some(3));
        let report = predict.run(options).unwrap();
        let mut kernel = Kernel::default();
        (kernel.layer.inputs, kernel.layer.sigma, kernel.layer.bias) = (table(&x, 3), Some(SQRT_2), 1.0);
        (kernel.depths, kernel.width) = (vec![depth], Some(32));
        let distance = |drawn: &[f64]| {
            let shift = 0.01 * mean_of((0..24).map(|i| drawn[37 * i]));
            let means = by_hand(|i, j| drawn[36 * i + j], &y[..24], shift, &train, &new);
            mean_of(means.iter().zip(report.matrix("mean").unwrap()).map(|([mean, _], limit)| (mean - limit).powi(2)))
                .sqrt()
        };
        let expected = mean_of(kernel.sample(3, &on(Backend::Cpu)).unwrap()[0].values.chunks(36 * 36).map(distance));
        assert_close(
            report.predict_results().unwrap()[2].distance.unwrap(),
            expected,
            1e-3 * expected,
            (depth, options),
        );
    }
}

/// Each colour has its own slope, and the class is the label's sign.
fn with_tables() -> Sandbox {
    let (sandbox, x) = (Sandbox::new(), draws(|p| p, 90, 5));
    let row = |at: usize| {
        let (colour, y) = (["red", "blue", "=green"][at % 3], x[at] * [1.0, -1.0, 3.0][at % 3]);
        [format!("r{at}"), x[at].to_string(), colour.into(), y.to_string(), if y > 0.0 { "up" } else { "down" }.into()]
    };
    let save = |name: &str, rows: Vec<usize>, columns: &[usize], has_header: bool| {
        let header = has_header.then(|| ["id", "x", "colour", "y", "way"].map(String::from));
        let line = |cells: [String; 5]| Vec::from_iter(columns.iter().map(|&at| &*cells[at])).join(",") + "\n";
        sandbox.write(name, String::from_iter(header.into_iter().chain(rows.into_iter().map(row)).map(line)));
    };
    save("train.csv", (0..75).collect(), &[0, 1, 2, 3, 4], true);
    save("test.csv", (75..90).collect(), &[0, 1, 2, 3, 4], true);
    save("reordered.csv", vec![77], &[2, 1], true);
    save("bare.csv", vec![77, 78, 79], &[1, 2], false);
    sandbox
}

pub fn cell(sandbox: &Sandbox, folder: &str, row: usize, column: &str) -> String {
    let sheet = sandbox.read(&format!("{folder}/predictions.csv"));
    let rows = Vec::from_iter(sheet.lines().map(|line| Vec::from_iter(line.split(','))));
    rows[row + 1][rows[0].iter().position(|name| *name == column).unwrap()].into()
}

#[test]
fn new_points_are_encoded_as_the_training_rows_were() {
    let (sandbox, line) = (with_tables(), "predict --inputs train.csv --label-column y --drop-columns way");
    let report = sandbox.json(&format!("{line} --against test.csv --out all"));
    assert!(report["results"][0]["test"] == 15 && report["results"][0]["test_error"].as_f64() < Some(1e-3));
    let mean = |folder: &str, row: usize| cell(&sandbox, folder, row, "mean").parse::<f64>().unwrap();
    for name in ["reordered", "bare"] {
        let report = sandbox.json(&format!("{line} --against {name}.csv --out {name}"));
        assert!(report["results"][0]["test_error"].is_null());
        assert_close(mean(name, 0), mean("all", 2), 1e-9, name);
    }
    sandbox.write("odd.csv", "x,colour\n0.5,pink\n,red\n");
    let report = sandbox.json(&format!("{line} --against odd.csv"));
    assert!(report["warnings"].to_string().contains("holds 'pink', which no row"));
    assert!(report["notes"].to_string().contains("1 missing value filled in"));

    let report =
        sandbox.json("predict --inputs train.csv --label-column way --drop-columns y --against test.csv --out ways");
    assert!(report["results"][0]["classes"][1] == "up" && report["results"][0]["test_accuracy"].as_f64() > Some(0.85));
    assert!(
        (0..15)
            .filter(|&row| cell(&sandbox, "ways", row, "label") == cell(&sandbox, "ways", row, "prediction"))
            .count()
            > 12
    );
    assert!(sandbox.path("ways/predict_calibration.png").exists() && sandbox.path("ways/probability.npy").exists());
}

#[test]
fn widths_shard_merge_and_resume() {
    let sandbox = with_tables();
    let line = "predict --inputs train.csv --label-column way --drop-columns y --against test.csv --widths 8,512 --backend cpu";
    let distances = |report: Value| [2, 3].map(|at| report["results"][at]["distance"].as_f64().unwrap());
    let whole = distances(sandbox.json(&format!("{line} --trials 6")));
    (0..2).for_each(|shard| drop(sandbox.json(&format!("{line} --trials 4 --shard {shard}/2 --out parts"))));
    sandbox.json("merge parts --out merged");
    let resumed = distances(sandbox.json("resume merged --trials 6 --backend cpu"));
    (0..2).for_each(|at| assert_close(resumed[at], whole[at], 1e-9, at));
    assert!(whole[1] < 0.5 * whole[0] && sandbox.path("merged/predict_widths.png").exists());
}

#[test]
fn what_cannot_be_predicted_is_refused_by_name() {
    let (sandbox, line) = (with_tables(), "predict --inputs train.csv --label-column y");
    sandbox.write("words.txt", "up\n".repeat(15));
    sandbox.write("same.csv", "x,y\n1,2\n1,3.5\n");
    std::fs::create_dir(sandbox.path("mine")).unwrap();
    sandbox.write("mine/mean.npy", "mine");
    for (flags, cause) in [
        ("--against reordered.csv", "has no column named 'way'"),
        ("--against test.csv --against-labels words.txt", "are words, such as 'up'"),
        ("--trials 5", "need --widths"),
        ("--noise -1", "--noise must be"),
        ("--network dense(8),relu,dense", "has no infinite-width limit"),
        ("--out mine", "holds mean.npy"),
    ] {
        sandbox.refuses(&format!("{line} {flags}"), 2, cause);
    }
    sandbox.refuses("predict --inputs same.csv --label-column y", 2, "two labelled rows that differ");
    sandbox.write("long.csv", String::from_iter((0..400_000).map(|row| format!("{row}.5,0.{}\n", row % 97))));
    sandbox.refuses(
        "predict --inputs long.csv --label-column 1",
        2,
        "training rows would fit in memory, so pass --rows",
    );
}

#[test]
#[ignore = "reads 70,000 images"]
fn sweep_fashion_mnist_reaches_84_percent_from_3000_images() {
    let folder = "/usr/share/datasets/fashion-mnist";
    if available(std::path::Path::new(folder).exists(), "Fashion-MNIST") {
        let [train, test] = ["train", "t10k"]
            .map(|part| ["images-idx3", "labels-idx1"].map(|kind| format!("{folder}/{part}-{kind}-ubyte.gz")));
        let line = format!(
            "predict --rows 3000 --inputs {} --labels {} --against {} --against-labels {}",
            train[0], train[1], test[0], test[1]
        );
        assert!(Sandbox::new().json(&line)["results"][0]["test_accuracy"].as_f64() >= Some(0.84));
    }
}
