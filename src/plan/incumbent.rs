//! The best policy so far, always with the judge's values.

use super::goal::Goal;
use crate::Result;
use crate::engine::Engine;
use crate::model::Policy;

pub(super) struct Incumbent<'a> {
    goal: &'a Goal,
    pub policy: Policy,
    pub values: Vec<f64>,
}

impl<'a> Incumbent<'a> {
    pub fn new(goal: &'a Goal, policy: Policy, values: Vec<f64>) -> Self {
        Self { goal, policy, values }
    }

    pub fn would_take(&self, values: &[f64]) -> bool {
        self.goal.prefers(values, &self.values)
    }

    pub fn offer(&mut self, policy: Policy, values: Vec<f64>) {
        if self.would_take(&values) {
            (self.policy, self.values) = (policy, values);
        }
    }

    /// Has the judge evaluate a policy, keeps it if it is better, and returns its values.
    pub fn try_policy(&mut self, engine: &mut Engine, policy: Policy) -> Result<Vec<f64>> {
        let values = engine.verify(|judge| judge.evaluate(&policy))?;
        self.offer(policy, values.clone());
        Ok(values)
    }
}
