//! PRISM's explicit files. Each is a run of *sections*: transitions, states, labels or rewards. A comment may begin one,
//! and otherwise the end of the file's name says which it holds.

mod files;
mod rewards;
mod transitions;

pub(in crate::io) use files::companions;

use std::path::Path;

use rewards::{Part, Rewards};
use transitions::Transitions;

use super::explicit::{Explicit, INITIAL};
use super::lines::{first_word, for_each_line, index, quoted};
use super::{OBSERVATIONS, is_chain, unsupported};
use crate::Result;
use crate::error::{invalid, require};

enum Section {
    Transitions(Transitions),
    /// The values of the variables, which a state's number stands for.
    States,
    /// From its first line on: for each number that a label has there, its place in the model.
    Labels(Option<Vec<(u64, usize)>>),
    Rewards(Rewards),
}

struct Reader {
    /// It has no states until its transitions begin.
    model: Explicit,
    /// Whether the lines of its transitions have no number for the choice.
    is_chain: bool,
    /// For each reward, the number in its files' names.
    reward_numbers: Vec<String>,
}

pub(super) fn read(path: &Path) -> Result<Explicit> {
    let mut reader = Reader { model: Explicit::default(), is_chain: false, reward_numbers: Vec::new() };
    reader.read_file(path, Section::Transitions(Transitions::default()), "")?;
    require!(reader.model.states > 0, "{}: the file is empty", path.display());
    for companion in companions(path) {
        let (kind, number) = files::kind_of(path, &companion).unwrap_or_default();
        let section = match kind {
            "lab" => Section::Labels(None),
            "srew" => Section::Rewards(Rewards::new(Part::States, None)),
            _ => Section::Rewards(Rewards::new(Part::Transitions, None)),
        };
        reader.read_file(&companion, section, &number)?;
    }
    let labels = &mut reader.model.labels;
    if !labels.iter().any(|(name, states)| name == INITIAL && !states.is_empty()) {
        labels.retain(|(name, _)| name != INITIAL);
        labels.push((INITIAL.to_owned(), vec![0]));
    }
    Ok(reader.model)
}

impl Reader {
    fn read_file(&mut self, path: &Path, mut section: Section, reward_number: &str) -> Result<()> {
        let mut reward_name = None;
        for_each_line(path, |line, number| {
            let Some(comment) = line.trim().strip_prefix('#') else {
                return self.read_line(&mut section, line.trim(), number, reward_number);
            };
            if let Some(next) = heading(comment.trim(), &mut reward_name)? {
                self.finish(std::mem::replace(&mut section, next))?;
            } else if let (Section::Rewards(rewards), Some(name)) = (&mut section, &reward_name) {
                rewards.name_unless_begun(name);
            }
            Ok(false)
        })?;
        self.finish(section).map_err(|error| error.at(path.display()))
    }

    fn read_line(
        &mut self,
        section: &mut Section,
        line: &str,
        number: usize,
        reward_number: &str,
    ) -> Result<bool> {
        let has_states = self.model.states > 0;
        match section {
            Section::Transitions(transitions) => transitions.read(self, line, number)?,
            Section::States => {
                return Ok(line.split_once(':').is_some_and(|(state, _)| index(state).is_ok()));
            }
            _ if !has_states => return Err(invalid!("the transitions must come first")),
            Section::Labels(Some(known)) => self.label_state(known, line)?,
            Section::Labels(known) => *known = Some(self.name_labels(line)?),
            Section::Rewards(rewards) => rewards.read(self, line, reward_number)?,
        }
        Ok(true)
    }

    fn finish(&mut self, section: Section) -> Result<()> {
        match section {
            Section::Transitions(transitions) => transitions.finish(&self.model),
            Section::Rewards(rewards) => rewards.finish(self),
            Section::States | Section::Labels(_) => Ok(()),
        }
    }

    fn label_id(&mut self, name: &str) -> usize {
        let labels = &mut self.model.labels;
        labels.iter().position(|(own, _)| own == name).unwrap_or_else(|| {
            labels.push((name.to_owned(), Vec::new()));
            labels.len() - 1
        })
    }

    /// From `0="init" 1="goal"`.
    fn name_labels(&mut self, mut line: &str) -> Result<Vec<(u64, usize)>> {
        let mut known = Vec::new();
        while !line.is_empty() {
            let (number, rest) =
                line.split_once('=').ok_or_else(|| invalid!("{} is not like 0=\"init\"", quoted(line)))?;
            let name;
            (name, line) = first_word(rest)?;
            known.push((index(number)?, self.label_id(name.trim_matches('"'))));
        }
        known.sort_unstable();
        require!(known.windows(2).all(|pair| pair[0].0 != pair[1].0), "two labels have the same number");
        Ok(known)
    }

    /// From `7: 0 2`.
    fn label_state(&mut self, known: &[(u64, usize)], line: &str) -> Result<()> {
        let (state, numbers) =
            line.split_once(':').ok_or_else(|| invalid!("{} is not like '7: 0 2'", quoted(line)))?;
        let state = self.model.state(index(state)?)?;
        for number in numbers.split_whitespace() {
            let place = known.binary_search_by_key(&index(number)?, |(own, _)| *own);
            let states = &mut self.model.labels
                [known[place.map_err(|_| invalid!("the first line names no label {number}"))?].1]
                .1;
            require!(states.len() <= 2 * self.model.states, "a label is given to more states than there are");
            states.push(state);
        }
        Ok(())
    }
}

/// The section that a comment begins, if it does. One that names a reward is kept for that reward's sections.
fn heading(comment: &str, reward_name: &mut Option<String>) -> Result<Option<Section>> {
    let kind = comment.strip_prefix("Transitions (").and_then(|rest| rest.strip_suffix(')'));
    if let Some(name) = comment.strip_prefix("Reward structure") {
        *reward_name = Some(name.trim_start_matches([':', ' ']).trim_matches('"').to_owned());
    }
    Ok(Some(match comment {
        _ if kind.is_some() => Section::Transitions(Transitions::of_kind(kind.map(is_chain).transpose()?)),
        "Transitions" => Section::Transitions(Transitions::default()),
        "States" => Section::States,
        "Labels" => Section::Labels(None),
        "State rewards" => Section::Rewards(Rewards::new(Part::States, reward_name.clone())),
        "Transition rewards" => Section::Rewards(Rewards::new(Part::Transitions, reward_name.clone())),
        "Observations" => return Err(unsupported(OBSERVATIONS)),
        _ => return Ok(None),
    }))
}
