// The features' covariances, the sum over p > 0 of a_ip a_jp r_ij^p, by Horner's rule in the
// correlations r: the twin of src/compute/risk/moments.rs. An invocation makes 4 x 4 entries.

struct Params {
    covariance: View,
    spectra: View,
    out: View,
    rows: u32,
    columns: u32,
    transposed: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> covariance: array<vec4f>;
@group(0) @binding(2) var<storage, read> spectra: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> out: array<vec4f>;

fn correlations(nth: u32, row: u32, quad: u32, shrink: vec4f) -> vec4f {
    let entries = covariance[place(params.covariance, nth, min(row, params.rows - 1u), quad)];
    return clamp(entries * shrink, vec4f(-1.0), vec4f(1.0));
}

fn make_block(nth: u32, row_quad: u32, quad: u32) {
    let start = place(params.spectra, nth, 0u, 0u);
    let stride = params.spectra.row_stride;
    let down = spectra[start + SHRINK_ROW * stride + row_quad];
    let across = spectra[start + SHRINK_ROW * stride + quad];
    let r = mat4x4f(
        correlations(nth, 4u * row_quad, quad, down.x * across),
        correlations(nth, 4u * row_quad + 1u, quad, down.y * across),
        correlations(nth, 4u * row_quad + 2u, quad, down.z * across),
        correlations(nth, 4u * row_quad + 3u, quad, down.w * across),
    );
    var block = mat4x4f();
    for (var left = min(u32(spectra[start + ORDERS_ROW * stride].x), MAX_ORDERS); left > 1u; left--) {
        let own = spectra[start + (FIRST_ORDER_ROW + left - 1u) * stride + row_quad];
        let other = spectra[start + (FIRST_ORDER_ROW + left - 1u) * stride + quad];
        block = mat4x4f(
            fma(own.xxxx, other, block[0]) * r[0],
            fma(own.yyyy, other, block[1]) * r[1],
            fma(own.zzzz, other, block[2]) * r[2],
            fma(own.wwww, other, block[3]) * r[3],
        );
    }
    // The series converges too slowly on the diagonal, where it is the feature's variance.
    if row_quad == quad {
        let variance = spectra[start + VARIANCE_ROW * stride + quad];
        block[0].x = variance.x;
        block[1].y = variance.y;
        block[2].z = variance.z;
        block[3].w = variance.w;
    }
    store_block(nth, row_quad, quad, block);
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let at = split(item(group, local), quads(params.rows), quads(params.columns));
    if at.x < params.out.count {
        make_block(at.x, at.y, at.z);
    }
    sign_off(local);
}
