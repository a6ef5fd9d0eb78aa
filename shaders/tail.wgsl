// Draws neurons, scores up to four activations, and reduces sums and histograms: the twin of
// src/compute/tail/. The constants, `summands` and `mixed` are written from Rust.

struct Params {
    key_low: u32,
    key_high: u32,
    purpose: u32,
    blocks: u32,
    blocks_per_group: u32,
    block_len: u32,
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

// After the four histograms comes a spare word for each lane, where unwanted atomics go.
const SPARE = 4u * BINS;
const SPARE_WORDS = 32u;

var<workgroup> histogram: array<atomic<u32>, SPARE + SPARE_WORDS>;

var<private> sums: vec4f;
var<private> squares: vec4f;
var<private> drawn: u32;
var<private> own_spare: u32;

fn count(activation: u32, bin: u32, counted: bool) {
    if activation >= ACTIVATIONS {
        return;
    }
    if SPARE_ATOMICS == 1u {
        atomicAdd(&histogram[select(own_spare, activation * BINS + bin, counted)], 1u);
    } else if counted {
        atomicAdd(&histogram[activation * BINS + bin], 1u);
    }
}

fn score(pre: vec2f) {
    let centred = summands(pre);
    let size = abs(centred);
    sums += centred;
    if SQUARES == 1u {
        let capped = min(size, vec4f(SQUARE_CAP));
        squares = fma(capped, capped, squares);
    }
    let bits = bitcast<vec4u>(size);
    let counted = bits >= FLOORS;
    let bin = min((bits - FLOORS) >> SHIFTS, vec4u(BINS - 1u));
    count(0u, bin.x, counted.x);
    count(1u, bin.y, counted.y);
    count(2u, bin.z, counted.z);
    count(3u, bin.w, counted.w);
}

// One counter serves two samples.
fn draw_pair(block: Block, call: u32, key: vec2u) -> vec4f {
    if STRATIFIED == 0u {
        return draw(vec4u(block.index_low + call, block.index_high, params.purpose, 0u), key, WHOLE_BAND);
    }
    let counter = vec4u(block.index_low + call, block.index_high, params.purpose, block.stratum << STRATUM_SHIFT);
    return draw(counter, key, vec3f(block.band_start, block.band_floor, block.band_span));
}

// Nearly every block is whole, and needs no test or count for each sample.
fn draw_whole(block: Block, local: u32, key: vec2u) {
    var call = local;
    for (; call < params.block_len / 2u; call += WORKGROUP) {
        let normals = draw_pair(block, call, key);
        score(mixed(normals.xy));
        score(mixed(normals.zw));
    }
    drawn += 2u * (call / WORKGROUP);
}

fn draw_part(block: Block, local: u32, key: vec2u) {
    for (var call = block.first / 2u + local; 2u * call < block.last; call += WORKGROUP) {
        let normals = draw_pair(block, call, key);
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

fn draw_projected(block: Block, local: u32, key: vec2u) {
    if block.last - block.first == params.block_len {
        draw_whole(block, local, key);
    } else {
        draw_part(block, local, key);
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

fn add_block(nth: u32, local: u32) {
    let block = blocks[nth];
    // A constant key is faster where a sample takes many counters, and slower where it does not.
    let key = select(KEY, vec2u(params.key_low, params.key_high), QUADS == 0u);
    sums = vec4f(0.0);
    squares = vec4f(0.0);
    if TOGETHER == 1u {
        draw_together(block, local, key);
    } else if QUADS > 0u {
        draw_weights(block, local, key);
    } else {
        draw_projected(block, local, key);
    }
    sums = group_sum(local, sums);
    if SQUARES == 1u {
        squares = group_sum(local, squares);
    }
    if local == 0u {
        block_sums[2u * nth] = sums;
        block_sums[2u * nth + 1u] = squares;
    }
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    for (var bin = local; bin < SPARE + SPARE_WORDS; bin += WORKGROUP) {
        atomicStore(&histogram[bin], 0u);
    }
    own_spare = SPARE + local % SPARE_WORDS;
    workgroupBarrier();
    let first = group_number(group) * params.blocks_per_group;
    for (var nth = first; nth < min(first + params.blocks_per_group, params.blocks); nth++) {
        add_block(nth, local);
    }
    // A workgroup's blocks are all of one stratum.
    let base = 1u + blocks[first].stratum * 4u * BINS;
    for (var bin = local; bin < ACTIVATIONS * BINS; bin += WORKGROUP) {
        let hits = atomicLoad(&histogram[bin]);
        if hits != 0u {
            atomicAdd(&counts[base + bin], hits);
        }
    }
    // These counts are far below 2^24, so f32 adds them exactly.
    let group_drawn = group_sum(local, vec4f(f32(drawn))).x;
    if local == 0u {
        atomicAdd(&counts[0], u32(group_drawn));
    }
    sign_off(local);
}
