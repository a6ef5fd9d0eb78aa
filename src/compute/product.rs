//! Products of matrices: by faer on the host, and on a GPU by `shaders/product.wgsl` with
//! `product_tiled.wgsl` or `product_thin.wgsl`.

use std::sync::LazyLock;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, Par};

use super::matrix::Matrix;
use super::source::{self, shader, shader_struct};
use super::stack::{Stack, View};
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

shader_struct!(Params {
    a: View,
    b: View,
    base: View,
    out: View,
    rows: u32,
    columns: u32,
    first: u32,
    last: u32,
    sum_weight: f32,
    base_weight: f32,
    carried: u32,
    symmetric: u32,
    triangular: u32,
    across: u32,
});

impl Matrix {
    pub fn times(&self, other: &Self) -> Self {
        self.times_onto(other, 1.0, None)
    }

    /// `weight` times the product, plus a matrix that is no view and no batch.
    pub fn times_onto(&self, other: &Self, weight: f32, onto: Option<&Self>) -> Self {
        Self::build([self.batch.max(other.batch), self.rows, other.columns], |item, out, stride| {
            onto.iter().for_each(|onto| out.copy_from_slice(&onto.buffer));
            let accumulation = if onto.is_some() { Accum::Add } else { Accum::Replace };
            // Transposed, because faer is fastest writing down columns.
            let out = MatMut::from_column_major_slice_with_stride_mut(out, other.columns, self.rows, stride);
            matmul(out, accumulation, other.item(item).transpose(), self.item(item).transpose(), weight, Par::Seq);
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
        let with = |body: &str| Shader::new(&[&shared, shader!("product"), body], 3, 1);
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

/// AᵀB for each pair of matrices. The one form serves everything, as it reads both along their rows.
#[derive(Clone, Copy)]
pub struct Product<'a> {
    a: &'a Stack,
    b: &'a Stack,
    symmetric: bool,
    triangular: bool,
    weight: f32,
    finish: Finish<'a>,
}

impl<'a> Product<'a> {
    pub fn new(a: &'a Stack, b: &'a Stack) -> Self {
        Self { a, b, symmetric: false, triangular: false, weight: 1.0, finish: Finish::Keep }
    }

    /// AᵀA, for half the work. What finishes it must be symmetric too.
    pub fn gram(a: &'a Stack) -> Self {
        Self { symmetric: true, ..Self::new(a, a) }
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

    pub fn record(self, recorder: &mut Recorder<'_>) -> Result<Stack> {
        let of_base = if let Finish::Add(_, base) = self.finish { base.count } else { 1 };
        let out =
            Stack::blank(recorder, [self.a.count.max(self.b.count).max(of_base), self.a.columns, self.b.columns])?;
        self.record_into(recorder, &out, false).map(|()| out)
    }

    /// Sets `out` to the result, or with `carried` adds the result to it.
    pub fn record_into(self, recorder: &mut Recorder<'_>, out: &Stack, carried: bool) -> Result<()> {
        let Self { a, b, finish, .. } = self;
        let (base, base_rows) = match finish {
            Finish::Keep => (b, b.rows),
            Finish::TakeFrom(base) | Finish::Add(_, base) | Finish::Centre(base) => (base, out.rows),
            Finish::Activate(_, scalings) => (scalings, 2),
        };
        let shapes = [a.rows, a.columns, b.columns, base.rows, base.columns];
        assert_eq!(shapes, [b.rows, out.rows, out.columns, base_rows, out.columns], "the shader trusts these shapes");
        let grid = Grid::new(out, a.rows);
        for first in (0..a.rows.max(1)).step_by(grid.slice) {
            let last = a.rows.min(first + grid.slice);
            let (sum_weight, base_weight) = match finish {
                Finish::TakeFrom(_) => (-1.0, f32::from(first == 0)),
                Finish::Add(weight, _) if first == 0 => (1.0, weight),
                Finish::Centre(_) => (1.0, -((last - first) as f32)),
                _ => (1.0, 0.0),
            };
            let params = Params {
                a: a.view(),
                b: b.view(),
                base: base.view(),
                out: out.view(),
                rows: out.rows as u32,
                columns: out.columns as u32,
                first: first as u32,
                last: last as u32,
                sum_weight: sum_weight * self.weight,
                base_weight,
                carried: (carried || first > 0).into(),
                symmetric: self.symmetric.into(),
                triangular: self.triangular.into(),
                across: grid.across.unwrap_or(0) as u32,
            };
            let (shaders, finishing) = match finish {
                Finish::Activate(shaders, _) if last == a.rows => (shaders, 64),
                _ => (&*PLAIN, 16),
            };
            let shader = if grid.across.is_some() { &shaders.thin } else { &shaders.tiled };
            let share = if self.symmetric && out.rows > 2 * TILE { 0.6 } else { 1.0 };
            let work = Work { groups: grid.groups, each: share * grid.work_a_term * (last - first + finishing) as f64 };
            recorder.dispatch(shader, &params, &[&a.buffer, &b.buffer, &base.buffer, &out.buffer], work)?;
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
