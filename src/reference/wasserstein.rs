//! Wasserstein: the adversary spends a transport budget on the moves that lower the value most per unit of cost.

use super::operator::Outcome;
use crate::model::Geometry;

/// A corner of the lower convex hull of (cost of reaching a node, value of that node).
#[derive(Clone, Copy)]
struct Corner {
    node: usize,
    cost: f64,
    /// The fall in value per unit of cost on the way here from the previous corner.
    steepness: f64,
}

pub(super) struct Transport {
    order: f64,
    /// Distances are measured in this unit, so that their powers stay finite.
    unit: f64,
    /// For each node, the only places worth moving its mass to, starting with itself.
    hulls: Vec<Vec<Corner>>,
}

impl Transport {
    pub fn new(geometry: &Geometry, values: &[f64]) -> Self {
        let order = geometry.order;
        let nodes = 0..values.len();
        let unit = nodes.clone().map(|node| geometry.distance(0, node)).fold(f64::MIN_POSITIVE, f64::max);
        let hull = |source: usize| {
            let lower = nodes.clone().filter(|&node| values[node] < values[source]);
            let mut targets: Vec<(f64, usize)> =
                lower.map(|node| ((geometry.distance(source, node) / unit).powf(order), node)).collect();
            targets.sort_by(|a, b| a.0.total_cmp(&b.0).then(values[a.1].total_cmp(&values[b.1])));
            let mut hull = vec![Corner { node: source, cost: 0.0, steepness: f64::INFINITY }];
            for (cost, node) in targets {
                while let Some(&last) = hull.last().filter(|last| values[node] < values[last.node]) {
                    let steepness = (values[last.node] - values[node]) / (cost - last.cost);
                    if steepness > last.steepness {
                        hull.pop();
                    } else {
                        hull.push(Corner { node, cost, steepness });
                    }
                }
            }
            hull
        };
        Self { order, unit, hulls: nodes.clone().map(hull).collect() }
    }

    pub fn worst_law(&self, law: &[Outcome], radius: f64, values: &[f64]) -> Vec<Outcome> {
        let plan = self.worst_plan(law, (radius / self.unit).powf(self.order), values);
        plan.into_iter().map(|(_, outcome)| outcome).collect()
    }

    /// A fractional knapsack over the edges of the successors' hulls. Each outcome comes with the position in `law`
    /// that its mass came from.
    pub fn worst_plan(&self, law: &[Outcome], mut budget: f64, values: &[f64]) -> Vec<(usize, Outcome)> {
        let mut edges: Vec<(usize, Corner, Corner)> = Vec::new();
        for (index, outcome) in law.iter().enumerate() {
            edges.extend(self.hulls[outcome.node].windows(2).map(|edge| (index, edge[0], edge[1])));
        }
        edges.sort_by(|a, b| b.2.steepness.total_cmp(&a.2.steepness));

        let mut worst: Vec<(usize, Outcome)> = law.iter().copied().enumerate().collect();
        for (index, from, to) in edges {
            let Outcome { probability, value, .. } = worst[index].1;
            let value = value - values[from.node] + values[to.node];
            let moved = Outcome { node: to.node, entry: None, probability, value };
            let price = probability * (to.cost - from.cost);
            if price > budget {
                worst[index].1.probability *= 1.0 - budget / price;
                worst.push((index, Outcome { probability: probability * budget / price, ..moved }));
                break;
            }
            worst[index].1 = moved;
            budget -= price;
        }
        worst
    }
}
