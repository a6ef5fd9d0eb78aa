//! Batches of f32 matrices that stay on their device. `width` and `ridge` are written once over
//! [`MatrixOps`], and so share their shaders.

use std::cell::Cell;
use std::sync::Arc;

use faer::MatRef;

use super::draw::{self, Draw};
use super::features::{self, FeatureMap};
use super::product;
use crate::backend::gpu::{Buffer, Gpu};
use crate::error::Result;
use crate::math::lanes::LANES;

/// A view of a buffer, so that transposing and taking a corner cost nothing.
/// A matrix that is no batch has a `batch_stride` of 0, and serves every item of a batch.
pub struct Matrix<B> {
    pub(super) buffer: Arc<B>,
    pub(super) batch: usize,
    pub rows: usize,
    pub columns: usize,
    pub(super) row_stride: usize,
    pub(super) column_stride: usize,
    pub(super) batch_stride: usize,
}

impl<B> Matrix<B> {
    pub(super) fn dense(buffer: B, [batch, rows, columns]: [usize; 3], row_stride: usize) -> Self {
        let batch_stride = if batch > 1 { rows * row_stride } else { 0 };
        Self { buffer: Arc::new(buffer), batch, rows, columns, row_stride, column_stride: 1, batch_stride }
    }

    pub(super) fn shape(&self) -> [usize; 3] {
        [self.batch, self.rows, self.columns]
    }

    pub fn corner(&self, rows: usize, columns: usize) -> Self {
        assert!(rows <= self.rows && columns <= self.columns, "a corner lies inside its matrix");
        Self { buffer: self.buffer.clone(), rows, columns, ..*self }
    }

    pub fn transposed(&self) -> Self {
        let (rows, columns, row_stride, column_stride) = (self.columns, self.rows, self.column_stride, self.row_stride);
        Self { buffer: self.buffer.clone(), rows, columns, row_stride, column_stride, ..*self }
    }
}

pub trait MatrixOps {
    type Buffer;
    /// How many floats a batch should hold: enough to fill a GPU, or few enough to stay in cache.
    const BATCH_FLOATS: usize;
    /// The most terms in a sum that stays in f32. A GPU takes more, since the host waits for each.
    const LONGEST_SUM: usize;

    /// A matrix from values in row order.
    fn upload(&self, values: &[f32], columns: usize) -> Result<Matrix<Self::Buffer>>;
    /// The values of a matrix that is no view, in row order, one item of the batch after another.
    fn download(&self, matrix: &Matrix<Self::Buffer>) -> Result<Vec<f32>>;
    fn draw(&self, draw: &Draw<'_>) -> Result<Matrix<Self::Buffer>>;
    /// Maps each entry of a matrix that is no view.
    fn features(
        &self,
        matrix: &Matrix<Self::Buffer>,
        map: &FeatureMap<'_, Self::Buffer>,
    ) -> Result<Matrix<Self::Buffer>>;
    fn product(&self, a: &Matrix<Self::Buffer>, b: &Matrix<Self::Buffer>) -> Result<Matrix<Self::Buffer>>;
    /// A Aᵀ, of which only the lower triangle is to be read.
    fn gram(&self, a: &Matrix<Self::Buffer>) -> Result<Matrix<Self::Buffer>>;
}

/// The SIMD side. Rows are padded to whole vectors.
pub struct Host;

pub type HostMatrix = Matrix<Vec<f32>>;

impl HostMatrix {
    /// A matrix whose items `fill` writes, given the item's number, its floats and their row stride.
    pub(super) fn build(shape: [usize; 3], mut fill: impl FnMut(usize, &mut [f32], usize)) -> Self {
        let stride = shape[2].next_multiple_of(LANES);
        let mut values = vec![0.0; shape[0] * shape[1] * stride];
        values.chunks_exact_mut(shape[1] * stride).enumerate().for_each(|(item, values)| fill(item, values, stride));
        Self::dense(values, shape, stride)
    }

    pub(super) fn item(&self, item: usize) -> MatRef<'_, f32> {
        let values = &self.buffer[item * self.batch_stride..];
        match self.column_stride {
            1 => MatRef::from_row_major_slice_with_stride(values, self.rows, self.columns, self.row_stride),
            stride => MatRef::from_column_major_slice_with_stride(values, self.rows, self.columns, stride),
        }
    }
}

impl MatrixOps for Host {
    type Buffer = Vec<f32>;
    const BATCH_FLOATS: usize = 1 << 14;
    const LONGEST_SUM: usize = 1 << 10;

    fn upload(&self, values: &[f32], columns: usize) -> Result<HostMatrix> {
        Ok(HostMatrix::build([1, values.len() / columns, columns], |_, out, stride| {
            out.chunks_exact_mut(stride)
                .zip(values.chunks_exact(columns))
                .for_each(|(out, row)| out[..columns].copy_from_slice(row));
        }))
    }

    fn download(&self, matrix: &HostMatrix) -> Result<Vec<f32>> {
        let mut values = Vec::with_capacity(matrix.shape().iter().product());
        matrix.buffer.chunks_exact(matrix.row_stride).for_each(|row| values.extend_from_slice(&row[..matrix.columns]));
        Ok(values)
    }

    fn draw(&self, draw: &Draw<'_>) -> Result<HostMatrix> {
        Ok(draw::on_cpu(draw))
    }

    fn features(&self, matrix: &HostMatrix, map: &FeatureMap<'_, Vec<f32>>) -> Result<HostMatrix> {
        Ok(features::on_cpu(matrix, map))
    }

    fn product(&self, a: &HostMatrix, b: &HostMatrix) -> Result<HostMatrix> {
        Ok(product::on_cpu(a, b))
    }

    fn gram(&self, a: &HostMatrix) -> Result<HostMatrix> {
        Ok(product::gram_on_cpu(a))
    }
}

/// The GPU side, for one thread. Every shader counts its work in the ledger, and each download
/// checks the total.
pub struct Shaders<'a> {
    pub(super) gpu: &'a Gpu,
    pub(super) ledger: Buffer,
    expected: Cell<u32>,
}

impl<'a> Shaders<'a> {
    pub fn new(gpu: &'a Gpu) -> Result<Self> {
        Ok(Self { gpu, ledger: gpu.zeros(1)?, expected: Cell::new(0) })
    }

    pub(super) fn expect_work(&self, pieces: usize) {
        self.expected.set(self.expected.get().wrapping_add(pieces as u32));
    }

    pub(super) fn blank(&self, shape: [usize; 3]) -> Result<Matrix<Buffer>> {
        Ok(Matrix::dense(self.gpu.zeros(shape.iter().product())?, shape, shape[2]))
    }
}

impl MatrixOps for Shaders<'_> {
    type Buffer = Buffer;
    const BATCH_FLOATS: usize = 1 << 23;
    const LONGEST_SUM: usize = 1 << 14;

    fn upload(&self, values: &[f32], columns: usize) -> Result<Matrix<Buffer>> {
        Ok(Matrix::dense(self.gpu.upload(values)?, [1, values.len() / columns, columns], columns))
    }

    fn download(&self, matrix: &Matrix<Buffer>) -> Result<Vec<f32>> {
        let (values, ledger) = (self.gpu.fetch(&matrix.buffer)?, self.gpu.fetch(&self.ledger)?);
        self.gpu.check_count(self.gpu.wait::<u32>(ledger)?[0].into(), self.expected.get().into())?;
        let mut values = self.gpu.wait(values)?;
        values.truncate(matrix.shape().iter().product());
        Ok(values)
    }

    fn draw(&self, draw: &Draw<'_>) -> Result<Matrix<Buffer>> {
        draw::on_gpu(self, draw)
    }

    fn features(&self, matrix: &Matrix<Buffer>, map: &FeatureMap<'_, Buffer>) -> Result<Matrix<Buffer>> {
        features::on_gpu(self, matrix, map)
    }

    fn product(&self, a: &Matrix<Buffer>, b: &Matrix<Buffer>) -> Result<Matrix<Buffer>> {
        product::on_gpu(self, a, b, false)
    }

    fn gram(&self, a: &Matrix<Buffer>) -> Result<Matrix<Buffer>> {
        product::on_gpu(self, a, &a.transposed(), true)
    }
}

/// Runs the body with `$ops` bound to the device's [`MatrixOps`].
macro_rules! with_matrix_ops {
    ($device:expr, $ops:ident => $body:expr) => {
        match $device.gpu {
            Some(gpu) => $crate::compute::matrix::Shaders::new(gpu).and_then(|$ops| $body),
            None => {
                let $ops = $crate::compute::matrix::Host;
                $body
            }
        }
    };
}

pub(crate) use with_matrix_ops;
