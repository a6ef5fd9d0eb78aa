//! The library's errors, and any panic, as Python's exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError, PyRuntimeError, PyValueError};
use pyo3::{PyErr, PyResult};
use widetail::Error;

/// A refusal of one keyword's value.
pub fn refusal(keyword: &str, cause: impl std::fmt::Display) -> PyErr {
    PyValueError::new_err(format!("`{keyword}`: {cause}"))
}

fn exception(error: Error) -> PyErr {
    match error {
        Error::Input(_) | Error::Setting(_) => PyValueError::new_err(error.to_string()),
        Error::Write { .. } => PyOSError::new_err(error.to_string()),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}

/// Calls the library. PyO3 would raise a panic as an exception that `except Exception` does not catch.
pub fn guarded<T>(work: impl FnOnce() -> widetail::Result<T>) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(work)).map(|outcome| outcome.map_err(exception)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
        Err(PyRuntimeError::new_err(format!("a fault in widetail itself: {}", cause.unwrap_or("a panic"))))
    })
}
