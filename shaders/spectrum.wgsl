// Each feature's Hermite coefficients at its own scale s: the twin of src/compute/risk/spectrum.rs.
// An invocation fills one feature's column: 1 / s, its variance, the orders in use, and then the
// coefficients. They come from a table, or with none from a polynomial's closed form.

struct Params {
    covariance: View,
    out: View,
    // The polynomial is the sum of mu[n] He_n(x) / n!, plus noise.
    mu: array<vec4f, 3>,
    noise_variance: f32,
    size: u32,
    // The polynomial's orders, or the table's.
    orders: u32,
    panels: u32,
    first_panel: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> covariance: array<f32>;
// For each panel of ln s, 16 Chebyshev coefficients of the variance and then of each order. A panel
// that cannot be used has a negative variance.
@group(0) @binding(2) var<storage, read> table: array<mat4x4f>;
// For each trial, the bits of its closest correlation, and 1 if a scale lay outside a table.
@group(0) @binding(3) var<storage, read_write> findings: array<atomic<u32>>;
@group(0) @binding(4) var<storage, read_write> out: array<f32>;

var<private> column_start: u32;

fn put(row: u32, value: f32) {
    out[column_start + 4u * row * params.out.row_stride] = value;
}

// He_n(s z) / n! has the coefficient s^p ((s^2 - 1) / 2)^j / (j! sqrt(p!)) at order p = n - 2j.
fn from_polynomial(square: f32) {
    var variance = params.noise_variance;
    var leading = 1.0;
    for (var order = 0u; order < params.orders; order++) {
        var sum = 0.0;
        var term = 1.0;
        for (var n = order; n < params.orders; n += 2u) {
            sum += params.mu[n / 4u][n % 4u] * term;
            term *= (square - 1.0) / f32(n - order + 2u);
        }
        put(FIRST_ORDER_ROW + order, leading * sum);
        variance += select(0.0, (leading * sum) * (leading * sum), order > 0u);
        leading *= sqrt(square / f32(order + 1u));
    }
    put(VARIANCE_ROW, variance);
    put(ORDERS_ROW, f32(params.orders));
}

// The next four Chebyshev polynomials at x, after the two given.
fn next_four(x: f32, before: vec2f) -> vec4f {
    let a = 2.0 * x * before.y - before.x;
    let b = 2.0 * x * a - before.y;
    let c = 2.0 * x * b - a;
    return vec4f(a, b, c, 2.0 * x * c - b);
}

fn evaluate(series: mat4x4f, basis: mat4x4f) -> f32 {
    return dot(series[3], basis[3]) + dot(series[2], basis[2]) + dot(series[1], basis[1]) + dot(series[0], basis[0]);
}

fn from_table(nth: u32, square: f32) {
    let position = 0.5 * own_ln(square) / PANEL_WIDTH;
    let panel = u32(i32(floor(position)) - params.first_panel);
    let start = min(panel, params.panels - 1u) * (params.orders + 1u);
    if panel >= params.panels || table[start][0].x < 0.0 {
        atomicStore(&findings[2u * nth + 1u], 1u);
    }
    let x = 2.0 * fract(position) - 1.0;
    let first = vec4f(1.0, x, next_four(x, vec2f(1.0, x)).xy);
    let second = next_four(x, first.zw);
    let third = next_four(x, second.zw);
    let basis = mat4x4f(first, second, third, next_four(x, third.zw));
    let closest = clamp(bitcast<f32>(atomicLoad(&findings[2u * nth])), LEAST_CLOSEST, 0.999);
    let orders = min(u32(own_ln(LAST_POWER) / own_ln(closest)) + 1u, params.orders);
    for (var order = 0u; order < orders; order++) {
        put(FIRST_ORDER_ROW + order, evaluate(table[start + 1u + order], basis));
    }
    put(VARIANCE_ROW, evaluate(table[start], basis));
    put(ORDERS_ROW, f32(orders));
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let nth = item(group, local) / params.size;
    let feature = item(group, local) % params.size;
    if nth < params.out.count {
        let square = max(covariance[diagonal_place(params.covariance, nth, feature)], 1e-30);
        column_start = 4u * place(params.out, nth, 0u, 0u) + feature;
        put(SHRINK_ROW, inverseSqrt(square));
        if params.panels == 0u {
            from_polynomial(square);
        } else {
            from_table(nth, square);
        }
    }
    sign_off(local);
}
