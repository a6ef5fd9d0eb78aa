//! The lines that start the answer: the worst arrays, and what changed most between two models.

use super::naming::{Naming, is_small_vector, shortened};
use super::pairs::pairs;
use super::table::percent;
use super::verdict::{KINDS, OUTLIERS};
use crate::data::common::counted;
use crate::error::one_line;
use crate::message::{Message, message};
use crate::report::or_nan;
use crate::report::summary::Printed;
use crate::results::FitResult;

/// With more arrays than this, their verdicts are counted.
const FEW: usize = 8;
const MOST_DESCRIBED: usize = 3;
const MOST_CHANGES: usize = 5;
const LONGEST_NAME: usize = 80;

pub fn lead(naming: Naming, results: &[FitResult], worst_first: &[&FitResult]) -> Vec<Message> {
    let fitted = Vec::from_iter(worst_first.iter().copied().filter(|result| result.peak_ratio.is_some()));
    let has_outliers = |result: &&FitResult| result.verdict.starts_with(OUTLIERS);
    let others = fitted.iter().copied().skip(1).filter(has_outliers).take(MOST_DESCRIBED - 1);
    let mut lines = changes(naming, results);
    for (nth, result) in fitted.first().copied().into_iter().chain(others).enumerate() {
        let opening = ["The worst array is ", "Next is "].get(nth).unwrap_or(&"Then comes ");
        let name = shortened(&naming.of(result), LONGEST_NAME);
        lines.push(match fitted.len() {
            1 => message!("In '{name}' the peak{}.", peak(result)),
            _ => message!("{opening}'{name}', whose peak{}.", peak(result)),
        });
        lines.extend(outlying_lines(result).into_iter().chain(rounding(result)));
    }
    lines.extend(verdict_counts(results));
    lines
}

fn peak(result: &FitResult) -> String {
    let place = if result.peak_index.is_empty() { String::new() } else { format!(" at {:?}", result.peak_index) };
    format!("{place} is {} times the rms", result.peak_ratio.printed())
}

fn outlying_lines(r: &FitResult) -> Option<Message> {
    let is_vector = r.peak_index.len() == 1;
    let list = |noun: &str, lines: &[u64]| {
        let numbers = Vec::from_iter(lines.iter().map(u64::to_string)).join(", ");
        (!lines.is_empty()).then(|| format!("{noun}{} {numbers}", if lines.len() > 1 { "s" } else { "" }))
    };
    let lists = [list(if is_vector { "element" } else { "column" }, &r.outlier_columns), list("row", &r.outlier_rows)];
    let named = Some(Vec::from_iter(lists.into_iter().flatten()).join(" and in ")).filter(|named| !named.is_empty())?;
    let rest = (r.order_rest, r.order_rest_se).printed();
    Some(match r.order_rest {
        Some(_) => message!("  The largest values are in {named}. The rest have the tail order {rest}."),
        None => message!("  The largest values are in {named}."),
    })
}

fn rounding(r: &FitResult) -> Option<Message> {
    r.error_int8?;
    let [int8, rows, fp8, int4] = [r.error_int8, r.error_int8_rows, r.error_fp8, r.error_int4_blocks].map(percent);
    let normal = [r.error_int8_normal, r.error_int8_rows_normal, r.error_fp8_normal, r.error_int4_blocks_normal];
    let [a, b, c, d] = normal.map(percent);
    Some(message!(
        "  Rounding changes it by {int8} in int8, {rows} in int8 by rows, {fp8} in fp8 and {int4} in int4 blocks. \
         For normal values those are {a}, {b}, {c} and {d}."
    ))
}

fn changes(naming: Naming, results: &[FitResult]) -> Vec<Message> {
    let mut pairs = Vec::from_iter(pairs(results).into_iter().map(|pair| pair.map(|place| &results[place])));
    let size = |[_, second]: &[&FitResult; 2]| or_nan(second.peak_ratio_change).ln().abs();
    pairs.sort_by(|a, b| size(b).total_cmp(&size(a)));
    pairs.sort_by_key(|[first, _]| is_small_vector(first));
    let Some(files) = pairs.first() else { return Vec::new() };
    let [from, to] = files.map(|result| naming.file(result.file.as_deref().unwrap_or_default()));
    let shared = counted(pairs.len(), "fitted array");
    pairs.retain(|pair| size(pair) > 0.0);
    let heading = match pairs.is_empty() {
        true => message!("{from} and {to} share {shared}, and the peak over the rms has changed in none."),
        false => {
            message!("{from} and {to} share {shared}. From the first to the second, peak/rms changed most in these:")
        }
    };
    let line = |&[before, after]: &[&FitResult; 2]| {
        let orders = [before, after].map(|result| (result.order, result.order_se).printed());
        let order = before.order.and(after.order).map(|_| format!(", the order from {} to {}", orders[0], orders[1]));
        message!(
            "  {}: peak/rms goes from {} to {}, the int8 error from {} to {}{}, and the rms from {} to {}.",
            shortened(&one_line(&before.name), LONGEST_NAME),
            before.peak_ratio.printed(),
            after.peak_ratio.printed(),
            percent(before.error_int8),
            percent(after.error_int8),
            order.unwrap_or_default(),
            before.sample_rms.printed(),
            after.sample_rms.printed()
        )
    };
    [heading].into_iter().chain(pairs.iter().take(MOST_CHANGES).map(line)).collect()
}

fn verdict_counts(results: &[FitResult]) -> Option<Message> {
    let of_kind = |kind: &str| {
        let count = results.iter().filter(|result| result.verdict.starts_with(kind)).count();
        (count > 0).then(|| format!("{count} \"{kind}\""))
    };
    let counts = Vec::from_iter(KINDS.into_iter().filter_map(of_kind)).join(", ");
    (results.len() > FEW).then(|| message!("The verdicts on the {} arrays are {counts}.", results.len()))
}
