//! A heat map reduced to cells that can be seen, and its colours.

use super::geometry::Rect;
use super::range::{Frame, Range, coordinate, extent};
use super::scene::{Mosaic, Scene, Shape};
use crate::report::plot::{HeatMap, Scale};

/// Along one side. A larger map is averaged in blocks.
const MOST_CELLS: usize = 512;
/// The last place in the palette; the ramp takes all those before it.
const NO_VALUE: u8 = 255;
/// Evenly spaced samples of the viridis colour map (van der Walt and Smith; CC0).
const RAMP: [[u8; 3]; 9] = [
    [68, 1, 84],
    [71, 45, 123],
    [59, 82, 139],
    [44, 114, 142],
    [33, 145, 140],
    [40, 174, 128],
    [94, 201, 98],
    [173, 220, 48],
    [253, 231, 37],
];

pub struct Heat {
    /// The coordinates of the edges of the columns and of the rows.
    edges: [Vec<f64>; 2],
    /// Places in the palette, row by row.
    cells: Vec<u8>,
    /// What the colour bar spans.
    pub range: Range,
}

impl Heat {
    /// `None` if no cell has both a place on the axes and a finite value.
    pub fn new(map: &HeatMap, scales: [Scale; 2]) -> Option<Self> {
        let (columns, rows) = (Blocks::new(&map.x, scales[0])?, Blocks::new(&map.y, scales[1])?);
        let mut means = Vec::new();
        for rows in &rows.members {
            for columns in &columns.members {
                let indices = rows.iter().flat_map(|row| columns.iter().map(move |column| row * map.x.len() + column));
                let values = indices.filter_map(|index| map.values.get(index)).filter(|value| !value.is_nan());
                // Summed as shares of a full block, so that huge values do not overflow.
                let size = (rows.len() * columns.len()) as f64;
                let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value / size, count + 1.0));
                means.push(sum * (size / count));
            }
        }
        let finite = means.iter().filter_map(|&mean| coordinate(Scale::Linear, mean));
        let range = Range::new(Scale::Linear, extent(finite)?);
        let shade = |mean: f64| (range.share(mean).clamp(0.0, 1.0) * f64::from(NO_VALUE - 1)).round() as u8;
        let cells = means.iter().map(|&mean| if mean.is_nan() { NO_VALUE } else { shade(mean) }).collect();
        Some(Self { edges: [columns.edges, rows.edges], cells, range })
    }

    /// The coordinates it covers along x and along y.
    pub fn extents(&self) -> [[f64; 2]; 2] {
        self.edges.each_ref().map(|edges| extent(edges.iter().copied()).unwrap_or_default())
    }

    pub fn draw(&self, scene: &mut Scene, frame: &Frame) {
        let xs: Vec<f64> = self.edges[0].iter().map(|&edge| frame.page_x(edge)).collect();
        let mut ys: Vec<f64> = self.edges[1].iter().map(|&edge| frame.page_y(edge)).collect();
        let mut rows: Vec<&[u8]> = self.cells.chunks(xs.len() - 1).collect();
        if frame.y.scale != Scale::Index {
            ys.reverse();
            rows.reverse();
        }
        let area = Rect { left: xs[0], top: ys[0], right: xs[xs.len() - 1], bottom: ys[ys.len() - 1] };
        let borders = [xs, ys].map(|edges| {
            let last = edges.len() - 1;
            edges[1..last].iter().map(|edge| (edge - edges[0]) / (edges[last] - edges[0])).collect()
        });
        if area.width() > 0.0 && area.height() > 0.0 {
            add_mosaic(scene, area, borders, rows.concat());
        }
    }
}

/// The colour bar's colours, with the highest at the top.
pub fn draw_ramp(scene: &mut Scene, area: Rect) {
    let borders = (1..NO_VALUE).map(|step| f64::from(step) / f64::from(NO_VALUE)).collect();
    add_mosaic(scene, area, [Vec::new(), borders], (0..NO_VALUE).rev().collect());
}

fn add_mosaic(scene: &mut Scene, area: Rect, borders: [Vec<f64>; 2], cells: Vec<u8>) {
    let mut palette = std::array::from_fn(|place| {
        let along = place as f64 / f64::from(NO_VALUE - 1) * (RAMP.len() - 1) as f64;
        let below = (along as usize).min(RAMP.len() - 2);
        [0, 1, 2].map(|channel| {
            let [from, to] = [below, below + 1].map(|stop| f64::from(RAMP[stop][channel]));
            (from + (along - below as f64) * (to - from)).round() as u8
        })
    });
    palette[usize::from(NO_VALUE)] = [225; 3];
    scene.shapes.push(Shape::Mosaic(Box::new(Mosaic { area, borders, cells, palette })));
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
        let size = indices.len().div_ceil(MOST_CELLS);
        let edges = borders.into_iter().step_by(size).chain([high]).collect();
        Some(Self { members: indices.chunks(size).map(<[usize]>::to_vec).collect(), edges })
    }
}
