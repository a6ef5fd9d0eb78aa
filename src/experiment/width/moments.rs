//! Which of a cell's moments its trials can show, and what stands in for the others.

use super::plan::WidthPlan;
use super::settings::Settings;
use crate::compute::width::tally::DeviationTally;
use crate::experiment::audit::Audit;
use crate::math::sorted;
use crate::model::network::Architecture;
use crate::model::{Pair, Stat};
use crate::network::spread;
use crate::report::summary::Moment;
use crate::stats::moments::Moments;
use crate::stats::needs::Needs;
use crate::theory::log_variance::{Chain, Heaviness};
use crate::theory::skewness::SummandShape;

/// What one cell's moments need.
#[derive(Clone, Copy)]
pub struct CellNeeds {
    pub mean: Needs,
    /// For the output, also its covariances.
    pub rms: Needs,
    /// Of the output alone.
    pub kurtosis: Needs,
}

/// For one activation at one width, each depth's network at its heaviest point. Empty where none is needed.
pub fn heaviness(settings: &Settings, plan: &WidthPlan, activation: usize) -> impl Fn(usize) -> Vec<Heaviness> + Sync {
    let Settings { spec, layer, .. } = settings;
    let channels = plan.channels.chunks(spec.depths.len()).nth(activation).unwrap_or_default();
    let piloted: Vec<_> = channels.iter().filter_map(|channel| channel.deep.as_ref()?.log_variances.as_ref()).collect();
    let net = Architecture::new(&settings.activations[activation], spec.kernel, layer.sigma, layer.bias).ok();
    let net = net.filter(|_| piloted.is_empty() && (!spec.is_one_layer() || settings.stat == Stat::Output));
    let stds = sorted(plan.pair.std.into_iter().filter(|&std| std > 0.0));
    let chains: Vec<Chain> = net.iter().flat_map(|net| stds.iter().map(|&std| Chain::new(net, std))).collect();
    let depths = &settings.spec.depths[..plan.reached(settings).nth(activation).map_or(0, |(_, reached)| reached)];
    move |width: usize| {
        let heavier = |(a, b): (Heaviness, Heaviness)| if b.log_variances[1] < a.log_variances[1] { a } else { b };
        let each = chains.iter().map(|chain| chain.heaviness(width, depths));
        each.reduce(|a, b| a.into_iter().zip(b).map(heavier).collect()).unwrap_or_else(|| {
            let at_depth =
                |pilots: &&Vec<f64>| Heaviness { log_variances: [spread::at_width(pilots, width); 2], last_std: 1.0 };
            piloted.iter().map(at_depth).collect()
        })
    }
}

impl CellNeeds {
    pub fn new(
        settings: &Settings,
        plan: &WidthPlan,
        at: usize,
        heaviness: Option<Heaviness>,
        width: usize,
        trials: u64,
    ) -> Self {
        let ((phi, _), channel) = (settings.channels()[at], &plan.channels[at]);
        let [of_mean, of_square] = heaviness.map_or([0.0; 2], |heaviness| heaviness.log_variances);
        let has_variance = channel.deep.is_some() || channel.variance.is_finite();
        let unless_infinite = |needs: Needs| if has_variance { needs } else { Needs::ENDLESS };
        let kurtosis = unless_infinite(Needs::of_mixture_kurtosis(of_square));
        if settings.stat == Stat::Output {
            // |f| goes as the root of the kernel.
            let mean = Needs::of_lognormal_mean(0.25 * of_mean).and(Needs::of_skewness(1.0, 1.0));
            return Self { mean, rms: unless_infinite(Needs::of_mixture_rms(of_mean)), kurtosis };
        }
        let last_layer = heaviness.map_or(plan.pair, |heaviness| Pair::diagonal(heaviness.last_std));
        let [mean, rms] = SummandShape::new(phi, last_layer, settings.layer.has_laplace_tails()).needs(width, trials);
        Self {
            mean: unless_infinite(mean.and(Needs::of_lognormal_mean(of_mean))),
            rms: unless_infinite(rms.and(Needs::of_lognormal_rms(of_square))),
            kurtosis,
        }
    }
}

/// The exact values that can stand in, in the kernel's units.
pub struct Exact<'a> {
    /// Whether E Q = K.
    pub is_unbiased: bool,
    pub mean: &'a dyn Fn() -> Option<f64>,
    pub rms: Option<f64>,
}

/// The moments of one cell's deviation D.
pub struct Deviations<'a> {
    pub cell: &'a DeviationTally,
    pub needs: CellNeeds,
    pub exact: Exact<'a>,
    /// What 1 in the tally stands for.
    pub unit: f64,
    /// f32's part in any of them.
    pub rounding: f64,
}

impl Deviations<'_> {
    fn scaled(&self, value: Option<f64>) -> Option<f64> {
        Some(value? * self.unit)
    }

    fn lower_bound(&self, value: Option<f64>) -> Option<f64> {
        Some((self.scaled(value)? - self.rounding).max(0.0))
    }

    /// E |D|.
    pub fn mean(&self, audit: &mut Audit) -> Moment {
        let DeviationTally { sizes, histogram, .. } = self.cell;
        match self.needs.mean.widening(sizes) {
            Some(widening) => {
                let se = self.scaled(sizes.se().map(|se| widening * se));
                Moment::estimated(self.scaled(sizes.mean()), audit.error("the mean", se, self.rounding))
            }
            None => Moment::instead((self.exact.mean)(), self.lower_bound(histogram.capped(|size| size).mean_low())),
        }
    }

    /// √(E D²).
    pub fn rms(&self, audit: &mut Audit) -> Moment {
        let DeviationTally { squares, histogram, .. } = self.cell;
        let Some(widening) = self.needs.rms.widening(squares) else {
            let [of_squares, of_sizes] = [2, 1].map(|power| histogram.capped(|size| size.powi(power)).mean_low());
            let low = of_squares.zip(of_sizes).map(|(square, size)| square.max(0.0).sqrt().max(size));
            return Moment::instead(self.exact.rms, self.lower_bound(low));
        };
        let rms = squares.mean().map(f64::sqrt);
        let se = squares.se().zip(rms).map(|(se, rms)| if se == 0.0 { 0.0 } else { widening * se / (2.0 * rms) });
        Moment::estimated(self.scaled(rms), audit.error("the RMS", self.scaled(se), self.rounding))
    }

    fn signed(&self) -> Moments {
        Moments { sum: self.cell.shift, ..self.cell.sizes }
    }

    fn with_rounding(&self, se: Option<f64>) -> Option<f64> {
        Some(self.scaled(se)?.hypot(self.rounding))
    }

    /// E D, for an entry whose limit is `kernel`. Its rare values have the limit's sign, so a negative one has no bound.
    pub fn shift(&self, kernel: f64) -> Moment {
        let signed = self.signed();
        let Some(widening) = self.needs.mean.widening(&self.cell.sizes) else {
            let low = self.scaled(signed.mean_low()).filter(|_| kernel >= 0.0).map(|low| low - self.rounding);
            return Moment::instead(self.exact.is_unbiased.then_some(0.0), low);
        };
        Moment::estimated(self.scaled(signed.mean()), self.with_rounding(signed.se().map(|se| widening * se)))
    }

    /// D's standard deviation. With m its mean, the variance's error is that of the mean of D² − 2mD.
    pub fn spread(&self) -> Moment {
        let (DeviationTally { squares, histogram, .. }, signed) = (self.cell, self.signed());
        let Some(widening) = self.needs.rms.widening(squares) else {
            // Neither dropping the sign nor capping the size can add to a variance.
            let centre = histogram.capped(|size| size).mean().unwrap_or(0.0);
            let low =
                histogram.capped(|size| (size - centre).powi(2)).mean_low().map(|variance| variance.max(0.0).sqrt());
            return Moment::instead(self.exact.rms.filter(|_| self.exact.is_unbiased), self.lower_bound(low));
        };
        let spread = signed.se().map(|se| se * (signed.count as f64).sqrt());
        let of_variance = || Some(widening * (squares.se()? + 2.0 * signed.mean()?.abs() * signed.se()?));
        let se = spread.zip(of_variance()).map(|(spread, error)| (error / (2.0 * spread)).min(error.sqrt()));
        Moment::estimated(self.scaled(spread), self.with_rounding(se))
    }
}
