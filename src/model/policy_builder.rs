//! Checks a policy that comes from outside against a problem.

use super::rounding::{check_probability, checked_sum};
use super::{Label, Layer, Policy, Problem, Rule};
use crate::Result;
use crate::error::{invalid, require};

/// Builds a [`Policy`] line by line.
///
/// A state may be left out where it has only one action, or where the process cannot be.
#[derive(Clone, Debug)]
pub struct PolicyBuilder<'a> {
    problem: &'a Problem,
    /// A weight for each row, in one table for each step or each layer.
    tables: Vec<Vec<f64>>,
    stationary: bool,
}

impl<'a> PolicyBuilder<'a> {
    /// Starts an empty policy for a problem.
    pub fn new(problem: &'a Problem) -> Self {
        Self { problem, tables: Vec::new(), stationary: false }
    }

    /// Adds a line. Without a step it applies at every step; give the step on every line or on none.
    pub fn add(
        &mut self,
        step: Option<usize>,
        state: impl Into<Label>,
        action: impl Into<Label>,
        probability: f64,
    ) -> Result<&mut Self> {
        let (problem, state, action) = (self.problem, state.into(), action.into());
        if self.tables.is_empty() {
            self.allocate(step.is_none())?;
        }
        require!(self.stationary == step.is_none(), "give the step on every line of a policy or on none");
        check_probability(probability)?;
        let horizon = problem.horizon();
        let steps = step.map_or(0..self.tables.len(), |step| step..step.saturating_add(1));
        require!(steps.start < horizon, "the policy has step {}, but the horizon is {horizon}", steps.start);
        let node = problem.model().find_state(&state)?;
        let action_index = problem.model().actions.index_of(&action);
        for step in steps.filter(|&step| probability > 0.0 && !problem.layer(step).rows(node).is_empty()) {
            let row = action_index.and_then(|action| problem.layer(step).row_of(node, action)).ok_or_else(
                || {
                    let when = problem.model().steps().map_or(String::new(), |_| format!(" at step {step}"));
                    invalid!("action '{action}' is not available in state '{state}'{when}")
                },
            )?;
            self.tables[step][row] += probability;
        }
        Ok(self)
    }

    fn allocate(&mut self, stationary: bool) -> Result<()> {
        let problem = self.problem;
        if !stationary {
            Policy::check_room_for_probabilities(problem)?;
        }
        let count = if stationary { problem.layers().len() } else { problem.horizon() };
        self.tables = (0..count).map(|step| vec![0.0; problem.layer(step).row_count()]).collect();
        self.stationary = stationary;
        Ok(())
    }

    /// Checks that each state's probabilities sum to 1 and that no state is missing.
    pub fn build(mut self) -> Result<Policy> {
        require!(!self.tables.is_empty(), "the policy has no lines");
        let problem = self.problem;
        for (step, table) in self.tables.iter().enumerate() {
            for node in 0..problem.node_count() {
                let weights =
                    table[problem.layer(step).rows(node)].iter().copied().filter(|&weight| weight > 0.0);
                if weights.clone().next().is_some() {
                    checked_sum(weights).map_err(|error| error.at(self.place(step, node)))?;
                }
            }
        }
        self.check_coverage()?;
        let mut rules: Vec<Rule> = Vec::new();
        for (step, mut table) in std::mem::take(&mut self.tables).into_iter().enumerate() {
            let layer = problem.layer(step);
            for rows in (0..problem.node_count()).map(|node| layer.rows(node)) {
                if !rows.is_empty() && table[rows.clone()].iter().all(|&weight| weight == 0.0) {
                    table[rows.start] = 1.0;
                }
            }
            rules.push(Rule::normalised(layer, table));
        }
        Ok(if self.stationary && problem.model().stationary {
            Policy::stationary(problem, rules.remove(0))
        } else {
            Policy::new(problem, rules)
        })
    }

    /// Follows everywhere that the policy and the adversary can go, and fails at a decision that is not given.
    fn check_coverage(&self) -> Result<()> {
        let problem = self.problem;
        let mut here: Vec<bool> = problem.start_mass().iter().map(|&mass| mass > 0.0).collect();
        for step in 0..problem.horizon() {
            let (layer, table) = (problem.layer(step), &self.tables[step.min(self.tables.len() - 1)]);
            let (mut next, mut anywhere) = (vec![false; here.len()], false);
            for node in (0..here.len()).filter(|&node| here[node]) {
                let rows = layer.rows(node);
                let forced = rows.len() <= 1;
                let given = forced || rows.clone().any(|row| table[row] > 0.0);
                require!(
                    given,
                    "{}: the policy gives no action, and the process can get there",
                    self.place(step, node)
                );
                for row in rows.filter(|&row| forced || table[row] > 0.0) {
                    anywhere |= self.mark_successors(layer, row, &mut next);
                }
            }
            here = (0..here.len())
                .map(|node| (anywhere || next[node]) && problem.continues(step, node))
                .collect();
        }
        Ok(())
    }

    /// Returns whether the row can lead to every node.
    fn mark_successors(&self, layer: &Layer, row: usize, reached: &mut [bool]) -> bool {
        let set = self.problem.row_set(layer, row);
        for entry in layer.entries(row) {
            reached[layer.next[entry] as usize] |= layer.probability[entry] > 0.0 || set.reaches_impossible();
        }
        set.reaches_unlisted()
    }

    fn place(&self, step: usize, node: usize) -> String {
        let state = format!("state '{}'", self.problem.model().states.at(node));
        if self.stationary { state } else { format!("step {step}, {state}") }
    }
}
