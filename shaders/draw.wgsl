// Fills a stack of random matrices: the twin of src/compute/draw.rs. An invocation makes four
// rows of four columns.

struct Params {
    out: View,
    trials: Trials,
    key_low: u32,
    key_high: u32,
    // The counter's third word for the first column.
    first_neuron: u32,
    rows: u32,
    columns: u32,
    // The leading rows that have a factor in `scales`, and the factor of all the others.
    scaled_rows: u32,
    last_scale: f32,
    transposed: u32,
    // Its fourth word for the first row, which holds the layer too.
    first_block: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> blocks: array<vec2u>;
@group(0) @binding(2) var<storage, read> scales: array<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<vec4f>;

fn draw_block(nth: u32, row_quad: u32, quad: u32) {
    let key = vec2u(params.key_low, params.key_high);
    let counter = vec4u(trial_index(nth), params.first_neuron + 4u * quad, params.first_block + row_quad);
    var scale = vec4f(params.last_scale);
    if 4u * row_quad < params.scaled_rows {
        let rows = min(4u * row_quad + LANES, vec4u(params.scaled_rows - 1u));
        let leading = vec4f(scales[rows.x], scales[rows.y], scales[rows.z], scales[rows.w]);
        scale = select(scale, leading, 4u * row_quad + LANES < vec4u(params.scaled_rows));
    }
    let columns = mat4x4f(
        scale * draw(counter, key, WHOLE_BAND),
        scale * draw(counter + vec4u(0u, 0u, 1u, 0u), key, WHOLE_BAND),
        scale * draw(counter + vec4u(0u, 0u, 2u, 0u), key, WHOLE_BAND),
        scale * draw(counter + vec4u(0u, 0u, 3u, 0u), key, WHOLE_BAND),
    );
    store_block(nth, row_quad, quad, transpose(columns));
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let at = split(item(group, local), quads(params.rows), quads(params.columns));
    if at.x < params.trials.count {
        draw_block(at.x, at.y, at.z);
    }
    sign_off(local);
}
