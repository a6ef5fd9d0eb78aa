//! The parts of the answer, and the notes under its table.

use super::lead::lead;
use super::naming::{Naming, worst_first};
use super::pairs::add_changes;
use super::table::table;
use super::verdict::SKIPPED;
use super::{Fit, figures};
use crate::data::common::{counted, listed};
use crate::error::quoted;
use crate::message::{Message, message};
use crate::report::{Findings, brief};
use crate::results::FitResult;
use crate::setting::LEVEL;
use crate::stats::tail_order::FEWEST_VALUES;

pub fn findings(fit: &Fit, mut results: Vec<FitResult>) -> Findings {
    add_changes(&mut results);
    let (naming, sorted) = (Naming::new(&results), worst_first(&results));
    let (lead, summary) = (lead(naming, &results, &sorted), table(naming, &sorted));
    let (notes, warnings) = (notes(fit, naming, &results), warnings(naming, &results));
    let figures = figures::figures(fit, naming, &results, &sorted);
    Findings { keys: &["file", "name"], lead, summary, notes, warnings, figures, ..Findings::new(results, &[]) }
}

fn notes(fit: &Fit, naming: Naming, results: &[FitResult]) -> Vec<Message> {
    let names_of = |keeps: &dyn Fn(&FitResult) -> bool| {
        listed(results.iter().filter(|result| keeps(result)).map(|result| quoted(&naming.of(result))))
    };
    let mut notes = Vec::new();
    notes.extend(results.iter().any(|result| result.error_int8.is_some()).then(|| {
        message!(
            "The percentages are rounding errors: the rms of the change over the rms of the values. fit.csv has every field."
        )
    }));
    notes.extend(results.iter().any(|result| result.order.is_some()).then(|| {
        message!(
            "The order is the α of P(|X − centre| > t) ≈ exp(−t^α), above the quantile that is given as the level. \
             A normal law has about 1.8, an exponential tail 1, and a power law 0."
        )
    }));
    let unplaced = names_of(&|r| fit.counts.is_none() && r.peak.is_some() && r.peak_index.is_empty());
    notes.extend((!unplaced.is_empty()).then(|| {
        message!("{unplaced} is in Fortran order and too large to reorder, so its outliers' places and its rounding errors are not given. Save it in C order.")
    }));
    let scaled = results.iter().filter(|result| result.scaled_by.is_some()).count();
    notes.extend((scaled > 0).then(|| {
        message!("The scales that are stored beside {} were applied first.", counted(scaled, "quantised array"))
    }));
    let with_zeros = names_of(&|result| result.zeros_left_out > 0);
    notes.extend(
        (!with_zeros.is_empty())
            .then(|| message!("The many zeros of {with_zeros} lie far from the other values, so they were left out.")),
    );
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
