//! What differs from one machine to the next: instruction sets, drivers, schedulers, limits and paths.

use std::process::{Command, Output};

use serde_json::Value;

use crate::support::{Sandbox, assert_close, available, has_gpu};

fn run(sandbox: &Sandbox, line: &str, variables: &[(&str, &str)]) -> Output {
    sandbox.command(&format!("{line} --json")).envs(variables.iter().copied()).output().unwrap()
}

#[track_caller]
fn report_of(output: Output) -> Value {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
fn assert_refused(output: &Output, status: i32, cause: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(status) && message.contains(cause), "{:?}: {message}", output.status);
}

#[test]
fn skylakes_generator_gives_the_bits_of_the_usual_one() {
    let sandbox = Sandbox::new();
    // Each draws thousands of the words that need refining. One thread adds its sums in one order.
    for flags in ["--samples 3e7", "--samples 3e6 --down-to 1e-50", "--samples 1e6 --weights laplace --dim 67"] {
        let line = format!("tail -a relu --backend cpu --threads 1 --dpi 50 {flags}");
        let [usual, skylake] =
            ["avx2", "skylake"].map(|level| report_of(run(&sandbox, &line, &[("WIDETAIL_SIMD", level)])));
        let counts = |report: &Value| {
            report["results"][0]["curve"]
                .as_array()
                .unwrap()
                .iter()
                .map(|point| point["count"].clone())
                .collect::<Vec<_>>()
        };
        assert_eq!(counts(&usual), counts(&skylake));
        let [first, second] =
            [&usual, &skylake].map(|report| report["results"][0]["kernel_estimate"].as_f64().unwrap());
        assert_close(first, second, 1e-14, flags);
        #[cfg(target_arch = "x86_64")]
        assert_eq!(
            skylake["backend"]["name"].to_string().contains("generator"),
            std::arch::is_x86_feature_detected!("avx512vl")
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn opengl_samples_and_one_adapter_under_two_manifests_is_listed_once() {
    let (sandbox, opengl) = (Sandbox::new(), [("WGPU_BACKEND", "gl")]);
    let listed = |variables: &[(&str, &str)]| {
        report_of(run(&sandbox, "devices", variables))["results"].as_array().unwrap().len()
    };
    if available(listed(&opengl) > 1, "OpenGL adapter") {
        let result =
            &report_of(run(&sandbox, "tail -a x^2 --samples 1e6 --backend gpu --dpi 50", &opengl))["results"][0];
        assert_close(
            result["kernel_estimate"].as_f64().unwrap(),
            1.5,
            5.0 * result["kernel_se"].as_f64().unwrap(),
            "K",
        );
    }
    let manifest = format!("/usr/share/vulkan/icd.d/lvp_icd.{}.json", std::env::consts::ARCH);
    if available(std::fs::copy(&manifest, sandbox.path("again.json")).is_ok(), "manifest of Mesa's software driver") {
        assert_eq!(listed(&[("VK_ICD_FILENAMES", &format!("{manifest}:{}", sandbox.path("again.json").display()))]), 2);
    }
}

#[test]
fn subnormal_features_are_right_on_the_cpu_and_never_given_to_a_gpu() {
    if !has_gpu() {
        return;
    }
    let (sandbox, tiny) = (Sandbox::new(), "-a tanh(x)^2 --sigma 2e-19");
    for command in
        ["tail", "width", "width --stat max", "width --kernel ntk", "width --tolerance 1e-75", "kernel --width 9"]
    {
        sandbox.refuses(&format!("{command} {tiny} --backend gpu"), 2, "flush to zero");
    }
    // Naming the device makes `auto` take a software adapter too.
    let report = sandbox.json(&format!("tail {tiny} --samples 1e7 --device 0"));
    assert!(report["backend"]["kind"] == "cpu" && report["warnings"][0].to_string().contains("flush to zero"));
    // Here tanh(x)² is x², and K = (1 + 2ρ²)σ⁴. A false alarm at five standard errors comes once in a million seeds.
    let [estimate, se] = ["kernel_estimate", "kernel_se"].map(|field| report["results"][0][field].as_f64().unwrap());
    assert_close(estimate, 1.5 * 2e-19f64.powi(4), 5.0 * se, "K");
}

#[test]
fn a_task_that_cannot_see_its_gpu_fails_or_warns() {
    let (sandbox, slice) = (Sandbox::new(), [("SLURM_JOB_ID", "9"), ("CUDA_VISIBLE_DEVICES", "MIG-5e")]);
    assert_refused(&run(&sandbox, "tail --samples 1e5 --backend gpu", &slice), 1, "MIG slice");
    let report = report_of(run(&sandbox, "tail --samples 1e5 --dpi 50", &slice));
    assert!(report["backend"]["kind"] == "cpu" && report["warnings"][0].to_string().contains("MIG slice"));
}

#[test]
fn a_variable_that_hides_every_gpu_is_obeyed_unless_a_device_is_named() {
    if !has_gpu() {
        return;
    }
    let (sandbox, line) = (Sandbox::new(), "tail -a relu --samples 1e4 --dpi 50");
    let hidden = ["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"].map(|name| (name, ""));
    assert_refused(&run(&sandbox, &format!("{line} --backend gpu"), &hidden), 2, "CUDA_VISIBLE_DEVICES='' with HIP");
    assert_eq!(report_of(run(&sandbox, line, &hidden))["backend"]["kind"], "cpu");
    assert_eq!(report_of(run(&sandbox, &format!("{line} --device 0"), &hidden))["backend"]["kind"], "gpu");
    let first = hidden.map(|(name, _)| (name, "0"));
    assert_eq!(report_of(run(&sandbox, &format!("{line} --backend gpu"), &first))["backend"]["kind"], "gpu");
}

#[test]
fn any_slurm_job_keeps_to_its_cores_and_to_the_cpu_if_it_has_no_gpu() {
    let (sandbox, job) = (Sandbox::new(), [("SLURM_JOB_ID", "9"), ("SLURM_CPUS_PER_TASK", "1")]);
    for line in ["tail --samples 1e5", "width --trials 100", "kernel --width 9"] {
        let output = run(&sandbox, &format!("{line} --dpi 50"), &job);
        assert!(String::from_utf8_lossy(&output.stderr).contains("this job was given no GPU"), "{line}");
        assert_eq!(report_of(output)["backend"]["kind"], "cpu");
    }
    let measured = report_of(run(&sandbox, "bench --backend cpu --repeats 1 --duration 0.001 --dpi 50", &job));
    assert!(measured["results"].as_array().unwrap().iter().all(|result| result["threads"] == 1));
    // One timing has no spread.
    assert!(measured["results"].as_array().unwrap().iter().all(|result| result["spread_percent"].is_null()));
}

#[test]
#[cfg(target_os = "linux")]
fn limits_on_memory_give_a_refusal_and_not_an_abort() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", (0..12_000).map(|row| format!("{}.5,1.5\n", row % 97)).collect::<String>());
    let mut limited = Command::new("bash");
    limited.args([
        "-c",
        "ulimit -v 1000000 && exec \"$0\" kernel --inputs rows.csv --threads 2",
        env!("CARGO_BIN_EXE_widetail"),
    ]);
    assert_refused(&limited.current_dir(sandbox.path("")).output().unwrap(), 2, "GiB of memory");
    assert_refused(
        &run(&sandbox, "kernel --inputs rows.csv", &[("SLURM_MEM_PER_NODE", "1024")]),
        2,
        "there are 1.00 GiB",
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_run_whose_input_has_a_name_that_is_not_utf8_resumes() {
    use std::os::unix::ffi::OsStrExt;
    let (sandbox, name) = (Sandbox::new(), std::ffi::OsStr::from_bytes(b"caf\xe9.csv"));
    std::fs::write(sandbox.path(name), "0.5,1.5\n2.5,0.1\n").unwrap();
    report_of(sandbox.command("tail --samples 1e4 --out run --json --dpi 50 --inputs").arg(name).output().unwrap());
    assert_eq!(sandbox.json("resume run --samples 2e4")["results"][0]["samples"], 20_000);
}

#[test]
fn a_merge_of_one_shard_in_a_million_resumes_to_the_counts_of_a_whole_run() {
    let (sandbox, line) = (Sandbox::new(), "tail -a relu --samples 5e7 --backend cpu");
    sandbox.json(&format!("{line} --shard 0/1048576 --out parts"));
    sandbox.json("merge parts --out all");
    let [resumed, whole] = [sandbox.json("resume all --backend cpu"), sandbox.json(line)];
    assert_eq!((&resumed["complete"], &resumed["results"][0]["curve"]), (&true.into(), &whole["results"][0]["curve"]));
}
