//! A dry run of the operations, which finds the memory and the work that one trial takes.
//!
//! It takes each state as a single segment, and counts only a real segment's worth of one that is not kept.

use std::cell::Cell;
use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use super::constants::{Constant, Map};
use super::gpu::segment_len;
use super::interface::{Matrix, Ops, Program, Random};
use crate::backend::gpu::Demand;
use crate::compute::attention::Scoring;
use crate::compute::attention::gpu::TILE;
use crate::compute::counts::EDGES;
use crate::compute::draw::NORMAL_WORK;
use crate::compute::pivoted::{self, Factors};
use crate::compute::softmax::Mask;
use crate::compute::source::QUAD_WORK;
use crate::compute::stack::bytes;
use crate::error::Result;

/// A matrix that is not kept may be there twice: in a buffer of a pool that nothing else fits, or in f64 on the host.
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
        let rows_held = rows.min(self.segment_len.get().max(self.columns.min(pivoted::MAX_POINTS)));
        self.of_size(rows, columns, bytes(rows_held, columns).max(bytes(columns, rows_held)), work_each)
    }

    /// With the heads of A, which are never cut into segments.
    fn like(&self, a: &Matrix, rows: usize, work_each: f64) -> Matrix {
        if a.heads == 1 {
            self.make(rows, a.columns, work_each)
        } else {
            self.heads([a.heads, rows, a.columns], work_each)
        }
    }

    fn heads(&self, [heads, rows, columns]: [usize; 3], work_each: f64) -> Matrix {
        let mut matrix = self.of_size(heads * rows, columns, bytes(heads * rows, columns), work_each);
        (matrix.rows, matrix.heads) = (rows, heads);
        matrix
    }

    /// The room and the work of attention with this many products, beside its results.
    fn tiles(&self, queries: &Matrix, mask: Mask, products: f64) -> [Matrix; 4] {
        let &Matrix { rows, columns, heads, .. } = queries;
        let shapes = Vec::from_iter(mask.tiles(columns, TILE).map(|tile| [tile.rows.len(), tile.columns.len()]));
        let entries: usize = shapes.iter().map(|[keys, queries]| keys * queries).sum();
        self.work.update(|work| work + (heads * entries) as f64 * (products * rows as f64 + NORMAL_WORK));
        let keys = shapes.iter().map(|&[keys, _]| keys).max().unwrap_or(1);
        let (tile, copies) = ([heads, keys, columns.min(TILE)], [heads, rows, columns]);
        [tile, tile, copies, copies].map(|shape| self.heads(shape, 0.0))
    }

    fn of_size(&self, rows: usize, columns: usize, size: f64, work_each: f64) -> Matrix {
        let held = Held { bytes: Cell::new(0.0), live: self.live.clone() };
        self.hold(&held, COPIES * size);
        self.largest.update(|largest| largest.max(size));
        self.work.update(|work| work + (rows * columns) as f64 * (work_each + QUAD_WORK / 4.0));
        Matrix::new(rows, columns, held)
    }
}

impl Ops for DryRun {
    fn segment_len(&self, allowed: RangeInclusive<usize>) -> usize {
        self.segment_len.set(segment_len(self.columns, allowed));
        usize::MAX
    }

    fn constant(&self, constant: Constant) -> Matrix {
        Matrix::new(constant.rows, constant.columns, Held { bytes: Cell::new(0.0), live: self.live.clone() })
    }

    fn given(&self, [rows, columns]: [usize; 2], _: &(dyn Fn(usize, usize) -> f64 + Sync)) -> Result<Matrix> {
        Ok(self.make(rows, columns, 0.0))
    }

    fn appended(&self, a: Option<Matrix>, b: &Matrix, most: usize) -> Result<Matrix> {
        let mut all = a.unwrap_or_else(|| {
            let size = bytes(most, b.rows);
            let room = self.of_size(b.rows, 0, size, 0.0);
            self.hold(room.values(), size);
            room
        });
        all.columns += b.columns;
        Ok(all)
    }

    fn strays(&self) -> Result<Matrix> {
        Ok(self.make(1, 1, 0.0))
    }

    fn draw(&self, random: Random, neurons: Range<usize>) -> Result<Matrix> {
        Ok(self.make(neurons.len(), random.columns, NORMAL_WORK))
    }

    fn scaled_product(&self, [a, b]: [&Matrix; 2], _: f64, _: Option<&Matrix>, _: Option<&Matrix>) -> Result<Matrix> {
        Ok(self.make(a.rows, b.columns, a.columns as f64))
    }

    fn transposed(&self, a: &Matrix) -> Matrix {
        let mut view = a.clone();
        (view.rows, view.columns) = (a.columns, a.rows);
        view
    }

    fn join(&self, parts: &[(&Matrix, Range<usize>)]) -> Result<Matrix> {
        Ok(self.like(parts[0].0, parts.iter().map(|(_, rows)| rows.len()).sum(), 1.0))
    }

    fn pick_rows(&self, a: &Matrix, places: &Matrix) -> Result<Matrix> {
        Ok(self.heads([1, a.columns, places.columns], 1.0))
    }

    fn inner(&self, a: &Matrix, b: &Matrix, _: f64, _: Option<&Matrix>) -> Result<Matrix> {
        Ok(self.make(a.columns, b.columns, a.rows as f64))
    }

    fn column_sums(&self, a: &Matrix, _: Option<&Matrix>, _: f64, _: Option<&Matrix>) -> Result<Matrix> {
        Ok(self.like(a, 1, a.rows as f64))
    }

    fn column_maxima(&self, a: &Matrix, _: Option<&Matrix>) -> Result<Matrix> {
        Ok(self.like(a, 1, a.rows as f64))
    }

    fn count_sizes(&self, a: &Matrix, _: Option<&Matrix>) -> Result<Matrix> {
        Ok(self.make(1, EDGES, (a.rows * a.columns) as f64 * QUAD_WORK / EDGES as f64))
    }

    fn multiply_add(&self, operands: &[&Matrix]) -> Result<Matrix> {
        Ok(self.like(operands[0], operands[0].rows, 1.0))
    }

    fn split_heads(&self, a: &Matrix, heads: usize) -> Result<Matrix> {
        Ok(self.heads([heads, a.rows / heads, a.columns], 0.0))
    }

    fn join_heads(&self, a: &Matrix) -> Result<Matrix> {
        Ok(self.heads([1, a.heads * a.rows, a.columns], 0.0))
    }

    fn turn(&self, a: &Matrix, _: [&Matrix; 2], _: f32, _: &Matrix) -> Result<Matrix> {
        Ok(self.like(a, a.rows, 2.0))
    }

    fn repeat_heads(&self, a: &Matrix, heads: usize) -> Result<Matrix> {
        Ok(self.heads([heads, a.rows, a.columns], 0.0))
    }

    fn sum_heads(&self, a: &Matrix) -> Result<Matrix> {
        Ok(self.heads([1, a.rows, a.columns], a.heads as f64))
    }

    fn ranks(&self, a: &Matrix) -> Result<Matrix> {
        Ok(self.like(a, a.rows, a.rows as f64))
    }

    fn attend(&self, [queries, _, values]: [&Matrix; 3], scoring: Scoring) -> Result<[Matrix; 3]> {
        let (_tiles, row) = (self.tiles(queries, scoring.mask, 2.0), || self.make(1, queries.columns, 0.0));
        Ok([self.like(queries, values.rows, 0.0), row(), row()])
    }

    fn attend_back(&self, heads: [&Matrix; 3], scoring: Scoring, _: &Matrix) -> Result<[Matrix; 3]> {
        let _tiles = self.tiles(heads[0], scoring.mask, 5.0);
        Ok(heads.map(|own| self.like(own, own.rows, 0.0)))
    }

    fn map(&self, a: &Matrix, _: Map) -> Result<Matrix> {
        Ok(self.like(a, a.rows, NORMAL_WORK / 2.0))
    }

    fn factor(&self, covariance: &Matrix, _: pivoted::Range, with_undo: bool) -> Result<Factors<Matrix>> {
        let square = || self.make(covariance.rows, covariance.rows, covariance.rows as f64);
        let _left_to_factor = [square(), square()];
        Ok(Factors { root: square(), undo: with_undo.then(square) })
    }

    fn keep(&self, segment: &Matrix) {
        self.hold(segment.values(), bytes(segment.rows * segment.heads, segment.columns));
    }
}
