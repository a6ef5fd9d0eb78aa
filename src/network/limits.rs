//! The kernels of infinitely wide networks on many points. An entry needs only itself and its two points' diagonal
//! entries, so each tile goes through all the layers alone.

use std::ops::Range;

use super::design::Design;
use super::entries::Entries;
use super::limit::{Limit, Walk};
use crate::error::Result;
use crate::math::{largest, sorted};
use crate::model::Points;
use crate::watch::Watch;

const TILE_SIDE: usize = 1024;
/// One layer's tiles take less memory, and larger ones share more of their quadratures.
const ONE_LAYER_TILE_SIDE: usize = 2048;
/// A gap 1 − |ρ| below the first figure is followed if the layers magnify it by more than the second. That keeps the
/// error of a quadrature, or of a closed form, from growing past about 1e-7.
const FOR_QUADRATURE: [f64; 2] = [1e-2, 1e2];
const FOR_CLOSED_FORM: [f64; 2] = [1e-6, 1e6];

impl Design {
    /// The kernel of `rows` by `columns`, or by themselves, at each depth. Each is in row order, and an entry that cannot
    /// be integrated is NaN.
    pub fn matrices(&self, rows: &Points, columns: Option<&Points>, watch: &Watch) -> Result<Vec<Vec<f64>>> {
        let is_square = columns.is_none();
        let [rows, columns] = [rows, columns.unwrap_or(rows)].map(Points::unweighted);
        let followed_gap = self.followed_gap(&[&rows.lengths[..], &columns.lengths].concat(), watch);
        let side =
            if self.outline.draws == 1 && self.outline.needs_quadrature { ONE_LAYER_TILE_SIDE } else { TILE_SIDE };
        let spans = |len: usize| (0..len).step_by(side).map(move |start| start..len.min(start + side));
        let (stride, mut found) = (columns.lengths.len(), Vec::new());
        found.resize_with(self.depths(), || vec![0.0; rows.lengths.len() * stride]);
        for down in spans(rows.lengths.len()) {
            for across in spans(stride).filter(|across| !is_square || across.start <= down.start) {
                let tile = [(&rows, down.clone()), (&columns, across.clone())];
                let inputs = self.on_tile(tile, is_square && down == across, followed_gap > 0.0, watch)?;
                let mut matrices = found.iter_mut();
                self.follow(inputs, &mut Walk { followed_gap, ..self.walk(watch) }, |limit| {
                    let matrix = matrices.next().expect("there is one for each depth");
                    place(&limit.read_out(), [down.clone(), across.clone()], is_square, matrix, stride);
                })?;
            }
        }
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
        tile: [(&Points, Range<usize>); 2],
        is_symmetric: bool,
        is_fine: bool,
        watch: &Watch,
    ) -> Result<Limit> {
        let [(rows, down), (columns, across)] = tile;
        let lengths = rows.lengths[down.clone()].iter().chain(&columns.lengths[across.clone()]);
        let products = rows.covariances(down.clone(), columns, across.clone(), watch)?;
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

/// Copies a tile into its matrix. In a square matrix its entries on and below the diagonal are also mirrored.
fn place(tile: &Entries, [down, across]: [Range<usize>; 2], is_square: bool, matrix: &mut [f64], stride: usize) {
    for i in down.clone() {
        for j in across.clone().filter(|&j| !is_square || j <= i) {
            let entry = tile.entry(i - down.start, j - across.start);
            matrix[i * stride + j] = entry;
            if is_square {
                matrix[j * stride + i] = entry;
            }
        }
    }
}
