//! CSV and its kin, as people save them.
//!
//! The text is cut into cells once. The types of whole columns then decide the header, the index and the decimal mark,
//! and where two readings are plausible the user is asked.

mod columns;
mod grid;
mod header;
mod index;
mod layout;
mod marks;
mod number;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use super::labels::Labels;
use super::table::{ONLY_LABELS, Table, Values};
use super::{MAX_VALUES, Parsed, ReadOptions, counted};
use crate::error::quoted;
use crate::setting::LABEL_COLUMN;
use grid::{Cell, Grid, Line};
use layout::Layout;
use number::Kind;

/// The start of a text table's `format`.
pub const FORMAT: &str = "text";

pub fn recognises(head: &[u8]) -> bool {
    let odd = |letter: char| letter.is_ascii_control() && !matches!(letter, '\t' | '\n' | '\r' | '\x0c' | '\x1a');
    let text = decode(head);
    !text.contains(odd) && text.contains(|letter: char| letter.is_ascii_alphanumeric())
}

pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        Cow::Owned(String::from_utf16_lossy(&bytes.as_chunks().0.iter().map(|&pair| unit(pair)).collect::<Vec<_>>()))
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [1..=255, 0, 1..=255, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, b' '..=b'~', 0, 1..=255, ..] => utf16(bytes, u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes),
    }
}

pub fn read(text: &str, options: &ReadOptions) -> Parsed<Table> {
    if u32::try_from(text.len()).is_err() {
        return Err("is over the limit of 4 GiB".into());
    }
    let grid = Grid::new(text, marks::choose_delimiter(text, options)?, usize::MAX);
    let layout = Layout::new(&grid, options)?;
    let features: Vec<usize> =
        (layout.first_column..layout.width).filter(|&column| Some(column) != layout.label_column).collect();
    let is_read = |column: usize| column >= layout.first_column && layout.is_text.get(column) == Some(&false);
    let cells = layout.rows.iter().flat_map(|line| {
        grid.cells(line).iter().enumerate().filter(|&(column, _)| is_read(column)).map(|(_, &cell)| (line.number, cell))
    });
    let decimal_comma = options.decimal_comma.map_or_else(|| marks::uses_decimal_comma(&grid, cells), Ok)?;
    let reader = Reader { grid: &grid, layout: &layout, decimal_comma };

    let delimiter = Some(marks::delimiter_name(grid.delimiter)).filter(|_| layout.width > 1);
    let marks: Vec<&str> = delimiter.into_iter().chain(decimal_comma.then_some("decimal commas")).collect();
    let format = if marks.is_empty() { FORMAT.into() } else { format!("{FORMAT} with {}", marks.join(" and ")) };
    let values =
        reader.values(if options.labels_for.is_some() && layout.label_column.is_some() { &[] } else { &features })?;
    let mut table = match layout.label_column.map(|column| reader.labels(column)).transpose()? {
        Some(labels) if options.labels_for.is_some() => Table::of_labels(labels, &format)?,
        _ if features.is_empty() => {
            return Err(
                if layout.label_column.is_some() { ONLY_LABELS } else { "has no column besides its index" }.into()
            );
        }
        labels => {
            let mut table = Table::new(Values::Floats(values), features.len(), &format)?;
            (table.labels, table.names) =
                (labels, features.iter().filter_map(|&column| layout.names.get(column).cloned()).collect());
            table
        }
    };
    table.index =
        layout.rows.iter().filter(|_| layout.first_column > 0).map(|line| grid.word(grid.cells(line)[0])).collect();
    (table.skipped, table.warnings) = (layout.skipped, layout.warnings);
    Ok(table)
}

struct Reader<'a> {
    grid: &'a Grid<'a>,
    layout: &'a Layout<'a>,
    decimal_comma: bool,
}

impl Reader<'_> {
    /// Of some columns, in row order. Every row's width is checked.
    fn values(&self, columns: &[usize]) -> Parsed<Vec<f64>> {
        let Layout { rows, width, .. } = self.layout;
        if rows.len() as u64 * columns.len() as u64 > MAX_VALUES {
            return Err(format!("is over the limit of {MAX_VALUES} values"));
        }
        let mut values = Vec::new();
        for line in rows {
            let cells = self.grid.cells(line);
            for &column in columns.iter().take_while(|&&column| column < cells.len()) {
                values.push(self.number(line, column, cells[column])?);
            }
            if cells.len() < *width && line.trailing > 0 {
                return Err(format!("line {}, column {} is empty", line.number, cells.len() + 1));
            }
            if cells.len() != *width {
                let (found, column) = (counted(cells.len(), "value"), cells.len().min(*width) + 1);
                let whole = rows
                    .iter()
                    .find(|line| self.grid.cells(line).len() == *width)
                    .map_or("the header".into(), |line| format!("line {}", line.number));
                return Err(format!(
                    "line {} has {found} but {whole} has {width}, so column {column} is incomplete",
                    line.number
                ));
            }
        }
        Ok(values)
    }

    fn number(&self, line: &Line, column: usize, cell: Cell) -> Parsed<f64> {
        let text = self.grid.text(cell);
        let value = if cell.kind == Kind::Boolean {
            number::boolean(text).map(f64::from)
        } else {
            number::parse(text, self.decimal_comma)
        };
        value.filter(|value| value.is_finite()).ok_or_else(|| {
            let problem = match text {
                "" => "is empty".into(),
                _ if self.layout.is_text[column] => format!(
                    "holds {}, not a number; remove that column of text, or for ridge name it with {LABEL_COLUMN}",
                    quoted(text)
                ),
                _ => format!("holds {}, not a finite number", quoted(text)),
            };
            format!("line {}, column {} {problem}", line.number, column + 1)
        })
    }

    fn labels(&self, column: usize) -> Parsed<Labels> {
        let cells = || self.layout.rows.iter().map(|line| (line, self.grid.cells(line)[column]));
        if !self.layout.is_text[column] && cells().any(|(_, cell)| cell.kind != Kind::Boolean) {
            return cells()
                .map(|(line, cell)| self.number(line, column, cell))
                .collect::<Parsed<_>>()
                .map(Labels::numbers);
        }
        let word = |(line, cell): (&&Line, Cell)| match self.grid.word(cell) {
            // Among words, `none` and `-` are words too.
            word if cell.kind == Kind::Missing && !["none", "-"].contains(&&*word.to_lowercase()) => {
                Err(format!("line {}, column {} has no label", line.number, column + 1))
            }
            word => Ok(word),
        };
        cells().map(word).collect::<Parsed<Vec<_>>>().map(|words| Labels::words(&words))
    }
}
