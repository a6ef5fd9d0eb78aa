//! Runs that are killed, extended, sharded, merged and damaged.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use serde_json::Value;

use crate::support::*;

const TAIL: &str = "tail -a x^2 --backend cpu";

/// Asserts that two reports have the same whole numbers, and other numbers within `tolerance`.
#[track_caller]
fn assert_alike(ours: &Value, theirs: &Value, tolerance: f64) {
    match (ours, theirs) {
        (Value::Array(ours), Value::Array(theirs)) => {
            assert_eq!(ours.len(), theirs.len());
            ours.iter().zip(theirs).for_each(|(ours, theirs)| assert_alike(ours, theirs, tolerance));
        }
        (Value::Object(ours), Value::Object(theirs)) => {
            theirs.iter().for_each(|(field, theirs)| assert_alike(ours.get(field).expect(field), theirs, tolerance))
        }
        (Value::Number(a), Value::Number(b)) if b.is_f64() => assert_close(
            a.as_f64().unwrap(),
            b.as_f64().unwrap(),
            tolerance * (b.as_f64().unwrap().abs() + 1.0),
            "report",
        ),
        _ => assert_eq!(ours, theirs),
    }
}

#[track_caller]
pub fn assert_same_results(ours: &Value, theirs: &Value) {
    assert_alike(&ours["results"], &theirs["results"], 1e-6);
}

fn stored(sandbox: &Sandbox, folder: &str) -> Value {
    serde_json::from_str::<Value>(&sandbox.read(&format!("{folder}/run.json"))).unwrap()["run"].take()
}

/// Starts a run, and waits until it has saved some samples.
fn start(sandbox: &Sandbox, line: &str, folder: &str) -> Child {
    let child = sandbox
        .command(&format!("{line} --out {folder} --checkpoint 10ms --json"))
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let saved = |_: &u32| {
        sleep(Duration::from_millis(10));
        fs::read_to_string(sandbox.path(folder).join("run.json")).is_ok_and(|text| text.contains("\"device\""))
    };
    (0..6000).find(saved).expect("the run saves within a minute");
    child
}

#[test]
fn twenty_kills_lose_and_double_nothing() {
    let (sandbox, line) = (Sandbox::new(), format!("{TAIL} --sampler weights --samples 4e7 --threads 1"));
    let (mut child, mut progress) = (start(&sandbox, &line, "killed"), Vec::new());
    for kill in 1..=20u64 {
        sleep(Duration::from_micros(kill * kill * 2_654_435_761 % 120_000));
        child.kill().unwrap();
        child.wait().unwrap();
        progress.push(stored(&sandbox, "killed")["coverage"]["finished"]["0"][0]["end"].as_u64().unwrap());
        child = sandbox
            .command("resume killed --backend cpu --threads 1 --checkpoint 5ms -q")
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
    }
    assert!(child.wait().unwrap().success());
    assert!(progress.is_sorted() && progress[0] < progress[19] && progress[5] < 40_000_000, "{progress:?}");
    sandbox.json(&format!("{} --out whole", line.replace("--threads 1", "--threads 3")));
    let [killed, whole] = ["killed", "whole"].map(|folder| stored(&sandbox, folder)["tally"][0][0]["counts"].take());
    assert_eq!(killed, whole);
}

#[test]
fn extended_and_merged_runs_equal_an_unbroken_one() {
    let cases = [
        ("tail -a x^4 -a tanh", "--samples", 100_001, 1_000_003),
        ("tail -a x^2 --down-to 1e-20", "--samples", 100_001, 1_000_003),
        ("tail --depth 1,3 --width 7,300", "--samples", 100_001, 1_000_003),
        ("tail --network dense,residual(dense,gelu) --width 500", "--samples", 10_001, 200_003),
        ("width --widths 3,700", "--trials", 1001, 20_003),
        ("width --stat operator --inputs IMAGES --rows 9 --normalize --widths 30,1100", "--trials", 19, 301),
        ("width --stat output --widths 900 --output-noise 1", "--trials", 19, 601),
        ("width --tolerance 0.3 --failure 0.2", "--trials", 1001, 30_001),
        ("ridge --dim 20 --train 30 --features 10,40 --theta 1,5 --model rfm,noisy-linear,rfm-tuned", "--trials", 2, 9),
    ];
    let backends = ["cpu"].into_iter().chain(has_gpu().then_some("gpu"));
    for (backend, (command, flag, first, all)) in backends.flat_map(|backend| cases.map(|case| (backend, case))) {
        let (sandbox, line) = (Sandbox::new(), format!("{command} --backend {backend} {flag}"));
        let whole = sandbox.json(&format!("{line} {all} --out whole"));
        sandbox.json(&format!("{line} {first} --out grown"));
        assert_same_results(
            &sandbox.json(&format!("resume grown --backend {backend} {flag} {all} --threads 1")),
            &whole,
        );
        let shards = if backend == "cpu" { 7 } else { 2 };
        for shard in 0..shards {
            // Half the shards stop at the smaller total first, some inside a block.
            for total in [first, all].into_iter().skip(shard % 2) {
                sandbox.json(&format!("{line} {total} --shard {shard}/{shards} --out parts"));
            }
        }
        assert_same_results(&sandbox.json("merge parts --out parts/merged"), &whole);
        let shuffled: Vec<String> = (0..shards).map(|at| format!("parts/shard-{}", (3 * at + 1) % shards)).collect();
        assert_same_results(&sandbox.json(&format!("merge {} --out parts/merged", shuffled.join(" "))), &whole);
    }
}

#[test]
fn merge_joins_devices_and_cuts_and_names_what_is_wrong() {
    let (sandbox, line) = (Sandbox::new(), "tail -a x^2 --samples 1e6");
    sandbox.json(&format!("{line} --backend {} --shard 0/2 --out a", if has_gpu() { "gpu" } else { "cpu" }));
    for part in ["1/4 --out b", "2/4 --out c", "3/4 --seed 9 --out d"] {
        sandbox.json(&format!("{line} --backend cpu --shard {part}"));
    }
    let partial = sandbox.json("merge a b --out m");
    assert_eq!((&partial["missing_shards"], &partial["complete"]), (&serde_json::json!([3]), &Value::Bool(false)));
    assert!(partial["warnings"].to_string().contains("missing shards of 4: 3"));
    sandbox.refuses("merge a c", 2, "a/shard-0 and c/shard-2 overlap: both hold the range 65536..");
    sandbox.refuses("merge a d", 2, "`seed` is 0 there and 9 here");
    sandbox.refuses("merge b --out m", 2, "holds samples that this merge lacks");
    sandbox.refuses(&format!("{line} --shard 1/5 --out b"), 2, "holds shard 1/4");
    let finished = sandbox.json("resume m --backend cpu");
    assert_eq!(
        (&finished["results"][0]["samples"], finished["devices"].as_array().unwrap().len()),
        (&Value::from(1_000_000), 1 + usize::from(has_gpu()))
    );
}

#[test]
fn damage_is_refused_and_the_last_good_state_stays() {
    let sandbox = Sandbox::new();
    sandbox.write("x.csv", "1,2\n3,4.5\n");
    let line = format!("{TAIL} --inputs x.csv --samples 1e5 --out run");
    sandbox.json(&line);
    let good = sandbox.read("run/run.json");
    let edits = [
        (good[..good.len() / 2].to_owned(), "truncated or damaged"),
        (good.replace("\"count\":100000", "\"count\":100001"), "checksum does not match"),
        (good.replace("\"format\":3", "\"format\":4"), "format version 4"),
    ];
    for (text, cause) in edits {
        sandbox.write("run/run.json", &text);
        ["resume run", "report run", "merge run", &line]
            .into_iter()
            .for_each(|command| sandbox.refuses(command, 2, cause));
        assert_eq!(sandbox.read("run/run.json"), text);
    }
    sandbox.write("run/run.json", &good);
    sandbox.refuses(&format!("{line} --sigma 2"), 2, "`sigma` is 1.0 there and 2.0 here");
    sandbox.refuses("width --out run", 2, "another experiment");
    sandbox.refuses("kernel --out run", 2, "another experiment");
    sandbox.refuses("report run --window 50,99", 2, "stored counts only above percentile 80");
    #[cfg(target_os = "linux")]
    {
        std::os::unix::fs::symlink("/dev/full", sandbox.path("run/.run.json.tmp")).unwrap();
        sandbox.refuses("resume run --samples 2e5 --backend cpu", 1, "No space left");
    }
    sandbox.write("x.csv", "1,2\n3,4.6\n");
    sandbox.refuses("resume run --samples 2e5", 2, "has changed");
    sandbox.refuses(&line, 2, "the input data differ");
    assert_eq!(sandbox.read("run/run.json"), good);
    // The same numbers in another file and form are the same experiment.
    sandbox.write("y.txt", "1;2\n3;4,5\n");
    assert_eq!(sandbox.json(&line.replace("x.csv", "y.txt").replace("1e5", "2e5"))["results"][0]["samples"], 200_000);
}

#[cfg(unix)]
#[test]
fn a_signal_saves_and_reports_while_a_second_writer_is_refused() {
    for signal in ["-INT", "-TERM"] {
        let (sandbox, line) = (Sandbox::new(), format!("{TAIL} --samples 1e13 --threads 1"));
        let child = start(&sandbox, &line, "run");
        let refusal = sandbox.run("resume run");
        assert!(
            std::process::Command::new("sh")
                .args(["-c", &format!("kill {signal} {}", child.id())])
                .status()
                .unwrap()
                .success()
        );
        let output = child.wait_with_output().unwrap();
        assert!(
            refusal.status.code() == Some(2)
                && String::from_utf8_lossy(&refusal.stderr).contains("another process is writing")
        );
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(output.status.code(), Some(130));
        assert!(report["warnings"][0].as_str().unwrap().contains("incomplete"));
        assert_eq!(report["results"][0]["samples"], stored(&sandbox, "run")["tally"][0][0]["moments"]["count"]);
    }
}

#[test]
fn a_time_budget_ends_a_run_and_its_file_does_not_grow() {
    let sandbox = Sandbox::new();
    let samples = |report: Value| report["results"][0]["samples"].as_u64().unwrap();
    let first = samples(sandbox.json(&format!("{TAIL} --time 100ms --out run")));
    sandbox.refuses("resume run", 2, "give --time or --samples");
    assert!(0 < first && first < samples(sandbox.json("resume run --backend cpu --time 500ms")));
    assert!(sandbox.read("run/run.json").len() < 8000);
}

#[test]
fn a_run_whose_summand_has_no_variance_warns_and_opens_again() {
    let sandbox = Sandbox::new();
    for (command, unknown) in [("tail --samples", "kernel_se"), ("width --widths 8 --trials", "rms_exact")] {
        let folder = &command[..4];
        let first = sandbox.json(&format!("{command} 1e5 -a exp(x^2/5) --backend cpu --out {folder}"));
        assert!(first["results"][0][unknown].is_null() && first["warnings"] != serde_json::json!([]));
        assert_same_results(&sandbox.json(&format!("report {folder}")), &first);
    }
}

#[test]
fn a_refit_equals_a_run_with_that_window() {
    let sandbox = Sandbox::new();
    sandbox.json(&format!("{TAIL} --samples 2e6 --out run"));
    let before = sandbox.read("run/run.json");
    assert_same_results(
        &sandbox.json("report run --window 85,99.9"),
        &sandbox.json(&format!("{TAIL} --samples 2e6 --window 85,99.9")),
    );
    assert_eq!(sandbox.read("run/run.json"), before);
}

#[test]
fn deep_runs_and_sweeps_shard_merge_and_extend() {
    for network in ["--kernel ntk --rho 0.1,0.8", "--inputs IMAGES --rows 4 --normalize --stat max"] {
        let (sandbox, line) =
            (Sandbox::new(), format!("width {network} --depth 2,3 --bias 0.1 --widths 20,70 --backend cpu"));
        (0..3).for_each(|shard| drop(sandbox.json(&format!("{line} --trials 5000 --shard {shard}/3 --out parts"))));
        sandbox.json("merge parts --out merged");
        assert!(sandbox.read("merged/run.json").starts_with("{\"format\":3,"));
        let extended = sandbox.json("resume merged --trials 7001 --backend cpu");
        assert_same_results(&extended, &sandbox.json(&format!("{line} --trials 7001")));
    }
}

/// Formats 1 and 2 reported errors that were too small where rare networks carry a moment. Such an error may have grown by
/// up to 10^0.2, or an exact kurtosis may stand in.
fn correct_moments(released: &mut Value, ours: &Value) {
    if let Some(items) = released.as_array_mut() {
        return items.iter_mut().enumerate().for_each(|(at, item)| correct_moments(item, &ours[at]));
    }
    let Some(fields) = released.as_object_mut() else { return };
    for (field, then) in fields {
        let moment = field.trim_end_matches("_se");
        let is_exact = moment.ends_with("kurtosis") && ours[moment] == ours[format!("{moment}_exact")];
        let growth = ours[field].as_f64().zip(then.as_f64()).map(|(now, then)| now / then);
        if is_exact || field.ends_with("_se") && growth.is_some_and(|growth| (1.0..1.585).contains(&growth)) {
            *then = ours[field].clone();
        }
        correct_moments(then, &ours[field]);
    }
}

/// Each folder holds a run that a release stored, and the results that it reported. Where the law of its trials has
/// been corrected since, it also holds the reason why it cannot be extended.
#[test]
fn runs_of_every_released_format_open_and_extend() {
    let inside = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> =
        inside(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored").into()).flat_map(inside).collect();
    assert!(folders.len() >= 12);
    for folder in folders {
        let (sandbox, read) = (Sandbox::new(), |name: &str| fs::read_to_string(folder.join(name)).unwrap());
        for file in inside(folder.clone()) {
            fs::copy(&file, sandbox.path(file.file_name().unwrap())).unwrap();
        }
        let (report, mut released): (Value, Value) =
            (sandbox.json("report ."), serde_json::from_str(&read("results.json")).unwrap());
        let is_early_width = report["command"] == "width" && !folder.parent().unwrap().ends_with("format-3");
        if is_early_width || report["command"] == "signal" {
            correct_moments(&mut released, &report["results"]);
        }
        assert_alike(&report["results"], &released, 1e-4);
        let table = sandbox.read(&format!("{}.csv", report["command"].as_str().unwrap()));
        let header: Vec<&str> = table.lines().next().unwrap().split(',').collect();
        for (column, _) in released[0].as_object().unwrap().iter().filter(|(_, value)| !value.is_array()) {
            assert!(header.contains(&&**column), "the released column {column} is gone");
        }
        // Extended, it must be the run that its command gives today. The tolerance allows for
        // samples that round across an edge on another CPU.
        let total = 2 * stored(&sandbox, ".")["target"].as_u64().unwrap();
        if let Ok(cause) = fs::read_to_string(folder.join("refusal.txt")) {
            sandbox.refuses(&format!("resume . --backend cpu --samples {total}"), 2, cause.trim());
            continue;
        }
        let mut extended = sandbox.json(&format!("resume . --backend cpu --samples {total}"));
        let mut fresh = sandbox.json(&format!("{} {total} --backend cpu", read("command.txt").trim()));
        // The limit's own scores are stored whole, and only the finite networks go on.
        for results in [&mut extended, &mut fresh].into_iter().filter(|report| report["command"] == "predict") {
            results["results"].as_array_mut().unwrap().retain(|result| result["model"] == "finite");
        }
        let last = extended["results"].as_array().unwrap().last().unwrap();
        assert!(last["samples"] == total || last["trials"] == total);
        // Earlier runs began without these, and half the trials must not pass for all.
        let is_later = |field: &str| {
            ["train_gap", "linear", "constant", "accuracy", "limit_size", "median", "logit", "gradient_total"]
                .iter()
                .any(|part| field.contains(part))
        };
        for (field, value) in
            fresh["results"].as_array_mut().unwrap().iter_mut().flat_map(|result| result.as_object_mut().unwrap())
        {
            if is_later(field) && released[0].get(field.replace("test_se", "test_mean")).is_none() {
                *value = Value::Null;
            }
        }
        assert_alike(&extended["results"], &fresh["results"], 1e-5);
    }
}

#[test]
fn an_earlier_merge_among_its_shards_is_passed_over_unless_it_holds_more() {
    let sandbox = Sandbox::new();
    for shard in 0..2 {
        sandbox.json(&format!("tail -a relu --samples 1e6 --backend cpu --shard {shard}/2 --out big"));
    }
    let first = sandbox.json("merge big --out big/merged");
    assert_eq!(sandbox.json("merge big --out again")["results"], first["results"]);
    sandbox.refuses("merge big big/merged", 2, "overlap");
    sandbox.json("resume big/merged --samples 2e6 --backend cpu");
    sandbox.refuses("merge big", 2, "overlap");
}

/// The folder holds one of two shards, which format 2 drew by a sampler that has since been replaced. Today's trials have
/// the same law, at 4.5 standard errors.
#[test]
fn a_run_from_an_earlier_sampler_opens_merges_and_extends() {
    let (sandbox, folder) =
        (Sandbox::new(), PathBuf::from(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/earlier-sampler")));
    let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    ["run.json", "table.csv"].into_iter().for_each(|name| sandbox.write(name, read(name)));
    let mut released: Value = serde_json::from_str(&read("results.json")).unwrap();
    let opened = sandbox.json("report .")["results"].take();
    // That release did not widen this error for the skew of squares.
    let narrow = released[0].as_object_mut().unwrap().remove("rms_se").unwrap().as_f64().unwrap();
    assert!((narrow..1.2 * narrow).contains(&opened[0]["rms_se"].as_f64().unwrap()));
    assert_alike(&opened, &released, 1e-4);
    let other = sandbox.json(&format!("{} 4000 --out other", read("command.txt").trim().replace("0/2", "1/2")));
    let number = |results: &Value, field: &str| results[0][field].as_f64().unwrap();
    let margin = 4.5 * number(&released, "mean_se").hypot(number(&other["results"], "mean_se"));
    assert_close(number(&other["results"], "mean"), number(&released, "mean"), margin, "the mean");

    fs::create_dir(sandbox.path("first")).unwrap();
    sandbox.write("first/run.json", read("run.json"));
    let merged = sandbox.json("merge first other --out merged")["results"].take();
    let total = |results: &Value| number(results, "trials") * number(results, "mean");
    assert_close(total(&merged) / (total(&released) + total(&other["results"])), 1.0, 1e-9, "the sum");
    let extended = sandbox.json("resume merged --trials 8000")["results"].take();
    assert_eq!([&merged[0]["trials"], &extended[0]["trials"]], [4000, 8000]);
    assert_close(number(&extended, "mean"), number(&released, "mean"), margin, "the mean");
}
