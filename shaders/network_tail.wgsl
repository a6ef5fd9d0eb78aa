// Counts the summands of networks' last states: the twin of src/compute/network_tail/cpu.rs, with its host side
// in gpu.rs. An invocation takes every `params.sharers`-th neuron of one network.

struct Params {
    trials: Trials,
    // A row for each neuron, with a column for each of the two points.
    states: View,
    neurons: u32,
    sharers: u32,
    // Whether these neurons are their networks' first, so that the networks are still to be counted.
    is_first: u32,
    factor: f32,
    centre: f32,
    floor: u32,
    shift: u32,
    spare: u32,
}

struct Totals {
    networks: array<atomic<u32>, GROUPS>,
    peaks: array<atomic<u32>, BINS>,
    // By bin, and then by group.
    counts: array<atomic<u32>>,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> blocks: array<vec2u>;
@group(0) @binding(2) var<storage, read> states: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> totals: Totals;
// For each network, one more than the highest bin that it has reached so far.
@group(0) @binding(4) var<storage, read_write> reached: array<atomic<u32>>;

fn group_of(trial: vec2u) -> u32 {
    return (trial.x * GROUP_MULTIPLIER) >> GROUP_SHIFT;
}

// Moves a network's one count in `peaks` up to a higher bin. The counts may wrap below zero on the way.
fn raise_peak(nth: u32, highest: u32) {
    let before = atomicMax(&reached[nth], highest);
    if before < highest {
        atomicAdd(&totals.peaks[highest - 1u], 1u);
        if before > 0u {
            atomicSub(&totals.peaks[before - 1u], 1u);
        }
    }
}

fn count(nth: u32, sharer: u32) {
    let group = group_of(trial_index(nth));
    var highest = 0u;
    for (var neuron = sharer; neuron < params.neurons; neuron += params.sharers) {
        let state = states[place(params.states, nth, neuron, 0u)];
        let size = bitcast<u32>(fma(state.x * state.y, params.factor, -params.centre)) & 0x7fffffffu;
        if size >= params.floor {
            let bin = min((size - params.floor) >> params.shift, BINS - 1u);
            atomicAdd(&totals.counts[bin * GROUPS + group], 1u);
            highest = max(highest, bin + 1u);
        }
    }
    if highest > 0u {
        raise_peak(nth, highest);
    }
    if sharer == 0u && params.is_first == 1u {
        atomicAdd(&totals.networks[group], 1u);
    }
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let nth = item(group, local) / params.sharers;
    if nth < params.trials.count {
        count(nth, item(group, local) % params.sharers);
    }
    sign_off(local);
}
