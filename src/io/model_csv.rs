//! Models as CSV.

use std::path::Path;

use super::model_columns::{Cells, Positions, REQUIRED, transitions};
use super::signals::SignalColumns;
use super::table::{Line, Table};
use super::text::write_sheet;
use crate::Result;
use crate::model::{Columns, Faults, Model, limits};

pub(super) fn read(path: &Path, faults: &mut Faults) -> Result<Columns> {
    let table = Table::open(path, &REQUIRED)?;
    let at = table.columns(Positions::find)?;
    Columns::check_room(table.estimated_lines, at.signals.len()).map_err(|error| error.at(path.display()))?;
    let mut signals = SignalColumns::new(&table.header, &at.signals);
    let mut columns = Columns { weights: at.weights, ..Columns::default() };
    table.for_each_line_noting(faults, |line| {
        read_transition(line, &at, &mut columns)?;
        signals.read(line);
        Ok(())
    })?;
    (columns.signals, columns.unusable) = signals.finish();
    Ok(columns)
}

fn read_transition(line: &mut Line, at: &Positions, columns: &mut Columns) -> Result<()> {
    // Without these, the line belongs to no row.
    let (state, action) = (line.label(at.state)?, line.label(at.action)?);
    columns.step.extend(at.step.map(|column| limits::check_step(line.whole_number(column)?)).transpose()?);
    let state = columns.state_labels.id(state);
    columns.state.push(state);
    columns.action.push(columns.action_labels.id(action));
    columns.next.push(line.or(state, |line| Ok(columns.state_labels.id(line.label(at.next)?))));
    columns.line.push(line.number.try_into().unwrap_or(u32::MAX));
    let weight = |line: &mut Line| {
        line.number(at.weight).and_then(|weight| columns.check_weight(weight).map(|()| weight))
    };
    columns.weight.push(line.or(f64::NAN, weight));
    if let Some(column) = at.radius {
        let given = |line: &mut Line| {
            line.number(column).and_then(|radius| limits::check_radius(radius).map(|()| radius))
        };
        columns.radius.push(if line.is_blank(column) { f64::NAN } else { line.or(f64::NAN, given) });
    }
    columns.terminated.extend(at.terminated.map(|column| line.or(false, |line| line.flag(column))));
    columns.sample.extend(at.sample.map(|column| line.or(0, |line| line.whole_number(column)) as u32));
    Ok(())
}

pub(super) fn write(path: &Path, model: &Model, columns: &[(&str, Cells)]) -> Result<()> {
    write_sheet(path, &columns.iter().map(|(name, _)| *name).collect::<Vec<_>>(), |sheet| {
        for at in transitions(model) {
            for (_, cells) in columns {
                match cells {
                    Cells::Labels(labels, index) => sheet.text(labels.at(index(at)))?,
                    Cells::Numbers(number) => sheet.number(number(at))?,
                }
            }
            sheet.end_line()?;
        }
        Ok(())
    })
}
