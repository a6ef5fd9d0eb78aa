//! Random-feature regression. Its 170 comparisons at 4 standard errors fail falsely about once in
//! 50 streams.

use std::path::Path;

use widetail::{Backend, Input, Model, Report, Ridge, Table};

use crate::support::*;

const FASHION: &str = "/usr/share/datasets/fashion-mnist";

fn ridge(models: &[&str], trials: u64) -> Ridge {
    let mut ridge = Ridge::default();
    (ridge.models, ridge.trials) = (models.iter().map(|name| name.parse().unwrap()).collect(), Some(trials));
    ridge
}

fn small(models: &[&str], trials: u64) -> Ridge {
    let mut ridge = ridge(models, trials);
    (ridge.dim, ridge.train, ridge.features) = (vec![40], vec![70], vec![30, 130]);
    ridge
}

fn on_cpu(ridge: &Ridge) -> Report {
    ridge.run(&on(Backend::Cpu)).unwrap()
}

fn assert_same_errors(a: Record, b: Record, tolerance: f64) {
    for field in ["train_mean", "test_mean", "eta_mean"] {
        assert_close(
            a.get(field) / b.get(field),
            1.0,
            tolerance,
            (field, a.text("model"), a.get("k"), a.get("lambda")),
        );
    }
}

#[test]
fn every_reference_row_is_matched() {
    let table = reference("ridge");
    for rows in table.chunk_by(|a, b| a[4] == b[4]) {
        let mut ridge = ridge(&[], 50);
        ridge.models = rows.iter().map(|row| row[8].parse().unwrap()).collect();
        [ridge.teachers, ridge.activations] =
            [6, 7].map(|column| rows.iter().map(|row| row[column].parse().unwrap()).collect());
        (ridge.features, ridge.alpha, ridge.lambda) =
            (vec![200, 500, 1000], vec![rows[0][4].parse().unwrap()], vec![rows[0][5].parse().unwrap()]);
        let report = on_cpu(&ridge);
        for row in rows {
            let named = |result: &Record| {
                ["teacher", "activation", "model"]
                    .into_iter()
                    .zip(&row[6..])
                    .all(|(field, name)| result.text(field) == Some(name))
            };
            let result = report
                .results()
                .into_iter()
                .filter(named)
                .find(|result| result.get("k").to_string() == row[2])
                .unwrap();
            for (error, column) in [("train", 10), ("test", 12), ("train_mse", 15)] {
                let [mean, se] = [column, column + 1].map(|column| row[column].parse::<f64>().unwrap());
                assert_close(
                    result.get(&format!("{error}_mean")),
                    mean,
                    4.0 * se.hypot(result.get(&format!("{error}_se"))),
                    (error, row),
                );
            }
            assert_close(
                result.get("eta_mean"),
                row[14].parse().unwrap(),
                4.0 * 2f64.sqrt() * result.get("eta_se"),
                row,
            );
        }
    }
}

#[test]
fn the_oracles_and_the_theory_reach_their_known_values() {
    let mut ridge = ridge(&["rfm", "rfm-tuned", "oracle-linear", "oracle-cubic"], 30);
    ridge.theory = true;
    for (result, expected) in on_cpu(&ridge).results().into_iter().zip([0.169, 0.088, 0.107, 0.077]) {
        assert_close(
            result.get("test_mean"),
            expected,
            4.0 * 2f64.sqrt() * result.get("test_se") + 5e-4,
            result.text("model"),
        );
        assert_close(
            result.get("test_theory") / result.get("test_mean"),
            1.0,
            0.08,
            "4% at worst, and the spread of three draws",
        );
    }
}

#[test]
fn the_exact_risk_agrees_with_a_large_test_set() {
    for spikes in [vec![[6.0, 0.7]], vec![[400.0, 1.0]], vec![[30.0, 0.6], [5.0, -0.5]]] {
        let mut ridge = small(&["rfm", "noisy-linear", "noisy-poly-3"], 2);
        (ridge.spikes, ridge.activations, ridge.dim) = (spikes, activations(&["relu", "tanh"]), vec![400]);
        let exact = on_cpu(&ridge);
        ridge.test_samples = Some(250_000);
        for (exact, sampled) in exact.results().into_iter().zip(on_cpu(&ridge).results()) {
            // Squared errors spread by 1.5 to 3 times their mean, so this is five standard errors.
            assert_same_errors(exact, sampled, 0.02);
        }
    }
}

#[test]
fn nearly_parallel_features_still_get_the_right_test_error() {
    let mut ridge = small(&["rfm"], 20);
    (ridge.dim, ridge.lambda, ridge.teachers) = (vec![2], vec![1e-6], activations(&["tanh"]));
    (ridge.theta, ridge.train, ridge.features) = (vec![0.0], vec![200], vec![100]);
    let usual = on_cpu(&ridge);
    assert!(usual.to_string().contains("In 20 draws the features were too nearly parallel"));
    ridge.test_samples = Some(50_000);
    // The truncated series gives twice the error. Five standard errors of 50,000 rows are 7%.
    assert_same_errors(usual.results()[0], on_cpu(&ridge).results()[0], 0.07);
}

#[test]
fn a_linear_teacher_has_unit_variance_under_several_spikes() {
    let mut ridge = small(&["rfm"], 1);
    (ridge.spikes, ridge.teachers, ridge.lambda) = (vec![[50.0, 0.6], [9.0, 0.7]], activations(&["x"]), vec![1e12]);
    ridge.test_samples = Some(400_000);
    assert_close(on_cpu(&ridge).results()[0].get("test_mean"), 1.0, 5.0 * (2.0f64 / 400_000.0).sqrt(), "E y²");
}

#[test]
fn the_gpu_agrees_with_the_cpu_even_where_f32_is_too_coarse() {
    let mut ridge = small(&["rfm", "noisy-poly-4"], 3);
    (ridge.activations, ridge.lambda, ridge.train) = (activations(&["softplus", "x"]), vec![1e-7, 1e-2], vec![70, 600]);
    let (mut paper, expected) = (self::ridge(&["rfm", "noisy-linear", "oracle-linear"], 1), on_cpu(&ridge));
    (paper.features, paper.lambda) = (vec![600], vec![1e-3]);
    assert!(expected.to_string().contains("redone in f64"));
    for (ridge, expected) in [(&ridge, expected), (&paper, on_cpu(&paper))].into_iter().filter(|_| has_gpu()) {
        let report = ridge.run(&on(Backend::Gpu)).unwrap();
        report.results().into_iter().zip(expected.results()).for_each(|(gpu, cpu)| assert_same_errors(gpu, cpu, 1e-3));
    }
}

#[test]
fn a_point_of_a_sweep_is_the_same_run_alone() {
    let mut sweep = small(&["rfm", "noisy-linear"], 4);
    (sweep.train, sweep.theta, sweep.alpha, sweep.lambda) =
        (vec![50, 70], vec![1.0, 9.0], vec![-0.2, 0.8], vec![0.01, 1.0]);
    sweep.teachers = activations(&["relu", "tanh"]);
    for result in on_cpu(&sweep).results().into_iter().step_by(13) {
        let mut alone = small(&[result.text("model").unwrap()], 4);
        [alone.train, alone.features] = ["m", "k"].map(|field| vec![result.get(field) as usize]);
        [alone.theta, alone.alpha, alone.lambda] = ["theta", "alpha", "lambda"].map(|field| vec![result.get(field)]);
        alone.teachers = activations(&[result.text("teacher").unwrap()]);
        assert_same_errors(on_cpu(&alone).results()[0], result, 1e-4);
    }
}

#[test]
fn verdicts_and_moment_gaps_follow_the_alignment() {
    let mut ridge = ridge(&[], 30);
    (ridge.alpha, ridge.features, ridge.moment_gaps) = (vec![0.0, 1.0], vec![700], true);
    (ridge.activations, ridge.teachers) = (activations(&["relu", "x^2+x"]), activations(&["relu"]));
    let report = on_cpu(&ridge);
    let results = report.results();
    let [misaligned, _, aligned, quadratic] = results.chunks(5).collect::<Vec<_>>()[..] else { panic!() };
    assert_eq!(
        (misaligned[0].text("verdict"), misaligned[0].get("matching_degree")),
        (Some("effectively linear"), 1.0)
    );
    assert_eq!((aligned[0].text("verdict"), quadratic[0].get("matching_degree")), (Some("nonlinear"), 2.0));
    // A quadratic is its own quadratic surrogate.
    assert!(["covariance_gap", "cross_gap", "gap"].iter().all(|field| quadratic[2].get(field).abs() < 1e-6));
}

#[test]
fn the_cross_moment_gap_has_its_closed_form() {
    // With x² as activation and teacher and no spike, feature i's gap is sᵢ² − 1 + 2ηᵢ².
    let mut ridge = ridge(&["rfm", "noisy-linear"], 30);
    (ridge.activations, ridge.teachers) = (activations(&["x^2"]), activations(&["x^2"]));
    (ridge.theta, ridge.train, ridge.moment_gaps) = (vec![0.0], vec![20], true);
    let (report, n, k) = (on_cpu(&ridge), 400.0f64, 500.0);
    let surrogate = report.results()[1];
    assert_close(
        surrogate.get("cross_gap"),
        (k * (2.0 / n + 20.0 / (n * n))).sqrt(),
        4.0 * surrogate.get("cross_gap_se"),
        "gap (7)",
    );
}

#[test]
fn no_penalty_on_duplicate_rows_gives_the_minimum_norm_solution() {
    // Three distinct rows, each with one label, so the fit to two of them is exact. The third has a bounded
    // error only if the null space is left out.
    let rows: Vec<[f64; 3]> = (0..60).map(|at| [[1.0, 0.0, 2.0], [0.0, 1.0, -1.0], [3.0, 1.0, 0.5]][at % 3]).collect();
    let mut ridge = ridge(&["rfm"], 3);
    (ridge.inputs, ridge.labels) =
        (points(&rows), points(&(0..60).map(|at| [(at % 3) as f64 - 0.5]).collect::<Vec<_>>()));
    (ridge.train, ridge.features, ridge.lambda) = (Vec::new(), vec![25, 90], vec![0.0]);
    for options in backends() {
        let report = ridge.run(&options).unwrap();
        assert!(
            report.results().iter().all(|result| result.get("test_mean") < 100.0 && result.get("train_mean") < 1e-10),
            "{report}"
        );
    }
}

#[test]
fn the_phase_diagram_keeps_its_row_at_zero() {
    let sandbox = Sandbox::new();
    let figure = |sweep: &str, folder: &str| {
        let line = "ridge --dim 20 --train 30 --features 10 --trials 2 --model rfm --backend cpu";
        sandbox.json(&format!("{line} {sweep} --out {folder}"));
        sandbox.read(&format!("{folder}/ridge.svg"))
    };
    assert_ne!(figure("--alpha 0,1 --theta 0,0.001,10", "with"), figure("--alpha 0,1 --theta 0.001,10", "without"));
}

#[test]
fn the_phase_diagram_names_its_boundary_only_if_it_shows_it() {
    let sandbox = Sandbox::new();
    // At α = 1 the boundary lies at θ = 7.13.
    for (theta, is_shown) in [("7", false), ("8", true)] {
        let line = "ridge --dim 5 --train 5 --trials 2 --model rfm --backend cpu --svg-text --alpha 0,1";
        sandbox.json(&format!("{line} --theta 0,{theta} --out {theta}"));
        assert_eq!(sandbox.read(&format!("{theta}/ridge.svg")).contains("convention"), is_shown);
    }
}

#[test]
fn uncentred_labels_and_few_test_rows_get_warnings() {
    let mut ridge = ridge(&["rfm"], 2);
    let rows: Vec<[f64; 2]> = (0..50).map(|at| [f64::from(at).sin(), f64::from(at).cos()]).collect();
    (ridge.inputs, ridge.labels) = (points(&rows), points(&rows.iter().map(|row| [9.0 + row[0]]).collect::<Vec<_>>()));
    ridge.train = vec![47];
    let warnings = warnings(&on_cpu(&ridge));
    assert!(warnings.contains("no intercept") && warnings.contains("to test on (3)"), "{warnings}");
}

#[test]
fn cifar_batches_carry_their_labels_and_flips_erase_them() {
    let noise = |at: usize| (at.wrapping_mul(at).wrapping_mul(2_654_435_761) >> 13) as u8 / 2;
    let image = |row: usize| {
        (0..3072).map(move |pixel| noise(row * 3072 + pixel) + if row % 3 == 1 && pixel % 2 == 0 { 120 } else { 0 })
    };
    let batch: Vec<u8> = (0..600).flat_map(|row| [(row % 3) as u8].into_iter().chain(image(row))).collect();
    let mut ridge = ridge(&["rfm", "rfm-tuned", "oracle-linear"], 4);
    (ridge.inputs, ridge.class_names) =
        (Some(Table::parse(&batch, &Default::default()).unwrap().into()), vec!["0".into(), "1".into()]);
    (ridge.train, ridge.features, ridge.flip, ridge.input_noise) = (vec![100], vec![40], vec![0.0, 0.5], vec![0.1]);
    let report = on_cpu(&ridge);
    for result in report.results() {
        assert!(
            if result.get("flip") == 0.0 { result.get("test_mean") < 0.2 } else { result.get("test_mean") > 0.9 },
            "{report}"
        );
        assert!(result.get("theta") > 1000.0 && result.get("n") == 3072.0);
    }
    assert!(report.results()[0].get("correlation") > 3.0 * report.results()[3].get("correlation"));
}

#[test]
fn fashion_mnist_gives_its_known_errors() {
    if !available(Path::new(FASHION).exists(), "dataset-fashion-mnist") {
        return;
    }
    let file = |name: &str| Some(Input::file(Path::new(FASHION).join(name), Default::default()));
    let mut ridge = Ridge::default();
    (ridge.inputs, ridge.labels, ridge.class_names) =
        (file("train-images-idx3-ubyte.gz"), file("train-labels-idx1-ubyte.gz"), vec!["0".into(), "6".into()]);
    (ridge.models, ridge.trials) = (vec![Model::Rfm, Model::NoisyLinear, Model::NoisyPoly(5)], Some(16));
    (ridge.train, ridge.lambda) = (vec![1000], vec![0.1]);
    for (result, expected) in on_cpu(&ridge).results().into_iter().zip([0.466, 0.570, 0.472]) {
        assert_close(result.get("test_mean"), expected, 4.0 * result.get("test_se").hypot(0.005), result.text("model"));
    }
}

#[test]
fn a_fit_that_overflows_costs_only_its_own_result() {
    let sandbox = Sandbox::new();
    let rows =
        (0..60).map(|row| format!("{},{}\n", if row == 7 { 1e9 } else { f64::from(row).sin() }, f64::from(row).cos()));
    sandbox.write("outlier.csv", rows.collect::<String>());
    let line = "ridge -a relu -a x^12 --inputs outlier.csv --header no --label-column 1 --train 20 --features 9 --model rfm --trials 3";
    let report = sandbox.json(line);
    assert!(report["results"][0]["test_mean"].is_f64() && report["results"][0]["overflow"].is_null());
    assert!(
        report["results"][1]["test_mean"].is_null()
            && report["warnings"].to_string().contains("x^12, rfm: a fit overflowed")
    );
    sandbox.refuses(&line.replace("-a relu ", ""), 1, "a fit overflowed");
}
