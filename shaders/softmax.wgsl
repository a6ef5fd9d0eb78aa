// The softmax down each column of a tile, over the rows that a mask lets it see: the twin of
// src/compute/softmax.rs. A workgroup has `params.across` quads of columns, and its invocations
// share their rows.

struct Params {
    logits: View,
    shares: View,
    entropies: View,
    peaks: View,
    rows: u32,
    columns: u32,
    across: u32,
    // The row in which the tile's first column meets the diagonal.
    diagonal: u32,
    before: u32,
    after: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> logits: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> shares: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> entropies: array<vec4f>;
// The largest size of a logit that each column sees.
@group(0) @binding(4) var<storage, read_write> peaks: array<vec4f>;

// Masks are selections, since fast math has no infinity.
fn is_seen(row: u32, quad: u32) -> vec4<bool> {
    let columns = 4u * quad + LANES;
    let own = columns + params.diagonal;
    return (vec4u(row + params.before) >= own) & (vec4u(row) <= own + params.after) & (columns < vec4u(params.columns));
}

fn below_top(nth: u32, row: u32, quad: u32, top: vec4f) -> vec4f {
    let gap = logits[place(params.logits, nth, row, quad)] - top;
    return select(vec4f(NEGLIGIBLE), gap, is_seen(row, quad) & (gap > vec4f(LEAST_GAP)));
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let at = split(group_number(group) * params.across + local % params.across, 1u, quads(params.columns));
    let is_real = at.x < params.shares.count;
    let rows = select(0u, params.rows, is_real);
    let first = local / params.across;
    let sharers = WORKGROUP / params.across;

    var top = vec4f(-3e38);
    var peak = vec4f(0.0);
    for (var row = first; row < rows; row += sharers) {
        let logit = logits[place(params.logits, at.x, row, at.z)];
        top = select(top, max(top, logit), is_seen(row, at.z));
        peak = select(peak, max(peak, abs(logit)), is_seen(row, at.z));
    }
    top = reduce_across(local, top, true, params.across);
    peak = reduce_across(local, peak, true, params.across);

    var total = vec4f(0.0);
    var weighted = vec4f(0.0);
    for (var row = first; row < rows; row += sharers) {
        let gap = below_top(at.x, row, at.z, top);
        let term = phi_of_four(gap);
        total += term;
        weighted += term * gap;
    }
    // The top row alone adds 1, except in the padding.
    total = max(reduce_across(local, total, false, params.across), vec4f(1.0));
    weighted = reduce_across(local, weighted, false, params.across);

    for (var row = first; row < rows; row += sharers) {
        shares[place(params.shares, at.x, row, at.z)] = phi_of_four(below_top(at.x, row, at.z, top)) / total;
    }
    if is_real && first == 0u {
        let ln_total = vec4f(own_ln(total.x), own_ln(total.y), own_ln(total.z), own_ln(total.w));
        entropies[place(params.entropies, at.x, 0u, at.z)] = ln_total - weighted / total;
        peaks[place(params.peaks, at.x, 0u, at.z)] = peak;
    }
    sign_off(local);
}
