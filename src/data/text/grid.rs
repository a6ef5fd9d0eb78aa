//! Cuts a text into lines and cells, once, and says what kind each cell is.
//!
//! The csv crate takes neither runs of blanks nor comments after a row, and copies every cell.

use std::ops::Range;

use super::number::{Kind, is_spreadsheet_error};

/// Stands for any run of blanks.
pub const BLANKS: u8 = b' ';
/// For a single column. No text holds it.
pub const NONE: u8 = 0;
/// A quote that is not closed within this many bytes opens nothing.
const LONGEST_QUOTE: usize = 1 << 12;

/// Kept small, since there is one for every value.
#[derive(Clone, Copy)]
pub struct Cell {
    start: u32,
    len: u16,
    pub kind: Kind,
    pub quoted: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Content,
    /// Its cells start with the mark.
    Comment,
    Blank,
    /// Delimiters or quotes, with nothing in them.
    Empty,
}

pub struct Line {
    /// From 1.
    pub number: usize,
    pub role: Role,
    cells: Range<usize>,
    /// The empty cells at its end, which are not kept.
    pub trailing: usize,
}

pub struct Grid<'a> {
    text: &'a str,
    pub delimiter: u8,
    pub lines: Vec<Line>,
    cells: Vec<Cell>,
}

/// Where the scan of a text has got to.
struct Scanner<'a> {
    text: &'a str,
    delimiter: u8,
    at: usize,
    line: usize,
}

impl<'a> Grid<'a> {
    /// Stops after `most` lines of content. The text is under 4 GiB.
    pub fn new(text: &'a str, delimiter: u8, most: usize) -> Self {
        let (mut grid, mut content) = (Self { text, delimiter, lines: Vec::new(), cells: Vec::new() }, 0);
        let mut scanner = Scanner { text, delimiter, at: 0, line: 1 };
        while scanner.at < text.len() && content < most {
            let (number, first, start) = (scanner.line, grid.cells.len(), scanner.at);
            let is_comment = is_comment(&text[start..]);
            while scanner.push_cell(&mut grid.cells, is_comment) {}
            let kept = grid.cells[first..].iter().rposition(|cell| cell.len > 0).map_or(first, |last| first + last + 1);
            let role = match kept > first {
                _ if is_comment => Role::Comment,
                true => Role::Content,
                false
                    if text[start..scanner.at].trim_matches(is_padding).is_empty() && grid.cells.len() <= first + 1 =>
                {
                    Role::Blank
                }
                false => Role::Empty,
            };
            grid.lines.push(Line { number, role, cells: first..kept, trailing: grid.cells.len() - kept });
            grid.cells.truncate(kept);
            content += usize::from(role == Role::Content);
            scanner.end_line();
        }
        grid
    }

    pub fn cells(&self, line: &Line) -> &[Cell] {
        &self.cells[line.cells.clone()]
    }

    pub fn text(&self, cell: Cell) -> &'a str {
        self.text.get(cell.start as usize..cell.start as usize + usize::from(cell.len)).unwrap_or("…")
    }

    /// As a name or a label, with doubled quotes made single.
    pub fn word(&self, cell: Cell) -> String {
        if cell.quoted { self.text(cell).replace("\"\"", "\"") } else { self.text(cell).into() }
    }

    /// Whether only the delimiter lies between two cells.
    pub fn touch(&self, first: Cell, second: Cell) -> bool {
        first.start + u32::from(first.len) + 1 == second.start
    }

    pub fn content(&self) -> impl DoubleEndedIterator<Item = &Line> + Clone {
        self.lines.iter().filter(|line| line.role == Role::Content)
    }
}

fn is_padding(letter: char) -> bool {
    letter.is_whitespace() || matches!(letter, '\u{feff}' | '\x1a')
}

fn is_comment(line: &str) -> bool {
    let bare = line.trim_start_matches([' ', '\t', '\u{feff}', '"']);
    ["#", "%", "//", "sep="].iter().any(|mark| bare.starts_with(mark)) && !is_spreadsheet_error(bare)
}

impl Scanner<'_> {
    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    fn is_delimiter(&self, byte: u8) -> bool {
        byte == self.delimiter || (self.delimiter == BLANKS && byte == b'\t')
    }

    /// Adds the next cell, and says whether the line goes on.
    fn push_cell(&mut self, cells: &mut Vec<Cell>, in_comment: bool) -> bool {
        let bytes = self.text.as_bytes();
        while self.peek().is_some_and(|byte| byte == b' ' || (byte == b'\t' && self.delimiter != b'\t')) {
            self.at += 1;
        }
        let (start, quote) = (self.at, self.closing_quote());
        if let Some(end) = quote {
            self.line += bytes[start..end].iter().filter(|&&byte| byte == b'\n').count();
            self.at = end + 1;
        }
        let starts_comment = |at: usize| !in_comment && at > 0 && matches!(bytes[at - 1..], [b' ', b'#', b' ', ..]);
        let ends = |at: usize| {
            self.is_delimiter(bytes[at])
                || matches!(bytes[at], b'\n' | b'\r')
                || (bytes[at] == b'#' && starts_comment(at))
        };
        self.at = (self.at..bytes.len()).find(|&at| ends(at)).unwrap_or(bytes.len());
        // Anything after the closing quote makes the quotes part of a word.
        let quote = quote.filter(|&end| self.text[end + 1..self.at].trim_matches(is_padding).is_empty());
        let raw = quote.map_or(&self.text[start..self.at], |end| &self.text[start + 1..end]);
        let (text, from) = (raw.trim_matches(is_padding), start + usize::from(quote.is_some()));
        if self.delimiter != BLANKS || quote.is_some() || !text.is_empty() {
            let start = (from + raw.len() - raw.trim_start_matches(is_padding).len()) as u32;
            let (len, kind) = u16::try_from(text.len()).map_or((u16::MAX, Kind::Word), |len| (len, Kind::of(text)));
            cells.push(Cell { start, len, kind, quoted: quote.is_some() });
        }
        let goes_on = self.peek().is_some_and(|byte| self.is_delimiter(byte));
        self.at += usize::from(goes_on);
        goes_on
    }

    /// If a quote opens here. Two together stand for one.
    fn closing_quote(&self) -> Option<usize> {
        let (bytes, mut at) = (self.text.as_bytes(), self.at + 1);
        self.peek().filter(|&byte| byte == b'"')?;
        loop {
            at += bytes[at..bytes.len().min(self.at + LONGEST_QUOTE).max(at)].iter().position(|&byte| byte == b'"')?;
            if bytes.get(at + 1) != Some(&b'"') {
                return Some(at);
            }
            at += 2;
        }
    }

    /// Passes a comment after the cells, and the line's ending: LF, CR, or any CRs and an LF.
    fn end_line(&mut self) {
        let rest = &self.text.as_bytes()[self.at..];
        let end = rest.iter().position(|byte| matches!(byte, b'\n' | b'\r')).unwrap_or(rest.len());
        let returns = rest[end..].iter().take(4).take_while(|&&byte| byte == b'\r').count();
        self.at += end + if rest.get(end + returns) == Some(&b'\n') { returns + 1 } else { returns.min(1) };
        self.line += 1;
    }
}
