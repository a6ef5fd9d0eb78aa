//! One cell of a table, as spreadsheets and people write it.

use super::common::Parsed;
use super::options::ReadOptions;
use crate::error::quoted;
use crate::message::message;
use crate::setting::{DECIMAL_COMMA, DECIMAL_POINT};

const MISSING: [&str; 9] = ["", "na", "nan", "n/a", "<na>", "null", "none", "-", "?"];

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

impl Kind {
    pub fn of(cell: &str) -> Self {
        // Nearly every cell is of these first kinds, which need no parsing.
        let (whole, rest) = split_digits(without_sign(cell.as_bytes()));
        match rest {
            [] if !whole.is_empty() => return Self::Integer,
            [mark @ (b'.' | b','), rest @ ..] if is_fraction(rest) => {
                let may_be_thousands = rest.len() == 3
                    && rest[1].is_ascii_digit()
                    && matches!(whole, [b'1'..=b'9', ..])
                    && whole.len() <= 3;
                return match mark {
                    _ if may_be_thousands => Self::Either,
                    b'.' => Self::Point,
                    _ => Self::Comma,
                };
            }
            _ if is_missing(cell) => return Self::Missing,
            _ => {}
        }
        let may_be_number = !cell.starts_with(|first: char| first.is_alphabetic() && !"iI".contains(first));
        match [false, true].map(|comma| may_be_number && number(cell, comma).is_some()) {
            [true, true] => Self::Either,
            [true, false] => Self::Point,
            [false, true] => Self::Comma,
            _ if boolean(cell).is_some() => Self::Boolean,
            _ => Self::Word,
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Point | Self::Comma | Self::Either)
    }

    pub fn is_value(self) -> bool {
        !matches!(self, Self::Missing | Self::Word)
    }
}

fn without_sign(bytes: &[u8]) -> &[u8] {
    if let [b'+' | b'-', rest @ ..] = bytes { rest } else { bytes }
}

fn split_digits(bytes: &[u8]) -> (&[u8], &[u8]) {
    bytes.split_at(bytes.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(bytes.len()))
}

/// Digits, and perhaps an exponent.
fn is_fraction(bytes: &[u8]) -> bool {
    match split_digits(bytes) {
        ([_, ..], []) => true,
        ([_, ..], [b'e' | b'E', exponent @ ..]) => matches!(split_digits(without_sign(exponent)), ([_, ..], [])),
        _ => false,
    }
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_leading_group(text: &str) -> bool {
    text.len() <= 3 && is_digits(text) && !text.starts_with('0')
}

/// Whether it starts with one, in any language: `#N/A`, `#NV`, `#DIV/0!` or `#WERT!`.
pub fn is_spreadsheet_error(text: &str) -> bool {
    let code = text.strip_prefix('#').and_then(|rest| rest.split([',', ';', '|', '\t', ' ', '"', '\n']).next());
    code.is_some_and(|code| {
        let is_shouted = code.len() > 2 && code.ends_with(['!', '?']) && !code.contains(char::is_lowercase);
        is_shouted || ["N/A", "N/B", "N/D", "NV"].contains(&code)
    })
}

fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|mark| cell.eq_ignore_ascii_case(mark)) || is_spreadsheet_error(cell)
}

/// Among words, `none`, `-` and sodium's `Na` are words too.
pub fn is_missing_word(cell: &str) -> bool {
    is_missing(cell) && cell != "-" && cell != "Na" && !cell.eq_ignore_ascii_case("none")
}

/// Whether a column's `NA` is a code like its other words, as it is beside `EU` and `APAC`.
pub fn is_na_a_code<'a>(words: impl Iterator<Item = &'a str>) -> bool {
    let is_code = |word: &str| {
        let is_answer = ["YES", "NO", "TRUE", "FALSE"].contains(&word);
        (2..=5).contains(&word.len()) && word.bytes().all(|letter| letter.is_ascii_uppercase()) && !is_answer
    };
    let mut others = words.filter(|word| !is_missing_word(word)).peekable();
    others.peek().is_some() && others.all(is_code)
}

pub fn is_index_name(name: &str) -> bool {
    ["", "unnamed: 0", "index", "id", "row", "rowid", "rownames", "#"]
        .iter()
        .any(|known| name.eq_ignore_ascii_case(known))
}

fn boolean(cell: &str) -> Option<f64> {
    ["false", "true"].iter().position(|word| cell.eq_ignore_ascii_case(word)).map(|value| value as f64)
}

/// A number, a boolean, or NaN for a missing mark. `None` for anything else.
pub fn value(cell: &str, decimal_comma: bool) -> Option<f64> {
    number(cell, decimal_comma).or_else(|| boolean(cell)).or_else(|| is_missing(cell).then_some(f64::NAN))
}

/// It may have a currency sign, a percent sign, or an accountant's brackets or trailing minus. Groups of thousands must be well formed.
pub fn number(cell: &str, decimal_comma: bool) -> Option<f64> {
    let plain = match cell.bytes().position(|byte| byte == b',' || byte == b'.').filter(|_| decimal_comma) {
        None => cell.parse().ok(),
        Some(at) if cell[at..].starts_with(',') && at + 1 < cell.len() => {
            [&cell[..at], ".", &cell[at + 1..]].concat().parse().ok()
        }
        Some(_) => None,
    };
    plain.or_else(|| formatted_number(cell, decimal_comma))
}

fn formatted_number(cell: &str, decimal_comma: bool) -> Option<f64> {
    let is_currency = |letter: char| "$£¥¢฿".contains(letter) || ('₠'..='\u{20cf}').contains(&letter);
    let (mark, separator) = if decimal_comma { (',', '.') } else { ('.', ',') };
    let plain = cell.chars().filter(|&letter| !is_currency(letter)).map(|letter| match letter {
        '−' => '-',
        'D' | 'd' => 'e',
        _ => letter,
    });
    let plain: String = plain.collect();
    let in_brackets = plain.trim().strip_prefix('(').and_then(|inside| inside.strip_suffix(')'));
    let (sign, signed) = match in_brackets.filter(|inside| inside.contains(mark) || cell.contains(is_currency)) {
        Some(inside) => (-1.0, inside),
        None => {
            match plain.trim().strip_suffix('-').filter(|front| front.starts_with(|first: char| first.is_ascii_digit()))
            {
                Some(front) => (-1.0, front),
                None => (1.0, &*plain),
            }
        }
    };
    let (digits, percent) = signed.trim().strip_suffix('%').map_or((signed, ""), |digits| (digits, "e-2"));
    let (whole, fraction) = digits.trim().split_once(mark).unwrap_or((digits.trim(), ""));
    let mut groups = whole.split([separator, '\'', '’', '\u{a0}', '\u{202f}', ' ']);
    let mut text = groups.next()?.to_owned();
    let may_have_groups = is_leading_group(text.trim_start_matches(['+', '-']));
    for group in groups {
        text += Some(group).filter(|group| may_have_groups && group.len() == 3 && is_digits(group))?;
    }
    match fraction.split_at_checked(fraction.len().saturating_sub(4)) {
        // Fortran leaves out the E before an exponent of three digits.
        Some((front, exponent)) if front.len() > 2 && is_digits(front) && exponent.starts_with(['+', '-']) => {
            text.extend([".", front, "e", exponent])
        }
        _ if fraction.is_empty() && decimal_comma && digits.contains(mark) => return None,
        _ if fraction.is_empty() => {}
        _ => text.extend([".", fraction]),
    }
    (text + percent).parse().ok().map(|value: f64| sign * value)
}

/// Whether the first cell that only one decimal mark can read has a comma. `None` if no cell has either. `suspects` are
/// the marks that may separate thousands here.
pub fn has_decimal_comma<'a>(
    cells: impl Iterator<Item = (Kind, &'a str)>,
    suspects: &[char],
    options: &ReadOptions,
) -> Parsed<Option<bool>> {
    if options.decimal_comma.is_some() {
        return Ok(options.decimal_comma);
    }
    let mut doubtful = None;
    for (kind, cell) in cells {
        match kind {
            Kind::Point | Kind::Comma => return Ok(Some(kind == Kind::Comma)),
            Kind::Either if cell.contains(suspects) => doubtful = doubtful.or(Some(cell)),
            _ => {}
        }
    }
    let of_inputs = options.beside.as_ref().and_then(|inputs| inputs.decimal_comma);
    if let Some(cell) = doubtful.filter(|_| of_inputs.is_none()) {
        let remedy = message!("pass {DECIMAL_COMMA} or {DECIMAL_POINT}");
        options.ask(message!("holds {}, whose mark may separate decimals or thousands: {remedy}", quoted(cell)))?;
    }
    Ok(of_inputs)
}

/// Such as `2021-03-20`, `20.3.21`, `2021-03`, `Mar 20, 2021` or `9:30`.
pub fn is_date_or_time(cell: &str) -> bool {
    const MONTHS: [&str; 12] = [
        "january",
        "february",
        "march",
        "april",
        "may",
        "june",
        "july",
        "august",
        "september",
        "october",
        "november",
        "december",
    ];
    let numbers = |text: &str, mark: char| text.split(mark).take_while(|part| is_digits(part)).count();
    let is_numeric =
        |part: &str| numbers(part, ':') >= 2 || ['-', '/', '.'].iter().any(|&mark| numbers(part, mark) == 3);
    let lower = cell.to_lowercase();
    let parts = || lower.split([' ', '-', '/', '.', ',']);
    let names_a_month = parts().any(|part| part.len() >= 3 && MONTHS.iter().any(|month| month.starts_with(part)));
    let counts: Vec<u32> = parts().filter_map(|part| part.parse().ok()).collect();
    let is_month = cell.len() == 7 && matches!(counts[..], [1900..2100, 1..=12] | [1..=12, 1900..2100]);
    let has_day_or_year = counts.len() >= 2 || parts().any(|part| is_digits(part) && [2, 4].contains(&part.len()));
    cell.split([' ', 'T']).any(is_numeric) || is_month || names_a_month && has_day_or_year
}

/// The text around a number that has a unit or an unknown currency, as in `12 kg` or `R$5,00`. `s12` and `12th` have none.
pub fn unit(cell: &str) -> Option<[&str; 2]> {
    let is_digit = |letter: char| letter.is_ascii_digit();
    let (first, last) = (cell.find(is_digit)?, cell.rfind(is_digit)?);
    let (before, digits, after) = (cell[..first].trim_end_matches('-'), &cell[first..=last], &cell[last + 1..]);
    // A currency's sign is often the one byte of a file that does not decode.
    let has_sign = cell.contains('$') || [before, after].iter().any(|side| side.trim() == "\u{fffd}");
    let is_amount = !is_digits(digits) || after.starts_with(char::is_whitespace) || has_sign;
    (is_amount && Kind::of(digits).is_number()).then_some([before, after])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_as_spreadsheets_show_them() {
        for (cell, decimal_comma, expected) in [
            ("$1,053.50", false, 1053.5),
            ("-£5", false, -5.0),
            ("($5)", false, -5.0),
            ("(0.25)", false, -0.25),
            ("1.200,5-", true, -1200.5),
            ("1.053,50\u{a0}€", true, 1053.5),
            ("€ 7", true, 7.0),
            ("12.3%", false, 0.123),
            ("−1 200,5 %", true, -12.005),
            ("1.500000-114", false, 1.5e-114),
            ("1.5D+03", false, 1500.0),
            ("1,5e3", true, 1500.0),
        ] {
            assert_eq!((number(cell, decimal_comma), Kind::of(cell).is_number()), (Some(expected), true), "{cell}");
        }
        for word in ["$", "%", "(1)", "1,", "1,23,4", "1.5-2", "0.5-100", "01.01.2021", "12 kg", "3D", "id", "."] {
            assert_eq!(Kind::of(word), Kind::Word, "{word}");
        }
    }

    #[test]
    fn dates_and_units_are_told_from_other_words() {
        assert!(
            [
                "2021-03-20T10:00",
                "3/20/21",
                "20.03.2021",
                "20-Mar-21",
                "2021-03",
                "Mar-21",
                "March 20, 2021",
                "9:30 AM"
            ]
            .into_iter()
            .all(is_date_or_time)
        );
        assert!(!["10-19", "May", "market 22", "v1.2.3", "Sun"].into_iter().any(is_date_or_time));
        assert_eq!(
            ["12 kg", "R$5,00", "s12", "12th", "P-001"].map(unit),
            [Some(["", " kg"]), Some(["R$", ""]), None, None, None]
        );
    }
}
