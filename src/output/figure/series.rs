//! Draws a panel's series: bands, then lines and error bars, then markers.

use plotters::prelude::{ErrorBar, LineSeries, Polygon, WHITE};

use super::canvas::{Drawn, units};
use super::elements::{Element, Kind};
use super::geometry::{Point, Rect};
use super::range::{Range, coordinate};
use super::style::{MARKER_RADIUS, Style, pen};
use super::ticks::Chart;
use crate::report::plot::{Panel, Series};

const CAP_WIDTH: f64 = 4.4;

/// A series in the coordinates of its axes. A point with no place on them is `None`, and breaks the line.
struct Placed<'a> {
    series: &'a Series,
    style: Style,
    points: Vec<Option<Point>>,
    ranges: [Range; 2],
}

/// `width` is that of the axes in points, which sets the markers' size.
pub fn draw_series(chart: &mut Chart<'_>, panel: &Panel, ranges: [Range; 2], width: f64) -> Drawn {
    let place = |&[x, y]: &Point| Some([coordinate(ranges[0].scale, x)?, coordinate(ranges[1].scale, y)?]);
    let placed =
        |series| Placed { series, style: Style::of(series), points: series.points.iter().map(place).collect(), ranges };
    let all: Vec<Placed<'_>> = panel.series.iter().map(placed).collect();
    all.iter().try_for_each(|series| series.draw_intervals(chart, panel.interval_axis()))?;
    // White under the lines keeps them legible on any colour of a heat map.
    for series in all.iter().filter(|_| panel.heat_map.is_some()) {
        let halo = pen(WHITE, series.style.line_width() + 1.3);
        chart.draw_series(series.lines().into_iter().flat_map(|line| LineSeries::new(line, halo)))?;
    }
    for series in &all {
        chart
            .draw_series(series.lines().into_iter().map(|points| Element { points, kind: Kind::Line(series.style) }))?;
    }
    chart.draw_series(all.iter().map(Placed::lone_dashes))?;
    chart.draw_series(all.iter().map(|series| series.markers(width)))?;
    let capped = all.iter().filter(|_| [&panel.x, &panel.y][panel.interval_axis()].ceiling.is_some());
    chart.draw_series(capped.map(|series| series.arrowheads(panel.interval_axis()))).map(drop)
}

impl Placed<'_> {
    fn bounds(&self) -> Rect {
        let [x, y] = self.ranges;
        Rect { left: x.low, right: x.high, top: y.low, bottom: y.high }
    }

    fn lines(&self) -> Vec<Vec<(f64, f64)>> {
        let segments = self.points.windows(2).filter(|_| self.style.dashes().is_some());
        let mut lines: Vec<Vec<(f64, f64)>> = Vec::new();
        for [from, to] in segments.filter_map(|ends| self.bounds().clip_segment(ends[0]?, ends[1]?)) {
            match lines.last_mut() {
                Some(line) if line.last() == Some(&from.into()) => line.push(to.into()),
                _ => lines.push(vec![from.into(), to.into()]),
            }
        }
        lines
    }

    /// A line of one point would be invisible, so it gets a short stretch of its pattern.
    fn lone_dashes(&self) -> Element<(f64, f64)> {
        let is_lone = !self.style.markers && self.points.split(Option::is_none).all(|run| run.len() < 2);
        let shown = self.points.iter().flatten().filter(|&&point| is_lone && self.bounds().contains(point));
        Element { points: shown.map(|&point| point.into()).collect(), kind: Kind::Dashes(self.style) }
    }

    /// On the edge of the axes, for the measured points that lie beyond it.
    fn arrowheads(&self, axis: usize) -> Element<(f64, f64)> {
        let (edge, is_measured) = (self.ranges[axis].high, !self.series.band.is_empty());
        let beyond = self.points.iter().flatten().filter(|point| is_measured && point[axis] > edge);
        let points = beyond.map(|&[x, y]| if axis == 0 { (edge, y) } else { (x, edge) }).collect();
        Element { points, kind: Kind::Arrowheads(self.style, axis) }
    }

    fn markers(&self, width: f64) -> Element<(f64, f64)> {
        let shown = self.points.iter().flatten().filter(|&&point| self.style.markers && self.bounds().contains(point));
        let points: Vec<(f64, f64)> = shown.map(|&point| point.into()).collect();
        let radius = (0.5 * (width / points.len().max(1) as f64).sqrt()).clamp(1.15, MARKER_RADIUS);
        Element { points, kind: Kind::Markers(self.style, radius) }
    }

    /// A band along neighbouring points, and an error bar on a lone one. `axis` is the one that they extend along.
    fn draw_intervals(&self, chart: &mut Chart<'_>, axis: usize) -> Drawn {
        let range = self.ranges[axis];
        let ends = |(point, interval): (&Option<Point>, &[f64; 2])| {
            let [low, high] = interval.map(|end| {
                let mut point = point.filter(|point| self.series.guide || point[axis] <= range.high)?;
                // An end with no place on the axis goes to its edge.
                point[axis] = coordinate(range.scale, end).unwrap_or(if end > 0.0 { range.high } else { range.low });
                (!end.is_nan()).then_some(point)
            });
            Some([low?, high?])
        };
        let intervals: Vec<Option<[Point; 2]>> = self.points.iter().zip(&self.series.band).map(ends).collect();
        let (bar, cap) = (pen(self.style.colour(), 0.8), units(CAP_WIDTH) as u32);
        for run in intervals.split(Option::is_none) {
            match *run {
                [] => continue,
                [Some([[x, low], [_, high]])] if axis == 1 => {
                    chart.draw_series([ErrorBar::new_vertical(x, low, low, high, bar, cap)])?
                }
                [Some([[low, y], [high, _]])] => {
                    chart.draw_series([ErrorBar::new_horizontal(y, low, low, high, bar, cap)])?
                }
                _ => {
                    let edge = |end: usize| run.iter().flatten().map(move |interval| interval[end]);
                    let outline = self.bounds().clip_polygon(&edge(0).chain(edge(1).rev()).collect::<Vec<_>>());
                    chart.draw_series([Polygon::new(
                        outline.into_iter().map(Into::into).collect::<Vec<_>>(),
                        self.style.band(),
                    )])?
                }
            };
        }
        Ok(())
    }
}
