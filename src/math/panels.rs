//! Cholesky's factorisation of a large matrix, on all threads, in steps that show progress and can be stopped.
//! Only lower halves are kept, so a matrix and its factor together take the memory of one.

use std::ops::Range;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, Par};
use rayon::prelude::*;

use super::linalg::{dot, gram};
use crate::error::Result;
use crate::watch::Phase;

/// A multiple of the rows that faer's widest product takes at once, and no power of two, which would alias in the cache.
const PANEL: usize = 240;
/// The side of the blocks that entries are asked for in.
pub const BLOCK: usize = 4 * PANEL;

pub fn spans(len: usize, step: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    (0..len).step_by(step).map(move |start| start..len.min(start + step))
}

/// A symmetric matrix. Each panel holds some neighbouring columns, from their diagonal block down.
pub struct Symmetric {
    size: usize,
    panels: Vec<Mat<f64>>,
}

/// L, with L Lᵀ the matrix, in the same panels.
pub struct Factor(Symmetric);

impl Symmetric {
    pub fn from_fn(size: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let panel = |span: Range<usize>| {
            Mat::from_fn(size - span.start, span.len(), |i, j| entry(span.start + i, span.start + j))
        };
        Self { size, panels: spans(size, PANEL).map(panel).collect() }
    }

    /// `block` gives the entries of some rows by the same or later columns, in row order.
    pub fn from_blocks(size: usize, block: impl Fn(Range<usize>, Range<usize>) -> Result<Vec<f64>>) -> Result<Self> {
        let mut panels = Vec::new();
        for near in spans(size, BLOCK) {
            let empty = |span: Range<usize>| Mat::zeros(size - near.start - span.start, span.len());
            let mut own = Vec::from_par_iter(Vec::from_iter(spans(near.len(), PANEL)).into_par_iter().map(empty));
            for far in spans(size, BLOCK).filter(|far| far.start >= near.start) {
                for (nth, entries) in block(near.clone(), far.clone())?.chunks_exact(far.len()).enumerate() {
                    let (column, top) =
                        (own[nth / PANEL].col_as_slice_mut(nth % PANEL), near.start + nth / PANEL * PANEL);
                    let first = top.max(far.start);
                    column[first - top..far.end - top].copy_from_slice(&entries[first - far.start..]);
                }
            }
            panels.extend(own);
        }
        Ok(Self { size, panels })
    }

    pub fn entry(&self, i: usize, j: usize) -> f64 {
        let top = i.min(j) / PANEL * PANEL;
        self.panels[top / PANEL][(i.max(j) - top, i.min(j) - top)]
    }

    /// The steps that [`Self::factor`] counts, and so does [`Factor::inverse_blocks`].
    pub fn steps(&self) -> usize {
        self.panels.iter().zip(1..).map(|(panel, visits)| visits * panel.nrows()).sum()
    }

    /// Of the matrix with `added` on its diagonal. `None` if a pivot is no larger than its own rounding.
    pub fn factor(&self, added: &[f64], phase: &Phase<'_>) -> Result<Option<Factor>> {
        let copy = |(panel, added): (&Mat<f64>, &[f64])| {
            let mut panel = panel.clone();
            added.iter().enumerate().for_each(|(at, value)| panel[(at, at)] += value);
            panel
        };
        let mut panels = Vec::from_par_iter(self.panels.par_iter().zip(added.par_chunks(PANEL)).map(copy));
        let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(PANEL, Par::Seq, Default::default()));
        for (nth, span) in spans(self.size, PANEL).enumerate() {
            let (panel, later) = panels[nth..].split_first_mut().expect("each span has a panel");
            let (mut top, below) = panel.as_mut().split_at_row_mut(span.len());
            let stack = MemStack::new(&mut scratch);
            let is_definite =
                cholesky_in_place(top.rb_mut(), Default::default(), Par::Seq, stack, Default::default()).is_ok();
            let rounding = |at: usize| self.size as f64 * f64::EPSILON * (self.entry(at, at) + added[at]);
            if !is_definite || !span.enumerate().all(|(k, at)| top[(k, k)].powi(2) > rounding(at)) {
                return Ok(None);
            }
            in_bands(below.transpose_mut(), PANEL)
                .for_each(|band| solve_lower_triangular_in_place(top.rb(), band, Par::Seq));
            let panel = &*panel;
            later.par_iter_mut().with_max_len(1).try_for_each(|other| {
                let rows = panel.subrows(panel.nrows() - other.nrows(), other.nrows());
                let across = rows.subrows(0, other.ncols()).transpose();
                matmul(other.as_mut(), Accum::Add, rows, across, -1.0, Par::Seq);
                phase.advance(other.nrows())
            })?;
            phase.advance(panel.nrows())?;
        }
        Ok(Some(Factor(Self { size: self.size, panels })))
    }
}

/// Its columns, so many at a time.
pub fn in_bands(mut rest: MatMut<'_, f64>, width: usize) -> impl IndexedParallelIterator<Item = MatMut<'_, f64>> {
    let mut bands = Vec::new();
    while rest.ncols() > 0 {
        let columns = width.min(rest.ncols());
        let (band, later) = rest.split_at_col_mut(columns);
        bands.push(band);
        rest = later;
    }
    bands.into_par_iter().with_max_len(1)
}

impl Factor {
    /// Replaces B by L⁻¹B, on one thread. B may leave out whole panels' rows at its top, if they are zero.
    /// `go_on` hears of the rows of each panel that is used.
    pub fn forward(&self, mut rest: MatMut<'_, f64>, go_on: impl Fn(usize) -> Result<()>) -> Result<()> {
        for panel in &self.0.panels[(self.0.size - rest.nrows()) / PANEL..] {
            let ((top, below), (mut solved, mut later)) =
                (panel.split_at_row(panel.ncols()), rest.split_at_row_mut(panel.ncols()));
            solve_lower_triangular_in_place(top, solved.rb_mut(), Par::Seq);
            matmul(later.rb_mut(), Accum::Add, below, solved.rb(), -1.0, Par::Seq);
            rest = later;
            go_on(panel.nrows())?;
        }
        Ok(())
    }

    /// (L Lᵀ)⁻¹B.
    pub fn solve(&self, mut columns: Mat<f64>, phase: &Phase<'_>) -> Result<Mat<f64>> {
        self.forward(columns.as_mut(), |_| phase.advance(0))?;
        for panel in self.0.panels.iter().rev() {
            let own = columns.as_mut().subrows_mut(self.0.size - panel.nrows(), panel.nrows());
            let ((top, below), (mut solved, later)) =
                (panel.split_at_row(panel.ncols()), own.split_at_row_mut(panel.ncols()));
            matmul(solved.rb_mut(), Accum::Add, below.transpose(), later.rb(), -1.0, Par::Seq);
            solve_upper_triangular_in_place(top.transpose(), solved, Par::Seq);
        }
        Ok(columns)
    }

    /// Blocks on the diagonal of (L Lᵀ)⁻¹, which follow each other: the products of columns of L⁻¹, which is never held whole.
    pub fn inverse_blocks(&self, blocks: &[Range<usize>], phase: &Phase<'_>) -> Result<Vec<Mat<f64>>> {
        let of_band = |blocks: &[Range<usize>]| {
            let (start, end) = (blocks[0].start, blocks[blocks.len() - 1].end);
            let top = start / PANEL * PANEL;
            let mut columns = Mat::from_fn(self.0.size - top, end - start, |i, j| f64::from(top + i == start + j));
            self.forward(columns.as_mut(), |rows| phase.advance(rows))?;
            let block = |block: &Range<usize>| match columns.col_as_slice(block.start - start) {
                only if block.len() == 1 => Mat::full(1, 1, dot(only, only)),
                _ => gram(columns.subcols(block.start - start, block.len()).transpose()),
            };
            Ok(Vec::from_iter(blocks.iter().map(block)))
        };
        let bands = Vec::from_iter(blocks.chunk_by(|a, b| a.start / PANEL == b.start / PANEL));
        Ok(bands.into_par_iter().with_max_len(1).map(of_band).collect::<Result<Vec<_>>>()?.concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;
    use crate::watch::Watch;

    /// The matrix min(i, j) + 1 has a tridiagonal inverse, with 2, …, 2, 1 on its diagonal and −1 beside it.
    #[test]
    fn a_random_walks_covariance_has_its_known_inverse() {
        let (size, watch) = (BLOCK + PANEL + 7, Watch::default());
        let block = |rows: Range<usize>, columns: Range<usize>| {
            Ok(rows.flat_map(|i| columns.clone().map(move |j| i.min(j) as f64 + f64::from(i != j))).collect())
        };
        let (matrix, phase) = (Symmetric::from_blocks(size, block).unwrap(), watch.begin("testing", 0));
        let factor = matrix.factor(&vec![1.0; size], &phase).unwrap().unwrap();
        let solved = factor.solve(Mat::from_fn(size, 1, |i, _| f64::from(i == PANEL)), &phase).unwrap();
        (0..size).for_each(|at| assert_close(solved[(at, 0)], [2.0, -1.0, 0.0][at.abs_diff(PANEL).min(2)], 1e-10, at));
        for blocks in [1, 7, PANEL + 1].map(|len| Vec::from_iter(spans(size, len))) {
            for (span, block) in blocks.iter().zip(factor.inverse_blocks(&blocks, &phase).unwrap()) {
                for (i, j) in span.clone().flat_map(|i| span.clone().map(move |j| (i, j))) {
                    let expected = if i.min(j) + 1 == size { 1.0 } else { [2.0, -1.0, 0.0][i.abs_diff(j).min(2)] };
                    assert_close(block[(i - span.start, j - span.start)], expected, 1e-10, (i, j));
                }
            }
        }
        assert!(Symmetric::from_fn(300, |_, _| 0.1).factor(&[1e-16; 300], &phase).unwrap().is_none());
    }
}
