// A function of each entry, within bounds: the twin of src/compute/map.rs. An invocation maps one quad.

struct Params {
    values: View,
    scalings: View,
    out: View,
    rows: u32,
    columns: u32,
    least: f32,
    most: f32,
    // So many matrices share an alarm.
    matrices_each: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> values: array<vec4f>;
// A row of each column's gain, and a row of its scale.
@group(0) @binding(2) var<storage, read> scalings: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> out: array<vec4f>;
// Each is the first float of a quad.
@group(0) @binding(4) var<storage, read_write> alarms: array<atomic<u32>>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let at = split(item(group, local), params.rows, quads(params.columns));
    if at.x < params.out.count {
        let is_real = 4u * at.z + LANES < vec4u(params.columns);
        let x = select(vec4f(0.0), values[place(params.values, at.x, at.y, at.z)], is_real);
        // By their bits, since a comparison with an overflowed value is indeterminate.
        let size = bitcast<vec4u>(x) & vec4u(0x7fffffffu);
        let is_too_small = (size > vec4u(0u)) & (size < vec4u(bitcast<u32>(params.least)));
        if any(is_too_small | (size > vec4u(bitcast<u32>(params.most)))) {
            atomicStore(&alarms[4u * (at.x / params.matrices_each)], bitcast<u32>(1.0f));
        }
        let gain = scalings[place(params.scalings, 0u, 0u, at.z)];
        let scale = scalings[place(params.scalings, 0u, 1u, at.z)];
        out[place(params.out, at.x, at.y, at.z)] = phi_of_four(gain * x) * scale;
    }
    sign_off(local);
}
