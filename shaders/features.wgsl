// Turns pre-activations into features: the twin of src/compute/features.rs. `phi` is written
// from Rust; with POLYNOMIAL set, a polynomial plus noise takes its place.

struct Params {
    items: u32,
    rows: u32,
    columns: u32,
    numbers: u32,
    noise_level: f32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> pre: array<f32>;
// The polynomial's coefficients, or each row's gain and scale.
@group(0) @binding(2) var<storage, read> numbers: array<f32>;
@group(0) @binding(3) var<storage, read> noise: array<f32>;
@group(0) @binding(4) var<storage, read_write> features: array<f32>;
@group(0) @binding(5) var<storage, read_write> ledger: atomic<u32>;

@compute @workgroup_size(ITEM_GROUP)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let at = item(id);
    if at >= params.items {
        return;
    }
    if POLYNOMIAL == 1u {
        var sum = 0.0;
        for (var order = params.numbers; order > 0u; order--) {
            sum = fma(sum, pre[at], numbers[order - 1u]);
        }
        features[at] = fma(noise[at], params.noise_level, sum);
    } else {
        let row = min(at / params.columns % params.rows, params.numbers / 2u - 1u);
        features[at] = phi(numbers[2u * row] * pre[at]) * numbers[2u * row + 1u];
    }
    if at % ITEM_GROUP == 0u {
        atomicAdd(&ledger, 1u);
    }
}
