//! The names along an index axis. They are wrapped, turned or thinned to fit, and never cut short.

use super::style::TICK_SIZE;
use super::text::{LINE_HEIGHT, Text};

/// The least distance between the names of neighbouring rows, and of a heat map's rows or columns.
const ROW_PITCH: f64 = 10.5;
const CELL_PITCH: f64 = 8.5;
/// The most that names may take of a panel's width.
const LONGEST: f64 = 220.0;
const LONGEST_SHARE: f64 = 0.5;
/// Names that stand upright under an axis take up to this much of the height.
const TALLEST: f64 = 70.0;

#[derive(Default)]
pub struct Names {
    pub texts: Vec<Text>,
    /// Whether they read upwards.
    pub are_turned: bool,
}

impl Names {
    fn wrapped(names: &[String], width: f64, are_turned: bool) -> Self {
        Self { texts: names.iter().map(|name| Text::wrapped(name, TICK_SIZE, width, usize::MAX)).collect(), are_turned }
    }

    /// Beside the rows of a panel that is this wide.
    pub fn of_rows(names: &[String], panel_width: f64) -> Self {
        Self::wrapped(names, LONGEST.min(LONGEST_SHARE * panel_width), false)
    }

    /// Under an axis of this length.
    pub fn of_columns(names: &[String], length: f64) -> Self {
        let room = length / names.len() as f64 - 2.0;
        let mut words = names.iter().flat_map(|name| name.split(' '));
        let level = Self::wrapped(names, room, false);
        let is_level = level.most_lines() <= 3 && words.all(|word| Text::line(word, TICK_SIZE).width() <= room);
        if is_level { level } else { Self::wrapped(names, TALLEST, true) }
    }

    fn most_lines(&self) -> usize {
        self.texts.iter().map(|text| text.lines.len()).max().unwrap_or(0)
    }

    pub fn widest(&self) -> f64 {
        self.texts.iter().map(Text::width).fold(0.0, f64::max)
    }

    fn further_lines(&self) -> f64 {
        LINE_HEIGHT * TICK_SIZE * self.most_lines().saturating_sub(1) as f64
    }

    /// What they take under an axis, beyond one line.
    pub fn extra_drop(&self) -> f64 {
        if self.are_turned { (self.widest() - TICK_SIZE).max(0.0) } else { self.further_lines() }
    }

    /// The length of axis that keeps rows apart.
    pub fn least_length(&self) -> f64 {
        (ROW_PITCH + self.further_lines()) * self.texts.len() as f64
    }

    /// Those that have room side by side on an axis of this length, with their places.
    pub fn thinned(&self, length: f64) -> impl Iterator<Item = (usize, &Text)> {
        let step = ((CELL_PITCH + self.further_lines()) * self.texts.len() as f64 / length).ceil();
        self.texts.iter().enumerate().step_by((step as usize).max(1))
    }
}
