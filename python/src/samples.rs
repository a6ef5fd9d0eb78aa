//! Arrays for `fit`. They stay in Python, which is asked for a stretch at a time.

use std::ops::Range;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use widetail::{Error, Sample, Values};

#[pyclass(module = "widetail._native")]
#[derive(Default)]
pub struct Samples(pub Vec<Sample>);

fn fetch(read: &Bound<'_, PyAny>, places: Range<usize>) -> PyResult<Values> {
    let piece = read.call1((places.start, places.end))?;
    match piece.extract::<PyReadonlyArray1<'_, f32>>() {
        Ok(singles) => Ok(Values::Singles(singles.as_slice()?.to_vec())),
        Err(_) => Ok(Values::Floats(piece.extract::<PyReadonlyArray1<'_, f64>>()?.as_slice()?.to_vec())),
    }
}

#[pymethods]
impl Samples {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// `read(start, end)` gives the values at those places in row order, as contiguous float32 or float64.
    /// `dtype` is the type that they are stored in, and `model` tells two models' arrays apart.
    fn add(&mut self, model: Option<&str>, name: String, shape: Vec<usize>, dtype: &str, read: Py<PyAny>) {
        let subject = format!("the array {name:?} cannot be read");
        let sample = Sample::fetched(&name, &shape, move |places| {
            let fetched = Python::try_attach(|py| fetch(read.bind(py), places).map_err(|error| error.to_string()));
            fetched.ok_or(Error::Interrupted)?.map_err(|cause| Error::Input(format!("{subject}: {cause}").into()))
        });
        self.0.push(model.into_iter().fold(sample.stored_as(dtype), Sample::in_model));
    }

    fn skip(&mut self, model: Option<&str>, name: &str, reason: &str) {
        self.0.push(model.into_iter().fold(Sample::unreadable(name, reason), Sample::in_model));
    }
}
