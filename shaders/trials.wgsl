// Numbers the trials of a dispatch: the twin of src/compute/trials.rs. `blocks` holds the first
// index of each block.

struct Trials {
    count: u32,
    // The trials of the first block that are left out.
    skip: u32,
    // A block has 2^bits trials.
    bits: u32,
    spare: u32,
}

// Blocks are aligned, so adding to an index never carries.
fn trial_index(nth: u32) -> vec2u {
    let at = params.trials.skip + nth;
    return blocks[at >> params.trials.bits] + vec2u(at & ((1u << params.trials.bits) - 1u), 0u);
}
