//! Prints the kernel of an infinitely wide ReLU network on three points, beside that of one network of width 1,000.

use widetail::{Kernel, RunOptions, Table};

fn main() -> widetail::Result<()> {
    let points = vec![1.0, 0.0, 0.6, 0.8, -1.0, 0.0];
    let mut kernel = Kernel::default();
    kernel.layer.inputs = Some(Table::from_values(points, 2)?.into());
    kernel.width = Some(1000);
    let report = kernel.run(&RunOptions::default())?;
    let (limit, finite) = (report.kernels()[0], report.empirical_kernels()[0]);
    for (of_limit, of_finite) in limit.rows().zip(finite.rows()) {
        println!("{of_limit:.3?}    {of_finite:.3?}");
    }
    Ok(())
}
