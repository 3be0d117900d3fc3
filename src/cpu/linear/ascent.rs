//! The search's passes on a linear model, around any back end's backward pass.
//!
//! A tilt adds to each logit a mix of the signals' Q values, with weights that come from the state's occupancies.
//! If the states of a *cell* share those weights, the logits stay linear in the features within it. So the same search
//! gives a table, where every node is a cell, and a function that acts in any state.

use std::sync::Arc;

use rayon::prelude::*;

use super::flow::{self, Visits};
use crate::Result;
use crate::backend::linear::{Ascent, Backup, Decision, Grouping, Held, Pass, Sweeper};
use crate::backend::{GRACE, Reading, STRAY_SHARE, Tilt, UNREACHED};
use crate::features::Nodes;
use crate::linear::{Dynamics, Gains, softmax};
use crate::progress::Monitor;

/// The rows that pay for handing a step to another thread.
const GRAIN_ROWS: usize = 2048;

/// The policy at one step.
#[derive(Clone)]
struct Logits {
    by_row: Vec<f64>,
    /// For each cell, the weights on the features that give its logits. Empty for a table.
    by_cell: Vec<Vec<f64>>,
}

pub(crate) struct LinearAscent {
    sweeper: Box<dyn Sweeper>,
    dynamics: Arc<Dynamics>,
    gains: Vec<Gains>,
    groupings: Vec<Grouping>,
    pass: Pass,
    held: Vec<Logits>,
    kept: Vec<Logits>,
    /// By signal, then step.
    visits: Vec<Vec<Visits>>,
    monitor: Monitor,
}

impl LinearAscent {
    pub fn new(
        sweeper: Box<dyn Sweeper>,
        dynamics: Arc<Dynamics>,
        gains: &[Gains],
        groupings: &[Grouping],
        monitor: &Monitor,
    ) -> Self {
        let blank = |(step, nodes): (usize, &Arc<Nodes>)| Visits::new(nodes, groupings.get(step));
        Self {
            sweeper,
            gains: gains.to_vec(),
            groupings: groupings.to_vec(),
            pass: Pass::new(&dynamics, gains.len()),
            held: Vec::new(),
            kept: Vec::new(),
            visits: vec![dynamics.nodes.iter().enumerate().map(blank).collect(); gains.len()],
            dynamics,
            monitor: monitor.clone(),
        }
    }

    fn grain(&self) -> usize {
        GRAIN_ROWS.div_ceil(self.dynamics.nodes[self.held.len() / 2].row_count().max(1))
    }

    /// Sets the pass's policy from the logits.
    fn tabulate(&mut self) {
        let grain = self.grain();
        let steps = (&mut self.pass.policy, &self.held, &self.dynamics.nodes).into_par_iter();
        steps
            .with_min_len(grain)
            .for_each(|(policy, held, nodes)| *policy = nodes.softmax(held.by_row.clone()));
    }

    fn tilt(&mut self, tilt: &Tilt, apply: bool) -> Vec<f64> {
        let grain = self.grain();
        let Self { dynamics, gains, groupings, pass, held, visits, .. } = self;
        let steps = (held, &mut pass.policy, &pass.backups).into_par_iter().enumerate();
        let by_step = steps.with_min_len(grain).map(|(time, (held, policy, backups))| {
            let visits = visits.iter().map(|steps| &steps[time]).collect();
            let (nodes, grouping) = (&dynamics.nodes[time], groupings.get(time));
            Update { time, nodes, grouping, gains, backups, visits, tilt }.run(held, policy, apply)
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
    grouping: Option<&'a Grouping>,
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
        let floor = if self.grouping.is_none() { self.tilt.floor.ln() } else { f64::NEG_INFINITY };
        let kept = self.tilt.kept_share(self.grouping.is_some());
        let (mut changes, mut stepped) = (vec![0.0; signals], Vec::new());
        for node in (0..self.nodes.len()).filter(|&node| self.nodes.rows(node).len() > 1) {
            let (rows, cell) =
                (self.nodes.rows(node), self.grouping.map_or(node, |own| own.cell[node] as usize));
            stepped.clear();
            stepped.resize(rows.len(), 0.0);
            for (backup, push) in self.backups.iter().zip(&pushes[cell * signals..]) {
                let q = &backup.q[rows.clone()];
                stepped.iter_mut().zip(q).for_each(|(logit, own)| *logit += push * (own - q[0]));
            }
            lower_to_zero(&mut stepped);
            for (logit, &held) in stepped.iter_mut().zip(&held.by_row[rows.clone()]) {
                let before = if self.tilt.afresh { 0.0 } else { kept * held };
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
            weights.iter_mut().for_each(|weight| *weight *= kept);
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

impl Ascent for LinearAscent {
    fn hold(&mut self, weights: &[Vec<Vec<f64>>]) -> Result<()> {
        let Self { dynamics, groupings, .. } = self;
        let held = dynamics.nodes.par_iter().enumerate().map(|(step, nodes)| {
            let Some(by_cell) = weights.get(step) else {
                let cells = groupings.get(step).map_or(0, |grouping| grouping.count);
                let by_cell = vec![vec![0.0; dynamics.dimension()]; cells];
                return Logits { by_row: vec![0.0; nodes.row_count()], by_cell };
            };
            let rows = (0..nodes.len()).flat_map(|node| nodes.rows(node).map(move |row| (node, row)));
            let logit = |(node, row): (usize, usize)| {
                nodes.features.dot(row, &by_cell[groupings[step].cell[node] as usize])
            };
            Logits { by_row: rows.map(logit).collect(), by_cell: by_cell.clone() }
        });
        self.held = held.collect();
        self.tabulate();
        Ok(())
    }

    fn evaluate(&mut self) -> Result<Vec<f64>> {
        self.sweeper.sweep(&self.gains, Decision::Held, &mut self.pass, &self.monitor)?;
        Ok(self.pass.start_values(&self.dynamics, self.gains.len()))
    }

    fn survey(&mut self, inertia: f64, tilts: &[Tilt]) -> Result<Reading> {
        let values = self.evaluate()?;
        let grain = self.grain().div_ceil(self.held.len());
        let Self { dynamics, gains, groupings, pass, monitor, .. } = self;
        self.visits.par_iter_mut().with_min_len(grain).enumerate().try_for_each(|(signal, visits)| {
            flow::forward(dynamics, pass, (signal, &gains[signal]), groupings, visits, monitor)?;
            for Visits { by_cell, average, .. } in visits {
                average
                    .iter_mut()
                    .zip(by_cell)
                    .for_each(|(average, mass)| *average += (1.0 - inertia) * (*mass - *average));
            }
            Result::<()>::Ok(())
        })?;
        Ok(Reading { values, changes: self.predict(tilts)? })
    }

    fn predict(&mut self, tilts: &[Tilt]) -> Result<Vec<Vec<f64>>> {
        tilts.iter().map(|tilt| self.monitor.check().map(|()| self.tilt(tilt, false))).collect()
    }

    fn advance(&mut self, tilt: &Tilt) -> Result<()> {
        self.tilt(tilt, true);
        Ok(())
    }

    fn prune(&mut self, least: f64) -> Result<()> {
        if self.groupings.is_empty() {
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

    fn held(&mut self) -> Result<Held> {
        Ok(match self.groupings[..] {
            [] => Held::Table(self.pass.policy.clone()),
            _ => Held::Weights(self.held.iter().map(|held| held.by_cell.clone()).collect()),
        })
    }
}
