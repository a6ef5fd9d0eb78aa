//! The fits of one trial, nested by the work that they share. Both backends follow it.

use std::ops::Range;

use super::job::{Form, Job};
use super::sweep::Place;
use crate::model::Model;

/// One feature map.
pub struct Task {
    pub form: Form,
    /// For a surrogate, the activation that it stands for.
    pub stands_for: Option<usize>,
    pub sizes: Vec<Size>,
}

/// One corner of the feature matrix, and so one Gram matrix.
pub struct Size {
    pub m: usize,
    pub k: usize,
    pub penalties: Vec<Penalty>,
}

/// One factorisation.
pub struct Penalty {
    pub lambda: f64,
    pub labellings: Range<usize>,
    /// Each labelling's row among the dataset's results.
    pub rows: Vec<usize>,
}

impl Task {
    /// Tasks with equal outlines differ only in their forms and penalties.
    pub fn outline(&self) -> Vec<[usize; 4]> {
        let each = |Size { m, k, penalties }: &Size| {
            penalties.iter().map(|fit| [*m, *k, fit.labellings.start, fit.labellings.end]).collect::<Vec<_>>()
        };
        self.sizes.iter().flat_map(each).collect()
    }
}

impl Job {
    /// Oracles do not depend on the activation, so only the first activation's rows of them are here.
    pub fn schedule(&self, dataset: usize) -> Vec<Task> {
        let (settings, sweep) = (&self.settings, &self.sweep);
        let tuned = |place: Place| &self.tuned[dataset][sweep.row(place)];
        let penalty = |place: Place, lambda: f64, labellings: Range<usize>| Penalty {
            lambda,
            rows: labellings.clone().map(|labelling| sweep.row(Place { labelling, ..place })).collect(),
            labellings,
        };
        let alone = |place: Place, lambda: f64| penalty(place, lambda, place.labelling..place.labelling + 1);
        let size = |place: Place| Size {
            m: sweep.datasets[dataset].train[place.train],
            k: settings.features[place.features],
            penalties: Vec::new(),
        };
        let (mut shared, mut oracles): (Vec<Option<Task>>, Vec<Task>) = (Vec::new(), Vec::new());
        shared.resize_with(settings.activations.len() * settings.models.len(), || None);
        for place in sweep.places().filter(|place| !settings.is_fitted_apart(settings.models[place.model])) {
            let (model, lambda) = (settings.models[place.model], settings.lambda[place.lambda]);
            if model.is_oracle() {
                oracles.extend((place.activation == 0).then(|| Task {
                    form: Form::oracle(tuned(place)),
                    stands_for: None,
                    sizes: vec![Size { penalties: vec![alone(place, lambda)], ..size(place) }],
                }));
                continue;
            }
            let task = shared[place.activation * settings.models.len() + place.model].get_or_insert_with(|| Task {
                form: self.form(place.activation, model),
                stands_for: model.orders().map(|_| place.activation),
                sizes: Vec::new(),
            });
            // Places come size by size.
            task.sizes.extend((place.labelling + place.lambda == 0).then(|| size(place)));
            let last = task.sizes.len() - 1;
            task.sizes[last].penalties.extend(match model {
                Model::RfmTuned => Some(alone(place, tuned(place)[0])),
                _ => (place.labelling == 0).then(|| penalty(place, lambda, 0..sweep.labellings.len())),
            });
        }
        shared.into_iter().flatten().chain(oracles).collect()
    }
}
