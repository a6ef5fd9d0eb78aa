//! The network's outputs f and y = f + noise, on the host.

use super::measure::{ChannelUnits, Measure};
use super::tally::{OutputTally, Vector};
use crate::compute::layer::Sums;
use crate::compute::tally::SMALLEST_BINNED;
use crate::math::lanes::LANES;
use crate::rng::counter::{Field, Purpose, Walk, counter};
use crate::rng::draws::{Draws, Recipe};
use crate::stats::moments::Moments;

/// Adds one trial, and gives f at the first point of the pair.
pub fn add(measure: &Measure, channel: &ChannelUnits, sums: &Sums<'_>, width: f64, tally: &mut OutputTally) -> f64 {
    let gain = measure.readout_scale / width.sqrt();
    let f: Vec<f64> =
        sums.values.iter().zip(&channel.scalings).map(|(sum, scaling)| gain * sum * scaling.unit).collect();
    let mut y = f.clone();
    if measure.output_noise > 0.0 {
        let (mut draws, walk) =
            (Draws::default(), Walk::along(counter(Purpose::OutputNoise, sums.trial, 0, 0), Field::Neuron));
        draws.fill(measure.key, &walk, y.len().div_ceil(LANES), &Recipe::NORMAL);
        y.iter_mut().zip(draws.values[0].iter()).for_each(|(y, &noise)| *y += measure.output_noise * f64::from(noise));
    }
    let point = measure.point;
    tally.resize(2, Vector::default());
    for ((vector, values), variance) in tally.iter_mut().zip([&f, &y]).zip(measure.output_variances(channel.kernel)) {
        vector.products.resize(values.len() * (values.len() + 1) / 2, Moments::default());
        let products = (0..values.len()).flat_map(|i| values[..=i].iter().map(move |other| values[i] * other));
        vector
            .products
            .iter_mut()
            .zip(products)
            .for_each(|(moments, product)| moments.add(product / channel.unit.powi(2)));
        let square = if variance > 0.0 { values[point].powi(2) / variance } else { 0.0 };
        vector.powers.resize(4, 0.0);
        (1..).zip(&mut vector.powers).for_each(|(power, sum)| *sum += square.powi(power));
        vector.sizes.add(square.sqrt().max(SMALLEST_BINNED));
    }
    f[point]
}
