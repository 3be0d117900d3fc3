//! From our model to a checker's. Each node becomes a state, and one that ends the episode gets a loop that pays nothing.

use std::ops::Range;

use super::explicit::{DEADLOCK, Explicit, INITIAL, Reward};
use crate::Result;
use crate::error::require;
use crate::model::{Annotations, Intervals, Layer, Model, ModelFormat, PayoffKind, Signal, Start};

/// Up to this many states, each one's name is kept as a label. A checker spends a bit on each label in each state.
const MOST_NAMED: usize = 1000;

/// The columns of the bounds, if the file is to have intervals.
fn bounds(model: &Model, annotations: &Annotations) -> Option<[usize; 2]> {
    model.interval_columns().filter(|_| annotations.intervals != Intervals::Spent)
}

/// The columns that become rewards.
fn signals(model: &Model) -> impl Iterator<Item = usize> {
    let bounds = model.interval_columns();
    (0..model.columns.len()).filter(move |column| bounds.is_none_or(|bounds| !bounds.contains(column)))
}

/// The first that DRN can hold only as a mean for each choice.
fn beyond_rows(model: &Model) -> Option<&str> {
    signals(model)
        .map(|column| &model.columns[column])
        .find(|own| own.kind != PayoffKind::Row)
        .map(|own| own.name.as_str())
}

pub(in crate::io) fn not_kept(format: ModelFormat, model: &Model, annotations: &Annotations) -> Vec<String> {
    let masses = annotations.start.as_ref().and_then(|start| start.resolve(model).ok()).unwrap_or_default();
    let first_mass = masses.iter().find(|&&mass| mass > 0.0);
    let is_uneven = masses.iter().any(|mass| *mass > 0.0 && Some(mass) != first_mass);
    let layer = &model.layers[0];
    let renamed = model.states.listed().map(|_| {
        let kept = if model.states.len() <= MOST_NAMED { "; each one's name is a label" } else { "" };
        format!("the states are numbered from 0 in the order of their names{kept}")
    });
    let averaged = beyond_rows(model).filter(|_| format == ModelFormat::Drn).map(|name| {
        format!("DRN has no reward for a move, so '{name}' is its mean for each action, which no adversary changes; UMB keeps it")
    });
    let others = [
        (is_uneven, "the file keeps which states are initial, but not their probabilities"),
        (layer.radius.is_some(), "the file has no place for the rows' radii"),
        (layer.draws.is_some(), "the file keeps the probabilities, but not the counts"),
        (
            bounds(model, annotations).is_some() && !model.means_intervals(),
            "the file keeps the intervals, but not the probabilities",
        ),
    ];
    let others = others.into_iter().filter(|(is_lost, _)| *is_lost).map(|(_, what)| what.to_owned());
    renamed.into_iter().chain(averaged).chain(others).collect()
}

pub(super) fn explicit_of(model: &Model, annotations: &Annotations, format: ModelFormat) -> Result<Explicit> {
    require!(
        model.stationary,
        "the model changes with the step, which DRN and UMB cannot say; save it as a table, or save a policy's chain with --chain-out"
    );
    let (bounds, has_branch_rewards) = (bounds(model, annotations), format == ModelFormat::Umb);
    if let Some(name) = beyond_rows(model).filter(|_| bounds.is_some()) {
        require!(
            has_branch_rewards,
            "'{name}' depends on the next state, which DRN cannot say beside intervals; use .umb"
        );
    }
    let (layer, nodes) = (&model.layers[0], model.node_count());
    let start = annotations
        .start
        .as_ref()
        .unwrap_or(&Start::Uniform)
        .resolve(model)
        .map_err(|error| error.at("start"))?;
    let mut writer = Writer {
        explicit: Explicit::sized(nodes as u64, layer.row_count() as u64, layer.entry_count() as u64)?,
        layer,
        bounds,
        signals: signals(model)
            .map(|column| (column, has_branch_rewards && model.columns[column].kind != PayoffKind::Row))
            .collect(),
    };
    writer.explicit.has_intervals = bounds.is_some();
    writer.explicit.rewards.extend(
        signals(model).map(|column| Reward { name: model.columns[column].name.clone(), ..Reward::default() }),
    );
    let names: Vec<String> = model.actions.iter().map(|action| action.to_string()).collect();
    let mut deadlocks = Vec::new();
    for (node, &mass) in start.iter().enumerate() {
        if !model.ends_after(0, node) {
            layer
                .rows(node)
                .try_for_each(|row| writer.add_row(node, row, &names[layer.action[row] as usize]))?;
            continue;
        }
        require!(
            mass == 0.0 || layer.rows(node).is_empty(),
            "{} is the start but ends the episode when it is entered, which DRN and UMB cannot say",
            model.describe_node(node)
        );
        writer.add_loop(node)?;
        deadlocks.push(node as u32);
    }
    let initial = (0..nodes as u32).filter(|&node| start[node as usize] > 0.0).collect();
    writer.explicit.labels = labels(model, annotations, [initial, deadlocks])?;
    Ok(writer.explicit)
}

fn labels(
    model: &Model,
    annotations: &Annotations,
    [initial, deadlocks]: [Vec<u32>; 2],
) -> Result<Vec<(String, Vec<u32>)>> {
    let own_names = model.states.listed().filter(|names| names.len() <= MOST_NAMED).unwrap_or_default();
    let own_names = own_names.iter().map(|name| (name.to_string(), std::slice::from_ref(name)));
    let named = annotations.labels.iter().map(|(name, states)| (name.clone(), &states[..]));
    let mut labels = vec![(INITIAL.to_owned(), initial), (DEADLOCK.to_owned(), deadlocks)];
    for (name, states) in named.chain(own_names.filter(|(name, _)| annotations.label(name).is_none())) {
        let mut nodes =
            states.iter().map(|state| Ok(model.find_state(state)? as u32)).collect::<Result<Vec<_>>>()?;
        nodes.sort_unstable();
        let twins = (model.states.len() as u32..)
            .zip(&model.twin_of)
            .filter(|(_, state)| nodes.binary_search(state).is_ok());
        nodes.extend(Vec::from_iter(twins.map(|(twin, _)| twin)));
        match name.as_str() {
            INITIAL => {}
            DEADLOCK => labels[1].1.extend(nodes),
            _ => labels.push((name, nodes)),
        }
    }
    for (_, nodes) in &mut labels {
        nodes.sort_unstable();
        nodes.dedup();
    }
    Ok(labels)
}

struct Writer<'a> {
    explicit: Explicit,
    layer: &'a Layer,
    bounds: Option<[usize; 2]>,
    /// The column of each reward, and whether it is written for each branch.
    signals: Vec<(usize, bool)>,
}

impl Writer<'_> {
    fn add_loop(&mut self, node: usize) -> Result<()> {
        self.explicit.add_choice(node as u32, "", None)?;
        for (reward, &(_, is_by_branch)) in self.explicit.rewards.iter_mut().zip(&self.signals) {
            if is_by_branch { &mut reward.by_branch } else { &mut reward.by_choice }.push(0.0);
        }
        self.explicit.add_branch(node as u64, [1.0; 2])
    }

    /// Storm takes one branch for each target, so outcomes that share one are merged.
    fn add_row(&mut self, node: usize, row: usize, name: &str) -> Result<()> {
        let layer = self.layer;
        let paid = |column: usize, entry: usize| Signal { column, sign: 1.0 }.listed(layer, row, entry);
        let mean = |column: usize, entries: Range<usize>| {
            let first = paid(column, entries.start);
            let total: f64 = layer.probability[entries.clone()].iter().sum();
            let excess: f64 =
                entries.map(|entry| layer.probability[entry] * (paid(column, entry) - first)).sum();
            if excess == 0.0 { first } else { first + excess / total }
        };
        self.explicit.add_choice(node as u32, name, None)?;
        let mut first = layer.entries(row).start;
        for same in layer.next[layer.entries(row)].chunk_by(|a, b| a == b) {
            let entries = first..first + same.len();
            first = entries.end;
            let of_entry = |entry: usize| {
                self.bounds.map_or([layer.probability[entry]; 2], |sides| sides.map(|side| paid(side, entry)))
            };
            let range =
                [0, 1].map(|side| entries.clone().map(|entry| of_entry(entry)[side]).sum::<f64>().min(1.0));
            if range[1] == 0.0 {
                continue;
            }
            self.explicit.add_branch(same[0].into(), range)?;
            for (reward, &(column, _)) in
                self.explicit.rewards.iter_mut().zip(&self.signals).filter(|(_, own)| own.1)
            {
                require!(
                    self.bounds.is_none()
                        || entries.clone().all(|entry| paid(column, entry) == paid(column, entries.start)),
                    "two intervals of one action lead to one state with different '{}', which a checker cannot tell apart",
                    reward.name
                );
                reward.by_branch.push(mean(column, entries.clone()));
            }
        }
        for (reward, &(column, _)) in
            self.explicit.rewards.iter_mut().zip(&self.signals).filter(|(_, own)| !own.1)
        {
            reward.by_choice.push(mean(column, layer.entries(row)));
        }
        Ok(())
    }
}
