//! Sizes the page, and places the panels, the legends and the footnote on it.

use super::geometry::Rect;
use super::legend::{Entry, Legend};
use super::marks::Marks;
use super::panel::Plot;
use super::scene::Scene;
use super::style::{FOOTNOTE_SIZE, MUTED_INK};
use super::text::Text;
use crate::report::plot::{Figure, Panel};

const PAGE_MARGIN: f64 = 6.0;
const COLUMN_GAP: f64 = 12.0;
const ROW_GAP: f64 = 8.0;
/// Axes with a shorter side are too small to read, and the whole figure is shrunk instead.
const SHORTEST_AXIS: f64 = 64.0;
const SMALLEST_ZOOM: f64 = 0.01;

/// Lays the figure out on a page with these sides in points, choosing any that is not given.
pub fn arrange(figure: &Figure, width: Option<f64>, height: Option<f64>) -> Scene {
    let blank = [Panel::default()];
    let panels = if figure.panels.is_empty() { &blank[..] } else { &figure.panels };
    let mut grid = Grid::new(panels, &figure.footnote);
    let width = width.unwrap_or(match grid.columns {
        1 => 374.4,
        2 => 518.4,
        columns if panels.iter().any(|panel| panel.heat_map.is_some()) => 252.0 * columns as f64,
        columns => 216.0 * columns as f64,
    });
    let mut zoom = 1.0;
    // Each round that fails either shrinks the figure or moves a legend out for good, so this ends.
    loop {
        let page = grid.page(width / zoom, height.map(|height| height / zoom));
        let cramped = page.places.iter().any(|place| place.slot.width().min(place.slot.height()) < SHORTEST_AXIS);
        if cramped && zoom > SMALLEST_ZOOM {
            zoom *= 0.92;
        } else if let Some(contents) = grid.contents(&page) {
            let mut scene = Scene { width: width / zoom, height: page.height, zoom, shapes: Vec::new() };
            grid.draw(&mut scene, &page, &contents);
            return scene;
        }
    }
}

struct Grid<'a> {
    plots: Vec<Plot<'a>>,
    columns: usize,
    /// For each panel, whether its legend goes under it rather than between its axes.
    legend_below: Vec<bool>,
    /// The legend that the panels have in common, which is drawn once.
    shared: Vec<Entry>,
    footnote: &'a str,
}

/// Where a panel goes.
struct Place {
    /// The axes with their labels.
    cell: Rect,
    /// The room for the axes.
    slot: Rect,
    legend_below: Legend,
}

struct Page {
    height: f64,
    places: Vec<Place>,
    shared: Legend,
    footnote: Text,
}

/// What lies between a panel's axes.
struct Contents {
    marks: Vec<Marks>,
    legend: Option<(Legend, Rect)>,
}

impl<'a> Grid<'a> {
    fn new(panels: &'a [Panel], footnote: &'a str) -> Self {
        let letter = |index: usize| match ('a'..='z').nth(index) {
            _ if panels.len() == 1 => String::new(),
            Some(letter) => format!("({letter})"),
            None => format!("({})", index + 1),
        };
        let mut plots: Vec<Plot> =
            panels.iter().enumerate().map(|(index, panel)| Plot::new(panel, letter(index))).collect();
        let mut shared = Vec::new();
        if plots.len() > 1 && plots.iter().all(|plot| plot.entries == plots[0].entries) {
            plots.iter_mut().for_each(|plot| shared = std::mem::take(&mut plot.entries));
        }
        let columns = if plots.len() <= 3 { plots.len() } else { (plots.len() as f64).sqrt().ceil() as usize };
        Self { legend_below: plots.iter().map(Plot::is_covered).collect(), plots, columns, shared, footnote }
    }

    fn page(&self, width: f64, height: Option<f64>) -> Page {
        let inner_width = width - 2.0 * PAGE_MARGIN;
        let cell_width = (inner_width + COLUMN_GAP) / self.columns as f64 - COLUMN_GAP;
        let shared = Legend::strip(&self.shared, inner_width);
        let footnote = Text::fitted(self.footnote, FOOTNOTE_SIZE, inner_width, 4);
        let strips: Vec<Legend> = (self.plots.iter().zip(&self.legend_below))
            .map(|(plot, &below)| if below { Legend::strip(&plot.entries, cell_width) } else { Legend::default() })
            .collect();

        // Panels in one row share their margins, as do those in one column, so that the axes line up.
        let row_margins: Vec<[f64; 2]> = (self.plots.chunks(self.columns))
            .map(|row| greatest(row.iter().map(|plot| plot.margins_above_and_below(cell_width))))
            .collect();
        let row_heights: Vec<f64> = (strips.chunks(self.columns).zip(&row_margins))
            .map(|(row, [above, below])| above + below + row.iter().map(|strip| strip.height).fold(0.0, f64::max))
            .collect();
        let rows = row_heights.len() as f64;
        let foot = shared.height + footnote.height() + if self.footnote.is_empty() { 0.0 } else { 4.0 };
        let taken = 2.0 * PAGE_MARGIN + row_heights.iter().sum::<f64>() + ROW_GAP * (rows - 1.0) + foot;
        let natural_height = (0.575 * cell_width).max((0.7 * cell_width).min(160.0)).max(SHORTEST_AXIS + 1.0);
        let slot_height = height.map_or(natural_height, |height| ((height - taken) / rows).max(1.0));
        let column_margins: Vec<[f64; 2]> = (0..self.columns)
            .map(|column| self.plots[column..].iter().step_by(self.columns))
            .map(|column| greatest(column.map(|plot| plot.margins_beside(slot_height))))
            .collect();

        let place = |(index, legend_below): (usize, Legend)| {
            let (row, column) = (index / self.columns, index % self.columns);
            let ([above, below], [before, _]) = (row_margins[row], column_margins[column]);
            // The right margin is its own, or one colour bar would narrow a whole column.
            let [_, after] = self.plots[index].margins_beside(slot_height);
            let left = PAGE_MARGIN + column as f64 * (cell_width + COLUMN_GAP);
            let top = PAGE_MARGIN + row_heights[..row].iter().sum::<f64>() + row as f64 * (slot_height + ROW_GAP);
            let cell = Rect::new([left, top], cell_width, above + slot_height + below);
            let slot = Rect::new([left + before, top + above], (cell_width - before - after).max(1.0), slot_height);
            Place { cell, slot, legend_below }
        };
        let places = strips.into_iter().enumerate().map(place).collect();
        Page { height: height.unwrap_or(taken + rows * slot_height), places, shared, footnote }
    }

    /// `None` if some legend found no room and was moved below its panel, which changes the page.
    fn contents(&mut self, page: &Page) -> Option<Vec<Contents>> {
        let mut settled = true;
        let mut contents = Vec::new();
        for ((plot, place), below) in self.plots.iter().zip(&page.places).zip(&mut self.legend_below) {
            let area = plot.area_in(place.slot);
            let marks = plot.marks(area);
            let mut legend = None;
            if !*below && !plot.entries.is_empty() {
                legend = Legend::inside(&plot.entries, area, &marks);
                *below = legend.is_none();
                settled &= legend.is_some();
            }
            contents.push(Contents { marks, legend });
        }
        settled.then_some(contents)
    }

    fn draw(&self, scene: &mut Scene, page: &Page, contents: &[Contents]) {
        let mut bottom = 0.0_f64;
        for ((plot, Place { cell, slot, legend_below }), contents) in self.plots.iter().zip(&page.places).zip(contents)
        {
            plot.draw(scene, *cell, *slot, &contents.marks);
            if let Some((legend, rect)) = &contents.legend {
                legend.draw_boxed(scene, *rect);
            }
            let left =
                (slot.centre()[0] - legend_below.width / 2.0).min(cell.right - legend_below.width).max(cell.left);
            legend_below.draw(scene, [left, cell.bottom]);
            bottom = bottom.max(cell.bottom + legend_below.height);
        }
        page.shared.draw(scene, [(scene.width - page.shared.width) / 2.0, bottom]);
        page.footnote.draw(scene, [PAGE_MARGIN, page.height - PAGE_MARGIN - page.footnote.height()], MUTED_INK);
    }
}

fn greatest(pairs: impl Iterator<Item = [f64; 2]>) -> [f64; 2] {
    pairs.fold([0.0; 2], |most, pair| [most[0].max(pair[0]), most[1].max(pair[1])])
}
