//! Files that say something about each state.

use std::path::Path;

use super::header::{PROBABILITY, STATE};
use super::table::{NumericColumns, Table};
use crate::Result;
use crate::error::require;
use crate::model::{Coordinates, Start, check_probability};

/// Reads `state,probability`.
pub fn read_start(path: impl AsRef<Path>) -> Result<Start> {
    let table = Table::open(path.as_ref(), &[STATE, PROBABILITY])?;
    let (state, probability) = table.columns(|header| {
        header.others(&[STATE, PROBABILITY])?;
        Ok((header.need(STATE)?, header.need(PROBABILITY)?))
    })?;
    let mut states = Vec::new();
    table.for_each_line(|line| {
        let probability = line.number(probability)?;
        check_probability(probability)?;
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
