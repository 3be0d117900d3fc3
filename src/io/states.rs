//! Files that say something about each state.

use std::path::Path;

use super::header::{PROBABILITY, STATE};
use super::numeric::NumericColumns;
use super::source::{Intake, Rule, Vocabulary};
use super::table::Table;
use crate::Result;
use crate::error::require;
use crate::model::{Coordinates, EndValues, Faults, Start, check_probability};

/// Reads `state,probability`.
pub fn read_start(path: impl AsRef<Path>) -> Result<Start> {
    let table = Table::open(path.as_ref(), &[STATE, PROBABILITY])?;
    let (state, probability) = table.columns(|header| {
        header.others(&[STATE, PROBABILITY])?;
        Ok((header.need(STATE)?, header.need(PROBABILITY)?))
    })?;
    let mut states = Vec::new();
    table.for_each_line(|line| {
        let probability = check_probability(line.number(probability)?)?;
        states.push((line.label(state)?, probability));
        Ok(())
    })?;
    Ok(Start::Distribution(states))
}

/// Reads `state` and one column for each coordinate. A column with no numbers at all is left out.
pub fn read_coordinates(path: impl AsRef<Path>) -> Result<Coordinates> {
    let path = path.as_ref();
    let table = Table::open(path, &[STATE])?;
    let (state, others) = table.columns(|header| Ok((header.need(STATE)?, header.others(&[STATE])?)))?;
    let (mut coordinates, mut numeric) = (Coordinates::new(), NumericColumns::new(others));
    table.for_each_line(|line| {
        let point = numeric.read(line)?;
        require!(!point.is_empty(), "there is no column of numbers beside 'state'");
        coordinates.add(line.label(state)?, point).map(drop)
    })?;
    Ok(coordinates)
}

/// Reads `state` and a column for each signal that pays something where an episode ends. A blank cell is 0.
pub fn read_end_values(path: impl AsRef<Path>) -> Result<EndValues> {
    let mut table = Table::open(path.as_ref(), &[STATE])?;
    let mut intake = Intake::default();
    let state = table.columns(|header| {
        let (state, others) = (header.need(STATE)?, header.others(&[STATE])?);
        require!(!others.is_empty(), "there is no column for a signal beside 'state'");
        others.into_iter().for_each(|column| _ = intake.need(header, column, Rule::PayoffOrBlank));
        Ok(intake.need(header, state, Rule::Label(Vocabulary::States)))
    })?;
    intake.read(&mut table, &mut Faults::default())?;
    let (states, mut values) = (intake.take_labels(Vocabulary::States), EndValues::new());
    for (line, &id) in intake.slots[state].ids.iter().enumerate() {
        for signal in intake.slots[..state].iter().filter(|signal| !signal.numbers[line].is_nan()) {
            let added = values.add(&states.seen()[id as usize], &signal.name, signal.numbers[line]);
            added.map_err(|error| {
                error.at(format_args!("{}, line {}", path.as_ref().display(), intake.lines[line]))
            })?;
        }
    }
    Ok(values)
}
