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

/// What a cell can be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Missing,
    /// Digits, and perhaps a sign.
    Integer,
    /// A number that only this decimal mark can read.
    Point,
    Comma,
    /// One that both can read, such as `1,234` or `1e5`.
    Either,
    Boolean,
    Word,
}

pub fn boolean(cell: &str) -> Option<bool> {
    [false, true].into_iter().find(|&value| cell.eq_ignore_ascii_case(if value { "true" } else { "false" }))
}

impl Kind {
    pub fn of(cell: &str) -> Self {
        const MISSING: [&str; 9] = ["", "na", "nan", "n/a", "<na>", "null", "none", "-", "?"];
        let digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let unsigned = cell.strip_prefix(['+', '-']).unwrap_or(cell);
        // Nearly every cell is of these first kinds, which need no parsing.
        match unsigned.bytes().position(|byte| !byte.is_ascii_digit()).map(|at| unsigned.split_at(at)) {
            None if !unsigned.is_empty() => return Self::Integer,
            Some((whole, rest)) if rest.starts_with(['.', ',']) && digits(&rest[1..]) => {
                let may_be_thousands = rest.len() == 4 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
                return [[Self::Comma, Self::Point][usize::from(rest.starts_with('.'))], Self::Either]
                    [usize::from(may_be_thousands)];
            }
            _ if cell.contains('.') && cell.parse::<f64>().is_ok() => return Self::Point,
            _ => {}
        }
        if is_spreadsheet_error(cell) || MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word)) {
            return Self::Missing;
        }
        let may_be_number = unsigned.starts_with(|first: char| first.is_ascii_digit() || ".,−iI".contains(first));
        match [false, true].map(|comma| may_be_number && parse(cell, comma).is_some()) {
            [true, true] => Self::Either,
            [true, false] => Self::Point,
            [false, true] => Self::Comma,
            _ if boolean(cell).is_some() => Self::Boolean,
            _ => Self::Word,
        }
    }

    pub fn is_number(self) -> bool {
        self == Self::Integer || self.is_fraction()
    }

    /// Whether it is a number that is not written as a plain integer.
    pub fn is_fraction(self) -> bool {
        matches!(self, Self::Point | Self::Comma | Self::Either)
    }
}

pub fn is_spreadsheet_error(cell: &str) -> bool {
    ["#N/A", "#DIV/", "#VALUE", "#REF", "#NUM", "#NAME"].iter().any(|code| cell.starts_with(code))
}
