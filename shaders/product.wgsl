// What the two shaders for A^T B share: the twin of src/compute/product.rs. A is inner by rows and
// B is inner by columns, and either may be stored transposed. One dispatch adds one slice of the
// inner dimension. With ACTIVATED set it is the last, and applies `phi`.

struct Params {
    a: View,
    b: View,
    base: View,
    scales: View,
    out: View,
    rows: u32,
    columns: u32,
    // The slice is from `first` up to `last`.
    first: u32,
    last: u32,
    // The slice may be cut into parts, each with its own matrix in `out`.
    parts: u32,
    part_len: u32,
    a_is_transposed: u32,
    b_is_transposed: u32,
    has_scales: u32,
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
// A row with a factor for each column of the product.
@group(0) @binding(4) var<storage, read> scales: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> out: array<vec4f>;

// Reads four columns of A or B. Columns past the edge read others, and are never stored.
struct Reader {
    starts: vec4u,
    row_stride: u32,
    is_transposed: bool,
}

fn reader(view: View, nth: u32, quad: u32, columns: u32, is_transposed: u32) -> Reader {
    let start = place(view, nth / params.parts, 0u, 0u);
    let transposed = min(4u * quad + LANES, vec4u(columns - 1u)) * view.row_stride;
    let upright = vec4u(min(quad, (columns - 1u) / 4u));
    return Reader(start + select(upright, transposed, is_transposed == 1u), view.row_stride, is_transposed == 1u);
}

// Where the inner dimension starts and ends for this matrix of `out`.
fn inner_range(nth: u32) -> vec2u {
    let first = params.first + nth % params.parts * params.part_len;
    return vec2u(first, min(params.last, first + params.part_len));
}

// Where rows k to k + 3 are stored. k is a multiple of 4, and below `last`.
fn block_places(source: Reader, k: u32, last: u32) -> vec4u {
    return source.starts + select(min(k + LANES, vec4u(last - 1u)) * source.row_stride, vec4u(k / 4u), source.is_transposed);
}

// Those rows, with zeros from `last` on.
fn as_rows(source: Reader, stored: mat4x4f, k: u32, last: u32) -> mat4x4f {
    var rows = stored;
    if source.is_transposed {
        rows = transpose(stored);
    }
    let zero = vec4f(0.0);
    return mat4x4f(rows[0], select(zero, rows[1], k + 1u < last), select(zero, rows[2], k + 2u < last), select(zero, rows[3], k + 3u < last));
}

fn load_a(source: Reader, k: u32, last: u32) -> mat4x4f {
    let at = block_places(source, k, last);
    return mat4x4f(a[at.x], a[at.y], a[at.z], a[at.w]);
}

fn load_b(source: Reader, k: u32, last: u32) -> mat4x4f {
    let at = block_places(source, k, last);
    return mat4x4f(b[at.x], b[at.y], b[at.z], b[at.w]);
}

fn add_outer(sums: mat4x4f, left: vec4f, right: vec4f) -> mat4x4f {
    return mat4x4f(
        fma(left.xxxx, right, sums[0]),
        fma(left.yyyy, right, sums[1]),
        fma(left.zzzz, right, sums[2]),
        fma(left.wwww, right, sums[3]),
    );
}

// `starts` holds where this matrix begins in `out` and in `base`.
fn store_row(starts: vec2u, row: u32, quad: u32, weighted: vec4f) {
    if row < params.rows && 4u * quad < params.columns {
        let at = starts.x + row * params.out.row_stride + quad;
        var value = weighted;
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
    var weight = vec4f(params.sum_weight);
    if params.has_scales == 1u && 4u * quad < params.columns {
        weight *= scales[place(params.scales, nth / params.parts, 0u, quad)];
    }
    store_row(starts, 4u * row_quad, quad, weight * sums[0]);
    store_row(starts, 4u * row_quad + 1u, quad, weight * sums[1]);
    store_row(starts, 4u * row_quad + 2u, quad, weight * sums[2]);
    store_row(starts, 4u * row_quad + 3u, quad, weight * sums[3]);
}
