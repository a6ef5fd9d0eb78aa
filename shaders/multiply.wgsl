// A B + C D, entry by entry: the twin of src/compute/multiply.rs. All but A may be left out. An
// invocation makes one quad.

struct Params {
    a: View,
    b: View,
    c: View,
    d: View,
    out: View,
    rows: u32,
    columns: u32,
    // How many of the four there are.
    operands: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> a: array<vec4f>;
@group(0) @binding(2) var<storage, read> b: array<vec4f>;
@group(0) @binding(3) var<storage, read> c: array<vec4f>;
@group(0) @binding(4) var<storage, read> d: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> out: array<vec4f>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let at = split(item(group, local), params.rows, quads(params.columns));
    if at.x < params.out.count {
        var value = a[place(params.a, at.x, at.y, at.z)];
        if params.operands >= 2u {
            value *= b[place(params.b, at.x, at.y, at.z)];
        }
        if params.operands >= 3u {
            var term = c[place(params.c, at.x, at.y, at.z)];
            if params.operands == 4u {
                term *= d[place(params.d, at.x, at.y, at.z)];
            }
            value += term;
        }
        out[place(params.out, at.x, at.y, at.z)] = value;
    }
    sign_off(local);
}
