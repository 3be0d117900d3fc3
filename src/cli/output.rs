//! Standard output, standard error and output files, none of which may panic or destroy an input.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::common::Common;
use crate::error::require;
use crate::{Error, Result, io};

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

/// Fails before the work starts if a result could not be saved, or would replace one of the inputs.
pub(super) fn check_destination<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    let target = path.canonicalize().ok().filter(|target| target.is_file());
    let is_input = target.is_some() && inputs.into_iter().any(|input| input.canonicalize().ok() == target);
    require!(!is_input, "{} is an input, so it will not be overwritten; choose another name", path.display());
    io::check_writable(path)
}

/// [`check_destination`] for each result that was asked for. No two may go to the same file.
pub(super) fn check_destinations<'a, 'b>(
    paths: impl IntoIterator<Item = &'a Option<PathBuf>>,
    inputs: impl IntoIterator<Item = &'b Path>,
) -> Result<()> {
    let (inputs, mut taken) = (Vec::from_iter(inputs), Vec::new());
    for path in paths.into_iter().flatten() {
        check_destination(path, inputs.iter().copied())?;
        let place = std::path::absolute(path).map_err(|cause| Error::io(path, cause))?;
        require!(
            !taken.contains(&place),
            "{} is named for two results; give each its own file",
            path.display()
        );
        taken.push(place);
    }
    Ok(())
}
