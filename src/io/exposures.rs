//! Writes what an adversary exploits.

use std::path::Path;

use super::header::STATE;
use super::text::write_sheet;
use crate::{Exposure, Result};

/// Writes `state,harm,nominal_visits,worst_case_visits`.
pub fn write_exposures(path: impl AsRef<Path>, states: &[Exposure]) -> Result<()> {
    write_sheet(path.as_ref(), &[STATE[0], "harm", "nominal_visits", "worst_case_visits"], |sheet| {
        states.iter().try_for_each(|Exposure { state, harm, nominal_visits, worst_case_visits }| {
            sheet.text(state)?;
            [harm, nominal_visits, worst_case_visits]
                .into_iter()
                .try_for_each(|&number| sheet.number(number))?;
            sheet.end_line()
        })
    })
}
