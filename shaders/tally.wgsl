// Tallies one number a trial: exact sums of its powers, a histogram of its size, and counts at
// thresholds. It is the twin of src/compute/tally.rs, which lays out a slot of `words`.
// A workgroup takes SPAN trials of one series.

struct Params {
    trials: Trials,
    // Trial t of a series is at first + row * row_stride + t * trial_stride.
    first: u32,
    row_stride: u32,
    trial_stride: u32,
    thresholds: u32,
    goal: f32,
    high_powers: u32,
}

// Its number is the value in its row, times `factor`, plus `offset`.
struct Series {
    row: u32,
    factor: f32,
    offset: f32,
    // Added to the size where it is counted.
    slack: f32,
    slot: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> blocks: array<vec2u>;
@group(0) @binding(2) var<storage, read> values: array<f32>;
@group(0) @binding(3) var<storage, read> all_series: array<Series>;
// Increasing.
@group(0) @binding(4) var<storage, read> thresholds: array<f32>;
@group(0) @binding(5) var<storage, read_write> words: array<atomic<u32>>;

// In a workgroup a sum is kept in digits of 16 bits, which have room to need no carrying.
const DIGITS = 2u * LIMBS;
// The bins for 21 octaves from 2^-16, where nearly all sizes fall, are counted here first.
const NEAR_BINS = 21u * 128u;
const FIRST_NEAR_BIN = (111u << 7u) - LOWEST_BIN;

var<workgroup> digits: array<atomic<i32>, SUMS * DIGITS>;
// The same order as in a slot: ranks among the thresholds, then outcomes of the goal.
var<workgroup> counts: array<atomic<u32>, RANKS + 4u>;
var<workgroup> near_bins: array<atomic<u32>, NEAR_BINS>;

fn add_word(sum: u32, word: u32, exponent: i32, sign: i32) {
    let position = exponent + i32(LOWEST_BIT);
    if position >= 0 && word != 0u {
        let at = sum * DIGITS + min(u32(position) / 16u, DIGITS - 6u);
        let shift = u32(position) % 16u;
        atomicAdd(&digits[at], sign * i32((word << shift) & 0xffffu));
        atomicAdd(&digits[at + 1u], sign * i32((word >> (16u - shift)) & 0xffffu));
        atomicAdd(&digits[at + 2u], sign * i32((word >> 16u) >> (16u - shift)));
    }
}

fn add_product(sum: u32, product: vec2u, exponent: i32) {
    add_word(sum, product.x, exponent, 1);
    add_word(sum, product.y, exponent + 32, 1);
}

// A variance is a small difference of two sums, so each sum of squares is of exactly the values summed.
fn add_powers(value: f32) {
    let size = parts_of(value);
    add_word(0u, size.digits, size.exponent, select(1, -1, value < 0.0));
    add_word(1u, size.digits, size.exponent, 1);
    let exact_square = wide_product(size.digits, size.digits);
    add_product(2u, exact_square, 2 * size.exponent);
    let rounded = (exact_square.y << 16u) + (exact_square.x >> 16u) + ((exact_square.x >> 15u) & 1u);
    let square = Parts(rounded, 2 * size.exponent + 16);
    add_word(3u, square.digits, square.exponent, 1);
    let fourth = wide_product(square.digits, square.digits);
    add_product(4u, fourth, 2 * square.exponent);
    if params.high_powers == 1u {
        add_product(5u, wide_product(fourth.y, square.digits), 3 * square.exponent + 32);
        add_product(6u, wide_product(fourth.y, fourth.y), 4 * square.exponent + 64);
    }
}

// How many thresholds a size reaches.
fn rank(size: f32) -> u32 {
    var low = 0u;
    var high = params.thresholds;
    while low < high {
        let middle = (low + high) / 2u;
        if size >= thresholds[middle] {
            low = middle + 1u;
        } else {
            high = middle;
        }
    }
    return low;
}

fn add_counts(start: u32, size: f32, trial: u32) {
    let bin = min(max(bitcast<u32>(size) >> 16u, LOWEST_BIN) - LOWEST_BIN, BINS - 1u);
    if bin - FIRST_NEAR_BIN < NEAR_BINS {
        atomicAdd(&near_bins[bin - FIRST_NEAR_BIN], 1u);
    } else {
        atomicAdd(&words[start + FIRST_BIN_WORD + bin], 1u);
    }
    if params.thresholds > 0u {
        atomicAdd(&counts[rank(size)], 1u);
    }
    if params.goal > 0.0 {
        atomicAdd(&counts[RANKS + 2u * (trial % 2u) + u32(size >= params.goal)], 1u);
    }
}

fn flush(start: u32, local: u32) {
    for (var at = local; at < SUMS * DIGITS; at += WORKGROUP) {
        let digit = atomicLoad(&digits[at]);
        add_exactly(start + at / DIGITS * LIMBS, u32(abs(digit)), at % DIGITS * 16u, digit < 0);
    }
    for (var at = local; at < RANKS + 4u; at += WORKGROUP) {
        let count = atomicLoad(&counts[at]);
        if count != 0u {
            atomicAdd(&words[start + SUMS * LIMBS + at], count);
        }
    }
    for (var at = local; at < NEAR_BINS; at += WORKGROUP) {
        let count = atomicLoad(&near_bins[at]);
        if count != 0u {
            atomicAdd(&words[start + FIRST_BIN_WORD + FIRST_NEAR_BIN + at], count);
        }
    }
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    for (var at = local; at < NEAR_BINS; at += WORKGROUP) {
        atomicStore(&near_bins[at], 0u);
        if at < SUMS * DIGITS { atomicStore(&digits[at], 0); }
        if at < RANKS + 4u { atomicStore(&counts[at], 0u); }
    }
    workgroupBarrier();
    let spans = (params.trials.count + SPAN - 1u) / SPAN;
    let series = all_series[group_number(group) / spans];
    let start = series.slot * (FIRST_BIN_WORD + BINS);
    let first = group_number(group) % spans * SPAN;
    for (var nth = first + local; nth < min(first + SPAN, params.trials.count); nth += WORKGROUP) {
        let raw = values[params.first + series.row * params.row_stride + nth * params.trial_stride];
        let value = fma(raw, series.factor, series.offset);
        add_powers(value);
        add_counts(start, abs(value) + series.slack, trial_index(nth).x);
    }
    workgroupBarrier();
    flush(start, local);
    sign_off(local);
}
