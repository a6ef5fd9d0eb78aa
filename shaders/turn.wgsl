// Turns rows i and i + rows/2 of each column by an angle, and scales the column: the twin of
// src/compute/turn.rs. An invocation makes one quad.

struct Params {
    values: View,
    cosines: View,
    sines: View,
    scales: View,
    out: View,
    rows: u32,
    columns: u32,
    direction: f32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> values: array<vec4f>;
@group(0) @binding(2) var<storage, read> cosines: array<vec4f>;
@group(0) @binding(3) var<storage, read> sines: array<vec4f>;
@group(0) @binding(4) var<storage, read> scales: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> out: array<vec4f>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let at = split(item(group, local), params.rows, quads(params.columns));
    if at.x < params.out.count {
        let half = params.rows / 2u;
        let cosine = cosines[place(params.cosines, 0u, at.y % half, at.z)];
        let sine = sines[place(params.sines, 0u, at.y % half, at.z)] * select(params.direction, -params.direction, at.y < half);
        let own = values[place(params.values, at.x, at.y, at.z)];
        let partner = values[place(params.values, at.x, (at.y + half) % params.rows, at.z)];
        out[place(params.out, at.x, at.y, at.z)] = (own * cosine + partner * sine) * scales[place(params.scales, 0u, 0u, at.z)];
    }
    sign_off(local);
}
