//! The operations on a GPU, for a group of trials. They are recorded, and their results stay there.
//!
//! A matrix is a stack, in which the heads of one trial follow one another.

use std::cell::{OnceCell, RefCell};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use super::constants::{Constant, Constants, DeviceConstants, Map, clamped_to_f32};
use super::interface::{Matrix, Ops, Random};
use crate::backend::gpu::{Buffer, Recorder};
use crate::compute::attention::Scoring;
use crate::compute::attention::gpu::{Heads, repeated, summed};
use crate::compute::columns::Reduction;
use crate::compute::features::{transpose, transpose_into};
use crate::compute::map::Alarms;
use crate::compute::multiply::{multiply, multiply_into, packed};
use crate::compute::pivoted::{self, Factors};
use crate::compute::product::{Factor, Product};
use crate::compute::stack::Stack;
use crate::compute::trials::Numbered;
use crate::compute::{counts, map, pick, ranks, turn};
use crate::error::Result;
use crate::rng::counter::Key;
use crate::rng::draws::Recipe;

/// Each segment costs its own dispatches, so one holds a whole state of most models.
pub(super) fn segment_len(columns: usize, allowed: RangeInclusive<usize>) -> usize {
    const SEGMENT_FLOATS: usize = 1 << 21;
    (SEGMENT_FLOATS / columns).next_power_of_two().clamp(1 << 12, 1 << 15).clamp(*allowed.start(), *allowed.end())
}

pub struct GpuOps<'a, 'gpu> {
    pub recorder: RefCell<&'a mut Recorder<'gpu>>,
    constants: Arc<DeviceConstants>,
    key: Key,
    trials: &'a Numbered,
    /// Set by a trial that strays.
    alarm: &'a Buffer,
    /// An entry for each trial, which maps then set in the alarm's place.
    strays: Option<Stack>,
}

/// Products read a stack either way. The other operations need it upright.
struct Values {
    stack: Stack,
    is_transposed: bool,
    upright: OnceCell<Stack>,
}

fn of_stack(stack: Stack, is_transposed: bool) -> Matrix {
    let (rows, columns) = if is_transposed { (stack.columns, stack.rows) } else { (stack.rows, stack.columns) };
    Matrix::new(rows, columns, Values { stack, is_transposed, upright: OnceCell::new() })
}

fn of_heads(stack: Stack, heads: usize) -> Matrix {
    let mut matrix = of_stack(stack, false);
    matrix.heads = heads;
    matrix
}

fn as_factor(matrix: &Matrix) -> Factor<'_> {
    let Values { stack, is_transposed, .. } = matrix.values();
    if *is_transposed { stack.transposed() } else { stack.into() }
}

impl<'a, 'gpu> GpuOps<'a, 'gpu> {
    pub fn new(
        recorder: &'a mut Recorder<'gpu>,
        constants: &Constants,
        key: Key,
        trials: &'a Numbered,
        alarm: &'a Buffer,
    ) -> Result<Self> {
        Ok(Self {
            constants: constants.on(recorder.gpu())?,
            recorder: recorder.into(),
            key,
            trials,
            alarm,
            strays: None,
        })
    }

    pub(super) fn with_strays_apart(self) -> Result<Self> {
        let strays = self.record(|recorder| Stack::zeros(recorder, [self.trials.count, 1, 1]))?;
        Ok(Self { strays: Some(strays), ..self })
    }

    pub fn upright<'m>(&self, matrix: &'m Matrix) -> Result<&'m Stack> {
        let Values { stack, is_transposed, upright } = matrix.values();
        if *is_transposed && upright.get().is_none() {
            let made = self.record(|recorder| transpose(recorder, stack))?;
            upright.get_or_init(|| made);
        }
        Ok(upright.get().unwrap_or(stack))
    }

    fn upright_if_any<'m>(&self, matrix: Option<&'m Matrix>) -> Result<Option<&'m Stack>> {
        matrix.map(|matrix| self.upright(matrix)).transpose()
    }

    fn all_upright<'m>(&self, [a, b, c]: [&'m Matrix; 3]) -> Result<[&'m Stack; 3]> {
        Ok([self.upright(a)?, self.upright(b)?, self.upright(c)?])
    }

    fn record<T>(&self, work: impl FnOnce(&mut Recorder<'gpu>) -> Result<T>) -> Result<T> {
        work(&mut self.recorder.borrow_mut())
    }

    fn reduce(&self, reduction: Reduction<'_>, a: &Matrix, onto: Option<&Matrix>) -> Result<Matrix> {
        let (values, onto) = (self.upright(a)?, self.upright_if_any(onto)?);
        Ok(of_heads(self.record(|recorder| reduction.record(recorder, values, onto))?, a.heads))
    }

    /// The same values, with this many heads.
    fn regrouped(&self, a: &Matrix, heads: usize) -> Result<Matrix> {
        let stack = self.upright(a)?;
        let shape = [stack.count / a.heads * heads, a.rows * a.heads / heads, a.columns];
        Ok(of_heads(self.record(|recorder| packed(recorder, stack))?.reshaped(shape), heads))
    }
}

impl Ops for GpuOps<'_, '_> {
    fn segment_len(&self, allowed: RangeInclusive<usize>) -> usize {
        segment_len(self.constants.columns, allowed)
    }

    fn constant(&self, constant: Constant) -> Matrix {
        of_stack(self.constants.table.part(constant.range(), 0..constant.columns), false)
    }

    fn given(&self, [rows, columns]: [usize; 2], entry: &(dyn Fn(usize, usize) -> f64 + Sync)) -> Result<Matrix> {
        let entry = |_, row, column| clamped_to_f32(entry(row, column));
        Ok(of_stack(self.record(|recorder| Stack::upload(recorder, [1, rows, columns], entry))?, false))
    }

    fn draw(&self, random: Random, neurons: Range<usize>) -> Result<Matrix> {
        let draw = random.of_neurons(self.key, neurons);
        let shader = &self.constants.draws[usize::from(random.recipe != Recipe::NORMAL)];
        Ok(of_stack(self.record(|recorder| draw.record(recorder, shader, self.trials))?, true))
    }

    fn scaled_product(
        &self,
        [a, b]: [&Matrix; 2],
        weight: f64,
        scales: Option<&Matrix>,
        onto: Option<&Matrix>,
    ) -> Result<Matrix> {
        let (scales, onto) = (self.upright_if_any(scales)?, self.upright_if_any(onto)?);
        let product = Product::new(as_factor(a).transposed(), as_factor(b)).weighted(weight).scaled(scales);
        Ok(of_stack(self.record(|recorder| product.record_onto(recorder, onto))?, false))
    }

    fn transposed(&self, a: &Matrix) -> Matrix {
        let Values { stack, is_transposed, .. } = a.values();
        of_stack(stack.clone(), !is_transposed)
    }

    fn join(&self, parts: &[(&Matrix, Range<usize>)]) -> Result<Matrix> {
        let &Matrix { columns, heads, .. } = parts[0].0;
        let views = parts.iter().map(|(part, rows)| Ok(self.upright(part)?.part(rows.clone(), 0..columns)));
        let views = views.collect::<Result<Vec<Stack>>>()?;
        if let [only] = &views[..] {
            return Ok(of_heads(only.clone(), heads));
        }
        let count = views.iter().map(|view| view.count).max().unwrap_or(1);
        let (recorder, mut first) = (&mut self.recorder.borrow_mut(), 0);
        let out = Stack::blank(recorder, [count, views.iter().map(|view| view.rows).sum(), columns])?;
        for view in &views {
            multiply_into(recorder, &[view], &out.part(first..first + view.rows, 0..columns))?;
            first += view.rows;
        }
        Ok(of_heads(out, heads))
    }

    fn appended(&self, a: Option<Matrix>, b: &Matrix, most: usize) -> Result<Matrix> {
        // It is held transposed, since a part can start at any row but not at any column.
        let all = match &a {
            Some(a) => a.values::<Values>().stack.with_rows(a.columns + b.columns),
            None => {
                let room = self.record(|recorder| Stack::blank(recorder, [self.trials.count, most, b.rows]))?;
                room.with_rows(b.columns)
            }
        };
        let (values, place) = (self.upright(b)?, all.part(all.rows - b.columns..all.rows, 0..b.rows));
        self.record(|recorder| transpose_into(recorder, values, &place))?;
        Ok(of_stack(all, true))
    }

    fn strays(&self) -> Result<Matrix> {
        let strays = self.strays.as_ref().expect("the program reads its own strays");
        Ok(of_stack(self.record(|recorder| multiply(recorder, &[strays]))?, false))
    }

    fn pick_rows(&self, a: &Matrix, places: &Matrix) -> Result<Matrix> {
        let transposed = self.transposed(a);
        let (values, places) = (self.upright(&transposed)?, self.upright(places)?);
        Ok(of_stack(self.record(|recorder| pick::record(recorder, values, places))?, false))
    }

    fn inner(&self, a: &Matrix, b: &Matrix, weight: f64, onto: Option<&Matrix>) -> Result<Matrix> {
        let onto = self.upright_if_any(onto)?;
        let product = if a.is(b) { Product::gram(as_factor(a)) } else { Product::new(as_factor(a), as_factor(b)) };
        Ok(of_stack(self.record(|recorder| product.weighted(weight).record_onto(recorder, onto))?, false))
    }

    fn column_sums(&self, a: &Matrix, b: Option<&Matrix>, weight: f64, onto: Option<&Matrix>) -> Result<Matrix> {
        self.reduce(self.upright_if_any(b)?.map_or(Reduction::Sums(weight), |b| Reduction::Dots(b, weight)), a, onto)
    }

    fn column_maxima(&self, a: &Matrix, onto: Option<&Matrix>) -> Result<Matrix> {
        self.reduce(Reduction::Maxima, a, onto)
    }

    fn count_sizes(&self, a: &Matrix, onto: Option<&Matrix>) -> Result<Matrix> {
        let (a, onto) = (self.upright(a)?, self.upright_if_any(onto)?);
        Ok(of_stack(self.record(|recorder| counts::record(recorder, a, onto))?, false))
    }

    fn multiply_add(&self, operands: &[&Matrix]) -> Result<Matrix> {
        let stacks = operands.iter().map(|operand| self.upright(operand)).collect::<Result<Vec<_>>>()?;
        Ok(of_heads(self.record(|recorder| multiply(recorder, &stacks))?, operands[0].heads))
    }

    fn split_heads(&self, a: &Matrix, heads: usize) -> Result<Matrix> {
        self.regrouped(a, heads)
    }

    fn join_heads(&self, a: &Matrix) -> Result<Matrix> {
        self.regrouped(a, 1)
    }

    fn turn(&self, a: &Matrix, [cosines, sines]: [&Matrix; 2], direction: f32, scales: &Matrix) -> Result<Matrix> {
        let (values, tables) = (self.upright(a)?, self.all_upright([cosines, sines, scales])?);
        Ok(of_heads(self.record(|recorder| turn::record(recorder, values, tables, direction))?, a.heads))
    }

    fn repeat_heads(&self, a: &Matrix, heads: usize) -> Result<Matrix> {
        let stack = self.upright(a)?;
        Ok(of_heads(self.record(|recorder| repeated(recorder, stack, heads))?, heads))
    }

    fn sum_heads(&self, a: &Matrix) -> Result<Matrix> {
        let stack = self.upright(a)?;
        Ok(of_stack(self.record(|recorder| summed(recorder, stack, a.heads))?, false))
    }

    fn ranks(&self, a: &Matrix) -> Result<Matrix> {
        let stack = self.upright(a)?;
        Ok(of_heads(self.record(|recorder| ranks::record(recorder, stack))?, a.heads))
    }

    fn attend(&self, heads: [&Matrix; 3], scoring: Scoring) -> Result<[Matrix; 3]> {
        let (stacks, count) = (self.all_upright(heads)?, heads[0].heads);
        let [outputs, entropies, peaks] =
            self.record(|recorder| Heads::new(recorder, stacks, scoring)?.forward(recorder, count))?;
        Ok([of_heads(outputs, count), of_stack(entropies, false), of_stack(peaks, false)])
    }

    fn attend_back(&self, heads: [&Matrix; 3], scoring: Scoring, gradient: &Matrix) -> Result<[Matrix; 3]> {
        let (stacks, gradient) = (self.all_upright(heads)?, self.upright(gradient)?);
        let found = self.record(|recorder| Heads::new(recorder, stacks, scoring)?.backward(recorder, gradient))?;
        Ok([0, 1, 2].map(|at| of_heads(found[at].clone(), heads[at].heads)))
    }

    fn map(&self, a: &Matrix, Map { function, scalings, bounds }: Map) -> Result<Matrix> {
        let (values, scalings) = (self.upright(a)?, self.constant(scalings));
        let (shader, scalings) = (&self.constants.maps[function], self.upright(&scalings)?);
        let alarms = self.strays.as_ref().map_or(Alarms::One(self.alarm), Alarms::EachTrial);
        Ok(of_heads(self.record(|recorder| map::record(recorder, shader, values, scalings, bounds, alarms))?, a.heads))
    }

    fn factor(&self, covariance: &Matrix, range: pivoted::Range, with_undo: bool) -> Result<Factors<Matrix>> {
        let covariance = self.upright(covariance)?;
        let Factors { root, undo } =
            self.record(|recorder| pivoted::record(recorder, covariance, range, self.alarm, with_undo))?;
        Ok(Factors { root: of_stack(root, false), undo: undo.map(|undo| of_stack(undo, false)) })
    }
}
