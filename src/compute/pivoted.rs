//! Factors of covariances that may be singular: the twin of `shaders/pivoted.wgsl`.
//!
//! If C = XᵀX, Gram–Schmidt on the columns of X gives X = UR and U = XW, from C alone. Each step takes the first
//! point whose share of variance left is within a power of two of the largest, so that ties fall alike on every
//! device. Every column gets the same arithmetic, so that equal points stay exactly equal. See Higham, *Accuracy
//! and Stability of Numerical Algorithms*, section 10.3.

use std::sync::LazyLock;

use faer::{Mat, MatRef};

use super::product::{Finish, Product};
use super::source::{self, shader, shader_struct};
use super::stack::{Stack, View};
use crate::backend::gpu::{Buffer, Recorder, Shader, Work};
use crate::error::Result;
use crate::math::lanes::vectorized;

pub const MAX_POINTS: usize = 4096;
/// A variance below this counts as zero.
pub const FLOOR: f32 = 1e-24;
/// A smaller share of a point's variance is lost in the rounding of f32 sums, and is dropped.
const RESOLVED: f32 = 4e-6;
/// The biased exponent of about 2e-4. For a smaller share U's column would not be orthonormal, and W leaves it out.
const STRONG_EXPONENT: u32 = 127 - 12;
/// One workgroup finds this many rows. Products then take their part from the rest of the matrix.
const PANEL: usize = 64;
/// The entries of a row that the host works on at once.
const IN_REGISTERS: usize = 32;
const WORKGROUPS: [usize; 2] = [32, 256];
/// From this size on, a matrix gets the larger workgroup.
pub const LARGE_FROM: usize = 8 * WORKGROUPS[0] + 1;

shader_struct!(Params {
    covariances: View,
    rest: View,
    undo_rest: View,
    roots: View,
    undo: View,
    left: View,
    size: u32,
    first: u32,
    last: u32,
    has_undo: u32,
    ceiling: f32,
    floor_is_fatal: u32,
});

pub(super) static SHADERS: LazyLock<[Shader; 2]> = LazyLock::new(|| {
    let whole = source::constants(&[("MAX_POINTS", MAX_POINTS as u64), ("STRONG_EXPONENT", STRONG_EXPONENT.into())]);
    let shares = source::float_constants(&[("FLOOR", FLOOR), ("RESOLVED", RESOLVED)]);
    WORKGROUPS
        .map(|size| Shader::new(&[&source::stacks(size), &whole, &shares, shader!("reduce"), shader!("pivoted")], 3, 4))
});

/// How finely a factorisation tells points apart, which depends on how their covariance was summed.
#[derive(Clone, Copy)]
pub struct Resolution {
    pub least: f32,
    strong_exponent: u32,
}

impl Resolution {
    pub const F32: Self = Self { least: RESOLVED, strong_exponent: STRONG_EXPONENT };
    pub const F64: Self = Self { least: 1e-14, strong_exponent: 127 - 40 };
}

/// The variances that the arithmetic after this step can hold.
#[derive(Clone, Copy)]
pub struct Range {
    pub ceiling: f32,
    /// Whether a variance below [`FLOOR`] could grow back, so that it may not be dropped.
    pub floor_is_fatal: bool,
}

impl Range {
    pub fn holds(self, variance: f64) -> bool {
        variance <= f64::from(self.ceiling) && !(self.floor_is_fatal && variance > 0.0 && variance <= f64::from(FLOOR))
    }
}

pub struct Factors<M> {
    /// R, with a row of zeros for each direction that is dropped.
    pub root: M,
    /// Wᵀ, if it was asked for.
    pub undo: Option<M>,
}

/// `None` if a variance is out of range.
pub fn on_cpu(
    covariance: MatRef<'_, f64>,
    range: Range,
    resolution: Resolution,
    with_undo: bool,
) -> Option<Factors<Mat<f64>>> {
    let size = covariance.nrows();
    let variances: Vec<f64> = covariance.diagonal().column_vector().iter().copied().collect();
    if !variances.iter().all(|&variance| range.holds(variance)) {
        return None;
    }
    let is_alive = |point: usize| variances[point] > f64::from(FLOOR);
    let mut left: Vec<f64> = (0..size).map(|point| if is_alive(point) { variances[point] } else { 0.0 }).collect();
    // Each is a row of R, followed by the same row of Wᵀ.
    let stride = (size * (1 + usize::from(with_undo))).next_multiple_of(IN_REGISTERS);
    let (mut rows, mut found, mut strong) = (vec![0.0; size * stride], 0, 0);
    while let Some((exponent, pivot)) = best_pivot(&left, &variances, resolution) {
        let (earlier, rest) = rows.split_at_mut(found * stride);
        let row = &mut rest[..stride];
        (0..size).filter(|&point| is_alive(point)).for_each(|point| row[point] = covariance[(point, pivot)]);
        if with_undo {
            row[size + pivot] = 1.0;
        }
        reduce(row, earlier, pivot, left[pivot].sqrt().recip());
        left.iter_mut().zip(&*row).for_each(|(left, value)| *left -= value * value);
        left[pivot] = 0.0;
        found += 1;
        strong += usize::from(exponent >= resolution.strong_exponent);
    }
    rows.chunks_exact_mut(stride).skip(strong).for_each(|row| row[size..].fill(0.0));
    let part = |offset: usize| MatRef::from_row_major_slice_with_stride(&rows[offset..], size, size, stride).to_owned();
    Some(Factors { root: part(0), undo: with_undo.then(|| part(size)) })
}

/// The biased exponent of the largest share of variance that is left, and the first point with it.
fn best_pivot(left: &[f64], variances: &[f64], resolution: Resolution) -> Option<(u32, usize)> {
    const POINT_BITS: u32 = 20;
    const LAST_POINT: u32 = (1 << POINT_BITS) - 1;
    let key = vectorized!(_ => {
        let mut best = 0;
        for (point, (left, variance)) in (0..).zip(left.iter().zip(variances)) {
            let share = (left / variance) as f32;
            let key = (1.5 * share).to_bits() >> 23 << POINT_BITS | LAST_POINT.wrapping_sub(point);
            best = best.max(if share > resolution.least { key } else { 0 });
        }
        best
    });
    (key > 0).then_some((key >> POINT_BITS, (LAST_POINT - (key & LAST_POINT)) as usize))
}

/// Takes from a row each earlier one times that one's entry at the pivot, and scales what is left.
fn reduce(row: &mut [f64], earlier: &[f64], pivot: usize, scale: f64) {
    let stride = row.len();
    vectorized!(_ => for (at, part) in row.as_chunks_mut::<IN_REGISTERS>().0.iter_mut().enumerate() {
        let mut sums = *part;
        for earlier in earlier.chunks_exact(stride) {
            let (weight, values) = (earlier[pivot], &earlier.as_chunks::<IN_REGISTERS>().0[at]);
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum -= weight * value);
        }
        part.iter_mut().zip(sums).for_each(|(value, sum)| *value = sum * scale);
    });
}

/// Sets `alarm` if a variance is out of range, and then goes on as if it were zero.
pub fn record(
    recorder: &mut Recorder<'_>,
    covariances: &Stack,
    range: Range,
    alarm: &Buffer,
    with_undo: bool,
) -> Result<Factors<Stack>> {
    let shape @ [count, size, columns] = covariances.shape();
    assert!(size == columns && size <= MAX_POINTS, "the shader trusts this shape");
    let (root, left) = (Stack::blank(recorder, shape)?, Stack::blank(recorder, [count, 1, size])?);
    let undo = Stack::blank(recorder, if with_undo { shape } else { [1; 3] })?;
    let variant = usize::from(size >= LARGE_FROM);
    // What is left of the covariance, and of the identity that becomes `undo`, less that identity.
    let (mut rest, mut undo_rest) = (covariances.clone(), covariances.clone());
    for first in (0..size).step_by(PANEL) {
        let last = size.min(first + PANEL);
        let params = Params {
            covariances: covariances.view(),
            rest: rest.view(),
            undo_rest: undo_rest.view(),
            roots: root.view(),
            undo: undo.view(),
            left: left.view(),
            size: size as u32,
            first: first as u32,
            last: last as u32,
            has_undo: with_undo.into(),
            ceiling: range.ceiling,
            floor_is_fatal: range.floor_is_fatal.into(),
        };
        let each = source::QUAD_WORK * ((last - first) * ((last - first) / 2 * size.div_ceil(4) + 256)) as f64;
        let buffers =
            [&covariances.buffer, &rest.buffer, &undo_rest.buffer, &root.buffer, &undo.buffer, &left.buffer, alarm];
        recorder.dispatch(&SHADERS[variant], &params, &buffers, Work { groups: count, each })?;
        if last < size {
            let panel = root.part(first..last, 0..size);
            rest = Product::new(&panel, &panel).finish(Finish::TakeFrom(&rest)).record(recorder)?;
            if with_undo {
                let so_far = if first == 0 { Finish::Keep } else { Finish::Add(1.0, &undo_rest) };
                let undo_panel = undo.part(first..last, 0..size);
                undo_rest = Product::new(&panel, &undo_panel).weighted(-1.0).finish(so_far).record(recorder)?;
            }
        }
    }
    Ok(Factors { root, undo: with_undo.then_some(undo) })
}
