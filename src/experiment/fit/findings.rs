//! The results' table, and the lines around it.

use super::naming::Naming;
use super::verdict::{KINDS, SKIPPED};
use super::{Fit, figures};
use crate::data::common::{counted, listed};
use crate::error::quoted;
use crate::message::{Message, message};
use crate::report::summary::{Column, Moment, Printed};
use crate::report::{Findings, brief};
use crate::results::FitResult;
use crate::setting::LEVEL;
use crate::stats::tail_order::FEWEST_VALUES;

/// With more arrays than this, their verdicts are counted above the table.
const FEW: usize = 8;

pub fn findings(fit: &Fit, results: Vec<FitResult>) -> Findings {
    let mut names = Vec::from_iter(results.iter().map(|result| &result.name));
    names.sort_unstable();
    let naming = Naming { has_files: names.windows(2).any(|pair| pair[0] == pair[1]) };
    let (lead, notes, warnings) = (lead(&results), notes(fit, naming, &results), warnings(naming, &results));
    let figures = figures::figures(fit, naming, &results);
    Findings { keys: &["file", "name"], lead, notes, warnings, figures, ..Findings::new(results, &columns(naming)) }
}

fn columns(naming: Naming) -> Vec<Column<FitResult>> {
    let deepest = |r: &FitResult| {
        let last = r.levels.iter().skip(1).rfind(|level| level.order_se.is_some_and(|se| se < 0.5))?;
        Some(format!("{} at {}", (last.order, last.order_se).printed(), last.level))
    };
    vec![
        Column::new("array", move |r: &FitResult| naming.of(r)),
        Column::new("values", |r: &FitResult| r.samples),
        Column::new("centre", |r: &FitResult| r.centre),
        Column::new("order", |r: &FitResult| (r.order, r.order_se)),
        Column::new("if normal", |r: &FitResult| r.order_normal),
        Column::new("deeper", deepest),
        Column::new("Hill's index", |r: &FitResult| (r.index, r.index_se)),
        Column::new("slope", |r: &FitResult| (r.slope, r.slope_se)),
        Column::new("kurtosis", |r: &FitResult| Moment::from([r.kurtosis, r.kurtosis_se, r.kurtosis_low])),
        Column::new("peak", |r: &FitResult| r.peak),
        Column::new("verdict", |r: &FitResult| r.verdict.clone()),
    ]
}

fn lead(results: &[FitResult]) -> Vec<Message> {
    let of_kind = |kind: &str| {
        let count = results.iter().filter(|result| result.verdict.starts_with(kind)).count();
        (count > 0).then(|| format!("{kind}, {count}"))
    };
    let counts = Vec::from_iter(KINDS.into_iter().filter_map(of_kind)).join("; ");
    Vec::from_iter((results.len() > FEW).then(|| message!("Verdicts on the {} arrays: {counts}.", results.len())))
}

fn notes(fit: &Fit, naming: Naming, results: &[FitResult]) -> Vec<Message> {
    let names_of = |keeps: &dyn Fn(&FitResult) -> bool| {
        listed(results.iter().filter(|result| keeps(result)).map(|result| quoted(&naming.of(result))))
    };
    let mut notes = Vec::new();
    if results.iter().any(|result| result.order.is_some()) {
        notes.push(message!(
            "X is each value less the centre, and the order α is that of P(|X| > t) ≈ exp(−t^α) above the {} quantile: \
             1 is exponential, and 0 a power law. Hill's index means little unless α is near 0. Errors allow for values \
             that share a row or a column, or follow each other in a series.",
            fit.level
        ));
    }
    if results.iter().any(|result| result.kurtosis_low.is_some()) {
        notes.push(message!(
            "A kurtosis after ≥ is a lower bound: with so few values for so heavy a tail, much of it may lie beyond the sample."
        ));
    }
    let scaled = results.iter().filter(|result| result.scaled_by.is_some()).count();
    notes.extend((scaled > 0).then(|| {
        message!("The scales that are stored beside {} were applied first.", counted(scaled, "quantised array"))
    }));
    let with_zeros = names_of(&|result| result.zeros_left_out > 0);
    notes.extend((!with_zeros.is_empty()).then(|| {
        message!("The zeros of {with_zeros} are many, and lie far from the other values, so they were left out.")
    }));
    let is_short = |result: &FitResult| result.levels.first().is_some_and(|tail| (tail.count as f64) < FEWEST_VALUES);
    // A sparse array's tail already starts as low as it can.
    let can_start_lower = |result: &&FitResult| result.level == Some(fit.level) && fit.level > 0.5;
    if results.iter().any(is_short) {
        let fewest =
            results.iter().filter(can_start_lower).filter(|result| is_short(result)).map(|result| result.samples).min();
        // With a margin, since ties and bins move the count.
        let level =
            fewest.map(|fewest| ((100.0 * (1.0 - 1.2 * FEWEST_VALUES / fewest as f64)).floor() / 100.0).max(0.5));
        let remedy =
            level.filter(|&level| level < fit.level).map(|level| message!("; try {LEVEL} {level}")).unwrap_or_default();
        notes.push(message!(
            "The tail of {} has too few values for an order, which needs {FEWEST_VALUES}{remedy}.",
            names_of(&is_short)
        ));
    }
    let coarse = names_of(&|result| result.skipped.is_none() && result.order.is_none() && !is_short(result));
    notes.extend(
        (!coarse.is_empty())
            .then(|| message!("The tail of {coarse} has too few different values for an order. A lower {LEVEL} takes in more, if there are any.")),
    );
    let dependent = names_of(&|result| result.order.is_some() && result.order_se.is_none());
    notes.extend((!dependent.is_empty()).then(|| {
        message!("The order of {dependent} has no error, since too few of the values in its tail are independent.")
    }));
    let raised = names_of(&|result| result.level.is_some_and(|level| level > fit.level));
    notes.extend((!raised.is_empty()).then(|| {
        message!(
            "Most values equal the centre in {raised}, so the tail starts past {LEVEL}, at the median size of the rest."
        )
    }));
    let mut reasons = Vec::from_iter(results.iter().filter_map(|result| result.skipped.as_ref()));
    reasons.sort_unstable();
    reasons.dedup();
    let skipped = |reason: &String| names_of(&|result| result.skipped.as_ref() == Some(reason));
    notes.extend(reasons.into_iter().map(|reason| message!("Skipped {}: {reason}.", skipped(reason))));
    notes
}

fn warnings(naming: Naming, results: &[FitResult]) -> Vec<Message> {
    let not_finite = |result: &FitResult| {
        let kinds = [(result.nan, "NaN value"), (result.infinite, "infinite value")];
        let kinds =
            kinds.into_iter().filter(|&(count, _)| count > 0).map(|(count, kind)| counted(count as usize, kind));
        let share =
            brief(100.0 * (1.0 - result.samples as f64 / (result.samples + result.nan + result.infinite) as f64));
        message!(
            "{} has {} ({share}%), left out of its fit",
            quoted(&naming.of(result)),
            Vec::from_iter(kinds).join(" and ")
        )
    };
    let mut warnings = Vec::from_iter(results.iter().filter(|result| result.nan + result.infinite > 0).map(not_finite));
    warnings
        .extend(results.iter().all(|result| result.verdict == SKIPPED).then(|| message!("every array was skipped")));
    warnings
}
