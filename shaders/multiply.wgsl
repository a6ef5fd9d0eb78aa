// The product of two stacks entry by entry, plus a third: the twin of src/compute/multiply.rs. An
// invocation makes one quad.

struct Params {
    a: View,
    b: View,
    onto: View,
    out: View,
    rows: u32,
    columns: u32,
    has_onto: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> a: array<vec4f>;
@group(0) @binding(2) var<storage, read> b: array<vec4f>;
@group(0) @binding(3) var<storage, read> onto: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> out: array<vec4f>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let at = split(item(group, local), params.rows, quads(params.columns));
    if at.x < params.out.count {
        var value = a[place(params.a, at.x, at.y, at.z)] * b[place(params.b, at.x, at.y, at.z)];
        if params.has_onto == 1u {
            value += onto[place(params.onto, at.x, at.y, at.z)];
        }
        out[place(params.out, at.x, at.y, at.z)] = value;
    }
    sign_off(local);
}
