//! Over a grid of networks, and of trials from two up, each interval and lower bound that `signal` gives holds in at
//! least 90% of the runs. The runs of a network share its pilot, as they would from the command line.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::line::Line;
use super::options::Signal;
use super::pilot::Pilot;
use super::sampler::{Drawn, resolved};
use super::tally::SignalTally;
use crate::compute::ops::interface::Arithmetic;
use crate::compute::ops::runner::Runner;
use crate::network::signal::measured::Statistic;
use crate::rng::counter::key;
use crate::run::RunOptions;
use crate::stats::interval::student_95;
use crate::stats::survival::weibull_slope;

/// An interval that covers 94% of the time misses in over a tenth of these once in 5,000 times.
const RUNS: usize = 500;
const SHARP_ATTENTION: &str = "4*residual(layernorm, attention(heads=2, sigma=10), dense)";
const POST_NORM: &str = "8*(residual(attention(heads=2), dense), layernorm)";

fn network(text: &str, width: usize, tokens: usize) -> Signal {
    Signal { network: Some(text.into()), widths: vec![width], tokens: Some(tokens), ..Signal::default() }
}

/// Whether each interval of a short run holds at one layer, or `None` where it gives none. The truth is the plain mean
/// or median of all the networks.
fn checks(whole: &Line<'_>, part: &Line<'_>, layer: usize, truths: &[[f64; 2]]) -> Vec<(String, Option<bool>)> {
    let reach = student_95(part.tally.trials as f64);
    let within = |value: Option<f64>, se: Option<f64>, truth: Option<f64>| Some((value? - truth?).abs() <= reach * se?);
    let mut checks = Vec::new();
    for (statistic, &[mean, median]) in Statistic::ALL.into_iter().zip(truths) {
        let found = part.estimates[layer][statistic];
        let holds = within(found.mean, found.se, Some(mean)).or(found.low.map(|low| low <= mean));
        checks.push((format!("mean {statistic:?}"), holds));
        checks.push((format!("median {statistic:?}"), found.median.map(|it| (it.low..=it.high).contains(&median))));
    }
    let (found, truth) = (&part.results[layer], &whole.results[layer]);
    let curve = || found.curve.iter().zip(&truth.curve);
    let fitted =
        curve().filter(|(at, _)| at.in_fit == Some(true)).map(|(_, at)| (at.t, at.log10_p.unwrap() * 10f64.ln()));
    checks.push(("slope".into(), within(found.slope, found.slope_se, weibull_slope(&Vec::from_iter(fitted)))));
    checks.push(("order".into(), within(found.order, found.order_se, truth.order)));
    for (at, true_at) in curve().filter(|(at, _)| [1.0, 2.0, 3.0].contains(&at.t)) {
        let holds = at.log10_p_high.map(|_| (at.log10_p_low..=at.log10_p_high).contains(&true_at.log10_p));
        checks.push((format!("curve at {}", at.t), holds));
    }
    checks
}

fn mean_and_median(all: &[Drawn], layer: usize, statistic: Statistic) -> [f64; 2] {
    let mut values = Vec::from_iter(all.iter().flatten().filter_map(|it| it[layer].statistics()[statistic as usize]));
    values.sort_by(f64::total_cmp);
    [values.iter().sum::<f64>() / values.len() as f64, values.get(values.len() / 2).copied().unwrap_or(f64::NAN)]
}

/// The cells in which over a tenth of the runs miss, at the first block, the middle one and the last.
fn failures(signal: &Signal, trials: &[usize]) -> Vec<String> {
    let options = RunOptions::default();
    let settings = signal.resolve(&options).unwrap().0;
    let (variant, watch) = (&settings.networks[0], &options.watch);
    let traced = || settings.traced(variant, &[], watch).unwrap().0;
    let (pilot, runner) = (
        Pilot::new(&settings, variant, traced(), &[], watch).unwrap(),
        Runner { programs: vec![traced()], key: key(1), workers: 1 },
    );
    let last = pilot.layers.len() - 1;
    let layers = [1, last / 2 + 1, last];
    let pilot = Pilot { layers: layers.map(|layer| pilot.layers[layer].clone()).into(), ..pilot };
    let draw = |trial: usize| {
        let found = runner.on_host(0, trial as u64, Arithmetic::F32, &|| Ok(())).unwrap();
        let (drawn, _) = resolved(&runner, (0, trial as u64), found, &|| Ok(())).unwrap();
        drawn.map(|all| layers.map(|layer| all[layer].clone()).into())
    };
    let all: Vec<Drawn> = (0..RUNS * trials[trials.len() - 1]).into_par_iter().map(draw).collect();
    let tally_of = |networks: &[Drawn]| {
        let mut tally = SignalTally::default();
        networks.iter().for_each(|drawn| tally.add(drawn.clone(), false));
        tally
    };
    let (whole, truths) =
        (tally_of(&all), [0, 1, 2].map(|nth| Statistic::ALL.map(|it| mean_and_median(&all, nth, it))));
    let (whole, mut cells) = (Line::new(&settings, variant, &pilot, &whole), BTreeMap::<_, Vec<bool>>::new());
    let of_run = |run: &[Drawn]| {
        let part = tally_of(run);
        let part = Line::new(&settings, variant, &pilot, &part);
        [0, 1, 2].map(|nth| checks(&whole, &part, nth, &truths[nth]))
    };
    for &count in trials {
        for (nth, checks) in Vec::from_par_iter(all.par_chunks(count).take(RUNS).map(of_run))
            .into_iter()
            .flat_map(|run| run.into_iter().enumerate())
        {
            checks.into_iter().for_each(|(name, holds)| cells.entry((nth, count, name)).or_default().extend(holds));
        }
    }
    assert!(cells.values().map(Vec::len).sum::<usize>() >= 20 * RUNS * trials.len(), "there are hardly any intervals");
    let failure = |((nth, count, name), held): ((usize, usize, String), Vec<bool>)| {
        let (missed, text, layer) = (held.iter().filter(|&&holds| !holds).count(), &variant.network, layers[nth]);
        let cell = format!("{text:.60} of width {}, layer {layer}, {count} trials, {name}", variant.width);
        let line = format!("{cell}: {missed} of {} missed", held.len());
        println!("{line}");
        (10 * missed > RUNS).then_some(line)
    };
    cells.into_iter().filter_map(failure).collect()
}

fn assert_coverage(networks: &[Signal], trials: &[usize]) {
    assert_eq!(Vec::from_iter(networks.iter().flat_map(|signal| failures(signal, trials))), [""; 0]);
}

#[test]
fn intervals_cover_from_two_networks_up() {
    let chain = network("12*(dense(sigma=sqrt(2)), relu)", 16, 4);
    assert_coverage(&[chain, network(SHARP_ATTENTION, 32, 4), network(POST_NORM, 8, 4)], &[2, 5, 10]);
}

#[test]
#[ignore = "takes some minutes"]
fn intervals_cover_on_many_networks() {
    let config = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/reference/configs/small-llama.json");
    let networks = [
        network("8*(dense, relu)", 4, 2),
        network("30*(dense(sigma=sqrt(2)), relu)", 64, 16),
        network("20*(dense(sigma=1.5), tanh)", 16, 4),
        network("6*(dense(sigma=1.5), gelu)", 128, 8),
        network("3*(dense, map(x^2))", 64, 4),
        network(SHARP_ATTENTION, 32, 4),
        network(POST_NORM, 32, 8),
        network("12*(residual(attention(heads=2, sigma=2), dense), layernorm)", 16, 4),
        Signal { config: Some(config.into()), set: vec!["initializer_range=1".into()], ..Signal::default() },
    ];
    assert_coverage(&networks, &[2, 3, 6, 10, 40]);
}
