//! Plain f64 that follows the mathematics. It checks the tuned back ends, and shares no kernel with them.

mod chi_squared;
mod kl;
pub(crate) mod linear;
mod memory;
mod operator;
mod search;
mod tilting;
mod tv;
mod wasserstein;
mod worst_laws;

pub(crate) use worst_laws::worst_laws;

pub(crate) use memory::MemoryReference;

use operator::Operator;

use crate::Result;
use crate::backend::Backend;
use crate::model::{Layer, Policy, Problem, Rule};
use crate::progress::Monitor;

pub(crate) struct Reference {
    problem: Problem,
    monitor: Monitor,
    tables: search::Tables,
}

impl Reference {
    pub fn new(problem: &Problem, monitor: &Monitor) -> Self {
        Self { problem: problem.clone(), monitor: monitor.clone(), tables: search::Tables::default() }
    }

    /// Backs up a weighted sum of signals from the last step to the first. `decide` turns a step's Q values into
    /// the values of its nodes.
    fn sweep(&self, weights: &[f64], mut decide: impl FnMut(usize, Vec<f64>) -> Vec<f64>) -> Result<f64> {
        let problem = &self.problem;
        let mut values = vec![0.0; problem.node_count()];
        for step in (0..problem.horizon()).rev() {
            let operator = Operator::new(problem, step, weights, &values);
            let rows = 0..problem.layer(step).row_count();
            values = decide(step, rows.map(|row| operator.worst_case(row).value).collect());
            self.monitor.advance(1)?;
        }
        Ok(dot(problem.start_mass(), &values))
    }

    fn value_iteration(&self, weights: &[f64], mut chosen: impl FnMut(Vec<u32>)) -> Result<f64> {
        self.sweep(weights, |step, q| {
            let layer = self.problem.layer(step);
            let best = |node: usize| {
                let own = &q[layer.rows(node)];
                let value = own.iter().copied().reduce(f64::max).unwrap_or(0.0);
                (value, own.iter().position(|&q| q == value).unwrap_or(0) as u32)
            };
            let (values, choices) = (0..self.problem.node_count()).map(best).unzip();
            chosen(choices);
            values
        })
    }

    fn only(&self, signal: usize) -> Vec<f64> {
        (0..self.problem.signals().len()).map(|other| f64::from(other == signal)).collect()
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Each node's mean Q value under a probability for each row.
fn node_values(layer: &Layer, probabilities: &[f64], q: &[f64]) -> Vec<f64> {
    let nodes = 0..layer.first_row.len() - 1;
    nodes.map(|node| dot(&probabilities[layer.rows(node)], &q[layer.rows(node)])).collect()
}

impl Backend for Reference {
    fn optimum(&mut self, weights: &[f64]) -> Result<f64> {
        self.value_iteration(weights, drop)
    }

    fn greedy(&mut self, weights: &[f64]) -> Result<(f64, Policy)> {
        Policy::check_room_for_choices(&self.problem)?;
        let mut rules = Vec::new();
        let value = self.value_iteration(weights, |choices| rules.push(Rule::Deterministic(choices)))?;
        rules.reverse();
        Ok((value, Policy::new(&self.problem, rules)))
    }

    fn evaluate(&mut self, policy: &Policy) -> Result<Vec<f64>> {
        let value = |signal: usize| {
            self.sweep(&self.only(signal), |step, q| {
                let layer = self.problem.layer(step);
                node_values(layer, &policy.rule(step).probabilities(layer).collect::<Vec<_>>(), &q)
            })
        };
        (0..self.problem.signals().len()).map(value).collect()
    }

    fn held_policy(&mut self) -> Result<Policy> {
        let rules = self.tables.policy.iter().map(|probabilities| Rule::Randomised(probabilities.clone()));
        Ok(Policy::new(&self.problem, rules.collect()))
    }
}
