//! Numbers as spreadsheets and people write them.

/// The cell's value with this decimal mark. Groups of thousands must be well formed.
pub fn parse(cell: &str, decimal_comma: bool) -> Option<f64> {
    if !decimal_comma && let Ok(value) = cell.parse() {
        return Some(value);
    }
    let (mark, separator) = if decimal_comma { (',', '.') } else { ('.', ',') };
    let cell = cell.replace('−', "-").replace(['D', 'd'], "e");
    let (whole, fraction) =
        cell.split_once(mark).map_or((&cell[..], None), |(whole, fraction)| (whole, Some(fraction)));
    let groups: Vec<&str> = whole.split([separator, '\'', '’', '\u{a0}', '\u{202f}', ' ']).collect();
    let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let lead = groups[0].trim_start_matches(['+', '-']);
    let grouped = (1..=3).contains(&lead.len()) && digits(lead) && !lead.starts_with('0');
    if groups.len() > 1 && !(grouped && groups[1..].iter().all(|group| group.len() == 3 && digits(group))) {
        return None;
    }
    match fraction {
        None => groups.concat().parse().ok(),
        Some("") if decimal_comma => None,
        Some(fraction) => format!("{}.{fraction}", groups.concat()).parse().ok(),
    }
}

pub fn is_number(cell: &str) -> bool {
    parse(cell, false).or_else(|| parse(cell, true)).is_some()
}

/// Whether a cell is a word, such as a column's name, and not a number or a missing one.
pub fn is_text(cell: &str) -> bool {
    let missing = ["", "na", "n/a", "#n/a", "null", "none", "-", "?"];
    !is_number(cell) && !missing.iter().any(|word| cell.eq_ignore_ascii_case(word))
}
