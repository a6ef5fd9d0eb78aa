//! Arrays on their way in. They come in small pieces, so that whatever their layout only one copy is ever held.

use numpy::{Element, PyReadonlyArray1};
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyIterator;
use widetail::Values;

use crate::errors::guarded;

/// It can be used once, since a use moves its values.
#[pyclass(module = "widetail._native")]
pub struct Table(Option<widetail::Table>);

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
    pub fn take(&mut self) -> PyResult<widetail::Table> {
        self.0.take().ok_or_else(|| PyValueError::new_err("this table has been used"))
    }

    fn made(make: impl FnOnce() -> widetail::Result<widetail::Table>) -> PyResult<Self> {
        guarded(make).map(Some).map(Self)
    }
}

#[pymethods]
impl Table {
    /// `pieces` are contiguous, of one axis and of this `dtype`, and follow each other in row order.
    #[staticmethod]
    fn from_pieces(py: Python<'_>, shape: Vec<usize>, dtype: &str, pieces: Bound<'_, PyIterator>) -> PyResult<Self> {
        let values = match dtype {
            "uint8" => Values::Bytes(gather(&shape, pieces)?),
            "float32" => Values::Singles(gather(&shape, pieces)?),
            _ => Values::Floats(gather(&shape, pieces)?),
        };
        py.detach(|| Self::made(|| widetail::Table::from_array(values, &shape)))
    }

    #[staticmethod]
    fn from_words(words: Vec<String>) -> PyResult<Self> {
        Self::made(|| widetail::Table::from_words(&words))
    }

    fn with_labels(&mut self, column: &mut Self) -> PyResult<Self> {
        let (table, column) = (self.take()?, column.take()?);
        Self::made(|| table.with_labels(column))
    }

    fn with_names(&mut self, names: Vec<String>) -> PyResult<Self> {
        let table = self.take()?;
        Self::made(|| table.with_names(names))
    }
}
