// Sums and maxima over a workgroup of WORKGROUP invocations, in a fixed order. All get the result.

var<workgroup> partial: array<vec4f, WORKGROUP>;

fn group_reduce(local: u32, value: vec4f, maximum: bool) -> vec4f {
    workgroupBarrier();
    partial[local] = value;
    for (var half = WORKGROUP / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if local < half {
            let other = partial[local + half];
            partial[local] = select(partial[local] + other, max(partial[local], other), maximum);
        }
    }
    workgroupBarrier();
    return partial[0];
}

fn group_sum(local: u32, value: vec4f) -> vec4f {
    return group_reduce(local, value, false);
}

fn group_max(local: u32, value: vec4f) -> vec4f {
    return group_reduce(local, value, true);
}
