//! Attention against plain f64 code with every weight. That code goes only forward, and its gradients are differences.

use std::f64::consts::TAU;

use rayon::prelude::*;
use widetail::{Backend, Kernel, KernelKind, Signal};

use crate::support::*;

/// One vector for each token.
type Tokens = Vec<Vec<f64>>;

const POINTS: [[f64; 3]; 3] = [[1.0, 0.2, 0.0], [0.3, -0.9, 0.5], [0.1, 0.4, 2.0]];
const SMALL: &str =
    "dense, residual(attention(heads=2, kv_heads=1, head_dim=4, causal, window=2, qk_norm, rotary=3), dense)";
const SMALL_WIDTH: usize = 8;
/// The weights of its first layer, of its block, and of its readout.
const SMALL_WEIGHTS: [usize; 3] = [24, 192, 8];

/// By SplitMix64 and Box–Muller.
pub fn normals(trial: u64, count: usize) -> Vec<f64> {
    let mut state = trial << 32;
    let mut uniform = || {
        state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) as f64 + 1.0) / 2f64.powi(64)
    };
    (0..count).map(|_| (-2.0 * uniform().ln()).sqrt() * (TAU * uniform()).cos()).collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Takes its weights from the front of the slice.
fn dense(tokens: &Tokens, width: usize, std: f64, weights: &mut &[f64]) -> Tokens {
    let own = weights.split_off(..width * tokens[0].len()).unwrap();
    tokens.iter().map(|token| own.chunks(token.len()).map(|row| std * dot(row, token)).collect()).collect()
}

fn normed(values: &[f64], is_centred: bool) -> Vec<f64> {
    let mean = if is_centred { values.iter().sum::<f64>() / values.len() as f64 } else { 0.0 };
    let centred = Vec::from_iter(values.iter().map(|value| value - mean));
    let size = (dot(&centred, &centred) / values.len() as f64 + 1e-5).sqrt();
    centred.iter().map(|value| value / size).collect()
}

fn plus(a: &Tokens, b: &Tokens) -> Tokens {
    a.iter().zip(b).map(|(a, b)| a.iter().zip(b).map(|(a, b)| a + b).collect()).collect()
}

/// `prepare` takes a head's query or key and its position, and `sees` a query's position and a key's.
fn attention(
    tokens: &Tokens,
    [heads, kv_heads, size]: [usize; 3],
    prepare: impl Fn(&[f64], usize) -> Vec<f64>,
    sees: impl Fn(usize, usize) -> bool,
    weights: &mut &[f64],
) -> Tokens {
    let std = (tokens[0].len() as f64).sqrt().recip();
    let [queries, keys, values] = [heads, kv_heads, kv_heads].map(|count| dense(tokens, count * size, std, weights));
    let mut output = vec![vec![0.0; heads * size]; tokens.len()];
    for (at, head) in (0..tokens.len()).flat_map(|at| (0..heads).map(move |head| (at, head))) {
        let (query, shared) = (prepare(&queries[at][head * size..][..size], at), head * kv_heads / heads * size);
        let pull =
            |from: usize| (dot(&query, &prepare(&keys[from][shared..][..size], from)) / (size as f64).sqrt()).exp();
        let pulls = Vec::from_iter((0..tokens.len()).map(|from| if sees(at, from) { pull(from) } else { 0.0 }));
        for neuron in 0..size {
            let weighted: f64 = pulls.iter().zip(&values).map(|(pull, value)| pull * value[shared + neuron]).sum();
            output[at][head * size + neuron] = weighted / pulls.iter().sum::<f64>();
        }
    }
    output
}

/// The last state of [`SMALL`], and its outputs f.
fn small_network(mut weights: &[f64]) -> (Tokens, Vec<f64>) {
    let turned = |head: &[f64], position: usize| {
        let mut head = normed(head, false);
        for pair in 0..2 {
            let (sin, cos) = (position as f64 * 3f64.powf(-0.5 * pair as f64)).sin_cos();
            (head[pair], head[pair + 2]) =
                (head[pair] * cos - head[pair + 2] * sin, head[pair + 2] * cos + head[pair] * sin);
        }
        head
    };
    let (weights, std) = (&mut weights, (SMALL_WIDTH as f64).sqrt().recip());
    let first = dense(&POINTS.map(Vec::from).into(), SMALL_WIDTH, 1.0, weights);
    let mixed = attention(&first, [2, 1, 4], turned, |at, from| from <= at && at - from < 2, weights);
    let last = plus(&first, &dense(&mixed, SMALL_WIDTH, std, weights));
    let outputs = dense(&last, 1, std, weights).concat();
    (last, outputs)
}

/// The NNGP kernel and the tangent kernel in row order, and each block's gradient as `signal` defines it.
fn small_statistics(trial: u64) -> [Vec<f64>; 3] {
    const STEP: f64 = 1e-6;
    let weights = normals(trial, SMALL_WEIGHTS.iter().sum());
    let (last, outputs) = small_network(&weights);
    let in_weight = |at: usize| {
        let mut moved = weights.clone();
        moved[at] += STEP;
        Vec::from_iter(small_network(&moved).1.iter().zip(&outputs).map(|(moved, output)| (moved - output) / STEP))
    };
    let slopes = Vec::from_iter((0..weights.len()).map(in_weight));
    let entries = |entry: &dyn Fn(usize, usize) -> f64| (0..9).map(|at| entry(at / 3, at % 3)).collect();
    let norm =
        |slopes: &[Vec<f64>]| slopes.iter().map(|slope| (slope.iter().sum::<f64>() / 3.0).powi(2)).sum::<f64>().sqrt();
    let (of_first, rest) = slopes.split_at(SMALL_WEIGHTS[0]);
    [
        entries(&|i, j| dot(&last[i], &last[j]) / SMALL_WIDTH as f64),
        entries(&|i, j| slopes.iter().map(|slope| slope[i] * slope[j]).sum()),
        vec![norm(of_first), norm(&rest[..SMALL_WEIGHTS[1]]) * (SMALL_WIDTH as f64).sqrt()],
    ]
}

/// With its standard error.
fn mean(values: impl Iterator<Item = f64>) -> [f64; 2] {
    let values = Vec::from_iter(values);
    let (count, mean) = (values.len() as f64, values.iter().sum::<f64>() / values.len() as f64);
    [mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count / (count - 1.0)).sqrt()]
}

/// Fourteen distinct comparisons at 4.5 standard errors: correct code fails once in 10,000 streams.
#[test]
fn kernels_and_gradients_have_the_law_of_networks_with_every_weight() {
    let plain: Vec<_> = (0..2000).into_par_iter().map(small_statistics).collect();
    let assert_alike = |[ours, se]: [f64; 2], [theirs, their_se]: [f64; 2], what: (&str, usize)| {
        assert_close(ours, theirs, 4.5 * se.hypot(their_se), what)
    };
    for (which, kind) in [KernelKind::Nngp, KernelKind::Ntk].into_iter().enumerate() {
        let mut kernel = Kernel::default();
        (kernel.network, kernel.layer.inputs) = (Some(SMALL.into()), points(&POINTS));
        (kernel.kernel, kernel.width) = (kind, Some(SMALL_WIDTH));
        let ours = kernel.sample(6000, &on(Backend::Cpu)).unwrap().remove(0).values;
        for at in 0..9 {
            let theirs = mean(plain.iter().map(|all| all[which][at].asinh()));
            assert_alike(mean(ours.chunks(9).map(|kernel| kernel[at].asinh())), theirs, (["nngp", "ntk"][which], at));
        }
        let on_gpu = has_gpu().then(|| kernel.sample(4, &on(Backend::Gpu)).unwrap().remove(0).values);
        on_gpu
            .iter()
            .flatten()
            .zip(&ours)
            .for_each(|(gpu, cpu)| assert_close(*gpu, *cpu, 1e-3 * (1.0 + cpu.abs()), kind));
    }
    let mut signal = Signal::default();
    (signal.network, signal.inputs) = (Some(SMALL.into()), points(&POINTS));
    (signal.widths, signal.trials) = (vec![SMALL_WIDTH], Some(6000));
    for (block, result) in signal.run(&on(Backend::Cpu)).unwrap().results()[1..].iter().enumerate() {
        let theirs = mean(plain.iter().map(|all| all[2][block]));
        assert_alike([result.get("gradient"), result.get("gradient_se")], theirs, ("gradient", block));
    }
}

/// 1 − cosine after each of 48 post-norm blocks, of width 32 on four tokens.
fn merging_gaps(trial: u64) -> Vec<f64> {
    const WIDTH: usize = 32;
    let all = normals(trial, WIDTH * (4 + 48 * 4 * WIDTH));
    let (tokens, mut weights) = all.split_at(4 * WIDTH);
    let mut tokens: Tokens = tokens.chunks(WIDTH).map(Vec::from).collect();
    let after_a_block = |_| {
        let mixed = attention(&tokens, [2, 2, WIDTH / 2], |head, _| head.into(), |_, _| true, &mut weights);
        let sum = plus(&tokens, &dense(&mixed, WIDTH, 0.7 / (WIDTH as f64).sqrt(), &mut weights));
        tokens = sum.iter().map(|token| normed(token, true)).collect();
        let distance = |a: &[f64], b: &[f64]| {
            let [of_a, of_b] = [a, b].map(|token| dot(token, token).sqrt());
            a.iter().zip(b).map(|(a, b)| (a / of_a - b / of_b).powi(2)).sum::<f64>()
        };
        tokens.iter().flat_map(|a| tokens.iter().map(move |b| distance(a, b))).sum::<f64>() / 24.0
    };
    (0..48).map(after_a_block).collect()
}

/// Five comparisons at 4.5 standard errors: correct code fails about once in 10,000 streams.
#[test]
fn merging_tokens_keep_their_distance_as_in_f64_or_have_none() {
    let (sandbox, plain) = (Sandbox::new(), (0..300).into_par_iter().map(merging_gaps).collect::<Vec<_>>());
    let line = "signal --width 32 --tokens 4 --network 48*(residual(attention(heads=2),dense(sigma=0.7)),layernorm)";
    let report = sandbox.json(&format!("{line} --trials 900 --backend cpu"));
    for layer in [1, 12, 24, 36, 48] {
        let [cosine, se] = ["cosine", "cosine_se"].map(|field| report["results"][layer][field].as_f64().unwrap());
        let [theirs, their_se] = mean(plain.iter().map(|gaps| gaps[layer - 1]));
        assert_close(1.0 - cosine, theirs, 4.5 * se.hypot(their_se), layer);
        assert!(se < 0.2 * theirs && (layer < 48 || theirs < 1e-6), "{layer}: {theirs} ± {se}");
    }
    assert!(
        report["notes"][1].as_str().unwrap().starts_with("The tokens merge: their cosine first passes 0.99 at layer")
    );
    let gap = |flags: &str| sandbox.json(&format!("{line} --trials 2 {flags}"))["results"][48]["cosine_gap"].as_f64();
    assert!(!has_gpu() || gap("--backend gpu") == gap("--backend cpu"));
    assert_eq!(gap("--sigma 3 --bias 10"), None);
}
