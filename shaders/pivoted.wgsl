// Pivoted Cholesky factors C = R^T R of covariances that may be singular: the twin of
// src/compute/pivoted.rs, which explains them. A workgroup makes one panel of a matrix: its rows
// from `first` up to `last`.

struct Params {
    covariances: View,
    // What the earlier panels have left of them, and what they have taken from the identity.
    rest: View,
    undo_rest: View,
    roots: View,
    undo: View,
    // One row, of the variance that each point has left.
    left: View,
    size: u32,
    first: u32,
    last: u32,
    has_undo: u32,
    ceiling: f32,
    floor_is_fatal: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> covariances: array<vec4f>;
@group(0) @binding(2) var<storage, read> rest: array<vec4f>;
@group(0) @binding(3) var<storage, read> undo_rest: array<vec4f>;
@group(0) @binding(4) @coherent var<storage, read_write> roots: array<vec4f>;
@group(0) @binding(5) @coherent var<storage, read_write> undo: array<vec4f>;
@group(0) @binding(6) @coherent var<storage, read_write> left: array<vec4f>;
@group(0) @binding(7) var<storage, read_write> alarm: atomic<u32>;

fn diagonal(nth: u32, quad: u32) -> vec4f {
    let rows = min(4u * quad + LANES, vec4u(params.size - 1u));
    let at = place(params.covariances, nth, 0u, quad) + rows * params.covariances.row_stride;
    let four = vec4f(covariances[at.x].x, covariances[at.y].y, covariances[at.z].z, covariances[at.w].w);
    return select(vec4f(0.0), four, 4u * quad + LANES < vec4u(params.size));
}

fn is_alive(variances: vec4f) -> vec4<bool> {
    return (variances > vec4f(FLOOR)) & (variances <= vec4f(params.ceiling));
}

fn start(nth: u32, local: u32) {
    for (var quad = local; quad < quads(params.size); quad += WORKGROUP) {
        let variances = diagonal(nth, quad);
        let faded = any((variances > vec4f(0.0)) & (variances <= vec4f(FLOOR)));
        if !all(variances <= vec4f(params.ceiling)) || (faded && params.floor_is_fatal == 1u) {
            atomicStore(&alarm, 1u);
        }
        left[place(params.left, nth, 0u, quad)] = select(vec4f(0.0), variances, is_alive(variances));
    }
}

// The best pivot's key, which is 0 if there is none. Keys are whole numbers that f32 holds exactly.
fn best_key(nth: u32, local: u32) -> u32 {
    var best = vec4f(0.0);
    for (var quad = local; quad < quads(params.size); quad += WORKGROUP) {
        let share = left[place(params.left, nth, 0u, quad)] / max(diagonal(nth, quad), vec4f(FLOOR));
        let key = (bitcast<vec4u>(1.5 * share) >> vec4u(23u)) * MAX_POINTS + (MAX_POINTS - 1u - 4u * quad - LANES);
        best = max(best, select(vec4f(0.0), vec4f(key), share > vec4f(RESOLVED)));
    }
    best = group_max(local, best);
    return u32(max(max(best.x, best.y), max(best.z, best.w)));
}

// One quad of a row of R and of `undo`, before they are divided by the pivot's root.
fn reduced(nth: u32, row: u32, pivot: u32, quad: u32) -> mat2x4f {
    var root = rest[place(params.rest, nth, pivot, quad)];
    var inverse = vec4f(4u * quad + LANES == vec4u(pivot));
    if params.has_undo == 1u && params.first > 0u {
        inverse += undo_rest[place(params.undo_rest, nth, pivot, quad)];
    }
    // Without the `min`, DirectX's FXC takes the caller's `row` to vary, and refuses its barriers.
    for (var earlier = params.first; earlier < min(row, params.size); earlier++) {
        let weight = -roots[place(params.roots, nth, earlier, pivot / 4u)][pivot % 4u];
        root = fma(roots[place(params.roots, nth, earlier, quad)], vec4f(weight), root);
        if params.has_undo == 1u {
            inverse = fma(undo[place(params.undo, nth, earlier, quad)], vec4f(weight), inverse);
        }
    }
    return mat2x4f(select(vec4f(0.0), root, is_alive(diagonal(nth, quad))), inverse);
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let nth = group_number(group);
    if params.first == 0u {
        start(nth, local);
    }
    for (var row = params.first; row < params.last; row++) {
        storageBarrier();
        let key = best_key(nth, local);
        let pivot = select(0u, MAX_POINTS - 1u - key % MAX_POINTS, key > 0u);
        let variance = left[place(params.left, nth, 0u, pivot / 4u)][pivot % 4u];
        let is_strong = key / MAX_POINTS >= STRONG_EXPONENT;
        storageBarrier();
        for (var quad = local; quad < quads(params.size); quad += WORKGROUP) {
            var both = mat2x4f();
            if key > 0u {
                both = reduced(nth, row, pivot, quad) * inverseSqrt(variance);
                let own = place(params.left, nth, 0u, quad);
                left[own] = select(left[own] - both[0] * both[0], vec4f(0.0), 4u * quad + LANES == vec4u(pivot));
            }
            roots[place(params.roots, nth, row, quad)] = both[0];
            if params.has_undo == 1u {
                undo[place(params.undo, nth, row, quad)] = select(vec4f(0.0), both[1], is_strong);
            }
        }
    }
    sign_off(local);
}
