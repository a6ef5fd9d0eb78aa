// A network's outputs f and y = f + noise at each point: the twin of src/compute/outputs.rs.
// Each matrix has a row for each point.

struct Params {
    sums: View,
    noise: View,
    mixes: View,
    out: View,
    points: u32,
    // 1 / sqrt(N).
    gain: f32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> sums: array<vec4f>;
@group(0) @binding(2) var<storage, read> noise: array<vec4f>;
// The parts of f and of the noise in y.
@group(0) @binding(3) var<storage, read> mixes: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> out: array<vec4f>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let nth = item(group, local) / params.points;
    let point = item(group, local) % params.points;
    if nth < params.out.count {
        let f = params.gain * sums[place(params.sums, nth, point, 0u)].x;
        let parts = mixes[place(params.mixes, 0u, point, 0u)];
        let y = parts.x * f + parts.y * noise[place(params.noise, nth, point, 0u)].x;
        out[place(params.out, nth, point, 0u)] = vec4f(f, y, 0.0, 0.0);
    }
    sign_off(local);
}
