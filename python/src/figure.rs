//! A figure, drawn only when it is looked at.

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::guarded;
use crate::keywords::request;
use crate::spelling::Keywords;

#[pyclass(frozen, module = "widetail._native")]
#[derive(Clone)]
pub struct Figure {
    #[pyo3(get)]
    name: String,
    #[pyo3(get)]
    caption: String,
    /// Packed, so that a report can be pickled, and opens even where its figures are another release's.
    packed: Vec<u8>,
    version: String,
}

const VERSION: &str = env!("CARGO_PKG_VERSION");

impl From<&widetail::Figure> for Figure {
    fn from(figure: &widetail::Figure) -> Self {
        let packed = postcard::to_allocvec(figure).expect("plain data goes into memory");
        Self::new(figure.name().into(), figure.caption(), packed, VERSION.into())
    }
}

impl Figure {
    fn unpacked(&self) -> PyResult<widetail::Figure> {
        postcard::from_bytes(&self.packed).ok().filter(|_| self.version == VERSION).ok_or_else(|| {
            PyRuntimeError::new_err(format!(
                "this figure was pickled by widetail {}, and only that draws it",
                self.version
            ))
        })
    }
}

#[pymethods]
impl Figure {
    #[new]
    fn new(name: String, caption: String, packed: Vec<u8>, version: String) -> Self {
        Self { name, caption, packed, version }
    }

    fn __getnewargs__(&self) -> (&str, &str, &[u8], &str) {
        (&self.name, &self.caption, &self.packed, &self.version)
    }

    fn parts(&self, py: Python<'_>, keywords: Bound<'_, PyDict>) -> PyResult<Vec<Self>> {
        let (figure, request) = (self.unpacked()?, request(&keywords, Keywords::default())?);
        let parts = py.detach(|| guarded(Keywords::default(), || figure.parts(&request.figure_options()?)))?;
        Ok(parts.iter().map(Self::from).collect())
    }

    fn png(&self, py: Python<'_>, keywords: Bound<'_, PyDict>) -> PyResult<Vec<u8>> {
        let (figure, request) = (self.unpacked()?, request(&keywords, Keywords::default())?);
        py.detach(|| guarded(Keywords::default(), || figure.png(&request.figure_options()?)))
    }

    fn pdf(&self, py: Python<'_>, keywords: Bound<'_, PyDict>) -> PyResult<Vec<u8>> {
        let (figure, request) = (self.unpacked()?, request(&keywords, Keywords::default())?);
        py.detach(|| guarded(Keywords::default(), || figure.pdf(&request.figure_options()?)))
    }

    fn svg(&self, py: Python<'_>, keywords: Bound<'_, PyDict>) -> PyResult<String> {
        let (figure, request) = (self.unpacked()?, request(&keywords, Keywords::default())?);
        py.detach(|| guarded(Keywords::default(), || figure.svg(&request.figure_options()?)))
    }
}
