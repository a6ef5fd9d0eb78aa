//! From the tallies to the results, their table and their notes.

use super::estimates::Estimates;
use super::line::Line;
use super::line::prefix;
use super::settings::Settings;
use super::tally::SignalTally;
use super::{SignalPlan, answer, figures};
use crate::experiment::estimate::Estimate;
use crate::network::signal::measured::Statistic::{
    self, Entropy, Gap, Gradient, Kurtosis, Load, Logit, Loss, Peak, Rms,
};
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

/// A row for each setting of a sweep.
fn comparison(settings: &Settings, lines: &[Line<'_>]) -> Summary {
    let headings = [
        "setting",
        "growth",
        "last cosine",
        "least entropy",
        "largest logit",
        "gradient ratio",
        "largest load",
        "loss",
    ];
    let cells = |line: &Line<'_>| {
        let largest = |statistic: Statistic| line.largest(statistic).map(|(_, estimate)| *estimate).printed();
        let entropies = line.of(Entropy).zip(&line.results).filter_map(|(entropy, result)| {
            let uniform = result.entropy_uniform.filter(|&uniform| uniform > 0.0)?;
            Some((entropy.typical()? / uniform, entropy.se.map(|se| se / uniform)))
        });
        let entropy = entropies.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(share, se)| (Some(share), se)).printed();
        let last_cosine = line.of(Gap).next_back().map(cosine).printed();
        let [growth, ratio] = [line.growth(), line.gradient_ratio()].map(|ratio| ratio.printed());
        [settings.name(line.variant), growth, last_cosine, entropy, largest(Logit), ratio, largest(Load), largest(Loss)]
    };
    let rows = Vec::from_iter(lines.iter().map(cells));
    let filled = (0..headings.len()).filter(|&at| rows.iter().any(|row| row[at] != "-"));
    Summary::new(
        &rows,
        &Vec::from_iter(filled.map(|at| Column::new(headings[at], move |row: &[String; 8]| row[at].clone()))),
    )
}

const ABOUT_THE_COMPARISON: &str = "growth is the last layer's rms over the first's, entropy is a share of uniform attention's, and \
    the gradient ratio is the first block's over the last's. signal.csv has every layer.";

/// One layer.
struct Row {
    layer: usize,
    of: Estimates,
    slope: String,
    order: String,
}

fn layers(line: &Line<'_>) -> Summary {
    let rows = line.estimates.iter().zip(&line.results).map(|(&of, r)| {
        let [slope, order] = [(r.slope, r.slope_se), (r.order, r.order_se)].map(|pair| pair.printed());
        Row { layer: r.layer, of, slope, order }
    });
    let of = |heading, statistic: Statistic| Column::new(heading, move |row: &Row| row.of[statistic]);
    let has_attention = line.results.iter().any(|result| result.entropy_uniform.is_some());
    let columns = [
        Some(Column::new("layer", |row: &Row| row.layer)),
        Some(of("rms", Rms)),
        Some(Column::new("cosine", |row: &Row| cosine(&row.of[Gap]))),
        Some(of("peak", Peak)),
        Some(of("kurtosis", Kurtosis)),
        Some(Column::new("slope", |row: &Row| row.slope.clone())),
        Some(Column::new("order", |row: &Row| row.order.clone())),
        has_attention.then(|| of("entropy", Entropy)),
        has_attention.then(|| of("logit", Logit)),
        line.largest(Load).map(|_| of("load", Load)),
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
    let (sentences, notes) = (answer::lead(settings, &lines), answer::notes(settings, plan.has_inputs, &lines));
    // A sweep starts with its table, and a single setting with its sentences.
    let (lead, summary, notes) = match &lines[..] {
        [line] => (sentences, layers(line), notes),
        _ => (Vec::new(), comparison(settings, &lines), [sentences, vec![ABOUT_THE_COMPARISON.into()], notes].concat()),
    };
    let figures = figures::figures(settings, &lines);
    let results = Vec::from_iter(lines.into_iter().flat_map(|line| line.results));
    Findings { keys: &["setting", "layer"], summary, lead, notes, warnings, figures, ..Findings::new(results, &[]) }
}
