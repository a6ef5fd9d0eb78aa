//! The printed table: the worst arrays first, with as many columns as fit in a terminal.

use unicode_width::UnicodeWidthStr;

use super::naming::{Naming, shortened};
use super::verdict::OUTLIERS;
use crate::report::summary::{Column, Moment, Printed, Summary};
use crate::report::{as_typed, or_nan, to_two_digits};
use crate::results::{FitResult, LevelResult};

const WIDTH: usize = 120;
/// Between two columns.
const GAP: usize = 2;
const LONGEST_NAME: usize = 48;
const SHORTEST_NAME: usize = 16;
/// The name, the verdict, the peak, the int8 error, the order and its level.
const ALWAYS_SHOWN: usize = 6;
/// A centre that is under this share of the rms changes little, so its column may be left out.
const SLIGHT_CENTRE: f64 = 0.1;

pub fn percent(share: Option<f64>) -> String {
    share.map_or("-".into(), |share| to_two_digits(if share < 1e-12 { 0.0 } else { 100.0 * share }) + "%")
}

/// The level that decided the verdict, or else the first.
fn deciding(result: &FitResult) -> Option<&LevelResult> {
    result.levels.iter().find(|level| Some(level.level) == result.verdict_level).or(result.levels.first())
}

/// Without its level, which has a column.
fn short_verdict(result: &FitResult) -> String {
    match &*result.verdict {
        words if words.starts_with(OUTLIERS) && !result.peak_index.is_empty() => {
            format!("outliers at {:?}", result.peak_index)
        }
        words => words.split(',').next().unwrap_or(words).into(),
    }
}

/// Each with its place in the table, from the most needed to the least.
fn columns<'a>(naming: Naming, is_centred: bool) -> Vec<(usize, Column<&'a FitResult>)> {
    let mut columns = vec![
        (0, Column::new("array", move |r: &&FitResult| shortened(&naming.of(r), LONGEST_NAME))),
        (1, Column::new("verdict", |r: &&FitResult| short_verdict(r))),
        (2, Column::new("peak/rms", |r: &&FitResult| r.peak_ratio)),
        (3, Column::new("int8", |r: &&FitResult| percent(r.error_int8))),
        (7, Column::new("order", |r: &&FitResult| deciding(r).map(|level| (level.order, level.order_se)))),
        (8, Column::new("level", |r: &&FitResult| deciding(r).map(|level| as_typed(level.level)))),
        (4, Column::new("by rows", |r: &&FitResult| percent(r.error_int8_rows))),
        (6, Column::new("int4", |r: &&FitResult| percent(r.error_int4_blocks))),
        (5, Column::new("fp8", |r: &&FitResult| percent(r.error_fp8))),
        (9, Column::new("if normal", |r: &&FitResult| deciding(r).and_then(|level| level.order_normal))),
        (12, Column::new("kurtosis", |r: &&FitResult| Moment::from([r.kurtosis, r.kurtosis_se, r.kurtosis_low]))),
        (11, Column::new("Hill's index", |r: &&FitResult| deciding(r).map(|level| (level.index, level.index_se)))),
        (13, Column::new("values", |r: &&FitResult| r.samples)),
    ];
    let centre = (
        10,
        Column::new("centre", |r: &&FitResult| match r.centre {
            Some(centre) if centre != 0.0 && centre.abs() < 0.01 * or_nan(r.sample_rms) => "≈ 0".into(),
            centre => centre.printed(),
        }),
    );
    columns.insert(if is_centred { ALWAYS_SHOWN } else { columns.len() }, centre);
    columns
}

pub fn table(naming: Naming, worst_first: &[&FitResult]) -> Summary {
    let is_centred = worst_first.iter().any(|r| or_nan(r.centre).abs() > SLIGHT_CENTRE * or_nan(r.sample_rms));
    let (places, columns): (Vec<usize>, Vec<_>) = columns(naming, is_centred).into_iter().unzip();
    let mut summary = Summary::new(worst_first, &columns);
    let width = |column: usize| summary.rows.iter().map(|row| row[column].width()).max().unwrap_or(0) + GAP;
    let mut shown = Vec::from_iter(0..ALWAYS_SHOWN + usize::from(is_centred));
    let room_for_name = (WIDTH.saturating_sub(shown[1..].iter().map(|&column| width(column)).sum())).max(SHORTEST_NAME);
    let mut left = (room_for_name + GAP).saturating_sub(width(0));
    for column in shown.len()..columns.len() {
        if let Some(rest) = left.checked_sub(width(column)) {
            left = rest;
            shown.push(column);
        }
    }
    shown.sort_by_key(|&column| places[column]);
    for row in &mut summary.rows {
        row[0] = shortened(&row[0], room_for_name);
        *row = shown.iter().map(|&column| row[column].clone()).collect();
    }
    summary
}
