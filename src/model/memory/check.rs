//! Checks a policy with memory that comes from a file, so that running it cannot fail.

use super::{Memory, MemoryPolicy, MemoryTable, Move, Place};
use crate::Result;
use crate::error::require;
use crate::model::rounding::{check_probability, checked_sum};
use crate::model::{Interner, Label, Labels};

fn sorted_labels(what: &str, given: &[Label]) -> Result<Labels> {
    require!(given.is_sorted_by(|a, b| a < b), "the {what} must be distinct and in order");
    let mut interner = Interner::default();
    given.iter().for_each(|label| _ = interner.id(label.clone()));
    Ok(interner.finish().0)
}

impl MemoryPolicy {
    pub(crate) fn checked(states: &[Label], actions: &[Label], table: MemoryTable) -> Result<Self> {
        let (states, actions) = (sorted_labels("states", states)?, sorted_labels("actions", actions)?);
        let count = states.len();
        require!(!table.steps.is_empty(), "the policy has no steps");
        require!(table.start.len() == count, "'start' has {} slacks for {count} states", table.start.len());
        for (index, list) in table.lists.iter().enumerate() {
            let known = list.iter().all(|&state| (state as usize) < count);
            require!(known && list.is_sorted_by(|a, b| a < b), "list {index} must hold states, in order");
        }
        let policy = Self { states: states.into(), actions: actions.into(), table: table.into() };
        for (step, places) in policy.table.steps.iter().enumerate() {
            require!(places.len() == count, "step {step} has {} places for {count} states", places.len());
            for (state, place) in places.iter().enumerate() {
                let locate = || format!("step {step}, state '{}'", policy.states.at(state));
                policy.check_place(place).map_err(|error| error.at(locate()))?;
            }
        }
        Ok(policy)
    }

    fn check_place(&self, place: &Place) -> Result<()> {
        let rising = |a: &Memory, b: &Memory| a.slack <= b.slack && (b.slack - a.slack).is_finite();
        require!(place.memories.is_sorted_by(rising), "the slacks of the memories must rise");
        for Memory { moves, .. } in &place.memories {
            moves.iter().try_for_each(|taken| self.check_move(taken))?;
            checked_sum(moves.iter().map(|taken| taken.probability))?;
        }
        Ok(())
    }

    fn check_move(&self, Move { action, probability, list, next, .. }: &Move) -> Result<()> {
        check_probability(*probability)?;
        require!((*action as usize) < self.actions.len(), "there is no action number {action}");
        let length = self.table.lists.get(*list as usize).map(Vec::len);
        require!(length == Some(next.len()), "there is no list {list} of {} states", next.len());
        Ok(())
    }
}
