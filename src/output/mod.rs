//! Text, CSV, JSON and figures, each made from a report alone.

mod csv;
pub mod figure;
pub mod files;
pub mod picture;
pub mod redrawing;
mod text;
