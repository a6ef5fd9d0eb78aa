//! What a Slurm array task was given, from its environment.

use widetail::{Backend, Destination, Error, Result, RunOptions, Shard};

#[derive(Debug, PartialEq)]
pub struct Task {
    shard: Shard,
    job: u64,
    cores: Option<usize>,
    /// The node's number for the task's first GPU, if it has one.
    gpu: Option<usize>,
}

impl Task {
    pub fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let number = |name: &str| variable(name).and_then(|text| text.split(',').next()?.parse::<u64>().ok());
        let array = |field: &str| {
            number(&format!("SLURM_ARRAY_{field}")).ok_or_else(|| {
                Error::Input(format!(
                    "--shard slurm needs a job array (sbatch --array): SLURM_ARRAY_{field} is not set"
                ))
            })
        };
        let (id, first, last, count) =
            (array("TASK_ID")?, array("TASK_MIN")?, array("TASK_MAX")?, array("TASK_COUNT")?);
        let step = array("TASK_STEP").unwrap_or(1).max(1);
        if !(first..=last).contains(&id) || (last - first) / step + 1 != count || (id - first) % step != 0 {
            return Err(Error::Input(
                "--shard slurm needs evenly spaced array indices; to repeat some tasks, give each --shard I/N".into(),
            ));
        }
        let granted = ["SLURM_STEP_GPUS", "SLURM_JOB_GPUS", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"];
        let by_name =
            granted.iter().any(|name| variable(name).is_some_and(|text| text.starts_with("GPU-"))).then_some(0);
        Ok(Self {
            shard: Shard::new((id - first) / step, count)?,
            job: array("JOB_ID")?,
            cores: ["SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"]
                .into_iter()
                .find_map(number)
                .map(|cores| cores as usize),
            gpu: granted.into_iter().find_map(number).or(by_name).map(|gpu| gpu as usize),
        })
    }

    pub fn apply(&self, options: &mut RunOptions) -> Result<()> {
        options.shard = Some(self.shard);
        options.threads = options.threads.or(self.cores);
        if let Destination::NumberedIn(parent) = &options.out {
            options.out = Destination::Folder(parent.join(format!("slurm{}", self.job)));
        }
        if options.backend == Backend::Cpu || options.device.is_some() {
            return Ok(());
        }
        // Vulkan ignores CUDA_VISIBLE_DEVICES, so unless cgroups hide the others, we must pick ours.
        let visible = widetail::devices().iter().filter(|device| device.kind == "gpu" && !device.software).count();
        match self.gpu {
            Some(gpu) if gpu < visible => options.device = Some(gpu.to_string()),
            None if visible > 0 && options.backend == Backend::Gpu => {
                return Err(Error::Input(
                    "this task was given no GPU: ask for one with --gres=gpu:1, or name one with --device".into(),
                ));
            }
            None if options.backend == Backend::Auto => {
                options.note("this task was given no GPU, so sampling on the CPU");
                options.backend = Backend::Cpu;
            }
            _ => {}
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task([id, first, last, count, step]: [u64; 5], more: &[(&str, &str)]) -> Result<Task> {
        let array = [
            ("TASK_ID", id),
            ("TASK_MIN", first),
            ("TASK_MAX", last),
            ("TASK_COUNT", count),
            ("TASK_STEP", step),
            ("JOB_ID", 77),
        ];
        Task::from_variables(|name| {
            let of_array = array
                .iter()
                .find(|(field, _)| name.strip_prefix("SLURM_ARRAY_") == Some(field))
                .map(|(_, value)| value.to_string());
            of_array.or_else(|| more.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string()))
        })
    }

    #[test]
    fn arrays_may_start_anywhere_and_step_but_not_skip() {
        let given = [("SLURM_CPUS_PER_TASK", "6"), ("SLURM_JOB_GPUS", "2,3"), ("CUDA_VISIBLE_DEVICES", "0,1")];
        assert_eq!(
            task([4, 1, 4, 4, 1], &given).unwrap(),
            Task { shard: Shard::new(3, 4).unwrap(), job: 77, cores: Some(6), gpu: Some(2) }
        );
        assert_eq!(
            task([15, 10, 20, 3, 5], &[]).unwrap(),
            Task { shard: Shard::new(1, 3).unwrap(), job: 77, cores: None, gpu: None }
        );
        assert!(task([7, 1, 7, 3, 1], &[]).is_err());
        assert!(Task::from_variables(|_| None).unwrap_err().to_string().contains("sbatch --array"));
    }
}
