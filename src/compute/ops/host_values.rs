//! A matrix's values on the host, in f32 or in f64. Its heads stand side by side there, as further columns.

use std::cell::OnceCell;

use faer::{Mat, MatRef};

use super::constants::clamped_to_f32;
use super::interface::Matrix;
use crate::compute::matrix::Matrix as Panel;

/// In the form that it was made in, and in the other once that is needed.
#[derive(Default)]
struct Values {
    is_f32: bool,
    /// Transposed, so that neurons lie along a vector.
    in_f32: OnceCell<Panel>,
    in_f64: OnceCell<Mat<f64>>,
}

pub(super) fn from_f32(panel: Panel) -> Matrix {
    Matrix::new(panel.columns, panel.rows, Values { is_f32: true, in_f32: panel.into(), ..Values::default() })
}

pub(super) fn from_f64(matrix: Mat<f64>) -> Matrix {
    Matrix::new(matrix.nrows(), matrix.ncols(), Values { in_f64: matrix.into(), ..Values::default() })
}

/// For a new matrix whose columns are those of this many heads.
pub(super) fn in_heads(mut matrix: Matrix, heads: usize) -> Matrix {
    (matrix.heads, matrix.columns) = (heads, matrix.columns / heads);
    matrix
}

pub(super) fn all_columns(matrix: &Matrix) -> usize {
    matrix.columns * matrix.heads
}

pub(super) fn is_f32(matrix: &Matrix) -> bool {
    matrix.values::<Values>().is_f32
}

pub(super) fn as_f32(matrix: &Matrix) -> &Panel {
    matrix.values::<Values>().in_f32.get_or_init(|| {
        let values = as_f64(matrix);
        Panel::by_rows(values.ncols(), values.nrows(), |column, out| {
            out.iter_mut().zip(values.col(column).iter()).for_each(|(out, &value)| *out = clamped_to_f32(value));
        })
    })
}

pub fn as_f64(matrix: &Matrix) -> MatRef<'_, f64> {
    let values = matrix.values::<Values>();
    let converted = || {
        let panel = values.in_f32.get().expect("a matrix has one of its forms").item(0);
        Mat::from_fn(panel.ncols(), panel.nrows(), |row, column| panel[(column, row)].into())
    };
    values.in_f64.get_or_init(converted).as_ref()
}

/// An operand of an f32 operation on entries. It may be a single row, and it may have one head where the result has many.
#[derive(Clone, Copy)]
pub(super) enum Operand<'a> {
    Whole(&'a Panel),
    Row(MatRef<'a, f64>),
}

#[derive(Clone, Copy)]
pub(super) enum Column<'a> {
    Whole(&'a [f32]),
    Same(f32),
}

impl<'a> Operand<'a> {
    /// For a result with this many rows.
    pub fn new(matrix: &'a Matrix, rows: usize) -> Self {
        if matrix.rows == rows { Self::Whole(as_f32(matrix)) } else { Self::Row(as_f64(matrix)) }
    }

    pub fn column(self, column: usize) -> Column<'a> {
        match self {
            Self::Whole(panel) => Column::Whole(panel.row(column % panel.rows)),
            Self::Row(row) => Column::Same(clamped_to_f32(row[(0, column % row.ncols())])),
        }
    }
}

impl Column<'_> {
    /// Has `change` see each place of `out`, with this column's value and the other's there.
    #[inline(always)]
    pub fn zip(self, other: Self, out: &mut [f32], change: impl Fn(&mut f32, f32, f32)) {
        let out = out.iter_mut();
        match (self, other) {
            (Self::Whole(a), Self::Whole(b)) => out.zip(a).zip(b).for_each(|((out, &a), &b)| change(out, a, b)),
            (Self::Whole(a), Self::Same(b)) => out.zip(a).for_each(|(out, &a)| change(out, a, b)),
            (Self::Same(a), Self::Whole(b)) => out.zip(b).for_each(|(out, &b)| change(out, a, b)),
            (Self::Same(a), Self::Same(b)) => out.for_each(|out| change(out, a, b)),
        }
    }
}
