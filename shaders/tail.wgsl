// Draws neurons, scores up to four activations, and reduces sums and histograms: the twin of
// src/compute/tail/. The constants, `summands` and `mixed` are written from Rust.

struct Params {
    key_low: u32,
    key_high: u32,
    purpose: u32,
    blocks: u32,
    blocks_per_group: u32,
}

// The samples `first..last` of a block count; its index is aligned, so adding to it never carries.
struct Block {
    index_low: u32,
    index_high: u32,
    first: u32,
    last: u32,
    stratum: u32,
    band_start: f32,
    band_floor: f32,
    band_span: f32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> blocks: array<Block>;
// For each four weights, the coordinates of the first input and then of the second.
@group(0) @binding(2) var<storage, read> inputs: array<vec4f>;
// The samples really drawn, then four histograms for each stratum.
@group(0) @binding(3) var<storage, read_write> counts: array<atomic<u32>>;
// For each block, the sums and then the sums of squares.
@group(0) @binding(4) var<storage, read_write> block_sums: array<vec4f>;

var<workgroup> histogram: array<atomic<u32>, 4u * BINS>;
var<workgroup> group_drawn: atomic<u32>;
var<workgroup> partial: array<vec4f, WORKGROUP>;

var<private> sums: vec4f;
var<private> squares: vec4f;
var<private> drawn: u32;

fn score(pre: vec2f) {
    let centred = summands(pre);
    let size = abs(centred);
    let capped = min(size, vec4f(SQUARE_CAP));
    sums += centred;
    squares = fma(capped, capped, squares);
    let bits = bitcast<vec4u>(size);
    let counted = bits >= FLOORS;
    let bin = min((bits - FLOORS) >> SHIFTS, vec4u(BINS - 1u));
    if counted.x { atomicAdd(&histogram[bin.x], 1u); }
    if counted.y { atomicAdd(&histogram[BINS + bin.y], 1u); }
    if counted.z { atomicAdd(&histogram[2u * BINS + bin.z], 1u); }
    if counted.w { atomicAdd(&histogram[3u * BINS + bin.w], 1u); }
}

fn group_sum(local: u32, value: vec4f) -> vec4f {
    workgroupBarrier();
    partial[local] = value;
    for (var half = WORKGROUP / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if local < half {
            partial[local] += partial[local + half];
        }
    }
    workgroupBarrier();
    return partial[0];
}

// One counter serves two samples.
fn draw_projected(block: Block, local: u32, key: vec2u) {
    let band = vec3f(block.band_start, block.band_floor, block.band_span);
    for (var call = block.first / 2u + local; 2u * call < block.last; call += WORKGROUP) {
        let counter = vec4u(block.index_low + call, block.index_high, params.purpose, block.stratum << STRATUM_SHIFT);
        let normals = draw(counter, key, band);
        if 2u * call >= block.first {
            score(mixed(normals.xy));
            drawn += 1u;
        }
        if 2u * call + 1u < block.last {
            score(mixed(normals.zw));
            drawn += 1u;
        }
    }
}

// A sample's pre-activations from every `step`-th four of its weights, and the fours drawn.
fn partial_dot(block: Block, nth: u32, first: u32, step: u32, key: vec2u) -> vec4f {
    var total = vec4f(0.0);
    for (var quad = first; quad < QUADS; quad += step) {
        let weights = draw(vec4u(block.index_low + nth, block.index_high, params.purpose, quad), key, WHOLE_BAND);
        total += vec4f(dot(weights, inputs[2u * quad]), dot(weights, inputs[2u * quad + 1u]), 1.0, 0.0);
    }
    return total;
}

// A sample counts as drawn only with all its weights, so a loop cut short is noticed.
fn score_whole(total: vec4f) {
    score(total.xy);
    drawn += u32(total.z == f32(QUADS));
}

fn draw_weights(block: Block, local: u32, key: vec2u) {
    for (var nth = block.first + local; nth < block.last; nth += WORKGROUP) {
        score_whole(partial_dot(block, nth, 0u, 1u, key));
    }
}

// In high dimensions the whole workgroup shares each sample, which keeps every loop short.
fn draw_together(block: Block, local: u32, key: vec2u) {
    for (var nth = block.first; nth < block.last; nth++) {
        let total = group_sum(local, partial_dot(block, nth, local, WORKGROUP, key));
        if local == 0u {
            score_whole(total);
        }
    }
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let key = vec2u(params.key_low, params.key_high);
    let first = group.x * params.blocks_per_group;
    for (var nth = first; nth < min(first + params.blocks_per_group, params.blocks); nth++) {
        sums = vec4f(0.0);
        squares = vec4f(0.0);
        if QUADS == 0u {
            draw_projected(blocks[nth], local, key);
        } else if TOGETHER == 1u {
            draw_together(blocks[nth], local, key);
        } else {
            draw_weights(blocks[nth], local, key);
        }
        let block_sum = group_sum(local, sums);
        let block_squares = group_sum(local, squares);
        if local == 0u {
            block_sums[2u * nth] = block_sum;
            block_sums[2u * nth + 1u] = block_squares;
        }
    }
    // A workgroup's blocks are all of one stratum.
    let base = 1u + blocks[first].stratum * 4u * BINS;
    var bin = local;
    for (; bin < 4u * BINS; bin += WORKGROUP) {
        let count = atomicLoad(&histogram[bin]);
        if count != 0u {
            atomicAdd(&counts[base + bin], count);
        }
    }
    atomicAdd(&group_drawn, select(0u, drawn, bin >= 4u * BINS));
    workgroupBarrier();
    if local == 0u {
        atomicAdd(&counts[0], atomicLoad(&group_drawn));
    }
}
