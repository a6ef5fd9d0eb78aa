// Turns each trial's sums over segments into running totals: the twin of src/compute/running.rs.
// A row is a segment, with a quad for each trial.

struct Params {
    trials: u32,
    segments: u32,
    // The segments in `earlier`, whose last holds the totals so far.
    earlier_segments: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> earlier: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> sums: array<vec4f>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let nth = item(group, local);
    if nth < params.trials {
        var before = vec4f(0.0);
        if params.earlier_segments > 0u {
            before = earlier[(params.earlier_segments - 1u) * params.trials + nth];
        }
        var total = vec4f(0.0);
        for (var segment = 0u; segment < params.segments; segment++) {
            total += sums[segment * params.trials + nth];
            sums[segment * params.trials + nth] = before + total;
        }
    }
    sign_off(local);
}
