// One step of a blocked, left-looking Cholesky factorisation G + penalty = U^T U: the twin of
// src/compute/cholesky.rs. Once a product has taken the earlier rows' part from the BLOCK rows at
// `first`, this finishes those rows. Every workgroup factors the diagonal block for itself, and
// then each invocation solves for one column. `factor` gets U, and U^T below it.

struct Params {
    reduced: View,
    gram: View,
    penalties: View,
    factor: View,
    health: View,
    size: u32,
    first: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
// What the product left of these rows, from column `first` on.
@group(0) @binding(1) var<storage, read> reduced: array<f32>;
@group(0) @binding(2) var<storage, read> gram: array<f32>;
@group(0) @binding(3) var<storage, read> penalties: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> factor: array<f32>;
// For each row, the root of G's diagonal entry, and 1 if its pivot was weak.
@group(0) @binding(5) var<storage, read_write> health: array<vec4f>;

// A pivot below this share of its diagonal entry is mostly f32's rounding.
const WEAK = 2e-5;

var<workgroup> corner: array<f32, BLOCK * BLOCK>;
var<workgroup> diagonal: array<f32, BLOCK>;

fn is_weak(row: u32) -> bool {
    return !(corner[row * BLOCK + row] > WEAK * diagonal[row]);
}

// A weak pivot is replaced, so that the rest stays finite. The host then discards the fit.
fn pivot(row: u32) -> f32 {
    return select(corner[row * BLOCK + row], diagonal[row], is_weak(row));
}

// Row k is left unscaled: U's row is the corner's row over the root of its pivot.
fn factor_corner(nth: u32, rows: u32, penalty: f32, local: u32) {
    let column = local % BLOCK;
    for (var row = local / BLOCK; row < rows; row += WORKGROUP / BLOCK) {
        let entry = reduced[4u * place(params.reduced, nth, row, 0u) + min(column, rows - 1u)];
        corner[row * BLOCK + column] = entry + select(0.0, penalty, row == column);
    }
    if local < rows {
        diagonal[local] = gram[diagonal_place(params.gram, nth, params.first + local)] + penalty;
    }
    for (var k = 0u; k < rows; k++) {
        workgroupBarrier();
        let ratio = corner[k * BLOCK + column] / pivot(k);
        for (var row = k + 1u + local / BLOCK; row < rows; row += WORKGROUP / BLOCK) {
            corner[row * BLOCK + column] -= corner[k * BLOCK + row] * ratio;
        }
    }
    workgroupBarrier();
}

// `offset` counts columns from `params.first`.
fn solve_column(nth: u32, rows: u32, offset: u32) {
    let column = params.first + offset;
    let reduced_start = 4u * place(params.reduced, nth, 0u, 0u) + offset;
    let upper_start = 4u * place(params.factor, nth, params.first, 0u) + column;
    let lower_start = 4u * place(params.factor, nth, column, 0u) + params.first;
    var solved: array<f32, BLOCK>;
    // The bounds are constants, so that a compiler can keep `solved` in registers.
    for (var row = 0u; row < BLOCK; row++) {
        if row < rows && row <= offset {
            var value = reduced[reduced_start + 4u * row * params.reduced.row_stride];
            for (var k = 0u; k < row; k++) {
                value -= corner[k * BLOCK + row] * solved[k];
            }
            let own_pivot = pivot(row);
            solved[row] = value / own_pivot;
            let entry = select(value, own_pivot, row == offset) * inverseSqrt(own_pivot);
            factor[upper_start + 4u * row * params.factor.row_stride] = entry;
            factor[lower_start + row] = entry;
        }
    }
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let columns = params.size - params.first;
    let bands = (columns + WORKGROUP - 1u) / WORKGROUP;
    let nth = group_number(group) / bands;
    let rows = min(BLOCK, columns);
    factor_corner(nth, rows, penalties[place(params.penalties, nth, 0u, 0u)].x, local);
    let offset = group_number(group) % bands * WORKGROUP + local;
    if offset < columns {
        solve_column(nth, rows, offset);
    }
    if offset < rows {
        let root = sqrt(gram[diagonal_place(params.gram, nth, params.first + offset)]);
        health[place(params.health, nth, params.first + offset, 0u)] = vec4f(root, f32(is_weak(offset)), 0.0, 0.0);
    }
    sign_off(local);
}
