// What passes between the layers of a network on two points: the twin of
// src/compute/network/pair_algebra.rs, which explains it and supplies the constants.
// A symmetric matrix is a vec3f of its entries 00, 01 and 11. A factor is (size, lean, residual).

struct Handover {
    factor: vec3f,
    covariance: vec3f,
    basis: vec3f,
    overlap: mat2x2f,
}

struct Signal {
    from_fresh: mat2x2f,
    from_basis: mat2x2f,
}

fn squares(v: vec2f) -> vec3f {
    return v.xxy * v.xyy;
}

// The columns of left * right^T, one after the other.
fn outer(left: vec2f, right: vec2f) -> vec4f {
    return left.xyxy * right.xxyy;
}

fn predicted(factor: vec3f) -> f32 {
    let is_close = factor.z < CLOSE * abs(factor.y) * factor.x && abs(factor.y) <= MAX_LEAN;
    return select(0.0, factor.y, is_close);
}

// Metal's fast math may regroup a product, but not across this. So a ratio is formed first, and stays in range.
fn fenced(ratio: f32) -> f32 {
    return clamp(ratio, -0x1p126f, 0x1p126f);
}

fn apart(sums: vec3f, share: f32, variance: f32) -> f32 {
    let left = sums.z - select(0.0, sums.y * fenced(sums.y / max(sums.x, FLOOR)), sums.x > FLOOR);
    return select(0.0, left, left > share * sums.z + RESOLVED * variance + FLOOR);
}

fn inverse_root(square: f32) -> f32 {
    return select(0.0, inverseSqrt(max(square, FLOOR)), square > FLOOR);
}

fn next_factor(factor: vec3f, covariance: vec3f, basis: vec3f) -> vec3f {
    let alive = select(vec2f(0.0), covariance.xz, covariance.xz > vec2f(FLOOR));
    if any(alive == vec2f(0.0)) {
        return vec3f(sqrt(alive.x), 0.0, sqrt(alive.y));
    }
    let by_gap = basis.z < alive.y;
    let sums = select(covariance, basis, by_gap);
    let known = select(0.0, predicted(factor), by_gap);
    return vec3f(sqrt(alive.x), known + sums.y / alive.x, sqrt(apart(sums, CANCELLED, alive.y)));
}

fn signal_of_readout(width: f32) -> Signal {
    return Signal(mat2x2f(1.0, 0.0, 1.0, 0.0) * inverseSqrt(width), mat2x2f());
}

fn signal_below(inputs: Handover, gradients: vec3f, seen: mat2x2f, width: f32) -> Signal {
    let top = gradients.xy * inverse_root(gradients.x);
    let root = mat2x2f(top.x, 0.0, top.y, sqrt(apart(gradients, 0.0, 0.0)));
    let first = inverse_root(inputs.basis.x);
    let second = inverse_root(apart(inputs.basis, STRONG, inputs.covariance.z));
    let undo = mat2x2f(first, 0.0, -fenced(fenced(inputs.basis.y * first) * first) * second, second);
    let unseen = (transpose(undo) * inputs.overlap) * root;
    return Signal(root * inverseSqrt(width), undo * ((seen - unseen) * (1.0 / width)));
}
