// Picks columns by their numbers: the twin of src/compute/pick.rs. An invocation makes one quad.

struct Params {
    values: View,
    places: View,
    out: View,
    rows: u32,
    columns: u32,
    last_place: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> values: array<f32>;
@group(0) @binding(2) var<storage, read> places: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> out: array<vec4f>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let at = split(item(group, local), params.rows, quads(params.columns));
    if at.x < params.out.count {
        let wanted = min(vec4u(places[place(params.places, 0u, 0u, at.z)]), vec4u(params.last_place));
        let found = 4u * place(params.values, at.x, at.y, 0u) + wanted;
        out[place(params.out, at.x, at.y, at.z)] = vec4f(values[found.x], values[found.y], values[found.z], values[found.w]);
    }
    sign_off(local);
}
