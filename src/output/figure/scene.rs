//! A laid-out figure: the shapes that both file formats draw, in order.

use tiny_skia::{Path, PathBuilder};

use super::POINTS_PER_INCH;
use super::geometry::{Point, Rect};

/// Red, green, blue and opacity.
pub type Colour = [u8; 4];

#[derive(Clone, Copy)]
pub struct Pen {
    pub colour: Colour,
    pub width: f64,
    /// Alternate lengths of dash and gap; empty for a solid line.
    pub dashes: &'static [f32],
}

impl Pen {
    pub const fn solid(colour: Colour, width: f64) -> Self {
        Self { colour, width, dashes: &[] }
    }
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
    Fill(Path, Colour),
    Stroke(Path, Pen),
    Mosaic(Box<Mosaic>),
}

pub struct Scene {
    pub width: f64,
    pub height: f64,
    /// Printed points per point of layout: below one when a crowded figure is shrunk to its set size.
    pub zoom: f64,
    pub shapes: Vec<Shape>,
}

impl Scene {
    pub fn inches(&self) -> [f64; 2] {
        [self.width, self.height].map(|side| side * self.zoom / POINTS_PER_INCH)
    }

    pub fn fill(&mut self, path: PathBuilder, colour: Colour) {
        self.shapes.extend(path.finish().map(|path| Shape::Fill(path, colour)));
    }

    pub fn fill_polygon(&mut self, corners: &[Point], colour: Colour) {
        self.fill(polygon(corners), colour);
    }

    pub fn stroke(&mut self, path: PathBuilder, pen: Pen) {
        self.shapes.extend(path.finish().map(|path| Shape::Stroke(path, pen)));
    }

    pub fn stroke_lines<L: AsRef<[Point]>>(&mut self, lines: impl IntoIterator<Item = L>, pen: Pen) {
        let mut path = PathBuilder::new();
        for line in lines {
            trace(&mut path, line.as_ref());
        }
        self.stroke(path, pen);
    }

    pub fn outline(&mut self, rect: Rect, pen: Pen) {
        self.stroke(polygon(&rect.corners()), pen);
    }
}

fn polygon(corners: &[Point]) -> PathBuilder {
    let mut path = PathBuilder::new();
    trace(&mut path, corners);
    path.close();
    path
}

pub fn trace(path: &mut PathBuilder, points: &[Point]) {
    if let [[x, y], rest @ ..] = points {
        path.move_to(*x as f32, *y as f32);
        for &[x, y] in rest {
            path.line_to(x as f32, y as f32);
        }
    }
}
