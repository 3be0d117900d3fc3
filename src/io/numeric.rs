//! The columns of a table that hold coordinates or features.

use super::table::Line;
use crate::Result;
use crate::error::require;

/// Columns that each hold numbers on every line or on none. The latter are notes, and are left out.
pub(crate) struct NumericColumns {
    columns: Vec<usize>,
    /// For each column, what was wrong with its first cell if that was not a number.
    first_faults: Vec<Option<String>>,
    numbers: Vec<f64>,
}

impl NumericColumns {
    pub fn new(columns: Vec<usize>) -> Self {
        Self { columns, first_faults: Vec::new(), numbers: Vec::new() }
    }

    /// The columns that hold numbers, once a line has been read.
    pub fn kept(&self) -> impl Iterator<Item = usize> {
        self.columns
            .iter()
            .zip(&self.first_faults)
            .filter(|(_, fault)| fault.is_none())
            .map(|(&column, _)| column)
    }

    /// Why the first column that was left out was.
    pub fn left_out(&self) -> Option<&String> {
        self.first_faults.iter().flatten().next()
    }

    pub fn read(&mut self, line: &mut Line) -> Result<&[f64]> {
        self.numbers.clear();
        for (index, &column) in self.columns.iter().enumerate() {
            let number = line.number(column);
            if index == self.first_faults.len() {
                self.first_faults
                    .push(number.as_ref().err().map(|cause| format!("on line {}, {cause}", line.number)));
            }
            match &self.first_faults[index] {
                None => self.numbers.push(number?),
                Some(fault) => {
                    require!(number.is_err(), "{} is a number here, but {fault}", line.name(column))
                }
            }
        }
        Ok(&self.numbers)
    }
}
