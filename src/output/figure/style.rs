//! Type sizes, colours, dashes and marker shapes.

use std::f64::consts::TAU;

use tiny_skia::PathBuilder;

use super::geometry::Point;
use super::scene::{Colour, Pen, Scene, trace};
use crate::report::plot::{Series, Stroke};

pub const TITLE_SIZE: f64 = 9.0;
pub const LABEL_SIZE: f64 = 9.0;
pub const TICK_SIZE: f64 = 8.0;
pub const LEGEND_SIZE: f64 = 8.0;
pub const FOOTNOTE_SIZE: f64 = 7.5;
pub const MARKER_RADIUS: f64 = 2.3;

pub const WHITE: Colour = [255; 4];
pub const INK: Colour = [20, 20, 20, 255];
pub const MUTED_INK: Colour = [85, 85, 85, 255];
pub const FRAME: Pen = Pen::solid(INK, 0.6);
pub const GRID: Pen = Pen::solid([229, 229, 229, 255], 0.5);

/// Okabe and Ito's colours for colour-blind readers, less yellow, which is faint on white.
const PALETTE: [Colour; 7] = [
    [0, 114, 178, 255],
    [213, 94, 0, 255],
    [0, 158, 115, 255],
    [204, 121, 167, 255],
    [230, 159, 0, 255],
    [86, 180, 233, 255],
    [0, 0, 0, 255],
];

/// How a series looks, on its panel and in the legend.
#[derive(Clone, Copy, PartialEq)]
pub struct Style {
    place: Option<usize>,
    stroke: Stroke,
    guide: bool,
    pub markers: bool,
}

impl Style {
    pub fn of(series: &Series) -> Self {
        Self { place: series.colour, stroke: series.stroke, guide: series.guide, markers: series.markers }
    }

    pub fn colour(self) -> Colour {
        self.place.map_or([60, 60, 60, 255], |place| PALETTE[place % PALETTE.len()])
    }

    pub fn band_colour(self) -> Colour {
        let [red, green, blue, _] = self.colour();
        [red, green, blue, 50]
    }

    pub fn pen(self) -> Option<Pen> {
        let dashes: &[f32] = match self.stroke {
            Stroke::None => return None,
            Stroke::Solid => &[],
            Stroke::Dashed => &[4.5, 2.25],
            Stroke::Dotted => &[1.1, 1.7],
            Stroke::DashDot => &[5.5, 1.8, 1.1, 1.8],
        };
        Some(Pen { colour: self.colour(), width: if self.guide { 0.9 } else { 1.1 }, dashes })
    }

    /// Eight shapes against seven colours, hollow on every other round, keep many series apart.
    pub fn draw_markers(self, scene: &mut Scene, centres: &[Point], radius: f64) {
        let hollow = self.place.is_some_and(|place| place / PALETTE.len() % 2 == 1);
        for path in self.marker_paths(centres, radius) {
            if hollow {
                scene.fill(path.clone(), WHITE);
                scene.stroke(path, Pen::solid(self.colour(), 0.3 * radius));
            } else {
                scene.fill(path, self.colour());
            }
        }
    }

    pub fn draw_marker_halos(self, scene: &mut Scene, centres: &[Point], radius: f64) {
        for path in self.marker_paths(centres, radius) {
            scene.stroke(path, Pen::solid(WHITE, 1.3));
        }
    }

    /// A few markers to a path, because filling slows sharply with the edges that one path has.
    fn marker_paths(self, centres: &[Point], radius: f64) -> impl Iterator<Item = PathBuilder> {
        let corners = marker_corners(self.place.unwrap_or(0));
        centres.chunks(16).map(move |centres| {
            let mut path = PathBuilder::new();
            for &[x, y] in centres {
                if corners.is_empty() {
                    path.push_circle(x as f32, y as f32, radius as f32);
                } else {
                    let placed = corners.iter().map(|[across, down]| [x + radius * across, y + radius * down]);
                    trace(&mut path, &placed.collect::<Vec<_>>());
                    path.close();
                }
            }
            path
        })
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
