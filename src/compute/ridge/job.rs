//! What every trial of a run shares.

use std::sync::Arc;

use super::draws::{Draws, Splits};
use super::settings::Settings;
use super::sweep::Sweep;
use super::tally::Outcome;
use crate::backend::Device;
use crate::backend::cpu::Cpu;
use crate::compute::margin::is_exact_in_f32;
use crate::error::{Result, require};
use crate::model::{Activation, Model, subnormals};
use crate::theory::hermite::Series;
use crate::theory::risk::{Population, Spectrum, Target};
use crate::theory::scaled_series::{MAX_ORDERS, ScaledSeries};
use crate::watch::abandonable;

/// A feature map.
pub enum Form {
    /// The activation with this number.
    Plain(usize),
    /// Σ μⱼ Heⱼ(x) / j! plus noise of this level.
    Polynomial(Vec<f64>, f64),
}

impl Form {
    /// An oracle's activation, from two coefficients or five. With z a fresh normal, they are
    ///
    /// ```text
    /// a₀ + a₁x
    /// b₀ + b₁x + b₂(x² − 1)/2 + b₃(x³ − 3x)/6 + b₄z
    /// ```
    ///
    /// which are equations (16) and (17) of Demir and Doğan's spiked-covariance paper.
    pub fn oracle(coefficients: &[f64]) -> Self {
        Self::Polynomial(
            coefficients[..coefficients.len().min(4)].to_vec(),
            coefficients.get(4).copied().unwrap_or(0.0),
        )
    }
}

/// Adds to one trial of one dataset what no device does. It is given the trial's draws if the host has made them.
pub type HostWork = fn(&Job, Device<'_>, (usize, u64), Option<&Draws>, &mut [Outcome]) -> Result<()>;

pub struct Job {
    pub settings: Settings,
    pub sweep: Sweep,
    pub pool: Option<Arc<dyn Splits>>,
    pub host_work: HostWork,
    teachers: Vec<Series>,
    /// Each activation's expansion at unit scale, and at any.
    expansions: Vec<Series>,
    pub scaled: Vec<ScaledSeries>,
    /// For each dataset and row, what tuning chose.
    pub tuned: Vec<Vec<Vec<f64>>>,
    /// Plain ridge's λ for each dataset of synthetic data, by training size and then labelling. `None` for no baselines.
    pub linear_penalties: Option<Vec<Vec<f64>>>,
}

impl Job {
    /// On synthetic data, with nothing tuned and no baselines.
    pub fn new(settings: &Settings) -> Result<Self> {
        let expand = |sigma| {
            let series = Series::new(sigma, 1.0, MAX_ORDERS);
            require!(series.is_sound(), "the Hermite coefficients of '{sigma}' cannot be integrated; rewrite it");
            Ok(series)
        };
        Ok(Self {
            settings: settings.clone(),
            sweep: Sweep::new(settings),
            pool: None,
            host_work: |_, _, _, _, _| Ok(()),
            expansions: settings.activations.iter().map(expand).collect::<Result<_>>()?,
            teachers: settings.data.teachers().iter().map(expand).collect::<Result<_>>()?,
            scaled: settings.activations.iter().map(ScaledSeries::new).collect(),
            tuned: Vec::new(),
            linear_penalties: None,
        })
    }

    pub fn needs_subnormals(&self) -> bool {
        let activations = self.settings.activations.iter().zip(&self.expansions);
        let mut all = activations.chain(self.settings.data.teachers().iter().zip(&self.teachers));
        all.any(|(phi, series)| subnormals::are_needed(phi.expr(), [[1.0, series.energy.sqrt().recip() as f32]]))
    }

    /// Does a trial's work on the host, such that a stop does not wait for a long factorisation.
    pub fn on_host<T: Send + 'static>(
        self: &Arc<Self>,
        device: Device<'_>,
        work: impl FnOnce(&Self, Device<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if !self.settings.has_long_steps() {
            return work(self, device);
        }
        let (job, cpu) = (self.clone(), device.cpu.clone());
        // The run's own threads may all be waiting here. Without a pool, parallel iterators would start rayon's global
        // one, which ignores the run's thread count and is dead after a fork.
        let pool = Cpu::new(Some(1))?;
        abandonable(device.stop, move |stop| pool.install(|| work(&job, Device { cpu: &cpu, gpu: None, stop })))
    }

    /// The feature map of any model but an oracle.
    pub fn form(&self, activation: usize, model: Model) -> Form {
        let series = &self.expansions[activation];
        let surrogate = |orders: usize| {
            Form::Polynomial((0..orders).map(|order| series.mu(order)).collect(), series.residual(orders).sqrt())
        };
        model.orders().map_or(Form::Plain(activation), surrogate)
    }

    pub fn spectrum(&self, form: &Form, population: &Population) -> Spectrum {
        match form {
            Form::Plain(activation) => population.spectrum(&self.scaled[*activation]),
            Form::Polynomial(mu, level) => population.polynomial_spectrum(mu, *level),
        }
    }

    /// The teachers' shaders make the labels on a GPU only if f32 is fine enough for every one.
    pub fn teachers_for_shaders(&self) -> &[Activation] {
        let teachers = self.settings.data.teachers();
        let is_fine = |(phi, series): (&Activation, &Series)| is_exact_in_f32(phi.expr(), series.energy.sqrt());
        if teachers.iter().zip(&self.teachers).all(is_fine) { teachers } else { &[] }
    }

    pub fn teacher(&self, labelling: usize) -> &Series {
        &self.teachers[self.sweep.labellings[labelling].teacher]
    }

    /// `etas` holds each labelling's.
    pub fn target<'a>(&'a self, labelling: usize, etas: &'a [Vec<f64>]) -> Target<'a> {
        Target { series: self.teacher(labelling), eta: &etas[labelling] }
    }
}
