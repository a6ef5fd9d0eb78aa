//! Which of a text's rows are data, and which one names the columns.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::grid::{BLANKS, Grid, Row};
use crate::data::cell::{self, Kind, is_index_name};
use crate::data::common::Parsed;
use crate::data::options::ReadOptions;
use crate::error::quoted;
use crate::message::message;
use crate::setting::{HEADER, LABEL_HEADER, Setting};

pub struct Layout<'a> {
    pub grid: &'a Grid,
    pub options: &'a ReadOptions,
    pub width: usize,
    /// For each column, whether it is mostly numbers.
    pub is_numeric: Vec<bool>,
    /// The place among the grid's rows at which the data start.
    pub start: usize,
    /// The row that names the columns.
    pub header: Option<&'a Row>,
}

impl<'a> Layout<'a> {
    pub fn new(grid: &'a Grid, options: &'a ReadOptions) -> Parsed<Self> {
        let cells = grid.typical_row().ok_or("has no row of numbers")?.0.len();
        let width = grid.content().filter(|row| row.len() <= cells).map(|row| row.filled).max().unwrap_or(cells);
        let mut layout = Self { grid, options, width, is_numeric: Vec::new(), start: 0, header: None };
        let top = layout.end_of_preamble().unwrap_or(0);
        layout.is_numeric = numeric_columns(grid, &grid.rows[top..], width);
        layout.start = (top..grid.rows.len()).find(|&at| layout.is_data(&grid.rows[at])).unwrap_or(grid.rows.len());
        layout.header = layout.names_above();
        if let Some(first) = grid.rows.get(layout.start)
            && layout.is_header_after_all(first)?
        {
            (layout.start, layout.header) = (layout.start + 1, Some(first));
        }
        layout.require_names_of_words()?;
        layout.start = layout.first_that_may_be_data().unwrap_or(layout.start);
        Ok(layout)
    }

    pub fn flag(&self) -> Setting {
        if self.options.labels_for.is_some() { LABEL_HEADER } else { HEADER }
    }

    /// A row's cells in the numeric columns, with their columns.
    pub fn numeric_cells(&self, row: &'a Row) -> impl Iterator<Item = (usize, Kind)> + Clone {
        self.grid.kinds(row).iter().copied().enumerate().filter(|&(at, _)| self.is_numeric.get(at) == Some(&true))
    }

    /// Whether its numeric columns all hold numbers or missing marks, and it is no title.
    fn is_data(&self, row: &'a Row) -> bool {
        let has_no_word = self.numeric_cells(row).all(|(_, kind)| kind != Kind::Word);
        let is_of_words = !self.is_numeric.contains(&true) && row.filled >= self.width.min(2);
        row.is_content() && row.fits(self.width) && has_no_word && (self.grid.has_value(row) || is_of_words)
    }

    /// A row's name may start as a comment does.
    pub fn is_named_row(&self, row: &'a Row) -> bool {
        let has_values = self.numeric_cells(row).all(|(_, kind)| kind.is_value());
        let is_sentence = self.is_numeric.iter().all(|numeric| !numeric) && self.grid.cell(row, 0).contains(' ');
        row.is_comment && !self.is_numeric[0] && row.fits(self.width) && has_values && !is_sentence
    }

    /// A row's cells as names, without a comment's mark. They are one short if the index has none.
    pub fn names(&self, row: &Row) -> Vec<&'a str> {
        let mut names: Vec<&str> = (0..row.len()).map(|column| self.grid.cell(row, column)).collect();
        let bare = names[0].trim_start_matches(['#', '%', '/', ' ']);
        match bare {
            "" if row.is_comment && (self.grid.delimiter == BLANKS || row.filled > self.width) => drop(names.remove(0)),
            _ if row.is_comment && !bare.is_empty() => names[0] = bare,
            _ => {}
        }
        names.truncate(row.filled.max(self.width));
        names
    }

    pub fn holds_label_column(&self, row: &Row) -> bool {
        let wanted = self.options.label_column.as_deref().filter(|wanted| Kind::of(wanted) == Kind::Word);
        wanted.is_some_and(|wanted| self.names(row).iter().any(|name| name.to_lowercase() == wanted.to_lowercase()))
    }

    /// The place of a row of words that holds the label column, unless a row above it would be a whole row of its table.
    fn end_of_preamble(&self) -> Option<usize> {
        let (grid, rows) = (self.grid, &self.grid.rows);
        let at =
            rows.iter().position(|row| row.is_content() && !grid.has_value(row) && self.holds_label_column(row))?;
        let is_numeric = numeric_columns(grid, &rows[at..], self.width);
        let is_whole =
            |row: &Row| grid.kinds(row).iter().zip(&is_numeric).all(|(kind, numeric)| !numeric || kind.is_value());
        (!rows[..at].iter().any(|row| row.is_content() && row.fits(self.width) && is_whole(row))).then_some(at)
    }

    /// The row above the data that holds the label column, or else the first with a distinct word for each column.
    fn names_above(&self) -> Option<&'a Row> {
        let above = &self.grid.rows[..self.start];
        // A blank row or a setting such as `Gain,5` ends a preamble, if a row of words comes after it.
        let last_words =
            above.iter().rposition(|row| row.is_content() && row.filled == self.width && !self.grid.has_value(row));
        let ends_preamble = |row: &Row| row.filled == 0 || row.is_content() && self.grid.has_value(row);
        let first = last_words.and_then(|last| above[..last].iter().rposition(ends_preamble)).map_or(0, |end| end + 1);
        // Of the comments, only the last is likely to be names, as `numpy.savetxt` writes them.
        let is_candidate = |&(at, row): &(usize, &Row)| {
            let is_placed = at >= first && (!row.is_comment || at + 1 == above.len());
            row.filled > 0 && (is_placed || self.holds_label_column(row))
        };
        let ranked = above
            .iter()
            .enumerate()
            .filter(is_candidate)
            .filter_map(|(at, row)| Some((self.merit_as_names(row)?, Reverse(at))));
        ranked.max().map(|(_, Reverse(at))| &above[at])
    }

    /// What speaks for it, weightiest first. `None` if it cannot be the names.
    fn merit_as_names(&self, row: &Row) -> Option<[bool; 5]> {
        let names = self.names(row);
        let kinds = || names.iter().filter(|name| !name.is_empty()).map(|name| Kind::of(name));
        let has_row_names = self
            .grid
            .rows
            .get(self.start)
            .is_some_and(|first| matches!(self.grid.kinds(first)[0], Kind::Word | Kind::Integer));
        let is_full = names.len() == self.width;
        // R leaves the row names without a heading.
        let is_short = names.len() + 1 == self.width && !row.is_comment && has_row_names;
        let has_words = kinds().any(|kind| kind == Kind::Word) || row.starts_with_quote;
        let is_distinct =
            is_full && !names[1..].contains(&"") && HashSet::<&&str>::from_iter(&names).len() == self.width;
        let merit =
            [self.holds_label_column(row), !row.is_comment, is_distinct, !kinds().any(Kind::is_number), is_full];
        ((is_full || is_short) && 2 * kinds().count() >= self.width && has_words).then_some(merit)
    }

    pub fn numbers(&self, row: &'a Row) -> Vec<f64> {
        let number = |(at, kind): (usize, Kind)| {
            cell::number(self.grid.cell(row, at), kind == Kind::Comma).filter(|_| kind.is_number())
        };
        self.numeric_cells(row).filter_map(number).collect()
    }

    /// Whether a row of full width has a number in a numeric column, or a damaged one such as `1.5x` or `<0.1`.
    fn has_number(&self, row: &'a Row) -> bool {
        let is_damaged = |cell: &str| {
            cell.contains('.') && cell::unit(cell).is_some_and(|[before, _]| !before.contains(char::is_alphabetic))
        };
        row.len() >= self.width
            && self.numeric_cells(row).any(|(at, kind)| kind.is_number() || is_damaged(self.grid.cell(row, at)))
    }

    /// A number with no unit has the unit 1. In a row of units, words are no fewer than those.
    fn holds_units(&self, row: &'a Row) -> bool {
        let cells = || {
            self.numeric_cells(row).filter(|&(_, kind)| kind != Kind::Missing).map(|(at, _)| self.grid.cell(row, at))
        };
        let ones = cells().filter(|&cell| cell == "1").count();
        let units = cells().filter(|cell| Kind::of(cell) == Kind::Word && cell::unit(cell).is_none()).count();
        self.header.is_some() && units >= ones.max(2) && ones + units == cells().count()
    }

    /// Names that mix words with numbers may be a damaged row.
    fn require_names_of_words(&self) -> Parsed<()> {
        let Some(row) = self.header.filter(|row| !row.is_comment && self.has_number(row)) else { return Ok(()) };
        let numbers = self.numbers(row);
        let is_sure = self.options.header == Some(true)
            || self.holds_label_column(row)
            || is_index_name(self.grid.cell(row, 0))
            || numbers.len() > 2 && counts_from_zero(&numbers);
        let Some((at, _)) = self.numeric_cells(row).find(|&(_, kind)| kind == Kind::Word && !is_sure) else {
            return Ok(());
        };
        let (line, word, flag) = (row.line, quoted(self.grid.cell(row, at)), self.flag());
        Err(message!(
            "line {line}, column {} holds {word}, not a number; if the line is a header, pass {}",
            at + 1,
            flag.set_to("yes")
        ))
    }

    /// Below the names, a row with a number in it or with only missing marks is data, and is refused at its fault.
    fn first_that_may_be_data(&self) -> Option<usize> {
        let may_be_data = |row: &'a Row| {
            let is_all_numbers = self.grid.kinds(row)[..row.filled].iter().all(|kind| kind.is_number());
            let is_all_missing =
                self.is_numeric.contains(&true) && self.numeric_cells(row).all(|(_, kind)| kind == Kind::Missing);
            let is_title = row.filled == 1 && self.width > 1 && self.header.is_none();
            self.has_number(row) && !self.holds_units(row)
                || is_all_numbers
                || row.fits(self.width) && is_all_missing && !is_title
        };
        let is_kept = |row: &'a Row| match self.header {
            Some(names) if row.line == names.line || row.line < names.line && !names.is_comment => false,
            None if row.is_comment && self.grid.cell(row, 0).contains(' ') => false,
            _ => self.is_named_row(row) || row.is_content() && may_be_data(row),
        };
        self.grid.rows[..self.start].iter().position(is_kept)
    }
}

pub fn counts_from_zero(numbers: &[f64]) -> bool {
    (0..).zip(numbers).all(|(at, &number)| number == f64::from(at))
}

/// From the first row with a number on, since titles and names are words too.
fn numeric_columns(grid: &Grid, rows: &[Row], width: usize) -> Vec<bool> {
    let mut lead = vec![0i64; width];
    let fitting = rows.iter().filter(|row| row.is_content() && row.fits(width));
    let mut rows = fitting.skip_while(|row| !grid.has_value(row)).peekable();
    let has_values = rows.peek().is_some();
    for (lead_of, kind) in rows.flat_map(|row| grid.kinds(row)[..width].iter().enumerate()) {
        lead[lead_of] += i64::from(kind.is_value()) - i64::from(*kind == Kind::Word);
    }
    lead.into_iter().map(|lead| has_values && lead >= 0).collect()
}
