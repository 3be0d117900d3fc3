//! Which format a file has, by its name.

use std::fs::File;
use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use super::header::Names;
use super::npz::Archive;
use super::parquet::Parquet;
use super::source::Source;
use super::table::Table;
use crate::Result;
use crate::error::invalid;
use crate::model::ModelFormat;

const PACKINGS: [&str; 2] = ["gz", "xz"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    /// CSV, or a workbook.
    Table,
    Npz,
    Parquet,
    Checker(ModelFormat),
}

/// In lower case.
pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The path without a final `.gz` or `.xz`.
pub(super) fn unpacked_name(path: &Path) -> std::path::PathBuf {
    if PACKINGS.contains(&extension(path).as_str()) { path.with_extension("") } else { path.to_owned() }
}

/// The first release wrote CSV under every name but `.npz`.
pub(super) fn is_our_csv(path: &Path) -> bool {
    let mut head = Vec::new();
    let is_read =
        path.is_file() && File::open(path).and_then(|file| file.take(16).read_to_end(&mut head)).is_ok();
    is_read
        && ["state,", "step,state,", "episode,step,"].iter().any(|start| head.starts_with(start.as_bytes()))
}

impl Format {
    /// For a file that is to be written.
    pub fn named_by(path: &Path) -> Self {
        match extension(path).as_str() {
            "npz" => Self::Npz,
            "parquet" | "pq" => Self::Parquet,
            "drn" => Self::Checker(ModelFormat::Drn),
            "umb" => Self::Checker(ModelFormat::Umb),
            "tra" | "pexp" => Self::Checker(ModelFormat::Prism),
            _ => Self::Table,
        }
    }

    /// For one that is to be read. Only a model checker's may be compressed.
    pub fn of(path: &Path, stated: Option<ModelFormat>) -> Self {
        match (stated, Self::named_by(path), Self::named_by(&unpacked_name(path))) {
            (Some(stated), ..) => Self::Checker(stated),
            (_, Self::Npz, _) => Self::Npz,
            _ if is_our_csv(path) => Self::Table,
            (.., checker @ Self::Checker(_)) => checker,
            (_, format, _) => format,
        }
    }

    /// Opens a file of columns. The names find the header of a table.
    pub fn open(self, path: &Path, required: &[Names], usual: &[Names]) -> Result<Box<dyn Source>> {
        Ok(match self {
            Self::Npz => Box::new(Archive::open(path)?),
            Self::Parquet => Box::new(Parquet::open(path)?),
            Self::Table | Self::Checker(_) => Box::new(Table::open_expecting(path, required, usual)?),
        })
    }
}

/// Runs a library's reader, which may panic where a file is damaged.
pub(super) fn contained<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(invalid!("it is damaged")))
}
