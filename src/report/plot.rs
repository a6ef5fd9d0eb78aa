//! Figures as plain data. `output::figure` draws them.
//!
//! In any text, `^{…}` is a superscript and `_{…}` a subscript. A point that is not finite, or
//! not positive on a logarithmic axis, is left out and breaks its line.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Figure {
    /// The file's name without its ending. Never a user's text.
    pub name: String,
    /// Laid out in rows, and lettered if there are several.
    pub panels: Vec<Panel>,
    /// Under the panels: the setting, and any caveat.
    pub caption: String,
    /// Whether the panels have one range of y, so that they can be compared by eye.
    pub share_y: bool,
    /// Where the caption names panels by their letters, the place of the first one's letter.
    pub first_letter: Option<usize>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Panel {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
    /// Drawn under the series, with a colour bar.
    pub heat_map: Option<HeatMap>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Axis {
    pub label: String,
    pub scale: Scale,
    /// On an index axis, a name for each place, shown instead of its number.
    pub names: Vec<String>,
    /// The axis ends here, and an arrow on its edge stands for each value beyond.
    pub ceiling: Option<f64>,
    /// On the y axis, a second reading of it on the right: its label, and rising values with their marks.
    pub opposite: Option<(String, Vec<(f64, String)>)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Scale {
    #[default]
    Linear,
    Log,
    /// Values are base-10 logarithms, and ticks read as powers of ten.
    Exponent,
    /// Whole numbers. On the y axis they run downwards, as a matrix's rows do.
    Index,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Series {
    /// Its legend entry; none if empty. A series with no points is only a key in the legend.
    pub label: String,
    /// What follows the label in a full legend. A short legend leaves it to the caption.
    pub numbers: String,
    /// What follows those, and is the first to go from a caption with little room.
    pub details: String,
    /// A place in the palette, which also picks the marker's shape; `None` is neutral ink.
    pub colour: Option<usize>,
    pub stroke: Stroke,
    pub markers: bool,
    pub points: Vec<[f64; 2]>,
    /// The lower and upper y of an interval at each point, or empty. Beside named rows, it is of x.
    pub band: Vec<[f64; 2]>,
    /// A guide or bound: it is clipped to the axes, and does not widen them.
    pub guide: bool,
    /// Its points are lower bounds, and each has an arrow up from it.
    pub at_least: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Stroke {
    #[default]
    None,
    Solid,
    Dashed,
    Dotted,
    DashDot,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HeatMap {
    /// The colour bar's label.
    pub label: String,
    /// The increasing centres of the columns and of the rows.
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    /// Row by row. NaN marks a cell with no value.
    pub values: Vec<f64>,
    pub colours: Colours,
    /// What is written in each cell, in place of a colour bar; or none.
    pub numbers: Vec<String>,
}

/// How a heat map's values become colours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Colours {
    /// From dark at the least value to light at the greatest.
    #[default]
    Rising,
    /// White at zero, and as deep on either side, out to the largest size.
    Signed,
    /// Positive values on a logarithmic scale, white at this level.
    Around(f64),
    /// From white at the first value to dark red at the second, and no further.
    Towards(Scale, [f64; 2]),
}

impl Figure {
    pub fn new(name: &str, panels: Vec<Panel>, caption: String) -> Self {
        Self { name: name.into(), panels, caption, ..Self::default() }
    }

    /// A panel's letter, or nothing if it needs none.
    pub fn letter(&self, place: usize) -> String {
        let first = self.first_letter.or((self.panels.len() > 1).then_some(0));
        first.map_or(String::new(), |first| panel_letter(first + place))
    }

    /// The caption, and after it what a short legend leaves out.
    pub fn caption_with_numbers(&self) -> String {
        let of_panel = |(place, panel): (usize, &Panel)| {
            let numbered = panel.series.iter().filter(|series| series.full_label() != series.label);
            let entries: Vec<String> = numbered.map(Series::full_label).collect();
            let letter = format!(" {}", self.letter(place)).trim_end().to_owned();
            (!entries.is_empty()).then(|| format!("{letter} {}.", entries.join("; ")))
        };
        let numbers: String = self.panels.iter().enumerate().filter_map(of_panel).collect();
        format!("{}{numbers}", self.caption.trim()).trim().into()
    }

    /// Ends the axis of values at `ceiling` in every panel, and says so if anything lies beyond.
    pub fn capped(mut self, ceiling: Option<f64>) -> Self {
        let values = self.panels.iter().flat_map(|panel| {
            panel.series.iter().flat_map(|series| &series.points).map(|point| point[panel.interval_axis()])
        });
        let highest = values.filter(|value| value.is_finite()).fold(f64::MIN, f64::max);
        if ceiling.is_some_and(|ceiling| highest > ceiling) {
            let rounded = format!("{highest:.1e}").parse().unwrap_or(highest);
            self.caption += &format!(" Arrows mark values off the axis, up to {}.", typeset_number(rounded));
            for panel in &mut self.panels {
                (if panel.interval_axis() == 0 { &mut panel.x } else { &mut panel.y }).ceiling = ceiling;
            }
        }
        self
    }

    /// The panels of several figures, with each one's caption under the letter of its first panel.
    pub fn side_by_side(name: &str, parts: Vec<Self>) -> Self {
        let mut whole = Self { first_letter: Some(0), ..Self::new(name, Vec::new(), String::new()) };
        for part in parts {
            whole.caption += &format!("{} {} ", panel_letter(whole.panels.len()), part.caption);
            whole.panels.extend(part.panels);
        }
        whole
    }
}

/// "(a)" for the first panel.
fn panel_letter(place: usize) -> String {
    ('a'..='z').nth(place).map_or_else(|| format!("({})", place + 1), |letter| format!("({letter})"))
}

impl Scale {
    /// Logarithmic if these rising values are positive and span more than this ratio.
    pub fn for_values(values: &[f64], log_above: f64) -> Self {
        match values {
            [low, .., high] if *low > 0.0 && *high > log_above * low => Self::Log,
            _ => Self::Linear,
        }
    }
}

impl Axis {
    pub fn new(label: &str, scale: Scale) -> Self {
        Self { label: label.into(), scale, ..Self::default() }
    }
}

impl Panel {
    /// Intervals extend along y, or along x beside named rows.
    pub fn interval_axis(&self) -> usize {
        usize::from(self.y.names.is_empty())
    }

    /// Explains each kind of line that the panel really has.
    pub fn add_keys(&mut self, keys: &[(&str, Stroke)]) {
        let drawn = |stroke: Stroke| {
            self.series.iter().any(|series| {
                series.stroke == stroke && series.points.iter().any(|point| (point[0] + point[1]).is_finite())
            })
        };
        let keys: Vec<Series> = keys
            .iter()
            .filter(|(_, stroke)| drawn(*stroke))
            .map(|&(label, stroke)| Series::key(label, stroke))
            .collect();
        self.series.extend(keys);
        if self.series.iter().any(|series| series.at_least && series.points.iter().any(|point| point[1] > 0.0)) {
            self.series.push(Series::lower_bounds(None, []).labelled("lower bound"));
        }
    }

    pub fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        Self { title: title.into(), x, y, ..Self::default() }
    }
}

impl Series {
    pub fn line(colour: Option<usize>, stroke: Stroke, points: impl IntoIterator<Item = [f64; 2]>) -> Self {
        Self { colour, stroke, points: points.into_iter().collect(), ..Self::default() }
    }

    /// Markers with a band, from `[x, y, low, high]`.
    pub fn measured(colour: usize, points: impl IntoIterator<Item = [f64; 4]>) -> Self {
        let (points, band) = points.into_iter().map(|[x, y, low, high]| ([x, y], [low, high])).unzip();
        Self { colour: Some(colour), markers: true, points, band, ..Self::default() }
    }

    pub fn lower_bounds(colour: Option<usize>, points: impl IntoIterator<Item = [f64; 2]>) -> Self {
        Self { markers: true, at_least: true, ..Self::line(colour, Stroke::None, points) }
    }

    /// A shade behind everything, between two values of y.
    pub fn backdrop(label: &str, range: [f64; 2]) -> Self {
        Self { band: vec![range; 2], ..Self::key(label, Stroke::None) }
    }

    /// The range of y, if this is a [backdrop](Self::backdrop).
    pub fn shaded(&self) -> Option<[f64; 2]> {
        self.band.first().copied().filter(|_| self.points.is_empty())
    }

    /// A legend entry that explains a kind of line.
    pub fn key(label: &str, stroke: Stroke) -> Self {
        Self::line(None, stroke, []).labelled(label)
    }

    pub fn labelled(self, label: impl Into<String>) -> Self {
        Self { label: label.into(), ..self }
    }

    pub fn with_numbers(self, numbers: String) -> Self {
        Self { numbers, ..self }
    }

    pub fn with_details(self, details: String) -> Self {
        Self { details, ..self }
    }

    pub fn full_label(&self) -> String {
        format!("{}{}{}", self.label, self.numbers, self.details)
    }

    pub fn joined(self, stroke: Stroke) -> Self {
        Self { stroke, ..self }
    }

    pub fn into_guide(self) -> Self {
        Self { guide: true, ..self }
    }
}

/// An activation's name for a figure, with whole powers raised.
pub fn typeset(name: &str) -> String {
    let mut parts = name.split('^');
    let first = parts.next().unwrap_or_default().to_owned();
    let raised = parts.fold(first, |text, part| {
        match part.split_at(part.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(part.len())) {
            ("", rest) => format!("{text}^{rest}"),
            (power, rest) => format!("{text}^{{{power}}}{rest}"),
        }
    });
    raised.replace("relu", "ReLU")
}

impl HeatMap {
    /// Where the values cross `level`, as segments with a NaN point after each. A dashed line would start anew in each.
    pub fn contour(&self, level: f64) -> Vec<[f64; 2]> {
        let corner = |(i, j): (usize, usize)| ([self.x[j], self.y[i]], self.values[i * self.x.len() + j] - level);
        let mut points = Vec::new();
        for (i, j) in (1..self.y.len()).flat_map(|i| (1..self.x.len()).map(move |j| (i, j))) {
            let corners = [(i - 1, j - 1), (i - 1, j), (i, j), (i, j - 1), (i - 1, j - 1)].map(corner);
            let crossed = corners.windows(2).filter(|side| (side[0].1 > 0.0) != (side[1].1 > 0.0));
            let crossings = crossed.map(|side| {
                let share = side[0].1 / (side[0].1 - side[1].1);
                [0, 1].map(|axis| side[0].0[axis] + share * (side[1].0[axis] - side[0].0[axis]))
            });
            points.extend(
                crossings
                    .collect::<Vec<_>>()
                    .as_chunks::<2>()
                    .0
                    .iter()
                    .flat_map(|&[from, to]| [from, to, [f64::NAN; 2]]),
            );
        }
        points
    }
}

/// A user's text for a figure. A space of no width keeps its braces from raising or lowering anything.
pub fn literal(text: &str) -> String {
    text.replace('{', "\u{200b}{")
}

/// A number for a figure, with any exponent raised.
pub fn typeset_number(value: f64) -> String {
    let text = super::brief(value).replace('-', "−");
    match text.split_once('e') {
        Some(("1", exponent)) => format!("10^{{{exponent}}}"),
        Some((digits, exponent)) => format!("{digits}×10^{{{exponent}}}"),
        None => text,
    }
}

/// A figure's text for a plain file: `10^{−3}` becomes `10^−3`.
pub fn plain_text(text: &str) -> String {
    text.replace("^{", "^").replace("_{", "_").replace('}', "")
}
