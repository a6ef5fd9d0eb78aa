//! The back end under plotters.
//!
//! plotters' own back ends draw on whole pixels, and have no superscripts or dash patterns. This one
//! takes coordinates in hundredths of a point, and records shapes for the PNG and SVG writers.

use std::cell::RefCell;
use std::convert::Infallible;
use std::rc::Rc;

use plotters::coord::Shift;
use plotters::prelude::{DrawingArea, DrawingAreaErrorKind, IntoDrawingArea};
use plotters_backend::text_anchor::{HPos, VPos};
use plotters_backend::{
    BackendColor, BackendCoord, BackendStyle, BackendTextStyle, DrawingBackend, DrawingErrorKind, FontTransform,
};

use super::display_list::{Colour, Pen, Shape};
use super::font::{Line, line_width, set_glyphs};
use super::geometry::{Point, Rect};
use super::text::{LINE_HEIGHT, Text};

const UNITS_PER_POINT: f64 = 100.0;
/// A font's size in plotters is that of its letters with some leading, and sets a legend's spacing.
pub const SIZE_PER_EM: f64 = 1.15;
/// From the top of text to its first baseline, and from its last to its bottom, in units of the type size.
const ASCENT: f64 = 0.83;
const DESCENT: f64 = 0.25;
/// From the baseline to the middle of a digit.
const DIGIT_MIDDLE: f64 = 0.365;

pub type Area = DrawingArea<Canvas, Shift>;
pub type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<Infallible>>;
pub type Recorded = Result<(), DrawingErrorKind<Infallible>>;

pub fn units(points: f64) -> i32 {
    (points * UNITS_PER_POINT).round() as i32
}

pub fn in_units([x, y]: Point) -> BackendCoord {
    (units(x), units(y))
}

pub fn in_points((x, y): BackendCoord) -> Point {
    [x, y].map(|units| f64::from(units) / UNITS_PER_POINT)
}

/// The part of a page that a rectangle in points covers.
pub fn part(page: &Area, rect: Rect) -> Area {
    page.clone().shrink(in_units([rect.left, rect.top]), in_units([rect.width(), rect.height()]))
}

/// The shapes that `draw` puts on a page of this size, in points.
pub fn record(size: Point, draw: impl FnOnce(&Area) -> Drawn) -> Drawn<Vec<Shape>> {
    let shapes = Rc::new(RefCell::new(Vec::new()));
    draw(&Canvas { size: in_units(size), shapes: shapes.clone() }.into_drawing_area())?;
    Ok(shapes.take())
}

pub struct Canvas {
    size: BackendCoord,
    shapes: Rc<RefCell<Vec<Shape>>>,
}

fn colour(BackendColor { alpha, rgb: (red, green, blue) }: BackendColor) -> Colour {
    [red, green, blue, (255.0 * alpha).round() as u8]
}

impl Canvas {
    pub fn add(&mut self, shape: Shape) -> Recorded {
        self.shapes.borrow_mut().push(shape);
        Ok(())
    }

    pub fn draw_dashed(
        &mut self,
        path: impl IntoIterator<Item = BackendCoord>,
        style: &impl BackendStyle,
        dashes: &'static [f32],
    ) -> Recorded {
        let pen =
            Pen { colour: colour(style.color()), width: f64::from(style.stroke_width()) / UNITS_PER_POINT, dashes };
        if pen.colour[3] == 0 { Ok(()) } else { self.add(Shape::Stroke(visible(path), pen)) }
    }
}

/// In points, less those that lie too close to the one before to be seen. Both ends stay.
fn visible(path: impl IntoIterator<Item = BackendCoord>) -> Vec<Point> {
    let mut points: Vec<Point> = path.into_iter().map(in_points).collect();
    let last = points.last().copied();
    points.dedup_by(|next, kept| (next[0] - kept[0]).abs() + (next[1] - kept[1]).abs() < 0.25);
    if points.last().copied() != last {
        points.extend(last);
    }
    points
}

fn type_size(style: &impl BackendTextStyle) -> f64 {
    style.size() / UNITS_PER_POINT / SIZE_PER_EM
}

impl DrawingBackend for Canvas {
    type ErrorType = Infallible;

    fn get_size(&self) -> (u32, u32) {
        (self.size.0 as u32, self.size.1 as u32)
    }

    fn ensure_prepared(&mut self) -> Recorded {
        Ok(())
    }

    fn present(&mut self) -> Recorded {
        Ok(())
    }

    fn draw_pixel(&mut self, (x, y): BackendCoord, colour: BackendColor) -> Recorded {
        self.draw_rect((x, y), (x + 1, y + 1), &colour, true)
    }

    fn draw_line<S: BackendStyle>(&mut self, from: BackendCoord, to: BackendCoord, style: &S) -> Recorded {
        self.draw_path([from, to], style)
    }

    fn draw_path<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(&mut self, path: I, style: &S) -> Recorded {
        self.draw_dashed(path, style, &[])
    }

    fn draw_rect<S: BackendStyle>(&mut self, from: BackendCoord, to: BackendCoord, style: &S, fill: bool) -> Recorded {
        let outline = [from, (to.0, from.1), to, (from.0, to.1), from];
        if fill { self.fill_polygon(outline, style) } else { self.draw_path(outline, style) }
    }

    fn fill_polygon<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(
        &mut self,
        corners: I,
        style: &S,
    ) -> Recorded {
        if style.color().alpha == 0.0 {
            Ok(())
        } else {
            self.add(Shape::Polygon(visible(corners), colour(style.color())))
        }
    }

    /// Only filled circles are drawn: a hollow marker is one disc on another.
    fn draw_circle<S: BackendStyle>(&mut self, centre: BackendCoord, radius: u32, style: &S, fill: bool) -> Recorded {
        let disc = Shape::Disc(in_points(centre), f64::from(radius) / UNITS_PER_POINT, colour(style.color()));
        if fill { self.add(disc) } else { Ok(()) }
    }

    fn draw_text<S: BackendTextStyle>(&mut self, text: &str, style: &S, anchor: BackendCoord) -> Recorded {
        let (size, [x, y], upwards) =
            (type_size(style), in_points(anchor), matches!(style.transform(), FontTransform::Rotate270));
        let further_lines = LINE_HEIGHT * text.matches('\n').count() as f64;
        let first_baseline = match style.anchor().v_pos {
            VPos::Top => ASCENT,
            VPos::Center => DIGIT_MIDDLE - further_lines / 2.0,
            VPos::Bottom => -DESCENT - further_lines,
        };
        let share_before = match style.anchor().h_pos {
            HPos::Left => 0.0,
            HPos::Center => 0.5,
            HPos::Right => 1.0,
        };
        for (row, glyphs) in text.lines().map(set_glyphs).enumerate() {
            let (along, down) =
                (-size * share_before * line_width(&glyphs), size * (first_baseline + LINE_HEIGHT * row as f64));
            let origin = if upwards { [x + down, y - along] } else { [x + along, y + down] };
            self.add(Shape::Text(Line { glyphs, size, origin, upwards }, colour(style.color())))?;
        }
        Ok(())
    }

    fn estimate_text_size<S: BackendTextStyle>(
        &self,
        text: &str,
        style: &S,
    ) -> Result<(u32, u32), DrawingErrorKind<Infallible>> {
        let text = Text { lines: text.lines().map(String::from).collect(), size: type_size(style) };
        Ok((units(text.width()) as u32, units(text.height()) as u32))
    }
}
