// Each feature's covariance with the labels, the sum over p > 0 of a_ip t_p (eta_i / s_i)^p: the
// twin of src/compute/risk/moments.rs. An invocation takes one feature and four labellings. Below
// those rows of `out` come as many of the features' means, and then of their standard deviations.

struct Params {
    spectra: View,
    etas: View,
    teachers: View,
    out: View,
    size: u32,
    labellings: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> spectra: array<f32>;
@group(0) @binding(2) var<storage, read> etas: array<vec4f>;
// Row p holds each labelling's t_p.
@group(0) @binding(3) var<storage, read> teachers: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> out: array<vec4f>;

fn add_moments(nth: u32, feature: u32, quad: u32) {
    let start = 4u * place(params.spectra, nth, 0u, 0u) + feature;
    let stride = 4u * params.spectra.row_stride;
    let rho = etas[place(params.etas, nth, feature, quad)] * spectra[start + SHRINK_ROW * stride];
    var sum = vec4f(0.0);
    for (var left = min(u32(spectra[start + ORDERS_ROW * stride]), MAX_ORDERS); left > 1u; left--) {
        let own = spectra[start + (FIRST_ORDER_ROW + left - 1u) * stride];
        sum = (sum + own * teachers[place(params.teachers, 0u, left - 1u, quad)]) * rho;
    }
    let deviation = sqrt(max(spectra[start + VARIANCE_ROW * stride], 0.0));
    out[place(params.out, nth, feature, quad)] = sum;
    out[place(params.out, nth, params.size + feature, quad)] = vec4f(spectra[start + FIRST_ORDER_ROW * stride]);
    out[place(params.out, nth, 2u * params.size + feature, quad)] = vec4f(deviation);
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let at = split(item(group, local), params.size, quads(params.labellings));
    if at.x < params.out.count {
        add_moments(at.x, at.y, at.z);
    }
    sign_off(local);
}
