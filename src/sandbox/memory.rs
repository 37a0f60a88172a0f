//! How much memory a child holds, and how much the machine has to give. Only Linux says.

use std::fs;

/// What a process has written. The libraries that it maps are shared, and are left out.
pub(crate) fn held_by(process: u32) -> Option<u64> {
    kibibytes(&format!("/proc/{process}/status"), "RssAnon:")
}

/// The machine's free memory, or a container's limit if that is lower.
pub(crate) fn available() -> Option<u64> {
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let limits =
        limits.iter().filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok());
    limits.chain(kibibytes("/proc/meminfo", "MemAvailable:")).min()
}

fn kibibytes(file: &str, field: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(field))?;
    Some(value.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}
