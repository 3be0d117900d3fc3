//! Standard output, standard error and output files, none of which may panic or destroy an input.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::path::Path;

use serde_json::{Map, Value};

use super::common::Common;
pub(super) use crate::io::{check_destination, check_destinations};
use crate::{Error, Result};

/// Rises only if a field is removed or changes its meaning.
const JSON_FORMAT_VERSION: u32 = 1;

/// Writes a line to standard error.
pub(super) fn note(message: impl Display) {
    _ = writeln!(std::io::stderr(), "{message}");
}

pub(super) fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
}

/// Prints a command's result: an object under `--json`, and otherwise the text.
pub(super) fn print(common: &Common, mut object: Map<String, Value>, text: impl Display) -> Result<()> {
    let written = if common.json {
        object.insert("format_version".to_owned(), JSON_FORMAT_VERSION.into());
        writeln!(std::io::stdout(), "{}", Value::Object(object))
    } else {
        writeln!(std::io::stdout(), "{}", text.to_string().trim_end())
    };
    match written {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Error::io(Path::new("standard output"), cause))
        }
        _ => Ok(()),
    }
}
