//! The exact moments of random features on a GPU: the twin of `theory::risk`, which has the formulas.
//! Order 0, the features' mean, is kept apart, or in f32 a large mean would drown the other orders.

pub(super) mod closest;
pub(super) mod moments;
pub(super) mod spectrum;

pub use closest::{Findings, Population};
pub use moments::Moments;
pub use spectrum::{Expansion, Table};

use super::source::{self, ITEM_GROUP};
use crate::model::expr::wgsl_float;
use crate::theory::risk::{LAST_POWER, LEAST_CLOSEST};
use crate::theory::scaled_series::{MAX_ORDERS, PANEL_WIDTH};

/// A spectrum has a column for each feature, and these rows before its coefficients.
const LEADING_ROWS: [&str; 3] = ["SHRINK_ROW", "VARIANCE_ROW", "ORDERS_ROW"];
pub const SPECTRUM_ROWS: usize = LEADING_ROWS.len() + MAX_ORDERS;

fn shared_wgsl() -> String {
    let rows: Vec<_> = LEADING_ROWS.into_iter().chain(["FIRST_ORDER_ROW"]).zip(0..).collect();
    let floats = [("LAST_POWER", LAST_POWER), ("LEAST_CLOSEST", LEAST_CLOSEST), ("PANEL_WIDTH", PANEL_WIDTH)];
    let floats = floats.map(|(name, value)| format!("const {name} = {};\n", wgsl_float(value as f32)));
    let orders = source::constants(&[("MAX_ORDERS", MAX_ORDERS as u64)]);
    source::stacks(ITEM_GROUP) + &source::constants(&rows) + &orders + &floats.concat()
}
