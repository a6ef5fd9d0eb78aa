//! One panel as a plotters chart, and the margins that its labels need.

use plotters::prelude::{ChartBuilder, LabelAreaPosition, Rectangle, WHITE};
use plotters::style::FontTransform;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::canvas::{Area, Drawn, in_units, part, units};
use super::geometry::Rect;
use super::heat::Heat;
use super::legend::{Entry, entries};
use super::names::Names;
use super::range::{Range, coordinate, panel_ranges};
use super::series::draw_series;
use super::style::{FRAME_WIDTH, GRID, INK, LABEL_SIZE, MUTED_INK, Style, TICK_SIZE, TITLE_SIZE, font, pen, write};
use super::text::Text;
use super::ticks::{Chart, Direction, Ruler, Ticks};
use crate::report::plot::{HeatMap, Panel, Scale};

const TICK_LENGTH: f64 = 3.0;
const MINOR_TICK_LENGTH: f64 = 1.7;
/// plotters sets a tick's label this far from its axis.
const TICK_ROOM: f64 = 2.0 * TICK_LENGTH;
/// From an x axis to its label.
const X_LABEL_DROP: f64 = 15.0;
/// What a label at the very top of an axis needs above it.
const HALF_A_TICK_LABEL: f64 = 3.0;
const LABEL_GAP: f64 = 3.0;
const BAR_GAP: f64 = 8.0;
const BAR_WIDTH: f64 = 9.0;
const LETTER_WIDTH: f64 = 20.0;
/// About what the labels on the left take from the width that an x label has.
const USUAL_MARGIN: f64 = 40.0;

/// The least size of the numbers in a heat map's cells, which is over 5 points in one column.
const SMALLEST_NUMBERS: f64 = 5.8;

/// A panel with all that does not depend on its size worked out.
pub struct Plot<'a> {
    panel: &'a Panel,
    /// "(a)", or empty for a figure's only panel.
    letter: String,
    pub ranges: Option<[Range; 2]>,
    heat: Option<Heat>,
    pub entries: Vec<Entry>,
}

/// A chart whose axes fill `area`, with the rest of `outer` for their labels.
fn chart<'a>(
    page: &Area,
    outer: Rect,
    area: Rect,
    [x, y]: [Range; 2],
    [across, up]: [Vec<(f64, String)>; 2],
) -> Drawn<Chart<'a>> {
    let room = |length: f64| units(length.max(0.0));
    ChartBuilder::on(&part(page, outer))
        .set_label_area_size(LabelAreaPosition::Left, room(area.left - outer.left))
        .set_label_area_size(LabelAreaPosition::Right, room(outer.right - area.right))
        .set_label_area_size(LabelAreaPosition::Bottom, room(outer.bottom - area.bottom))
        .build_cartesian_2d(Ruler::new(x, Direction::Across, across), Ruler::new(y, Direction::Up, up))
}

/// Tick marks, with labels beside the longer ones, and a frame.
fn draw_axes(page: &Area, outer: Rect, area: Rect, ranges: [Range; 2], ticks: [&Ticks; 2]) -> Drawn {
    let minor = ticks.map(|ticks| ticks.minor.iter().map(|&at| (at, String::new())).collect());
    for (marks, length, width) in
        [(minor, MINOR_TICK_LENGTH, 0.4), (ticks.map(|ticks| ticks.labelled.clone()), TICK_LENGTH, FRAME_WIDTH)]
    {
        chart(page, outer, area, ranges, marks)?
            .configure_mesh()
            .disable_mesh()
            .axis_style(pen(INK, width))
            .set_all_tick_mark_size(units(length))
            .label_style(font(TICK_SIZE, INK))
            .draw()?;
    }
    draw_frame(page, area)
}

fn draw_frame(page: &Area, area: Rect) -> Drawn {
    page.draw(&Rectangle::new([[area.left, area.top], [area.right, area.bottom]].map(in_units), pen(INK, FRAME_WIDTH)))
}

/// Centred and reading upwards, from the middle of its left edge.
fn write_upwards(page: &Area, text: &Text, at: [f64; 2]) -> Drawn {
    let style = font(text.size, INK).transform(FontTransform::Rotate270).pos(Pos::new(HPos::Center, VPos::Top));
    page.draw_text(&text.joined(), &style, in_units(at))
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
        Text::fitted(&self.panel.x.label, LABEL_SIZE, cell_width - USUAL_MARGIN, 3)
    }

    fn y_label(&self, height: f64) -> Text {
        Text::fitted(&self.panel.y.label, LABEL_SIZE, height + 8.0, 4)
    }

    fn bar_label(&self, height: f64) -> Text {
        Text::fitted(self.panel.heat_map.as_ref().map_or("", |map| &map.label), LABEL_SIZE, height + 8.0, 4)
    }

    fn row_names(&self, cell_width: f64) -> Names {
        Names::of_rows(&self.panel.y.names, cell_width)
    }

    fn column_names(&self, cell_width: f64) -> Names {
        Names::of_columns(&self.panel.x.names, cell_width - USUAL_MARGIN - 10.0 - self.row_names(cell_width).widest())
    }

    fn y_ticks(&self, cell_width: f64, height: f64) -> Ticks {
        if self.panel.y.names.is_empty() {
            return self.ranges.map(|[_, y]| Ticks::choose(y, height, Direction::Up)).unwrap_or_default();
        }
        let names = self.row_names(cell_width);
        Ticks {
            labelled: names.thinned(height).map(|(row, name)| (row as f64, name.joined())).collect(),
            minor: Vec::new(),
        }
    }

    /// The second reading of the y axis, with its label.
    fn opposite(&self, height: f64) -> Option<(Text, Ticks)> {
        let ((label, marks), [_, y]) = self.panel.y.opposite.as_ref().zip(self.ranges)?;
        Some((Text::line(label, LABEL_SIZE), Ticks::among(marks, y, height)))
            .filter(|(_, ticks)| !ticks.labelled.is_empty())
    }

    /// The height that keeps all the named rows apart.
    pub fn ample_height(&self, cell_width: f64) -> f64 {
        self.row_names(cell_width).least_length()
    }

    /// The same, except that a heat map can leave some of its rows unnamed.
    pub fn least_height(&self, cell_width: f64) -> f64 {
        if self.heat.is_some() { 0.0 } else { self.ample_height(cell_width) }
    }

    /// A heat map with numbers in its cells has no colour bar.
    fn numbered(&self) -> Option<&HeatMap> {
        self.panel.heat_map.as_ref().filter(|map| self.heat.is_some() && !map.numbers.is_empty())
    }

    /// The size of type at which those numbers fit.
    fn number_size(&self, area: Rect) -> Option<f64> {
        let map = self.numbered()?;
        let widest = map.numbers.iter().map(|number| Text::line(number, 1.0).width()).fold(0.0, f64::max);
        Some(
            (area.width() / map.x.len() as f64 / (widest + 0.3))
                .min(0.85 * area.height() / map.y.len() as f64)
                .min(TICK_SIZE),
        )
    }

    pub fn has_room_for_numbers(&self, area: Rect) -> bool {
        self.number_size(area).is_none_or(|size| size >= SMALLEST_NUMBERS)
    }

    /// The room needed above and below the axes.
    pub fn margins_above_and_below(&self, cell_width: f64) -> [f64; 2] {
        let heading = self.title(cell_width).height().max(Text::line(&self.letter, TITLE_SIZE).height());
        [
            if heading > 0.0 { heading + 5.0 } else { HALF_A_TICK_LABEL },
            X_LABEL_DROP + self.column_names(cell_width).extra_drop() + self.x_label(cell_width).height(),
        ]
    }

    /// The room needed to the left and right of axes of this height.
    pub fn margins_beside(&self, cell_width: f64, height: f64) -> [f64; 2] {
        let beside = |label: Text, ticks: Ticks| label.height() + LABEL_GAP + ticks.widest_label() + TICK_ROOM;
        let heat = self.heat.as_ref().filter(|_| self.numbered().is_none());
        let bar = heat.map(|heat| BAR_GAP + BAR_WIDTH + beside(self.bar_label(height), heat.bar_ticks(height)));
        let opposite = self.opposite(height).map(|(label, ticks)| label.width() + ticks.widest_label() + TICK_ROOM);
        [beside(self.y_label(height), self.y_ticks(cell_width, height)), bar.or(opposite).unwrap_or(6.0)]
    }

    /// The axes fill their slot, except that a matrix with no names keeps its cells square unless it would be a sliver.
    pub fn area_in(&self, slot: Rect) -> Rect {
        let is_matrix = |ranges: &[Range; 2]| {
            self.heat.is_some()
                && self.panel.x.names.is_empty()
                && self.panel.y.names.is_empty()
                && ranges.iter().all(|range| range.scale == Scale::Index)
        };
        let Some([x, y]) = self.ranges.filter(is_matrix) else { return slot };
        let aspect = (x.high - x.low) / (y.high - y.low);
        if !(0.2..=5.0).contains(&aspect) {
            return slot;
        }
        let width = slot.width().min(slot.height() * aspect);
        Rect::new([slot.centre()[0] - width / 2.0, slot.top], width, width / aspect)
    }

    /// The series alone, which a legend must keep clear of.
    pub fn draw_series(&self, page: &Area, area: Rect) -> Drawn {
        let Some(ranges) = self.ranges else { return Ok(()) };
        draw_series(&mut chart(page, area, area, ranges, Default::default())?, self.panel, ranges, area.width())
    }

    /// Draws all but the legend. `slot` is the cell less its margins.
    pub fn draw(&self, page: &Area, cell: Rect, slot: Rect) -> Drawn {
        let area = self.area_in(slot);
        // The margins were measured for the slot, so the ticks are chosen for it wherever they fit.
        let tick_height = if area.height() < 0.6 * slot.height() { area.height() } else { slot.height() };
        let y_ticks = self.y_ticks(cell.width(), tick_height);
        if let Some(ranges) = self.ranges {
            let ticks = [&x_ticks(&self.panel.x.names, ranges[0], area, cell), &y_ticks];
            let mut under = chart(page, area, area, ranges, ticks.map(|ticks| ticks.labelled.clone()))?;
            match &self.heat {
                Some(heat) => {
                    under.draw_series([heat.cells()])?;
                    match self.numbered().zip(self.number_size(area)) {
                        Some((map, size)) => draw_numbers(page, map, &heat.dark_cells(), area, size)?,
                        None => draw_bar(page, heat, area, cell.right, tick_height, &self.bar_label(slot.height()))?,
                    }
                }
                None => under.configure_mesh().bold_line_style(pen(GRID, 0.5)).draw()?,
            }
            self.draw_backdrops(page, area, ranges[1])?;
            self.draw_series(page, area)?;
            self.draw_column_names(page, cell, area, ranges[0])?;
            if let Some((label, ticks)) = self.opposite(slot.height()) {
                draw_axes(page, Rect { right: cell.right, ..area }, area, ranges, [&Ticks::default(), &ticks])?;
                write(page, &label, INK, HPos::Right, [cell.right + 1.0, area.centre()[1] - label.height() / 2.0])?;
            }
            draw_axes(page, Rect { left: cell.left, bottom: cell.bottom, ..area }, area, ranges, ticks)?;
        } else {
            write(page, &Text::line("no data", LABEL_SIZE), MUTED_INK, HPos::Center, area.centre())?;
            draw_frame(page, area)?;
        }
        let y_label = self.y_label(slot.height());
        let left = area.left - TICK_ROOM - y_ticks.widest_label() - LABEL_GAP - y_label.height();
        write_upwards(page, &y_label, [left + 1.0, area.centre()[1]])?;
        self.draw_heading_and_x_label(page, cell, area)
    }

    fn draw_backdrops(&self, page: &Area, area: Rect, y: Range) -> Drawn {
        for (series, range) in self.panel.series.iter().filter_map(|series| Some((series, series.shaded()?))) {
            let share = |value: f64| coordinate(y.scale, value).map_or(0.0, |at| y.share(at).clamp(0.0, 1.0));
            let [bottom, top] = range.map(|value| area.bottom - share(value) * area.height());
            page.draw(&Rectangle::new(
                [[area.left, top], [area.right, bottom]].map(in_units),
                Style::of(series).band(),
            ))?;
        }
        Ok(())
    }

    fn draw_column_names(&self, page: &Area, cell: Rect, area: Rect, x: Range) -> Drawn {
        let names = self.column_names(cell.width());
        for (place, name) in names.thinned(if names.are_turned { area.width() } else { f64::INFINITY }) {
            let [middle, top] = [area.left + x.share(place as f64) * area.width(), area.bottom + TICK_ROOM];
            match names.are_turned {
                true => write_upwards(page, name, [middle - name.height() / 2.0 + 1.0, top + name.width() / 2.0])?,
                false => write(page, name, INK, HPos::Center, [middle, top])?,
            }
        }
        Ok(())
    }

    fn draw_heading_and_x_label(&self, page: &Area, cell: Rect, area: Rect) -> Drawn {
        let middle = |text: &Text, left: f64| {
            area.centre()[0].min(cell.right - text.width() / 2.0).max(left + text.width() / 2.0)
        };
        let drop = X_LABEL_DROP + self.column_names(cell.width()).extra_drop();
        let (title, x_label) = (self.title(cell.width()), self.x_label(cell.width()));
        write(page, &Text::line(&self.letter, TITLE_SIZE), INK, HPos::Left, [cell.left, cell.top + 2.0])?;
        write(page, &title, INK, HPos::Center, [middle(&title, cell.left + self.letter_width()), cell.top + 2.0])?;
        write(page, &x_label, INK, HPos::Center, [middle(&x_label, cell.left), area.bottom + drop + 2.0])
    }
}

/// A long label at the very end of an axis would run into the next panel or off the page, so it is left out.
fn x_ticks(names: &[String], range: Range, area: Rect, cell: Rect) -> Ticks {
    if !names.is_empty() {
        return Ticks {
            labelled: (0..names.len()).map(|place| (place as f64, String::new())).collect(),
            minor: Vec::new(),
        };
    }
    let mut ticks = Ticks::choose(range, area.width(), Direction::Across);
    for (at, label) in &mut ticks.labelled {
        let x = area.left + range.share(*at) * area.width();
        if Text::line(label, TICK_SIZE).width() / 2.0 > (x - cell.left).min(cell.right - x) + 5.0 {
            label.clear();
        }
    }
    ticks
}

/// In the cells of a map on index axes.
fn draw_numbers(page: &Area, map: &HeatMap, dark_cells: &[bool], area: Rect, size: f64) -> Drawn {
    let (columns, rows) = (map.x.len(), map.y.len());
    for (at, (number, &is_dark)) in map.numbers.iter().zip(dark_cells).enumerate() {
        let x = area.left + ((at % columns) as f64 + 0.5) / columns as f64 * area.width();
        let y = area.top + ((at / columns) as f64 + 0.5) / rows as f64 * area.height();
        let style = font(size, if is_dark { WHITE } else { INK }).pos(Pos::new(HPos::Center, VPos::Center));
        page.draw_text(number, &style, in_units([x, y]))?;
    }
    Ok(())
}

/// To the right of the axes in `area`, with its labels left of `right`.
fn draw_bar(page: &Area, heat: &Heat, area: Rect, right: f64, tick_height: f64, label: &Text) -> Drawn {
    let bar = Rect::new([area.right + BAR_GAP, area.top], BAR_WIDTH, area.height());
    let (ranges, ticks) = ([Range::new(Scale::Linear, [0.0, 1.0]), heat.range], heat.bar_ticks(tick_height));
    chart(page, bar, bar, ranges, Default::default())?.draw_series([heat.bar()])?;
    draw_axes(page, Rect { right, ..bar }, bar, ranges, [&Ticks::default(), &ticks])?;
    write_upwards(page, label, [bar.right + TICK_ROOM + ticks.widest_label() + LABEL_GAP + 2.0, bar.centre()[1]])
}
