// Each feature's covariance with the labels, c_i = sum over p of a_ip t_p (eta_i / s_i)^p: the twin
// of src/compute/risk/moments.rs. An invocation takes one feature and four labellings.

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

fn cross_moment(nth: u32, feature: u32, quad: u32) -> vec4f {
    let start = 4u * place(params.spectra, nth, 0u, 0u) + feature;
    let stride = 4u * params.spectra.row_stride;
    let rho = etas[place(params.etas, nth, feature, quad)] * spectra[start + SHRINK_ROW * stride];
    var sum = vec4f(0.0);
    for (var left = min(u32(spectra[start + ORDERS_ROW * stride]), MOST_ORDERS); left > 0u; left--) {
        let own = spectra[start + (FIRST_ORDER_ROW + left - 1u) * stride];
        sum = fma(sum, rho, own * teachers[place(params.teachers, 0u, left - 1u, quad)]);
    }
    return sum;
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let at = split(item(group, local), params.size, quads(params.labellings));
    if at.x < params.out.count {
        out[place(params.out, at.x, at.y, at.z)] = cross_moment(at.x, at.y, at.z);
    }
    sign_off(local);
}
