//! Infinite payoffs, which is how many people write that an action is not allowed.

use rustc_hash::FxHashSet;

use super::assemble::describe_lines;
use super::{Columns, Faults, Model, ModelOptions, column_key};
use crate::Result;
use crate::error::invalid;

/// Takes the rows that an infinite payoff forbids out of `lines`. A column that still has one is then no signal.
pub(super) fn leave_out(
    model: &mut Model,
    columns: &mut Columns,
    lines: &mut Vec<usize>,
    options: &ModelOptions,
    faults: &mut Faults,
) -> Result<()> {
    let has_infinite = |&signal: &usize| columns.signals[signal].1.iter().any(|paid| paid.is_infinite());
    let infinite: Vec<usize> = (0..columns.signals.len()).filter(has_infinite).collect();
    if infinite.is_empty() {
        return Ok(());
    }
    let bans: Vec<(usize, Vec<f64>)> =
        infinite.iter().map(|&signal| (signal, bans_of(columns, options, signal))).collect();
    let is_banned =
        |line: usize| bans.iter().any(|(signal, bans)| bans.contains(&columns.signals[*signal].1[line]));
    let row = |line: usize| (columns.step.get(line), columns.state[line], columns.action[line]);
    // A ban on a move that cannot happen forbids its row only if the row has nothing else.
    let unbanned: FxHashSet<_> =
        lines.iter().filter(|&&line| !is_banned(line)).map(|&line| row(line)).collect();
    let forbids =
        |line: usize| is_banned(line) && (columns.weight[line] > 0.0 || !unbanned.contains(&row(line)));
    let forbidden: FxHashSet<_> =
        lines.iter().filter(|&&line| forbids(line)).map(|&line| row(line)).collect();
    let (dropped, kept): (Vec<usize>, _) = lines.iter().partition(|&&line| forbidden.contains(&row(line)));
    *lines = kept;

    let place = |line: usize| (columns.step.get(line), columns.state[line]);
    let mut settled: FxHashSet<_> = lines.iter().map(|&line| place(line)).collect();
    for &line in dropped.iter().filter(|&&line| settled.insert(place(line))) {
        let error = invalid!(
            "every action of this state has an infinite payoff; allow one, or name the state with --terminal"
        );
        faults.raise(error.at(describe_lines(model, columns, &[line])))?;
    }
    model.notices.extend(dropped.first().map(|&line| {
        let first = describe_lines(model, columns, &[line]);
        format!("an infinite payoff forbids an action; of {} left out, the first is {first}", forbidden.len())
    }));
    for (signal, bans) in bans.into_iter().rev() {
        refuse_the_rest(model, columns, lines, (signal, !bans.is_empty()), faults)?;
    }
    Ok(())
}

/// The payoffs of a signal that forbid an action. In a column that nothing counts, none does: it may be a note.
fn bans_of(columns: &Columns, options: &ModelOptions, signal: usize) -> Vec<f64> {
    let key = column_key(&columns.signals[signal].0);
    let counted = options.counted.iter().filter(|(name, _)| column_key(name) == key);
    let worst: Vec<f64> = counted.map(|(_, sense)| -sense.sign() * f64::INFINITY).collect();
    match () {
        _ if columns.bounds().is_some_and(|bounds| bounds.contains(&signal)) => Vec::new(),
        _ if !worst.is_empty() => worst,
        _ if signal == 0 && !columns.lacks_reward => vec![f64::NEG_INFINITY],
        _ if !columns.may_hold_notes || columns.signals.len() == 1 => vec![f64::NEG_INFINITY, f64::INFINITY],
        _ => Vec::new(),
    }
}

fn refuse_the_rest(
    model: &mut Model,
    columns: &mut Columns,
    lines: &[usize],
    (signal, is_counted): (usize, bool),
    faults: &mut Faults,
) -> Result<()> {
    let (name, payoffs) = &columns.signals[signal];
    let Some(&line) = lines.iter().find(|&&line| payoffs[line].is_infinite()) else { return Ok(()) };
    let fault = format!("{}: {name} is {}", describe_lines(model, columns, &[line]), payoffs[line]);
    if is_counted {
        return faults.raise(invalid!(
            "{fault}; a payoff may be infinite only to forbid an action, on the bad side and on a move that can happen"
        ));
    }
    let cause = format!("{fault}; to forbid that action, leave it out or give it a reward of -inf");
    model.notices.push(format!("column '{name}' was ignored: {cause}"));
    model.unusable_columns.push((columns.signals.remove(signal).0, cause));
    model.columns.remove(signal);
    Ok(())
}
