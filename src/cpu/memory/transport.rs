//! The worst transport plan of one row: the budget goes to the steepest way down first.

use crate::backend::memory::{Nominal, Transport};

/// Where one source's mass is, and where it would go next.
#[derive(Clone, Copy)]
pub(super) struct Route {
    at: usize,
    next: usize,
    /// The fall in value per unit of cost.
    slope: f64,
}

fn route_from(at: usize, costs: &[f64], values: &[f64]) -> Route {
    let (mut next, mut best_fall, mut best_extra) = (at, 0.0, 1.0);
    for (node, (&cost, &value)) in costs.iter().zip(values).enumerate() {
        let (fall, extra) = (values[at] - value, (cost - costs[at]).max(0.0));
        if fall * best_extra > best_fall * extra && fall > 0.0 {
            (next, best_fall, best_extra) = (node, fall, extra);
        }
    }
    Route { at, next, slope: best_fall / best_extra }
}

pub(super) fn worst(
    transport: &Transport,
    nominal: &Nominal,
    values: &[f64],
    routes: &mut Vec<Route>,
    plan: &mut [f64],
) -> f64 {
    let Nominal { masses, sources, .. } = nominal;
    routes.clear();
    routes.extend(sources.iter().map(|&source| route_from(source, transport.costs_from(source), values)));
    let mut left = nominal.budget;
    let (split, share) = loop {
        let steepest = (0..routes.len()).max_by(|&a, &b| routes[a].slope.total_cmp(&routes[b].slope));
        let Some(index) = steepest.filter(|&index| routes[index].slope > 0.0) else { break (0, 0.0) };
        let (Route { at, next, .. }, costs) = (routes[index], transport.costs_from(sources[index]));
        let price = masses[sources[index]] * (costs[next] - costs[at]);
        if price > left {
            break (index, left / price);
        }
        left -= price;
        routes[index] = route_from(next, costs, values);
    };
    plan.fill(0.0);
    let mut mean = 0.0;
    for (index, (sent, route)) in plan.chunks_mut(values.len()).zip(routes).enumerate() {
        let mass = masses[sources[index]];
        let onward = if index == split { mass * share } else { 0.0 };
        sent[route.at] += mass - onward;
        sent[route.next] += onward;
        mean += (mass - onward) * values[route.at] + onward * values[route.next];
    }
    mean
}
