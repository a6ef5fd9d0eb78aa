//! The few elements that plotters lacks. It places their points, as it does those of its own.

use plotters::element::{Drawable, PointCollection};
use plotters::prelude::{Color, RGBColor, WHITE};
use plotters_backend::{BackendCoord, DrawingBackend};

use super::canvas::{Canvas, Recorded, in_points, in_units, units};
use super::display_list::{Mosaic, Shape};
use super::geometry::Rect;
use super::style::{MARKER_RADIUS, Style, pen};

/// The length of the line in a legend's sample, and the height of its band.
pub const SAMPLE_SIZE: [f64; 2] = [16.0, 7.0];
const ARROWHEAD_SIZE: f64 = 4.0;

pub struct Element<Coord> {
    pub points: Vec<Coord>,
    pub kind: Kind,
}

pub enum Kind {
    /// A line through the points, in a series' pattern of dashes.
    Line(Style),
    /// A marker of this radius on each point.
    Markers(Style, f64),
    /// A short level stretch of a series' line on each point.
    Dashes(Style),
    /// Their tips are on the points, and they point along this axis. Those that would overlap are left out.
    Arrowheads(Style, usize),
    /// What a legend shows of a series, to the right of one point. The flag adds its band.
    Sample(Style, bool),
    /// Coloured cells, row by row. The points are on the edges of the columns, and then of the rows.
    Cells { columns: usize, shades: Vec<u8>, palette: Box<[[u8; 3]; 256]> },
}

impl<'a, Coord> PointCollection<'a, Coord> for &'a Element<Coord> {
    type Point = &'a Coord;
    type IntoIter = &'a [Coord];

    fn point_iter(self) -> &'a [Coord] {
        &self.points
    }
}

impl<Coord> Drawable<Canvas> for Element<Coord> {
    fn draw<I: Iterator<Item = BackendCoord>>(&self, mut points: I, canvas: &mut Canvas, _: (u32, u32)) -> Recorded {
        match self.kind {
            Kind::Line(style) => line(canvas, points, style),
            Kind::Markers(style, radius) => {
                let mut centres: Vec<BackendCoord> = points.collect();
                centres.dedup_by_key(|(x, y)| (*x / 20, *y / 20));
                centres.into_iter().try_for_each(|centre| marker(canvas, centre, style, radius))
            }
            Kind::Dashes(style) => {
                let half = units(SAMPLE_SIZE[0] / 2.0);
                points.try_for_each(|(x, y)| line(canvas, [(x - half, y), (x + half, y)], style))
            }
            Kind::Arrowheads(style, axis) => {
                let (mut tips, size): (Vec<BackendCoord>, _) = (points.collect(), units(ARROWHEAD_SIZE));
                tips.dedup_by(|next, last| (next.0 - last.0).abs() + (next.1 - last.1).abs() < 3 * size);
                tips.into_iter().try_for_each(|(x, y)| {
                    let at = |back: i32, side: i32| if axis == 0 { (x - back, y + side) } else { (x + side, y + back) };
                    canvas.draw_line(at(2 * size, 0), at(size, 0), &pen(style.colour(), style.line_width()))?;
                    canvas.fill_polygon([(x, y), at(size, size / 2), at(size, -size / 2)], &style.colour().filled())
                })
            }
            Kind::Sample(style, band) => points.try_for_each(|left| sample(canvas, left, style, band)),
            Kind::Cells { columns, ref shades, ref palette } => {
                let edges: Vec<_> = points.map(in_points).collect();
                let (xs, ys) = edges.split_at(columns + 1);
                cells(
                    canvas,
                    [xs.iter().map(|edge| edge[0]).collect(), ys.iter().map(|edge| edge[1]).collect()],
                    shades,
                    palette,
                )
            }
        }
    }
}

fn line(canvas: &mut Canvas, path: impl IntoIterator<Item = BackendCoord>, style: Style) -> Recorded {
    style.dashes().map_or(Ok(()), |dashes| canvas.draw_dashed(path, &pen(style.colour(), style.line_width()), dashes))
}

fn marker(canvas: &mut Canvas, (x, y): BackendCoord, style: Style, radius: f64) -> Recorded {
    let (corners, hollow) = style.marker();
    let mut fill = |radius: f64, colour: RGBColor| match corners.is_empty() {
        true => canvas.draw_circle((x, y), units(radius) as u32, &colour.filled(), true),
        false => {
            let placed = corners.iter().map(|[across, down]| (x + units(radius * across), y + units(radius * down)));
            canvas.fill_polygon(placed, &colour.filled())
        }
    };
    if hollow {
        fill(1.15 * radius, style.colour()).and_then(|()| fill(0.75 * radius, WHITE))
    } else {
        fill(radius, style.colour())
    }
}

fn sample(canvas: &mut Canvas, (left, middle): BackendCoord, style: Style, band: bool) -> Recorded {
    let (width, height) = in_units(SAMPLE_SIZE);
    if band {
        canvas.draw_rect((left, middle - height / 2), (left + width, middle + height / 2), &style.band(), true)?;
    }
    line(canvas, [(left, middle), (left + width, middle)], style)?;
    if style.markers { marker(canvas, (left + width / 2, middle), style, MARKER_RADIUS) } else { Ok(()) }
}

/// As one image, since a rectangle for each cell would leave seams and make a vast SVG.
fn cells(canvas: &mut Canvas, [xs, mut ys]: [Vec<f64>; 2], shades: &[u8], palette: &[[u8; 3]; 256]) -> Recorded {
    let mut rows: Vec<&[u8]> = shades.chunks(xs.len() - 1).collect();
    if ys[0] > ys[ys.len() - 1] {
        ys.reverse();
        rows.reverse();
    }
    let area = Rect { left: xs[0], top: ys[0], right: xs[xs.len() - 1], bottom: ys[ys.len() - 1] };
    if area.width() <= 0.0 || area.height() <= 0.0 {
        return Ok(());
    }
    let borders = [xs, ys].map(|edges| {
        let last = edges.len() - 1;
        edges[1..last].iter().map(|edge| (edge - edges[0]) / (edges[last] - edges[0])).collect()
    });
    canvas.add(Shape::Mosaic(Box::new(Mosaic { area, borders, cells: rows.concat(), palette: *palette })))
}
