//! Down each column, the sum, the sum of products or the largest entry: the twin of `shaders/columns.wgsl`.

use std::sync::LazyLock;

use super::source::{self, shader, shader_struct};
use super::stack::{Stack, View};
use crate::backend::gpu::{Recorder, Shader, Work};
use crate::error::Result;
use crate::math::lanes::{LANES, vectorized};

pub(super) const WORKGROUP: usize = 256;
/// A column is shared out until each invocation has about this many rows.
const ROWS_EACH: usize = 16;

shader_struct!(Params {
    values: View,
    factors: View,
    onto: View,
    out: View,
    rows: u32,
    columns: u32,
    across: u32,
    is_maximum: u32,
    has_factors: u32,
    has_onto: u32,
    weight: f32,
});

pub(super) static SHADER: LazyLock<Shader> =
    LazyLock::new(|| Shader::new(&[&source::stacks(WORKGROUP), shader!("reduce"), shader!("columns")], 3, 1));

/// Combines whole vectors of two slices lane by lane, and gives those lanes with the values that are left over.
#[inline(always)]
fn by_lanes([a, b]: [&[f32]; 2], start: f32, add: impl Fn(f32, f32, f32) -> f32) -> impl Iterator<Item = f32> {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let lanes = vectorized!(_ => {
        let mut lanes = [start; LANES];
        for (a, b) in a.iter().zip(b) {
            (0..LANES).for_each(|lane| lanes[lane] = add(lanes[lane], a[lane], b[lane]));
        }
        lanes
    });
    lanes.into_iter().chain(a_rest.iter().zip(b_rest).map(move |(&a, &b)| add(start, a, b)))
}

pub fn sum(values: &[f32]) -> f64 {
    by_lanes([values; 2], 0.0, |sum, value, _| sum + value).map(f64::from).sum()
}

pub fn dot(a: &[f32], b: &[f32]) -> f64 {
    by_lanes([a, b], 0.0, |sum, a, b| sum + a * b).map(f64::from).sum()
}

pub fn maximum(values: &[f32]) -> f32 {
    by_lanes([values; 2], f32::MIN, |top, value, _| if value > top { value } else { top }).fold(f32::MIN, f32::max)
}

/// NaN if there is one. The bits of sizes are in their order, with NaN on top, and integers' maxima vectorise.
pub fn largest_size(values: &[f32]) -> f32 {
    f32::from_bits(vectorized!(_ => values.iter().fold(0, |most, value| value.abs().to_bits().max(most))))
}

/// The quads of columns in a workgroup, and the work if each quad is read `passes` times. With at least two side by side,
/// a card reads whole sectors of its memory.
pub(super) fn shared_out([count, rows, columns]: [usize; 3], passes: f64) -> (u32, Work) {
    let across = WORKGROUP / rows.div_ceil(ROWS_EACH).next_power_of_two().min(WORKGROUP / 2);
    let each = (passes * (rows * across) as f64 + WORKGROUP as f64) * source::QUAD_WORK;
    (across as u32, Work { groups: (count * columns.div_ceil(4)).div_ceil(across), each })
}

#[derive(Clone, Copy)]
pub enum Reduction<'a> {
    /// Times this weight.
    Sums(f64),
    /// Of the products with another stack's entries, times this weight.
    Dots(&'a Stack, f64),
    Maxima,
}

impl Reduction<'_> {
    /// A row, into which `onto` is taken too.
    pub fn record(self, recorder: &mut Recorder<'_>, values: &Stack, onto: Option<&Stack>) -> Result<Stack> {
        let (factors, weight) = match self {
            Self::Sums(weight) => (values, weight),
            Self::Dots(factors, weight) => (factors, weight),
            Self::Maxima => (values, 1.0),
        };
        let ([count, rows, columns], start) = (values.shape(), onto.unwrap_or(values));
        let shapes = [factors.rows, factors.columns, start.columns];
        assert_eq!(shapes, [rows, columns, columns], "the shader trusts these shapes");
        let out = Stack::blank(recorder, [count.max(factors.count).max(start.count), 1, columns])?;
        let (across, work) = shared_out([out.count, rows, columns], 1.0);
        let params = Params {
            values: values.view(),
            factors: factors.view(),
            onto: start.view(),
            out: out.view(),
            rows: rows as u32,
            columns: columns as u32,
            across,
            is_maximum: matches!(self, Self::Maxima).into(),
            has_factors: matches!(self, Self::Dots(..)).into(),
            has_onto: onto.is_some().into(),
            weight: weight as f32,
        };
        let buffers = [values, factors, start, &out].map(|stack| &stack.buffer);
        recorder.dispatch(&SHADER, &params, &buffers, work).map(|()| out)
    }
}
