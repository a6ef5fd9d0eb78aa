//! Holds an option's numbers to their range.

use std::ops::RangeInclusive;

use crate::error::{Result, bad_input};
use crate::setting::Setting;

/// A number, a list of them, or an optional one.
pub trait Numbers {
    fn numbers(&self) -> Vec<f64>;
}

macro_rules! single_numbers {
    ($($number:ty),+) => {$(
        impl Numbers for $number {
            fn numbers(&self) -> Vec<f64> {
                vec![*self as f64]
            }
        }
    )+};
}

single_numbers!(f64, u64, usize);

impl<T: Numbers> Numbers for Option<T> {
    fn numbers(&self) -> Vec<f64> {
        self.iter().flat_map(T::numbers).collect()
    }
}

impl<T: Numbers> Numbers for Vec<T> {
    fn numbers(&self) -> Vec<f64> {
        self.iter().flat_map(T::numbers).collect()
    }
}

/// A range that ends at `f64::MAX` has no upper end to speak of.
pub fn require_within(setting: Setting, value: &impl Numbers, range: RangeInclusive<impl Numbers>) -> Result<()> {
    let [low, high] = [range.start(), range.end()].map(|end| end.numbers()[0]);
    let Some(outside) = value.numbers().into_iter().find(|number| !(low..=high).contains(number)) else {
        return Ok(());
    };
    let allowed = match high {
        f64::MAX => format!("at least {}", shown(low)),
        _ => format!("from {} to {}", shown(low), shown(high)),
    };
    Err(bad_input!("{setting} must be {allowed}, not {}", shown(outside)))
}

pub fn shown(number: f64) -> String {
    if number == 0.0 || (1e-4..1e9).contains(&number.abs()) { number.to_string() } else { format!("{number:e}") }
}
