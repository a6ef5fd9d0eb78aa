//! The library's errors, and any panic, as Python's exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError, PyRuntimeError, PyValueError};
use pyo3::{PyErr, PyResult};
use widetail::Error;

use crate::spelling::Keywords;

fn exception(error: Error, spelling: Keywords) -> PyErr {
    let text = spelling.spell(&error.message());
    match error {
        Error::Input(_) => PyValueError::new_err(text),
        Error::Write { .. } => PyOSError::new_err(text),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        _ => PyRuntimeError::new_err(text),
    }
}

/// Calls the library. PyO3 would raise a panic as an exception that `except Exception` does not catch.
pub fn guarded<T>(spelling: Keywords, work: impl FnOnce() -> widetail::Result<T>) -> PyResult<T> {
    let outcome = catch_unwind(AssertUnwindSafe(work));
    outcome.map(|outcome| outcome.map_err(|error| exception(error, spelling))).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
        Err(PyRuntimeError::new_err(format!("a fault in widetail itself: {}", cause.unwrap_or("a panic"))))
    })
}
