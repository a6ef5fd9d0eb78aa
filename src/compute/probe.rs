//! Runs one shared function on given values, to check a device: the twin of `shaders/probe.wgsl`.

use std::sync::atomic::AtomicBool;

use super::source::{self, Functions, ITEM_GROUP, shader, shader_struct};
use crate::backend::gpu::{Gpu, Shader};
use crate::error::{Error, Result};
use crate::math::lanes::{LANES, TILE, Tile};
use crate::model::expr::Expr;
use crate::model::tiled::Evaluator;
use crate::rng::counter::{Field, Walk};
use crate::rng::draws::{Draws, Recipe};
use crate::rng::philox::{self, KNOWN_ANSWERS};

type Arguments = [[u32; 4]; 2];

pub(super) const CONVERT: &str = "convert(a, refined_uniforms(a, b), WHOLE_BAND)";

shader_struct!(Params { items: u32 });

/// `call` is WGSL in the two arguments `a` and `b`, and may use the `definitions`.
pub(super) fn shader(recipe: &Recipe, definitions: &str, call: &str, int64: bool) -> Shader {
    let probe = format!("fn probe(a: vec4u, b: vec4u) -> vec4u {{ return bitcast<vec4u>({call}); }}\n");
    let shared = source::draws(recipe, int64, Functions::Own) + &source::workgroup(ITEM_GROUP);
    Shader::new(&[&shared, definitions, &probe, shader!("probe")], 1, 1)
}

fn run<T: bytemuck::Pod>(
    gpu: &Gpu,
    recipe: &Recipe,
    definitions: &str,
    call: &str,
    arguments: &[Arguments],
) -> Result<Vec<[T; 4]>> {
    let (shader, never) = (shader(recipe, definitions, call, gpu.tuning.int64), AtomicBool::new(false));
    let (results, submitted) = gpu.record(&never, |recorder| {
        let (items, uploaded) = (arguments.len(), recorder.upload(arguments)?);
        let (params, results) = (Params { items: items as u32 }, recorder.scratch(4 * items)?);
        recorder.dispatch(&shader, &params, &[&uploaded, &results], source::items(items, 500.0))?;
        recorder.fetch(&results, 4 * items)
    })?;
    Ok(submitted.wait()?.get(&results).to_vec())
}

/// Fails unless the device's generator gives the known answers.
pub fn check_generator(gpu: Option<&Gpu>) -> Result<()> {
    let on_cpu = |(counter, key, _)| {
        let mut words: [Tile<u32>; 4] = Default::default();
        philox::fill(key, &Walk::along(counter, Field::Neuron), 1, &mut words);
        words.map(|tile| tile[0])
    };
    let arguments = KNOWN_ANSWERS.map(|(counter, key, _)| [counter, [key[0], key[1], 0, 0]]);
    let words = match gpu {
        Some(gpu) => run(gpu, &Recipe::NORMAL, "", "philox(a, b.xy)", &arguments)?,
        None => KNOWN_ANSWERS.map(on_cpu).to_vec(),
    };
    if words == KNOWN_ANSWERS.map(|(.., output)| output) {
        return Ok(());
    }
    let cause = "its generator does not give the known answers";
    Err(gpu.map_or_else(|| Error::Device(format!("the CPU failed: {cause}")), |gpu| gpu.failure(cause)))
}

/// The values that a recipe makes of given words and extra bits.
pub fn convert(gpu: Option<&Gpu>, recipe: &Recipe, arguments: &[Arguments]) -> Result<Vec<[f32; 4]>> {
    if let Some(gpu) = gpu {
        return run(gpu, recipe, "", CONVERT, arguments);
    }
    let (mut draws, mut values) = (Draws::default(), Vec::new());
    for tile in arguments.chunks(TILE) {
        for (word, words) in draws.words.iter_mut().enumerate() {
            words.iter_mut().zip(tile).for_each(|(place, given)| *place = given[0][word]);
        }
        draws.convert(tile.len().div_ceil(LANES), recipe, &|word, at| tile.get(at).map_or(0, |given| given[1][word]));
        values.extend((0..tile.len()).map(|at| draws.values.each_ref().map(|values| values[at])));
    }
    Ok(values)
}

/// The f32 form of an expression at given points.
pub fn evaluate(gpu: Option<&Gpu>, expr: &Expr, points: &[f32]) -> Result<Vec<f32>> {
    if let Some(gpu) = gpu {
        let arguments: Vec<Arguments> = points.iter().map(|x| [[x.to_bits(); 4]; 2]).collect();
        let values = run(gpu, &Recipe::NORMAL, &expr.wgsl("phi"), "vec4f(phi(bitcast<f32>(a.x)))", &arguments)?;
        return Ok(values.into_iter().map(|[value, ..]| value).collect());
    }
    Ok(evaluate_on_cpu(expr, points))
}

pub fn evaluate_on_cpu(expr: &Expr, points: &[f32]) -> Vec<f32> {
    let (mut evaluator, mut x, mut y, mut values) =
        (Evaluator::default(), Tile::default(), Tile::default(), Vec::new());
    for tile in points.chunks(TILE) {
        x[..tile.len()].copy_from_slice(tile);
        evaluator.apply(expr, 1.0, &x[..], &mut y[..]);
        values.extend(&y[..tile.len()]);
    }
    values
}
