//! Finds the rows that are far closer to each other than to their next neighbours, such as rounded or jittered copies.
//!
//! Such a group is a cluster of single linkage whose own spread is small beside the link that ends it. The links are
//! sought among the leaves of random projection trees (Dasgupta and Freund, 2008), so the work is about n log n.

use rayon::prelude::*;

use crate::rng::counter::{Purpose, RESERVED_INDICES};
use crate::rng::host;
use crate::stats::moments::Moments;

/// A group's spread is at most this share of its distance from the next row.
const MOST_RATIO: f64 = 0.25;
/// So is its rows' distance in each column that they differ in, as a share of that column's deviation. Rows that only
/// share a category are not alike.
const MOST_STEP: f64 = 0.25;
/// Rows that are this much closer are as good as equal, and a fifth of the table may be one such group.
const AS_EQUAL: f64 = 0.01;
/// The share of the groups that may be there by chance.
const FALSE_DISCOVERIES: f64 = 0.02;
/// Rows seldom fill all their columns' dimensions, so no more than this many are counted on.
const MOST_DIMENSIONS: usize = 4;
/// A larger cluster is the data's own structure, and so is one that holds over a twelfth of many rows.
const LARGEST_GROUP: usize = 64;
/// Rows are summed into this many columns to look for their neighbours.
const SKETCH_COLUMNS: usize = 32;
/// Up to this many rows are all compared with each other.
const ALL_PAIRS_UP_TO: usize = 512;
const TREES: u64 = 3;
const LEAF: usize = 96;

#[derive(Clone, Copy)]
struct Link {
    ends: [usize; 2],
    length: f64,
}

/// Plain sums, so that every machine finds the same groups.
fn distance(a: &[f64], b: &[f64]) -> f64 {
    let (mut sums, whole) = ([0.0; 4], a.len() / 4 * 4);
    for (a, b) in a.as_chunks::<4>().0.iter().zip(b.as_chunks::<4>().0) {
        (0..4).for_each(|lane| sums[lane] += (a[lane] - b[lane]).powi(2));
    }
    a[whole..].iter().zip(&b[whole..]).for_each(|(a, b)| sums[0] += (a - b).powi(2));
    sums.iter().sum::<f64>().sqrt()
}

/// A fixed number from 0 to 1.
fn draw(stream: u64, item: usize) -> f64 {
    host::uniform(stream, Purpose::Weights, RESERVED_INDICES, item)
}

/// The rows with their columns given random signs and added up in a few, which about keeps their distances.
struct Sketch {
    values: Vec<f64>,
    width: usize,
}

impl Sketch {
    fn new(count: usize, row: &(impl Fn(usize) -> Vec<f64> + Sync)) -> Self {
        let signs = Vec::from_iter((0..row(0).len()).map(|column| (draw(0, column) - 0.5).signum()));
        let width = signs.len().min(SKETCH_COLUMNS);
        let mut values = vec![0.0; count * width];
        values.par_chunks_mut(width).enumerate().for_each(|(at, sums)| {
            for (values, signs) in row(at).chunks(width).zip(signs.chunks(width)) {
                sums.iter_mut().zip(values.iter().zip(signs)).for_each(|(sum, (value, sign))| *sum += sign * value);
            }
        });
        Self { values, width }
    }

    fn row(&self, at: usize) -> &[f64] {
        &self.values[at * self.width..][..self.width]
    }

    /// Those of some trees, from the shortest.
    fn links(&self, count: usize, trees: u64) -> Vec<Link> {
        let all = || Vec::from_iter(0..count);
        let mut links = match count <= ALL_PAIRS_UP_TO {
            true => self.spanning_tree(&all()),
            false => (1..=trees).flat_map(|tree| self.links_in_leaves(&mut all(), tree)).collect(),
        };
        links.par_sort_by(|a, b| a.length.total_cmp(&b.length));
        links
    }

    /// Halves the rows along the line between two of them, again and again.
    fn links_in_leaves(&self, rows: &mut [usize], tree: u64) -> Vec<Link> {
        if rows.len() <= LEAF {
            return self.spanning_tree(rows);
        }
        let [from, to] = [0, 1].map(|end| self.row(rows[(draw(tree, rows.len() + end) * rows.len() as f64) as usize]));
        let along = |&row: &usize| self.row(row).iter().zip(from.iter().zip(to)).map(|(x, (a, b))| x * (b - a)).sum();
        let mut placed: Vec<(f64, usize)> = rows.iter().map(|row| (along(row), *row)).collect();
        placed.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        rows.iter_mut().zip(placed).for_each(|(place, (_, row))| *place = row);
        let (first, second) = rows.split_at_mut(rows.len() / 2);
        let (first, second) = rayon::join(|| self.links_in_leaves(first, tree), || self.links_in_leaves(second, tree));
        [first, second].concat()
    }

    /// The shortest, by Prim's method.
    fn spanning_tree(&self, rows: &[usize]) -> Vec<Link> {
        let mut open =
            Vec::from_iter(rows[1..].iter().map(|&row| Link { ends: [row, rows[0]], length: f64::INFINITY }));
        let (mut newest, mut links) = (rows[0], Vec::new());
        while !open.is_empty() {
            let mut nearest = (f64::INFINITY, 0);
            for (at, link) in open.iter_mut().enumerate() {
                let length = distance(self.row(link.ends[0]), self.row(newest));
                if length < link.length {
                    (link.ends[1], link.length) = (newest, length);
                }
                if link.length < nearest.0 {
                    nearest = (link.length, at);
                }
            }
            newest = open[nearest.1].ends[0];
            links.push(open.swap_remove(nearest.1));
        }
        links
    }
}

/// Disjoint sets of rows.
struct Clusters {
    owners: Vec<usize>,
    /// By owner.
    members: Vec<Vec<usize>>,
}

impl Clusters {
    fn new(count: usize) -> Self {
        Self { owners: (0..count).collect(), members: (0..count).map(|row| vec![row]).collect() }
    }

    /// The owners of two rows, if they differ, with the larger set's first.
    fn apart(&self, rows: [usize; 2]) -> Option<[usize; 2]> {
        let [a, b] = rows.map(|row| self.owners[row]);
        (a != b).then(|| if self.members[a].len() < self.members[b].len() { [b, a] } else { [a, b] })
    }

    /// Unless that would make a set of over `most`.
    fn join(&mut self, rows: [usize; 2], most: usize) {
        let has_room = |owners: &[usize; 2]| owners.iter().map(|&at| self.members[at].len()).sum::<usize>() <= most;
        let Some([larger, smaller]) = self.apart(rows).filter(has_room) else { return };
        let moved = std::mem::take(&mut self.members[smaller]);
        moved.iter().for_each(|&row| self.owners[row] = larger);
        self.members[larger].extend(moved);
    }

    fn groups(&self) -> impl Iterator<Item = &Vec<usize>> {
        self.members.iter().filter(|members| members.len() > 1)
    }
}

/// A cluster that stands apart.
struct Tight {
    members: Vec<usize>,
    /// Its longest link, in the sketch.
    height: f64,
    /// About the chance that scattered rows make one as tight: each of the others falls in a ball of that ratio.
    chance: f64,
}

fn largest_group(count: usize) -> usize {
    (count / 12).clamp((count / 4).clamp(2, 5), LARGEST_GROUP)
}

/// Each column's standard deviation, over some thousand rows.
fn deviations(count: usize, row: impl Fn(usize) -> Vec<f64>) -> Vec<f64> {
    let first = row(0);
    let mut moments = vec![Moments::default(); first.len()];
    for values in (0..count).step_by(count.div_ceil(2000)).map(row) {
        moments.iter_mut().zip(values.iter().zip(&first)).for_each(|(sums, (value, first))| sums.add(value - first));
    }
    moments.iter().map(|moments| moments.spread().unwrap_or(0.0)).collect()
}

/// The columns in which two rows differ, and their root mean square difference over those columns' own.
fn differences(a: &[f64], b: &[f64], deviations: &[f64]) -> (usize, f64) {
    let differing = || a.iter().zip(b).zip(deviations).filter(|((a, b), _)| a != b).map(|(_, deviation)| deviation);
    let usual = differing().map(|deviation| deviation * deviation).sum::<f64>().sqrt();
    (differing().count(), if usual > 0.0 { distance(a, b) / usual } else { 0.0 })
}

/// Those that are too tight for chance.
fn tight_clusters(count: usize, links: &[Link], deviations: &[f64], row: impl Fn(usize) -> Vec<f64>) -> Vec<Tight> {
    let (mut clusters, mut heights, mut found) = (Clusters::new(count), vec![0.0; count], Vec::new());
    // A tight cluster moves as one, and so is one part of any larger cluster.
    let mut parts = vec![1; count];
    for link in links {
        let Some(owners) = clusters.apart(link.ends) else { continue };
        for owner in owners {
            let (members, height) = (&clusters.members[owner], heights[owner]);
            // With room for the sketch's error. The rows themselves decide.
            let most_ratio = if members.len() <= largest_group(count) { MOST_RATIO } else { AS_EQUAL };
            let is_small = (2..=largest_group(count).max(count / 5)).contains(&members.len());
            if is_small && height <= 1.5 * most_ratio * link.length {
                let ([inner, outer], first) = (link.ends.map(&row), row(members[0]));
                let others = members[1..].iter().map(|&other| (distance(&first, &row(other)), other));
                let (spread, farthest) = others.fold((0.0, members[1]), |a, b| if b.0 > a.0 { b } else { a });
                let (columns, step) = differences(&first, &row(farthest), deviations);
                let ratio = (spread / distance(&inner, &outer)).max(step * most_ratio / MOST_STEP);
                let dimensions = columns.min(differences(&inner, &outer, deviations).0).clamp(1, MOST_DIMENSIONS);
                // That copies are common is no reason to believe in a cluster of such clusters.
                let doubt = if parts[owner] < members.len() { count as f64 } else { 1.0 };
                let chance = doubt * ratio.powi((dimensions * (parts[owner] - 1)) as i32);
                if ratio <= most_ratio && chance <= FALSE_DISCOVERIES {
                    found.push(Tight { members: members.clone(), height, chance });
                    parts[owner] = 1;
                }
            }
        }
        clusters.join(link.ends, count);
        (heights[owners[0]], parts[owners[0]]) = (link.length, parts[owners[0]] + parts[owners[1]]);
    }
    // Benjamini and Hochberg's rule.
    found.sort_by(|a, b| a.chance.total_cmp(&b.chance));
    let is_rare = |&rank: &usize| found[rank - 1].chance * count as f64 <= FALSE_DISCOVERIES * rank as f64;
    found.truncate((1..=found.len()).rfind(is_rare).unwrap_or(0));
    found
}

/// Rows that share an unrounded label are copies if many do, and nearly all of those lie nearer than most rows do.
fn are_copies(count: usize, tied: &[Vec<usize>], deviations: &[f64], row: impl Fn(usize) -> Vec<f64>) -> bool {
    let reach = 0.75 * distance(deviations, &vec![0.0; deviations.len()]);
    let is_close =
        |set: &&Vec<usize>| set.len() <= count / 5 && distance(&row(set[0]), &row(set[set.len() - 1])) < reach;
    let are_many = tied.len() >= 5 && 5 * tied.iter().map(Vec::len).sum::<usize>() >= count;
    are_many && 10 * tied.iter().filter(is_close).count() >= 9 * tied.len()
}

/// The groups of two or more among rows that all differ, each in order. `tied` are sets of rows with one real label.
pub fn near_groups(count: usize, tied: &[Vec<usize>], row: impl Fn(usize) -> Vec<f64> + Sync) -> Vec<Vec<usize>> {
    if count < 6 {
        return Vec::new();
    }
    let (sketch, deviations) = (Sketch::new(count, &row), deviations(count, &row));
    // One tree parts few copies, and so shows whether there are any.
    let has_any = !tight_clusters(count, &sketch.links(count, 1), &deviations, &row).is_empty();
    let links = if has_any { sketch.links(count, TREES) } else { Vec::new() };
    let (mut tight, mut clusters) = (tight_clusters(count, &links, &deviations, &row), Clusters::new(count));
    for Tight { members, .. } in &tight {
        members.iter().for_each(|&row| clusters.join([members[0], row], count));
    }
    // Where copies are common, rows that are as close are copies too, even if another row happens to lie near them.
    if 4 * clusters.groups().map(Vec::len).sum::<usize>() >= count {
        tight.sort_by(|a, b| a.height.total_cmp(&b.height));
        let reach = 3.0 * tight[tight.len() / 2].height;
        links
            .iter()
            .take_while(|link| link.length < reach)
            .for_each(|link| clusters.join(link.ends, largest_group(count)));
    }
    if are_copies(count, tied, &deviations, row) {
        tied.iter().for_each(|set| set.iter().for_each(|&row| clusters.join([set[0], row], count / 5)));
    }
    let mut groups = Vec::from_iter(clusters.groups().cloned());
    groups.iter_mut().for_each(|group| group.sort_unstable());
    groups
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::scattered;

    fn uniform(seed: usize, row: usize, columns: usize) -> impl Iterator<Item = f64> {
        (0..columns).map(move |column| f64::from(scattered(seed, row, column)))
    }

    /// Each of the 2% of false discoveries that are allowed can spoil two groups.
    #[test]
    fn jittered_copies_are_grouped_with_their_originals() {
        let cases = [
            (10, 2, 5, 1e-8),
            (100, 2, 1, 1e-8),
            (30, 5, 5, 0.02),
            (1500, 2, 200, 0.03),
            (40, 30, 8, 0.01),
            (10, 10, 5, 1e-3),
            (20, 200, 5, 1e-6),
        ];
        for (originals, copies, columns, jitter) in cases {
            let row = |at: usize| {
                let both = uniform(0, at % originals, columns).zip(uniform(1, at, columns));
                both.map(|(value, shift)| value + jitter * shift).collect()
            };
            let groups = near_groups(originals * copies, &[], row);
            let is_whole =
                |group: &&Vec<usize>| group.iter().copied().eq((0..copies).map(|nth| group[0] + nth * originals));
            let whole = groups.iter().filter(is_whole).count();
            assert!(100 * whole >= 96 * originals, "{whole} of {originals}, in {columns} columns");
        }
    }

    /// Scattered rows have a group in about 3% of the tables. Over 12 of 100 has a chance of 1e-5.
    #[test]
    fn scattered_rows_grids_and_large_clusters_are_left_alone() {
        for columns in [1, 2, 5, 50] {
            let has_groups =
                |&seed: &usize| !near_groups(150, &[], |at| uniform(seed, at, columns).collect()).is_empty();
            assert!((0..100).filter(has_groups).count() <= 12, "{columns} columns");
        }
        assert!(near_groups(900, &[], |at| vec![(at / 30) as f64, (at % 30) as f64]).is_empty());
        let in_blob = |at: usize| uniform(0, at, 6).map(|value| value + 10.0 * (at % 5) as f64).collect();
        assert!(near_groups(200, &[], in_blob).is_empty());
        let in_shop =
            |at: usize| uniform(0, at, 1).chain((0..30).map(|shop| 5.0 * f64::from(at % 30 == shop))).collect();
        assert!(near_groups(210, &[], in_shop).is_empty());
    }
}
