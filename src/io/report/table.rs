//! The cells of the table that people read, in the report, a terminal or Python.

use super::slices::Setting;
use crate::SweepResult;
use crate::brief::brief;
use crate::model::Constraint;

pub(crate) fn column_names(constraints: &[Constraint], reward: &str) -> Vec<String> {
    let signals =
        || [reward].into_iter().chain(constraints.iter().map(|constraint| constraint.signal.as_str()));
    let mut names: Vec<String> = Setting::all(constraints).map(|setting| setting.name(constraints)).collect();
    names.extend(["status", reward, "upper bound"].into_iter().chain(signals().skip(1)).map(String::from));
    names.extend(signals().map(|signal| format!("non-robust {signal}")));
    names
}

pub(crate) fn shown_cells(constraints: &[Constraint], result: &SweepResult) -> Vec<String> {
    let mut cells: Vec<String> = Setting::all(constraints).map(|setting| setting.shown(result)).collect();
    cells.extend([
        result.status.to_string(),
        brief(result.reward),
        result.upper_bound.map_or("-".into(), brief),
    ]);
    let values = result.constraints.iter().map(|constraint| constraint.value);
    cells.extend(values.chain([result.non_robust.reward]).chain(result.non_robust.values.clone()).map(brief));
    cells
}
