//! Draws a policy's choices, with memory or without.

use crate::Random;
use crate::model::{Fitted, MemoryPolicy, Move, Policy, Problem};

/// A reference to a policy of either kind.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum AnyPolicy<'a> {
    /// It depends on the step and the state alone.
    Markov(&'a Policy),
    /// It has a finite memory.
    Memory(&'a MemoryPolicy),
}

impl<'a> From<&'a Policy> for AnyPolicy<'a> {
    fn from(policy: &'a Policy) -> Self {
        Self::Markov(policy)
    }
}

impl<'a> From<&'a MemoryPolicy> for AnyPolicy<'a> {
    fn from(policy: &'a MemoryPolicy) -> Self {
        Self::Memory(policy)
    }
}

/// A policy that fits a problem.
pub(super) trait Player: Sync {
    /// What one step leaves for the next.
    type Carried: Copy;

    /// The row to take in a node where the episode goes on.
    fn choose(
        &self,
        problem: &Problem,
        place: (usize, usize),
        carried: Option<Self::Carried>,
        random: &mut Random,
    ) -> (usize, Self::Carried);
}

impl Player for Policy {
    type Carried = ();

    fn choose(
        &self,
        problem: &Problem,
        (step, node): (usize, usize),
        _: Option<()>,
        random: &mut Random,
    ) -> (usize, ()) {
        let (layer, rule) = (problem.layer(step), self.rule(step));
        (draw(layer.rows(node), |row| rule.probability(layer, node, row), random), ())
    }
}

impl<'a> Player for Fitted<'a> {
    type Carried = &'a Move;

    fn choose(
        &self,
        _: &Problem,
        (step, node): (usize, usize),
        before: Option<&'a Move>,
        random: &mut Random,
    ) -> (usize, &'a Move) {
        let memories = before
            .map_or_else(|| self.first_memories(node), |taken| self.next_memories(step - 1, taken, node));
        let (memories, place) =
            memories.zip(self.place(step, node)).expect("it fits, so it acts wherever it must");
        let moves = &place.memories[memories[draw(0..2, |side| memories[side].1, random)].0].moves;
        let taken = &moves[draw(0..moves.len(), |index| moves[index].probability, random)];
        (self.row(step, node, taken), taken)
    }
}

/// One of `options`, whose probabilities sum to 1. Rounding never picks one at probability 0.
pub(super) fn draw(
    options: std::ops::Range<usize>,
    probability: impl Fn(usize) -> f64,
    random: &mut Random,
) -> usize {
    let (mut left, mut chosen) = (random.uniform(), options.start);
    for option in options.filter(|&option| probability(option) > 0.0) {
        (left, chosen) = (left - probability(option), option);
        if left < 0.0 {
            break;
        }
    }
    chosen
}
