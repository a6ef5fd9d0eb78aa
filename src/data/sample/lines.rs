//! An array as rows and columns. The columns are its last axis, and the rows all the others.

/// Some rows and columns, by their numbers.
#[derive(Clone, Debug, Default)]
pub struct Lines {
    pub rows: Vec<u64>,
    pub columns: Vec<u64>,
}

impl Lines {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.columns.is_empty()
    }

    /// Sets their values to NaN, among neighbouring values of which the first is at `place`.
    pub(super) fn blank(&self, row_len: u64, place: u64, values: &mut [f64]) {
        let within = |at: u64| (at.saturating_sub(place) as usize).min(values.len());
        let spans = Vec::from_iter(self.rows.iter().map(|row| within(row * row_len)..within((row + 1) * row_len)));
        spans.into_iter().for_each(|span| values[span].fill(f64::NAN));
        for column in &self.columns {
            let first = (column + row_len - place % row_len) % row_len;
            values.iter_mut().skip(first as usize).step_by(row_len as usize).for_each(|value| *value = f64::NAN);
        }
    }
}
