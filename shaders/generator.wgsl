// The generator alone, as a ceiling for benchmarks: the twin of src/compute/generator.rs.

struct Params {
    key_low: u32,
    calls_each: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> drawn: atomic<u32>;

var<workgroup> group_drawn: atomic<u32>;

@compute @workgroup_size(ITEM_GROUP)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) local: u32) {
    var total = vec4f(0.0);
    var call = 0u;
    for (; call < params.calls_each; call++) {
        total += draw(vec4u(item(id), 0u, 0u, call), vec2u(params.key_low, 0u), WHOLE_BAND);
    }
    // The sum is always small; asking keeps the compiler from dropping the draws.
    atomicAdd(&group_drawn, u32(call == params.calls_each && dot(total, total) < 1e30));
    workgroupBarrier();
    if local == 0u {
        atomicAdd(&drawn, atomicLoad(&group_drawn));
    }
}
