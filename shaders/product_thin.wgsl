// The product for a B of few columns, where reading A is all the cost. A workgroup makes
// `params.across` quads of rows for one quad of columns, and its invocations share the inner sum.

var<workgroup> shares: array<mat4x4f, WORKGROUP>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let bands = (quads(params.rows) + params.across - 1u) / params.across;
    let at = split(group_number(group), bands, quads(params.columns));
    let row_quad = at.y * params.across + local % params.across;
    let of_a = reader(params.a, at.x, row_quad, params.rows, params.a_is_transposed);
    let of_b = reader(params.b, at.x, at.z, params.columns, params.b_is_transposed);
    let inner = inner_range(at.x);
    var sums = mat4x4f();
    // Four rows at a time, so that their loads are under way together.
    for (var k = inner.x + 4u * (local / params.across); k < inner.y; k += 4u * (WORKGROUP / params.across)) {
        let left = as_rows(of_a, load_a(of_a, k, inner.y), k, inner.y);
        let right = as_rows(of_b, load_b(of_b, k, inner.y), k, inner.y);
        sums = add_outer(sums, left[0], right[0]);
        sums = add_outer(sums, left[1], right[1]);
        sums = add_outer(sums, left[2], right[2]);
        sums = add_outer(sums, left[3], right[3]);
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
