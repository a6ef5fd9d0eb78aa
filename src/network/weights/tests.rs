//! Both forms are given one W, and are compared step by step with plain f64 code whose gradients are finite differences.

use std::rc::Rc;

use faer::Mat;

use super::revealed::Revealed;
use super::stored::Stored;
use super::{Form, Parameters, Site, Weights};
use crate::compute::ops::cpu::CpuOps;
use crate::compute::ops::host_values::as_f64;
use crate::compute::ops::interface::{Arithmetic, Matrix, Ops, Random};
use crate::network::training::course::{Record, Statistic};
use crate::network::training::program::{Descent, Task, Training};
use crate::network::training::tests::{pair, task, training};
use crate::rng::counter::{Purpose, key};
use crate::testing::assert_close;

fn host(training: &Training, arithmetic: Arithmetic) -> CpuOps<'_> {
    CpuOps::new(&training.constants, key(1), 0, arithmetic, &|| Ok(()))
}

/// The course of a training whose weights `make` gives, and the sites of its weights and of its biases.
fn trained(
    training: &Training,
    ops: &dyn Ops,
    mut make: impl FnMut(Site) -> Rc<dyn Weights>,
) -> (Vec<Record>, [Vec<Site>; 2]) {
    let (survey, parameters) = (Parameters::new(training.schedule), Parameters::new(training.schedule));
    training.descend(ops, &survey, 0, &|| Ok(())).unwrap();
    let sites =
        [&survey.weights, &survey.biases].map(|all| Vec::from_iter(all.borrow().values().map(|(site, _)| *site)));
    parameters.weights.borrow_mut().extend(sites[0].iter().map(|&site| (site.layer, (site, make(site)))));
    let in_order = |(label, matrix): (_, Matrix)| (label, as_f64(&matrix).row(0).iter().copied().collect());
    let readings = training.descend(ops, &parameters, training.steps, &|| Ok(())).unwrap();
    (training.course(readings.into_iter().map(in_order).collect()), sites)
}

fn revealed(training: &Training, ops: &dyn Ops) -> (Vec<Record>, [Vec<Site>; 2], Vec<Rc<Revealed>>) {
    let mut all: Vec<Rc<Revealed>> = Vec::new();
    let (course, sites) = trained(training, ops, |site| {
        all.push(Rc::new(Revealed::new(site, training.schedule)));
        all[all.len() - 1].clone()
    });
    (course, sites, all)
}

/// A Uᵀ + V Bᵀ. What was never revealed played no part, and is left 0.
fn start_of(weights: &Revealed) -> Mat<f64> {
    let sides = weights.sides.borrow();
    let [of_inputs, of_outputs] = sides.each_ref().map(|side| {
        let (basis, images) = side.basis.as_ref().zip(side.images.as_ref())?;
        Some(as_f64(images) * as_f64(basis).transpose() / (side.neurons as f64).sqrt())
    });
    of_outputs.into_iter().fold(of_inputs.unwrap(), |sum, part| sum + part.transpose())
}

/// Hands out a network's matrices in the order that its layers ask for them.
struct Plain<'a> {
    weights: std::slice::Iter<'a, Mat<f64>>,
    biases: std::slice::Iter<'a, Mat<f64>>,
    is_first: bool,
}

fn entrywise(h: &Mat<f64>, of: impl Fn(f64, usize, usize) -> f64) -> Mat<f64> {
    Mat::from_fn(h.nrows(), h.ncols(), |row, column| of(h[(row, column)], row, column))
}

impl Plain<'_> {
    fn dense(&mut self, h: &Mat<f64>, sigma: f64, bias: f64) -> Mat<f64> {
        let fan_in = if std::mem::take(&mut self.is_first) { 1.0 } else { h.nrows() as f64 };
        let product = self.weights.next().unwrap() * h * (sigma / fan_in.sqrt());
        let biases = (bias > 0.0).then(|| self.biases.next().unwrap());
        entrywise(&product, |value, row, _| value + biases.map_or(0.0, |biases| bias * biases[(row, 0)]))
    }
}

type Network = fn(&mut Plain<'_>, &Mat<f64>) -> Mat<f64>;

fn tanh(h: Mat<f64>) -> Mat<f64> {
    entrywise(&h, |value, _, _| value.tanh())
}

const CHAIN: (&str, Network) = ("2*(dense(sigma=1.3, bias=0.2), tanh)", |plain, x| {
    let h = tanh(plain.dense(x, 1.3, 0.2));
    tanh(plain.dense(&h, 1.3, 0.2))
});

const GATED: (&str, Network) =
    ("dense, residual(rmsnorm(eps=0), product((dense(0.5N), tanh), dense(0.5N)), dense(sigma=3))", |plain, x| {
        let h = plain.dense(x, 1.0, 0.0);
        let normed = entrywise(&h, |value, _, column| value * (h.nrows() as f64).sqrt() / h.col(column).norm_l2());
        let (gate, values) = (tanh(plain.dense(&normed, 1.0, 0.0)), plain.dense(&normed, 1.0, 0.0));
        &h + plain.dense(&entrywise(&gate, |gate, row, column| gate * values[(row, column)]), 3.0, 0.0)
    });

const ATTENTION: (&str, Network) = ("dense, attention(heads=1, head_dim=6)", |plain, x| {
    let h = plain.dense(x, 1.0, 0.0);
    let [queries, keys, values] = [0; 3].map(|_| plain.dense(&h, 1.0, 0.0));
    let weights = entrywise(&(keys.transpose() * queries), |logit, _, _| (logit / 6f64.sqrt()).exp());
    values * entrywise(&weights, |weight, _, column| weight / weights.col(column).sum())
});

/// Each step's loss, test loss, movement, kernel change and alignment. `all` has the weights, and then `biases` biases.
fn plain_course(
    network: Network,
    mut all: Vec<Mat<f64>>,
    biases: usize,
    task: &Task,
    descent: Descent,
) -> Vec<[f64; 5]> {
    let (count, x) = (
        task.training_points,
        entrywise(&task.inputs.directions, |value, _, point| value * task.inputs.lengths[point]),
    );
    let pass = |all: &[Mat<f64>]| {
        let (weights, biases) = all.split_at(all.len() - biases);
        let mut plain = Plain { weights: weights.iter(), biases: biases.iter(), is_first: true };
        let h = network(&mut plain, &x);
        let residuals = plain.dense(&h, descent.gamma.recip(), 0.0) - &task.labels;
        let losses = <[_; 2]>::from(residuals.split_at_col(count))
            .map(|part| 0.5 * part.squared_norm_l2() / (part.nrows() * part.ncols()) as f64);
        (h.subcols(0, count).to_owned(), losses)
    };
    let (first, labels) = (pass(&all).0, task.labels.subcols(0, count));
    let (first_kernel, ideal) = (first.transpose() * &first, labels.transpose() * labels);
    let (mut velocities, mut course) = (Vec::from_iter(all.iter().map(|matrix| matrix * 0.0)), Vec::new());
    for _ in 0..=descent.steps {
        let (h, [loss, test_loss]) = pass(&all);
        let kernel = h.transpose() * &h;
        let alignment = (&kernel * &ideal).diagonal().column_vector().sum() / kernel.norm_l2() / ideal.norm_l2();
        let changes =
            [(&h - &first).norm_l2() / first.norm_l2(), (&kernel - &first_kernel).norm_l2() / first_kernel.norm_l2()];
        course.push([loss, test_loss, changes[0], changes[1], alignment]);
        for (nth, velocity) in velocities.iter_mut().enumerate() {
            for at in Vec::from_iter(
                (0..velocity.nrows()).flat_map(|row| (0..velocity.ncols()).map(move |column| (row, column))),
            ) {
                let value = all[nth][at];
                let [above, below] = [1e-5, -1e-5].map(|step| (all[nth][at] = value + step, pass(&all).1[0]).1);
                all[nth][at] = value;
                velocity[at] = descent.momentum * velocity[at] + (above - below) / 2e-5;
            }
        }
        all.iter_mut()
            .zip(&velocities)
            .for_each(|(matrix, velocity)| *matrix -= velocity * (descent.rate * descent.gamma.powi(2)));
    }
    course
}

/// `tolerance` is a share of each statistic.
fn assert_same_courses(
    (text, network): (&str, Network),
    width: usize,
    task: &Task,
    descent: Descent,
    (arithmetic, tolerance): (Arithmetic, f64),
) {
    let training = training(Form::Revealed, (text, width), task, descent);
    let ops = host(&training, arithmetic);
    let (of_revealed, [_, bias_sites], weights) = revealed(&training, &ops);
    let starts = Vec::from_iter(weights.iter().map(|weights| start_of(weights)));
    let mut each = starts.iter();
    let (of_stored, _) = trained(&training, &ops, |site| {
        let ((shape, is_transposed), start) = (Stored::layout(site), each.next().unwrap());
        let entry = |row, column| start[if is_transposed { (column, row) } else { (row, column) }];
        // A product with drawn values has the device's own precision.
        let drawn = ops.draw(Random::normal(Purpose::Weights, 0, 1), 0..shape[0]).unwrap();
        let values = ops.product(
            &drawn,
            &ops.given([1, shape[1]], &|_, _| 0.0).unwrap(),
            1.0,
            Some(&ops.given(shape, &entry).unwrap()),
        );
        Rc::new(Stored::new(values.unwrap(), is_transposed, training.schedule))
    });
    let biases = |site: &Site| {
        as_f64(&ops.draw(Random::normal(Purpose::LayerBiases, site.layer, 1), 0..site.shape[0]).unwrap()).to_owned()
    };
    let all = starts.iter().cloned().chain(bias_sites.iter().map(biases)).collect();
    let expected = plain_course(network, all, bias_sites.len(), task, descent);
    assert!(expected[descent.steps][0] < expected[0][0]);
    for (form, course) in [(Form::Revealed, of_revealed), (Form::Stored, of_stored)] {
        assert_eq!(course.len(), expected.len());
        for (step, (record, expected)) in course.iter().zip(&expected).enumerate() {
            for (statistic, expected) in
                Statistic::ALL.into_iter().zip(*expected).filter(|(_, expected)| expected.is_finite())
            {
                let unit =
                    if matches!(statistic, Statistic::Loss | Statistic::TestLoss) { training.loss_unit } else { 1.0 };
                assert_close(
                    unit * record.get(statistic).unwrap(),
                    expected,
                    tolerance * expected,
                    (text, form, step, statistic),
                );
            }
        }
    }
}

fn points(outputs: usize, tested: usize) -> Task {
    let rows = [[0.8, 0.6, 0.0], [1.2, -0.6, 1.4], [-0.1, 0.4, 0.2], [0.1, -0.5, -0.9]].map(Vec::from);
    task(&rows, Mat::from_fn(outputs, 4, |output, point| ((1 + 3 * output + 2 * point) as f64).sin()), tested)
}

#[test]
fn both_forms_follow_plain_code_with_the_same_weights() {
    let descent = Descent { gamma: 3.0, rate: 0.05, momentum: 0.6, steps: 4 };
    for precision in [(Arithmetic::F64, 1e-7), (Arithmetic::F32, 1e-4)] {
        assert_same_courses(CHAIN, 24, &points(1, 0), descent, precision);
        assert_same_courses(GATED, 24, &points(2, 1), Descent { momentum: 0.0, rate: 0.02, ..descent }, precision);
        assert_same_courses(ATTENTION, 24, &points(1, 0), descent, precision);
    }
}

#[test]
fn a_lazy_step_is_resolved_on_equal_and_nearly_equal_points() {
    let rows = [0.0, 0.0, 1e-4, 3e-3, 0.03, 0.06, 0.09, 1.0].map(|angle: f64| vec![angle.cos(), angle.sin()]);
    let task = task(&rows, Mat::from_fn(1, 8, |_, point| point as f64 / 4.0 - 1.0), 0);
    // The features move by about 2e-4 a step, which is near the least that is left to f32.
    assert_same_courses(
        CHAIN,
        48,
        &task,
        Descent { gamma: 1.0, rate: 1e-3, momentum: 0.0, steps: 3 },
        (Arithmetic::F32, 0.01),
    );
}

#[test]
fn the_bases_stay_orthonormal_for_500_steps_on_a_pair() {
    for (text, gamma) in [("2*(dense(sigma=1.4), relu)", 1.0), ("2*(dense, tanh)", 32.0)] {
        let training =
            training(Form::Revealed, (text, 1024), &pair(), Descent { gamma, rate: 0.2, momentum: 0.0, steps: 500 });
        let (course, _, weights) = revealed(&training, &host(&training, Arithmetic::F32));
        assert!(course.len() == training.recorded.len() && course[course.len() - 1].get(Statistic::Loss) < Some(1e-10));
        for side in &*weights[1].sides.borrow() {
            let basis = as_f64(side.basis.as_ref().unwrap());
            let products = basis.transpose() * basis / 1024.0;
            let errors = entrywise(&products, |value, row, column| value - f64::from(row == column && value > 0.5));
            assert!(
                products.diagonal().column_vector().sum() > 20.0 && errors.norm_max() < 1e-4,
                "{text}: {}",
                errors.norm_max()
            );
        }
    }
}
