//! The operations on a GPU, for a group of trials. They are recorded, and their results stay there.

use std::cell::{OnceCell, RefCell};
use std::ops::{Range, RangeInclusive};

use super::constants::{Constant, Constants, Map, narrowed};
use super::interface::{Matrix, Ops, Random};
use crate::backend::gpu::{Buffer, Gpu, Recorder, Shader};
use crate::compute::draw::{self, Draw};
use crate::compute::features::transpose;
use crate::compute::multiply::{multiply, multiply_into};
use crate::compute::pivoted::{self, Factors, MAX_POINTS};
use crate::compute::product::{Finish, Product};
use crate::compute::softmax::{self, Mask};
use crate::compute::stack::Stack;
use crate::compute::trials::Numbered;
use crate::compute::{columns, map};
use crate::error::Result;
use crate::rng::counter::Key;
use crate::rng::draws::Recipe;

pub(super) const SEGMENT_LEN: usize = 1 << 12;

/// What a program keeps on a device.
pub struct DeviceConstants {
    table: Stack,
    /// A row as long as any other.
    ones: Stack,
    maps: Vec<Shader>,
    /// For normals, and for the first layer's weights.
    draws: [Shader; 2],
}

impl DeviceConstants {
    pub fn new(gpu: &Gpu, constants: &Constants) -> Result<Self> {
        let entry = |row, column| narrowed(constants.entry(row, column));
        Ok(Self {
            table: Stack::constant(gpu, constants.rows(), constants.columns, entry)?,
            ones: Stack::constant(gpu, 1, MAX_POINTS, |_, _| 1.0)?,
            maps: constants.functions.iter().map(map::shader).collect(),
            draws: [Recipe::NORMAL, constants.first_recipe].map(|recipe| draw::shader(&recipe, gpu.tuning.int64)),
        })
    }
}

pub struct GpuOps<'a, 'gpu> {
    pub recorder: RefCell<&'a mut Recorder<'gpu>>,
    pub constants: &'a DeviceConstants,
    pub key: Key,
    pub trials: &'a Numbered,
    /// Set by a trial that strays.
    pub alarm: &'a Buffer,
}

/// The one form of product, AᵀB, needs some matrices transposed, and makes some so.
#[derive(Default)]
struct Values {
    upright: OnceCell<Stack>,
    transposed: Option<Stack>,
}

fn from_upright(stack: Stack) -> Matrix {
    Matrix::new(stack.rows, stack.columns, Values { upright: stack.into(), transposed: None })
}

fn from_transposed(stack: Stack) -> Matrix {
    Matrix::new(stack.columns, stack.rows, Values { transposed: Some(stack), ..Values::default() })
}

impl GpuOps<'_, '_> {
    pub fn upright<'m>(&self, matrix: &'m Matrix) -> Result<&'m Stack> {
        let Values { upright, transposed } = matrix.values();
        if let Some(stack) = upright.get() {
            return Ok(stack);
        }
        let transposed = transposed.as_ref().expect("a matrix has one of its forms");
        let made = transpose(&mut self.recorder.borrow_mut(), transposed)?;
        Ok(upright.get_or_init(|| made))
    }

    /// Its transpose, which is not cached, since that would double the memory of a state that is kept.
    fn lying(&self, matrix: &Matrix) -> Result<Stack> {
        match &matrix.values::<Values>().transposed {
            Some(stack) => Ok(stack.clone()),
            None => {
                let upright = self.upright(matrix)?;
                transpose(&mut self.recorder.borrow_mut(), upright)
            }
        }
    }

    fn ones(&self, rows: usize, columns: usize) -> Stack {
        self.constants.ones.corner(1, columns).repeated(rows)
    }

    fn record(&self, product: Product<'_>, weight: f64, onto: Option<&Stack>) -> Result<Stack> {
        let finish = onto.map_or(Finish::Keep, |onto| Finish::Add(1.0, onto));
        product.weighted(weight).finish(finish).record(&mut self.recorder.borrow_mut())
    }
}

impl Ops for GpuOps<'_, '_> {
    fn segment_len(&self, allowed: RangeInclusive<usize>) -> usize {
        SEGMENT_LEN.clamp(*allowed.start(), *allowed.end())
    }

    fn constant(&self, constant: Constant) -> Matrix {
        let table = &self.constants.table;
        from_upright(table.part(constant.range(), 0..table.columns))
    }

    fn draw(&self, Random { purpose, layer, columns, recipe }: Random, neurons: Range<usize>) -> Result<Matrix> {
        let draw = Draw { layer, neurons, recipe, ..Draw::normal(self.key, purpose, columns, 0) };
        let shader = &self.constants.draws[usize::from(recipe != Recipe::NORMAL)];
        draw.record(&mut self.recorder.borrow_mut(), shader, self.trials).map(from_transposed)
    }

    fn product(&self, a: &Matrix, b: &Matrix, weight: f64, onto: Option<&Matrix>) -> Result<Matrix> {
        let onto = onto.map(|onto| self.upright(onto)).transpose()?;
        self.record(Product::new(&self.lying(a)?, self.upright(b)?), weight, onto).map(from_upright)
    }

    fn transposed(&self, a: &Matrix) -> Matrix {
        let Values { upright, transposed } = a.values();
        let swapped = Values {
            upright: transposed.clone().map_or_else(OnceCell::new, OnceCell::from),
            transposed: upright.get().cloned(),
        };
        Matrix::new(a.columns, a.rows, swapped)
    }

    fn join(&self, parts: &[(&Matrix, Range<usize>)]) -> Result<Matrix> {
        let columns = parts[0].0.columns;
        let views = parts.iter().map(|(part, rows)| Ok(self.upright(part)?.part(rows.clone(), 0..columns)));
        let views = views.collect::<Result<Vec<Stack>>>()?;
        if let [only] = &views[..] {
            return Ok(from_upright(only.clone()));
        }
        let count = views.iter().map(|view| view.count).max().unwrap_or(1);
        let (recorder, mut first) = (&mut self.recorder.borrow_mut(), 0);
        let out = Stack::blank(recorder, [count, views.iter().map(|view| view.rows).sum(), columns])?;
        for view in &views {
            multiply_into(
                recorder,
                view,
                &self.ones(1, columns),
                None,
                &out.part(first..first + view.rows, 0..columns),
            )?;
            first += view.rows;
        }
        Ok(from_upright(out))
    }

    fn inner(&self, a: &Matrix, b: &Matrix, weight: f64, onto: Option<&Matrix>) -> Result<Matrix> {
        let onto = onto.map(|onto| self.upright(onto)).transpose()?;
        let product =
            if a.is(b) { Product::gram(self.upright(a)?) } else { Product::new(self.upright(a)?, self.upright(b)?) };
        self.record(product, weight, onto).map(from_upright)
    }

    fn column_sums(&self, a: &Matrix, weight: f64, onto: Option<&Matrix>) -> Result<Matrix> {
        let onto = onto.map(|onto| self.lying(onto)).transpose()?;
        let ones = self.ones(a.rows, 1);
        self.record(Product::new(self.upright(a)?, &ones), weight, onto.as_ref()).map(from_transposed)
    }

    fn column_maxima(&self, a: &Matrix, onto: Option<&Matrix>) -> Result<Matrix> {
        let (a, onto) = (self.upright(a)?, onto.map(|onto| self.upright(onto)).transpose()?);
        columns::record_maxima(&mut self.recorder.borrow_mut(), a, onto).map(from_upright)
    }

    fn count_sizes(&self, a: &Matrix, onto: Option<&Matrix>) -> Result<Matrix> {
        let a = self.upright(a)?;
        let by_column = from_upright(columns::record_counts(&mut self.recorder.borrow_mut(), a)?);
        self.product(&by_column, &from_upright(self.ones(a.columns, 1)), 1.0, onto)
    }

    fn softmax(&self, logits: &Matrix, mask: Mask) -> Result<[Matrix; 2]> {
        let logits = self.upright(logits)?;
        Ok(softmax::record(&mut self.recorder.borrow_mut(), logits, mask)?.map(from_upright))
    }

    fn multiply(&self, a: &Matrix, b: &Matrix, onto: Option<&Matrix>) -> Result<Matrix> {
        let onto = onto.map(|onto| self.upright(onto)).transpose()?;
        let (a, b) = (self.upright(a)?, self.upright(b)?);
        multiply(&mut self.recorder.borrow_mut(), a, b, onto).map(from_upright)
    }

    fn map(&self, a: &Matrix, Map { function, scalings, bounds }: Map) -> Result<Matrix> {
        let (a, scalings) = (self.upright(a)?, self.constant(scalings));
        let (shader, scalings) = (&self.constants.maps[function], self.upright(&scalings)?);
        map::record(&mut self.recorder.borrow_mut(), shader, a, scalings, bounds, self.alarm).map(from_upright)
    }

    fn factor(&self, covariance: &Matrix, range: pivoted::Range, with_undo: bool) -> Result<Factors<Matrix>> {
        let covariance = self.upright(covariance)?;
        let Factors { root, undo } =
            pivoted::record(&mut self.recorder.borrow_mut(), covariance, range, self.alarm, with_undo)?;
        Ok(Factors { root: from_upright(root), undo: undo.map(from_upright) })
    }
}
