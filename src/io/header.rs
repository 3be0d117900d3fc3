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

/// Before a label, this names a policy's column for whether an earlier state had that label.
pub(crate) const SEEN: &str = "seen:";

/// What else people call a column. Such a name counts only where the column is needed and missing, since it may be a signal's.
const ALIASES: [(Names, &str); 5] = [
    (
        STATE,
        "from from_state state_from source src origin current_state currentstate start_state s states obs observation observations",
    ),
    (ACTION, "a act actions choice decision strategy treatment intervention"),
    (
        NEXT_STATE,
        "to to_state state_to target destination dst next successor new_state end_state s' s_next next_s sp s2 \
         next_states next_obs next_observation next_observations",
    ),
    (PROBABILITY, "prob p pr probs probabilities chance transition_probability transition_prob"),
    (REWARD, "rewards r"),
];

const SEPARATORS: [u8; 5] = *b",;\t| ";
const MAX_TITLE_LINES: usize = 50;

/// The names of a table's columns, or of an archive's arrays.
#[derive(Clone)]
pub(crate) struct Header {
    pub names: Vec<String>,
    /// What each is matched by.
    keys: Vec<String>,
}

impl Header {
    pub fn new(names: Vec<String>) -> Self {
        Self { keys: names.iter().map(|name| column_key(name)).collect(), names }
    }

    /// Takes another name for each of these columns that is missing, if just one is there.
    pub fn adopting(mut self, wanted: &[Names]) -> Self {
        for (names, aliases) in ALIASES.into_iter().filter(|(names, _)| wanted.contains(names)) {
            let is_alias = |column: &usize| aliases.split(' ').any(|alias| alias == self.keys[*column]);
            let found: Vec<usize> = (0..self.keys.len()).filter(is_alias).collect();
            if let (&[column], None) = (&found[..], self.find(names)) {
                names[0].clone_into(&mut self.keys[column]);
            }
        }
        self
    }

    pub fn find(&self, names: Names) -> Option<usize> {
        self.keys.iter().position(|key| names.contains(&key.as_str()))
    }

    /// Fails if the column is missing.
    pub fn need(&self, names: Names) -> Result<usize> {
        self.find(names).ok_or_else(|| self.lacks(names[0]))
    }

    /// The columns of a policy that hold a label's bit, each with that label.
    pub fn bits(&self) -> Vec<(usize, String)> {
        let label = |name: &String| {
            let (prefix, label) = name.split_at_checked(SEEN.len())?;
            prefix.eq_ignore_ascii_case(SEEN).then(|| label.trim().to_owned())
        };
        self.names.iter().enumerate().filter_map(|(column, name)| Some((column, label(name)?))).collect()
    }

    /// [`Self::need`], for a column that the user names.
    pub fn need_named(&self, wanted: &str) -> Result<usize> {
        self.names
            .iter()
            .position(|name| column_key(name) == column_key(wanted))
            .ok_or_else(|| self.lacks(wanted))
    }

    pub fn lacks(&self, name: &str) -> crate::Error {
        let found: String = self.names.join(", ").escape_debug().take(200).collect();
        invalid!("there is no column '{name}'; found: {found}")
    }

    /// The columns that are none of `known`, leaving out pandas' index. Fails if a column is there twice.
    pub fn others(&self, known: &[Names]) -> Result<Vec<usize>> {
        let mut seen = rustc_hash::FxHashMap::default();
        let mut others = Vec::new();
        for (index, (name, key)) in self.names.iter().zip(&self.keys).enumerate() {
            let is_index = key.starts_with("unnamed:")
                || key.starts_with("__index_level_")
                || index == 0 && key == "index";
            if key.is_empty() || is_index {
                continue;
            }
            let meaning = known.iter().find(|names| names.contains(&key.as_str()));
            others.extend(meaning.is_none().then_some(index));
            let earlier = seen.insert(meaning.map_or(key.as_str(), |names| names[0]), name);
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

/// The first line that names all the `required` and `usual` columns, or else the one that comes closest. It fails if that
/// lacks a required one.
pub(super) fn locate(head: &[u8], line_end: u8, required: &[Names], usual: &[Names]) -> Result<Located> {
    let (mut closest, mut bytes) = (None::<((usize, usize, bool), Located)>, 0);
    let wanted = [required, usual].concat();
    for (index, line) in head.split_inclusive(|&byte| byte == line_end).take(MAX_TITLE_LINES).enumerate() {
        bytes += line.len();
        for separator in SEPARATORS {
            let header = split(line, separator);
            let count = |header: &Header| wanted.iter().filter(|names| header.find(names).is_some()).count();
            // A title may well hold the word "state", so a line of words is a header only if it is a complete one.
            let is_words = separator == b' ';
            let rank = (
                count(&header.clone().adopting(&wanted)),
                count(&header),
                !is_words && header.names.len() > 1,
            );
            let is_candidate = !line.trim_ascii().is_empty() && (!is_words || rank.0 == wanted.len());
            if is_candidate && closest.as_ref().is_none_or(|(best, _)| rank > *best) {
                closest = Some((
                    rank,
                    Located { header: header.adopting(required), separator, lines: index + 1, bytes },
                ));
            }
        }
        if closest.as_ref().is_some_and(|(rank, _)| *rank == (wanted.len(), wanted.len(), true)) {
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
    Header::new(cells.iter().map(name).collect())
}
