//! Numbers as people read them.

/// Six significant digits, with no trailing zeros.
pub(crate) fn brief(number: f64) -> String {
    let rounded: f64 = format!("{number:.5e}").parse().unwrap_or(number);
    if rounded == 0.0 || (1e-4..1e12).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}

/// Three significant digits, for an estimate.
pub(crate) fn rough(number: f64) -> String {
    brief(format!("{number:.2e}").parse().unwrap_or(number))
}
