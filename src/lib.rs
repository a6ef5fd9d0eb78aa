//! Monte Carlo for wide random networks, on a GPU or on all cores of a CPU.
//!
//! | Question | Type |
//! | --- | --- |
//! | How heavy is one neuron's contribution to the kernel? | [`Tail`] |
//! | How far is a width-N kernel from its limit, and how wide must it be? | [`Width`] |
//! | What is the limiting kernel on my data? | [`Kernel`] |
//! | What are an activation's Hermite coefficients and Orlicz norms? | [`Profile`] |
//! | Do random features beat a linear model? | [`Ridge`] |
//! | What does a transformer do to signals and gradients at initialisation? | [`Signal`] |
//! | What does gradient descent do to a wide network, its kernel and its tails? | [`Train`] |
//! | How heavy are the tails of my weights or activations, and where are their outliers? | [`Fit`] |
//! | What does the infinite network predict on my data, and how wide must a real one be to agree? | [`Predict`] |
//!
//! Start from a type's default, set its fields, and run it with [`RunOptions`]. The [`Report`]
//! holds the same fields as the command line's `report.json`, as the structs in [`results`].
//!
//! ```
//! use widetail::{RunOptions, Tail};
//!
//! let mut tail = Tail::default();
//! tail.activations = vec!["relu".parse()?, "x^3".parse()?];
//! tail.layer.rho = Some(0.9);
//! tail.samples = Some(10_000_000);
//! let report = tail.run(&RunOptions::default())?;
//! for result in report.tail_results().unwrap() {
//!     let [slope, se, exact] = [result.slope, result.slope_se, result.slope_exact].map(Option::unwrap);
//!     assert!((slope - exact).abs() < 5.0 * se);
//! }
//! println!("{report}");
//! # Ok::<(), widetail::Error>(())
//! ```
//!
//! Kernels and predictions come back as a [`Matrix`], from [`Report::kernels`] and [`Report::prediction`]. The crate's
//! `examples` folder has three short programs.
//!
//! The library never prints or exits, and writes files only where [`RunOptions::out`] says.

#![warn(missing_docs)]

mod backend;
// For the binary and the Python package, which are built from this same tree. It is no part of the API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod command;
mod compute;
mod data;
mod diagnostics;
mod disk;
mod error;
mod experiment;
mod math;
mod memory;
mod message;
mod model;
mod network;
mod options;
mod output;
mod regression;
mod report;
mod reproduce;
// For the same two front ends.
#[doc(hidden)]
pub mod request;
pub mod results;
mod rng;
mod run;
mod setting;
mod shell;
mod stats;
mod stored;
#[cfg(test)]
mod testing;
mod theory;
mod watch;

pub use backend::adapters::devices;
pub use backend::{Backend, DeviceInfo};
pub use data::frame::Frame;
pub use data::options::ReadOptions;
pub use data::sample::Sample;
pub use data::table::{Table, Values};
pub use diagnostics::bench::Bench;
pub use diagnostics::selftest::selftest;
pub use error::{Error, Result};
pub use experiment::activation::Profile;
pub use experiment::fit::{Centre, Fit};
pub use experiment::kernel::{Kernel, KernelSamples};
pub use experiment::layer::Layer;
pub use experiment::predict::fitted::{FittedNetwork, NewLabels};
pub use experiment::predict::options::Predict;
pub use experiment::ridge::options::Ridge;
pub use experiment::signal::options::Signal;
pub use experiment::stored::{Refit, merge, report, resume};
pub use experiment::tail::Tail;
pub use experiment::train::options::Train;
pub use experiment::width::Width;
pub use message::{Message, Name, Spelling};
pub use model::activation::Activation;
pub use model::feature_model::Model;
pub use model::network::{KernelKind, Sampler, Scaling};
pub use model::stat::Stat;
pub use network::transformer::recipe::Init;
pub use output::picture::Figure;
pub use report::Report;
pub use report::figure_options::{FigureOptions, Legend};
pub use report::matrix::{Matrix, Prediction};
pub use reproduce::{Claim, Reproduce, Reproduction, Verdict};
pub use rng::draws::{Precision, WeightLaw};
pub use run::engine::Engine;
pub use run::inputs::Input;
pub use run::options::{Destination, Event, RunOptions, Shard};
