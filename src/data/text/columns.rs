//! What whole columns hold, which is the evidence for a header and an index.

use std::collections::HashSet;

use super::grid::{Cell, Grid, Line};
use super::number::Kind;

/// Some lines of one width.
#[derive(Clone, Copy)]
pub struct Body<'a> {
    pub grid: &'a Grid<'a>,
    pub lines: &'a [&'a Line],
    pub width: usize,
}

/// How many of a column's cells are of each kind.
#[derive(Clone, Copy, Default)]
pub struct Census {
    pub integers: usize,
    pub fractions: usize,
    pub booleans: usize,
    pub words: usize,
}

impl Census {
    pub fn values(self) -> usize {
        self.integers + self.fractions + self.booleans
    }
}

impl<'a> Body<'a> {
    /// Without its first lines.
    pub fn below(self, lines: usize) -> Self {
        Self { lines: &self.lines[lines.min(self.lines.len())..], ..self }
    }

    /// Lines of another width are refused later, with their place.
    fn rows(self) -> impl DoubleEndedIterator<Item = &'a [Cell]> + Clone {
        self.lines.iter().map(move |line| self.grid.cells(line)).filter(move |cells| cells.len() == self.width)
    }

    pub fn column(self, column: usize) -> impl DoubleEndedIterator<Item = Cell> + Clone + 'a {
        self.rows().map(move |cells| cells[column])
    }

    pub fn census(self) -> Vec<Census> {
        let mut all = vec![Census::default(); self.width];
        for (column, cell) in self.rows().flat_map(|cells| cells.iter().enumerate()) {
            let census = &mut all[column];
            match cell.kind {
                Kind::Missing => {}
                Kind::Integer => census.integers += 1,
                Kind::Boolean => census.booleans += 1,
                Kind::Word => census.words += 1,
                _ => census.fractions += 1,
            }
        }
        all
    }

    pub fn is_distinct(self, column: usize) -> bool {
        let mut seen = HashSet::new();
        self.column(column).all(|cell| seen.insert(self.grid.text(cell)))
    }

    /// A column's values, if they are all integers from 0 up and no two are equal.
    pub fn serial_numbers(self, column: usize) -> Option<Vec<u64>> {
        let numbers =
            self.column(column).map(|cell| self.grid.text(cell).parse().ok()).collect::<Option<Vec<u64>>>()?;
        self.is_distinct(column).then_some(numbers)
    }
}

/// The share of some columns' numbers that are not plain integers, and how many numbers they hold.
pub fn share_of_fractions(columns: impl Iterator<Item = Census>) -> (f64, usize) {
    let (fractions, all) = columns.fold((0, 0), |(fractions, all), census| {
        (fractions + census.fractions, all + census.fractions + census.integers)
    });
    (fractions as f64 / all.max(1) as f64, all)
}
