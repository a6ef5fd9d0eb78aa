// Elementary functions: the twin of src/math/elementary.rs, which supplies the `poly_` functions.
// WGSL's own log, sin, cos and tanh are too loosely specified for tails.

// The natural logarithm of a positive normal number.
fn own_ln(x: f32) -> f32 {
    let low = 0x3f3504f3u;
    let offset = bitcast<u32>(x) - low;
    let exponent = f32(bitcast<i32>(offset) >> 23u);
    let f = bitcast<f32>((offset & 0x007fffffu) + low) - 1.0;
    return fma(exponent, 0.6931472, fma(f * f, poly_ln(f), f));
}

// ln(1 + e) for e in [0, 1].
fn own_ln_1p(e: f32) -> f32 {
    return e * poly_ln_1p(e);
}

// Saturates above 88 and is 0 below -87.7.
fn own_exp(argument: f32) -> f32 {
    let x = clamp(argument, -88.0, 88.0);
    let n = round(x * 1.442695);
    let r = fma(n, 2.1219444e-4, fma(n, -0.6933594, x));
    return poly_exp(r) * bitcast<f32>((i32(n) + 127) << 23u);
}

// The sine and cosine of an angle in [-pi/2, pi/2].
fn own_sin_cos(angle: f32) -> vec2f {
    let square = angle * angle;
    return vec2f(angle * poly_sin(square), poly_cos(square));
}

fn own_sin(x: f32) -> f32 {
    let half_turns = round(x * 0.31830987);
    let angle = fma(half_turns, -9.676536e-4, fma(half_turns, -3.140625, x));
    let flip = bitcast<u32>(i32(half_turns)) << 31u;
    return bitcast<f32>(bitcast<u32>(own_sin_cos(clamp(angle, -1.6, 1.6)).x) ^ flip);
}

// erfc(x) for x >= 0, given its square.
fn own_erfc(x: f32, square: f32) -> f32 {
    let t = 2.0 / (x + 2.0);
    return own_exp(-square) * (t * poly_erfc(t));
}

fn own_erf(x: f32) -> f32 {
    let size = min(abs(x), 10.0);
    let square = size * size;
    let value = select(1.0 - own_erfc(size, square), size * poly_erf(square), size < 1.0);
    return select(value, -value, x < 0.0);
}

fn own_tanh(x: f32) -> f32 {
    let size = min(abs(x), 10.0);
    let near = size * poly_tanh(size * size);
    let far = 1.0 - 2.0 / (own_exp(size + size) + 1.0);
    let value = select(far, near, size < 0.6);
    return select(value, -value, x < 0.0);
}

fn own_atan(x: f32) -> f32 {
    let size = min(abs(x), 1e9);
    let ratio = min(size, 1.0) / max(size, 1.0);
    let angle = ratio * poly_atan(ratio * ratio);
    let value = select(angle, 1.5707964 - angle, size > 1.0);
    return select(value, -value, x < 0.0);
}
