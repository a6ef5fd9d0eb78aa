//! Layers on a GPU against the CPU, whose sums and norms are in f64.

use std::sync::atomic::AtomicBool;

use super::{Stat, Width};
use crate::backend::Device;
use crate::backend::batch::{Batch, BatchJob};
use crate::backend::cpu::Cpu;
use crate::backend::gpu::{Gpu, Usage};
use crate::compute::statistic::Scope;
use crate::compute::statistic::operator::Operator;
use crate::compute::width::tally::{DeviationTally, WidthTally};
use crate::diagnostics::direct::{prepare, scattered_points};
use crate::experiment::built_ins;
use crate::stats::moments::Moments;
use crate::testing::{assert_close, gpu, tallied};
use crate::{Layer, RunOptions, Sampler, Table, WeightLaw};

fn on_points(stat: Stat, names: &[&str], table: Table, widths: &[usize]) -> Width {
    let layer = Layer { inputs: Some(table.into()), ..Layer::default() };
    Width { activations: built_ins(names), layer, stat, widths: widths.into(), ..Width::default() }
}

fn unit_points(stat: Stat, count: usize, widths: &[usize]) -> Width {
    let mut width = on_points(stat, &["erf"], scattered_points(count, 2 * count).unwrap(), widths);
    width.layer.normalize = true;
    width
}

fn results(width: &Width, gpu: Option<&Gpu>, trials: u64) -> (WidthTally, Option<Usage>) {
    tallied(&width.resolve(&RunOptions::default()).unwrap(), gpu, trials)
}

/// Each number that the backends must agree on, with the size that its difference is measured by.
fn numbers(cell: &DeviationTally) -> Vec<(f64, f64)> {
    let of_moments = |moments: &Moments| {
        let rms = (moments.squares / moments.count as f64).sqrt();
        [(moments.mean().unwrap(), rms), (rms, rms)]
    };
    let signed = Moments { sum: cell.shift, ..cell.sizes };
    let products = cell.output.iter().flat_map(|vector| &vector.products);
    let roots =
        cell.output.iter().flat_map(|vector| (1..).zip(&vector.powers).map(|(at, sum)| sum.powf(0.5 / f64::from(at))));
    [&signed, &cell.sizes, &cell.squares]
        .into_iter()
        .chain(products)
        .flat_map(of_moments)
        .chain(roots.map(|root| (root, root)))
        .collect()
}

#[track_caller]
fn assert_agree(ours: &WidthTally, theirs: &WidthTally, tolerance: f64) {
    assert_eq!(ours.concat().len(), theirs.concat().len());
    for (nth, (ours, theirs)) in ours.iter().flatten().zip(theirs.iter().flatten()).enumerate() {
        assert_eq!((ours.sizes.count, numbers(ours).len()), (theirs.sizes.count, numbers(theirs).len()));
        for (at, ((found, _), (expected, size))) in numbers(ours).into_iter().zip(numbers(theirs)).enumerate() {
            assert_close(found, expected, tolerance * size, (nth, at));
        }
    }
}

#[test]
fn every_statistic_agrees_on_singular_points_of_very_different_sizes() {
    let Some(gpu) = gpu() else { return };
    // Of rank 3, with a duplicate, a zero row and a short one.
    let row = |at: usize| match at {
        5 => [0.0; 3],
        7 => [1e-3, 0.0, 2e-3],
        _ => [1.0, 2.0, 3.0].map(|step| (step * (at % 17) as f64 + 1.0).sin()),
    };
    let table = || Table::from_values((0..19).flat_map(row).collect(), 3).unwrap();
    for stat in [Stat::Entry, Stat::Max, Stat::Frobenius, Stat::Operator, Stat::Output] {
        let mut several = on_points(stat, &["relu", "tanh", "x^3", "erf", "abs"], table(), &[1, 6, 37]);
        (several.output_noise, several.readout_scale) = (stat == Stat::Output).then_some((0.3, 2.5)).unzip();
        let mut signs = on_points(stat, &["softplus"], table(), &[1030]);
        signs.layer.weights = WeightLaw::Rademacher;
        // Far below f32's range, beside a zero row whose unit is 1.
        let mut tiny = on_points(stat, &["x^8"], table(), &[40]);
        tiny.layer.sigma = Some(1e-4);
        for width in [several, signs, tiny] {
            assert_agree(&results(&width, Some(&gpu), 20).0, &results(&width, None, 20).0, 1e-4);
        }
    }
}

#[test]
fn sums_go_on_across_segments_and_rounds() {
    let Some(gpu) = gpu() else { return };
    let pair = |stat: Stat, sampler: Sampler, widths: &[usize]| {
        let layer = Layer { sampler: Some(sampler), dim: Some(5), ..Layer::default() };
        Width { stat, layer, widths: widths.into(), ..Width::default() }
    };
    let cases = [
        pair(Stat::Entry, Sampler::Projected, &[3, 131_072, 131_073, 300_001]),
        pair(Stat::Entry, Sampler::Weights, &[3, 40_001]),
        pair(Stat::Operator, Sampler::Projected, &[16_384, 100_001]),
        pair(Stat::Output, Sampler::Projected, &[40_001]),
    ];
    for width in cases {
        assert_agree(&results(&width, Some(&gpu), 5).0, &results(&width, None, 5).0, 1e-4);
    }
}

#[test]
fn an_operator_norm_reads_back_a_few_bytes_and_tallies_read_none_for_each_trial() {
    let Some(gpu) = gpu() else { return };
    let usage = |width: &Width, trials: u64| results(width, Some(&gpu), trials).1.unwrap();
    let norms = usage(&unit_points(Stat::Operator, 64, &[16, 64, 256, 1024]), 8);
    assert!(norms.bytes_read <= 64 * 8 && norms.waits == 1, "{norms:?}");
    for stat in [Stat::Entry, Stat::Output] {
        let [few, many] = [10, 5000].map(|trials| usage(&unit_points(stat, 3, &[8]), trials));
        assert_eq!((few.bytes_read, 1), (many.bytes_read, many.waits));
    }
}

#[test]
fn a_small_card_or_a_slow_one_gives_the_same_results_in_more_flights() {
    let Some(roomy) = gpu() else { return };
    for (stat, bytes, work_at_once) in [(Stat::Operator, 12 << 20, 1e12), (Stat::Output, u64::MAX, 3e6)] {
        let (width, lesser) = (unit_points(stat, 30, &[9, 500]), gpu().unwrap());
        lesser.pretend(bytes, work_at_once);
        assert_agree(&results(&width, Some(&lesser), 150).0, &results(&width, Some(&roomy), 150).0, 1e-12);
    }
}

#[test]
fn the_host_finds_the_norms_that_the_gpu_gave_up_on() {
    let Some(gpu) = gpu() else { return };
    let (cpu, stop) = (Cpu::new(Some(2)).unwrap(), AtomicBool::new(false));
    // One neuron's deviation has a lone large eigenvalue, and converges sooner.
    let (settings, _, loaded) = unit_points(Stat::Operator, 40, &[1, 200]).resolve(&RunOptions::default()).unwrap();
    let device = Device { cpu: &cpu, gpu: Some(&gpu), stop: &stop };
    let mut sampler = prepare(&settings, &loaded.tables, device).unwrap().1;
    sampler.job.measure.scope = Scope::Matrix(&Operator { gpu_steps: 12 });
    let sample = |device| sampler.sample(device, &Batch::covering(0..30, 8)).unwrap().swap_remove(0);
    for (ours, theirs) in sample(device).iter().zip(sample(Device { gpu: None, ..device })) {
        assert_eq!(ours.sizes.count, 30);
        assert_close(ours.sizes.sum / theirs.sizes.sum, 1.0, 1e-5, "sum of norms");
    }
}
