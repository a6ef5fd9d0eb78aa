//! f32 matrices on the host, with rows padded to whole SIMD vectors.

use std::sync::Arc;

use faer::MatRef;
use rayon::prelude::*;

use super::storage::Storage;
use crate::math::lanes::LANES;

/// Idle cores take bands of about this many floats of a larger matrix.
pub(super) const BAND_FLOATS: usize = 1 << 15;

/// A view of a batch of matrices, so that transposing and taking a corner cost nothing.
/// A matrix that is no batch has a `batch_stride` of 0, and serves every item of a batch.
pub struct Matrix {
    pub(super) buffer: Arc<Storage>,
    /// Where a view of some columns starts. Only products take one.
    start: usize,
    pub(super) batch: usize,
    pub rows: usize,
    pub columns: usize,
    row_stride: usize,
    column_stride: usize,
    pub(super) batch_stride: usize,
}

/// Some rows of one item, with their padding. The first is a multiple of 4.
pub(super) struct Band<'a> {
    pub item: usize,
    pub first_row: usize,
    pub values: &'a mut [f32],
    pub stride: usize,
}

impl<'a> Band<'a> {
    pub fn rows(self) -> impl Iterator<Item = (usize, &'a mut [f32])> {
        (self.first_row..).zip(self.values.chunks_exact_mut(self.stride))
    }
}

fn for_bands<S: Default>(
    item: usize,
    values: &mut [f32],
    stride: usize,
    scratch: &mut S,
    fill: &(impl Fn(&mut S, Band<'_>) + Sync),
) {
    if values.len() < 2 * BAND_FLOATS {
        return fill(scratch, Band { item, first_row: 0, values, stride });
    }
    let rows = BAND_FLOATS.div_ceil(stride).next_multiple_of(4);
    let bands = Vec::from_iter(values.chunks_mut(rows * stride).enumerate());
    each_shared(bands, &|(nth, values)| fill(&mut S::default(), Band { item, first_row: nth * rows, values, stride }));
}

/// Takes its work as `dyn`, so that rayon's machinery is compiled once.
fn each_shared<'a>(bands: Vec<(usize, &'a mut [f32])>, work: &(dyn Fn((usize, &'a mut [f32])) + Sync)) {
    bands.into_par_iter().for_each(work);
}

impl Matrix {
    /// A matrix whose items `fill` writes, given the item's number, its floats and their row stride. They start as zeros.
    pub(super) fn build(shape: [usize; 3], fill: impl FnMut(usize, &mut [f32], usize)) -> Self {
        Self::in_storage(Storage::zeros, shape, fill)
    }

    /// The same, where the floats start with no particular values.
    pub(super) fn overwrite(shape: [usize; 3], fill: impl FnMut(usize, &mut [f32], usize)) -> Self {
        Self::in_storage(Storage::blank, shape, fill)
    }

    /// As [`overwrite`](Self::overwrite), with `fill` given some scratch space and one band at a time.
    pub(super) fn in_bands<S: Default>(shape: [usize; 3], fill: impl Fn(&mut S, Band<'_>) + Sync) -> Self {
        let mut scratch = S::default();
        Self::overwrite(shape, |item, values, stride| for_bands(item, values, stride, &mut scratch, &fill))
    }

    /// A matrix whose rows `fill` writes, given their numbers.
    pub(super) fn by_rows(rows: usize, columns: usize, fill: impl Fn(usize, &mut [f32]) + Sync) -> Self {
        Self::in_bands([1, rows, columns], |(), band| band.rows().for_each(|(row, out)| fill(row, &mut out[..columns])))
    }

    /// Changes each row of a new matrix that is no view and no batch.
    pub(super) fn with_rows_changed(mut self, change: impl Fn(usize, &mut [f32]) + Sync) -> Self {
        let (values, columns) = (Arc::get_mut(&mut self.buffer).expect("nothing else has seen it"), self.columns);
        let of_band = |(): &mut (), band: Band<'_>| band.rows().for_each(|(row, out)| change(row, &mut out[..columns]));
        for_bands(0, values, self.row_stride, &mut (), &of_band);
        self
    }

    fn in_storage(
        storage: fn(usize) -> Storage,
        [batch, rows, columns]: [usize; 3],
        mut fill: impl FnMut(usize, &mut [f32], usize),
    ) -> Self {
        let row_stride = columns.next_multiple_of(LANES);
        let mut values = storage(batch * rows * row_stride);
        values
            .chunks_exact_mut(rows * row_stride)
            .enumerate()
            .for_each(|(item, values)| fill(item, values, row_stride));
        let batch_stride = if batch > 1 { rows * row_stride } else { 0 };
        Self { buffer: Arc::new(values), start: 0, batch, rows, columns, row_stride, column_stride: 1, batch_stride }
    }

    /// The rows of `above`, which this function made and which nothing else holds, and then those of `below`. With no `above`
    /// it makes room for `most` rows.
    pub(super) fn stacked(above: Option<Self>, below: &Self, most: usize) -> Self {
        let room = || Self { rows: 0, ..Self::overwrite([1, most, below.columns], |_, _, _| ()) };
        let mut all = above.unwrap_or_else(room);
        let values = Arc::get_mut(&mut all.buffer).expect("nothing else holds it");
        for row in 0..below.rows {
            values[(all.rows + row) * all.row_stride..][..all.columns].copy_from_slice(below.row(row));
        }
        Self { rows: all.rows + below.rows, ..all }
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

    /// Whether it can lend its [rows](Self::row).
    pub(super) fn has_whole_rows(&self) -> bool {
        self.column_stride == 1 && self.start == 0 && self.batch == 1
    }

    /// One row of a matrix that is no view and no batch.
    pub(super) fn row(&self, row: usize) -> &[f32] {
        assert_eq!(self.column_stride, 1, "a view has no rows to lend");
        &self.buffer[row * self.row_stride..][..self.columns]
    }

    /// Adds `scale` times each column's offset to a matrix that is no view.
    pub fn shifted(&self, offsets: &[f32], scale: f32) -> Self {
        Self::overwrite(self.shape(), |item, values, stride| {
            values.copy_from_slice(&self.buffer[item * self.batch_stride..][..values.len()]);
            for row in values.chunks_exact_mut(stride) {
                row.iter_mut().zip(offsets).for_each(|(value, offset)| *value += scale * offset);
            }
        })
    }

    pub(super) fn shape(&self) -> [usize; 3] {
        [self.batch, self.rows, self.columns]
    }

    pub fn corner(&self, rows: usize, columns: usize) -> Self {
        assert!(rows <= self.rows && columns <= self.columns, "a corner lies inside its matrix");
        Self { buffer: self.buffer.clone(), rows, columns, ..*self }
    }

    /// Some columns, as a view.
    pub(super) fn only_columns(&self, columns: std::ops::Range<usize>) -> Self {
        assert!(columns.end <= self.columns, "a view lies inside its matrix");
        let start = self.start + columns.start * self.column_stride;
        Self { buffer: self.buffer.clone(), start, columns: columns.len(), ..*self }
    }

    pub fn transposed(&self) -> Self {
        let (rows, columns, row_stride, column_stride) = (self.columns, self.rows, self.column_stride, self.row_stride);
        Self { buffer: self.buffer.clone(), rows, columns, row_stride, column_stride, ..*self }
    }

    pub fn item(&self, item: usize) -> MatRef<'_, f32> {
        let values = &self.buffer[self.start + item * self.batch_stride..];
        match self.column_stride {
            1 => MatRef::from_row_major_slice_with_stride(values, self.rows, self.columns, self.row_stride),
            stride => MatRef::from_column_major_slice_with_stride(values, self.rows, self.columns, stride),
        }
    }
}
