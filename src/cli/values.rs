//! Parsers for the values of flags.

use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use fundu::TimeUnit::{Day, Hour, MilliSecond, Minute, Second};
use fundu::{CustomDurationParser, CustomTimeUnit};

use super::choices::{Choices, find};

pub type Parsed<T> = Result<T, String>;

const LONGEST_LIST: usize = 10_000;

pub fn number(text: &str) -> Parsed<f64> {
    text.trim()
        .replace('_', "")
        .parse()
        .ok()
        .filter(|value: &f64| value.is_finite())
        .ok_or_else(|| "not a finite number".into())
}

/// A number, and whether it was written as a percentage, such as `10%` for 0.1.
pub fn share(text: &str) -> Parsed<(f64, bool)> {
    match text.trim().strip_suffix('%') {
        Some(percent) => number(percent).map(|percent| (percent / 100.0, true)),
        None => number(text).map(|value| (value, false)),
    }
}

/// `5e7`, `50_000_000` or `50M`.
pub fn count<T: TryFrom<u64>>(text: &str) -> Parsed<T> {
    let plain = text.trim().replace('_', "");
    let suffixes = [('k', "e3"), ('K', "e3"), ('M', "e6"), ('G', "e9"), ('B', "e9"), ('T', "e12")];
    let expanded =
        suffixes.into_iter().find_map(|(suffix, exponent)| Some(format!("{}{exponent}", plain.strip_suffix(suffix)?)));
    let rounded = || {
        number(expanded.as_ref().unwrap_or(&plain))
            .ok()
            .filter(|value| value.fract() == 0.0 && (0.0..1e19).contains(value))
    };
    let whole = plain.parse().ok().or_else(|| rounded().map(|value| value as u64));
    whole
        .and_then(|whole| T::try_from(whole).ok())
        .ok_or_else(|| "not a whole number such as 5e7, 50_000_000 or 50M".into())
}

/// `90`, `90s`, `10m` or `1h30m`.
pub fn duration(text: &str) -> Parsed<Duration> {
    let units = [(Day, &["d"][..]), (Hour, &["h"]), (Minute, &["m", "min"]), (Second, &["s"]), (MilliSecond, &["ms"])];
    let units = units.map(|(unit, names)| CustomTimeUnit::with_default(unit, names));
    let parser = CustomDurationParser::builder().time_units(&units).allow_time_unit_delimiter().build();
    // A part ends with its unit. fundu's own splitting would read the typo 1.5.5 as two parts.
    let letters: Vec<char> = text.trim().replace('_', "").chars().collect();
    let parts = letters.chunk_by(|last, next| !"dhmsn".contains(*last) || next.is_alphabetic()).map(String::from_iter);
    let part = |part: String| Duration::try_from(parser.parse(part.trim()).ok()?).ok();
    let time = parts.map(part).try_fold(Duration::ZERO, |sum, part| sum.checked_add(part?));
    time.filter(|time| (1e-3..1e10).contains(&time.as_secs_f64()))
        .ok_or_else(|| "not a time such as 90s, 10m or 1h30m".into())
}

pub fn two<T>(text: &str, separator: char, each: fn(&str) -> Parsed<T>) -> Parsed<[T; 2]> {
    let (first, second) =
        text.split_once(separator).ok_or_else(|| format!("needs two values with '{separator}' between them"))?;
    Ok([each(first)?, each(second)?])
}

/// A flag's values. A type of its own, so that clap takes the list as one value.
#[derive(Clone, Debug)]
pub struct List<T>(pub Vec<T>);

pub fn flatten<T: Copy>(lists: &[List<T>]) -> Vec<T> {
    lists.iter().flat_map(|list| list.0.iter().copied()).collect()
}

/// Values with commas between, each a value or `FIRST:LAST:COUNT` with an optional `:log`.
fn list<T>(text: &str, each: fn(&str) -> Parsed<T>, rounded: fn(f64) -> T, widened: fn(T) -> f64) -> Parsed<List<T>> {
    let mut values = Vec::new();
    for item in text.split(',') {
        let (first, last, steps, log) = match item.split(':').collect::<Vec<_>>()[..] {
            [value] => {
                values.push(each(value)?);
                continue;
            }
            [first, last, steps] => (first, last, steps, false),
            [first, last, steps, "log"] => (first, last, steps, true),
            _ => return Err("a range is FIRST:LAST:COUNT, or FIRST:LAST:COUNT:log".into()),
        };
        let (first, last, steps) = (widened(each(first)?), widened(each(last)?), count::<usize>(steps)?);
        if steps < 2 || steps > LONGEST_LIST.saturating_sub(values.len()) || (log && first.min(last) <= 0.0) {
            return Err(format!("a range takes 2 to {LONGEST_LIST} values, and a log range positive ends"));
        }
        values.extend(widetail::spaced(first, last, steps, log).into_iter().map(rounded));
    }
    Ok(List(values))
}

pub fn numbers(text: &str) -> Parsed<List<f64>> {
    list(text, number, |value| value, |value| value)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sigma {
    Given(f64),
    Critical,
}

impl Sigma {
    pub fn given(self) -> Option<f64> {
        if let Self::Given(sigma) = self { Some(sigma) } else { None }
    }
}

pub fn sigma(text: &str) -> Parsed<Sigma> {
    if text.trim().eq_ignore_ascii_case("critical") {
        return Ok(Sigma::Critical);
    }
    number(text).map(Sigma::Given).map_err(|cause| format!("{cause}, nor 'critical'"))
}

pub fn sigmas(text: &str) -> Parsed<List<Sigma>> {
    let item = |item: &str| match item.contains(':') {
        true => numbers(item).map(|range| range.0.into_iter().map(Sigma::Given).collect()),
        false => sigma(item).map(|sigma| vec![sigma]),
    };
    Ok(List(text.split(',').map(item).collect::<Parsed<Vec<Vec<_>>>>()?.concat()))
}

pub fn counts(text: &str) -> Parsed<List<usize>> {
    list(text, count, |value| value.round() as usize, |value| value as f64)
}

/// One of some named values, which help and completions then list.
pub fn choice<T: Copy + Send + Sync + 'static>(choices: Choices<T>) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|(name, _)| *name))
        .try_map(move |typed| find(choices, &typed).ok_or("not a choice"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_times_and_ranges_read_as_documented() {
        assert!(["5e7", "50_000_000", "50M", "0.05G"].iter().all(|text| count::<u64>(text) == Ok(50_000_000)));
        assert_eq!(count::<u64>("18446744073709551615"), Ok(u64::MAX));
        assert!(["1.5", "-1", "nan", "1e30", "5m", ""].iter().all(|text| count::<u64>(text).is_err()));
        assert_eq!(
            ["90", "1h30m", "250ms", "2min", "1.5h", "1e2", ".5", "1_000s", "1m30", "1 d", "1h 1 min", "+2s", "1m.5s"]
                .map(|text| duration(text).unwrap().as_millis()),
            [
                90_000, 5_400_000, 250, 120_000, 5_400_000, 100_000, 500, 1_000_000, 90_000, 86_400_000, 3_660_000,
                2000, 60_500
            ]
        );
        assert!(
            ["0", "-1s", "soon", "1e99", "inf", "1h-30m", "", "1.5.5", "1 2", "1+1"]
                .iter()
                .all(|text| duration(text).is_err())
        );
        assert_eq!(numbers("-1,0.1:0.4:4").unwrap().0, [-1.0, 0.1, 0.2, 0.3, 0.4]);
        assert_eq!(counts("4:256:4:log,1k").unwrap().0, [4, 16, 64, 256, 1000]);
    }
}
