//! The scales of a quantised array, for the whole of it, for each row or for each block: value = scale × (stored − zero).

use std::sync::Arc;

use super::Sample;
use super::storage::Storage;
use crate::error::Result;
use crate::stats::Tally;
use crate::watch::Phase;

#[derive(Clone)]
pub struct Scales {
    of_blocks: Sample,
    zeros: Option<Sample>,
    /// What the stored scales are multiplied by.
    factor: f64,
    /// For each of the array's axes, its length and that of a block.
    axes: Vec<[u64; 2]>,
    /// Each block's scale and zero. A model's would fill the memory, so they are read only for the array in hand.
    read: Vec<[f64; 2]>,
}

/// The side of the blocks of which `count` cover `side`. The last may be cut short, but only where they are of a usual size.
fn block_side(side: u64, count: u64) -> Option<u64> {
    let even = side.div_ceil(count.max(1));
    [even.next_power_of_two(), even]
        .into_iter()
        .find(|&block| side.div_ceil(block) == count && (block.is_power_of_two() || side.is_multiple_of(block)))
}

/// The scales along each axis of the array.
fn counts_along(shape: &[u64], of_scales: &[u64]) -> Option<Vec<u64>> {
    let ones = |count: usize| vec![1; count];
    match of_scales {
        _ if of_scales.iter().all(|&side| side == 1) => Some(ones(shape.len())),
        _ if of_scales.len() == shape.len() => Some(of_scales.into()),
        _ if shape.starts_with(of_scales) => Some([of_scales, &ones(shape.len() - of_scales.len())].concat()),
        _ if shape.ends_with(of_scales) => Some([&ones(shape.len() - of_scales.len()), of_scales].concat()),
        _ => None,
    }
}

/// Values in their stored order.
struct InOrder(Vec<f64>);

impl Tally for InOrder {
    fn merge(&mut self, later: &Self) {
        self.0.extend(&later.0);
    }
}

impl Scales {
    /// `None` if the shapes do not fit together.
    pub fn new(array: &Sample, of_blocks: &Sample, zeros: Option<&Sample>, factor: f64) -> Option<Self> {
        let is_in_row_order = |sample: &Sample| sample.len() > 0 && !sample.is_in_column_order();
        let are_usable = [array, of_blocks].into_iter().chain(zeros).all(is_in_row_order)
            && zeros.is_none_or(|zeros| zeros.len() == of_blocks.len());
        let counts = counts_along(&array.shape, &of_blocks.shape).filter(|_| are_usable)?;
        let axes = array.shape.iter().zip(counts).map(|(&side, count)| Some([side, block_side(side, count)?]));
        let axes = axes.collect::<Option<_>>()?;
        Some(Self { of_blocks: of_blocks.clone(), zeros: zeros.cloned(), factor, axes, read: Vec::new() })
    }

    /// The number of the block that holds a place, and how many values from there on stay in it.
    fn block_at(&self, place: u64) -> (usize, usize) {
        let (mut rest, mut block, mut stride) = (place, 0, 1);
        for &[side, length] in self.axes.iter().rev() {
            block += rest % side / length * stride;
            (rest, stride) = (rest / side, stride * side.div_ceil(length));
        }
        let run =
            self.axes.last().map_or(1, |&[side, length]| (length - place % side % length).min(side - place % side));
        (block as usize, run as usize)
    }

    /// To neighbouring values, of which the first is at this place.
    pub fn apply(&self, mut place: u64, mut values: &mut [f64]) {
        while !values.is_empty() {
            let (block, run) = self.block_at(place);
            let ([scale, zero], (run, rest)) = (self.read[block], values.split_at_mut(run.min(values.len())));
            run.iter_mut().for_each(|value| *value = scale * (*value - zero));
            (place, values) = (place + run.len() as u64, rest);
        }
    }
}

impl Sample {
    fn all_values(&self, phase: &Phase<'_>) -> Result<Vec<f64>> {
        let found = self.opened()?.scan(phase, |stretch| {
            let mut values = Vec::new();
            stretch.for_each_tile(|_, tile| values.extend(tile)).map(|()| InOrder(values))
        });
        Ok(found?.0)
    }

    /// The name of the array that holds its scales.
    pub(crate) fn scaled_by(&self) -> Option<String> {
        self.scales.as_ref().map(|scales| scales.of_blocks.name.clone())
    }

    /// The step of a coarse grid that its scales blur, as a share of a value; or else 0.
    pub(crate) fn blurred_step(&self) -> f64 {
        let has_many_scales = self.scales.as_ref().is_some_and(|scales| scales.of_blocks.len() > 1);
        if has_many_scales && self.storage == Storage::Float8 { 0.125 } else { 0.0 }
    }

    /// The same, ready to be scanned.
    pub(crate) fn with_scales_read(&self, phase: &Phase<'_>) -> Result<Self> {
        let Some(scales) = &self.scales else { return Ok(self.clone()) };
        let zeros = scales.zeros.as_ref().map(|zeros| zeros.all_values(phase)).transpose()?.unwrap_or_default();
        let blocks =
            scales.of_blocks.all_values(phase)?.into_iter().zip(zeros.into_iter().chain(std::iter::repeat(0.0)));
        let read = blocks.map(|(scale, zero)| [scales.factor * scale, zero]).collect();
        Ok(Self { scales: Some(Arc::new(Scales { read, ..(**scales).clone() })), ..self.clone() })
    }
}
