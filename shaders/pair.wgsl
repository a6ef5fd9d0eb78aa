// Deep networks on two points: the twin of src/compute/network/pair_cpu.rs, with its host side in
// pair_gpu.rs. A dispatch takes each trial through some layers, forward or with BACKWARD set backward.
// `params.sharers` neighbouring invocations share a trial's neurons.

struct Params {
    trials: Trials,
    key_low: u32,
    key_high: u32,
    purpose: u32,
    width: u32,
    sharers: u32,
    // The layers from `first` up to `last`, of a network of `depth`.
    first: u32,
    last: u32,
    depth: u32,
    rho: f32,
    residual: f32,
    floor_is_fatal: u32,
}

// A value for each point. See src/compute/network/model.rs.
struct Layer {
    gain: vec2f,
    scale: vec2f,
    slope_scale: vec2f,
    bias: vec2f,
    share: vec2f,
    next_share: vec2f,
    ceiling: vec2f,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> blocks: array<vec2u>;
@group(0) @binding(2) var<storage, read> layers: array<Layer>;
// What each layer of each trial handed over. Without TANGENT, only the last is kept.
@group(0) @binding(3) @coherent var<storage, read_write> history: array<Handover>;
@group(0) @binding(4) @coherent var<storage, read_write> signals: array<Signal>;
// Two rows for each trial. With STATES, a row for each neuron of its last layer instead, with its two features.
@group(0) @binding(5) @coherent var<storage, read_write> kernels: array<vec4f>;
@group(0) @binding(6) var<storage, read_write> alarm: atomic<u32>;

// Sums are kept short, by adding up this many calls' terms at a time.
const SHORT_SUM = 32u;

var<workgroup> partial: array<mat3x4f, WORKGROUP>;
var<private> trial: vec2u;
var<private> neurons_drawn: u32;
// Where the trial's rows start in `kernels`, and whether this invocation is to write its neurons there.
var<private> first_row: u32;
var<private> writes_states: bool;

fn normals(layer: u32, call: u32) -> vec4f {
    let counter = vec4u(trial, params.purpose | call, layer << STRATUM_SHIFT);
    return draw(counter, vec2u(params.key_low, params.key_high), WHOLE_BAND);
}

fn pre_activations(factor: vec3f, z: vec2f) -> vec2f {
    let x = factor.x * z.x;
    return vec2f(x, fma(factor.y, x, factor.z * z.y));
}

fn features(own: Layer, pre: vec2f) -> vec2f {
    return own.scale * vec2f(phi(own.gain.x * pre.x), phi(own.gain.y * pre.y));
}

fn with_gap(feature: vec2f, lean: f32) -> vec2f {
    return vec2f(feature.x, fma(-lean, feature.x, feature.y));
}

// The columns are a neuron's parts of the covariance, the basis and the overlap.
fn forward_terms(feature: vec2f, lean: f32, fresh: vec2f) -> mat3x4f {
    let basis = with_gap(feature, lean);
    return mat3x4f(vec4f(squares(feature), 0.0), vec4f(squares(basis), 0.0), outer(basis, fresh));
}

// The first column is its part of G^T G, and the last of Z^T G.
fn backward_terms(own: Layer, factor: vec3f, signal: Signal, z: vec4f) -> mat3x4f {
    let pre = pre_activations(factor, z.xy);
    let slopes = own.slope_scale * vec2f(slope(own.gain.x * pre.x), slope(own.gain.y * pre.y));
    let basis = with_gap(features(own, pre), predicted(factor));
    let gradient = (z.zw * signal.from_fresh + basis * signal.from_basis) * slopes;
    return mat3x4f(vec4f(squares(gradient), 0.0), vec4f(0.0), outer(z.xy, gradient));
}

fn features_of_neuron(layer: u32, own: Layer, factor: vec3f, neuron: u32, z: vec2f) -> vec2f {
    let feature = features(own, pre_activations(factor, z));
    if STATES == 1u && writes_states && layer + 1u == params.depth {
        kernels[first_row + neuron] = vec4f(feature, 0.0, 0.0);
    }
    return feature;
}

fn terms_of_call(layer: u32, own: Layer, factor: vec3f, signal: Signal, call: u32) -> mat3x4f {
    let z = normals(layer, call);
    neurons_drawn += 1u;
    if BACKWARD == 1u {
        return backward_terms(own, factor, signal, z);
    }
    let first = features_of_neuron(layer, own, factor, (2u - TANGENT) * call, z.xy);
    var terms = forward_terms(first, predicted(factor), f32(TANGENT) * z.zw);
    // Without fresh normals, one counter serves two neurons.
    if TANGENT == 0u && 2u * call + 1u < params.width {
        terms += forward_terms(features_of_neuron(layer, own, factor, 2u * call + 1u, z.zw), predicted(factor), vec2f(0.0));
        neurons_drawn += 1u;
    }
    return terms;
}

// Over all of a layer's neurons. Every sharer gets them.
fn layer_sums(local: u32, layer: u32, factor: vec3f, signal: Signal) -> mat3x4f {
    let own = layers[layer];
    let calls = select((params.width + 1u) / 2u, params.width, TANGENT == 1u);
    let sharer = local % params.sharers;
    var sums = mat3x4f();
    for (var start = sharer; start < calls; start += SHORT_SUM * params.sharers) {
        var short_sums = mat3x4f();
        for (var call = start; call < min(calls, start + SHORT_SUM * params.sharers); call += params.sharers) {
            short_sums += terms_of_call(layer, own, factor, signal, call);
        }
        sums += short_sums;
    }
    for (var other = params.sharers / 2u; other > 0u; other /= 2u) {
        partial[local] = sums;
        workgroupBarrier();
        sums += partial[local ^ other];
        workgroupBarrier();
    }
    return sums;
}

fn history_place(nth: u32, layer: u32) -> u32 {
    return TANGENT * layer * params.trials.count + nth;
}

fn inputs_of(nth: u32, layer: u32) -> Handover {
    if layer == 0u {
        return Handover(vec3f(1.0, params.rho, params.residual), vec3f(1.0, params.rho, 1.0), vec3f(0.0), mat2x2f());
    }
    return history[history_place(nth, layer - 1u)];
}

// Sounds the alarm if not.
fn is_in_range(variances: vec2f, ceiling: f32, floor_is_fatal: bool) -> bool {
    let faded = any((variances > vec2f(0.0)) & (variances <= vec2f(FLOOR)));
    let holds = all(variances <= vec2f(ceiling)) && !(faded && floor_is_fatal);
    if !holds {
        atomicStore(&alarm, 1u);
    }
    return holds;
}

fn store_kernel(nth: u32, kernel: vec3f) {
    kernels[2u * nth] = vec4f(kernel.xy, 0.0, 0.0);
    kernels[2u * nth + 1u] = vec4f(kernel.yz, 0.0, 0.0);
}

// Leaves the last layer's kernel in `kernels`.
fn forward(local: u32, nth: u32, writes: bool) {
    let width = f32(params.width);
    var inputs = inputs_of(nth, params.first);
    storageBarrier();
    for (var layer = params.first; layer < params.last; layer++) {
        let own = layers[layer];
        let is_sound = is_in_range(inputs.covariance.xz, own.ceiling.x, params.floor_is_fatal == 1u);
        let factor = select(vec3f(0.0), inputs.factor, is_sound);
        let sums = layer_sums(local, layer, factor, Signal());
        let bias = forward_terms(own.bias, predicted(factor), normals(layer, BIAS_NEURON).zw);
        let covariance = sums[0].xyz / width + bias[0].xyz;
        let basis = sums[1].xyz / width + bias[1].xyz;
        let overlap = sums[2] * inverseSqrt(width) + bias[2];
        inputs = Handover(next_factor(factor, covariance, basis), covariance, basis, mat2x2f(overlap.xy, overlap.zw));
        if writes && (TANGENT == 1u || layer + 1u == params.last) {
            history[history_place(nth, layer)] = inputs;
        }
        if STATES == 0u && writes && layer + 1u == params.last {
            store_kernel(nth, sums[0].xyz / width * squares(own.next_share));
        }
    }
}

// Adds each layer's part to `kernels`.
fn backward(local: u32, nth: u32, writes: bool) {
    let width = f32(params.width);
    var signal = signal_of_readout(width);
    if params.last < params.depth {
        signal = signals[nth];
    }
    var kernel = vec3f(kernels[2u * nth].xy, kernels[2u * nth + 1u].y);
    storageBarrier();
    for (var above = params.last; above > params.first; above--) {
        let layer = above - 1u;
        let inputs = inputs_of(nth, layer);
        let sums = layer_sums(local, layer, inputs.factor, signal);
        let gradients = select(vec3f(0.0), sums[0].xyz, is_in_range(sums[0].xz, WIDE_CEILING, false));
        kernel += gradients * squares(layers[layer].share) * inputs.covariance;
        signal = signal_below(inputs, gradients, mat2x2f(sums[2].xy, sums[2].zw), width);
    }
    if writes {
        signals[nth] = signal;
        store_kernel(nth, kernel);
    }
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    // Invocations past the last trial repeat their workgroup's first, so that all meet at the barriers.
    let is_spare = item(group, local) / params.sharers >= params.trials.count;
    let nth = item(group, select(local, 0u, is_spare)) / params.sharers;
    let writes = !is_spare && local % params.sharers == 0u;
    trial = trial_index(nth);
    first_row = nth * params.width;
    writes_states = !is_spare;
    if BACKWARD == 1u {
        backward(local, nth, writes);
    } else {
        forward(local, nth, writes);
    }
    if !is_spare {
        atomicAdd(&ledger, neurons_drawn);
    }
    sign_off(local);
}
