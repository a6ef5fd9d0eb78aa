//! `train`, as a user runs it.

use serde_json::Value;
use widetail::results::TrainResult;
use widetail::{Backend, Scaling, Tail, Train};

use crate::support::*;

const POINTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/reference/training_points.csv");

fn results(train: &Train) -> Vec<TrainResult> {
    train.run(&on(Backend::Cpu)).unwrap().train_results().unwrap().to_vec()
}

fn last(report: &Value) -> &Value {
    report["results"].as_array().unwrap().last().unwrap()
}

fn notes(report: &Value) -> String {
    format!("{}{}", report["notes"], report["warnings"])
}

fn with_points() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("points.csv", std::fs::read(POINTS).unwrap());
    sandbox
}

/// With 4.5 standard errors, this fails by chance once in 15,000 times.
#[test]
fn a_users_table_gives_pytorchs_numbers_on_each_device() {
    let line = "train --inputs points.csv --label-column y --raw -a tanh --depth 3 --sigma 1.3 --bias 0.2 --widths 48 \
        --richness 2 --rate 0.2 --momentum 0.5 --steps 6 --at 1 --trials 400";
    for backend in ["cpu"].into_iter().chain(has_gpu().then_some("gpu")) {
        let report = with_points().json(&format!("{line} --backend {backend}"));
        let (last, rows) = (last(&report), reference("training"));
        for row in rows.iter().filter(|row| row[0].contains("1.3")) {
            let [name, mean, se] = &row[row.len() - 3..] else { panic!() };
            let at_one = last["curve"].as_array().unwrap().iter().find(|point| point["t"] == 1.0).unwrap();
            let ours = last[name].as_f64().unwrap_or_else(|| 10f64.powf(at_one["log10_p"].as_f64().unwrap()));
            assert_close(ours, mean.parse().unwrap(), 4.5 * 51f64.sqrt() * se.parse::<f64>().unwrap(), name);
        }
    }
}

/// With 4.5 standard errors on a skewed loss, this fails by chance about once in 1,000 times.
#[test]
fn at_width_65536_the_loss_is_the_lazy_limits_and_movement_falls_as_the_root() {
    let mut train = Train::default();
    (train.scalings, train.depths, train.sigmas) = (vec![Scaling::Ntk], vec![2], vec![1.4]);
    (train.widths, train.steps, train.momentum, train.trials) = (vec![256, 4096, 65_536], 4, 0.5, Some(200));
    let results = results(&train);
    for result in results.iter().filter(|result| result.width == 65_536) {
        assert_close(result.loss.unwrap(), result.loss_lazy.unwrap(), 4.5 * result.loss_se.unwrap(), result.step);
    }
    let ends = Vec::from_iter(results.iter().filter(|result| result.step == 4));
    for pair in ends.windows(2) {
        let shares = pair.iter().map(|end| end.movement_se.unwrap() / end.movement.unwrap());
        assert_close(
            (pair[0].movement.unwrap() / pair[1].movement.unwrap() / 4.0).ln(),
            0.0,
            4.5 * shares.fold(0.0, f64::hypot),
            pair[1].width,
        );
    }
    assert_close(ends[2].movement_exponent.unwrap(), -0.5, 4.5 * ends[2].movement_exponent_se.unwrap(), "the exponent");
}

#[test]
fn the_lazy_loss_of_a_linear_network_is_its_closed_form() {
    // Θ = 2K, and y is K's eigenvector for 1 − ρ. The default rate is 0.5 over the other eigenvalue, 1 + ρ.
    let report = Sandbox::new().json("train -a x --scaling ntk --richness 0.5 --widths 8 --steps 7 --trials 2");
    let [along, across] = [0.5, 1.5].map(|value: f64| (1.0 - value / 3.0).powi(14));
    assert_close(last(&report)["rate"].as_f64().unwrap(), 1.0 / 3.0, 1e-9, "the rate");
    assert_close(
        last(&report)["loss_lazy"].as_f64().unwrap(),
        (2.0 * along + 4.0 * (0.5 * along + 1.5 * across)) / 4.0,
        1e-9,
        "the loss",
    );
}

#[test]
fn the_first_curve_is_that_of_tail() {
    let (mut train, mut tail) = (Train::default(), Tail::default());
    (tail.activations, tail.samples) = (activations(&["relu"]), Some(1_000_000));
    let exact = tail.run(&on(Backend::Cpu)).unwrap().tail_results().unwrap()[0].curve.clone();
    let exact =
        Vec::from_iter(exact.into_iter().filter(|point| point.t > 0.5 && point.log10_p > Some(-4.0)).step_by(5));
    (train.widths, train.steps, train.trials, train.at) =
        (vec![1 << 20], 0, Some(2), exact.iter().map(|point| point.t).collect());
    let curve = results(&train).remove(0).curve;
    assert!(exact.len() > 4);
    for point in exact {
        let count = curve.iter().find(|own| own.t == point.t).unwrap().count;
        assert_binomial(count as f64, 2097152.0, 10f64.powf(point.log10_p_exact.unwrap()), point.t);
    }
}

#[test]
fn the_answer_says_whether_features_learn_and_what_the_tails_do() {
    let report =
        Sandbox::new().json("train -a tanh -a x^2 --scaling ntk,mup --steps 40 --widths 512,8192 --trials 100");
    let lines = Vec::from_iter(report["notes"].as_array().unwrap().iter().map(|line| line.as_str().unwrap()));
    let expected = [
        ["tanh, ntk", "Training is lazy", "tail does not change by more than its error"],
        ["tanh, mup", "The features learn", "tail becomes"],
        ["x^2, ntk", "Training is lazy", "tail stays about the same"],
        ["x^2, mup", "The features learn", "tail becomes heavier"],
    ];
    for (lines, [name, features, tail]) in lines.chunks(4).zip(expected) {
        assert!(
            lines[0].contains(name)
                && lines[1].contains("lazy network")
                && lines[2].contains(features)
                && lines[3].contains(tail),
            "{lines:#?}"
        );
    }
}

#[test]
fn networks_that_diverge_are_counted_and_leave_only_the_median() {
    let sandbox = Sandbox::new();
    let report = sandbox.json("train -a x^2 --scaling ntk --rate 0.6 --widths 16 --trials 300");
    let (first, end) = (&report["results"][0], last(&report));
    assert!(
        first["diverged"] == 0.0 && (0.02..0.45).contains(&end["diverged"].as_f64().unwrap()),
        "{}",
        end["diverged"]
    );
    assert!(
        ["loss", "movement", "alignment", "order"].iter().all(|field| end[field].is_null())
            && end["loss_median"].is_f64()
    );
    assert!(notes(&report).contains("of 300 networks diverge"));
    let hopeless = sandbox.json("train --depth 3 --rate 1e9 --widths 16,512 --trials 5 --out hopeless");
    assert!(last(&hopeless)["diverged"] == 1.0 && last(&hopeless)["loss_median"].is_null());
}

#[test]
fn steps_too_small_for_f32_are_taken_in_f64_or_not_reported() {
    let report = Sandbox::new().json("train --depth 2 --rate 1e-2,1e-6,1e-14 --steps 2 --widths 64 --trials 60");
    let movement = |setting: usize| report["results"][3 * setting + 2]["movement"].as_f64();
    assert_close(movement(1).unwrap() / movement(0).unwrap(), 1e-4, 5e-6, "movement goes as the rate");
    assert!(movement(2).is_none() && notes(&report).contains("120 networks trained in f64"), "{}", notes(&report));
}

#[test]
fn labels_are_standardised_classes_have_an_output_each_and_test_points_are_not_learnt() {
    let sandbox = with_points();
    let loss = |flags: &str, field: &str| {
        let report = sandbox.json(&format!("train --label-column y --widths 64 --steps 5 --trials 30 {flags}"));
        [&report["results"][0], last(&report)].map(|result| result[field].as_f64().unwrap())
    };
    sandbox
        .write("units.csv", "x1,x2,x3,y\n10.8,0.6,0,1e9\n10.6,-0.3,0.7,-9e8\n9.8,0.9,0.4,2e8\n10.1,-0.5,-0.9,-1.3e9\n");
    let plain = loss("--inputs points.csv", "loss_median");
    for (ours, theirs) in [
        loss("--inputs units.csv", "loss_median"),
        loss("--inputs points.csv --against points.csv", "test_loss_median"),
    ]
    .concat()
    .into_iter()
    .zip(plain.repeat(2))
    {
        assert_close(ours, theirs, 1e-4 * theirs, "the same points");
    }
    sandbox.write("flipped.csv", "x1,x2,x3,y\n0.8,0.6,0,-1.1\n0.6,-0.3,0.7,0.8\n");
    let [before, after] = loss("--inputs points.csv --against flipped.csv", "test_loss_median");
    assert!(after > before && plain[1] < plain[0]);
    sandbox.write("classes.csv", "x1,x2,y\n1,0,cat\n0,1,dog\n-1,0,owl\n0.2,0.8,dog\n");
    let report =
        sandbox.json("train --inputs classes.csv --label-column y --richness 0.05 --widths 16384 --trials 100");
    let [loss, lazy, se] = ["loss", "loss_lazy", "loss_se"].map(|field| last(&report)[field].as_f64().unwrap());
    assert_close(loss, lazy, 4.5 * se, "three outputs");
}

#[test]
fn networks_with_no_limit_train_at_their_own_rate() {
    for network in
        ["dense,relu,dense(4),tanh,dense,relu", "dense,residual(attention(heads=2),dense)", "dense,relu,dropout(0.1)"]
    {
        let report = with_points()
            .json(&format!("train --inputs points.csv --label-column y --network {network} --widths 64 --trials 20"));
        let [first, end] = [&report["results"][0], last(&report)].map(|result| result["loss_median"].as_f64().unwrap());
        assert!(
            end < 0.7 * first && last(&report)["loss_lazy"].is_null() && notes(&report).contains("no lazy limit"),
            "{network}"
        );
    }
}

#[test]
fn shards_merge_and_extend_to_the_same_run() {
    let (sandbox, line) = (
        with_points(),
        "train --inputs points.csv --label-column y --depth 2 --scaling ntk,mup --widths 16,128 --steps 3",
    );
    (0..2).for_each(|shard| drop(sandbox.json(&format!("{line} --trials 100 --shard {shard}/2 --out parts"))));
    sandbox.json("merge parts --out merged");
    let [extended, whole] =
        ["resume merged --trials 150", &format!("{line} --trials 150")].map(|line| sandbox.json(line));
    crate::stored_runs::assert_same_results(&extended, &whole);
}

#[test]
fn what_cannot_be_trained_is_refused_by_name() {
    let sandbox = with_points();
    let rows = |count: usize| {
        (0..count).map(|row| format!("{row}.5,{},{}\n", row % 7, (row as f64).sin())).collect::<String>()
    };
    sandbox.write("many.csv", rows(5000));
    sandbox.write("new.csv", "x1,x2,x3\n1,2,3\n");
    let table = "--inputs points.csv --label-column y";
    for (flags, cause) in [
        ("-a step", "it jumps"),
        ("--steps 10001", "--steps must be from 0 to 10000"),
        ("--momentum 1", "--momentum must be"),
        ("--scaling lazy", "ntk"),
        ("--network dense(sigma=0),relu", "tangent kernel is 0"),
        ("--label-column y", "--label-column needs --inputs"),
        ("--rate 0.001:1:50 --richness 1,2,3", "up to 128 combinations"),
        ("--inputs many.csv --label-column 2", "up to 4096 points"),
        ("--inputs many.csv --label-column 2 --rows 4000 --steps 2000", "allow up to 1047 --steps"),
        ("--inputs many.csv --label-column 2 --rows 100 --widths 1e6 --depth 2 --steps 9000", " would fit"),
        (&format!("{table} --pair 0,9"), "--pair names row 9"),
        (&format!("{table} --rows 1"), "two rows"),
        (&format!("{table} --against new.csv"), "need labels"),
        (&format!("{table} --against points.csv --network dense,attention(heads=2)"), "attention"),
    ] {
        sandbox.refuses(&format!("train {flags}"), 2, cause);
    }
}
