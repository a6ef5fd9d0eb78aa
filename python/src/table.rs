//! Arrays on their way in. They come in small pieces, so that whatever their layout only one copy is ever held.

use numpy::{Element, PyReadonlyArray1};
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyIterator;
use widetail::{Frame, Values};

use crate::errors::guarded;

/// It can be used once, since a use moves its values.
#[pyclass(module = "widetail._native")]
pub struct Table(Option<Frame>);

fn gather<T: Element + Copy>(shape: &[usize], pieces: Bound<'_, PyIterator>) -> PyResult<Vec<T>> {
    let mut values = Vec::new();
    let count = shape.iter().try_fold(1usize, |count, &side| count.checked_mul(side));
    count
        .and_then(|count| values.try_reserve_exact(count).ok())
        .ok_or_else(|| PyMemoryError::new_err(format!("there is no room for an array of the shape {shape:?}")))?;
    for piece in pieces {
        values.extend_from_slice(piece?.extract::<PyReadonlyArray1<'_, T>>()?.as_slice()?);
    }
    Ok(values)
}

impl Table {
    pub fn take(&mut self) -> PyResult<Frame> {
        self.0.take().ok_or_else(|| PyValueError::new_err("this table has been used"))
    }

    fn made(make: impl FnOnce() -> widetail::Result<Frame>) -> PyResult<Self> {
        guarded(Default::default(), make).map(Some).map(Self)
    }
}

#[pymethods]
impl Table {
    /// `pieces` are contiguous, of one axis and of this `dtype`, and follow each other in row order.
    #[staticmethod]
    fn from_pieces(shape: Vec<usize>, dtype: &str, pieces: Bound<'_, PyIterator>) -> PyResult<Self> {
        let values = match dtype {
            "uint8" => Values::Bytes(gather(&shape, pieces)?),
            "float32" => Values::Singles(gather(&shape, pieces)?),
            _ => Values::Floats(gather(&shape, pieces)?),
        };
        Self::made(|| Frame::new(values, &shape))
    }

    fn with_names(&mut self, names: Vec<String>) -> PyResult<Self> {
        let frame = self.take()?;
        Self::made(|| frame.with_names(names))
    }

    fn with_words(&mut self, column: usize, words: Vec<String>) -> PyResult<Self> {
        let frame = self.take()?;
        Self::made(|| frame.with_words(column, words))
    }
}
