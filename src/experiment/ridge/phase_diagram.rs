//! Where the noisy linear surrogate matches, over the spike's size and alignment.

use super::parameter::Parameter::{Alpha, Theta};
use crate::math::{geomspace, largest};
use crate::model::Model;
use crate::report::or_nan;
use crate::report::plot::{Axis, Colours, HeatMap, Panel, Scale, Series, Stroke, typeset_number};
use crate::results::RidgeResult;
use crate::results::ridge::MATCH_WITHIN;

/// Demir and Doğan draw θα / √(1 + θα²) at this value in Figure 1a of their paper, whose text gives no constant.
pub const BOUNDARY: f64 = 2.5;
/// In percent, like the gaps.
const LEVEL: f64 = 100.0 * MATCH_WITHIN;

/// With a sentence for the caption, if rows were left off.
pub fn phase_diagram(models: &[Model], results: &[&RidgeResult], title: String) -> (Panel, Option<String>) {
    let compared = models.contains(&Model::Rfm) && models.contains(&Model::NoisyLinear);
    let mut map = if compared {
        let gaps = grid(results, Model::NoisyLinear, |result| 100.0 * or_nan(result.relative_gap).abs());
        HeatMap { label: "size of noisy-linear's gap, %".into(), colours: Colours::Around(LEVEL), ..gaps }
    } else {
        HeatMap {
            label: format!("test error of {}", models[0]),
            ..grid(results, models[0], |result| or_nan(result.test_mean))
        }
    };
    let theta = Axis::new("spike θ", Scale::for_values(&map.y, 15.0));
    let remark = if compared { leave_off_quiet_rows(&mut map) } else { None };
    let mut panel = Panel::new(title, Axis::new("alignment α", Scale::Linear), theta);
    if map.values.iter().all(|value| value.is_nan()) {
        return (panel, None);
    }

    let thetas = geomspace(BOUNDARY * BOUNDARY * 1.01, map.y[map.y.len() - 1].max(10.0) * 2.0, 200);
    let sides = [(1.0, "θα / √(1 + θα^{2}) = 2.5, by convention"), (-1.0, "")];
    // The curve is nowhere on a map whose strongest corner falls short of it.
    let (alpha, theta) = (map.x[0].abs().max(map.x[map.x.len() - 1].abs()), map.y[map.y.len() - 1]);
    let is_reached = theta * alpha / (1.0 + theta * alpha * alpha).sqrt() >= BOUNDARY;
    for (side, label) in sides.into_iter().take(1 + usize::from(map.x[0] < 0.0)).filter(|_| is_reached) {
        let boundary =
            thetas.clone().map(|theta| [side * BOUNDARY / (theta * (theta - BOUNDARY * BOUNDARY)).sqrt(), theta]);
        panel.series.push(Series::line(None, Stroke::Dashed, boundary).labelled(label).into_guide());
    }
    if compared {
        panel
            .series
            .push(Series::line(None, Stroke::Solid, map.contour(LEVEL)).labelled("measured 5% contour").into_guide());
    }
    (Panel { heat_map: Some(map), ..panel }, remark)
}

fn grid(results: &[&RidgeResult], model: Model, value: impl Fn(&RidgeResult) -> f64) -> HeatMap {
    let (x, y) = (Alpha.values(results), Theta.values(results));
    let mut values = vec![f64::NAN; x.len() * y.len()];
    for result in results.iter().filter(|result| result.model == model) {
        let place = |values: &[f64], wanted: Option<f64>| values.partition_point(|&value| value < or_nan(wanted));
        values[place(&y, result.theta) * x.len() + place(&x, result.alpha)] = value(result);
    }
    HeatMap { x, y, values, ..HeatMap::default() }
}

/// The lowest rows, where the surrogate matches throughout, may fill a third of the panel and no more.
fn leave_off_quiet_rows(map: &mut HeatMap) -> Option<String> {
    let quiet = map.values.chunks(map.x.len()).take_while(|row| row.iter().all(|&gap| gap < LEVEL)).count();
    let lively = map.y.len() - quiet;
    let left_off = quiet.checked_sub(lively.div_ceil(2).max(2)).filter(|&rows| rows > 0 && lively > 0)?;
    let most = largest(map.values.drain(..left_off * map.x.len()));
    let highest = map.y.drain(..left_off).next_back()?;
    let [highest, most] = [highest, (10.0 * most).ceil() / 10.0].map(typeset_number);
    Some(format!(" The rows up to θ = {highest} are left off: no gap there passes {most}%."))
}
