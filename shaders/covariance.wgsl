// Sums the products of the outputs at each pair of points, and their squares: the twin of
// src/compute/covariance.rs. An invocation sums one pair over one piece of a block in f32, and
// adds that to four exact sums: f's products, their squares, and the same for y.

struct Params {
    outputs: View,
    trials: u32,
    // The trials of the first block that are left out.
    skip: u32,
    points: u32,
    piece_len: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> outputs: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> words: array<atomic<u32>>;

fn products(nth: u32, i: u32, j: u32) -> vec2f {
    return outputs[place(params.outputs, nth, i, 0u)].xy * outputs[place(params.outputs, nth, j, 0u)].xy;
}

// Adds value * 2^exponent.
fn add_scaled(sum: u32, value: f32, exponent: i32) {
    let parts = parts_of(value);
    let position = parts.exponent + exponent + i32(LOWEST_BIT);
    if position >= 0 {
        add_exactly(sum * LIMBS, parts.digits, u32(position), value < 0.0);
    }
}

fn add_piece(first: u32, last: u32, i: u32, j: u32) {
    var largest = vec2f(0x1p-120f);
    for (var nth = first; nth < last; nth++) {
        largest = max(largest, abs(products(nth, i, j)));
    }
    // Scaled by a power of two, so that no square overflows or vanishes.
    let field = min(bitcast<vec2u>(largest) >> vec2u(23u), vec2u(253u));
    let shrink = bitcast<vec2f>((254u - field) << vec2u(23u));
    var sums = vec2f(0.0);
    var squares = vec2f(0.0);
    for (var nth = first; nth < last; nth++) {
        let scaled = products(nth, i, j) * shrink;
        sums += scaled;
        squares = fma(scaled, scaled, squares);
    }
    let exponent = vec2i(field) - 127;
    let sum = 4u * (i * (i + 1u) / 2u + j);
    add_scaled(sum, sums.x, exponent.x);
    add_scaled(sum + 1u, squares.x, 2 * exponent.x);
    add_scaled(sum + 2u, sums.y, exponent.y);
    add_scaled(sum + 3u, squares.y, 2 * exponent.y);
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let at = split(item(group, local), params.points, params.points);
    let skip = params.skip;
    let start = (skip / params.piece_len + at.x) * params.piece_len;
    let first = max(start, skip) - skip;
    if first < params.trials && at.z <= at.y {
        add_piece(first, min(start + params.piece_len - skip, params.trials), at.y, at.z);
    }
    sign_off(local);
}
