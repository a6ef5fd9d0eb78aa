//! A drawn figure: the shapes that every file format draws, in order.

use super::font::Line;
use super::geometry::{Point, Rect, polygon_area};

pub const POINTS_PER_INCH: f64 = 72.0;

/// Red, green, blue and opacity.
pub type Colour = [u8; 4];

#[derive(Clone, Copy)]
pub struct Pen {
    pub colour: Colour,
    pub width: f64,
    /// Alternate lengths of dash and gap; empty for a solid line.
    pub dashes: &'static [f32],
}

/// A rectangle of coloured cells. Drawn as pixels, they have no seams.
pub struct Mosaic {
    pub area: Rect,
    /// The borders between columns as increasing shares of the width, and those between rows from the top.
    pub borders: [Vec<f64>; 2],
    /// Each cell's place in the palette, row by row from the top.
    pub cells: Vec<u8>,
    pub palette: [[u8; 3]; 256],
}

impl Mosaic {
    /// The size of an image that stands for it in a vector file. Whole pixels to a cell keep equal cells equal, and
    /// many keep edges sharp in a viewer that smooths.
    pub fn embedded_size(&self) -> [usize; 2] {
        self.borders.each_ref().map(|borders| match borders.len() + 1 {
            1 => 1,
            cells => 768_usize.next_multiple_of(cells),
        })
    }

    /// The place in the palette of each pixel of an image of this size, row by row.
    pub fn sample(&self, width: usize, height: usize) -> Vec<u8> {
        let cell_at = |axis: usize, pixel: usize, pixels: usize| {
            self.borders[axis].partition_point(|&border| border < (pixel as f64 + 0.5) / pixels as f64)
        };
        let columns: Vec<usize> = (0..width).map(|x| cell_at(0, x, width)).collect();
        let mut pixels = Vec::with_capacity(width * height);
        for y in 0..height {
            let row = &self.cells[cell_at(1, y, height) * (self.borders[0].len() + 1)..];
            pixels.extend(columns.iter().map(|&column| row[column]));
        }
        pixels
    }
}

pub enum Shape {
    Polygon(Vec<Point>, Colour),
    /// It is closed if it ends where it began.
    Stroke(Vec<Point>, Pen),
    /// A centre and a radius.
    Disc(Point, f64, Colour),
    Text(Line, Colour),
    Mosaic(Box<Mosaic>),
}

impl Shape {
    /// Whether this mark would be hidden, in part, by something drawn over the rectangle.
    pub fn touches(&self, rect: Rect) -> bool {
        match self {
            Self::Polygon(corners, _) => polygon_area(&rect.clip_polygon(corners)) > 1e-3,
            Self::Stroke(points, _) => points.windows(2).any(|ends| rect.clip_segment(ends[0], ends[1]).is_some()),
            Self::Disc(centre, radius, _) => rect.grown(*radius).contains(*centre),
            Self::Text(..) | Self::Mosaic(_) => false,
        }
    }
}

pub struct DisplayList {
    pub width: f64,
    pub height: f64,
    /// Printed points per point of layout: below one when a crowded figure is shrunk to its set size.
    pub zoom: f64,
    pub shapes: Vec<Shape>,
}

impl DisplayList {
    pub fn inches(&self) -> [f64; 2] {
        [self.width, self.height].map(|side| side * self.zoom / POINTS_PER_INCH)
    }
}
