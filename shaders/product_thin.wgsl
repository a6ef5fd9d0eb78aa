// The product for a B of few columns, where reading A is all the cost. A workgroup makes
// `params.across` quads of rows for one quad of columns, and its invocations share the inner sum.

var<workgroup> shares: array<mat4x4f, WORKGROUP>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let bands = (quads(params.rows) + params.across - 1u) / params.across;
    let at = split(group_number(group), bands, quads(params.columns));
    let row_quad = at.y * params.across + local % params.across;
    let a_start = place(params.a, at.x, 0u, min(row_quad, (params.rows - 1u) / 4u));
    let b_start = place(params.b, at.x, 0u, at.z);
    let sharers = WORKGROUP / params.across;
    var sums = mat4x4f();
    var k = params.first + local / params.across;
    // Four rows at a time, so that their loads are under way together.
    for (; k + 3u * sharers < params.last; k += 4u * sharers) {
        let a_at = a_start + (k + sharers * LANES) * params.a.row_stride;
        let b_at = b_start + (k + sharers * LANES) * params.b.row_stride;
        sums = add_outer(sums, a[a_at.x], b[b_at.x]);
        sums = add_outer(sums, a[a_at.y], b[b_at.y]);
        sums = add_outer(sums, a[a_at.z], b[b_at.z]);
        sums = add_outer(sums, a[a_at.w], b[b_at.w]);
    }
    for (; k < params.last; k += sharers) {
        sums = add_outer(sums, a[a_start + k * params.a.row_stride], b[b_start + k * params.b.row_stride]);
    }
    for (var half = WORKGROUP / 2u; half >= params.across; half /= 2u) {
        shares[local] = sums;
        workgroupBarrier();
        if local < half {
            sums += shares[local + half];
        }
        workgroupBarrier();
    }
    if local < params.across {
        store(at.x, row_quad, at.z, sums);
    }
    sign_off(local);
}
