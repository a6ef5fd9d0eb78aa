//! A matrix that is drawn only in the directions that it is asked about, as in Lu, *Householder Dice* (2021).
//!
//! Let U and V be orthonormal bases of all the inputs and all the gradients that it has met. What is known of its start is
//!
//! ```text
//! W₀ = A Uᵀ + V Bᵀ.
//! ```
//!
//! A new direction u of the inputs joins U, and A gets the column (I − VVᵀ)z for fresh normals z. That leaves VᵀW₀ as it
//! was, and is exact in law. Gradients do the same to V and B. The steps are kept as their factors G and X, so after K
//! steps on P columns it takes 3(m + n)KP floats.

use std::cell::RefCell;

use super::{Schedule, Site, Weights};
use crate::compute::network::model::FULL_RANGE;
use crate::compute::ops::constants::Map;
use crate::compute::ops::interface::{Matrix, Ops, Random};
use crate::error::Result;
use crate::network::planner::Planner;
use crate::rng::counter::Purpose;

/// Added to a covariance's diagonal as a share of it, so that its factorisation drops no direction.
const SHIFT: f64 = 5e-4;
/// A unit direction whose variance falls by more than this factor when the basis is taken away again was only rounding.
/// Scaling it up would magnify the basis's own errors from step to step.
const LARGEST_FALL: f64 = 2.0;

/// 1 below [`LARGEST_FALL`], and else 0.
pub fn is_new(planner: &mut Planner<'_>) -> Map {
    planner.function(&format!("step({LARGEST_FALL} - x)"))
}

/// The inputs' side, or the outputs'. Its matrices have a column for each column that it has met.
pub(super) struct Side {
    pub neurons: usize,
    /// U or V, with columns whose mean square is 1, or 0 where nothing was new.
    pub basis: Option<Matrix>,
    /// A or B, which lies on the other side.
    pub images: Option<Matrix>,
    /// X or G.
    steps: Option<Matrix>,
    normals: Random,
}

pub struct Revealed {
    pub(super) sides: RefCell<[Side; 2]>,
    schedule: Schedule,
}

impl Revealed {
    pub fn new(Site { layer, shape: [rows, columns], .. }: Site, schedule: Schedule) -> Self {
        let side = |neurons, purpose| Side {
            neurons,
            basis: None,
            images: None,
            steps: None,
            normals: Random::normal(purpose, layer, 0),
        };
        Self { sides: [side(columns, Purpose::Weights), side(rows, Purpose::UnseenWeights)].into(), schedule }
    }

    /// The matrix, from the side `own` to the other, times some columns over the root of their length.
    fn apply(
        &self,
        ops: &dyn Ops,
        (own, other): (&mut Side, &Side),
        [columns, scales]: [&Matrix; 2],
        onto: Option<&Matrix>,
    ) -> Result<Matrix> {
        let (mean, most) = ((own.neurons as f64).recip(), self.schedule.columns);
        let (directions, coordinates) = new_directions(ops, own.basis.as_ref(), columns, self.schedule)?;
        let normals = ops.draw(Random { columns: columns.columns, ..own.normals }, 0..other.neurons)?;
        let images = split(ops, other.basis.as_ref(), &normals)?.0;
        own.normals.round += 1;
        own.basis = Some(ops.appended(own.basis.take(), &directions, most)?);
        let images = ops.appended(own.images.take(), &images, most)?;
        let images = own.images.insert(images);

        let add = |factor: &Matrix, small: &Matrix, weight: f64, onto: Option<&Matrix>| {
            ops.product(factor, &ops.multiply(small, scales, None)?, weight, onto)
        };
        let mut product = add(images, &coordinates, 1.0, onto)?;
        if let Some((basis, images)) = other.basis.as_ref().zip(other.images.as_ref()) {
            let weight = (own.neurons as f64 / other.neurons as f64).sqrt();
            product = add(basis, &ops.inner(images, columns, mean, None)?, weight, Some(&product))?;
        }
        if let Some((own_steps, other_steps)) = own.steps.as_ref().zip(other.steps.as_ref()) {
            let overlaps = self.with_momentum(ops, ops.inner(own_steps, columns, mean, None)?)?;
            product = add(other_steps, &overlaps, -self.schedule.rate / (other.neurons as f64).sqrt(), Some(&product))?;
        }
        Ok(product)
    }

    /// Multiplies each step's rows by how far it has gone: 1 + μ + … + μᵃ, where a steps have come after it.
    fn with_momentum(&self, ops: &dyn Ops, overlaps: Matrix) -> Result<Matrix> {
        let (momentum, &Matrix { rows, columns, .. }) = (self.schedule.momentum, &overlaps);
        if momentum == 0.0 {
            return Ok(overlaps);
        }
        let shares =
            Vec::from_iter((1..=rows / columns).rev().map(|age| (1.0 - momentum.powi(age as i32)) / (1.0 - momentum)));
        ops.multiply(&overlaps, &ops.given([rows, columns], &|row, _| shares[row / columns])?, None)
    }
}

/// What is left of some columns outside a basis, and their coordinates in it.
fn split(ops: &dyn Ops, basis: Option<&Matrix>, columns: &Matrix) -> Result<(Matrix, Option<Matrix>)> {
    let Some(basis) = basis else { return Ok((columns.clone(), None)) };
    let inside = ops.inner(basis, columns, (columns.rows as f64).recip(), None)?;
    Ok((ops.product(basis, &inside, -1.0, Some(columns))?, Some(inside)))
}

/// The matrix that makes some columns orthonormal, from their covariance times `shifts`. With no shifts, it drops a
/// direction that is under about 1% of its column.
fn whitening(ops: &dyn Ops, columns: &Matrix, shifts: Option<&Matrix>) -> Result<Matrix> {
    let covariance = ops.inner(columns, columns, (columns.rows as f64).recip(), None)?;
    let covariance = shifts.map_or(Ok(covariance.clone()), |shifts| ops.multiply(&covariance, shifts, None))?;
    Ok(ops.transposed(&ops.factor(&covariance, FULL_RANGE, true)?.undo.expect("it was asked for")))
}

/// Orthonormal directions that a basis lacks to span some columns, and the columns' coordinates in it and in them.
///
/// What is left outside the basis is factored at its own scale, since in lazy training it is a thousandth of the whole.
/// Shifted rounds first bring out its weak directions, as in Fukaya et al., *Shifted Cholesky QR* (2020). Normalising
/// magnifies the rounding that lies inside the basis, so the basis is then taken away a second time.
fn new_directions(
    ops: &dyn Ops,
    basis: Option<&Matrix>,
    columns: &Matrix,
    schedule: Schedule,
) -> Result<(Matrix, Matrix)> {
    let (mean, count) = ((columns.rows as f64).recip(), columns.columns);
    let (outside, inside) = split(ops, basis, columns)?;
    let shifts = ops.given([count; 2], &|row, column| if row == column { 1.0 + SHIFT } else { 1.0 })?;
    let whiten = |columns: Matrix, shifts| ops.product(&columns, &whitening(ops, &columns, shifts)?, 1.0, None);
    let nearly_orthonormal = [Some(&shifts), Some(&shifts), None].into_iter().try_fold(outside.clone(), whiten)?;
    let cleaned = split(ops, basis, &nearly_orthonormal)?.0;
    let last = whitening(ops, &cleaned, None)?;
    let is_new = ops.map(&ops.column_sums(&last, Some(&last), 1.0, None)?, schedule.is_new)?;
    let directions = ops.product(&cleaned, &ops.multiply(&last, &is_new, None)?, 1.0, None)?;
    let along = ops.inner(&directions, &outside, mean, None)?;
    let coordinates = ops.join(&Vec::from_iter(inside.iter().chain([&along]).map(|part| (part, 0..part.rows))))?;
    Ok((directions, coordinates))
}

impl Weights for Revealed {
    fn times(&self, ops: &dyn Ops, inputs_and_scales: [&Matrix; 2], onto: Option<&Matrix>) -> Result<Matrix> {
        let [inputs, outputs] = &mut *self.sides.borrow_mut();
        self.apply(ops, (inputs, outputs), inputs_and_scales, onto)
    }

    fn transposed_times(&self, ops: &dyn Ops, gradients_and_scales: [&Matrix; 2]) -> Result<Matrix> {
        let [inputs, outputs] = &mut *self.sides.borrow_mut();
        self.apply(ops, (outputs, inputs), gradients_and_scales, None)
    }

    fn descend(&self, ops: &dyn Ops, [gradients, inputs]: [&Matrix; 2], scales: &Matrix) -> Result<()> {
        let factors = [&ops.multiply(inputs, scales, None)?, gradients];
        for (side, factor) in self.sides.borrow_mut().iter_mut().zip(factors) {
            side.steps = Some(ops.appended(side.steps.take(), factor, self.schedule.columns)?);
        }
        Ok(())
    }
}
