//! Policies with memory as JSON, and frontiers as CSV.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use serde::{Deserialize, Serialize};

use super::atomic::write_atomically;
use super::text::write_sheet;
use crate::error::{invalid, require};
use crate::model::{Label, Labels, MemoryPolicy, MemoryTable, limits};
use crate::{Error, FrontierPoint, Result};

const FORMAT: &str = "rcmdp memory policy";
const VERSION: u32 = 1;
/// The text, and the tables that it becomes, take up to this many times the size of the file.
const EXPANSION: f64 = 4.0;

/// Read first and alone, so that a later version is refused by name whatever its other fields are.
#[derive(Deserialize)]
struct Heading {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Saved<T> {
    format: String,
    version: u32,
    states: Vec<String>,
    actions: Vec<String>,
    table: T,
}

fn saved(policy: &MemoryPolicy) -> Saved<&MemoryTable> {
    let names = |labels: &Labels| labels.iter().map(|label| label.to_string()).collect();
    let (states, actions) = (names(&policy.states), names(&policy.actions));
    Saved { format: FORMAT.to_owned(), version: VERSION, states, actions, table: &policy.table }
}

impl MemoryPolicy {
    /// The content of the file that [`write_memory_policy`] writes.
    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(&saved(self)).expect("numbers, text and lists always make JSON")
    }

    /// Reads what [`Self::to_bytes`] gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let unreadable = |cause| invalid!("it is damaged, or not a policy with memory: {cause}");
        let Heading { format, version } = serde_json::from_slice(bytes).map_err(unreadable)?;
        require!(format == FORMAT, "its format is '{format}', not '{FORMAT}'");
        require!(version == VERSION, "it has version {version}, but this rcmdp reads version {VERSION}");
        let Saved { states, actions, table, .. } = serde_json::from_slice(bytes).map_err(unreadable)?;
        let labels = |names: Vec<String>| names.into_iter().map(Label::from).collect::<Vec<_>>();
        Self::checked(&labels(states), &labels(actions), table)
    }
}

/// The file as UTF-8, without a byte-order mark.
fn text_of(file: File) -> DecodeReaderBytes<File, Vec<u8>> {
    encoding_rs_io::DecodeReaderBytesBuilder::new().bom_override(true).strip_bom(true).build(file)
}

/// Whether a policy file holds JSON rather than a table. A pipe can be read only once, so it counts as a table.
pub(crate) fn holds_memory_policy(path: &Path) -> bool {
    let first = |file| BufReader::new(text_of(file)).bytes().map_while(Result::ok).find(|byte| *byte > b' ');
    path.is_file() && File::open(path).ok().and_then(first) == Some(b'{')
}

/// Reads a policy with memory.
pub fn read_memory_policy(path: impl AsRef<Path>) -> Result<MemoryPolicy> {
    let path = path.as_ref();
    let failed = |cause| Error::io(path, cause);
    let (file, mut bytes) = (File::open(path).map_err(failed)?, Vec::new());
    let size = file.metadata().map_err(failed)?.len() as f64;
    limits::fits_in_memory("reading it", EXPANSION * size).map_err(|error| error.at(path.display()))?;
    text_of(file).read_to_end(&mut bytes).map_err(failed)?;
    MemoryPolicy::from_bytes(&bytes).map_err(|error| error.at(path.display()))
}

/// Writes a policy with memory as JSON, whatever the name of the file.
pub fn write_memory_policy(path: impl AsRef<Path>, policy: &MemoryPolicy) -> Result<()> {
    write_atomically(path.as_ref(), |file| Ok(serde_json::to_writer(file, &saved(policy))?))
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
