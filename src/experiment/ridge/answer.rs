//! The answer to "do random features beat a linear model?", in fields and in words.

use crate::compute::ridge::settings::{Plan, Settings};
use crate::compute::ridge::tally::{ModelTally, Rival};
use crate::message::{Message, message};
use crate::model::Model;
use crate::report::summary::Printed;
use crate::report::{brief, known, or_nan};
use crate::results::RidgeResult;
use crate::setting::{MODEL_RFM_BEST, MODEL_RFM_TUNED};
use crate::stats::interval::Z_95;
use crate::stats::moments::Moments;

/// A smaller gain than this share of the rival's error does not count, so that a tie is an answer too.
const LEAST_GAIN: f64 = 0.01;
/// A surrogate with this many times the error of its features, and of a constant, has diverged.
const DIVERGES_ABOVE: f64 = 3.0;

/// The rows of real data that the trials test on. No number of trials averages away the luck of having these.
#[derive(Clone, Copy)]
pub struct TestRows {
    all: f64,
    /// In one trial, unless all trials test on the same few.
    each: Option<f64>,
    /// Equal rows share their luck.
    copies: f64,
}

impl TestRows {
    pub fn new(settings: &Settings, plan: &Plan, train: usize) -> Option<Self> {
        let (all, are_held_out) = plan.test_pool?;
        let each = (!are_held_out).then(|| (all - train).min(settings.test_samples.unwrap_or(all)) as f64);
        Some(Self { all: all as f64, each, copies: plan.copies.unwrap_or(1.0) })
    }

    /// That luck's standard error in a gap, by the smaller of two estimates that err high. Squared errors spread by
    /// about √2 times their mean. Or else the trials' own spread is all put down to their test rows, as by Nadeau and
    /// Bengio, *Inference for the Generalization Error* (2003).
    fn error_in(self, rival: &Rival) -> Option<f64> {
        let unpaired = rival.test.mean()? * (2.0 * self.copies / self.all).sqrt();
        let by_trials = self
            .each
            .zip(rival.gap.se())
            .map(|(each, se)| se * (rival.gap.count as f64 * each / (self.all - each)).sqrt());
        Some(by_trials.map_or(unpaired, |error| error.min(unpaired)))
    }
}

/// A win must also be more than the rows' luck.
fn beats(rival: &Rival, rounding: f64, rows: Option<TestRows>) -> Option<bool> {
    let (excess, margin) = (rival.gap.mean()? + LEAST_GAIN * rival.test.mean()?, rival.gap.margin()? + rounding);
    let luck =
        rows.filter(|rows| excess < 0.0 || rows.each.is_none()).map_or(Some(0.0), |rows| rows.error_in(rival))?;
    (excess.abs() >= margin.hypot(Z_95 * luck)).then_some(excess < 0.0)
}

/// Adds a cell's baselines, if they cover all its trials. Rounding leaves up to `rounding` in its test error.
pub fn with_baselines(result: RidgeResult, cell: &ModelTally, rounding: f64, rows: Option<TestRows>) -> RidgeResult {
    let ModelTally { linear, constant, .. } = cell;
    if linear.test.count != cell.test.count {
        return result;
    }
    let se = |errors: &Moments, rounding: f64| known(errors.se()?.hypot(rounding));
    let beats_constant = beats(constant, rounding, rows);
    RidgeResult {
        linear_test_mean: known(linear.test.mean()),
        linear_test_se: se(&linear.test, 3e-6 * linear.test.mean().unwrap_or(0.0)),
        linear_gap: known(linear.gap.mean()),
        linear_gap_se: se(&linear.gap, rounding),
        beats_linear: match [beats(linear, rounding, rows), beats_constant] {
            both if both.contains(&Some(false)) => Some(false),
            [first, second] => first.and(second),
        },
        constant_test_mean: known(constant.test.mean()),
        beats_constant,
        linear_accuracy_mean: known(linear.accuracy.mean()),
        linear_accuracy_se: se(&linear.accuracy, 0.0),
        accuracy_mean: known(cell.accuracy.mean()),
        accuracy_se: se(&cell.accuracy, 0.0),
        ..result
    }
}

/// The lines that the printed answer starts with.
pub fn lead(settings: &Settings, results: &[RidgeResult]) -> Vec<Message> {
    if results.iter().any(|result| result.linear_test_mean.is_none() && result.overflow.is_none()) {
        return Vec::new();
    }
    let by_setting: Vec<&[RidgeResult]> = results.chunks(settings.activations.len() * settings.models.len()).collect();
    let has_faithful = settings.models.iter().any(|model| model.is_faithful());
    let judged = |result: &&RidgeResult| match settings.models.contains(&Model::RfmBest) {
        true => result.model == Model::RfmBest,
        false => result.model.is_faithful() || !has_faithful,
    };
    let mut lines: Vec<Message> = match by_setting[..] {
        [only] => only.iter().filter(judged).filter(|result| result.overflow.is_none()).map(of_one).collect(),
        _ => (0..by_setting[0].len())
            .filter(|&at| judged(&&by_setting[0][at]))
            .map(|at| of_many(by_setting.iter().map(|all| &all[at]).collect()))
            .collect(),
    };
    let hopeless = by_setting.iter().filter(|all| no_model_beats_a_constant(all)).count();
    if hopeless > 0 {
        let where_ = if by_setting.len() > 1 {
            format!(" in {hopeless} of the {} settings", by_setting.len())
        } else {
            format!(", whose test error is {}", results[0].constant_test_mean.printed())
        };
        lines.push(message!("No model beats a constant{where_}."));
    }
    if results.iter().all(|result| result.beats_linear != Some(true))
        && results.iter().any(|result| result.beats_linear.is_some())
    {
        lines.extend(what_to_try(settings));
    }
    lines
}

/// What plain ridge has, or a network would have, and these features lack.
fn what_to_try(settings: &Settings) -> Option<Message> {
    let remedy = match settings.data.selection() {
        _ if settings.models.contains(&Model::RfmBest) => None,
        Some(_) => Some(message!("a bias, an intercept and their own best penalty ({MODEL_RFM_BEST})")),
        None if settings.lambda.len() > 1 || settings.models.iter().any(|model| model.is_tuned()) => None,
        None => Some(message!("their own best penalty ({MODEL_RFM_TUNED})")),
    };
    remedy.map(|remedy| message!("The features may do better with {remedy}."))
}

fn no_model_beats_a_constant(results: &[RidgeResult]) -> bool {
    let RidgeResult { linear_test_mean, constant_test_mean, trials, .. } = results[0];
    let linear_does = or_nan(linear_test_mean) < (1.0 - LEAST_GAIN) * or_nan(constant_test_mean);
    trials > 1
        && !linear_does
        && results.iter().all(|result| {
            or_nan(result.test_mean) >= (1.0 - LEAST_GAIN) * or_nan(constant_test_mean)
                || result.beats_constant == Some(false)
        })
}

fn of_one(result: &RidgeResult) -> Message {
    let answer = match result.beats_linear {
        Some(true) => "beats",
        Some(false) => "does not beat",
        None => "may or may not beat",
    };
    let accuracy = result.accuracy_mean.zip(result.linear_accuracy_mean);
    let accuracy = accuracy.map_or(String::new(), |(own, linear)| {
        format!("; accuracy {:.1}% against {:.1}%", 100.0 * own, 100.0 * linear)
    });
    let [own, linear] = [result.test_mean, result.linear_test_mean].map(|error| error.printed());
    let gap = (result.linear_gap, result.linear_gap_se).printed();
    message!(
        "{}, {} {answer} a linear model: mean squared test error {own} against plain ridge's {linear}, a gap of {gap}{accuracy}.",
        result.activation,
        result.model
    )
}

fn of_many(results: Vec<&RidgeResult>) -> Message {
    let [wins, losses, open] = [Some(true), Some(false), None]
        .map(|answer| results.iter().filter(|result| result.beats_linear == answer).count());
    let undecided = if open > 0 { format!(", with {open} undecided") } else { String::new() };
    message!(
        "{}, {} beats a linear model in {wins} of the {} settings, and does not in {losses}{undecided}.",
        results[0].activation,
        results[0].model,
        results.len()
    )
}

/// One for each activation whose surrogates diverge.
pub fn divergence_warnings(settings: &Settings, results: &[RidgeResult]) -> Vec<Message> {
    let excess = |rivals: &[RidgeResult], model: usize| {
        let faithful = rivals.iter().filter(|rival| rival.model.is_faithful()).filter_map(|rival| rival.test_mean);
        let usual = faithful.chain(rivals[0].constant_test_mean).reduce(f64::max).filter(|&usual| usual > 0.0)?;
        Some(rivals[model].test_mean? / usual)
            .filter(|&ratio| ratio > DIVERGES_ABOVE && rivals[model].model.orders().is_some())
    };
    let of_activation = |(activation, phi)| {
        let groups = || results.chunks(settings.models.len()).skip(activation).step_by(settings.activations.len());
        let worst = |model: usize| {
            groups()
                .filter_map(|rivals| excess(rivals, model))
                .reduce(f64::max)
                .map(|ratio| (settings.models[model].to_string(), ratio))
        };
        let (names, ratios): (Vec<String>, Vec<f64>) = (0..settings.models.len()).filter_map(worst).unzip();
        let ratio = brief(ratios.into_iter().reduce(f64::max)?);
        Some(message!(
            "{phi}: a surrogate diverges ({}), with up to {ratio} times the test error of the features or of a constant; a polynomial cannot follow the activation out to unusually long rows, so its error says little of the features",
            names.join(", ")
        ))
    };
    settings.activations.iter().enumerate().filter_map(of_activation).collect()
}
