//! Which opening lines are titles and a header. A line that could be data is never one of them, unless the user says so.

use super::columns::{Body, Census, share_of_fractions};
use super::grid::{BLANKS, Cell};
use super::index::is_index_name;
use super::number::{self, Kind};
use crate::data::{Parsed, ReadOptions};
use crate::error::quoted;
use crate::setting::{HEADER, LABEL_HEADER, Setting};

/// Titles and headers are looked for among this many lines.
pub const OPENING_LINES: usize = 40;

/// What a line is, beside the columns below it.
#[derive(PartialEq)]
enum Reading {
    Data,
    /// A title or a header.
    Words,
    Header,
    /// Data or a header, and why it may be the second.
    Either(&'static str),
}

pub struct Opening {
    /// The lines before the data.
    pub lines: usize,
    /// Whether the last of them names the columns.
    pub has_header: bool,
}

/// `is_text` says which columns hold words.
pub fn find(body: Body<'_>, is_text: &[bool], options: &ReadOptions) -> Parsed<Opening> {
    let flag = if options.labels_for.is_some() { LABEL_HEADER } else { HEADER };
    let mut has_header = false;
    for (at, line) in body.lines.iter().enumerate().take(OPENING_LINES) {
        let cells = body.grid.cells(line);
        let follows_names =
            has_header && body.grid.delimiter != BLANKS && body.grid.cells(body.lines[at - 1]).len() == body.width;
        if follows_names && cells.iter().any(|cell| cell.kind.is_number()) {
            return Ok(Opening { lines: at, has_header });
        }
        let (is_short, below) = (cells.len() + 1 == body.width, body.below(at + 1));
        let reading = match by_words(body, cells, is_text, flag, options)
            .map_err(|cause| format!("line {}, {cause}", line.number))?
        {
            Reading::Data
                if has_header || options.header == Some(false) || !(is_short || cells.len() == body.width) =>
            {
                Reading::Data
            }
            Reading::Data if options.header == Some(true) => Reading::Header,
            Reading::Data
                if is_short && (is_text[0] || below.serial_numbers(0).is_some()) && body.grid.delimiter == BLANKS =>
            {
                Reading::Either("has one cell fewer than the others")
            }
            Reading::Data if is_short => Reading::Data,
            Reading::Data => by_columns(cells, below, is_text, options),
            reading => reading,
        };
        match reading {
            Reading::Data => return Ok(Opening { lines: at, has_header }),
            Reading::Header => return Ok(Opening { lines: at + 1, has_header: true }),
            // R leaves the row names without a heading, and a last name may be empty.
            Reading::Words => has_header = cells.len() + 1 >= body.width && cells.len() <= body.width + 1,
            Reading::Either(why) => {
                return Err(format!("line {} {why}, so it may be a header: pass {flag} yes or {flag} no", line.number));
            }
        }
    }
    Err("has no row of numbers in its first lines".into())
}

/// Looks for words where the columns hold numbers.
fn by_words(body: Body<'_>, cells: &[Cell], is_text: &[bool], flag: Setting, options: &ReadOptions) -> Parsed<Reading> {
    let is_whole = cells.len() == body.width;
    let numeric = || cells.iter().enumerate().filter(|&(column, _)| !(is_whole && is_text[column]));
    let Some((column, &word)) = numeric().find(|(_, cell)| cell.kind == Kind::Word) else {
        // R's numbered names, above row names that have none.
        let is_short_header = cells.len() + 1 == body.width
            && cells.iter().all(|cell| cell.quoted)
            && body.below(1).column(0).all(|cell| cell.quoted);
        return Ok(if is_short_header { Reading::Words } else { Reading::Data });
    };
    let numbers: Vec<Cell> = numeric().map(|(_, cell)| *cell).filter(|cell| cell.kind.is_number()).collect();
    let could_be_data = !numbers.is_empty() && (is_whole || numbers.len() >= body.width.max(2));
    if !could_be_data {
        return Ok(Reading::Words);
    }
    let names_labels = options
        .label_column
        .as_ref()
        .is_some_and(|wanted| cells.iter().any(|&cell| cell.kind == Kind::Word && body.grid.word(cell) == *wanted));
    let is_named = names_labels
        || is_index_name(body.grid.text(cells[0]))
        || (numbers.len() >= 3 && counts_from_zero(body, &numbers));
    match options.header {
        Some(true) => Ok(Reading::Words),
        None if is_named => Ok(Reading::Words),
        _ => Err(format!(
            "column {} holds {}, not a number; if the line is a header, pass {flag} yes",
            column + 1,
            quoted(body.grid.text(word))
        )),
    }
}

fn counts_from_zero(body: Body<'_>, cells: &[Cell]) -> bool {
    cells.iter().enumerate().all(|(at, &cell)| body.grid.text(cell) == at.to_string())
}

/// For a line that fits the columns' types, whether it still stands out from all that is `below` it.
fn by_columns(cells: &[Cell], below: Body<'_>, is_text: &[bool], options: &ReadOptions) -> Reading {
    let (grid, Some(next)) = (below.grid, below.lines.first()) else { return Reading::Data };
    let is_unique = |column: usize| below.column(column).all(|cell| grid.text(cell) != grid.text(cells[column]));
    // Labels repeat, and their heading does not.
    let heads_labels =
        (0..cells.len()).any(|column| is_text[column] && is_unique(column) && !below.is_distinct(column));
    if let Some(rows) = options.labels_for.filter(|_| cells.len() <= 2) {
        let is_a_name =
            is_unique(cells.len() - 1) && (is_text[cells.len() - 1] || grid.text(cells[cells.len() - 1]) == "0");
        return if below.lines.len() == rows && (is_a_name || grid.text(cells[0]).is_empty()) {
            Reading::Header
        } else {
            Reading::Data
        };
    }
    let has_corner = is_index_name(grid.text(cells[0])) && cells.len() > 1;
    let is_named_label = |column: usize| {
        is_text[column] && options.label_column.as_ref() == Some(&grid.word(cells[column])) && is_unique(column)
    };
    let numeric: Vec<usize> = (usize::from(has_corner)..cells.len())
        .filter(|&column| !is_text[column] && cells[column].kind.is_number())
        .collect();
    let (names, census): (Vec<Cell>, Vec<Census>) =
        (numeric.iter().map(|&column| cells[column]).collect(), below.census());
    let (fractions, values) = share_of_fractions(numeric.iter().map(|&column| census[column]));
    let values_of = |cells: &[Cell]| -> Option<Vec<f64>> {
        let value = |&column: &usize| {
            cells.get(column).and_then(|&cell| number::parse(grid.text(cell), cell.kind == Kind::Comma))
        };
        numeric.iter().map(value).collect()
    };
    let (own, is_numbered) =
        (values_of(cells).unwrap_or_default(), !names.is_empty() && counts_from_zero(below, &names));
    let are_integers = !names.is_empty() && names.iter().all(|cell| cell.kind == Kind::Integer);
    let rise = own.is_sorted_by(|a, b| a < b);
    let is_even = |row: &[f64]| {
        row.len() > 1
            && row[1] != row[0]
            && row.windows(2).all(|ends| (ends[1] - ends[0] - (row[1] - row[0])).abs() < 1e-6 * (row[1] - row[0]).abs())
    };
    let are_years = |row: &[f64]| row.iter().all(|year| (1800.0..2200.0).contains(year));
    let steps_alone = is_even(&own) && !values_of(grid.cells(next)).is_some_and(|row| is_even(&row));
    let are_quoted_alone = !names.is_empty()
        && names.iter().all(|cell| cell.quoted)
        && numeric.iter().all(|&column| below.column(column).all(|cell| !cell.quoted));
    match names.len() {
        _ if (0..cells.len()).any(is_named_label) || are_quoted_alone => Reading::Header,
        // pandas leaves the corner above an index empty, and numbers the columns that have no names.
        _ if has_corner
            && (is_numbered || is_text[0] || below.serial_numbers(0).is_some_and(|index| index.len() > 1)) =>
        {
            Reading::Header
        }
        16.. if is_numbered => Reading::Header,
        3.. if is_numbered && fractions > 0.0 => Reading::Header,
        3.. if is_numbered => Reading::Either("counts its columns"),
        2 if is_numbered && fractions > 0.0 => Reading::Either("counts its columns"),
        1 if are_integers && fractions == 1.0 && values >= 4 - usize::from(is_numbered) => {
            Reading::Either("holds the only integer")
        }
        4.. if steps_alone => Reading::Either("rises in equal steps"),
        1.. if are_integers
            && rise
            && are_years(&own)
            && !values_of(grid.cells(next)).is_some_and(|row| row.iter().any(|value| *value > 1000.0)) =>
        {
            Reading::Either("counts years")
        }
        2.. if are_integers && rise && fractions >= 0.75 && (names.len() > 2 || values >= 6) => {
            Reading::Either("holds rising integers above fractions")
        }
        2.. if are_integers
            && fractions == 1.0
            && values >= 12
            && crate::math::sorted(own.clone()).len() == own.len() =>
        {
            Reading::Either("holds only integers above fractions")
        }
        _ if heads_labels && are_integers && rise && (is_numbered || fractions >= 0.75) => {
            Reading::Either("has a word that no other line has")
        }
        _ => Reading::Data,
    }
}
