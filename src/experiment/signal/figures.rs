//! The statistics against the layer, and the tails.

use std::f64::consts::LN_10;

use super::answer::{MERGED, bindings, sample};
use super::findings::Line;
use super::settings::Settings;
use crate::experiment::curve::FEWEST_HITS;
use crate::math::special::ln_normal_tail;
use crate::math::{largest, linspace, sorted};
use crate::report::or_nan;
use crate::report::plot::{Axis, Figure, Panel, Scale, Series, Stroke};
use crate::results::SignalResult;
use crate::stats::interval::student_95;

/// With more layers than this, markers would hide the line.
const MAX_MARKED: usize = 33;
/// Values that span more than this ratio get a logarithmic axis.
const LOG_ABOVE: f64 = 30.0;
const FLAT_BELOW: f64 = 1.01;

/// A value, and how far its band reaches on each side.
type Pick = fn(&SignalResult) -> [Option<f64>; 2];

struct Drawing<'a> {
    settings: &'a Settings,
    lines: Vec<&'a Line<'a>>,
}

impl Drawing<'_> {
    fn values(&self, pick: Pick) -> Vec<f64> {
        sorted(self.lines.iter().flat_map(|line| &line.results).filter_map(|result| pick(result)[0]))
    }

    fn by_layer(&self, title: &str, y: Axis, is_positive: bool, pick: Pick) -> Panel {
        let mut panel = Panel::new(title, Axis::new("layer", Scale::Index), y);
        for (colour, line) in self.lines.iter().enumerate() {
            let point = |result: &SignalResult| {
                let [value, reach] = pick(result).map(or_nan);
                // To first order these are the same, and the first stays positive.
                let low = if is_positive { value * (value / (value + reach)) } else { value - reach };
                [result.layer as f64, value, low, value + reach]
            };
            let series = Series::measured(colour, line.results.iter().map(point)).joined(Stroke::Solid);
            let markers = self.lines.iter().all(|line| line.results.len() <= MAX_MARKED);
            panel.series.push(Series { markers, ..series }.labelled(self.settings.name(line.variant)));
        }
        panel
    }

    /// For a positive statistic. `low` is its lower bound where it is withheld.
    fn sizes(&self, title: &str, label: &str, pick: Pick, low: Pick) -> Panel {
        let all = sorted([self.values(pick), self.values(low)].concat().into_iter().filter(|&value| value > 0.0));
        let mut panel = self.by_layer(title, Axis::new(label, Scale::for_values(&all, LOG_ABOVE)), true, pick);
        for (colour, line) in self.lines.iter().enumerate() {
            let bounds =
                Vec::from_iter(line.results.iter().filter_map(|result| Some([result.layer as f64, low(result)[0]?])));
            panel.series.extend((!bounds.is_empty()).then(|| Series::lower_bounds(Some(colour), bounds)));
        }
        // A size that hardly changes is shown from 0, or its noise would fill the panel.
        if all.len() > 1 && all[all.len() - 1] < FLAT_BELOW * all[0] {
            panel.series.push(Series::line(None, Stroke::None, [[0.0, 0.0]]));
        }
        panel.add_keys(&[]);
        panel
    }

    /// The caption says what it is, so that the panels have one legend.
    fn level(&self, value: f64) -> Series {
        let last = largest(self.lines.iter().map(|line| line.results.len() as f64 - 1.0));
        Series::line(None, Stroke::Dashed, [[0.0, value], [last, value]])
    }

    fn cosines(&self) -> Panel {
        let gap: Pick = |result| [result.cosine_gap, result.cosine_spread];
        if self.values(gap).first().is_none_or(|&least| least >= 1.0 - MERGED) {
            return self.by_layer("Tokens", Axis::new("mean cosine", Scale::Linear), false, |result| {
                [result.cosine, result.cosine_spread]
            });
        }
        let mut panel = self.by_layer("Tokens", Axis::new("1 − mean cosine", Scale::Log), true, gap);
        panel.series.push(self.level(1.0 - MERGED));
        panel
    }

    fn entropies(&self) -> Panel {
        let share: Pick =
            |result| [result.entropy, result.entropy_spread].map(|value| Some(value? / result.entropy_uniform?));
        let mut panel = self.by_layer("Attention", Axis::new("entropy / uniform entropy", Scale::Linear), false, share);
        panel.series.push(self.level(1.0));
        panel
    }

    fn survival(&self) -> Panel {
        let mut panel = Panel::new(
            "Survival",
            Axis::new("threshold t", Scale::Linear),
            Axis::new("P(|h| / rms ≥ t)", Scale::Exponent),
        );
        // Each has its name, and a colour that means the same in the panel beside it.
        let chosen: Vec<(String, usize, &SignalResult)> = match self.lines[..] {
            [Line { results, .. }] => {
                let mut layers = vec![0, results.len() / 2, results.len() - 1];
                layers.dedup();
                (1..).zip(layers).map(|(colour, layer)| (format!("layer {layer}"), colour, &results[layer])).collect()
            }
            _ => {
                panel.title = "Survival at the last layer".into();
                let named = |(colour, line): (usize, &&'_ Line<'_>)| (self.settings.name(line.variant), colour);
                let last = self.lines.iter().map(|line| &line.results[line.results.len() - 1]);
                self.lines
                    .iter()
                    .enumerate()
                    .map(named)
                    .zip(last)
                    .map(|((name, colour), last)| (name, colour, last))
                    .collect()
            }
        };
        for (name, colour, result) in chosen {
            let shown = result.curve.iter().filter(|point| point.count as f64 >= FEWEST_HITS);
            let points =
                shown.map(|point| [Some(point.t), point.log10_p, point.log10_p_low, point.log10_p_high].map(or_nan));
            panel.series.push(
                Series { markers: false, ..Series::measured(colour, points) }.joined(Stroke::Solid).labelled(name),
            );
        }
        let normal = linspace(0.5, 8.0, 60).map(|t| [t, 2f64.log10() + ln_normal_tail(t) / LN_10]);
        panel.series.push(Series::line(None, Stroke::Dashed, normal).into_guide());
        panel
    }

    fn kurtoses(&self) -> Panel {
        let mut panel = self.sizes(
            "Kurtosis",
            "mean(h^{4}) / mean(h^{2})^{2}",
            |result| [result.kurtosis, result.kurtosis_spread],
            |_| [None; 2],
        );
        panel.series.push(self.level(3.0));
        panel
    }

    /// Over that of a normal law at the same thresholds, which differ from layer to layer.
    fn slopes(&self) -> Panel {
        let ratio: Pick = |result| {
            let margin = result.slope_se.map(|se| se * student_95(result.trials as f64));
            [result.slope, margin].map(|value| Some(value? / result.slope_normal?))
        };
        let mut panel = self.by_layer("Tail slope", Axis::new("slope / a normal law's", Scale::Linear), false, ratio);
        panel.series.push(self.level(1.0));
        panel
    }

    fn caption(&self) -> String {
        let variant = self.lines[0].variant;
        let fixed = Some(variant.label(|key| !self.settings.is_swept(key))).filter(|label| !label.is_empty());
        let subject = match (&variant.model, self.settings.networks.len()) {
            (Some(model), 1) => format!("{} of width {}", model.family, variant.width),
            (Some(_), _) if self.settings.is_swept("model_type") => "Transformers".into(),
            (Some(model), _) => model.family.clone(),
            (None, 1) => format!("{} with {}", variant.network, bindings(variant)),
            (None, _) if self.settings.is_swept("width") => variant.network.clone(),
            (None, _) => format!("{} with N = {}", variant.network, variant.width),
        };
        let fixed = fixed.filter(|_| variant.model.is_some() || self.settings.networks.len() > 1);
        let fixed = fixed.map_or(String::new(), |label| format!(" ({label})"));
        format!("{subject}{fixed} at initialisation: means over {}.", sample(self.settings, self.lines[0]))
    }
}

fn has_points(panel: &Panel) -> bool {
    panel
        .series
        .iter()
        .filter(|series| series.colour.is_some())
        .flat_map(|series| &series.points)
        .any(|point| point[1].is_finite())
}

pub fn figures(settings: &Settings, lines: &[Line<'_>]) -> Vec<Figure> {
    let drawing = Drawing { settings, lines: lines.iter().filter(|line| line.has_results()).collect() };
    if drawing.lines.is_empty() {
        return Vec::new();
    }
    let signals = vec![
        drawing.sizes(
            "Stream",
            "root mean square",
            |result| [result.rms, result.rms_spread],
            |result| [result.rms_low, None],
        ),
        drawing.cosines(),
        drawing.entropies(),
        drawing.sizes(
            "Gradient",
            "norm in the block's weights",
            |r| [r.gradient, r.gradient_spread],
            |r| [r.gradient_low, None],
        ),
    ];
    let peaks = drawing.sizes(
        "Peak",
        "largest |h|",
        |result| [result.peak, result.peak_spread],
        |result| [result.peak_low, None],
    );
    let tails = vec![drawing.survival(), drawing.slopes(), drawing.kurtoses(), peaks];
    let spread = "one standard deviation between networks, as a ratio for sizes";
    let levels = [(&signals[1], format!("a cosine of {MERGED}")), (&signals[2], "uniform attention".into())];
    let is_drawn =
        |panel: &Panel| has_points(panel) && panel.series.iter().any(|series| series.stroke == Stroke::Dashed);
    let levels = Vec::from_iter(levels.into_iter().filter(|(panel, _)| is_drawn(panel)).map(|(_, level)| level));
    let dashed = if levels.is_empty() { String::new() } else { format!(" Dashes mark {}.", levels.join(" and ")) };
    let figure = |(name, mut panels, bands): (&str, Vec<Panel>, String)| {
        panels.retain(has_points);
        (!panels.is_empty()).then(|| Figure::new(name, panels, format!("{} {bands}", drawing.caption())))
    };
    let of_tails = format!(
        "Bands are 95% intervals for the survival and its slope, of ln(−ln P) on ln t, and else {spread}. Dashed lines are a normal law's."
    );
    [("signal", signals, format!("Bands are {spread}.{}", dashed)), ("signal_tails", tails, of_tails)]
        .into_iter()
        .filter_map(figure)
        .collect()
}
