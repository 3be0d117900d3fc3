//! From a checker's model to ours, by way of the same columns as any other source.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::explicit::{DEADLOCK, Explicit, INITIAL, Reward};
use crate::Result;
use crate::error::invalid;
use crate::io::header::{ACTION, Header, NEXT_STATE, REWARD, STATE};
use crate::io::model_table::{self, Positions};
use crate::io::source::{Cell, Intake, Source};
use crate::model::{
    Annotations, BOUND_NAMES, Faults, Interner, Intervals, Label, Model, ModelOptions, PayoffKind, Start,
    Weights, caveats, column_key,
};

/// The rewards follow these.
const FIXED: [&str; 5] = [STATE[0], ACTION[0], NEXT_STATE[0], BOUND_NAMES[0], BOUND_NAMES[1]];

/// A line for each branch of the choices that are kept.
struct Branches<'a> {
    model: &'a Explicit,
    kept: Vec<usize>,
    header: Header,
    name: String,
}

pub(super) fn model_of(
    mut explicit: Explicit,
    path: &Path,
    options: &ModelOptions,
    faults: &mut Faults,
) -> Result<Model> {
    name_rewards(&mut explicit.rewards);
    for (_, states) in &mut explicit.labels {
        states.sort_unstable();
        states.dedup();
    }
    let kept = real_choices(&explicit).map_err(|error| error.at(path.display()))?;
    let rewards = &explicit.rewards;
    let names = FIXED.into_iter().chain(rewards.iter().map(|reward| reward.name.as_str()));
    let header = Header::new(names.map(String::from).collect());
    let at = Positions {
        state: 0,
        action: 1,
        weights: if explicit.has_intervals { Weights::Intervals } else { Weights::Probabilities },
        moves: Some([2, 3]),
        signals: (FIXED.len()..header.names.len())
            .chain([3, 4].into_iter().filter(|_| explicit.has_intervals))
            .collect(),
        has_reward: rewards.first().is_some_and(|first| column_key(&first.name) == REWARD[0]),
        ..Positions::default()
    };
    let mut source = Branches { model: &explicit, kept, header, name: path.display().to_string() };
    let mut columns = model_table::read_at(&mut source, &at, faults)?;
    (0..explicit.states).for_each(|state| _ = columns.state_labels.id(state.into()));
    columns.notices.extend(unpaid(&explicit));
    let (options, annotations) = (in_own_terms(options, &explicit), annotations(&explicit));
    if let Some(Start::Distribution(states)) = &annotations.start {
        columns
            .notices
            .push(format!("{} states are initial, so the default start is uniform over them", states.len()));
    }
    drop(explicit);
    let model = columns.build_noting(&options, faults).map_err(|error| error.at(path.display()))?;
    Ok(Model { annotations: Arc::new(annotations), ..model })
}

/// One that is called `reward`, or that is alone and has no name, becomes the default objective.
fn name_rewards(rewards: &mut [Reward]) {
    let is_alone = rewards.len() == 1;
    for (index, reward) in rewards.iter_mut().enumerate().filter(|(_, reward)| reward.name.is_empty()) {
        reward.name = if is_alone { REWARD[0].to_owned() } else { format!("{}{}", REWARD[0], index + 1) };
    }
    rewards.sort_by_key(|reward| column_key(&reward.name) != REWARD[0]);
}

fn states_with<'a>(model: &'a Explicit, label: &str) -> Option<&'a [u32]> {
    model.labels.iter().find(|(name, _)| name == label).map(|(_, states)| &states[..])
}

impl Reward {
    fn of(&self, model: &Explicit, choice: usize, branch: usize) -> f64 {
        let parts = [
            self.by_state.get(model.owner[choice] as usize),
            self.by_choice.get(choice),
            self.by_branch.get(branch),
        ];
        parts.into_iter().flatten().fold(0.0, |sum, part| sum + part)
    }
}

/// Leaves out the loops that a checker gave to deadlocks, which then end the episode as they did before.
fn real_choices(model: &Explicit) -> Result<Vec<usize>> {
    if let Some(choice) = (0..model.owner.len()).find(|&choice| model.branches(choice).is_empty()) {
        let line = model.line.get(choice).map_or(String::new(), |line| format!("line {line}: "));
        return Err(invalid!("{line}state {} has an action with no transitions", model.owner[choice]));
    }
    let deadlocks = states_with(model, DEADLOCK).unwrap_or_default();
    let is_added = |choice: usize| {
        let (state, branches) = (model.owner[choice], model.branches(choice));
        deadlocks.binary_search(&state).is_ok()
            && model.target[branches.clone()] == [state]
            && model.probability[branches.start][1] == 1.0
            && model.rewards.iter().all(|reward| reward.of(model, choice, branches.start) == 0.0)
    };
    Ok(model
        .choices_by_state()
        .filter(|choices| choices.len() > 1 || !is_added(choices.start))
        .flatten()
        .collect())
}

/// For a state that has a reward but no choice.
fn unpaid(model: &Explicit) -> Option<String> {
    let mut has_choice = vec![false; model.states];
    model.owner.iter().for_each(|&state| has_choice[state as usize] = true);
    model.rewards.iter().find_map(|Reward { name, by_state, .. }| {
        let state = (0..by_state.len()).find(|&state| by_state[state] != 0.0 && !has_choice[state])?;
        Some(caveats::unpaid(&state.into(), name, by_state[state]))
    })
}

/// With labels as their states, and with the kind that the file gives each reward.
fn in_own_terms(given: &ModelOptions, model: &Explicit) -> ModelOptions {
    let states =
        |name: &Label| match states_with(model, &name.to_string()).filter(|_| name.as_integer().is_none()) {
            Some(states) => states.iter().map(|&state| state.into()).collect(),
            None => vec![name.clone()],
        };
    let mut options =
        ModelOptions { terminal: given.terminal.iter().flat_map(states).collect(), ..given.clone() };
    let is_stated = |name: &str| given.kinds.iter().any(|(own, _)| column_key(own) == column_key(name));
    let by_row =
        model.rewards.iter().filter(|reward| reward.by_branch.is_empty() && !is_stated(&reward.name));
    options.kinds.extend(by_row.map(|reward| (reward.name.clone(), PayoffKind::Row)));
    options
}

fn annotations(model: &Explicit) -> Annotations {
    let start = match states_with(model, INITIAL).unwrap_or_default() {
        [] => None,
        &[state] => Some(Start::state(state)),
        states => Some(Start::Distribution(
            states.iter().map(|&state| (state.into(), 1.0 / states.len() as f64)).collect(),
        )),
    };
    let labels = model
        .labels
        .iter()
        .map(|(name, states)| (name.clone(), states.iter().map(|&state| state.into()).collect()));
    Annotations {
        clock: None,
        start,
        labels: labels.collect(),
        intervals: if model.has_intervals { Intervals::Meant } else { Intervals::Offered },
    }
}

/// A choice keeps its name where that tells it from the others of its state. Otherwise it is `NAME#K`, with its place
/// `K` among them, or just `K` if it has no name.
fn action_names(model: &Explicit) -> (Vec<String>, Vec<u32>) {
    let trimmed: Vec<&str> = model.names.iter().map(|name| name.trim()).collect();
    // Names that are one label, such as `1` and `1.0`, have one id.
    let mut labels = Interner::default();
    let plain: Vec<u32> = trimmed.iter().map(|&name| labels.id(name.into())).collect();
    let (mut names, mut ids) = (Vec::new(), FxHashMap::default());
    let (mut of_choice, mut own) = (Vec::with_capacity(model.owner.len()), Vec::new());
    for choices in model.choices_by_state() {
        let name = |choice: usize| trimmed[model.action[choice] as usize];
        own.clear();
        own.extend(choices.clone().map(|choice| plain[model.action[choice] as usize]));
        own.sort_unstable();
        let has_unnamed = choices.clone().any(|choice| name(choice).is_empty());
        for (place, choice) in choices.enumerate() {
            let label = plain[model.action[choice] as usize];
            let is_repeated = own.get(own.partition_point(|other| *other < label) + 1) == Some(&label);
            let needs_place = name(choice).is_empty()
                || is_repeated
                || has_unnamed && labels.seen()[label as usize].as_integer().is_some();
            of_choice.push(*ids.entry((model.action[choice], needs_place.then_some(place))).or_insert_with(
                || {
                    names.push(match name(choice) {
                        "" => place.to_string(),
                        name if needs_place => format!("{name}#{place}"),
                        name => name.to_owned(),
                    });
                    names.len() as u32 - 1
                },
            ));
        }
    }
    (names, of_choice)
}

impl Source for Branches<'_> {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn header(&self) -> &Header {
        &self.header
    }

    fn estimated_lines(&mut self, _: usize) -> Result<f64> {
        Ok(self.model.target.len() as f64)
    }

    fn fill(&mut self, intake: &mut Intake, faults: &mut Faults) -> Result<()> {
        let (model, (names, action)) = (self.model, action_names(self.model));
        let lines = || {
            self.kept.iter().flat_map(|&choice| model.branches(choice).map(move |branch| (choice, branch)))
        };
        intake.lines.extend(lines().filter_map(|(choice, _)| model.line.get(choice)));
        intake.by_column(|intake, slot| {
            let column = intake.slots[slot].column;
            intake.slots[slot].reserve(model.target.len());
            lines().try_for_each(|(choice, branch)| {
                let cell = match column {
                    0 => Cell::Integer(model.owner[choice].into()),
                    1 => Cell::Text(&names[action[choice] as usize]),
                    2 => Cell::Integer(model.target[branch].into()),
                    3 | 4 => Cell::Number(model.probability[branch][column - 3]),
                    _ => Cell::Number(model.rewards[column - FIXED.len()].of(model, choice, branch)),
                };
                intake.take(slot, cell, faults, &|_| format!("{}: state {}", self.name, model.owner[choice]))
            })
        })
    }
}
