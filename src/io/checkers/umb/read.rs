//! Reads the index, checks every size against it, and only then unpacks the arrays.

use std::io::{self, Read};
use std::path::Path;

use rustc_hash::FxHashMap;

use super::super::explicit::{Explicit, INITIAL, Reward, exact_reward};
use super::super::lines::unpacked;
use super::index::{Annotation, Index, System, word};
use super::{
    ACTIONS, BRANCH_TO_PROBABILITY, BRANCH_TO_TARGET, CHOICE_TO_BRANCHES, INDEX, LABELS, NAME_ENDS, NAMES,
    PARTS, REWARDS, STATE_IS_INITIAL, STATE_TO_CHOICES, annotation, bytes_of_bits,
};
use crate::error::{invalid, require};
use crate::model::limits;
use crate::{Error, Result};

const MOST_INDEX_BYTES: usize = 1 << 24;
const MOST_MEMBERS: usize = 1 << 20;
/// A tar is padded to whole records, and a checksum of its compression follows those.
const MOST_PADDING: u64 = 1 << 20;

fn damaged(cause: io::Error) -> Error {
    invalid!("it is damaged, or not UMB ({cause})")
}

/// Visits each member with its name and size, for as long as `visit` returns true.
fn for_each_member(
    path: &Path,
    mut visit: impl FnMut(&str, u64, &mut dyn Read) -> Result<bool>,
) -> Result<()> {
    let mut tar = tar::Archive::new(unpacked(path).map_err(|cause| Error::io(path, cause))?);
    let mut unpacked_bytes = 0.0;
    for (count, member) in tar.entries().map_err(damaged)?.enumerate() {
        let mut member = member.map_err(damaged)?;
        let name = String::from_utf8_lossy(&member.path_bytes()).trim_start_matches(['.', '/']).to_owned();
        unpacked_bytes += member.size() as f64;
        limits::at_most("the number of its members", count, MOST_MEMBERS)?;
        limits::fits_in_memory("unpacking it", unpacked_bytes)?;
        if !visit(&name, member.size(), &mut member)? {
            return Ok(());
        }
    }
    io::copy(&mut tar.into_inner().take(MOST_PADDING), &mut io::sink()).map(drop).map_err(damaged)
}

fn content(member: &mut dyn Read, size: u64) -> Result<Vec<u8>> {
    let mut bytes = vec![0; size as usize];
    member.read_exact(&mut bytes).map_err(damaged)?;
    Ok(bytes)
}

fn read_index(path: &Path) -> Result<Index> {
    let mut text = None;
    for_each_member(path, |name, size, member| {
        if name == INDEX {
            limits::at_most("the size of its index", size as usize, MOST_INDEX_BYTES)?;
            text = Some(content(member, size)?);
        }
        Ok(text.is_none())
    })?;
    Index::parse(&text.ok_or_else(|| invalid!("it has no index.json, so it is not UMB"))?)
}

/// The members that the index calls for, each with its size if that is known.
fn expected(index: &Index) -> Result<FxHashMap<String, Option<u64>>> {
    let System { states, choices, branches, actions, .. } = index.system;
    let fixed = [
        (STATE_TO_CHOICES, 8 * (states + 1)),
        (STATE_IS_INITIAL, bytes_of_bits(states)),
        (CHOICE_TO_BRANCHES, 8 * (choices + 1)),
        (BRANCH_TO_TARGET, 8 * branches),
        (BRANCH_TO_PROBABILITY, branches.saturating_mul(index.probability()?.bytes as u64)),
        (ACTIONS, 4 * choices),
        (NAME_ENDS, 8 * (u64::from(actions) + 1)),
    ];
    let mut sizes: FxHashMap<_, _> =
        fixed.into_iter().map(|(name, size)| (name.to_owned(), Some(size))).collect();
    sizes.insert(NAMES.to_owned(), None);
    for Annotation { id, .. } in index.annotations(LABELS)? {
        sizes.insert(annotation(LABELS, &id, PARTS[0]), Some(bytes_of_bits(states)));
    }
    for Annotation { id, parts, values, .. } in index.annotations(REWARDS)? {
        for part in parts {
            let place = PARTS
                .iter()
                .position(|own| *own == part)
                .ok_or_else(|| invalid!("the reward '{id}' applies to '{part}'"))?;
            let size = [states, choices, branches][place].saturating_mul(values.encoding()?.bytes as u64);
            sizes.insert(annotation(REWARDS, &id, &part), Some(size));
        }
    }
    limits::fits_in_memory(
        "unpacking it",
        2.0 * sizes.values().flatten().map(|&size| size as f64).sum::<f64>(),
    )?;
    Ok(sizes)
}

pub(in super::super) fn read(path: &Path) -> Result<Explicit> {
    let read = || {
        let index = read_index(path)?;
        let model = Explicit::sized(index.system.states, index.system.choices, index.system.branches)?;
        let (sizes, mut members) = (expected(&index)?, Members::default());
        for_each_member(path, |name, size, member| {
            if let Some(&wanted) = sizes.get(name) {
                require!(
                    wanted.is_none_or(|own| own == size),
                    "{name} has {size} bytes, but the index calls for {}",
                    wanted.unwrap_or(0)
                );
                require!(
                    members.0.insert(name.to_owned(), content(member, size)?).is_none(),
                    "{name} is there twice"
                );
            }
            Ok(true)
        })?;
        members.into_model(&index, model)
    };
    read().map_err(|error: Error| error.at(path.display()))
}

#[derive(Default)]
struct Members(FxHashMap<String, Vec<u8>>);

impl Members {
    /// Empty if it is absent.
    fn take(&mut self, name: &str) -> Vec<u8> {
        self.0.remove(name).unwrap_or_default()
    }

    /// Where each of `count` runs begins, and where the last ends. Without the member, each has one of the `total`.
    fn offsets(&mut self, name: &str, count: u64, total: u64) -> Result<Vec<usize>> {
        let offsets: Vec<u64> = self
            .0
            .remove(name)
            .map_or_else(|| (0..=count).collect(), |bytes| bytes.chunks(8).map(word).collect());
        require!(
            offsets[0] == 0 && offsets.is_sorted() && offsets[count as usize] == total,
            "{name} must rise from 0 to {total}"
        );
        Ok(offsets.into_iter().map(|offset| offset as usize).collect())
    }

    fn states_in(&mut self, name: &str, states: usize) -> Vec<u32> {
        let bits = self.take(name);
        (0..states.min(8 * bits.len()))
            .filter(|state| bits[state / 8] >> (state % 8) & 1 == 1)
            .map(|state| state as u32)
            .collect()
    }

    /// For each action, or none if they have no names.
    fn names(&mut self, actions: u32) -> Result<Vec<String>> {
        if !self.0.contains_key(NAME_ENDS) {
            return Ok(Vec::new());
        }
        let text = self.take(NAMES);
        let ends = self.offsets(NAME_ENDS, actions.into(), text.len() as u64)?;
        let name = |ends: &[usize]| {
            String::from_utf8(text[ends[0]..ends[1]].to_vec()).map_err(|_| invalid!("{NAMES} is not UTF-8"))
        };
        ends.windows(2).map(name).collect()
    }

    fn into_model(mut self, index: &Index, mut model: Explicit) -> Result<Explicit> {
        let System { states, choices, branches, actions: action_count, .. } = index.system;
        let first_choice = self.offsets(STATE_TO_CHOICES, states, choices)?;
        let first_branch = self.offsets(CHOICE_TO_BRANCHES, choices, branches)?;
        let (encoding, names, actions) =
            (index.probability()?, self.names(action_count)?, self.take(ACTIONS));
        let [targets, probabilities] = [BRANCH_TO_TARGET, BRANCH_TO_PROBABILITY].map(|name| self.take(name));
        require!(
            branches == 0 || !targets.is_empty() && !probabilities.is_empty(),
            "it lacks {BRANCH_TO_TARGET} or {BRANCH_TO_PROBABILITY}"
        );
        for (state, own) in first_choice.windows(2).enumerate() {
            for choice in own[0]..own[1] {
                let action = actions.get(4 * choice..4 * choice + 4).map_or(0, word) as usize;
                require!(action < (action_count as usize).max(1), "{ACTIONS}: there is no action {action}");
                let number =
                    if names.is_empty() && !actions.is_empty() { action.to_string() } else { String::new() };
                model.add_choice(state as u32, names.get(action).unwrap_or(&number), None)?;
                for branch in first_branch[choice]..first_branch[choice + 1] {
                    let probability =
                        encoding.decode(&probabilities[branch * encoding.bytes..][..encoding.bytes]);
                    let added = model.add_branch(word(&targets[8 * branch..][..8]), probability);
                    added.map_err(|error| error.at(format_args!("state {state}, branch {branch}")))?;
                }
            }
        }
        model.has_intervals = encoding.is_interval;
        self.annotate(index, model)
    }

    fn annotate(mut self, index: &Index, mut model: Explicit) -> Result<Explicit> {
        model.labels.push((INITIAL.to_owned(), self.states_in(STATE_IS_INITIAL, model.states)));
        for label in index.annotations(LABELS)?.into_iter().filter(|label| label.name() != INITIAL) {
            model
                .labels
                .push((label.name(), self.states_in(&annotation(LABELS, &label.id, PARTS[0]), model.states)));
        }
        for reward in index.annotations(REWARDS)? {
            let encoding = reward.values.encoding()?;
            let [by_state, by_choice, by_branch] = PARTS.map(|part| {
                let bytes = self.take(&annotation(REWARDS, &reward.id, part));
                let values = bytes.chunks(encoding.bytes).map(|own| exact_reward(encoding.decode(own)));
                values
                    .collect::<Result<Vec<f64>>>()
                    .map_err(|error| error.at(format_args!("'{}'", reward.name())))
            });
            model.rewards.push(Reward {
                name: reward.name(),
                by_state: by_state?,
                by_choice: by_choice?,
                by_branch: by_branch?,
            });
        }
        Ok(model)
    }
}
