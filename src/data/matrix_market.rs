//! The Matrix Market format. See Boisvert, Pozo and Remington, *The Matrix Market Exchange Formats* (1996).

use super::common::Parsed;
use super::options::ReadOptions;
use super::sparse::{Entry, content_lines, densified, finite};
use super::table::Table;
use crate::error::quoted;
use crate::message::message;

pub fn recognises(text: &str) -> bool {
    text.get(..14).is_some_and(|start| start.eq_ignore_ascii_case("%%MatrixMarket"))
}

pub fn read(text: &str, options: &ReadOptions) -> Parsed<Table> {
    let banner = text.lines().next().unwrap_or_default().to_ascii_lowercase();
    let [
        _,
        "matrix",
        form @ ("coordinate" | "array"),
        field @ ("real" | "double" | "integer" | "unsigned-integer" | "pattern"),
        symmetry @ ("general" | "symmetric" | "skew-symmetric"),
    ] = banner.split_ascii_whitespace().collect::<Vec<_>>()[..]
    else {
        return Err(message!(
            "is Matrix Market of the kind {}; a real, integer or pattern matrix can be read",
            quoted(banner[14..].trim())
        ));
    };
    let mut lines = content_lines(text, '%');
    let sizes = lines.next().and_then(|(_, line)| {
        line.split_ascii_whitespace()
            .map(|size| size.parse::<u32>().ok().map(|size| size as usize))
            .collect::<Option<Vec<_>>>()
    });
    // An array lists a symmetric matrix's lower triangle, and a skew one's without its diagonal.
    let (mirror, below) = match symmetry {
        "general" => (None, 0),
        "symmetric" => (Some(1.0), 0),
        _ => (Some(-1.0), 1),
    };
    let (rows, columns, count) = match (form, sizes.as_deref()) {
        ("coordinate", Some(&[rows, columns, count])) => (rows, columns, count),
        ("array", Some(&[rows, columns])) if mirror.is_none() => (rows, columns, rows.saturating_mul(columns)),
        ("array", Some(&[rows, columns])) => (rows, columns, rows.saturating_mul(rows + 1 - 2 * below.min(rows)) / 2),
        _ => return Err("has no line of sizes under its Matrix Market banner".into()),
    };
    if count == 0 && form == "array" || mirror.is_some() && rows != columns {
        return Err(message!("claims a {symmetry} matrix of {rows} by {columns}"));
    }
    let top = move |column: usize| mirror.map_or(0, |_| column + below);
    let mut in_order = (0..columns).flat_map(|column| (top(column)..rows).map(move |row| (row, column)));
    let place = |word: &str, len: usize| word.parse::<usize>().ok()?.checked_sub(1).filter(|&at| at < len);
    let mut entry = |line: &str| match (form, &line.split_ascii_whitespace().collect::<Vec<_>>()[..]) {
        ("array", [value]) => in_order.next().zip(finite(value)).map(|((row, column), value)| (row, column, value)),
        ("coordinate", [row, column]) if field == "pattern" => Some((place(row, rows)?, place(column, columns)?, 1.0)),
        ("coordinate", [row, column, value]) => Some((place(row, rows)?, place(column, columns)?, finite(value)?)),
        _ => None,
    };
    let checked = |(number, line)| {
        entry(line).ok_or_else(|| {
            message!("line {number} holds {}, which is not an entry of its {rows} by {columns} matrix", quoted(line))
        })
    };
    let mut entries: Vec<Entry> = lines.map(checked).collect::<Parsed<_>>()?;
    if entries.len() != count {
        return Err(message!("is truncated or damaged: it claims {count} entries, and holds {}", entries.len()));
    }
    let mirrored =
        |&(row, column, value): &Entry| mirror.filter(|_| row != column).map(|sign: f64| (column, row, sign * value));
    entries.extend(entries.iter().filter_map(mirrored).collect::<Vec<_>>());
    densified([rows, columns], &entries, "Matrix Market", options)
}
