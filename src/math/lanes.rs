//! Vector types, and the instruction set that is chosen for them at run time.

use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;

use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x16, mask32x16, u32x16};

/// Lanes in a vector. Fixed, so that sums are grouped alike on every instruction set.
pub const LANES: usize = 16;
/// Values that each stage handles at once. A few dozen tiles fit in L1.
pub const TILE: usize = 256;

pub type Floats<S> = f32x16<S>;
pub type Words<S> = u32x16<S>;

/// One stage's buffer, aligned so that no vector straddles a cache line.
#[derive(Clone)]
#[repr(align(64))]
pub struct Tile<T>(pub [T; TILE]);

impl<T: Copy + Default> Default for Tile<T> {
    fn default() -> Self {
        Self([T::default(); TILE])
    }
}

impl Tile<f32> {
    #[inline(always)]
    pub fn vector<S: Simd>(&self, simd: S, index: usize) -> Floats<S> {
        Floats::load_array_ref(simd, &self.0.as_chunks().0[index])
    }
}

impl<T> Deref for Tile<T> {
    type Target = [T; TILE];
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> DerefMut for Tile<T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// Writes the chosen lanes from `out[len]` on, and gives the new length. It may write a whole vector.
#[inline(always)]
pub fn append_chosen<S: Simd>(values: Words<S>, chosen: mask32x16<S>, out: &mut [u32], len: usize) -> usize {
    let out = &mut out[len..len + LANES];
    if S::f32s::LEN == LANES {
        values.compress(chosen).store_slice(out);
        return len + chosen.to_bitmask().count_ones() as usize;
    }
    // By halves, since the emulation of a whole vector branches on the data.
    let ((low, high), (low_chosen, high_chosen)) = (values.split(), values.simd.split_mask32x16(chosen));
    let middle = low_chosen.to_bitmask().count_ones().min(8) as usize;
    low.compress(low_chosen).store_slice(&mut out[..8]);
    high.compress(high_chosen).store_slice(&mut out[middle..middle + 8]);
    len + middle + high_chosen.to_bitmask().count_ones() as usize
}

/// The best instruction set of this CPU, or the narrower one that `WIDETAIL_SIMD` names.
pub fn level() -> Level {
    static LEVEL: OnceLock<Level> = OnceLock::new();
    *LEVEL.get_or_init(|| {
        let best = Level::new();
        match std::env::var("WIDETAIL_SIMD").as_deref() {
            Ok("portable") => Level::baseline(),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Ok("avx2" | "skylake") => best.as_avx2().map_or(best, Level::Avx2),
            _ => best,
        }
    })
}

/// Whether the generator is to use the AVX-512 of Skylake, while all else uses AVX2.
#[cfg(target_arch = "x86_64")]
#[inline]
pub fn has_avx512_generator() -> bool {
    use std::arch::is_x86_feature_detected as has;
    static IS_CHOSEN: OnceLock<bool> = OnceLock::new();
    *IS_CHOSEN.get_or_init(|| {
        let is_allowed = !matches!(std::env::var("WIDETAIL_SIMD").as_deref(), Ok("avx2" | "portable"));
        let is_there = has!("avx512f") && has!("avx512dq") && has!("avx512bw") && has!("avx512vl");
        is_allowed && is_there && level().as_avx512().is_none()
    })
}

pub fn level_name() -> &'static str {
    #[cfg(target_arch = "x86_64")]
    if has_avx512_generator() {
        return "AVX2, with an AVX-512 generator";
    }
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    if level().as_avx512().is_some() {
        return "AVX-512";
    } else if level().as_avx2().is_some() {
        return "AVX2";
    }
    #[cfg(target_arch = "aarch64")]
    if level().as_neon().is_some() {
        return "NEON";
    }
    "portable"
}

/// Compiles the body for each instruction set and runs it on the chosen one. A CPU with no AVX2 gets SSE2, since a fourth
/// copy for SSE4.2 would slow every build.
#[cfg(target_arch = "x86_64")]
macro_rules! vectorized {
    (@with $token:expr, $simd:pat => $body:expr) => {{
        let token = $token;
        let $simd = token;
        fearless_simd::Simd::vectorize(token, #[inline(always)] || $body)
    }};
    ($simd:pat => $body:expr) => {
        match $crate::math::lanes::level() {
            fearless_simd::Level::Avx512(token) => $crate::math::lanes::vectorized!(@with token, $simd => $body),
            fearless_simd::Level::Avx2(token) => $crate::math::lanes::vectorized!(@with token, $simd => $body),
            other => $crate::math::lanes::vectorized!(@with other.as_sse2().expect("x86-64 has SSE2"), $simd => $body),
        }
    };
}

#[cfg(not(target_arch = "x86_64"))]
macro_rules! vectorized {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!($crate::math::lanes::level(), $simd => $body)
    };
}

/// Sets `$out` to `$body` vector by vector, with each name bound to a vector of its slice.
/// The slices hold whole vectors.
macro_rules! map_lanes {
    ($simd:ident, $out:expr, |$($name:ident in $slice:ident),*| $body:expr) => {{
        use fearless_simd::prelude::*;
        use $crate::math::lanes::{Floats, LANES};
        let out = $out.as_chunks_mut::<LANES>().0;
        $(let $name = &$slice.as_chunks::<LANES>().0[..out.len()];)*
        // The slices are known not to overlap only as a function's arguments, and without that
        // every constant in the body is loaded again after each store.
        #[inline(always)]
        fn each_vector(out: &mut [[f32; LANES]], value: impl Fn(usize) -> [f32; LANES]) {
            for (index, place) in out.iter_mut().enumerate() {
                *place = value(index);
            }
        }
        each_vector(out, #[inline(always)] |index| {
            $(let $name = Floats::load_array_ref($simd, &$name[index]);)*
            $body.to_array()
        });
    }};
}

pub(crate) use {map_lanes, vectorized};
