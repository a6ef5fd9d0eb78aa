// The generator alone, as a ceiling for benchmarks: the twin of src/compute/generator.rs.

struct Params {
    key_low: u32,
    calls_each: u32,
}

@group(0) @binding(0) var<uniform> params: Params;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    var total = vec4f(0.0);
    for (var call = 0u; call < params.calls_each; call++) {
        total += draw(vec4u(item(group, local), 0u, 0u, call), vec2u(params.key_low, 0u), WHOLE_BAND);
    }
    // The sum is always small; asking keeps the compiler from dropping the draws.
    if dot(total, total) > 1e30 {
        atomicAdd(&ledger, 1u);
    }
    sign_off(local);
}
