//! Numbers and times, rounded for people to read.

/// A number to about four significant digits.
pub fn brief(value: f64) -> String {
    let plain = value == 0.0 || (1e-3..1e6).contains(&value.abs());
    let decimals = if value == 0.0 { 0.0 } else { 3.0 - value.abs().log10().floor() };
    let text = if plain { format!("{value:.*}", decimals.max(0.0) as usize) } else { format!("{value:.3e}") };
    let (digits, exponent) = text.split_at(text.find('e').unwrap_or(text.len()));
    format!(
        "{}{exponent}",
        if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }
    )
}

pub fn to_two_digits(value: f64) -> String {
    brief(format!("{value:.1e}").parse().unwrap_or(value))
}

/// A value and its error, both to the error's second digit.
pub fn with_error(value: f64, error: f64) -> String {
    if !(error > 0.0 && error.is_finite()) {
        return brief(value);
    }
    let size = value.abs().max(error);
    let exponent = if (1e-4..1e6).contains(&size) { 0 } else { size.log10().floor() as i32 };
    let [value, error] = [value, error].map(|number| number / 10f64.powi(exponent));
    let decimals = (1.0 - error.log10().floor()).clamp(0.0, 12.0) as usize;
    let pair = format!("{value:.decimals$} ± {error:.decimals$}");
    if exponent == 0 { pair } else { format!("({pair})e{exponent}") }
}

/// A length of time in the unit that suits it.
pub fn duration(seconds: f64) -> String {
    let units = [(31_557_600.0, "years"), (86_400.0, "days"), (3600.0, "hours"), (60.0, "minutes")];
    let (size, name) = units.into_iter().find(|&(size, _)| seconds >= 2.0 * size).unwrap_or((1.0, "seconds"));
    format!("{} {name}", brief((10.0 * seconds / size).round() / 10.0))
}

/// A setting as it was typed, so that close values stay apart. One that was computed is rounded.
pub fn as_typed(value: f64) -> String {
    Some(value.to_string())
        .filter(|text| text.len() <= 14 && (1e-3..1e6).contains(&value.abs()))
        .unwrap_or_else(|| brief(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_rounded_to_what_is_known() {
        assert_eq!([1.5, 100.0, 5e7, -0.000_123_456, 0.0].map(brief), ["1.5", "100", "5e7", "-1.235e-4", "0"]);
        assert_eq!(with_error(0.38021, 0.00123), "0.3802 ± 0.0012");
        assert_eq!(with_error(1.234e17, 5.6e15), "(1.234 ± 0.056)e17");
    }
}
