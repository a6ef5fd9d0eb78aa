// Compares the device's own logarithm, sine and cosine with ours, over all that Box-Muller gives
// them: the twin of src/compute/built_ins.rs. An invocation tries POINTS_EACH points of each kind.

struct Params {
    // There are 2^bits points of each kind.
    bits: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
// The bits of the largest errors. Those of NaN are above every number's.
@group(0) @binding(1) var<storage, read_write> worst: array<atomic<u32>, 2>;

fn size_bits(error: f32) -> u32 {
    return bitcast<u32>(error) & ~SIGN;
}

// Absolute near 1, where the logarithm passes zero, and relative elsewhere.
fn ln_error(u: f32) -> u32 {
    let own = own_ln(u);
    return size_bits((built_in_ln(u) - own) / max(1.0, -own));
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    var errors = vec2u(0u);
    for (var nth = 0u; nth < POINTS_EACH; nth++) {
        let point = item(group, local) * POINTS_EACH + nth;
        // One word from each equal stretch of them all, with its low bits scrambled.
        let word = (point << (32u - params.bits)) | ((point * 0x9e3779b9u) >> params.bits);
        let near_one = bitcast<f32>(0x3f800000u - point);
        let any_octave = bitcast<f32>(0x3f800000u - word / 32u * 5u);
        errors.x = max(max(errors.x, ln_error(plain_uniform(word))), max(ln_error(near_one), ln_error(any_octave)));
        let angle = half_turn_angle(word >> 1u);
        let gaps = built_in_sin_cos(angle) - own_sin_cos(angle);
        errors.y = max(errors.y, max(size_bits(gaps.x), size_bits(gaps.y)));
    }
    atomicMax(&worst[0], errors.x);
    atomicMax(&worst[1], errors.y);
    sign_off(local);
}
