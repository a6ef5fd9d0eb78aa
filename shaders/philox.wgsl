// Philox4x32-10: the twin of src/rng/philox.rs. `wide_product` comes from one of the two
// multiply_*.wgsl files, and the constants from Rust.

fn philox_round(c: vec4u, key: vec2u) -> vec4u {
    let p = wide_product(c.x, MULTIPLIERS.x);
    let q = wide_product(c.z, MULTIPLIERS.y);
    return vec4u(q.y ^ c.y ^ key.x, q.x, p.y ^ c.w ^ key.y, p.x);
}

// Unrolled: it is faster, and Mesa's software driver rations loop iterations.
fn philox(counter: vec4u, key: vec2u) -> vec4u {
    var k = key;
    var c = philox_round(counter, k);
    k += KEY_STEPS; c = philox_round(c, k);
    k += KEY_STEPS; c = philox_round(c, k);
    k += KEY_STEPS; c = philox_round(c, k);
    k += KEY_STEPS; c = philox_round(c, k);
    k += KEY_STEPS; c = philox_round(c, k);
    k += KEY_STEPS; c = philox_round(c, k);
    k += KEY_STEPS; c = philox_round(c, k);
    k += KEY_STEPS; c = philox_round(c, k);
    k += KEY_STEPS; c = philox_round(c, k);
    return c;
}
