//! Eliminates a chain's nodes one after another, dropping the smallest moves once a node has too many.
//!
//! This is an incomplete LU factorisation in the form of Grassmann, Taksar and Heyman: a pivot is the sum of all that
//! leaves its node, and never a difference. It is exact on a queue, a line or a chain with no loops, however slowly
//! those mix, and a preconditioner elsewhere. A general sparse LU has no such limit on its fill, which a random chain
//! would make dense.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Chain, Components};

/// The share of dropped mass that counts as a leak. The rest stays in its node, which keeps the chain about as slow.
const DROPPED_AS_LEAK: f64 = 0.05;
/// A node that this many times the usual number of moves enter, such as a restart, is eliminated last.
const HUB: usize = 16;
/// A node eliminates at most this many times its allowance of earlier ones; past one allowance, only weighty ones.
const MOST_ELIMINATIONS: usize = 8;
const WEIGHTY: f64 = 0.05;
/// Smaller numbers would soon be subnormal, which is slow.
const NEGLIGIBLE: f64 = 1e-150;
/// As a share of what leaves a node at first. A way out that is rarer still would overflow the solution.
const LEAST_PIVOT: f64 = 1e-40;

/// Entries by place in the order of elimination.
#[derive(Default)]
struct Triangle {
    ends: Vec<usize>,
    entries: Vec<(u32, f64)>,
}

impl Triangle {
    fn row(&self, place: usize) -> impl Iterator<Item = (usize, f64)> + '_ {
        let start = place.checked_sub(1).map_or(0, |before| self.ends[before]);
        self.entries[start..self.ends[place]].iter().map(|&(place, weight)| (place as usize, weight))
    }

    fn finish_row(&mut self) {
        self.ends.push(self.entries.len());
    }
}

/// The matrix is about `(I - lower) (pivots - upper)`.
pub(super) struct Factors {
    order: Vec<u32>,
    lower: Triangle,
    upper: Triangle,
    pivots: Vec<f64>,
    pub is_exact: bool,
}

/// The moves of the node that is being eliminated, by place.
struct Moves {
    weights: Vec<f64>,
    earlier: BinaryHeap<Reverse<u32>>,
    later: Vec<u32>,
}

impl Moves {
    #[inline]
    fn add(&mut self, own: usize, place: usize, weight: f64) {
        if place == own || weight < NEGLIGIBLE {
            return;
        }
        if self.weights[place] == 0.0 {
            if place < own { self.earlier.push(Reverse(place as u32)) } else { self.later.push(place as u32) }
        }
        self.weights[place] += weight;
    }
}

impl Factors {
    /// Each node may keep `fill` more moves than it began with.
    pub fn new(chain: &Chain, leak: impl Fn(usize) -> f64, components: &Components, fill: usize) -> Self {
        let (order, is_hub) = order(chain, components);
        let mut place_of = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, &node)| place_of[node as usize] = place);
        let mut own = Self {
            order,
            lower: Triangle::default(),
            upper: Triangle::default(),
            pivots: Vec::new(),
            is_exact: true,
        };
        let mut leaks: Vec<f64> = Vec::with_capacity(chain.len());
        let mut moves =
            Moves { weights: vec![0.0; chain.len()], earlier: BinaryHeap::new(), later: Vec::new() };
        for place in 0..chain.len() {
            let node = own.order[place] as usize;
            chain.moves(node).for_each(|(next, share)| moves.add(place, place_of[next], share));
            let leaving = leak(node) + chain.moves(node).map(|(_, share)| share).sum::<f64>();
            let allowance = chain.moves(node).len() + fill;
            let most_eliminations = if is_hub[node] { chain.len() } else { allowance };
            let (passed_leak, dropped_early) = own.eliminate(&mut moves, &leaks, most_eliminations, leaving);
            let (kept, dropped_late) = own.keep_largest(&mut moves, allowance);
            let dropped = dropped_early + dropped_late;
            own.is_exact &= dropped == 0.0;
            let own_leak = leak(node) + passed_leak + DROPPED_AS_LEAK * dropped;
            leaks.push(if own_leak < NEGLIGIBLE { 0.0 } else { own_leak });
            own.pivots.push((own_leak + kept).max(LEAST_PIVOT * leaving).max(NEGLIGIBLE));
        }
        own
    }

    /// Follows each move to an earlier node on to where that leads. Returns the leak on the way, and what was dropped.
    fn eliminate(&mut self, moves: &mut Moves, leaks: &[f64], allowance: usize, leaving: f64) -> (f64, f64) {
        let (mut leak, mut dropped, mut count) = (0.0, 0.0, 0);
        while let Some(Reverse(earlier)) = moves.earlier.pop() {
            let weight = std::mem::take(&mut moves.weights[earlier as usize]);
            let is_slight = weight * (allowance as f64) < WEIGHTY * leaving;
            if count >= MOST_ELIMINATIONS * allowance || count >= allowance && is_slight {
                dropped += weight;
                continue;
            }
            let factor = weight / self.pivots[earlier as usize];
            self.lower.entries.push((earlier, factor));
            leak += factor * leaks[earlier as usize];
            self.upper
                .row(earlier as usize)
                .for_each(|(place, share)| moves.add(leaks.len(), place, factor * share));
            count += 1;
        }
        self.lower.finish_row();
        (leak, dropped)
    }

    /// Returns the weight that is kept, and that which is dropped.
    fn keep_largest(&mut self, Moves { weights, later, .. }: &mut Moves, allowance: usize) -> (f64, f64) {
        if later.len() > allowance {
            later.select_nth_unstable_by(allowance, |&a, &b| {
                weights[b as usize].total_cmp(&weights[a as usize])
            });
        }
        let (mut kept, mut dropped) = (0.0, 0.0);
        for (rank, place) in later.drain(..).enumerate() {
            let weight = std::mem::take(&mut weights[place as usize]);
            if rank < allowance {
                self.upper.entries.push((place, weight));
                kept += weight;
            } else {
                dropped += weight;
            }
        }
        self.upper.finish_row();
        (kept, dropped)
    }

    /// Solves in place.
    pub fn solve(&self, vector: &mut [f64], is_transposed: bool) {
        let mut own: Vec<f64> = self.order.iter().map(|&node| vector[node as usize]).collect();
        let places = 0..own.len();
        let flushed = |value: f64| if value.abs() < NEGLIGIBLE { 0.0 } else { value };
        let gather = |triangle: &Triangle, own: &[f64], place: usize| {
            flushed(triangle.row(place).fold(own[place], |sum, (other, weight)| sum + weight * own[other]))
        };
        let scatter = |triangle: &Triangle, own: &mut [f64], place: usize| {
            let value = flushed(own[place]);
            triangle.row(place).for_each(|(other, weight)| own[other] += weight * value);
        };
        if is_transposed {
            for place in places.clone() {
                own[place] /= self.pivots[place];
                scatter(&self.upper, &mut own, place);
            }
            places.rev().for_each(|place| scatter(&self.lower, &mut own, place));
        } else {
            places.clone().for_each(|place| own[place] = gather(&self.lower, &own, place));
            places.rev().for_each(|place| own[place] = gather(&self.upper, &own, place) / self.pivots[place]);
        }
        self.order.iter().zip(own).for_each(|(&node, value)| vector[node as usize] = value);
    }
}

/// A component comes before those that it leads to, so moves between them cause no fill. Within one, nodes keep the
/// model's own order, which usually has neighbours near each other. Also returns which nodes are hubs.
fn order(chain: &Chain, components: &Components) -> (Vec<u32>, Vec<bool>) {
    let mut entering = vec![0u32; chain.len()];
    (0..chain.len()).flat_map(|node| chain.moves(node)).for_each(|(next, _)| entering[next] += 1);
    let most = HUB * chain.move_count().div_ceil(chain.len());
    let is_hub: Vec<bool> = entering.iter().map(|&count| count as usize > most).collect();
    let mut order = Vec::with_capacity(chain.len());
    for nodes in components.iter().rev() {
        let start = order.len();
        order.extend_from_slice(nodes);
        order[start..].sort_unstable_by_key(|&node| (is_hub[node as usize], node));
    }
    (order, is_hub)
}
