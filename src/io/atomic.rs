//! Writes a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Error, Result};

/// A pipe or a device cannot be replaced, and holds nothing to lose.
fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// The one name of the place where a file would go, whether or not it is there yet.
pub(super) fn target_of(path: &Path) -> io::Result<PathBuf> {
    let whole = std::path::absolute(path)?;
    let in_folder = || Some(fs::canonicalize(whole.parent()?).ok()?.join(whole.file_name()?));
    let resolved = (!is_stream(path)).then(|| fs::canonicalize(path).ok().or_else(in_folder)).flatten();
    Ok(resolved.unwrap_or(whole))
}

/// An empty file beside the target, and the target itself with links followed.
fn draft(path: &Path) -> io::Result<(NamedTempFile, PathBuf)> {
    let target = target_of(path)?;
    let folder = target.parent().filter(|_| !target.is_dir()).ok_or(io::ErrorKind::IsADirectory)?;
    if !folder.is_dir() {
        return Err(io::Error::new(
            io::ErrorKind::NotFound,
            format!("there is no folder {}", folder.display()),
        ));
    }
    let draft = tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?;
    if let Ok(existing) = fs::metadata(&target) {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    Ok((draft, target))
}

/// Finds out before a long run whether its result could be saved.
pub(crate) fn check_writable(path: &Path) -> Result<()> {
    if is_stream(path) { Ok(()) } else { draft(path).map(drop).map_err(|cause| Error::io(path, cause)) }
}

pub(crate) fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<()> {
    let fill = |file: &File| {
        let mut writer = BufWriter::with_capacity(1 << 16, file);
        write(&mut writer)?;
        writer.flush()
    };
    let replace = || {
        if is_stream(path) {
            return fill(&File::create(path)?);
        }
        let (draft, target) = draft(path)?;
        fill(draft.as_file())?;
        draft.as_file().sync_all()?;
        draft.persist(target).map(drop).map_err(|failure| failure.error)
    };
    replace().map_err(|cause| Error::io(path, cause))
}
