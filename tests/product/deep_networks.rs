//! Deep networks: their limits, their exact laws, and what is refused.

use widetail::{Kernel, KernelKind, ReadOptions, RunOptions, Stat, Table, Width};

use crate::support::*;

fn number(row: &[String], column: usize) -> f64 {
    row[column].parse().unwrap()
}

#[test]
fn limits_match_the_reference_table() {
    for row in reference("network_limits") {
        let [rho, first, second] = [4, 5, 6].map(|column| number(&row, column));
        let mut kernel = Kernel::default();
        (kernel.activations, kernel.depths) = (activations(&[&row[0]]), vec![number(&row, 3) as usize]);
        (kernel.layer.sigma, kernel.layer.bias) = (Some(number(&row, 1)), number(&row, 2));
        kernel.layer.inputs = points(&[[first, 0.0], [second * rho, second * (1.0 - rho * rho).sqrt()]]);
        for (kind, column) in [(KernelKind::Nngp, 7), (KernelKind::Ntk, 10)] {
            kernel.kernel = kind;
            let report = kernel.run(&RunOptions::default()).unwrap();
            for (place, column) in [0, 1, 3].into_iter().zip(column..) {
                assert_close(report.matrix("kernel").unwrap()[place] / number(&row, column), 1.0, 1e-8, (&row, column));
            }
        }
    }
}

#[test]
fn a_rectangular_kernel_is_a_corner_of_the_square_one_across_tiles() {
    let row = |at: usize| [1.0, 2.0, 3.0].map(|step| (step * (at % 1100) as f64).sin());
    let rows: Vec<[f64; 3]> = (0..1130).map(row).collect();
    let mut kernel = Kernel::default();
    (kernel.depths, kernel.kernel, kernel.layer.critical, kernel.layer.bias) = (vec![1, 3], KernelKind::Ntk, true, 0.2);
    kernel.layer.inputs = points(&rows);
    let square = kernel.run(&RunOptions::default()).unwrap();
    (kernel.layer.inputs, kernel.against) = (points(&rows[1090..]), points(&rows[..1090]));
    let corner = kernel.run(&RunOptions::default()).unwrap();
    let result = &corner.kernel_results().unwrap()[1];
    assert_eq!((result.points, result.columns, result.depth, &*result.file), (40, 1090, 3, "kernel_1.npy"));
    for (at, &entry) in corner.matrix("kernel_1").unwrap().iter().enumerate() {
        assert_close(entry, square.matrix("kernel_1").unwrap()[(1090 + at / 1090) * 1130 + at % 1090], 1e-9, at);
    }
}

#[test]
fn the_command_writes_rectangles_and_draws_trial_zero_of_width() {
    let sandbox = Sandbox::new();
    sandbox.json("kernel --inputs IMAGES --rows 5 --against IMAGES --normalize --depth 2 --out corner");
    let table = Table::read(sandbox.path("corner/kernel.npy"), &ReadOptions::default()).unwrap();
    assert_eq!((table.rows(), table.columns()), (5, 64));
    let network = "-a gelu --inputs IMAGES --rows 5 --normalize --depth 3 --kernel ntk --sigma 1.5 --bias 0.1";
    let drawn = sandbox.json(&format!("kernel {network} --width 50"))["results"][0]["deviation_max"].as_f64().unwrap();
    let trial = sandbox.json(&format!("width {network} --widths 50 --trials 1 --stat max"));
    assert_close(drawn, trial["results"][0]["mean"].as_f64().unwrap(), 1e-9, "trial 0");
}

/// The exact curve must equal the table, and each count must be binomial about it: 160 checks at 1e-7 each.
#[test]
#[ignore = "long"]
fn sweep_survival_on_one_input_matches_the_table_on_both_paths() {
    let table = reference("network_survival");
    for rows in table.chunk_by(|a, b| a[..3] == b[..3]) {
        let (neurons, depth) = (number(&rows[0], 1) as usize, number(&rows[0], 2) as usize);
        let mut width = Width::default();
        (width.activations, width.widths, width.depths) = (activations(&[&rows[0][0]]), vec![neurons], vec![depth]);
        // One layer alone has the one-layer convolution, which is good to 1% only.
        width.depths.push(depth + 1);
        // A share above 1 is reached only from above.
        let rows: Vec<_> = rows.iter().filter(|row| number(row, 3) > 2.0).collect();
        (width.relative, width.at) = (true, rows.iter().map(|row| number(row, 3) - 1.0).collect());
        for (options, copies) in backends().iter().flat_map(|options| [(options, 1), (options, 3)]) {
            let trials = 4_000_000 / (neurons * depth * copies * copies).max(400) as u64;
            (width.layer.inputs, width.trials) = (points(&vec![[0.6, 0.8]; copies]), Some(trials));
            width.stat = if copies == 1 { Stat::Entry } else { Stat::Max };
            let report = width.run(options).unwrap();
            let curve = &report.width_results().unwrap()[0].curve;
            assert_eq!(curve.len(), rows.len());
            for (point, row) in curve.iter().zip(&rows) {
                assert_binomial(point.count as f64, trials as f64, 10f64.powf(number(row, 4)), (row, copies));
                if copies == 1 {
                    assert_close(point.log10_p_exact.unwrap() / number(row, 4), 1.0, 1e-5, row);
                }
            }
        }
    }
}

/// Each comparison is at 5 standard errors.
#[test]
fn moments_follow_the_product_law_however_small_the_kernel_gets() {
    let sandbox = Sandbox::new();
    // Each layer halves the variance, which ends far below f32's range.
    let report = sandbox.json("width --rho 1 --depth 300 --widths 20000 --trials 100 --backend cpu");
    let field = |report: &serde_json::Value, name: &str| report["results"][0][name].as_f64().unwrap();
    let (limit, spread) = (0.5f64.powi(300), (1.00025f64.powi(300) - 1.0).sqrt());
    assert_close(field(&report, "limit_size") / limit, 1.0, 1e-12, "the limit");
    assert_close(field(&report, "rms_exact") / limit, spread, 1e-12, "the exact RMS");
    assert_close(field(&report, "spread"), limit * spread, 5.0 * field(&report, "spread_se"), "the spread");
    assert_close(field(&report, "shift"), 0.0, 5.0 * field(&report, "shift_se"), "the shift");
    for backend in ["cpu", "gpu"].into_iter().take(1 + usize::from(has_gpu())) {
        let report =
            sandbox.json(&format!("width -a x --stat output --depth 4 --widths 64 --trials 6e4 --backend {backend}"));
        let exact = 3.0 * (1.03125f64.powi(4) - 1.0);
        assert_close(field(&report, "kurtosis_exact"), exact, 1e-12, backend);
        assert_close(field(&report, "kurtosis"), exact, 5.0 * field(&report, "kurtosis_se"), backend);
    }
    let report = sandbox.json("width -a x^2 --rho 1 --depth 2,3 --widths 30 --trials 1000 --down-to 1e-100");
    for (result, order) in report["results"].as_array().unwrap().iter().zip([1.0 / 6.0, 1.0 / 14.0]) {
        assert_close(result["tail_order"].as_f64().unwrap(), order, 1e-12, "the order");
        assert_close(result["last_log10_p"].as_f64().unwrap(), -100.5, 0.5, "the curve's end");
    }
}

/// The answer errs on the safe side at 95% confidence, and by under 30% all but once in 1e4 streams.
#[test]
fn the_required_width_is_next_to_where_the_exact_law_meets_the_tolerance() {
    let (sandbox, network) = (Sandbox::new(), "width --rho 1 --sigma 3 --relative");
    for backend in ["cpu", "gpu"].into_iter().take(1 + usize::from(has_gpu())) {
        let report = sandbox
            .json(&format!("{network} --depth 1,3 --tolerance 0.7 --failure 0.1 --backend {backend} --out {backend}"));
        assert!(sandbox.path(backend).join("width_depth.png").exists());
        for result in report["results"].as_array().unwrap() {
            let (depth, width) = (&result["depth"], result["required_width"].as_u64().unwrap());
            let widths = [0.7, 1.1].map(|share| (share * width as f64).round().to_string()).join(",");
            let exact = sandbox.json(&format!("{network} --depth {depth} --widths {widths} --at 0.7 --trials 1"));
            let [narrow, wide] = [0, 1].map(|at| exact["results"][at]["curve"][0]["log10_p_exact"].as_f64().unwrap());
            assert!(narrow > -1.0 && wide < -1.0, "{depth} {width} {narrow} {wide}");
        }
    }
}

#[test]
fn relative_results_are_the_absolute_ones_over_the_limits_size() {
    let sandbox = Sandbox::new();
    // Two unit inputs at 60° give the linear kernel [[4, 2], [2, 4]].
    for (stat, size) in [("entry", 4.0), ("max", 4.0), ("frobenius", 40f64.sqrt()), ("operator", 6.0)] {
        let line = format!("width -a x --sigma 2 --stat {stat} --widths 30 --trials 2000");
        let absolute = sandbox.json(&format!("{line} --at {}", 0.3 * size))["results"][0].take();
        let relative = sandbox.json(&format!("{line} --at 0.3 --relative"))["results"][0].take();
        assert_close(absolute["limit_size"].as_f64().unwrap(), size, 1e-6, stat);
        for field in ["mean", "rms_se", "quantile_99", "bound_99"] {
            assert_close(
                relative[field].as_f64().unwrap() * size / absolute[field].as_f64().unwrap(),
                1.0,
                1e-5,
                (stat, field),
            );
        }
        assert!(relative["curve"][0]["t"] == 0.3 && relative["curve"][0]["count"] == absolute["curve"][0]["count"]);
    }
    assert!(
        sandbox.json("width --inputs IMAGES --pair 3,9 --trials 10")["notes"][0]
            .as_str()
            .unwrap()
            .contains("rows 3 and 9 of the 64")
    );
}

#[test]
fn the_profile_names_the_phase() {
    let sandbox = Sandbox::new();
    // With σ = 1, ReLU maps q to q/2 + 1/4.
    let relu = sandbox.json("activation relu --bias 0.5")["results"][0].take();
    assert!(relu["fixed_point"] == 0.5 && relu["chi"] == 0.5 && relu["phase"] == "ordered", "{relu}");
    assert_eq!(sandbox.json("activation tanh --bias 0.3 --sigma critical")["results"][0]["phase"], "critical");
    assert_eq!(sandbox.json("activation mish --sigma 2")["results"][0]["phase"], "chaotic");
}

#[test]
fn what_cannot_be_drawn_exactly_is_refused_with_its_reason() {
    let sandbox = Sandbox::new();
    sandbox.write("narrow.csv", "1.5,2\n3,4\n");
    sandbox.write("zeros.csv", "0,0\n0,0\n");
    for (line, cause) in [
        ("width --depth 2 --weights uniform", "only for Gaussian weights"),
        ("width --depth 0", "--depth must be from 1"),
        ("width --depth 2 --widths 1e7", "--widths must be from 1 to 4194304"),
        ("width --bias -1", "--bias"),
        ("kernel -a sign --kernel ntk", "it jumps at x = 0"),
        ("width --stat output --kernel ntk", "no --kernel ntk"),
        ("width -a tanh --depth 2 --down-to 1e-9", "homogeneous"),
        ("kernel -a x^2 --depth 20", "explodes by layer"),
        ("kernel --depth 1000", "vanishes by layer"),
        ("width -a x^3 --depth 5 --widths 2 --backend cpu", "f32 cannot hold"),
        ("width -a softplus --sigma critical", "no critical --sigma"),
        ("kernel --sigma 1,2", "one --sigma"),
        ("kernel --inputs IMAGES --against narrow.csv", "have 2 values each"),
        ("kernel --inputs IMAGES --against IMAGES --width 3", "cannot go with --against"),
        ("width --inputs zeros.csv --relative", "nothing to divide by"),
    ] {
        sandbox.refuses(line, 2, cause);
    }
    if has_gpu() {
        sandbox.refuses("width -a x^3 --depth 5 --widths 2 --backend gpu", 2, "f32 cannot hold");
    }
}

#[test]
fn what_the_trials_cannot_show_is_withheld() {
    let sandbox = Sandbox::new();
    // So small a variance never meets tanh's bound.
    assert!(
        sandbox.json("width -a tanh --depth 100 --sigma 0.5 --widths 64 --trials 1000")["results"][0]["rms"].is_null()
    );
}

#[test]
fn a_tolerance_above_the_limit_is_warned_of() {
    let sandbox = Sandbox::new();
    let warnings = |flags: &str| sandbox.json(&format!("width --backend cpu {flags}"))["warnings"].to_string();
    // The limit's size is 2⁻²⁰, and then 1/2.
    assert!(warnings("--depth 20 --tolerance 0.1").contains("a kernel of 0 meets it"));
    assert!(!warnings("--tolerance 0.4").contains("a kernel of 0 meets it"));
}

#[test]
fn a_cell_that_overflows_is_named_and_the_others_are_reported() {
    let sandbox = Sandbox::new();
    for backend in ["cpu", "gpu"].into_iter().take(1 + usize::from(has_gpu())) {
        for flags in ["", " --stat output", " --stat operator --inputs IMAGES --rows 3 --normalize"] {
            // Networks of depth 5 stray from their limit, and at depth 20 the limit itself is beyond f64.
            let line = format!("width -a x^3 --widths 2,30 --trials 300 --backend {backend}{flags} --depth 1");
            let (report, alone) = (sandbox.json(&format!("{line},5,20")), sandbox.json(&format!("{line},2")));
            let results = report["results"].as_array().unwrap();
            assert_eq!([0, 1].map(|at| &results[at]["curve"]), [0, 1].map(|at| &alone["results"][at]["curve"]));
            for (result, cause) in [(&results[2], "f32 cannot hold"), (&results[5], "explodes by layer")] {
                assert!(result["overflow"].as_str().unwrap().contains(cause) && result["mean"].is_null(), "{result}");
            }
            let warnings = report["warnings"].to_string();
            assert!(
                warnings.contains("x^3, L = 5, N = 2 has no result") && warnings.contains("x^3, L = 20 has no result")
            );
        }
        let report = sandbox.json(&format!("kernel -a x^3 -a relu --depth 1,20 --width 9 --backend {backend}"));
        let files: Vec<_> =
            report["results"].as_array().unwrap().iter().map(|result| result["file"].as_str().unwrap()).collect();
        assert_eq!(files, ["kernel.npy", "kernel_2.npy", "kernel_3.npy"]);
        assert!(report["warnings"][0].as_str().unwrap().starts_with("x^3, L = 20 is left out"));
    }
    for command in ["tail --samples", "width --widths 9 --trials"] {
        let folder = &command[..4];
        sandbox.json(&format!("{command} 1e4 -a exp(x) -a relu --sigma 1,30 --backend cpu --out {folder}"));
        let report = sandbox.json(&format!("report {folder}"));
        assert_eq!(report["results"].as_array().unwrap().len(), 3);
        assert!(
            report["warnings"][0].as_str().unwrap().starts_with("exp(x), σ = 30 is left out"),
            "{}",
            report["warnings"]
        );
    }
}

#[test]
fn a_tolerance_on_many_points_is_for_all_of_them_and_any_time_gives_a_bracket() {
    let sandbox = Sandbox::new();
    let line = "width --inputs IMAGES --rows 6 --normalize --depth 2 --kernel ntk --backend cpu --tolerance 50%";
    let whole = sandbox.json(line);
    let bracket = |report: &serde_json::Value| {
        ["required_width_low", "required_width"].map(|field| report["results"][0][field].as_u64().unwrap_or(u64::MAX))
    };
    let ([low, high], lead) = (bracket(&whole), whole["notes"][0].as_str().unwrap());
    assert!(whole["results"][0]["stat"] == "operator" && whole["results"][0]["relative"] == true && high < 2 * low);
    assert!(
        ["50%", "operator norm", "tangent kernel", "all 6 points"].iter().all(|part| lead.contains(part)),
        "{lead}"
    );
    assert_eq!(sandbox.json(&format!("{line} --pair 0,1"))["results"][0]["stat"], "entry");

    let mut report = sandbox.json(&format!("{line} --time 1ms --out short"));
    assert!(report["complete"] == false && sandbox.read("short/run.json").starts_with("{\"format\":3,"));
    for time in ["--time 30ms", "--time 100ms", "--quiet"] {
        assert!(bracket(&report)[0] <= high && bracket(&report)[1] >= low, "{:?}", bracket(&report));
        report = sandbox.json(&format!("resume short --backend cpu {time}"));
    }
    assert_eq!(report["results"][0]["ladder"], whole["results"][0]["ladder"]);
}

fn on_the_circle(angles: &[f64]) -> Option<widetail::Input> {
    points(&angles.iter().map(|angle| [angle.cos(), angle.sin()]).collect::<Vec<_>>())
}

#[test]
fn an_entry_of_close_points_does_not_depend_on_the_others() {
    let others = (0..10).map(|at| 0.001 * 1500f64.powf(f64::from(at) / 9.0));
    let crowd = (1..300).map(|at| 1e-4 * f64::from(at * at).sqrt());
    let all = [vec![], others.collect(), crowd.collect()].map(|rest: Vec<f64>| [vec![0.0, 1e-6], rest].concat());
    for (name, sigma, bias, kind) in [
        ("tanh", 3.0, 0.0, KernelKind::Nngp),
        ("hardtanh", 3.0, 0.1, KernelKind::Ntk),
        ("hardtanh", 0.9, 0.5, KernelKind::Ntk),
    ] {
        let mut kernel = Kernel::default();
        (kernel.activations, kernel.depths, kernel.kernel) = (activations(&[name]), vec![30], kind);
        (kernel.layer.sigma, kernel.layer.bias) = (Some(sigma), bias);
        let [alone, among_few, among_many] = all.each_ref().map(|angles| {
            kernel.layer.inputs = on_the_circle(angles);
            kernel.run(&RunOptions::default()).unwrap().matrix("kernel").unwrap()[1]
        });
        [among_few, among_many].into_iter().for_each(|entry| assert_close(entry / alone, 1.0, 2e-7, (name, sigma)));
        assert!(name != "tanh" || (alone - 0.70055).abs() < 1e-5, "{alone}");
    }
}

/// For erf on unit vectors, a layer's angle follows from a difference of two arcsines, which has a form that cancels nothing.
#[test]
fn tiny_angles_grow_as_the_closed_form_of_erf_says() {
    let (sigma, depth) = (4.0f64, 45);
    let entry = |angle: f64| {
        let (mut variance, mut gap, mut entry) = (sigma * sigma, 2.0 * (0.5 * angle).sin().powi(2), 0.0);
        for _ in 0..depth {
            let (a, b) =
                (2.0 * variance / (1.0 + 2.0 * variance), 2.0 * variance * (1.0 - gap) / (1.0 + 2.0 * variance));
            let fall = (a * gap * (a + b) / (a * (1.0 - b * b).sqrt() + b * (1.0 - a * a).sqrt())).asin();
            entry = std::f64::consts::FRAC_2_PI * (a.asin() - fall);
            (variance, gap) = (sigma * sigma * std::f64::consts::FRAC_2_PI * a.asin(), fall / a.asin());
        }
        entry
    };
    let angles = [0.0f64, 1e-12, 1e-9, 1e-7, 1e-5, 0.0];
    // The second form hides the closed one, and so is integrated.
    for name in ["erf", "erf+0*tanh"] {
        let mut kernel = Kernel::default();
        (kernel.activations, kernel.depths, kernel.layer.sigma) = (activations(&[name]), vec![depth], Some(sigma));
        // The last point is the first turned round.
        kernel.layer.inputs = points(&std::array::from_fn::<_, 6, _>(|at| {
            [if at == 5 { -1.0 } else { angles[at].cos() }, angles[at].sin()]
        }));
        let report = kernel.run(&RunOptions::default()).unwrap();
        for (at, &angle) in angles.iter().enumerate() {
            let expected = if at == 5 { -entry(0.0) } else { entry(angle) };
            assert_close(report.matrix("kernel").unwrap()[at], expected, 1e-7, (name, at));
        }
    }
}

#[test]
fn a_pair_that_not_even_f64_can_tell_apart_gets_no_numbers() {
    let sandbox = Sandbox::new();
    sandbox.write("pair.csv", "1.0,0.0\n1.0,1e-8\n");
    let network = "-a tanh --sigma 3 --depth 2,80 --inputs pair.csv";
    let report = sandbox.json(&format!("width {network} --widths 200 --trials 200"));
    assert!(report["results"][0]["mean"].is_f64() && report["results"][1]["mean"].is_null());
    assert!(
        report["results"][1]["overflow"].as_str().unwrap().contains("closer than this run's arithmetic can follow")
    );
    let report = sandbox.json(&format!("kernel {network} --width 200"));
    assert!(report["results"][0]["deviation_max"].is_f64() && report["results"][1]["deviation_max"].is_null());
}
