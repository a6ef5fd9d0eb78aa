//! Arguments, exit statuses, and the files that a command leaves.

use std::fs;
use std::process::Stdio;

use crate::support::*;

#[test]
fn bad_input_gets_one_line_and_status_2_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("nan.csv", "1,2\n3,NaN\n");
    sandbox.write("x.csv", "1.5,2\n3,4\n5,7\n2,1\n");
    sandbox.write("y.csv", "0\n1\n1\n0\n");
    sandbox.write("short.csv", "0\n1\n");
    sandbox.write("tall.csv", "1.5\n".repeat(2_000_000));
    for (line, cause) in [
        ("tail --rho -1.5", "--rho must be from -1 to 1"),
        ("tail --rho nan", "not a finite number"),
        ("tail --sigma inf", "not a finite number"),
        ("tail --samples 0", "--samples must be at least 1"),
        ("tail --samples -5", "not a whole number"),
        ("tail --dim 0", "dimension must be from 1"),
        ("tail --window 99,95", "the lower one first"),
        ("tail -a rleu", "did you mean 'relu'"),
        ("tail -a x+*2", "column 3"),
        ("tail -a log(x)", "NaN on part of the line"),
        ("tail -a exp(x^2)", "no finite second moment"),
        ("tail -a exp(x) --sigma 10", "overflows f32"),
        ("tail -a x/(1+exp(-x)^2) --sigma 30", "overflows f32"),
        ("tail -a exp(x)/(1+exp(x)) --sigma 70", "overflows f64"),
        ("width -a exp(x)/(1+exp(x)) --sigma 70", "overflows f64"),
        ("kernel -a x+sin(x) --sigma 1000", "oscillates too fast"),
        ("width -a exp(x^2/5) --down-to 1e-9", "is infinite"),
        ("tail --inputs missing.csv", "missing.csv: cannot be read"),
        ("tail --inputs nan.csv", "line 2, column 2"),
        ("tail --inputs x.csv --pair 0,4", "row 4 is out of range"),
        ("tail --inputs x.csv --rho 0.1", "cannot go with --rho"),
        ("tail --out x.csv/run", "cannot write to the output folder"),
        ("tail --weights uniform --sampler projected", "only for Gaussian"),
        ("tail --weights laplace --down-to 1e-9", "only for Gaussian weights"),
        ("tail --down-to 0", "--down-to must be"),
        ("tail --shard 3/3", "no shard 3"),
        ("tail --shard slurm", "needs a job array"),
        ("tail --threads 0", "--threads must be"),
        ("tail --dpi 1e6", "--dpi"),
        ("tail --smaples 5", "did you mean '--samples'"),
        ("tail --backend gpi", "did you mean 'gpu'"),
        ("tial", "did you mean 'tail'"),
        ("width --widths 0", "--widths must be"),
        ("width --stat max --down-to 1e-9", "needs --stat entry"),
        ("width --precision f16 --down-to 1e-9", "only for Gaussian weights"),
        ("width --failure 0.1", "needs --tolerance"),
        ("width --stat operator --inputs tall.csv", "GiB of memory"),
        ("kernel --inputs tall.csv", "GiB of memory"),
        ("ridge --alpha 0,1.1", "--alpha must be from -1 to 1"),
        ("ridge --theory --features 2049", "--theory is for up to 2048 --features"),
        ("ridge --theta -1", "--theta must be from 0"),
        ("ridge --spike 3:0.8 --spike 2:0.8", "squared alphas"),
        ("ridge --model rfn", "did you mean 'rfm'"),
        ("ridge --features 1e6", "GiB of memory"),
        ("ridge --inputs x.csv", "needs --labels"),
        ("ridge --inputs x.csv --labels short.csv", "2 labels for 4 rows"),
        ("ridge --inputs x.csv --labels y.csv --classes 0,6", "no row has the class 6"),
        ("ridge --inputs x.csv --labels y.csv --classes 0,1 --train 4", "too few rows"),
        ("resume nowhere", "holds no run"),
        ("reproduce tial", "did you mean 'tail'"),
    ] {
        sandbox.refuses(line, 2, cause);
    }
    assert_eq!(fs::read_dir(sandbox.path("runs")).unwrap().count(), 0);
}

#[test]
fn a_sparse_window_or_a_constant_summand_warns_and_gives_no_slope() {
    let sandbox = Sandbox::new();
    sandbox.write("zero.csv", "0,0\n1,2.5\n");
    for (flags, cause, kernel) in [
        ("-a x^0", "constant", 1.0),
        ("-a x^3 --inputs zero.csv", "constant", 0.0),
        ("-a tanh --inputs zero.csv --sampler weights", "constant", 0.0),
        ("-a relu --rho -1", "constant", 0.0),
        ("-a relu --rho -1 --down-to 1e-30", "constant", 0.0),
        ("-a tanh --sigma 1e4", "collapsed", 1.0 / 3.0),
        ("-a x --samples 20", "too few samples reach", 0.5),
        ("-a x --samples 1", "too few samples reach", 0.5),
    ] {
        let report = sandbox.json(&format!("tail --backend cpu {flags}"));
        let result = &report["results"][0];
        assert!(
            report["warnings"].to_string().contains(cause) && result["slope"].is_null() && result["slope_se"].is_null(),
            "{flags}: {}",
            report["warnings"]
        );
        assert_close(
            result["kernel_estimate"].as_f64().unwrap(),
            kernel,
            5.5 * result["kernel_se"].as_f64().unwrap() + 1e-4 * kernel,
            flags,
        );
    }
}

#[test]
fn a_run_leaves_its_files_in_a_new_numbered_folder() {
    let sandbox = Sandbox::new();
    sandbox.json("activation relu");
    let output = sandbox.run("tail -a -x^2 -a max(x,0) --samples 5M --rho -0.5 --figure-size 4x3 --dpi 100");
    let (table, notes) = (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
    assert!(
        table.contains("fitted slope")
            && table.contains("approached so slowly")
            && !(table + &notes).contains(['\r', '\x1b'])
    );
    assert!(notes.ends_with("saved in runs/0002-tail\n"), "{notes}");
    let picture = png::Decoder::new(std::io::Cursor::new(fs::read(sandbox.path("runs/0002-tail/tail.png")).unwrap()))
        .read_info()
        .unwrap();
    assert_eq!((picture.info().width, picture.info().height), (400, 300));
    assert!(sandbox.read("runs/0002-tail/tail.svg").contains("<svg"));
    let curve = sandbox.read("runs/0002-tail/tail_curve.csv");
    assert!(
        curve.starts_with(
            "activation,rho,sigma,t,count,log10_p,log10_p_low,log10_p_high,log10_p_exact,log10_p_rounding,in_fit,\
             local_slope,local_slope_se,local_slope_exact\n'-x^2,"
        ) && curve.contains("\n\"max(x,0)\",")
    );
    let report: serde_json::Value = serde_json::from_str(&sandbox.read("runs/0002-tail/report.json")).unwrap();
    for field in ["format", "command", "config", "backend", "seconds", "warnings", "results"] {
        assert!(!report[field].is_null(), "{field}");
    }
}

#[test]
fn nobody_elses_files_are_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.write("kernel.csv", "1,2\n3,4.5\n");
    sandbox.refuses("kernel --inputs kernel.csv --out .", 2, "could be overwritten");
    sandbox.json("kernel --out k");
    sandbox.json("kernel --out k");
    sandbox.refuses("kernel --rho 0.2 --out k", 2, "`rho` is 0.5 there and 0.2 here");
    sandbox.refuses("tail --out k", 2, "another experiment");
}

#[test]
fn without_a_gpu_auto_says_so_and_gpu_says_what_to_install() {
    let sandbox = Sandbox::new();
    let run = |line: &str| sandbox.command(line).env("WGPU_BACKEND", "noop").output().unwrap();
    let (auto, gpu) = (run("tail --samples 1e7"), run("tail --backend gpu"));
    assert!(
        auto.status.success()
            && String::from_utf8_lossy(&auto.stderr).starts_with("no hardware GPU found, so sampling on the CPU")
    );
    assert!(gpu.status.code() == Some(1) && String::from_utf8_lossy(&gpu.stderr).contains("mesa-vulkan-drivers"));
    assert_eq!(String::from_utf8_lossy(&run("devices").stdout).lines().count(), 1);
}

#[test]
fn every_instruction_set_passes_the_selftest() {
    for level in ["portable", "avx2"] {
        let output = Sandbox::new().command("selftest --backend cpu").env("WIDETAIL_SIMD", level).output().unwrap();
        let table = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && table.contains("checks passed") && !table.contains("AVX-512"), "{table}");
    }
}

#[test]
fn reproduce_runs_ordinary_commands_and_computes_its_verdicts() {
    let sandbox = Sandbox::new();
    let report = sandbox.json("reproduce --quick tail deep-tail 4 --backend cpu");
    assert_eq!([0, 1].map(|claim| report["results"][claim]["verdict"].as_str()), [Some("fails"), Some("holds")]);
    assert!(report["warnings"][0].as_str().unwrap().contains("Figure 4 is skipped"));
    let printed = report["config"]["runs"][0]["command"].as_str().unwrap().strip_prefix("widetail ").unwrap();
    let stored: serde_json::Value =
        serde_json::from_str(&sandbox.read("runs/reproduce-quick/tail/report.json")).unwrap();
    assert_eq!(sandbox.json(printed)["results"], stored["results"]);
    assert!(sandbox.read("runs/reproduce-quick/figure-deep-tail.caption.txt").starts_with("Reduced size. ρ = 0.5"));
}

/// A folder refuses any experiment but its own, so each command succeeds only if it is the same run.
#[test]
#[ignore = "two minutes"]
fn reproduce_draws_every_figure_and_prints_the_command_of_each_run() {
    let sandbox = Sandbox::new();
    let report = sandbox.json("reproduce --quick --backend cpu --images /usr/share/datasets/fashion-mnist --out all");
    for run in report["config"]["runs"].as_array().unwrap() {
        let command = run["command"].as_str().unwrap().strip_prefix("widetail ").unwrap().replace('\'', "");
        let before = sandbox.read(&format!("all/{}/report.json", run["figure"].as_str().unwrap()));
        assert_eq!(sandbox.json(&command), serde_json::from_str::<serde_json::Value>(&before).unwrap());
    }
    for name in ["tail", "deep-tail", "width", "bounds", "regimes", "output", "1", "2", "3", "4", "sm1", "sm2", "sm3"] {
        assert!(sandbox.path(format!("all/figure-{name}.png")).exists(), "{name}");
    }
    assert!(sandbox.read("all/figure-4.caption.txt").starts_with("Fashion-MNIST, T-shirt/top against shirt."));
}

#[test]
fn short_help_has_a_few_flags_and_long_help_has_all() {
    let sandbox = Sandbox::new();
    let flags = |line: String| {
        let help = String::from_utf8(sandbox.command(&line).output().unwrap().stdout).unwrap();
        help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --")).count()
    };
    for command in ["tail", "width", "kernel", "ridge", "signal", "train", "fit", "predict"] {
        let [short, long] = ["-h", "--help"].map(|help| flags(format!("{command} {help}")));
        assert!((8..=15).contains(&short) && long > short + 10, "{command}: {short} and {long}");
    }
}

#[test]
fn what_was_read_is_said_once() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "a,b\n0.5,1\n2,0.25\n");
    for flags in ["--seed 0", "--quiet"] {
        let output = sandbox.command(&format!("kernel --inputs t.csv {flags}")).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(text.matches("t.csv: 2 rows").count(), 1, "{text}");
    }
}

#[test]
fn help_has_an_example_for_each_command_and_a_closed_pipe_is_no_error() {
    let sandbox = Sandbox::new();
    for command in [
        "tail",
        "width",
        "kernel",
        "activation",
        "ridge",
        "reproduce",
        "resume",
        "report",
        "merge",
        "devices",
        "selftest",
        "bench",
        "completions",
    ] {
        let help = String::from_utf8(
            sandbox.command(&format!("{command} --help")).env("NO_COLOR", "1").output().unwrap().stdout,
        )
        .unwrap();
        assert!(
            help.split("Example").nth(1).is_some_and(|examples| examples.contains(&format!("widetail {command}")))
                && !help.contains('\x1b'),
            "{help}"
        );
    }
    assert!(String::from_utf8_lossy(&sandbox.run("completions bash").stdout).contains("--down-to"));
    for line in ["tail --samples 1e5 --json", "completions zsh", "--help"] {
        let closed = || Stdio::from(std::io::pipe().unwrap().1);
        assert!(sandbox.command(line).stdout(closed()).stderr(closed()).status().unwrap().success(), "{line}");
    }
}

#[test]
fn a_caption_can_be_left_off_and_its_file_spares_the_users_own_notes() {
    let sandbox = Sandbox::new();
    sandbox.write("tail.txt", "mine");
    sandbox.json("tail --samples 1e4 --backend cpu --out . --no-caption --svg-text");
    let (svg, caption) = (sandbox.read("tail.svg"), sandbox.read("tail.caption.txt"));
    assert!(svg.contains("exact law") && !svg.contains("Gaussian weights") && caption.contains("Gaussian weights"));
    assert_eq!(sandbox.read("tail.txt"), "mine");
}
