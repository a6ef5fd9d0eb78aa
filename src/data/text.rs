//! CSV and its kin, as people save them.

use std::borrow::Cow;

use super::number::{self, is_number, is_text};
use super::table::{Table, Values};
use super::{MAX_VALUES, Parsed, ReadOptions, counted};
use crate::error::quoted;
use crate::setting::{DECIMAL, HEADER, INDEX_COLUMN};

/// In order of preference. A space stands for any run of blanks.
const DELIMITERS: [(char, &str); 5] =
    [('\t', "tabs"), (';', "semicolons"), ('|', "bars"), (',', "commas"), (' ', "spaces")];
/// Titles and headers are looked for among this many lines.
const OPENING_LINES: usize = 40;

struct Line<'a> {
    number: usize,
    text: &'a str,
}

pub fn recognises(head: &[u8]) -> bool {
    let odd = |letter: char| letter.is_ascii_control() && !matches!(letter, '\t' | '\n' | '\r' | '\x0c' | '\x1a');
    let text = decode(head);
    !text.contains(odd) && text.contains(|letter: char| letter.is_ascii_alphanumeric())
}

fn decode(bytes: &[u8]) -> Cow<'_, str> {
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

pub fn read(bytes: &[u8], options: &ReadOptions) -> Parsed<Table> {
    let text = decode(bytes);
    let (lines, mut skipped) = content_lines(&text);
    let (delimiter, delimiter_name) = choose_delimiter(&lines, options);
    let mut start = first_data_line(&lines, delimiter, options)?;
    let width = cells(lines[start].text, delimiter).len();
    if options.header != Some(false) && is_numbered_header(&lines[start..], delimiter, options, start > 0)? {
        start += 1;
    }
    let (opening, rows) = lines.split_at(start);
    if rows.is_empty() {
        return Err("has no row of numbers under its header".into());
    }
    let header = opening.last().map(|line| cells(line.text, delimiter)).filter(|names| names.len() + 1 >= width);
    // A delimiter at the end of a row means nothing, unless the header names a column after it.
    let fields = rows[0].text.split(delimiter).count();
    if delimiter != ' ' && fields > width && header.as_ref().is_some_and(|names| names.len() == fields) {
        return Err(format!("line {}, column {} is empty", rows[0].number, width + 1));
    }
    let index_column = match options.index_column {
        Some(stated) => stated,
        None => width > 1 && has_index_column(header.as_deref(), rows, delimiter, width)?,
    };
    match opening.len() - usize::from(header.is_some()) {
        0 => {}
        titles => skipped.push(counted(titles, "title line")),
    }
    skipped.extend(header.as_ref().map(|_| "a header".to_owned()));

    // Each round trip through pandas adds another index, under this name.
    let older = header.iter().flatten().take(width - 1).skip(1).take_while(|name| name.starts_with("Unnamed: 0"));
    let first_column = if index_column { 1 + older.count() } else { 0 };
    match first_column {
        0 => {}
        1 => skipped.push("an index column".into()),
        count => skipped.push(counted(count, "index column")),
    }
    let decimal_comma = options.decimal_comma.map_or_else(|| uses_decimal_comma(rows, delimiter, first_column), Ok)?;
    let mut values = Vec::new();
    for line in rows {
        let cells = cells(line.text, delimiter);
        for (column, cell) in cells.iter().enumerate().take(width).skip(first_column) {
            let value = number::parse(cell, decimal_comma).filter(|value| value.is_finite());
            let problem = || {
                if cell.is_empty() { "is empty".into() } else { format!("holds {}, not a finite number", quoted(cell)) }
            };
            values.push(value.ok_or_else(|| format!("line {}, column {} {}", line.number, column + 1, problem()))?);
        }
        if cells.len() != width {
            let (found, column) = (counted(cells.len(), "value"), cells.len().min(width) + 1);
            return Err(format!(
                "line {} has {found} but line {} has {width}, so column {column} is incomplete",
                line.number, rows[0].number
            ));
        }
        if values.len() as u64 > MAX_VALUES {
            return Err(format!("is over the limit of {MAX_VALUES} values"));
        }
    }
    let mark = if decimal_comma { " and decimal commas" } else { "" };
    let format = if width == 1 { format!("text{mark}") } else { format!("text with {delimiter_name}{mark}") };
    let mut table = Table::new(Values::Floats(values), width - first_column, &format)?;
    table.remarks.extend((!skipped.is_empty()).then(|| format!("skipped {}", skipped.join(", "))));
    Ok(table)
}

/// The lines that are neither blank nor comments, and a word on those that were.
fn content_lines(text: &str) -> (Vec<Line<'_>>, Vec<String>) {
    let (mut lines, mut blanks, mut comments) = (Vec::new(), 0, 0);
    for (index, line) in text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r')).enumerate() {
        let line = line.trim_matches(['\u{feff}', '\x1a']);
        let bare = line.trim_start().trim_start_matches('"');
        let spreadsheet_error =
            ["#N/A", "#DIV/", "#VALUE", "#REF", "#NUM", "#NAME"].iter().any(|code| bare.starts_with(code));
        if line.chars().all(|letter| letter.is_whitespace() || ",;|\"".contains(letter)) {
            blanks += 1;
        } else if !spreadsheet_error && ["#", "%", "//", "sep="].iter().any(|mark| bare.starts_with(mark)) {
            comments += 1;
        } else {
            lines.push(Line { number: index + 1, text: line.split_once(" # ").map_or(line, |(data, _)| data) });
        }
    }
    let skipped = [(comments, "comment"), (blanks, "blank row")].into_iter().filter(|&(count, _)| count > 0);
    (lines, skipped.map(|(count, thing)| counted(count, thing)).collect())
}

/// A line's cells, trimmed, less the empty ones that a trailing delimiter leaves.
fn cells(line: &str, delimiter: char) -> Vec<Cow<'_, str>> {
    let mut cells: Vec<Cow<'_, str>> = if line.contains('"') {
        let mut builder = csv::ReaderBuilder::new();
        let record =
            builder.has_headers(false).delimiter(delimiter as u8).from_reader(line.as_bytes()).into_records().next();
        let unquoted = |cell: &str| Cow::Owned(cell.trim().trim_matches('"').trim().to_owned());
        record.into_iter().flatten().flat_map(|record| record.iter().map(unquoted).collect::<Vec<_>>()).collect()
    } else if delimiter == ' ' {
        line.split_ascii_whitespace().map(Cow::Borrowed).collect()
    } else {
        line.split(delimiter).map(|cell| cell.trim().into()).collect()
    };
    if delimiter == ' ' {
        cells.retain(|cell| !cell.is_empty());
    }
    cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(1, |last| last + 1));
    cells
}

/// The delimiter that leaves the most lines all numbers, and then the most numbers.
fn choose_delimiter(lines: &[Line<'_>], options: &ReadOptions) -> (char, &'static str) {
    let score = |delimiter: char| {
        lines.iter().take(OPENING_LINES).fold((0, 0), |(clean, numbers), line| {
            let cells = cells(line.text, delimiter);
            let found = cells.iter().filter(|cell| is_number(cell)).count();
            let labelled = found + 1 == cells.len()
                && found > 0
                && !cells[0].starts_with(|first: char| first.is_ascii_digit() || first == '-');
            (clean + usize::from(found == cells.len() || labelled), numbers + found)
        })
    };
    let usable = DELIMITERS.into_iter().filter(|&(delimiter, _)| {
        delimiter != ','
            || options.decimal_comma != Some(true)
            || lines.last().is_some_and(|line| line.text.contains('"'))
    });
    usable.rev().max_by_key(|&(delimiter, _)| score(delimiter)).unwrap_or(DELIMITERS[0])
}

/// Passes over titles and a header of words. A line that might be damaged data is never skipped.
fn first_data_line(lines: &[Line<'_>], delimiter: char, options: &ReadOptions) -> Parsed<usize> {
    let last = lines.iter().take(OPENING_LINES).next_back().map(|line| cells(line.text, delimiter)).unwrap_or_default();
    let labelled_rows = last.len() > 1 && is_text(&last[0]);
    for (index, line) in lines.iter().take(OPENING_LINES).enumerate() {
        let cells = cells(line.text, delimiter);
        let values = if labelled_rows && cells.len() == last.len() { &cells[1..] } else { &cells[..] };
        let words = values.iter().any(|cell| is_text(cell));
        let numbers = values.iter().filter(|cell| is_number(cell)).count();
        let like_data = numbers > 0 && (cells.len() == last.len() || numbers >= last.len().max(2));
        let names_an_index = cells.first().is_some_and(|first| is_index_name(first) && !first.is_empty());
        if !words {
            return Ok(index);
        }
        if like_data && !names_an_index && options.header != Some(true) {
            let column = cells.len() - values.len() + values.iter().position(|cell| is_text(cell)).unwrap_or(0);
            let (at, cell) = (line.number, quoted(&cells[column]));
            let remedy = match last.get(column).is_some_and(|below| is_text(below)) {
                true => "remove that column of text".into(),
                false => format!("if the line is a header, pass {HEADER} yes"),
            };
            return Err(format!("line {at}, column {} holds {cell}, not a number; {remedy}", column + 1));
        }
    }
    Err("has no row of numbers in its first lines".into())
}

fn counts_from<'a>(first: usize, cells: impl Iterator<Item = &'a str>) -> bool {
    (first..).zip(cells).all(|(expected, cell)| cell == expected.to_string())
}

fn first_cells(rows: &[Line<'_>], delimiter: char) -> Vec<String> {
    rows.iter().take(OPENING_LINES).map(|line| cells(line.text, delimiter).swap_remove(0).into_owned()).collect()
}

fn has_fractions(rows: &[Line<'_>], delimiter: char) -> bool {
    let fractional =
        |line: &Line<'_>| cells(line.text, delimiter).iter().skip(1).any(|cell| cell.contains(['.', ',', 'e', 'E']));
    rows.iter().take(OPENING_LINES).any(fractional)
}

/// Whether the first numeric line is the 0, 1, 2, … that pandas writes for unnamed columns.
fn is_numbered_header(lines: &[Line<'_>], delimiter: char, options: &ReadOptions, after_words: bool) -> Parsed<bool> {
    let names = cells(lines[0].text, delimiter);
    let indexed = names[0].is_empty();
    let numbered = lines.len() > 1 && counts_from(0, names[usize::from(indexed)..].iter().map(|name| &**name));
    let fractions = has_fractions(&lines[1..], delimiter);
    let from_one = fractions && !after_words && counts_from(1, names.iter().map(|name| &**name));
    let doubt = || {
        Err(format!(
            "line {} counts its columns, so it may be a header: pass {HEADER} yes or {HEADER} no",
            lines[0].number
        ))
    };
    match names.len() {
        _ if options.header == Some(true) && !after_words => Ok(true),
        // Other numbers can name columns too, such as wavelengths, if an index runs beneath the gap.
        _ if indexed
            && lines.len() > 2
            && counts_from(0, first_cells(&lines[1..], delimiter).iter().map(String::as_str)) =>
        {
            Ok(true)
        }
        6.. if from_one => doubt(),
        _ if !numbered => Ok(false),
        _ if indexed => Ok(true),
        16.. => Ok(true),
        3.. if fractions => Ok(true),
        _ if after_words => Ok(false),
        width if width > 2 || (width == 2 && fractions) => doubt(),
        _ => Ok(false),
    }
}

fn is_index_name(name: &str) -> bool {
    ["", "unnamed: 0", "index", "id", "row"].iter().any(|known| name.eq_ignore_ascii_case(known))
}

fn has_index_column(header: Option<&[Cow<'_, str>]>, rows: &[Line<'_>], delimiter: char, width: usize) -> Parsed<bool> {
    let firsts = first_cells(rows, delimiter);
    let counting = |first: usize| counts_from(first, firsts.iter().map(String::as_str));
    let enough_rows = firsts.len() >= if has_fractions(rows, delimiter) { 3 } else { 8 };
    match header {
        Some(names) if names.len() == width && is_index_name(&names[0]) => Ok(true),
        // R leaves the row names without a heading.
        Some(names) if names.len() + 1 == width && width > 2 && (counting(1) || counting(0)) => Ok(true),
        _ if firsts
            .iter()
            .all(|cell| is_text(cell) && !cell.starts_with(|first: char| first.is_ascii_digit() || first == '-')) =>
        {
            Ok(true)
        }
        _ if enough_rows && (counting(0) || counting(1)) => {
            Err(format!("has a first column that counts the rows: pass {INDEX_COLUMN} yes or {INDEX_COLUMN} no"))
        }
        _ => Ok(false),
    }
}

/// The first cell that only one decimal mark can read decides for the whole file.
fn uses_decimal_comma(rows: &[Line<'_>], delimiter: char, first_column: usize) -> Parsed<bool> {
    let mut doubt = None;
    // Where semicolons are the custom, so are points between thousands.
    let suspects: &[char] = if delimiter == ';' { &[',', '.'] } else { &[','] };
    if !rows.iter().any(|line| line.text.contains(if delimiter == ',' { &['"'] } else { suspects })) {
        return Ok(false);
    }
    for line in rows {
        for cell in cells(line.text, delimiter).iter().skip(first_column) {
            match (number::parse(cell, false), number::parse(cell, true)) {
                (Some(_), None) => return Ok(false),
                (None, Some(_)) => return Ok(true),
                (Some(_), Some(_)) if cell.contains(suspects) => drop(doubt.get_or_insert((line.number, quoted(cell)))),
                _ => {}
            }
        }
    }
    doubt.map_or(Ok(false), |(line, cell)| {
        Err(format!("line {line} holds {cell}, whose mark may separate decimals or thousands: pass {DECIMAL} comma or {DECIMAL} point"))
    })
}
