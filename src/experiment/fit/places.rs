//! The third reading of an array, row by row: where its largest sizes lie, how large each row and column is, and what
//! rounding does to it.

use super::rounding::{BLOCK, Rounding, largest_size, sum_of};
use super::tally::Largest;
use crate::data::sample::{Sample, Stretch};
use crate::error::Result;
use crate::math::lanes::vectorized;
use crate::stats::Tally;
use crate::watch::Phase;

/// A longer row is read in parts, and its columns are not compared.
const LONGEST_ROW: u64 = 1 << 19;
/// More rows than this are not compared.
const MAX_ROWS: u64 = 1 << 22;
/// This many of the largest sizes are kept, with their places.
const MOST_KEPT: usize = 256;

/// Of the sizes in one row or column.
#[derive(Clone, Copy, Default)]
pub struct LineSums {
    pub squares: f64,
    /// How many are in the array's tail.
    pub hits: f64,
}

#[derive(Default)]
pub struct Places {
    /// The largest size and any far ones, each with its place in row order, from the largest down.
    pub largest: Vec<(f64, u64)>,
    /// Each row's sums. A long row has several entries, and the first of each pair is its number.
    rows: Vec<(u64, LineSums)>,
    column_squares: Vec<f64>,
    column_hits: Vec<f64>,
    pub rounding: Rounding,
}

impl Tally for Places {
    fn merge(&mut self, later: &Self) {
        self.largest.extend(&later.largest);
        self.keep_largest();
        self.rows.extend(&later.rows);
        self.column_squares.merge(&later.column_squares);
        self.column_hits.merge(&later.column_hits);
        self.rounding.merge(&later.rounding);
    }
}

impl Places {
    fn keep_largest(&mut self) {
        self.largest.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.largest.truncate(MOST_KEPT);
    }

    pub fn rows(&self) -> Vec<LineSums> {
        let add = |sums: LineSums, (_, part): &(u64, LineSums)| LineSums {
            squares: sums.squares + part.squares,
            hits: sums.hits + part.hits,
        };
        self.rows.chunk_by(|a, b| a.0 == b.0).map(|parts| parts.iter().fold(LineSums::default(), add)).collect()
    }

    pub fn columns(&self) -> Vec<LineSums> {
        self.column_squares.iter().zip(&self.column_hits).map(|(&squares, &hits)| LineSums { squares, hits }).collect()
    }
}

/// What the earlier readings settled. Sizes are distances from the centre.
pub struct Known {
    pub centre: f64,
    /// The size at which the tail starts, and the largest.
    pub threshold: f64,
    pub peak: f64,
    /// Beyond this, a size is too far for the bulk.
    pub far: f64,
    /// With no centring.
    pub largest_value: f64,
}

struct Reader<'a> {
    known: &'a Known,
    row_len: u64,
    row_count: u64,
    /// The largest value of each row, where rows are too long to hold.
    row_peaks: Vec<Largest>,
}

pub fn read(sample: &Sample, known: &Known, phase: &Phase<'_>) -> Result<Places> {
    let (row_len, row_count) = (sample.row_len(), sample.len() / sample.row_len());
    let mut reader = Reader { known, row_len, row_count, row_peaks: Vec::new() };
    reader.row_peaks = match row_count {
        _ if row_len <= LONGEST_ROW => Vec::new(),
        1 => vec![Largest(known.largest_value)],
        _ => sample.scan(phase, |stretch| reader.row_peaks_in(stretch))?,
    };
    sample.scan_cut(phase, &|place| reader.cut(place), |stretch| reader.places_in(stretch))
}

impl Reader<'_> {
    /// The start of a place's row, or in a long row that of its block.
    fn cut(&self, place: u64) -> u64 {
        place - if self.row_len <= LONGEST_ROW { place % self.row_len } else { place % self.row_len % BLOCK }
    }

    fn row_peaks_in(&self, stretch: Stretch<'_>) -> Result<Vec<Largest>> {
        let mut peaks = vec![Largest(0.0); self.row_count as usize];
        stretch.for_each_tile(|place, values| {
            let (own, next) = values.split_at(values.len().min((self.row_len - place % self.row_len) as usize));
            for (peak, part) in peaks[(place / self.row_len) as usize..].iter_mut().zip([own, next]) {
                peak.merge(&Largest(largest_size(part)));
            }
        })?;
        Ok(peaks)
    }

    fn places_in(&self, stretch: Stretch<'_>) -> Result<Places> {
        let columns = vec![0.0; if self.row_len <= LONGEST_ROW { self.row_len as usize } else { 0 }];
        let mut places = Places { column_squares: columns.clone(), column_hits: columns, ..Places::default() };
        let (mut waiting, mut sizes) = (Vec::new(), Vec::new());
        stretch.for_each_tile(|place, values| {
            waiting.extend_from_slice(values);
            let end = place + values.len() as u64;
            let start = end - waiting.len() as u64;
            let ready = (self.cut(end) - start) as usize;
            sizes.resize(ready, 0.0);
            vectorized!(_ => self.add(start, &mut waiting[..ready], &mut sizes, &mut places));
            waiting.drain(..ready);
        })?;
        places.keep_largest();
        Ok(places)
    }

    /// Whole rows, or whole blocks of long ones. What is not finite counts as 0.
    #[inline(always)]
    fn add(&self, start: u64, values: &mut [f64], sizes: &mut [f64], places: &mut Places) {
        let &Known { centre, threshold, peak, far, largest_value } = self.known;
        let (per_peak, per_largest) = (peak.recip(), largest_value.recip());
        for (value, size) in values.iter_mut().zip(sizes.iter_mut()) {
            *size = if value.is_finite() { (*value - centre).abs() } else { 0.0 };
            *value = if value.is_finite() { *value * per_largest } else { 0.0 };
        }
        if largest_size(sizes) >= far.min(peak) {
            let kept = sizes.iter().copied().zip(start..).filter(|&(size, _)| size >= far.min(peak));
            places.largest.extend(kept);
            if places.largest.len() > 16 * MOST_KEPT {
                places.keep_largest();
            }
        }
        places.rounding.add(values);
        let (square, hit) =
            (|size: f64| (size * per_peak).powi(2), |size: f64| if size >= threshold { 1.0 } else { 0.0 });
        let (mut row, mut column, mut done) = (start / self.row_len, start % self.row_len, 0);
        while done < values.len() {
            let len = ((self.row_len - column) as usize).min(values.len() - done);
            let (values, sizes) = (&values[done..][..len], &sizes[done..][..len]);
            let row_peak = match self.row_peaks.get(row as usize) {
                Some(peak) => peak.0 * per_largest,
                None => largest_size(values),
            };
            places.rounding.add_of_row(values, row_peak);
            if self.row_count <= MAX_ROWS {
                places.rows.push((row, LineSums { squares: sum_of(sizes, square), hits: sum_of(sizes, hit) }));
            }
            for ((squares, hits), &size) in places.column_squares.iter_mut().zip(&mut places.column_hits).zip(sizes) {
                *squares += square(size);
                *hits += hit(size);
            }
            (row, column, done) = (row + 1, 0, done + len);
        }
    }
}
