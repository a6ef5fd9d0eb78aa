//! Numbers, counts, times and lists, as people type them.

use std::time::Duration;

use fundu::TimeUnit::{Day, Hour, MilliSecond, Minute, Second};
use fundu::{CustomDurationParser, CustomTimeUnit};

use crate::math::spacing::spaced;
use crate::message::{Message, message};

pub type Parsed<T> = Result<T, Message>;

pub const LONGEST_LIST: usize = 10_000;
pub const NOT_A_NUMBER: &str = "not a finite number";
pub const NOT_A_COUNT: &str = "not a whole number such as 5e7, 50_000_000 or 50M";

pub fn number(text: &str) -> Parsed<f64> {
    text.trim().replace('_', "").parse().ok().filter(|value: &f64| value.is_finite()).ok_or(NOT_A_NUMBER.into())
}

pub fn whole(number: f64) -> Parsed<u64> {
    if number.fract() == 0.0 && (0.0..1e19).contains(&number) { Ok(number as u64) } else { Err(NOT_A_COUNT.into()) }
}

/// `5e7`, `50_000_000` or `50M`.
pub fn count(text: &str) -> Parsed<u64> {
    let plain = text.trim().replace('_', "");
    let suffixes = [('k', "e3"), ('K', "e3"), ('M', "e6"), ('G', "e9"), ('B', "e9"), ('T', "e12")];
    let expanded =
        suffixes.into_iter().find_map(|(suffix, exponent)| Some(format!("{}{exponent}", plain.strip_suffix(suffix)?)));
    plain.parse().or_else(|_| whole(number(expanded.as_ref().unwrap_or(&plain)).unwrap_or(f64::NAN)))
}

/// `90`, `90s`, `10m` or `1h30m`.
pub fn duration(text: &str) -> Option<Duration> {
    let units = [(Day, &["d"][..]), (Hour, &["h"]), (Minute, &["m", "min"]), (Second, &["s"]), (MilliSecond, &["ms"])];
    let units = units.map(|(unit, names)| CustomTimeUnit::with_default(unit, names));
    let parser = CustomDurationParser::builder().time_units(&units).allow_time_unit_delimiter().parse_multiple(None);
    // fundu would add up the typo 1.5.5 as two parts.
    let has_typo = text.split(|letter| "dhmins".contains(letter)).any(|part| !part.is_empty() && number(part).is_err());
    parser.build().parse(&text.trim().replace('_', "")).ok().filter(|_| !has_typo)?.try_into().ok()
}

/// The values of `FIRST:LAST:COUNT`, with an optional `:log`.
pub fn range(text: &str, end: impl Fn(&str) -> Parsed<f64>) -> Parsed<Vec<f64>> {
    let (first, last, steps, is_log) = match text.split(':').collect::<Vec<_>>()[..] {
        [first, last, steps] => (end(first)?, end(last)?, count(steps)?, false),
        [first, last, steps, "log"] => (end(first)?, end(last)?, count(steps)?, true),
        _ => return Err("a range is FIRST:LAST:COUNT, or FIRST:LAST:COUNT:log".into()),
    };
    if !(2..=LONGEST_LIST as u64).contains(&steps) || (is_log && first.min(last) <= 0.0) {
        return Err(message!("a range takes 2 to {LONGEST_LIST} values, and the ends of a log range must be positive"));
    }
    Ok(spaced(first, last, steps as usize, is_log))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::options::from_text;

    #[test]
    fn counts_times_and_ranges_read_as_documented() {
        assert!(["5e7", "50_000_000", "50M", "0.05G"].iter().all(|text| count(text) == Ok(50_000_000)));
        assert_eq!(count("18446744073709551615"), Ok(u64::MAX));
        assert!(["1.5", "-1", "nan", "1e30", "5m", ""].iter().all(|text| count(text).is_err()));
        assert_eq!(
            ["90", "1h30m", "250ms", "2min", "1.5h", "1e2", ".5", "1_000s", "1m30", "1 d", "1h 1 min", "+2s", "1m0.5s"]
                .map(|text| from_text::<Duration>(text).unwrap().as_millis()),
            [
                90_000, 5_400_000, 250, 120_000, 5_400_000, 100_000, 500, 1_000_000, 90_000, 86_400_000, 3_660_000,
                2000, 60_500
            ]
        );
        assert!(
            ["0", "-1s", "soon", "1e99", "inf", "1h-30m", "", "1.5.5", "1 2", "1+1"].iter().all(|text| from_text::<
                Duration,
            >(
                text
            )
            .is_err())
        );
        assert_eq!(from_text::<Vec<f64>>("-1,0.1:0.4:4").unwrap(), [-1.0, 0.1, 0.2, 0.3, 0.4]);
        assert_eq!(from_text::<Vec<usize>>("4:256:4:log,1k").unwrap(), [4, 16, 64, 256, 1000]);
    }
}
