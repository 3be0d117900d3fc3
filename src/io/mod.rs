//! Reads and writes users' files. `docs/files.md` describes each format.
//!
//! Errors name the file and the line. A file is replaced only once its new content is whole.

mod atomic;
mod destination;
mod exposures;
mod features;
mod fingerprint;
pub(crate) mod header;
mod json;
pub(crate) mod log_csv;
mod log_npz;
mod memory_policy;
pub(crate) mod model_columns;
mod model_csv;
mod model_npz;
mod npz;
mod number;
mod policy;
pub(crate) mod report;
mod signals;
mod states;
pub(crate) mod sweep_table;
mod table;
mod text;

pub use exposures::write_exposures;
pub use features::{read_feature_policy, read_features, write_feature_policy, write_features};
pub use memory_policy::{read_memory_policy, write_frontier, write_memory_policy};
pub use policy::{read_policy, write_policy};
pub use report::write_report;
pub use states::{read_coordinates, read_start};
pub use sweep_table::SweepTable;

pub(crate) use atomic::write_atomically;
pub(crate) use destination::{check_destination, check_destinations};
pub(crate) use features::{read_anchors, read_groups, write_anchors};
pub(crate) use json::{read_json, write_json};
pub(crate) use memory_policy::holds_memory_policy;

use std::path::Path;

use crate::Result;
use crate::model::linear::Log;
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
    model_columns::check_names(model).map_err(|error| error.at(path.display()))?;
    let columns = model_columns::of(model);
    if is_npz(path) {
        model_npz::write(path, model, &columns)
    } else {
        model_csv::write(path, model, &columns)
    }
}

/// Reads a log whose states are labels: from CSV, or from arrays in D4RL's layout if the name ends in `.npz`.
pub fn read_log(path: impl AsRef<Path>) -> Result<Log> {
    read_log_as(path.as_ref(), false)
}

/// [`read_log`] for states that are numbers or rows of coordinates.
pub fn read_continuous_log(path: impl AsRef<Path>) -> Result<Log> {
    read_log_as(path.as_ref(), true)
}

fn read_log_as(path: &Path, continuous: bool) -> Result<Log> {
    let mut log =
        if is_npz(path) { log_npz::read(path, continuous) } else { log_csv::read(path, continuous) }?;
    log.origin.file = Some(path.display().to_string());
    log.build()
}

/// Writes a log as CSV, or as arrays in D4RL's layout if the name ends in `.npz`.
pub fn write_log(path: impl AsRef<Path>, log: &Log) -> Result<()> {
    let path = path.as_ref();
    if is_npz(path) { log_npz::write(path, log) } else { log_csv::write(path, log) }
}
