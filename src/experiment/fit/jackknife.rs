//! Errors for values that are not independent, from leaving out blocks of neighbouring rows and then of columns: the
//! two-way jackknife of MacKinnon, Nielsen and Webb, arXiv:2406.08880.

use std::ops::Range;

use super::groups::Groups;
use super::tally::GroupSums;
use crate::stats::Tally;
use crate::stats::interval::{Z_95, student_95};

/// Blocks are not joined into fewer than this.
const FEWEST_BLOCKS: usize = 8;
/// A series that is worth fewer independent values than this has too few peaks to show how they vary.
const FEWEST_IN_EFFECT: f64 = 40.0;

/// Blocks that had to be joined still share their ends, and so show too small a variance by about this factor.
const FOR_SHARED_ENDS: f64 = 1.25;

/// A variance, with how well it is known.
#[derive(Clone, Copy)]
pub struct Spread {
    pub variance: f64,
    freedom: f64,
}

impl Spread {
    /// Half the length of Student's 95% interval.
    pub fn margin(self) -> f64 {
        self.variance.sqrt() * student_95(self.freedom.round() + 1.0)
    }

    /// The standard error whose usual multiple is that margin, combined with one from another source.
    pub fn se_with(self, other_margin: f64) -> f64 {
        self.margin().hypot(other_margin) / Z_95
    }
}

/// Neighbouring groups that are left out together.
pub struct Block {
    pub groups: Range<usize>,
    pub sums: GroupSums,
    /// Its finite values.
    pub count: f64,
}

pub struct Jackknife {
    /// The blocks of rows, and those of columns.
    ways: Vec<Vec<Block>>,
    /// The finite values.
    count: f64,
    is_too_dependent: bool,
}

/// Whether neighbouring blocks are more alike than others, in their place or in their scale, by two standard errors.
fn are_correlated(blocks: &[Block]) -> bool {
    let statistics: [fn(&Block) -> f64; 2] =
        [|block| block.sums.pull / block.count, |block| (block.sums.squares / block.count).ln()];
    statistics.into_iter().any(|statistic| {
        let values = Vec::from_iter(blocks.iter().map(statistic).filter(|value| value.is_finite()));
        let (count, mean) = (values.len() as f64, values.iter().sum::<f64>() / values.len() as f64);
        let products: f64 = values.windows(2).map(|pair| (pair[0] - mean) * (pair[1] - mean)).sum();
        products > 2.0 / count.sqrt() * values.iter().map(|value| (value - mean).powi(2)).sum::<f64>()
    })
}

fn are_joined(blocks: &[Block]) -> bool {
    blocks[0].groups.len() > 1
}

fn in_pairs(blocks: &[Block]) -> Vec<Block> {
    let joined = |pair: &[Block]| {
        let mut sums = GroupSums::default();
        pair.iter().for_each(|block| sums.merge(&block.sums));
        let groups = pair[0].groups.start..pair[pair.len() - 1].groups.end;
        Block { groups, sums, count: pair.iter().map(|block| block.count).sum() }
    };
    blocks.chunks(2).map(joined).collect()
}

/// Joins blocks until neighbours look independent, and then once more, since the test misses a weak correlation.
fn widened(mut blocks: Vec<Block>) -> Vec<Block> {
    let mut were_correlated = false;
    while blocks.len() >= 2 * FEWEST_BLOCKS {
        let are_correlated = are_correlated(&blocks);
        if !are_correlated && !were_correlated {
            break;
        }
        (blocks, were_correlated) = (in_pairs(&blocks), are_correlated);
    }
    blocks
}

impl Jackknife {
    /// `pull_variance` is that of one value's pull.
    pub fn new(groups: Groups, sums: &[GroupSums], count: f64, pull_variance: f64) -> Self {
        let sizes = Vec::from_iter(groups.sizes());
        let alone = |group: usize| {
            let sums = sums[group];
            Block { groups: group..group + 1, sums, count: (sizes[group] - sums.not_finite) as f64 }
        };
        let ways = Vec::from_iter(groups.ways().map(|way| widened(way.map(alone).collect())));
        let is_joined = ways.iter().any(|blocks| are_joined(blocks));
        let jackknife = Self { ways, count, is_too_dependent: false };
        let in_effect = count * count * pull_variance / jackknife.of_pull(pull_variance).variance;
        Self { is_too_dependent: is_joined && in_effect < FEWEST_IN_EFFECT, ..jackknife }
    }

    /// Of an estimate that would have the variance `independent` if the values were, and that moves by `change` without
    /// a block. Each way adds what it shows beyond that. The degrees of freedom are Satterthwaite's.
    pub fn spread(&self, independent: f64, change: impl Fn(&Block) -> f64) -> Spread {
        let (mut variance, mut doubt) = (if self.is_too_dependent { f64::NAN } else { independent }, 0.0);
        for blocks in &self.ways {
            let (count, changes) = (blocks.len() as f64, Vec::from_iter(blocks.iter().map(&change)));
            let mean = changes.iter().sum::<f64>() / count;
            let weight = (count - 1.0) / count * if are_joined(blocks) { FOR_SHARED_ENDS } else { 1.0 };
            let squares = || changes.iter().map(|change| weight * (change - mean).powi(2));
            let jackknife: f64 = squares().sum();
            if jackknife > independent || jackknife.is_nan() {
                variance += jackknife - independent;
                // A squared normal has a third of its mean square in its squared mean.
                let of_each: f64 = squares().map(|square| square * square / 3.0).sum();
                doubt += of_each.max(jackknife * jackknife / (count - 1.0));
            }
        }
        Spread { variance, freedom: (variance * variance / doubt).max(3.0) }
    }

    /// Of a sum over the values, of which each block has its `part`.
    pub fn of_sum(&self, sum: f64, independent: f64, part: impl Fn(&Block) -> f64) -> Spread {
        self.spread(independent, |block| (sum - part(block)) * self.count / (self.count - block.count) - sum)
    }

    /// Of the sum of all the values' pulls.
    pub fn of_pull(&self, pull_variance: f64) -> Spread {
        let sum = self.ways.first().into_iter().flatten().map(|block| block.sums.pull).sum();
        self.of_sum(sum, self.count * pull_variance, |block| block.sums.pull)
    }
}
