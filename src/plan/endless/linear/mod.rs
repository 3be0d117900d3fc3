//! The linear equations of a Markov chain, which is what remains once the policy and the worst laws are fixed.
//!
//! Node `i` has the equation `leak_i x_i + Σ_j share_ij (x_i - x_j) = payoff_i`. A share is a discounted probability of
//! moving to another node, and the leak is the rest: discount, and moves that end the episode. In this form a node's
//! own loop drops out, and nothing is ever subtracted from 1, so a chance of 1e-12 keeps all its digits.

mod components;
mod elimination;
mod krylov;
mod system;

pub(super) use components::Components;
pub(super) use system::{Effort, ROUNDING, System};

use std::ops::Range;

/// Separate sums keep several loads in flight.
const SUMS: usize = 4;

#[derive(Clone, Debug, Default)]
pub(super) struct Chain {
    /// For each node, where its moves are. One that has been replaced may have left a gap.
    places: Vec<Range<usize>>,
    next: Vec<u32>,
    share: Vec<f64>,
    pub leak: Vec<f64>,
    pub payoff: Vec<f64>,
}

impl Chain {
    /// Empties it for building again, with room for so many moves. Fresh memory costs as much as filling it.
    pub fn restarted(mut self, moves: usize) -> Self {
        self.places.clear();
        self.leak.clear();
        self.payoff.clear();
        self.next.clear();
        self.share.clear();
        self.next.reserve_exact(moves);
        self.share.reserve_exact(moves);
        self
    }

    /// The nodes that are finished, which is also the number of the one being built.
    pub fn len(&self) -> usize {
        self.leak.len()
    }

    pub fn move_count(&self) -> usize {
        self.places.iter().map(Range::len).sum()
    }

    #[inline]
    pub fn add_move(&mut self, next: usize, share: f64) {
        if next != self.len() && share > 0.0 {
            self.next.push(next as u32);
            self.share.push(share);
        }
    }

    /// [`Self::add_move`] for each, without the branch that drained outcomes would mispredict.
    #[inline]
    pub fn add_moves(&mut self, moves: impl ExactSizeIterator<Item = (usize, f64)>) {
        let (own, mut end) = (self.len(), self.next.len());
        self.next.resize(end + moves.len(), 0);
        self.share.resize(end + moves.len(), 0.0);
        let (nodes, shares) = (&mut self.next[..], &mut self.share[..]);
        for (next, share) in moves {
            (nodes[end], shares[end]) = (next as u32, share);
            end += usize::from((next != own) & (share > 0.0));
        }
        self.next.truncate(end);
        self.share.truncate(end);
    }

    pub fn finish_node(&mut self, leak: f64, payoff: f64) {
        self.places.push(self.places.last().map_or(0, |before| before.end)..self.next.len());
        self.leak.push(leak);
        self.payoff.push(payoff);
    }

    /// Gives the nodes up to `end` the equation `x = 0`.
    pub fn skip_to(&mut self, end: usize) {
        (self.len()..end).for_each(|_| self.finish_node(1.0, 0.0));
    }

    #[inline]
    pub fn moves(&self, node: usize) -> impl ExactSizeIterator<Item = (usize, f64)> + Clone + '_ {
        let own = self.places[node].clone();
        self.next[own.clone()].iter().map(|&next| next as usize).zip(self.share[own].iter().copied())
    }

    /// The sum over a node's moves of the share times each of some numbers that follow from the next node's value.
    #[inline]
    fn sum_over_moves<const N: usize>(
        &self,
        node: usize,
        values: &[f64],
        terms: impl Fn(f64) -> [f64; N],
    ) -> [f64; N] {
        let (next, last_next) = self.next[self.places[node].clone()].as_chunks::<SUMS>();
        let (share, last_share) = self.share[self.places[node].clone()].as_chunks::<SUMS>();
        let add = |sum: [f64; N], next: u32, share: f64| {
            let terms = terms(values[next as usize]);
            std::array::from_fn(|at| sum[at] + share * terms[at])
        };
        let sums = next.iter().zip(share).fold([[0.0; N]; SUMS], |sums, (next, share)| {
            std::array::from_fn(|at| add(sums[at], next[at], share[at]))
        });
        let total = std::array::from_fn(|at| sums.iter().map(|sum| sum[at]).sum());
        last_next.iter().zip(last_share).fold(total, |sum, (&next, &share)| add(sum, next, share))
    }

    /// By how much one step raises a node's value, and the sum of the sizes of the terms behind that.
    #[inline]
    pub fn advantage(&self, node: usize, values: &[f64]) -> (f64, f64) {
        self.shortfall(node, self.leak[node], self.payoff[node], values)
    }

    /// The same with another leak and payoff.
    #[inline]
    fn shortfall(&self, node: usize, leak: f64, payoff: f64, values: &[f64]) -> (f64, f64) {
        let own = values[node];
        let [sum, size] = self.sum_over_moves(node, values, |next| [next - own, next.abs() + own.abs()]);
        (payoff - leak * own + sum, payoff.abs() + leak * own.abs() + size)
    }

    /// Takes the equations of some nodes from another chain.
    pub fn replace(&mut self, other: &Self, is_replaced: &[bool]) {
        for node in (0..self.len()).filter(|&node| is_replaced[node]) {
            let (from, to) = (other.places[node].clone(), &mut self.places[node]);
            if from.len() > to.len() {
                to.start = self.next.len();
                self.next.resize(to.start + from.len(), 0);
                self.share.resize(to.start + from.len(), 0.0);
            }
            to.end = to.start + from.len();
            self.next[to.clone()].copy_from_slice(&other.next[from.clone()]);
            self.share[to.clone()].copy_from_slice(&other.share[from]);
            (self.leak[node], self.payoff[node]) = (other.leak[node], other.payoff[node]);
        }
        if self.next.len() > 2 * self.move_count() + self.len() {
            let mut packed = Self::default().restarted(self.move_count());
            for node in 0..self.len() {
                self.moves(node).for_each(|(next, share)| packed.add_move(next, share));
                packed.finish_node(self.leak[node], self.payoff[node]);
            }
            *self = packed;
        }
    }
}
