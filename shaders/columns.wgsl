// Down each column, the sum, the sum of products or the largest entry: the twin of
// src/compute/columns.rs. A workgroup has `params.across` quads of columns, and its invocations
// share their rows.

struct Params {
    values: View,
    factors: View,
    onto: View,
    out: View,
    rows: u32,
    columns: u32,
    across: u32,
    is_maximum: u32,
    has_factors: u32,
    has_onto: u32,
    weight: f32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> values: array<vec4f>;
@group(0) @binding(2) var<storage, read> factors: array<vec4f>;
@group(0) @binding(3) var<storage, read> onto: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> out: array<vec4f>;

fn combined(so_far: vec4f, value: vec4f) -> vec4f {
    return select(so_far + value, max(so_far, value), params.is_maximum == 1u);
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let at = split(group_number(group) * params.across + local % params.across, 1u, quads(params.columns));
    let is_real = at.x < params.out.count;
    let starts = vec2u(place(params.values, at.x, 0u, at.z), place(params.factors, at.x, 0u, at.z));
    var own = vec4f(select(0.0, -3e38, params.is_maximum == 1u));
    for (var row = local / params.across; row < select(0u, params.rows, is_real); row += WORKGROUP / params.across) {
        var value = values[starts.x + row * params.values.row_stride];
        if params.has_factors == 1u {
            value *= factors[starts.y + row * params.factors.row_stride];
        }
        own = combined(own, value);
    }
    var whole = params.weight * reduce_across(local, own, params.is_maximum == 1u, params.across);
    if is_real && local < params.across {
        if params.has_onto == 1u {
            whole = combined(whole, onto[place(params.onto, at.x, 0u, at.z)]);
        }
        out[place(params.out, at.x, 0u, at.z)] = whole;
    }
    sign_off(local);
}
