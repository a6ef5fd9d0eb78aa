//! Users' own tables, and whether random features beat a linear model on them.

use std::io::Write;
use std::process::Stdio;

use serde_json::Value;
use widetail::results::RidgeResult;
use widetail::{Backend, Model, Ridge};

use crate::support::*;

/// With the files of `tests/inputs` in it.
pub fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/inputs")).unwrap().flatten() {
        std::fs::copy(entry.path(), sandbox.path(entry.file_name())).unwrap();
    }
    sandbox
}

/// A fixed number from −1 to 1.
pub fn scattered(row: usize, column: usize) -> f64 {
    (1e4 * (12.9898 * row as f64 + 78.233 * column as f64 + 1.0).sin()).rem_euclid(2.0) - 1.0
}

pub fn table(rows: usize, label: impl Fn(&[f64], usize) -> String) -> String {
    let line = |row: usize| {
        let x = [0, 1, 2].map(|column| scattered(row, column));
        format!("{},{},{},{}\n", x[0], x[1], x[2], label(&x, row))
    };
    "a,b,c,y\n".to_owned() + &(0..rows).map(line).collect::<String>()
}

pub fn text_of(report: &Value, field: &str) -> String {
    report[field].as_array().unwrap().iter().map(|line| line.as_str().unwrap()).collect::<Vec<_>>().join("\n")
}

#[test]
fn files_that_were_once_misread_give_their_right_results() {
    let sandbox = sandbox();
    let first_entry = 0.25 + 2.25 + 6.25;
    for (file, answer, points, entry) in [
        ("year_header.csv", "--header yes", 3, first_entry),
        ("columns_1_2_3.csv", "--header yes", 3, first_entry),
        ("named_int_index.csv", "--index-column yes", 3, first_entry),
        ("r_write_table_subset.txt", "", 3, first_entry),
        ("bool_first.csv", "", 3, 1.0 + 0.25 + 2.25),
        ("decimal_comma_one_column.csv", "", 3, 0.25),
        ("nan_row.csv", "", 2, 2.5),
        ("label_only_last.libsvm", "", 4, 4.25),
        ("coo.mtx", "", 4, 16.3125),
        ("matlab.mat", "", 4, 16.3125),
        ("tensor.safetensors", "", 4, 16.3125),
    ] {
        let line = format!("kernel -a x --out {file}.out --inputs {file}");
        if !answer.is_empty() {
            sandbox.refuses(&line, 2, answer);
        }
        let report = sandbox.json(format!("{line} {answer}").trim());
        assert_eq!(report["results"][0]["points"], points, "{file}");
        assert_close(
            sandbox.read(&format!("{file}.out/kernel.csv")).split(',').next().unwrap().parse().unwrap(),
            entry,
            1e-12,
            file,
        );
        assert_eq!(text_of(&report, "warnings").contains("line 3 has no values"), file == "nan_row.csv", "{file}");
        assert_eq!(
            text_of(&report, "notes").contains("a header"),
            file.ends_with(".csv") || file.ends_with(".txt"),
            "{file}"
        );
    }
    sandbox.refuses("kernel --inputs bf16.npy", 2, "bfloat16");
    let run = |labels: &str| {
        sandbox.json(&format!("ridge --inputs x60.csv --train 20 --features 9 --trials 3 --labels {labels}"))
    };
    let [words, booleans, commas, indexed] =
        ["y60_strings.csv", "y60_bool.csv", "y60_decimal_comma.csv", "y60_indexed.csv"].map(run);
    assert!([words, booleans].iter().all(|report| report["results"][0]["accuracy_mean"].is_f64()));
    assert!(commas["results"] == indexed["results"] && indexed["results"][0]["n"] == 4);
    let near = "ridge --inputs near_constant_x.npy --labels near_constant_y.npy --train 300 --features 200 --trials 200 --model rfm";
    let result = sandbox.json(near)["results"][0].take();
    assert_close(
        result["test_mean"].as_f64().unwrap(),
        0.093,
        5e-4 + 5.0 * result["test_se"].as_f64().unwrap(),
        "constant columns",
    );
}

/// Each answer is tens of standard errors from its boundary.
#[test]
fn linear_data_are_not_beaten_an_xor_is_and_noise_beats_no_constant() {
    let sandbox = Sandbox::new();
    sandbox.write("linear.csv", table(400, |x, row| (5.0 + x[0] - 2.0 * x[1] + 0.1 * scattered(row, 9)).to_string()));
    sandbox.write("xor.csv", table(400, |x, _| if x[0] * x[1] > 0.0 { "True" } else { "False" }.into()));
    sandbox.write("noise.csv", table(400, |_, row| scattered(row, 9).to_string()));
    let run = |file: &str| {
        sandbox.json(&format!("ridge --inputs {file} --label-column y --model rfm --trials 20 --lambda 1e-3"))
    };
    let [linear, xor, noise] = ["linear.csv", "xor.csv", "noise.csv"].map(run);
    assert!(
        linear["results"][0]["beats_linear"] == false
            && xor["results"][0]["beats_linear"] == true
            && noise["results"][0]["beats_linear"] == false
    );
    // The noise is uniform, of variance 0.01 / 3, and the table's 400 draws of it give that to 4.5%.
    assert_close(linear["results"][0]["linear_test_mean"].as_f64().unwrap() * 300.0, 1.0, 0.25, "the noise");
    assert!(xor["results"][0]["accuracy_mean"].as_f64() > Some(0.9) && xor["results"][0]["m"] == 300);
    assert!(
        text_of(&noise, "notes").contains("No model beats a constant") && !text_of(&xor, "notes").contains("No model")
    );
    let printed = sandbox
        .run("ridge --inputs xor.csv --label-column -1 --classes true,false --model rfm --trials 5 --dpi 50")
        .stdout;
    assert!(printed.starts_with(b"relu, rfm beats a linear model"), "{}", String::from_utf8_lossy(&printed));
}

/// Ten tables on which nothing can beat a line. A test at 95% on one side would pass over two of them once in 600 times.
#[test]
fn a_small_tables_luck_is_not_taken_for_a_win() {
    let sandbox = Sandbox::new();
    let wins = |seed: &usize| {
        sandbox.write("line.csv", table(60, |x, row| (x[0] + 2.0 * scattered(row, 9 + seed)).to_string()));
        let report = sandbox
            .json("ridge --inputs line.csv --label-column y --model rfm-tuned --intercept --features 50 --trials 200");
        assert!(report["results"][0]["m"] == 45 && report["results"][0]["lambda_tuned"].is_f64());
        report["results"][0]["beats_linear"] == true
    };
    assert!((0..10).filter(wins).count() <= 2);
}

fn results(ridge: &Ridge) -> Vec<RidgeResult> {
    ridge.run(&on(Backend::Cpu)).unwrap().ridge_results().unwrap().into()
}

/// At 5 standard errors.
#[test]
fn plain_ridge_on_synthetic_data_has_the_risk_of_least_squares() {
    let mut ridge = Ridge::default();
    (ridge.dim, ridge.train, ridge.features, ridge.trials) = (vec![3], vec![1000], vec![5], Some(400));
    (ridge.models, ridge.teachers) = (vec![Model::Rfm], activations(&["relu", "x"]));
    let [relu, linear] = &results(&ridge)[..] else { panic!() };
    // What ReLU leaves beyond its linear part has variance 1/4 − 1/2π, and each of 4 coefficients adds about 1/m of it.
    let (floor, excess) =
        (0.25 - 0.5 / std::f64::consts::PI, relu.linear_test_mean.unwrap() / (0.25 - 0.5 / std::f64::consts::PI) - 1.0);
    assert!((2e-3..1e-2).contains(&excess), "{excess}");
    assert_close(relu.constant_test_mean.unwrap(), (floor + 0.25) * 1.001, 1.5e-4, "a constant");
    assert!(linear.linear_test_mean < Some(1e-12) && linear.beats_linear == Some(false));
}

#[test]
fn the_kernel_is_the_limit_of_many_features_with_an_intercept_or_without() {
    let mut ridge = Ridge::default();
    (ridge.dim, ridge.train, ridge.features, ridge.lambda) = (vec![6], vec![40], vec![40_000], vec![400.0]);
    (ridge.models, ridge.activations, ridge.teachers) =
        (vec![Model::Rfm, Model::Kernel], activations(&["relu", "tanh"]), activations(&["relu(x)+2"]));
    (ridge.trials, ridge.test_samples) = (Some(2), Some(200));
    for intercept in [false, true] {
        ridge.intercept = intercept;
        for pair in results(&ridge).chunks(2) {
            // The features' Gram matrix is within about 1/√k of its mean.
            for error in [|r: &RidgeResult| r.test_mean, |r: &RidgeResult| r.train_mean] {
                assert_close(
                    error(&pair[0]).unwrap() / error(&pair[1]).unwrap(),
                    1.0,
                    0.04,
                    (intercept, &pair[0].activation),
                );
            }
        }
    }
}

#[test]
fn an_intercept_undoes_a_shift_of_the_labels_in_the_exact_risk_too() {
    let mut ridge = Ridge::default();
    (ridge.dim, ridge.train, ridge.features, ridge.trials, ridge.intercept) =
        (vec![200], vec![70], vec![30, 130], Some(2), true);
    (ridge.models, ridge.teachers) = (vec![Model::Rfm], activations(&["relu", "relu(x)+50"]));
    let exact = results(&ridge);
    ridge.test_samples = Some(250_000);
    for (exact, sampled) in exact.chunks(2).zip(results(&ridge).chunks(2)) {
        assert_close(exact[1].test_mean.unwrap() / exact[0].test_mean.unwrap(), 1.0, 1e-3, "shifted");
        // Squared errors spread by up to 3 times their mean, so this is five standard errors.
        assert_close(sampled[1].test_mean.unwrap() / exact[1].test_mean.unwrap(), 1.0, 0.02, "sampled");
    }
}

#[test]
fn faults_in_a_labelled_table_are_named() {
    let sandbox = Sandbox::new();
    sandbox.write("pets.csv", table(90, |_, row| ["cat", "dog", "dog", "eel", "dog", "cat"][row % 6].into()));
    sandbox.write("lone.csv", table(90, |_, row| if row == 7 { "yak" } else { ["cat", "dog"][row % 2] }.into()));
    sandbox.write("leak.csv", table(90, |x, _| (2.0 * x[1]).to_string()));
    sandbox.write("outlier.csv", table(90, |x, _| x[0].abs().to_string()) + "300,0.5,0.5,1\n");
    for (flags, cause) in [
        (
            "pets.csv --classes dog,eel --train 40",
            "too few rows of the class 'eel': --train 40 takes 20 of them, and there are 15",
        ),
        ("pets.csv --classes dog,emu", "no row has the class 'emu'; the labels are 'cat', 'dog', 'eel'"),
        ("pets.csv --classes none", "cannot be fitted as real values"),
        ("pets.csv --flip 0.1", "--flip needs"),
        ("pets.csv --model oracle-linear", "over two --classes"),
        ("lone.csv", "the class 'yak': it has one"),
    ] {
        sandbox.refuses(&format!("ridge --label-column y --inputs {flags}"), 2, cause);
    }
    let warnings = |file: &str| {
        text_of(&sandbox.json(&format!("ridge --label-column y --features 20 --trials 20 --inputs {file}")), "warnings")
    };
    sandbox.write("rare.csv", table(90, |_, row| if row % 18 == 0 { "fraud" } else { "ok" }.into()));
    assert!(warnings("rare.csv --model rfm").contains("pass --intercept"));
    sandbox.write(
        "x.csv",
        ",a\n".to_owned() + &(0..50).map(|row| format!("{row},{}\n", scattered(row, 0))).collect::<String>(),
    );
    sandbox.write(
        "y.csv",
        ",y\n".to_owned() + &(0..50).map(|row| format!("{},{}\n", 49 - row, scattered(row, 1))).collect::<String>(),
    );
    assert!(warnings("x.csv --labels y.csv").contains("the index '0' in the inputs and '49' in the labels"));
    assert!(warnings("leak.csv").contains("column 'b' of the inputs equals the labels"));
    assert!(
        warnings("outlier.csv --model rfm,noisy-poly-5").contains("a surrogate diverges")
            && !warnings("pets.csv").contains("equals")
    );
}

#[test]
fn a_labelled_table_resumes_and_comes_through_a_pipe() {
    let (sandbox, pets) =
        (Sandbox::new(), table(90, |x, _| ["cat", "dog", "eel"][(1.5 * (x[0] + 1.0)) as usize].into()));
    sandbox.write("pets.csv", &pets);
    let line = "ridge --label-column y --features 20 --model rfm,rfm-tuned,kernel --intercept --backend cpu --inputs";
    sandbox.json(&format!("{line} pets.csv --trials 2 --out pets"));
    let resumed = sandbox.json("resume pets --trials 4 --backend cpu");
    let mut child = sandbox
        .command(&format!("{line} - --trials 4 --json -q --dpi 50"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(pets.as_bytes()).unwrap();
    let piped: Value = serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
    for field in ["test_mean", "accuracy_mean", "linear_test_mean"] {
        let [ours, theirs] = [&resumed, &piped].map(|report| report["results"][2][field].as_f64().unwrap());
        assert_close(ours, theirs, 1e-12, field);
    }
    assert!(
        text_of(&resumed, "notes").contains("3 classes (cat, dog, eel)")
            && text_of(&resumed, "notes").contains("skipped a header")
    );
}

#[test]
fn the_same_values_in_another_shape_are_another_experiment() {
    // These are not taken for pixels, since some columns have a scale of their own.
    let value = |at: usize| {
        100.0 + scattered(at / 784, at % 784) * if at.is_multiple_of(2) { 100.0 } else { 5.0 } - (at % 2 * 80) as f64
    };
    let (sandbox, pixels) = (Sandbox::new(), &Vec::from_iter((0..64 * 784).map(|at| value(at) as u8)));
    for (name, shape) in [("square", "(64, 28, 28)"), ("flat", "(64, 784)")] {
        let header = format!("{:<117}\n", format!("{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}, }}"));
        sandbox.write(name, [b"\x93NUMPY\x01\0\x76\0", header.as_bytes(), pixels].concat());
    }
    sandbox.write("y.csv", (0..64).map(|row| format!("{}\n", scattered(row, 0))).collect::<String>());
    for (raw, out) in [("", "parts"), (" --raw", "raw")] {
        for (shard, name) in ["square", "flat"].into_iter().enumerate() {
            sandbox.json(&format!("ridge --inputs {name} --labels y.csv --train 30 --features 9 --trials 4 --shard {shard}/2 --out {out}{raw}"));
        }
    }
    sandbox.refuses("merge parts", 2, "other channels");
    assert_eq!(sandbox.json("merge raw")["results"][0]["trials"], 4);
    std::fs::copy(sandbox.path("flat"), sandbox.path("square")).unwrap();
    sandbox.refuses("resume parts/shard-0 --trials 8", 2, "changed their shape");
}
