//! The network's outputs f and y = f + noise, against their Gaussian-process limit.

use super::channel::Channel;
use super::moments::CellNeeds;
use super::settings::Settings;
use crate::compute::tally::SMALLEST_BINNED;
use crate::compute::width::tally::{OutputTally, Vector};
use crate::math::largest;
use crate::math::special::normal_tail;
use crate::report::known;
use crate::report::summary::Moment;
use crate::results::{OutputCovariance, OutputShape};
use crate::stats::moments::Moments;

impl Vector {
    fn trials(&self) -> f64 {
        self.products[0].count as f64
    }

    /// `exact` can stand in.
    fn kurtosis(&self, known: Known, exact: Option<f64>) -> Moment {
        let (trials, fourths) =
            (self.trials(), Moments { count: self.products[0].count, sum: self.powers[1], squares: self.powers[3] });
        let Some(widening) = known.needs.kurtosis.widening(&fourths).filter(|_| trials > 1.0) else {
            // Capping a size lowers its kurtosis, and no mixture of normals has one below a normal's.
            let capped = [2, 4, 6, 8].map(|power| self.sizes.capped(|size| size.powi(power)).sum / trials);
            let [kurtosis, se] = kurtosis_of(capped, trials);
            return Moment::instead(exact, (self.powers[0] > 0.0).then(|| (kurtosis - 3.0 * se).max(0.0)));
        };
        let [kurtosis, se] = kurtosis_of([0, 1, 2, 3].map(|at| self.powers[at] / trials), trials);
        Moment::estimated(Some(kurtosis), Some((widening * se).hypot(4.0 * known.rounding * (kurtosis + 3.0))))
    }

    /// The largest gap from the normal distribution function. The law is symmetric, so that of the size gives it.
    fn kolmogorov_distance(&self) -> f64 {
        let survival = self.sizes.survival().into_iter().filter(|&(edge, _)| edge > SMALLEST_BINNED);
        largest(survival.map(|(edge, count)| (0.5 * count as f64 / self.trials() - normal_tail(edge)).abs()))
    }
}

/// The excess kurtosis m₄/m₂² − 3, and its standard error by the delta method: that of the mean of (x⁴ − 2x²·m₄/m₂) / m₂².
fn kurtosis_of([m2, m4, m6, m8]: [f64; 4], trials: f64) -> [f64; 2] {
    let pull = 2.0 * m4 / m2;
    let spread = (m8 - m4 * m4 - 2.0 * pull * (m6 - m4 * m2) + pull * pull * (m4 - m2 * m2)).max(0.0);
    [m4 / (m2 * m2) - 3.0, (spread / trials).sqrt() / (m2 * m2)]
}

/// What theory says of one cell's outputs.
#[derive(Clone, Copy)]
pub struct Known {
    pub needs: CellNeeds,
    /// Var Q / K².
    pub spread: Option<f64>,
    /// Whether E Q = K off the diagonal, and on it.
    pub is_unbiased: [bool; 2],
    /// f32 may have rescaled the output by this share.
    pub rounding: f64,
}

/// `None` before the first trial.
pub fn shape(settings: &Settings, channel: &Channel, tally: &OutputTally, theory: Known) -> Option<OutputShape> {
    let [f, y] = tally.as_slice() else { return None };
    let [signal, total] = settings.measure().output_variances(channel.kernel);
    // Given the layer, f is normal with variance τ²Q, so its excess kurtosis is 3 Var Q / K². Noise dilutes it.
    let exact = |variance: f64| known(3.0 * theory.spread? * (signal / variance).powi(2));
    let distance = |vector: &Vector, variance: f64| known((variance > 0.0).then(|| vector.kolmogorov_distance()));
    let [of_f, of_y] = [(f, signal), (y, total)]
        .map(|(vector, variance)| vector.kurtosis(theory, exact(variance).filter(|_| settings.layer.is_gaussian())));
    Some(OutputShape {
        kurtosis: of_f.value,
        kurtosis_se: of_f.se,
        kurtosis_low: of_f.low,
        kurtosis_exact: exact(signal),
        ks_distance: distance(f, signal),
        y_kurtosis: of_y.value,
        y_kurtosis_se: of_y.se,
        y_kurtosis_low: of_y.low,
        y_kurtosis_exact: exact(total),
        y_ks_distance: distance(y, total),
        // The Dvoretzky–Kiefer–Wolfowitz margin √(ln(2 / 0.05) / 2n), halved like the distance.
        ks_margin: known(0.5 * (40f64.ln() / (2.0 * f.trials())).sqrt() + theory.rounding),
        covariance: covariance(settings, channel, [f, y], theory),
    })
}

fn covariance(settings: &Settings, channel: &Channel, [f, y]: [&Vector; 2], theory: Known) -> Vec<OutputCovariance> {
    let (size, trials) = (channel.scalings.len(), f.trials());
    let squares = Moments { count: f.products[0].count, sum: f.powers[0], squares: f.powers[1] };
    let (widening, scaled) =
        (theory.needs.rms.widening(&squares), |value: Option<f64>| Some(value? * channel.unit.powi(2)));
    let moment = |products: &Moments, limit: f64, on_diagonal: bool| match widening {
        Some(widening) => {
            let rounding = 2.0 * theory.rounding * (products.squares / trials).sqrt();
            Moment::estimated(scaled(products.mean()), scaled(products.se().map(|se| (widening * se).hypot(rounding))))
        }
        // Rare products have the limit's sign.
        None => {
            let low = scaled(products.mean_low())
                .filter(|_| limit >= 0.0)
                .map(|low| if on_diagonal { low.max(0.0) } else { low });
            Moment::instead(theory.is_unbiased[usize::from(on_diagonal)].then_some(limit), low)
        }
    };
    let entry = |((i, j), (f, y)): ((usize, usize), (&Moments, &Moments))| {
        let limit = settings.readout_scale().powi(2) * channel.limit[i * size + j];
        let noise = if i == j { settings.output_noise().powi(2) } else { 0.0 };
        let (f, y) = (moment(f, limit, i == j), moment(y, limit + noise, i == j));
        OutputCovariance {
            i,
            j,
            f: f.value,
            f_se: f.se,
            f_low: f.low,
            f_limit: known(limit),
            y: y.value,
            y_se: y.se,
            y_low: y.low,
            y_limit: known(limit + noise),
        }
    };
    let pairs = (0..size).flat_map(|i| (0..=i).map(move |j| (i, j)));
    pairs.zip(f.products.iter().zip(&y.products)).map(entry).collect()
}
