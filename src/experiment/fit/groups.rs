//! Values in one row or column often share a scale. So errors come from leaving out groups of neighbouring rows, and
//! then of columns: the two-way jackknife of MacKinnon, Nielsen and Webb, arXiv:2406.08880.

use std::ops::Range;

use crate::stats::interval::student_95;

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
    fn new(len: u64, is_shared: bool) -> Self {
        Self { len, groups: if is_shared && len >= FEWEST_GROUPS { len.min(MAX_GROUPS) } else { 1 } }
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

/// A variance, with how well it is known.
#[derive(Clone, Copy)]
pub struct Spread {
    pub variance: f64,
    freedom: f64,
}

impl Spread {
    pub fn se(self) -> f64 {
        self.variance.sqrt()
    }

    /// Half the length of Student's 95% interval.
    pub fn margin(self) -> f64 {
        self.se() * student_95(self.freedom.round() + 1.0)
    }
}

impl Groups {
    /// Activations of batch × token × feature have a column for each feature. Convolutions' weights and feature maps
    /// have a row for each place along their first axis. A vector's values are independent.
    pub fn new(shape: &[u64]) -> Self {
        let sides = Vec::from_iter(shape.iter().copied().filter(|&side| side > 1));
        let columns = match sides[..] {
            [_, _, features] if features >= FEWEST_FEATURES => features,
            _ => sides.iter().skip(1).product(),
        };
        let (rows, is_shared) = (sides.iter().product::<u64>() / columns, sides.len() > 1);
        Self { rows: Side::new(rows, is_shared), columns: Side::new(columns, is_shared) }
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

    fn ways(self) -> impl Iterator<Item = Range<usize>> {
        let rows = self.rows.groups as usize;
        [0..rows, rows..self.count()].into_iter().filter(|groups| groups.len() > 1)
    }

    /// Of an estimate that would have the variance `independent` if the values were, and that moves by `change` without
    /// a group. Each way adds what it shows beyond that. The degrees of freedom are Satterthwaite's.
    pub fn spread(self, independent: f64, change: impl Fn(usize) -> f64) -> Spread {
        let (mut variance, mut doubt) = (independent, 0.0);
        for groups in self.ways() {
            let (count, changes) = (groups.len() as f64, Vec::from_iter(groups.map(&change)));
            let mean = changes.iter().sum::<f64>() / count;
            let squares = || changes.iter().map(|change| (change - mean).powi(2) * (count - 1.0) / count);
            let jackknife: f64 = squares().sum();
            if jackknife > independent || jackknife.is_nan() {
                variance += jackknife - independent;
                // A squared normal has a third of its mean square in its squared mean.
                doubt += squares().map(|square| square * square / 3.0).sum::<f64>();
            }
        }
        Spread { variance, freedom: (variance * variance / doubt).max(3.0) }
    }
}
