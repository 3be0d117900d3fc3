//! Reads and writes users' files. `docs/files.md` describes each format.
//!
//! Errors name the file and the line. A file is replaced only once its new content is whole.

mod atomic;
mod header;
mod model_columns;
mod model_csv;
mod model_npz;
mod npz;
mod number;
mod policy;
mod states;
mod table;
mod text;

pub use policy::{read_policy, write_policy};
pub use states::{read_coordinates, read_start};

pub(crate) use atomic::check_writable;

use std::path::Path;

use crate::Result;
use crate::model::{Faults, Model, ModelOptions};

fn is_npz(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npz"))
}

/// Reads a model from CSV, or from NumPy arrays if the name ends in `.npz`.
pub fn read_model(path: impl AsRef<Path>, options: &ModelOptions) -> Result<Model> {
    check_model(path.as_ref(), options, &mut Faults::default())
}

/// The model means nothing if any fault was noted.
pub(crate) fn check_model(path: &Path, options: &ModelOptions, faults: &mut Faults) -> Result<Model> {
    let columns = if is_npz(path) { model_npz::read(path, faults) } else { model_csv::read(path, faults) };
    columns?.build_noting(options, faults).map_err(|error| error.at(path.display()))
}

/// Writes a model as CSV, or as NumPy arrays if the name ends in `.npz`.
pub fn write_model(path: impl AsRef<Path>, model: &Model) -> Result<()> {
    let path = path.as_ref();
    let columns = model_columns::of(model).map_err(|error| error.at(path.display()))?;
    if is_npz(path) {
        model_npz::write(path, model, &columns)
    } else {
        model_csv::write(path, model, &columns)
    }
}
