//! Turns labels into a table that the planners can work on as it is.
//!
//! A label to stop at ends the episode on entry. `ever:LABEL` becomes one more column, in the first of these ways that
//! gives the chance of ever being there:
//!
//! - If the episode ends in those states, or nothing is counted after them, it is an end value of 1.
//! - If they cannot be left, it is paid on the move that enters them.
//! - Otherwise the table gets a second *copy* of every node, for episodes that were there before. A labelled node of
//!   the first copy pays 1, and leads into the second. All outcomes of a row lie in one copy, and the adversary stays
//!   within it: it may move the state, and never the bit.

use std::sync::Arc;

use super::limits::{self, MAX_INDEX};
use super::question::{EVER, Question};
use super::{Column, Layer, Model, Payoffs, UncertaintySet};
use crate::Result;

/// Each one doubles the table.
const MAX_WATCHED: usize = 8;

/// A label whose bit a table and its policies carry. In copy `c`, the bit of watch `i` is bit `i` of `c`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Watch {
    pub name: String,
    /// By state.
    pub has_it: Arc<[bool]>,
}

/// The copy that an episode is in after it has acted in a state.
pub(crate) fn copy_after(watched: &[Watch], copy: usize, state: usize) -> usize {
    watched.iter().enumerate().fold(copy, |copy, (bit, watch)| copy | usize::from(watch.has_it[state]) << bit)
}

#[derive(Clone, Copy, PartialEq)]
enum Payment {
    AtTheEnd,
    OnEntry,
    /// With this bit.
    Once(usize),
}

pub(super) struct Tracked {
    /// The model, with a column for each `ever:` label after its own.
    pub table: Arc<Model>,
    /// For each of those columns, its end value in each node.
    pub end_values: Vec<Vec<f64>>,
    /// By state: whether the question ends the episode there, even at the start.
    pub stops: Vec<bool>,
}

pub(super) struct Tracking<'a> {
    pub model: &'a Arc<Model>,
    pub question: &'a Question,
    /// The labels of the `ever:` signals.
    pub labels: &'a [&'a str],
    /// Whether the problem has any other signal.
    pub counts_columns: bool,
    pub start: &'a [f64],
    pub set: UncertaintySet,
}

impl Tracking<'_> {
    pub fn table(&self) -> Result<Tracked> {
        let Self { model, question, labels, .. } = *self;
        let states_with = |name: &str| question.states_with(model, name);
        let until = question.until.as_deref().map(states_with).transpose()?;
        let mut stops = until.unwrap_or_else(|| vec![false; model.states.len()]);
        let watch = |name: &String| Ok(Watch { name: name.clone(), has_it: states_with(name)?.into() });
        let mut watched: Vec<Watch> = question.remembered.iter().map(watch).collect::<Result<_>>()?;
        if labels.is_empty() && watched.is_empty() && question.until.is_none() {
            return Ok(Tracked { table: model.clone(), end_values: Vec::new(), stops });
        }
        if labels.len() == 1 && !self.counts_columns && !question.is_played {
            stops.iter_mut().zip(states_with(labels[0])?).for_each(|(stops, has_it)| *stops |= has_it);
        }
        let mut chances = Vec::new();
        for &name in labels {
            let has_it: Arc<[bool]> = states_with(name)?.into();
            let payment = self.payment_without_a_bit(&has_it, &stops).unwrap_or_else(|| {
                Payment::Once(watched.iter().position(|watch| watch.name == name).unwrap_or_else(|| {
                    watched.push(Watch { name: name.to_owned(), has_it: has_it.clone() });
                    watched.len() - 1
                }))
            });
            chances.push((has_it, payment));
        }
        let mut table = copied(model, watched, &stops)?;
        let columns = labels.iter().zip(chances);
        let end_values =
            columns.map(|(name, (has_it, payment))| add_chance(&mut table, name, &has_it, payment)).collect();
        Ok(Tracked { table: table.into(), end_values, stops })
    }

    fn payment_without_a_bit(&self, has_it: &[bool], stops: &[bool]) -> Option<Payment> {
        let model = self.model;
        let states = || (0..has_it.len()).filter(|&state| has_it[state]);
        let has_rows = |state: usize| model.layers.iter().any(|layer| !layer.rows(state).is_empty());
        let acts_first = |state: usize| self.start[state] > 0.0;
        let ends = |state: usize| {
            stops[state] || !has_rows(state) || model.ends_on_entry[state] && !acts_first(state)
        };
        if states().all(ends) {
            return Some(Payment::AtTheEnd);
        }
        let stays = |layer: &Layer, state: usize| {
            let entries = layer.rows(state).flat_map(|row| layer.entries(row));
            let mut reached =
                entries.filter(|&at| layer.probability[at] > 0.0 || self.set.reaches_impossible());
            reached.all(|entry| has_it[model.state_of(layer.next[entry] as usize)])
        };
        let is_closed =
            |state: usize| !acts_first(state) && model.layers.iter().all(|layer| stays(layer, state));
        (!self.set.reaches_unlisted() && states().all(is_closed)).then_some(Payment::OnEntry)
    }
}

fn copied(model: &Model, watched: Vec<Watch>, stops: &[bool]) -> Result<Model> {
    limits::at_most("the number of labels that a policy must remember", watched.len(), MAX_WATCHED)?;
    let copies = 1 << watched.len();
    let most_rows = model.layers.iter().map(Layer::row_count).max().unwrap_or(0);
    limits::at_most("the number of states, with their labels' bits", copies * model.node_count(), MAX_INDEX)?;
    limits::at_most(
        "the number of state-action pairs, with their labels' bits",
        copies * most_rows,
        MAX_INDEX,
    )?;
    let bytes = copies * model.transition_count() * (20 + 8 * model.columns.len());
    limits::fits_in_memory("the model with its labels", bytes as f64)?;
    let ends = |node: usize| model.ends_on_entry[node] || stops[model.state_of(node)];
    let layers = model.layers.iter().map(|layer| copied_layer(model, layer, &watched)).collect();
    Ok(Model {
        ends_on_entry: (0..model.node_count()).map(ends).collect::<Vec<_>>().repeat(copies),
        watched,
        ..model.with_layers(layers)
    })
}

fn copied_layer(model: &Model, layer: &Layer, watched: &[Watch]) -> Layer {
    let copies = 1 << watched.len();
    let nodes = model.node_count();
    let mut first_row = vec![0];
    let mut first_entry = vec![0];
    let mut next = Vec::with_capacity(copies * layer.entry_count());
    for (copy, node) in (0..copies).flat_map(|copy| (0..nodes).map(move |node| (copy, node))) {
        let first_node = (nodes * copy_after(watched, copy, model.state_of(node))) as u32;
        for row in layer.rows(node) {
            next.extend(layer.next[layer.entries(row)].iter().map(|next| first_node + next));
            first_entry.push(next.len());
        }
        first_row.push(first_entry.len() as u32 - 1);
    }
    let payoffs = layer.payoffs.iter().map(|payoffs| match payoffs {
        Payoffs::Row(paid) => Payoffs::Row(paid.repeat(copies)),
        Payoffs::NextState(paid) => Payoffs::NextState(paid.repeat(copies).into()),
        Payoffs::Transition(paid) => Payoffs::Transition(paid.repeat(copies)),
    });
    Layer {
        first_row,
        action: layer.action.repeat(copies),
        first_entry,
        next,
        probability: layer.probability.repeat(copies),
        radius: layer.radius.as_ref().map(|radii| radii.repeat(copies)),
        draws: None,
        payoffs: payoffs.collect(),
    }
}

/// Adds the column of one label, and returns its end values.
fn add_chance(table: &mut Model, name: &str, has_it: &[bool], payment: Payment) -> Vec<f64> {
    let is_new = |node: usize| match payment {
        Payment::Once(bit) => table.copy_of(node) >> bit & 1 == 0,
        Payment::AtTheEnd | Payment::OnEntry => true,
    };
    let marked: Vec<bool> =
        (0..table.node_count()).map(|node| has_it[table.state_of(node)] && is_new(node)).collect();
    for layer in &mut table.layers {
        let rows = (0..marked.len()).flat_map(|node| layer.rows(node).map(move |row| (node, row)));
        let payoffs = match payment {
            Payment::AtTheEnd => Payoffs::Row(vec![0.0; layer.row_count()]),
            Payment::Once(_) => Payoffs::Row(rows.map(|(node, _)| marked[node].into()).collect()),
            Payment::OnEntry => {
                let moves = rows
                    .flat_map(|(node, row)| layer.next[layer.entries(row)].iter().map(move |&to| (node, to)));
                Payoffs::Transition(
                    moves.map(|(from, to)| (!marked[from] && marked[to as usize]).into()).collect(),
                )
            }
        };
        layer.payoffs.push(payoffs);
    }
    let kind = table.layers[0].payoffs[table.columns.len()].kind();
    table.columns.push(Column::new(&format!("{EVER}{name}"), kind));
    marked.iter().map(|&marked| (marked && payment != Payment::OnEntry).into()).collect()
}
