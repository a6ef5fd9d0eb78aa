//! A whole model as heat maps, of the layer by the kind of tensor.

use super::Fit;
use super::naming::{Naming, is_small_vector, shortened};
use crate::error::one_line;
use crate::report::or_nan;
use crate::report::plot::{Axis, Colours, Figure, HeatMap, Panel, Scale, literal};
use crate::results::FitResult;

const FEWEST_LAYERS: usize = 3;
const MAX_LAYERS: u32 = 1000;
const MAX_KINDS: usize = 24;
const MAX_MODELS: usize = 4;
const LONGEST_KIND: usize = 60;
/// About the peak over the rms of a million normal values.
const NORMAL_PEAK: f64 = 5.0;

struct Placed<'a> {
    layer: u32,
    kind: String,
    result: &'a FitResult,
}

/// The first number in a name is the layer, and a star takes its place in the kind. So it does for an expert's number.
fn placed(result: &FitResult) -> Option<Placed<'_>> {
    let is_digit = |letter: char| letter.is_ascii_digit();
    let (before, rest) = result.name.split_at(result.name.find(is_digit)?);
    let after = rest.trim_start_matches(is_digit);
    let layer = rest[..rest.len() - after.len()].parse().ok().filter(|&layer| layer < MAX_LAYERS)?;
    let after = match after.split_once("experts.").filter(|(_, rest)| rest.starts_with(is_digit)) {
        Some((front, rest)) => format!("{front}experts.*{}", rest.trim_start_matches(is_digit)),
        None => after.into(),
    };
    Some(Placed { layer, kind: format!("{before}*{after}"), result })
}

struct Model<'a> {
    title: String,
    arrays: Vec<Placed<'a>>,
    /// The rows of its maps.
    kinds: Vec<String>,
    is_whole: bool,
}

impl<'a> Model<'a> {
    fn new(title: String, results: &'a [FitResult]) -> Option<Self> {
        let mut arrays = Vec::from_iter(results.iter().filter(|result| result.peak_ratio.is_some()).filter_map(placed));
        let all = arrays.len();
        if !arrays.iter().all(|array| is_small_vector(array.result)) {
            arrays.retain(|array| !is_small_vector(array.result));
        }
        let mut kinds = Vec::<String>::new();
        for array in &arrays {
            let layers = || arrays.iter().filter(|other| other.kind == array.kind).take(FEWEST_LAYERS).count();
            if kinds.len() < MAX_KINDS && !kinds.contains(&array.kind) && layers() == FEWEST_LAYERS {
                kinds.push(array.kind.clone());
            }
        }
        arrays.retain(|array| kinds.contains(&array.kind));
        (!arrays.is_empty()).then_some(Self { title, is_whole: arrays.len() == all, arrays, kinds })
    }

    fn panel(&self, look: &HeatMap, value: fn(&FitResult) -> Option<f64>, worse: fn(f64, f64) -> f64) -> Panel {
        let layers = self.arrays.iter().map(|array| array.layer);
        let (first, last) = (layers.clone().min().unwrap_or(0), layers.max().unwrap_or(0));
        let x = Vec::from_iter((first..=last).map(f64::from));
        let mut values = vec![f64::NAN; x.len() * self.kinds.len()];
        for array in &self.arrays {
            let row = self.kinds.iter().take_while(|kind| **kind != array.kind).count();
            let cell = &mut values[row * x.len() + (array.layer - first) as usize];
            *cell = worse(*cell, or_nan(value(array.result)));
        }
        let names = self.kinds.iter().map(|kind| literal(&shortened(&one_line(kind), LONGEST_KIND))).collect();
        let y = (0..self.kinds.len()).map(|row| row as f64).collect();
        let rows = Axis { names, ..Axis::new("", Scale::Index) };
        let heat_map = Some(HeatMap { x, y, values, ..look.clone() });
        Panel { heat_map, ..Panel::new(literal(&self.title), Axis::new("layer", Scale::Index), rows) }
    }
}

/// None unless the names hold layers' numbers.
pub fn layer_maps(fit: &Fit, naming: Naming, results: &[FitResult]) -> Vec<Figure> {
    let model = |own| {
        let title = <[FitResult]>::first(own)?.file.as_ref().filter(|_| naming.has_files);
        Model::new(title.map_or(String::new(), |file| naming.file(file)), own)
    };
    let of_files = results.chunk_by(|a, b| !naming.has_files || a.file == b.file);
    let models = Vec::from_iter(of_files.filter_map(model).take(MAX_MODELS));
    let peaks = models.iter().flat_map(|model| &model.arrays).map(|array| or_nan(array.result.peak_ratio));
    let Some(highest) = peaks.reduce(f64::max) else { return Vec::new() };
    let is_whole = models.iter().all(|model| model.is_whole);
    let rest = if is_whole { "" } else { " Small vectors and rare kinds of tensor are left out." };
    let figure = |name: &str, label: &str, colours, value, worse, caption: String| {
        let look = HeatMap { label: label.into(), colours, ..HeatMap::default() };
        Figure::new(name, models.iter().map(|model| model.panel(&look, value, worse)).collect(), caption + rest)
    };
    vec![
        figure(
            "fit_peaks",
            "peak / rms",
            Colours::Towards(Scale::Log, [NORMAL_PEAK, highest.max(10.0 * NORMAL_PEAK)]),
            (|result| result.peak_ratio) as fn(&FitResult) -> _,
            f64::max as fn(_, _) -> _,
            "Each tensor's largest size over its rms. Normal values have about 5, and int8's error grows in proportion.".into(),
        ),
        figure(
            "fit_orders",
            "tail order α",
            Colours::Towards(Scale::Linear, [2.0, -0.5]),
            |result| result.order,
            f64::min,
            format!("Tail orders above the {} quantile. 1 is an exponential tail, and 0 a power law.", fit.level),
        ),
    ]
}
