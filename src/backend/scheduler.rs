//! Which GPUs and how many cores Slurm has granted to this task. Vulkan ignores the variables that tell CUDA.

use crate::error::{Error, Result};

/// Slurm's own lists, which number all the node's GPUs.
const OF_THE_NODE: [&str; 2] = ["SLURM_STEP_GPUS", "SLURM_JOB_GPUS"];
/// The lists that it sets for drivers, which number only those that the task's control group lets it open.
const OF_THE_TASK: [&str; 4] =
    ["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK", "GPU_DEVICE_ORDINAL"];

/// `None` outside a job.
pub fn granted_cores() -> Option<usize> {
    let count = |name| std::env::var(name).ok()?.parse().ok().filter(|&cores| cores > 0);
    ["SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"].into_iter().find_map(count)
}

#[derive(Debug)]
pub struct Grant {
    of_the_node: Vec<String>,
    of_the_task: Vec<String>,
}

impl Grant {
    /// `None` outside a job.
    pub fn of_this_task() -> Option<Self> {
        Self::from_variables(|name| std::env::var(name).ok())
    }

    fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        variable("SLURM_JOB_ID").or_else(|| variable("SLURM_ARRAY_JOB_ID"))?;
        let is_gpu =
            |item: &&str| item.parse::<usize>().is_ok() || item.starts_with("GPU-") || item.starts_with("MIG-");
        let list = |names: &[&str]| {
            let lists = names.iter().filter_map(|name| variable(name));
            let mut lists = lists.map(|text| text.split(',').filter(is_gpu).map(String::from).collect::<Vec<_>>());
            lists.find(|list| !list.is_empty()).unwrap_or_default()
        };
        Some(Self { of_the_node: list(&OF_THE_NODE), of_the_task: list(&OF_THE_TASK) })
    }

    /// Whether the job has no GPU.
    pub fn is_empty(&self) -> bool {
        self.of_the_node.is_empty() && self.of_the_task.is_empty()
    }

    /// The numbers of its cards, among the hardware cards that can be seen.
    pub fn cards(&self, visible: usize) -> Result<Vec<usize>> {
        let numbers = |list: &[String]| {
            let numbers: Option<Vec<usize>> = list.iter().map(|item| item.parse().ok()).collect();
            numbers.filter(|numbers| !numbers.is_empty())
        };
        let are_seen = |places: &Vec<usize>| places.iter().all(|&place| place < visible);
        let granted = self.of_the_node.len().max(self.of_the_task.len());
        let is_slice = self.of_the_task.first().is_some_and(|first| first.starts_with("MIG-"));
        // With no more cards than were granted, a control group hides the others, and all are the job's.
        let places = if visible <= granted {
            let own = if self.of_the_task.is_empty() { granted } else { self.of_the_task.len() };
            numbers(&self.of_the_task).filter(are_seen).or_else(|| Some((0..own.min(visible)).collect()))
        } else {
            numbers(&self.of_the_task).or_else(|| numbers(&self.of_the_node))
        };
        places.filter(|places| !places.is_empty() && are_seen(places) && !is_slice).ok_or_else(|| {
            let cause = match visible {
                _ if is_slice => "it is a MIG slice, and those have no Vulkan; ask for a whole card",
                0 => "no driver shows it; the node may lack its Vulkan driver, and MIG slices have none",
                _ => "it cannot be told from the node's other cards; name it as the device",
            };
            Error::Device(format!("Slurm granted this task a GPU that it cannot use: {cause}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cards(of_the_node: &str, of_the_task: &str, visible: usize) -> Option<Option<Vec<usize>>> {
        let given = [("SLURM_JOB_ID", "9"), ("SLURM_JOB_GPUS", of_the_node), ("CUDA_VISIBLE_DEVICES", of_the_task)];
        let grant =
            Grant::from_variables(|name| given.iter().find(|(known, _)| *known == name).map(|pair| pair.1.into()));
        grant.filter(|grant| !grant.is_empty()).map(|grant| grant.cards(visible).ok())
    }

    #[test]
    fn a_task_takes_its_own_cards_whether_or_not_the_others_are_hidden() {
        for (of_the_node, of_the_task, visible, places) in [
            ("1,3", "0,1", 2, vec![0, 1]),
            ("1,3", "1", 2, vec![1]),
            ("1,3", "1,3", 4, vec![1, 3]),
            ("1,3", "1,3", 2, vec![0, 1]),
            ("3", "0", 1, vec![0]),
            ("1,3", "", 2, vec![0, 1]),
            ("2", "", 4, vec![2]),
            ("2", "GPU-5e", 4, vec![2]),
            ("", "GPU-5e", 1, vec![0]),
            // The second card is the node's integrated one.
            ("1", "0", 2, vec![0]),
        ] {
            assert_eq!(cards(of_the_node, of_the_task, visible), Some(Some(places)), "{of_the_node} {of_the_task}");
        }
    }

    #[test]
    fn a_card_that_cannot_be_found_is_an_error_and_no_card_is_an_empty_grant() {
        assert_eq!(
            [cards("0", "0", 0), cards("0", "MIG-5e", 1), cards("", "GPU-5e", 4), cards("5", "5", 2)],
            [const { Some(None) }; 4]
        );
        assert_eq!([cards("", "NoDevFiles", 4), cards("", "-1", 4)], [None, None]);
        assert!(Grant::from_variables(|name| (name == "CUDA_VISIBLE_DEVICES").then(|| "1".into())).is_none());
    }
}
