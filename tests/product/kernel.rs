//! The two commands that need no sampling.

use widetail::{Kernel, Profile, ReadOptions, RunOptions, Table};

use crate::support::*;

#[test]
fn kernels_on_points_match_the_reference_table() {
    for row in reference("kernels") {
        let [a, b, c, expected] = [1, 2, 3, 4].map(|column| row[column].parse::<f64>().unwrap());
        let along = if a > 0.0 { c / a.sqrt() } else { 0.0 };
        let mut kernel = Kernel::default();
        (kernel.activations, kernel.layer.inputs) =
            (activations(&[&row[0]]), points(&[[a.sqrt(), 0.0], [along, (b - along * along).max(0.0).sqrt()]]));
        assert_close(
            kernel.run(&RunOptions::default()).unwrap().matrix("kernel").unwrap()[1],
            expected,
            1e-10 * expected.abs().max(1.0),
            &row,
        );
    }
}

#[test]
fn the_profile_matches_the_reference_norms_and_coefficients() {
    let profile = |name: &str, rho: f64| {
        let mut profile = Profile::default();
        (profile.activations, profile.rho) = (activations(&[name]), rho);
        profile.run(&RunOptions::default()).unwrap()
    };
    for row in reference("orlicz") {
        let report = profile(&row[0], row[1].parse().unwrap());
        for (field, expected) in
            ["summand_tail_order", "summand_orlicz_norm", "summand_orlicz_norm_centred"].into_iter().zip(&row[2..])
        {
            assert_close(report.results()[0].get(field) / expected.parse::<f64>().unwrap(), 1.0, 1e-5, &row);
        }
    }
    let report = profile("x^3", 0.5);
    let cubic = report.results()[0];
    assert_close(cubic.get("orlicz_norm"), (8.0f64 / 3.0).powf(1.5), 1e-6, "the cube of a Gaussian's norm");
    assert_close(cubic.get("noise_level"), 6f64.sqrt(), 1e-12, "He₃ has energy 3!");
    cubic
        .numbers("hermite")
        .into_iter()
        .zip([0.0, 3.0, 0.0, 6.0, 0.0])
        .for_each(|(mu, expected)| assert_close(mu, expected, 1e-12, "x³"));
}

#[test]
fn the_kernels_files_hold_the_same_matrix() {
    let sandbox = Sandbox::new();
    sandbox.json("kernel -a tanh --inputs IMAGES --rows 5 --normalize --width 20000 --backend cpu --out k");
    let read = |name: &str| Table::read(sandbox.path(name), &ReadOptions::default()).unwrap();
    let (binary, text, finite) = (read("k/kernel.npy"), read("k/kernel.csv"), read("k/kernel_empirical.npy"));
    assert_eq!((binary.rows(), binary.columns()), (5, 5));
    for row in 0..5 {
        assert_eq!(binary.row(row), text.row(row));
        assert_close(binary.row(row)[row], 0.394_294_490_397_8, 1e-10, "the diagonal");
        // Hoeffding puts a false alarm below 1e-9.
        binary
            .row(row)
            .into_iter()
            .zip(finite.row(row))
            .for_each(|(limit, finite)| assert_close(finite, limit, 0.05, row));
    }
}
