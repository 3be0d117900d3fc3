//! Parquet files, streamed a column at a time.

mod read;
mod write;

pub(super) use read::Parquet;
pub(super) use write::write;

/// The key and the value in the metadata of a file that we write. One without them is read as this version.
const FORMAT_VERSION: (&str, &str) = ("rcmdp_format_version", "1");
