//! Sums that a device keeps with no rounding: the host's side of `shaders/exact_sum.wgsl`.

use super::source::{self, shader};

/// The words of one sum. They span 2⁻³⁸⁴ to 2⁶⁴⁰, which holds eighth powers too.
pub const LIMBS: usize = 32;
const LOWEST_BIT: i32 = 384;

pub fn wgsl() -> String {
    source::constants(&[("LIMBS", LIMBS as u64), ("LOWEST_BIT", LOWEST_BIT as u64)]) + shader!("exact_sum")
}

pub fn value(limbs: &[u32]) -> f64 {
    // In two's complement, −x is the flipped bits of x plus one.
    let negative = limbs[LIMBS - 1] >> 31 == 1;
    let flip = if negative { u32::MAX } else { 0 };
    let fraction = limbs[..LIMBS]
        .iter()
        .fold(f64::from(negative), |lower, limb| (lower + f64::from(limb ^ flip)) / (1u64 << 32) as f64);
    libm::scalbn(if negative { -fraction } else { fraction }, 32 * LIMBS as i32 - LOWEST_BIT)
}
