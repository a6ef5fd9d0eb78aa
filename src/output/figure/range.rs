//! What an axis spans. plotters hangs or panics on a range that is empty or not finite, so none here is.

use super::geometry::Point;
use crate::report::plot::{Axis, Panel, Scale, Series};

/// Coordinates are held within this, so that sums and differences of them stay finite.
const LARGEST: f64 = 1e307;
/// Room around the data, as a share of their span.
const PADDING: f64 = 0.045;

/// A value's coordinate along an axis: its logarithm on a logarithmic one. `None` if it has no place.
pub fn coordinate(scale: Scale, value: f64) -> Option<f64> {
    let coordinate = if scale == Scale::Log { value.log10() } else { value };
    coordinate.is_finite().then(|| coordinate.clamp(-LARGEST, LARGEST))
}

/// The least and the greatest.
pub fn extent(values: impl IntoIterator<Item = f64>) -> Option<[f64; 2]> {
    values.into_iter().map(|value| [value; 2]).reduce(|[low, high], [value, _]| [low.min(value), high.max(value)])
}

/// The coordinates at the two ends of an axis; `low` is always below `high`.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub scale: Scale,
    pub low: f64,
    pub high: f64,
}

impl Range {
    /// Ends that differ by no more than rounding error are moved apart.
    pub fn new(scale: Scale, [low, high]: [f64; 2]) -> Self {
        let size = low.abs().max(high.abs());
        let least_span = if scale == Scale::Linear { 1e-305 } else { 1e-9 };
        let room = match scale {
            _ if high - low > (1e-10 * size).max(least_span) => 0.0,
            Scale::Linear if size > 1e-303 => 0.1 * size,
            Scale::Linear => 1.0,
            _ => (1e-6 * size).max(0.5),
        };
        Self { scale, low: low - room, high: high + room }
    }

    /// From 0 at the low end to 1 at the high end.
    pub fn share(&self, coordinate: f64) -> f64 {
        ((coordinate - self.low) / (self.high - self.low)).clamp(-1e12, 1e12)
    }
}

/// The x and y ranges of a panel whose heat map, if any, covers `cells`. `None` if it has nothing to show.
pub fn panel_ranges(panel: &Panel, cells: Option<[[f64; 2]; 2]>) -> Option<[Range; 2]> {
    let scales = [panel.x.scale, panel.y.scale];
    let extents = |guides: bool| {
        let chosen = || panel.series.iter().filter(move |series| series.guide == guides);
        let along = |axis: usize| {
            let points = chosen().flat_map(|series| placed_points(series, scales)).map(|(_, point)| point[axis]);
            extent(points.chain(cells.into_iter().flat_map(|cells| cells[axis])))
        };
        along(0).zip(along(1))
    };
    let (x, y) = extents(false).or_else(|| extents(true))?;
    let padding = if cells.is_some() { 0.0 } else { PADDING };
    let padded = |scale, [low, high]: [f64; 2]| {
        let room = padding * (high - low);
        Range::new(scale, [low - room, high + room])
    };
    let mut extents = [x, y];
    extents[panel.interval_axis()] = with_bands(panel, extents[panel.interval_axis()]);
    Some([(0, &panel.x), (1, &panel.y)].map(|(along, axis)| match axis.names.len() {
        names if names > 0 && cells.is_none() => Range::new(axis.scale, [-0.6, names as f64 - 0.4]),
        _ => padded(axis.scale, extents[along].map(|end| end.min(ceiling(axis)))),
    }))
}

/// The coordinate beyond which values are off the axis.
pub fn ceiling(axis: &Axis) -> f64 {
    axis.ceiling.and_then(|value| coordinate(axis.scale, value)).unwrap_or(f64::INFINITY)
}

fn placed_points(series: &Series, [x_scale, y_scale]: [Scale; 2]) -> impl Iterator<Item = (usize, Point)> {
    let place =
        move |(index, &[x, y]): (usize, &Point)| Some((index, [coordinate(x_scale, x)?, coordinate(y_scale, y)?]));
    series.points.iter().enumerate().filter_map(place)
}

/// Makes room for the bands, but not for a few vast intervals that would flatten everything else.
fn with_bands(panel: &Panel, [low, high]: [f64; 2]) -> [f64; 2] {
    let (scales, axis) = ([panel.x.scale, panel.y.scale], panel.interval_axis());
    let ceiling = ceiling([&panel.x, &panel.y][axis]);
    let [low, high] = [low, high].map(|end| end.min(ceiling));
    let (mut ends, mut reaches) = (vec![low, high], Vec::new());
    for series in panel.series.iter().filter(|series| !series.guide) {
        for (index, point) in placed_points(series, scales).filter(|(_, point)| point[axis] <= ceiling) {
            for end in series.band.get(index).into_iter().flatten().filter_map(|&end| coordinate(scales[axis], end)) {
                ends.push(end);
                reaches.push((end - point[axis]).abs());
            }
        }
    }
    reaches.sort_by(f64::total_cmp);
    let typical = reaches.get(reaches.len() / 2).copied().unwrap_or(0.0);
    let room = (0.5 * (high - low)).max(4.0 * typical);
    extent(ends.into_iter().map(|end| end.clamp(low - room, high + room))).unwrap_or([low, high])
}
