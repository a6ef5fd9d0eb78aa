//! What the commands that learn from labelled data share.
//!
//! Three words name sets of rows. A *point* is the rows that are equal. A *group* is the points that are nearly equal,
//! and stays on one side of every split. A *fold* is the groups that are left out together.

pub mod baselines;
pub mod calibration;
mod chances;
pub mod classes;
pub mod coding;
pub mod copies;
pub mod labelled;
pub mod labels;
pub mod linear;
mod near;
pub mod noise;
pub mod process;
mod repeats;
pub mod scores;
mod spread;
pub mod standardise;
pub mod support;
pub mod targets;
pub mod tested;
