//! Which shard a Slurm array task is, from its environment.

use super::options::{Destination, RunOptions, Shard};
use crate::error::{Result, bad_input, require};
use crate::setting::SHARD;

#[derive(Debug, PartialEq)]
pub struct ArrayTask {
    shard: Shard,
    job: u64,
}

impl ArrayTask {
    pub fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let slurm = SHARD.set_to("slurm");
        let number = |name: &str| variable(name).and_then(|text| text.split(',').next()?.parse::<u64>().ok());
        let array = |field: &str| {
            number(&format!("SLURM_ARRAY_{field}"))
                .ok_or_else(|| bad_input!("{slurm} needs a job array (sbatch --array): SLURM_ARRAY_{field} is not set"))
        };
        let (id, first, last, count) =
            (array("TASK_ID")?, array("TASK_MIN")?, array("TASK_MAX")?, array("TASK_COUNT")?);
        // SLURM_ARRAY_TASK_STEP is 1 for any list, such as 0,2,4.
        let step = (last.saturating_sub(first) / count.saturating_sub(1).max(1)).max(1);
        require!(
            (first..=last).contains(&id) && last - first == step * count.saturating_sub(1) && (id - first) % step == 0,
            "{slurm} needs evenly spaced array indices; to repeat some tasks, give each {SHARD} I/N"
        );
        Ok(Self { shard: Shard::new((id - first) / step, count)?, job: array("JOB_ID")? })
    }

    pub fn apply(&self, options: &mut RunOptions) {
        options.shard = Some(self.shard);
        if let Destination::NumberedIn(parent) = &options.out {
            options.out = Destination::Folder(parent.join(format!("slurm{}", self.job)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task([id, first, last, count, step]: [u64; 5]) -> Result<ArrayTask> {
        let array = [
            ("TASK_ID", id),
            ("TASK_MIN", first),
            ("TASK_MAX", last),
            ("TASK_COUNT", count),
            ("TASK_STEP", step),
            ("JOB_ID", 77),
        ];
        ArrayTask::from_variables(|name| {
            let found = array.iter().find(|(field, _)| name.strip_prefix("SLURM_ARRAY_") == Some(field));
            found.map(|(_, value)| value.to_string())
        })
    }

    #[test]
    fn arrays_may_start_anywhere_and_step_but_not_skip() {
        assert_eq!(task([4, 1, 4, 4, 1]).unwrap(), ArrayTask { shard: Shard::new(3, 4).unwrap(), job: 77 });
        assert_eq!(task([15, 10, 20, 3, 5]).unwrap(), ArrayTask { shard: Shard::new(1, 3).unwrap(), job: 77 });
        assert_eq!(task([2, 0, 4, 3, 1]).unwrap().shard, Shard::new(1, 3).unwrap());
        assert_eq!(task([5, 5, 5, 1, 1]).unwrap().shard, Shard::new(0, 1).unwrap());
        // The lists 1,2,7 and 1,2,8.
        assert!(task([2, 1, 7, 3, 1]).is_err() && task([8, 1, 8, 3, 1]).is_err());
        assert!(ArrayTask::from_variables(|_| None).unwrap_err().to_string().contains("sbatch --array"));
    }
}
