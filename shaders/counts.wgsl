// For each edge, the entries that are at least so large in size: the twin of src/compute/counts.rs.
// A workgroup counts a stretch of one matrix's quads, and gives a row of `out`.

struct Params {
    values: View,
    out: View,
    rows: u32,
    columns: u32,
    stretches: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> values: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;

var<workgroup> bins: array<atomic<u32>, WORKGROUP>;

fn count(size: u32) {
    if size >= FLOOR_BITS {
        atomicAdd(&bins[min((size - FLOOR_BITS) >> SHIFT, EDGES - 1u)], 1u);
    }
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let own = split(group_number(group), 1u, params.stretches);
    atomicStore(&bins[local], 0u);
    workgroupBarrier();
    let end = min((own.z + 1u) * STRETCH, params.rows * quads(params.columns));
    for (var number = own.z * STRETCH + local; number < end; number += WORKGROUP) {
        let at = split(number, params.rows, quads(params.columns));
        let bits = bitcast<vec4u>(values[place(params.values, own.x, at.y, at.z)]);
        let sizes = select(vec4u(0u), bits & vec4u(0x7fffffffu), 4u * at.z + LANES < vec4u(params.columns));
        count(sizes.x);
        count(sizes.y);
        count(sizes.z);
        count(sizes.w);
    }
    workgroupBarrier();
    if local < EDGES {
        var at_least = 0u;
        for (var bin = local; bin < EDGES; bin++) {
            at_least += atomicLoad(&bins[bin]);
        }
        out[4u * place(params.out, own.x, own.z, 0u) + local] = f32(at_least);
    }
    sign_off(local);
}
