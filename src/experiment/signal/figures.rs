//! The statistics against the layer, and the tails.

use std::f64::consts::LN_10;

use super::answer::{MERGED, bindings, sample};
use super::line::Line;
use super::settings::{NETWORK_KEY, Settings};
use crate::experiment::compared::definitions;
use crate::experiment::curve::FEWEST_HITS;
use crate::experiment::estimate::Estimate;
use crate::math::special::ln_normal_tail;
use crate::math::{largest, linspace, sorted};
use crate::network::signal::measured::Statistic::{self, Entropy, Gap, Gradient, Kurtosis, Load, Logit, Peak, Rms};
use crate::report::or_nan;
use crate::report::plot::{Axis, Figure, Panel, Scale, Series, Stroke};
use crate::results::SignalResult;
use crate::stats::interval::student_95;

/// With more layers than this, markers would hide the line.
const MAX_MARKED: usize = 33;
/// Values that span more than this ratio get a logarithmic axis.
const LOG_ABOVE: f64 = 30.0;
const FLAT_BELOW: f64 = 1.01;

/// A value, and the two ends of its band.
type Banded = [f64; 3];

struct Drawing<'a> {
    settings: &'a Settings,
    lines: Vec<&'a Line<'a>>,
}

impl Drawing<'_> {
    fn estimates(&self, statistic: Statistic) -> impl Iterator<Item = &Estimate> {
        self.lines.iter().flat_map(move |line| line.of(statistic))
    }

    /// A panel shows medians throughout if any of its means is withheld, so that no line changes its meaning midway.
    fn shows_medians(&self, statistic: Statistic) -> bool {
        self.estimates(statistic).any(|estimate| estimate.is_withheld() && estimate.median.is_some())
    }

    /// The median with its interval, or the mean with its spread, which is taken as a ratio if `is_positive`.
    fn banded(&self, statistic: Statistic, is_positive: bool) -> impl Fn(&Line<'_>, usize) -> Banded {
        let shows_medians = self.shows_medians(statistic);
        move |line, layer| {
            let estimate = line.estimates[layer][statistic];
            let [mean, spread] = [estimate.mean, estimate.spread].map(or_nan);
            // To first order these are the same, and the first stays positive.
            let low = if is_positive { mean * (mean / (mean + spread)) } else { mean - spread };
            if shows_medians { estimate.median_fields().map(or_nan) } else { [mean, low, mean + spread] }
        }
    }

    fn values(&self, pick: impl Fn(&Line<'_>, usize) -> Banded) -> Vec<f64> {
        let points = self.lines.iter().flat_map(|line| (0..line.results.len()).map(move |layer| (line, layer)));
        sorted(points.map(|(line, layer)| pick(line, layer)[0]).filter(|value| value.is_finite()))
    }

    fn title(&self, title: &str, statistic: Statistic) -> String {
        if self.shows_medians(statistic) { format!("{title} (median)") } else { title.into() }
    }

    fn by_layer(&self, title: &str, y: Axis, pick: impl Fn(&Line<'_>, usize) -> Banded) -> Panel {
        let mut panel = Panel::new(title, Axis::new("layer", Scale::Index), y);
        for (colour, line) in self.lines.iter().enumerate() {
            let point = |layer: usize| {
                let [value, low, high] = pick(line, layer);
                [layer as f64, value, low, high]
            };
            let series = Series::measured(colour, (0..line.results.len()).map(point)).joined(Stroke::Solid);
            let markers = self.lines.iter().all(|line| line.results.len() <= MAX_MARKED);
            panel.series.push(Series { markers, ..series }.labelled(self.settings.name(line.variant)));
        }
        panel
    }

    /// For a positive statistic. With neither a mean nor a median, it has its lower bound.
    fn sizes(&self, title: &str, label: &str, statistic: Statistic) -> Panel {
        let bound = |estimate: &Estimate| estimate.low.filter(|_| estimate.median.is_none());
        let all =
            self.values(self.banded(statistic, true)).into_iter().chain(self.estimates(statistic).filter_map(bound));
        let all = sorted(all.filter(|&value| value > 0.0));
        let y = Axis::new(label, Scale::for_values(&all, if statistic == Gradient { FLAT_BELOW } else { LOG_ABOVE }));
        let mut panel = self.by_layer(&self.title(title, statistic), y, self.banded(statistic, true));
        for (colour, line) in self.lines.iter().enumerate() {
            let bounds = line.of(statistic).zip(0..).filter_map(|(it, layer)| Some([f64::from(layer), bound(it)?]));
            let bounds = Vec::from_iter(bounds);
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
        let title = self.title("Tokens", Gap);
        if self.values(self.banded(Gap, true)).first().is_none_or(|&least| least >= 1.0 - MERGED) {
            let gap = self.banded(Gap, false);
            return self.by_layer(&title, Axis::new("mean cosine", Scale::Linear), |line, layer| {
                let [gap, low, high] = gap(line, layer);
                [1.0 - gap, 1.0 - high, 1.0 - low]
            });
        }
        let mut panel = self.by_layer(&title, Axis::new("1 − mean cosine", Scale::Log), self.banded(Gap, true));
        panel.series.push(self.level(1.0 - MERGED));
        panel
    }

    fn entropies(&self) -> Panel {
        let (entropy, y) = (self.banded(Entropy, false), Axis::new("entropy / uniform entropy", Scale::Linear));
        let mut panel = self.by_layer(&self.title("Attention", Entropy), y, |line, layer| {
            entropy(line, layer).map(|value| (value / or_nan(line.results[layer].entropy_uniform)).clamp(0.0, 1.0))
        });
        panel.series.push(self.level(1.0));
        panel
    }

    fn loads(&self) -> Panel {
        let mut panel = self.sizes("Experts", "load: the busiest one's tokens / the mean", Load);
        panel.series.push(self.level(1.0));
        panel
    }

    fn survival(&self) -> Panel {
        let mut panel = Panel::new(
            "Survival",
            Axis::new("threshold t (flatter\u{a0}is\u{a0}heavier)", Scale::Linear),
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
        let mut panel = self.sizes("Kurtosis", "mean(h^{4}) / mean(h^{2})^{2} (higher\u{a0}is\u{a0}heavier)", Kurtosis);
        panel.series.push(self.level(3.0));
        panel
    }

    /// Over that of a normal law at the same thresholds, which differ from layer to layer.
    fn slopes(&self) -> Panel {
        let mut panel = self.by_layer(
            "Tail slope",
            Axis::new("slope / a normal law's (lower\u{a0}is\u{a0}heavier)", Scale::Linear),
            |line, layer| {
                let result = &line.results[layer];
                let (slope, margin) =
                    (or_nan(result.slope), or_nan(result.slope_se) * student_95(result.trials as f64));
                [slope, slope - margin, slope + margin].map(|value| value / or_nan(result.slope_normal))
            },
        );
        panel.series.push(self.level(1.0));
        panel
    }

    fn caption(&self) -> String {
        let variant = self.lines[0].variant;
        let is_fixed = |key: &str| key != NETWORK_KEY && !self.settings.is_swept(key);
        let fixed = Some(variant.label(is_fixed)).filter(|label| !label.is_empty());
        let network = if self.settings.is_swept(NETWORK_KEY) { "Networks" } else { &variant.network };
        let subject = match (&variant.model, self.settings.networks.len()) {
            (Some(model), 1) => format!("{} of width {}", model.family, variant.width),
            (Some(_), _) if self.settings.is_swept("model_type") => "Transformers".into(),
            (Some(model), _) => model.family.clone(),
            (None, 1) => format!("{} with {}", variant.network, bindings(variant)),
            (None, _) if self.settings.is_swept("width") => network.into(),
            (None, _) => format!("{network} with N = {}", variant.width),
        };
        let fixed = fixed.filter(|_| variant.model.is_some() || self.settings.networks.len() > 1);
        let fixed = fixed.map_or(String::new(), |label| format!(" ({label})"));
        format!("{subject}{fixed} at initialisation, over {}.", sample(self.settings, self.lines[0]))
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
        drawing.sizes("Stream", "root mean square", Rms),
        drawing.cosines(),
        drawing.entropies(),
        drawing.sizes("Gradient", "norm in the block's weights", Gradient),
        drawing.sizes("Attention's logits", "largest |logit|", Logit),
        drawing.loads(),
    ];
    let tails =
        vec![drawing.survival(), drawing.slopes(), drawing.kurtoses(), drawing.sizes("Peak", "largest |h|", Peak)];
    let spread = "one standard deviation between networks";
    let medians = |statistics: &[Statistic]| match statistics.iter().any(|&it| drawing.shows_medians(it)) {
        true => {
            " Where a few rare networks account for most of a mean, a panel shows the median with its 95% interval."
        }
        false => "",
    };
    let levels = [
        (&signals[1], format!("a cosine of {MERGED}")),
        (&signals[2], "uniform attention".into()),
        (&signals[5], "an even load".into()),
    ];
    let is_drawn =
        |panel: &Panel| has_points(panel) && panel.series.iter().any(|series| series.stroke == Stroke::Dashed);
    let levels = Vec::from_iter(levels.into_iter().filter(|(panel, _)| is_drawn(panel)).map(|(_, level)| level));
    let dashed = if levels.is_empty() { String::new() } else { format!(" Dashes mark {}.", levels.join(" and ")) };
    let labelled = lines.iter().filter_map(|line| Some((line.variant.network_label()?, line.variant.network.clone())));
    let definitions = definitions(labelled.filter(|_| settings.is_swept(NETWORK_KEY)));
    let figure = |(name, mut panels, bands): (&str, Vec<Panel>, String)| {
        panels.retain(has_points);
        (!panels.is_empty()).then(|| Figure::new(name, panels, format!("{} {bands}{definitions}", drawing.caption())))
    };
    let of_tails = format!(
        "Dashed lines are a normal law's. Tails are those within one network, after dividing by its own rms. Bands are 95% intervals for the survival and \
         its slope, of ln(−ln P) on ln t, and else {spread}.{}",
        medians(&[Kurtosis, Peak])
    );
    let plotted = [Rms, Gap, Entropy, Gradient, Logit, Load];
    let has_means = |&it: &Statistic| !drawing.shows_medians(it) && drawing.estimates(it).any(|it| it.mean.is_some());
    let means =
        if plotted.iter().any(has_means) { format!("Lines are means, and bands {spread}.") } else { String::new() };
    let of_signals = format!("{means}{}{dashed}", medians(&plotted)).trim_start().to_owned();
    [("signal", signals, of_signals), ("signal_tails", tails, of_tails)].into_iter().filter_map(figure).collect()
}
