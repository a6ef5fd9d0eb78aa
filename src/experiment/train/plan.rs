//! What is worked out before any network is trained: the rates, the lazy limit, and how much networks differ.

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};

use super::data::Data;
use super::settings::{Network, Setting, Settings};
use crate::error::{Result, bad_input, require};
use crate::math::bisect;
use crate::math::linalg::eigen;
use crate::memory::room_for;
use crate::message::{Message, message};
use crate::model::KernelKind;
use crate::network::design::Design;
use crate::network::training::program::{Descent, Task, Training};
use crate::network::training::tangent::pilot_kernels;
use crate::report::known;
use crate::setting::{BIAS, RATE, ROWS, SIGMA, STEPS, WIDTHS};
use crate::stats::moments::Moments;
use crate::theory::lazy::LazyLimit;
use crate::watch::Watch;

/// The default rate times λ. The lazy limit is stable below 2.
const USUAL_STEP: f64 = 0.5;
/// The networks that give λ where there is no limit, and the points that they may have if they attend to each other.
const NETWORKS_FOR_A_RATE: usize = 8;
const MAX_ATTENDING: usize = 128;
/// The networks that show how much the tangent kernel varies. Beyond this width its variance falls as 1/N.
const PILOT_NETWORKS: usize = 64;
const PILOT_WIDTH: usize = 256;
/// Stands for a pilot that strayed or died.
const ENDLESS_VARIANCE: f64 = 1e6;
/// What f32 rounds a value by, and what f64 resolves once weights are revealed.
const ROUNDINGS: [f64; 2] = [1e-7, 1e-13];
/// A block holds about this many multiply-adds, so that small networks are trained many at a time.
const BLOCK_WORK: f64 = 2e7;
const LONGEST_BLOCK: u64 = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrainPlan {
    pub block_len: u64,
    /// For each setting at each width.
    pub trainings: Vec<Planned>,
    /// The points, in a few words.
    pub points: String,
    pub notes: Vec<Message>,
    pub warnings: Vec<Message>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Planned {
    pub rate: f64,
    /// The recorded steps, and the lazy limit's loss at each.
    pub steps: Vec<usize>,
    pub lazy_losses: Vec<Option<f64>>,
    /// The variance between untrained networks of the logarithm of their tangent kernel.
    pub kernel_variance: f64,
    /// What 1 stands for in a tallied loss, and the least such loss that f32 and f64 resolve.
    pub loss_unit: f64,
    pub loss_floors: [f64; 2],
    /// What an edge of 1 stands for in the summand's counts, and the summand's usual size.
    pub edge_unit: f64,
    pub pair_unit: f64,
    pub has_masks: bool,
}

/// One network on the run's points, at any width and under any regime.
pub struct Subject<'a> {
    network: &'a Network,
    dim: usize,
    task: Task,
    /// The limit, once it has been needed.
    lazy: Option<LazyLimit>,
    /// Each pilot so far, by its width.
    kernel_variances: Vec<(usize, f64)>,
}

impl<'a> Subject<'a> {
    /// The settings of one network follow each other, so one subject is held at a time.
    pub fn of<'s>(
        held: &'s mut Option<Self>,
        network: &'a Network,
        (settings, data): (&Settings, &Data),
        watch: &Watch,
    ) -> Result<&'s mut Self> {
        if let Some(same) = held.take().filter(|held| held.network == network) {
            return Ok(held.insert(same));
        }
        let task = data.task(
            &network.design(KernelKind::Ntk, data.dim(), settings.options.widths.last().copied())?,
            &settings.options.at,
            watch,
        )?;
        Ok(held.insert(Self { network, dim: data.dim(), task, lazy: None, kernel_variances: Vec::new() }))
    }

    fn design(&self, width: usize) -> Result<Design> {
        self.network.design(KernelKind::Ntk, self.dim, Some(width))
    }

    /// Refuses one that memory cannot hold, with the steps and the points that it could.
    pub fn training(&self, width: usize, descent: Descent, watch: &Watch) -> Result<Training> {
        let design = self.design(width)?;
        let training = Training::new(&design, &self.task, descent, watch)?;
        let Err(cause) = room_for(training.demand.bytes) else { return Ok(training) };
        let fits = |task: &Task, steps: usize| {
            Training::new(&design, task, Descent { steps, ..descent }, watch)
                .is_ok_and(|it| room_for(it.demand.bytes).is_ok())
        };
        let most = |all: usize, fits: &dyn Fn(usize) -> bool| {
            bisect(0.0, all as f64, 16, |count| fits(count as usize)) as usize
        };
        let steps = most(descent.steps, &|steps| fits(&self.task, steps));
        let points =
            most(self.task.training_points, &|points| points < 2 || fits(&self.task.on_first(points), descent.steps));
        let remedy = match (steps > 0, points > 1) {
            (true, true) => message!("{STEPS} {steps} would fit, and so would {ROWS} {points} with no test points"),
            (true, false) => message!("{STEPS} {steps} would fit"),
            (false, true) => message!("{ROWS} {points} would fit, with no test points"),
            (false, false) => message!("use smaller {WIDTHS} or fewer layers"),
        };
        Err(bad_input!("one network of width {width} {cause}; {remedy}"))
    }

    fn find_limit(&mut self, data: &Data, watch: &Watch) -> Result<()> {
        if self.lazy.is_some() || self.network.design(KernelKind::Ntk, self.dim, None)?.outline.obstacle.is_some() {
            return Ok(());
        }
        let (count, labels) = (self.task.training_points, data.training_labels());
        let of_kind = |kind| {
            Result::Ok(self.network.design(kind, self.dim, None)?.matrices(&data.training, None, watch)?.remove(0))
        };
        let kernels = [of_kind(KernelKind::Ntk)?, of_kind(KernelKind::Nngp)?];
        require!(
            kernels.iter().flatten().all(|entry| entry.is_finite()),
            "the network's limiting kernel cannot be integrated; change {SIGMA}"
        );
        let solve = move || {
            let [tangent, kernel] =
                kernels.each_ref().map(|entries| MatRef::from_row_major_slice(entries, count, count));
            LazyLimit::new(tangent, kernel, labels.as_ref())
        };
        self.lazy = Some(watch.in_one_step("solving the lazy limit", solve)??);
        Ok(())
    }

    /// λ: the top eigenvalue of the tangent kernel, over the training points.
    fn curvature(&self, width: usize, watch: &Watch) -> Result<f64> {
        if let Some(lazy) = &self.lazy {
            return Ok(lazy.curvature());
        }
        let (design, count) = (self.design(width)?, self.task.training_points);
        require!(
            !design.outline.mixes_columns || count <= MAX_ATTENDING,
            "with attention on more than {MAX_ATTENDING} points, a rate cannot be chosen; give a {RATE}"
        );
        let kernels = pilot_kernels(&design, &self.task.on_first(count).inputs, width, NETWORKS_FOR_A_RATE, watch)?;
        let sum = kernels.iter().fold(Mat::zeros(count, count), |sum, kernel| sum + kernel);
        let (values, _) = watch.in_one_step("choosing the rate", move || eigen(sum.as_ref()))??;
        Ok(values[count - 1] / (count * kernels.len()) as f64)
    }

    fn usual_rate(&self, richness: f64, width: usize, watch: &Watch) -> Result<f64> {
        known(USUAL_STEP / self.curvature(width, watch)? / richness.max(1.0)).filter(|&rate| rate > 0.0).ok_or_else(
            || {
                bad_input!(
                    "the network's tangent kernel is 0 on these points, so it cannot learn; change {SIGMA} or {BIAS}"
                )
            },
        )
    }

    fn kernel_variance(&mut self, width: usize, watch: &Watch) -> Result<f64> {
        let drawn = width.min(PILOT_WIDTH);
        if self.kernel_variances.iter().all(|&(known, _)| known != drawn) {
            let (inputs, mut traces) = (self.task.inputs.only(&self.task.pair), Moments::default());
            let kernels = pilot_kernels(&self.design(drawn)?, &inputs, drawn, PILOT_NETWORKS, watch)?;
            kernels.iter().for_each(|kernel| traces.add(kernel.diagonal().column_vector().sum().ln()));
            let spread = known(traces.spread()).filter(|_| kernels.len() == PILOT_NETWORKS);
            self.kernel_variances.push((drawn, spread.map_or(ENDLESS_VARIANCE, |spread| spread * spread)));
        }
        let variance =
            self.kernel_variances.iter().find(|&&(known, _)| known == drawn).map_or(0.0, |&(_, variance)| variance);
        // A network with no limit may have a layer that stays narrow.
        Ok(if self.lazy.is_some() { variance * drawn as f64 / width as f64 } else { variance })
    }
}

impl Settings {
    pub fn descent(&self, setting: &Setting, width: usize, rate: f64) -> Descent {
        Descent { gamma: setting.regime.gamma(width), rate, momentum: self.options.momentum, steps: self.options.steps }
    }
}

impl TrainPlan {
    pub fn new(settings: &Settings, data: Data, watch: &Watch) -> Result<Self> {
        let mut held = None;
        // Memory comes first, since a limit on many points takes a while.
        for (setting, width) in settings.trainings().filter(|(_, width)| Some(width) == settings.options.widths.last())
        {
            let subject = Subject::of(&mut held, &setting.network, (settings, &data), watch)?;
            subject.training(width, settings.descent(setting, width, 1.0), watch)?;
        }
        let (mut trainings, mut work, mut notes) = (Vec::new(), 0.0, data.notes.clone());
        for (setting, width) in settings.trainings() {
            let subject = Subject::of(&mut held, &setting.network, (settings, &data), watch)?;
            subject.find_limit(&data, watch)?;
            let rate =
                setting.regime.rate.map_or_else(|| subject.usual_rate(setting.regime.richness, width, watch), Ok)?;
            let (descent, outline) = (settings.descent(setting, width, rate), subject.design(width)?.outline);
            let training = subject.training(width, descent, watch)?;
            let lazy = subject.lazy.iter().filter(|_| !outline.has_masks);
            let lazy = Vec::from_iter(
                lazy.flat_map(|lazy| lazy.losses(descent.gamma, rate, descent.momentum)).take(descent.steps + 1),
            );
            let no_limit =
                outline.obstacle.or(outline.has_masks.then(|| "dropout draws new masks at each step".into()));
            let name = settings.network_name(setting);
            let note = no_limit.map(|cause| {
                message!("There is no lazy limit{}{name}: {cause}.", if name.is_empty() { "" } else { " for " })
            });
            notes.extend(note.filter(|note| !notes.contains(note)));
            work += training.demand.work;
            trainings.push(Planned {
                rate,
                lazy_losses: training.recorded.iter().map(|&step| known(lazy.get(step).copied())).collect(),
                kernel_variance: subject.kernel_variance(width, watch)?,
                loss_unit: training.loss_unit,
                loss_floors: ROUNDINGS.map(|rounding| training.loss_floor(rounding)),
                edge_unit: training.gauge.edge_unit(),
                pair_unit: training.gauge.pair_unit,
                has_masks: outline.has_masks,
                steps: training.recorded,
            });
        }
        let block_len = 1 << ((BLOCK_WORK / work) as u64).clamp(1, LONGEST_BLOCK).ilog2();
        Ok(Self { block_len, trainings, points: data.about, notes, warnings: data.warnings })
    }

    /// Machines differ in the last digits of a rate that they choose.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let are_alike =
            |(a, b): (&Planned, &Planned)| (a.rate / b.rate - 1.0).abs() < 1e-4 && a.edge_unit == b.edge_unit;
        self.block_len == other.block_len && self.trainings.iter().zip(&other.trainings).all(are_alike)
    }
}
