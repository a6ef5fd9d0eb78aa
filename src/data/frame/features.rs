//! What becomes of a column of words: numbers, indicators of its values, or nothing.

use std::collections::HashMap;

use super::columns::Columns;
use super::reader::Reader;
use crate::data::cell::{self, Kind};
use crate::data::common::Parsed;
use crate::data::table::Table;
use crate::error::quoted;
use crate::message::{Message, message};
use crate::setting::{DROP_COLUMNS, LABEL_COLUMN};

/// Words are categories if they have no more values than this, with this many rows each on average.
const MAX_CATEGORIES: usize = 30;
const ROWS_PER_CATEGORY: usize = 5;

/// One column of the table that is made.
pub struct Feature {
    /// The frame's column that it comes from.
    pub column: usize,
    pub name: String,
    /// If that holds words, the value of each.
    of_words: Option<Vec<f64>>,
    /// The word that it marks, if it is an indicator.
    pub category: Option<String>,
}

impl Feature {
    pub fn value(&self, table: &Table, row: usize) -> f64 {
        let value = table.value(row, self.column);
        match (&self.of_words, &self.category) {
            _ if value.is_nan() => value,
            (Some(values), _) => values[value as usize],
            (None, Some(category)) => (category.parse() == Ok(value)).into(),
            (None, None) => value,
        }
    }
}

impl Reader<'_> {
    pub fn features(&self, columns: &mut Columns) -> Parsed<Vec<Feature>> {
        let mut features = Vec::new();
        for &column in &columns.kept {
            let is_numeric = || self.is_mostly_numbers(column) && !self.has_words_among_few_numbers(column);
            if !self.options.is_for_learning || self.options.labels_for.is_some() || is_numeric() {
                features.push(self.as_numbers(column)?);
            } else if let Some(categories) = self.categories(column) {
                self.require_decoded(column)?;
                features.extend(categories.iter().map(|category| self.indicator(column, category, &categories)));
                columns.encoded.push(column);
            } else if self.has_a_unit(column) || self.has_many_fractions(column) {
                features.push(self.as_numbers(column)?);
            } else {
                columns.left_out.push(column);
            }
        }
        Ok(features)
    }

    /// Each word that the column's rows hold, with their number.
    pub fn counts(&self, column: usize) -> Vec<(&str, usize)> {
        let Some(words) = self.frame.words.get(&column) else { return Vec::new() };
        let mut counts: Vec<(&str, usize)> = words.iter().map(|word| (&**word, 0)).collect();
        let places = (0..self.rows).map(|row| self.frame.table.value(row, column));
        places.filter(|place| !place.is_nan()).for_each(|place| counts[place as usize].1 += 1);
        let is_missing = self.missing_words(column);
        counts.retain(|&(word, count)| count > 0 && !is_missing(word));
        counts
    }

    /// Whether half its words or more pass a test.
    fn is_mostly(&self, column: usize, test: impl Fn(&str) -> bool) -> bool {
        let counts = self.counts(column).into_iter().filter(|(word, _)| Kind::of(word) != Kind::Missing);
        counts.map(|(word, count)| if test(word) { count as i64 } else { -(count as i64) }).sum::<i64>() >= 0
    }

    pub fn is_mostly_numbers(&self, column: usize) -> bool {
        self.is_mostly(column, |word| Kind::of(word).is_value())
    }

    /// Such as 2, 3, 4 and `5more`. A word that occurs only once may be a slip, and one like `n.d.` a missing mark.
    pub fn has_words_among_few_numbers(&self, column: usize) -> bool {
        let counts = self.counts(column);
        let mut words = counts.iter().filter(|(word, _)| Kind::of(word) == Kind::Word).peekable();
        let is_category = |word: &str| word.contains(char::is_numeric) || word.chars().all(char::is_alphabetic);
        words.peek().is_some()
            && words.all(|&(word, count)| count > 1 && is_category(word))
            && self.categories(column).is_some()
    }

    /// A tenth of its words. They are data, beside others in a form that is not understood.
    fn has_many_fractions(&self, column: usize) -> bool {
        let is_fraction = |word: &str| Kind::of(word).is_number() && word.contains(['.', ',']);
        let weight = |(word, count): (&str, usize)| if is_fraction(word) { 9 * count as i64 } else { -(count as i64) };
        self.counts(column).into_iter().map(weight).sum::<i64>() > 0
    }

    /// Numbers with a unit, or a currency that has no sign, are data and so are never left out.
    pub fn has_a_unit(&self, column: usize) -> bool {
        let unit = (0..self.rows).filter_map(|row| self.word(row, column)).take(100).find_map(cell::unit);
        unit.is_some() && self.is_mostly(column, |word| cell::unit(word) == unit)
    }

    /// In order. `None` for dates, times, and text that has too many values.
    fn categories(&self, column: usize) -> Option<Vec<&str>> {
        let counts = self.counts(column);
        let mut words: Vec<&str> = counts.iter().map(|&(word, _)| word).collect();
        words.sort_unstable();
        words.dedup();
        let rows: usize = counts.iter().map(|(_, count)| count).sum();
        let are_few = words.len() <= MAX_CATEGORIES.min(rows / ROWS_PER_CATEGORY);
        (are_few && !self.is_mostly(column, cell::is_date_or_time)).then_some(words)
    }

    /// In a file it more often marks a missing value.
    pub fn na_warning(&self, column: usize) -> Option<Message> {
        let is_kept = self.frame.lines.is_some() && self.counts(column).iter().any(|&(word, _)| word == "NA");
        let name = self.frame.table.column_name(column);
        is_kept.then(|| {
            message!(
                "'NA' in column {name} is read as one more category; if it marks a missing value, empty those cells"
            )
        })
    }

    /// Two spellings may be one value, or two.
    pub fn spelling_warning(&self, column: usize) -> Option<Message> {
        let mut seen = HashMap::new();
        let mut words = self.counts(column).into_iter().map(|(word, _)| word).filter(|word| word.len() > 1);
        let (first, second) = words
            .find_map(|word| Some((seen.insert(word.to_lowercase(), word).filter(|&other| other != word)?, word)))?;
        Some(message!("{} and {} differ only in case, and count as two values", quoted(first), quoted(second)))
    }

    /// Of one among `all` its categories.
    pub fn indicator(&self, column: usize, category: &str, all: &[&str]) -> Feature {
        let is_missing = self.missing_words(column);
        let value = |word: &String| {
            if is_missing(word) && !all.contains(&&**word) { f64::NAN } else { f64::from(word == category) }
        };
        let of_words = self.frame.words.get(&column).map(|words| words.iter().map(value).collect());
        Feature { column, name: format!("{}={category}", self.name(column)), of_words, category: Some(category.into()) }
    }

    /// Refuses the column at its first cell that is no number.
    pub fn as_numbers(&self, column: usize) -> Parsed<Feature> {
        let name = self.name(column).to_owned();
        let Some(words) = self.frame.words.get(&column) else {
            return Ok(Feature { column, name, of_words: None, category: None });
        };
        if let Some(row) = (0..self.rows).find(|&row| self.number(row, column).is_none()) {
            let word = self.word(row, column).unwrap_or_default();
            let remedy = match self.options.is_for_learning || self.is_mostly_numbers(column) {
                true => message!("correct it, or leave the column out with {DROP_COLUMNS}"),
                false => {
                    message!("remove that column of text with {DROP_COLUMNS}, or for ridge name it with {LABEL_COLUMN}")
                }
            };
            let remedy = self.encoding_hint([word]).unwrap_or(message!("; {remedy}"));
            return Err(message!("{} holds {}, not a number{remedy}", self.place(row, column), quoted(word)));
        }
        let values = words.iter().map(|word| cell::value(word, self.decimal_comma).unwrap_or(f64::NAN));
        Ok(Feature { column, name, of_words: Some(values.collect()), category: None })
    }

    /// Words that differ only in bytes that do not decode would become one class.
    pub fn require_decoded(&self, column: usize) -> Parsed<()> {
        let garbled =
            |row: usize| self.word(row, column).and_then(|word| Some((row, word, self.encoding_hint([word])?)));
        let first = (0..self.rows).find_map(garbled);
        first.map_or(Ok(()), |(row, word, hint)| {
            self.options.ask(message!("{} holds {}{hint}", self.place(row, column), quoted(word)))
        })
    }
}
