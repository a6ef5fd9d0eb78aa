//! Which of a text's lines and columns are data, and what is passed over.

use super::columns::Body;
use super::grid::{Cell, Grid, Line, Role};
use super::header::{self, OPENING_LINES, Opening};
use super::index::has_index;
use super::number::Kind;
use crate::data::labels::find_column;
use crate::data::{Parsed, ReadOptions, counted};
use crate::error::quoted;

pub struct Layout<'a> {
    pub rows: Vec<&'a Line>,
    pub width: usize,
    /// For each column, whether it holds words.
    pub is_text: Vec<bool>,
    /// One for each column, or none.
    pub names: Vec<String>,
    /// Those before it are indices.
    pub first_column: usize,
    pub label_column: Option<usize>,
    pub skipped: Vec<String>,
    pub warnings: Vec<String>,
}

impl<'a> Layout<'a> {
    pub fn new(grid: &'a Grid<'a>, options: &ReadOptions) -> Parsed<Self> {
        let content: Vec<&Line> = grid.content().collect();
        let all = Body { grid, lines: &content, width: usual_width(grid, &content)? };
        let is_text = text_columns(all);
        if options.labels_for.is_none() && !is_text.contains(&false) {
            return Err("has no row of numbers".into());
        }
        let opening @ Opening { lines: start, has_header } = header::find(all, &is_text, options)?;
        let first = content.get(start).ok_or("has no row of numbers under its header")?;
        let header = if has_header { grid.cells(content[start - 1]) } else { &[] };
        // A delimiter at the end of a row means nothing, unless the header names a column after it.
        if header.len() > all.width && first.trailing > 0 {
            return Err(format!("line {}, column {} is empty", first.number, all.width + 1));
        }
        // A row's name may start as a comment does.
        let is_named_row = |line: &Line| {
            let cells = grid.cells(line);
            let fits = cells.len() == all.width
                && cells.iter().zip(&is_text).all(|(cell, &is_text)| is_text || cell.kind.is_number());
            let is_below_opening = if has_header {
                line.number > content[start - 1].number
            } else {
                line.number > first.number || !grid.text(cells[0]).contains(' ')
            };
            fits && is_text[0] && is_below_opening && (all.width > 1 || !grid.text(cells[0]).contains(' '))
        };
        let rows = grid
            .lines
            .iter()
            .filter(|line| {
                (line.role == Role::Content && line.number >= first.number)
                    || (line.role == Role::Comment && is_named_row(line))
            })
            .collect();
        let names = if has_header {
            header.iter().map(|&cell| grid.word(cell)).collect()
        } else {
            names_in_a_comment(all, first)
        };
        let (first_column, label_column, skipped, warnings) = Default::default();
        let mut layout = Self { rows, width: all.width, is_text, names, first_column, label_column, skipped, warnings };
        layout.place_columns(grid, header, options)?;
        layout.account(grid, &opening, if start > 0 { content[start - 1].number } else { 0 }, options)?;
        Ok(layout)
    }

    /// Finds the index and the labels.
    fn place_columns(&mut self, grid: &Grid<'_>, header: &[Cell], options: &ReadOptions) -> Parsed<()> {
        let body = Body { grid, lines: &self.rows, width: self.width };
        // The first column is no index if it is asked for, unless a number counts on from an index that is sure.
        let is_wanted = options.label_column.as_ref().is_some_and(|wanted| {
            match self.names.first().filter(|_| self.names.len() == self.width) {
                Some(name) if name.eq_ignore_ascii_case(wanted) => true,
                _ => wanted.trim() == "0" && self.is_text[0] && !body.is_distinct(0),
            }
        });
        if !is_wanted && has_index(body, header, self.is_text[0], options)? {
            if self.names.len() + 1 == self.width {
                self.names.insert(0, String::new());
            }
            // Each round trip through pandas adds another index, under this name.
            let older =
                self.names.iter().take(self.width - 1).skip(1).take_while(|name| name.starts_with("Unnamed: 0"));
            self.first_column = 1 + older.count();
            if self.is_text[0] && !body.is_distinct(0) {
                let example = quoted(body.column(0).next().map_or("", |cell| grid.text(cell)));
                self.warnings
                    .push(format!("its first column holds words that repeat, such as {example}, and is left out"));
            }
        }
        if self.names.len() != self.width {
            self.names.clear();
        }
        let (names, columns) =
            (self.names.get(self.first_column..).unwrap_or_default(), self.width - self.first_column);
        self.label_column = match &options.label_column {
            Some(wanted) => Some(self.first_column + find_column(wanted, names, columns)?),
            None if options.labels_for.is_none() || columns != 1 => None,
            // Plain numbers stay a plain table, as they have in every release.
            None => Some(self.width - 1)
                .filter(|&last| self.is_text[last] || body.column(last).all(|cell| cell.kind == Kind::Boolean)),
        };
        Ok(())
    }

    /// Lists what is passed over. The opening's last line has the number `opened`.
    fn account(&mut self, grid: &Grid<'_>, opening: &Opening, opened: usize, options: &ReadOptions) -> Parsed<()> {
        let count = |role: Role| grid.lines.iter().filter(|line| line.role == role).count();
        let comments = count(Role::Comment) - self.rows.iter().filter(|line| line.role == Role::Comment).count();
        let counts = [
            (comments, "comment"),
            (count(Role::Blank) + count(Role::Empty), "blank row"),
            (opening.lines - usize::from(opening.has_header), "title line"),
        ];
        self.skipped
            .extend(counts.into_iter().filter(|&(count, _)| count > 0).map(|(count, thing)| counted(count, thing)));
        self.skipped.extend(opening.has_header.then(|| "a header".to_owned()));
        self.skipped.extend(match self.first_column {
            0 => None,
            1 => Some("an index column".into()),
            count => Some(counted(count, "index column")),
        });
        let kept = self.rows.iter().find(|line| line.role == Role::Comment);
        self.warnings.extend(
            kept.map(|line| {
                format!("line {} starts as a comment does, but has a row's values, and is kept", line.number)
            }),
        );
        // These are how a row of missing values is written. In one column, so is a blank line between two others.
        let inside = self.rows[0].number..self.rows[self.rows.len() - 1].number;
        let is_gap = |line: &&Line| match line.role {
            Role::Empty => line.number > opened,
            role => role == Role::Blank && self.width == 1 && inside.contains(&line.number),
        };
        let gaps: Vec<String> = grid.lines.iter().filter(is_gap).map(|line| line.number.to_string()).collect();
        let Some(first) = gaps.first() else { return Ok(()) };
        if options.labels_for.is_some_and(|rows| rows != self.rows.len()) {
            return Err(format!("line {first} has no label"));
        }
        let more = if gaps.len() > 1 { format!(", like {} more,", gaps.len() - 1) } else { String::new() };
        self.warnings.push(format!("line {first}{more} has no values and is left out, so the rows after it move up"));
        Ok(())
    }
}

/// The commonest width of the lines that hold a number, or else of all. Of two that tie, the earlier.
fn usual_width(grid: &Grid<'_>, content: &[&Line]) -> Parsed<usize> {
    let lines = || content.iter().take(10 * OPENING_LINES).map(|line| grid.cells(line));
    let is_plain = |cells: &&[Cell]| cells.iter().all(|cell| cell.kind.is_number() && !cell.quoted);
    let mut widths: Vec<usize> =
        lines().filter(|cells| cells.iter().any(|cell| cell.kind.is_number())).map(<[Cell]>::len).collect();
    if widths.is_empty() {
        widths.extend(lines().skip(usize::from(content.len() > 1)).map(<[Cell]>::len));
    }
    let first_plain = lines().find(is_plain).map(<[Cell]>::len);
    let votes = |&width: &usize| (widths.iter().filter(|&&other| other == width).count(), Some(width) == first_plain);
    widths.iter().copied().max_by_key(votes).ok_or_else(|| "has no row of numbers".into())
}

/// A column holds words if most of it does, or half of it and its last line.
fn text_columns(body: Body<'_>) -> Vec<bool> {
    let ends_in_a_word = |column: usize| {
        body.column(column).rfind(|cell| cell.kind != Kind::Missing).is_some_and(|cell| cell.kind == Kind::Word)
    };
    // Titles and a header are words too, and may outnumber a few rows.
    let holds_words = |words: usize, values: usize, column: usize| {
        words >= values && (ends_in_a_word(column) || words > OPENING_LINES)
    };
    body.census()
        .into_iter()
        .enumerate()
        .map(|(column, census)| holds_words(census.words, census.values(), column))
        .collect()
}

/// As `numpy.savetxt` writes a header, just above the `first` row.
fn names_in_a_comment(body: Body<'_>, first: &Line) -> Vec<String> {
    let above = body.grid.lines.iter().find(|line| line.number + 1 == first.number && line.role == Role::Comment);
    let names = above.into_iter().flat_map(|line| body.grid.cells(line)).map(|&cell| body.grid.word(cell));
    names.map(|name| name.trim_start_matches(['#', '%', ' ']).to_owned()).filter(|name| !name.is_empty()).collect()
}
