//! Type sizes, colours, dashes and marker shapes.

use std::f64::consts::TAU;

use plotters::prelude::{Color, IntoFont, RGBColor, ShapeStyle, TextStyle};
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::canvas::{Area, Drawn, SIZE_PER_EM, in_units, units};
use super::geometry::Point;
use super::text::Text;
use crate::report::plot::{Series, Stroke};

pub const TITLE_SIZE: f64 = 9.0;
pub const LABEL_SIZE: f64 = 9.0;
pub const TICK_SIZE: f64 = 8.0;
pub const LEGEND_SIZE: f64 = 8.0;
pub const CAPTION_SIZE: f64 = 7.0;
pub const MARKER_RADIUS: f64 = 2.3;
pub const FRAME_WIDTH: f64 = 0.6;

pub const INK: RGBColor = RGBColor(20, 20, 20);
pub const MUTED_INK: RGBColor = RGBColor(85, 85, 85);
pub const GRID: RGBColor = RGBColor(229, 229, 229);

/// Okabe and Ito's colours for colour-blind readers, less yellow, which is faint on white.
const PALETTE: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];

/// A line of this width in points.
pub fn pen(colour: RGBColor, width: f64) -> ShapeStyle {
    colour.stroke_width(units(width) as u32)
}

/// Type of this size in points.
pub fn font(size: f64, colour: RGBColor) -> TextStyle<'static> {
    ("sans-serif", f64::from(units(size * SIZE_PER_EM))).into_font().color(&colour)
}

/// Draws text from a point on its top edge.
pub fn write(page: &Area, text: &Text, colour: RGBColor, side: HPos, at: Point) -> Drawn {
    page.draw_text(&text.joined(), &font(text.size, colour).pos(Pos::new(side, VPos::Top)), in_units(at))
}

/// How a series looks, on its panel and in the legend.
#[derive(Clone, Copy, PartialEq)]
pub struct Style {
    place: Option<usize>,
    stroke: Stroke,
    guide: bool,
    pub markers: bool,
    at_least: bool,
}

impl Style {
    pub fn of(series: &Series) -> Self {
        let Series { colour: place, stroke, guide, markers, at_least, .. } = *series;
        Self { place, stroke, guide, markers, at_least }
    }

    pub fn colour(self) -> RGBColor {
        self.place.map_or(RGBColor(60, 60, 60), |place| PALETTE[place % PALETTE.len()])
    }

    /// Whether the two have one colour and marker, and so stand for the same thing under one label.
    pub fn is_like(self, other: Self) -> bool {
        self.place == other.place && (self.place.is_some() || self == other)
    }

    /// A neutral one is fainter, as it lies behind the others.
    pub fn band(self) -> ShapeStyle {
        self.colour().mix(if self.place.is_some() { 0.2 } else { 0.08 }).filled()
    }

    pub fn line_width(self) -> f64 {
        if self.guide { 0.9 } else { 1.1 }
    }

    /// Alternate lengths of dash and gap, or `None` if there is no line.
    pub fn dashes(self) -> Option<&'static [f32]> {
        Some(match self.stroke {
            Stroke::None => return None,
            Stroke::Solid => &[],
            Stroke::Dashed => &[4.5, 2.25],
            Stroke::Dotted => &[1.1, 1.7],
            Stroke::DashDot => &[5.5, 1.8, 1.1, 1.8],
        })
    }

    /// Eight shapes against seven colours, hollow on every other round, keep many series apart.
    pub fn marker(self) -> (Vec<Point>, bool) {
        if self.at_least {
            // One side of an arrow that stands on a bar, from the bar to the tip. y runs downwards.
            let side = [[1.2, 0.2], [1.2, -0.2], [0.2, -0.2], [0.2, -1.7], [0.9, -1.7], [0.0, -3.2]];
            return (side.into_iter().chain(side.into_iter().rev().map(|[x, y]| [-x, y])).collect(), false);
        }
        let place = self.place.unwrap_or(0);
        (marker_corners(place), place / PALETTE.len() % 2 == 1)
    }
}

/// A shape with about the area of the unit circle, which itself has no corners.
fn marker_corners(place: usize) -> Vec<Point> {
    let (count, radii, turn): (usize, &[f64], f64) = match place % 8 {
        0 => return Vec::new(),
        1 => (4, &[1.25], 0.125),
        2 => (3, &[1.35], 0.0),
        3 => (4, &[1.28], 0.0),
        4 => (3, &[1.35], 0.5),
        5 => (10, &[1.5, 0.68], 0.0),
        6 => (3, &[1.35], 0.25),
        _ => (3, &[1.35], 0.75),
    };
    let corner = |index: usize| {
        let (sine, cosine) = (TAU * (turn + index as f64 / count as f64)).sin_cos();
        [sine, -cosine].map(|part| part * radii[index % radii.len()])
    };
    (0..count).map(corner).collect()
}
