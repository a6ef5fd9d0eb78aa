//! What a network asks of a device, and what a device asks of a network.

use std::any::Any;
use std::ops::{Range, RangeInclusive};
use std::rc::Rc;
use std::sync::Arc;

use super::constants::{Constant, Constants, Map};
use crate::compute::attention::Scoring;
use crate::compute::draw::Draw;
use crate::compute::pivoted::{self, Factors};
use crate::error::Result;
use crate::rng::counter::{Key, Purpose};
use crate::rng::draws::Recipe;

/// A handle to values that only the [`Ops`] that made them can read.
#[derive(Clone)]
pub struct Matrix {
    pub rows: usize,
    pub columns: usize,
    /// More than one only after [`Ops::split_heads`].
    pub heads: usize,
    values: Rc<dyn Any>,
}

impl Matrix {
    pub(super) fn new(rows: usize, columns: usize, values: impl Any) -> Self {
        Self { rows, columns, heads: 1, values: Rc::new(values) }
    }

    pub(super) fn values<T: Any>(&self) -> &T {
        self.values.downcast_ref().expect("a matrix stays with the device that made it")
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.values, &other.values)
    }
}

/// What the host computes neurons in. A GPU has only f32.
#[derive(Clone, Copy, PartialEq)]
pub enum Arithmetic {
    F32,
    /// For points that f32 cannot tell apart.
    F64,
}

/// Which random numbers. Asking again gives the same.
#[derive(Clone, Copy)]
pub struct Random {
    pub purpose: Purpose,
    pub layer: usize,
    pub columns: usize,
    pub recipe: Recipe,
    /// From 0. Each round has numbers of its own, while rounds times columns stay within [`MAX_DIM`](crate::rng::counter::MAX_DIM).
    pub round: usize,
}

impl Random {
    pub fn normal(purpose: Purpose, layer: usize, columns: usize) -> Self {
        Self { purpose, layer, columns, recipe: Recipe::NORMAL, round: 0 }
    }

    pub(super) fn of_neurons(self, key: Key, neurons: Range<usize>) -> Draw<'static> {
        let Self { purpose, layer, columns, recipe, round } = self;
        let first_quad = round * columns.div_ceil(4);
        Draw { layer, neurons, recipe, first_quad, ..Draw::normal(key, purpose, columns, 0) }
    }
}

/// Where there is an `onto`, the result is added to it. Operations on entries and on columns treat each head alone, and
/// a matrix with one head then serves them all. Products and factors take no heads.
pub trait Ops {
    /// How many neurons are best handled at once.
    fn segment_len(&self, allowed: RangeInclusive<usize>) -> usize;

    fn constant(&self, constant: Constant) -> Matrix;

    /// A small matrix of any shape, from each entry's row and column. It is the same in all trials.
    fn given(&self, shape: [usize; 2], entry: &(dyn Fn(usize, usize) -> f64 + Sync)) -> Result<Matrix>;

    fn draw(&self, random: Random, neurons: Range<usize>) -> Result<Matrix>;

    /// `weight` · AB, with each column multiplied by its entry in the row `scales`.
    fn scaled_product(
        &self,
        factors: [&Matrix; 2],
        weight: f64,
        scales: Option<&Matrix>,
        onto: Option<&Matrix>,
    ) -> Result<Matrix>;

    /// `weight` · AB.
    fn product(&self, a: &Matrix, b: &Matrix, weight: f64, onto: Option<&Matrix>) -> Result<Matrix> {
        self.scaled_product([a, b], weight, None, onto)
    }

    /// Aᵀ. Unless A is small, it is to be a factor of a [`product`](Self::product) and nothing else.
    fn transposed(&self, a: &Matrix) -> Matrix;

    /// Some rows of each part, one under another.
    fn join(&self, parts: &[(&Matrix, Range<usize>)]) -> Result<Matrix>;

    /// A with B's columns after its own, to be a factor of products and nothing else. The first call has no A, and makes
    /// room for `most` columns, so that the later ones copy only B.
    fn appended(&self, a: Option<Matrix>, b: &Matrix, most: usize) -> Result<Matrix>;

    /// For each number in the row `places`, that row of A as a column.
    fn pick_rows(&self, a: &Matrix, places: &Matrix) -> Result<Matrix>;

    /// `weight` · AᵀB, which is a Gram matrix if A is B.
    fn inner(&self, a: &Matrix, b: &Matrix, weight: f64, onto: Option<&Matrix>) -> Result<Matrix>;

    /// `weight` times the sum of the rows of A, or given B, of A ⊙ B.
    fn column_sums(&self, a: &Matrix, b: Option<&Matrix>, weight: f64, onto: Option<&Matrix>) -> Result<Matrix>;

    /// A row of each column's largest entry, or of `onto`'s if that is larger.
    fn column_maxima(&self, a: &Matrix, onto: Option<&Matrix>) -> Result<Matrix>;

    /// A row with, for each edge of [`SIZES`](crate::compute::counts::SIZES), the entries that are at least so large in size.
    fn count_sizes(&self, a: &Matrix, onto: Option<&Matrix>) -> Result<Matrix>;

    /// A ⊙ B + C ⊙ D, entry by entry, from the first two to four of those. All but A may be one row, which then serves
    /// every row.
    fn multiply_add(&self, operands: &[&Matrix]) -> Result<Matrix>;

    /// A ⊙ B, likewise.
    fn multiply(&self, a: &Matrix, b: &Matrix, onto: Option<&Matrix>) -> Result<Matrix> {
        onto.map_or_else(|| self.multiply_add(&[a, b]), |onto| self.multiply_add(&[a, b, onto]))
    }

    /// Cuts A's rows into equal heads.
    fn split_heads(&self, a: &Matrix, heads: usize) -> Result<Matrix>;

    /// Puts them one under another again.
    fn join_heads(&self, a: &Matrix) -> Result<Matrix>;

    /// Turns rows i and i + rows/2 by angles with these cosines and sines, or back if `direction` is −1. It then
    /// multiplies each column by its entry in the row `scales`.
    fn turn(&self, a: &Matrix, angles: [&Matrix; 2], direction: f32, scales: &Matrix) -> Result<Matrix>;

    /// This many copies of a matrix with one head.
    fn repeat_heads(&self, a: &Matrix, heads: usize) -> Result<Matrix>;

    fn sum_heads(&self, a: &Matrix) -> Result<Matrix>;

    /// Each entry's [rank](crate::compute::ranks) in its column.
    fn ranks(&self, a: &Matrix) -> Result<Matrix>;

    /// The outputs of [attention](crate::compute::attention) on queries, keys and values, a row of the entropies summed over
    /// the heads, and a row of the largest size of a logit. Keys and values may have fewer heads, each of which serves a
    /// group of those of the queries.
    fn attend(&self, heads: [&Matrix; 3], scoring: Scoring) -> Result<[Matrix; 3]>;

    /// From the gradient in those outputs to the gradients in the three.
    fn attend_back(&self, heads: [&Matrix; 3], scoring: Scoring, gradient: &Matrix) -> Result<[Matrix; 3]>;

    /// A trial with an entry outside the map's bounds has strayed, and its results mean nothing.
    fn map(&self, a: &Matrix, map: Map) -> Result<Matrix>;

    /// A trial with a variance outside the range has strayed.
    fn factor(&self, covariance: &Matrix, range: pivoted::Range, with_undo: bool) -> Result<Factors<Matrix>>;

    /// One entry, which is 1 if a [`map`](Self::map) has had the trial stray so far, and else 0. It serves only programs that
    /// [read their own strays](super::runner::Reads::READS_STRAYS).
    fn strays(&self) -> Result<Matrix>;

    /// Says that a segment is kept together with all the others of its state.
    fn keep(&self, _segment: &Matrix) {}
}

/// Takes a depth, and the kernel there in the program's units.
pub type Visit<'a> = dyn FnMut(usize, &Matrix) -> Result<()> + 'a;

/// Takes a depth, the number of a neuron, and the last state there from that neuron on, in the program's units.
pub type VisitStates<'a> = dyn FnMut(usize, usize, &Matrix) -> Result<()> + 'a;

/// One activation's networks on some points, ready to be drawn.
pub trait Program: Send + Sync {
    fn constants(&self) -> &Constants;

    /// Draws networks of this width, and visits each of some rising depths.
    fn draw(&self, ops: &dyn Ops, width: usize, depths: &[usize], visit: &mut Visit<'_>) -> Result<()>;

    /// Draws the same networks, and visits each depth's last state a segment at a time, in order.
    fn draw_states(&self, ops: &dyn Ops, width: usize, depths: &[usize], visit: &mut VisitStates<'_>) -> Result<()>;

    /// Well-conditioned programs of depth 1 that take the same shaders, each with the share by which devices may differ on it.
    fn cut_down(&self, points: usize) -> Vec<(Arc<dyn Program>, f64)>;
}
