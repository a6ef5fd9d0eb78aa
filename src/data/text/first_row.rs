//! Whether a first row that fits its columns' types, such as `0,1,2` or a row of years, is a header after all.

use std::collections::HashSet;

use super::grid::Row;
use super::layout::{Layout, counts_from_zero};
use crate::data::cell::{Kind, is_index_name};
use crate::data::common::Parsed;
use crate::message::message;

impl<'a> Layout<'a> {
    pub fn is_header_after_all(&self, first: &'a Row) -> Parsed<bool> {
        let names_above = self.header.filter(|row| !row.is_comment);
        if self.holds_label_column(first) && !self.header.is_some_and(|row| self.holds_label_column(row)) {
            return Ok(self.options.header != Some(false));
        }
        // A line that is one cell short may be only a title.
        let may_be_title =
            |row: &Row| self.names(row).len() < self.width && self.is_numeric[0] && !first.starts_with_quote;
        if names_above.is_some_and(|row| !may_be_title(row) || !self.stands_apart(first)) {
            return Ok(false);
        }
        match (self.options.header, self.options.labels_for) {
            (Some(stated), _) => Ok(stated),
            (None, Some(rows)) if self.width <= 2 => Ok(self.heads_labels(first, rows)),
            _ if !self.is_numeric.contains(&true) => Ok((0..self.width).all(|column| self.is_unique(first, column))),
            _ if self.is_of_pandas(first) => Ok(true),
            _ if self.stands_apart(first) => {
                let (line, flag) = (first.line, self.flag());
                let doubt = format!("line {line} is unlike the rows below it, so it may be a header");
                let [yes, no] = ["yes", "no"].map(|word| flag.set_to(word));
                self.options.ask(message!("{doubt}: pass {yes} or {no}")).map(|()| false)
            }
            _ => Ok(false),
        }
    }

    fn below(&self) -> impl Iterator<Item = &'a Row> {
        self.grid.rows[self.start + 1..].iter().filter(|row| row.is_content())
    }

    fn is_unique(&self, first: &Row, column: usize) -> bool {
        self.below().all(|row| self.grid.cell(row, column) != self.grid.cell(first, column))
    }

    /// In a file of labels, a name is one row too many, and is no label itself.
    fn heads_labels(&self, first: &Row, rows: usize) -> bool {
        let last = self.width - 1;
        let is_name = (!self.is_numeric[last] || self.grid.cell(first, last) == "0") && self.is_unique(first, last);
        let is_extra = self.below().count() == rows || self.grid.rows.len() - (self.start + 1) == rows;
        is_extra && (is_name || self.grid.cell(first, 0).is_empty())
    }

    /// pandas leaves the corner above an index empty, and numbers the columns that have no names.
    fn is_of_pandas(&self, first: &'a Row) -> bool {
        let (names, mut seen) = (self.numbers(first), HashSet::new());
        let is_numbered = names.len() > 1 && counts_from_zero(&names);
        let is_row_name = |row: &Row| {
            matches!(self.grid.kinds(row)[0], Kind::Word | Kind::Integer) && seen.insert(self.grid.cell(row, 0))
        };
        let has_corner = self.width > 1 && is_index_name(self.grid.cell(first, 0));
        has_corner && (is_numbered || self.below().count() > 1 && self.below().all(is_row_name))
            || is_numbered && names.len() >= if self.share_of_fractions() > 0.0 { 3 } else { 16 }
    }

    /// Whether it counts its columns, rises in equal steps, counts years, or has the only whole numbers.
    fn stands_apart(&self, first: &'a Row) -> bool {
        let Some(next) = self.below().next().map(|row| self.numbers(row)) else { return false };
        let own = self.numbers(first);
        let is_numbered =
            counts_from_zero(&own) && (own.len() > 2 || own.len() == 2 && self.share_of_fractions() > 0.0);
        let rises = own.is_sorted_by(|a, b| a < b);
        let counts_years = rises
            && own.iter().all(|year| (1800.0..2200.0).contains(year))
            && next.iter().all(|&value| value <= 1000.0);
        let is_above_fractions = || match (own.len(), self.below().count()) {
            (1, rows) => rows >= 3 && self.share_of_fractions() == 1.0,
            (columns, rows) if rises => columns.max(rows) > 2 && self.share_of_fractions() >= 0.75,
            (columns, rows) => columns * rows >= 12 && self.share_of_fractions() == 1.0,
        };
        let is_whole =
            !own.is_empty() && self.numeric_cells(first).all(|(_, kind)| matches!(kind, Kind::Integer | Kind::Missing));
        is_numbered
            || has_equal_steps(&own) && !has_equal_steps(&next)
            || is_whole && (counts_years || is_above_fractions())
    }

    /// Among the numbers in the next thousand rows.
    fn share_of_fractions(&self) -> f64 {
        let cells = self.below().take(1000).flat_map(|row| self.numeric_cells(row));
        let numbers = cells.map(|(_, kind)| kind).filter(|kind| kind.is_number());
        let (fractions, all) =
            numbers.fold((0, 0), |(fractions, all), kind| (fractions + u32::from(kind != Kind::Integer), all + 1u32));
        f64::from(fractions) / f64::from(all.max(1))
    }
}

fn has_equal_steps(row: &[f64]) -> bool {
    row.len() >= 4 && row.windows(2).all(|ends| ((ends[1] - ends[0]) / (row[1] - row[0]) - 1.0).abs() < 1e-6)
}
