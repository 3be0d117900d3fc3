//! Finds the files that belong with a `.tra`.

use std::path::{Path, PathBuf};

use crate::io::format::{extension, unpacked_name};

/// In the order that they are read.
const KINDS: [&str; 3] = ["lab", "srew", "trew"];

fn stem(path: &Path) -> String {
    unpacked_name(path).file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// For a file whose name goes with that of the transitions: its kind, and the number that follows their stem.
pub(super) fn kind_of(transitions: &Path, file: &Path) -> Option<(&'static str, String)> {
    let kind = KINDS.into_iter().find(|kind| *kind == extension(&unpacked_name(file)))?;
    let number = stem(file).strip_prefix(&stem(transitions))?.to_owned();
    let is_number = kind != "lab" && number.bytes().all(|byte| byte.is_ascii_digit());
    (number.is_empty() || is_number).then_some((kind, number))
}

/// The labels, and then the rewards by their numbers. A `.pexp` has them all within it.
pub(in crate::io) fn companions(transitions: &Path) -> Vec<PathBuf> {
    let is = |file: &Path, kind: &str| extension(&unpacked_name(file)) == kind;
    let folder =
        transitions.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let entries = folder.read_dir().into_iter().flatten().flatten().filter(|_| !is(transitions, "pexp"));
    let files: Vec<PathBuf> = entries.map(|entry| transitions.with_file_name(entry.file_name())).collect();
    // `m1.srew` is the first reward of `m.tra` only if there is no `m1.tra`.
    let mut longer: Vec<String> =
        files.iter().filter(|file| is(file, "tra")).map(|file| stem(file)).collect();
    longer.retain(|other| other.len() > stem(transitions).len());
    let own = files.into_iter().filter(|file| !longer.iter().any(|other| stem(file).starts_with(other)));
    let mut found: Vec<_> = own.filter_map(|file| Some((kind_of(transitions, &file)?, file))).collect();
    // Of a file and its compressed copy, the plain one comes first.
    found.sort_by_key(|((kind, number), file)| (number.len(), number.clone(), *kind, file.as_os_str().len()));
    found.dedup_by(|later, earlier| later.0 == earlier.0);
    found.into_iter().map(|(_, file)| file).collect()
}
