//! f32 matrices on the host, with rows padded to whole SIMD vectors.

use std::sync::Arc;

use faer::MatRef;

use crate::math::lanes::LANES;

/// A view of a batch of matrices, so that transposing and taking a corner cost nothing.
/// A matrix that is no batch has a `batch_stride` of 0, and serves every item of a batch.
pub struct Matrix {
    pub(super) buffer: Arc<Vec<f32>>,
    pub(super) batch: usize,
    pub rows: usize,
    pub columns: usize,
    row_stride: usize,
    column_stride: usize,
    pub(super) batch_stride: usize,
}

impl Matrix {
    /// A matrix whose items `fill` writes, given the item's number, its floats and their row stride.
    pub(super) fn build([batch, rows, columns]: [usize; 3], mut fill: impl FnMut(usize, &mut [f32], usize)) -> Self {
        let row_stride = columns.next_multiple_of(LANES);
        let mut values = vec![0.0; batch * rows * row_stride];
        values
            .chunks_exact_mut(rows * row_stride)
            .enumerate()
            .for_each(|(item, values)| fill(item, values, row_stride));
        let batch_stride = if batch > 1 { rows * row_stride } else { 0 };
        Self { buffer: Arc::new(values), batch, rows, columns, row_stride, column_stride: 1, batch_stride }
    }

    /// A matrix from values in row order.
    pub fn from_rows(values: &[f32], columns: usize) -> Self {
        Self::build([1, values.len() / columns, columns], |_, out, stride| {
            let rows = out.chunks_exact_mut(stride).zip(values.chunks_exact(columns));
            rows.for_each(|(out, row)| out[..columns].copy_from_slice(row));
        })
    }

    /// In row order, one item of the batch after another.
    pub fn values(&self) -> Vec<f32> {
        let mut values = Vec::with_capacity(self.shape().iter().product());
        for (item, row) in (0..self.batch).flat_map(|item| (0..self.rows).map(move |row| (item, row))) {
            let from_row = &self.buffer[item * self.batch_stride + row * self.row_stride..];
            match self.column_stride {
                1 => values.extend_from_slice(&from_row[..self.columns]),
                stride => values.extend(from_row.iter().step_by(stride).take(self.columns)),
            }
        }
        values
    }

    /// One row of a matrix that is no view and no batch.
    pub(super) fn row(&self, row: usize) -> &[f32] {
        assert_eq!(self.column_stride, 1, "a view has no rows to lend");
        &self.buffer[row * self.row_stride..][..self.columns]
    }

    /// Adds `scale` times each column's offset to a matrix that is no view.
    pub fn shifted(&self, offsets: &[f32], scale: f32) -> Self {
        let mut values = self.buffer.to_vec();
        for row in values.chunks_exact_mut(self.row_stride) {
            row.iter_mut().zip(offsets).for_each(|(value, offset)| *value += scale * offset);
        }
        Self { buffer: Arc::new(values), ..*self }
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

    pub fn item(&self, item: usize) -> MatRef<'_, f32> {
        let values = &self.buffer[item * self.batch_stride..];
        match self.column_stride {
            1 => MatRef::from_row_major_slice_with_stride(values, self.rows, self.columns, self.row_stride),
            stride => MatRef::from_column_major_slice_with_stride(values, self.rows, self.columns, stride),
        }
    }
}
