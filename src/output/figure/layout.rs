//! Sizes the page, and places the panels, the legends and the caption on it.

use plotters::style::text_anchor::HPos;

use super::canvas::{Area, Drawn, record};
use super::chart::Plot;
use super::display_list::{DisplayList, POINTS_PER_INCH};
use super::geometry::Rect;
use super::legend::{Entry, Legend};
use super::range::extent;
use super::style::{CAPTION_SIZE, MUTED_INK, write};
use super::text::Text;
use crate::report::plot::{Figure, Panel};

const SIDE_MARGIN: f64 = 6.0;
/// At the top and at the bottom.
const END_MARGIN: f64 = 2.0;
const CAPTION_GAP: f64 = 1.5;
const CAPTION_LINES: usize = 6;
/// A page no wider than one column of a two-column paper has smaller type: 7 points for ticks and legends. With
/// anything smaller, a caption's superscripts would have under 5 points.
const ONE_COLUMN: f64 = 3.6 * POINTS_PER_INCH;
const LEGIBLE_ZOOM: f64 = 0.875;
const COLUMN_GAP: f64 = 12.0;
const ROW_GAP: f64 = 8.0;
/// Axes with a shorter side are too small to read. Panels side by side must be wider, or they are better apart.
const SHORTEST_AXIS: f64 = 64.0;
const NARROWEST_OF_SEVERAL: f64 = 90.0;
const SMALLEST_ZOOM: f64 = 0.01;

/// A figure on its page, and the height that each kind of thing has there.
pub struct Arranged {
    pub display_list: DisplayList,
    pub axes_height: f64,
    /// Of those outside the axes.
    pub legends_height: f64,
    pub caption_height: f64,
    pub is_caption_cut: bool,
    /// False if several panels had to be shrunk further than can be read, or one needed a taller page.
    pub is_legible: bool,
}

/// Lays the figure out on a page with these sides in points, choosing any that is not given.
pub fn arrange(figure: &Figure, caption: &str, width: Option<f64>, mut height: Option<f64>) -> Drawn<Arranged> {
    let blank = [Panel::default()];
    let panels = if figure.panels.is_empty() { &blank[..] } else { &figure.panels };
    let is_squarish = width.zip(height).is_some_and(|(width, height)| width < 1.6 * height);
    let mut grid = Grid::new(figure, panels, caption, if is_squarish { 2 } else { 3 });
    if figure.share_y {
        grid.share_y();
    }
    let width = width.unwrap_or(match grid.columns {
        1 => 374.4,
        2 => 518.4,
        columns if panels.iter().any(|panel| panel.heat_map.is_some()) => 252.0 * columns as f64,
        columns => 216.0 * columns as f64,
    });
    let (mut zoom, mut is_legible) = (if width <= ONE_COLUMN { LEGIBLE_ZOOM } else { 1.0 }, true);
    // Each round that fails shrinks the figure, frees its height or moves a legend out for good, so this ends.
    loop {
        let page = grid.page(width / zoom, height.map(|height| height / zoom));
        let narrowest = if grid.columns > 1 && is_legible { NARROWEST_OF_SEVERAL } else { SHORTEST_AXIS };
        let is_cramped = |(plot, Place { cell, slot, .. }): (&Plot<'_>, &Place)| {
            slot.width() < narrowest || slot.height() < SHORTEST_AXIS.max(plot.least_height(cell.width()))
        };
        let cramped = grid.plots.iter().zip(&page.places).any(is_cramped);
        if cramped && zoom > LEGIBLE_ZOOM {
            zoom = LEGIBLE_ZOOM.max(0.94 * zoom);
        } else if cramped && is_legible {
            is_legible = false;
        } else if cramped && panels.len() > 1 && zoom > SMALLEST_ZOOM {
            zoom *= 0.92;
        } else if cramped
            && height.is_some()
            && page.places[0].slot.height() < SHORTEST_AXIS.max(grid.plots[0].least_height(page.places[0].cell.width()))
        {
            height = None;
        } else if let Some(legends) = grid.inner_legends(&page)? {
            let shapes = record([page.width, page.height], |area| grid.draw(area, &page, &legends))?;
            let rows = || page.places.chunks(grid.columns);
            let strips = rows().map(|row| row.iter().map(|place| place.legend_below.height).fold(0.0, f64::max));
            return Ok(Arranged {
                display_list: DisplayList { width: page.width, height: page.height, zoom, shapes },
                axes_height: rows().map(|row| row[0].slot.height()).sum(),
                legends_height: strips.sum::<f64>() + page.shared.height,
                caption_height: page.caption.tight_height(),
                is_caption_cut: page.caption.lines.last().is_some_and(|line| line.ends_with('…')),
                is_legible: is_legible
                    && grid.plots.iter().zip(&page.places).all(|(plot, place)| plot.has_room_for_numbers(place.slot)),
            });
        }
    }
}

struct Grid<'a> {
    plots: Vec<Plot<'a>>,
    columns: usize,
    /// For each panel, whether its legend goes under it rather than between its axes.
    legend_below: Vec<bool>,
    /// The entries that several panels have, which are drawn once.
    shared: Vec<Entry>,
    caption: &'a str,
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
    width: f64,
    height: f64,
    places: Vec<Place>,
    shared: Legend,
    caption: Text,
}

/// A legend between a panel's axes, if it has one there.
type InnerLegend = Option<(Legend, Rect)>;

impl<'a> Grid<'a> {
    fn new(figure: &Figure, panels: &'a [Panel], caption: &'a str, most_in_one_row: usize) -> Self {
        let mut plots: Vec<Plot> =
            panels.iter().enumerate().map(|(place, panel)| Plot::new(panel, figure.letter(place))).collect();
        let is_among = |entry: &Entry, entries: &[Entry]| entries.iter().any(|other| other.is_like(entry));
        let mut shared: Vec<Entry> = Vec::new();
        for entry in plots.iter().flat_map(|plot| &plot.entries) {
            let is_repeated = plots.iter().filter(|plot| is_among(entry, &plot.entries)).count() > 1;
            if is_repeated && !is_among(entry, &shared) {
                shared.push(entry.clone());
            }
        }
        plots.iter_mut().for_each(|plot| plot.entries.retain(|entry| !is_among(entry, &shared)));
        let columns =
            if plots.len() <= most_in_one_row { plots.len() } else { (plots.len() as f64).sqrt().ceil() as usize };
        Self { legend_below: plots.iter().map(Plot::is_covered).collect(), plots, columns, shared, caption }
    }

    fn share_y(&mut self) {
        let ends = self.plots.iter().flat_map(|plot| plot.ranges).flat_map(|[_, y]| [y.low, y.high]);
        let Some([low, high]) = extent(ends) else { return };
        self.plots.iter_mut().flat_map(|plot| &mut plot.ranges).for_each(|[_, y]| (y.low, y.high) = (low, high));
    }

    fn page(&self, width: f64, height: Option<f64>) -> Page {
        let inner_width = width - 2.0 * SIDE_MARGIN;
        let cell_width = (inner_width + COLUMN_GAP) / self.columns as f64 - COLUMN_GAP;
        let shared = Legend::strip(&self.shared, inner_width);
        let caption = Text::wrapped(self.caption.trim(), CAPTION_SIZE, inner_width, CAPTION_LINES);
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
        let foot = shared.height + caption.tight_height() + if self.caption.is_empty() { 0.0 } else { CAPTION_GAP };
        let taken = 2.0 * END_MARGIN + row_heights.iter().sum::<f64>() + ROW_GAP * (rows - 1.0) + foot;
        let natural_height = (0.575 * cell_width).max((0.7 * cell_width).min(160.0)).max(SHORTEST_AXIS + 1.0);
        let natural_height = self.plots.iter().map(|plot| plot.ample_height(cell_width)).fold(natural_height, f64::max);
        let slot_height = height.map_or(natural_height, |height| ((height - taken) / rows).max(1.0));
        let column_margins: Vec<[f64; 2]> = (0..self.columns)
            .map(|column| self.plots[column..].iter().step_by(self.columns))
            .map(|column| greatest(column.map(|plot| plot.margins_beside(cell_width, slot_height))))
            .collect();

        let place = |(index, legend_below): (usize, Legend)| {
            let (row, column) = (index / self.columns, index % self.columns);
            let ([above, below], [before, _]) = (row_margins[row], column_margins[column]);
            // The right margin is its own, or one colour bar would narrow a whole column.
            let [_, after] = self.plots[index].margins_beside(cell_width, slot_height);
            let left = SIDE_MARGIN + column as f64 * (cell_width + COLUMN_GAP);
            let top = END_MARGIN + row_heights[..row].iter().sum::<f64>() + row as f64 * (slot_height + ROW_GAP);
            let cell = Rect::new([left, top], cell_width, above + slot_height + below);
            let slot = Rect::new([left + before, top + above], (cell_width - before - after).max(1.0), slot_height);
            Place { cell, slot, legend_below }
        };
        let places = strips.into_iter().enumerate().map(place).collect();
        Page { width, height: height.unwrap_or(taken + rows * slot_height), places, shared, caption }
    }

    /// `None` if some legend found no room and was moved below its panel, which changes the page.
    fn inner_legends(&mut self, page: &Page) -> Drawn<Option<Vec<InnerLegend>>> {
        let (mut settled, mut legends) = (true, Vec::new());
        for ((plot, place), below) in self.plots.iter().zip(&page.places).zip(&mut self.legend_below) {
            let (area, mut legend) = (plot.area_in(place.slot), None);
            if !*below && !plot.entries.is_empty() {
                let marks = record([page.width, page.height], |page| plot.draw_series(page, area))?;
                legend = Legend::inside(&plot.entries, area, &marks);
                *below = legend.is_none();
                settled &= legend.is_some();
            }
            legends.push(legend);
        }
        Ok(settled.then_some(legends))
    }

    fn draw(&self, area: &Area, page: &Page, legends: &[InnerLegend]) -> Drawn {
        let mut bottom = 0.0_f64;
        for ((plot, Place { cell, slot, legend_below }), inner) in self.plots.iter().zip(&page.places).zip(legends) {
            plot.draw(area, *cell, *slot)?;
            inner.iter().try_for_each(|(legend, rect)| legend.draw_boxed(area, *rect))?;
            let left =
                (slot.centre()[0] - legend_below.width / 2.0).min(cell.right - legend_below.width).max(cell.left);
            legend_below.draw(area, [left, cell.bottom])?;
            bottom = bottom.max(cell.bottom + legend_below.height);
        }
        page.shared.draw(area, [(page.width - page.shared.width) / 2.0, bottom])?;
        let (top, size) = (page.height - END_MARGIN - page.caption.tight_height() + 1.5, page.caption.size);
        page.caption.lines.iter().enumerate().try_for_each(|(row, line)| {
            let line = Text { lines: vec![line.clone()], size };
            write(area, &line, MUTED_INK, HPos::Left, [SIDE_MARGIN, top + row as f64 * line.tight_height()])
        })
    }
}

fn greatest(pairs: impl Iterator<Item = [f64; 2]>) -> [f64; 2] {
    pairs.fold([0.0; 2], |most, pair| [most[0].max(pair[0]), most[1].max(pair[1])])
}
