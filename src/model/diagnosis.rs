//! Why the rows of a table may not sum to 1, when the cause lies in its layout and not in one cell.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use super::rounding::NEVER_ALLOWED;
use super::{Columns, Weights, column_key};

/// Names that a column of steps often has.
const TIMES: [&str; 10] = ["age", "t", "time", "year", "month", "week", "day", "period", "cycle", "stage"];

fn sums<K: Hash + Eq>(columns: &Columns, key: impl Fn(usize) -> K) -> Vec<f64> {
    let mut sums = FxHashMap::default();
    for (line, weight) in columns.weight.iter().enumerate() {
        *sums.entry((columns.step.get(line), columns.action[line], key(line))).or_insert(0.0) += weight;
    }
    sums.into_values().collect()
}

fn are_all(sums: &[f64], wanted: f64) -> bool {
    sums.iter().all(|sum| (sum - wanted).abs() < NEVER_ALLOWED * wanted)
}

/// The likely cause, with its remedy.
pub(super) fn explain_sums(columns: &Columns) -> Option<String> {
    let rows = sums(columns, |line| columns.state[line]);
    if columns.weights != Weights::Probabilities || are_all(&rows, 1.0) {
        return None;
    }
    if are_all(&sums(columns, |line| columns.next[line]), 1.0) {
        let cause = "the moves into each state sum to 1, so the matrix is transposed; swap the state and the next state";
        return Some(cause.to_owned());
    }
    let splits =
        |values: &[f64]| are_all(&sums(columns, |line| (columns.state[line], values[line].to_bits())), 1.0);
    let splitting =
        columns.signals.iter().skip(usize::from(!columns.lacks_reward)).filter(|(_, values)| splits(values));
    if let Some((name, _)) = splitting.max_by_key(|(name, _)| is_time(name)) {
        return Some(format!(
            "they sum to 1 for each value of '{name}'; if that is the step, give --step-column {name}"
        ));
    }
    let copies = rows[0].round();
    (copies > 1.0 && are_all(&rows, copies)).then(|| {
        format!("so do all rows, as if the table held {copies} models or {copies} copies of one; keep one")
    })
}

fn is_time(name: &str) -> bool {
    TIMES.contains(&column_key(name).as_str())
}

/// Counts have no sum to miss, so those of several steps would be pooled without a word.
pub(super) fn pooled_steps(columns: &Columns) -> Option<String> {
    let is_at_risk = columns.weights == Weights::Counts && columns.step.is_empty();
    let (name, _) = columns.signals.iter().find(|(name, _)| is_at_risk && is_time(name))?;
    let mut seen = FxHashSet::default();
    let mut moves =
        (0..columns.state.len()).map(|line| (columns.state[line], columns.action[line], columns.next[line]));
    moves.any(|own| !seen.insert(own)).then(|| {
        format!("the counts for all values of '{name}' were pooled; if that is the step, give --step-column {name}")
    })
}
