// From random words to normals and other weight laws: the twin of src/rng/draws.rs.
// LAW, PRECISION and WEIGHT_SCALE are written from Rust.

const WORD_STEP = 0x1p-32f;
const SIGN = 0x80000000u;
// A band of E = R^2 / 2 is (start, floor, span).
const WHOLE_BAND = vec3f(0.0, 0.0, 1.0);

// A Laplace draw keeps its top bit for the sign.
const UNIFORM_SHIFT = u32(LAW == LAPLACE);

fn needs_extra(words: vec4u) -> bool {
    let tiny = (words << vec4u(UNIFORM_SHIFT)) < vec4u(REFINE_BELOW);
    return (LAW == GAUSSIAN && any(tiny.xz)) || (LAW == LAPLACE && any(tiny));
}

// A uniform in (0, 1].
fn uniform_from(raw: u32, extra: u32) -> f32 {
    let word = raw << UNIFORM_SHIFT;
    if word < REFINE_BELOW {
        return (f32(word) + (f32(extra) + 0.5) * WORD_STEP * f32(1u << UNIFORM_SHIFT)) * WORD_STEP;
    }
    return fma(f32(word >> 1u), 2.0 * WORD_STEP, WORD_STEP);
}

fn with_sign(size: f32, word: u32) -> f32 {
    return bitcast<f32>(bitcast<u32>(size) ^ (word & SIGN));
}

fn box_muller(u: f32, word: u32, band: vec3f) -> vec2f {
    let square = max(fma(own_ln(fma(u, band.z, band.y)), -2.0, 2.0 * band.x), 0.0);
    let radius = with_sign(sqrt(square), word);
    return radius * own_sin_cos(f32(bitcast<i32>(word << 1u)) * (3.1415927 * WORD_STEP)).yx;
}

fn other_law(word: u32, extra: u32) -> f32 {
    var size = 1.0;
    if LAW == UNIFORM {
        size = (f32(word & ~SIGN) + 0.5) * (2.0 * WORD_STEP * 1.7320508);
    } else if LAW == LAPLACE {
        size = own_ln(uniform_from(word, extra)) * -0.70710677;
    }
    return with_sign(size, word);
}

// Integer arithmetic, because pack2x16float may round either way.
fn rounded(x: vec4f) -> vec4f {
    let dropped = vec4u(select(16u, 13u, PRECISION == F16));
    let bits = bitcast<vec4u>(x);
    let half_step = (vec4u(1u) << (dropped - 1u)) - 1u;
    let normal = (bits + ((bits >> dropped) & vec4u(1u)) + half_step) & (vec4u(0xffffffffu) << dropped);
    let subnormal = round(x * 0x1p24f) * 0x1p-24f;
    return select(bitcast<vec4f>(normal), subnormal, abs(x) < vec4f(select(0.0, 0x1p-14f, PRECISION == F16)));
}

fn convert(words: vec4u, extra: vec4u, band: vec3f) -> vec4f {
    var values: vec4f;
    if LAW == GAUSSIAN {
        values = vec4f(
            box_muller(uniform_from(words.x, extra.x), words.y, band),
            box_muller(uniform_from(words.z, extra.z), words.w, band),
        );
    } else {
        values = vec4f(
            other_law(words.x, extra.x),
            other_law(words.y, extra.y),
            other_law(words.z, extra.z),
            other_law(words.w, extra.w),
        );
    }
    if PRECISION != F32 {
        values = rounded(values * WEIGHT_SCALE);
    }
    return values;
}

// The four values of one counter.
fn draw(counter: vec4u, key: vec2u, band: vec3f) -> vec4f {
    let words = philox(counter, key);
    var extra = vec4u(0u);
    if needs_extra(words) {
        extra = philox(counter | vec4u(0u, 0u, EXTRA_BITS, 0u), key);
    }
    return convert(words, extra, band);
}
