// The dot product of each column of A with the same column of B, or the largest size in each column of A: the twin of
// src/compute/dots.rs. A workgroup takes one quad of columns of one matrix.

struct Params {
    a: View,
    b: View,
    out: View,
    rows: u32,
    columns: u32,
    largest: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> a: array<vec4f>;
@group(0) @binding(2) var<storage, read> b: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> out: array<vec4f>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let nth = group_number(group) / quads(params.columns);
    let quad = group_number(group) % quads(params.columns);
    var sum = vec4f(0.0);
    for (var row = local; row < params.rows; row += WORKGROUP) {
        let entry = a[place(params.a, nth, row, quad)];
        sum = select(fma(entry, b[place(params.b, nth, row, quad)], sum), max(sum, abs(entry)), params.largest == 1u);
    }
    sum = reduce_across(local, sum, params.largest == 1u, 1u);
    if local == 0u {
        out[place(params.out, nth, 0u, quad)] = sum;
    }
    sign_off(local);
}
