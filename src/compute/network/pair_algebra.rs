//! What passes between the layers of a network on two points: the twin of `shaders/pair_algebra.wgsl`.
//!
//! Points that merge with depth would be lost in the rounding of their covariance. So once they are close, a layer
//! also sums their gap: the second point's feature less the multiple of the first's that the last layer predicts.

use crate::compute::pivoted::FLOOR;
use crate::model::Pair;

/// The share of the second point's variance, apart from the first's, that f32 features can still show.
pub const RESOLVED: f32 = 1e-12;
/// A difference of two sums is mostly rounding below this share of them. The backward pass needs a margin on that.
pub const CANCELLED: f32 = 2e-6;
pub const STRONG: f32 = 2e-5;
/// Points are close within this angle, if their lengths are not too unlike.
pub const CLOSE: f32 = 0.03;
pub const MAX_LEAN: f32 = 4.0;

/// A symmetric 2 × 2 matrix, as its entries 00, 01 and 11.
pub type Symmetric = [f64; 3];
/// By rows.
pub type Square = [[f64; 2]; 2];

/// Two normals give the pre-activations x = `size`·z₀ and `lean`·x + `residual`·z₁.
#[derive(Clone, Copy, Default)]
pub struct Factor {
    pub size: f32,
    pub lean: f32,
    pub residual: f32,
}

/// What a layer hands to the next.
#[derive(Clone, Copy, Default)]
pub struct Handover {
    pub factor: Factor,
    /// XᵀX, for the next layer's inputs X.
    pub covariance: Symmetric,
    /// The same with the gap as the second column of X.
    pub basis: Symmetric,
    /// That X's transpose times the fresh normals.
    pub overlap: Square,
}

/// A neuron's backward signal is its fresh normals times `from_fresh`, plus its first feature and gap times `from_basis`.
#[derive(Clone, Copy, Default)]
pub struct Signal {
    pub from_fresh: Square,
    pub from_basis: Square,
}

impl Handover {
    pub fn first(pair: Pair) -> Self {
        let factor = Factor { size: 1.0, lean: pair.rho as f32, residual: pair.residual() as f32 };
        Self { factor, covariance: [1.0, pair.rho, 1.0], ..Self::default() }
    }
}

impl Factor {
    /// The multiple of the first feature that the gap leaves out.
    pub fn predicted(self) -> f32 {
        let is_close = self.residual < CLOSE * self.lean.abs() * self.size && self.lean.abs() <= MAX_LEAN;
        if is_close { self.lean } else { 0.0 }
    }

    pub fn next(self, covariance: Symmetric, basis: Symmetric) -> Self {
        let [first, second] =
            [covariance[0], covariance[2]].map(|variance| if variance > f64::from(FLOOR) { variance } else { 0.0 });
        if first == 0.0 || second == 0.0 {
            return Self { size: first.sqrt() as f32, lean: 0.0, residual: second.sqrt() as f32 };
        }
        // The shorter of the two columns loses fewer digits.
        let (sums, known) = if basis[2] < second { (basis, self.predicted().into()) } else { (covariance, 0.0) };
        let residual = apart(sums, CANCELLED, second).sqrt();
        Self { size: first.sqrt() as f32, lean: (known + sums[1] / first) as f32, residual: residual as f32 }
    }
}

/// The squared length of the second column's part across the first, or 0 if that is rounding.
fn apart(sums: Symmetric, share: f32, variance: f64) -> f64 {
    let left = sums[2] - if sums[0] > f64::from(FLOOR) { sums[1] * sums[1] / sums[0] } else { 0.0 };
    if left > f64::from(share) * sums[2] + f64::from(RESOLVED) * variance + f64::from(FLOOR) { left } else { 0.0 }
}

fn inverse_root(square: f64) -> f64 {
    if square > f64::from(FLOOR) { square.sqrt().recip() } else { 0.0 }
}

fn times(a: Square, b: Square) -> Square {
    a.map(|row| [0, 1].map(|column| row[0] * b[0][column] + row[1] * b[1][column]))
}

impl Signal {
    /// Both points share the readout weight, which is the first fresh normal.
    pub fn of_readout(width: f64) -> Self {
        Self { from_fresh: [[width.sqrt().recip(); 2], [0.0; 2]], ..Self::default() }
    }

    /// For the layer that made `inputs`, from GᵀG and ZᵀG of the layer that took them.
    pub fn below(inputs: &Handover, gradients: Symmetric, seen: Square, width: f64) -> Self {
        let first = inverse_root(gradients[0]);
        let root = [[gradients[0] * first, gradients[1] * first], [0.0, apart(gradients, 0.0, 0.0).sqrt()]];
        let [first, second] = [inputs.basis[0], apart(inputs.basis, STRONG, inputs.covariance[2])].map(inverse_root);
        let corner = -inputs.basis[1] * first * first * second;
        let (undo, transposed) = ([[first, corner], [0.0, second]], [[first, 0.0], [corner, second]]);
        let unseen = times(times(transposed, inputs.overlap), root);
        let both = [0, 1].map(|row| [0, 1].map(|column| (seen[row][column] - unseen[row][column]) / width));
        Self { from_fresh: root.map(|row| row.map(|entry| entry / width.sqrt())), from_basis: times(undo, both) }
    }
}
