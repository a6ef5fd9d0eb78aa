//! A model's guesses, with their scores on the rows that are tested.

use super::data::Data;
use crate::regression::baselines::LEFT_OUT_WIDENING;
use crate::regression::calibration::Calibration;
use crate::regression::scores::{Forecast, Row};
use crate::regression::targets::Guess;
use crate::report::known;
use crate::results::PredictResult;

pub struct Scored<'a> {
    pub forecast: Forecast<'a>,
    pub result: PredictResult,
}

pub fn scores(data: &Data, forecast: &Forecast<'_>, scale: f64, tested: &[Row], blank: PredictResult) -> PredictResult {
    let training = &data.training.rows;
    let mut r = PredictResult { train: training.len(), test: tested.len(), variance_scale: known(scale), ..blank };
    [r.loo_error, r.loo_error_se] = forecast.error(training);
    [r.loo_accuracy, r.loo_accuracy_se] = forecast.accuracy(training);
    r.loo_accuracy_se = r.loo_accuracy_se.map(|se| LEFT_OUT_WIDENING * se);
    [r.loo_log_loss, r.loo_log_loss_se] = forecast.log_loss(training);
    [r.loo_coverage, r.loo_coverage_se] = forecast.coverage(training);
    [r.test_error, r.test_error_se] = forecast.error(tested);
    [r.test_accuracy, r.test_accuracy_se] = forecast.accuracy(tested);
    [r.test_log_loss, r.test_log_loss_se] = forecast.log_loss(tested);
    [r.test_coverage, r.test_coverage_se] = forecast.coverage(tested);
    r
}

/// Of a model's guesses at the left-out folds and at the leading new points, with an even noise.
pub fn result<'a>(data: &'a Data, [mut guess, new]: [Guess; 2], tested: &[Row], blank: PredictResult) -> Scored<'a> {
    let calibration = Calibration::new(data.coding(), &data.training, &guess, None);
    guess.extend(new);
    let forecast = calibration.forecast(data.coding(), &data.points.table, guess);
    Scored { result: scores(data, &forecast, calibration.scale, tested, blank), forecast }
}
