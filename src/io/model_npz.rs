//! Models as NumPy archives: one array for each column of the CSV.

use std::path::Path;

use super::model_columns::{Cells, Positions, VERSION, transitions};
use super::npz::{Archive, write_archive};
use crate::Result;
use crate::error::require;
use crate::model::{Columns, Interner, Model, limits};

/// An archive without a version, such as one from `numpy.savez`, is read as this one.
const FORMAT_VERSION: f64 = 1.0;
/// What reading and sorting one transition takes, besides its payoffs.
const BYTES_PER_TRANSITION: usize = 48;

pub(super) fn read(path: &Path) -> Result<Columns> {
    read_columns(&mut Archive::open(path)?).map_err(|error| error.at(path.display()))
}

fn read_columns(archive: &mut Archive) -> Result<Columns> {
    if let Some(array) = archive.header.find(VERSION) {
        let version = archive.numbers(array, Ok)?;
        require!(version == [FORMAT_VERSION], "its format version is {version:?}; it needs a newer rcmdp");
    }
    let at = Positions::find(&archive.header)?;
    let lines: usize = archive.shape(at.state)?.iter().product();
    limits::fits_in_memory(
        "the model",
        lines as f64 * (BYTES_PER_TRANSITION + 16 * at.signals.len()) as f64,
    )?;
    let needed = [at.state, at.action, at.next, at.weight, at.signals[0]];
    for array in
        needed.into_iter().chain([at.step, at.radius, at.terminated, at.sample].into_iter().flatten())
    {
        archive.check_column(array, lines)?;
    }

    let mut columns = Columns { weights: at.weights, ..Columns::default() };
    let mut ids = |array: usize, labels: &mut Interner| archive.labels(array, |label| labels.id(label));
    columns.state = ids(at.state, &mut columns.state_labels)?;
    columns.action = ids(at.action, &mut columns.action_labels)?;
    columns.next = ids(at.next, &mut columns.state_labels)?;
    columns.weight = archive.numbers(at.weight, |weight| columns.check_weight(weight).map(|()| weight))?;
    let whole = |number: f64| {
        require!(number.fract() == 0.0, "{number} is not a whole number");
        Ok(number as i64)
    };
    if let Some(array) = at.step {
        columns.step = archive.numbers(array, |step| Columns::check_step(whole(step)?))?;
    }
    if let Some(array) = at.radius {
        columns.radius = archive.numbers(array, |radius| Columns::check_radius(radius).map(|()| radius))?;
    }
    if let Some(array) = at.terminated {
        columns.terminated = archive.flags(array)?;
    }
    if let Some(array) = at.sample {
        columns.sample = archive.numbers(array, |sample| Ok(whole(sample)? as u32))?;
    }
    for array in at.signals {
        let name = archive.header.names[array].clone();
        let checked = |payoff: f64| Columns::check_payoff(&name, payoff).map(|()| payoff);
        match archive.check_column(array, lines).and_then(|()| archive.numbers(array, checked)) {
            Ok(payoffs) => columns.signals.push((name, payoffs)),
            Err(crate::Error::Input(cause)) if !columns.signals.is_empty() => {
                columns.unusable.push((name, cause))
            }
            Err(error) => return Err(error),
        }
    }
    Ok(columns)
}

pub(super) fn write(path: &Path, model: &Model, columns: &[(&str, Cells)]) -> Result<()> {
    let mut radii = model.layers.iter().flat_map(|layer| layer.radius.iter().flatten());
    require!(
        !radii.any(|radius| radius.is_nan()),
        "{}: an array has no blank cells, so save a model in which only some rows have a radius as CSV",
        path.display()
    );
    let lines = model.transition_count();
    write_archive(path, |archive| {
        archive.numbers(VERSION[0], &[], [FORMAT_VERSION].into_iter())?;
        columns.iter().try_for_each(|(name, cells)| match cells {
            Cells::Labels(labels, index) => {
                archive.labels(name, labels, lines, transitions(model).map(index))
            }
            Cells::Numbers(number) => archive.numbers(name, &[lines], transitions(model).map(number)),
        })
    })
}
