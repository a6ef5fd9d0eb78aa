//! The network's outputs f and y = f + noise, against their Gaussian-process limit.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Settings;
use super::plan::Channel;
use crate::compute::layer::Sums;
use crate::compute::tally::SMALLEST_BINNED;
use crate::math::lanes::LANES;
use crate::math::largest;
use crate::math::special::normal_tail;
use crate::report::extend;
use crate::rng::counter::{Field, Purpose, Walk, counter, key};
use crate::rng::draws::{Draws, Recipe};
use crate::stats::histogram::OpenHistogram;
use crate::stats::moments::Moments;
use crate::stats::tally_fields;

/// One of f and y.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Vector {
    /// The products of each pair of points: a lower triangle in row order, in the channel's unit.
    pub products: Vec<Moments>,
    /// The sums of the powers 2, 4, 6 and 8 at the first point of the pair, in its own deviations.
    pub powers: Vec<f64>,
    pub sizes: OpenHistogram,
}

tally_fields!(Vector: products, powers, sizes);

/// f, then y; empty for the other statistics.
pub type OutputTally = Vec<Vector>;

/// The limiting variances of f and y at the first point of the pair.
pub fn variances(settings: &Settings, channel: &Channel) -> [f64; 2] {
    let signal = settings.readout_scale.powi(2) * channel.kernel;
    [signal, signal + settings.output_noise.powi(2)]
}

/// Adds one trial, and gives f at the first point of the pair.
pub fn add(settings: &Settings, channel: &Channel, sums: &Sums<'_>, width: f64, tally: &mut OutputTally) -> f64 {
    let gain = settings.readout_scale / width.sqrt();
    let f: Vec<f64> =
        sums.values.iter().zip(&channel.scalings).map(|(sum, scaling)| gain * sum * scaling.unit).collect();
    let mut y = f.clone();
    if settings.output_noise > 0.0 {
        let (mut draws, walk) =
            (Draws::default(), Walk::along(counter(Purpose::OutputNoise, sums.trial, 0, 0), Field::Neuron));
        draws.fill(key(settings.seed), &walk, y.len().div_ceil(LANES), &Recipe::NORMAL);
        y.iter_mut().zip(draws.values[0].iter()).for_each(|(y, &noise)| *y += settings.output_noise * f64::from(noise));
    }
    let point = settings.layer.pair[0];
    tally.resize(2, Vector::default());
    for ((vector, values), variance) in tally.iter_mut().zip([&f, &y]).zip(variances(settings, channel)) {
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

/// The fields that the output adds to a result. f32 may have rescaled it by the share `rounding`.
pub fn fields(settings: &Settings, channel: &Channel, tally: &OutputTally, width: f64, rounding: f64) -> Value {
    let [f, y] = tally.as_slice() else { return json!({}) };
    let (trials, [signal, total]) = (f.products[0].count as f64, variances(settings, channel));
    let kurtosis = 3.0 * channel.variance / (width * channel.kernel.powi(2));
    let mut fields = json!({"rms_exact": signal.sqrt()});
    for (prefix, vector, variance) in [("", f, signal), ("y_", y, total)] {
        let [m2, m4, m6, m8] = [0, 1, 2, 3].map(|at| vector.powers[at] / trials);
        let pull = 2.0 * m4 / m2;
        let spread = (m8 - m4 * m4 - 2.0 * pull * (m6 - m4 * m2) + pull * pull * (m4 - m2 * m2)).max(0.0);
        // The law is symmetric, so its distribution function follows from that of the size.
        let survival = vector.sizes.survival().into_iter().filter(|&(edge, _)| edge > SMALLEST_BINNED);
        let distance = largest(survival.map(|(edge, count)| (0.5 * count as f64 / trials - normal_tail(edge)).abs()));
        let values = [
            ("kurtosis", m4 / (m2 * m2) - 3.0),
            ("kurtosis_se", (spread / trials).sqrt().hypot(4.0 * rounding * m4) / (m2 * m2)),
            ("kurtosis_exact", kurtosis * (signal / variance).powi(2)),
            ("ks_distance", if variance > 0.0 { distance } else { f64::NAN }),
        ];
        extend(
            &mut fields,
            values.into_iter().map(|(name, value)| (format!("{prefix}{name}"), json!(value))).collect(),
        );
    }
    let size = channel.scalings.len();
    let pairs = (0..size).flat_map(|i| (0..=i).map(move |j| (i, j)));
    let covariance = pairs.zip(f.products.iter().zip(&y.products)).map(|((i, j), (f, y))| {
        let (limit, scaled) = (settings.readout_scale.powi(2) * channel.limit[i * size + j], |value: Option<f64>| Some(value? * channel.unit.powi(2)));
        let noise = if i == j { settings.output_noise.powi(2) } else { 0.0 };
        let se = |products: &Moments| scaled(Some(products.se()?.hypot(2.0 * rounding * (products.squares / trials).sqrt())));
        json!({"i": i, "j": j, "f": scaled(f.mean()), "f_se": se(f), "f_limit": limit, "y": scaled(y.mean()), "y_se": se(y), "y_limit": limit + noise})
    });
    // The Dvoretzky–Kiefer–Wolfowitz margin at 95%, halved like the distance.
    let margin = 0.5 * (40f64.ln() / (2.0 * trials)).sqrt() + rounding;
    extend(&mut fields, json!({"ks_margin": margin, "covariance": covariance.collect::<Vec<_>>()}));
    fields
}
