//! The most memory that this process has held, where Linux says.

/// Lowers the mark to what is held now.
pub(super) fn reset() {
    _ = std::fs::write("/proc/self/clear_refs", "5");
}

pub(super) fn bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    Some(1024 * kibibytes.trim().parse::<u64>().ok()?)
}
