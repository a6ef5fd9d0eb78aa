// Finds each trial's largest correlation between two features, which sets the Hermite orders that
// its risk needs: the twin of src/compute/risk/closest.rs. An invocation takes BAND rows of one column.

struct Params {
    covariance: View,
    etas: View,
    size: u32,
    labellings: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> covariance: array<f32>;
@group(0) @binding(2) var<storage, read> etas: array<f32>;
// Two words a trial, of which this writes the first. Floats that are not negative order as their bits do.
@group(0) @binding(3) var<storage, read_write> findings: array<atomic<u32>>;

fn shrink(nth: u32, feature: u32) -> f32 {
    return inverseSqrt(max(covariance[diagonal_place(params.covariance, nth, feature)], 1e-30));
}

fn closest_in_band(nth: u32, band: u32, column: u32) -> f32 {
    let start = 4u * place(params.covariance, nth, 0u, 0u) + column;
    var most = 0.0;
    for (var row = BAND * band; row < min(BAND * band + BAND, column); row++) {
        most = max(most, abs(covariance[start + 4u * row * params.covariance.row_stride]) * shrink(nth, row));
    }
    return most * shrink(nth, column);
}

// A correlation with a teacher counts by its square, since the teacher's coefficients fall off too.
fn closest_to_teachers(nth: u32, band: u32, bands: u32, feature: u32) -> f32 {
    var most = 0.0;
    for (var labelling = band; labelling < params.labellings; labelling += bands) {
        most = max(most, abs(etas[4u * place(params.etas, nth, feature, 0u) + labelling]));
    }
    most *= shrink(nth, feature);
    return most * most;
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let bands = (params.size + BAND - 1u) / BAND;
    let at = split(item(group, local), bands, params.size);
    if at.x < params.covariance.count {
        let closest = max(closest_in_band(at.x, at.y, at.z), closest_to_teachers(at.x, at.y, bands, at.z));
        if closest > LEAST_CLOSEST {
            atomicMax(&findings[2u * at.x], bitcast<u32>(closest));
        }
    }
    sign_off(local);
}
