//! JSON objects that name their format and its version.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::{invalid, require};

#[derive(Serialize, Deserialize)]
struct Heading {
    format: String,
    format_version: u64,
}

pub(crate) fn to_versioned<T: Serialize>(body: &T, (format, format_version): (&str, u64)) -> String {
    #[derive(Serialize)]
    struct Whole<'a, T> {
        #[serde(flatten)]
        heading: Heading,
        #[serde(flatten)]
        body: &'a T,
    }
    let whole = Whole { heading: Heading { format: format.to_owned(), format_version }, body };
    serde_json::to_string(&whole).expect("every key is text")
}

/// Checks the heading first, so that a newer file is reported as such and not as damaged.
pub(crate) fn from_versioned<T: DeserializeOwned>(text: &str, (format, version): (&str, u64)) -> Result<T> {
    let refuse = |cause: serde_json::Error| invalid!("it is not a valid {format} file ({cause})");
    let found: Heading = serde_json::from_str(text).map_err(refuse)?;
    require!(found.format == format, "its format is '{}', not '{format}'", found.format.escape_debug());
    require!(
        (1..=version).contains(&found.format_version),
        "its format version is {}; it needs a newer rcmdp",
        found.format_version
    );
    serde_json::from_str(text).map_err(refuse)
}
