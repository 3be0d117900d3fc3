//! A model as the checkers see it: numbered states, each with *choices*, each of those with *branches*.

use rustc_hash::FxHashMap;

use crate::Result;
use crate::error::require;
use crate::model::limits::{self, MAX_INDEX};
use crate::model::{Columns, check_probability};

/// The label of the states where episodes begin.
pub(super) const INITIAL: &str = "init";
/// The label of states that have no choice of their own, and were given a loop.
pub(super) const DEADLOCK: &str = "deadlock";
/// What a model takes for a state that has no transitions at all.
const BYTES_FOR_STATE: f64 = 96.0;

/// The lowest and the highest that a number may be.
pub(super) type Range = [f64; 2];

/// One step earns the sum of its three parts. A part that is empty is 0.
#[derive(Default)]
pub(super) struct Reward {
    pub name: String,
    pub by_state: Vec<f64>,
    pub by_choice: Vec<f64>,
    pub by_branch: Vec<f64>,
}

#[derive(Default)]
pub(super) struct Explicit {
    pub states: usize,
    /// For each choice, its state, its first branch, its place among the `names`, and its line if the file is text.
    /// The states ascend.
    pub owner: Vec<u32>,
    pub first_branch: Vec<usize>,
    pub action: Vec<u32>,
    pub line: Vec<u32>,
    /// Empty for a choice that has none.
    pub names: Vec<String>,
    name_ids: FxHashMap<String, u32>,
    /// For each branch. Both ends are the same unless the model `has_intervals`.
    pub target: Vec<u32>,
    pub probability: Vec<Range>,
    pub has_intervals: bool,
    pub rewards: Vec<Reward>,
    /// Each with its states. The start is among them.
    pub labels: Vec<(String, Vec<u32>)>,
}

impl Explicit {
    /// Refuses sizes past the limits, before anything is allocated for them.
    pub fn sized(states: u64, choices: u64, branches: u64) -> Result<Self> {
        let size = |count: u64| count.try_into().unwrap_or(usize::MAX);
        require!(states > 0, "the model has no states");
        limits::at_most("the number of states", size(states), MAX_INDEX)?;
        limits::at_most("the number of choices", size(choices), MAX_INDEX)?;
        limits::fits_in_memory("the model", BYTES_FOR_STATE * states as f64)?;
        Columns::check_room(branches.max(choices) as f64, 2)?;
        Ok(Self { states: size(states), names: vec![String::new()], ..Self::default() })
    }

    pub fn state(&self, number: u64) -> Result<u32> {
        require!(
            number < self.states as u64,
            "there is no state {number}; the model has {}, from 0",
            self.states
        );
        Ok(number as u32)
    }

    pub fn branches(&self, choice: usize) -> std::ops::Range<usize> {
        self.first_branch[choice]..self.first_branch.get(choice + 1).copied().unwrap_or(self.target.len())
    }

    pub fn choices(&self, state: u32) -> std::ops::Range<usize> {
        self.owner.partition_point(|&owner| owner < state)
            ..self.owner.partition_point(|&owner| owner <= state)
    }

    /// The choices of each state that has any.
    pub fn choices_by_state(&self) -> impl Iterator<Item = std::ops::Range<usize>> + '_ {
        self.owner.chunk_by(|a, b| a == b).scan(0, |end, own| {
            *end += own.len();
            Some(*end - own.len()..*end)
        })
    }

    pub fn is_chain(&self) -> bool {
        self.choices_by_state().all(|choices| choices.len() == 1)
    }

    /// The first is that of no name.
    fn name_id(&mut self, name: &str) -> u32 {
        if name.is_empty() {
            return 0;
        }
        self.name_ids.get(name).copied().unwrap_or_else(|| {
            self.name_ids.insert(name.to_owned(), self.names.len() as u32);
            self.names.push(name.to_owned());
            self.names.len() as u32 - 1
        })
    }

    pub fn add_choice(&mut self, state: u32, name: &str, line: Option<usize>) -> Result<()> {
        self.check_growth(self.owner.len())?;
        let action = self.name_id(name);
        self.owner.push(state);
        self.first_branch.push(self.target.len());
        self.action.push(action);
        self.line.extend(line.map(|line| line.try_into().unwrap_or(u32::MAX)));
        Ok(())
    }

    /// To the last choice.
    pub fn add_branch(&mut self, target: u64, probability: Range) -> Result<()> {
        self.check_growth(self.target.len())?;
        let target = self.state(target)?;
        self.probability.push([check_probability(probability[0])?, check_probability(probability[1])?]);
        self.target.push(target);
        Ok(())
    }

    /// Not every format declares its sizes, and a compressed file's own size says nothing.
    fn check_growth(&self, count: usize) -> Result<()> {
        if count.is_power_of_two() {
            Columns::check_room(count as f64, self.rewards.len() + 2)
        } else {
            Ok(())
        }
    }
}

/// A reward may be written as an interval, so long as that holds one number.
pub(super) fn exact_reward([lower, upper]: Range) -> Result<f64> {
    limits::check_payoff("the reward", lower)?;
    require!(
        lower == upper,
        "the reward is from {lower} to {upper}, but rcmdp takes intervals only on probabilities"
    );
    Ok(lower)
}
