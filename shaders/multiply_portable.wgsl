// The low and high words of a product, from 16-bit halves. No partial sum can overflow.
fn wide_product(a: u32, b: u32) -> vec2u {
    let a_low = a & 0xffffu;
    let a_high = a >> 16u;
    let b_low = b & 0xffffu;
    let b_high = b >> 16u;
    let first = a_high * b_low + ((a_low * b_low) >> 16u);
    let second = a_low * b_high + (first & 0xffffu);
    return vec2u(a * b, a_high * b_high + (first >> 16u) + (second >> 16u));
}
