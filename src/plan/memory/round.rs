//! One round of refinement: forward to find the weights that matter, then backward to carry their bounds to the start.

use rayon::prelude::*;

use super::backup::{Backup, Finding, Task};
use super::cell::Cell;
use super::demand::{Demand, gather};
use super::polygon::polar;
use super::stage::Stage;
use super::tables::{Tables, open};
use crate::Result;
use crate::backend::memory::Games;
use crate::progress::Monitor;

/// The forward pass only has to find where the mass goes, so its tolerance is this many times as wide.
const FORWARD_ROUGHNESS: f64 = 4.0;

/// How hard a round tries.
#[derive(Clone, Copy, Debug)]
pub(super) struct Effort {
    /// The error at the start that one weight may leave.
    pub grain: f64,
    /// A game that carries mass m is played to within this over the square root of m.
    pub tolerance: f64,
}

/// How large a round was.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub tasks: usize,
    /// The sum of the square roots of their masses.
    pub root_masses: f64,
    /// In visits to an outcome.
    pub work: f64,
}

pub(super) struct Round<'a> {
    pub games: &'a mut dyn Games,
    pub monitor: &'a Monitor,
    pub should_stop: &'a (dyn Fn() -> bool + Sync),
    pub effort: Effort,
}

impl Round<'_> {
    /// `demands` are those on each node at the first step. The tables stay valid if it is told to stop halfway.
    pub fn run(self, tables: &mut Tables, mut demands: Vec<Vec<Demand>>) -> Result<Tally> {
        let Self { games, monitor, should_stop, effort } = self;
        let rough = effort.tolerance * FORWARD_ROUGHNESS;
        let mut backup = Backup { games, should_stop, grain: effort.grain, tolerance: rough, work: 0.0 };
        let mut steps: Vec<Vec<Task>> = Vec::new();
        for step in (0..tables.cells.len()).take_while(|_| !should_stop()) {
            let (cells, mut stage) = open(tables.setting, &mut tables.cells, step);
            let asked =
                demands.par_iter_mut().zip(&*cells).enumerate().filter(|(_, (own, _))| !own.is_empty());
            let chosen = asked.flat_map_iter(|(node, (own, cell))| {
                gather(cell, own, effort.grain).into_iter().map(move |demand| Task { node, demand })
            });
            let tasks: Vec<Task> = chosen.collect();
            let mut follow = |stage: &Stage, cell: &Cell, task: &Task, found: &[Finding]| {
                pass_on(stage, cell, task, found, &mut demands)
            };
            backup.run(&mut stage, cells, &tasks, Some(&mut follow))?;
            steps.push(tasks);
            monitor.advance(1)?;
        }
        backup.tolerance = effort.tolerance;
        for (step, tasks) in steps.iter().enumerate().rev().take_while(|_| !should_stop()) {
            let (cells, mut stage) = open(tables.setting, &mut tables.cells, step);
            backup.run(&mut stage, cells, tasks, None)?;
            monitor.advance(1)?;
        }
        let masses = steps.iter().flatten().map(|task| task.demand.mass);
        Ok(Tally {
            tasks: masses.clone().count(),
            root_masses: masses.map(f64::sqrt).sum(),
            work: backup.work,
        })
    }
}

/// Shares a task's mass among the actions whose bounds still lie above what is secured, and follows their laws.
fn pass_on(stage: &Stage, cell: &Cell, task: &Task, findings: &[Finding], demands: &mut [Vec<Demand>]) {
    let floor = cell.lower(task.demand.weight);
    let total: f64 = findings.iter().map(|finding| (finding.bound - floor).max(0.0)).sum();
    let mut ask = |node: usize, weight: f64, mass: f64| {
        if mass > 0.0 && stage.goes_on(node) {
            demands[node].push(Demand { weight, mass });
        }
    };
    for finding in findings.iter().filter(|finding| finding.bound > floor) {
        let share = task.demand.mass * (finding.bound - floor) / total;
        for (&set, (mass, weight)) in
            finding.sets.iter().zip(&finding.masses).filter_map(|(set, &masses)| Some((set, polar(masses)?)))
        {
            match set.checked_sub(stage.nodes()) {
                None => ask(set, weight, share * mass),
                Some(own) => {
                    let shaping = stage.elsewhere[own].secured.around_weight(weight);
                    shaping
                        .into_iter()
                        .for_each(|(cut, part)| ask(cut.node, cut.weight, share * mass * part));
                }
            }
        }
    }
}
