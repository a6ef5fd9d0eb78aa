//! Checks a GPU against the CPU, on cut-down copies of the job that it is to do.

use crate::backend::batch::AnyJob;
use crate::backend::gpu::Gpu;
use crate::backend::replica::{DRAWS, Expected, Replica};
use crate::backend::{Device, Pending};
use crate::error::{Error, Result};

/// For one job on one GPU.
#[derive(Default)]
pub struct Inspector {
    proofs: Vec<Proof>,
}

/// A draw that the GPU has got right, and must go on getting right.
struct Proof {
    replica: Box<dyn Replica>,
    draw: u64,
    expected: Vec<Expected>,
}

fn wrong_answer(gpu: &Gpu, reading: f64, Expected { low, high }: Expected) -> Error {
    gpu.condemn(format!(
        "it gave a wrong answer in the run's check of its arithmetic ({reading:.6e}, where the CPU finds {low:.6e} to \
         {high:.6e}), so nothing that it drew since its last good check is kept"
    ))
}

impl Inspector {
    /// The check before a GPU's first batch.
    pub fn admit(job: &AnyJob<'_>, device: Device<'_>, gpu: &Gpu) -> Result<Self> {
        let prove = |replica| gpu.unpaced(|| Proof::find(replica, device, gpu));
        Ok(Self { proofs: job.replicas()?.into_iter().map(prove).collect::<Result<_>>()? })
    }

    /// Starts a later check, which the GPU does after all that it has been given so far.
    pub fn submit<'a>(&'a self, device: Device<'a>, gpu: &'a Gpu) -> Result<Pending<'a, ()>> {
        let start = |proof: &'a Proof| gpu.unpaced(|| proof.replica.submit(device, proof.draw));
        let started = self.proofs.iter().map(start).collect::<Result<Vec<_>>>()?;
        Ok(Box::new(move || {
            for (proof, readings) in self.proofs.iter().zip(started) {
                let mut pairs = gpu.unpaced(readings)?.into_iter().zip(&proof.expected);
                if let Some((reading, &expected)) = pairs.find(|&(reading, expected)| !expected.allows(reading)) {
                    return Err(wrong_answer(gpu, reading, expected));
                }
            }
            Ok(())
        }))
    }
}

impl Proof {
    /// Keeps the draw with the fewest misses, and leaves those readings out of later checks.
    fn find(replica: Box<dyn Replica>, device: Device<'_>, gpu: &Gpu) -> Result<Self> {
        let (mut always_missed, mut best) = (None::<Vec<usize>>, None::<(usize, u64, Vec<Expected>)>);
        for draw in 0..DRAWS {
            let mut expected = replica.expected(Device { gpu: None, ..device }, draw)?;
            let readings = replica.submit(device, draw)?()?;
            assert_eq!(readings.len(), expected.len(), "a replica has the same readings on any device");
            let missed: Vec<usize> = (0..readings.len()).filter(|&at| !expected[at].allows(readings[at])).collect();
            let always_missed = always_missed.get_or_insert_with(|| missed.clone());
            always_missed.retain(|at| missed.binary_search(at).is_ok());
            if let Some(&at) = always_missed.first().filter(|_| draw + 1 == DRAWS) {
                return Err(wrong_answer(gpu, readings[at], expected[at]));
            }
            if best.as_ref().is_none_or(|&(fewest, ..)| missed.len() < fewest) {
                missed.iter().for_each(|&at| expected[at] = Expected::ANYTHING);
                best = Some((missed.len(), draw, expected));
            }
            if always_missed.is_empty() {
                break;
            }
        }
        let (_, draw, expected) = best.expect("there has been a draw");
        Ok(Self { replica, draw, expected })
    }
}
