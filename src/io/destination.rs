//! Checks where results will go, before the work that makes them.

use std::path::{Path, PathBuf};

use super::atomic::{check_writable, target_of};
use crate::error::require;
use crate::{Error, Result};

/// Fails before the work starts if a result could not be saved, or would replace one of the inputs.
pub(crate) fn check_destination(
    path: &Path,
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<()> {
    let target = path.canonicalize().ok().filter(|target| target.is_file());
    let is_input = target.is_some()
        && inputs
            .into_iter()
            .any(|input| super::file_and_sheet(input.as_ref()).0.canonicalize().ok() == target);
    require!(!is_input, "{} is an input, so it will not be overwritten; choose another name", path.display());
    check_writable(path)
}

/// [`check_destination`] for each result that was asked for. No two may go to the same file.
pub(crate) fn check_destinations<'a>(
    paths: impl IntoIterator<Item = &'a Option<PathBuf>>,
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<()> {
    let (inputs, mut taken) = (Vec::from_iter(inputs), Vec::new());
    for path in paths.into_iter().flatten() {
        check_destination(path, &inputs)?;
        let place = target_of(path).map_err(|cause| Error::io(path, cause))?;
        require!(
            !taken.contains(&place),
            "{} is named for two results; give each its own file",
            path.display()
        );
        taken.push(place);
    }
    Ok(())
}
