//! Turns loose columns of transitions into a model.

use std::cmp::Ordering;
use std::mem::take;

use rayon::prelude::*;

use super::limits::{self, MAX_INDEX};
use super::payoff::settle_kind;
use super::rounding::checked_sum;
use super::{Column, Columns, Faults, Layer, Model, ModelOptions, PayoffKind, Payoffs, Weights};
use crate::Result;
use crate::error::{invalid, require};

pub(super) fn assemble(mut columns: Columns, options: &ModelOptions, faults: &mut Faults) -> Result<Model> {
    require!(!columns.state.is_empty(), "the model has no transitions");
    let mut model = label(&mut columns)?;
    let kinds = wanted_kinds(&model, options)?;
    let mut lines = live_lines(&model, &columns, options)?;
    require!(!lines.is_empty(), "every state is terminal, so there is nothing to decide");
    route_terminated(&mut model, &mut columns, &lines);
    lines.par_sort_unstable_by(|&a, &b| compare(&columns, a, b));

    let (mut largest_gap, slip) = (0.0f64, slip_of_typing(&model));
    model.notices.extend(slip.clone());
    for step_lines in lines.chunk_by(|&a, &b| columns.step.get(a) == columns.step.get(b)) {
        let (step, expected) =
            (columns.step.get(step_lines[0]).map_or(0, |&step| step as usize), model.layers.len());
        require!(step == expected, "step {expected} has no transitions; steps count from 0 without gaps");
        let layer = build_layer(&model, &columns, step_lines, &mut largest_gap, faults).map_err(|error| {
            match (error, &slip) {
                (crate::Error::Input(cause), Some(slip)) => invalid!("{cause}; {slip}"),
                (error, _) => error,
            }
        })?;
        model.layers.push(layer);
    }
    if largest_gap > 1e-6 {
        model.notices.push(format!("rows that missed a sum of 1 by up to {largest_gap:.1e} were normalised"));
    }
    if columns.sample.iter().any(|&sample| sample != columns.sample[0]) {
        model.notices.push("the sampled models in column 'idoutcome' were averaged".to_owned());
    }
    drop((columns, lines));
    if faults.count > 0 {
        return Ok(model);
    }
    kinds.into_iter().enumerate().try_for_each(|(column, kind)| settle_kind(&mut model, column, kind))?;
    Ok(model)
}

/// Sorts the labels, renumbers the columns to match, and returns a model that has no layers yet.
fn label(columns: &mut Columns) -> Result<Model> {
    let (states, state_position) = take(&mut columns.state_labels).finish();
    let (actions, action_position) = take(&mut columns.action_labels).finish();
    limits::at_most("the number of states", states.len(), MAX_INDEX)?;
    for (ids, position) in [
        (&mut columns.state, &state_position),
        (&mut columns.next, &state_position),
        (&mut columns.action, &action_position),
    ] {
        ids.par_iter_mut().for_each(|id| *id = position[*id as usize]);
    }
    let ignored =
        columns.unusable.iter().map(|(name, cause)| format!("column '{name}' was ignored: {cause}"));
    let names =
        columns.signals.iter().map(|(name, _)| name).chain(columns.unusable.iter().map(|(name, _)| name));
    let ending = super::caveats::unread_ending(names).filter(|_| columns.terminated.is_empty());
    Ok(Model {
        ends_on_entry: vec![false; states.len()],
        states,
        actions,
        twin_of: Vec::new(),
        layers: Vec::new(),
        stationary: columns.step.is_empty(),
        columns: columns.signals.iter().map(|(name, _)| Column::new(name, PayoffKind::Transition)).collect(),
        notices: ignored.chain(ending).collect(),
        unusable_columns: take(&mut columns.unusable),
    })
}

fn slip_of_typing(model: &Model) -> Option<String> {
    [("states", &model.states), ("actions", &model.actions)].into_iter().find_map(|(what, labels)| {
        let [first, second] =
            labels.lookalikes()?.map(|label| label.to_string().replace('\u{a0}', "<no-break space>"));
        Some(format!("'{first}' and '{second}' look alike, but are different {what}"))
    })
}

fn wanted_kinds(model: &Model, options: &ModelOptions) -> Result<Vec<Option<PayoffKind>>> {
    let mut kinds = vec![None; model.columns.len()];
    for (name, kind) in &options.kinds {
        let column = model.find_column(name)?;
        require!(*kinds[column].get_or_insert(*kind) == *kind, "column '{name}' is given two kinds");
    }
    Ok(kinds)
}

/// The lines that leave a state that is not terminal.
fn live_lines(model: &Model, columns: &Columns, options: &ModelOptions) -> Result<Vec<usize>> {
    let lines = 0..columns.state.len();
    // Gymnasium gives a terminal state rows that stay put, pay nothing and terminate.
    let idle = |line: usize| {
        columns.terminated.get(line) == Some(&true)
            && columns.next[line] == columns.state[line]
            && columns.signals.iter().all(|(_, payoffs)| payoffs[line] == 0.0)
    };
    let mut live = vec![false; model.states.len()];
    lines.clone().filter(|&line| !idle(line)).for_each(|line| live[columns.state[line] as usize] = true);
    for label in &options.terminal {
        live[model.find_state(label).map_err(|error| error.at("terminal states"))?] = false;
    }
    Ok(lines.filter(|&line| live[columns.state[line] as usize]).collect())
}

/// Makes each `terminated` transition lead to a node that earns nothing more.
fn route_terminated(model: &mut Model, columns: &mut Columns, lines: &[usize]) {
    if !columns.terminated.contains(&true) {
        return;
    }
    let states = model.states.len();
    let (mut has_rows, mut ended, mut continued) =
        (vec![false; states], vec![false; states], vec![false; states]);
    for &line in lines {
        has_rows[columns.state[line] as usize] = true;
        let entered = if columns.terminated[line] { &mut ended } else { &mut continued };
        entered[columns.next[line] as usize] = true;
    }
    let mut end_node: Vec<u32> = (0..states as u32).collect();
    for state in (0..states).filter(|&state| has_rows[state] && ended[state]) {
        if continued[state] {
            end_node[state] = model.node_count() as u32;
            model.twin_of.push(state as u32);
        } else {
            model.ends_on_entry[state] = true;
        }
    }
    model.ends_on_entry.resize(model.node_count(), false);
    for &line in lines.iter().filter(|&&line| columns.terminated[line]) {
        columns.next[line] = end_node[columns.next[line] as usize];
    }
}

/// A total order on the content of lines, so that shuffling a file changes nothing, not even the rounding.
fn compare(columns: &Columns, a: usize, b: usize) -> Ordering {
    let key =
        |line: usize| (columns.step.get(line), columns.state[line], columns.action[line], columns.next[line]);
    key(a).cmp(&key(b)).then_with(|| {
        let numbers = columns.signals.iter().map(|(_, payoffs)| payoffs).chain([&columns.weight]);
        numbers
            .map(|values| values[a].total_cmp(&values[b]))
            .find(|order| order.is_ne())
            .unwrap_or(Ordering::Equal)
    })
}

fn build_layer(
    model: &Model,
    columns: &Columns,
    lines: &[usize],
    largest_gap: &mut f64,
    faults: &mut Faults,
) -> Result<Layer> {
    let mut layer = Layer {
        first_row: vec![0; model.node_count() + 1],
        first_entry: vec![0],
        next: Vec::with_capacity(lines.len()),
        probability: Vec::with_capacity(lines.len()),
        radius: (!columns.radius.is_empty()).then(Vec::new),
        draws: (columns.weights == Weights::Counts).then(Vec::new),
        ..Layer::default()
    };
    let mut entry_lines = Vec::with_capacity(lines.len());
    let row_key = |line: usize| (columns.state[line] as usize, columns.action[line] as usize);
    // Repeated transitions add up, unless their payoffs tell them apart.
    let same_outcome = |&a: &usize, &b: &usize| {
        columns.next[a] == columns.next[b]
            && columns.signals.iter().all(|(_, payoffs)| payoffs[a] == payoffs[b])
    };
    for row in lines.chunk_by(|&a, &b| row_key(a) == row_key(b)) {
        let (state, action) = row_key(row[0]);
        let place = |error: crate::Error| {
            let name = model.describe_row(model.layers.len(), state, action);
            let first = row.iter().filter_map(|&line| columns.line.get(line)).min();
            error.at(first.map_or(name.clone(), |first| format!("from line {first}, {name}")))
        };
        let total = faults.or(row_total(columns, row, largest_gap).map_err(place), 1.0)?;
        for outcome in row.chunk_by(same_outcome) {
            layer.next.push(columns.next[outcome[0]]);
            layer.probability.push(outcome.iter().map(|&line| columns.weight[line]).sum::<f64>() / total);
            entry_lines.push(outcome[0]);
        }
        layer.first_row[state + 1] += 1;
        layer.action.push(action as u32);
        layer.first_entry.push(layer.next.len());
        layer.draws.iter_mut().for_each(|draws| draws.push(total));
        if let Some(radii) = &mut layer.radius {
            radii.push(faults.or(row_radius(columns, row).map_err(place), 0.0)?);
        }
    }
    limits::at_most("the number of state-action pairs in a step", layer.row_count(), MAX_INDEX)?;
    for node in 0..model.node_count() {
        layer.first_row[node + 1] += layer.first_row[node];
    }
    let per_entry = |payoffs: &[f64]| entry_lines.par_iter().map(|&line| payoffs[line]).collect();
    layer.payoffs =
        columns.signals.iter().map(|(_, payoffs)| Payoffs::Transition(per_entry(payoffs))).collect();
    Ok(layer)
}

/// What to divide a row's weights by.
fn row_total(columns: &Columns, row: &[usize], largest_gap: &mut f64) -> Result<f64> {
    let total: f64 = row.iter().map(|&line| columns.weight[line]).sum();
    if total.is_nan() {
        return Ok(total);
    }
    if columns.weights == Weights::Counts {
        require!(total > 0.0, "the counts sum to 0; leave the row out, or give it a count");
        return Ok(total);
    }
    let mut check = |lines: &[usize]| {
        let sum = checked_sum(lines.iter().map(|&line| columns.weight[line]))?;
        *largest_gap = largest_gap.max((sum - 1.0).abs());
        Ok(())
    };
    if columns.sample.is_empty() {
        check(row)?;
        // A row that is normalised already stays as it is, so a saved model reads back to the last bit.
        if (total - 1.0).abs() <= row.len() as f64 * f64::EPSILON
            && row.iter().all(|&at| columns.weight[at] <= 1.0)
        {
            return Ok(1.0);
        }
    } else {
        let mut row = row.to_vec();
        row.sort_by_key(|&line| columns.sample[line]);
        for sample in row.chunk_by(|&a, &b| columns.sample[a] == columns.sample[b]) {
            check(sample)
                .map_err(|error: crate::Error| error.at(format!("outcome {}", columns.sample[sample[0]])))?;
        }
    }
    Ok(total)
}

fn row_radius(columns: &Columns, row: &[usize]) -> Result<f64> {
    let mut given = row.iter().map(|&line| columns.radius[line]).filter(|radius| !radius.is_nan());
    let first = given.next().unwrap_or(f64::NAN);
    let other = given.find(|&radius| radius != first);
    require!(
        other.is_none(),
        "the radius is both {first} and {}; a row has one radius",
        other.unwrap_or(first)
    );
    Ok(first)
}
