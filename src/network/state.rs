//! States of a finite network: neurons by columns, made a segment of neurons at a time.
//!
//! Most are only a recipe, and are drawn again from the counters whenever they are read. So a plain chain of any width
//! streams, and only what a layer [keeps](State::kept) takes memory.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use super::reading::Reading;
use super::weights::Parameters;
use crate::compute::ops::constants::{Constant, Map};
use crate::compute::ops::interface::{Matrix, Ops, Random};
use crate::compute::pivoted::Factors;
use crate::error::Result;

/// No state in a plain chain takes more operations than this to make.
const STREAMED_COST: usize = 32;
/// That of a state that is kept already.
pub const KEPT_COST: usize = 1;

/// The networks that are being drawn.
pub struct Trial<'a> {
    pub ops: &'a dyn Ops,
    /// N.
    pub width: usize,
    pub goes_backward: bool,
    /// A state that takes more operations than this to make is kept.
    pub max_cost: usize,
    /// A dense layer with no more inputs than this draws every weight, which is then cheaper.
    pub draws_all_up_to: usize,
    pub segment_len: usize,
    /// A row.
    pub ones: Constant,
    /// The passes that have gone through the same networks before.
    pub pass: usize,
    /// Their weights, where those must last from pass to pass.
    pub parameters: Option<&'a Parameters>,
    /// Where columns meet different weights, 1 for each two that meet the same, and else 0.
    pub same_weights: Option<Matrix>,
    /// What layers have read off themselves.
    pub readings: RefCell<Vec<(Reading, Matrix)>>,
}

/// Some neurons, with what has been made of them so far.
pub struct Segment<'a> {
    pub ops: &'a dyn Ops,
    pub neurons: Range<usize>,
    made: RefCell<Vec<(State, Matrix)>>,
}

type Recipe = Box<dyn Fn(&Segment<'_>) -> Result<Matrix>>;

#[derive(Clone)]
pub struct State(Rc<Node>);

pub struct Node {
    pub width: usize,
    cost: usize,
    recipe: Recipe,
    /// XᵀX over the width, and its factors, which all the layers that read the state share.
    pub covariance: OnceCell<Matrix>,
    pub factors: OnceCell<Factors<Matrix>>,
}

impl std::ops::Deref for State {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}

impl<'a> Trial<'a> {
    /// One that goes only forward, reveals all its weights lazily, and streams.
    pub fn new(ops: &'a dyn Ops, width: usize, segment_len: usize, ones: Constant) -> Self {
        let readings = RefCell::default();
        Self {
            ops,
            width,
            goes_backward: false,
            max_cost: STREAMED_COST,
            draws_all_up_to: 0,
            segment_len,
            ones,
            pass: 0,
            parameters: None,
            same_weights: None,
            readings,
        }
    }

    pub fn note(&self, reading: Reading, values: Matrix) {
        self.readings.borrow_mut().push((reading, values));
    }

    /// A matrix of columns by columns, with 0 between those that meet different weights.
    pub fn within_same_weights(&self, products: Matrix) -> Result<Matrix> {
        self.same_weights.as_ref().map_or(Ok(products.clone()), |are_same| self.ops.multiply(&products, are_same, None))
    }

    /// A row in which each entry is `weight` times the sum of another row's.
    pub fn total(&self, row: &Matrix, weight: f64) -> Result<Matrix> {
        let (ops, ones) = (self.ops, self.ops.constant(self.ones));
        ops.product(&ops.product(row, &ops.transposed(&ones), weight, None)?, &ones, 1.0, None)
    }

    /// Gives `step` each segment of a state in turn, with what it gave for the one before.
    pub fn fold(&self, state: &State, step: impl Fn(&Matrix, Option<&Matrix>) -> Result<Matrix>) -> Result<Matrix> {
        Ok(self.means(&[[state]], |_, [part], _, so_far| step(part, so_far))?.remove(0))
    }

    /// `weight` times the sum of AᵀB, with its columns scaled, where A has so many columns that the result is a state, and
    /// stays in f32.
    pub fn sum_as_state(&self, pair: [&State; 2], weight: f64, scales: &Matrix) -> Result<Matrix> {
        let add = |ops: &dyn Ops, [a, b]: [&Matrix; 2], _, onto: Option<&Matrix>| {
            ops.scaled_product([&ops.transposed(a), b], weight, Some(scales), onto)
        };
        Ok(self.means(&[pair], add)?.remove(0))
    }

    pub fn segment(&self, neurons: Range<usize>) -> Segment<'a> {
        Segment { ops: self.ops, neurons, made: RefCell::default() }
    }

    pub fn segments(&self, width: usize) -> impl Iterator<Item = Segment<'a>> {
        let len = self.segment_len.min(width);
        (0..width).step_by(len).map(move |start| self.segment(start..width.min(start + len)))
    }

    /// The means of AᵀB over the neurons, for each pair of states. One pass makes them all.
    pub fn mean_products(&self, pairs: &[[&State; 2]]) -> Result<Vec<Matrix>> {
        self.means(pairs, |ops, [a, b], weight, onto| ops.inner(a, b, weight, onto))
    }

    /// The row of each column's mean.
    pub fn column_means(&self, state: &State) -> Result<Matrix> {
        Ok(self.means(&[[state]], |ops, [a], weight, onto| ops.column_sums(a, None, weight, onto))?.remove(0))
    }

    /// The row of each column's mean of A ⊙ B, for each pair of states. One pass makes them all.
    pub fn column_products<const N: usize>(&self, pairs: [[&State; 2]; N]) -> Result<[Matrix; N]> {
        let means = self.means(&pairs, |ops, [a, b], weight, onto| ops.column_sums(a, Some(b), weight, onto))?;
        Ok(std::array::from_fn(|at| means[at].clone()))
    }

    fn means<const N: usize>(
        &self,
        terms: &[[&State; N]],
        add: impl Fn(&dyn Ops, [&Matrix; N], f64, Option<&Matrix>) -> Result<Matrix>,
    ) -> Result<Vec<Matrix>> {
        let Some(width) = terms.first().map(|states| states[0].width) else { return Ok(Vec::new()) };
        let mut sums: Vec<Option<Matrix>> = vec![None; terms.len()];
        for segment in self.segments(width) {
            for (states, sum) in terms.iter().zip(&mut sums) {
                let parts = states.iter().map(|state| state.at(&segment)).collect::<Result<Vec<_>>>()?;
                *sum = Some(add(self.ops, std::array::from_fn(|at| &parts[at]), 1.0 / width as f64, sum.as_ref())?);
            }
        }
        Ok(sums.into_iter().flatten().collect())
    }
}

impl State {
    fn new(width: usize, parents: &[&Self], recipe: impl Fn(&Segment<'_>) -> Result<Matrix> + 'static) -> Self {
        let cost = 1 + parents.iter().map(|parent| parent.cost).sum::<usize>();
        Self(Rc::new(Node {
            width,
            cost,
            recipe: Box::new(recipe),
            covariance: OnceCell::new(),
            factors: OnceCell::new(),
        }))
    }

    pub fn constant(values: Constant) -> Self {
        Self::new(values.rows, &[], move |segment| Ok(segment.ops.constant(values.part(segment.neurons.clone()))))
    }

    pub fn drawn(width: usize, random: Random) -> Self {
        Self::new(width, &[], move |segment| segment.ops.draw(random, segment.neurons.clone()))
    }

    /// From matrices that stand one under another.
    pub fn of_parts(parts: Vec<Matrix>) -> Self {
        let mut starts = vec![0];
        parts.iter().for_each(|part| starts.push(starts[starts.len() - 1] + part.rows));
        Self::new(starts[parts.len()], &[], move |segment| {
            let Range { start, end } = segment.neurons;
            let first = starts.partition_point(|&own| own <= start) - 1;
            if starts[first..][..2] == [start, end] {
                return Ok(parts[first].clone());
            }
            let overlapping = (first..parts.len()).take_while(|&at| starts[at] < end);
            let rows_of = |at: usize| start.saturating_sub(starts[at])..parts[at].rows.min(end - starts[at]);
            segment.ops.join(&Vec::from_iter(overlapping.map(|at| (&parts[at], rows_of(at)))))
        })
    }

    pub fn whole(values: Matrix) -> Self {
        Self::of_parts(vec![values])
    }

    /// All its neurons at once.
    pub fn values(&self, trial: &Trial<'_>) -> Result<Matrix> {
        self.at(&trial.segment(0..self.width))
    }

    pub fn at(&self, segment: &Segment<'_>) -> Result<Matrix> {
        if let Some((_, made)) = segment.made.borrow().iter().find(|(state, _)| Rc::ptr_eq(&state.0, &self.0)) {
            return Ok(made.clone());
        }
        let made = (self.recipe)(segment)?;
        segment.made.borrow_mut().push((self.clone(), made.clone()));
        Ok(made)
    }

    /// The same values, made once and held in memory. The new state knows nothing of their covariance.
    pub fn kept(&self, trial: &Trial<'_>) -> Result<Self> {
        let parts = trial.segments(self.width).map(|segment| self.at(&segment)).collect::<Result<Vec<_>>>()?;
        parts.iter().for_each(|part| trial.ops.keep(part));
        Ok(Self::of_parts(parts))
    }

    pub fn kept_if_costly(self, trial: &Trial<'_>) -> Result<Self> {
        if self.cost > trial.max_cost { self.kept(trial) } else { Ok(self) }
    }

    pub fn covariance(&self, trial: &Trial<'_>) -> Result<&Matrix> {
        if let Some(known) = self.covariance.get() {
            return Ok(known);
        }
        let found = trial.within_same_weights(trial.mean_products(&[[self, self]])?.remove(0))?;
        Ok(self.covariance.get_or_init(|| found))
    }

    /// `weight` times this state times a small matrix, plus `onto`.
    pub fn times(&self, matrix: Matrix, weight: f64, onto: Option<Self>) -> Self {
        self.with(onto, move |ops, own, onto| ops.product(own, &matrix, weight, onto))
    }

    /// The same, with each column of the product multiplied by its entry in a row.
    pub fn times_scaled(&self, matrix: Matrix, weight: f64, scales: Matrix, onto: Option<Self>) -> Self {
        self.with(onto, move |ops, own, onto| ops.scaled_product([own, &matrix], weight, Some(&scales), onto))
    }

    /// The sum of this state and another, with the columns of each multiplied by its own row.
    pub fn blended(&self, row: Matrix, other: Self, other_row: Matrix) -> Self {
        self.with(Some(other), move |ops, own, other| {
            ops.multiply_add(&[own, &row, other.expect("it was given"), &other_row])
        })
    }

    /// Each column times its entry in a row, plus `onto`.
    pub fn scaled(&self, row: Matrix, onto: Option<Self>) -> Self {
        self.with(onto, move |ops, own, onto| ops.multiply(own, &row, onto))
    }

    pub fn plus(&self, other: Self, trial: &Trial<'_>) -> Self {
        self.scaled(trial.ops.constant(trial.ones), Some(other))
    }

    /// With a row added to each of its own.
    pub fn shifted(&self, row: Matrix, trial: &Trial<'_>) -> Self {
        let ones = trial.ops.constant(trial.ones);
        self.with(None, move |ops, own, _| ops.multiply(own, &ones, Some(&row)))
    }

    /// Entry by entry.
    pub fn multiplied(&self, other: &Self) -> Self {
        self.with(Some(other.clone()), |ops, own, other| ops.multiply(own, other.expect("it was given"), None))
    }

    pub fn mapped(&self, map: Map) -> Self {
        self.with(None, move |ops, own, _| ops.map(own, map))
    }

    fn with(
        &self,
        other: Option<Self>,
        combine: impl Fn(&dyn Ops, &Matrix, Option<&Matrix>) -> Result<Matrix> + 'static,
    ) -> Self {
        let (own, second) = (self.clone(), other.clone());
        Self::new(self.width, &Vec::from_iter([self].into_iter().chain(&other)), move |segment| {
            let second = second.as_ref().map(|state| state.at(segment)).transpose()?;
            combine(segment.ops, &own.at(segment)?, second.as_ref())
        })
    }
}
