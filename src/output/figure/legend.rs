//! Sets plotters' legends in columns, and finds them a place where they hide nothing.

use plotters::prelude::{ChartBuilder, Color, Rectangle, SeriesLabelPosition, WHITE};

use super::canvas::{Area, Drawn, SIZE_PER_EM, in_units, units};
use super::display_list::Shape;
use super::elements::{Element, Kind, SAMPLE_SIZE};
use super::geometry::{Point, Rect};
use super::style::{GRID, INK, LEGEND_SIZE, Style, font, pen};
use super::text::Text;
use crate::report::plot::Panel;

const MAX_ENTRIES: usize = 40;
/// From the left of an entry to its label.
const INDENT: f64 = SAMPLE_SIZE[0] + 4.0;
const COLUMN_GAP: f64 = 8.0;
/// As plotters spaces a legend's lines.
const LINE_HEIGHT: f64 = 1.25 * SIZE_PER_EM * LEGEND_SIZE;
const PADDING: f64 = 3.0;
/// From the frame of the axes to a legend inside them.
const INSET: f64 = 4.0;

#[derive(Clone, PartialEq)]
pub struct Entry {
    label: String,
    style: Option<Style>,
    band: bool,
}

impl Entry {
    pub fn is_like(&self, other: &Self) -> bool {
        self.label == other.label && self.style.zip(other.style).is_none_or(|(own, other)| own.is_like(other))
    }
}

pub fn entries(panel: &Panel) -> Vec<Entry> {
    let mut entries = Vec::new();
    for series in panel.series.iter().filter(|series| !series.label.is_empty()) {
        let entry = Entry { label: series.label.clone(), style: Some(Style::of(series)), band: series.band.len() > 1 };
        if !entries.contains(&entry) {
            entries.push(entry);
        }
    }
    if entries.len() > MAX_ENTRIES {
        let left_out = entries.drain(MAX_ENTRIES - 1..).count();
        entries.push(Entry { label: format!("and {left_out} more"), style: None, band: false });
    }
    entries
}

#[derive(Default)]
pub struct Legend {
    /// Each column's distance from the left, and its lines. A wrapped label's later lines have no sample.
    columns: Vec<(f64, Vec<Entry>)>,
    pub width: f64,
    pub height: f64,
}

impl Legend {
    fn in_columns(entries: &[Entry], rows: usize, label_width: f64) -> Self {
        let (mut legend, mut left) = (Self::default(), PADDING);
        for column in entries.chunks(rows) {
            let labels: Vec<Text> =
                column.iter().map(|entry| Text::wrapped(&entry.label, LEGEND_SIZE, label_width, 6)).collect();
            let right = left + INDENT + labels.iter().map(Text::width).fold(0.0, f64::max);
            let lines = column.iter().zip(labels).flat_map(|(entry, label)| {
                label.lines.into_iter().enumerate().map(|(row, label)| Entry {
                    label,
                    style: entry.style.filter(|_| row == 0),
                    ..*entry
                })
            });
            let lines: Vec<Entry> = lines.collect();
            legend.width = right + PADDING;
            legend.height = legend.height.max(LINE_HEIGHT * lines.len() as f64 + 2.0 * PADDING);
            legend.columns.push((left, lines));
            left = right + COLUMN_GAP;
        }
        legend
    }

    /// In as few rows as the width allows.
    pub fn strip(entries: &[Entry], width: f64) -> Self {
        let label_width = width - INDENT - 2.0 * PADDING;
        (1..entries.len())
            .map(|rows| Self::in_columns(entries, rows, label_width))
            .find(|legend| legend.width <= width)
            .unwrap_or_else(|| Self::in_columns(entries, entries.len().max(1), label_width))
    }

    /// In a corner of the axes, or else against an edge, clear of all the marks.
    pub fn inside(entries: &[Entry], area: Rect, marks: &[Shape]) -> Option<(Self, Rect)> {
        const CORNERS: [Point; 4] = [[1.0, 0.0], [0.0, 0.0], [0.0, 1.0], [1.0, 1.0]];
        const EDGES: [Point; 4] = [[1.0, 0.5], [0.0, 0.5], [0.5, 0.0], [0.5, 1.0]];
        const BETWEEN: [Point; 4] = [[0.75, 0.0], [0.25, 0.0], [0.25, 1.0], [0.75, 1.0]];
        let room = area.grown(-INSET);
        [(CORNERS, 1), (CORNERS, 2), (EDGES, 1), (CORNERS, 3), (EDGES, 2), (BETWEEN, 1)].into_iter().find_map(
            |(places, columns)| {
                let legend = Self::in_columns(entries, entries.len().div_ceil(columns).max(1), f64::INFINITY);
                let spare = [room.width() - legend.width, room.height() - legend.height];
                if spare[0] < 0.0 || spare[1] < 0.0 {
                    return None;
                }
                let free = places
                    .into_iter()
                    .map(|[x, y]| {
                        Rect::new([room.left + x * spare[0], room.top + y * spare[1]], legend.width, legend.height)
                    })
                    .find(|rect| !marks.iter().any(|mark| mark.touches(rect.grown(2.0))))?;
                Some((legend, free))
            },
        )
    }

    /// plotters would size the box without the font, so it is drawn here.
    pub fn draw_boxed(&self, page: &Area, rect: Rect) -> Drawn {
        let corners = [[rect.left, rect.top], [rect.right, rect.bottom]].map(in_units);
        page.draw(&Rectangle::new(corners, WHITE.filled()))?;
        page.draw(&Rectangle::new(corners, pen(GRID, 0.5)))?;
        self.draw(page, [rect.left, rect.top])
    }

    pub fn draw(&self, page: &Area, [left, top]: Point) -> Drawn {
        for (offset, lines) in &self.columns {
            let mut chart = ChartBuilder::on(page).build_cartesian_2d(0..1, 0..1)?;
            for &Entry { ref label, style, band } in lines {
                let line = chart.draw_series::<_, Element<(i32, i32)>, Element<(i32, i32)>, _>([])?.label(label);
                if let Some(style) = style {
                    line.legend(move |at| Element { points: vec![at], kind: Kind::Sample(style, band) });
                }
            }
            let (x, y) = in_units([left + offset, top + PADDING + (LINE_HEIGHT - LEGEND_SIZE) / 2.0]);
            chart
                .configure_series_labels()
                .position(SeriesLabelPosition::Coordinate(x, y))
                .margin(0)
                .legend_area_size(units(INDENT))
                .label_font(font(LEGEND_SIZE, INK))
                .draw()?;
        }
        Ok(())
    }
}
