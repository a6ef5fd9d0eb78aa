//! The few columns of a report that are printed.

use super::known;
use super::numbers::{brief, with_error};

/// A sweep's full table is in its CSV file.
const MAX_ROWS: usize = 120;

/// A value that can stand in a cell.
pub trait Printed {
    fn printed(&self) -> String;
}

impl Printed for f64 {
    fn printed(&self) -> String {
        if self.is_finite() { brief(*self) } else { "-".into() }
    }
}

impl Printed for u64 {
    fn printed(&self) -> String {
        if *self < 10_000_000 { self.to_string() } else { brief(*self as f64) }
    }
}

impl Printed for usize {
    fn printed(&self) -> String {
        (*self as u64).printed()
    }
}

impl Printed for bool {
    fn printed(&self) -> String {
        if *self { "yes" } else { "no" }.into()
    }
}

impl Printed for &str {
    fn printed(&self) -> String {
        self.to_string()
    }
}

impl Printed for String {
    fn printed(&self) -> String {
        self.clone()
    }
}

impl<T: Printed> Printed for Option<T> {
    fn printed(&self) -> String {
        self.as_ref().map_or("-".into(), T::printed)
    }
}

/// A value and its error.
impl Printed for (Option<f64>, Option<f64>) {
    fn printed(&self) -> String {
        self.0.zip(self.1).map_or_else(|| self.0.printed(), |(value, error)| with_error(value, error))
    }
}

/// An estimate with its error, an exact value that stands in for one, or else a lower bound.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    pub value: Option<f64>,
    /// 0 if the value is exact.
    pub se: Option<f64>,
    pub low: Option<f64>,
}

impl Moment {
    pub fn estimated(value: Option<f64>, se: Option<f64>) -> Self {
        Self { value: known(value), se: known(se), low: None }
    }

    /// In place of an estimate that would not hold.
    pub fn instead(exact: Option<f64>, low: Option<f64>) -> Self {
        let exact = known(exact);
        Self { value: exact, se: exact.map(|_| 0.0), low: known(low).filter(|_| exact.is_none()) }
    }
}

impl From<[Option<f64>; 3]> for Moment {
    fn from([value, se, low]: [Option<f64>; 3]) -> Self {
        Self { value, se, low }
    }
}

impl Printed for Moment {
    fn printed(&self) -> String {
        match *self {
            Self { value: Some(exact), se: Some(0.0), .. } => format!("{} exact", brief(exact)),
            Self { value: None, low: Some(low), .. } => format!("≥ {}", brief(low)),
            Self { value, se, .. } => (value, se).printed(),
        }
    }
}

/// A heading, and what a result shows under it.
pub struct Column<T> {
    heading: String,
    cell: Box<dyn Fn(&T) -> String>,
}

impl<T> Column<T> {
    pub fn new<V: Printed>(heading: &str, value: impl Fn(&T) -> V + 'static) -> Self {
        Self { heading: heading.into(), cell: Box::new(move |result| value(result).printed()) }
    }
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Summary {
    /// The headings, then the first results.
    pub rows: Vec<Vec<String>>,
    pub left_out: usize,
}

impl Summary {
    pub fn new<T>(results: &[T], columns: &[Column<T>]) -> Self {
        let mut rows = vec![columns.iter().map(|column| column.heading.clone()).collect()];
        rows.extend(
            results.iter().take(MAX_ROWS).map(|result| columns.iter().map(|column| (column.cell)(result)).collect()),
        );
        Self { rows, left_out: results.len().saturating_sub(MAX_ROWS) }
    }
}
