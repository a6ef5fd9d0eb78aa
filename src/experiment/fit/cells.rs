//! Where the values of each bin lay before they were rounded.
//!
//! On a grid, such as bfloat16 or int8, a value stands for all that lies within half a step of it. A bin's own edges
//! fall anywhere between the grid's points, and would bias the order. So a cell reaches from halfway to the next value
//! below it to halfway to the next above. Without a grid those gaps are tiny, and nothing changes.

use super::ladder::Ladder;
use super::tally::Extent;
use crate::math::bisect;
use crate::stats::tail_order::Cell;

/// With fewer on both sides, two parameters cannot be fitted.
const FEWEST_CELLS: usize = 3;

struct Occupied {
    bin: usize,
    /// Its place among the tally's extents.
    extent: usize,
    low: f64,
    high: f64,
    count: u64,
    /// With those of the later cells on its side.
    from_here: u64,
}

pub struct Cells<'a> {
    ladder: &'a Ladder,
    /// Above the centre, and below it.
    sides: [Vec<Occupied>; 2],
    /// Half a step is at most this share of a size. A wider gap is only a lack of values.
    reach: f64,
}

impl<'a> Cells<'a> {
    pub fn new(ladder: &'a Ladder, extents: &[Extent]) -> Self {
        let sides = [0, 1].map(|side| {
            Vec::from_iter(extents.iter().enumerate().skip(side).step_by(2).filter(|(_, extent)| extent.count > 0))
        });
        // No later step of a float's grid is over twice as large a share of its value as the first.
        let first_step = |side: &Vec<(usize, &Extent)>| match side[..] {
            [(_, first), (_, second), ..] => (second.least - first.most) / first.most,
            _ => 0.0,
        };
        let fuller = sides.iter().max_by_key(|side| side.iter().map(|(_, extent)| extent.count).sum::<u64>());
        // Where the centre is a power of two, as for gains near 1, one side's steps are twice the other's.
        let widest = sides.iter().map(first_step).fold(0.0, f64::max);
        let reach = widest.min(2.0 * fuller.map_or(0.0, first_step)).min(0.5);
        let occupied = |side: Vec<(usize, &Extent)>| {
            let gap_after = |nth: usize| Some(side.get(nth + 1)?.1.least - side[nth].1.most);
            let half =
                |gap: Option<f64>, size: f64| gap.map_or(0.5 * reach * size, |gap| (gap / 2.0).min(reach * size));
            let cell = |(nth, &(extent, &Extent { count, least, most })): (usize, &(usize, &Extent))| {
                let (below, above) = (nth.checked_sub(1).and_then(gap_after), gap_after(nth));
                let (low, high) = (least - half(below.or(above), least), most + half(above.or(below), most));
                Occupied { bin: extent / 2, extent, low, high, count, from_here: 0 }
            };
            let mut cells = Vec::from_iter(side.iter().enumerate().map(cell));
            cells.iter_mut().rfold(0, |later, cell| {
                cell.from_here = later + cell.count;
                cell.from_here
            });
            cells
        };
        Self { ladder, sides: sides.map(occupied), reach }
    }

    /// One side's cells from a bin on, and the size that they were counted for passing.
    fn side_from(&self, side: usize, bin: usize) -> (&[Occupied], f64) {
        let cells = &self.sides[side][self.sides[side].partition_point(|cell| cell.bin < bin)..];
        let latest = self.ladder.edge(bin) * (1.0 + self.reach);
        (cells, cells.first().map_or(latest, |first| first.low.min(latest)))
    }

    /// The cells from a bin on, each with its place among the tally's extents. None if the grid is too coarse.
    pub fn above(&self, bin: usize) -> (Vec<Cell>, Vec<usize>) {
        let sides = [0, 1].map(|side| self.side_from(side, bin));
        let is_fine = sides.iter().any(|(cells, _)| cells.len() >= FEWEST_CELLS);
        let each = sides.into_iter().filter(|_| is_fine).flat_map(|(cells, start)| {
            cells.iter().map(move |&Occupied { extent, low, high, count, .. }| {
                (Cell { start, low, high, count: count as f64 }, extent)
            })
        });
        each.unzip()
    }

    /// The values whose distance from a shifted centre passes `t`, as if each cell were filled evenly.
    pub fn passing(&self, t: f64, shift: f64) -> f64 {
        let on_side = |cells: &[Occupied], size: f64| {
            cells.get(cells.partition_point(|cell| cell.high <= size)).map_or(0.0, |cell| {
                cell.from_here as f64 - cell.count as f64 * ((size - cell.low) / (cell.high - cell.low)).max(0.0)
            })
        };
        on_side(&self.sides[0], t + shift) + on_side(&self.sides[1], t - shift)
    }

    /// The distance from a shifted centre that as many values pass as pass `t` now.
    pub fn threshold_shifted(&self, t: f64, shift: f64) -> f64 {
        let count = self.passing(t, 0.0);
        bisect(t - shift.abs(), t + shift.abs(), 8, |moved| self.passing(moved, shift) > count)
    }

    /// The tail that starts at `t`, as it would be about a shifted centre.
    pub fn above_shifted(&self, t: f64, shift: f64) -> Vec<Cell> {
        let threshold = self.threshold_shifted(t, shift);
        let on_side = |(side, nearer): (usize, f64)| {
            let (cells, start) = self.side_from(side, self.ladder.bin(threshold + nearer));
            cells.iter().map(move |cell| {
                let [start, low, high] = [start, cell.low, cell.high].map(|size| size - nearer);
                Cell { start, low, high, count: cell.count as f64 }
            })
        };
        [shift, -shift].into_iter().enumerate().flat_map(on_side).filter(|cell| cell.start > 0.0).collect()
    }

    /// For each bin up to the last that has values: the size that those from it on have passed, and their number.
    pub fn survival(&self) -> Vec<(f64, u64)> {
        let last = self.sides.iter().flatten().map(|cell| cell.bin + 1).max().unwrap_or(0);
        let (mut counts, mut points) = ([0; 2], Vec::new());
        for bin in (0..last).rev() {
            let mut moment = 0.0;
            for (side, count) in counts.iter_mut().enumerate() {
                let (cells, start) = self.side_from(side, bin);
                *count += cells.first().filter(|cell| cell.bin == bin).map_or(0, |cell| cell.count);
                moment += *count as f64 * start;
            }
            points.push((moment / (counts[0] + counts[1]) as f64, counts[0] + counts[1]));
        }
        points.reverse();
        points
    }
}
