// Products of two stacks entry by entry, and a factor on each row and the same column: the twin of
// src/compute/blend.rs. An invocation makes one quad.

struct Params {
    a: View,
    b: View,
    factors: View,
    out: View,
    rows: u32,
    columns: u32,
    has_b: u32,
    has_factors: u32,
    // Whether the result is added to `out`.
    carried: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> a: array<vec4f>;
@group(0) @binding(2) var<storage, read> b: array<vec4f>;
@group(0) @binding(3) var<storage, read> factors: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> out: array<vec4f>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let at = split(item(group, local), params.rows, quads(params.columns));
    if at.x < params.out.count {
        var value = a[place(params.a, at.x, at.y, at.z)];
        if params.has_b == 1u {
            value *= b[place(params.b, at.x, at.y, at.z)];
        }
        if params.has_factors == 1u {
            value *= factors[place(params.factors, 0u, 0u, at.y / 4u)][at.y % 4u] * factors[place(params.factors, 0u, 0u, at.z)];
        }
        let own = place(params.out, at.x, at.y, at.z);
        if params.carried == 1u {
            value += out[own];
        }
        out[own] = value;
    }
    sign_off(local);
}
