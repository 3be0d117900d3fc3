//! Markov policies as CSV.

use std::path::Path;

use super::header::{ACTION, PROBABILITY, STATE, STEP};
use super::table::Table;
use super::text::write_sheet;
use crate::Result;
use crate::model::{Choice, Policy, PolicyBuilder, Problem, limits};

/// Reads `step,state,action,probability`. Without `step` the policy is stationary, and without `probability` it
/// is deterministic.
pub fn read_policy(path: impl AsRef<Path>, problem: &Problem) -> Result<Policy> {
    let path = path.as_ref();
    let table = Table::open(path, &[STATE, ACTION])?;
    let (state, action) = table.columns(|header| {
        header.others(&[STEP, STATE, ACTION, PROBABILITY])?;
        Ok((header.need(STATE)?, header.need(ACTION)?))
    })?;
    let (step, probability) = (table.header.find(STEP), table.header.find(PROBABILITY));
    let mut builder = PolicyBuilder::new(problem);
    table.for_each_line(|line| {
        let step = step.map(|column| limits::check_step(line.whole_number(column)?)).transpose()?;
        let probability = probability.map_or(Ok(1.0), |column| line.number(column))?;
        builder
            .add(step.map(|step| step as usize), line.label(state)?, line.label(action)?, probability)
            .map(drop)
    })?;
    builder.build().map_err(|error| error.at(path.display()))
}

/// Writes every line whose probability is above 0, with all its digits.
pub fn write_policy(path: impl AsRef<Path>, policy: &Policy) -> Result<()> {
    let header = [STEP[0], STATE[0], ACTION[0], PROBABILITY[0]];
    write_sheet(path.as_ref(), &header[usize::from(policy.steps().is_none())..], |sheet| {
        policy.choices().try_for_each(|Choice { step, state, action, probability }| {
            step.map(|step| sheet.text(step)).transpose()?;
            sheet.text(state)?;
            sheet.text(action)?;
            sheet.number(probability)?;
            sheet.end_line()
        })
    })
}
