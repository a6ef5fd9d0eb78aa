//! The host's side of `shaders/tail.wgsl`.

use std::ops::Range;
use std::sync::atomic::AtomicBool;

use super::{PairSource, SHARED_ABOVE, SQUARE_CAP, TailJob, TailTally};
use crate::backend::Pending;
use crate::backend::batch::Batch;
use crate::backend::gpu::{Buffer, Gpu, LOOP_BUDGET, Shader, Ticket, Tuning, Work};
use crate::compute::built_ins;
use crate::compute::draw::NORMAL_WORK;
use crate::compute::source::{self, Functions, shader, shader_struct};
use crate::compute::summand::{self, AT_ONCE, Mixing};
use crate::error::Result;
use crate::model::expr::wgsl_float;
use crate::rng::counter::{Purpose, counter};
use crate::rng::draws::Recipe;
use crate::rng::words::Band;
use crate::stats::Tally;
use crate::stats::histogram::Bins;
use crate::stats::moments::Moments;

/// The samples that share one set of u32 counts, which so cannot wrap.
pub const MAX_SAMPLES: u64 = 1 << 31;
/// Workgroups take several blocks only once there are this many to fill a large card.
const GROUPS_TO_FILL: u64 = 2048;

shader_struct!(Params {
    key_low: u32,
    key_high: u32,
    purpose: u32,
    blocks: u32,
    blocks_per_group: u32,
    block_len: u32
});
shader_struct!(Block {
    index_low: u32,
    index_high: u32,
    first: u32,
    last: u32,
    stratum: u32,
    band_start: f32,
    band_floor: f32,
    band_span: f32,
});

fn quads(job: &TailJob) -> u64 {
    match &job.source {
        PairSource::Projected(_) => 0,
        PairSource::Weights { inputs, .. } => inputs[0].len() as u64 / 4,
    }
}

fn together(job: &TailJob) -> bool {
    4 * quads(job) > SHARED_ABOVE as u64
}

pub fn shader(job: &TailJob, activations: Range<usize>, tuning: Tuning, functions: Functions) -> Shader {
    let (recipe, mixing) = match &job.source {
        PairSource::Projected(mixing) => (Recipe::NORMAL, *mixing),
        PairSource::Weights { recipe, .. } => (*recipe, Mixing { rho: 0.0, residual: 1.0 }),
    };
    let bins = &job.bins[activations.clone()];
    let vector = |name: &str, field: fn(&Bins) -> u32| {
        let parts: Vec<String> =
            (0..AT_ONCE).map(|at| format!("{}u", field(bins.get(at).unwrap_or(&Bins::NONE)))).collect();
        format!("const {name} = vec4u({});\n", parts.join(", "))
    };
    let sizes = [
        ("BINS", job.bin_count as u64),
        ("ACTIVATIONS", activations.len() as u64),
        ("STRATIFIED", (job.bands != [Band::WHOLE]).into()),
        ("SQUARES", job.squares.into()),
        ("SPARE_ATOMICS", tuning.spare_atomics.into()),
        ("QUADS", quads(job)),
        ("TOGETHER", together(job).into()),
    ];
    // The projected sampler takes its key from the parameters, so one shader serves every seed.
    let [key_low, key_high] = if quads(job) > 0 { job.key } else { [0; 2] };
    let shared = [
        source::draws(&recipe, tuning.int64, functions),
        source::workgroup(tuning.workgroup as usize),
        format!("const KEY = vec2u({key_low}u, {key_high}u);\n"),
        source::constants(&sizes),
        format!("const SQUARE_CAP = {};\n", wgsl_float(SQUARE_CAP)),
        vector("FLOORS", |bins| bins.floor),
        vector("SHIFTS", |bins| bins.shift),
        mixing.wgsl(),
        summand::wgsl(&job.summands[activations]),
    ];
    Shader::new(&[&shared.concat(), shader!("reduce"), shader!("tail")], 2, 2)
}

/// What a job keeps on a device.
pub struct OnDevice {
    /// A shader for each [`AT_ONCE`] activations.
    shaders: Vec<(Range<usize>, Shader)>,
    functions: Functions,
    inputs: Buffer,
}

impl OnDevice {
    fn new(job: &TailJob, gpu: &Gpu) -> Result<Self> {
        let (recipe, inputs) = match &job.source {
            PairSource::Projected(_) => (Recipe::NORMAL, vec![0.0; 8]),
            PairSource::Weights { inputs: [x, y], recipe } => {
                (*recipe, x.chunks(4).zip(y.chunks(4)).flat_map(|(x, y)| [x, y].concat()).collect())
            }
        };
        // Strata magnify an error in the radius, and rounding to 16 bits can magnify any.
        let plain = recipe == Recipe::NORMAL && job.bands == [Band::WHOLE];
        let functions = if plain && built_ins::are_accurate(gpu)? { Functions::BuiltIn } else { Functions::Own };
        let groups =
            (0..job.summands.len()).step_by(AT_ONCE).map(|first| first..job.summands.len().min(first + AT_ONCE));
        let shaders = groups.map(|group| (group.clone(), shader(job, group, gpu.tuning, functions))).collect();
        Ok(Self { shaders, functions, inputs: gpu.constant(&inputs)? })
    }
}

/// What comes back for one part of a batch and one shader.
struct Pass {
    part: usize,
    activations: Range<usize>,
    counts: Ticket,
    sums: Ticket,
}

fn describe(job: &TailJob, batch: &Batch, nth: u64) -> Block {
    let (start, samples, stratum) = (batch.block(nth) * batch.block_len, batch.units(nth), job.stratum(batch, nth));
    let index = if quads(job) == 0 { start / 2 } else { start };
    let Band { start: band_start, floor: band_floor, span: band_span } = job.bands[stratum];
    let (first, last) = ((samples.start - start) as u32, (samples.end - start) as u32);
    Block {
        index_low: index as u32,
        index_high: (index >> 32) as u32,
        first,
        last,
        stratum: stratum as u32,
        band_start,
        band_floor,
        band_span,
    }
}

fn blocks_per_group(job: &TailJob, block_len: u64, blocks: u64, tuning: Tuning) -> u64 {
    let loops = match together(job) {
        true => block_len * (quads(job) / tuning.workgroup + 12),
        false => block_len.div_ceil(tuning.workgroup) * (quads(job) + 2),
    };
    let most = if job.bands.len() > 1 { 1 } else { tuning.blocks_per_group.min(LOOP_BUDGET as u64 / (loops + 20)) };
    (blocks / GROUPS_TO_FILL).min(most).max(1)
}

/// Runs a batch in parts of up to `most_samples`. Its tally is made once the device has finished.
pub fn submit<'a>(
    job: &'a TailJob,
    gpu: &'a Gpu,
    stop: &'a AtomicBool,
    batch: &Batch,
    most_samples: u64,
) -> Result<Pending<'a, TailTally>> {
    let cache = job.cache.on(gpu, || OnDevice::new(job, gpu))?;
    let (purpose, len) = (if quads(job) == 0 { Purpose::Pairs } else { Purpose::Weights }, batch.block_len);
    let each = batch.blocks.div_ceil(batch.blocks.div_ceil(most_samples / len));
    let parts: Vec<Vec<Block>> = (0..batch.blocks)
        .step_by(each as usize)
        .map(|first| (first..batch.blocks.min(first + each)).map(|nth| describe(job, batch, nth)).collect())
        .collect();
    let sample_work = NORMAL_WORK * (4 * quads(job)).max(2) as f64 + 100.0;
    let count_words = 1 + job.bands.len() * AT_ONCE * job.bin_count;
    let (passes, submitted) = gpu.record(stop, |recorder| {
        let mut passes = Vec::new();
        for (part, table) in parts.iter().enumerate() {
            let (blocks, uploaded) = (table.len() as u64, recorder.upload(table)?);
            let blocks_per_group = blocks_per_group(job, len, blocks, gpu.tuning);
            let params = Params {
                key_low: job.key[0],
                key_high: job.key[1],
                purpose: counter(purpose, 0, 0, 0)[2],
                blocks: blocks as u32,
                blocks_per_group: blocks_per_group as u32,
                block_len: len as u32,
            };
            let groups = blocks.div_ceil(blocks_per_group) as usize;
            let work = Work { groups, each: (blocks_per_group * len) as f64 * sample_work };
            for (activations, shader) in &cache.shaders {
                let (counts, sums) = (recorder.zeros(count_words)?, recorder.scratch(2 * AT_ONCE * table.len())?);
                recorder.dispatch(shader, &params, &[&uploaded, &cache.inputs, &counts, &sums], work)?;
                let (counts, sums) =
                    (recorder.fetch(&counts, count_words)?, recorder.fetch(&sums, 2 * AT_ONCE * table.len())?);
                passes.push(Pass { part, activations: activations.clone(), counts, sums });
            }
        }
        Ok(passes)
    })?;
    Ok(Box::new(move || {
        let (readings, mut tally) = (submitted.wait()?, TailTally::new());
        for pass in passes {
            let (table, counts) = (&parts[pass.part], readings.get::<u32>(&pass.counts));
            gpu.check_count(counts[0].into(), table.iter().map(|block| u64::from(block.last - block.first)).sum())?;
            for (block, [sums, squares]) in table.iter().zip(readings.get::<[[f32; AT_ONCE]; 2]>(&pass.sums)) {
                let (cells, samples) =
                    (job.cells(&mut tally, block.stratum as usize), u64::from(block.last - block.first));
                for (at, cell) in cells[pass.activations.clone()].iter_mut().enumerate() {
                    cell.moments.merge(&Moments { count: samples, sum: sums[at].into(), squares: squares[at].into() });
                    cell.built_in += if cache.functions == Functions::BuiltIn { samples } else { 0 };
                }
            }
            for (cells, histograms) in tally.iter_mut().zip(counts[1..].chunks_exact(AT_ONCE * job.bin_count)) {
                let cells = cells.iter_mut().skip(pass.activations.start);
                for (cell, histogram) in cells.zip(histograms.chunks_exact(job.bin_count)) {
                    cell.counts.iter_mut().zip(histogram).for_each(|(total, &count)| *total += u64::from(count));
                }
            }
        }
        Ok(tally)
    }))
}
