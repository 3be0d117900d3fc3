//! Makes one Markov policy out of several.

use crate::Result;
use crate::model::{Policy, Problem, Rule};

/// The policy whose nominal occupancy is a mix of theirs, so that at radius 0 its values are that mix of theirs.
/// Where none of them goes, it follows the first.
pub(super) fn by_occupancy(problem: &Problem, parts: &[(f64, Policy)]) -> Result<Policy> {
    Policy::check_room_for_probabilities(problem)?;
    let start = |(share, _): &(f64, Policy)| problem.start_mass().iter().map(|mass| share * mass).collect();
    let mut occupancies: Vec<Vec<f64>> = parts.iter().map(start).collect();
    let mut rules = Vec::with_capacity(problem.horizon());
    for step in 0..problem.horizon() {
        let layer = problem.layer(step);
        let mut row_mass = vec![0.0; layer.row_count()];
        for ((_, policy), occupancy) in parts.iter().zip(&mut occupancies) {
            let mut arriving = vec![0.0; occupancy.len()];
            for (node, &mass) in occupancy.iter().enumerate().filter(|(_, mass)| **mass > 1e-290) {
                for row in layer.rows(node) {
                    let taken = mass * policy.rule(step).probability(layer, node, row);
                    row_mass[row] += taken;
                    for entry in layer.entries(row).take_while(|_| taken > 0.0) {
                        arriving[layer.next[entry] as usize] += taken * layer.probability[entry];
                    }
                }
            }
            let ended = arriving.iter_mut().enumerate().filter(|(node, _)| !problem.continues(step, *node));
            ended.for_each(|(_, mass)| *mass = 0.0);
            *occupancy = arriving;
        }
        for node in 0..problem.node_count() {
            if row_mass[layer.rows(node)].iter().all(|&mass| mass == 0.0) {
                layer
                    .rows(node)
                    .for_each(|row| row_mass[row] = parts[0].1.rule(step).probability(layer, node, row));
            }
        }
        rules.push(Rule::normalised(layer, row_mass));
    }
    Ok(Policy::new(problem, rules))
}

/// The policy that, at every decision, follows `other` with probability `share` and otherwise `main`.
pub(super) fn by_decision(problem: &Problem, main: &Policy, other: &Policy, share: f64) -> Result<Policy> {
    Policy::check_room_for_probabilities(problem)?;
    let rule = |step: usize| {
        let layer = problem.layer(step);
        let pairs = main.rule(step).probabilities(layer).zip(other.rule(step).probabilities(layer));
        Rule::normalised(layer, pairs.map(|(main, other)| (1.0 - share) * main + share * other).collect())
    };
    Ok(Policy::new(problem, (0..problem.horizon()).map(rule).collect()))
}
