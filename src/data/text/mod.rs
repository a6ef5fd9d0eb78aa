//! CSV and its kin, as people save them. docs/files.md gives the rules.

mod delimiter;
mod first_row;
mod grid;
mod layout;
#[cfg(test)]
mod tests;

use super::cell::{self, Kind};
use super::common::{MAX_VALUES, Parsed, counted, listed};
use super::frame::{Frame, Lines};
use super::labels::Labels;
use super::options::ReadOptions;
use super::table::{Table, Values};
use crate::error::quoted;
use crate::message::message;
use grid::{Grid, Row};
use layout::Layout;

/// Text has none, or a stray few. One byte in nine of most binary files is one.
pub fn count_controls(text: &str) -> usize {
    text.chars().filter(|&letter| grid::is_control(letter)).count()
}

pub fn read(text: &str, options: &ReadOptions) -> Parsed<Frame> {
    let tidy = grid::tidied(text);
    if u32::try_from(tidy.len()).is_err() {
        return Err("is over the limit of 4 GiB".into());
    }
    let grid = Grid::new(&tidy, delimiter::choose(&tidy, options)?)?;
    drop(tidy);
    grid.require_no_control()?;
    let layout = Layout::new(&grid, options)?;
    let rows = data_rows(&grid, &layout, options)?;
    let is_number = |row: &Row, column: usize| layout.is_numeric[column] && column < row.len();
    let numbers = rows.iter().flat_map(|&row| (0..layout.width).map(move |column| (row, column)));
    let numbers =
        numbers.filter(|&(row, at)| is_number(row, at)).map(|(row, at)| (grid.kinds(row)[at], grid.cell(row, at)));
    // Where semicolons are the custom, so are points between thousands.
    let suspects: &[char] = if grid.delimiter == b';' { &[',', '.'] } else { &[','] };
    let decimal_comma = cell::has_decimal_comma(numbers, suspects, options)?;

    let marks = [(layout.width > 1, delimiter::name(grid.delimiter)), (decimal_comma == Some(true), "decimal commas")];
    let marks: Vec<&str> = marks.into_iter().filter_map(|(is_used, mark)| is_used.then_some(mark)).collect();
    let format = if marks.is_empty() { "text".into() } else { format!("text with {}", marks.join(" and ")) };
    let (values, words) = columns(&grid, &rows, layout.width, decimal_comma == Some(true));
    let mut table = Table::new(Values::Floats(values), layout.width, &format)?;
    table.names = layout.header.iter().flat_map(|row| layout.names(row)).map(String::from).collect();
    let is_short = table.names.len() + 1 == layout.width && layout.header.is_some();
    table.names.splice(..0, is_short.then(String::new));
    table.reading.header = Some(layout.header.is_some_and(|row| !row.is_comment));
    table.reading.decimal_comma = decimal_comma;
    account(&grid, &layout, &rows, &mut table);
    let has_quoted_names =
        rows.iter().all(|row| row.starts_with_quote && grid.kinds(row).first() == Some(&Kind::Integer));
    let lines =
        Lines { numbers: rows.iter().map(|row| row.line).collect(), lacks_first_name: is_short && !has_quoted_names };
    Ok(Frame { words: words.into_iter().collect(), lines: Some(lines), ..table.into() })
}

fn data_rows<'a>(grid: &'a Grid, layout: &Layout<'a>, options: &ReadOptions) -> Parsed<Vec<&'a Row>> {
    let is_data = |row: &&'a Row| row.is_content() || layout.is_named_row(row);
    let mut rows: Vec<&Row> = grid.rows[layout.start..].iter().filter(is_data).collect();
    if rows.len() as u64 * layout.width as u64 > MAX_VALUES {
        return Err(message!("is over the limit of {MAX_VALUES} values"));
    }
    let whole = rows.iter().find(|row| row.fits(layout.width)).ok_or("has no row of numbers")?;
    if let Some(row) = rows.iter().find(|row| !row.fits(layout.width)) {
        let (found, column) = (counted(row.filled, "value"), row.filled.min(layout.width) + 1);
        return Err(message!(
            "line {} has {found} but line {} has {}, so column {column} is incomplete",
            row.line,
            whole.line,
            layout.width
        ));
    }
    // In a file of labels, empty rows are missing labels if the count needs them.
    if let Some(wanted) = options.labels_for.filter(|&wanted| rows.len() < wanted) {
        let is_kept =
            |row: &&'a Row| is_data(row) || row.filled == 0 && layout.header.is_none_or(|names| row.line > names.line);
        let first = grid.rows[..layout.start].iter().rposition(|row| row.filled > 0).map_or(0, |last| last + 1);
        let with_gaps: Vec<&Row> = grid.rows[first..].iter().filter(is_kept).collect();
        if with_gaps.len() == wanted {
            rows = with_gaps;
        }
    }
    Ok(rows)
}

/// The cells in row order, and the words of each column that is not all numbers and missing marks.
fn columns(grid: &Grid, rows: &[&Row], width: usize, decimal_comma: bool) -> (Vec<f64>, Vec<(usize, Vec<String>)>) {
    let (mut values, mut has_words) = (Vec::with_capacity(rows.len() * width), vec![false; width]);
    for row in rows {
        for (column, has_words) in has_words.iter_mut().enumerate() {
            let value = match grid.kinds(row).get(column) {
                None | Some(Kind::Missing) => Some(f64::NAN),
                Some(Kind::Word | Kind::Boolean) => None,
                Some(_) => cell::number(grid.cell(row, column), decimal_comma),
            };
            *has_words |= value.is_none();
            values.push(value.unwrap_or_default());
        }
    }
    let mut words = Vec::new();
    for column in (0..width).filter(|&column| has_words[column]) {
        // Whether an NA is missing depends on what the column is used for.
        let cells = Vec::from_iter(rows.iter().map(|row| grid.cell(row, column)));
        let coded = Labels::words_but(&cells, |cell| cell != "NA" && cell::is_missing_word(cell));
        values[column..].iter_mut().step_by(width).zip(coded.values).for_each(|(value, code)| *value = code);
        words.push((column, coded.words));
    }
    (values, words)
}

/// Lists what is passed over.
fn account(grid: &Grid, layout: &Layout<'_>, rows: &[&Row], table: &mut Table) {
    let is_used = |row: &Row| {
        rows.binary_search_by_key(&row.line, |row| row.line).is_ok()
            || layout.header.is_some_and(|names| names.line == row.line && !row.is_comment)
    };
    let others =
        grid.rows[..layout.start].iter().chain(grid.rows[layout.start..].iter().filter(|row| !row.is_content()));
    let skipped: Vec<&Row> = others.filter(|row| !is_used(row)).collect();
    let count = |thing: &str, is_one: &dyn Fn(&Row) -> bool| {
        Some(skipped.iter().filter(|row| is_one(row)).count())
            .filter(|&count| count > 0)
            .map(|count| counted(count, thing))
    };
    let titles =
        skipped.iter().filter(|row| row.is_content()).map(|row| quoted(&Vec::from_iter(grid.cells(row)).join(" ")));
    let counts = [
        count("comment", &|row| row.is_comment),
        count("blank row", &|row| row.filled == 0),
        count("title line", &Row::is_content).map(|count| format!("{count} ({})", listed(titles))),
        (table.reading.header == Some(true)).then(|| "a header".into()),
    ];
    table.skipped.extend(counts.into_iter().flatten());
    let kept = rows.iter().find(|row| row.is_comment);
    table.warnings.extend(
        kept.map(|row| message!("line {} starts as a comment does, but has a row's values, and is kept", row.line)),
    );
    // These are how a row of missing values is written.
    let inside = layout.header.map_or(rows[0].line, |names| names.line)..rows[rows.len() - 1].line;
    let is_gap = |row: &&&Row| row.filled == 0 && inside.contains(&row.line) && (row.len() > 1 || layout.width == 1);
    let gaps: Vec<usize> = skipped.iter().filter(is_gap).map(|row| row.line).collect();
    let more = if gaps.len() > 1 { format!(", like {} more,", gaps.len() - 1) } else { String::new() };
    table.warnings.extend(
        gaps.first()
            .map(|first| message!("line {first}{more} has no values and is left out, so the rows after it move up")),
    );
}
