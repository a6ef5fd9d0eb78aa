// The largest entry and the Frobenius norm of square matrices: the twin of src/compute/sizes.rs.
// A workgroup takes one band of rows of one matrix.

struct Params {
    matrices: View,
    size: u32,
    band_rows: u32,
    bands: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> matrices: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> sizes: array<vec2f>;

fn entries(start: u32, at: u32) -> vec4f {
    let quad = at % quads(params.size);
    let four = matrices[start + at / quads(params.size) * params.matrices.row_stride + quad];
    return select(vec4f(0.0), four, 4u * quad + LANES < vec4u(params.size));
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let number = group_number(group);
    let first_row = number % params.bands * params.band_rows;
    let start = place(params.matrices, number / params.bands, first_row, 0u);
    let count = min(params.band_rows, params.size - first_row) * quads(params.size);
    var most = vec4f(0.0);
    for (var at = local; at < count; at += WORKGROUP) {
        most = max(most, abs(entries(start, at)));
    }
    most = group_max(local, most);
    let largest = max(max(most.x, most.y), max(most.z, most.w));
    // Scaled, so that no square overflows or vanishes.
    let unit = max(largest, 1e-30);
    var squares = vec4f(0.0);
    for (var at = local; at < count; at += WORKGROUP) {
        let scaled = entries(start, at) / unit;
        squares = fma(scaled, scaled, squares);
    }
    squares = group_sum(local, squares);
    if local == 0u {
        sizes[number] = vec2f(largest, unit * sqrt(dot(squares, vec4f(1.0))));
    }
    sign_off(local);
}
