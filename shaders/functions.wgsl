// The named functions: the twin of src/model/function.rs.

fn fn_relu(x: f32) -> f32 { return max(x, 0.0); }
fn fn_abs(x: f32) -> f32 { return abs(x); }
fn fn_erf(x: f32) -> f32 { return own_erf(x); }
fn fn_tanh(x: f32) -> f32 { return own_tanh(x); }
fn fn_softplus(x: f32) -> f32 { return max(x, 0.0) + own_ln_1p(own_exp(-abs(x))); }
fn fn_silu(x: f32) -> f32 { return x * fn_sigmoid(x); }
fn fn_sin(x: f32) -> f32 { return own_sin(x); }
fn fn_exp(x: f32) -> f32 { return own_exp(x); }
fn fn_log(x: f32) -> f32 { return own_ln(max(x, 0x1p-126f)); }
fn fn_sqrt(x: f32) -> f32 { return sqrt(max(x, 0.0)); }
fn fn_atan(x: f32) -> f32 { return own_atan(x); }
fn fn_step(x: f32) -> f32 { return f32(x > 0.0); }
fn fn_sign(x: f32) -> f32 { return f32(x > 0.0) - f32(x < 0.0); }

fn fn_elu(x: f32) -> f32 {
    let half = own_tanh(0.5 * min(x, 0.0));
    return max(x, 0.0) + 2.0 * half / (1.0 - half);
}

fn fn_sigmoid(x: f32) -> f32 {
    let small = own_exp(-abs(x));
    return select(1.0, small, x < 0.0) / (small + 1.0);
}

fn fn_gelu(x: f32) -> f32 {
    let size = min(abs(x), 14.0);
    let tail = own_erfc(size * 0.70710677, size * size * 0.5) * 0.5;
    return x * select(1.0 - tail, tail, x < 0.0);
}

// WGSL specifies division only for divisors up to 2^126, and own_exp goes beyond that. The clamp changes
// no finite divisor, but keeps Metal's fast math from cancelling the two factors.
fn quotient(a: f32, b: f32) -> f32 {
    let shrink = select(1.0, 0.25, abs(b) > 0x1p126f);
    return (shrink * a) / clamp(shrink * b, -0x1p126f, 0x1p126f);
}

// The power of a base that is not negative, for exponents that are not whole numbers.
fn real_power(base: f32, exponent: f32) -> f32 {
    return select(0.0, own_exp(exponent * fn_log(base)), base > 0.0);
}
