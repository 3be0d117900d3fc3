//! A section of rewards: a line of counts, and then `s r`, or a transition with its reward in place of its probability.

use super::super::explicit::{Explicit, Reward, exact_reward};
use super::super::lines::{first_word, index, range};
use super::Reader;
use crate::Result;
use crate::error::{invalid, require};
use crate::model::limits;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    States,
    Transitions,
}

pub(super) struct Rewards {
    part: Part,
    name: String,
    /// From the line of counts on: the place among the model's rewards, and the lines that are still to come.
    begun: Option<(usize, u64)>,
    /// For each state or branch; NaN where no line has given one.
    values: Vec<f64>,
    /// The branch after the last that was given one, which is usually the next to be.
    likely_branch: usize,
}

impl Rewards {
    pub fn new(part: Part, name: Option<String>) -> Self {
        Self { part, name: name.unwrap_or_default(), begun: None, values: Vec::new(), likely_branch: 0 }
    }

    pub fn name_unless_begun(&mut self, name: &str) {
        if self.begun.is_none() {
            name.clone_into(&mut self.name);
        }
    }

    /// `number` is that in the file's name.
    pub fn read(&mut self, reader: &mut Reader, line: &str, number: &str) -> Result<()> {
        let Some((_, left)) = &mut self.begun else { return self.read_counts(reader, line, number) };
        *left = left
            .checked_sub(1)
            .ok_or_else(|| invalid!("there are more rewards than the first line counts"))?;
        let (model, mut rest) = (&reader.model, line);
        let mut next_index = || {
            let word;
            (word, rest) = first_word(rest)?;
            index(word)
        };
        let state = model.state(next_index()?)?;
        let place = match self.part {
            Part::States => state as usize,
            Part::Transitions => {
                let choice = if reader.is_chain { 0 } else { next_index()? };
                self.find_branch(model, state, choice, next_index()?)?
            }
        };
        require!(self.values[place].is_nan(), "this reward was given before");
        self.values[place] = exact_reward(range(first_word(rest)?.0)?.0)?;
        Ok(())
    }

    fn find_branch(&mut self, model: &Explicit, state: u32, choice: u64, target: u64) -> Result<usize> {
        let own = usize::try_from(choice).ok().and_then(|choice| model.choices(state).nth(choice));
        let branches = model.branches(own.ok_or_else(|| invalid!("state {state} has no choice {choice}"))?);
        let candidates = || {
            Some(self.likely_branch).filter(|own| branches.contains(own)).into_iter().chain(branches.clone())
        };
        let leads_there = |branch: &usize| u64::from(model.target[*branch]) == target;
        let branch = candidates()
            .filter(leads_there)
            .find(|&branch| self.values[branch].is_nan())
            .or_else(|| candidates().find(leads_there));
        let branch =
            branch.ok_or_else(|| invalid!("state {state}, choice {choice} has no transition to {target}"))?;
        self.likely_branch = branch + 1;
        Ok(branch)
    }

    fn read_counts(&mut self, reader: &mut Reader, line: &str, number: &str) -> Result<()> {
        let counts: Vec<u64> = line.split_whitespace().take(4).map(index).collect::<Result<_>>()?;
        let model = &reader.model;
        let wanted = if self.part == Part::States || reader.is_chain { 2 } else { 3 };
        require!(
            counts.len() == wanted,
            "the first line must have {wanted} counts, to go with the transitions"
        );
        require!(
            counts[0] == model.states as u64,
            "these rewards are for {} states, but the transitions for {}",
            counts[0],
            model.states
        );
        let size = if self.part == Part::States { model.states } else { model.target.len() };
        limits::fits_in_memory("the rewards", 8.0 * size as f64)?;
        self.values = vec![f64::NAN; size];
        self.begun = Some((self.place_in(reader, number)?, counts[wanted - 1]));
        Ok(())
    }

    /// Sections belong together if they have one name, or if either has none and their files have one number.
    fn place_in(&self, reader: &mut Reader, number: &str) -> Result<usize> {
        let rewards = &mut reader.model.rewards;
        let lacks_part = |reward: &Reward| match self.part {
            Part::States => {
                reward.by_state.is_empty() && reward.by_choice.is_empty() && reward.by_branch.is_empty()
            }
            Part::Transitions => reward.by_choice.is_empty() && reward.by_branch.is_empty(),
        };
        if let Some(place) =
            rewards.iter().position(|reward| !self.name.is_empty() && reward.name == self.name)
        {
            let is_new = if self.part == Part::States {
                rewards[place].by_state.is_empty()
            } else {
                lacks_part(&rewards[place])
            };
            require!(is_new, "the reward '{}' is given twice", self.name);
            return Ok(place);
        }
        let joins = |last: &Reward| (last.name.is_empty() || self.name.is_empty()) && lacks_part(last);
        if !(rewards.last().is_some_and(joins)
            && reader.reward_numbers.last().is_some_and(|own| own == number))
        {
            rewards.push(Reward::default());
            reader.reward_numbers.push(number.to_owned());
        }
        let place = rewards.len() - 1;
        rewards[place].name.push_str(&self.name);
        Ok(place)
    }

    pub fn finish(self, reader: &mut Reader) -> Result<()> {
        let Some((place, left)) = self.begun else { return Ok(()) };
        require!(
            left == 0,
            "{left} of the rewards that the first line counts are missing; the file may be cut short"
        );
        let values: Vec<f64> =
            self.values.into_iter().map(|value| if value.is_nan() { 0.0 } else { value }).collect();
        let model = &mut reader.model;
        match self.part {
            Part::States => model.rewards[place].by_state = values,
            Part::Transitions if reader.is_chain => model.rewards[place].by_branch = values,
            Part::Transitions => model.rewards[place].by_choice = by_choice(model, &values)?,
        }
        Ok(())
    }
}

/// An MDP's file repeats the reward of a choice on each of its branches.
fn by_choice(model: &Explicit, by_branch: &[f64]) -> Result<Vec<f64>> {
    let of_choice = |choice: usize| {
        let (values, state) = (&by_branch[model.branches(choice)], model.owner[choice]);
        let other = values.iter().find(|&&value| value != values[0]);
        other.map_or(Ok(values[0]), |other| {
            Err(invalid!(
                "state {state}, choice {} has the rewards {} and {other}; in an MDP, PRISM gives a choice one reward, \
                 and repeats it for each successor",
                choice - model.choices(state).start,
                values[0]
            ))
        })
    };
    (0..model.owner.len()).map(of_choice).collect()
}
