//! The same predictions from the kernels of finite networks. A device draws each kernel, and the host solves it in f64.

use std::sync::Mutex;

use faer::MatRef;
use serde::{Deserialize, Serialize};

use super::Settings;
use super::candidate::Candidate;
use super::data::Data;
use super::kernel::{LimitKernel, PointSet};
use super::limit::Predictions;
use crate::backend::batch::{Batch, BatchJob};
use crate::backend::replica::Replicas;
use crate::backend::{Device, Pending};
use crate::compute::network::MAX_POINTS;
use crate::compute::whole_kernels::{Drawing, Drawn, InPlace};
use crate::error::{Result, require};
use crate::math::panels::Symmetric;
use crate::regression::process::Process;
use crate::regression::scores::{Forecast, Row, class_of};
use crate::rng::counter::RESERVED_INDICES;
use crate::setting::{ROWS, WIDTHS};
use crate::stats::moments::Moments;
use crate::stats::tally_fields;
use crate::watch::{Watch, lock};

/// A drawn kernel's entries are good to about 1e-7 each. Their errors together stay a hundredth of a noise that is this
/// times the root of the rows.
const LEAST_NOISE: f64 = 1e-5;
/// The new points that networks are drawn on may be cut to this many, to make room for the training rows.
const FEWEST_NEW: usize = 96;
/// A width's own noise is the median of the best for this many networks, which no trial shares.
const TUNING_NETWORKS: u64 = 3;

/// What finite networks are compared with: the limit on their points, at a noise that they share with it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reference {
    pub noise: f64,
    /// The one at which each width is scored. Empty if that is the shared one.
    #[serde(default)]
    pub own_noises: Vec<f64>,
    /// The rows that are predicted, and how many of them have labels.
    pub rows: usize,
    pub labelled: usize,
    means: Vec<f64>,
    pub error: Option<f64>,
    pub accuracy: Option<f64>,
    /// The root mean square of the means' distances from ȳ.
    pub size: f64,
}

/// One width's, over its networks.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WidthTally {
    pub distance: Moments,
    pub error: Moments,
    pub accuracy: Moments,
    pub agreement: Moments,
    /// The networks that f32 could not hold.
    pub strayed: u64,
    /// Those whose noise had to be raised.
    pub raised: u64,
}

tally_fields!(WidthTally: distance, error, accuracy, agreement, strayed, raised);

fn new_points(settings: &Settings, data: &Data) -> usize {
    if settings.has_against { data.reported.len() } else { 0 }
}

pub fn require_few_points(settings: &Settings, data: &Data) -> Result<()> {
    let (points, most) = (data.points.len(), MAX_POINTS - new_points(settings, data).min(FEWEST_NEW));
    require!(
        points <= most,
        "{WIDTHS} draws networks on up to {MAX_POINTS} points, which leaves room for {most} training rows, not {points}; use {ROWS}"
    );
    Ok(())
}

/// Keeps only the points that networks are drawn on: the training points, and new points spread evenly, as many as there
/// is room for. With no new points, the folds are left out in turn.
pub fn narrowed(settings: &Settings, data: Data) -> Result<Data> {
    let (first, all) = (data.points.len(), new_points(settings, &data));
    let Some(new) = data.new.as_ref().filter(|_| all > 0) else {
        return Ok(Data { new: None, reported: data.training.rows.clone(), ..data });
    };
    let kept = all.min(MAX_POINTS - first);
    let chosen = || (0..kept).map(|nth| nth * all / kept);
    let renumbered = |(at, point): (usize, usize)| Row { point, group: point, label: data.reported[at].label.clone() };
    let (new, reported) =
        (PointSet::new(chosen().map(|at| new.table.row(at)))?, chosen().zip(first..).map(renumbered).collect());
    Ok(Data { new: Some(new), reported, ..data })
}

fn least_noise(data: &Data) -> f64 {
    LEAST_NOISE * (data.training.rows.len() as f64).sqrt()
}

impl Reference {
    /// `data` is narrowed.
    pub fn new(data: &Data, limit: &Predictions, watch: &Watch) -> Result<Self> {
        let (noise, targets) = (limit.results[0].noise.max(least_noise(data)), &data.training.targets);
        let kernel = LimitKernel::new(&limit.chosen, &data.points)?;
        let (solution, left_out) = kernel.solve(targets, Some(noise), watch)?;
        let mut forecast = Forecast::of_means(data.coding(), left_out.guess.means);
        if let Some(new) = &data.new {
            forecast.means.extend(kernel.predict(&solution, new, new.len(), watch)?.means);
        }
        let means = Vec::from_iter(data.reported.iter().flat_map(|row| forecast.means(row.point)).copied());
        let squares: f64 =
            means.iter().zip(targets.offsets.iter().cycle()).map(|(mean, offset)| (mean - offset).powi(2)).sum();
        Ok(Self {
            noise,
            own_noises: Vec::new(),
            rows: data.reported.len(),
            labelled: data.reported.iter().filter(|row| row.label.is_some()).count(),
            size: (squares / means.len() as f64).sqrt(),
            means,
            error: forecast.error(&data.reported)[0],
            accuracy: forecast.accuracy(&data.reported)[0],
        })
    }

    /// That of the width at this place in the list.
    pub fn own_noise(&self, place: usize) -> f64 {
        self.own_noises.get(place).copied().unwrap_or(self.noise)
    }
}

pub struct FiniteJob {
    data: Data,
    reference: Reference,
    /// One for each width.
    drawings: Vec<Drawing<'static>>,
    watch: Watch,
}

impl FiniteJob {
    pub fn new(
        settings: &Settings,
        data: Data,
        network: &Candidate,
        reference: Reference,
        watch: &Watch,
    ) -> Result<Self> {
        let sets = [&data.points].into_iter().chain(&data.new);
        let all = PointSet::new(sets.flat_map(|set| (0..set.len()).map(|point| set.table.row(point))))?;
        let (Candidate { spec, phi, .. }, layer) = (network, network.layer(&all.table));
        let points = layer.points(std::slice::from_ref(&all.table), 0..layer.rows)?;
        spec.require_room(&layer, layer.rows, 1, 2 * settings.options.widths.len())?;
        let limit = LimitKernel::new(network, &all)?.block(0..layer.rows, None, watch)?;
        let drawing = |&width: &usize| {
            spec.reach(phi, &layer, &points, Some(width), watch)?.cause.map_or(Ok(()), Err)?;
            Ok(spec.drawing((&layer, &[(phi, 1)]), &points, width, settings.options.seed, watch)?.around(limit.clone()))
        };
        let drawings = settings.options.widths.iter().map(drawing).collect::<Result<_>>()?;
        Ok(Self { data, reference, drawings, watch: watch.silent() })
    }

    /// `None` for a network whose neurons are all dead, which learns nothing.
    fn process(&self, kernel: &[f64]) -> Option<Process<'_>> {
        let (size, targets) = (kernel.len().isqrt(), &self.data.training.targets);
        let is_alive = (0..targets.len()).any(|at| kernel[at * size + at] > 0.0);
        is_alive.then(|| Process::new(Symmetric::from_fn(targets.len(), |i, j| kernel[j * size + i]), targets))
    }

    /// For each width, the noise at which its networks predict the left-out rows best. The host draws them, and the
    /// noises are rounded to quarter decades, so that all shards agree.
    pub fn best_noises(&self, host: Device<'_>, watch: &Watch) -> Result<Vec<f64>> {
        let phase = watch.begin("choosing each width's noise", self.drawings.len() * TUNING_NETWORKS as usize);
        // The error is flat at small noises, where a search could not see which way to go.
        let (start, batch) = (
            self.reference.noise.clamp(1e-2, 10.0),
            Batch::covering(RESERVED_INDICES..RESERVED_INDICES + TUNING_NETWORKS, 1),
        );
        let of_width = |drawing: &Drawing<'_>| {
            let found = Mutex::new(Vec::new());
            drawing.each_kernel(Device { gpu: None, ..host }, &batch, |_: &mut InPlace, Drawn { kernel, .. }| {
                if let Some(process) = self.process(&kernel).filter(|_| kernel.iter().all(|entry| entry.is_finite())) {
                    let best = process.best_near(Some(start), &self.watch)?.noise;
                    lock(&found).push(10f64.powf((4.0 * best.log10()).round() / 4.0).max(least_noise(&self.data)));
                }
                phase.advance(1)
            })?;
            let mut found = lock(&found);
            found.sort_by(f64::total_cmp);
            Ok(found.get(found.len() / 2).copied().unwrap_or(self.reference.noise))
        };
        self.drawings.iter().map(of_width).collect()
    }

    fn add(&self, tally: &mut WidthTally, kernel: &[f64], own_noise: f64) -> Result<()> {
        let (data, size, points) = (&self.data, kernel.len().isqrt(), self.data.points.len());
        if kernel.iter().any(|entry| !entry.is_finite()) {
            tally.strayed += 1;
            return Ok(());
        }
        let (process, mut is_raised) = (self.process(kernel), false);
        let mut forecast = |noise: f64| -> Result<Forecast<'_>> {
            let mut means = data.training.targets.offsets.repeat(size);
            if let Some(process) = &process {
                let solution = process.solve_from(noise, &self.watch)?;
                is_raised |= solution.noise > noise;
                means.truncate(points * data.coding().fitted());
                match size > points {
                    true => means.extend(
                        solution.means(MatRef::from_column_major_slice(kernel, size, size).get(..points, points..)),
                    ),
                    false => means = process.left_out(&solution, &self.watch)?.guess.means,
                }
            }
            Ok(Forecast::of_means(data.coding(), means))
        };
        let shared = forecast(self.reference.noise)?;
        self.compare(tally, &shared);
        let own = if own_noise == self.reference.noise { shared } else { forecast(own_noise)? };
        own.error(&data.reported)[0].into_iter().for_each(|error| tally.error.add(error));
        own.accuracy(&data.reported)[0].into_iter().for_each(|accuracy| tally.accuracy.add(accuracy));
        tally.raised += u64::from(is_raised);
        Ok(())
    }

    /// With the limit.
    fn compare(&self, tally: &mut WidthTally, forecast: &Forecast<'_>) {
        let (rows, limit) = (&self.data.reported, &self.reference.means);
        let pairs = || rows.iter().map(|row| forecast.means(row.point)).zip(limit.chunks(self.data.coding().fitted()));
        let squares: f64 =
            pairs().flat_map(|(ours, theirs)| ours.iter().zip(theirs)).map(|(a, b)| (a - b).powi(2)).sum();
        tally.distance.add((squares / limit.len() as f64).sqrt());
        if self.data.coding().has_classes() {
            tally.agreement.add(
                pairs().filter(|(ours, theirs)| class_of(ours) == class_of(theirs)).count() as f64 / rows.len() as f64,
            );
        }
    }
}

impl BatchJob for FiniteJob {
    type Tally = Vec<WidthTally>;

    fn needs_f64(&self) -> bool {
        self.drawings.iter().any(Drawing::needs_f64)
    }

    fn needs_subnormals(&self) -> bool {
        self.drawings.iter().any(Drawing::needs_subnormals)
    }

    /// The narrowest and the widest go through every shader that the others do.
    fn replicas(&self) -> Result<Replicas> {
        let ends = self.drawings.iter().step_by(self.drawings.len().max(2) - 1);
        Ok(ends.map(Drawing::replicas).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    fn submit<'a>(&'a self, device: Device<'a>, batch: &Batch) -> Result<Pending<'a, Self::Tally>> {
        let of_width = |(place, drawing): (usize, &Drawing<'_>)| {
            drawing.each_kernel(device, batch, |tally, drawn| {
                self.add(tally, &drawn.kernel, self.reference.own_noise(place))
            })
        };
        let tallies = self.drawings.iter().enumerate().map(of_width).collect::<Result<_>>()?;
        Ok(Box::new(|| Ok(tallies)))
    }
}
