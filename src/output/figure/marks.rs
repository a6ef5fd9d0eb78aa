//! A series as lines, markers, bands and error bars on the page, clipped to its axes.

use super::geometry::{Point, Rect, join_lines, polygon_area, thin};
use super::range::Frame;
use super::scene::{Pen, Scene};
use super::style::{MARKER_RADIUS, Style, WHITE};
use crate::report::plot::Series;

const CAP_HALF_WIDTH: f64 = 2.2;

pub struct Marks {
    style: Style,
    lines: Vec<Vec<Point>>,
    markers: Vec<Point>,
    radius: f64,
    bands: Vec<Vec<Point>>,
    error_bars: Vec<[Point; 2]>,
}

impl Marks {
    pub fn new(series: &Series, frame: &Frame) -> Self {
        let style = Style::of(series);
        let placed: Vec<Option<Point>> = series.points.iter().map(|&point| frame.place(point)).collect();
        let runs = || placed.split(Option::is_none);
        let lines = if style.pen().is_some() { clipped_lines(&placed, frame.area) } else { Vec::new() };
        // A line of one point would be invisible, so it gets a marker.
        let marked = style.markers || (style.pen().is_some() && !series.guide && runs().all(|run| run.len() < 2));
        let mut markers: Vec<Point> = placed
            .iter()
            .flatten()
            .copied()
            .filter(|&point| marked && frame.area.grown(0.01).contains(point))
            .collect();
        let radius = (0.5 * (frame.area.width() / markers.len().max(1) as f64).sqrt()).clamp(1.15, MARKER_RADIUS);
        thin(&mut markers);
        let mut marks = Self { style, lines, markers, radius, bands: Vec::new(), error_bars: Vec::new() };
        marks.add_intervals(&placed, &series.band, frame);
        marks
    }

    fn add_intervals(&mut self, placed: &[Option<Point>], band: &[[f64; 2]], frame: &Frame) {
        let ends = |(point, &[low, high]): (&Option<Point>, &[f64; 2])| {
            let [x, _] = (*point)?;
            Some([[x, frame.place_end(low)?], [x, frame.place_end(high)?]])
        };
        let intervals: Vec<Option<[Point; 2]>> = placed.iter().zip(band).map(ends).collect();
        for run in intervals.split(Option::is_none) {
            if let &[Some([low, high])] = run {
                let caps = [low, high]
                    .into_iter()
                    .filter(|&end| frame.area.grown(-0.01).contains(end))
                    .map(|[x, y]| [[x - CAP_HALF_WIDTH, y], [x + CAP_HALF_WIDTH, y]]);
                self.error_bars.extend(frame.area.clip_segment(low, high).into_iter().chain(caps));
            } else if !run.is_empty() {
                let edge = |end: usize| run.iter().flatten().map(move |interval| interval[end]);
                let mut outline = frame.area.clip_polygon(&edge(0).chain(edge(1).rev()).collect::<Vec<_>>());
                thin(&mut outline);
                self.bands.push(outline);
            }
        }
    }

    pub fn touches(&self, rect: Rect) -> bool {
        let crosses = |line: &[Point]| line.windows(2).any(|ends| rect.clip_segment(ends[0], ends[1]).is_some());
        self.markers.iter().any(|&marker| rect.grown(1.5 * self.radius).contains(marker))
            || self.lines.iter().any(|line| crosses(line))
            || self.error_bars.iter().any(|bar| crosses(bar))
            || self.bands.iter().any(|band| polygon_area(&rect.clip_polygon(band)) > 1e-3)
    }

    pub fn draw_bands(&self, scene: &mut Scene) {
        for band in &self.bands {
            scene.fill_polygon(band, self.style.band_colour());
        }
    }

    /// White under the lines and markers, which keeps them legible on any colour of a heat map.
    pub fn draw_halo(&self, scene: &mut Scene) {
        if let Some(pen) = self.style.pen() {
            scene.stroke_lines(&self.lines, Pen::solid(WHITE, pen.width + 1.3));
        }
        self.style.draw_marker_halos(scene, &self.markers, self.radius);
    }

    pub fn draw_lines(&self, scene: &mut Scene) {
        if let Some(pen) = self.style.pen() {
            scene.stroke_lines(&self.lines, pen);
        }
        scene.stroke_lines(&self.error_bars, Pen::solid(self.style.colour(), 0.8));
    }

    pub fn draw_markers(&self, scene: &mut Scene) {
        self.style.draw_markers(scene, &self.markers, self.radius);
    }
}

fn clipped_lines(placed: &[Option<Point>], area: Rect) -> Vec<Vec<Point>> {
    let mut pieces: Vec<Vec<Point>> = Vec::new();
    for [from, to] in placed.windows(2).filter_map(|ends| area.clip_segment(ends[0]?, ends[1]?)) {
        match pieces.last_mut() {
            Some(piece) if piece.last() == Some(&from) => piece.push(to),
            _ => pieces.push(vec![from, to]),
        }
    }
    let mut lines = join_lines(pieces);
    lines.iter_mut().for_each(thin);
    lines
}
