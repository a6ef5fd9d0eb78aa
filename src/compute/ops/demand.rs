//! A dry run of the operations, which finds the memory and the work that one trial takes.
//!
//! It takes each state as a single segment, and counts only a real segment's worth of one that is not kept.

use std::cell::Cell;
use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use super::constants::{Constant, Map};
use super::gpu::SEGMENT_LEN;
use super::interface::{Matrix, Ops, Program, Random};
use crate::backend::gpu::Demand;
use crate::compute::columns::EDGES;
use crate::compute::draw::NORMAL_WORK;
use crate::compute::pivoted::{self, Factors};
use crate::compute::softmax::Mask;
use crate::compute::source::QUAD_WORK;
use crate::compute::stack::bytes;
use crate::error::Result;

/// A matrix that is not kept may be there twice: transposed on a GPU, or in f64 on the host.
const COPIES: f64 = 2.0;

pub fn demand(program: &dyn Program, width: usize, depths: &[usize]) -> Demand {
    demand_of(program.constants().columns, |ops| program.draw(ops, width, depths, &mut |_, _| Ok(())))
}

/// Of any work on states with this many columns.
pub fn demand_of(columns: usize, work: impl FnOnce(&dyn Ops) -> Result<()>) -> Demand {
    let dry_run = DryRun { columns, ..DryRun::default() };
    work(&dry_run).expect("counting cannot fail");
    Demand { bytes: dry_run.peak.get(), largest: dry_run.largest.get(), work: dry_run.work.get() }
}

#[derive(Default)]
struct DryRun {
    columns: usize,
    segment_len: Cell<usize>,
    live: Rc<Cell<f64>>,
    peak: Cell<f64>,
    largest: Cell<f64>,
    work: Cell<f64>,
}

/// A matrix's bytes, which are given back when it is dropped.
struct Held {
    bytes: Cell<f64>,
    live: Rc<Cell<f64>>,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.live.update(|live| live - self.bytes.get());
    }
}

impl DryRun {
    fn hold(&self, held: &Held, bytes: f64) {
        self.live.update(|live| live + bytes - held.bytes.replace(bytes));
        self.peak.update(|peak| peak.max(self.live.get()));
    }

    /// `work_each` is for each entry.
    fn make(&self, rows: usize, columns: usize, work_each: f64) -> Matrix {
        let longest = self.segment_len.get().max(self.columns);
        // A transposed state has its neurons across.
        let [short, long] =
            if rows > self.columns { [columns, rows.min(longest)] } else { [rows, columns.min(longest)] };
        let size = bytes(short, long).max(bytes(long, short));
        let held = Held { bytes: Cell::new(0.0), live: self.live.clone() };
        self.hold(&held, COPIES * size);
        self.largest.update(|largest| largest.max(size));
        self.work.update(|work| work + (rows * columns) as f64 * (work_each + QUAD_WORK / 4.0));
        Matrix::new(rows, columns, held)
    }
}

impl Ops for DryRun {
    fn segment_len(&self, allowed: RangeInclusive<usize>) -> usize {
        self.segment_len.set(SEGMENT_LEN.clamp(*allowed.start(), *allowed.end()));
        usize::MAX
    }

    fn constant(&self, constant: Constant) -> Matrix {
        Matrix::new(constant.rows, self.columns, Held { bytes: Cell::new(0.0), live: self.live.clone() })
    }

    fn draw(&self, random: Random, neurons: Range<usize>) -> Result<Matrix> {
        Ok(self.make(neurons.len(), random.columns, NORMAL_WORK))
    }

    fn product(&self, a: &Matrix, b: &Matrix, _: f64, _: Option<&Matrix>) -> Result<Matrix> {
        Ok(self.make(a.rows, b.columns, a.columns as f64))
    }

    fn transposed(&self, a: &Matrix) -> Matrix {
        self.make(a.columns, a.rows, 0.0)
    }

    fn join(&self, parts: &[(&Matrix, Range<usize>)]) -> Result<Matrix> {
        Ok(self.make(parts.iter().map(|(_, rows)| rows.len()).sum(), parts[0].0.columns, 1.0))
    }

    fn inner(&self, a: &Matrix, b: &Matrix, _: f64, _: Option<&Matrix>) -> Result<Matrix> {
        Ok(self.make(a.columns, b.columns, a.rows as f64))
    }

    fn column_sums(&self, a: &Matrix, _: f64, _: Option<&Matrix>) -> Result<Matrix> {
        Ok(self.make(1, a.columns, a.rows as f64))
    }

    fn column_maxima(&self, a: &Matrix, _: Option<&Matrix>) -> Result<Matrix> {
        Ok(self.make(1, a.columns, a.rows as f64))
    }

    fn count_sizes(&self, a: &Matrix, _: Option<&Matrix>) -> Result<Matrix> {
        Ok(self.make(EDGES, a.columns, a.rows as f64))
    }

    fn softmax(&self, logits: &Matrix, _: Mask) -> Result<[Matrix; 2]> {
        Ok([logits.rows, 1].map(|rows| self.make(rows, logits.columns, NORMAL_WORK)))
    }

    fn multiply(&self, a: &Matrix, _: &Matrix, _: Option<&Matrix>) -> Result<Matrix> {
        Ok(self.make(a.rows, a.columns, 1.0))
    }

    fn map(&self, a: &Matrix, _: Map) -> Result<Matrix> {
        Ok(self.make(a.rows, a.columns, NORMAL_WORK / 2.0))
    }

    fn factor(&self, covariance: &Matrix, _: pivoted::Range, with_undo: bool) -> Result<Factors<Matrix>> {
        let square = || self.make(covariance.rows, covariance.rows, covariance.rows as f64);
        let _left_to_factor = [square(), square()];
        Ok(Factors { root: square(), undo: with_undo.then(square) })
    }

    fn keep(&self, segment: &Matrix) {
        self.hold(segment.values(), bytes(segment.rows, segment.columns));
    }
}
