//! The papers' figures, put together from those of the runs.

use crate::experiment::tail::paper_panel;
use crate::report::Report;
use crate::report::plot::{Axis, Figure, Scale};

/// Each figure's name, and for each of its parts the recipe and that run's figure.
const FIGURES: [(&str, &[(&str, &str)]); 14] = [
    ("tail", &[("tail", "tail")]),
    ("deep-tail", &[("deep-tail", "tail")]),
    ("width", &[("width", "width")]),
    ("bounds", &[("bounds", "width_survival")]),
    ("regimes", &[("regimes", "width_regimes")]),
    ("large-deviations", &[("large-deviations", "width_regimes")]),
    ("output", &[("output", "width")]),
    ("1", &[("1a", "ridge"), ("1b", "ridge")]),
    ("2", &[("2", "ridge")]),
    ("3", &[("3a", "ridge"), ("3b", "ridge"), ("3c", "ridge")]),
    ("4", &[("4", "ridge")]),
    ("sm1", &[("1b", "ridge_train")]),
    ("sm2", &[("2", "ridge_train")]),
    ("sm3", &[("4", "ridge_train")]),
];

/// A figure of which only some parts were run gives those one by one, such as `figure-3c`.
pub fn figures(reports: &[(&'static str, Report)]) -> Vec<Figure> {
    let part = |&(recipe, name): &(&'static str, &str)| {
        let (_, report) = reports.iter().find(|(known, _)| *known == recipe)?;
        let figure = report.findings.figures.iter().find(|figure| figure.name == name)?.clone();
        let figure = match recipe {
            "tail" => Figure { panels: vec![paper_panel(report.tail_results()?)], ..figure },
            "3c" => against_beta(figure, report.ridge_results()?[0].n),
            _ => figure,
        };
        Some((recipe, figure))
    };
    let named = |name: &str, figure: Figure| Figure { name: format!("figure-{name}"), ..figure };
    let mut figures = Vec::new();
    for (name, parts) in FIGURES {
        let found = parts.iter().filter_map(part);
        match parts.len() {
            1 => figures.extend(found.map(|(_, figure)| named(name, figure))),
            all if found.clone().count() == all => {
                figures.push(named(name, Figure::side_by_side(name, found.map(|(_, figure)| figure).collect())))
            }
            _ => figures.extend(found.map(|(recipe, figure)| named(recipe, figure))),
        }
    }
    figures
}

/// The paper writes the spike as θ = n^β.
fn against_beta(mut figure: Figure, n: usize) -> Figure {
    for panel in &mut figure.panels {
        panel.x = Axis::new("spike exponent β, with θ = n^{β}", Scale::Linear);
        let points = panel.series.iter_mut().flat_map(|series| &mut series.points);
        points.for_each(|[theta, _]| *theta = theta.log(n as f64));
    }
    figure
}
