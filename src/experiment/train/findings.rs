//! From the tallies to the results, their table and their notes.

use super::line::{Course, Line};
use super::plan::TrainPlan;
use super::settings::Settings;
use super::tally::TrainTally;
use super::{answer, figures};
use crate::experiment::estimate::Estimate;
use crate::network::training::course::Statistic::{self, Alignment, KernelChange, Loss, Movement, TestLoss};
use crate::report::summary::{Column, Printed, Summary};
use crate::report::{Findings, to_two_digits};
use crate::results::TrainResult;

/// The last step of one setting at one width.
struct Row {
    last: TrainResult,
    estimates: [Estimate; Statistic::ALL.len()],
    loss: String,
    first_order: (Option<f64>, Option<f64>),
}

fn table(lines: &[Line<'_>]) -> Summary {
    let rows = Vec::from_iter(lines.iter().flat_map(|line| &line.courses).map(|course| {
        Row {
            last: TrainResult { curve: Vec::new(), ..course.last().clone() },
            estimates: Statistic::ALL.map(|statistic| *course.ends(statistic)[1]),
            loss: course
                .unresolved_loss()
                .map_or(course.ends(Loss)[1].printed(), |bound| format!("< {}", to_two_digits(bound))),
            first_order: (course.results[0].order, course.results[0].order_se),
        }
    }));
    let of = |heading, statistic: Statistic| Column::new(heading, move |row: &Row| row.estimates[statistic as usize]);
    let is_tested =
        lines.iter().flat_map(|line| &line.courses).any(|course| course.ends(TestLoss)[0].typical().is_some());
    let columns = [
        (lines.len() > 1).then(|| Column::new("setting", |row: &Row| row.last.setting.clone())),
        Some(Column::new("width", |row: &Row| row.last.width)),
        Some(Column::new("rate", |row: &Row| row.last.rate)),
        rows.iter().any(|row| row.last.diverged > 0.0).then(|| Column::new("diverged", |row: &Row| row.last.diverged)),
        Some(Column::new("loss", |row: &Row| row.loss.clone())),
        Some(Column::new("lazy loss", |row: &Row| row.last.loss_lazy)),
        is_tested.then(|| of("test loss", TestLoss)),
        Some(of("movement", Movement)),
        Some(of("kernel change", KernelChange)),
        Some(of("alignment", Alignment)),
        Some(Column::new("first order", |row: &Row| row.first_order)),
        Some(Column::new("order", |row: &Row| (row.last.order, row.last.order_se))),
    ];
    Summary::new(&rows, &Vec::from_iter(columns.into_iter().flatten()))
}

pub fn findings(settings: &Settings, plan: &TrainPlan, tallies: &[TrainTally]) -> Findings {
    let empty = TrainTally::default();
    let each = settings.trainings().zip(&plan.trainings).zip(tallies.iter().chain(std::iter::repeat(&empty)));
    let mut courses = each.map(|((training, planned), tally)| Course::new(settings, training, planned, tally));
    let of_setting = |setting| Line::new(setting, courses.by_ref().take(settings.options.widths.len()).collect());
    let lines = Vec::from_iter(settings.settings.iter().map(of_setting));
    let warnings =
        plan.warnings.iter().cloned().chain(lines.iter().flat_map(|line| answer::warnings(settings, line))).collect();
    let (lead, notes) = (answer::lead(settings, &lines), answer::notes(plan, &lines));
    let (summary, figures) = (table(&lines), figures::figures(settings, plan, &lines));
    let results = Vec::from_iter(lines.into_iter().flat_map(|line| line.courses).flat_map(|course| course.results));
    Findings {
        keys: &["setting", "width", "step"],
        summary,
        lead,
        notes,
        warnings,
        figures,
        ..Findings::new(results, &[])
    }
}
