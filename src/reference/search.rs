//! The passes of the policy oracle, as the trait states them.

use super::operator::Operator;
use super::{Reference, node_values};
use crate::Result;
use crate::backend::{Search, Step, UNREACHED};
use crate::model::limits;

/// Indexed by step, then by row or node.
type Table = Vec<Vec<f64>>;

#[derive(Default)]
pub(super) struct Tables {
    pub policy: Table,
    kept: Table,
    signals: Vec<SignalTables>,
}

#[derive(Clone)]
struct SignalTables {
    q: Table,
    occupancy: Table,
    average: Table,
}

fn normalise(weights: &mut [f64]) {
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
}

fn largest(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

impl Reference {
    /// A node's action probabilities after a step.
    fn stepped(&self, step: &Step, time: usize, node: usize) -> Vec<f64> {
        let signals = &self.tables.signals;
        let usual: f64 = signals
            .iter()
            .zip(&step.share)
            .map(|(s, share)| share * (s.average[time][node] + UNREACHED))
            .sum();
        let logit = |row: usize| {
            let pulls = signals.iter().zip(&step.pull);
            let push: f64 =
                pulls.map(|(s, pull)| pull * (s.occupancy[time][node] + UNREACHED) * s.q[time][row]).sum();
            self.tables.policy[time][row].ln() + push / usual
        };
        let logits: Vec<f64> = self.problem.layer(time).rows(node).map(logit).collect();
        let top = largest(&logits);
        let mut weights: Vec<f64> = logits.iter().map(|logit| (logit - top).exp().max(step.floor)).collect();
        normalise(&mut weights);
        weights
    }

    fn places(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let nodes = self.problem.node_count();
        (0..self.problem.horizon()).flat_map(move |time| (0..nodes).map(move |node| (time, node)))
    }
}

impl Search for Reference {
    fn restart(&mut self) -> Result<()> {
        let (problem, signals) = (&self.problem, self.problem.signals().len());
        let numbers = problem
            .over_steps(|layer| (2 + signals) * layer.row_count() + 2 * signals * layer.first_row.len());
        limits::fits_in_memory("the search tables", 8.0 * numbers)?;
        let steps = 0..problem.horizon();
        self.tables.policy = steps.clone().map(|time| vec![1.0; problem.layer(time).row_count()]).collect();
        let by_node: Table = steps.map(|_| vec![0.0; problem.node_count()]).collect();
        let blank =
            SignalTables { q: self.tables.policy.clone(), occupancy: by_node.clone(), average: by_node };
        self.tables.signals = vec![blank; signals];
        self.prune(0.0)
    }

    fn backward(&mut self) -> Result<Vec<f64>> {
        let mut values = Vec::new();
        for signal in 0..self.tables.signals.len() {
            let mut table = vec![Vec::new(); self.problem.horizon()];
            values.push(self.sweep(&self.only(signal), |time, q| {
                table[time] = q;
                node_values(self.problem.layer(time), &self.tables.policy[time], &table[time])
            })?);
            self.tables.signals[signal].q = table;
        }
        Ok(values)
    }

    fn forward(&mut self, inertia: f64) -> Result<()> {
        for signal in 0..self.tables.signals.len() {
            let weights = self.only(signal);
            let (problem, policy, tables) =
                (&self.problem, &self.tables.policy, &mut self.tables.signals[signal]);
            tables.occupancy[0] = problem.start_mass().to_vec();
            for time in 0..problem.horizon() - 1 {
                let later = node_values(problem.layer(time + 1), &policy[time + 1], &tables.q[time + 1]);
                let operator = Operator::new(problem, time, &weights, &later);
                let mut arriving = vec![0.0; problem.node_count()];
                for (node, mass) in tables.occupancy[time].iter().enumerate() {
                    for row in problem.layer(time).rows(node) {
                        for outcome in
                            operator.worst_case(row).law.iter().filter(|o| problem.continues(time, o.node))
                        {
                            arriving[outcome.node] += mass * policy[time][row] * outcome.probability;
                        }
                    }
                }
                tables.occupancy[time + 1] = arriving;
            }
            for (average, mass) in tables.average.iter_mut().flatten().zip(tables.occupancy.iter().flatten())
            {
                *average = inertia * *average + (1.0 - inertia) * mass;
            }
            self.monitor.advance(problem.horizon())?;
        }
        Ok(())
    }

    fn predict(&mut self, step: &Step) -> Result<Vec<f64>> {
        let mut changes = vec![0.0; self.tables.signals.len()];
        for (time, node) in self.places() {
            let discount = self.problem.discount().powi(time as i32);
            for (row, probability) in self.problem.layer(time).rows(node).zip(self.stepped(step, time, node))
            {
                let shift = probability - self.tables.policy[time][row];
                for (change, signal) in changes.iter_mut().zip(&self.tables.signals) {
                    *change += discount * signal.occupancy[time][node] * signal.q[time][row] * shift;
                }
            }
        }
        Ok(changes)
    }

    fn advance(&mut self, step: &Step) -> Result<()> {
        for (time, node) in self.places() {
            let stepped = self.stepped(step, time, node);
            self.tables.policy[time][self.problem.layer(time).rows(node)].copy_from_slice(&stepped);
        }
        Ok(())
    }

    fn prune(&mut self, least: f64) -> Result<()> {
        for (time, node) in self.places() {
            let own = &mut self.tables.policy[time][self.problem.layer(time).rows(node)];
            let cut = least * largest(own);
            own.iter_mut()
                .filter(|probability| **probability < cut)
                .for_each(|probability| *probability = 0.0);
            normalise(own);
        }
        Ok(())
    }

    fn keep(&mut self) -> Result<()> {
        self.tables.kept.clone_from(&self.tables.policy);
        Ok(())
    }

    fn restore(&mut self) -> Result<()> {
        self.tables.policy.clone_from(&self.tables.kept);
        Ok(())
    }
}
