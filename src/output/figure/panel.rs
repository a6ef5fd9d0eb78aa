//! One panel: the margins that its labels need, and the drawing of its axes and contents.

use super::geometry::Rect;
use super::heat::{Heat, draw_ramp};
use super::legend::{Entry, entries};
use super::marks::Marks;
use super::range::{Frame, Range, panel_ranges};
use super::scene::{Pen, Scene};
use super::style::{FRAME, GRID, INK, LABEL_SIZE, MUTED_INK, TICK_SIZE, TITLE_SIZE};
use super::text::Text;
use super::ticks::{Direction, Ticks};
use crate::report::plot::{Panel, Scale};

const TICK_LENGTH: f64 = 3.0;
const MINOR_TICK_LENGTH: f64 = 1.7;
/// From an axis to its tick labels.
const TICK_ROOM: f64 = TICK_LENGTH + 2.0;
/// From an x axis to its label.
const X_LABEL_DROP: f64 = 17.0;
const LABEL_GAP: f64 = 4.0;
const BAR_GAP: f64 = 8.0;
const BAR_WIDTH: f64 = 9.0;
const LETTER_WIDTH: f64 = 20.0;

/// A panel with all that does not depend on its size worked out.
pub struct Plot<'a> {
    panel: &'a Panel,
    /// "(a)", or empty for a figure's only panel.
    letter: String,
    ranges: Option<[Range; 2]>,
    heat: Option<Heat>,
    pub entries: Vec<Entry>,
}

impl<'a> Plot<'a> {
    pub fn new(panel: &'a Panel, letter: String) -> Self {
        let heat = panel.heat_map.as_ref().and_then(|map| Heat::new(map, [panel.x.scale, panel.y.scale]));
        let ranges = panel_ranges(panel, heat.as_ref().map(Heat::extents));
        Self { panel, letter, ranges, heat, entries: entries(panel) }
    }

    /// Whether there is no point in looking for room for the legend between the axes.
    pub fn is_covered(&self) -> bool {
        self.heat.is_some() || self.ranges.is_none() || !self.panel.y.names.is_empty()
    }

    fn letter_width(&self) -> f64 {
        if self.letter.is_empty() { 0.0 } else { LETTER_WIDTH }
    }

    fn title(&self, cell_width: f64) -> Text {
        Text::fitted(&self.panel.title, TITLE_SIZE, cell_width - self.letter_width(), 3)
    }

    fn x_label(&self, cell_width: f64) -> Text {
        Text::fitted(&self.panel.x.label, LABEL_SIZE, cell_width, 2)
    }

    fn y_label(&self, height: f64) -> Text {
        Text::fitted(&self.panel.y.label, LABEL_SIZE, height + 8.0, 2)
    }

    fn bar_label(&self, height: f64) -> Text {
        Text::fitted(self.panel.heat_map.as_ref().map_or("", |map| &map.label), LABEL_SIZE, height + 8.0, 2)
    }

    fn y_ticks(&self, height: f64) -> Ticks {
        if !self.panel.y.names.is_empty() {
            return Ticks {
                labelled: (0..).map(f64::from).zip(self.panel.y.names.clone()).collect(),
                minor: Vec::new(),
            };
        }
        self.ranges.map(|[_, y]| Ticks::choose(y, height, Direction::Up)).unwrap_or_default()
    }

    /// The room needed above and below the axes.
    pub fn margins_above_and_below(&self, cell_width: f64) -> [f64; 2] {
        let heading = self.title(cell_width).height().max(Text::line(&self.letter, TITLE_SIZE).height());
        [heading + 5.0, X_LABEL_DROP + self.x_label(cell_width).height()]
    }

    /// The room needed to the left and right of axes of this height.
    pub fn margins_beside(&self, height: f64) -> [f64; 2] {
        let left = self.y_label(height).height() + LABEL_GAP + self.y_ticks(height).widest_label() + TICK_ROOM;
        let right = self.heat.as_ref().map_or(6.0, |heat| {
            let ticks = Ticks::choose(heat.range, height, Direction::Up);
            BAR_GAP + BAR_WIDTH + TICK_ROOM + ticks.widest_label() + LABEL_GAP + self.bar_label(height).height()
        });
        [left, right]
    }

    /// The axes fill their slot, except that a matrix keeps its cells square unless it would be a sliver.
    pub fn area_in(&self, slot: Rect) -> Rect {
        let is_matrix =
            |ranges: &[Range; 2]| self.heat.is_some() && ranges.iter().all(|range| range.scale == Scale::Index);
        let Some([x, y]) = self.ranges.filter(is_matrix) else { return slot };
        let aspect = (x.high - x.low) / (y.high - y.low);
        if !(0.2..=5.0).contains(&aspect) {
            return slot;
        }
        let width = slot.width().min(slot.height() * aspect);
        Rect::new([slot.centre()[0] - width / 2.0, slot.top], width, width / aspect)
    }

    pub fn marks(&self, area: Rect) -> Vec<Marks> {
        let Some([x, y]) = self.ranges else { return Vec::new() };
        self.panel.series.iter().map(|series| Marks::new(series, &Frame { area, x, y })).collect()
    }

    /// Draws all but the legend. `slot` is the cell less its margins.
    pub fn draw(&self, scene: &mut Scene, cell: Rect, slot: Rect, marks: &[Marks]) {
        let area = self.area_in(slot);
        // The margins were measured for the slot, so the ticks are chosen for it wherever they fit.
        let tick_height = if area.height() < 0.6 * slot.height() { area.height() } else { slot.height() };
        let mut y_label_right = area.left - LABEL_GAP;
        if let Some([x, y]) = self.ranges {
            let frame = Frame { area, x, y };
            let (x_ticks, y_ticks) = (Ticks::choose(x, area.width(), Direction::Across), self.y_ticks(tick_height));
            y_label_right -= TICK_ROOM + y_ticks.widest_label();
            match &self.heat {
                Some(heat) => {
                    heat.draw(scene, &frame);
                    let ticks = Ticks::choose(heat.range, tick_height, Direction::Up);
                    draw_bar(scene, &frame, heat.range, &ticks, &self.bar_label(slot.height()));
                }
                None => draw_grid(scene, &frame, &x_ticks, &y_ticks),
            }
            marks.iter().for_each(|marks| marks.draw_bands(scene));
            marks.iter().filter(|_| self.heat.is_some()).for_each(|marks| marks.draw_halo(scene));
            marks.iter().for_each(|marks| marks.draw_lines(scene));
            marks.iter().for_each(|marks| marks.draw_markers(scene));
            draw_x_ticks(scene, &frame, &x_ticks, cell);
            draw_y_ticks(scene, &frame, &y_ticks, area.left, -1.0);
        } else {
            let (notice, [x, y]) = (Text::line("no data", LABEL_SIZE), area.centre());
            notice.draw_centred(scene, [x, y - notice.height() / 2.0], MUTED_INK);
        }
        scene.outline(area, FRAME);
        let y_label = self.y_label(slot.height());
        y_label.draw_upwards(scene, [y_label_right - y_label.height(), area.centre()[1]], INK);
        self.draw_heading_and_x_label(scene, cell, area);
    }

    fn draw_heading_and_x_label(&self, scene: &mut Scene, cell: Rect, area: Rect) {
        let middle = |text: &Text, left: f64| {
            area.centre()[0].min(cell.right - text.width() / 2.0).max(left + text.width() / 2.0)
        };
        let (title, x_label) = (self.title(cell.width()), self.x_label(cell.width()));
        Text::line(&self.letter, TITLE_SIZE).draw(scene, [cell.left, cell.top], INK);
        title.draw_centred(scene, [middle(&title, cell.left + self.letter_width()), cell.top], INK);
        x_label.draw_centred(scene, [middle(&x_label, cell.left), area.bottom + X_LABEL_DROP], INK);
    }
}

fn draw_grid(scene: &mut Scene, frame: &Frame, x_ticks: &Ticks, y_ticks: &Ticks) {
    let Rect { left, top, right, bottom } = frame.area;
    let upright = x_ticks.labelled.iter().map(|(at, _)| [top, bottom].map(|y| [frame.page_x(*at), y]));
    let level = y_ticks.labelled.iter().map(|(at, _)| [left, right].map(|x| [x, frame.page_y(*at)]));
    scene.stroke_lines(upright, GRID);
    scene.stroke_lines(level, GRID);
}

fn draw_x_ticks(scene: &mut Scene, frame: &Frame, ticks: &Ticks, cell: Rect) {
    let bottom = frame.area.bottom;
    let tick = |at: f64, length: f64| [bottom, bottom + length].map(|y| [frame.page_x(at), y]);
    scene.stroke_lines(ticks.minor.iter().map(|&at| tick(at, MINOR_TICK_LENGTH)), Pen { width: 0.4, ..FRAME });
    scene.stroke_lines(ticks.labelled.iter().map(|(at, _)| tick(*at, TICK_LENGTH)), FRAME);
    for (at, label) in &ticks.labelled {
        let (label, x) = (Text::line(label, TICK_SIZE), frame.page_x(*at));
        // A long label at the very end of an axis would run into the next panel or off the page.
        if label.width() / 2.0 <= (x - cell.left).min(cell.right - x) + 5.0 {
            label.draw_centred(scene, [x, bottom + TICK_ROOM - 0.5], INK);
        }
    }
}

/// `outwards` is −1 for ticks on the left of the edge and 1 for ticks on its right.
fn draw_y_ticks(scene: &mut Scene, frame: &Frame, ticks: &Ticks, edge: f64, outwards: f64) {
    let tick = |at: f64, length: f64| [edge, edge + outwards * length].map(|x| [x, frame.page_y(at)]);
    scene.stroke_lines(ticks.minor.iter().map(|&at| tick(at, MINOR_TICK_LENGTH)), Pen { width: 0.4, ..FRAME });
    scene.stroke_lines(ticks.labelled.iter().map(|(at, _)| tick(*at, TICK_LENGTH)), FRAME);
    for (at, label) in &ticks.labelled {
        let label = Text::line(label, TICK_SIZE);
        let middle = edge + outwards * (TICK_ROOM + label.width() / 2.0);
        label.draw_centred(scene, [middle, frame.page_y(*at) - label.height() / 2.0], INK);
    }
}

fn draw_bar(scene: &mut Scene, beside: &Frame, range: Range, ticks: &Ticks, label: &Text) {
    let area = Rect::new([beside.area.right + BAR_GAP, beside.area.top], BAR_WIDTH, beside.area.height());
    draw_ramp(scene, area);
    scene.outline(area, FRAME);
    draw_y_ticks(scene, &Frame { area, y: range, ..*beside }, ticks, area.right, 1.0);
    label.draw_upwards(scene, [area.right + TICK_ROOM + ticks.widest_label() + LABEL_GAP, area.centre()[1]], INK);
}
