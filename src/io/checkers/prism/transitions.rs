//! The section of transitions: a line of counts, and then `s t p [action]` for a chain or `s k t p [action]` for an MDP.

use super::super::explicit::{Explicit, INITIAL};
use super::super::lines::{first_word, index, number, range};
use super::super::{OBSERVATIONS, unsupported};
use super::Reader;
use crate::Result;
use crate::error::{invalid, require};
use crate::model::checked_sum;

const MAY_BE_RATES: &str = "if these are the rates of a CTMC, rcmdp cannot solve continuous time";

#[derive(Default)]
pub(super) struct Transitions {
    /// What a comment has said.
    is_chain: Option<bool>,
    /// The counts of choices and of transitions, once they are read. A chain has none of the first.
    declared: Option<(Option<u64>, u64)>,
    /// The last line's state and choice.
    last: Option<(u32, u64)>,
    /// Lines that give the start, which the counts may include.
    starts: u64,
}

impl Transitions {
    pub fn of_kind(is_chain: Option<bool>) -> Self {
        Self { is_chain, ..Self::default() }
    }

    pub fn read(&mut self, reader: &mut Reader, line: &str, number: usize) -> Result<()> {
        match line.strip_prefix('-') {
            _ if self.declared.is_none() => self.read_counts(reader, line),
            Some(rest) => self.read_start(reader, rest),
            None => self.read_transition(reader, line, number),
        }
    }

    fn read_counts(&mut self, reader: &mut Reader, line: &str) -> Result<()> {
        require!(reader.model.states == 0, "there is a second section of transitions");
        require!(
            !["mdp", "dtmc", "ctmc", "ma"].contains(&line.to_lowercase().as_str()),
            "this is Storm's own dialect of .tra, not PRISM's; have Storm export the model as .drn or .umb"
        );
        let counts: Vec<u64> = line.split_whitespace().take(5).map(index).collect::<Result<_>>()?;
        let (states, choices, transitions) = match counts[..] {
            [states, transitions] => (states, None, transitions),
            [states, choices, transitions] => (states, Some(choices), transitions),
            [_, _, _, _] => return Err(unsupported(OBSERVATIONS)),
            _ => {
                return Err(invalid!(
                    "the first line must count the states, the choices of an MDP, and the transitions"
                ));
            }
        };
        reader.is_chain = choices.is_none();
        require!(
            self.is_chain.is_none_or(|said| said == reader.is_chain),
            "these counts do not fit the type above"
        );
        reader.model = Explicit::sized(states, choices.unwrap_or(0), transitions)?;
        self.declared = Some((choices, transitions));
        Ok(())
    }

    /// From what follows the first dash of `- - s p`.
    fn read_start(&mut self, reader: &mut Reader, rest: &str) -> Result<()> {
        require!(
            self.last.is_none() && self.starts < reader.model.states as u64,
            "the start must come before the transitions"
        );
        let mut words = rest.trim_start_matches(['-', ' ', '\t']).split_whitespace();
        let state = reader.model.state(index(words.next().unwrap_or_default())?)?;
        let initial = reader.label_id(INITIAL);
        reader.model.labels[initial].1.push(state);
        self.starts += 1;
        Ok(())
    }

    fn read_transition(&mut self, reader: &mut Reader, line: &str, line_number: usize) -> Result<()> {
        let (model, mut rest) = (&mut reader.model, line);
        let mut next_index = || {
            let word;
            (word, rest) = first_word(rest)?;
            require!(
                !word.contains(':'),
                "this is PRISM's variant with a line for each row; export plain transitions"
            );
            index(word)
        };
        let state = model.state(next_index()?)?;
        let choice = if reader.is_chain { 0 } else { next_index()? };
        let target = next_index()?;
        let (probability, name) = first_word(rest)?;
        if self.last != Some((state, choice)) {
            let expected = self.last.filter(|last| last.0 == state).map_or(0, |last| last.1 + 1);
            require!(
                choice == expected && self.last.is_none_or(|last| last.0 <= state),
                "state {state}, choice {choice} is out of order; states must ascend, and their choices count from 0"
            );
            self.check_rates(model)?;
            // The transitions of a chain may each have a name, but there is nothing to choose.
            model.add_choice(state, if reader.is_chain { "" } else { name }, Some(line_number))?;
            self.last = Some((state, choice));
        }
        let declared = self.declared.map_or(0, |(_, transitions)| transitions);
        require!((model.target.len() as u64) < declared, "the first line counts only {declared} transitions");
        let may_be_rate = reader.is_chain && self.is_chain.is_none();
        require!(
            !may_be_rate || !number(probability).is_ok_and(|own| own > 1.001),
            "{probability} is no probability; {MAY_BE_RATES}"
        );
        let (probability, is_interval) = range(probability)?;
        model.has_intervals |= is_interval;
        model.add_branch(target, probability)
    }

    /// With no comment, a CTMC looks like a chain until a row does not sum to 1.
    fn check_rates(&self, model: &Explicit) -> Result<()> {
        let may_be_rates =
            self.is_chain.is_none() && matches!(self.declared, Some((None, _))) && !model.has_intervals;
        let Some(choice) = model.owner.len().checked_sub(1).filter(|_| may_be_rates) else { return Ok(()) };
        let sum = checked_sum(
            model.probability[model.branches(choice)].iter().map(|[probability, _]| *probability),
        );
        sum.map(drop).map_err(|error| invalid!("state {}: {error}; {MAY_BE_RATES}", model.owner[choice]))
    }

    pub fn finish(self, model: &Explicit) -> Result<()> {
        let Some((choices, transitions)) = self.declared else { return Ok(()) };
        let found = [model.owner.len(), model.target.len()].map(|count| count as u64);
        require!(
            [found[1], found[1] + self.starts].contains(&transitions),
            "the first line counts {transitions} transitions, but there are {}; the file may be cut short",
            found[1]
        );
        require!(
            choices.is_none_or(|choices| [found[0], found[0] + self.starts.min(1)].contains(&choices)),
            "the first line counts {} choices, but there are {}",
            choices.unwrap_or(0),
            found[0]
        );
        self.check_rates(model)
    }
}
