//! Models as NumPy archives: one array for each column of the CSV.

use std::path::Path;

use super::model_columns::{Cells, Positions, transitions};
use super::npz::{Archive, write_archive};
use crate::Result;
use crate::error::require;
use crate::model::{Columns, Faults, Interner, Model, limits};

pub(super) fn read(path: &Path, faults: &mut Faults) -> Result<Columns> {
    read_columns(&mut Archive::open(path)?, faults).map_err(|error| error.at(path.display()))
}

fn read_columns(archive: &mut Archive, faults: &mut Faults) -> Result<Columns> {
    archive.check_version()?;
    let at = Positions::find(&archive.header)?;
    let lines: usize = archive.shape(at.state)?.iter().product();
    Columns::check_room(lines as f64, at.signals.len())?;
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
    columns.weight = checked(archive, at.weight, faults, |weight| columns.check_weight(weight))?;
    let whole = |number: f64| {
        require!(number.fract() == 0.0, "{number} is not a whole number");
        Ok(number as i64)
    };
    if let Some(array) = at.step {
        columns.step = archive.numbers(array, |step| limits::check_step(whole(step)?))?;
    }
    if let Some(array) = at.radius {
        columns.radius = checked(archive, array, faults, limits::check_radius)?;
    }
    if let Some(array) = at.terminated {
        columns.terminated = archive.flags(array)?;
    }
    if let Some(array) = at.sample {
        columns.sample = archive.numbers(array, |sample| Ok(whole(sample)? as u32))?;
    }
    for array in at.signals {
        let name = archive.header.names[array].clone();
        // A fault in another array than the reward only means that it is no signal.
        let faults = if columns.signals.is_empty() { &mut *faults } else { &mut Faults::default() };
        let check = |payoff: f64| limits::check_payoff(&name, payoff);
        match archive.check_column(array, lines).and_then(|()| checked(archive, array, faults, check)) {
            Ok(payoffs) => columns.signals.push((name, payoffs)),
            Err(crate::Error::Input(cause)) if !columns.signals.is_empty() => {
                columns.unusable.push((name, cause))
            }
            Err(error) => return Err(error),
        }
    }
    Ok(columns)
}

/// An array of numbers, with NaN in place of each whose fault was noted.
fn checked(
    archive: &mut Archive,
    array: usize,
    faults: &mut Faults,
    check: impl Fn(f64) -> Result<()>,
) -> Result<Vec<f64>> {
    let mut numbers = archive.numbers(array, Ok)?;
    for (index, number) in numbers.iter_mut().enumerate() {
        if let Err(error) = check(*number) {
            faults
                .raise(error.at(format_args!("array '{}': element {index}", archive.header.names[array])))?;
            *number = f64::NAN;
        }
    }
    Ok(numbers)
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
        archive.version()?;
        columns.iter().try_for_each(|(name, cells)| match cells {
            Cells::Labels(labels, index) => {
                archive.labels(name, labels, lines, transitions(model).map(index))
            }
            Cells::Numbers(number) => archive.numbers(name, &[lines], transitions(model).map(number)),
        })
    })
}
