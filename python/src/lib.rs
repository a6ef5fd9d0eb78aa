//! The compiled part of the Python package. `python/widetail` is its only caller, and `_native.pyi` there has its types.

mod engine;
mod errors;
mod figure;
mod keywords;
mod outcome;
mod samples;
mod spelling;
mod table;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use super::engine::Engine;
    #[pymodule_export]
    use super::figure::Figure;
    #[pymodule_export]
    use super::outcome::{Matrix, Network, Outcome};
    #[pymodule_export]
    use super::samples::Samples;
    #[pymodule_export]
    use super::table::Table;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Each device's kind, name and whether it is a software adapter.
    #[pyfunction]
    fn devices(py: Python<'_>) -> PyResult<Vec<(String, String, bool)>> {
        let devices = py.detach(|| super::errors::guarded(Default::default(), || Ok(widetail::devices())))?;
        Ok(devices.into_iter().map(|device| (device.kind, device.name, device.software)).collect())
    }

    /// Each setting of a command, with its doc.
    #[pyfunction]
    fn documented_settings(command: &str) -> Vec<(String, String)> {
        widetail::cli::documented_settings(command)
    }

    /// Runs the `widetail` command, and gives its exit status.
    #[pyfunction]
    fn command_line(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| widetail::cli::main(arguments))
    }
}
