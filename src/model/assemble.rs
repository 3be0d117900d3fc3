//! Turns loose columns of transitions into a model.

use std::cmp::Ordering;
use std::mem::take;
use std::sync::Arc;

use rayon::prelude::*;

use super::limits::{self, MAX_INDEX};
use super::payoff::settle_kind;
use super::rounding::checked_sum;
use super::spelling::{slip_of_typing, unify_numbers, wildcard};
use super::{
    Column, Columns, Faults, Layer, Model, ModelOptions, PayoffKind, Payoffs, Weights, caveats, diagnosis,
    forbidden, proportional_law,
};
use crate::Result;
use crate::error::{invalid, require};

/// The bytes that the allocator spends on even the shortest vector.
const SMALL_ALLOCATION: usize = 48;

pub(super) fn assemble(mut columns: Columns, options: &ModelOptions, faults: &mut Faults) -> Result<Model> {
    require!(!columns.state.is_empty(), "the model has no transitions");
    let lowest_step = options.step_column.as_ref().and(columns.step.iter().copied().min()).unwrap_or(0);
    columns.step.iter_mut().for_each(|step| *step -= lowest_step);
    let mut model = label(&mut columns, options)?;
    Arc::make_mut(&mut model.annotations).clock = options.step_column.clone().map(|name| (name, lowest_step));
    let mut lines = live_lines(&mut model, &columns, options)?;
    require!(!lines.is_empty(), "every state is terminal, so there is nothing to decide");
    forbidden::leave_out(&mut model, &mut columns, &mut lines, options, faults)?;
    settle_negative_weights(&mut columns, &mut lines);
    let kinds = wanted_kinds(&model, options)?;
    route_terminated(&mut model, &mut columns, &lines);
    sort(&mut lines, &columns);
    if columns.weights == Weights::Intervals {
        fill_from_intervals(&mut model, &mut columns, &lines, faults)?;
    }

    let slip = slip_of_typing("states", &model.states).or_else(|| slip_of_typing("actions", &model.actions));
    model.notices.extend(slip.clone().into_iter().chain(diagnosis::pooled_steps(&columns)));
    check_room(&model, &columns, lines.len())?;
    let (mut largest_gap, faults_before) = (0.0f64, faults.count);
    model
        .layers
        .reserve_exact(columns.step.iter().max().map_or(1, |&last| last as usize + 1).min(lines.len()));
    for step_lines in lines.chunk_by(|&a, &b| columns.step.get(a) == columns.step.get(b)) {
        let (step, expected) =
            (columns.step.get(step_lines[0]).map_or(0, |&step| step as usize), model.layers.len());
        require!(step == expected, "{}", explain_gap(options, lowest_step, expected));
        let layer = build_layer(&model, &columns, step_lines, &mut largest_gap, faults).map_err(|error| {
            match (error, slip.clone().or_else(|| diagnosis::explain_sums(&columns))) {
                (crate::Error::Input(cause), Some(reason)) => invalid!("{cause}; {reason}"),
                (error, _) => error,
            }
        })?;
        model.layers.push(layer);
    }
    if faults.count > faults_before {
        let reason = diagnosis::explain_sums(&columns);
        model.notices.extend(reason.map(|reason| format!("some rows do not sum to 1; {reason}")));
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

/// Each step has a place for every node, and a few allocations of its own, however few its lines are.
fn check_room(model: &Model, columns: &Columns, lines: usize) -> Result<()> {
    let steps = columns.step.iter().max().map_or(1, |&last| last as usize + 1).min(lines);
    let for_step =
        4 * model.node_count() + size_of::<Layer>() + SMALL_ALLOCATION * (8 + 2 * model.columns.len());
    let for_line = 20 + 8 * model.columns.len();
    limits::fits_in_memory("the model", steps as f64 * for_step as f64 + lines as f64 * for_line as f64)
}

/// A probability just below 0 is the rounding of a complement, and no transition. One with bounds stays, for their sake.
fn settle_negative_weights(columns: &mut Columns, lines: &mut Vec<usize>) {
    if columns.weight.iter().any(|&weight| weight < 0.0) {
        let has_bounds = columns.bounds().is_some();
        lines.retain(|&line| has_bounds || columns.weight[line] >= 0.0 || columns.weight[line].is_nan());
        columns.weight.iter_mut().filter(|weight| **weight < 0.0).for_each(|weight| *weight = 0.0);
    }
}

fn explain_gap(options: &ModelOptions, lowest_step: u32, missing: usize) -> String {
    match &options.step_column {
        Some(name) => {
            format!("{name} {} has no transitions; steps have no gaps", lowest_step as usize + missing)
        }
        None => format!("step {missing} has no transitions; steps count from 0 without gaps"),
    }
}

/// Sorts the labels, renumbers the columns to match, and returns a model that has no layers yet.
fn label(columns: &mut Columns, options: &ModelOptions) -> Result<Model> {
    let unified =
        unify_numbers(&mut columns.state_labels, [&mut columns.state, &mut columns.next], &options.terminal);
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
    let ending = caveats::unread_ending(names).filter(|_| columns.terminated.is_empty());
    let wildcard = wildcard([&states, &actions], [&columns.state, &columns.action, &columns.next]);
    Ok(Model {
        annotations: Default::default(),
        ends_on_entry: vec![false; states.len()],
        states,
        actions,
        twin_of: Vec::new(),
        layers: Vec::new(),
        stationary: columns.step.is_empty(),
        columns: columns.signals.iter().map(|(name, _)| Column::new(name, PayoffKind::Transition)).collect(),
        has_reward: !columns.lacks_reward,
        watched: Vec::new(),
        notices: take(&mut columns.notices)
            .into_iter()
            .chain(ignored)
            .chain(ending)
            .chain(unified.map(|notice| format!("{notice}; --terminal keeps such a state apart")))
            .chain(wildcard)
            .collect(),
        unusable_columns: take(&mut columns.unusable),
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
fn live_lines(model: &mut Model, columns: &Columns, options: &ModelOptions) -> Result<Vec<usize>> {
    let lines = 0..columns.state.len();
    // Gymnasium gives a terminal state rows that stay put, pay nothing and terminate.
    let bounds = columns.bounds();
    let is_payoff = |column: &usize| bounds.is_none_or(|bounds| !bounds.contains(column));
    let idle = |line: usize| {
        columns.terminated.get(line) == Some(&true)
            && columns.next[line] == columns.state[line]
            && (0..columns.signals.len())
                .filter(is_payoff)
                .all(|column| columns.signals[column].1[line] == 0.0)
    };
    let mut live = vec![false; model.states.len()];
    lines.clone().filter(|&line| !idle(line)).for_each(|line| live[columns.state[line] as usize] = true);
    for label in &options.terminal {
        live[model.find_state(label).map_err(|error| error.at("terminal states"))?] = false;
    }
    let mut cut =
        lines.clone().filter(|&line| !options.terminal.is_empty() && !live[columns.state[line] as usize]);
    model.notices.extend(cut.find_map(|line| {
        let mut signals = (0..columns.signals.len()).filter(is_payoff).map(|column| &columns.signals[column]);
        let (name, payoffs) =
            signals.find(|(_, payoffs)| payoffs[line] != 0.0 && payoffs[line].is_finite())?;
        Some(caveats::unpaid(&model.states.at(columns.state[line] as usize), name, payoffs[line]))
    }));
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

/// Most files list their rows in order, and then only each row's own lines need sorting.
fn sort(lines: &mut [usize], columns: &Columns) {
    let row = |&line: &usize| (columns.step.get(line), columns.state[line], columns.action[line]);
    if lines.is_sorted_by_key(row) {
        let by_next = |&a: &usize, &b: &usize| {
            columns.next[a].cmp(&columns.next[b]).then_with(|| compare(columns, a, b))
        };
        lines.par_chunk_by_mut(|a, b| row(a) == row(b)).for_each(|own| own.sort_unstable_by(by_next));
    } else {
        lines.par_sort_unstable_by(|&a, &b| compare(columns, a, b));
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
    // Repeated transitions add up, unless their payoffs tell them apart or each has an interval of its own.
    let has_intervals = columns.bounds().is_some();
    let same_outcome = |&a: &usize, &b: &usize| {
        columns.next[a] == columns.next[b]
            && !has_intervals
            && columns.signals.iter().all(|(_, payoffs)| payoffs[a] == payoffs[b])
    };
    for row in lines.chunk_by(|&a, &b| row_key(a) == row_key(b)) {
        let (state, action) = row_key(row[0]);
        let place = |error: crate::Error| error.at(describe_lines(model, columns, row));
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

/// Names the row that some lines make up.
pub(super) fn describe_lines(model: &Model, columns: &Columns, row: &[usize]) -> String {
    let step = columns.step.get(row[0]).map_or(0, |&step| step as usize);
    let name = model.describe_row(step, columns.state[row[0]] as usize, columns.action[row[0]] as usize);
    let first = row.iter().filter_map(|&line| columns.line.get(line)).min();
    first.map_or(name.clone(), |first| format!("from line {first}, {name}"))
}

/// Gives a model that has only intervals its nominal law. `lines` are sorted.
fn fill_from_intervals(
    model: &mut Model,
    columns: &mut Columns,
    lines: &[usize],
    faults: &mut Faults,
) -> Result<()> {
    let sides = model.need_interval_columns()?;
    let mut weights = take(&mut columns.weight);
    let key = |line: usize| (columns.step.get(line), columns.state[line], columns.action[line]);
    for row in lines.chunk_by(|&a, &b| key(a) == key(b)) {
        let bounds: Vec<[f64; 2]> =
            row.iter().map(|&line| sides.map(|side| columns.signals[side].1[line])).collect();
        let law = proportional_law(&bounds).map_err(|error| error.at(describe_lines(model, columns, row)));
        let law = faults.or(law, Vec::new())?;
        row.iter()
            .enumerate()
            .for_each(|(at, &line)| weights[line] = law.get(at).copied().unwrap_or(f64::NAN));
    }
    columns.weight = weights;
    model.notices.push(
        "only intervals are given, so each row's nominal law lies the same share of the way from every lower \
         bound to its upper; simulations and non-robust policies use that law"
            .to_owned(),
    );
    Ok(())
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
