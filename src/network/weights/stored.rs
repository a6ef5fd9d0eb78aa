//! A matrix of which every weight is held.

use std::cell::RefCell;

use super::{Schedule, Site, Weights};
use crate::compute::ops::interface::{Matrix, Ops};
use crate::error::Result;
use crate::math::lanes::LANES;

pub struct Stored {
    values: RefCell<Matrix>,
    /// Whether `values` is Wᵀ.
    is_transposed: bool,
    /// Only with momentum.
    velocity: RefCell<Option<Matrix>>,
    schedule: Schedule,
}

impl Stored {
    /// The shape that it is held in, and whether that is its transpose. Devices work along columns, and a readout's are
    /// too short for them.
    pub fn layout(Site { shape: [rows, columns], is_first, .. }: Site) -> ([usize; 2], bool) {
        if rows < LANES && rows < columns && !is_first { ([columns, rows], true) } else { ([rows, columns], false) }
    }

    pub fn new(values: Matrix, is_transposed: bool, schedule: Schedule) -> Self {
        Self { values: values.into(), is_transposed, velocity: RefCell::default(), schedule }
    }

    fn product(
        &self,
        ops: &dyn Ops,
        is_back: bool,
        [own, scales]: [&Matrix; 2],
        onto: Option<&Matrix>,
    ) -> Result<Matrix> {
        let values = self.values.borrow();
        let factor = if is_back == self.is_transposed { values.clone() } else { ops.transposed(&values) };
        let weight = (own.rows as f64).sqrt().recip();
        // Whichever is the smaller gets the scales.
        match own.rows < factor.rows {
            true => ops.product(&factor, &ops.multiply(own, scales, None)?, weight, onto),
            false => ops.scaled_product([&factor, own], weight, Some(scales), onto),
        }
    }
}

impl Weights for Stored {
    fn times(&self, ops: &dyn Ops, inputs_and_scales: [&Matrix; 2], onto: Option<&Matrix>) -> Result<Matrix> {
        self.product(ops, false, inputs_and_scales, onto)
    }

    fn transposed_times(&self, ops: &dyn Ops, gradients_and_scales: [&Matrix; 2]) -> Result<Matrix> {
        self.product(ops, true, gradients_and_scales, None)
    }

    fn descend(&self, ops: &dyn Ops, [gradients, inputs]: [&Matrix; 2], scales: &Matrix) -> Result<()> {
        let Schedule { rate, momentum, .. } = self.schedule;
        let [left, right] = if self.is_transposed { [inputs, gradients] } else { [gradients, inputs] };
        let right = ops.transposed(&ops.multiply(right, scales, None)?);
        let (mut values, weight) = (self.values.borrow_mut(), -rate / (left.rows as f64 * right.columns as f64).sqrt());
        if momentum == 0.0 {
            *values = ops.product(left, &right, weight, Some(&values))?;
            return Ok(());
        }
        let row_of = |value: f64| ops.given([1, right.columns], &|_, _| value);
        let kept =
            self.velocity.take().map(|velocity| ops.multiply(&velocity, &row_of(momentum)?, None)).transpose()?;
        let velocity = ops.product(left, &right, 1.0, kept.as_ref())?;
        *values = ops.multiply(&velocity, &row_of(weight)?, Some(&values))?;
        self.velocity.replace(Some(velocity));
        Ok(())
    }
}
