//! Writes what Storm's own parser takes.

use std::io::{self, Write};
use std::path::Path;

use super::super::explicit::Explicit;
use super::NO_NAME;
use crate::Result;
use crate::io::atomic::write_atomically;

/// Every state must have a choice, and all rewards must be those of choices.
pub(in super::super) fn write(path: &Path, model: &Explicit) -> Result<()> {
    write_atomically(path, |file| {
        write_header(file, model)?;
        let mut labels: Vec<_> =
            model.labels.iter().map(|(name, states)| (label(name), states.iter().peekable())).collect();
        for (state, choices) in model.choices_by_state().enumerate() {
            write!(file, "state {state}")?;
            for (name, states) in &mut labels {
                states.next_if(|&&own| own as usize == state).map(|_| write!(file, " {name}")).transpose()?;
            }
            writeln!(file)?;
            choices.into_iter().try_for_each(|choice| write_choice(file, model, choice))?;
        }
        Ok(())
    })
}

/// Spaces separate names, and nothing escapes them.
fn word(name: &str) -> String {
    name.replace(|letter: char| letter.is_whitespace() || "[]\"".contains(letter), "_").replace("//", "/_")
}

fn label(name: &str) -> String {
    let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    if is_plain { name.to_owned() } else { format!("\"{}\"", name.replace(['"', '\n', '\r'], "_")) }
}

fn write_header(file: &mut impl Write, model: &Explicit) -> io::Result<()> {
    let names: String = model.rewards.iter().map(|reward| word(&reward.name) + " ").collect();
    writeln!(file, "// Written by rcmdp, format version 1")?;
    writeln!(file, "@type: {}", if model.is_chain() { "DTMC" } else { "MDP" })?;
    writeln!(file, "@value_type: {}", if model.has_intervals { "double-interval" } else { "double" })?;
    writeln!(file, "@parameters\n\n@reward_models\n{names}")?;
    writeln!(file, "@nr_states\n{}\n@nr_choices\n{}\n@model", model.states, model.owner.len())
}

fn write_choice(file: &mut impl Write, model: &Explicit, choice: usize) -> io::Result<()> {
    let name = &model.names[model.action[choice] as usize];
    write!(file, "\taction {}", if name.is_empty() { NO_NAME.to_owned() } else { word(name) })?;
    for (index, reward) in model.rewards.iter().enumerate() {
        write!(file, "{}{:?}", if index == 0 { " [" } else { ", " }, reward.by_choice[choice])?;
    }
    writeln!(file, "{}", if model.rewards.is_empty() { "" } else { "]" })?;
    model.branches(choice).try_for_each(|branch| match (model.target[branch], model.probability[branch]) {
        (target, [lower, upper]) if model.has_intervals => {
            writeln!(file, "\t\t{target} : [{lower:?}, {upper:?}]")
        }
        (target, [probability, _]) => writeln!(file, "\t\t{target} : {probability:?}"),
    })
}
