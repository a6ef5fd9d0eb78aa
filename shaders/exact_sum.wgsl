// Sums with no rounding, and so in no particular order: the twin of src/compute/exact_sum.rs.
// A sum is LIMBS words of `words`, lowest first: a two's-complement integer whose lowest bit
// stands for 2^-LOWEST_BIT.

// A positive normal float is `digits` times 2^`exponent`. Smaller floats count as zero.
struct Parts {
    digits: u32,
    exponent: i32,
}

fn parts_of(value: f32) -> Parts {
    let field = (bitcast<u32>(value) >> 23u) & 0xffu;
    return Parts(select(0u, (bitcast<u32>(value) & 0x7fffffu) | 0x800000u, field > 0u), i32(field) - 150);
}

// Adds or takes away `word` shifted up by `position` bits. Each overflow is carried by the
// invocation that caused it, so others may add at the same time.
fn add_exactly(start: u32, word: u32, position: u32, negative: bool) {
    var piece = word << (position % 32u);
    var higher = (word >> 1u) >> (31u - position % 32u);
    for (var limb = position / 32u; limb < LIMBS && (piece | higher) != 0u; limb++) {
        var carried: bool;
        if negative {
            carried = atomicSub(&words[start + limb], piece) < piece;
        } else {
            carried = atomicAdd(&words[start + limb], piece) > ~piece;
        }
        piece = higher + u32(carried);
        higher = 0u;
    }
}
