//! Runs one shared function on given values, to check a device: the twin of `shaders/probe.wgsl`.

use super::source::{self, shader_struct};
use crate::backend::gpu::{Gpu, Shader};
use crate::error::{Error, Result};
use crate::math::lanes::{LANES, TILE, Tile};
use crate::model::expr::Expr;
use crate::model::tiled::Evaluator;
use crate::rng::counter::{Field, Walk};
use crate::rng::draws::{Draws, Recipe};
use crate::rng::philox::{self, KNOWN_ANSWERS};

type Arguments = [[u32; 4]; 2];

shader_struct!(Params { items: u32 });

/// `call` is WGSL in the two arguments `a` and `b`, and may use the `definitions`.
pub(super) fn shader(recipe: &Recipe, definitions: &str, call: &str, int64: bool) -> Shader {
    let probe = format!("fn probe(a: vec4u, b: vec4u) -> vec4u {{ return bitcast<vec4u>({call}); }}\n");
    let source = source::draws(recipe, int64)
        + &source::item_numbering()
        + definitions
        + &probe
        + include_str!("../../shaders/probe.wgsl");
    Shader { source, inputs: 1, outputs: 1 }
}

fn run<T: bytemuck::Pod>(
    gpu: &Gpu,
    recipe: &Recipe,
    definitions: &str,
    call: &str,
    arguments: &[Arguments],
) -> Result<Vec<[T; 4]>> {
    let (shader, results) = (shader(recipe, definitions, call, gpu.tuning.int64), gpu.zeros(4 * arguments.len())?);
    let params = Params { items: arguments.len() as u32 };
    gpu.dispatch(&shader, &params, &[&gpu.upload(arguments)?, &results], source::item_grid(arguments.len()))?;
    let words: Vec<u32> = gpu.wait(gpu.fetch(&results)?)?;
    Ok(words.chunks_exact(4).map(|four| std::array::from_fn(|at| bytemuck::cast(four[at]))).collect())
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
        return run(gpu, recipe, "", "convert(a, b, WHOLE_BAND)", arguments);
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
    let (mut evaluator, mut x, mut y, mut values) =
        (Evaluator::default(), Tile::default(), Tile::default(), Vec::new());
    for tile in points.chunks(TILE) {
        x[..tile.len()].copy_from_slice(tile);
        evaluator.apply(expr, 1.0, &x[..], &mut y[..]);
        values.extend(&y[..tile.len()]);
    }
    Ok(values)
}
