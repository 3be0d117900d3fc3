//! A table with a line for each state and action, and a column for each next state.
//!
//! A column that is named as one of the states is a next state. A terminal state has no line to give its name away, so
//! the others are told from signals by which of them complete the sums.

use std::mem::take;

use rustc_hash::FxHashSet;

use crate::error::{invalid, require};
use crate::model::{Columns, Label, check_probability, checked_sum, picked};
use crate::{Error, Result};

/// What may stand before each next state's name.
const PREFIXES: [&str; 7] = ["", "to_", "to ", "next_", "p_", "prob_", "probability_"];
/// Each one doubles the ways to complete the sums.
const MOST_IN_DOUBT: usize = 12;

fn without<'a>(prefix: &str, name: &'a str) -> Option<&'a str> {
    name.split_at_checked(prefix.len())
        .filter(|(start, _)| start.eq_ignore_ascii_case(prefix))
        .map(|(_, rest)| rest)
}

/// `wide` has all those columns among its signals, with NaN for a blank cell. `lacks_next` is the error if it is no such table.
pub(super) fn lengthened(mut wide: Columns, lacks_next: Error) -> Result<Columns> {
    let states: FxHashSet<&Label> = wide.state_labels.seen().iter().collect();
    let first = usize::from(!wide.lacks_reward);
    let is_state = |prefix: &str, name: &str| {
        without(prefix, name).is_some_and(|name| states.contains(&Label::from(name)))
    };
    let names = || {
        wide.signals[first..].iter().map(|(name, _)| name).chain(wide.unusable.iter().map(|(name, _)| name))
    };
    let prefix =
        PREFIXES.into_iter().find(|prefix| names().any(|name| is_state(prefix, name))).ok_or(lacks_next)?;
    if let Some((name, cause)) = wide.unusable.iter().find(|(name, _)| is_state(prefix, name)) {
        return Err(invalid!("the column of the next state '{name}' must hold probabilities, but {cause}"));
    }
    let (mut next, others): (Vec<usize>, Vec<usize>) =
        (first..wide.signals.len()).partition(|&column| is_state(prefix, &wide.signals[column].0));
    let may_be_state = |&column: &usize| {
        let (name, cells) = &wide.signals[column];
        without(prefix, name).is_some()
            && cells.iter().all(|&cell| cell.is_nan() || check_probability(cell).is_ok())
            && cells.iter().any(|&cell| cell > 0.0)
    };
    let terminal = completion(&wide, &next, &Vec::from_iter(others.into_iter().filter(may_be_state)))?;
    if !terminal.is_empty() {
        wide.notices.push(format!(
            "columns that complete the sums were read as terminal states: {}",
            names_of(&wide, &terminal)
        ));
    }
    next.extend(terminal);
    unfolded(wide, &next, prefix)
}

fn names_of(wide: &Columns, columns: &[usize]) -> String {
    columns.iter().map(|&column| format!("'{}'", wide.signals[column].0)).collect::<Vec<_>>().join(", ")
}

/// Which of the columns in doubt make every line that has any sum to 1. If none do, all: the sums are refused later.
fn completion(wide: &Columns, known: &[usize], in_doubt: &[usize]) -> Result<Vec<usize>> {
    let is_empty = |line: usize| {
        known.iter().chain(in_doubt).all(|&column| wide.signals[column].1[line].max(0.0) == 0.0)
    };
    let completes = |more: &Vec<usize>| {
        (0..wide.state.len()).filter(|&line| !is_empty(line)).all(|line| {
            let cells = known
                .iter()
                .chain(more)
                .map(|&column| wide.signals[column].1[line])
                .filter(|&cell| cell > 0.0);
            checked_sum(cells).is_ok()
        })
    };
    let subset = |bits: usize| {
        in_doubt
            .iter()
            .enumerate()
            .filter(|(bit, _)| bits >> bit & 1 == 1)
            .map(|(_, &column)| column)
            .collect()
    };
    let tried = if in_doubt.len() <= MOST_IN_DOUBT { 1 << in_doubt.len() } else { 0 };
    let found: Vec<Vec<usize>> = (0..tried).map(subset).filter(completes).take(2).collect();
    if let [one, other] = &found[..] {
        let differing: Vec<usize> =
            in_doubt.iter().copied().filter(|own| one.contains(own) != other.contains(own)).collect();
        return Err(invalid!(
            "columns {} could be next states or signals; put 'to_' before the name of every next state",
            names_of(wide, &differing)
        ));
    }
    Ok(found.into_iter().next().unwrap_or_else(|| in_doubt.to_vec()))
}

/// A line for each cell of the `next` columns that is neither blank nor 0.
fn unfolded(mut wide: Columns, next: &[usize], prefix: &str) -> Result<Columns> {
    let mut signals: Vec<_> = take(&mut wide.signals).into_iter().map(Some).collect();
    let next: Vec<(String, Vec<f64>)> = next.iter().filter_map(|&column| signals[column].take()).collect();
    let mut lines = Vec::new();
    let place =
        |line: usize| wide.line.get(line).map_or(format!("row {line}"), |line| format!("line {line}"));
    for (name, cells) in &next {
        let id = wide.state_labels.id(without(prefix, name).unwrap_or(name).into());
        for (line, &cell) in cells.iter().enumerate().filter(|(_, cell)| **cell != 0.0 && !cell.is_nan()) {
            require!(
                check_probability(cell).is_ok(),
                "{}: the probability of '{name}' is {cell}, but must be from 0 to 1, or a percentage with its % sign",
                place(line)
            );
            lines.push(line);
            wide.next.push(id);
            wide.weight.push(cell);
        }
    }
    for (name, payoffs) in signals.into_iter().flatten() {
        match lines.iter().find(|&&line| payoffs[line].is_nan()) {
            Some(&line) => wide.unusable.push((name, format!("on {}, it is blank", place(line)))),
            None => wide.signals.push((name, picked(&payoffs, &lines))),
        }
    }
    for ids in [&mut wide.state, &mut wide.action, &mut wide.step, &mut wide.sample, &mut wide.line] {
        *ids = picked(ids, &lines);
    }
    Ok(Columns { radius: picked(&wide.radius, &lines), terminated: picked(&wide.terminated, &lines), ..wide })
}
