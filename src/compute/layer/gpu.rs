//! Layers on a GPU, where the sums over neurons stay.

use super::{LayerJob, cuts, longest_stretch, segment};
use crate::backend::gpu::{Demand, Gpu, Recorder, Shader};
use crate::compute::draw::{self, Draw};
use crate::compute::features::{self, DeviceMap};
use crate::compute::product::{self, Finish, Product};
use crate::compute::stack::{Stack, bytes};
use crate::compute::trials::Numbered;
use crate::error::Result;
use crate::rng::counter::Purpose;
use crate::rng::draws::Recipe;

const LONGEST_SEGMENT: usize = 1 << 14;

/// How one activation's sums are kept. Products of features are summed less their expected value,
/// so that f32 spends its digits on the deviation.
pub struct Frame<'a> {
    /// A further factor on each point's features.
    pub weights: Vec<f64>,
    /// The expected product at two points, without that factor. A readout's sums need none.
    pub centre: Box<dyn Fn(usize, usize) -> f64 + Sync + 'a>,
}

enum Mapping {
    /// A lone activation is applied as the pre-activations are made.
    Fused(product::Shaders),
    /// Several share the pre-activations.
    Apart(Shader),
}

struct Channel {
    mapping: Mapping,
    scalings: Stack,
    centre: Option<Stack>,
}

/// What a [`LayerJob`] keeps on a device.
pub struct DeviceLayer {
    draw_weights: Shader,
    pub draw_normals: Shader,
    /// The rank by the points.
    factor: Stack,
    triangular: bool,
    channels: Vec<Channel>,
}

impl LayerJob {
    /// How many of a neuron's draws a point depends on.
    fn reach(&self, point: usize) -> usize {
        self.factor[point * self.rank..][..self.rank].iter().rposition(|&entry| entry != 0.0).map_or(0, |last| last + 1)
    }

    /// The points in an order in which a pivoted Cholesky factor is triangular, which halves its work.
    pub fn pivot_order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.points()).collect();
        order.sort_by_cached_key(|&point| self.reach(point));
        order
    }

    fn device_cuts(&self) -> Vec<usize> {
        cuts(&self.widths, segment(self.points(), self.rank, LONGEST_SEGMENT))
    }

    /// What one trial needs of a GPU.
    pub fn demand(&self) -> Demand {
        let (points, neurons, maps) = (self.points(), longest_stretch(&self.device_cuts()), self.maps.len() as f64);
        let (weights, features) = (bytes(self.rank, neurons), bytes(neurons, points));
        let sums = bytes(points, if self.readout { 1 } else { points });
        let widest = self.widths.last().map_or(0.0, |&widest| widest as f64);
        let (points, rank) = (points as f64, self.rank as f64);
        Demand {
            bytes: weights
                + features * maps.min(2.0)
                + bytes(neurons, 1) * f64::from(self.readout)
                + (maps + 1.0) * sums,
            largest: weights.max(features).max(sums),
            work: widest * ((points + draw::NORMAL_WORK) * rank + maps * (points + 32.0) * sums / (4.0 * points)),
        }
    }
}

impl DeviceLayer {
    /// The sums will have the points in `order`. There is a frame for each activation.
    pub fn new(gpu: &Gpu, job: &LayerJob, order: &[usize], frames: &[Frame<'_>]) -> Result<Self> {
        let points = order.len();
        let channel = |((expr, scalings), frame): (&(_, Vec<[f32; 2]>), &Frame<'_>)| {
            let weighted = |point: usize| (f64::from(scalings[point][1]) * frame.weights[point]) as f32;
            // The centre takes the weights as they were rounded, or their rounding would pass for a deviation.
            let rounded: Vec<f64> =
                order.iter().map(|&point| f64::from(weighted(point)) / f64::from(scalings[point][1])).collect();
            let centre = |i: usize, j: usize| {
                let [i, j] = [i.max(j), i.min(j)];
                ((frame.centre)(order[i], order[j]) * rounded[i] * rounded[j]) as f32
            };
            Ok(Channel {
                mapping: match job.maps.len() {
                    1 => Mapping::Fused(product::Shaders::new(Some(expr))),
                    _ => Mapping::Apart(features::shader(Some(expr))),
                },
                scalings: Stack::constant(gpu, 2, points, |row, at| {
                    [scalings[order[at]][0], weighted(order[at])][row]
                })?,
                centre: (!job.readout).then(|| Stack::constant(gpu, points, points, centre)).transpose()?,
            })
        };
        Ok(Self {
            draw_weights: draw::shader(&job.recipe, gpu.tuning.int64),
            draw_normals: draw::shader(&Recipe::NORMAL, gpu.tuning.int64),
            factor: Stack::constant(gpu, job.rank, points, |row, at| job.factor[order[at] * job.rank + row])?,
            triangular: order.iter().enumerate().all(|(at, &point)| job.reach(point) <= at + 1),
            channels: job.maps.iter().zip(frames).map(channel).collect::<Result<_>>()?,
        })
    }

    /// Calls `visit` with each activation's number, each width's number, and the trials' sums there:
    /// P × P centred products, or with a readout a column of P.
    pub fn record(
        &self,
        recorder: &mut Recorder<'_>,
        job: &LayerJob,
        trials: &Numbered,
        mut visit: impl FnMut(&mut Recorder<'_>, usize, usize, &Stack) -> Result<()>,
    ) -> Result<()> {
        let (points, cuts) = (self.factor.columns, job.device_cuts());
        let shape = [trials.count, points, if job.readout { 1 } else { points }];
        let totals = self.channels.iter().map(|_| Stack::blank(recorder, shape)).collect::<Result<Vec<_>>>()?;
        // Every segment uses the room of the longest.
        let longest = longest_stretch(&cuts);
        let weight_room = Stack::blank(recorder, [trials.count, job.rank, longest])?;
        let mut room = |columns: usize, needed: bool| {
            needed.then(|| Stack::blank(recorder, [trials.count, longest, columns])).transpose()
        };
        let (pre_room, readout_room) = (room(points, self.channels.len() > 1)?, room(1, job.readout)?);
        let feature_room = Stack::blank(recorder, [trials.count, longest, points])?;
        for ends in cuts.windows(2) {
            let len = ends[1] - ends[0];
            let shorten = |room: &Stack| room.corner(len, room.columns);
            let (weights, features) = (weight_room.corner(job.rank, len), shorten(&feature_room));
            let (pre, readout) = (pre_room.as_ref().map(shorten), readout_room.as_ref().map(shorten));
            let neurons = Draw { neurons: ends[0]..ends[1], ..Draw::normal(job.key, Purpose::Readout, 1, 0) };
            Draw { purpose: Purpose::Weights, rows: job.rank, recipe: job.recipe, ..neurons.clone() }.record_into(
                recorder,
                &self.draw_weights,
                trials,
                &weights,
                false,
            )?;
            readout
                .iter()
                .try_for_each(|readout| neurons.record_into(recorder, &self.draw_normals, trials, readout, true))?;
            let projection = Product::new(&weights, &self.factor).triangular(self.triangular);
            pre.iter().try_for_each(|pre| projection.record_into(recorder, pre, false))?;
            for (activation, (Channel { mapping, scalings, centre }, totals)) in
                self.channels.iter().zip(&totals).enumerate()
            {
                match mapping {
                    Mapping::Fused(shaders) => projection
                        .finish(Finish::Activate(shaders, scalings))
                        .record_into(recorder, &features, false)?,
                    Mapping::Apart(shader) => {
                        let pre = pre.as_ref().expect("several activations have pre-activations");
                        DeviceMap::Activation { shader, scalings: Some(scalings) }
                            .record_into(recorder, pre, &features, false)?
                    }
                }
                let sums = match &readout {
                    Some(readout) => Product::new(&features, readout),
                    None => Product::gram(&features).finish(centre.as_ref().map_or(Finish::Keep, Finish::Centre)),
                };
                sums.record_into(recorder, totals, ends[0] > 0)?;
                if let Ok(width) = job.widths.binary_search(&ends[1]) {
                    visit(recorder, activation, width, totals)?;
                }
            }
        }
        Ok(())
    }
}
