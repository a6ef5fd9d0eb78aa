//! Whether a table's first column only labels its rows.

use super::columns::{Body, share_of_fractions};
use super::grid::Cell;
use super::number::Kind;
use crate::data::{Parsed, ReadOptions};
use crate::setting::INDEX_COLUMN;

pub fn is_index_name(name: &str) -> bool {
    ["", "unnamed: 0", "index", "id", "row"].iter().any(|known| name.eq_ignore_ascii_case(known))
}

/// Such as `sample_id` or `PatientNo`.
fn is_like_a_serial_number(name: &str) -> bool {
    ["id", "idx", "index", "no", "no.", "nr", "number", "key", "sample", "#"]
        .iter()
        .any(|end| name.to_lowercase().ends_with(end))
}

/// `names` is the header's, or empty.
pub fn has_index(body: Body<'_>, names: &[Cell], is_text: bool, options: &ReadOptions) -> Parsed<bool> {
    if let Some(stated) = options.index_column.filter(|_| options.labels_for.is_none() || body.width > 1) {
        return Ok(stated);
    }
    let (grid, name) =
        (body.grid, names.first().filter(|_| names.len() >= body.width).map(|&name| body.grid.text(name)));
    if body.width == 1 {
        return Ok(false);
    }
    // Words that start as numbers do are damaged values, unless they are dates or times.
    let is_name = |text: &str| {
        !text.starts_with(|first: char| first.is_ascii_digit() || first == '-')
            || text[1..].contains(['-', '/', ':', '_'])
    };
    if is_text || name == Some("") {
        return Ok(!is_text || body.column(0).all(|cell| is_name(grid.text(cell))));
    }
    let is_named = name.is_some_and(is_index_name);
    let Some(serials) = body.serial_numbers(0) else {
        return Ok(is_named && body.column(0).all(|cell| cell.kind == Kind::Integer));
    };
    let (least, most) = (serials.iter().min().copied().unwrap_or(0), serials.iter().max().copied().unwrap_or(0));
    let fills_its_range = most - least < serials.len() as u64;
    let is_quoted_alone = body.column(0).all(|cell| cell.quoted)
        && !body.column(body.width - 1).all(|cell| cell.quoted && cell.kind.is_number());
    let lacks_a_name = !names.is_empty() && names.len() + 1 == body.width;
    let is_beside_labels = options.labels_for.is_some() && options.label_column.is_none() && body.width == 2;
    if is_named
        || is_beside_labels
        || is_quoted_alone && names.len() < body.width
        || lacks_a_name && (names[0].quoted || fills_its_range && least <= 1 && body.width > 2)
    {
        return Ok(true);
    }
    let (fractions, rows) = (share_of_fractions(body.census().into_iter().skip(1)).0, serials.len());
    let why = match () {
        _ if options.labels_for.is_some() => return Ok(false),
        _ if lacks_a_name && (body.width > 2 || (fills_its_range && rows > 2)) => "has no heading",
        _ if name.is_some_and(is_like_a_serial_number) => "is named as serial numbers are",
        _ if fills_its_range && rows >= if fractions > 0.0 { 3 } else { 4 + 2 * least.min(1) as usize } => {
            "counts the rows"
        }
        _ if fractions >= 0.5 && rows >= 3 => "holds distinct integers beside fractions",
        _ => return Ok(false),
    };
    Err(format!("has a first column that {why}, so it may be an index: pass {INDEX_COLUMN} yes or {INDEX_COLUMN} no"))
}
