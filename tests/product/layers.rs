//! Networks built from layers: the reference table, the grammar's refusals, close points, and runs of them.

use serde_json::Value;
use widetail::{Backend, KernelKind, Width};

use crate::support::*;

const STREAM: &str = "dense,L*residual(layernorm,dense(2N),act,dense(sigma=1/sqrt(L)))";

/// The table's own bars are 1e-8, and 4 combined standard errors. The backends share their draws, so there are 40
/// comparisons, and correct code would fail under once in 300 streams.
fn assert_table_matches(backend: Backend, trials: u64) {
    let mut table = csv::Reader::from_path(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/reference/layers.csv")).unwrap();
    for row in table.records().map(Result::unwrap) {
        let (number, mut width) = (|column: usize| row[column].parse::<f64>().unwrap(), Width::default());
        width.network = Some(row[0].into());
        width.kernel = if &row[1] == "ntk" { KernelKind::Ntk } else { KernelKind::Nngp };
        width.widths = vec![number(2) as usize];
        width.trials = Some(trials);
        let (report, context) = (width.run(&on(backend)).unwrap(), (&row, backend));
        let result = report.results()[0];
        assert_eq!((result.text("network"), result.number("tail_order")), (Some(&row[0]), None));
        assert_close(result.get("limit_size") / number(3), 1.0, 1e-8, context);
        assert_close(result.get("kernel_exact") / number(4), 1.0, 1e-8, context);
        for (found, se, column) in
            [(result.get("shift") + number(4), "shift_se", 5), (result.get("mean"), "mean_se", 7)]
        {
            assert_close(found, number(column), 4.0 * result.get(se).hypot(number(column + 1)), context);
        }
    }
}

/// At σ = 1e-4, cos x is 1 − x²/2 and the sigmoid is ½ + x/4, so the centred states have the correlations ρ² and ρ.
/// Centred, ReLU has (1/π)(√(1 − ρ²) + ρ(π − arccos ρ) − 1) over 1 − 1/π.
#[test]
fn a_nearly_constant_state_keeps_its_correlation_through_layernorm() {
    use std::f64::consts::PI;
    let (sandbox, of_relu) = (Sandbox::new(), (0.75f64.sqrt() + PI / 3.0 - 1.0) / (PI - 1.0));
    let small = "dense(sigma=1e-4)";
    for (layers, expected) in [
        (format!("{small},map(cos(x))"), 0.25),
        ("dense(sigma=1e-9),map(cos(x))".into(), 0.25),
        (format!("{small},sigmoid"), 0.5),
        ("dense,map(1e7+relu(x))".into(), of_relu),
        (format!("{small},map(cos(x)),scale(3),dropout(0),rmsnorm"), 0.25),
        (format!("dense,product(({small},map(cos(x))),({small},map(cos(x))))"), 0.25),
        // A variance of 5e-17 from the cosine, and as much again from a branch that has a correlation of 1.
        (format!("{small},map(cos(x)),residual(dense(sigma=sqrt(5e-17)))"), 0.625),
    ] {
        sandbox.json(&format!("kernel --network {layers},layernorm(eps=0) --out k"));
        let kernel = Vec::from_iter(sandbox.read("k/kernel.csv").split([',', '\n']).flat_map(str::parse::<f64>));
        kernel
            .iter()
            .zip([1.0, expected, expected, 1.0])
            .for_each(|(&found, entry)| assert_close(found, entry, 1e-7, &layers));
        assert_eq!(kernel.len(), 4);
        std::fs::remove_dir_all(sandbox.path("k")).unwrap();
    }
    sandbox.refuses("kernel --network dense,map(1e7+sign(x)),layernorm", 2, "so nearly constant");
}

#[test]
fn limits_and_moments_match_the_table_from_neural_tangents() {
    assert_table_matches(Backend::Cpu, 20_000);
}

#[test]
#[ignore = "a minute on a software adapter"]
fn sweep_a_gpu_matches_the_table_from_neural_tangents() {
    if has_gpu() {
        assert_table_matches(Backend::Gpu, 4000);
    }
}

#[test]
fn a_mistake_gets_its_place_and_a_suggestion() {
    let sandbox = Sandbox::new();
    let nested = format!("dense,{}relu{}", "(".repeat(17), ")".repeat(17));
    for (text, cause) in [
        ("dense,layrnorm", "column 7: unknown layer 'layrnorm'; did you mean 'layernorm'?"),
        ("dense,rleu", "did you mean 'relu'?"),
        ("dense(sigam=2)", "column 7: dense takes no 'sigam'; did you mean 'sigma'?"),
        ("dense(sigma=1,sigma=2)", "twice"),
        ("dense(4M)", "column 7: '4M' is not a width"),
        ("dense(-N)", "is not a width"),
        ("dense(N*N)", "has a number that depends on N"),
        ("dense,residual(dense", "column 15: this '(' is never closed"),
        ("dense)", "column 6: this ')' closes nothing"),
        ("dense,,relu", "column 7: expected a layer"),
        ("dense(N)relu", "column 9: expected ','"),
        ("(dense,relu)*3", "a count goes first"),
        ("2.5*dense", "is not a count"),
        ("dense,dropout(1)", "column 15: p must be from 0"),
        ("dense,scale", "needs a number"),
        ("dense,product(dense)", "needs two parts"),
        ("dense,product(dense,relu,dense)", "group layers by brackets"),
        ("dense,map(log(x))", "NaN on part of the line"),
        ("residual(dense)", "start the network with dense"),
        ("dense,residual(dense(2N))", "changes the width from N to 2N"),
        ("dense,product(dense,dense(2N))", "the widths N and 2N"),
        ("relu", "needs a dense layer"),
        ("1e9*(1e9*dense)", "20000 layers"),
        ("4001*dense", "4000 dense and dropout layers"),
        (&nested, "nested 16 deep"),
        (&"dense,".repeat(700), "up to 4000 characters"),
        ("L*dense", "needs a --depth"),
        ("dense --depth 2", "this network has no L"),
        ("dense,gelu,dense -a tanh", "this network has no act"),
        ("dense,dense --sigma critical", "for plain chains"),
        ("dense,dense --weights uniform", "only for Gaussian weights"),
        ("dense,dense --down-to 1e-9", "needs the exact law"),
        ("dense,residual(residual(dense))", "'residual(residual(dense))' has a path"),
        ("dense,relu,tanh", "'tanh' acts on a state that is not Gaussian"),
        ("dense(64),relu,dense", "'dense(64)' has a width that does not grow"),
        ("dense,dense(std=0.02)", "'dense(std=0.02)' fixes std"),
        ("dense,4000*residual(dense)", "dense and dropout layers"),
        (
            "dense,2000*residual(dense(sigma=0.01)) --kernel ntk --widths 4e6 --stat max --inputs IMAGES",
            "GiB of memory",
        ),
    ] {
        sandbox.refuses(&format!("width --network {text}"), 2, cause);
    }
}

#[test]
fn a_plain_chain_gives_the_same_however_it_is_written() {
    let sandbox = Sandbox::new();
    let results = |flags: &str| {
        sandbox.json(&format!("width --widths 9 --trials 500 --sigma critical {flags}"))["results"].take()
    };
    let expected = results("--depth 3");
    assert_eq!(expected[0]["network"], "3*(dense, relu)");
    for flags in ["3*(Dense,ReLU)", "L*(dense,act) --depth 3", "dense,relu,2*(dense,map(relu))"] {
        assert_eq!(results(&format!("--network {flags}")), expected, "{flags}");
    }
}

/// With no limit, the mean of `dense, residual(residual(dense))` is 5 where the rule would give 3. The bar is 5 errors.
#[test]
fn a_network_with_no_limit_gives_only_its_own_kernel() {
    let (sandbox, line) = (Sandbox::new(), "kernel --network dense,residual(residual(dense))");
    sandbox.refuses(line, 2, "--width gives one network's own kernel");
    let report = sandbox.json(&format!("{line} --width 1e5 --out own"));
    assert_close(report["results"][0]["max"].as_f64().unwrap(), 5.0, 0.12, "the diagonal");
    assert!(report["results"][0]["deviation_max"].is_null() && !sandbox.path("own/kernel.npy").exists());
    assert!(sandbox.path("own/kernel_empirical.npy").exists());
    // rmsnorm gives each of the 100 inputs a mean square of 1, and the first dense layer does not divide by them.
    let report = sandbox.json("kernel --network rmsnorm(eps=0),dense(std=0.5),dense(std=0.01) --width 1e5");
    assert_close(report["results"][0]["max"].as_f64().unwrap(), 250.0, 8.0, "the diagonal");
}

/// f64 networks with every weight give 0.104 ± 0.002 at width 128, and the deviation falls as 1/√N. The bars are 4 errors.
#[test]
fn close_points_are_followed_through_chaos() {
    let sandbox = Sandbox::new();
    sandbox.write("close.csv", format!("1.0,0,0,0\n{},{},0,0\n0,0,1,0\n0,0,1,1e-5\n", 0.001f64.cos(), 0.001f64.sin()));
    let line = "width -a tanh --sigma 2.5 --depth 25 --stat max --inputs close.csv";
    for backend in ["cpu", "gpu"].into_iter().take(1 + usize::from(has_gpu())) {
        let report = sandbox.json(&format!("{line} --widths 128 --trials 3000 --backend {backend}"));
        let [mean, se] = ["mean", "mean_se"].map(|field| report["results"][0][field].as_f64().unwrap());
        assert_close(mean, 0.104, 4.0 * se.hypot(0.002), backend);
        assert_eq!(report["backend"]["kind"], "cpu");
    }
    let wide = sandbox.json(&format!("{line} --widths 4096 --trials 100"))["results"][0]["mean"].as_f64().unwrap();
    assert!((0.014..0.026).contains(&wide), "{wide}");
}

#[test]
#[ignore = "long"]
fn sweep_every_statistic_sweeps_shards_resumes_and_searches() {
    let means = |report: &Value| {
        Vec::from_iter(report["results"].as_array().unwrap().iter().map(|result| result["mean"].as_f64().unwrap()))
    };
    let cases = ["entry --kernel ntk", "max", "frobenius --kernel ntk", "operator", "output"];
    let backends = ["cpu", "gpu"].into_iter().take(1 + usize::from(has_gpu()));
    for (backend, stat) in backends.flat_map(|backend| cases.map(|stat| (backend, stat))) {
        let sandbox = Sandbox::new();
        let line = format!(
            "width --network {STREAM} -a relu -a erf --depth 1,2 --inputs IMAGES --rows 3 --normalize --widths 40 --stat {stat}"
        );
        let whole = sandbox.json(&format!("{line} --backend cpu --trials 600"));
        for shard in 0..2 {
            sandbox.json(&format!("{line} --backend {backend} --trials 300 --shard {shard}/2 --out parts"));
        }
        sandbox.json("merge parts --out merged");
        let resumed = sandbox.json(&format!("resume merged --trials 600 --backend {backend}"));
        assert_eq!(means(&whole).len(), 4);
        means(&resumed)
            .into_iter()
            .zip(means(&whole))
            .for_each(|(a, b)| assert_close(a / b, 1.0, 2e-3, (backend, stat)));
    }
    // Q is a mean of N squares of normals, and a χ² law has it within 30% nine times in ten from N = 58 on.
    let report = Sandbox::new().json("width --network dense,scale(3) --rho 1 --tolerance 30% --failure 0.1");
    assert!((58..75).contains(&report["results"][0]["required_width"].as_u64().unwrap()), "{}", report["results"][0]);
}
