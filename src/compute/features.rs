//! Turns pre-activations into features: the twin of `shaders/features.wgsl`.

use std::sync::LazyLock;

use super::matrix::{Band, Matrix};
use super::source::{self, ITEM_GROUP, shader, shader_struct};
use super::stack::{Stack, View};
use crate::backend::gpu::{Recorder, Shader};
use crate::error::Result;
use crate::math::elementary::horner;
use crate::math::lanes::{TILE, Tile, map_lanes, vectorized};
use crate::model::expr::Expr;
use crate::model::tiled::Evaluator;

/// A polynomial among a shader's parameters.
pub(super) type Coefficients = [f32; 12];

shader_struct!(Params {
    pre: View,
    extra: View,
    out: View,
    monomials: Coefficients,
    orders: u32,
    noise_level: f32,
    scaled: u32,
    rows: u32,
    columns: u32,
    transposed: u32,
});

pub enum FeatureMap<'a> {
    /// scale · φ(gain · z), with a gain and scale for each row. The last serves all further rows.
    Activation { expr: &'a Expr, scalings: &'a [[f32; 2]] },
    /// Σ monomialsₚ zᵖ + level · noise, with noise of the same shape.
    Polynomial { monomials: &'a [f32], level: f32, noise: &'a Matrix },
}

impl Matrix {
    /// Maps each entry of a matrix that is no view.
    pub fn features(&self, map: &FeatureMap<'_>) -> Self {
        Self::in_bands(self.shape(), |(evaluator, raw): &mut (Evaluator, Tile<f32>), band| {
            let Band { item, first_row, values: out, stride } = band;
            let values = &self.buffer[item * self.batch_stride + first_row * stride..];
            match *map {
                FeatureMap::Polynomial { monomials, level, noise } => {
                    let noise = &noise.buffer[item * noise.batch_stride + first_row * stride..];
                    vectorized!(simd => map_lanes!(simd, out, |z in values, noise in noise| noise.mul_add(level, horner(z, monomials))));
                }
                FeatureMap::Activation { expr, scalings } => {
                    for (row, (out, values)) in
                        out.chunks_exact_mut(stride).zip(values.chunks_exact(stride)).enumerate()
                    {
                        let [gain, scale] = scalings[(first_row + row).min(scalings.len() - 1)];
                        for (out, values) in out.chunks_mut(TILE).zip(values.chunks(TILE)) {
                            evaluator.apply(expr, gain, values, &mut raw[..out.len()]);
                            vectorized!(simd => map_lanes!(simd, out, |value in raw| value * scale));
                        }
                    }
                }
            }
        })
    }
}

/// The shader for an activation, or with none for polynomials.
pub fn shader(expr: Option<&Expr>) -> Shader {
    let constants = source::constants(&[("POLYNOMIAL", expr.is_none().into())]);
    let shared = source::stacks(ITEM_GROUP) + &constants + &source::activation(expr.unwrap_or(&Expr::X));
    Shader::new(&[&shared, shader!("block"), shader!("features")], 2, 1)
}

pub(super) fn coefficients(values: &[f64]) -> Coefficients {
    let mut narrowed = Coefficients::default();
    narrowed[..values.len()].iter_mut().zip(values).for_each(|(narrow, &value)| *narrow = value as f32);
    narrowed
}

/// A feature map on a GPU.
pub enum DeviceMap<'a> {
    /// φ(z), or scale · φ(gain · z) given a row of each column's gain and a row of its scale.
    Activation { shader: &'a Shader, scalings: Option<&'a Stack> },
    /// Σ monomialsₚ zᵖ, plus a multiple of noise of the same shape.
    Polynomial { monomials: Vec<f64>, noise: Option<(f64, &'a Stack)> },
}

impl DeviceMap<'_> {
    /// With `transposed`, `out` gets the features' transpose.
    pub fn record_into(&self, recorder: &mut Recorder<'_>, pre: &Stack, out: &Stack, transposed: bool) -> Result<()> {
        static POLYNOMIAL: LazyLock<Shader> = LazyLock::new(|| shader(None));
        let [count, rows, columns] = [out.count, pre.rows, pre.columns];
        let (shader, monomials, noise_level, extra, extra_rows) = match *self {
            Self::Activation { shader, scalings } => (shader, &[][..], 0.0, scalings, 2),
            Self::Polynomial { ref monomials, noise } => (
                &*POLYNOMIAL,
                &monomials[..],
                noise.map_or(0.0, |(level, _)| level),
                noise.map(|(_, noise)| noise),
                rows,
            ),
        };
        let shape = if transposed { [count, columns, rows] } else { [count, rows, columns] };
        let extra_fits = extra.is_none_or(|extra| [extra.rows, extra.columns] == [extra_rows, columns]);
        assert!(out.shape() == shape && extra_fits, "the shader trusts these shapes");
        let (scaled, extra) = (extra.is_some().into(), extra.unwrap_or(pre));
        let params = Params {
            pre: pre.view(),
            extra: extra.view(),
            out: out.view(),
            monomials: coefficients(monomials),
            orders: monomials.len() as u32,
            noise_level: noise_level as f32,
            scaled,
            rows: rows as u32,
            columns: columns as u32,
            transposed: transposed.into(),
        };
        let work = source::items(count * rows.div_ceil(4) * columns.div_ceil(4), 12.0 * source::QUAD_WORK);
        recorder.dispatch(shader, &params, &[&pre.buffer, &extra.buffer, &out.buffer], work)
    }
}

/// Each matrix's transpose.
pub fn transpose(recorder: &mut Recorder<'_>, stack: &Stack) -> Result<Stack> {
    let out = Stack::blank(recorder, [stack.count, stack.columns, stack.rows])?;
    transpose_into(recorder, stack, &out).map(|()| out)
}

pub(super) fn transpose_into(recorder: &mut Recorder<'_>, stack: &Stack, out: &Stack) -> Result<()> {
    DeviceMap::Polynomial { monomials: vec![0.0, 1.0], noise: None }.record_into(recorder, stack, out, true)
}
