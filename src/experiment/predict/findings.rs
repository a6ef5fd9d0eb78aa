//! The results, their table, and the notes around it.

use super::finite::{Reference, WidthTally};
use super::limit::Predictions;
use super::wording::name;
use super::{Settings, answer, figures};
use crate::experiment::network_spec::reach::strayed;
use crate::message::{Message, message};
use crate::model::KernelKind;
use crate::report::summary::Column;
use crate::report::{Findings, as_typed, brief, known};
use crate::results::{PredictResult, Predictor};
use crate::setting::WIDTHS;
use crate::stats::moments::Moments;

/// Finite networks agree with the limit once they are within this share of its predictions' own size.
const AGREEING: f64 = 0.1;

pub fn findings(settings: &Settings, limit: &Predictions, finite: Option<(&Reference, &Vec<WidthTally>)>) -> Findings {
    let (mut results, mut notes, mut warnings) = (limit.results.clone(), limit.notes.clone(), limit.warnings.clone());
    let mut lead = answer::lead(settings, limit);
    warnings.extend(limit.is_of_first_runs().then(|| {
        "this run's left-out scores come from a mean that held each row's own label, and it has no verdict; run it again".into()
    }));
    notes.extend((settings.options.kernel == KernelKind::Ntk).then(|| {
        "The variances are those of a Gaussian process with the tangent kernel, not of an ensemble of trained networks.".into()
    }));
    if let Some((reference, tallies)) = finite {
        for (place, (&width, tally)) in settings.options.widths.iter().zip(tallies).enumerate() {
            let result = of_width(settings, &limit.results[0], reference, width, tally);
            results.push(PredictResult { noise: reference.own_noise(place), ..result });
            warnings.extend(
                (tally.strayed > 0)
                    .then(|| message!("width {width} has no result: {}", strayed(&limit.chosen.phi).message())),
            );
            warnings.extend((tally.raised > 0).then(|| {
                message!(
                    "the noise was raised for {} networks of width {width}, whose kernels were singular",
                    tally.raised
                )
            }));
        }
        lead.extend(agreement(reference, &results[limit.results.len()..]));
        notes.extend(finite_notes(limit, reference, settings.has_against));
    }
    let (figures, columns) = (figures::figures(settings, limit, &results), columns(&results));
    let (matrices, sheet) = (limit.matrices(), Some(limit.sheet()));
    Findings { lead, notes, warnings, figures, matrices, sheet, ..Findings::new(results, &columns) }
}

fn of_width(
    settings: &Settings,
    limit: &PredictResult,
    reference: &Reference,
    width: usize,
    tally: &WidthTally,
) -> PredictResult {
    let PredictResult { network, activation, depth, sigma, bias, train, .. } = limit.clone();
    let mut r = PredictResult {
        model: Predictor::Finite,
        network,
        activation,
        depth,
        sigma,
        bias,
        train,
        ..PredictResult::default()
    };
    (r.width, r.trials, r.limit_noise) =
        (Some(width), Some(tally.distance.count + tally.strayed), Some(reference.noise));
    (r.limit_error, r.limit_accuracy) = (reference.error, reference.accuracy);
    // The other networks alone would give biased means.
    let estimate = |moments: &Moments| {
        let spread = moments.se().map(|se| se * (moments.count as f64).sqrt());
        [moments.mean(), moments.se(), spread].map(|value| known(value).filter(|_| tally.strayed == 0))
    };
    [r.distance, r.distance_se, r.distance_spread] = estimate(&tally.distance);
    [r.agreement, r.agreement_se, _] = estimate(&tally.agreement);
    if settings.has_against {
        r.test = reference.labelled;
        [r.test_error, r.test_error_se, r.error_spread] = estimate(&tally.error);
        [r.test_accuracy, r.test_accuracy_se, r.accuracy_spread] = estimate(&tally.accuracy);
    } else {
        [r.loo_error, r.loo_error_se, r.error_spread] = estimate(&tally.error);
        [r.loo_accuracy, r.loo_accuracy_se, r.accuracy_spread] = estimate(&tally.accuracy);
    }
    r
}

fn columns(results: &[PredictResult]) -> Vec<Column<PredictResult>> {
    type Pick = fn(&PredictResult) -> (Option<f64>, Option<f64>);
    let varies = |of: fn(&PredictResult) -> Option<f64>| {
        results.iter().filter_map(of).any(|value| Some(value) != of(&results[0]))
    };
    let (varied, is_tested) = ([varies(|r| r.sigma), varies(|r| r.bias)], results[0].test > 0);
    let scores: [(&str, Pick); 10] = [
        ("left-out error", |r| (r.loo_error, r.loo_error_se)),
        ("left-out accuracy", |r| (r.loo_accuracy, r.loo_accuracy_se)),
        ("left-out log-loss", |r| (r.loo_log_loss, r.loo_log_loss_se)),
        ("left-out coverage", |r| (r.loo_coverage, r.loo_coverage_se)),
        ("test error", |r| (r.test_error, r.test_error_se)),
        ("test accuracy", |r| (r.test_accuracy, r.test_accuracy_se)),
        ("test log-loss", |r| (r.test_log_loss, r.test_log_loss_se)),
        ("test coverage", |r| (r.test_coverage, r.test_coverage_se)),
        ("from the limit", |r| (r.distance, r.distance_se)),
        ("same class", |r| (r.agreement, r.agreement_se)),
    ];
    let is_shown = |(heading, pick): &(&str, Pick)| {
        let is_lesser = is_tested && ["left-out coverage", "left-out log-loss"].contains(heading)
            || heading.ends_with("coverage") && results[0].loo_log_loss.is_some();
        results.iter().any(|result| pick(result).0.is_some()) && !is_lesser
    };
    let mut columns = vec![
        Column::new("model", move |r: &PredictResult| name(r, varied)),
        Column::new("noise", |r: &PredictResult| r.noise),
    ];
    columns.extend(scores.into_iter().filter(is_shown).map(|(heading, pick)| Column::new(heading, pick)));
    columns
}

fn agreement(reference: &Reference, widths: &[PredictResult]) -> Option<Message> {
    let share = |result: &PredictResult| known(result.distance? / reference.size);
    let agreeing = widths.iter().rev().take_while(|result| share(result).is_some_and(|share| share <= AGREEING)).last();
    let percent = 100.0 * AGREEING;
    if let Some(narrowest) = agreeing {
        return Some(message!(
            "From width {} on, finite networks' predictions are within {percent}% of the limit's, on average.",
            narrowest.width?
        ));
    }
    let (widest, share) = (widths.last()?.width?, share(widths.last()?)?);
    Some(message!(
        "At width {widest}, finite networks' predictions are still {:.0}% from the limit's; larger {WIDTHS} would show where they come within {percent}%.",
        100.0 * share
    ))
}

fn finite_notes(limit: &Predictions, reference: &Reference, has_against: bool) -> Vec<Message> {
    let size = message!(
        "For a finite width, ± is the error over its random networks, with these data held fixed. Its distance from the limit is a root mean square. For scale, the limit's predictions lie {} from the mean label.",
        brief(reference.size)
    );
    let own = (!reference.own_noises.is_empty()).then(|| {
        "Each width is scored at its own best noise. Its distance from the limit is measured with the limit's noise in both.".into()
    });
    let raised = (reference.noise > limit.results[0].noise).then(|| {
        message!(
            "Finite networks are drawn in f32, so they are compared with the limit at a noise of {}.",
            as_typed(reference.noise)
        )
    });
    let cut = (has_against && reference.rows < limit.rows()).then(|| {
        message!("Finite networks are drawn on {} of the {} new points, evenly spread.", reference.rows, limit.rows())
    });
    [Some(size), own, raised, cut].into_iter().flatten().collect()
}
