//! One run over several settings of ρ and σ, or several networks or widths. Each variant is the run that it would be alone, on the same draws.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::layer::{FirstLayer, Varied};
use crate::backend::batch::{Batch, BatchJob};
use crate::backend::cpu::Cpu;
use crate::backend::replica::Replicas;
use crate::backend::{Device, Pending};
use crate::data::Table;
use crate::error::{Error, Result};
use crate::message::{Message, message};
use crate::model::Activation;
use crate::report::plot::{Axis, Scale, typeset};
use crate::report::results::Listed;
use crate::report::summary::Column;
use crate::report::{Findings, as_typed};
use crate::run::driver::{self, Finished};
use crate::run::{Devices, Experiment, Loaded, Pace, RunOptions};
use crate::setting::{ACTIVATION, Setting};
use crate::watch::{Phase, Watch};

/// An experiment whose variants can be reported together.
pub trait Sweepable: Experiment {
    fn layer(&self) -> &FirstLayer;
    fn activations(&self) -> &[Activation];
    fn activations_mut(&mut self) -> &mut Vec<Activation>;
    /// What else its variants can differ in, in words. All give the same number of them.
    fn own_names(&self) -> Vec<String> {
        Vec::new()
    }
    /// The samples or trials of a sweep for which the user names no number.
    fn shared_count(variants: &[Self], plans: &[Self::Plan], timed: bool) -> Option<u64> {
        variants.iter().zip(plans).filter_map(|(variant, plan)| variant.default_count(plan, timed)).max()
    }
    /// Why none of an activation's cells can be drawn, if that is so.
    fn overflow_of(&self, phi: &Activation, tables: &[Arc<Table>], watch: &Watch) -> Result<Option<Error>>;
    /// The table and figures of all the results in `parts`, which are one for each variant.
    fn joined(variants: &[Self], view: &Self::View, parts: &[Findings]) -> Findings;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Sweep<E: Experiment> {
    variants: Vec<E>,
}

/// Starts a plain run of one variant, or a sweep of several.
pub fn start<E: Sweepable>(
    (mut variants, view, loaded): (Vec<E>, E::View, Loaded),
    count: Option<u64>,
    cpu: &Cpu,
    options: &RunOptions,
) -> Result<Finished> {
    let left_out = drop_overflowing(&mut variants, &loaded.tables, &options.watch)?;
    if variants.len() == 1 {
        return driver::start((variants.remove(0), view, loaded), left_out, count, cpu, options);
    }
    driver::start((Sweep { variants }, view, loaded), left_out, count, cpu, options)
}

/// For each variant, what tells it from the others.
fn names<E: Sweepable>(variants: &[E]) -> Vec<Vec<String>> {
    let (varied, own) =
        (Varied::among(variants.iter().map(E::layer)), Vec::from_iter(variants.iter().map(E::own_names)));
    let differing = Vec::from_iter((0..own[0].len()).filter(|&at| own.iter().any(|names| names[at] != own[0][at])));
    let name = |(layer, own): (&FirstLayer, &Vec<String>)| {
        differing.iter().map(|&at| own[at].clone()).chain(varied.values(layer.rho, layer.sigma)).collect()
    };
    variants.iter().map(E::layer).zip(&own).map(name).collect()
}

/// Takes out each activation at each setting where it overflows, and gives the reasons. Refuses if that is all.
fn drop_overflowing<E: Sweepable>(variants: &mut Vec<E>, tables: &[Arc<Table>], watch: &Watch) -> Result<Vec<Message>> {
    let (names, mut dropped) = (names(variants), Vec::new());
    for (variant, setting) in variants.iter_mut().zip(names) {
        for phi in std::mem::take(variant.activations_mut()) {
            match variant.overflow_of(&phi, tables, watch)? {
                Some(cause) => dropped.push(([&[phi.to_string()], &setting[..]].concat().join(", "), cause)),
                None => variant.activations_mut().push(phi),
            }
        }
    }
    variants.retain(|variant| !variant.activations().is_empty());
    if variants.is_empty() {
        return Err(dropped.swap_remove(0).1.about(ACTIVATION));
    }
    Ok(dropped.into_iter().map(|(name, cause)| message!("{name} is left out: {cause}")).collect())
}

/// How a run's variants are told apart in its table and figures.
#[derive(Clone, Copy)]
pub struct Axes {
    pub varied: Varied,
    /// What the figure across the sweep has on its x axis: the setting with more values. `None` where each activation has one variant.
    pub across: Option<Across>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Across {
    Rho,
    Sigma,
}

impl Axes {
    pub fn new<E: Sweepable>(variants: &[E]) -> Self {
        let varied = Varied::among(variants.iter().map(E::layer));
        // Each activation may have a σ of its own, so values are counted within one.
        let most_values = |value: fn(&FirstLayer) -> f64| {
            let count = |phi: &Activation| {
                let with_phi = variants.iter().filter(|variant| variant.activations().contains(phi));
                with_phi.map(|variant| value(variant.layer()).to_bits()).collect::<HashSet<_>>().len()
            };
            variants[0].activations().iter().map(count).max().unwrap_or(0)
        };
        let across = match (most_values(|layer| layer.rho.unwrap_or(0.0)), most_values(|layer| layer.sigma)) {
            (..=1, ..=1) => None,
            (rhos, sigmas) => Some(if rhos >= sigmas { Across::Rho } else { Across::Sigma }),
        };
        Self { varied, across }
    }

    /// An activation's name for a legend, with the settings that vary and are not on the axis.
    pub fn label(self, activation: &str, rho: Option<f64>, sigma: f64) -> String {
        let shown = Varied {
            rho: self.varied.rho && self.across == Some(Across::Sigma),
            sigma: self.varied.sigma && self.across != Some(Across::Sigma),
        };
        [typeset(activation)]
            .into_iter()
            .chain(shown.values(rho, sigma))
            .collect::<Vec<_>>()
            .join(", ")
            .replace("= -", "= −")
    }

    /// A column for each setting that varies.
    pub fn columns<T: 'static>(
        self,
        rho: impl Fn(&T) -> Option<f64> + 'static,
        sigma: impl Fn(&T) -> f64 + 'static,
    ) -> impl Iterator<Item = Column<T>> {
        let rho = self.varied.rho.then(|| Column::new("rho", move |result| rho(result).map(as_typed)));
        rho.into_iter().chain(self.varied.sigma.then(|| Column::new("sigma", move |result| as_typed(sigma(result)))))
    }
}

impl Across {
    pub fn value(self, rho: Option<f64>, sigma: f64) -> f64 {
        rho.filter(|_| self == Self::Rho).unwrap_or(sigma)
    }

    pub fn axis<E: Sweepable>(self, variants: &[E]) -> Axis {
        let sigmas = crate::math::sorted(variants.iter().map(|variant| variant.layer().sigma));
        match self {
            Self::Rho => Axis::new("correlation ρ", Scale::Linear),
            Self::Sigma => Axis::new("weight scale σ", Scale::for_values(&sigmas, 12.0)),
        }
    }
}

/// Results under their legend's label.
pub type Line<'a, T> = (String, Vec<&'a T>);

/// The results with each label, in the order that the labels first come, and each by rising `x`.
pub fn lines<T>(results: &[T], label: impl Fn(&T) -> String, x: impl Fn(&T) -> f64) -> Vec<Line<'_, T>> {
    let mut lines: Vec<Line<'_, T>> = Vec::new();
    for result in results {
        let label = label(result);
        match lines.iter_mut().find(|(known, _)| *known == label) {
            Some((_, line)) => line.push(result),
            None => lines.push((label, vec![result])),
        }
    }
    lines.iter_mut().for_each(|(_, line)| line.sort_by(|a, b| x(a).total_cmp(&x(b))));
    lines
}

/// Each panel's title and lines. Too many for one legend get a panel for each activation, whose name starts the labels.
pub fn in_panels<'a, T>(all: Vec<Line<'a, T>>, activation: impl Fn(&T) -> &str) -> Vec<(String, Vec<Line<'a, T>>)> {
    const MOST_LINES: usize = 6;
    let by_activation = lines(&all, |(_, line)| typeset(activation(line[0])), |_| 0.0);
    if all.len() <= MOST_LINES || by_activation.len() == 1 || by_activation.len() == all.len() {
        return vec![(String::new(), all)];
    }
    let titled = |(title, lines): (String, Vec<&Line<'a, T>>)| {
        let rest = |label: &str| label.strip_prefix(&title).unwrap_or(label).trim_start_matches(", ").to_owned();
        let lines = lines.into_iter().map(|(label, line)| (rest(label), line.clone())).collect();
        (title, lines)
    };
    by_activation.into_iter().map(titled).collect()
}

/// All the parts' results, in order.
pub fn all_results<T: Clone + Listed>(parts: &[Findings]) -> Vec<T> {
    parts.iter().flat_map(|part| T::among(&part.results).expect("variants have one type of result")).cloned().collect()
}

/// One kind of remark from every part. Those that not all parts make say whose they are.
fn remarks<E: Sweepable>(variants: &[E], parts: &[Findings], of: fn(&Findings) -> &[Message]) -> Vec<Message> {
    let is_common = |remark: &&Message| parts.iter().all(|part| of(part).contains(remark));
    let mut remarks: Vec<Message> = of(&parts[0]).iter().filter(is_common).cloned().collect();
    for (name, part) in names(variants).into_iter().zip(parts) {
        let whose = name.join(", ");
        remarks.extend(of(part).iter().filter(|remark| !is_common(remark)).map(|remark| message!("{whose}: {remark}")));
    }
    remarks
}

/// `None` for a variant that has nothing to sample.
pub struct Jobs<J>(Vec<Option<J>>);

impl<J: BatchJob<Tally: Default>> BatchJob for Jobs<J> {
    type Tally = Vec<J::Tally>;

    fn needs_f64(&self) -> bool {
        self.0.iter().flatten().any(J::needs_f64)
    }

    fn needs_subnormals(&self) -> bool {
        self.0.iter().flatten().any(J::needs_subnormals)
    }

    fn replicas(&self) -> Result<Replicas> {
        let of_each = self.0.iter().flatten().map(J::replicas).collect::<Result<Vec<_>>>()?;
        Ok(of_each.into_iter().flatten().collect())
    }

    /// Each variant's batch starts before the last one's is waited for, so a GPU has work but holds only two.
    fn submit<'a>(&'a self, device: Device<'a>, batch: &Batch) -> Result<Pending<'a, Self::Tally>> {
        let submit = |job: &'a Option<J>| job.as_ref().map(|job| job.submit(device, batch)).transpose();
        let finish =
            |pending: Option<Pending<'a, J::Tally>>| pending.map_or_else(|| Ok(Default::default()), |tally| tally());
        let (mut tallies, mut latest) = (Vec::new(), submit(&self.0[0])?);
        for job in &self.0[1..] {
            tallies.push(finish(std::mem::replace(&mut latest, submit(job)?))?);
        }
        Ok(Box::new(move || {
            tallies.push(finish(latest)?);
            Ok(tallies)
        }))
    }
}

impl<E: Sweepable> Sweep<E> {
    fn with<'a>(&'a self, plans: &'a [E::Plan]) -> impl Iterator<Item = (&'a E, &'a E::Plan)> {
        self.variants.iter().zip(plans)
    }

    /// A tally is empty until its first batch.
    fn with_tallies<T>(
        &self,
        plans: &[E::Plan],
        tallies: &[E::Tally],
        of: impl Fn(&E, &E::Plan, &E::Tally) -> T,
    ) -> Vec<T> {
        let empty = E::Tally::default();
        let each = self.with(plans).zip(tallies.iter().chain(std::iter::repeat(&empty)));
        each.map(|((variant, plan), tally)| of(variant, plan, tally)).collect()
    }
}

impl<E: Sweepable> Experiment for Sweep<E> {
    const COMMAND: &'static str = E::COMMAND;
    const STORED_AS: &'static str = E::STORED_AS;
    const COUNTED: Setting = E::COUNTED;
    const IS_SWEEP: bool = true;
    type Plan = Vec<E::Plan>;
    type Tally = Vec<E::Tally>;
    type View = E::View;
    type Job = Jobs<E::Job>;

    fn plan(&self, tables: &[Arc<Table>], host: Device<'_>, options: &RunOptions) -> Result<Self::Plan> {
        self.variants.iter().map(|variant| variant.plan(tables, host, options)).collect()
    }

    fn needs_pilots(&self, plans: &Self::Plan) -> bool {
        self.with(plans).any(|(variant, plan)| variant.needs_pilots(plan))
    }

    /// The variants take turns, so that a time budget is shared between them.
    fn pilot(&self, plans: &mut Self::Plan, tables: &[Arc<Table>], devices: &mut Devices<'_>) -> Result<()> {
        for (variant, plan) in self.variants.iter().zip(plans) {
            if variant.needs_pilots(plan) {
                variant.pilot(plan, tables, devices)?;
            }
        }
        Ok(())
    }

    fn pace(&self, plans: &Self::Plan) -> Pace {
        self.with(plans)
            .map(|(variant, plan)| variant.pace(plan))
            .min_by_key(|pace| pace.block_len)
            .expect("there are variants")
    }

    fn default_count(&self, plans: &Self::Plan, timed: bool) -> Option<u64> {
        E::shared_count(&self.variants, plans, timed)
    }

    fn plans_agree(first: &Self::Plan, second: &Self::Plan) -> bool {
        first.iter().zip(second).all(|(first, second)| E::plans_agree(first, second))
    }

    fn needs_samples(&self, plans: &Self::Plan) -> bool {
        self.with(plans).any(|(variant, plan)| variant.needs_samples(plan))
    }

    fn require_a_result(&self, plans: &Self::Plan, batches: &Self::Tally) -> Result<()> {
        let sampled = self.with(plans).zip(batches).filter(|((variant, plan), _)| variant.needs_samples(plan));
        sampled
            .map(|((variant, plan), batch)| variant.require_a_result(plan, batch))
            .reduce(Result::or)
            .unwrap_or(Ok(()))
    }

    fn job(&self, plans: &Self::Plan, tables: &[Arc<Table>], watch: &Arc<Watch>) -> Result<Self::Job> {
        let job = |(variant, plan): (&E, &E::Plan)| {
            variant.needs_samples(plan).then(|| variant.job(plan, tables, watch)).transpose()
        };
        self.with(plans).map(job).collect::<Result<_>>().map(Jobs)
    }

    fn findings(
        &self,
        plans: &Self::Plan,
        tallies: &Self::Tally,
        view: &E::View,
        phase: &Phase<'_>,
    ) -> Result<Findings> {
        let parts =
            self.with_tallies(plans, tallies, |variant, plan, tally| variant.findings(plan, tally, view, phase));
        let parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(Findings {
            notes: remarks(&self.variants, &parts, |part| &part.notes),
            warnings: remarks(&self.variants, &parts, |part| &part.warnings),
            ..E::joined(&self.variants, view, &parts)
        })
    }
}
