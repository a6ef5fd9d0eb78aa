// A weighted sum of two stacks, where each matrix of B may have a factor of its own: the twin of
// src/compute/combine.rs. An invocation makes one quad.

struct Params {
    a: View,
    b: View,
    factors: View,
    out: View,
    rows: u32,
    columns: u32,
    a_weight: f32,
    b_weight: f32,
    has_factors: u32,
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
        var b_weight = params.b_weight;
        if params.has_factors == 1u {
            b_weight *= factors[place(params.factors, at.x, 0u, 0u)].x;
        }
        let first = params.a_weight * a[place(params.a, at.x, at.y, at.z)];
        out[place(params.out, at.x, at.y, at.z)] = first + b_weight * b[place(params.b, at.x, at.y, at.z)];
    }
    sign_off(local);
}
