//! Plain sampling of one neuron. The comparisons with exact laws have some 4e4 points in all, so
//! together they fail falsely about once in 300 streams.

use widetail::{Backend, Precision, Sampler, Tail, WeightLaw};

use crate::support::*;

fn tail(names: &[&str], samples: u64) -> Tail {
    let mut tail = Tail::default();
    (tail.activations, tail.samples) = (activations(names), Some(samples));
    tail
}

fn assert_follows_exact_law(result: Record, context: &str) {
    let context = (context, result.text("activation"));
    for point in result.records("curve") {
        assert_binomial(
            point.get("count"),
            result.get("samples"),
            10f64.powf(point.get("log10_p_exact")),
            (context, point.get("t")),
        );
    }
    assert_close(
        result.get("kernel_estimate"),
        result.get("kernel_exact"),
        5.5 * result.get("kernel_se") + 1e-7,
        context,
    );
}

#[test]
fn every_backend_sampler_and_activation_follows_the_exact_law() {
    for options in backends() {
        for sampler in [Sampler::Projected, Sampler::Weights] {
            for rho in [Some(-1.0), Some(0.0), Some(0.5), Some(1.0), None] {
                let mut tail = tail(&["x^1", "x^2", "x^3", "x^4", "x^5", "relu", "erf", "tanh"], 1_000_000);
                (tail.layer.sampler, tail.layer.rho, tail.layer.dim) = (Some(sampler), rho, rho.map(|_| 7));
                tail.layer.inputs = points(&[[1.0, -1.0, 0.0], [-0.3, 0.4, 0.2]]).filter(|_| rho.is_none());
                for result in tail.run(&options).unwrap().results() {
                    let constant = rho == Some(-1.0) && result.text("activation") == Some("relu");
                    assert_eq!(result.records("curve").len() > 30, !constant);
                    assert_follows_exact_law(result, &format!("{:?} {sampler:?} {rho:?}", options.backend));
                }
            }
        }
    }
}

#[test]
fn other_activations_and_huge_inputs_follow_the_exact_law() {
    for options in backends() {
        let general = [
            "softplus",
            "gelu",
            "silu",
            "abs",
            "sigmoid",
            "sin",
            "leaky_relu(0.2)",
            "x*tanh(softplus(x))",
            "min(relu(x),1.5)",
            "-x^2+x",
            "exp(x/2)",
        ];
        let mut pixels = tail(&["x^16", "x^8", "relu", "softplus"], 1_000_000);
        pixels.layer.inputs = Some(widetail::Input::file(IMAGES, Default::default()));
        for tail in [tail(&general, 1_000_000), pixels] {
            for result in tail.run(&options).unwrap().results() {
                assert!(!result.records("curve").is_empty());
                assert_follows_exact_law(result, "general");
            }
        }
    }
}

#[test]
fn the_default_run_gives_the_reference_slopes() {
    let report = Tail::default().run(&on(Backend::Cpu)).unwrap();
    assert_eq!(warnings(&report), "");
    for (result, (exact, limit)) in
        report.results().into_iter().zip([(0.3802, 0.5), (0.2572, 1.0 / 3.0), (0.1879, 0.25), (0.156, 0.2)])
    {
        assert_close(result.get("slope_exact"), exact, 0.002, "the window ends on bin edges");
        assert_close(result.get("slope"), result.get("slope_exact"), 5.0 * result.get("slope_se"), exact);
        assert_close(result.get("slope_limit"), limit, 1e-15, exact);
        assert_eq!(result.records("curve").iter().filter(|point| point.flag("in_fit") == Some(true)).count(), 50);
        assert!(
            result
                .records("curve")
                .iter()
                .all(|point| (point.get("t") / result.get("kernel_exact") - 1.0).abs() > 1e-4)
        );
    }
}

/// True coverage of 95% falls outside these limits once in 600 streams, for each activation.
#[test]
fn the_slopes_interval_covers_the_exact_slope() {
    let (mut tail, mut covered) = (tail(&["x^2", "x^4"], 5_000_000), [0; 2]);
    for seed in 0..200 {
        tail.seed = seed;
        for (covered, result) in covered.iter_mut().zip(tail.run(&on(Backend::Cpu)).unwrap().results()) {
            *covered +=
                u32::from((result.get("slope") - result.get("slope_exact")).abs() <= 1.96 * result.get("slope_se"));
        }
    }
    assert!(covered.iter().all(|covered| (180..=198).contains(covered)), "{covered:?}");
}

/// With true coverage of 95%, fewer than 90% of 200 seeds are covered once in 800 streams, in each of the two counts.
#[test]
fn the_deep_and_the_local_slope_cover_their_exact_values() {
    let (mut tail, options, mut covered) = (tail(&["x^2"], 1_000_000), on(Backend::Cpu), [0; 2]);
    // The paper's window ends too deep for this sample to pass it.
    assert_eq!(tail.run(&options).unwrap().tail_results().unwrap()[0].slope_deep, None);
    tail.window = Some([90.0, 99.9]);
    for seed in 0..200 {
        tail.seed = seed;
        let result = tail.run(&options).unwrap().results()[0];
        let curve = result.records("curve");
        let last_solid = curve.iter().rfind(|point| point.get("count") >= 10.0).unwrap();
        assert!(last_solid.get("count") < 20.0 && result.get("slope_deep_exact") > result.get("slope_exact"));
        let last_local = *curve.iter().rfind(|point| point.number("local_slope").is_some()).unwrap();
        for (covered, (of, field)) in covered.iter_mut().zip([(result, "slope_deep"), (last_local, "local_slope")]) {
            let [value, se, exact] = ["", "_se", "_exact"].map(|ending| of.get(&format!("{field}{ending}")));
            *covered += u32::from((value - exact).abs() <= 1.96 * se);
        }
    }
    assert!(covered.iter().all(|&covered| covered >= 180), "{covered:?}");
}

#[test]
fn a_dimension_of_300_000_is_still_right() {
    for options in backends() {
        let mut tail = tail(&["x^1", "tanh"], 1500);
        (tail.layer.sampler, tail.layer.dim) = (Some(Sampler::Weights), Some(300_000));
        tail.run(&options)
            .unwrap()
            .results()
            .into_iter()
            .for_each(|result| assert_follows_exact_law(result, "D = 300000"));
    }
}

#[test]
fn an_expression_gives_the_built_ins_results() {
    for options in backends() {
        let report =
            tail(&["relu", "max(x,0)"], 1_000_000).run(&options).unwrap().to_json().replace("max(x,0)", "relu");
        let results = &serde_json::from_str::<serde_json::Value>(&report).unwrap()["results"];
        assert_eq!(results[0], results[1]);
    }
}

#[test]
fn rademacher_weights_match_exact_enumeration() {
    let rows = [[0.71, -0.33, 0.52, 0.19, 0.27, -0.41], [0.23, 0.61, 0.47, -0.37, 0.11, -0.53]];
    let pre = |signs: u32, row: &[f64; 6]| {
        (0..6).map(|at| if signs >> at & 1 == 1 { 1.3 * row[at] } else { -1.3 * row[at] }).sum::<f64>()
    };
    for options in backends() {
        let mut tail = tail(&["x^3", "tanh"], 400_000);
        (tail.layer.inputs, tail.layer.weights, tail.layer.sigma, tail.window) =
            (points(&rows), WeightLaw::Rademacher, Some(1.3), Some([10.0, 99.0]));
        for (phi, result) in tail.activations.iter().zip(tail.run(&options).unwrap().results()) {
            let summands: Vec<f64> =
                (0..64).map(|signs| phi.eval(pre(signs, &rows[0])) * phi.eval(pre(signs, &rows[1]))).collect();
            assert_close(
                result.get("kernel_estimate"),
                summands.iter().sum::<f64>() / 64.0,
                5.5 * result.get("kernel_se"),
                phi,
            );
            assert!(result.records("curve").len() > 30 && result.flag("exact_is_comparison") == Some(true));
            for point in result.records("curve") {
                let beyond = summands
                    .iter()
                    .filter(|&summand| (summand - result.get("kernel_exact")).abs() >= point.get("t"))
                    .count();
                assert_binomial(point.get("count"), 400_000.0, beyond as f64 / 64.0, (phi, point.get("t")));
            }
        }
    }
}

#[test]
fn each_weight_law_has_its_own_tail_and_fourth_moment() {
    // In one dimension Z = |w² − σ²|, so beyond σ² it is the tail of |w|.
    type SizeTail = fn(f64) -> f64;
    let laws: [(WeightLaw, f64, SizeTail); 2] = [
        (WeightLaw::Uniform, 1.8, |size| (1.0 - size / 3f64.sqrt()).max(0.0)),
        (WeightLaw::Laplace, 6.0, |size| (-size * 2f64.sqrt()).exp()),
    ];
    for options in backends() {
        for ((law, fourth, beyond), precision) in
            laws.into_iter().flat_map(|law| [Precision::F32, Precision::F16].map(|precision| (law, precision)))
        {
            let mut tail = tail(&["x", "x^2"], 1_000_000);
            (tail.layer.rho, tail.layer.dim, tail.layer.sigma) = (Some(1.0), Some(1), Some(3.0));
            (tail.layer.weights, tail.layer.precision) = (law, precision);
            let report = tail.run(&options).unwrap();
            let [linear, square] = report.results()[..] else { panic!() };
            assert_close(square.get("kernel_estimate"), 81.0 * fourth, 5.5 * square.get("kernel_se"), (law, precision));
            for point in
                linear.records("curve").into_iter().filter(|point| point.get("t") > 9.0 && precision == Precision::F32)
            {
                assert_binomial(point.get("count"), 1e6, beyond((1.0 + point.get("t") / 9.0).sqrt()), law);
            }
        }
    }
}
