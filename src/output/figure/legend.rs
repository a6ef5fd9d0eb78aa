//! Sets a legend in columns, and finds it a place where it hides nothing.

use super::geometry::{Point, Rect};
use super::marks::Marks;
use super::scene::Scene;
use super::style::{GRID, INK, LEGEND_SIZE, MARKER_RADIUS, Style, WHITE};
use super::text::Text;
use crate::report::plot::Panel;

const MOST_ENTRIES: usize = 40;
const SAMPLE_WIDTH: f64 = 18.0;
/// From the left of an entry to its label.
const INDENT: f64 = SAMPLE_WIDTH + 4.0;
const COLUMN_GAP: f64 = 10.0;
const LINE_HEIGHT: f64 = 11.5;
const PADDING: f64 = 3.0;
/// From the frame of the axes to a legend inside them.
const INSET: f64 = 4.0;

#[derive(Clone, PartialEq)]
pub struct Entry {
    label: String,
    style: Option<Style>,
    band: bool,
}

pub fn entries(panel: &Panel) -> Vec<Entry> {
    let mut entries = Vec::new();
    for series in panel.series.iter().filter(|series| !series.label.is_empty()) {
        let entry = Entry { label: series.label.clone(), style: Some(Style::of(series)), band: series.band.len() > 1 };
        if !entries.contains(&entry) {
            entries.push(entry);
        }
    }
    if entries.len() > MOST_ENTRIES {
        let left_out = entries.drain(MOST_ENTRIES - 1..).count();
        entries.push(Entry { label: format!("and {left_out} more"), style: None, band: false });
    }
    entries
}

struct Item {
    entry: Entry,
    label: Text,
    /// Its top left corner, from the legend's.
    offset: Point,
}

#[derive(Default)]
pub struct Legend {
    items: Vec<Item>,
    pub width: f64,
    pub height: f64,
}

impl Legend {
    fn in_columns(entries: &[Entry], rows: usize, label_width: f64) -> Self {
        let mut legend = Self::default();
        let mut left = PADDING;
        for column in entries.chunks(rows) {
            let (mut top, mut right) = (PADDING, left);
            for entry in column {
                let label = Text::fitted(&entry.label, LEGEND_SIZE, label_width, 3);
                let offset = [left, top];
                top += LINE_HEIGHT.max(label.height() + 1.0);
                right = right.max(left + INDENT + label.width());
                legend.items.push(Item { entry: entry.clone(), label, offset });
            }
            legend.width = right + PADDING;
            legend.height = legend.height.max(top + PADDING);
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
    pub fn inside(entries: &[Entry], area: Rect, marks: &[Marks]) -> Option<(Self, Rect)> {
        const CORNERS: [Point; 4] = [[1.0, 0.0], [0.0, 0.0], [0.0, 1.0], [1.0, 1.0]];
        const EDGES: [Point; 4] = [[1.0, 0.5], [0.0, 0.5], [0.5, 0.0], [0.5, 1.0]];
        let room = area.grown(-INSET);
        [(CORNERS, 1), (CORNERS, 2), (EDGES, 1), (CORNERS, 3)].into_iter().find_map(|(places, columns)| {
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
                .find(|rect| !marks.iter().any(|marks| marks.touches(rect.grown(2.0))))?;
            Some((legend, free))
        })
    }

    pub fn draw_boxed(&self, scene: &mut Scene, rect: Rect) {
        scene.fill_polygon(&rect.corners(), WHITE);
        scene.outline(rect, GRID);
        self.draw(scene, [rect.left, rect.top]);
    }

    pub fn draw(&self, scene: &mut Scene, corner: Point) {
        for Item { entry, label, offset } in &self.items {
            let (left, top) = (corner[0] + offset[0], corner[1] + offset[1]);
            label.draw(scene, [left + INDENT, top + (LINE_HEIGHT - label.height()).max(1.0) / 2.0], INK);
            let Some(style) = entry.style else { continue };
            let sample = Rect::new([left, top + 2.25], SAMPLE_WIDTH, LINE_HEIGHT - 4.5);
            let [_, middle] = sample.centre();
            if entry.band {
                scene.fill_polygon(&sample.corners(), style.band_colour());
            }
            if let Some(pen) = style.pen() {
                scene.stroke_lines([[[sample.left, middle], [sample.right, middle]]], pen);
            }
            if style.markers {
                style.draw_markers(scene, &[sample.centre()], MARKER_RADIUS);
            }
        }
    }
}
