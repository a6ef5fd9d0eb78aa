//! The same predictions from the kernels of finite networks. A device draws each kernel, and the host solves it in f64.

use std::sync::Arc;

use faer::MatRef;
use serde::{Deserialize, Serialize};

use super::Settings;
use super::candidate::Candidate;
use super::data::{Data, Row};
use super::limit::{Predictions, scored, solved};
use super::noise::Guess;
use super::process::Process;
use super::scores::{Scored, class_of};
use crate::backend::batch::{Batch, BatchJob};
use crate::backend::replica::Replicas;
use crate::backend::{Device, Pending};
use crate::compute::network::MAX_POINTS;
use crate::data::Table;
use crate::error::{Result, require};
use crate::experiment::drawn::Drawing;
use crate::math::panels::Symmetric;
use crate::setting::{ROWS, WIDTHS};
use crate::stats::moments::Moments;
use crate::stats::tally_fields;
use crate::watch::Watch;

/// A drawn kernel's entries are good to about 1e-7 each. Their errors together stay a hundredth of a noise that is this
/// times the root of the rows.
const LEAST_NOISE: f64 = 1e-5;
/// The new points that networks are drawn on may be cut to this many, to make room for the training rows.
const FEWEST_NEW: usize = 96;

/// What finite networks are compared with: the limit on their points, at their noise.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reference {
    pub noise: f64,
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

/// Keeps only the points that networks are drawn on: the groups, and new points spread evenly, as many as there is room
/// for. With no new points, the groups are left out in turn.
pub fn narrowed(settings: &Settings, data: &Data) -> Result<Data> {
    let (groups, new) = (data.grouped.len(), if settings.has_against { data.reported.len() } else { 0 });
    let most = MAX_POINTS - new.min(FEWEST_NEW);
    require!(
        groups <= most,
        "{WIDTHS} draws networks on up to {MAX_POINTS} points, which leaves room for {most} training rows, not {groups}; use {ROWS}"
    );
    let kept = new.min(MAX_POINTS - groups);
    let chosen = Vec::from_iter((0..kept).map(|nth| data.reported[nth * new / kept]));
    let values = (0..groups).chain(chosen.iter().map(|row| row.point)).flat_map(|point| data.points.row(point));
    let renumbered = chosen.iter().zip(groups..).map(|(row, point)| Row { point, ..*row });
    Ok(Data {
        points: Arc::new(Table::from_values(values.collect(), data.points.columns())?),
        reported: if settings.has_against { renumbered.collect() } else { data.training.clone() },
        ..data.clone()
    })
}

impl Reference {
    /// `data` is narrowed.
    pub fn new(data: &Data, limit: &Predictions, watch: &Watch) -> Result<Self> {
        let noise = limit.results[0].noise.max(LEAST_NOISE * (data.training.len() as f64).sqrt());
        let scored = scored(data, solved(data, &limit.chosen, Some(noise), true, watch)?);
        let means = Vec::from_iter(data.reported.iter().flat_map(|row| scored.means(row.point)).copied());
        let squares: f64 =
            means.iter().zip(data.grouped.offsets.iter().cycle()).map(|(mean, offset)| (mean - offset).powi(2)).sum();
        Ok(Self {
            noise,
            rows: data.reported.len(),
            labelled: data.reported.iter().filter(|row| row.label.is_some()).count(),
            size: (squares / means.len() as f64).sqrt(),
            means,
            error: scored.error(&data.reported)[0],
            accuracy: scored.accuracy(&data.reported)[0],
        })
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
        let (Candidate { hidden, phi, .. }, layer) = (network, network.layer(&data.points));
        let points = layer.points(std::slice::from_ref(&data.points), 0..layer.rows)?;
        hidden.require_room(&layer, layer.rows, 1, 2 * settings.options.widths.len())?;
        let limit = network.on(&data.points)?.block(0..layer.rows, None, watch)?;
        let drawing = |&width: &usize| {
            hidden.reach(phi, &layer, &points, Some(width), watch)?.cause.map_or(Ok(()), Err)?;
            Ok(Drawing::new(hidden, (&layer, &[(phi, 1)]), &points, width, settings.options.seed, watch)?
                .around(limit.clone()))
        };
        let drawings = settings.options.widths.iter().map(drawing).collect::<Result<_>>()?;
        Ok(Self { data, reference, drawings, watch: watch.silent() })
    }

    fn add(&self, tally: &mut WidthTally, kernel: &[f64]) -> Result<()> {
        let (data, size, groups) = (&self.data, self.data.points.rows(), self.data.grouped.len());
        let kernel_of = MatRef::from_column_major_slice(kernel, size, size);
        if kernel.iter().any(|entry| !entry.is_finite()) {
            tally.strayed += 1;
            return Ok(());
        }
        // A network whose neurons are all dead learns nothing, and predicts ȳ.
        let mut means = data.grouped.offsets.repeat(size);
        if (0..groups).any(|at| kernel_of[(at, at)] > 0.0) {
            let process = Process::new(Symmetric::from_fn(groups, |i, j| kernel_of[(i, j)]), &data.grouped);
            let solution = process.solve_from(self.reference.noise, &self.watch)?;
            tally.raised += u64::from(solution.noise > self.reference.noise);
            means.truncate(groups * data.coding.outputs());
            match size > groups {
                true => means.extend(solution.means(kernel_of.get(..groups, groups..))),
                false => means = solution.left_out(&self.watch)?.guess.means,
            }
        }
        self.compare(tally, &Scored { coding: &data.coding, guess: Guess { means, variances: Vec::new() } });
        Ok(())
    }

    fn compare(&self, tally: &mut WidthTally, scored: &Scored<'_>) {
        let (rows, limit) = (&self.data.reported, &self.reference.means);
        let pairs = || rows.iter().map(|row| scored.means(row.point)).zip(limit.chunks(self.data.coding.outputs()));
        let squares: f64 =
            pairs().flat_map(|(ours, theirs)| ours.iter().zip(theirs)).map(|(a, b)| (a - b).powi(2)).sum();
        tally.distance.add((squares / limit.len() as f64).sqrt());
        if self.data.coding.has_classes() {
            tally.agreement.add(
                pairs().filter(|(ours, theirs)| class_of(ours) == class_of(theirs)).count() as f64 / rows.len() as f64,
            );
        }
        scored.error(rows)[0].into_iter().for_each(|error| tally.error.add(error));
        scored.accuracy(rows)[0].into_iter().for_each(|accuracy| tally.accuracy.add(accuracy));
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
        let of_width =
            |drawing: &Drawing<'_>| drawing.each_kernel(device, batch, |tally, drawn| self.add(tally, &drawn.kernel));
        let tallies = self.drawings.iter().map(of_width).collect::<Result<_>>()?;
        Ok(Box::new(|| Ok(tallies)))
    }
}
