// Down each column, the largest entry or the counts of large ones: the twin of
// src/compute/columns.rs. An invocation makes one quad of the result.

struct Params {
    values: View,
    onto: View,
    out: View,
    rows: u32,
    columns: u32,
    // 0 for the maxima.
    edges: u32,
    has_onto: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> values: array<vec4f>;
@group(0) @binding(2) var<storage, read> onto: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> out: array<vec4f>;

fn maxima(nth: u32, quad: u32) -> vec4f {
    var top = vec4f(-3e38);
    if params.has_onto == 1u {
        top = onto[place(params.onto, nth, 0u, quad)];
    }
    for (var row = 0u; row < params.rows; row++) {
        top = max(top, values[place(params.values, nth, row, quad)]);
    }
    return top;
}

fn counts(nth: u32, edge: u32, quad: u32) -> vec4f {
    var count = vec4u(0u);
    for (var row = 0u; row < params.rows; row++) {
        let size = bitcast<vec4u>(values[place(params.values, nth, row, quad)]) & vec4u(0x7fffffffu);
        count += vec4u(size >= vec4u(FLOOR_BITS + (edge << SHIFT)));
    }
    return vec4f(count);
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let at = split(item(group, local), max(params.edges, 1u), quads(params.columns));
    if at.x < params.out.count {
        if params.edges == 0u {
            out[place(params.out, at.x, 0u, at.z)] = maxima(at.x, at.z);
        } else {
            out[place(params.out, at.x, at.y, at.z)] = counts(at.x, at.y, at.z);
        }
    }
    sign_off(local);
}
