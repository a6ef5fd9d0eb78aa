//! From what the user asked for to the data that a run is on: synthetic, or their own.

use super::Source;
use super::options::{ALPHA_RANGE, LARGEST_SIDE, Ridge, THETA_RANGE, USUAL_SIDE, or_default, rising};
use super::selection::Selection;
use crate::compute::ridge::settings::{Data, Spike};
use crate::data::Table;
use crate::error::{Result, require};
use crate::experiment::{built_ins, require_activations};
use crate::math::sorted;
use crate::model::Model;
use crate::options::range::require_within;
use crate::regression::classes::{Classes, count_of};
use crate::regression::copies::Copies;
use crate::regression::labels::Given;
use crate::regression::standardise::channels_of;
use crate::run::{Input, Loaded, RunOptions};
use crate::setting::{
    ALPHA, CLASSES, DIM, FLIP, INPUT_NOISE, INPUTS, LABEL_COLUMN, LABELS, MOMENT_GAPS, NORMALIZE, RAW, ROWS, SPIKE,
    TEACHER, THEORY, THETA,
};
use crate::theory::kernel::checked_scaling;

/// One feature for each column of a wider table would need a weight matrix that no memory holds.
const MAX_USUAL_FEATURES: usize = 4096;

impl Ridge {
    pub(super) fn synthetic_data(&self) -> Result<Data> {
        let only_real = self.labels.is_some() || self.rows.is_some() || self.raw || self.normalize;
        let only_real = only_real || !self.flip.is_empty() || !self.input_noise.is_empty();
        let only_real =
            only_real || self.label_column.is_some() || !self.class_names.is_empty() || self.classify.is_some();
        require!(
            !only_real,
            "{LABELS}, {LABEL_COLUMN}, {CLASSES}, {FLIP}, {INPUT_NOISE}, {ROWS}, {RAW} and {NORMALIZE} need {INPUTS}"
        );
        require!(
            self.spikes.is_empty() || (self.theta.is_empty() && self.alpha.is_empty()),
            "{SPIKE} takes the place of {THETA} and {ALPHA}"
        );
        let (spike_thetas, spike_alphas): (Vec<f64>, Vec<f64>) =
            self.spikes.iter().map(|&[theta, alpha]| (theta, alpha)).unzip();
        require_within(SPIKE, &spike_thetas, THETA_RANGE)?;
        require_within(SPIKE, &spike_alphas, ALPHA_RANGE)?;
        let aligned: f64 = spike_alphas.iter().map(|alpha| alpha * alpha).sum();
        require!(aligned <= 1.0 + 1e-12, "the squared alphas of {SPIKE} sum to {aligned}, and may not pass 1");
        let dim = rising(&self.dim, 400);
        require!(dim[0] > self.spikes.len().max(1), "{DIM} must be larger than the number of spikes");
        let teachers = or_default(&self.teachers, built_ins(&["relu"]));
        require_activations(&teachers)?;
        teachers
            .iter()
            .try_for_each(|teacher| checked_scaling(teacher, 1.0, 9.5).map(drop))
            .map_err(|error| error.about(TEACHER))?;
        let spikes = self.spikes.iter().map(|&[theta, alpha]| Spike { theta, alpha }).collect();
        let theta = sorted(self.theta.iter().copied());
        let alpha = if self.spikes.is_empty() { rising(&self.alpha, 1.0) } else { Vec::new() };
        Ok(Data::Synthetic { dim, theta, alpha, spikes, teachers })
    }

    /// With the training rows and the features that suit it.
    pub(super) fn real_data(
        &self,
        inputs: &Input,
        models: &[Model],
        options: &RunOptions,
    ) -> Result<(Source, Loaded, [usize; 2])> {
        let synthetic = self.dim.len() + self.theta.len() + self.alpha.len() + self.spikes.len() + self.teachers.len();
        require!(
            synthetic == 0,
            "{DIM}, {THETA}, {ALPHA}, {SPIKE} and {TEACHER} describe synthetic data, and cannot go with {INPUTS}"
        );
        require!(
            !self.theory && !self.moment_gaps,
            "{THEORY} and {MOMENT_GAPS} need the exact moments of synthetic data"
        );
        let [flip, input_noise] = [&self.flip, &self.input_noise].map(|given| rising(given, 0.0));
        let loaded =
            Loaded::read_labelled((inputs, self.labels.as_ref()), self.label_column.as_deref(), self.rows, options)?;
        let (table, given) =
            (&loaded.tables[0], Given::new(&loaded.tables, LABELS, self.classify == Some(false))?.first(self.rows));
        let dim = table.columns();
        require!(dim <= LARGEST_SIDE, "the inputs have {dim} columns, over the limit of {LARGEST_SIDE}");
        let mut selection = self.selection(table, &given)?;
        let labels = Vec::from_iter(given.rows().flatten().map(|label| label[0]));
        let has_oracle = models.iter().any(|model| model.is_oracle());
        selection.tunes_each_trial = !has_oracle && models.contains(&Model::RfmTuned);
        let available = available_rows(&selection, &labels, has_oracle);
        // Only where few rows differ do equal ones limit this, and the first thousand show that.
        let (copies, firsts) = Copies::find(&Vec::from_iter(0..labels.len().min(1000)), |row| table.row(row));
        let most = if firsts.len() == 3 { copies.most_to_train_on(&firsts) } else { usize::MAX };
        let train = (3 * available / 4).min(most).clamp(1, USUAL_SIDE.max(selection.all_classes.len()));
        let sides = [train, dim.clamp(USUAL_SIDE, MAX_USUAL_FEATURES)];
        Ok((Source { data: Data::Real { dim, flip, input_noise }, selection: Some(selection) }, loaded, sides))
    }

    fn selection(&self, inputs: &Table, given: &Given) -> Result<Selection> {
        let Classes { kept, are_named } = Classes::of(given, &self.class_names, self.classify)?;
        let class_names = kept.iter().filter_map(|&label| given.labels.words.get(label as usize).cloned()).collect();
        let outputs = Some(given.width()).filter(|&width| width > 1);
        let (classes, all_classes) = match kept[..] {
            [first, second] if are_named => (Some([first, second]), Vec::new()),
            _ => (None, kept),
        };
        let Self { rows, raw, normalize, .. } = *self;
        let channels = (!raw).then(|| channels_of(inputs));
        Ok(Selection {
            classes,
            all_classes,
            class_names,
            outputs,
            channels,
            tunes_each_trial: false,
            rows,
            raw,
            normalize,
        })
    }
}

/// About how many rows training could take.
fn available_rows(selection: &Selection, labels: &[f64], holds_some_out: bool) -> usize {
    let counts = || selection.kept().iter().map(|&class| count_of(class, labels));
    let all = if selection.kept().is_empty() { labels.len() } else { counts().sum() };
    let available = selection.classes.and(counts().min()).map_or(all, |fewest| 2 * fewest);
    if holds_some_out { 3 * available / 4 } else { available }
}
