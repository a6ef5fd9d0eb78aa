// The product for a wide B. A workgroup makes 64 x 64 entries, and each invocation 8 x 8 of them.
// The inner loops are written out, which made it 1.4 times as fast on an H200.

const TILE = 64u;
const TILE_QUADS = 16u;
// Invocations along one side of the tile.
const SIDE = 8u;
// The rows of A and B in workgroup memory at once.
const STEP = 16u;

var<workgroup> a_tile: array<vec4f, STEP * TILE_QUADS>;
var<workgroup> b_tile: array<vec4f, STEP * TILE_QUADS>;

var<private> top_left: mat4x4f;
var<private> top_right: mat4x4f;
var<private> bottom_left: mat4x4f;
var<private> bottom_right: mat4x4f;

fn add_step(k: u32, own: vec2u) {
    let top = a_tile[k * TILE_QUADS + own.y];
    let bottom = a_tile[k * TILE_QUADS + own.y + SIDE];
    let left = b_tile[k * TILE_QUADS + own.x];
    let right = b_tile[k * TILE_QUADS + own.x + SIDE];
    top_left = add_outer(top_left, top, left);
    top_right = add_outer(top_right, top, right);
    bottom_left = add_outer(bottom_left, bottom, left);
    bottom_right = add_outer(bottom_right, bottom, right);
}

fn add_four_steps(k: u32, own: vec2u) {
    add_step(k, own);
    add_step(k + 1u, own);
    add_step(k + 2u, own);
    add_step(k + 3u, own);
}

// A quad of row k of A and of B, or zeros past the slice's end.
fn load(starts: vec2u, k: u32, last: u32) -> mat2x4f {
    if k < last {
        return mat2x4f(a[starts.x + k * params.a.row_stride], b[starts.y + k * params.b.row_stride]);
    }
    return mat2x4f();
}

fn keep(at: u32, loaded: mat2x4f) {
    a_tile[at] = loaded[0];
    b_tile[at] = loaded[1];
}

fn make_tile(nth: u32, down: u32, across: u32, local: u32) {
    // An upper-triangular B has nothing below this tile's last column.
    let last = select(params.last, min(params.last, TILE * (across + 1u)), params.triangular == 1u);
    // Quads past the edge read the last one, and are never stored.
    let starts = vec2u(
        place(params.a, nth, 0u, min(TILE_QUADS * down + local % TILE_QUADS, (params.rows - 1u) / 4u)),
        place(params.b, nth, 0u, min(TILE_QUADS * across + local % TILE_QUADS, (params.columns - 1u) / 4u)),
    );
    let own = vec2u(local % SIDE, local / SIDE);
    // Each round loads the next rows into registers while it multiplies the ones before.
    for (var first = params.first; first < last + STEP; first += STEP) {
        let k = first + local / TILE_QUADS;
        let loaded_0 = load(starts, k, last);
        let loaded_1 = load(starts, k + 4u, last);
        let loaded_2 = load(starts, k + 8u, last);
        let loaded_3 = load(starts, k + 12u, last);
        if first > params.first {
            add_four_steps(0u, own);
            add_four_steps(4u, own);
            add_four_steps(8u, own);
            add_four_steps(12u, own);
        }
        workgroupBarrier();
        keep(local, loaded_0);
        keep(local + WORKGROUP, loaded_1);
        keep(local + 2u * WORKGROUP, loaded_2);
        keep(local + 3u * WORKGROUP, loaded_3);
        workgroupBarrier();
    }
    let row_quad = TILE_QUADS * down + own.y;
    let quad = TILE_QUADS * across + own.x;
    store(nth, row_quad, quad, top_left);
    store(nth, row_quad, quad + SIDE, top_right);
    store(nth, row_quad + SIDE, quad, bottom_left);
    store(nth, row_quad + SIDE, quad + SIDE, bottom_right);
    if ACTIVATED == 0u && params.symmetric == 1u && across > down {
        store(nth, quad, row_quad, transpose(top_left));
        store(nth, quad + SIDE, row_quad, transpose(top_right));
        store(nth, quad, row_quad + SIDE, transpose(bottom_left));
        store(nth, quad + SIDE, row_quad + SIDE, transpose(bottom_right));
    }
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let tile = split(group_number(group), (params.rows + TILE - 1u) / TILE, (params.columns + TILE - 1u) / TILE);
    // The tiles below the diagonal of a symmetric result are mirrored from those above.
    if params.symmetric == 0u || tile.z >= tile.y {
        make_tile(tile.x, tile.y, tile.z, local);
    }
    sign_off(local);
}
