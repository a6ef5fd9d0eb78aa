// Partial sums of one kernel entry: the twin of src/compute/entry.rs. An invocation sums one
// segment of one trial's neurons, for up to four activations.

struct Params {
    trials: Trials,
    key_low: u32,
    key_high: u32,
    purpose: u32,
    segments: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> blocks: array<vec2u>;
// Segment s holds the neurons from cuts[s] up to cuts[s + 1].
@group(0) @binding(2) var<storage, read> cuts: array<u32>;
@group(0) @binding(3) var<storage, read_write> sums: array<vec4f>;

var<workgroup> group_drawn: atomic<u32>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    if local == 0u {
        atomicStore(&group_drawn, 0u);
    }
    workgroupBarrier();
    let segment = item(group, local) / params.trials.count;
    if segment < params.segments {
        let trial = trial_index(item(group, local) % params.trials.count);
        let first = cuts[segment];
        let last = cuts[segment + 1u];
        var sum = vec4f(0.0);
        var neurons = 0u;
        // One counter serves two neurons.
        for (var call = first / 2u; 2u * call < last; call++) {
            let normals = draw(vec4u(trial, params.purpose | call, 0u), vec2u(params.key_low, params.key_high), WHOLE_BAND);
            if 2u * call >= first {
                sum += summands(mixed(normals.xy));
                neurons += 1u;
            }
            if 2u * call + 1u < last {
                sum += summands(mixed(normals.zw));
                neurons += 1u;
            }
        }
        sums[item(group, local)] = sum;
        atomicAdd(&group_drawn, neurons);
    }
    workgroupBarrier();
    if local == 0u {
        atomicAdd(&ledger, atomicLoad(&group_drawn));
    }
    sign_off(local);
}
