//! Cuts a text into rows and cells with the csv crate, and says what kind each cell is.

use std::ops::Range;

use crate::data::cell::{Kind, is_spreadsheet_error};
use crate::data::common::Parsed;
use crate::error::quoted;
use crate::message::message;

/// Stands for any run of spaces and tabs.
pub const BLANKS: u8 = b' ';
/// For a single column.
pub const NONE: u8 = 0;

pub struct Grid {
    pub delimiter: u8,
    pub rows: Vec<Row>,
    /// All the cells, run together, with where each one starts.
    text: String,
    starts: Vec<u32>,
    kinds: Vec<Kind>,
}

pub struct Row {
    /// From 1.
    pub line: usize,
    cells: Range<usize>,
    /// Its cells up to the last that is not empty.
    pub filled: usize,
    pub is_comment: bool,
    pub starts_with_quote: bool,
}

impl Row {
    /// With `width` columns, and perhaps empty ones after them.
    pub fn fits(&self, width: usize) -> bool {
        (self.filled..=self.len()).contains(&width)
    }

    pub fn len(&self) -> usize {
        self.cells.len()
    }

    pub fn is_content(&self) -> bool {
        self.filled > 0 && !self.is_comment
    }
}

fn is_padding(letter: char) -> bool {
    letter.is_whitespace() || matches!(letter, '\u{feff}' | '\x1a')
}

fn trimmed(cell: &str) -> &str {
    if matches!(cell.as_bytes(), [b'#'..=b'~', .., b'#'..=b'~'] | [b'#'..=b'~']) {
        return cell;
    }
    // The csv crate keeps quotes that follow a space.
    let cell = cell.trim_matches(is_padding);
    cell.strip_prefix('"').and_then(|inside| inside.strip_suffix('"')).unwrap_or(cell)
}

pub fn is_control(letter: char) -> bool {
    letter.is_ascii_control() && !is_padding(letter)
}

pub fn is_comment(line: &str) -> bool {
    let bare = line.trim_start_matches(|letter| is_padding(letter) || letter == '"');
    matches!(bare.as_bytes(), [b'#' | b'%', ..] | [b'/', b'/', ..] | [b's', b'e', b'p', b'=', ..])
        && !is_spreadsheet_error(bare)
}

/// The text as the csv crate needs it: one line ending, no quote that a comment leaves open, no comment after a number,
/// and an empty cell on each blank line, so that it is counted.
pub fn tidied(text: &str) -> String {
    let (mut tidy, mut is_in_quotes) = (String::with_capacity(text.len() + 1), false);
    // Most files have none of these, and looking once is faster than looking in each line.
    let [has_quotes, has_hashes] = ['"', '#'].map(|mark| text.contains(mark));
    for line in text.split_terminator('\n').flat_map(|line| line.trim_end_matches('\r').split('\r')) {
        let opens_or_closes = has_quotes && line.bytes().fold(false, |is_odd, byte| is_odd ^ (byte == b'"'));
        let hash = has_hashes.then(|| line.find('#')).flatten();
        let before_comment = hash.filter(|&at| line[at..].starts_with("# ")).map(|at| &line[..at]);
        match before_comment.filter(|data| data.ends_with(' ') && !data.contains('"')).map(str::trim_end) {
            _ if is_in_quotes => tidy += line,
            Some(data) if data.ends_with(|last: char| last.is_ascii_digit()) => tidy += data,
            _ if opens_or_closes && is_comment(line) => tidy += &line.replace('"', ""),
            _ if line.is_empty() => tidy += "\"\"",
            _ => tidy += line,
        }
        is_in_quotes ^= opens_or_closes && (is_in_quotes || !is_comment(line));
        tidy.push('\n');
    }
    tidy
}

impl Grid {
    /// Of a tidied text under 4 GiB.
    pub fn new(text: &str, delimiter: u8) -> Parsed<Self> {
        let spaced = (delimiter == BLANKS && text.contains('\t')).then(|| text.replace('\t', " "));
        let text = spaced.as_deref().unwrap_or(text);
        let mut builder = csv::ReaderBuilder::new();
        let mut reader = builder.has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes());
        let mut grid = Self {
            delimiter,
            rows: Vec::new(),
            text: String::with_capacity(text.len()),
            starts: vec![0],
            kinds: Vec::new(),
        };
        let (mut record, mut start) = (csv::StringRecord::new(), reader.position().clone());
        while reader.read_record(&mut record).map_err(|error| error.to_string())? {
            let source = text.get(start.byte() as usize..reader.position().byte() as usize).unwrap_or_default();
            if reader.position().line() > start.line() + 1 && source.matches('"').count() % 2 == 1 {
                return Err(message!("line {} opens a quote that is not closed", start.line()));
            }
            grid.push(&record, start.line() as usize, source);
            start = reader.position().clone();
        }
        Ok(grid)
    }

    fn push(&mut self, record: &csv::StringRecord, line: usize, source: &str) {
        let (first, mut filled) = (self.kinds.len(), 0);
        for cell in record.iter().map(trimmed).filter(|cell| self.delimiter != BLANKS || !cell.is_empty()) {
            self.text += cell;
            self.starts.push(self.text.len() as u32);
            self.kinds.push(Kind::of(cell));
            filled = if cell.is_empty() { filled } else { self.kinds.len() - first };
        }
        let (cells, starts_with_quote) = (first..self.kinds.len(), source.trim_start().starts_with('"'));
        self.rows.push(Row { line, cells, filled, is_comment: is_comment(source), starts_with_quote });
    }

    pub fn require_no_control(&self) -> Parsed<()> {
        let has_control =
            |at: usize| self.text[self.starts[at] as usize..self.starts[at + 1] as usize].contains(is_control);
        let Some(at) = (0..self.kinds.len()).find(|&at| self.kinds[at] == Kind::Word && has_control(at)) else {
            return Ok(());
        };
        let row = &self.rows[self.rows.partition_point(|row| row.cells.end <= at)];
        let column = at - row.cells.start;
        Err(message!(
            "line {}, column {} holds a control character: {}",
            row.line,
            column + 1,
            quoted(self.cell(row, column))
        ))
    }

    /// Empty past the row's end.
    pub fn cell(&self, row: &Row, column: usize) -> &str {
        let at = row.cells.start + column;
        if column < row.len() { &self.text[self.starts[at] as usize..self.starts[at + 1] as usize] } else { "" }
    }

    /// Those up to the last that is not empty.
    pub fn cells<'a>(&'a self, row: &'a Row) -> impl Iterator<Item = &'a str> + Clone {
        (0..row.filled).map(|column| self.cell(row, column))
    }

    pub fn kinds(&self, row: &Row) -> &[Kind] {
        &self.kinds[row.cells.clone()]
    }

    pub fn has_value(&self, row: &Row) -> bool {
        self.kinds(row).iter().any(|kind| kind.is_value())
    }

    pub fn content(&self) -> impl DoubleEndedIterator<Item = &Row> + Clone {
        self.rows.iter().filter(|row| row.is_content())
    }

    /// One of the last three rows that has the commonest width, and how many have it. Titles may outnumber a table's rows,
    /// but come before them.
    pub fn typical_row(&self) -> Option<(&Row, usize)> {
        let alike = |row: &Row| self.content().filter(|other| other.len() == row.len()).count();
        let last = self.content().rev().take(3).map(|row| (row, alike(row)));
        last.max_by_key(|&(row, alike)| (self.has_value(row), alike, row.len()))
    }
}
