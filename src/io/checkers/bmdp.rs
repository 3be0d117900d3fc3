//! The text of bmdp-tool: the numbers of states, actions and terminal states, those states, and then transitions.

use std::path::Path;

use super::explicit::{Explicit, Range};
use super::lines::{for_each_line, index, number};
use crate::Result;
use crate::error::require;
use crate::model::{Columns, check_probability};

const TERMINAL: &str = "terminal";

/// The state, the action and the next state, their bounds, and the line.
type Transition = ([u64; 3], Range, usize);

#[derive(Default)]
struct Words {
    counts: Vec<u64>,
    model: Explicit,
    terminal: Vec<u32>,
    transitions: Vec<Transition>,
    /// The one that is being read, and how many of its five words have been.
    open: (Transition, usize),
}

impl Words {
    fn add(&mut self, word: &str, line: usize) -> Result<()> {
        let &[states, actions, terminal] = &self.counts[..] else {
            self.counts.push(index(word)?);
            self.model = Explicit::sized(self.counts[0], 0, 0)?;
            return Ok(());
        };
        require!(terminal <= states, "there are {terminal} terminal states among {states}");
        if (self.terminal.len() as u64) < terminal {
            self.terminal.push(self.model.state(index(word)?)?);
            return Ok(());
        }
        let ((ids, bounds, _), read) = &mut self.open;
        match *read {
            1 => {
                ids[1] = index(word)?;
                require!(ids[1] < actions, "there is no action {word}; the model has {actions}, from 0");
            }
            0 | 2 => ids[*read] = self.model.state(index(word)?)?.into(),
            _ => bounds[*read - 3] = check_probability(number(word)?)?,
        }
        *read = (*read + 1) % 5;
        if *read == 0 {
            if self.transitions.len().is_power_of_two() {
                Columns::check_room(2.0 * self.transitions.len() as f64, 2)?;
            }
            self.transitions.push((*ids, *bounds, line));
        }
        Ok(())
    }

    fn finish(self) -> Result<Explicit> {
        let Self { counts, mut model, mut terminal, mut transitions, open } = self;
        require!(
            counts.len() == 3 && terminal.len() as u64 == counts[2],
            "the file ends before its transitions begin"
        );
        require!(open.1 == 0, "the file ends in the middle of a transition");
        terminal.sort_unstable();
        transitions.retain(|([state, ..], ..)| terminal.binary_search(&(*state as u32)).is_err());
        transitions.sort_by_key(|(ids, ..)| *ids);
        for row in transitions.chunk_by(|a, b| a.0[..2] == b.0[..2]) {
            let ([state, action, _], _, line) = row[0];
            model.add_choice(state as u32, &action.to_string(), Some(line))?;
            for same in row.chunk_by(|a, b| a.0 == b.0) {
                let (ids, bounds, line) = same[0];
                let other = same.iter().find(|other| other.1 != bounds).map_or(line, |other| other.2);
                require!(
                    same.iter().all(|other| other.1 == bounds),
                    "lines {line} and {other} give one transition two intervals; keep one"
                );
                model.add_branch(ids[2], bounds)?;
            }
        }
        model.has_intervals = true;
        model.labels.push((TERMINAL.to_owned(), terminal));
        Ok(model)
    }
}

pub(super) fn read(path: &Path) -> Result<Explicit> {
    let mut words = Words::default();
    for_each_line(path, |line, number| {
        let is_content = !line.trim_start().starts_with('#');
        line.split_whitespace()
            .filter(|_| is_content)
            .try_for_each(|word| words.add(word, number))
            .map(|()| is_content)
    })?;
    words.finish().map_err(|error| error.at(path.display()))
}
