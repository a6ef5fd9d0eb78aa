//! From one network's readings to its statistics, in f64.

use super::traced::Traced;
use crate::math::largest;
use crate::network::reading::Reading;

pub const STATISTICS: usize = 10;

/// The numbers that are taken of a layer, in the order of [`Measured::statistics`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    Rms,
    Peak,
    Kurtosis,
    /// 1 − cosine.
    Gap,
    Entropy,
    Gradient,
    Loss,
    Logit,
    Load,
    GradientTotal,
}

impl Statistic {
    pub const ALL: [Self; STATISTICS] = [
        Self::Rms,
        Self::Peak,
        Self::Kurtosis,
        Self::Gap,
        Self::Entropy,
        Self::Gradient,
        Self::Loss,
        Self::Logit,
        Self::Load,
        Self::GradientTotal,
    ];
}

/// One layer of one network. A statistic is `None` where the layer has no such thing, or is all zeros.
#[derive(Clone, Default)]
pub struct Measured {
    pub rms: f64,
    pub peak: f64,
    pub kurtosis: Option<f64>,
    /// 1 − cosine.
    pub gap: Option<f64>,
    pub entropy: Option<f64>,
    /// That of attention which is spread evenly over all that it may see.
    pub uniform_entropy: Option<f64>,
    pub gradient: Option<f64>,
    pub loss: Option<f64>,
    pub logit: Option<f64>,
    pub load: Option<f64>,
    /// Of the whole network, on its last layer.
    pub gradient_total: Option<f64>,
    /// How many values the state has, and how many of them reach each edge.
    pub values: u64,
    pub counts: Vec<f64>,
}

/// One layer's readings.
#[derive(Clone, Default)]
struct Gathered {
    squares: Vec<f64>,
    fourth_powers: Vec<f64>,
    peaks: Vec<f64>,
    distances: Vec<f64>,
    counts: Vec<f64>,
    heads: f64,
    /// Summed over the heads, as they are and if they were uniform.
    entropies: [f64; 2],
    gradient: Option<f64>,
    loss: Option<f64>,
    logit: Option<f64>,
    load: Option<f64>,
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

impl Traced {
    /// The readings are those of one network, in their order.
    pub fn measure(&self, readings: impl IntoIterator<Item = ((usize, Reading), Vec<f64>)>) -> Vec<Measured> {
        let (mut layers, mut gradient_factor) = (vec![Gathered::default(); self.layers()], self.gradient_factor);
        // The norm of all the gradients so far, where a tied table's two count apart, and the inner product of those two.
        let (mut total, mut tied) = (None::<f64>, 0.0);
        for ((layer, reading), values) in readings {
            let gathered = &mut layers[layer];
            match reading {
                Reading::Squares => gathered.squares = values,
                Reading::FourthPowers => gathered.fourth_powers = values,
                Reading::Peaks => gathered.peaks = values,
                Reading::Distances => gathered.distances = values,
                Reading::Counts => gathered.counts = values,
                Reading::Entropies { heads, mask } => {
                    let uniform = (0..values.len()).map(|column| (mask.seen(column, values.len()).len() as f64).ln());
                    gathered.entropies[0] += mean(&values);
                    gathered.entropies[1] += heads as f64 * mean(&Vec::from_iter(uniform));
                    gathered.heads += heads as f64;
                }
                // Rounding can take a loss that is all but 0 below it.
                Reading::Losses => gathered.loss = Some(mean(&values[..values.len() - 1]).abs()),
                Reading::Rescaling => gradient_factor *= values[0],
                Reading::Logits => gathered.logit = Some(largest(values.into_iter().chain(gathered.logit))),
                Reading::Load => gathered.load = Some(largest(values.into_iter().chain(gathered.load))),
                Reading::SquaredGradient { unit } | Reading::OuterGradient { unit } => {
                    // `abs` and not `max`, so that a NaN is carried along.
                    let norm = values.iter().sum::<f64>().abs().sqrt() * (unit / gradient_factor);
                    total = Some(total.unwrap_or(0.0).hypot(norm));
                    if matches!(reading, Reading::SquaredGradient { .. }) {
                        gathered.gradient = Some(gathered.gradient.unwrap_or(0.0).hypot(norm));
                    }
                }
                Reading::TiedGradients { unit } => tied = values.iter().sum::<f64>() * (unit / gradient_factor),
            }
        }
        let each = layers.into_iter().zip(&self.blocks);
        let mut measured =
            Vec::from_iter(each.map(|(gathered, (_, gauge))| gathered.measured(&gauge.units, gauge.width)));
        let with_tied =
            |total: f64| if tied == 0.0 { total } else { total * (1.0 + 2.0 * (tied / total) / total).abs().sqrt() };
        measured[self.layers() - 1].gradient_total = total.map(with_tied);
        measured
    }
}

impl Gathered {
    fn measured(self, units: &[f64], width: usize) -> Measured {
        let top = largest(units.iter().copied());
        let squares =
            Vec::from_iter(self.squares.iter().zip(units).map(|(square, unit)| square * (unit / top).powi(2)));
        let times_squares = |normed: &[f64], power: i32| {
            Vec::from_iter(normed.iter().zip(&squares).map(|(normed, square)| normed * square.powi(power)))
        };
        let (mean_square, alive) = (mean(&squares), self.squares.iter().filter(|&&square| square > 0.0).count());
        let [entropy, uniform_entropy] = self.entropies.map(|sum| (self.heads > 0.0).then(|| sum / self.heads));
        Measured {
            rms: top * mean_square.sqrt(),
            peak: top * largest(times_squares(&self.peaks, 1)).sqrt(),
            kurtosis: (mean_square > 0.0).then(|| mean(&times_squares(&self.fourth_powers, 2)) / mean_square.powi(2)),
            // For unit vectors, the mean of 1 − cosine over all pairs is their sample variance.
            gap: (alive > 1).then(|| self.distances.iter().sum::<f64>() / (alive - 1) as f64),
            entropy,
            uniform_entropy,
            gradient: self.gradient,
            loss: self.loss,
            logit: self.logit,
            load: self.load,
            gradient_total: None,
            values: (width * units.len()) as u64,
            counts: self.counts,
        }
    }
}

impl Measured {
    pub fn statistics(&self) -> [Option<f64>; STATISTICS] {
        [
            Some(self.rms),
            Some(self.peak),
            self.kurtosis,
            self.gap,
            self.entropy,
            self.gradient,
            self.loss,
            self.logit,
            self.load,
            self.gradient_total,
        ]
    }
}
