// Each entry's rank in its column: the twin of src/compute/ranks.rs. An invocation makes one quad.

struct Params {
    values: View,
    out: View,
    rows: u32,
    columns: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> values: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> out: array<vec4f>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let at = split(item(group, local), params.rows, quads(params.columns));
    if at.x < params.out.count {
        let own = values[place(params.values, at.x, at.y, at.z)];
        var ahead = vec4f(0.0);
        for (var row = 0u; row < params.rows; row++) {
            let other = values[place(params.values, at.x, row, at.z)];
            ahead += vec4f(select((other > own), (other >= own), row < at.y));
        }
        out[place(params.out, at.x, at.y, at.z)] = ahead;
    }
    sign_off(local);
}
