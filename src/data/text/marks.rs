//! Which delimiter a text has, and which decimal mark.

use super::grid::{BLANKS, Cell, Grid, NONE};
use super::number::Kind;
use crate::data::{Parsed, ReadOptions};
use crate::error::quoted;
use crate::setting::DECIMAL;

/// In order of preference.
const DELIMITERS: [u8; 6] = [b'\t', b';', b'|', b',', BLANKS, NONE];
/// The lines of content that a delimiter is chosen on.
const SAMPLE: usize = 100;

pub fn delimiter_name(delimiter: u8) -> &'static str {
    ["tabs", "semicolons", "bars", "commas", "spaces", ""]
        [DELIMITERS.iter().position(|&known| known == delimiter).unwrap_or(5)]
}

pub fn choose_delimiter(text: &str, options: &ReadOptions) -> Parsed<u8> {
    let samples = DELIMITERS.map(|delimiter| Grid::new(text, delimiter, SAMPLE));
    let allowed = || samples.iter().filter(|grid| is_allowed(grid, options));
    // Names and words often hold blanks, so any other delimiter that fits comes first.
    let fitting = allowed().find(|grid| grid.delimiter != BLANKS && cuts_cleanly(grid));
    match fitting.or_else(|| allowed().rev().max_by_key(|grid| score(grid))) {
        Some(grid)
            if grid.delimiter == b','
                && options.decimal_comma.is_none()
                && is_one_column_with_commas(grid, options)? =>
        {
            Ok(NONE)
        }
        chosen => Ok(chosen.map_or(NONE, |grid| grid.delimiter)),
    }
}

fn numbers<'a>(grid: &'a Grid<'_>) -> impl Iterator<Item = &'a str> {
    grid.content().flat_map(|line| grid.cells(line)).filter(|cell| cell.kind.is_number()).map(|&cell| grid.text(cell))
}

fn last_cells<'a>(grid: &'a Grid<'_>) -> &'a [Cell] {
    grid.content().next_back().map_or(&[], |line| grid.cells(line))
}

/// The lines that have as many cells as the last, if that is over one.
fn lines_alike(grid: &Grid<'_>) -> usize {
    let width = last_cells(grid).len();
    grid.content().filter(|line| width > 1 && grid.cells(line).len() == width).count()
}

fn is_allowed(grid: &Grid<'_>, options: &ReadOptions) -> bool {
    match (grid.delimiter, last_cells(grid)) {
        (b',', _) if options.decimal_comma == Some(true) => numbers(grid).any(|number| number.contains(',')),
        // A label such as `class 1` is one cell.
        (BLANKS, [first, ..]) if options.labels_for.is_some() => first.kind != Kind::Word || first.quoted,
        _ => true,
    }
}

/// Whether most lines are alike, and the last has a number and no cell that is several numbers run together.
fn cuts_cleanly(grid: &Grid<'_>) -> bool {
    let is_run_together = |&cell: &Cell| {
        let mut parts = grid.text(cell).split([' ', '\t', ';', '|']).filter(|part| !part.is_empty());
        let is_grouped = cell.kind.is_number() && grid.delimiter != b',';
        !cell.quoted && !is_grouped && parts.clone().count() > 1 && parts.all(|part| Kind::of(part).is_number())
    };
    let last = last_cells(grid);
    2 * lines_alike(grid) >= grid.content().count()
        && last.iter().any(|cell| cell.kind.is_number())
        && !last.iter().any(is_run_together)
}

/// The best leaves the most of the text in numbers, then the most numbers, and then the most lines alike.
fn score(grid: &Grid<'_>) -> (usize, usize, usize, bool) {
    (
        numbers(grid).map(|number| number.len() + 1).sum(),
        numbers(grid).count(),
        lines_alike(grid),
        grid.delimiter == NONE,
    )
}

/// Whether lines such as `1,25` hold one number each, and not two.
fn is_one_column_with_commas(grid: &Grid<'_>, options: &ReadOptions) -> Parsed<bool> {
    let lines: Vec<&[Cell]> = grid.content().map(|line| grid.cells(line)).collect();
    let start = lines.iter().position(|cells| cells[0].kind.is_number()).unwrap_or(lines.len());
    let is_fraction = |text: &&str| {
        text.split(['e', 'E']).nth(1).is_none_or(|exponent| exponent.starts_with(['+', '-']))
            && Kind::of(&format!("0,{text}")) == Kind::Comma
    };
    let fraction_digits = |cell: Cell| Some(grid.text(cell)).filter(|text| !cell.quoted && is_fraction(text));
    let parts = |cells: &&[Cell]| match **cells {
        [whole] if whole.kind.is_number() && !grid.text(whole).contains('.') => Some((grid.text(whole), "")),
        [whole, fraction] if whole.kind == Kind::Integer && !whole.quoted && grid.touch(whole, fraction) => {
            Some((grid.text(whole), fraction_digits(fraction)?))
        }
        _ => None,
    };
    let (Some(rows), header) = (lines[start..].iter().map(parts).collect::<Option<Vec<_>>>(), lines[..start].last())
    else {
        return Ok(false);
    };
    let fractions = || rows.iter().map(|(_, fraction)| fraction.len());
    let (shortest, longest) = (fractions().min().unwrap_or(0), fractions().max().unwrap_or(0));
    // No integer is written −0 or 05, and no fraction ends in 0 unless all are padded to one length.
    let is_padded = |fraction: &str| fraction.len() > 1 && fraction.ends_with('0');
    let cannot_be_integers =
        rows.iter().any(|(whole, fraction)| *whole == "-0" || (fraction.len() > 1 && fraction.starts_with('0')));
    let cannot_be_fractions = shortest < longest && rows.iter().any(|(_, fraction)| is_padded(fraction));
    let counts_rows =
        rows.len() > 3 && (0..2).any(|first| (first..).zip(&rows).all(|(at, (whole, _))| *whole == at.to_string()));
    let has_one_name = header.is_some_and(|names| names.len() == 1);
    if longest == 0 || header.is_some_and(|names| names.len() > 1) || (cannot_be_fractions && !cannot_be_integers) {
        return Ok(false);
    }
    if cannot_be_integers
        || (!counts_rows && options.label_column.is_none() && (has_one_name || options.labels_for.is_some()))
    {
        return Ok(true);
    }
    let has_long_fractions =
        longest >= 3 && rows.iter().all(|(whole, _)| whole.trim_start_matches('-').len() < longest);
    match shortest == 0 || (has_long_fractions && !counts_rows) {
        true => Err(format!(
            "may hold one column with decimal commas, or two of integers: pass {DECIMAL} comma or {DECIMAL} point"
        )),
        false => Ok(false),
    }
}

/// The first cell that only one decimal mark can read decides for the whole file. Each comes with its line's number.
pub fn uses_decimal_comma(grid: &Grid<'_>, cells: impl Iterator<Item = (usize, Cell)>) -> Parsed<bool> {
    // Where semicolons are the custom, so are points between thousands.
    let (suspects, mut doubt): (&[char], _) = (if grid.delimiter == b';' { &[',', '.'] } else { &[','] }, None);
    for (line, cell) in cells {
        match cell.kind {
            Kind::Point => return Ok(false),
            Kind::Comma => return Ok(true),
            Kind::Either if doubt.is_none() && grid.text(cell).contains(suspects) => {
                doubt = Some((line, quoted(grid.text(cell))))
            }
            _ => {}
        }
    }
    doubt.map_or(Ok(false), |(line, cell)| {
        Err(format!("line {line} holds {cell}, whose mark may separate decimals or thousands: pass {DECIMAL} comma or {DECIMAL} point"))
    })
}
