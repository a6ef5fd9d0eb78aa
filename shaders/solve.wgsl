// Solves U^T U x = b in place, for the factor of cholesky.wgsl: the twin of src/compute/solve.rs.
// A workgroup takes four right-hand sides of one matrix. Its turns go down the blocks for U^T, and
// then up them for U. As the factor holds both, either sweep reads it along its rows.

struct Params {
    factor: View,
    sides: View,
    size: u32,
    side_quads: u32,
    first_turn: u32,
    last_turn: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> factor: array<vec4f>;
@group(0) @binding(2) @coherent var<storage, read_write> sides: array<vec4f>;

var<workgroup> corner: array<vec4f, BLOCK * BLOCK / 4u>;
var<workgroup> solved: array<vec4f, BLOCK>;

// Where this workgroup's matrix and right-hand sides begin.
var<private> factor_start: u32;
var<private> side_start: u32;

fn side_place(row: u32) -> u32 {
    return side_start + row * params.sides.row_stride;
}

fn corner_entry(row: u32, column: u32) -> f32 {
    return corner[row * (BLOCK / 4u) + column / 4u][column % 4u];
}

// Invocation i holds unknown i of the block, and takes away each other one as it is found.
fn solve_block(first: u32, rows: u32, upward: bool, local: u32) {
    for (var at = local; at < BLOCK * BLOCK / 4u; at += WORKGROUP) {
        let row = first + min(at / (BLOCK / 4u), rows - 1u);
        let quad = first / 4u + min(at % (BLOCK / 4u), (rows - 1u) / 4u);
        corner[at] = factor[factor_start + row * params.factor.row_stride + quad];
    }
    var own = vec4f(0.0);
    if local < rows {
        own = sides[side_place(first + local)];
    }
    workgroupBarrier();
    for (var step = 0u; step < rows; step++) {
        let k = select(step, rows - 1u - step, upward);
        if local == k {
            solved[k] = own / corner_entry(k, k);
            sides[side_place(first + k)] = solved[k];
        }
        workgroupBarrier();
        if local < rows {
            own -= corner_entry(k, local) * solved[k];
        }
    }
}

// What the block's unknown k contributes to four other rows.
fn part(first: u32, rows: u32, k: u32, quad: u32) -> mat4x4f {
    let within = min(k, rows - 1u);
    let entries = factor[factor_start + (first + within) * params.factor.row_stride + quad];
    let unknown = select(vec4f(0.0), solved[within], k < rows);
    return mat4x4f(entries.x * unknown, entries.y * unknown, entries.z * unknown, entries.w * unknown);
}

fn update_quad(first: u32, rows: u32, quad: u32) {
    var sums = mat4x4f();
    for (var k = 0u; k < BLOCK; k += 4u) {
        sums += part(first, rows, k, quad) + part(first, rows, k + 1u, quad);
        sums += part(first, rows, k + 2u, quad) + part(first, rows, k + 3u, quad);
    }
    let row = 4u * quad;
    sides[side_place(row)] -= sums[0];
    if row + 1u < params.size { sides[side_place(row + 1u)] -= sums[1]; }
    if row + 2u < params.size { sides[side_place(row + 2u)] -= sums[2]; }
    if row + 3u < params.size { sides[side_place(row + 3u)] -= sums[3]; }
}

fn update_rest(first: u32, rows: u32, upward: bool, local: u32) {
    let span = select(vec2u((first + BLOCK) / 4u, quads(params.size)), vec2u(0u, first / 4u), upward);
    // All invocations go round equally often, or DirectX's FXC refuses the caller's barriers.
    for (var base = span.x; base < span.y; base += WORKGROUP) {
        if base + local < span.y {
            update_quad(first, rows, base + local);
        }
    }
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let nth = group_number(group) / params.side_quads;
    factor_start = place(params.factor, nth, 0u, 0u);
    side_start = place(params.sides, nth, 0u, group_number(group) % params.side_quads);
    let blocks = (params.size + BLOCK - 1u) / BLOCK;
    for (var turn = params.first_turn; turn < params.last_turn; turn++) {
        let upward = turn >= blocks;
        let first = BLOCK * select(turn, 2u * blocks - 1u - turn, upward);
        let rows = min(BLOCK, params.size - first);
        solve_block(first, rows, upward, local);
        update_rest(first, rows, upward, local);
        storageBarrier();
        workgroupBarrier();
    }
    sign_off(local);
}
