//! What every result says of its network, and results as shares of the limit.

use super::plan::WidthPlan;
use super::settings::Settings;
use crate::model::Stat;
use crate::model::growth::TailClass;
use crate::model::network::Architecture;
use crate::report::known;
use crate::report::summary::Moment;
use crate::results::{Setup, WidthResult};

impl Setup {
    pub(super) fn new(settings: &Settings, plan: &WidthPlan, at: usize) -> Self {
        let (Settings { layer, spec, .. }, (phi, depth)) = (settings, settings.channels()[at]);
        let of_kernel = match Architecture::new(phi, spec.kernel, layer.sigma, layer.bias) {
            Ok(net) if !spec.is_one_layer() => net.tail_class(depth),
            _ => plan.pair.summand_class(phi),
        };
        // The output is √Q times a normal.
        let class = match (settings.stat, of_kernel) {
            (Stat::Output, TailClass::Bounded) => TailClass::Weibull(2.0),
            (Stat::Output, TailClass::Weibull(order)) => TailClass::Weibull(2.0 * order / (1.0 + order)),
            (_, class) => class,
        };
        let class = (layer.is_gaussian() && spec.network.is_none()).then_some(class);
        Self {
            depth,
            bias: layer.bias,
            kernel: spec.kernel,
            rho: layer.rho,
            sigma: layer.sigma,
            relative: settings.relative,
            limit_size: known(plan.channels[at].size),
            tail_class: class.map(TailClass::name),
            tail_order: known(class.and_then(TailClass::order)),
        }
    }
}

impl WidthResult {
    /// One that says only which cell it is of.
    pub(super) fn blank(settings: &Settings, plan: &WidthPlan, at: usize, width: usize) -> Self {
        Self {
            activation: settings.channels()[at].0.to_string(),
            network: settings.network_text(at),
            label: settings.spec.label.clone(),
            width,
            stat: settings.stat,
            exact_is_comparison: !settings.layer.is_gaussian(),
            method: "plain sampling",
            setup: Setup::new(settings, plan, at),
            ..Self::default()
        }
    }

    pub(super) fn mean_moment(&self) -> Moment {
        [self.mean, self.mean_se, self.mean_low].into()
    }

    pub(super) fn rms_moment(&self) -> Moment {
        [self.rms, self.rms_se, self.rms_low].into()
    }

    pub(super) fn kurtosis_moment(&self) -> Option<Moment> {
        self.output.as_ref().map(|f| [f.kurtosis, f.kurtosis_se, f.kurtosis_low].into())
    }

    /// Whether the trials were too few to estimate one of its moments.
    pub(super) fn has_stand_in(&self) -> bool {
        let moments = [Some(self.mean_moment()), Some(self.rms_moment()), self.kurtosis_moment()];
        moments
            .into_iter()
            .flatten()
            .any(|moment| moment.low.is_some() || (moment.se == Some(0.0) && moment.value != Some(0.0)))
    }

    /// Divides every deviation by `scale`. The thresholds that were `asked` for come back exactly.
    pub(super) fn rescale(&mut self, scale: f64, asked: &[f64]) {
        let threshold = |t: f64| asked.iter().copied().find(|share| share * scale == t).unwrap_or(t / scale);
        self.curve
            .iter_mut()
            .chain(self.sampled_curve.iter_mut().flatten())
            .for_each(|point| point.t = threshold(point.t));
        self.last_t = self.last_t.map(threshold);
        let own = [
            &mut self.mean,
            &mut self.mean_se,
            &mut self.mean_low,
            &mut self.rms,
            &mut self.rms_se,
            &mut self.rms_low,
            &mut self.rounding,
            &mut self.rms_exact,
        ];
        let levels = [&mut self.quantile_99, &mut self.bound_99, &mut self.hoeffding_99];
        let of_entry = self.entry.iter_mut().flat_map(|at| {
            [&mut at.shift, &mut at.shift_se, &mut at.shift_low, &mut at.spread, &mut at.spread_se, &mut at.spread_low]
        });
        let bounds = self.bound_curve.iter_mut().flat_map(|at| [&mut at.t, &mut at.t_hoeffding]);
        let quantiles = self.quantiles.iter_mut().flat_map(|at| [&mut at.value, &mut at.low, &mut at.high]);
        own.into_iter()
            .chain(levels)
            .chain(of_entry)
            .chain(bounds)
            .flatten()
            .chain(quantiles)
            .for_each(|value| *value /= scale);
        if let Some(regimes) = &mut self.regimes {
            let times = |value: Option<f64>, power: f64| known(value? * scale.powf(power));
            regimes.gaussian_coefficient = times(regimes.gaussian_coefficient, 2.0);
            regimes.weibull_coefficient = times(regimes.weibull_coefficient, regimes.weibull_order);
            regimes.crossover = times(regimes.crossover, -1.0);
        }
    }
}
