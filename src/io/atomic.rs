//! Writes a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

use crate::{Error, Result};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// A pipe or a device cannot be replaced. Nor may a file that somebody else holds open for us, as `>> runs.log` does.
pub(super) fn is_stream(path: &Path) -> bool {
    let is_special = fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir());
    is_special || names_a_descriptor(path) || standard_stream(path).is_some()
}

/// Whether it leads through `/dev/fd`, as `/dev/stdout` does.
fn names_a_descriptor(path: &Path) -> bool {
    let Ok(descriptors) = fs::canonicalize("/dev/fd") else { return false };
    let links = std::iter::successors(std::path::absolute(path).ok(), |link| {
        Some(link.parent()?.join(fs::read_link(link).ok()?))
    });
    links.take(MOST_LINKS).any(|link| {
        link.parent().and_then(|folder| folder.canonicalize().ok()).as_ref() == Some(&descriptors)
    })
}

/// Our own standard output or error, if that is this file. Opening it again would write over what they print.
#[cfg(unix)]
fn standard_stream(path: &Path) -> Option<File> {
    use std::os::fd::AsFd;
    use std::os::unix::fs::MetadataExt;

    let identity = |found: fs::Metadata| (found.dev(), found.ino());
    let wanted = identity(fs::metadata(path).ok()?);
    let streams = [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()];
    streams
        .into_iter()
        .flatten()
        .map(File::from)
        .find(|file| file.metadata().is_ok_and(|found| identity(found) == wanted))
}

#[cfg(not(unix))]
fn standard_stream(_: &Path) -> Option<File> {
    None
}

/// The one name of the place where a file would go, whether or not it is there yet.
pub(super) fn target_of(path: &Path) -> io::Result<PathBuf> {
    let whole = std::path::absolute(path)?;
    let in_folder = || Some(fs::canonicalize(whole.parent()?).ok()?.join(whole.file_name()?));
    let resolved = (!is_stream(path)).then(|| fs::canonicalize(path).ok().or_else(in_folder)).flatten();
    Ok(resolved.unwrap_or(whole))
}

/// An empty file beside its target. Where the system allows, it has no name until it is whole, so no signal leaves it behind.
struct Draft {
    file: File,
    name: Option<TempPath>,
    folder: PathBuf,
    /// With links followed.
    target: PathBuf,
}

impl Draft {
    fn of(path: &Path) -> io::Result<Self> {
        let target = target_of(path)?;
        let folder =
            target.parent().filter(|_| !target.is_dir()).ok_or(io::ErrorKind::IsADirectory)?.to_owned();
        if !folder.is_dir() {
            return Err(io::Error::new(
                io::ErrorKind::NotFound,
                format!("there is no folder {}", folder.display()),
            ));
        }
        let (file, name) = match nameless::create(&folder) {
            Some(file) => (file, None),
            None => {
                let (file, name) =
                    Builder::new().make_in(&folder, |name| File::create_new(name))?.into_parts();
                (file, Some(name))
            }
        };
        if let Ok(existing) = fs::metadata(&target) {
            file.set_permissions(existing.permissions())?;
        }
        Ok(Self { file, name, folder, target })
    }

    fn replace_target(self) -> io::Result<()> {
        self.file.sync_all()?;
        let name = match self.name {
            Some(name) => name,
            None => Builder::new()
                .make_in(&self.folder, |name| nameless::link(&self.file, name))?
                .into_temp_path(),
        };
        drop(self.file);
        name.persist(self.target).map_err(|failure| failure.error)
    }
}

#[cfg(target_os = "linux")]
mod nameless {
    use std::fs::File;
    use std::os::fd::AsRawFd;
    use std::path::{Path, PathBuf};

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    fn handle(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }

    pub fn create(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666))
            .ok()
            .map(File::from)
            .filter(|file| handle(file).exists())
    }

    pub fn link(file: &File, name: &Path) -> std::io::Result<()> {
        Ok(rustix::fs::linkat(CWD, handle(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod nameless {
    use std::fs::File;
    use std::path::Path;

    pub fn create(_: &Path) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> std::io::Result<()> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}

/// Finds out before a long run whether its result could be saved.
pub(crate) fn check_writable(path: &Path) -> Result<()> {
    if is_stream(path) { Ok(()) } else { Draft::of(path).map(drop).map_err(|cause| Error::io(path, cause)) }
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
            return fill(&standard_stream(path).map_or_else(|| File::options().append(true).open(path), Ok)?);
        }
        let draft = Draft::of(path)?;
        fill(&draft.file)?;
        draft.replace_target()
    };
    replace().map_err(|cause| Error::io(path, cause))
}
