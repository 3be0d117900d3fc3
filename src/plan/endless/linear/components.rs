//! The strongly connected components of a chain, by Tarjan's method. It keeps its own stack, since a chain may be a
//! million nodes deep.

use std::ops::Range;

use super::Chain;

const UNSEEN: u32 = u32::MAX;

/// Numbered so that moves lead only to the same component or a lower one.
pub(in super::super) struct Components {
    pub of_node: Vec<u32>,
    /// The nodes, by component.
    nodes: Vec<u32>,
    ends: Vec<u32>,
}

impl Components {
    pub fn new(chain: &Chain) -> Self {
        Self::of_graph(chain.len(), |node| chain.places[node].clone(), &chain.next)
    }

    /// `places` says where in `targets` a node's edges are. One that leads past the last node is none.
    pub fn of_graph(count: usize, places: impl Fn(usize) -> Range<usize>, targets: &[u32]) -> Self {
        let mut own =
            Self { of_node: vec![UNSEEN; count], nodes: Vec::with_capacity(count), ends: Vec::new() };
        // A node's place on `waiting`, and then the lowest place that it leads back to.
        let mut lowest = vec![UNSEEN; count];
        let mut waiting: Vec<u32> = Vec::new();
        // Each node of the path, with the edges that it has left and its place.
        let mut path: Vec<(usize, Range<usize>, u32)> = Vec::new();
        for root in 0..count {
            let mut entering = Some(root).filter(|&root| lowest[root] == UNSEEN);
            loop {
                if let Some(node) = entering.take() {
                    lowest[node] = waiting.len() as u32;
                    path.push((node, places(node), lowest[node]));
                    waiting.push(node as u32);
                }
                let Some((node, edges, place)) = path.last_mut() else { break };
                if edges.start == edges.end {
                    if lowest[*node] == *place {
                        own.add(waiting.drain(*place as usize..));
                    }
                    path.pop();
                    continue;
                }
                let next = targets[edges.start] as usize;
                if lowest.get(next) == Some(&UNSEEN) {
                    entering = Some(next);
                    continue;
                }
                if own.of_node.get(next) == Some(&UNSEEN) {
                    lowest[*node] = lowest[*node].min(lowest[next]);
                }
                edges.start += 1;
            }
        }
        own
    }

    fn add(&mut self, nodes: impl Iterator<Item = u32>) {
        for node in nodes {
            self.of_node[node as usize] = self.ends.len() as u32;
            self.nodes.push(node);
        }
        self.ends.push(self.nodes.len() as u32);
    }

    /// From those that lead nowhere else on.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &[u32]> {
        let start = |index: usize| index.checked_sub(1).map_or(0, |before| self.ends[before] as usize);
        (0..self.ends.len()).map(move |index| &self.nodes[start(index)..self.ends[index] as usize])
    }

    /// Those that an episode never leaves.
    pub fn closed<'a>(&'a self, chain: &'a Chain) -> impl Iterator<Item = &'a [u32]> {
        let stays = |node: usize| {
            chain.leak[node] == 0.0
                && chain.moves(node).all(|(next, _)| self.of_node[next] == self.of_node[node])
        };
        self.iter().filter(move |nodes| nodes.iter().all(|&node| stays(node as usize)))
    }
}
