//! How each column of a problem is counted over time: its discount, and what it pays where an episode ends.

use std::sync::Arc;

use super::{Problem, Signal};
use crate::Result;
use crate::error::{invalid, require};

/// With no horizon, slacks are kept as of the step before, so the discount must leave them apart.
const LEAST_MEMORY_DISCOUNT: f64 = 1e-6;

/// One column of a problem's table.
#[derive(Clone, Debug)]
pub(crate) struct Account {
    pub discount: f64,
    /// By node, in the column's own sign.
    pub end_values: Option<Arc<[f64]>>,
    /// Whether it is the column of an `ever:` label.
    pub is_chance: bool,
}

impl Problem {
    pub(crate) fn accounts(&self) -> &[Account] {
        &self.accounts
    }

    pub(crate) fn account(&self, signal: Signal) -> &Account {
        &self.accounts[signal.column]
    }

    /// What a signal pays for ending in a node, as of that moment.
    #[inline]
    pub(crate) fn end_value(&self, signal: Signal, node: usize) -> f64 {
        self.account(signal).end_values.as_ref().map_or(0.0, |values| signal.sign * values[node])
    }

    /// What follows a move into a node, as of the step of that move, if `later` is the value of going on from there.
    #[inline]
    pub(crate) fn after_move(&self, signal: Signal, step: usize, node: usize, later: f64) -> f64 {
        let following = if self.continues(step, node) { later } else { self.end_value(signal, node) };
        self.account(signal).discount * following
    }

    /// A signal's discount over some steps, as a share of what [`Self::discount`] gives. Back ends apply that one
    /// discount to all signals, and make up the difference in the weights of each step's payoffs.
    pub(crate) fn fade(&self, signal: Signal, steps: usize) -> f64 {
        let own = self.account(signal).discount;
        if own == self.discount() { 1.0 } else { (own / self.discount()).powf(steps as f64) }
    }

    pub(crate) fn has_one_discount(&self) -> bool {
        self.signals().iter().all(|&signal| self.account(signal).discount == self.discount())
    }

    pub(crate) fn has_end_values(&self) -> bool {
        self.signals().iter().any(|&signal| self.account(signal).end_values.is_some())
    }

    /// Whether an episode that starts in a node takes a step.
    pub(crate) fn acts_at_start(&self, node: usize) -> bool {
        self.start_mass()[node] > 0.0 && !self.layer(0).rows(node).is_empty()
    }

    /// Whether an episode that is in a node at a step goes on from there.
    pub(crate) fn acts(&self, step: usize, node: usize) -> bool {
        step.checked_sub(1).map_or_else(|| self.acts_at_start(node), |before| self.continues(before, node))
    }

    /// The nodes in which an episode may start and be over at once, with their probabilities.
    pub(crate) fn empty_episodes(&self) -> impl Iterator<Item = (usize, f64)> {
        let masses = self.whole_start().iter().copied().enumerate();
        masses.filter(|&(node, mass)| mass > 0.0 && !self.acts_at_start(node))
    }

    /// What those episodes add to a weighted sum of the signals.
    pub(crate) fn settled_at_start(&self, weights: &[f64]) -> f64 {
        let signals = self.signals().iter().zip(weights);
        let paying = signals.filter(|&(&signal, _)| self.account(signal).end_values.is_some());
        let total = |signal: Signal| {
            self.empty_episodes().map(move |(node, mass)| mass * self.end_value(signal, node))
        };
        paying.map(|(&signal, weight)| weight * total(signal).sum::<f64>()).sum()
    }

    /// Refuses a problem that a policy with memory does not serve.
    pub(crate) fn require_memory_support(&self, job: &str) -> Result<()> {
        self.require_plain_signals(job)?;
        require!(
            !self.is_endless() || (LEAST_MEMORY_DISCOUNT..1.0).contains(&self.discount()),
            "{job} needs a horizon, or a discount that is below 1 and at least {LEAST_MEMORY_DISCOUNT}"
        );
        require!(!self.set().is_shared, "{job} does not go with the coupling 'state'");
        Ok(())
    }

    /// Refuses a question that `job` cannot answer, because it takes plain totals over a horizon.
    pub(crate) fn require_plain_totals(&self, job: &str) -> Result<()> {
        require!(!self.is_endless(), "{job} does not go with a problem with no horizon");
        self.require_plain_signals(job)
    }

    fn require_plain_signals(&self, job: &str) -> Result<()> {
        let beyond = [
            ("a signal of the form ever:LABEL", self.accounts.iter().any(|account| account.is_chance)),
            ("a label to stop at", self.until().is_some()),
            ("end values", self.has_end_values()),
            ("a discount for each signal", !self.has_one_discount()),
        ];
        let found = beyond.into_iter().find(|(_, is_asked)| *is_asked);
        found.map_or(Ok(()), |(what, _)| Err(invalid!("{job} does not go with {what}")))
    }
}
