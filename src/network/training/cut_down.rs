//! Short trainings of small, well-conditioned networks that between them take every shader that a run does, for the check of a GPU.

use faer::Mat;

use super::program::{Descent, Task, Training};
use crate::compute::cut_down::USUAL_POINTS;
use crate::compute::pivoted::LARGE_FROM;
use crate::error::Result;
use crate::model::expr::Expr;
use crate::network::cut_down::designs;
use crate::network::planner::add_probe;
use crate::network::program::Inputs;
use crate::network::weights::Form;
use crate::watch::Watch;

const PROBED_WIDTH: usize = 64;

/// A linear network in each form of weights, and an untrained one for each function. Each comes with the share by which
/// devices may differ.
pub fn trainings(like: &[Training]) -> Result<Vec<(Training, f64)>> {
    let mut probes: Vec<(Expr, f64)> = Vec::new();
    like.iter().flat_map(|training| &training.probes).for_each(|(phi, gain)| add_probe(&mut probes, phi, *gain));
    let (columns, has_attention) = (like[0].constants.columns, like.iter().any(|training| training.has_attention));
    let task = |points: usize| Task {
        inputs: Inputs::well_conditioned(points),
        training_points: points,
        labels: Mat::from_fn(1, points, |_, point| if point % 3 == 1 { -1.0 } else { 1.0 }),
        pair: [0, 1],
        thresholds: Vec::new(),
    };
    let (points, watch, mut all) = (columns.min(USUAL_POINTS), Watch::default(), Vec::new());
    let factored = if columns >= LARGE_FROM && like.iter().any(Training::reveals) { LARGE_FROM } else { points };
    for (place, (mut design, margin)) in designs(&probes, true, false, has_attention).into_iter().enumerate() {
        let kinds = match place {
            0 => vec![(Form::Stored, points, 2, PROBED_WIDTH), (Form::Revealed, factored, 1, 3 * factored + 16)],
            _ => vec![(Form::Stored, points, 0, PROBED_WIDTH)],
        };
        for (form, points, steps, width) in kinds {
            design.width = width;
            let descent = Descent { gamma: (width as f64).sqrt(), rate: 0.05, momentum: 0.5, steps };
            all.push((Training::in_form(Some(form), &design, &task(points), descent, &watch)?, margin));
        }
    }
    Ok(all)
}
