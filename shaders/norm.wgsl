// Operator norms of symmetric matrices by Lanczos iteration, one workgroup to a matrix: the twin
// of src/compute/norm.rs. A round multiplies by TILE rows, and a step takes `params.tiles` rounds.
// A dispatch does some rounds, and the next goes on from there unless the norm has been found.

struct Params {
    matrices: View,
    size: u32,
    bands: u32,
    tiles: u32,
    first_round: u32,
    last_round: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> matrices: array<f32>;
// From sizes.wgsl. Matrices are divided by their largest entry, so that no square overflows.
@group(0) @binding(2) var<storage, read> sizes: array<vec2f>;
// For each row, the Lanczos vector and the next one so far. Only one invocation touches each.
@group(0) @binding(3) var<storage, read_write> vectors: array<vec2f>;
// `tridiagonal`, between dispatches.
@group(0) @binding(4) var<storage, read_write> saved: array<vec2f>;
// Negative until found.
@group(0) @binding(5) var<storage, read_write> norms: array<f32>;

const TILE = 4u * WORKGROUP;
// A Ritz value is within its residual of an eigenvalue, and usually within the square of that.
const TOLERANCE = 1e-5;
// Two more entries of `tridiagonal`, each for the top and the bottom end of the spectrum.
const LAST_ENDS = MAX_STEPS;
const CONVERGED = MAX_STEPS + 1u;
const OVERFLOWED = 3e38;
const ENDS = vec2f(1.0, -1.0);

var<workgroup> tile: array<f32, TILE>;
// For each step, the diagonal entry of T, and the entry that joins it to the next step.
var<workgroup> tridiagonal: array<vec2f, MAX_STEPS + 2u>;
var<workgroup> agreed: u32;

// The first invocation's choice, in a form that may decide whether to reach a barrier.
fn agree(local: u32, choice: bool) -> bool {
    if local == 0u {
        agreed = u32(choice);
    }
    return workgroupUniformLoad(&agreed) == 1u;
}

fn total(local: u32, part: f32) -> f32 {
    return group_sum(local, vec4f(part)).x;
}

// Any start with a part along every eigenvector will do; this one has no pattern.
fn start_value(row: u32) -> f32 {
    var word = (row + 1u) * 0x9e3779b9u;
    word = (word ^ (word >> 15u)) * 0x85ebca6bu;
    word = (word ^ (word >> 13u)) * 0xc2b2ae35u;
    return f32(word >> 8u) * 0x1p-24f - 0.4;
}

fn begin(nth: u32, local: u32) {
    var square = 0.0;
    for (var row = local; row < params.size; row += WORKGROUP) {
        square += start_value(row) * start_value(row);
    }
    let shrink = inverseSqrt(total(local, square));
    for (var row = local; row < params.size; row += WORKGROUP) {
        vectors[nth * params.size + row] = vec2f(shrink * start_value(row), 0.0);
    }
}

// Four entries of a column from `row` down, times the vector's. By symmetry a column serves for a
// row, and then neighbours read neighbouring memory.
fn four_terms(column_start: u32, row: u32) -> f32 {
    let at = column_start + min(row + LANES, vec4u(params.size - 1u)) * 4u * params.matrices.row_stride;
    let entries = vec4f(matrices[at.x], matrices[at.y], matrices[at.z], matrices[at.w]);
    let own = row % TILE;
    return dot(entries, vec4f(tile[own], tile[own + 1u], tile[own + 2u], tile[own + 3u]));
}

fn multiply(nth: u32, local: u32, first_row: u32, unit: f32) {
    let last_row = min(first_row + TILE, (params.size + 7u) & ~7u);
    workgroupBarrier();
    for (var row = first_row + local; row < last_row; row += WORKGROUP) {
        var value = 0.0;
        if row < params.size {
            value = vectors[nth * params.size + row].x;
        }
        tile[row - first_row] = value;
    }
    workgroupBarrier();
    let start = 4u * place(params.matrices, nth, 0u, 0u);
    for (var column = local; column < params.size; column += WORKGROUP) {
        var sum = 0.0;
        for (var row = first_row; row < last_row; row += 8u) {
            sum += four_terms(start + column, row) + four_terms(start + column, row + 4u);
        }
        vectors[nth * params.size + column].y += sum / unit;
    }
}

// Makes the next vector, and gives this step's two entries of T.
fn advance(nth: u32, local: u32) -> vec2f {
    let first = nth * params.size;
    var part = 0.0;
    for (var row = local; row < params.size; row += WORKGROUP) {
        part += vectors[first + row].x * vectors[first + row].y;
    }
    let alpha = total(local, part);
    part = 0.0;
    for (var row = local; row < params.size; row += WORKGROUP) {
        let next = vectors[first + row].y - alpha * vectors[first + row].x;
        vectors[first + row].y = next;
        part += next * next;
    }
    let beta = sqrt(max(total(local, part), 1e-30));
    for (var row = local; row < params.size; row += WORKGROUP) {
        let both = vectors[first + row];
        vectors[first + row] = vec2f(both.y / beta, -beta * both.x);
    }
    return vec2f(alpha, beta);
}

// Whether x is below the largest eigenvalue, of T and of -T: if so, x - T has a pivot that is not positive.
fn is_below(x: vec2f, steps: u32) -> vec2f {
    var coupling = vec2f(0.0);
    var below = vec2f(0.0);
    for (var step = 0u; step < steps; step++) {
        let entries = tridiagonal[step];
        let pivots = x - ENDS * entries.x - coupling;
        below = select(below, vec2f(1.0), pivots <= vec2f(0.0));
        coupling = entries.y * entries.y / max(pivots, vec2f(1e-18));
    }
    return below;
}

// Just above the largest eigenvalues of T and of -T, which lie from -1 to 3 times T's largest
// entry. Each invocation tries one value in each round.
fn ritz_values(local: u32, steps: u32, bound: f32) -> vec2f {
    var low = vec2f(-bound);
    var gap = 4.0 * bound;
    for (var round = 0u; round < 4u; round++) {
        gap /= f32(WORKGROUP);
        low += gap * group_sum(local, vec4f(is_below(low + gap * f32(local + 1u), steps), 0.0, 0.0)).xy;
    }
    return low + gap;
}

// Each Ritz pair's residual: the last beta times its eigenvector's last entry. The eigenvector is
// built from that entry upward, the way in which it grows, and kept at unit length.
fn residuals(values: vec2f, steps: u32, bound: f32) -> vec2f {
    var newest_square = vec2f(1.0);
    var last_square = vec2f(1.0);
    var coupling = vec2f(0.0);
    for (var step = steps - 1u; step > 0u; step--) {
        let beta = tridiagonal[step - 1u].y;
        let ratio = beta / max(values - ENDS * tridiagonal[step].x - coupling, vec2f(1e-7 * bound));
        let square = newest_square + ratio * ratio + 1e-30;
        last_square *= ratio * ratio / square;
        newest_square /= square;
        coupling = beta * ratio;
    }
    return tridiagonal[steps - 1u].y * sqrt(last_square);
}

// The norm once both ends are settled, else -1. An end is settled once it has converged, or has
// slowed and cannot catch up with the other.
fn settled_norm(local: u32, steps: u32) -> f32 {
    workgroupBarrier();
    var bound = 1e-15;
    for (var step = 0u; step < steps; step++) {
        bound = max(bound, max(abs(tridiagonal[step].x), tridiagonal[step].y));
    }
    let values = ritz_values(local, steps, bound);
    let norm = max(values.x, values.y);
    let residual = residuals(values, steps, bound);
    // Remembered, since a converged value gets copies whose residuals start large.
    let converged = select(tridiagonal[CONVERGED], values, residual <= vec2f(TOLERANCE * norm));
    let slowed = values - tridiagonal[LAST_ENDS] <= vec2f(1e-3 * norm);
    let beaten = slowed & (values + 3.0 * residual < vec2f(norm));
    workgroupBarrier();
    if local == 0u {
        tridiagonal[LAST_ENDS] = values;
        tridiagonal[CONVERGED] = converged;
    }
    return select(-1.0, norm, all((values - converged <= vec2f(TOLERANCE * norm)) | beaten));
}

// A test costs some steps' work, and more as T grows.
fn is_time_to_test(steps: u32) -> bool {
    return steps == params.size || (steps >= 12u && steps % select(16u, 4u, steps <= 32u) == 0u);
}

fn iterate(nth: u32, local: u32, unit: f32) {
    // All invocations go round equally often, or DirectX's FXC refuses the barriers below.
    for (var base = 0u; base < MAX_STEPS + 2u; base += WORKGROUP) {
        let at = base + local;
        if at < MAX_STEPS + 2u {
            tridiagonal[at] = vec2f(-1e30);
            if params.first_round > 0u {
                tridiagonal[at] = saved[nth * (MAX_STEPS + 2u) + at];
            }
        }
    }
    if params.first_round == 0u {
        begin(nth, local);
    }
    var norm = -1.0;
    for (var round = params.first_round; round < params.last_round; round++) {
        multiply(nth, local, round % params.tiles * TILE, unit);
        if (round + 1u) % params.tiles == 0u {
            let steps = (round + 1u) / params.tiles;
            let entries = advance(nth, local);
            if local == 0u {
                tridiagonal[steps - 1u] = entries;
            }
            // A network that has overflowed would never settle. Its bits show it, where comparisons are indeterminate.
            if agree(local, any((bitcast<vec2u>(entries) & vec2u(0x7fffffffu)) >= vec2u(0x7f800000u))) {
                norm = OVERFLOWED;
                break;
            }
            // A tiny beta means that the vectors so far span all that the start can reach.
            if agree(local, is_time_to_test(steps) || entries.y <= 1e-6) {
                norm = settled_norm(local, steps);
                if agree(local, norm >= 0.0) {
                    break;
                }
            }
        }
    }
    workgroupBarrier();
    for (var at = local; at < MAX_STEPS + 2u && norm < 0.0; at += WORKGROUP) {
        saved[nth * (MAX_STEPS + 2u) + at] = tridiagonal[at];
    }
    if local == 0u {
        norms[nth] = select(-1.0, select(norm * unit, OVERFLOWED, norm == OVERFLOWED), norm >= 0.0);
    }
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let nth = group_number(group);
    var largest = 0.0;
    for (var band = 0u; band < params.bands; band++) {
        largest = max(largest, sizes[nth * params.bands + band].x);
    }
    let is_zero = largest < 1e-30;
    if agree(local, !is_zero && (params.first_round == 0u || norms[nth] < 0.0)) {
        iterate(nth, local, largest);
    } else if local == 0u && is_zero {
        norms[nth] = 0.0;
    }
    sign_off(local);
}
