//! A fair verdict by default, on tables as people have them.

use serde_json::Value;
use widetail::{Backend, Frame, Input, ReadOptions, Ridge, Table, Values};

use crate::labelled::{sandbox, scattered, table, text_of};
use crate::support::*;

const QUICK: &str = "ridge --trials 20 --features 100 --backend cpu";

#[test]
fn tables_that_went_wrong_give_their_right_results() {
    let sandbox = sandbox();
    let run = |flags: &str| sandbox.json(&format!("{QUICK} --inputs {flags}"));
    let clean = run("units-row.csv --label-column y");
    assert!(clean["results"][0]["beats_linear"] == true && text_of(&clean, "notes").contains("'m/s kg °C kPa'"));
    for (flags, note) in [
        ("total-row.csv --label-column y", "1 row of totals"),
        ("text-column.csv --label-column y", "the text column 'date'"),
        ("date-dots.csv --label-column y", "'date'"),
        ("cp1252-header.csv --label-column -1", "a header"),
        ("cp1252-header.csv --label-column Qualité --encoding windows-1252", "a header"),
    ] {
        let report = run(flags);
        let [ours, theirs] = [&report, &clean].map(|report| report["results"][0]["test_mean"].as_f64().unwrap());
        assert!((ours - theirs).abs() < 1e-12 && text_of(&report, "notes").contains(note), "{flags}");
    }
    for (flags, note) in [
        ("currency-first.csv --label-column y", "80 rows by 3"),
        ("missing-cells.csv --label-column y", "2 missing values filled in"),
        ("cp1252-labels.csv --label-column -1 --encoding cp1252", "3 classes"),
    ] {
        let report = run(flags);
        assert!(report["results"][0]["n"] == 3 && report["results"][0]["m"] == 60, "{flags}");
        assert!(text_of(&report, "notes").contains(note), "{flags}");
    }
    sandbox.refuses("ridge --inputs cp1252-header.csv --label-column Qualité", 2, "--encoding");
    sandbox.refuses("ridge --inputs cp1252-labels.csv --label-column -1", 2, "--encoding");
    sandbox.refuses("kernel --inputs missing-cells.csv", 2, "line 9, column 1 ('a') is empty");
    for (file, points, first_entry) in [("hash_header.csv", 2, 2.5), ("fort3_row.txt", 4, 20.75e-228)] {
        let report = sandbox.json(&format!("kernel -a x --inputs {file} --out {file}.out"));
        let entry: f64 = sandbox.read(&format!("{file}.out/kernel.csv")).split(',').next().unwrap().parse().unwrap();
        assert!(report["results"][0]["points"] == points && (entry / first_entry - 1.0).abs() < 1e-12, "{file}");
    }
}

#[test]
fn other_points_are_read_together_with_the_inputs() {
    let sandbox = sandbox();
    let products = |inputs: &str, against: &str| {
        sandbox.write("a", inputs);
        sandbox.write("b", against);
        let _ = std::fs::remove_dir_all(sandbox.path("k"));
        sandbox.json("kernel -a x --inputs a --against b --out k");
        let values = sandbox.read("k/kernel.csv");
        values.split([',', '\n']).filter_map(|value| value.parse().ok()).map(f64::round).collect::<Vec<f64>>()
    };
    for (inputs, against) in [
        ("p,q,r\n0,2,3\n0,5,0\n", "r,note,p,q\n100,hi,1,10\n"),
        ("1 1:2 2:3\n1 1:5\n", "1 0:1 1:10 2:100\n"),
        ("1 2:2 3:3\n1 2:5\n", "1 1:1 2:10 3:100 9:4\n"),
        ("# my own points\n0 2 3\n0 5 0\n", "# some other points\n1 10 100\n"),
        ("0,0;2;3\n0;5;0\n", "1,000;10;100\n"),
    ] {
        assert_eq!(products(inputs, against), [320.0, 50.0], "{against}");
    }
    sandbox.write("a", "p,q\n1,2\n");
    sandbox.write("b", "p,s\n1,2\n");
    sandbox.refuses("kernel --inputs a --against b", 2, "no column named 'q'");
    sandbox.json("kernel --inputs a --against b --header no");
    sandbox.refuses("kernel --inputs pair-train.svm --against pair-test.svm --drop-columns -1", 2, "libsvm");
    let report = sandbox.json("kernel --inputs pair-train.svm --against pair-test.svm");
    assert!(report["results"][0]["points"] == 20 && report["results"][0]["columns"] == 6);
}

/// Coin flips have an accuracy of ½ ± 0.04 on this many different rows.
#[test]
fn equal_rows_are_never_both_trained_and_tested_on() {
    let sandbox = sandbox();
    let line = "ridge --inputs duplicate-rows.csv --label-column y --trials 6 --features 200 --model";
    for backend in ["cpu"].into_iter().chain(has_gpu().then_some("gpu")) {
        for models in
            ["rfm-best,rfm,kernel,rfm-tuned --lambda 1e-4", "rfm,oracle-linear --input-noise 0.01 --train 101"]
        {
            let report = sandbox.json(&format!("{line} {models} --backend {backend}"));
            for result in report["results"].as_array().unwrap() {
                assert!(result["beats_linear"] != true && result["accuracy_mean"].as_f64() < Some(0.7), "{result}");
                // A penalty chosen with the copies left in would be tiny, and the error far above a constant's 1.
                assert!(result["lambda_tuned"].is_null() || result["test_mean"].as_f64() < Some(1.2), "{result}");
            }
        }
    }
}

#[test]
fn a_stored_run_that_leaked_says_so_and_is_not_extended() {
    let sandbox = sandbox();
    std::fs::rename(sandbox.path("leaked-run.json"), sandbox.path("run.json")).unwrap();
    std::fs::rename(sandbox.path("duplicate-rows.csv"), sandbox.path("table.csv")).unwrap();
    let (before, report) = (sandbox.read("run.json"), sandbox.json("report ."));
    assert!(
        text_of(&report, "warnings").contains("splits leaked")
            && report["results"][0]["accuracy_mean"].as_f64() > Some(0.9)
    );
    sandbox.refuses("resume . --trials 9", 2, "splits leaked");
    assert_eq!(sandbox.read("run.json"), before);
}

#[test]
fn every_route_gives_the_same_numbers_and_resumes() {
    let (sandbox, colours) = (Sandbox::new(), ["red", "green", "blue"]);
    let size = |row: usize| if row % 11 == 3 { f64::NAN } else { scattered(row, 0) };
    let label = |row: usize| {
        if row.is_multiple_of(17) { f64::NAN } else { f64::from(scattered(row, 0).abs() > 0.2 * (row % 3) as f64) }
    };
    let write = |name: &str, header: &str, line: &dyn Fn(usize) -> String| {
        sandbox.write(name, header.to_owned() + &(0..90).map(line).collect::<String>().replace("NaN", ""));
    };
    write("all.csv", "size,colour,y\n", &|row| format!("{},{},{}\n", size(row), colours[row % 3], label(row)));
    write("x.csv", "size,colour\n", &|row| format!("{},{}\n", size(row), colours[row % 3]));
    write("y.csv", "y\n", &|row| format!("{}\n", label(row)));
    sandbox.write(
        "some.csv",
        sandbox.read("all.csv").split_inclusive('\n').filter(|line| !line.ends_with(",\n")).collect::<String>(),
    );
    let run = |flags: &str| sandbox.json(&format!("{QUICK} --inputs {flags}"));
    let whole = run("all.csv --label-column y");
    let notes = text_of(&whole, "notes");
    assert!(notes.contains("6 rows with no label") && notes.contains("one-hot encoded the column 'colour'"), "{notes}");
    assert!(whole["results"].as_array().unwrap().len() == 1 && whole["results"][0]["model"] == "rfm-best");
    let error = |report: &Value| report["results"][0]["test_mean"].as_f64().unwrap();
    sandbox.json("ridge --trials 3 --features 100 --inputs x.csv --labels y.csv --out part");
    for other in [run("some.csv --label-column y"), sandbox.json("resume part --trials 20")] {
        assert_close(error(&other), error(&whole), 1e-12, "another route");
    }
    let values = (0..90).flat_map(|row| [size(row), (row % 3) as f64, label(row)]).collect();
    let frame = Frame::new(Values::Floats(values), &[90, 3]).unwrap().with_words(1, colours.map(String::from).into());
    let mut ridge = Ridge::default();
    (ridge.inputs, ridge.label_column) = (Some(Input::frame(frame.unwrap(), ReadOptions::default())), Some("2".into()));
    (ridge.features, ridge.trials) = (vec![100], Some(20));
    assert_close(
        ridge.run(&on(Backend::Cpu)).unwrap().ridge_results().unwrap()[0].test_mean.unwrap(),
        error(&whole),
        1e-12,
        "a frame",
    );
}

/// Filled with the training rows' mean, a missing x leaves an error of Var x = ⅓ in y = x, on a quarter of the rows. The
/// table's 500 such rows give that to 4%.
#[test]
fn a_missing_value_takes_the_mean() {
    let sandbox = Sandbox::new();
    let line = |row: usize| {
        let x = 5.0 + scattered(row, 0);
        format!("{},{},{x}\n", if row.is_multiple_of(4) { "?".into() } else { x.to_string() }, scattered(row, 1))
    };
    sandbox.write("gaps.csv", "a,b,y\n".to_owned() + &(0..2000).map(line).collect::<String>());
    let result = sandbox.json(&format!("{QUICK} --inputs gaps.csv --label-column y"))["results"][0].take();
    assert_close(12.0 * result["linear_test_mean"].as_f64().unwrap(), 1.0, 0.2, "plain ridge");
}

#[test]
fn by_default_features_beat_a_line_on_a_curve_and_never_on_a_line() {
    let sandbox = Sandbox::new();
    let printed = |label: &dyn Fn(&[f64]) -> f64| {
        sandbox.write("t.csv", table(300, |x, row| (100.0 + label(x) + 0.1 * scattered(row, 9)).to_string()));
        String::from_utf8(sandbox.run(&format!("{QUICK} --inputs t.csv --label-column y --dpi 50")).stdout).unwrap()
    };
    // Without a bias, ReLU features have no odd part but the linear one.
    let curve = printed(&|x| (3.0 * x[0]).sin());
    assert!(curve.starts_with("relu, rfm-best beats a linear model") && !curve.contains("surrogate"), "{curve}");
    assert!(printed(&|x| x[0] - x[1]).starts_with("relu, rfm-best does not beat"));
}

#[test]
fn defaults_suit_a_thousand_classes_and_flat_images() {
    let mut ridge = Ridge::default();
    let points = (0..3000).flat_map(|row| [scattered(row % 1000, 0), scattered(row, 1)]).collect();
    ridge.inputs = Some(Table::from_values(points, 2).unwrap().into());
    ridge.labels =
        Some(Table::from_words(&Vec::from_iter((0..3000).map(|row| format!("c{}", row % 1000)))).unwrap().into());
    (ridge.trials, ridge.features) = (Some(1), vec![20]);
    assert_eq!(ridge.run(&on(Backend::Cpu)).unwrap().ridge_results().unwrap()[0].m, 1000);

    let file = std::fs::read(IMAGES).unwrap();
    ridge.labels = Some(Table::from_values((0..64).map(|row| scattered(row, 0)).collect(), 1).unwrap().into());
    let [square, flat] = [&[64, 28, 28][..], &[64, 784]].map(|shape| {
        ridge.inputs =
            Some(Table::from_array(Values::Bytes(file[file.len() - 64 * 784..].into()), shape).unwrap().into());
        ridge.run(&on(Backend::Cpu)).unwrap().ridge_results().unwrap()[0].test_mean
    });
    assert_eq!(square, flat);
}

#[test]
fn class_names_are_escaped_and_cut() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", table(40, |_, row| if row % 2 == 0 { "\"two\nlines\"".into() } else { "x".repeat(500) }));
    let notes = text_of(&sandbox.json(&format!("{QUICK} --inputs t.csv --label-column y")), "notes");
    assert!(notes.contains("(two\\nlines, xxx") && !notes.contains(&"x".repeat(100)), "{notes}");
}
