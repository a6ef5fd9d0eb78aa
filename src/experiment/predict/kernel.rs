//! A network's limiting kernel between standardised points, and the Gaussian process that it makes.

use std::ops::Range;
use std::sync::Arc;

use super::candidate::Candidate;
use crate::data::Table;
use crate::error::{Result, bad_input, require};
use crate::math::linalg::dot;
use crate::math::panels::Symmetric;
use crate::model::{Activation, Points};
use crate::network::design::Design;
use crate::regression::noise::LeftOut;
use crate::regression::process::{Process, Solution};
use crate::regression::standardise::Standard;
use crate::regression::targets::{Guess, Targets};
use crate::setting::{BIAS, NETWORK, RAW, SIGMA};
use crate::theory::kernel::require_finite;
use crate::watch::Watch;

/// Squared lengths must stay far inside f64.
const LARGEST_VALUE: f64 = 1e100;

#[derive(Clone)]
pub struct PointSet {
    pub table: Arc<Table>,
    lengths: Vec<f64>,
}

impl PointSet {
    /// Of one row or more.
    pub fn standardised(rows: impl Iterator<Item = Vec<f64>>, standard: &Standard) -> Result<Self> {
        Self::new(rows.map(|row| standard.apply(row)))
    }

    pub fn new(rows: impl Iterator<Item = Vec<f64>>) -> Result<Self> {
        let (count, mut values, mut lengths) = (rows.size_hint().0, Vec::new(), Vec::new());
        for row in rows {
            values.reserve_exact(if lengths.is_empty() { count * row.len() } else { 0 });
            lengths.push(dot(&row, &row).sqrt());
            values.extend(row);
        }
        require!(
            lengths.iter().all(|&length| length < LARGEST_VALUE),
            "a point has a value beyond {LARGEST_VALUE:e}; look for a wrong value, or leave out any {RAW}"
        );
        let columns = values.len() / lengths.len();
        Ok(Self { table: Arc::new(Table::from_values(values, columns)?), lengths })
    }

    pub fn len(&self) -> usize {
        self.lengths.len()
    }

    fn points(&self, rows: Range<usize>) -> Points {
        let (table, lengths) = (self.table.clone(), self.lengths[rows.clone()].to_vec());
        let per_length = Vec::from_iter(lengths.iter().map(|&length| if length > 0.0 { length.recip() } else { 0.0 }));
        let direction =
            move |at: usize| table.row(rows.start + at).into_iter().map(|value| value * per_length[at]).collect();
        Points {
            direction: Arc::new(direction),
            dim: self.table.columns(),
            stds: lengths.clone(),
            lengths,
            has_bias: false,
        }
    }
}

/// One network's, among some training points and from any others to them.
pub struct LimitKernel {
    phi: Activation,
    design: Design,
    pub training: PointSet,
}

impl LimitKernel {
    pub fn new(network: &Candidate, training: &PointSet) -> Result<Self> {
        let design = network.spec.design(&network.phi, &network.layer(&training.table))?;
        if let Some(obstacle) = &design.outline.obstacle {
            return Err(bad_input!("{NETWORK} has no infinite-width limit to predict with: {obstacle}"));
        }
        require!(
            !design.outline.mixes_columns,
            "{NETWORK} mixes its points, so a row's prediction would depend on the others"
        );
        Ok(Self { phi: network.phi.clone(), design, training: training.clone() })
    }

    /// In row order. With no `columns`, it is of the rows by themselves.
    fn between(&self, rows: &Points, columns: Option<&Points>, watch: &Watch) -> Result<Vec<f64>> {
        let entries = self.design.matrices(rows, columns, &watch.silent())?.remove(0);
        require_finite(&self.phi, &entries).map(|()| entries)
    }

    /// The same among the training points.
    pub fn block(&self, rows: Range<usize>, columns: Option<Range<usize>>, watch: &Watch) -> Result<Vec<f64>> {
        self.between(&self.training.points(rows), columns.map(|columns| self.training.points(columns)).as_ref(), watch)
    }

    /// From some new points to all the training points.
    pub fn cross(&self, new: &PointSet, rows: Range<usize>, watch: &Watch) -> Result<Vec<f64>> {
        self.between(&new.points(rows), Some(&self.training.points(0..self.training.len())), watch)
    }

    fn diagonal(&self, points: &PointSet, rows: Range<usize>, watch: &Watch) -> Result<Vec<f64>> {
        let entries = self.design.diagonals(&points.lengths[rows], &watch.silent())?.remove(0);
        require_finite(&self.phi, &entries).map(|()| entries)
    }

    /// What a point's entry with itself has beyond its entry with an equal row. Only dropout gives any.
    fn nugget(&self, point: usize, watch: &Watch) -> Result<f64> {
        let own = || point..point + 1;
        Ok((self.diagonal(&self.training, own(), watch)?[0] - self.block(own(), Some(own()), watch)?[0]).max(0.0))
    }

    pub fn process<'a>(&self, targets: &'a Targets, watch: &Watch) -> Result<Process<'a>> {
        let has_nugget = |point: usize| self.design.outline.has_masks && targets.counts[point] > 1.0;
        let nuggets =
            (0..targets.len()).map(|point| if has_nugget(point) { self.nugget(point, watch) } else { Ok(0.0) });
        let phase = watch.begin("finding the training kernel", targets.len().pow(2) / 2);
        let kernel = Symmetric::from_blocks(targets.len(), |near, far| {
            let entries = self.block(near.clone(), (near != far).then_some(far), watch)?;
            phase.advance(entries.len()).map(|()| entries)
        })?;
        let process = Process::new(kernel, targets).with_nuggets(nuggets.collect::<Result<_>>()?);
        require!(process.mean_diagonal > 1e-280, "the network's kernel is 0 on these points; change {SIGMA} or {BIAS}");
        Ok(process)
    }

    /// At this noise, or else at the best.
    pub fn solve(&self, targets: &Targets, noise: Option<f64>, watch: &Watch) -> Result<(Solution, LeftOut)> {
        let process = self.process(targets, watch)?;
        let best = noise.is_none().then(|| process.best(watch)).transpose()?;
        let solution = process.solve_from(best.as_ref().map(|best| best.noise).or(noise).unwrap_or_default(), watch)?;
        let left_out = best.map_or_else(|| process.left_out(&solution, watch), Ok)?;
        Ok((solution, left_out))
    }

    /// At the first `count` of some new points.
    pub fn predict(&self, solution: &Solution, new: &PointSet, count: usize, watch: &Watch) -> Result<Guess> {
        solution.predict(
            count,
            |tile| Ok([self.diagonal(new, tile.clone(), watch)?, self.cross(new, tile, watch)?]),
            watch,
        )
    }
}
