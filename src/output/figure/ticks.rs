//! An axis as plotters takes it: which of its round values to mark, and their labels.

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, ValueFormatter};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::{Cartesian2d, ChartContext, Ranged};

use super::canvas::Canvas;
use super::range::{Range, coordinate};
use super::style::TICK_SIZE;
use super::text::Text;
use crate::report::plot::Scale;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Across,
    Up,
}

#[derive(Clone, Default)]
pub struct Ticks {
    /// Increasing coordinates, each with its label.
    pub labelled: Vec<(f64, String)>,
    pub minor: Vec<f64>,
}

impl Ticks {
    /// The densest round values that leave room between their labels on an axis of this length.
    pub fn choose(range: Range, length: f64, direction: Direction) -> Self {
        let pitch = match direction {
            Direction::Across => (length / 10.0).max(26.0),
            Direction::Up => (length / 10.0).max(18.0),
        };
        let spaced = |ticks: &Self, pitch: f64, gap: f64| {
            let size =
                |label| if direction == Direction::Up { TICK_SIZE } else { Text::line(label, TICK_SIZE).width() };
            let distance = |from: f64, to: f64| (range.share(to) - range.share(from)) * length;
            ticks.labelled.iter().zip(ticks.labelled.iter().skip(1)).all(|((from, first), (to, second))| {
                distance(*from, *to) >= pitch.max(size(first).midpoint(size(second)) + gap)
            })
        };
        let options = options(range);
        let with = |count: usize| options.iter().filter(move |ticks| ticks.labelled.len() >= count);
        let mut ticks = (with(3).find(|ticks| spaced(ticks, pitch, 8.0)))
            .or_else(|| with(3).rfind(|ticks| spaced(ticks, 0.0, 5.0)))
            .or_else(|| with(2).rfind(|ticks| spaced(ticks, 0.0, 4.0)))
            .or_else(|| with(1).find(|ticks| spaced(ticks, 0.0, 4.0)))
            .cloned()
            .unwrap_or_default();
        if matches!(range.scale, Scale::Log | Scale::Exponent) {
            ticks.minor = minor_ticks(range, length, &ticks);
        }
        ticks
    }

    pub fn widest_label(&self) -> f64 {
        let lines = self.labelled.iter().flat_map(|(_, label)| label.lines());
        lines.map(|line| Text::line(line, TICK_SIZE).width()).fold(0.0, f64::max)
    }

    /// Those of some rising marks that lie on an upright axis of this length, and have room there.
    pub fn among(marks: &[(f64, String)], range: Range, length: f64) -> Self {
        let placed = marks.iter().filter_map(|(value, label)| Some((coordinate(range.scale, *value)?, label.clone())));
        let mut labelled = Vec::from_iter(placed.filter(|(at, _)| (range.low..=range.high).contains(at)));
        labelled.dedup_by(|(next, _), (kept, _)| (range.share(*next) - range.share(*kept)) * length < 1.7 * TICK_SIZE);
        Self { labelled, minor: Vec::new() }
    }
}

pub type Chart<'a> = ChartContext<'a, Canvas, Cartesian2d<Ruler, Ruler>>;

/// An axis with its marks. A logarithmic one is linear in the logarithm, because plotters' own
/// has no ticks below 1e-16 and ours go to 1e-300.
pub struct Ruler {
    coordinates: RangedCoordf64,
    marks: Vec<(f64, String)>,
}

impl Ruler {
    /// An upright index axis runs downwards.
    pub fn new(Range { scale, low, high }: Range, direction: Direction, marks: Vec<(f64, String)>) -> Self {
        let span = if (scale, direction) == (Scale::Index, Direction::Up) { high..low } else { low..high };
        Self { coordinates: span.into(), marks }
    }
}

impl Ranged for Ruler {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, limit: (i32, i32)) -> i32 {
        // Far outside the axis, plotters' whole numbers would overflow.
        let ends = self.range();
        self.coordinates.map(&value.clamp(ends.start.min(ends.end), ends.start.max(ends.end)), limit)
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        self.marks.iter().filter(|_| !hint.weight().allow_light_points()).map(|(at, _)| *at).collect()
    }

    fn range(&self) -> std::ops::Range<f64> {
        self.coordinates.range()
    }
}

impl ValueFormatter<f64> for Ruler {
    fn format_ext(&self, value: &f64) -> String {
        self.marks.iter().find(|(at, _)| at == value).map_or(String::new(), |(_, label)| label.clone())
    }
}

/// `digits` × 10^`power`. Whole numbers keep rounding error out of the labels.
#[derive(Clone, Copy)]
struct Decimal {
    digits: i64,
    power: i32,
}

impl Decimal {
    fn value(self) -> f64 {
        self.digits as f64 * 10f64.powi(self.power)
    }

    fn log10(self) -> f64 {
        (self.digits as f64).log10() + f64::from(self.power)
    }

    /// The power of ten of its first digit.
    fn magnitude(self) -> Option<i32> {
        self.digits.unsigned_abs().checked_ilog10().map(|places| places as i32 + self.power)
    }

    fn plain(self) -> String {
        let decimals = self.power.min(0).unsigned_abs() as usize;
        format!("{:.decimals$}", self.value()).replace('-', "−")
    }

    fn scientific(self) -> String {
        let Some(magnitude) = self.magnitude() else { return "0".into() };
        let power = format!("10^{{{magnitude}}}").replace('-', "−");
        let factor = Self { power: self.power - magnitude, ..self }.plain();
        let factor = if factor.contains('.') { factor.trim_end_matches('0').trim_end_matches('.') } else { &factor };
        match factor {
            "1" => power,
            "−1" => format!("−{power}"),
            _ => format!("{factor}×{power}"),
        }
    }
}

/// Labels all the values in one notation.
fn label(values: &[Decimal], coordinate: fn(Decimal) -> f64) -> Ticks {
    let plain = values.iter().filter_map(|value| value.magnitude()).max().is_none_or(|most| (-3..5).contains(&most));
    let labelled = |&value: &Decimal| (coordinate(value), if plain { value.plain() } else { value.scientific() });
    Ticks { labelled: values.iter().map(labelled).collect(), minor: Vec::new() }
}

/// plotters' sets of round values in a range, from dense to sparse, none finer than 10^`least_power`.
fn round_values(low: f64, high: f64, least_power: i32) -> impl Iterator<Item = Vec<Decimal>> {
    // Its search has absolute tolerances, so it is given the range in units that make its steps whole.
    let power = (high - low).log10().floor() as i32 - 2;
    let unit = Decimal { digits: 1, power }.value();
    let scaled = RangedCoordf64::from(low / unit - 1e-4..high / unit + 1e-4);
    (1..=12usize).rev().filter_map(move |most| {
        let mut values: Vec<_> =
            scaled.key_points(most).into_iter().map(|value| Decimal { digits: value.round() as i64, power }).collect();
        while values.iter().all(|value| value.digits % 10 == 0 && value.power < power + 4) && !values.is_empty() {
            values.iter_mut().for_each(|value| *value = Decimal { digits: value.digits / 10, power: value.power + 1 });
        }
        values.iter().all(|value| value.power >= least_power).then_some(values)
    })
}

/// The given multiples of each power of ten. The range must be a modest one.
fn within_decades(range: Range, factors: &[i64]) -> Vec<Decimal> {
    (range.low.floor() as i32..=range.high.ceil() as i32)
        .flat_map(|power| factors.iter().map(move |&digits| Decimal { digits, power }))
        .filter(|value| (range.low - 1e-9..=range.high + 1e-9).contains(&value.log10()))
        .collect()
}

/// Whether the powers of ten are small enough to count through.
fn modest(range: Range) -> bool {
    range.low.abs().max(range.high.abs()) < 1e6
}

/// Ways to mark the axis, from the most to the least wanted.
fn options(range: Range) -> Vec<Ticks> {
    let Range { scale, low, high } = range;
    let evenly = |least_power| round_values(low, high, least_power).map(|values| label(&values, Decimal::value));
    match scale {
        Scale::Linear => return evenly(-307).collect(),
        Scale::Index => return evenly(0).collect(),
        Scale::Log | Scale::Exponent => {}
    }
    let mut options = Vec::new();
    if modest(range) && high - low < 1.0 {
        let shift = low.floor();
        for mut values in round_values(10f64.powf(low - shift), 10f64.powf(high - shift), -307) {
            values.iter_mut().for_each(|value| value.power += shift as i32);
            options.push(label(&values, Decimal::log10));
        }
    }
    if modest(range) && high.floor() - low.ceil() < 2.0 {
        options.extend([&[1, 2, 5][..], &[1, 3]].map(|factors| label(&within_decades(range, factors), Decimal::log10)));
    }
    options.extend(evenly(0).map(|mut ticks| {
        ticks.labelled.iter_mut().for_each(|(_, label)| *label = format!("10^{{{label}}}"));
        ticks
    }));
    options
}

/// Unlabelled ticks within each decade, or else at each decade, where they can be told apart.
fn minor_ticks(range: Range, length: f64, ticks: &Ticks) -> Vec<f64> {
    let decade = length / (range.high - range.low);
    let every_decade = ticks.labelled.windows(2).all(|pair| pair[1].0 - pair[0].0 < 1.5);
    let factors: &[i64] = match decade {
        _ if !modest(range) => return Vec::new(),
        22.0.. if every_decade => &[1, 2, 3, 4, 5, 6, 7, 8, 9],
        4.0.. => &[1],
        _ => return Vec::new(),
    };
    within_decades(range, factors).into_iter().map(Decimal::log10).collect()
}
