//! The verdicts, intervals and probabilities of `predict` and `ridge`, on data where the truth is known.

use rayon::prelude::*;
use widetail::{Backend, Predict, Ridge};

use crate::fit::{NORMAL, draws};
use crate::predict::{cell, mean_of, run, table};
use crate::support::*;

const COLUMNS: usize = 5;

fn normals(count: usize, seed: u64) -> Vec<f64> {
    draws(NORMAL, count, seed)
}

/// Each row again, moved by this much, with the same label.
fn with_copies((x, y): (Vec<f64>, Vec<f64>), jitter: Option<f64>, seed: u64) -> (Vec<f64>, Vec<f64>) {
    let Some(jitter) = jitter else { return (x, y) };
    let moved =
        x.iter().zip(normals(x.len(), seed << 20)).map(|(value, shift)| f64::from((value + jitter * shift) as f32));
    (x.iter().copied().chain(moved).collect(), y.repeat(2))
}

/// `label` is given a row's columns, and a normal noise.
fn rows(count: usize, seed: u64, label: impl Fn(&[f64], f64) -> f64) -> (Vec<f64>, Vec<f64>) {
    let x = normals(COLUMNS * count, seed);
    let y = x.chunks(COLUMNS).zip(normals(count, !seed)).map(|(x, noise)| label(x, noise)).collect();
    (x, y)
}

fn learning((x, y): &(Vec<f64>, Vec<f64>), tested: Option<&(Vec<f64>, Vec<f64>)>) -> Predict {
    let mut predict = Predict::default();
    (predict.inputs, predict.labels) = (table(x, COLUMNS), table(y, 1));
    (predict.against, predict.against_labels) =
        tested.map(|(x, y)| (table(x, COLUMNS), table(y, 1))).unwrap_or_default();
    predict
}

fn smooth(x: &[f64], noise: f64) -> f64 {
    (2.0 * x[0]).sin() + x[1] * x[2] + 0.3 * noise
}

/// False wins come in well under 1% of the seeds, so three of 40 have a chance of under 1e-3.
#[test]
fn neither_command_wins_on_noise() {
    for (classes, jitter) in
        [0, 2, 10].into_iter().flat_map(|classes| [None, Some(0.0), Some(0.01)].map(|jitter| (classes, jitter)))
    {
        let wins = |seed: u64| {
            let (x, mut y) = rows(60, seed, |_, noise| noise);
            (0..60).zip(&mut y).filter(|_| classes > 0).for_each(|(row, label)| *label = f64::from(row % classes));
            let predict = learning(&with_copies((x, y), jitter, seed), None);
            let mut ridge = Ridge::default();
            (ridge.inputs, ridge.labels, ridge.trials) = (predict.inputs.clone(), predict.labels.clone(), Some(8));
            ridge.features = vec![150];
            [
                run(&predict).1.beats_linear,
                ridge.run(&on(Backend::Cpu)).unwrap().ridge_results().unwrap()[0].beats_linear,
            ]
        };
        let all = Vec::from_par_iter((1..41).into_par_iter().map(wins));
        let counts = [0, 1].map(|command| all.iter().filter(|wins| wins[command] == Some(true)).count());
        println!("{classes} classes, jitter {jitter:?}: {counts:?} wins");
        assert!(counts[0] <= 2 && counts[1] <= 2, "{counts:?} with {classes} classes and a jitter of {jitter:?}");
    }
}

/// An interval that holds 95% of the time misses over 14 of 100 once in 7,000 times.
#[test]
fn on_noise_the_left_out_accuracy_is_chance_and_the_gap_to_a_constant_is_covered() {
    for (classes, count) in [(10, 200), (2, 200), (2, 60), (3, 30)] {
        let holds = |seed: u64| {
            let r = run(&learning(
                &(normals(COLUMNS * count, seed), (0..count).map(|row| (row % classes) as f64).collect()),
                None,
            ))
            .1;
            let is_chance = (r.loo_accuracy.unwrap() - 1.0 / classes as f64).abs() <= 1.96 * r.loo_accuracy_se.unwrap();
            // Nothing can do better than the constant here.
            [is_chance, r.constant_gap.unwrap() + 1.96 * r.constant_gap_se.unwrap() >= 0.0]
        };
        let all = Vec::from_par_iter((0..100).into_par_iter().map(holds));
        let held = [0, 1].map(|which| all.iter().filter(|holds| holds[which]).count());
        println!("{classes} classes: {held:?}");
        assert!(held[0] >= 86 && held[1] >= 86, "{held:?} with {classes} classes");
    }
}

/// Over 100 tables the mean coverage has a standard error of 0.006 at ten rows, and less beyond.
#[test]
fn intervals_cover_from_ten_rows_up_and_with_near_duplicates() {
    for (count, jitter) in
        [10, 20, 50].into_iter().flat_map(|count| [None, Some(0.0), Some(0.01)].map(|jitter| (count, jitter)))
    {
        let covered = |seed: u64| {
            let train = with_copies(rows(count, seed, smooth), jitter, seed);
            run(&learning(&train, Some(&rows(100, 1000 + seed, smooth)))).1.test_coverage.unwrap()
        };
        let coverage = mean_of(Vec::from_par_iter((1..101).into_par_iter().map(covered)).into_iter());
        println!("{count} rows, jitter {jitter:?}: {coverage}");
        assert!((0.92..0.985).contains(&coverage), "{coverage} with {count} rows and a jitter of {jitter:?}");
    }
}

/// In one column, and at a large jitter, only their shared labels show which rows are copies.
#[test]
fn copies_that_are_hardly_closer_than_other_rows_win_nothing() {
    for (columns, jitter) in [(1, 0.01), (2, 0.05), (5, 0.2)] {
        let wins = |&seed: &u64| {
            let (x, y) = with_copies((normals(100 * columns, seed), normals(100, !seed)), Some(jitter), seed);
            let mut predict = Predict::default();
            (predict.inputs, predict.labels) = (table(&x, columns), table(&y, 1));
            run(&predict).1.beats_linear == Some(true)
        };
        assert!((1..21).into_par_iter().filter(wins).count() <= 1, "{columns} columns");
    }
}

/// The noise's variance is 0.09.
#[test]
fn rows_that_share_a_level_or_a_category_are_separate_measurements() {
    let (sandbox, noise) = (Sandbox::new(), normals(1600, 5));
    // A row's cells, and its label without the noise.
    type Row<'a> = &'a dyn Fn(usize) -> (String, f64);
    let tables: [(&str, Row<'_>); 3] = [
        ("x", &|row| ((row % 2).to_string(), 5.0 * (row % 2) as f64)),
        ("a,b", &|row| (format!("a{},b{}", row % 5, row % 4), (row % 5 * (row % 4) % 3) as f64)),
        ("x,shop", &|row| (format!("{},s{}", noise[800 + row], row % 30), noise[800 + row] + (row % 30 % 4) as f64)),
    ];
    for (nth, (header, row)) in tables.into_iter().enumerate() {
        for (name, rows) in [("train.csv", 0..300), ("test.csv", 300..800)] {
            let lines = rows.map(|at| format!("{},{}\n", row(at).0, row(at).1 + 0.3 * noise[at]));
            sandbox.write(name, format!("{header},y\n{}", String::from_iter(lines)));
        }
        let line =
            format!("predict --inputs train.csv --against test.csv --label-column y --index-column no --out {nth}");
        let first = sandbox.json(&line)["results"][0].take();
        let [left_out, tested, covered] =
            ["loo_error", "test_error", "test_coverage"].map(|field| first[field].as_f64().unwrap());
        assert!(left_out < 0.15 && tested < 0.15 && covered > 0.9, "{header}: {first}");
    }
}

#[test]
fn variances_follow_uneven_noise() {
    let is_noisy = |x: &[f64]| x[3] > 0.84;
    let label = |x: &[f64], noise: f64| x[0] + noise * if is_noisy(x) { 1.0 } else { 0.2 };
    let (tested, mut inside) = (rows(1000, 99, label), [Vec::new(), Vec::new()]);
    for seed in 0..8 {
        let report = run(&learning(&rows(300, seed, label), Some(&tested))).0;
        let [means, variances] = ["mean", "variance"].map(|name| report.matrix(name).unwrap());
        for (at, x) in tested.0.chunks(COLUMNS).enumerate() {
            inside[usize::from(is_noisy(x))]
                .push(f64::from((tested.1[at] - means[at]).powi(2) <= 1.96 * 1.96 * variances[at]));
        }
    }
    let coverages = inside.map(|inside| mean_of(inside.into_iter()));
    assert!(coverages.iter().all(|coverage| (0.9..0.985).contains(coverage)), "{coverages:?}");
}

/// Even noise is taken for uneven in 0.5% of the tables, and three of 40 have a chance of 1e-3.
#[test]
fn a_wild_label_is_named_and_even_heavy_tailed_noise_gets_no_remark() {
    let heavy = |x: &[f64], noise: f64| x[0] + 0.3 * noise * noise.abs().sqrt();
    let is_uneven =
        |&seed: &u64| run(&learning(&rows(200, seed, |_, noise| noise), None)).0.to_json().contains("variances follow");
    assert!((0..40).into_par_iter().filter(is_uneven).count() <= 2);
    let has_remark = |&seed: &u64| {
        let text = run(&learning(&rows(120, seed, heavy), None)).0.to_json();
        text.contains("wild") || text.contains("variances follow")
    };
    assert!((0..40).into_par_iter().filter(has_remark).count() <= 2);
    let is_wild =
        |&seed: &u64| warnings(&run(&learning(&rows(150, seed, |x, _| smooth(x, 0.0)), None)).0).contains("wild");
    assert!((0..20).into_par_iter().filter(is_wild).count() <= 1);
    let mut train = rows(120, 0, heavy);
    train.1[17] = 9999.0;
    let warnings = warnings(&run(&learning(&train, None)).0);
    assert!(warnings.contains("row 17 has 9999") && warnings.matches(" has ").count() == 1, "{warnings}");
}

#[test]
fn points_outside_the_training_rows_are_marked() {
    // The last column follows the first, so a point can be inside every range and yet unlike all the rows.
    let points = |count: usize, seed: u64, moved: fn(&mut [f64])| {
        let (mut x, y) = rows(count, seed, smooth);
        x.chunks_mut(COLUMNS).for_each(|x| x[4] = x[0] + 0.05 * x[4]);
        x.chunks_mut(COLUMNS).for_each(moved);
        (x, y)
    };
    let share = |moved: fn(&mut [f64])| {
        let marked = |seed: u64| {
            run(&learning(&points(200, seed, |_| ()), Some(&points(200, 50 + seed, moved)))).1.outside.unwrap()
        };
        (0..5).map(marked).sum::<usize>() as f64 / 1000.0
    };
    let shares = [share(|_| ()), share(|x| x[1] += 5.0), share(|x| (x[0], x[4]) = (2.0, -2.0))];
    assert!(shares[0] < 0.05 && shares[1] > 0.93 && shares[2] > 0.93, "{shares:?}");
}

#[test]
fn probabilities_respect_rare_classes_and_a_constant_answer_wins_nothing() {
    // The rare class cannot be learnt, and the other two can.
    let three = |x: &[f64], noise: f64| if noise > 2.366 { 2.0 } else { f64::from(x[0] + 0.3 * noise > 0.0) };
    let (train, tested) = (rows(1000, 0, three), rows(1000, 1, three));
    let (report, first) = run(&learning(&train, Some(&tested)));
    let chances = Vec::from_iter(report.matrix("probability").unwrap().chunks(3));
    let frequency = mean_of(train.1.iter().map(|&class| f64::from(class == 2.0)));
    assert_close(mean_of(chances.iter().map(|chances| chances[2])) / frequency, 1.0, 0.2, "the rare class");
    let log_loss = mean_of(chances.iter().zip(&tested.1).map(|(chances, &class)| -chances[class as usize].ln()));
    assert_close(first.test_log_loss.unwrap(), log_loss, 1e-12, "the log-loss");
    assert!(log_loss < 0.5 * first.constant_log_loss.unwrap());

    let (report, first) = run(&learning(&rows(300, 2, |_, noise| f64::from(noise > 1.55)), None));
    assert!(first.beats_linear != Some(true) && first.beats_constant != Some(true));
    assert!(report.to_string().contains("gives every row the class '0'"), "{report}");
    assert_close(first.loo_log_loss.unwrap(), first.constant_log_loss.unwrap(), 0.02, "the log-loss on noise");
}

fn with_inputs(names: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    for name in names {
        sandbox.write(name, std::fs::read(format!("{}/tests/inputs/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap());
    }
    sandbox
}

#[test]
fn tables_that_went_wrong_are_read() {
    let sandbox = with_inputs(&[
        "class-named-na.csv",
        "open-ended-category.csv",
        "minus.csv",
        "blank-name.csv",
        "shop-test.csv",
        "units-row-with-1.csv",
        "lost-index-train.csv",
        "lost-index-test.csv",
    ]);
    let predict = |line: &str| sandbox.json(&format!("predict --inputs {line}"));
    let regions = predict("class-named-na.csv --label-column y")["results"][0].take();
    assert!(regions["train"] == 150 && regions["classes"].as_array().unwrap().contains(&"NA".into()));
    sandbox.write("gaps.csv", sandbox.read("class-named-na.csv").replace("AS", "low"));
    assert!(predict("gaps.csv --label-column y")["results"][0]["train"].as_u64() < Some(150));
    assert!(predict("open-ended-category.csv --label-column y")["notes"].to_string().contains("150 rows by 5 columns"));
    assert!(predict("open-ended-category.csv --label-column g")["results"][0]["classes"][3] == "5more");
    assert!(predict("units-row-with-1.csv --label-column y")["results"][0]["train"] == 80);
    let error = |name: &str| {
        predict(&format!("{name} --against shop-test.csv --label-column price"))["results"][0]["test_error"].as_f64()
    };
    assert_close(error("minus.csv").unwrap() / error("blank-name.csv").unwrap(), 1.0, 1e-6, "the same table");
    predict("lost-index-train.csv --against lost-index-test.csv --label-column y --index-column yes --out ids");
    assert_eq!([0, 99].map(|row| cell(&sandbox, "ids", row, "index")), ["201", "300"]);
}

#[test]
fn several_columns_of_labels_are_outputs_or_one_hot_classes() {
    let (sandbox, (x, y)) = (Sandbox::new(), rows(90, 3, smooth));
    let save = |name: &str, header: &str, line: &dyn Fn(usize) -> String| {
        sandbox.write(
            name,
            String::from_iter([format!("{header}\n")].into_iter().chain((0..90).map(|row| line(row) + "\n"))),
        );
    };
    let class = |row: usize| usize::from(y[row] > -0.5) + usize::from(y[row] > 0.5);
    save("x.csv", "a,b,c", &|row| format!("{},{},{}", x[5 * row], x[5 * row + 1], x[5 * row + 2]));
    save("one.csv", "p", &|row| y[row].to_string());
    save("two.csv", "p,q", &|row| format!("{},{}", y[row], 7.0 - 3.0 * y[row]));
    save("words.csv", "kind", &|row| ["u", "v", "w"][class(row)].into());
    save("hot.csv", "u,v,w", &|row| ["1,0,0", "0,1,0", "0,0,1"][class(row)].into());
    save("counts.csv", "n", &|row| if row == 0 { 9 } else { row % 6 }.to_string());
    for (command, field) in [("predict", "loo_error"), ("ridge --trials 3 --backend cpu", "test_mean")] {
        let report =
            |name: &str| sandbox.json(&format!("{command} --inputs x.csv --labels {name}.csv --out {name}-{field}"));
        let [one, two, words, hot] =
            ["one", "two", "words", "hot"].map(|name| report(name)["results"][0][field].as_f64().unwrap());
        assert_close(two / one, 5.0, 1e-4, command);
        assert_eq!(hot, words);
        assert!(report("counts")["notes"].to_string().contains("are fitted as numbers"));
    }
    let [p, q] = ["mean_p", "mean_q"].map(|column| cell(&sandbox, "two-loo_error", 4, column).parse::<f64>().unwrap());
    assert_close(q, 7.0 - 3.0 * p, 1e-9, "the second output");
    save("swapped.csv", "q,p", &|row| format!("{},{}", 7.0 - 3.0 * y[row], y[row]));
    let tested = |name: &str| {
        let line =
            format!("predict --inputs x.csv --labels two.csv --against x.csv --against-labels {name}.csv --out {name}");
        sandbox.json(&line)["results"][0]["test_error"].take()
    };
    assert_eq!(tested("swapped"), tested("two"));
    sandbox.refuses(
        "predict --inputs x.csv --labels two.csv --against x.csv --against-labels one.csv",
        2,
        "have 1 column, and those",
    );
}

#[test]
fn on_synthetic_data_ridge_answers_the_papers_question_and_judges_only_tuned_models() {
    let (sandbox, line) = (Sandbox::new(), "ridge --dim 30 --train 60 --trials 6 --backend cpu");
    let bare = sandbox.json(&format!("{line} --features 40 --out bare"))["notes"].take();
    assert!(
        bare[0].as_str().unwrap().contains("linear model with added noise") && !bare.to_string().contains("beat"),
        "{bare}"
    );
    let tuned =
        sandbox.json(&format!("{line} --model rfm,rfm-tuned --features 30,40 --out tuned --svg-text"))["notes"].take();
    assert!(
        tuned[0].as_str().unwrap().starts_with("relu, rfm-tuned beats a linear model in")
            && !tuned.to_string().contains("rfm beats")
    );
    assert!(sandbox.read("tuned/ridge.svg").contains("plain ridge"));
}
