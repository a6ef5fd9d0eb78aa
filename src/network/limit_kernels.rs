//! The kernels of infinitely wide networks on many points. An entry needs only itself and its two points' diagonal
//! entries, so each tile goes through all the layers alone.

use std::ops::Range;
use std::sync::Mutex;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, Par};
use rayon::prelude::*;

use super::design::Design;
use super::entries::Entries;
use super::limit::{Limit, Walk};
use super::spare_tiles;
use crate::error::Result;
use crate::math::panels::spans;
use crate::math::{largest, sorted};
use crate::memory::large_zeros;
use crate::model::Points;
use crate::watch::{Watch, lock};

/// With closed forms each thread takes whole tiles, which stay in its cache from layer to layer.
const CLOSED_FORM_TILE_SIDE: usize = 240;
/// Larger tiles share more of their quadratures, and the threads share each tile. One layer's take less memory.
const TILE_SIDE: usize = 1024;
const ONE_LAYER_TILE_SIDE: usize = 2048;
/// Points with up to this many coordinates in all are laid out once, and not again for each tile.
const MAX_LAID_OUT: usize = 1 << 25;
/// A gap 1 − |ρ| below the first figure is followed if the layers magnify it by more than the second. That keeps the
/// error of a quadrature, or of a closed form, from growing past about 1e-7.
const FOR_QUADRATURE: [f64; 2] = [1e-2, 1e2];
const FOR_CLOSED_FORM: [f64; 2] = [1e-6, 1e6];

/// The points of a kernel's rows, or of its columns.
struct Side {
    points: Points,
    /// For each tile along it, a column for each point.
    laid_out: Option<Vec<Mat<f64>>>,
    tile_side: usize,
}

impl Side {
    fn new(points: Points, tile_side: usize, is_laid_out: bool) -> Self {
        let spans = Vec::from_iter(spans(points.lengths.len(), tile_side));
        let is_laid_out = is_laid_out && points.dim * points.lengths.len() <= MAX_LAID_OUT;
        let laid_out = is_laid_out.then(|| spans.into_par_iter().map(|span| points.as_scaled_columns(span)).collect());
        Self { points, laid_out, tile_side }
    }

    fn spans(&self) -> impl Iterator<Item = Range<usize>> + Clone + use<> {
        spans(self.points.lengths.len(), self.tile_side)
    }

    /// One tile's inner products, in row order.
    fn products(&self, down: Range<usize>, columns: &Self, across: Range<usize>, watch: &Watch) -> Result<Vec<f64>> {
        let Some((left, right)) = self.laid_out.as_ref().zip(columns.laid_out.as_ref()) else {
            return self.points.covariances(down, &columns.points, across, watch);
        };
        let (left, right) = (&left[down.start / self.tile_side], &right[across.start / columns.tile_side]);
        let mut values = spare_tiles::take(down.len() * across.len());
        let out = MatMut::from_column_major_slice_mut(&mut values, across.len(), down.len());
        matmul(out, Accum::Replace, right.transpose(), left, 1.0, Par::Seq);
        Ok(values)
    }
}

impl Design {
    /// The kernel of `rows` by `columns`, or by themselves, at each depth. Each is in row order, and an entry that cannot
    /// be integrated is NaN.
    pub fn matrices(&self, rows: &Points, columns: Option<&Points>, watch: &Watch) -> Result<Vec<Vec<f64>>> {
        let is_square = columns.is_none();
        let [rows, columns] = [rows, columns.unwrap_or(rows)].map(Points::unweighted);
        let followed_gap = self.followed_gap(&[&rows.lengths[..], &columns.lengths].concat(), watch);
        let (is_closed, stride) = (!self.outline.needs_quadrature && followed_gap == 0.0, columns.lengths.len());
        let side = match self.outline.draws {
            _ if is_closed => CLOSED_FORM_TILE_SIDE,
            1 => ONE_LAYER_TILE_SIDE,
            _ => TILE_SIDE,
        };
        // A few rows make wide tiles, so that the work that each tile repeats stays small.
        let width = if is_closed && !is_square { side * (side / rows.lengths.len()).clamp(1, 8) } else { side };
        let mut found = Vec::from_iter((0..self.depths()).map(|_| large_zeros(rows.lengths.len() * stride)));
        let (rows, own_columns) =
            (Side::new(rows, side, is_closed), (!is_square).then(|| Side::new(columns, width, is_closed)));
        let columns = own_columns.as_ref().unwrap_or(&rows);
        let matrices = Vec::from_iter(found.iter_mut().map(|matrix| Bands::new(matrix, side, stride)));
        let pairs = rows.spans().flat_map(|down| columns.spans().map(move |across| [down.clone(), across]));
        let tiles = Vec::from_iter(pairs.filter(|[down, across]| !is_square || across.start <= down.start));
        let phase = watch.begin("finding the limiting kernel", tiles.len());
        let follow = |[down, across]: &[Range<usize>; 2], watch: &Watch| {
            let tile = [(&rows, down.clone()), (columns, across.clone())];
            let inputs = self.on_tile(tile, is_square && down == across, followed_gap > 0.0, watch)?;
            let mut matrices = matrices.iter();
            self.follow(inputs, &mut Walk { followed_gap, ..self.walk(watch) }, |limit| {
                let matrix = matrices.next().expect("there is one for each depth");
                matrix.place(&limit.read_out(), [down.clone(), across.clone()], is_square);
            })?;
            phase.advance(1)
        };
        match is_closed {
            true => tiles.par_iter().try_for_each(|tile| follow(tile, &watch.silent()))?,
            false => tiles.iter().try_for_each(|tile| follow(tile, watch))?,
        }
        drop(matrices);
        Ok(found)
    }

    /// One pair's entry and √(KᵢᵢKⱼⱼ) at each depth, as a sampler of each of these resolutions finds them.
    pub(super) fn resolved_entries(
        &self,
        pair: [Points; 2],
        resolutions: &[f64],
        watch: &Watch,
    ) -> Result<Vec<Vec<[f64; 2]>>> {
        let followed_gap = self.followed_gap(&[pair[0].lengths[0], pair[1].lengths[0]], watch);
        let pair = pair.map(|point| Side::new(point, 1, false));
        let inputs = self.on_tile(pair.each_ref().map(|point| (point, 0..1)), false, followed_gap > 0.0, watch)?;
        let at = |&resolution: &f64| {
            let mut found = Vec::new();
            self.follow(inputs.clone(), &mut Walk { followed_gap, resolution, ..self.walk(watch) }, |limit| {
                let kernel = limit.read_out();
                found.push([kernel.entry(0, 0), kernel.stds().iter().product()]);
            })?;
            Ok(found)
        };
        resolutions.iter().map(at).collect()
    }

    fn on_tile(
        &self,
        tile: [(&Side, Range<usize>); 2],
        is_symmetric: bool,
        is_fine: bool,
        watch: &Watch,
    ) -> Result<Limit> {
        let [(rows, down), (columns, across)] = tile;
        let products = rows.products(down.clone(), columns, across.clone(), watch)?;
        let (rows, columns) = (&rows.points, &columns.points);
        let lengths = rows.lengths[down.clone()].iter().chain(&columns.lengths[across.clone()]);
        let mut entries =
            Entries::new(lengths.map(|length| length * length).collect(), products, down.len(), is_symmetric, is_fine);
        if is_fine {
            entries = entries.with_angles(|i, j| rows.angle(down.start + i, columns, across.start + j));
        }
        Ok(self.inputs(entries, self.is_tangent))
    }

    /// The gap below which pairs are followed by their angles, or 0.
    ///
    /// T/K at a point is the sum, over the layers so far, of how much a small gap there has been magnified since.
    fn followed_gap(&self, lengths: &[f64], watch: &Watch) -> f64 {
        let lengths = sorted(lengths.iter().copied().filter(|&length| length > 0.0));
        if self.outline.draws == 1 || lengths.is_empty() {
            return 0.0;
        }
        let typical = [0, lengths.len() / 2, lengths.len() - 1].map(|at| lengths[at]);
        let mut walk = Walk { is_surveying: true, ..self.walk(watch) };
        let has_slopes = self.follow(self.on_lengths(&typical, true), &mut walk, |_| ()).is_ok();
        let magnification = largest(walk.activations.iter().flatten().map(|layer| layer.limit() / layer.kernel));
        let [gap, most] = if self.outline.needs_quadrature { FOR_QUADRATURE } else { FOR_CLOSED_FORM };
        // The kernel of a function with a jump goes as the root of the gap, which magnifies without limit.
        let has_jump = !has_slopes || (self.is_tangent && walk.has_rough_slope);
        if has_jump || magnification > most + 2.0 * self.outline.draws as f64 { gap } else { 0.0 }
    }
}

/// A matrix in row order, of which each thread locks only the rows of the tile that it writes.
struct Bands<'a> {
    bands: Vec<Mutex<&'a mut [f64]>>,
    side: usize,
    stride: usize,
}

impl<'a> Bands<'a> {
    fn new(matrix: &'a mut [f64], side: usize, stride: usize) -> Self {
        Self { bands: matrix.chunks_mut(side * stride).map(Mutex::new).collect(), side, stride }
    }

    /// `fill` is given each row's number in the tile, and its part of the matrix.
    fn write(&self, down: &Range<usize>, across: &Range<usize>, fill: impl Fn(usize, &mut [f64])) {
        let mut band = lock(&self.bands[down.start / self.side]);
        band.chunks_mut(self.stride).enumerate().for_each(|(i, row)| fill(i, &mut row[across.clone()]));
    }

    /// In a square matrix a tile's entries on and below the diagonal are also mirrored.
    fn place(&self, tile: &Entries, [down, across]: [Range<usize>; 2], is_square: bool) {
        if is_square && down == across {
            return self.write(&down, &across, |i, row| {
                (0..).zip(row).for_each(|(j, place)| *place = tile.entry(i.max(j), i.min(j)))
            });
        }
        self.write(&down, &across, |i, row| row.copy_from_slice(tile.row(i)));
        if is_square {
            let rows = Vec::from_iter((0..down.len()).map(|i| tile.row(i)));
            self.write(&across, &down, |j, row| row.iter_mut().zip(&rows).for_each(|(place, from)| *place = from[j]));
        }
    }
}
