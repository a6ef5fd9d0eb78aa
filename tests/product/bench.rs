//! What `bench` measures and prints. No test depends on how fast anything is.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::{Sandbox, has_gpu};

#[test]
#[ignore = "a minute on a software adapter"]
fn sweep_bench_measures_every_workload_and_labels_software() {
    let report = Sandbox::new().json("bench --repeats 1 --duration 1ms");
    let rows = report["results"].as_array().unwrap();
    for workload in ["generator", "tail", "width", "signal", "ridge"] {
        assert!(rows.iter().any(|row| row["workload"] == workload && row["normals_per_second"].as_f64() > Some(0.0)));
    }
    for case in ["residual blocks", "real data"] {
        assert!(rows.iter().any(|row| row["case"].as_str().unwrap().contains(case)), "{case}");
    }
    for row in rows.iter().filter(|row| row["workgroup"].is_number()) {
        assert!(row["bytes_read_per_sample"].as_f64() > Some(0.0) && row["waits_per_batch"] == 1, "{row}");
        assert!(
            row["dispatches_per_group"].as_f64() >= Some(1.0) && row["trials_per_group"].as_f64() >= Some(1.0),
            "{row}"
        );
        assert_eq!(row["host_seconds_per_sample"].is_number(), cfg!(any(target_os = "linux", target_os = "macos")));
    }
    assert!(rows.iter().all(|row| (row["software"] == true) == (row["label"] == "software adapter")));
    assert_eq!(
        (rows.iter().any(|row| row["compile_seconds"].is_number()), &report["warnings"]),
        (has_gpu(), &serde_json::json!([]))
    );
}

#[test]
fn each_workload_has_one_row_with_the_devices_side_by_side() {
    let sandbox = Sandbox::new();
    let output =
        sandbox.run("bench --only tail-proj*,width-entry --repeats 3 --duration 1ms --threads 1 --dpi 50 --out run");
    let (table, report) = (String::from_utf8_lossy(&output.stdout), sandbox.read("run/report.json"));
    let rows = Vec::from_iter(table.lines().take_while(|line| !line.is_empty()));
    assert!(rows.len() == 3 && rows[1].contains("samples/s") && rows[2].contains("networks/s"), "{table}");
    assert_eq!(rows[0].contains("speed-up"), has_gpu());
    let report: Value = serde_json::from_str(&report).unwrap();
    for row in report["results"].as_array().unwrap().chunk_by(|a, b| a["name"] == b["name"]) {
        assert!(
            row[0]["speedup"].is_null()
                && row
                    .iter()
                    .all(|result| result["whole_runs"].as_array().unwrap().is_empty()
                        == (result["name"] == "width-entry"))
        );
        for gpu in &row[1..] {
            let [low, speedup, high] =
                ["speedup_low", "speedup", "speedup_high"].map(|field| gpu[field].as_f64().unwrap());
            assert_eq!(
                speedup,
                gpu["samples_per_second"].as_f64().unwrap() / row[0]["samples_per_second"].as_f64().unwrap()
            );
            assert!(low < speedup && speedup < high && gpu["dispatches_per_group"].is_number());
        }
    }
    assert!(sandbox.path("run/bench.png").exists() && sandbox.path("run/bench_tail.png").exists());
    sandbox.refuses("bench --only tails", 2, "no workload matches --only 'tails'; there are generator, tail-projected");
}

#[cfg(unix)]
#[test]
fn an_interrupted_benchmark_keeps_its_finished_rows() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("bench --backend cpu --repeats 2 --duration 20ms --threads 1 --dpi 50 --out run");
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut notes = BufReader::new(child.stderr.take().unwrap()).lines();
    notes.find(|note| note.as_ref().unwrap().contains("measuring tail-projected")).unwrap().unwrap();
    assert!(Command::new("sh").args(["-c", "kill -INT $0", &child.id().to_string()]).status().unwrap().success());
    assert!(notes.all(|note| !note.unwrap().contains("resume")) && child.wait().unwrap().code() == Some(130));
    let report: Value = serde_json::from_str(&sandbox.read("run/report.json")).unwrap();
    assert!(
        report["results"][0]["name"] == "generator" && report["warnings"][0].as_str().unwrap().contains("interrupted")
    );
}
