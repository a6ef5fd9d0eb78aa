//! Plain ridge and the constant on the network's own points, and whether the network beats them.

use faer::Mat;

use super::candidate::Candidate;
use super::data::Data;
use super::kernel::{LimitKernel, PointSet};
use super::scored::{Scored, result};
use crate::error::Result;
use crate::math::linalg::dot;
use crate::math::panels::{BLOCK, spans};
use crate::regression::baselines::{Contest, beats_both, constant};
use crate::regression::linear::Decomposed;
use crate::regression::scores::{Forecast, Row};
use crate::regression::targets::Guess;
use crate::results::{PredictResult, Predictor};
use crate::watch::Watch;

/// With more columns than this, and more points, factoring its kernel is quicker than a decomposition.
const MAX_DECOMPOSED: usize = 3200;

fn as_matrix(points: &PointSet, rows: std::ops::Range<usize>) -> Mat<f64> {
    Mat::from_fn(rows.len(), points.table.columns(), |row, column| points.table.value(rows.start + row, column))
}

/// Its noise, and its predictions of the left-out folds and of so many new points.
fn plain_ridge(data: &Data, new: usize, watch: &Watch) -> Result<(f64, [Guess; 2])> {
    let (targets, points, others) =
        (data.training.targets.clone(), data.points.clone(), data.new.clone().filter(|_| new > 0));
    if points.table.columns().min(points.len()) > MAX_DECOMPOSED {
        // A constant as large as the rest of the kernel stands in for the intercept.
        let squares = (0..points.len()).map(|point| points.table.row(point)).map(|row| dot(&row, &row));
        let kernel = LimitKernel::new(&Candidate::linear(targets.average(squares).sqrt()), &points)?;
        let (solution, left_out) = kernel.solve(&targets, None, watch)?;
        let guess = others.map(|others| kernel.predict(&solution, &others, new, watch)).transpose()?;
        return Ok((left_out.noise, [left_out.guess, guess.unwrap_or_default()]));
    }
    let (sizes, rows) = (data.training.group_sizes.clone(), data.training.rows.len() as f64);
    watch.in_one_step("fitting plain ridge", move || {
        let decomposed = Decomposed::new(as_matrix(&points, 0..points.len()), &targets.counts, true)?.grouped(&sizes);
        let (lambda, mut guess) = (decomposed.best_penalty(targets.means.as_ref()).0, Guess::default());
        if let Some(others) = others {
            let predict = decomposed.predictor(targets.means.as_ref(), lambda);
            spans(new, BLOCK).for_each(|span| guess.extend(predict(as_matrix(&others, span).as_ref())));
        }
        Ok((rows * lambda / decomposed.trace(), [decomposed.left_out(&targets, lambda)?, guess]))
    })?
}

pub struct Baselines<'a> {
    pub linear: Scored<'a>,
    constant: Scored<'a>,
}

impl<'a> Baselines<'a> {
    pub fn new(data: &'a Data, tested: &[Row], watch: &Watch) -> Result<Self> {
        let new = tested.last().map_or(0, |row| row.point + 1 - data.points.len());
        let (noise, guesses) = plain_ridge(data, new, watch)?;
        let blank = PredictResult { model: Predictor::Linear, noise, ..PredictResult::default() };
        Ok(Self {
            linear: result(data, guesses, tested, blank.clone()),
            constant: result(data, constant(&data.training.targets, new), tested, blank),
        })
    }

    /// On the new points that have labels, or else on the left-out rows.
    pub fn judge(&self, ours: &Forecast<'_>, data: &Data, tested: &[Row], r: &mut PredictResult) {
        let (rows, draws) = match tested {
            [] => (&data.training.rows[..], data.training.group_sizes.len()),
            _ => (tested, tested.len()),
        };
        let [linear, constant] = [&self.linear, &self.constant]
            .map(|rival| Contest::new([ours, &rival.forecast], rows, draws, tested.is_empty()));
        (r.linear_gap, r.linear_gap_se, r.constant_gap, r.constant_gap_se) =
            (linear.gap, linear.gap_se, constant.gap, constant.gap_se);
        (r.beats_linear, r.beats_constant) = (beats_both(linear.is_won, constant.is_won), constant.is_won);
        let of_constant = &self.constant.forecast;
        [r.constant_error, r.constant_error_se] = of_constant.error(rows);
        [r.constant_accuracy, r.constant_accuracy_se] = of_constant.accuracy(rows);
        [r.constant_log_loss, r.constant_log_loss_se] = of_constant.log_loss(rows);
    }
}
