//! Compares the tails of two activations with their exact laws, and saves the figures in a new folder under `runs`.

use widetail::{Destination, RunOptions, Tail};

fn main() -> widetail::Result<()> {
    let mut tail = Tail::default();
    tail.activations = vec!["relu".parse()?, "x^3".parse()?];
    tail.samples = Some(100_000_000);
    let mut options = RunOptions::default();
    options.out = Destination::NumberedIn("runs".into());
    let report = tail.run(&options)?;
    for result in report.tail_results().unwrap_or_default() {
        if let (Some(slope), Some(error), Some(exact)) = (result.slope, result.slope_se, result.slope_exact) {
            println!("{}: the slope is {slope:.4} ± {error:.4}, and the exact one {exact:.4}", result.activation);
        }
    }
    Ok(())
}
