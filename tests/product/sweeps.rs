//! Lists of ρ and σ, labels, and activations that jump.

use crate::support::*;

#[test]
fn each_setting_of_a_sweep_gives_what_it_gives_alone() {
    let sandbox = Sandbox::new();
    for command in ["tail --samples 3e5", "width --depth 2 --bias 0.1 --widths 9 --trials 3000"] {
        let name = &command[..command.find(' ').unwrap()];
        let line = format!("{command} -a Mine=relu --backend cpu");
        let sweep = sandbox.json(&format!("{line} --rho 0.9,-0.2 --sigma 0.7,critical --out {name}"));
        let alone = sandbox.json(&format!("{line} --rho 0.9 --sigma critical"));
        assert_eq!(sweep["results"].as_array().unwrap().len(), 4);
        assert_eq!(sweep["results"][3]["curve"], alone["results"][0]["curve"]);
        assert_eq!(sweep["results"][3]["activation"], "Mine");
        for table in [name, &format!("{name}_curve")] {
            let header = sandbox.read(&format!("{name}/{table}.csv")).lines().next().unwrap().to_owned();
            assert!(header.contains(",rho,sigma"), "{header}");
        }
        sandbox.refuses(&format!("{line} --out {name}"), 2, "several settings");
        sandbox.refuses(&format!("{line} --rho 0.9,-0.3 --sigma 0.7,critical --out {name}"), 2, "`rho` is -0.2 there");
    }
}

#[test]
fn a_setting_that_one_run_leaves_out_still_tells_two_runs_apart() {
    let sandbox = Sandbox::new();
    for (command, settings) in [
        ("width --trials 10", &["--bias 0.1", "--depth 2", "--kernel ntk", "--relative"][..]),
        ("kernel", &["--bias 0.1", "--depth 2", "--kernel ntk"]),
        ("activation x", &["--bias 0.1", "--sigma 2"]),
    ] {
        let line = format!("{command} --out {}", &command[..5]);
        sandbox.json(&line);
        settings.iter().for_each(|setting| sandbox.refuses(&format!("{line} {setting}"), 2, "not set there"));
    }
}

/// Some 400 counts, each of which fails about once in 1e7 times.
#[test]
fn activations_that_jump_follow_their_exact_laws() {
    let sandbox = Sandbox::new();
    for backend in ["cpu", "gpu"].into_iter().take(1 + usize::from(has_gpu())) {
        let line = format!(
            "width -a sign -a step -a x+sign(x) -a x*step(x-1) --widths 8,100 --trials 4e4 --backend {backend}"
        );
        let report = sandbox.json(&format!("{line} --rho 0,0.5 --at 0.05,0.1,0.125,0.25,0.5,0.8"));
        for result in report["results"].as_array().unwrap() {
            for point in result["curve"].as_array().unwrap().iter().filter(|point| point["count"] != 0) {
                let context = (&result["activation"], &result["width"], &result["rho"], point);
                let exact = point["log10_p_exact"].as_f64();
                // A few neurons that are mostly 0 put atoms in the law, where the grids give none.
                if exact.is_some() || result["width"] == 100 || !result["activation"].as_str().unwrap().contains('x') {
                    assert_binomial(
                        point["count"].as_f64().unwrap(),
                        4e4,
                        10f64.powf(exact.unwrap_or(f64::NAN)),
                        context,
                    );
                }
            }
        }
    }
}
