//! Assembles a shader by concatenation: constants from Rust, the shared functions, then its body.

use std::fmt::Write;

use crate::math::elementary::POLYNOMIALS;
use crate::model::expr::wgsl_float;
use crate::rng::counter::{EXTRA_BITS, STRATUM_SHIFT};
use crate::rng::draws::{Precision, REFINE_BELOW, Recipe, WeightLaw};
use crate::rng::philox::{KEY_STEPS, MULTIPLIERS};

/// Invocations in a workgroup of the shaders that do one item an invocation.
pub const ITEM_GROUP: usize = 256;
const GRID_WIDTH: usize = 1 << 15;

pub fn constants(values: &[(&str, u64)]) -> String {
    values.iter().map(|(name, value)| format!("const {name} = {value}u;\n")).collect()
}

/// The elementary and the named functions.
pub fn functions() -> String {
    let mut source = String::new();
    for (name, coefficients) in POLYNOMIALS {
        let terms = coefficients.iter().rev().map(|&coefficient| wgsl_float(coefficient));
        let horner = terms.reduce(|sum, coefficient| format!("fma({sum}, x, {coefficient})")).unwrap_or_default();
        let _ = writeln!(source, "fn poly_{name}(x: f32) -> f32 {{ return {horner}; }}");
    }
    source + include_str!("../../shaders/elementary.wgsl") + include_str!("../../shaders/functions.wgsl")
}

/// The functions, the generator, and the draws of one recipe.
pub fn draws(recipe: &Recipe, int64: bool) -> String {
    let numbers = constants(&[
        ("LAW", recipe.law as u64),
        ("GAUSSIAN", WeightLaw::Gaussian as u64),
        ("UNIFORM", WeightLaw::Uniform as u64),
        ("LAPLACE", WeightLaw::Laplace as u64),
        ("PRECISION", recipe.precision as u64),
        ("F32", Precision::F32 as u64),
        ("F16", Precision::F16 as u64),
        ("REFINE_BELOW", REFINE_BELOW.into()),
        ("EXTRA_BITS", EXTRA_BITS.into()),
        ("STRATUM_SHIFT", STRATUM_SHIFT.into()),
    ]);
    let pair = |name: &str, [first, second]: [u32; 2]| format!("const {name} = vec2u({first}u, {second}u);\n");
    let multiply = if int64 {
        include_str!("../../shaders/multiply_int64.wgsl")
    } else {
        include_str!("../../shaders/multiply_portable.wgsl")
    };
    [
        &numbers,
        &pair("MULTIPLIERS", MULTIPLIERS),
        &pair("KEY_STEPS", KEY_STEPS),
        &format!("const WEIGHT_SCALE = {};\n", wgsl_float(recipe.scale)),
        &functions(),
        multiply,
        include_str!("../../shaders/philox.wgsl"),
        include_str!("../../shaders/draws.wgsl"),
    ]
    .concat()
}

/// Defines `item`, which numbers the invocations of an [`item_grid`].
pub fn item_numbering() -> String {
    let row = GRID_WIDTH * ITEM_GROUP;
    format!("const ITEM_GROUP = {ITEM_GROUP}u;\nfn item(id: vec3u) -> u32 {{ return id.y * {row}u + id.x; }}\n")
}

/// Workgroups for one invocation an item, in rows short enough for any device.
pub fn item_grid(items: usize) -> [u32; 3] {
    let groups = items.div_ceil(ITEM_GROUP);
    [groups.min(GRID_WIDTH) as u32, groups.div_ceil(GRID_WIDTH) as u32, 1]
}

/// A struct of 32-bit fields that a shader declares under the same names.
macro_rules! shader_struct {
    ($name:ident { $($field:ident: $kind:ty),+ $(,)? }) => {
        #[repr(C)]
        #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
        pub(in crate::compute) struct $name { $($field: $kind),+ }

        #[cfg(test)]
        impl $name {
            pub(in crate::compute) const OFFSETS: &[(&str, usize)] = &[$((stringify!($field), std::mem::offset_of!($name, $field))),+];
        }
    };
}

pub(super) use shader_struct;
