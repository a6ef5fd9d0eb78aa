//! The answer in words.

use super::Settings;
use super::limit::Predictions;
use super::wording::network_in_words;
use crate::data::common::counted;
use crate::error::quoted;
use crate::message::{Message, message};
use crate::report::summary::Printed;
use crate::results::PredictResult;
use crate::setting::AGAINST;

pub fn lead(settings: &Settings, limit: &Predictions) -> Vec<Message> {
    let (first, count) = (&limit.results[0], settings.candidates.len());
    let among = if count > 1 { format!(", the best of {count} when each row is left out") } else { String::new() };
    let what =
        if settings.has_against { counted(limit.rows(), "new point") } else { "each of them from the others".into() };
    let learnt = message!(
        "The infinite network {}{among}, learnt from {} and predicted {what}.",
        network_in_words(settings, limit),
        counted(first.train, "row")
    );
    let outside = first.outside.filter(|&count| count > 0).map(|count| {
        let verb = if count == 1 { "lies" } else { "lie" };
        message!(
            "{} {verb} outside the training rows, where the errors may be larger than the variances say.",
            counted(count, "new point")
        )
    });
    let filling = (first.test == 0).then(|| {
        message!("Left-out errors measure filling in between the rows. To measure forecasting, give a time series' last rows as {AGAINST}.")
    });
    let verdicts =
        [against_linear(first), against_constant(first)].map(|line| line.filter(|_| !limit.is_of_first_runs()));
    [Some(learnt)].into_iter().chain(verdicts).chain([one_class(limit), outside, filling]).flatten().collect()
}

/// As in "its test mean squared error is lower by 0.20 ± 0.03".
fn gap_in_words(first: &PredictResult, gap: Option<f64>, se: Option<f64>) -> Option<String> {
    let (rows, side) = (if first.test > 0 { "test" } else { "left-out" }, if gap? < 0.0 { "lower" } else { "higher" });
    Some(format!("its {rows} mean squared error is {side} by {}", (gap.map(f64::abs), se).printed()))
}

fn against_linear(first: &PredictResult) -> Option<Message> {
    let gap = gap_in_words(first, first.linear_gap, first.linear_gap_se)?;
    Some(match (first.beats_linear, first.beats_constant) {
        (Some(true), _) => message!("It beats plain ridge: {gap}."),
        (Some(false), Some(true)) => message!("It does not beat plain ridge by 1% or more: {gap}."),
        (None, Some(true)) => message!("It cannot be told from plain ridge: {gap}."),
        (Some(false), _) => message!("It does not beat plain ridge and a constant. Beside plain ridge, {gap}."),
        (None, _) => {
            message!("It is not shown to be better than plain ridge and a constant. Beside plain ridge, {gap}.")
        }
    })
}

fn against_constant(first: &PredictResult) -> Option<Message> {
    let gap = gap_in_words(first, first.constant_gap, first.constant_gap_se)?;
    let verdict = match first.beats_constant {
        Some(true) => "It does better than",
        Some(false) => "It does no better than",
        None => "It cannot be told from",
    };
    let of_classes = first.constant_accuracy.map_or(String::new(), |accuracy| {
        format!(
            " That constant has an accuracy of {:.1}% and a log-loss of {}.",
            100.0 * accuracy,
            first.constant_log_loss.printed()
        )
    });
    Some(message!("{verdict} a constant, the mean label: {gap}.{of_classes}"))
}

fn one_class(limit: &Predictions) -> Option<Message> {
    let class = limit.coding.classes.get(limit.class(0))?;
    let is_for_all = limit.rows() >= 10 && (0..limit.rows()).all(|row| limit.class(row) == limit.class(0));
    is_for_all.then(|| {
        message!("It gives every row the class {}, so only its probabilities can tell the rows apart.", quoted(class))
    })
}
