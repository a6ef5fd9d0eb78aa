//! From the tallies to the results, their table and their notes.

use super::estimates::Estimates;
use super::line::Line;
use super::line::prefix;
use super::settings::Settings;
use super::tally::SignalTally;
use super::{SignalPlan, answer, figures};
use crate::experiment::estimate::Estimate;
use crate::network::signal::measured::Statistic::{self, Entropy, Gap, Gradient, Kurtosis, Peak, Rms};
use crate::report::summary::{Column, Printed, Summary};
use crate::report::{Findings, with_error};
use crate::stats::median::Median;

fn cosine(gap: &Estimate) -> String {
    match (gap.mean, gap.se, gap.median) {
        (Some(gap), Some(se), _) if gap < 1e-3 => format!("1 − {}", with_error(gap, se)),
        (None, _, Some(gap)) if gap.value < 1e-2 => format!("1 − [median {}]", gap.printed()),
        (None, _, Some(Median { value, low, high })) => {
            format!("median {:.3} ({:.3} to {:.3})", 1.0 - value, 1.0 - high, 1.0 - low)
        }
        _ => (gap.mean.map(|gap| 1.0 - gap), gap.se).printed(),
    }
}

/// One layer of one variant.
struct Row {
    name: String,
    layer: usize,
    of: Estimates,
    slope: String,
    order: String,
}

fn table(settings: &Settings, lines: &[Line<'_>]) -> Summary {
    let rows = lines.iter().flat_map(|line| {
        line.estimates.iter().zip(&line.results).map(|(&of, r)| {
            let [slope, order] = [(r.slope, r.slope_se), (r.order, r.order_se)].map(|pair| pair.printed());
            Row { name: settings.name(line.variant), layer: r.layer, of, slope, order }
        })
    });
    let of = |heading, statistic: Statistic| Column::new(heading, move |row: &Row| row.of[statistic]);
    let has_attention = lines.iter().flat_map(|line| &line.results).any(|result| result.entropy_uniform.is_some());
    let columns = [
        (lines.len() > 1).then(|| Column::new("setting", |row: &Row| row.name.clone())),
        Some(Column::new("layer", |row: &Row| row.layer)),
        Some(of("rms", Rms)),
        Some(Column::new("cosine", |row: &Row| cosine(&row.of[Gap]))),
        Some(of("peak", Peak)),
        Some(of("kurtosis", Kurtosis)),
        Some(Column::new("slope", |row: &Row| row.slope.clone())),
        Some(Column::new("order", |row: &Row| row.order.clone())),
        has_attention.then(|| of("entropy", Entropy)),
        Some(of("gradient", Gradient)),
    ];
    Summary::new(&Vec::from_iter(rows), &Vec::from_iter(columns.into_iter().flatten()))
}

pub fn findings(settings: &Settings, plan: &SignalPlan, tallies: &[SignalTally]) -> Findings {
    let empty = SignalTally::default();
    let each = settings.networks.iter().zip(&plan.pilots).zip(tallies.iter().chain(std::iter::repeat(&empty)));
    let lines = Vec::from_iter(each.map(|((variant, pilot), tally)| Line::new(settings, variant, pilot, tally)));
    let mut warnings = plan.warnings.clone();
    warnings.extend(lines.iter().flat_map(|line| line.warnings(&prefix(settings, line.variant))));
    let (lead, notes, figures) =
        (answer::lead(settings, &lines), answer::notes(settings, &lines), figures::figures(settings, &lines));
    let summary = table(settings, &lines);
    let results = Vec::from_iter(lines.into_iter().flat_map(|line| line.results));
    Findings { keys: &["setting", "layer"], summary, lead, notes, warnings, figures, ..Findings::new(results, &[]) }
}
