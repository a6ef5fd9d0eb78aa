//! One trial of one scene: every model at every setting, on the same draws.

use std::ops::Range;
use std::sync::Arc;

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::real::Pool;
use super::solver::{Fit, Solver, times};
use super::sweep::{Data, Place, Scene, Sweep};
use super::{Model, Settings, synthetic};
use crate::backend::Device;
use crate::compute::features::FeatureMap;
use crate::compute::matrix::{Matrix, MatrixOps};
use crate::data::table::Table;
use crate::error::{Error, Result};
use crate::math::largest;
use crate::math::linalg::{dot, operator_norm};
use crate::model::activation::Activation;
use crate::stats::moments::Moments;
use crate::stats::tally_fields;
use crate::theory::hermite::{Series, to_monomials};
use crate::theory::risk::{Equivalent, MOST_ORDERS, Population, Spectrum, Target};

/// The deterministic equivalent needs an eigendecomposition, so only these trials and sizes get it.
pub const THEORY_TRIALS: u64 = 3;
pub const THEORY_FEATURES: usize = 2048;

/// One model at one setting.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cell {
    pub train: Moments,
    pub train_mse: Moments,
    pub test: Moments,
    pub eta: Moments,
    pub correlation: Moments,
    pub theory: Moments,
    /// The gaps (6) and (7) to the plain model's moments.
    pub moment_gaps: Vec<Moments>,
    /// Its test error less each model's.
    pub gaps: Vec<Moments>,
    pub in_f64: u64,
    /// The trials whose features were too nearly parallel for the exact moments.
    pub inexact: u64,
}

tally_fields!(Cell: train, train_mse, test, eta, correlation, theory, moment_gaps, gaps, in_f64, inexact);

/// By scene, then by row.
pub type RidgeTally = Vec<Vec<Cell>>;

/// Pre-activations and surrogate noise, rows by features, and a column for each labelling.
pub struct Rows<B> {
    pub pre: Matrix<B>,
    pub noise: Matrix<B>,
    pub labels: Mat<f64>,
}

pub struct Draws<B> {
    pub train: Rows<B>,
    pub test: Option<Rows<B>>,
    pub population: Option<Population>,
    /// For each labelling, each feature's ηᵢ.
    pub etas: Vec<Vec<f64>>,
    /// For each labelling of real data, ‖mean(xy)‖.
    pub correlations: Vec<f64>,
}

/// A feature map.
pub enum Form<'a> {
    Plain(&'a Activation),
    /// Σ μⱼ Heⱼ(x) / j! plus noise of this level.
    Polynomial(Vec<f64>, f64),
}

impl Form<'_> {
    /// From the coefficients of (16), or of (17), whose fifth is the noise.
    pub fn oracle(coefficients: &[f64]) -> Self {
        Self::Polynomial(
            coefficients[..coefficients.len().min(4)].to_vec(),
            coefficients.get(4).copied().unwrap_or(0.0),
        )
    }

    pub fn features<O: MatrixOps>(&self, ops: &O, rows: &Rows<O::Buffer>) -> Result<Matrix<O::Buffer>> {
        match self {
            Self::Plain(sigma) => {
                ops.features(&rows.pre, &FeatureMap::Activation { expr: sigma.expr(), scalings: &[[1.0; 2]] })
            }
            Self::Polynomial(mu, level) => {
                let monomials: Vec<f32> = to_monomials(mu).into_iter().map(|value| value as f32).collect();
                ops.features(
                    &rows.pre,
                    &FeatureMap::Polynomial { monomials: &monomials, level: *level as f32, noise: &rows.noise },
                )
            }
        }
    }

    pub fn spectrum(&self, population: &Population) -> Spectrum {
        match self {
            Self::Plain(sigma) => population.spectrum(sigma),
            Self::Polynomial(mu, level) => population.polynomial_spectrum(mu, *level),
        }
    }
}

/// A feature map applied to a trial's draws.
pub struct Mapped<'a, O: MatrixOps> {
    ops: &'a O,
    job: &'a Job,
    draws: &'a Draws<O::Buffer>,
    pub train: Matrix<O::Buffer>,
    pub test: Option<Matrix<O::Buffer>>,
    pub spectrum: Option<Spectrum>,
}

impl<'a, O: MatrixOps> Mapped<'a, O> {
    pub fn new(ops: &'a O, job: &'a Job, draws: &'a Draws<O::Buffer>, form: &Form<'_>) -> Result<Self> {
        let test = draws.test.as_ref().map(|rows| form.features(ops, rows)).transpose()?;
        let spectrum = draws.population.as_ref().map(|population| form.spectrum(population));
        Ok(Self { ops, job, draws, train: form.features(ops, &draws.train)?, test, spectrum })
    }

    pub fn target(&self, labelling: usize) -> Target<'a> {
        Target {
            series: &self.job.teachers[self.job.sweep.labellings[labelling].teacher],
            eta: &self.draws.etas[labelling],
        }
    }

    /// The labels less the predictions on the sampled test rows, if there are any.
    pub fn test_residuals(&self, fit: &Fit, labellings: Range<usize>) -> Result<Option<Mat<f64>>> {
        let (Some(features), Some(rows)) = (&self.test, &self.draws.test) else { return Ok(None) };
        let predictions =
            times(self.ops, &features.corner(features.rows, fit.readouts.nrows()), fit.readouts.as_ref())?;
        Ok(Some(rows.labels.subcols(labellings.start, labellings.len()) - predictions))
    }

    pub fn test_errors(&self, fit: &Fit, labellings: Range<usize>) -> Result<Vec<f64>> {
        if let Some(residuals) = self.test_residuals(fit, labellings.clone())? {
            return Ok(residuals
                .col_iter()
                .map(|column| column.squared_norm_l2() / residuals.nrows() as f64)
                .collect());
        }
        let (population, spectrum) = self.exact().expect("a trial has test rows or a population");
        let targets: Vec<Target<'_>> = labellings.map(|labelling| self.target(labelling)).collect();
        let readouts: Vec<_> =
            targets.iter().enumerate().map(|(at, target)| (fit.readouts.col_as_slice(at), target)).collect();
        Ok(population.risks(spectrum, &readouts))
    }

    pub fn exact(&self) -> Option<(&Population, &Spectrum)> {
        self.draws.population.as_ref().zip(self.spectrum.as_ref())
    }
}

#[derive(Clone, Copy, Default)]
struct Outcome {
    train: f64,
    train_mse: f64,
    test: f64,
    in_f64: bool,
    theory: Option<f64>,
    moment_gaps: Option<[f64; 2]>,
}

pub struct Job {
    pub settings: Settings,
    pub sweep: Sweep,
    pub pool: Option<Pool>,
    teachers: Vec<Series>,
    /// Each activation's expansion at unit scale.
    expansions: Vec<Series>,
    tuned: Vec<Vec<Vec<f64>>>,
}

impl Job {
    pub fn new(settings: &Settings, tuned: Vec<Vec<Vec<f64>>>, tables: &[Arc<Table>]) -> Result<Self> {
        let pool = match &settings.data {
            Data::Real { selection, flip, .. } => Some(Pool::new(settings, *selection, flip, tables)?),
            Data::Synthetic { .. } => None,
        };
        let expand =
            |activations: &[Activation]| activations.iter().map(|sigma| Series::new(sigma, 1.0, MOST_ORDERS)).collect();
        let (teachers, expansions) = (expand(settings.data.teachers()), expand(&settings.activations));
        Ok(Self { settings: settings.clone(), sweep: Sweep::new(settings), pool, teachers, expansions, tuned })
    }

    pub fn draw<O: MatrixOps>(&self, ops: &O, scene: &Scene, trial: u64) -> Result<Draws<O::Buffer>> {
        self.pool
            .as_ref()
            .map_or_else(|| synthetic::draw(ops, self, scene, trial), |pool| pool.draw(ops, self, scene, trial))
    }

    /// The feature map of any model but an oracle.
    pub fn form(&self, activation: usize, model: Model) -> Form<'_> {
        let series = &self.expansions[activation];
        let surrogate = |orders: usize| {
            Form::Polynomial((0..orders).map(|order| series.mu(order)).collect(), series.residual(orders).sqrt())
        };
        model.orders().map_or(Form::Plain(&self.settings.activations[activation]), surrogate)
    }

    pub fn add_trial<O: MatrixOps>(
        &self,
        ops: &O,
        device: Device<'_>,
        scene: usize,
        trial: u64,
        cells: &mut Vec<Cell>,
    ) -> Result<()> {
        let (settings, sweep) = (&self.settings, &self.sweep);
        let draws = self.draw(ops, &sweep.scenes[scene], trial)?;
        let places: Vec<Place> = sweep.places().collect();
        let mut outcomes = vec![Outcome::default(); places.len()];
        let at_first_setting = |place: &&Place| place.train + place.features + place.labelling + place.lambda == 0;
        for first in places.iter().filter(at_first_setting) {
            let (model, own) = (settings.models[first.model], |place: &&Place| {
                (place.activation, place.model) == (first.activation, first.model)
            });
            let shared = (!model.is_oracle())
                .then(|| Mapped::new(ops, self, &draws, &self.form(first.activation, model)))
                .transpose()?;
            for &place in places.iter().filter(own) {
                device.check_stop()?;
                let tuned = || &self.tuned[scene][sweep.row(place)];
                let mut score = |mapped: &Mapped<'_, O>, lambdas: &[f64], labellings: Range<usize>| {
                    self.score(mapped, &sweep.scenes[scene], trial, place, lambdas, labellings, &mut outcomes)
                };
                let alone = place.labelling..place.labelling + 1;
                match &shared {
                    Some(mapped) if model == Model::RfmTuned => score(mapped, tuned(), alone)?,
                    Some(mapped) if place.labelling + place.lambda == 0 => {
                        score(mapped, &settings.lambda, 0..sweep.labellings.len())?
                    }
                    Some(_) => {}
                    None if place.activation == 0 => score(
                        &Mapped::new(ops, self, &draws, &Form::oracle(tuned()))?,
                        &[settings.lambda[place.lambda]],
                        alone,
                    )?,
                    None => outcomes[sweep.row(place)] = outcomes[sweep.row(Place { activation: 0, ..place })],
                }
            }
        }
        if !outcomes.iter().all(|outcome| (outcome.train + outcome.test).is_finite()) {
            return Err(Error::Numerical("a fit overflowed; use a tamer activation or a smaller spike".into()));
        }
        cells.resize(places.len(), Cell::default());
        for (row, (place, cell)) in places.iter().zip(cells).enumerate() {
            let eta =
                largest(draws.etas[place.labelling][..settings.features[place.features]].iter().map(|eta| eta.abs()));
            cell.add(
                &outcomes[row],
                &outcomes[row - place.model..][..settings.models.len()],
                eta,
                draws.correlations.get(place.labelling),
            );
            cell.inexact += u64::from(draws.population.as_ref().is_some_and(|population| !population.converges));
        }
        Ok(())
    }

    /// Fits one size for some penalties and labellings, which fill the rows from `place` onward.
    #[allow(clippy::too_many_arguments, reason = "one for each level of the sweep")]
    fn score<O: MatrixOps>(
        &self,
        mapped: &Mapped<'_, O>,
        scene: &Scene,
        trial: u64,
        place: Place,
        lambdas: &[f64],
        labellings: Range<usize>,
        outcomes: &mut [Outcome],
    ) -> Result<()> {
        let (m, k) = (scene.train[place.train], self.settings.features[place.features]);
        let solver = Solver::new(mapped.ops, &mapped.train, m, k)?;
        let labels = mapped.draws.train.labels.submatrix(0, labellings.start, m, labellings.len());
        let in_theory =
            mapped.exact().filter(|_| self.settings.theory && trial < THEORY_TRIALS && k <= THEORY_FEATURES);
        let equivalent = in_theory
            .map(|(population, spectrum)| Equivalent::new(population.second_moment(spectrum, k).as_ref()))
            .transpose()?;
        let moment_gaps = self.moment_gaps(mapped, place, k, labellings.clone());
        for (step, &lambda) in lambdas.iter().enumerate() {
            let fit = solver.fit(lambda, labels)?;
            for (at, (labelling, test)) in
                labellings.clone().zip(mapped.test_errors(&fit, labellings.clone())?).enumerate()
            {
                let train_mse = fit.residuals.col(at).squared_norm_l2() / m as f64;
                let theory = in_theory.zip(equivalent.as_ref()).map(|((population, spectrum), equivalent)| {
                    let target = mapped.target(labelling);
                    equivalent.risk(&population.cross_moment(spectrum, &target, k), target.series.energy, m, lambda)
                });
                outcomes[self.sweep.row(Place { labelling, lambda: place.lambda + step, ..place })] = Outcome {
                    train: train_mse + lambda * fit.readouts.col(at).squared_norm_l2(),
                    train_mse,
                    test,
                    in_f64: fit.in_f64,
                    theory: theory.filter(|risk| risk.is_finite()),
                    moment_gaps: moment_gaps.get(at).copied(),
                };
            }
        }
        Ok(())
    }

    /// For a surrogate, the norms (6) and (7) of its moments less its activation's, by labelling.
    fn moment_gaps<O: MatrixOps>(
        &self,
        mapped: &Mapped<'_, O>,
        place: Place,
        k: usize,
        labellings: Range<usize>,
    ) -> Vec<[f64; 2]> {
        let wanted = self.settings.moment_gaps && self.settings.models[place.model].orders().is_some();
        let Some((population, surrogate)) = mapped.exact().filter(|_| wanted) else { return Vec::new() };
        let plain = population.spectrum(&self.settings.activations[place.activation]);
        let gap = population.second_moment(surrogate, k) - population.second_moment(&plain, k);
        let covariance_gap =
            operator_norm(&(0..k).flat_map(|column| gap.col_as_slice(column)).copied().collect::<Vec<_>>(), k);
        let gaps = |labelling: usize| {
            let [ours, theirs] =
                [surrogate, &plain].map(|spectrum| population.cross_moment(spectrum, &mapped.target(labelling), k));
            let gap: Vec<f64> = ours.iter().zip(theirs).map(|(a, b)| a - b).collect();
            [covariance_gap, dot(&gap, &gap).sqrt()]
        };
        labellings.map(gaps).collect()
    }
}

impl Cell {
    fn add(&mut self, outcome: &Outcome, rivals: &[Outcome], eta: f64, correlation: Option<&f64>) {
        self.train.add(outcome.train);
        self.train_mse.add(outcome.train_mse);
        self.test.add(outcome.test);
        self.eta.add(eta);
        self.in_f64 += u64::from(outcome.in_f64);
        correlation.into_iter().for_each(|&correlation| self.correlation.add(correlation));
        outcome.theory.into_iter().for_each(|theory| self.theory.add(theory));
        self.gaps.resize(rivals.len(), Moments::default());
        self.gaps.iter_mut().zip(rivals).for_each(|(gap, rival)| gap.add(outcome.test - rival.test));
        if let Some(gaps) = outcome.moment_gaps {
            self.moment_gaps.resize(2, Moments::default());
            self.moment_gaps.iter_mut().zip(gaps).for_each(|(moments, gap)| moments.add(gap));
        }
    }
}
