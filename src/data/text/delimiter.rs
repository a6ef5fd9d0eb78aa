//! Which delimiter a text has.

use super::grid::{BLANKS, Grid, NONE, is_comment};
use crate::data::cell::{Kind, is_digits};
use crate::data::common::Parsed;
use crate::data::options::ReadOptions;
use crate::message::message;
use crate::setting::{DECIMAL_COMMA, DECIMAL_POINT};

/// In order of preference.
const DELIMITERS: [(u8, &str); 6] =
    [(b'\t', "tabs"), (b';', "semicolons"), (b'|', "bars"), (b',', "commas"), (BLANKS, "spaces"), (NONE, "")];

pub fn name(delimiter: u8) -> &'static str {
    DELIMITERS.iter().find(|(known, _)| *known == delimiter).map_or("", |(_, name)| name)
}

/// The one that cuts the most lines alike, and leaves no numbers run together.
pub fn choose(text: &str, options: &ReadOptions) -> Parsed<u8> {
    let lines = || text.lines().filter(|line| line.contains(char::is_alphanumeric) && !is_comment(line));
    let first: Vec<&str> = lines().take(121).collect();
    let last: Vec<&str> = lines().rev().take(if first.len() > 120 { 100 } else { 0 }).collect();
    // A cell of several lines may have been cut, which would leave its quote open.
    let sample = first.into_iter().chain(last.into_iter().rev()).filter(|line| line.matches('"').count() % 2 == 0);
    let sample = sample.collect::<Vec<_>>().join("\n");
    let grids = DELIMITERS.iter().rev().filter_map(|&(delimiter, _)| Grid::new(&sample, delimiter).ok());
    match grids.filter_map(|grid| Some((merit(&grid, options)?, grid))).max_by_key(|(merit, _)| *merit) {
        Some((_, grid)) if grid.delimiter == b',' && has_only_decimal_commas(&grid, options)? => Ok(NONE),
        best => Ok(best.map_or(NONE, |(_, grid)| grid.delimiter)),
    }
}

/// Whether a typical row is cut cleanly, and how many are like it. `None` if the delimiter cannot be the one.
fn merit(grid: &Grid, options: &ReadOptions) -> Option<(bool, usize)> {
    let (row, alike) = grid.typical_row()?;
    let is_run_together = |(cell, kind): (&str, &Kind)| {
        let parts: Vec<&str> = cell.split([' ', '\t', ';', '|', ',']).collect();
        let is_one_number =
            kind.is_number() && !(grid.delimiter == b',' && cell.contains(' ') && !row.starts_with_quote);
        !is_one_number && parts.len() > 1 && parts.iter().all(|part| part.is_empty() || Kind::of(part).is_number())
    };
    let is_clean = grid.has_value(row) && !grid.cells(row).zip(grid.kinds(row)).any(is_run_together);
    match grid.delimiter {
        NONE => is_clean.then(|| (true, grid.content().filter(|row| grid.has_value(row)).count())),
        // A label such as `class 1` is one cell.
        BLANKS if options.labels_for.is_some() && grid.kinds(row)[0] == Kind::Word && !row.starts_with_quote => None,
        _ => (row.len() > 1).then_some((is_clean, alike)),
    }
}

/// Whether lines such as `1,25` hold one number each, and not two.
fn has_only_decimal_commas(grid: &Grid, options: &ReadOptions) -> Parsed<bool> {
    let is_title = |row: &&super::grid::Row| !grid.kinds(row)[0].is_number();
    let names = grid.content().take_while(is_title).last().map(|row| row.len());
    let rows = || grid.content().skip_while(is_title);
    let pairs: Vec<[&str; 2]> = rows().map(|row| [0, 1].map(|column| grid.cell(row, column))).collect();
    let is_one_number = |[whole, fraction]: &[&str; 2]| {
        let has_signed_exponent = fraction.contains(['+', '-']);
        Kind::of(&format!("{whole},{fraction}0")).is_number() && (has_signed_exponent || !fraction.contains(['e', 'E']))
    };
    if rows().any(|row| row.len() > 2 || row.starts_with_quote) || !pairs.iter().all(is_one_number) {
        return Ok(false);
    } else if let Some(stated) = options.decimal_comma {
        return Ok(stated);
    }
    let longest = pairs.iter().map(|[_, fraction]| fraction.len()).max().unwrap_or(0);
    // No integer is written −0 or 05, and no fraction ends in 0 unless all are padded to one length.
    let is_no_integer =
        |&[whole, fraction]: &[&str; 2]| whole == "-0" || fraction.len() > 1 && fraction.starts_with('0');
    let is_no_fraction = |&[_, fraction]: &[&str; 2]| fraction.len() > 1 && fraction.ends_with('0');
    let has_two_integers = pairs.iter().any(is_no_fraction) && pairs.iter().any(|pair| pair[1].len() < longest);
    let counts_from = |first: usize| (first..).zip(&pairs).all(|(at, [whole, _])| whole.parse() == Ok(at));
    let counts_rows = pairs.len() > 3 && (counts_from(0) || counts_from(1));
    let wants_one = options.label_column.is_none() && (names == Some(1) || options.labels_for.is_some());
    match names {
        Some(2..) => Ok(false),
        _ if pairs.iter().any(is_no_integer) => Ok(true),
        _ if has_two_integers || counts_rows => Ok(false),
        _ if wants_one => Ok(true),
        _ => {
            let is_long = longest >= 3 && pairs.iter().all(|[whole, _]| whole.trim_start_matches('-').len() < longest);
            if is_long || pairs.iter().any(|[_, fraction]| !is_digits(fraction)) {
                let remedy = message!("pass {DECIMAL_COMMA} or {DECIMAL_POINT}");
                options.ask(message!("may hold one column with decimal commas, or two of integers: {remedy}"))?;
            }
            Ok(false)
        }
    }
}
