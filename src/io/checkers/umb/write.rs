//! Writes a model as a tar under gzip.

use std::io::{self, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Map, Value, json};

use super::super::explicit::{Explicit, INITIAL, Reward};
use super::{
    ACTIONS, BRANCH_TO_PROBABILITY, BRANCH_TO_TARGET, CHOICE_TO_BRANCHES, FORMAT_VERSION, INDEX, LABELS,
    NAME_ENDS, NAMES, PARTS, REWARDS, STATE_IS_INITIAL, STATE_TO_CHOICES, annotation, bytes_of_bits,
};
use crate::Result;
use crate::io::atomic::write_atomically;

/// Every state must have a choice.
pub(in super::super) fn write(path: &Path, model: &Explicit) -> Result<()> {
    write_atomically(path, |file| {
        let mut tar = tar::Builder::new(GzEncoder::new(file, Compression::fast()));
        add(&mut tar, INDEX, format!("{:#}", index(model)).into_bytes())?;
        add_transitions(&mut tar, model)?;
        for (place, (name, states)) in model.labels.iter().enumerate() {
            let mut bits = vec![0; bytes_of_bits(model.states as u64) as usize];
            states.iter().for_each(|&state| bits[state as usize / 8] |= 1 << (state % 8));
            add(
                &mut tar,
                &if name == INITIAL {
                    STATE_IS_INITIAL.to_owned()
                } else {
                    annotation(LABELS, &id(place), PARTS[0])
                },
                bits,
            )?;
        }
        for (place, reward) in model.rewards.iter().enumerate() {
            for (part, values) in parts(reward) {
                add(
                    &mut tar,
                    &annotation(REWARDS, &id(place), part),
                    numbers(values.iter().map(|&value| [value; 2]), model),
                )?;
            }
        }
        tar.into_inner()?.finish().map(drop)
    })
}

/// An id may hold only small letters and digits, so the name is its alias.
fn id(place: usize) -> String {
    format!("n{place}")
}

fn parts(reward: &Reward) -> impl Iterator<Item = (&'static str, &Vec<f64>)> {
    PARTS
        .into_iter()
        .zip([&reward.by_state, &reward.by_choice, &reward.by_branch])
        .filter(|(_, values)| !values.is_empty())
}

fn add(tar: &mut tar::Builder<impl Write>, name: &str, bytes: Vec<u8>) -> io::Result<()> {
    let mut header = tar::Header::new_ustar();
    header.set_size(bytes.len() as u64);
    header.set_mode(0o644);
    tar.append_data(&mut header, name, &bytes[..])
}

fn words(values: impl Iterator<Item = usize>) -> Vec<u8> {
    values.flat_map(|value| (value as u64).to_le_bytes()).collect()
}

/// In a model with intervals, Storm wants every number to be one.
fn numbers(ranges: impl Iterator<Item = [f64; 2]>, model: &Explicit) -> Vec<u8> {
    ranges
        .flat_map(|range| range.into_iter().take(1 + usize::from(model.has_intervals)))
        .flat_map(f64::to_le_bytes)
        .collect()
}

fn add_transitions(tar: &mut tar::Builder<impl Write>, model: &Explicit) -> io::Result<()> {
    if !model.is_chain() {
        add(
            tar,
            STATE_TO_CHOICES,
            words([0].into_iter().chain(model.choices_by_state().map(|choices| choices.end))),
        )?;
    }
    add(tar, CHOICE_TO_BRANCHES, words(model.first_branch.iter().copied().chain([model.target.len()])))?;
    add(tar, BRANCH_TO_TARGET, words(model.target.iter().map(|&target| target as usize)))?;
    add(tar, BRANCH_TO_PROBABILITY, numbers(model.probability.iter().copied(), model))?;
    add(tar, ACTIONS, model.action.iter().flat_map(|action| action.to_le_bytes()).collect())?;
    let ends = model.names.iter().scan(0, |end, name| {
        *end += name.len();
        Some(*end)
    });
    add(tar, NAME_ENDS, words([0].into_iter().chain(ends)))?;
    add(tar, NAMES, model.names.concat().into_bytes())
}

fn index(model: &Explicit) -> Value {
    let number = if model.has_intervals {
        json!({"type": "double-interval", "size": 128})
    } else {
        json!({"type": "double", "size": 64})
    };
    let labels =
        model.labels.iter().enumerate().filter(|(_, (name, _))| name != INITIAL).map(|(place, (name, _))| {
            (id(place), json!({"alias": name, "applies-to": [PARTS[0]], "type": {"type": "bool", "size": 1}}))
        });
    let rewards = model.rewards.iter().enumerate().map(|(place, reward)| {
        let parts: Vec<&str> = parts(reward).map(|(part, _)| part).collect();
        (id(place), json!({"alias": reward.name, "applies-to": parts, "type": number}))
    });
    let groups = [(LABELS, Map::from_iter(labels)), (REWARDS, Map::from_iter(rewards))];
    let groups = groups
        .into_iter()
        .filter(|(_, group)| !group.is_empty())
        .map(|(name, group)| (name.to_owned(), group.into()));
    let initial = model.labels.iter().find(|(name, _)| name == INITIAL).map_or(0, |(_, states)| states.len());
    json!({
        "format-version": FORMAT_VERSION,
        "format-revision": 0,
        "file-data": {"tool": "rcmdp", "tool-version": env!("CARGO_PKG_VERSION")},
        "transition-system": {
            "time": "discrete",
            "#players": u8::from(!model.is_chain()),
            "#states": model.states,
            "#initial-states": initial,
            "#choices": model.owner.len(),
            "#choice-actions": model.names.len(),
            "#branches": model.target.len(),
            "#branch-actions": 0,
            "#observations": 0,
            "branch-probability-type": number,
        },
        "annotations": Map::from_iter(groups),
    })
}
