//! The forward step of a linear model: where one signal's worst case sends the mass.

use crate::backend::linear::Backup;
use crate::model::linear::{Dynamics, Law};

/// For each feature, the mass that a policy sends through it.
pub(super) fn through_features(
    dynamics: &Dynamics,
    step: usize,
    occupancy: &[f64],
    policy: &[f64],
) -> Vec<f64> {
    let (nodes, mut sent) = (&dynamics.nodes[step], vec![0.0; dynamics.dimension()]);
    for (node, mass) in occupancy.iter().enumerate().filter(|(_, mass)| **mass != 0.0) {
        for row in nodes.rows(node).filter(|&row| policy[row] > 0.0) {
            nodes.features.add_to(row, mass * policy[row], &mut sent);
        }
    }
    sent
}

/// The derivative of `Σ_i sent_i ν_i` in the next step's `values`, which is a signed occupancy.
///
/// A feature's mass stays where the value is below its level. At the level, as much stays as the radius leaves,
/// and the rest goes to the lowest value.
pub(super) fn arrive(
    dynamics: &Dynamics,
    law: &Law,
    (Backup { levels, .. }, values): (&Backup, &[f64]),
    worst: Option<f64>,
    sent: &[f64],
    arriving: &mut [f64],
) {
    let dimension = sent.len();
    let [mut masses, mut tail, mut tied, mut stays] = [(); 4].map(|()| vec![0.0; dimension]);
    let mut at_a_level = Vec::new();
    arriving.fill(0.0);
    for (node, &value) in values.iter().enumerate().filter(|(node, _)| !law.mix.span(*node).is_empty()) {
        masses.fill(0.0);
        law.add_masses(node, &mut masses);
        let mut is_tied = false;
        for ((((stays, tail), &mass), &level), &sent) in
            stays.iter_mut().zip(&mut tail).zip(&masses).zip(levels).zip(sent)
        {
            *stays = if value < level { sent * mass } else { 0.0 };
            *tail += if value < level { 0.0 } else { mass };
            is_tied |= value == level;
        }
        arriving[node] = sum(&stays);
        if is_tied {
            (0..dimension).filter(|&i| value == levels[i]).for_each(|i| tied[i] += masses[i]);
            at_a_level.push(node);
        }
    }
    for node in at_a_level {
        masses.fill(0.0);
        law.add_masses(node, &mut masses);
        for i in (0..dimension).filter(|&i| values[node] == levels[i] && tied[i] > 0.0) {
            arriving[node] += sent[i] * masses[i] * ((tail[i] - dynamics.radii[i]) / tied[i]).clamp(0.0, 1.0);
        }
    }
    let lowest = values.iter().copied().chain(worst).fold(f64::INFINITY, f64::min);
    let each =
        (sum(sent) - sum(arriving)) / values.iter().filter(|&&value| value == lowest).count().max(1) as f64;
    arriving
        .iter_mut()
        .zip(values)
        .filter(|(_, value)| **value == lowest)
        .for_each(|(mass, _)| *mass += each);
}

/// In four independent chains, which the processor overlaps.
fn sum(numbers: &[f64]) -> f64 {
    let (fours, rest) = numbers.as_chunks::<4>();
    let chains = fours.iter().fold([0.0; 4], |sums, four| std::array::from_fn(|i| sums[i] + four[i]));
    chains.iter().chain(rest).sum()
}
