//! Down each column, the largest entry or the counts of large ones: the twin of `shaders/columns.wgsl`.

use std::sync::LazyLock;

use super::source::{self, shader, shader_struct};
use super::stack::{Stack, View};
use crate::backend::gpu::{Recorder, Shader, Work};
use crate::error::Result;
use crate::math::lanes::{LANES, vectorized};
use crate::stats::histogram::{Bins, at_or_above};

const WORKGROUP: usize = 64;
/// Sixteen edges an octave, from ½ to 2,048.
pub const SIZES: Bins = Bins { floor: 0.5f32.to_bits(), shift: 19 };
pub const EDGES: usize = 192;

shader_struct!(Params { values: View, onto: View, out: View, rows: u32, columns: u32, edges: u32, has_onto: u32 });

pub(super) static SHADER: LazyLock<Shader> = LazyLock::new(|| {
    let bins = source::constants(&[("FLOOR_BITS", SIZES.floor.into()), ("SHIFT", SIZES.shift.into())]);
    Shader::new(&[&source::stacks(WORKGROUP), &bins, shader!("columns")], 2, 1)
});

/// Combines whole vectors lane by lane, and gives those lanes with the values that are left over.
#[inline(always)]
fn by_lanes(values: &[f32], start: f32, combine: impl Fn(f32, f32) -> f32) -> impl Iterator<Item = f32> {
    let (vectors, rest) = values.as_chunks::<LANES>();
    let lanes = vectorized!(_ => {
        let mut lanes = [start; LANES];
        for vector in vectors {
            lanes.iter_mut().zip(vector).for_each(|(lane, &value)| *lane = combine(*lane, value));
        }
        lanes
    });
    lanes.into_iter().chain(rest.iter().copied())
}

pub fn sum(values: &[f32]) -> f64 {
    by_lanes(values, 0.0, |a, b| a + b).map(f64::from).sum()
}

pub fn maximum(values: &[f32]) -> f32 {
    by_lanes(values, f32::MIN, |a, b| if b > a { b } else { a }).fold(f32::MIN, f32::max)
}

/// For each edge, how many values are at least that large in size.
pub fn count_sizes(values: impl Iterator<Item = f32>) -> Vec<u64> {
    // The first place takes all that are below the floor.
    let (mut counts, below_floor) = ([0; EDGES + 1], SIZES.floor - (1 << SIZES.shift));
    values.for_each(|value| {
        counts[((value.abs().to_bits().saturating_sub(below_floor) >> SIZES.shift) as usize).min(EDGES)] += 1
    });
    at_or_above(&counts[1..])
}

/// A row of each column's largest entry, or of `onto`'s if that is larger.
pub fn record_maxima(recorder: &mut Recorder<'_>, values: &Stack, onto: Option<&Stack>) -> Result<Stack> {
    record(recorder, values, onto, 0)
}

/// A row for each edge.
pub fn record_counts(recorder: &mut Recorder<'_>, values: &Stack) -> Result<Stack> {
    record(recorder, values, None, EDGES)
}

fn record(recorder: &mut Recorder<'_>, values: &Stack, onto: Option<&Stack>, edges: usize) -> Result<Stack> {
    let ([count, rows, columns], start) = (values.shape(), onto.unwrap_or(values));
    assert_eq!(start.columns, columns, "the shader trusts these shapes");
    let out = Stack::blank(recorder, [count.max(start.count), edges.max(1), columns])?;
    let params = Params {
        values: values.view(),
        onto: start.view(),
        out: out.view(),
        rows: rows as u32,
        columns: columns as u32,
        edges: edges as u32,
        has_onto: onto.is_some().into(),
    };
    let groups = (out.count * out.rows * columns.div_ceil(4)).div_ceil(WORKGROUP);
    let work = Work { groups, each: (rows * WORKGROUP) as f64 * source::QUAD_WORK };
    recorder.dispatch(&SHADER, &params, &[&values.buffer, &start.buffer, &out.buffer], work).map(|()| out)
}
