//! Finds a table's header below any title, and with it the separator.

use super::text::unguarded;
use crate::Result;
use crate::error::{invalid, require};
use crate::model::column_key;

/// The names that mean one column, its usual name first.
pub(crate) type Names = &'static [&'static str];

pub(crate) const STATE: Names = &["state", "idstatefrom", "idstate"];
pub(crate) const ACTION: Names = &["action", "idaction"];
pub(crate) const NEXT_STATE: Names = &["next_state", "idstateto", "nextstate"];
pub(crate) const PROBABILITY: Names = &["probability"];
pub(crate) const REWARD: Names = &["reward"];
pub(crate) const STEP: Names = &["step"];
pub(crate) const TERMINATED: Names = &["terminated"];
pub(crate) const VERSION: Names = &["format_version"];

const SEPARATORS: [u8; 5] = *b",;\t| ";
const MAX_TITLE_LINES: usize = 50;

/// The names of a table's columns, or of an archive's arrays.
pub(crate) struct Header {
    pub names: Vec<String>,
}

impl Header {
    pub fn find(&self, names: Names) -> Option<usize> {
        self.names.iter().position(|name| names.contains(&column_key(name).as_str()))
    }

    /// Fails if the column is missing.
    pub fn need(&self, names: Names) -> Result<usize> {
        self.find(names).ok_or_else(|| {
            let found: String = self.names.join(", ").escape_debug().take(200).collect();
            invalid!("there is no column '{}'; found: {found}", names[0])
        })
    }

    /// The columns that are none of `known`, leaving out pandas' index. Fails if a column is there twice.
    pub fn others(&self, known: &[Names]) -> Result<Vec<usize>> {
        let mut seen = rustc_hash::FxHashMap::default();
        let mut others = Vec::new();
        for (index, name) in self.names.iter().enumerate() {
            let key = column_key(name);
            if key.is_empty() || key.starts_with("unnamed:") || (index, key.as_str()) == (0, "index") {
                continue;
            }
            let meaning = known.iter().find(|names| names.contains(&key.as_str()));
            others.extend(meaning.is_none().then_some(index));
            let earlier = seen.insert(meaning.map_or(key, |names| names[0].to_owned()), name);
            require!(
                earlier.is_none(),
                "columns '{}' and '{name}' mean the same; keep one",
                earlier.unwrap_or(name)
            );
        }
        Ok(others)
    }
}

pub(super) struct Located {
    pub header: Header,
    pub separator: u8,
    /// The lines and the bytes up to the end of the header.
    pub lines: usize,
    pub bytes: usize,
}

/// The first line that names all the `required` columns, or else an error about the line that came closest.
pub(super) fn locate(head: &[u8], line_end: u8, required: &[Names]) -> Result<Located> {
    let (mut closest, mut bytes) = (None::<((usize, usize), Located)>, 0);
    for (index, line) in head.split_inclusive(|&byte| byte == line_end).take(MAX_TITLE_LINES).enumerate() {
        bytes += line.len();
        for separator in SEPARATORS {
            let header = split(line, separator);
            let matches = required.iter().filter(|names| header.find(names).is_some()).count();
            // A title may well hold the word "state", so a line of words is a header only if it is a complete one.
            let rank = (matches, usize::from(separator != b' ' && header.names.len() > 1));
            let is_candidate =
                !line.trim_ascii().is_empty() && (separator != b' ' || matches == required.len());
            if is_candidate && closest.as_ref().is_none_or(|(best, _)| rank > *best) {
                closest = Some((rank, Located { header, separator, lines: index + 1, bytes }));
            }
        }
        if closest.as_ref().is_some_and(|(rank, _)| *rank == (required.len(), 1)) {
            break;
        }
    }
    let (_, located) = closest.ok_or_else(|| invalid!("the file is empty"))?;
    let check = |names: &Names| located.header.need(names).map(drop);
    required.iter().try_for_each(check).map_err(|error| error.at(format_args!("line {}", located.lines)))?;
    Ok(located)
}

fn split(line: &[u8], separator: u8) -> Header {
    // NumPy writes its header as a comment.
    let line = line.strip_prefix(b"#").map_or(line, <[u8]>::trim_ascii_start);
    let mut reader = csv::ReaderBuilder::new().has_headers(false).delimiter(separator).from_reader(line);
    let cells = reader.byte_records().next().and_then(Result::ok).unwrap_or_default();
    let name = |cell: &[u8]| unguarded(super::table::tidy(&String::from_utf8_lossy(cell))).to_owned();
    Header { names: cells.iter().map(name).collect() }
}
