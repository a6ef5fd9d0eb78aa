//! How much memory this process may use, refusals of what would not fit, and large blocks of it.

use std::path::Path;
use std::sync::OnceLock;

use sysinfo::{MemoryRefreshKind, System};

use crate::error::{Result, bad_input};
use crate::message::Message;

const MIB: f64 = (1u64 << 20) as f64;
const GIB: f64 = 1024.0 * MIB;
/// Where the system does not say.
const ASSUMED: f64 = 16.0 * GIB;

/// In bytes: the least of what is installed and what control groups, Slurm and `ulimit` allow.
pub fn allowed() -> f64 {
    static FIXED: OnceLock<f64> = OnceLock::new();
    let read = |path: &Path| std::fs::read_to_string(path).ok();
    let fixed = *FIXED.get_or_init(|| {
        let mut system = System::new();
        system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
        let installed = Some(system.total_memory() as f64).filter(|&bytes| bytes > 0.0).unwrap_or(ASSUMED);
        let limits = [control_group_limit(read), slurm_limit(|name| std::env::var(name).ok())];
        limits.into_iter().flatten().fold(installed, f64::min)
    });
    #[cfg(unix)]
    let fixed = address_space_left(read).map_or(fixed, |left| left.min(fixed));
    fixed
}

/// Zeros that will all be overwritten. Linux is asked to give them huge pages, which take 512 times fewer faults.
pub fn large_zeros(len: usize) -> Vec<f64> {
    #[allow(unused_mut, reason = "only Linux takes the advice")]
    let mut zeros = vec![0.0; len];
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 1 << 21;
        let start = zeros.as_ptr().align_offset(HUGE_PAGE).min(len);
        let pages = &mut zeros[start..];
        let bytes = size_of_val(pages) / HUGE_PAGE * HUGE_PAGE;
        if bytes > 0 {
            // SAFETY: the pages lie within the vector, and this advice changes neither their contents nor their access.
            let _ = unsafe { rustix::mm::madvise(pages.as_mut_ptr().cast(), bytes, rustix::mm::Advice::LinuxHugepage) };
        }
    }
    zeros
}

/// The least limit on this process's group or any above it, in either version of control groups.
fn control_group_limit(read: impl Fn(&Path) -> Option<String>) -> Option<f64> {
    let (groups, mut limits) = (read(Path::new("/proc/self/cgroup"))?, Vec::new());
    for line in groups.lines() {
        let (root, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", "memory.max", group),
            [_, controllers, group] if controllers.split(',').any(|name| name == "memory") => {
                ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group)
            }
            _ => continue,
        };
        // In a container only the root may be there, and it is then the container's own group.
        let folders = Path::new(group.trim_start_matches('/')).ancestors().map(|part| Path::new(root).join(part));
        limits.extend(folders.filter_map(|folder| read(&folder.join(file))?.trim().parse::<f64>().ok()));
    }
    limits.into_iter().reduce(f64::min)
}

/// Slurm may enforce its limit by polling, with no control group to show it. A limit of 0 is the whole node.
fn slurm_limit(variable: impl Fn(&str) -> Option<String>) -> Option<f64> {
    let number = |name: &str| variable(name)?.parse::<f64>().ok().filter(|&number| number > 0.0);
    let for_each = |mebibytes: &str, count: &str| Some(number(mebibytes)? * number(count)?);
    let mebibytes = number("SLURM_MEM_PER_NODE")
        .or_else(|| for_each("SLURM_MEM_PER_CPU", "SLURM_CPUS_ON_NODE"))
        .or_else(|| for_each("SLURM_MEM_PER_GPU", "SLURM_GPUS_ON_NODE"));
    mebibytes.map(|mebibytes| mebibytes * MIB)
}

/// Under `ulimit -v` and `-d`. They count libraries, stacks and the allocator's reserves, so what is taken comes off.
#[cfg(unix)]
fn address_space_left(read: impl Fn(&Path) -> Option<String>) -> Option<f64> {
    use rustix::process::{Resource, getrlimit};
    let taken = |field: &str| {
        let status = read(Path::new("/proc/self/status"))?;
        let kibibytes = status.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().next()?;
        Some(1024.0 * kibibytes.parse::<f64>().ok()?)
    };
    let left = |(resource, field)| Some((getrlimit(resource).current? as f64 - taken(field).unwrap_or(0.0)).max(0.0));
    [(Resource::As, "VmSize:"), (Resource::Data, "VmData:")].into_iter().filter_map(left).reduce(f64::min)
}

/// How many threads memory has room for.
pub fn workers_for(bytes_each: f64) -> usize {
    (0.7 * allowed() / bytes_each).max(1.0) as usize
}

/// If these bytes would not fit, says so in words that follow a subject.
pub fn room_for(bytes: f64) -> std::result::Result<(), String> {
    let (needed, there) = (bytes / GIB, allowed() / GIB);
    let digits = if there < 2.0 { 2 } else { 1 };
    match needed <= 0.9 * there {
        true => Ok(()),
        false => Err(format!(
            "needs about {needed:.digits$} GiB of memory, and there are {there:.digits$} GiB, a tenth of it kept spare"
        )),
    }
}

/// Refuses a job that would not fit, before any of it is allocated.
pub fn require_memory(bytes: f64, remedy: Message) -> Result<()> {
    room_for(bytes).map_err(|cause| bad_input!("this job {cause}; {remedy}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn among(known: &[(&str, &str)], wanted: &Path) -> Option<String> {
        known.iter().find(|(name, _)| Path::new(name) == wanted).map(|(_, text)| text.to_string())
    }

    #[test]
    fn the_tightest_control_group_counts_in_either_version() {
        let limit = |files: &[(&str, &str)]| control_group_limit(|path| among(files, path));
        let first = [
            ("/proc/self/cgroup", "7:cpu,cpuacct:/other\n4:memory:/slurm/job_9/step_0\n0::/\n"),
            ("/sys/fs/cgroup/memory/slurm/job_9/step_0/memory.limit_in_bytes", "9223372036854771712\n"),
            ("/sys/fs/cgroup/memory/slurm/job_9/memory.limit_in_bytes", "2048\n"),
            ("/sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1\n"),
        ];
        let second = [
            ("/proc/self/cgroup", "0::/job/task\n"),
            ("/sys/fs/cgroup/job/task/memory.max", "max\n"),
            ("/sys/fs/cgroup/memory.max", "4096\n"),
        ];
        assert_eq!([&first[..], &second, &second[..2], &[]].map(limit), [Some(2048.0), Some(4096.0), None, None]);
    }

    #[test]
    fn slurms_limit_is_by_node_by_core_or_by_gpu() {
        let limit = |given: &[(&str, &str)]| slurm_limit(|name| among(given, name.as_ref())).map(|bytes| bytes / MIB);
        assert_eq!(limit(&[("SLURM_MEM_PER_NODE", "500"), ("SLURM_CPUS_ON_NODE", "4")]), Some(500.0));
        assert_eq!(limit(&[("SLURM_MEM_PER_CPU", "500"), ("SLURM_CPUS_ON_NODE", "4")]), Some(2000.0));
        assert_eq!(limit(&[("SLURM_MEM_PER_GPU", "500"), ("SLURM_GPUS_ON_NODE", "2")]), Some(1000.0));
        assert_eq!(limit(&[("SLURM_MEM_PER_NODE", "0")]), None);
    }
}
