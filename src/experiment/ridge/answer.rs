//! The answer to "do random features beat a linear model?", in fields and in words.

use super::plan::RidgePlan;
use crate::compute::ridge::settings::Settings;
use crate::compute::ridge::tally::{ModelTally, Rival};
use crate::message::{Message, message};
use crate::model::Model;
use crate::regression::baselines::{self, LEAST_GAIN, beats_both};
use crate::report::summary::Printed;
use crate::report::{brief, known, or_nan};
use crate::results::ridge::MATCH_WITHIN;
use crate::results::{RidgeResult, SurrogateVerdict};
use crate::setting::{MODEL_RFM_BEST, MODEL_RFM_TUNED};
use crate::stats::interval::Z_95;
use crate::stats::moments::Moments;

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
    pub fn new(settings: &Settings, plan: &RidgePlan, train: usize) -> Option<Self> {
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
    let (gap, error) = (rival.gap.mean()?, rival.test.mean()?);
    let is_ahead = gap + LEAST_GAIN * error < 0.0;
    let luck = rows.filter(|rows| is_ahead || rows.each.is_none()).map_or(Some(0.0), |rows| rows.error_in(rival))?;
    baselines::beats(gap, (rival.gap.margin()? + rounding).hypot(Z_95 * luck), error)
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
        beats_linear: beats_both(beats(linear, rounding, rows), beats_constant),
        constant_test_mean: known(constant.test.mean()),
        constant_test_se: se(&constant.test, 3e-6 * constant.test.mean().unwrap_or(0.0)),
        beats_constant,
        linear_accuracy_mean: known(linear.accuracy.mean()),
        linear_accuracy_se: se(&linear.accuracy, 0.0),
        accuracy_mean: known(cell.accuracy.mean()),
        accuracy_se: se(&cell.accuracy, 0.0),
        ..result
    }
}

/// Plain ridge has its best penalty. On synthetic data, whose question is another, only a model that has too is set against it.
pub fn is_judged(is_real: bool, model: Model) -> bool {
    is_real || model.is_tuned()
}

/// The lines that the printed answer starts with.
pub fn lead(settings: &Settings, results: &[RidgeResult]) -> Vec<Message> {
    let mut lines = if settings.data.is_real() { Vec::new() } else { surrogate_lines(settings, results) };
    match settings.models.iter().any(|&model| is_judged(settings.data.is_real(), model)) {
        true => lines.extend(against_baselines(settings, results)),
        false => lines.push(message!(
            "These features keep a fixed penalty, so they are not compared with plain ridge, which tunes its own. For that, pass {MODEL_RFM_TUNED}."
        )),
    }
    lines
}

/// For each activation, the answer to the question of Demir and Doğan: do its features act as a noisy linear model?
pub fn surrogate_lines(settings: &Settings, results: &[RidgeResult]) -> Vec<Message> {
    let (models, activations, percent) = (settings.models.len(), settings.activations.len(), 100.0 * MATCH_WITHIN);
    let of_activation = |activation: usize| {
        let all = Vec::from_iter(results.iter().step_by(models).skip(activation).step_by(activations));
        let (name, verdicts) = (&all[0].activation, Vec::from_iter(all.iter().filter_map(|result| result.verdict)));
        let count = |verdict: SurrogateVerdict| verdicts.iter().filter(|&&other| other == verdict).count();
        if all.len() > 1 && !verdicts.is_empty() {
            let [matching, open] = [SurrogateVerdict::EffectivelyLinear, SurrogateVerdict::Undecided].map(count);
            let undecided = if open > 0 { format!(", with {open} undecided") } else { String::new() };
            return Some(message!(
                "{name}: a linear model with added noise comes within {percent}% of the features' test error in {matching} of the {} settings{undecided}.",
                all.len()
            ));
        }
        let verdict = *verdicts.first()?;
        let answer = match verdict {
            SurrogateVerdict::EffectivelyLinear => {
                format!("a linear model with added noise comes within {percent}% of the features' test error")
            }
            SurrogateVerdict::Undecided => format!(
                "these trials are too few to tell whether a linear model with added noise comes within {percent}% of the features' test error"
            ),
            SurrogateVerdict::Nonlinear => {
                format!(
                    "the test error of a linear model with added noise is over {percent}% above that of the features"
                )
            }
            _ => format!(
                "the test error of a linear model with added noise is over {percent}% below that of the features"
            ),
        };
        let degree = match all[0].matching_degree {
            Some(..2) => String::new(),
            Some(degree) => {
                format!(" The simplest noisy polynomial whose error is estimated to match has degree {degree}.")
            }
            None => " No surrogate that was tried matches.".into(),
        };
        Some(message!("{name}: {answer}, so the verdict is \"{verdict}\".{degree}"))
    };
    (0..activations).filter_map(of_activation).collect()
}

fn against_baselines(settings: &Settings, results: &[RidgeResult]) -> Vec<Message> {
    if results.iter().any(|result| result.linear_test_mean.is_none() && result.overflow.is_none()) {
        return Vec::new();
    }
    let by_setting: Vec<&[RidgeResult]> = results.chunks(settings.activations.len() * settings.models.len()).collect();
    let is_fair = |model: Model| is_judged(settings.data.is_real(), model);
    let has_faithful = settings.models.iter().any(|&model| is_fair(model) && model.is_faithful());
    let judged = |result: &&RidgeResult| match settings.models.contains(&Model::RfmBest) {
        true => result.model == Model::RfmBest,
        false => is_fair(result.model) && (result.model.is_faithful() || !has_faithful),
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
    (settings.data.is_real() && !settings.models.contains(&Model::RfmBest)).then(|| {
        message!("The features may do better with a bias, an intercept and their own best penalty ({MODEL_RFM_BEST}).")
    })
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
