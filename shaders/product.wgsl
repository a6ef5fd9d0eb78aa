// Adds part of the product of two batches of matrices: the twin of src/compute/product.rs.
// A workgroup makes a 64 x 64 tile, and each invocation 4 x 4 of it.

struct Params {
    rows: u32,
    columns: u32,
    // The part of the inner dimension that this dispatch covers.
    first: u32,
    last: u32,
    a_outer_stride: u32,
    a_inner_stride: u32,
    a_batch_stride: u32,
    b_outer_stride: u32,
    b_inner_stride: u32,
    b_batch_stride: u32,
    lower_only: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> a: array<f32>;
@group(0) @binding(2) var<storage, read> b: array<f32>;
@group(0) @binding(3) var<storage, read_write> product: array<f32>;
@group(0) @binding(4) var<storage, read_write> ledger: atomic<u32>;

// 16 steps of the inner dimension, each with 16 groups of four rows or columns.
var<workgroup> a_tile: array<vec4f, 256>;
var<workgroup> b_tile: array<vec4f, 256>;

// The step and the group that an invocation loads, so that neighbours read neighbouring memory.
fn load_place(local: u32, inner_stride: u32) -> vec2u {
    return select(vec2u(local / 16u, local % 16u), vec2u(local % 16u, local / 16u), inner_stride == 1u);
}

fn add_row(nth: u32, row: u32, column: u32, sums: vec4f) {
    if row < params.rows {
        for (var at = column; at < min(column + 4u, params.columns); at++) {
            product[(nth * params.rows + row) * params.columns + at] += sums[at % 4u];
        }
    }
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    if params.lower_only == 1u && group.x > group.y {
        return;
    }
    let a_place = load_place(local, params.a_inner_stride);
    let b_place = load_place(local, params.b_inner_stride);
    // Rows and columns past the edge read the last one, and are never stored.
    let a_rows = min(vec4u(0u, 1u, 2u, 3u) + 64u * group.y + 4u * a_place.y, vec4u(params.rows - 1u));
    let b_columns = min(vec4u(0u, 1u, 2u, 3u) + 64u * group.x + 4u * b_place.y, vec4u(params.columns - 1u));
    let a_starts = a_rows * params.a_outer_stride + group.z * params.a_batch_stride;
    let b_starts = b_columns * params.b_outer_stride + group.z * params.b_batch_stride;
    var sums = mat4x4f();
    var steps = 0u;
    for (var first = params.first; first < params.last; first += 16u) {
        let a_at = a_starts + min(first + a_place.x, params.last - 1u) * params.a_inner_stride;
        let b_at = b_starts + min(first + b_place.x, params.last - 1u) * params.b_inner_stride;
        let a_four = vec4f(a[a_at.x], a[a_at.y], a[a_at.z], a[a_at.w]);
        a_tile[16u * a_place.x + a_place.y] = select(vec4f(0.0), a_four, first + a_place.x < params.last);
        b_tile[16u * b_place.x + b_place.y] = vec4f(b[b_at.x], b[b_at.y], b[b_at.z], b[b_at.w]);
        workgroupBarrier();
        for (var step = 0u; step < 16u; step++) {
            let left = a_tile[16u * step + local / 16u];
            let right = b_tile[16u * step + local % 16u];
            sums += mat4x4f(left.x * right, left.y * right, left.z * right, left.w * right);
        }
        workgroupBarrier();
        steps += 1u;
    }
    let row = 64u * group.y + 4u * (local / 16u);
    let column = 64u * group.x + 4u * (local % 16u);
    add_row(group.z, row, column, sums[0]);
    add_row(group.z, row + 1u, column, sums[1]);
    add_row(group.z, row + 2u, column, sums[2]);
    add_row(group.z, row + 3u, column, sums[3]);
    if local == 0u {
        atomicAdd(&ledger, steps);
    }
}
