//! Models as CSV.

use std::path::Path;

use super::model_columns::{Cells, Positions, REQUIRED, transitions};
use super::table::{Line, Table};
use super::text::write_sheet;
use crate::Result;
use crate::model::{Columns, Model};

/// A column that is a signal for as long as its cells are numbers.
struct Candidate {
    column: usize,
    name: String,
    payoffs: Result<Vec<f64>, String>,
}

pub(super) fn read(path: &Path) -> Result<Columns> {
    let table = Table::open(path, &REQUIRED)?;
    let at = table.columns(Positions::find)?;
    let candidate = |&column: &usize| Candidate {
        column,
        name: table.header.names[column].clone(),
        payoffs: Ok(Vec::new()),
    };
    let mut candidates: Vec<Candidate> = at.signals.iter().map(candidate).collect();
    let mut columns = Columns { weights: at.weights, ..Columns::default() };
    table.for_each_line(|line| {
        read_transition(line, &at, &mut columns)?;
        for (index, Candidate { column, name, payoffs }) in candidates.iter_mut().enumerate() {
            let Ok(values) = payoffs else { continue };
            match line.number(*column).and_then(|payoff| Columns::check_payoff(name, payoff).map(|()| payoff))
            {
                Ok(payoff) => values.push(payoff),
                Err(error) if index == 0 => return Err(error),
                Err(error) => *payoffs = Err(format!("on line {}, {error}", line.number)),
            }
        }
        Ok(())
    })?;
    for Candidate { name, payoffs, .. } in candidates {
        match payoffs {
            Ok(payoffs) => columns.signals.push((name, payoffs)),
            Err(cause) => columns.unusable.push((name, cause)),
        }
    }
    Ok(columns)
}

fn read_transition(line: &mut Line, at: &Positions, columns: &mut Columns) -> Result<()> {
    columns.state.push(columns.state_labels.id(line.label(at.state)?));
    columns.action.push(columns.action_labels.id(line.label(at.action)?));
    columns.next.push(columns.state_labels.id(line.label(at.next)?));
    let weight = line.number(at.weight)?;
    columns.check_weight(weight)?;
    columns.weight.push(weight);
    if let Some(column) = at.step {
        columns.step.push(Columns::check_step(line.whole_number(column)?)?);
    }
    if let Some(column) = at.radius {
        let radius = (!line.is_blank(column)).then(|| line.number(column)).transpose()?;
        radius.map(Columns::check_radius).transpose()?;
        columns.radius.push(radius.unwrap_or(f64::NAN));
    }
    if let Some(column) = at.terminated {
        columns.terminated.push(line.flag(column)?);
    }
    if let Some(column) = at.sample {
        columns.sample.push(line.whole_number(column)? as u32);
    }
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
