//! Writes a model's transitions as columns.

use std::path::Path;

use super::{COUNT, KNOWN, RADIUS};
use crate::Result;
use crate::error::require;
use crate::io::cells::{self, Cells};
use crate::io::format::Format;
use crate::io::header::{ACTION, NEXT_STATE, Names, PROBABILITY, REWARD, STATE, STEP, TERMINATED};
use crate::io::npz::write_archive;
use crate::model::{Layer, Model, Signal};

pub(in crate::io) fn write(path: &Path, model: &Model) -> Result<()> {
    check_names(model).map_err(|error| error.at(path.display()))?;
    match Format::named_by(path) {
        Format::Npz => write_arrays(path, model, &of(model)),
        _ => cells::write(path, &of(model), transitions(model)),
    }
}

fn write_arrays<'a>(path: &Path, model: &'a Model, columns: &[(String, Cells<Cursor<'a>>)]) -> Result<()> {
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
            Cells::Wholes(whole) => {
                archive.numbers(name, &[lines], transitions(model).map(|at| whole(at).into()))
            }
            Cells::Numbers(number) => archive.numbers(name, &[lines], transitions(model).map(number)),
        })
    })
}

/// One transition of a model that is being written.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    step: usize,
    layer: &'a Layer,
    node: usize,
    row: usize,
    entry: usize,
}

pub(crate) fn transitions(model: &Model) -> impl Iterator<Item = Cursor<'_>> {
    model.layers.iter().enumerate().flat_map(move |(step, layer)| {
        let rows = (0..model.node_count()).flat_map(move |node| layer.rows(node).map(move |row| (node, row)));
        rows.flat_map(move |(node, row)| {
            layer.entries(row).map(move |entry| Cursor { step, layer, node, row, entry })
        })
    })
}

/// Fails if a file could not tell a signal from one of the fixed columns.
fn check_names(model: &Model) -> Result<()> {
    for (name, _) in model.signals().skip(model.has_reward.into()) {
        // Beside probabilities, counts are read as a signal.
        let is_fixed = |names: &&Names| **names != COUNT || model.layers[0].draws.is_some();
        let taken = KNOWN
            .iter()
            .filter(is_fixed)
            .any(|names| names.contains(&crate::model::column_key(name).as_str()));
        require!(!taken, "a signal called '{name}' would be read back as another column; rename it");
    }
    Ok(())
}

/// The columns that a model needs, with their names.
pub(crate) fn of(model: &Model) -> Vec<(String, Cells<'_, Cursor<'_>>)> {
    fn numbers<'a>(cell: impl Fn(Cursor<'a>) -> f64 + 'a) -> Cells<'a, Cursor<'a>> {
        Cells::Numbers(Box::new(cell))
    }
    let next = |at: Cursor| at.layer.next[at.entry] as usize;
    let mut columns = vec![
        (STATE[0], Cells::Labels(&model.states, Box::new(|at: Cursor| at.node))),
        (ACTION[0], Cells::Labels(&model.actions, Box::new(|at: Cursor| at.layer.action[at.row] as usize))),
        (NEXT_STATE[0], Cells::Labels(&model.states, Box::new(move |at| model.state_of(next(at))))),
        (if model.layers[0].draws.is_some() { COUNT[0] } else { PROBABILITY[0] }, numbers(weight)),
    ];
    for (column, (name, _)) in model.signals().enumerate() {
        let paid = numbers(move |at| Signal { column, sign: 1.0 }.listed(at.layer, at.row, at.entry));
        columns.push((if column == 0 && model.has_reward { REWARD[0] } else { name }, paid));
    }
    if !model.stationary {
        columns.insert(0, (STEP[0], Cells::Wholes(Box::new(|at: Cursor| at.step as u32))));
    }
    if model.layers[0].radius.is_some() {
        columns.push((
            RADIUS[0],
            numbers(|at| at.layer.radius.as_ref().map_or(f64::NAN, |radii| radii[at.row])),
        ));
    }
    if !model.twin_of.is_empty() || model.ends_on_entry.contains(&true) {
        columns.push((TERMINATED[0], Cells::Wholes(Box::new(move |at| model.terminates(next(at)).into()))));
    }
    columns.into_iter().map(|(name, cells)| (name.to_owned(), cells)).collect()
}

fn weight(at: Cursor) -> f64 {
    let probability = at.layer.probability[at.entry];
    let Some(draws) = &at.layer.draws else { return probability };
    let count = probability * draws[at.row];
    if (count - count.round()).abs() <= 1e-14 * count { count.round() } else { count }
}
