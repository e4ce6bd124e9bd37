//! The default of `limits.memory`.

use std::fs::read_to_string;
use std::path::Path;
use std::sync::LazyLock;

const WITHOUT_CONTAINER: usize = 2 << 30;
/// The first version of control groups writes "no limit" as a number near 2^63.
const UNLIMITED: u64 = 1 << 60;

/// The limit of the container or the systemd unit, or else 2 GiB.
pub fn default_limit() -> usize {
    static LIMIT: LazyLock<usize> = LazyLock::new(|| {
        let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
        limit_of(&groups, Path::new("/sys/fs/cgroup")).unwrap_or(WITHOUT_CONTAINER)
    });
    *LIMIT
}

/// The lowest limit of the process's control groups and of those above them.
pub(super) fn limit_of(groups: &str, root: &Path) -> Option<usize> {
    let files = groups.lines().filter_map(|line| match line.splitn(3, ':').collect::<Vec<_>>()[..] {
        [_, "", group] => Some((root.to_owned(), group, "memory.max")),
        [_, "memory", group] => Some((root.join("memory"), group, "memory.limit_in_bytes")),
        _ => None,
    });
    let limits = files.flat_map(|(mount, group, file)| {
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        groups.filter_map(move |group| read_to_string(mount.join(group).join(file)).ok()?.trim().parse::<u64>().ok())
    });
    limits.filter(|limit| *limit < UNLIMITED).min()?.try_into().ok()
}
