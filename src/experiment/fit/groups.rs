//! Values in one row or column often share a scale, and neighbours in a series are alike. So the tally is kept for each
//! group of neighbouring rows, and for each of columns.

use std::ops::Range;

const MAX_GROUPS: u64 = 128;
/// Fewer rows or columns than this are taken as given, and not as draws.
const FEWEST_GROUPS: u64 = 8;
/// A last axis of three that is shorter than this is taken as a convolution's window.
const FEWEST_FEATURES: u64 = 16;

/// The rows or the columns, cut into groups.
#[derive(Clone, Copy)]
pub struct Side {
    pub len: u64,
    pub groups: u64,
}

impl Side {
    fn new(len: u64) -> Self {
        Self { len, groups: if len >= FEWEST_GROUPS { len.min(MAX_GROUPS) } else { 1 } }
    }

    pub fn group_of(self, place: u64) -> u64 {
        place * self.groups / self.len
    }

    pub fn start_of(self, group: u64) -> u64 {
        (group * self.len).div_ceil(self.groups)
    }
}

/// The groups of rows are numbered first, and then those of columns.
#[derive(Clone, Copy)]
pub struct Groups {
    pub rows: Side,
    pub columns: Side,
}

impl Groups {
    /// Activations of batch × token × feature have a column for each feature. Convolutions' weights and feature maps
    /// have a row for each place along their first axis. A vector is one column.
    pub fn new(shape: &[u64]) -> Self {
        let sides = Vec::from_iter(shape.iter().copied().filter(|&side| side > 1));
        let columns = match sides[..] {
            [_, _, features] if features >= FEWEST_FEATURES => features,
            _ => sides.iter().skip(1).product(),
        };
        Self { rows: Side::new(sides.iter().product::<u64>() / columns), columns: Side::new(columns) }
    }

    /// For values whose order says nothing.
    pub fn independent(len: u64) -> Self {
        Self { rows: Side { len, groups: 1 }, columns: Side::new(1) }
    }

    pub fn count(self) -> usize {
        (self.rows.groups + self.columns.groups) as usize
    }

    pub fn of_column(self, column: u64) -> usize {
        (self.rows.groups + self.columns.group_of(column)) as usize
    }

    /// The values in each group.
    pub fn sizes(self) -> impl Iterator<Item = u64> {
        let along = |side: Side, across: Side| {
            (0..side.groups).map(move |group| (side.start_of(group + 1) - side.start_of(group)) * across.len)
        };
        along(self.rows, self.columns).chain(along(self.columns, self.rows))
    }

    /// The groups of rows, and those of columns, where there are several.
    pub fn ways(self) -> impl Iterator<Item = Range<usize>> {
        let rows = self.rows.groups as usize;
        [0..rows, rows..self.count()].into_iter().filter(|groups| groups.len() > 1)
    }
}
