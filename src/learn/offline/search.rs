//! The constrained search's passes on a linear model.
//!
//! A tilt adds to each logit a mix of the signals' Q values, with weights that come from the state's occupancies.
//! If the states of a *cell* share those weights, the logits stay linear in the features within it. So the same search
//! gives a table, where every node is a cell, and a function that acts in any state.

use std::sync::Arc;

use rayon::prelude::*;

use super::cells::Partition;
use super::flow::{self, Visits};
use super::operator::{Operator, Plan, SecondOpinion};
use crate::Result;
use crate::backend::linear::{Backup, Decision};
use crate::backend::{GRACE, Reading, STRAY_SHARE, Tilt, UNREACHED};
use crate::model::linear::{FeatureRule, Gains, Nodes, softmax};
use crate::plan::Survey;
use crate::plan::search::{Climber, Judged, Planner, Pricer};

/// The rows that pay for handing a step to another thread.
const GRAIN_ROWS: usize = 2048;
/// The search's budget is set for tabular transitions, which are swept this much faster than a unit of
/// [`Dynamics::work`](crate::model::linear::Dynamics::work).
const WORK_FACTOR: f64 = 2.0;

/// The policy at one step.
#[derive(Clone, Default)]
struct Logits {
    by_row: Vec<f64>,
    /// For each cell, the weights on the features that give its logits. Empty for a table.
    by_cell: Vec<Vec<f64>>,
}

pub(super) struct LinearClimber<'a> {
    operator: &'a mut Operator,
    /// For each step; empty for a table.
    partitions: &'a [Partition],
    held: Vec<Logits>,
    kept: Vec<Logits>,
    /// By signal, then step.
    visits: Vec<Vec<Visits>>,
    judge: &'a mut SecondOpinion,
    /// The whole model with its cells, while the search runs on a sketch of it.
    whole: Option<(&'a mut Operator, &'a [Partition])>,
}

fn blank_visits(operator: &Operator, partitions: &[Partition]) -> Vec<Vec<Visits>> {
    let blank = |(step, nodes): (usize, &Arc<Nodes>)| Visits::new(nodes, partitions.get(step));
    vec![operator.dynamics.nodes.iter().enumerate().map(blank).collect(); operator.gains.len()]
}

impl<'a> LinearClimber<'a> {
    pub fn new(
        operator: &'a mut Operator,
        partitions: &'a [Partition],
        judge: &'a mut SecondOpinion,
    ) -> Self {
        let visits = blank_visits(operator, partitions);
        let held = vec![Logits::default(); operator.dynamics.horizon()];
        Self { operator, partitions, held, kept: Vec::new(), visits, judge, whole: None }
    }

    /// It moves to the whole model, which has the same cells, when its policy is first judged.
    pub fn scouting_for(self, whole: &'a mut Operator, partitions: &'a [Partition]) -> Self {
        Self { whole: Some((whole, partitions)), ..self }
    }

    fn plan(&self) -> Plan {
        if self.partitions.is_empty() {
            return Plan::Table(self.operator.pass.policy.clone());
        }
        let rule = |(partition, held): (&Partition, &Logits)| FeatureRule::Softmax {
            gauges: partition.gauges.clone(),
            cells: partition.cells.clone(),
            weights: held.by_cell.clone(),
        };
        Plan::Function(self.partitions.iter().zip(&self.held).map(rule).collect())
    }

    fn leave_the_sketch(&mut self) {
        let Some((operator, partitions)) = self.whole.take() else { return };
        self.visits = blank_visits(operator, partitions);
        self.operator = operator;
        self.partitions = partitions;
        let steps =
            (std::mem::take(&mut self.held), &self.operator.dynamics.nodes, self.partitions).into_par_iter();
        let held = steps.map(|(Logits { by_cell, .. }, nodes, partition)| {
            let rows = (0..nodes.len()).flat_map(|node| nodes.rows(node).map(move |row| (node, row)));
            let logit = |(node, row): (usize, usize)| {
                nodes.features.dot(row, &by_cell[partition.cell[node] as usize])
            };
            Logits { by_row: rows.map(logit).collect(), by_cell }
        });
        self.held = held.collect();
        self.tabulate();
    }

    fn grain(&self) -> usize {
        GRAIN_ROWS.div_ceil(self.operator.dynamics.nodes[self.held.len() / 2].row_count().max(1))
    }

    /// Sets the operator's policy from the logits.
    fn tabulate(&mut self) {
        let grain = self.grain();
        let steps =
            (&mut self.operator.pass.policy, &self.held, &self.operator.dynamics.nodes).into_par_iter();
        steps.with_min_len(grain).for_each(|(policy, held, nodes)| {
            policy.clone_from(&held.by_row);
            (0..nodes.len()).for_each(|node| softmax(&mut policy[nodes.rows(node)]));
        });
    }

    fn tilt(&mut self, tilt: &Tilt, apply: bool) -> Vec<f64> {
        let grain = self.grain();
        let Operator { dynamics, gains, pass, .. } = &mut *self.operator;
        let steps = (&mut self.held, &mut pass.policy, &pass.backups).into_par_iter().enumerate();
        let by_step = steps.with_min_len(grain).map(|(time, (held, policy, backups))| {
            let visits = self.visits.iter().map(|steps| &steps[time]).collect();
            let (nodes, partition) = (&dynamics.nodes[time], self.partitions.get(time));
            Update { time, nodes, partition, gains, backups, visits, tilt }.run(held, policy, apply)
        });
        let add = |later: Vec<f64>, now: &Vec<f64>| {
            now.iter().zip(later).map(|(a, b)| a + dynamics.discount * b).collect()
        };
        by_step.collect::<Vec<_>>().iter().rev().fold(vec![0.0; gains.len()], add)
    }
}

/// The update of one step.
struct Update<'a> {
    time: usize,
    nodes: &'a Nodes,
    partition: Option<&'a Partition>,
    gains: &'a [Gains],
    backups: &'a [Backup],
    visits: Vec<&'a Visits>,
    tilt: &'a Tilt,
}

impl Update<'_> {
    /// By cell and signal, the logits added per unit of Q.
    fn pushes(&self) -> Vec<f64> {
        let mut pushes = Vec::with_capacity(self.visits[0].by_cell.len() * self.visits.len());
        for cell in 0..self.visits[0].by_cell.len() {
            let shares = self.visits.iter().zip(&self.tilt.share);
            let usual: f64 = shares.map(|(visits, share)| share * (visits.average[cell] + UNREACHED)).sum();
            let pulls = self.visits.iter().zip(&self.tilt.pull);
            pushes.extend(
                pulls.map(|(visits, pull)| pull * ((visits.by_cell[cell] + UNREACHED) / usual + STRAY_SHARE)),
            );
        }
        pushes
    }

    /// The first-order change in each signal.
    fn run(&self, held: &mut Logits, policy: &mut [f64], apply: bool) -> Vec<f64> {
        let (signals, pushes) = (self.visits.len(), self.pushes());
        // A floor is not linear in the features, so a function goes without.
        let floor = if self.partition.is_none() { self.tilt.floor.ln() } else { f64::NEG_INFINITY };
        let (mut changes, mut stepped) = (vec![0.0; signals], Vec::new());
        for node in (0..self.nodes.len()).filter(|&node| self.nodes.rows(node).len() > 1) {
            let (rows, cell) =
                (self.nodes.rows(node), self.partition.map_or(node, |own| own.cell[node] as usize));
            stepped.clear();
            stepped.resize(rows.len(), 0.0);
            for (backup, push) in self.backups.iter().zip(&pushes[cell * signals..]) {
                let q = &backup.q[rows.clone()];
                stepped.iter_mut().zip(q).for_each(|(logit, own)| *logit += push * (own - q[0]));
            }
            lower_to_zero(&mut stepped);
            for (logit, &held) in stepped.iter_mut().zip(&held.by_row[rows.clone()]) {
                let before = if self.tilt.afresh { 0.0 } else { held };
                *logit = (before + *logit).max(floor + (self.tilt.boost * *logit + GRACE).min(0.0));
            }
            lower_to_zero(&mut stepped);
            if apply {
                held.by_row[rows.clone()].copy_from_slice(&stepped);
                softmax(&mut stepped);
                policy[rows].copy_from_slice(&stepped);
                continue;
            }
            softmax(&mut stepped);
            for (signal, change) in changes.iter_mut().enumerate() {
                let (gains, Backup { q, values, .. }) =
                    (&self.gains[signal].steps[self.time], &self.backups[signal]);
                let advantages = stepped
                    .iter()
                    .zip(&q[rows.clone()])
                    .map(|(new, &q)| new * (gains.clip(q) - values[node]));
                *change += self.visits[signal].by_node[node] * advantages.sum::<f64>();
            }
        }
        for (weights, pushes) in held.by_cell.iter_mut().zip(pushes.chunks(signals)).filter(|_| apply) {
            if self.tilt.afresh {
                weights.fill(0.0);
            }
            for (backup, push) in self.backups.iter().zip(pushes) {
                // Features sum to 1, so a constant changes no probability, and leaving it out saves digits.
                let mean = backup.weights.iter().sum::<f64>() / weights.len() as f64;
                weights
                    .iter_mut()
                    .zip(&backup.weights)
                    .for_each(|(weight, own)| *weight += push * (own - mean));
            }
        }
        changes
    }
}

fn lower_to_zero(logits: &mut [f64]) {
    let top = logits.iter().copied().fold(f64::MIN, f64::max);
    logits.iter_mut().for_each(|logit| *logit -= top);
}

impl Planner for LinearClimber<'_> {
    type Policy = Plan;

    /// An estimated mass can be negative, so value iteration bounds nothing; and a mix of functions is no function.
    fn pricer(&mut self) -> Option<&mut dyn Pricer> {
        None
    }

    fn judge_held(&mut self) -> Result<Judged<Plan>> {
        self.leave_the_sketch();
        let seen = self.evaluate()?;
        let policy = self.plan();
        Ok(Judged { values: self.judge.confirm(&policy, seen)?, policy })
    }
}

impl Climber for LinearClimber<'_> {
    fn hold_base(&mut self) -> Result<()> {
        let dynamics = &self.operator.dynamics;
        for (step, (held, nodes)) in self.held.iter_mut().zip(&dynamics.nodes).enumerate() {
            let cells = self.partitions.get(step).map_or(0, |partition| partition.count);
            *held = Logits {
                by_row: vec![0.0; nodes.row_count()],
                by_cell: vec![vec![0.0; dynamics.dimension()]; cells],
            };
        }
        self.tabulate();
        Ok(())
    }

    fn evaluate(&mut self) -> Result<Vec<f64>> {
        self.operator.sweep(Decision::Held)
    }

    fn survey(&mut self, Survey { inertia, .. }: Survey, tilts: &[Tilt]) -> Result<Reading> {
        let values = self.evaluate()?;
        let grain = self.grain().div_ceil(self.held.len());
        let Operator { dynamics, gains, pass, monitor, .. } = &*self.operator;
        self.visits.par_iter_mut().with_min_len(grain).enumerate().for_each(|(signal, visits)| {
            flow::forward(dynamics, pass, (signal, &gains[signal]), self.partitions, visits);
            for Visits { by_cell, average, .. } in visits {
                average
                    .iter_mut()
                    .zip(by_cell)
                    .for_each(|(average, mass)| *average += (1.0 - inertia) * (*mass - *average));
            }
        });
        monitor.advance(gains.len() * dynamics.horizon())?;
        Ok(Reading { values, changes: self.predict(tilts)? })
    }

    fn predict(&mut self, tilts: &[Tilt]) -> Result<Vec<Vec<f64>>> {
        Ok(tilts.iter().map(|tilt| self.tilt(tilt, false)).collect())
    }

    fn advance(&mut self, tilt: &Tilt) -> Result<()> {
        self.tilt(tilt, true);
        Ok(())
    }

    fn prune(&mut self, least: f64) -> Result<()> {
        if self.partitions.is_empty() {
            // Each node's highest logit is 0.
            let logits = self.held.iter_mut().flat_map(|held| &mut held.by_row);
            logits.filter(|logit| **logit < least.ln()).for_each(|logit| *logit = f64::NEG_INFINITY);
            self.tabulate();
        }
        Ok(())
    }

    fn keep(&mut self) -> Result<()> {
        self.kept.clone_from(&self.held);
        Ok(())
    }

    fn restore(&mut self) -> Result<()> {
        self.held.clone_from(&self.kept);
        self.tabulate();
        Ok(())
    }

    fn pass_work(&self) -> f64 {
        WORK_FACTOR * self.operator.dynamics.work()
    }

    fn pass_units(&self) -> usize {
        self.held.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::Scope;
    use crate::engine::Work;
    use crate::offline::design::Design;
    use crate::offline::estimate::Estimate;
    use crate::offline::{Features, OfflineProblem};
    use crate::problems::{AmericanPut, RandomLinear};

    #[test]
    fn a_small_step_changes_the_values_as_predicted() {
        let truth = RandomLinear::default().build().unwrap();
        let put =
            (AmericanPut::new(0.5).unwrap().log(4000, 0).unwrap(), AmericanPut::anchors(3).unwrap().into());
        let inputs: [(_, Features); 2] = [(truth.log(300, 0).unwrap(), truth.features().clone().into()), put];
        for ((log, features), radius) in inputs.iter().flat_map(|inputs| [(inputs, 0.0), (inputs, 0.15)]) {
            let problem = OfflineProblem::builder(log.clone(), features.clone())
                .radius(radius)
                .discount(0.9)
                .horizon(4);
            let problem = problem.at_most("utility", 0.0).build().unwrap();
            let check = |site: &crate::engine::Site| {
                let (_, mut planner) = Estimate::fit(&problem, Design::new(&problem, &site.monitor)?, site)?;
                // The prediction leaves out the clip, so put that out of reach.
                let steps = planner.fast.gains.iter_mut().flat_map(|gains| &mut gains.steps);
                steps.for_each(|step| (step.low, step.high) = (-1e9, 1e9));
                let mut climber = LinearClimber::new(&mut planner.fast, &[], &mut planner.second);
                let tilt = Tilt::plain(vec![1e-5, 2e-5], vec![0.5, 0.5]);
                climber.hold_base()?;
                let Reading { values, changes } =
                    climber.survey(Survey::exact(Scope::AllRows), std::slice::from_ref(&tilt))?;
                climber.advance(&tilt)?;
                for ((after, before), predicted) in
                    climber.evaluate()?.into_iter().zip(values).zip(&changes[0])
                {
                    let change = after - before;
                    assert!(
                        (change / predicted - 1.0).abs() < 1e-2,
                        "{change} for {predicted} at radius {radius}"
                    );
                }
                Ok(())
            };
            crate::Solver::new().settings.run(Work { per_step: 0.0, total: 0.0 }, check).unwrap();
        }
    }
}
