//! Any network against plain f64 code with every weight, and against its own limit.

use std::f64::consts::TAU;

use faer::Mat;
use rand::RngExt;
use rayon::prelude::*;

use crate::math::linalg::product;
use crate::rng::counter::Purpose;
use crate::rng::host::Stream;
use crate::stats::moments::Moments;
use crate::testing::{assert_close, has_gpu, summaries};
use crate::{Backend, Kernel, KernelKind, RunOptions, Table};

/// A network as the plain code knows it, which also writes its own text.
#[derive(Clone)]
enum Net {
    /// The width over N, σ and the bias.
    Dense(usize, f64, f64),
    Relu,
    Tanh,
    Norm {
        is_centred: bool,
    },
    Scale(f64),
    Dropout(f64),
    Residual(Vec<Net>),
    Product(Vec<Net>, Vec<Net>),
}

fn text(chain: &[Net]) -> String {
    let of_one = |net: &Net| match net {
        Net::Dense(multiple, sigma, bias) => format!("dense({multiple}N, sigma={sigma}, bias={bias})"),
        Net::Relu => "relu".into(),
        Net::Tanh => "tanh".into(),
        Net::Norm { is_centred } => format!("{}norm(eps=0.1)", if *is_centred { "layer" } else { "rms" }),
        Net::Scale(factor) => format!("scale({factor})"),
        Net::Dropout(p) => format!("dropout({p})"),
        Net::Residual(branch) => format!("residual({})", text(branch)),
        Net::Product(a, b) => format!("product(({}), ({}))", text(a), text(b)),
    };
    Vec::from_iter(chain.iter().map(of_one)).join(", ")
}

/// From a gradient to the one before it, adding to the tangent kernel.
type Back = Box<dyn Fn(&Mat<f64>, &mut Mat<f64>) -> Mat<f64>>;

fn zip(a: &Mat<f64>, b: &Mat<f64>, combine: impl Fn(f64, f64) -> f64) -> Mat<f64> {
    Mat::from_fn(a.nrows(), a.ncols(), |i, j| combine(a[(i, j)], b[(i, j)]))
}

fn gram(a: &Mat<f64>) -> Mat<f64> {
    product(a.transpose(), a.as_ref())
}

/// Each entry replaced by its column's mean.
fn means(a: &Mat<f64>) -> Mat<f64> {
    let means: Vec<f64> = a.col_iter().map(|column| column.iter().sum::<f64>() / a.nrows() as f64).collect();
    Mat::from_fn(a.nrows(), a.ncols(), |_, j| means[j])
}

struct Plain {
    stream: Stream,
    width: usize,
}

impl Plain {
    fn normals(&mut self, rows: usize, columns: usize) -> Mat<f64> {
        let mut uniform = || self.stream.random::<f64>();
        Mat::from_fn(rows, columns, |_, _| (-2.0 * (1.0 - uniform()).ln()).sqrt() * (TAU * uniform()).cos())
    }

    fn chain(&mut self, chain: &[Net], mut h: Mat<f64>, starts_network: bool) -> (Mat<f64>, Back) {
        let mut steps = Vec::new();
        for (at, net) in chain.iter().enumerate() {
            let (next, step) = self.layer(net, h, starts_network && at == 0);
            h = next;
            steps.push(step);
        }
        (h, Box::new(move |g, tangent| steps.iter().rev().fold(g.clone(), |g, step| step(&g, tangent))))
    }

    fn layer(&mut self, net: &Net, h: Mat<f64>, is_first: bool) -> (Mat<f64>, Back) {
        let pointwise = |out: Mat<f64>, slopes: Mat<f64>| {
            (out, Box::new(move |g: &_, _: &mut _| zip(g, &slopes, |g, s| g * s)) as Back)
        };
        let map = |f: &dyn Fn(f64) -> f64| zip(&h, &h, |x, _| f(x));
        match *net {
            Net::Dense(multiple, sigma, bias) => {
                let gain = if is_first { sigma } else { sigma / (h.nrows() as f64).sqrt() };
                let (w, b) = (self.normals(multiple * self.width, h.nrows()), self.normals(multiple * self.width, 1));
                let wh = product(w.as_ref(), h.as_ref());
                let out = Mat::from_fn(w.nrows(), h.ncols(), |i, j| gain * wh[(i, j)] + bias * b[(i, 0)]);
                let back = move |g: &Mat<f64>, tangent: &mut Mat<f64>| {
                    *tangent += zip(&gram(g), &gram(&h), |g, x| g * (gain * gain * x + bias * bias));
                    product(w.transpose(), g.as_ref()) * gain
                };
                (out, Box::new(back))
            }
            Net::Relu => pointwise(map(&|x| x.max(0.0)), map(&|x| f64::from(x > 0.0))),
            Net::Tanh => pointwise(map(&f64::tanh), map(&|x| x.cosh().powi(-2))),
            Net::Scale(factor) => pointwise(map(&|x| factor * x), map(&|_| factor)),
            Net::Dropout(p) => {
                let mask =
                    Mat::from_fn(h.nrows(), h.ncols(), |_, _| f64::from(self.stream.random::<f64>() >= p) / (1.0 - p));
                pointwise(zip(&h, &mask, |x, m| x * m), mask)
            }
            Net::Norm { is_centred } => {
                let centred = move |a: &Mat<f64>| if is_centred { a - means(a) } else { a.clone() };
                let c = centred(&h);
                let size = zip(&means(&zip(&c, &c, |a, b| a * b)), &c, |square, _| (square + 0.1).sqrt());
                let out = zip(&c, &size, |c, size| c / size);
                let y = out.clone();
                let back = move |g: &Mat<f64>, _: &mut Mat<f64>| {
                    let along = zip(&y, &means(&zip(&centred(g), &y, |g, y| g * y)), |y, mean| y * mean);
                    zip(&(centred(g) - along), &size, |g, size| g / size)
                };
                (out, Box::new(back))
            }
            Net::Residual(ref branch) => {
                let (out, back) = self.chain(branch, h.clone(), false);
                (h + out, Box::new(move |g, tangent| g + back(g, tangent)))
            }
            Net::Product(ref first, ref second) => {
                let ((a, back_a), (b, back_b)) = (self.chain(first, h.clone(), false), self.chain(second, h, false));
                let times = |a: &Mat<f64>, b: &Mat<f64>| zip(a, b, |a, b| a * b);
                (
                    times(&a, &b),
                    Box::new(move |g, tangent| back_a(&times(g, &b), tangent) + back_b(&times(g, &a), tangent)),
                )
            }
        }
    }

    /// The NNGP and the tangent kernel, in row order.
    fn kernels(&mut self, chain: &[Net], points: &[[f64; 3]]) -> [Vec<f64>; 2] {
        let (h, back) = self.chain(chain, Mat::from_fn(3, points.len(), |i, j| points[j][i]), true);
        let (kernel, v) = (gram(&h) / h.nrows() as f64, self.normals(h.nrows(), 1));
        let mut tangent = kernel.clone();
        back(&Mat::from_fn(h.nrows(), h.ncols(), |i, _| v[(i, 0)] / (h.nrows() as f64).sqrt()), &mut tangent);
        [kernel, tangent].map(|matrix| matrix.col_iter().flat_map(|column| column.iter().copied()).collect())
    }
}

fn asking(network: &str, points: &[[f64; 3]], kernel: KernelKind) -> Kernel {
    let mut asked = Kernel { network: Some(network.into()), kernel, ..Kernel::default() };
    asked.layer.inputs = Some(Table::from_values(points.concat(), 3).unwrap().into());
    asked
}

fn sampled(asked: &Kernel, width: usize, trials: u64, backend: Backend) -> Vec<f64> {
    let options = RunOptions { backend, ..RunOptions::default() };
    let samples = Kernel { width: Some(width), ..asked.clone() }.sample(trials, &options);
    samples.unwrap_or_else(|error| panic!("{:?}: {error}", asked.network)).remove(0).values
}

/// At each width, the CPU's networks must have the law of the plain code's, at 5.5 standard errors, and a GPU must draw
/// the same networks. If there is a limit, wide networks must have it as their mean, at 5.5 standard errors and 2%.
/// Gives whether there is.
fn check_network(chain: &[Net], points: &[[f64; 3]], widths: &[usize], trials: u64) -> bool {
    let (text, size, mut has_limit) = (text(chain), points.len(), false);
    let kinds = [KernelKind::Nngp, KernelKind::Ntk].map(|kind| asking(&text, points, kind));
    for &width in widths {
        let draw =
            |trial: u64| Plain { stream: Stream::new(99, Purpose::TrainInputs, trial), width }.kernels(chain, points);
        let plain: Vec<[Vec<f64>; 2]> = (0..trials).into_par_iter().map(draw).collect();
        for (kind, asked) in kinds.iter().enumerate() {
            let (ours, context) = (sampled(asked, width, trials, Backend::Cpu), (&text, points, width, asked.kernel));
            let theirs = summaries(plain.iter().map(|both| &both[kind][..]), size);
            for (at, (ours, theirs)) in summaries(ours.chunks(size * size), size).iter().zip(theirs).enumerate() {
                // The last term is f32's rounding, where a distance is all but 0.
                let margin = 5.5 * ours.se().unwrap().hypot(theirs.se().unwrap()) + 1e-5;
                assert_close(ours.mean().unwrap(), theirs.mean().unwrap(), margin, (context, at));
            }
            let on_gpu = if has_gpu() { sampled(asked, width, 4, Backend::Gpu) } else { Vec::new() };
            for (on_gpu, on_cpu) in on_gpu.chunks(size * size).zip(ours.chunks(size * size)) {
                let largest = on_cpu.iter().fold(1e-3, |most: f64, entry| most.max(entry.abs()));
                // Directions at the edge of what f32 resolves may be kept on one device and dropped on the other.
                on_gpu.iter().zip(on_cpu).for_each(|(a, b)| assert_close(*a, *b, 0.02 * largest, context));
            }
        }
    }
    for asked in &kinds {
        let report = match asked.run(&RunOptions::default()) {
            Err(error) if error.to_string().contains("has no infinite-width limit") => continue,
            report => report.unwrap(),
        };
        let (limit, wide) = (report.matrix("kernel").unwrap(), sampled(asked, 4100, 24, Backend::Cpu));
        for (at, &limit_entry) in limit.iter().enumerate() {
            let mut entry = Moments::default();
            wide.iter().skip(at).step_by(size * size).for_each(|&value| entry.add(value));
            let scale = (limit[at / size * (size + 1)] * limit[at % size * (size + 1)]).sqrt();
            assert_close(
                entry.mean().unwrap(),
                limit_entry,
                5.5 * entry.se().unwrap() + 0.02 * scale,
                (&text, asked.kernel, at),
            );
        }
        has_limit = true;
    }
    has_limit
}

const POINTS: [[f64; 3]; 3] = [[1.0, 0.2, 0.0], [0.3, -0.9, 0.5], [0.1, 0.4, 2.0]];

/// Layers that keep the width. An activation mostly follows a dense layer, so that many networks have a limit.
fn random_chain(stream: &mut Stream, nesting: usize) -> Vec<Net> {
    let mut chain = Vec::new();
    for _ in 0..stream.random_range(1..=2) {
        let [sigma, bias] = [[0.7, 1.0, 1.5], [0.0, 0.0, 0.4]].map(|values| values[stream.random_range(0..3)]);
        let phi = if stream.random() { Net::Relu } else { Net::Tanh };
        chain.extend(match stream.random_range(0..if nesting > 0 { 12 } else { 7 }) {
            0 => vec![Net::Dense(2, sigma, bias), phi, Net::Dense(1, 1.0, 0.0)],
            1 | 2 => vec![Net::Dense(1, sigma, bias), phi],
            3 => vec![Net::Norm { is_centred: stream.random() }, Net::Dense(1, sigma, bias)],
            4 => vec![Net::Dense(1, sigma, bias), phi, Net::Norm { is_centred: stream.random() }],
            5 => vec![Net::Dropout(0.3), Net::Scale(-sigma)],
            6 => vec![phi],
            7..=9 => vec![Net::Residual(random_chain(stream, nesting - 1))],
            _ => vec![Net::Product(random_chain(stream, nesting - 1), random_chain(stream, nesting - 1))],
        });
    }
    chain
}

/// About 1,400 distinct comparisons: correct code fails about once in 10,000 streams. Three points draw every weight at
/// the first width, and reveal them at the second.
#[test]
#[ignore = "long"]
fn sweep_random_networks_have_the_law_of_plain_ones_and_tend_to_their_limits() {
    let mut with_limits = 0;
    for seed in 0..20 {
        let stream = &mut Stream::new(7, Purpose::Weights, seed);
        let chain = [vec![Net::Dense(1, 1.2, 0.2)], random_chain(stream, 2), random_chain(stream, 1)].concat();
        with_limits += usize::from(check_network(&chain, &POINTS, &[3, 9], 3000));
    }
    assert!((5..20).contains(&with_limits), "{with_limits}");
}

/// About 70 distinct comparisons: correct code fails under once in 100,000 streams.
#[test]
fn a_block_with_every_layer_has_the_law_of_a_plain_one_and_tends_to_its_limit() {
    let gate = Net::Product(vec![Net::Dense(2, 1.0, 0.0), Net::Tanh], vec![Net::Dense(2, 1.0, 0.4)]);
    let branch =
        vec![Net::Norm { is_centred: true }, gate, Net::Dropout(0.3), Net::Dense(1, 1.0, 0.0), Net::Scale(-0.7)];
    assert!(check_network(&[Net::Dense(1, 1.2, 0.2), Net::Residual(branch)], &POINTS, &[3, 9], 3000));
}

#[test]
fn equal_points_stay_equal_through_chaos() {
    let points = [POINTS[0], POINTS[1], POINTS[2], POINTS[0], POINTS[1]];
    let asked = asking("80*(dense(sigma=3), tanh)", &points, KernelKind::Nngp);
    for backend in [Backend::Cpu].into_iter().chain(has_gpu().then_some(Backend::Gpu)) {
        for kernel in [7, 300].map(|width| sampled(&asked, width, 3, backend)).concat().chunks(25) {
            assert_close(kernel[3], kernel[0], 1e-5, backend);
            assert_close(kernel[9], kernel[6], 1e-5, backend);
        }
    }
}
