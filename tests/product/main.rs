//! The product as its users see it: the public API and the command line.
//!
//! Statistical tests have fixed seeds, so they pass or fail for good. Each states the chance that
//! correct code would fail it under a new random stream.

mod accuracy;
mod attention;
mod bench;
mod command_line;
mod deep_networks;
mod deep_tail;
mod figures;
mod fit;
mod fit_coverage;
mod fit_files;
mod fit_outliers;
mod fit_quantised;
mod kernel;
mod labelled;
mod layers;
mod library;
mod machines;
mod moments;
mod network_tail;
mod patience;
mod predict;
mod pretraining;
mod regression;
mod ridge;
mod signal;
mod stored_runs;
mod support;
mod sweeps;
mod tables;
mod tail;
mod train;
mod width;
