//! From a trial's predictions to its scores, and from those to the run's tally.

use super::draws::Alignment;
use super::job::Job;
use super::sweep::Place;
use super::tally::{Baseline, Errors, ModelTally, Outcome, Score};
use faer::MatRef;

impl Job {
    /// From one labelling's test labels, and those less the predictions. The largest output names the class.
    pub fn score(&self, labels: MatRef<'_, f64>, missed: MatRef<'_, f64>) -> Score {
        let (rows, outputs) = labels.shape();
        let is_right = |&row: &usize| {
            let predicted = |output: usize| labels[(row, output)] - missed[(row, output)];
            let best = (0..outputs).rev().max_by(|&a, &b| predicted(a).total_cmp(&predicted(b))).unwrap_or(0);
            (labels[(row, best)] > 0.0) == (outputs > 1 || predicted(0) > 0.0)
        };
        let accuracy = (self.settings.classes > 0).then(|| (0..rows).filter(is_right).count() as f64 / rows as f64);
        Score { error: missed.squared_norm_l2() / (rows * outputs) as f64, accuracy }
    }

    /// Adds a trial whose schedule is done. `inexact` says that its exact moments did not converge.
    pub fn add_trial(&self, cells: &mut Vec<ModelTally>, outcomes: &[Outcome], alignment: &Alignment, inexact: bool) {
        let (settings, sweep) = (&self.settings, &self.sweep);
        let outcome = |place: Place| {
            let activation = if settings.models[place.model].is_oracle() { 0 } else { place.activation };
            outcomes[sweep.row(Place { activation, ..place })]
        };
        let finite = |place: Place| {
            outcome(place).errors.filter(|errors| (errors.train + errors.test.error).powi(2).is_finite())
        };
        let errors: Vec<Option<Errors>> = sweep.places().map(finite).collect();
        cells.resize(errors.len(), ModelTally::default());
        for (row, (place, cell)) in sweep.places().zip(cells).enumerate() {
            let Some(own) = errors[row] else {
                cell.overflowed += 1;
                continue;
            };
            cell.add_errors(own, &errors[row - place.model..][..settings.models.len()]);
            if let Some(Baseline { linear, constant }) = outcome(place).baseline {
                cell.linear.add(linear, own.test);
                cell.constant.add(constant, own.test);
            }
            cell.add_moments(outcome(place));
            cell.eta.add(alignment.largest_etas[place.labelling][place.features]);
            alignment.correlations.get(place.labelling).into_iter().for_each(|&size| cell.correlation.add(size));
            cell.inexact += u64::from(inexact);
        }
    }
}
