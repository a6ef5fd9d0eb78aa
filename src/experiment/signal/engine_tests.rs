//! How a network is drawn, which must change none of its numbers: on which device and threads, and with what kept.

use serde_json::json;

use super::options::Signal;
use super::sampler::measured;
use super::settings::Settings;
use crate::RunOptions;
use crate::backend::cpu::Cpu;
use crate::compute::ops::interface::Arithmetic;
use crate::compute::ops::runner::Runner;
use crate::network::signal::traced::{Keeping, Traced};
use crate::results::SignalResult;
use crate::rng::counter::key;
use crate::testing::{assert_close, gpu, sampled, tallied};
use crate::watch::Watch;

fn llama([blocks, width, heads, tokens]: [usize; 4]) -> Signal {
    let config = json!({
        "model_type": "llama", "num_hidden_layers": blocks, "hidden_size": width, "intermediate_size": 2 * width,
        "num_attention_heads": heads, "num_key_value_heads": heads / 2, "vocab_size": tokens + 700,
    });
    Signal { config_json: Some(config.to_string()), tokens: Some(tokens), ..Signal::default() }
}

fn traced(signal: &Signal) -> Traced {
    let (settings, ..): (Settings, _, _) = signal.resolve(&RunOptions::default()).unwrap();
    settings.traced(&settings.networks[0], &[], &Watch::default()).unwrap().0
}

fn statistics(traced: Traced, threads: usize) -> Vec<f64> {
    let runner = Runner { programs: vec![traced], key: key(0), workers: 1 };
    let found = Cpu::new(Some(threads)).unwrap().install(|| runner.on_host(0, 0, Arithmetic::F32, &|| Ok(())));
    let layers = measured(&runner.programs[0], found.unwrap()).unwrap();
    layers.iter().flat_map(|layer| layer.statistics().into_iter().flatten().chain(layer.counts.clone())).collect()
}

#[test]
fn the_dispatches_of_a_block_are_few_whatever_its_heads_and_trials() {
    let Some(gpu) = gpu() else { return };
    let dispatches = |blocks: usize, heads: usize, trials: u64| {
        let resolved = llama([blocks, 128, heads, 16]).resolve(&RunOptions::default()).unwrap();
        tallied(&resolved, Some(&gpu), trials).1.unwrap().dispatches
    };
    let [one, two] = [1, 2].map(|blocks| dispatches(blocks, 2, 1));
    assert!(two - one <= 220, "{}", two - one);
    assert_eq!(dispatches(2, 64, 3), two);
}

#[test]
fn the_dispatches_do_not_grow_with_the_experts() {
    let Some(gpu) = gpu() else { return };
    let dispatches = |experts: usize| {
        let network = format!("experts(count={experts}, top=2, groups=2, top_groups=1, dense, gelu, dense)");
        let signal = Signal { network: Some(network), widths: vec![64], ..Signal::default() };
        tallied(&signal.resolve(&RunOptions::default()).unwrap(), Some(&gpu), 2).1.unwrap().dispatches
    };
    assert_eq!(dispatches(4), dispatches(512));
}

#[test]
fn neither_the_threads_nor_what_is_kept_change_a_network() {
    for shape in [[3, 2100, 6, 64], [2, 64, 4, 2100]] {
        let expected = statistics(traced(&llama(shape)), 1);
        assert_eq!(statistics(traced(&llama(shape)), 3), expected);
        for keeping in [Keeping::Everything, Keeping::Inputs, Keeping::Least] {
            let mut traced = traced(&llama(shape));
            traced.keep(keeping);
            assert_eq!(statistics(traced, 2), expected);
        }
    }
}

#[test]
fn memory_grows_as_the_tokens_and_not_as_their_square() {
    let [short, long] = [8192, 32_768].map(|tokens| traced(&llama([12, 768, 12, tokens])).demand.bytes);
    assert!(short < 3e9 && long < 4.2 * short, "{short:e} {long:e}");
}

#[test]
fn a_sequence_too_long_to_factor_is_the_same_on_both_devices() {
    let Some(gpu) = gpu() else { return };
    let resolved = llama([1, 8, 2, 4201]).resolve(&RunOptions::default()).unwrap();
    let [on_cpu, on_gpu] = [None, Some(&gpu)].map(|gpu| sampled::<_, SignalResult>(&resolved, gpu, 1).0);
    let numbers = |results: &[SignalResult]| {
        let last = json!(results[1]);
        ["rms", "cosine", "entropy", "gradient", "loss"].map(|field| last[field].as_f64())
    };
    assert!(numbers(&on_cpu).iter().flatten().count() >= 3);
    for (ours, theirs) in numbers(&on_cpu).into_iter().zip(numbers(&on_gpu)) {
        assert_close(theirs.unwrap_or(0.0), ours.unwrap_or(0.0), 1e-4 * ours.unwrap_or(0.0).abs(), "a statistic");
    }
}
