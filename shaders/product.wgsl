// What the two shaders for A^T B share: the twin of src/compute/product.rs. A is inner by rows and
// B is inner by columns, so that both are read along their rows. One dispatch adds one slice of
// the inner dimension. With ACTIVATED set it is the last, and applies `phi`.

struct Params {
    a: View,
    b: View,
    base: View,
    out: View,
    rows: u32,
    columns: u32,
    // The slice is from `first` up to `last`.
    first: u32,
    last: u32,
    sum_weight: f32,
    base_weight: f32,
    // Whether `out` already holds a part of the result.
    carried: u32,
    symmetric: u32,
    triangular: u32,
    // For the thin product, the quads of rows in a workgroup.
    across: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> a: array<vec4f>;
@group(0) @binding(2) var<storage, read> b: array<vec4f>;
// A matrix to add or, with ACTIVATED, a row of each column's gain and a row of its scale.
@group(0) @binding(3) var<storage, read> base: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> out: array<vec4f>;

fn add_outer(sums: mat4x4f, left: vec4f, right: vec4f) -> mat4x4f {
    return mat4x4f(
        fma(left.xxxx, right, sums[0]),
        fma(left.yyyy, right, sums[1]),
        fma(left.zzzz, right, sums[2]),
        fma(left.wwww, right, sums[3]),
    );
}

// `starts` holds where this matrix begins in `out` and in `base`.
fn store_row(starts: vec2u, row: u32, quad: u32, sum: vec4f) {
    if row < params.rows && 4u * quad < params.columns {
        let at = starts.x + row * params.out.row_stride + quad;
        var value = params.sum_weight * sum;
        if ACTIVATED == 0u && params.base_weight != 0.0 {
            value = fma(base[starts.y + row * params.base.row_stride + quad], vec4f(params.base_weight), value);
        }
        if params.carried == 1u {
            value += out[at];
        }
        if ACTIVATED == 1u {
            value = phi_of_four(base[starts.y + quad] * value) * base[starts.y + params.base.row_stride + quad];
        }
        out[at] = value;
    }
}

fn store(nth: u32, row_quad: u32, quad: u32, sums: mat4x4f) {
    let starts = vec2u(place(params.out, nth, 0u, 0u), place(params.base, nth, 0u, 0u));
    store_row(starts, 4u * row_quad, quad, sums[0]);
    store_row(starts, 4u * row_quad + 1u, quad, sums[1]);
    store_row(starts, 4u * row_quad + 2u, quad, sums[2]);
    store_row(starts, 4u * row_quad + 3u, quad, sums[3]);
}
