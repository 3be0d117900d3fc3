//! Policies with memory as JSON, and frontiers as CSV.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::text::write_sheet;
use super::{read_json, write_json};
use crate::model::{MemoryPolicy, limits};
use crate::{FrontierPoint, Result};

/// The text, and the tables that it becomes, take up to this many times the size of the file.
const EXPANSION: f64 = 4.0;

/// Whether a policy file holds JSON rather than a table. A pipe can be read only once, so it counts as a table.
pub(crate) fn holds_memory_policy(path: &Path) -> bool {
    let first = |file: File| {
        let text = BufReader::new(DecodeReaderBytesBuilder::new().strip_bom(true).build(file));
        text.bytes().map_while(Result::ok).find(|byte| !byte.is_ascii_whitespace())
    };
    path.is_file() && File::open(path).ok().and_then(first) == Some(b'{')
}

/// Reads a policy with memory.
pub fn read_memory_policy(path: impl AsRef<Path>) -> Result<MemoryPolicy> {
    let path = path.as_ref();
    let size = path.metadata().map_or(0.0, |found| found.len() as f64);
    limits::fits_in_memory("reading it", EXPANSION * size).map_err(|error| error.at(path.display()))?;
    read_json(path, MemoryPolicy::from_json)
}

/// Writes a policy with memory as JSON, whatever the name of the file.
pub fn write_memory_policy(path: impl AsRef<Path>, policy: &MemoryPolicy) -> Result<()> {
    write_json(path.as_ref(), &policy.to_json())
}

/// Writes `threshold,reward,upper_bound`.
pub fn write_frontier(path: impl AsRef<Path>, frontier: &[FrontierPoint]) -> Result<()> {
    write_sheet(path.as_ref(), &["threshold", "reward", "upper_bound"], |sheet| {
        frontier.iter().try_for_each(|&FrontierPoint { threshold, reward, upper_bound }| {
            [threshold, reward, upper_bound].into_iter().try_for_each(|number| sheet.number(number))?;
            sheet.end_line()
        })
    })
}
