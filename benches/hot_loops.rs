//! The CPU's hot loops, each through a run in memory that is large enough for the loop to dominate.
//! `cargo bench` runs them all.

use divan::Bencher;
use divan::counter::ItemsCount;
use widetail::{Backend, Input, Model, Report, Result, Ridge, RunOptions, Sampler, Stat, Tail, Width};

fn main() {
    divan::Divan::from_args().sample_count(5).main();
}

fn measure(bencher: Bencher<'_, '_>, items: u64, run: impl Fn(&RunOptions) -> Result<Report>) {
    let mut options = RunOptions::default();
    (options.backend, options.threads) = (Backend::Cpu, Some(1));
    bencher.counter(ItemsCount::new(items)).bench_local(|| run(&options).expect("the benchmark's settings are valid"));
}

#[divan::bench(args = ["x^3", "relu", "silu", "x/(1+exp(-x))"])]
fn projected_samples(bencher: Bencher<'_, '_>, activation: &str) {
    let mut tail = Tail::default();
    (tail.activations, tail.samples) = (vec![activation.parse().expect("a valid activation")], Some(300_000_000));
    measure(bencher, 300_000_000, |options| tail.run(options));
}

#[divan::bench(args = [10, 100, 100_000])]
fn weights_drawn(bencher: Bencher<'_, '_>, dim: u64) {
    const WEIGHTS: u64 = 500_000_000;
    let mut tail = Tail::default();
    (tail.layer.sampler, tail.layer.dim, tail.samples) =
        (Some(Sampler::Weights), Some(dim as usize), Some(WEIGHTS / dim));
    measure(bencher, WEIGHTS, |options| tail.run(options));
}

#[divan::bench]
fn entry_neurons(bencher: Bencher<'_, '_>) {
    let mut width = Width::default();
    (width.widths, width.trials) = (vec![1000], Some(200_000));
    measure(bencher, 200_000_000, |options| width.run(options));
}

#[divan::bench]
fn operator_norm_trials(bencher: Bencher<'_, '_>) {
    let mut width = Width::default();
    width.layer.inputs =
        Some(Input::file(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/fashion-mnist-64.npy"), Default::default()));
    (width.layer.normalize, width.stat, width.widths, width.trials) = (true, Stat::Operator, vec![1024], Some(1000));
    measure(bencher, 1000, |options| width.run(options));
}

#[divan::bench]
fn ridge_trials(bencher: Bencher<'_, '_>) {
    let mut ridge = Ridge::default();
    (ridge.models, ridge.trials) = (vec![Model::Rfm, Model::NoisyLinear], Some(20));
    measure(bencher, 20, |options| ridge.run(options));
}
