// Runs one shared function on given values, to check a device: the twin of src/compute/probe.rs.

struct Params {
    items: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> arguments: array<vec4u>;
@group(0) @binding(2) var<storage, read_write> results: array<vec4u>;

@compute @workgroup_size(ITEM_GROUP)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if item(id) < params.items {
        results[item(id)] = probe(arguments[2u * item(id)], arguments[2u * item(id) + 1u]);
    }
}
