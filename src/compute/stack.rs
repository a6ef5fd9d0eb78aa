//! Stacks of f32 matrices that stay on a GPU: the host's side of `shaders/stack.wgsl`.

use std::ops::Range;

use rayon::prelude::*;

use super::source::shader_struct;
use crate::backend::gpu::{Buffer, Gpu, Readings, Recorder, Ticket};
use crate::error::Result;

shader_struct!(View { offset: u32, row_stride: u32, matrix_stride: u32, count: u32 });

/// Matrices, rows and columns.
pub type Shape = [usize; 3];

/// A view of a buffer, so that taking a part costs nothing. Where a shader works on more matrices
/// than a stack has, it uses the stack over again: one matrix serves all.
#[derive(Clone)]
pub struct Stack {
    pub(super) buffer: Buffer,
    pub count: usize,
    pub rows: usize,
    pub columns: usize,
    /// These three are in quads of four floats, to which rows are padded.
    offset: usize,
    row_stride: usize,
    matrix_stride: usize,
}

/// The bytes of one matrix.
pub fn bytes(rows: usize, columns: usize) -> f64 {
    16.0 * rows as f64 * columns.div_ceil(4) as f64
}

fn floats([count, rows, columns]: Shape) -> usize {
    count * rows * columns.next_multiple_of(4)
}

fn padded(shape @ [_, rows, columns]: Shape, entry: impl Fn(usize, usize, usize) -> f32 + Sync) -> Vec<f32> {
    const FLOATS_FOR_A_THREAD: usize = 1 << 17;
    let (mut values, stride) = (vec![0.0; floats(shape)], columns.next_multiple_of(4));
    let all_rows = values.par_chunks_mut(stride).enumerate().with_min_len(FLOATS_FOR_A_THREAD.div_ceil(stride));
    all_rows.for_each(|(at, values)| {
        let (nth, row) = (at / rows, at % rows);
        values[..columns].iter_mut().enumerate().for_each(|(column, value)| *value = entry(nth, row, column));
    });
    values
}

impl Stack {
    fn whole(buffer: Buffer, [count, rows, columns]: Shape) -> Self {
        let row_stride = columns.div_ceil(4);
        Self { buffer, count, rows, columns, offset: 0, row_stride, matrix_stride: rows * row_stride }
    }

    /// With no particular values.
    pub fn blank(recorder: &mut Recorder<'_>, shape: Shape) -> Result<Self> {
        Ok(Self::whole(recorder.scratch(floats(shape))?, shape))
    }

    /// For this batch, from each entry's matrix, row and column.
    pub fn upload(
        recorder: &mut Recorder<'_>,
        shape: Shape,
        entry: impl Fn(usize, usize, usize) -> f32 + Sync,
    ) -> Result<Self> {
        Ok(Self::whole(recorder.upload(&padded(shape, entry))?, shape))
    }

    /// One matrix for a whole job, from each entry's row and column.
    pub fn constant(
        gpu: &Gpu,
        rows: usize,
        columns: usize,
        entry: impl Fn(usize, usize) -> f32 + Sync,
    ) -> Result<Self> {
        let shape = [1, rows, columns];
        Ok(Self::whole(gpu.constant(&padded(shape, |_, row, column| entry(row, column)))?, shape))
    }

    pub fn zeros(recorder: &mut Recorder<'_>, shape: Shape) -> Result<Self> {
        Ok(Self::whole(recorder.zeros(floats(shape))?, shape))
    }

    pub fn shape(&self) -> Shape {
        [self.count, self.rows, self.columns]
    }

    /// The same rows and columns of each matrix. The columns start on a quad.
    pub fn part(&self, rows: Range<usize>, columns: Range<usize>) -> Self {
        let inside = rows.end <= self.rows && columns.end <= self.columns;
        assert!(inside && columns.start.is_multiple_of(4), "shaders trust that a part lies inside its stack");
        let offset = self.offset + rows.start * self.row_stride + columns.start / 4;
        Self { buffer: self.buffer.clone(), rows: rows.len(), columns: columns.len(), offset, ..*self }
    }

    /// The leading rows of each matrix that it is a part of.
    pub(super) fn with_rows(&self, rows: usize) -> Self {
        assert!(self.offset + rows * self.row_stride <= self.matrix_stride, "shaders trust a stack's shape");
        Self { buffer: self.buffer.clone(), rows, ..*self }
    }

    /// Itself if it has the other's rows, and else its one row for each of them.
    pub(super) fn repeated_for(&self, other: &Self) -> Self {
        assert!([1, other.rows].contains(&self.rows) && self.columns == other.columns, "shaders trust these shapes");
        if self.rows == other.rows { self.clone() } else { self.repeated(other.rows) }
    }

    /// Its first row, this many times.
    pub(super) fn repeated(&self, rows: usize) -> Self {
        Self { buffer: self.buffer.clone(), rows, row_stride: 0, ..*self }
    }

    /// Whether no gaps lie between its rows or its matrices.
    pub(super) fn is_packed(&self) -> bool {
        self.row_stride == self.columns.div_ceil(4) && self.matrix_stride == self.rows * self.row_stride
    }

    /// The same packed values, cut into other matrices.
    pub(super) fn reshaped(&self, shape: Shape) -> Self {
        assert!(self.is_packed() && floats(shape) == floats(self.shape()), "shaders trust a stack's shape");
        Self { offset: self.offset, ..Self::whole(self.buffer.clone(), shape) }
    }

    /// Each run of `group` packed matrices as one, in which each of them is a row, with its padding.
    pub(super) fn as_rows(&self, group: usize) -> Self {
        self.reshaped([self.count / group, group, floats([1, self.rows, self.columns])])
    }

    pub fn corner(&self, rows: usize, columns: usize) -> Self {
        self.part(0..rows, 0..columns)
    }

    pub fn matrices(&self, which: Range<usize>) -> Self {
        assert!(which.end <= self.count, "shaders trust that a part lies inside its stack");
        let offset = self.offset + which.start * self.matrix_stride;
        Self { buffer: self.buffer.clone(), count: which.len(), offset, ..*self }
    }

    pub(super) fn view(&self) -> View {
        let [offset, row_stride, matrix_stride, count] =
            [self.offset, self.row_stride, self.matrix_stride, self.count].map(|quads| quads as u32);
        View { offset, row_stride, matrix_stride, count }
    }

    /// Where an entry is in the buffer, in floats.
    pub(super) fn place(&self, nth: usize, row: usize, column: usize) -> usize {
        4 * (self.offset + nth * self.matrix_stride + row * self.row_stride) + column
    }

    /// Brings the matrices back, as they are after all that has been recorded.
    pub fn fetch(&self, recorder: &mut Recorder<'_>) -> Result<Fetched> {
        let ticket = recorder.fetch(&self.buffer, self.place(self.count - 1, self.rows - 1, self.columns))?;
        Ok(Fetched { ticket, view: self.view() })
    }
}

/// A stack on its way back to the host.
pub struct Fetched {
    ticket: Ticket,
    view: View,
}

impl Fetched {
    pub fn entry(&self, readings: &Readings, nth: usize, row: usize, column: usize) -> f64 {
        let View { offset, row_stride, matrix_stride, count } = self.view;
        let quad = offset as usize + nth % count as usize * matrix_stride as usize + row * row_stride as usize;
        readings.get::<f32>(&self.ticket)[4 * quad + column].into()
    }
}
