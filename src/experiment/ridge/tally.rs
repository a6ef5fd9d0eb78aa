//! What a trial found, and its sums over trials.

use serde::{Deserialize, Serialize};

use super::draws::Alignment;
use super::job::Job;
use super::sweep::Place;
use crate::error::{Error, Result};
use crate::math::largest;
use crate::stats::moments::Moments;
use crate::stats::tally_fields;

/// One model at one setting.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cell {
    pub train: Moments,
    pub train_mse: Moments,
    pub test: Moments,
    pub eta: Moments,
    pub correlation: Moments,
    pub theory: Moments,
    /// The distances of its covariance, and of its covariance with the label, from the plain model's.
    pub moment_gaps: Vec<Moments>,
    /// Its test error less each model's.
    pub gaps: Vec<Moments>,
    /// The same for its training error.
    #[serde(default)]
    pub train_gaps: Vec<Moments>,
    pub in_f64: u64,
    /// The trials whose features were too nearly parallel for the exact moments.
    pub inexact: u64,
}

tally_fields!(Cell: train, train_mse, test, eta, correlation, theory, moment_gaps, gaps, train_gaps, in_f64, inexact);

/// By scene, then by row.
pub type RidgeTally = Vec<Vec<Cell>>;

/// One fit's errors.
#[derive(Clone, Copy)]
pub struct Errors {
    pub train: f64,
    pub train_mse: f64,
    pub test: f64,
    pub in_f64: bool,
}

/// One row of one trial.
#[derive(Clone, Copy, Default)]
pub struct Outcome {
    /// `None` until it has been fitted.
    pub errors: Option<Errors>,
    pub theory: Option<f64>,
    pub moment_gaps: Option<[f64; 2]>,
}

impl Job {
    /// Adds a trial whose schedule is done. `inexact` says that its exact moments did not converge.
    pub fn add_trial(
        &self,
        cells: &mut Vec<Cell>,
        outcomes: &[Outcome],
        alignment: &Alignment,
        inexact: bool,
    ) -> Result<()> {
        let (settings, sweep) = (&self.settings, &self.sweep);
        let outcome = |place: Place| {
            let activation = if settings.models[place.model].is_oracle() { 0 } else { place.activation };
            outcomes[sweep.row(Place { activation, ..place })]
        };
        let finite = |place: Place| outcome(place).errors.filter(|errors| (errors.train + errors.test).is_finite());
        let errors: Vec<Errors> =
            sweep.places().map(finite).collect::<Option<_>>().ok_or_else(|| {
                Error::Numerical("a fit overflowed; use a tamer activation or a smaller spike".into())
            })?;
        let largest_etas = |etas: &Vec<f64>| -> Vec<f64> {
            settings.features.iter().map(|&k| largest(etas[..k].iter().map(|eta| eta.abs()))).collect()
        };
        let etas: Vec<Vec<f64>> = alignment.etas.iter().map(largest_etas).collect();
        cells.resize(errors.len(), Cell::default());
        for (row, (place, cell)) in sweep.places().zip(cells).enumerate() {
            cell.add_errors(errors[row], &errors[row - place.model..][..settings.models.len()]);
            cell.add_moments(outcome(place));
            cell.eta.add(etas[place.labelling][place.features]);
            alignment.correlations.get(place.labelling).into_iter().for_each(|&size| cell.correlation.add(size));
            cell.inexact += u64::from(inexact);
        }
        Ok(())
    }
}

impl Cell {
    fn add_errors(&mut self, errors: Errors, rivals: &[Errors]) {
        self.train.add(errors.train);
        self.train_mse.add(errors.train_mse);
        self.test.add(errors.test);
        self.in_f64 += u64::from(errors.in_f64);
        self.gaps.resize(rivals.len(), Moments::default());
        self.gaps.iter_mut().zip(rivals).for_each(|(gap, rival)| gap.add(errors.test - rival.test));
        self.train_gaps.resize(rivals.len(), Moments::default());
        self.train_gaps.iter_mut().zip(rivals).for_each(|(gap, rival)| gap.add(errors.train - rival.train));
    }

    fn add_moments(&mut self, outcome: Outcome) {
        outcome.theory.into_iter().for_each(|theory| self.theory.add(theory));
        if let Some(gaps) = outcome.moment_gaps {
            self.moment_gaps.resize(2, Moments::default());
            self.moment_gaps.iter_mut().zip(gaps).for_each(|(moments, gap)| moments.add(gap));
        }
    }
}
