//! Storm's direct encoding.

mod read;
mod write;

pub(super) use read::read;
pub(super) use write::write;

/// The name of a choice that has none.
const NO_NAME: &str = "__NOLABEL__";
