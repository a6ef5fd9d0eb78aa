// Turns pre-activations into features: the twin of src/compute/features.rs. An invocation maps
// four rows of four columns. With POLYNOMIAL set, a polynomial plus noise takes the place of `phi`.

struct Params {
    pre: View,
    extra: View,
    out: View,
    monomials: array<vec4f, 3>,
    orders: u32,
    noise_level: f32,
    scaled: u32,
    rows: u32,
    columns: u32,
    transposed: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> pre: array<vec4f>;
// The noise or, if `scaled`, a row of each column's gain and a row of its scale.
@group(0) @binding(2) var<storage, read> extra: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> out: array<vec4f>;

fn features(nth: u32, wanted_row: u32, quad: u32) -> vec4f {
    let row = min(wanted_row, params.rows - 1u);
    let values = pre[place(params.pre, nth, row, quad)];
    if POLYNOMIAL == 0u {
        var gain = vec4f(1.0);
        var scale = vec4f(1.0);
        if params.scaled == 1u {
            gain = extra[place(params.extra, 0u, 0u, quad)];
            scale = extra[place(params.extra, 0u, 1u, quad)];
        }
        return phi_of_four(gain * values) * scale;
    }
    var sum = vec4f(0.0);
    for (var order = params.orders; order > 0u; order--) {
        sum = fma(sum, values, vec4f(params.monomials[(order - 1u) / 4u][(order - 1u) % 4u]));
    }
    if params.noise_level != 0.0 {
        sum = fma(extra[place(params.extra, nth, row, quad)], vec4f(params.noise_level), sum);
    }
    return sum;
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let at = split(item(group, local), quads(params.rows), quads(params.columns));
    if at.x < params.out.count {
        let row = 4u * at.y;
        let block = mat4x4f(
            features(at.x, row, at.z),
            features(at.x, row + 1u, at.z),
            features(at.x, row + 2u, at.z),
            features(at.x, row + 3u, at.z),
        );
        store_block(at.x, at.y, at.z, block);
    }
    sign_off(local);
}
