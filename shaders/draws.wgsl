// From random words to normals and other weight laws: the twin of src/rng/draws.rs.
// LAW, PRECISION, BUILT_INS and WEIGHT_SCALE are written from Rust.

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
fn plain_uniform(word: u32) -> f32 {
    return fma(f32(word >> 1u), 2.0 * WORD_STEP, WORD_STEP);
}

fn plain_uniforms(raw: vec4u) -> vec4f {
    let words = raw << vec4u(UNIFORM_SHIFT);
    return vec4f(plain_uniform(words.x), plain_uniform(words.y), plain_uniform(words.z), plain_uniform(words.w));
}

// The same, with extra bits for the words that are tiny.
fn refined_uniforms(raw: vec4u, extra: vec4u) -> vec4f {
    let words = raw << vec4u(UNIFORM_SHIFT);
    let fine = (vec4f(words) + (vec4f(extra) + 0.5) * WORD_STEP * f32(1u << UNIFORM_SHIFT)) * WORD_STEP;
    return select(plain_uniforms(raw), fine, words < vec4u(REFINE_BELOW));
}

fn with_sign(size: f32, word: u32) -> f32 {
    return bitcast<f32>(bitcast<u32>(size) ^ (word & SIGN));
}

// From -pi/2 to pi/2. The word's top bit, which picks the half plane, plays no part.
fn half_turn_angle(word: u32) -> f32 {
    return f32(bitcast<i32>(word << 1u)) * (3.1415927 * WORD_STEP);
}

// These two are used only on a device where built_ins.wgsl has found them accurate.
fn built_in_ln(u: f32) -> f32 {
    return 0.6931472 * log2(u);
}

fn built_in_sin_cos(angle: f32) -> vec2f {
    return vec2f(sin(angle), cos(angle));
}

fn box_muller(u: f32, word: u32, band: vec3f) -> vec2f {
    let in_band = fma(u, band.z, band.y);
    var ln: f32;
    var sin_cos: vec2f;
    if BUILT_INS == 1u {
        ln = built_in_ln(in_band);
        sin_cos = built_in_sin_cos(half_turn_angle(word));
    } else {
        ln = own_ln(in_band);
        sin_cos = own_sin_cos(half_turn_angle(word));
    }
    return with_sign(sqrt(max(fma(ln, -2.0, 2.0 * band.x), 0.0)), word) * sin_cos.yx;
}

fn other_law(u: f32, word: u32) -> f32 {
    var size = 1.0;
    if LAW == UNIFORM {
        size = (f32(word & ~SIGN) + 0.5) * (2.0 * WORD_STEP * 1.7320508);
    } else if LAW == LAPLACE {
        size = own_ln(u) * -0.70710677;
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

fn convert(words: vec4u, u: vec4f, band: vec3f) -> vec4f {
    var values: vec4f;
    if LAW == GAUSSIAN {
        values = vec4f(box_muller(u.x, words.y, band), box_muller(u.z, words.w, band));
    } else {
        values = vec4f(other_law(u.x, words.x), other_law(u.y, words.y), other_law(u.z, words.z), other_law(u.w, words.w));
    }
    if PRECISION != F32 {
        values = rounded(values * WEIGHT_SCALE);
    }
    return values;
}

// The four values of one counter.
fn draw(counter: vec4u, key: vec2u, band: vec3f) -> vec4f {
    let words = philox(counter, key);
    var uniforms = plain_uniforms(words);
    if needs_extra(words) {
        uniforms = refined_uniforms(words, philox(counter | vec4u(0u, 0u, EXTRA_BITS, 0u), key));
    }
    return convert(words, uniforms, band);
}
