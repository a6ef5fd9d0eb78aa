//! A heat map reduced to cells that can be seen, and its colours.

use plotters::style::RGBColor;
use plotters::style::colors::colormaps::{ColorMap, DerivedColorMap, ViridisRGB};

use super::elements::{Element, Kind};
use super::range::{Range, coordinate, extent};
use super::ticks::{Direction, Ticks};
use crate::report::plot::{Colours, HeatMap, Scale, typeset_number};

/// Along one side. A larger map is reduced in blocks.
const MAX_CELLS: usize = 512;
/// The last place in the palette; the ramp takes all those before it.
const NO_VALUE: u8 = 255;
/// Blue through white to red, which colour-blind readers can tell apart.
const DIVERGING: [RGBColor; 7] = [
    RGBColor(20, 70, 135),
    RGBColor(70, 140, 195),
    RGBColor(170, 205, 230),
    RGBColor(250, 250, 250),
    RGBColor(245, 180, 150),
    RGBColor(210, 90, 70),
    RGBColor(130, 10, 35),
];

pub struct Heat {
    /// The coordinates of the edges of the columns and of the rows.
    edges: [Vec<f64>; 2],
    /// Each cell's value, row by row.
    values: Vec<f64>,
    colours: Colours,
    /// What the colour bar spans.
    pub range: Range,
}

impl Heat {
    /// `None` if no cell has both a place on the axes and a finite value.
    pub fn new(map: &HeatMap, scales: [Scale; 2]) -> Option<Self> {
        let (columns, rows) = (Blocks::new(&map.x, scales[0])?, Blocks::new(&map.y, scales[1])?);
        let of_block = |rows: &[usize], columns: &[usize]| {
            let indices = rows.iter().flat_map(|row| columns.iter().map(move |column| row * map.x.len() + column));
            let values = indices.filter_map(|index| map.values.get(index).copied()).filter(|value| !value.is_nan());
            // Signed values would cancel, so their block shows its largest.
            if map.colours == Colours::Signed {
                return values.max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(f64::NAN);
            }
            // Summed as shares of a full block, so that huge values do not overflow.
            let size = (rows.len() * columns.len()) as f64;
            let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value / size, count + 1.0));
            sum * (size / count)
        };
        let values: Vec<f64> = rows
            .members
            .iter()
            .flat_map(|rows| columns.members.iter().map(move |columns| of_block(rows, columns)))
            .collect();
        let [low, high] = extent(values.iter().filter_map(|&value| coordinate(Scale::Linear, value)))?;
        let range = match map.colours {
            Colours::Rising => Range::new(Scale::Linear, [low, high]),
            Colours::Signed => Range::new(Scale::Linear, [-1.0, 1.0].map(|side| side * high.max(-low))),
            Colours::Around(level) => Range::new(Scale::Log, [0.1 * level, high.max(10.0 * level)].map(f64::log10)),
            Colours::Towards(scale, [from, to]) => {
                Range::new(scale, [coordinate(scale, from.min(to))?, coordinate(scale, from.max(to))?])
            }
        };
        Some(Self { edges: [columns.edges, rows.edges], values, colours: map.colours, range })
    }

    /// The coordinates it covers along x and along y.
    pub fn extents(&self) -> [[f64; 2]; 2] {
        self.edges.each_ref().map(|edges| extent(edges.iter().copied()).unwrap_or_default())
    }

    /// The place in the palette for a coordinate along the colour bar.
    fn shade(&self, coordinate: f64) -> u8 {
        let Range { low, high, .. } = self.range;
        let share = match self.colours {
            Colours::Around(level) => {
                let past = coordinate - level.log10();
                0.5 + 0.5 * past / if past < 0.0 { level.log10() - low } else { high - level.log10() }
            }
            Colours::Towards(_, [from, to]) => {
                let share = self.range.share(coordinate).clamp(0.0, 1.0);
                0.5 + 0.5 * if from < to { share } else { 1.0 - share }
            }
            _ => self.range.share(coordinate),
        };
        if share.is_nan() { NO_VALUE } else { (share.clamp(0.0, 1.0) * f64::from(NO_VALUE - 1)).round() as u8 }
    }

    fn palette(&self) -> Box<[[u8; 3]; 256]> {
        let diverging = DerivedColorMap::new(&DIVERGING);
        let mut palette = Box::new(std::array::from_fn(|place| {
            let share = (place as f64 / f64::from(NO_VALUE - 1)).min(1.0);
            let RGBColor(red, green, blue) =
                if self.colours == Colours::Rising { ViridisRGB::get_color(share) } else { diverging.get_color(share) };
            [red, green, blue]
        }));
        palette[usize::from(NO_VALUE)] = [170; 3];
        palette
    }

    /// For each cell of a map on a linear scale, whether white can be read on it better than black.
    pub fn dark_cells(&self) -> Vec<bool> {
        let palette = self.palette();
        let brightness =
            |[red, green, blue]: [u8; 3]| 0.3 * f64::from(red) + 0.59 * f64::from(green) + 0.11 * f64::from(blue);
        self.values.iter().map(|&value| brightness(palette[usize::from(self.shade(value))]) < 125.0).collect()
    }

    fn element(&self, [xs, ys]: [&[f64]; 2], coordinates: impl Iterator<Item = f64>) -> Element<(f64, f64)> {
        let palette = self.palette();
        let points = xs.iter().map(|&x| (x, ys[0])).chain(ys.iter().map(|&y| (xs[0], y))).collect();
        let shades = coordinates.map(|coordinate| self.shade(coordinate)).collect();
        Element { points, kind: Kind::Cells { columns: xs.len() - 1, shades, palette } }
    }

    pub fn cells(&self) -> Element<(f64, f64)> {
        let coordinates =
            self.values.iter().map(|&value| if self.range.scale == Scale::Log { value.log10() } else { value });
        self.element([&self.edges[0], &self.edges[1]], coordinates)
    }

    /// The colour bar, for axes from 0 to 1 across and over `range` upwards.
    pub fn bar(&self) -> Element<(f64, f64)> {
        let Range { low, high, .. } = self.range;
        let edges: Vec<f64> =
            (0..=NO_VALUE).map(|step| low + (high - low) * (f64::from(step) / f64::from(NO_VALUE))).collect();
        self.element([&[0.0, 1.0], &edges], edges.windows(2).map(|ends| ends[0].midpoint(ends[1])))
    }

    pub fn bar_ticks(&self, height: f64) -> Ticks {
        let Colours::Around(level) = self.colours else { return Ticks::choose(self.range, height, Direction::Up) };
        // Whole decades from the level, so that it has a label of its own.
        let step = ((self.range.high - self.range.low) / 6.0).ceil();
        let above = (0..)
            .map(|decade| level * 10f64.powf(step * f64::from(decade)))
            .take_while(|value| value.log10() <= self.range.high);
        let lowest = (self.range.low, format!("≤ {}", typeset_number(0.1 * level)));
        Ticks {
            labelled: [lowest].into_iter().chain(above.map(|value| (value.log10(), typeset_number(value)))).collect(),
            minor: Vec::new(),
        }
    }
}

/// The columns or the rows of a map, in groups that are drawn as one.
struct Blocks {
    members: Vec<Vec<usize>>,
    edges: Vec<f64>,
}

impl Blocks {
    fn new(centres: &[f64], scale: Scale) -> Option<Self> {
        let (indices, centres): (Vec<usize>, Vec<f64>) =
            centres.iter().enumerate().filter_map(|(index, &centre)| Some((index, coordinate(scale, centre)?))).unzip();
        let (first, last) = (*centres.first()?, *centres.last()?);
        let mut borders: Vec<f64> = centres.windows(2).map(|pair| pair[0].midpoint(pair[1])).collect();
        let Range { low, high, .. } = match (borders.first(), borders.last()) {
            (Some(lowest), Some(highest)) if first < last => {
                Range::new(scale, [2.0 * first - lowest, 2.0 * last - highest])
            }
            _ => Range::new(scale, [first; 2]),
        };
        borders.insert(0, low);
        let size = indices.len().div_ceil(MAX_CELLS);
        let edges = borders.into_iter().step_by(size).chain([high]).collect();
        Some(Self { members: indices.chunks(size).map(<[usize]>::to_vec).collect(), edges })
    }
}
