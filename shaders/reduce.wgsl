// Sums and maxima over a workgroup of WORKGROUP invocations, in a fixed order. All get the result.

var<workgroup> partial: array<vec4f, WORKGROUP>;

// Over the invocations whose numbers agree modulo `across`, which is a power of two.
fn reduce_across(local: u32, value: vec4f, maximum: bool, across: u32) -> vec4f {
    workgroupBarrier();
    partial[local] = value;
    for (var half = WORKGROUP / 2u; half >= across; half /= 2u) {
        workgroupBarrier();
        if local < half {
            let other = partial[local + half];
            partial[local] = select(partial[local] + other, max(partial[local], other), maximum);
        }
    }
    workgroupBarrier();
    return partial[local % across];
}

fn group_sum(local: u32, value: vec4f) -> vec4f {
    return reduce_across(local, value, false, 1u);
}

fn group_max(local: u32, value: vec4f) -> vec4f {
    return reduce_across(local, value, true, 1u);
}
