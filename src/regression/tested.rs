//! New points beside those that are learnt from. Their tables are the points, and then their labels if those are apart.

use std::sync::Arc;

use super::coding::{Coding, Label, UNSEEN};
use super::labels::{Given, index_warning};
use crate::data::common::counted;
use crate::data::table::refused;
use crate::data::{Table, libsvm};
use crate::error::{Result, require};
use crate::message::{Message, message};
use crate::setting::{AGAINST, AGAINST_LABELS, INPUTS};

/// Gives both the same columns, which only libsvm files may lack so far.
pub fn aligned(inputs: &Arc<Table>, against: &Arc<Table>) -> Result<[Arc<Table>; 2]> {
    let widened = |table: &Arc<Table>, other: &Table| {
        libsvm::widened_for(table, other).map(|wider| wider.map_or(table.clone(), Arc::new)).map_err(refused)
    };
    let inputs = widened(inputs, against)?;
    let against = widened(against, &inputs)?;
    require_columns(&against, inputs.columns()).map(|()| [inputs, against])
}

pub fn require_columns(against: &Table, ours: usize) -> Result<()> {
    let theirs = against.columns();
    require!(ours == theirs, "the points of {AGAINST} have {theirs} values each, and those of {INPUTS} have {ours}");
    Ok(())
}

pub fn test_labels(coding: &Coding, tested: &[Arc<Table>]) -> Result<Vec<Option<Label>>> {
    match tested {
        [] => Ok(Vec::new()),
        [points] if points.labels.is_none() => Ok(vec![None; points.rows()]),
        _ => coding.coded(&Given::new(tested, AGAINST_LABELS, !coding.has_classes())?),
    }
}

/// Notes and warnings, where `gaps` of their values are missing.
pub fn remarks_on_new_points<'a>(
    coding: &Coding,
    labels: impl Iterator<Item = &'a Label>,
    gaps: usize,
    tested: &[Arc<Table>],
) -> [Vec<Message>; 2] {
    let of_gaps = (gaps > 0).then(|| {
        message!("{} filled in among the new points, with the training rows' mean.", counted(gaps, "missing value"))
    });
    let unseen = labels.filter(|label| coding.has_classes() && label[..] == [UNSEEN]).count();
    let of_unseen = (unseen > 0)
        .then(|| message!("{} of a class that no training row has, counted as wrong", counted(unseen, "new point")));
    [Vec::from_iter(of_gaps), tested.first().and_then(|_| index_warning(tested)).into_iter().chain(of_unseen).collect()]
}
