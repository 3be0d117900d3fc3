//! Groups of nodes on which a bound is one and the same number.
//!
//! A step that pays nothing and leads only to nodes of its own value is *flat*. Rounding hides whether it gains or
//! loses, and a loop of such steps can take for ever. But if the bound is constant on those nodes, the step keeps it
//! exactly. All loops that pay nothing end up within classes, as do regions from which a goal is certain.

/// Values here are multiplied by the side of the bound, so a higher one is always the safer.
pub(super) struct Classes {
    parent: Vec<u32>,
    /// By leader: what the class's bound must at least be, because it can idle or take a flat step that ends.
    pub floor: Vec<f64>,
    /// By leader: the member whose step decides the bound; `None` if the floor does.
    pub exit: Vec<Option<u32>>,
}

impl Classes {
    /// Each node on its own.
    pub fn new(count: usize) -> Self {
        let nodes = 0..count as u32;
        Self {
            parent: nodes.clone().collect(),
            floor: vec![f64::NEG_INFINITY; count],
            exit: nodes.map(Some).collect(),
        }
    }

    pub fn leader(&mut self, mut node: usize) -> usize {
        while self.parent[node] as usize != node {
            self.parent[node] = self.parent[self.parent[node] as usize];
            node = self.parent[node] as usize;
        }
        node
    }

    pub fn leaders(&mut self) -> Vec<usize> {
        (0..self.parent.len()).map(|node| self.leader(node)).collect()
    }

    /// Raises the floor of a node's class, which then decides its bound.
    pub fn rest_on(&mut self, node: usize, floor: f64) {
        let leader = self.leader(node);
        self.floor[leader] = self.floor[leader].max(floor);
        self.exit[leader] = None;
    }

    pub fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.leader(one), self.leader(other));
        self.parent[one.max(other)] = one.min(other) as u32;
        self.rest_on(one, self.floor[one.max(other)]);
    }
}

/// The nodes that lie on a loop of some steps, or that those lead to from one. The steps are sorted by their first node.
pub(super) fn after_loops<T>(nodes: usize, steps: &[(usize, Option<usize>, T)]) -> Vec<bool> {
    let mut entering = vec![0u32; nodes];
    steps.iter().filter_map(|(_, next, _)| *next).for_each(|next| entering[next] += 1);
    let mut first_step = vec![steps.len(); nodes];
    steps.iter().enumerate().rev().for_each(|(place, (node, ..))| first_step[*node] = place);
    let mut unentered: Vec<usize> = (0..nodes).filter(|&node| entering[node] == 0).collect();
    while let Some(node) = unentered.pop() {
        for next in
            steps[first_step[node]..].iter().take_while(|step| step.0 == node).filter_map(|step| step.1)
        {
            entering[next] -= 1;
            unentered.extend((entering[next] == 0).then_some(next));
        }
    }
    entering.into_iter().map(|count| count > 0).collect()
}
