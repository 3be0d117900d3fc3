//! Who can force what, by graph search alone.
//!
//! The graph is partly the adversary's choice: it can give mass to any outcome within its reach, and can take all mass
//! off some outcomes if its radius allows. So there are two searches. In [`Graph::forced`] the policy gets somewhere with
//! a positive probability whatever the adversary does, and in [`Graph::exposed`] the adversary does whatever the policy does.

use std::collections::VecDeque;

use super::avoidance::{Avoidance, Test};
use super::game::Game;
use crate::backend::Diversion;

/// How a node makes sure of something.
#[derive(Clone, Copy)]
pub(super) enum Way {
    Row(usize),
    /// It takes all its usable rows, so that a shared radius cannot cover them.
    Mix,
}

pub(super) struct Graph {
    /// Whether the rows in use are those of one given policy, which takes them all.
    pub is_given: bool,
    node_of: Vec<u32>,
    /// For each node where an episode goes on, the rows that list it.
    first_entering: Vec<usize>,
    entering: Vec<u32>,
    /// The rows whose adversary reaches unlisted nodes.
    roaming: Vec<u32>,
    /// If there are any: the nodes from the lowest payoff for arriving up.
    ranking: Vec<u32>,
    avoidance: Avoidance,
}

impl Graph {
    pub fn new(game: &Game, usable: &[bool], is_given: bool) -> Self {
        let rows = || (0..usable.len()).filter(|&row| usable[row]);
        let entered = |row: usize| game.reachable(row).map(|to| to.node).filter(|&node| game.live[node]);
        let mut first_entering = vec![0; game.sink() + 2];
        rows().flat_map(entered).for_each(|node| first_entering[node + 2] += 1);
        (2..first_entering.len()).for_each(|at| first_entering[at] += first_entering[at - 1]);
        let mut entering = vec![0; first_entering[game.sink() + 1]];
        for (row, node) in rows().flat_map(|row| entered(row).map(move |node| (row, node))) {
            entering[first_entering[node + 1]] = row as u32;
            first_entering[node + 1] += 1;
        }
        let roaming: Vec<u32> = rows().filter(|&row| game.roams(row)).map(|row| row as u32).collect();
        let sorted = |key: &dyn Fn(usize) -> f64| {
            let mut nodes: Vec<u32> = game.nodes().map(|node| node as u32).collect();
            nodes.sort_by(|&a, &b| key(a as usize).total_cmp(&key(b as usize)));
            nodes
        };
        let on_arrival =
            |node: usize| game.arrival_payoff(node) + if game.live[node] { 0.0 } else { game.ending[node] };
        Self {
            is_given,
            node_of: game.nodes().flat_map(|node| game.layer.rows(node).map(move |_| node as u32)).collect(),
            first_entering,
            entering,
            ranking: if roaming.is_empty() { Vec::new() } else { sorted(&on_arrival) },
            avoidance: Avoidance::new(game),
            roaming,
        }
    }

    fn entering(&self, node: usize) -> impl Iterator<Item = usize> + '_ {
        self.entering[self.first_entering[node]..self.first_entering[node + 1]]
            .iter()
            .map(|&row| row as usize)
    }

    /// The nodes of a region from which the policy gets, with a positive probability, an outcome that is not `spared`.
    /// Each comes with the row that sends the most towards one.
    pub fn forced(&self, game: &Game, region: &[bool], usable: &[bool], spared: Test) -> Vec<Option<Way>> {
        let mut found: Vec<Option<Way>> = vec![None; region.len()];
        let mut waiting = VecDeque::new();
        let consider = |row: usize, found: &mut [Option<Way>], waiting: &mut VecDeque<usize>| {
            let node = self.node_of[row] as usize;
            if !usable[row] || !region[node] || found[node].is_some() {
                return;
            }
            let avoids = |to: usize, paid: f64| spared(to, paid) && !(game.live[to] && found[to].is_some());
            let force = |row: usize| Some((row, self.avoidance.unavoidable(game, row, &avoids)?));
            let rows = game.layer.rows(node).filter(|&row| usable[row]);
            found[node] = if force(row).is_some() {
                let best = rows.filter_map(force).reduce(|best, own| if own.1 > best.1 { own } else { best });
                best.map(|(row, _)| Way::Row(row))
            } else {
                self.avoidance.is_unavoidable_in_a_mix(game, rows, &avoids).then_some(Way::Mix)
            };
            waiting.extend(found[node].map(|_| node));
        };
        // The first rows are judged before any node is found, so that the search spreads evenly from them.
        let direct = |row: &usize| {
            let node = self.node_of[*row] as usize;
            let rows = game.layer.rows(node).filter(|&row| usable[row]);
            let mix_is_direct = || {
                rows.clone().next() == Some(*row)
                    && self.avoidance.is_unavoidable_in_a_mix(game, rows.clone(), spared)
            };
            usable[*row]
                && region[node]
                && (self.avoidance.unavoidable(game, *row, spared).is_some()
                    || game.is_shared && mix_is_direct())
        };
        (0..usable.len()).filter(direct).for_each(|row| consider(row, &mut found, &mut waiting));
        while !waiting.is_empty() {
            while let Some(node) = waiting.pop_front() {
                self.entering(node).for_each(|row| consider(row, &mut found, &mut waiting));
            }
            self.roaming.iter().for_each(|&row| consider(row as usize, &mut found, &mut waiting));
        }
        found
    }

    /// The nodes of a region from which the adversary gets, with a positive probability, an outcome that is `harmful`,
    /// using only outcomes that are `allowed`. Every row that risks one is struck from `usable`.
    pub fn exposed(
        &self,
        game: &Game,
        region: &[bool],
        usable: &mut [bool],
        [harmful, allowed]: [Test; 2],
        kind_of: &dyn Fn(usize) -> u8,
    ) -> Vec<bool> {
        let mut found = vec![false; region.len()];
        let mut waiting = Vec::new();
        let mut consider = |row: usize,
                            unlisted: &[Vec<u32>],
                            found: &mut [bool],
                            waiting: &mut Vec<usize>| {
            let node = self.node_of[row] as usize;
            if !usable[row] || !region[node] {
                return;
            }
            let harms = |to: Diversion| {
                let paid = game.payoff(row, &to);
                allowed(to.node, paid) && (harmful(to.node, paid) || game.live[to.node] && found[to.node])
            };
            let beside = game.problem.table().nodes_beside(game.layer.any_next(row));
            let alike = unlisted.iter().filter(|nodes| beside.contains(&(nodes[0] as usize)));
            let lowest = alike.filter_map(|nodes| nodes.iter().find(|&&node| !game.layer.lists(row, node)));
            let lowest = lowest.map(|&node| Diversion { node: node as usize, entry: None, probability: 0.0 });
            if game.reachable(row).chain(lowest).any(harms) {
                usable[row] = false;
                if !found[node] && (self.is_given || !usable[game.layer.rows(node)].contains(&true)) {
                    found[node] = true;
                    waiting.push(node);
                }
            }
        };
        (0..self.node_of.len()).for_each(|row| consider(row, &[], &mut found, &mut waiting));
        loop {
            while let Some(node) = waiting.pop() {
                self.entering(node).for_each(|row| consider(row, &[], &mut found, &mut waiting));
            }
            // Nodes that the tests treat alike differ only in their payoff, so the lowest stands for them all.
            let mut alike = std::collections::BTreeMap::<_, Vec<u32>>::new();
            for node in self.ranking.iter().map(|&node| node as usize) {
                let kind = (
                    game.problem.table().copy_of(node),
                    game.live[node],
                    region[node],
                    found[node],
                    kind_of(node),
                );
                alike.entry(kind).or_default().push(node as u32);
            }
            let alike: Vec<Vec<u32>> = alike.into_values().collect();
            self.roaming.iter().for_each(|&row| consider(row as usize, &alike, &mut found, &mut waiting));
            if waiting.is_empty() {
                return found;
            }
        }
    }
}
