//! `tail` on finite networks, against networks in plain f64 with every weight, and against the exact law.

use std::f64::consts::{LN_10, SQRT_2};

use rayon::prelude::*;
use widetail::results::TailResult;
use widetail::{Backend, RunOptions, Tail};

use crate::attention::normals;
use crate::support::*;

/// A state's neurons at the two points.
type State = Vec<[f64; 2]>;

/// The layers of one network, each with weights of its own.
struct Layers(u64);

impl Layers {
    fn dense(&mut self, input: &State, width: usize, std: f64, bias: f64) -> State {
        self.0 += 1;
        let neuron = |weights: &[f64]| {
            let sum = |point: usize| weights[1..].iter().zip(input).map(|(weight, x)| weight * x[point]).sum::<f64>();
            [0, 1].map(|point| std * sum(point) + bias * weights[0])
        };
        normals(self.0, width * (input.len() + 1)).chunks(input.len() + 1).map(neuron).collect()
    }

    fn hidden(&mut self, input: &State, width: usize, sigma: f64, bias: f64) -> State {
        self.dense(input, width, sigma / (input.len() as f64).sqrt(), bias)
    }
}

fn map(state: State, phi: impl Fn(f64) -> f64) -> State {
    state.into_iter().map(|neuron| neuron.map(&phi)).collect()
}

fn relu(x: f64) -> f64 {
    x.max(0.0)
}

fn rms_norm(state: &State) -> State {
    let rms = [0, 1].map(|point| (state.iter().map(|x| x[point].powi(2)).sum::<f64>() / state.len() as f64).sqrt());
    state.iter().map(|x| [x[0] / rms[0], x[1] / rms[1]]).collect()
}

fn tail(activation: &str, network: Option<&str>, depth: usize, width: usize, samples: u64) -> Tail {
    let mut tail = Tail::default();
    (tail.activations, tail.networks) = (activations(&[activation]), network.into_iter().map(String::from).collect());
    (tail.depths, tail.widths, tail.samples) = (vec![depth], vec![width], Some(samples));
    tail
}

fn only_result(tail: &Tail, options: &RunOptions) -> TailResult {
    tail.run(options).unwrap().tail_results().unwrap()[0].clone()
}

/// Some 400 comparisons at 5 standard errors fail falsely once in 4,000 streams.
#[test]
fn curves_match_networks_with_every_weight_on_both_backends() {
    const TRIALS: u64 = 20_000;
    type Build = fn(&mut Layers, &State) -> State;
    /// The activation, the network, σ and the bias, and the width.
    type Case = (&'static str, Option<&'static str>, [f64; 2], usize, Build);
    let cases: [Case; 3] = [
        ("relu", None, [SQRT_2, 0.0], 8, |layers, x| {
            let first = map(layers.dense(x, 8, SQRT_2, 0.0), relu);
            (0..2).fold(first, |state, _| map(layers.hidden(&state, 8, SQRT_2, 0.0), relu))
        }),
        ("tanh", None, [0.9, 0.3], 5, |layers, x| {
            let first = map(layers.dense(x, 5, 0.9, 0.3), f64::tanh);
            (0..2).fold(first, |state, _| map(layers.hidden(&state, 5, 0.9, 0.3), f64::tanh))
        }),
        (
            "relu",
            Some("dense, L*residual(rmsnorm(eps=0), dense, act, dense), dense(2N)"),
            [1.0, 0.0],
            6,
            |layers, x| {
                let mut stream = layers.dense(x, 6, 1.0, 0.0);
                for _ in 0..3 {
                    let inner = map(layers.hidden(&rms_norm(&stream), 6, 1.0, 0.0), relu);
                    let branch = layers.hidden(&inner, 6, 1.0, 0.0);
                    stream.iter_mut().zip(branch).for_each(|(x, y)| *x = [x[0] + y[0], x[1] + y[1]]);
                }
                layers.hidden(&stream, 12, 1.0, 0.0)
            },
        ),
    ];
    let inputs = vec![[1.0, 0.5], [0.0, 0.75f64.sqrt()]];
    for (activation, network, [sigma, bias], width, build) in cases {
        let states: Vec<State> =
            (0..TRIALS).into_par_iter().map(|trial| build(&mut Layers(16 * trial), &inputs)).collect();
        let neurons = states[0].len() as u64;
        for options in backends() {
            let mut tail = tail(activation, network, 3, width, TRIALS * neurons);
            (tail.layer.sigma, tail.layer.bias) = (Some(sigma), bias);
            let result = only_result(&tail, &options);
            assert_eq!((result.trials, result.samples), (Some(TRIALS), TRIALS * neurons));
            assert!(result.curve.len() > 30 && result.curve.iter().all(|point| point.networks >= Some(10)));
            for point in result.curve.iter().step_by(2) {
                let is_hit = |neuron: &&[f64; 2]| (neuron[0] * neuron[1] - result.kernel_exact).abs() >= point.t;
                let hits = Vec::from_iter(states.iter().map(|state| state.iter().filter(is_hit).count() as f64));
                let [total, squares] = [1, 2].map(|power| hits.iter().map(|hits| hits.powi(power)).sum::<f64>());
                let context = (activation, network, options.backend, point.t);
                assert_close(point.count as f64, total, 5.0 * (2.0 * squares).sqrt() + 20.0, context);
                let networks = hits.iter().filter(|&&hits| hits > 0.0).count() as f64;
                assert_close(point.networks.unwrap() as f64, networks, 5.0 * (2.0 * networks).sqrt() + 10.0, context);
            }
        }
    }
}

/// The widths take every way of sharing a network: lanes, invocations and segments.
#[test]
fn a_gpu_counts_the_same_neurons_as_the_cpu() {
    let residual = Some("dense, L*residual(dense, act)");
    for (network, width) in [(None, 1), (None, 77), (None, 1501), (None, 9001), (residual, 9001)] {
        let tail = tail("gelu", network, 2, width, 50 * width.max(200) as u64);
        let results = Vec::from_iter(backends().iter().map(|options| only_result(&tail, options)));
        for (ours, theirs) in results[0].curve.iter().zip(&results[results.len() - 1].curve).take(10) {
            assert_eq!(ours.t, theirs.t);
            assert!(
                ours.count.abs_diff(theirs.count) <= 3
                    && ours.networks.unwrap().abs_diff(theirs.networks.unwrap()) <= 1
            );
        }
        assert!(results.iter().all(|result| result.curve.len() > 10), "{network:?} at {width}");
    }
}

/// With true coverage of 95%, fewer than 90% of 200 seeds are covered once in 800 streams, in each of these nine counts.
#[test]
fn intervals_cover_the_exact_law_at_widths_8_and_256() {
    const SEEDS: u64 = 200;
    for (width, depth, samples) in [(8, 4, 40_000), (256, 4, 100_000), (256, 40, 50_000)] {
        let mut tail = tail("relu", None, depth, width, 20_000_000 / depth as u64);
        (tail.layer.rho, tail.layer.critical) = (Some(1.0), true);
        // The exact law is slow to find. So a long run gives it, and the others are of two rows that are all but parallel.
        let exact = only_result(&tail, &on(Backend::Cpu)).curve;
        let ln_exact = |t: f64| {
            let after = exact.partition_point(|point| point.t < t).clamp(1, exact.len() - 1);
            let [(a, ln_a), (b, ln_b)] =
                [after - 1, after].map(|at| (exact[at].t, LN_10 * exact[at].log10_p_exact.unwrap()));
            ln_a + (ln_b - ln_a) * (t - a) / (b - a)
        };
        (tail.layer.rho, tail.samples) = (Some(1.0 - 1e-12), Some(samples));
        let (options, mut covered) = (on(Backend::Cpu), [0; 3]);
        for seed in 1..=SEEDS {
            tail.seed = seed;
            let result = only_result(&tail, &options);
            let fitted = Vec::from_iter(result.curve.iter().filter(|point| point.in_fit == Some(true)));
            for (count, point) in covered.iter_mut().zip([fitted[0], fitted[fitted.len() - 1]]) {
                *count += u64::from(
                    (point.log10_p_low.unwrap()..=point.log10_p_high.unwrap()).contains(&(ln_exact(point.t) / LN_10)),
                );
            }
            let line = Vec::from_iter(fitted.iter().map(|point| [point.t.ln(), (-ln_exact(point.t)).ln()]));
            let mean = line.iter().map(|[x, _]| x).sum::<f64>() / line.len() as f64;
            let slope = line.iter().map(|[x, y]| (x - mean) * y).sum::<f64>()
                / line.iter().map(|[x, _]| (x - mean).powi(2)).sum::<f64>();
            covered[2] += u64::from((result.slope.unwrap() - slope).abs() <= 1.96 * result.slope_se.unwrap());
        }
        assert!(covered.iter().all(|&count| 10 * count >= 9 * SEEDS), "N = {width}, L = {depth}: {covered:?}");
    }
}

/// At 5 standard errors, on some 500 points, this fails falsely once in 3,000 streams.
#[test]
fn the_exact_law_and_the_limiting_order_are_given_where_they_are_known() {
    for (activation, rho, order) in [("relu", 1.0, 1.0 / 3.0), ("x^2", 1.0, 1.0 / 14.0), ("relu", 0.5, 1.0 / 3.0)] {
        let mut tail = tail(activation, None, 3, 16, 2_000_000);
        (tail.depths, tail.layer.rho) = (vec![1, 3], Some(rho));
        let report = tail.run(&on(Backend::Cpu)).unwrap();
        let [shallow, deep] = report.tail_results().unwrap() else { panic!() };
        assert_close(deep.slope_limit.unwrap(), order, 1e-12, activation);
        assert!(
            deep.slope < shallow.slope && shallow.slope_exact.is_some() && deep.slope_exact.is_some() == (rho == 1.0)
        );
        for point in shallow.curve.iter().chain(&deep.curve).filter(|point| point.log10_p_exact.is_some()) {
            let se = (point.log10_p_high.unwrap() - point.log10_p_low.unwrap()) / 3.92;
            assert_close(point.log10_p.unwrap(), point.log10_p_exact.unwrap(), 5.0 * se, (activation, rho, point.t));
        }
    }
}

#[test]
fn too_few_networks_give_no_curve_and_say_how_many_samples_would() {
    let report = tail("relu", None, 2, 100_000, 500_000).run(&on(Backend::Cpu)).unwrap();
    let result = &report.tail_results().unwrap()[0];
    assert!(result.trials == Some(5) && result.curve.is_empty() && result.slope.is_none());
    assert!(warnings(&report).contains("needs 1e7 samples; no slope can be fitted"), "{}", warnings(&report));
}

#[test]
fn networks_are_compared_by_label_in_tail_width_and_signal() {
    let sandbox = Sandbox::new();
    let networks =
        "--network plain=L*(dense,act) --network normed=L*(dense,layernorm,act) --network dense,tanh,dense --depth 2,3";
    for (command, figure) in [
        ("tail --width 8 --samples 1e5", "tail"),
        ("width --widths 8 --trials 300", "width_survival"),
        ("signal --width 8 --trials 3", "signal"),
    ] {
        let report = sandbox.json(&format!("{command} {networks} --backend cpu --svg-text --out {figure}"));
        let mut labels = Vec::from_iter(
            report["results"].as_array().unwrap().iter().map(|result| result["label"].as_str().unwrap()),
        );
        labels.dedup();
        assert_eq!(labels, ["plain", "normed", "dense, tanh, dense"]);
        let svg = sandbox.read(&format!("{figure}/{figure}.svg"));
        assert_eq!(["plain, ", "normed, "].map(|label| svg.matches(&format!(">{label}")).count()), [2, 2], "{figure}");
        assert_eq!(sandbox.json(&format!("report {figure}"))["results"], report["results"]);
        // Each is the run that it would be alone.
        let alone =
            sandbox.json(&format!("{command} --network normed=L*(dense,layernorm,act) --depth 2,3 --backend cpu"));
        let curves = |report: &serde_json::Value| {
            let own = report["results"].as_array().unwrap().iter().filter(|result| result["label"] == "normed");
            Vec::from_iter(
                own.flat_map(|result| result["curve"].as_array().unwrap()).map(|point| point["count"].as_u64()),
            )
        };
        assert_eq!(curves(&alone), curves(&report));
    }
    for (line, cause) in [
        ("--network a=dense,relu --network a=dense,tanh", "two different networks are named 'a'"),
        ("--network <b>=dense,relu", "the name '<b>' before the ="),
        ("--network dense,relu --network L*(dense,relu)", "needs a --depth"),
        ("--network dense,relu --network dense,tanh -a gelu", "--activation sets the act"),
        ("--width 8", "--width needs a --depth or a --network"),
        ("--depth 2 --down-to 1e-9", "--down-to"),
        ("--depth 2 --weights uniform", "Gaussian weights"),
        ("--network attention(heads=1),dense", "no infinite-width limit"),
    ] {
        sandbox.refuses(&format!("tail {line}"), 2, cause);
    }
}
