//! Weight matrices that last for a trial, and that gradient descent changes.
//!
//! W has m rows and n columns, and starts as standard normals. A gradient in it is GXᵀ/√(mn), for the inputs X and the
//! gradients G in the outputs. Each matrix is [stored](stored) or [revealed](revealed), whichever is cheaper.

mod revealed;
mod stored;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::compute::ops::constants::Map;
use crate::compute::ops::interface::{Matrix, Ops, Random};
use crate::error::Result;
use crate::rng::counter::Purpose;
use revealed::Revealed;
pub use revealed::is_new;
use stored::Stored;

/// A matrix is revealed if both of its sides are this many times the columns that it will ever meet.
const REVEALED_FROM: usize = 4;

/// `scales` is a row, by which each column of the matrix beside it is multiplied first.
pub trait Weights {
    /// WX/√n, plus `onto`.
    fn times(&self, ops: &dyn Ops, inputs_and_scales: [&Matrix; 2], onto: Option<&Matrix>) -> Result<Matrix>;

    /// WᵀG/√m.
    fn transposed_times(&self, ops: &dyn Ops, gradients_and_scales: [&Matrix; 2]) -> Result<Matrix>;

    /// One step along the gradient of G and X.
    fn descend(&self, ops: &dyn Ops, gradients_and_inputs: [&Matrix; 2], scales: &Matrix) -> Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Stored,
    Revealed,
}

/// With the velocity u ← `momentum` u + gradient, a step is W ← W − `rate` u.
#[derive(Clone, Copy)]
pub struct Schedule {
    pub rate: f64,
    pub momentum: f64,
    /// Of all the passes together.
    pub columns: usize,
    /// For all the matrices, in place of the cheaper one.
    pub form: Option<Form>,
    /// From [`is_new`].
    pub is_new: Map,
}

/// A dense layer's place in its network.
#[derive(Clone, Copy)]
pub struct Site {
    /// Its number in the counter.
    pub layer: usize,
    /// m and n.
    pub shape: [usize; 2],
    /// Whether its inputs are the network's own.
    pub is_first: bool,
}

impl Schedule {
    pub fn form_of(self, [rows, columns]: [usize; 2]) -> Form {
        let is_large = rows.min(columns) >= REVEALED_FROM * self.columns;
        self.form.unwrap_or(if is_large { Form::Revealed } else { Form::Stored })
    }
}

type ByLayer = RefCell<BTreeMap<usize, (Site, Rc<dyn Weights>)>>;

/// One trial's matrices. Each is made when its layer first asks for it.
pub struct Parameters {
    schedule: Schedule,
    weights: ByLayer,
    biases: ByLayer,
}

impl Parameters {
    pub fn new(schedule: Schedule) -> Self {
        Self { schedule, weights: RefCell::default(), biases: RefCell::default() }
    }

    pub fn weights(&self, site: Site, ops: &dyn Ops) -> Result<Rc<dyn Weights>> {
        remembered(&self.weights, site, || match self.schedule.form_of(site.shape) {
            Form::Stored => self.stored(site, Purpose::Weights, ops),
            Form::Revealed => Ok(Rc::new(Revealed::new(site, self.schedule))),
        })
    }

    /// They are a matrix with one column.
    pub fn biases(&self, site: Site, ops: &dyn Ops) -> Result<Rc<dyn Weights>> {
        remembered(&self.biases, site, || {
            self.stored(Site { shape: [site.shape[0], 1], ..site }, Purpose::LayerBiases, ops)
        })
    }

    fn stored(&self, site: Site, purpose: Purpose, ops: &dyn Ops) -> Result<Rc<dyn Weights>> {
        let ([rows, columns], is_transposed) = Stored::layout(site);
        let values = ops.draw(Random::normal(purpose, site.layer, columns), 0..rows)?;
        Ok(Rc::new(Stored::new(values, is_transposed, self.schedule)))
    }

    /// The shapes of the weights so far.
    pub fn shapes(&self) -> Vec<[usize; 2]> {
        self.weights.borrow().values().map(|(site, _)| site.shape).collect()
    }
}

fn remembered(known: &ByLayer, site: Site, make: impl FnOnce() -> Result<Rc<dyn Weights>>) -> Result<Rc<dyn Weights>> {
    if let Some((_, weights)) = known.borrow().get(&site.layer) {
        return Ok(weights.clone());
    }
    let made = make()?;
    known.borrow_mut().insert(site.layer, (site, made.clone()));
    Ok(made)
}
