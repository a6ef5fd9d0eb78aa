// Fills a batch of random matrices: the twin of src/compute/draw.rs. An invocation makes four
// rows of one column.

struct Params {
    key_low: u32,
    key_high: u32,
    // The counter's third word for the first column.
    first_neuron: u32,
    batch: u32,
    rows: u32,
    columns: u32,
    last_scale: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> trials: array<vec2u>;
@group(0) @binding(2) var<storage, read> scales: array<f32>;
@group(0) @binding(3) var<storage, read_write> values: array<f32>;
@group(0) @binding(4) var<storage, read_write> ledger: atomic<u32>;

@compute @workgroup_size(ITEM_GROUP)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let quads = (params.rows + 3u) / 4u;
    let column = item(id) % params.columns;
    let quad = item(id) / params.columns % quads;
    let nth = item(id) / params.columns / quads;
    if nth >= params.batch {
        return;
    }
    let drawn = draw(vec4u(trials[nth], params.first_neuron + column, quad), vec2u(params.key_low, params.key_high), WHOLE_BAND);
    for (var row = 4u * quad; row < min(4u * quad + 4u, params.rows); row++) {
        values[(nth * params.rows + row) * params.columns + column] = drawn[row % 4u] * scales[min(row, params.last_scale)];
    }
    if item(id) % ITEM_GROUP == 0u {
        atomicAdd(&ledger, 1u);
    }
}
