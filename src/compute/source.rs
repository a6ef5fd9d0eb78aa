//! Assembles a shader by concatenation: constants from Rust, the shared functions, then its body.

use std::fmt::Write;

use crate::backend::gpu::Work;
use crate::math::elementary::POLYNOMIALS;
use crate::model::expr::{Expr, wgsl_float};
use crate::rng::counter::{EXTRA_BITS, STRATUM_SHIFT};
use crate::rng::draws::{Precision, Recipe, WeightLaw};
use crate::rng::philox::{KEY_STEPS, MULTIPLIERS};
use crate::rng::words::REFINE_BELOW;

/// Invocations in a workgroup of the shaders that do one item an invocation.
pub const ITEM_GROUP: usize = 256;
/// Reading or writing four floats takes about as long as this many multiply-adds.
pub const QUAD_WORK: f64 = 64.0;

/// The text of a file in `shaders/`.
macro_rules! shader {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $name, ".wgsl"))
    };
}

pub(super) use shader;

/// Whose logarithm, sine and cosine make the normals.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Functions {
    Own,
    BuiltIn,
}

pub fn constants(values: &[(&str, u64)]) -> String {
    values.iter().map(|(name, value)| format!("const {name} = {value}u;\n")).collect()
}

pub fn float_constants(values: &[(&str, f32)]) -> String {
    values.iter().map(|&(name, value)| format!("const {name} = {};\n", wgsl_float(value))).collect()
}

/// The elementary and the named functions.
pub fn functions() -> String {
    let mut source = String::new();
    for (name, coefficients) in POLYNOMIALS {
        let terms = coefficients.iter().rev().map(|&coefficient| wgsl_float(coefficient));
        let horner = terms.reduce(|sum, coefficient| format!("fma({sum}, x, {coefficient})")).unwrap_or_default();
        let _ = writeln!(source, "fn poly_{name}(x: f32) -> f32 {{ return {horner}; }}");
    }
    source + shader!("elementary") + shader!("functions")
}

/// The functions, the generator, and the draws of one recipe.
pub fn draws(recipe: &Recipe, int64: bool, functions: Functions) -> String {
    let numbers = constants(&[
        ("BUILT_INS", (functions == Functions::BuiltIn).into()),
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
    let multiply = if int64 { shader!("multiply_int64") } else { shader!("multiply_portable") };
    [
        &numbers,
        &pair("MULTIPLIERS", MULTIPLIERS),
        &pair("KEY_STEPS", KEY_STEPS),
        &format!("const WEIGHT_SCALE = {};\n", wgsl_float(recipe.scale)),
        &self::functions(),
        multiply,
        shader!("philox"),
        shader!("draws"),
    ]
    .concat()
}

/// Sets the workgroup's size, and defines `item`, which numbers all the invocations.
pub fn workgroup(size: usize) -> String {
    constants(&[("WORKGROUP", size as u64)])
        + "fn item(group: vec3u, local: u32) -> u32 { return group_number(group) * WORKGROUP + local; }\n"
}

/// The same, for a shader that works on stacks of matrices.
pub fn stacks(size: usize) -> String {
    workgroup(size) + shader!("stack")
}

/// The functions, with an activation as `phi_of_four`.
pub fn activation(expr: &Expr) -> String {
    functions()
        + &expr.wgsl("phi")
        + "fn phi_of_four(x: vec4f) -> vec4f { return vec4f(phi(x.x), phi(x.y), phi(x.z), phi(x.w)); }\n"
}

/// One invocation for each item, in workgroups of [`ITEM_GROUP`].
pub fn items(count: usize, work_each: f64) -> Work {
    Work { groups: count.div_ceil(ITEM_GROUP), each: ITEM_GROUP as f64 * work_each }
}

/// A struct that a shader declares under the same names.
macro_rules! shader_struct {
    ($name:ident { $($field:ident: $kind:ty),+ $(,)? }) => {
        #[repr(C)]
        #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
        pub struct $name { $($field: $kind),+ }

        #[cfg(test)]
        impl $name {
            pub(in crate::compute) const OFFSETS: &[(&str, usize)] = &[$((stringify!($field), std::mem::offset_of!($name, $field))),+];
        }
    };
}

pub(super) use shader_struct;
