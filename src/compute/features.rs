//! Turns pre-activations into features: the twin of `shaders/features.wgsl`.

use super::matrix::{HostMatrix, Matrix, Shaders};
use super::source::{self, shader_struct};
use crate::backend::gpu::{Buffer, Shader};
use crate::error::Result;
use crate::math::elementary::horner;
use crate::math::lanes::{TILE, Tile, map_lanes, vectorized};
use crate::model::expr::Expr;
use crate::model::tiled::Evaluator;

shader_struct!(Params { items: u32, rows: u32, columns: u32, numbers: u32, noise_level: f32 });

pub enum FeatureMap<'a, B> {
    /// scale · φ(gain · z), with a gain and scale for each row. The last serves all further rows.
    Activation { expr: &'a Expr, scalings: &'a [[f32; 2]] },
    /// Σ monomialsₚ zᵖ + level · noise, with noise of the same shape.
    Polynomial { monomials: &'a [f32], level: f32, noise: &'a Matrix<B> },
}

pub(super) fn on_cpu(pre: &HostMatrix, map: &FeatureMap<'_, Vec<f32>>) -> HostMatrix {
    let (mut evaluator, mut raw) = (Evaluator::default(), Tile::default());
    HostMatrix::build(pre.shape(), |item, out, stride| {
        let values = &pre.buffer[item * pre.batch_stride..];
        match *map {
            FeatureMap::Polynomial { monomials, level, noise } => {
                let noise = &noise.buffer[item * noise.batch_stride..];
                vectorized!(simd => map_lanes!(simd, out, |z in values, noise in noise| noise.mul_add(level, horner(z, monomials))));
            }
            FeatureMap::Activation { expr, scalings } => {
                for (row, (out, values)) in out.chunks_exact_mut(stride).zip(values.chunks_exact(stride)).enumerate() {
                    let [gain, scale] = scalings[row.min(scalings.len() - 1)];
                    for (out, values) in out.chunks_mut(TILE).zip(values.chunks(TILE)) {
                        evaluator.apply(expr, gain, values, &mut raw[..out.len()]);
                        vectorized!(simd => map_lanes!(simd, out, |value in raw| value * scale));
                    }
                }
            }
        }
    })
}

/// The shader for an activation, or with none for polynomials.
pub(super) fn shader(expr: Option<&Expr>) -> Shader {
    let constants = source::constants(&[("POLYNOMIAL", expr.is_none().into())]);
    let shared = [source::functions(), source::item_numbering(), constants, expr.unwrap_or(&Expr::X).wgsl("phi")];
    Shader { source: shared.concat() + include_str!("../../shaders/features.wgsl"), inputs: 3, outputs: 2 }
}

pub(super) fn on_gpu(ops: &Shaders<'_>, pre: &Matrix<Buffer>, map: &FeatureMap<'_, Buffer>) -> Result<Matrix<Buffer>> {
    let (expr, numbers, noise_level, noise) = match *map {
        FeatureMap::Activation { expr, scalings } => (Some(expr), scalings.as_flattened(), 0.0, pre),
        FeatureMap::Polynomial { monomials, level, noise } => (None, monomials, level, noise),
    };
    assert_eq!(noise.shape(), pre.shape(), "the shader reads one noise value for each entry");
    let (out, items) = (ops.blank(pre.shape())?, pre.shape().iter().product());
    let (rows, columns) = (pre.rows as u32, pre.columns as u32);
    let params = Params { items: items as u32, rows, columns, numbers: numbers.len() as u32, noise_level };
    let buffers = [&*pre.buffer, &ops.gpu.upload(numbers)?, &*noise.buffer, &*out.buffer, &ops.ledger];
    ops.gpu.dispatch(&shader(expr), &params, &buffers, source::item_grid(items))?;
    ops.expect_work(usize::div_ceil(items, source::ITEM_GROUP));
    Ok(out)
}
