// Runs one shared function on given values, to check a device: the twin of src/compute/probe.rs.

struct Params {
    items: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> arguments: array<vec4u>;
@group(0) @binding(2) var<storage, read_write> results: array<vec4u>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let at = item(group, local);
    if at < params.items {
        results[at] = probe(arguments[2u * at], arguments[2u * at + 1u]);
    }
    sign_off(local);
}
