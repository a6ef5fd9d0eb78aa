// The softmax down each column, over the rows that a mask lets it see: the twin of
// src/compute/softmax.rs. An invocation does one quad of columns.

struct Params {
    logits: View,
    shares: View,
    entropies: View,
    size: u32,
    before: u32,
    after: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> logits: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> shares: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> entropies: array<vec4f>;

// Masks are selections, since fast math has no infinity.
fn is_seen(row: u32, quad: u32) -> vec4<bool> {
    let columns = 4u * quad + LANES;
    return (vec4u(row + params.before) >= columns) & (vec4u(row) <= columns + params.after) & (columns < vec4u(params.size));
}

fn below_top(nth: u32, row: u32, quad: u32, top: vec4f) -> vec4f {
    let gap = logits[place(params.logits, nth, row, quad)] - top;
    return select(vec4f(NEGLIGIBLE), gap, is_seen(row, quad) & (gap > vec4f(LEAST_GAP)));
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let at = split(item(group, local), 1u, quads(params.size));
    if at.x < params.shares.count {
        var top = vec4f(-3e38);
        for (var row = 0u; row < params.size; row++) {
            top = select(top, max(top, logits[place(params.logits, at.x, row, at.z)]), is_seen(row, at.z));
        }
        var total = vec4f(0.0);
        var weighted = vec4f(0.0);
        for (var row = 0u; row < params.size; row++) {
            let gap = below_top(at.x, row, at.z, top);
            let term = phi_of_four(gap);
            total += term;
            weighted += term * gap;
        }
        // The top row alone adds 1, except in the padding.
        total = max(total, vec4f(1.0));
        for (var row = 0u; row < params.size; row++) {
            shares[place(params.shares, at.x, row, at.z)] = phi_of_four(below_top(at.x, row, at.z, top)) / total;
        }
        let ln_total = vec4f(own_ln(total.x), own_ln(total.y), own_ln(total.z), own_ln(total.w));
        entropies[place(params.entropies, at.x, 0u, at.z)] = ln_total - weighted / total;
    }
    sign_off(local);
}
