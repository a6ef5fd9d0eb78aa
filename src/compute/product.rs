//! Products of matrices: by faer on the host, and on a GPU by `shaders/product.wgsl` with
//! `product_tiled.wgsl` or `product_thin.wgsl`.

use std::sync::LazyLock;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

use super::columns::Reduction;
use super::matrix::Matrix;
use super::multiply::packed;
use super::source::{self, shader, shader_struct};
use super::stack::{Shape, Stack, View};
use crate::backend::gpu::{Recorder, Shader, Work};
use crate::error::Result;
use crate::math::linalg::lower_gram;
use crate::model::expr::Expr;

const WORKGROUP: usize = 64;
const TILE: usize = 64;
/// Up to this many columns, most of a tile would be wasted.
const THIN_COLUMNS: usize = 16;
/// The inner length of one dispatch, or of each invocation's share in a thin one. It keeps loops
/// and f32 sums short, and is fixed so that sums are grouped alike whatever the batch.
const SLICE: usize = 1024;
/// A result with no more entries than this has too few tiles to fill a card, so long sums are cut into parts.
const FEW_ENTRIES: usize = 256 * 256;
/// The host's cores share a product in pieces of at least this side, and this many multiply-adds.
const LEAST_SIDE: usize = 384;
const LEAST_WORK: usize = 1 << 21;

shader_struct!(Params {
    a: View,
    b: View,
    base: View,
    scales: View,
    out: View,
    rows: u32,
    columns: u32,
    first: u32,
    last: u32,
    parts: u32,
    part_len: u32,
    a_is_transposed: u32,
    b_is_transposed: u32,
    has_scales: u32,
    sum_weight: f32,
    base_weight: f32,
    carried: u32,
    symmetric: u32,
    triangular: u32,
    across: u32,
});

/// Idle cores take pieces of a large product. The cuts depend on its shape alone, so the result does not depend on the threads.
fn shared_matmul(out: MatMut<'_, f32>, accumulation: Accum, [a, b]: [MatRef<'_, f32>; 2], weight: f32) {
    let (rows, columns) = out.shape();
    if rows.max(columns) < 2 * LEAST_SIDE || rows * columns * a.ncols() < 2 * LEAST_WORK {
        return matmul(out, accumulation, a, b, weight, Par::Seq);
    }
    let middle = (rows.max(columns) / 2).next_multiple_of(64);
    let ((first, second), factors) = if rows >= columns {
        (out.split_at_row_mut(middle), <[_; 2]>::from(a.split_at_row(middle)).map(|a| [a, b]))
    } else {
        (out.split_at_col_mut(middle), <[_; 2]>::from(b.split_at_col(middle)).map(|b| [a, b]))
    };
    rayon::join(
        || shared_matmul(first, accumulation, factors[0], weight),
        || shared_matmul(second, accumulation, factors[1], weight),
    );
}

impl Matrix {
    pub fn times(&self, other: &Self) -> Self {
        self.times_onto(other, 1.0, None)
    }

    /// `weight` times the product, plus a matrix that is no view and no batch.
    pub fn times_onto(&self, other: &Self, weight: f32, onto: Option<&Self>) -> Self {
        Self::overwrite([self.batch.max(other.batch), self.rows, other.columns], |item, out, stride| {
            onto.iter().for_each(|onto| out.copy_from_slice(&onto.buffer));
            let accumulation = if onto.is_some() { Accum::Add } else { Accum::Replace };
            // Transposed, because faer is fastest writing down columns.
            let out = MatMut::from_column_major_slice_with_stride_mut(out, other.columns, self.rows, stride);
            shared_matmul(out, accumulation, [other.item(item).transpose(), self.item(item).transpose()], weight);
        })
    }

    /// A Aᵀ, of which only the lower triangle is to be read.
    pub fn gram(&self) -> Self {
        Self::build([self.batch, self.rows, self.rows], |item, out, stride| {
            let out = MatMut::from_column_major_slice_with_stride_mut(out, self.rows, self.rows, stride);
            lower_gram(out.transpose_mut(), self.item(item));
        })
    }
}

pub struct Shaders {
    pub(super) tiled: Shader,
    pub(super) thin: Shader,
}

pub(super) static PLAIN: LazyLock<Shaders> = LazyLock::new(|| Shaders::new(None));

impl Shaders {
    /// With an activation, the shaders for [`Finish::Activate`].
    pub fn new(activation: Option<&Expr>) -> Self {
        let activated = source::constants(&[("ACTIVATED", activation.is_some().into())]);
        let shared = source::stacks(WORKGROUP) + &activated + &source::activation(activation.unwrap_or(&Expr::X));
        let with = |body: &str| Shader::new(&[&shared, shader!("product"), body], 4, 1);
        Self { tiled: with(shader!("product_tiled")), thin: with(shader!("product_thin")) }
    }
}

/// What becomes of the product P.
#[derive(Clone, Copy)]
pub enum Finish<'a> {
    Keep,
    /// This less P.
    TakeFrom(&'a Stack),
    /// P plus a multiple of this.
    Add(f32, &'a Stack),
    /// P less this for each term of its sums. Done slice by slice, it keeps long sums small.
    Centre(&'a Stack),
    /// scale · φ(gain · P), given a row of each column's gain and a row of its scale.
    Activate(&'a Shaders, &'a Stack),
}

/// A or B in a product: a stack, or its transpose.
#[derive(Clone, Copy)]
pub struct Factor<'a> {
    stack: &'a Stack,
    is_transposed: bool,
}

impl<'a> From<&'a Stack> for Factor<'a> {
    fn from(stack: &'a Stack) -> Self {
        Self { stack, is_transposed: false }
    }
}

impl Stack {
    /// It is read as it lies, so this costs nothing.
    pub fn transposed(&self) -> Factor<'_> {
        Factor::from(self).transposed()
    }
}

impl Factor<'_> {
    pub fn transposed(self) -> Self {
        Self { is_transposed: !self.is_transposed, ..self }
    }

    fn shape(self) -> [usize; 2] {
        let Stack { rows, columns, .. } = *self.stack;
        if self.is_transposed { [columns, rows] } else { [rows, columns] }
    }
}

/// AᵀB for each pair of matrices. The one form serves everything.
#[derive(Clone, Copy)]
pub struct Product<'a> {
    a: Factor<'a>,
    b: Factor<'a>,
    symmetric: bool,
    triangular: bool,
    weight: f32,
    scales: Option<&'a Stack>,
    finish: Finish<'a>,
}

impl<'a> Product<'a> {
    pub fn new(a: impl Into<Factor<'a>>, b: impl Into<Factor<'a>>) -> Self {
        let (a, b) = (a.into(), b.into());
        Self { a, b, symmetric: false, triangular: false, weight: 1.0, scales: None, finish: Finish::Keep }
    }

    /// AᵀA, for half the work. What finishes it must be symmetric too.
    pub fn gram(a: impl Into<Factor<'a>> + Copy) -> Self {
        Self { symmetric: true, ..Self::new(a, a) }
    }

    /// Multiplies each column by its entry in a row, before the product is finished.
    pub fn scaled(self, scales: Option<&'a Stack>) -> Self {
        Self { scales, ..self }
    }

    /// Says whether B is zero below its diagonal.
    pub fn triangular(self, triangular: bool) -> Self {
        Self { triangular, ..self }
    }

    /// Multiplies the product, before it is finished.
    pub fn weighted(self, weight: f64) -> Self {
        Self { weight: weight as f32, ..self }
    }

    pub fn finish(self, finish: Finish<'a>) -> Self {
        Self { finish, ..self }
    }

    fn shape(self) -> Shape {
        let base = if let Finish::Add(_, base) = self.finish { Some(base) } else { None };
        let counts = [self.a.stack, self.b.stack].into_iter().chain(base).chain(self.scales).map(|stack| stack.count);
        [counts.fold(1, usize::max), self.a.shape()[1], self.b.shape()[1]]
    }

    pub fn record(self, recorder: &mut Recorder<'_>) -> Result<Stack> {
        let out = Stack::blank(recorder, self.shape())?;
        self.record_into(recorder, &out, false).map(|()| out)
    }

    /// The unfinished product plus `onto`. Where it is small and its sums are long, workgroups share them.
    pub fn record_onto(self, recorder: &mut Recorder<'_>, onto: Option<&'a Stack>) -> Result<Stack> {
        let whole = self.finish(onto.map_or(Finish::Keep, |onto| Finish::Add(1.0, onto)));
        let (shape @ [count, rows, columns], parts) = (whole.shape(), self.a.shape()[0].div_ceil(SLICE));
        if parts <= 2 || rows * columns > FEW_ENTRIES {
            return whole.record(recorder);
        }
        let partial = Stack::blank(recorder, [count * parts, rows, columns])?;
        self.record_parts(recorder, &partial, parts, false)?;
        let onto = onto.map(|onto| packed(recorder, onto)).transpose()?.map(|onto| onto.as_rows(1));
        Ok(Reduction::Sums(1.0).record(recorder, &partial.as_rows(parts), onto.as_ref())?.reshaped(shape))
    }

    /// Sets `out` to the result, or with `carried` adds the result to it.
    pub fn record_into(self, recorder: &mut Recorder<'_>, out: &Stack, carried: bool) -> Result<()> {
        self.record_parts(recorder, out, 1, carried)
    }

    /// With several parts, each slice of the inner dimension has its own matrix in `out`.
    fn record_parts(self, recorder: &mut Recorder<'_>, out: &Stack, parts: usize, carried: bool) -> Result<()> {
        let (Self { a, b, finish, .. }, [inner, rows]) = (self, self.a.shape());
        let (base, base_shape) = match finish {
            Finish::Keep => (b.stack, [b.stack.rows, b.stack.columns]),
            Finish::TakeFrom(base) | Finish::Add(_, base) | Finish::Centre(base) => (base, [out.rows, out.columns]),
            Finish::Activate(_, scalings) => (scalings, [2, out.columns]),
        };
        let fits = (rows, b.shape(), [base.rows, base.columns]) == (out.rows, [inner, out.columns], base_shape);
        assert!(fits && self.scales.is_none_or(|row| row.columns == out.columns), "the shader trusts these shapes");
        let (grid, scales) = (Grid::new(out, inner.div_ceil(parts)), self.scales.unwrap_or(b.stack));
        let part_len = if parts > 1 { SLICE } else { grid.slice };
        for first in (0..inner.max(1)).step_by(parts * part_len) {
            let last = inner.min(first + parts * part_len);
            let (sum_weight, base_weight) = match finish {
                Finish::TakeFrom(_) => (-1.0, f32::from(first == 0)),
                Finish::Add(weight, _) if first == 0 => (1.0, weight),
                Finish::Centre(_) => (1.0, -((last - first) as f32)),
                _ => (1.0, 0.0),
            };
            let params = Params {
                a: a.stack.view(),
                b: b.stack.view(),
                base: base.view(),
                scales: scales.view(),
                out: out.view(),
                rows: out.rows as u32,
                columns: out.columns as u32,
                first: first as u32,
                last: last as u32,
                parts: parts as u32,
                part_len: part_len as u32,
                a_is_transposed: a.is_transposed.into(),
                b_is_transposed: b.is_transposed.into(),
                has_scales: self.scales.is_some().into(),
                sum_weight: sum_weight * self.weight,
                base_weight,
                carried: (carried || first > 0).into(),
                symmetric: self.symmetric.into(),
                triangular: self.triangular.into(),
                across: grid.across.unwrap_or(0) as u32,
            };
            let (shaders, finishing) = match finish {
                Finish::Activate(shaders, _) if last == inner => (shaders, 64),
                _ => (&*PLAIN, 16),
            };
            let shader = if grid.across.is_some() { &shaders.thin } else { &shaders.tiled };
            let share = if self.symmetric && out.rows > 2 * TILE { 0.6 } else { 1.0 };
            let each = share * grid.work_a_term * (part_len.min(last - first) + finishing) as f64;
            let buffers = [a.stack, b.stack, base, scales, out].map(|stack| &stack.buffer);
            recorder.dispatch(shader, &params, &buffers, Work { groups: grid.groups, each })?;
        }
        Ok(())
    }
}

/// How a product is shared out. It depends on the matrices' shape alone.
struct Grid {
    groups: usize,
    slice: usize,
    /// For a thin product, the quads of rows in a workgroup.
    across: Option<usize>,
    work_a_term: f64,
}

impl Grid {
    fn new(out: &Stack, inner: usize) -> Self {
        if out.columns > THIN_COLUMNS {
            let groups = out.count * out.rows.div_ceil(TILE) * out.columns.div_ceil(TILE);
            return Self { groups, slice: SLICE, across: None, work_a_term: (TILE * TILE) as f64 };
        }
        let (sharers, quads) = ((inner / 16).clamp(1, 8).next_power_of_two(), out.rows.div_ceil(4));
        let across = (WORKGROUP / sharers).min(quads.next_power_of_two());
        let groups = out.count * quads.div_ceil(across) * out.columns.div_ceil(4);
        Self { groups, slice: SLICE * sharers, across: Some(across), work_a_term: source::QUAD_WORK * across as f64 }
    }
}
