//! One signal's worst-case model against a policy, and where that model does its harm.

use rayon::prelude::*;
use serde::Serialize;

use super::unfold::against_memory;
use super::{AnyPolicy, worst_layer};
use crate::error::{invalid, require};
use crate::model::{Fitted, Label, Layer, Model, Policy, Problem, Signal, limits};
use crate::progress::Monitor;
use crate::{Result, Solver, engine};

/// What the adversary of one signal does to one policy. Values are in the signal's own units and sign.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Adversary {
    /// The signal.
    pub signal: String,
    /// Its expected total with no adversary.
    pub nominal: f64,
    /// Its expected total under the worst-case model.
    pub worst_case: f64,
    /// The problem on the worst-case model, with no further adversary. That model depends on the step.
    ///
    /// Against a policy with memory it depends on the memory too, so its states are `STATE#MEMORY`, except where an
    /// episode begins or ends, and it has only what can be reached.
    #[serde(skip)]
    pub problem: Problem,
    /// The policy, as a Markov policy on that model.
    #[serde(skip)]
    pub policy: Policy,
    /// For each step and each state of that model, the worst-case total from there on.
    #[serde(skip)]
    pub values: Vec<Vec<f64>>,
    /// Every state of the original model, the most exploited first.
    #[serde(skip)]
    pub states: Vec<Exposure>,
    /// The solver's settings that had no effect.
    pub warnings: Vec<String>,
}

/// How much of an adversary's harm is done in one state.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Exposure {
    /// The state.
    pub state: Label,
    /// What changing its rows costs, weighted by its nominal visits. These sum to the distance between the
    /// nominal total and the worst case.
    pub harm: f64,
    /// The expected number of times that an episode starts in it or enters it, with no adversary.
    pub nominal_visits: f64,
    /// The same under the worst-case model.
    pub worst_case_visits: f64,
}

impl Solver {
    /// The model within the balls that is worst for a policy on one signal: the reward, or one with a constraint.
    ///
    /// It is computed in f64 on the CPU, and holds every transition of every step.
    ///
    /// ```
    /// use rcmdp::{Problem, Solver};
    ///
    /// let problem = Problem::builder(rcmdp::problems::river_swim(5)?, 10).radius(0.05).build()?;
    /// let solution = Solver::new().solve(&problem)?;
    /// let adversary = Solver::new().adversary(&problem, &solution.policy, "reward")?;
    /// assert!((adversary.worst_case - solution.reward).abs() < 1e-9);
    /// println!("the most exploited state is {}", adversary.states[0].state);
    /// # Ok::<(), rcmdp::Error>(())
    /// ```
    pub fn adversary<'a>(
        &self,
        problem: &Problem,
        policy: impl Into<AnyPolicy<'a>>,
        signal: &str,
    ) -> Result<Adversary> {
        let (index, policy) = (find_signal(problem, signal)?, policy.into());
        let monitor = Monitor::new(self.settings.progress.clone());
        let adversary = self.settings.on_threads(|| match policy {
            AnyPolicy::Markov(policy) => {
                monitor.begin("finding the worst case", problem.horizon());
                against_markov(problem, &*policy.fitted_to(problem)?, index, &monitor)
            }
            AnyPolicy::Memory(policy) => against_memory(&Fitted::new(problem, policy)?, index, &monitor),
        })?;
        Ok(Adversary { warnings: self.compute_options().unused_without_back_end(self.spelling), ..adversary })
    }
}

pub(super) fn against_markov(
    problem: &Problem,
    policy: &Policy,
    index: usize,
    monitor: &Monitor,
) -> Result<Adversary> {
    let columns = problem.model().columns.len();
    let bytes = |layer: &Layer| {
        (layer.entry_count() + layer.row_count()) * (12 + 8 * columns) + 28 * layer.first_row.len() + 256
    };
    limits::fits_in_memory("the worst-case model", problem.over_steps(bytes))?;
    Attack { problem, policy, signal: problem.signals()[index] }.run(index, monitor)
}

/// For each node, the columns of an [`Exposure`].
pub(super) struct Tallies {
    pub harm: Vec<f64>,
    /// With no adversary, and with one.
    pub visits: [Vec<f64>; 2],
}

impl Tallies {
    /// Before the first step.
    pub fn new(problem: &Problem) -> Self {
        Self {
            harm: vec![0.0; problem.node_count()],
            visits: [(); 2].map(|()| problem.start_mass().to_vec()),
        }
    }

    pub fn ranked(&self, model: &Model) -> Vec<Exposure> {
        let exposure = |(node, state): (usize, Label)| Exposure {
            state,
            harm: self.harm[node],
            nominal_visits: self.visits[0][node],
            worst_case_visits: self.visits[1][node],
        };
        let mut states: Vec<Exposure> = model.states().iter().enumerate().map(exposure).collect();
        states.sort_by(|a, b| b.harm.total_cmp(&a.harm));
        states
    }
}

fn find_signal(problem: &Problem, name: &str) -> Result<usize> {
    let (column, signals) = (problem.model().find_column(name)?, problem.signals());
    let index = signals.iter().position(|signal| signal.column == column).ok_or_else(|| {
        invalid!(
            "'{name}' has no floor or cap, so nothing says whether its adversary wants less of it or more"
        )
    })?;
    let agrees = |other: &Signal| other.column != column || other.sign == signals[index].sign;
    require!(
        index == 0 || signals.iter().all(agrees),
        "'{name}' has a floor and a cap, each with its own adversary; give only one of them"
    );
    Ok(index)
}

struct Attack<'a> {
    problem: &'a Problem,
    policy: &'a Policy,
    signal: Signal,
}

impl Attack<'_> {
    fn run(&self, index: usize, monitor: &Monitor) -> Result<Adversary> {
        let Self { problem, signal, .. } = *self;
        let (model, zeros) = (problem.model(), vec![0.0; problem.node_count()]);
        let (mut layers, mut values, mut nominal) = (Vec::new(), Vec::new(), zeros.clone());
        let mut losses: Vec<Vec<f64>> = Vec::new();
        for step in (0..problem.horizon()).rev() {
            let (given, later) = (problem.layer(step), values.last().unwrap_or(&zeros));
            let laws = engine::worst_laws(problem, step, index, later, 0..given.row_count());
            let layer = worst_layer::build(problem, signal, given, laws);
            let (spared, worst) = (self.back_up(step, given, later), self.back_up(step, &layer, later));
            losses.push(spared.iter().zip(&worst).map(|(spared, worst)| (spared - worst).max(0.0)).collect());
            nominal = self.back_up(step, given, &nominal);
            values.push(worst);
            layers.push(layer);
            monitor.advance(1)?;
        }
        layers.reverse();
        values.reverse();
        losses.reverse();

        let mut harm = zeros;
        let nominal_visits = self.visits(
            |step| problem.layer(step),
            |step, node, mass| {
                harm[node] += problem.discount().powi(step as i32) * mass * losses[step][node];
            },
        );
        let visits = [nominal_visits, self.visits(|step| &layers[step], |_, _, _| {})];
        let states = Tallies { harm, visits }.ranked(model);

        let from_start = |values: &[f64]| {
            signal.sign * problem.start_mass().iter().zip(values).map(|(p, v)| p * v).sum::<f64>() + 0.0
        };
        let in_own_sign =
            |values: &Vec<f64>| values[..states.len()].iter().map(|v| signal.sign * v + 0.0).collect();
        Ok(Adversary {
            signal: model.columns[signal.column].name.clone(),
            nominal: from_start(&nominal),
            worst_case: from_start(&values[0]),
            problem: problem.nominal_on(Model { stationary: false, ..model.with_layers(layers) })?,
            policy: self.policy.clone(),
            values: values.iter().map(in_own_sign).collect(),
            states,
            warnings: Vec::new(),
        })
    }

    /// Each node's expected value when `layer` governs one step and `later` follows.
    fn back_up(&self, step: usize, layer: &Layer, later: &[f64]) -> Vec<f64> {
        let (problem, rule) = (self.problem, self.policy.rule(step));
        let outcome = |row: usize, entry: usize| {
            let next = layer.next[entry] as usize;
            let future = if problem.continues(step, next) { problem.discount() * later[next] } else { 0.0 };
            layer.probability[entry] * (self.signal.listed(layer, row, entry) + future)
        };
        let value = |node: usize| {
            let q = |row: usize| layer.entries(row).map(|entry| outcome(row, entry)).sum::<f64>();
            layer.rows(node).map(|row| rule.probability(layer, node, row) * q(row)).sum()
        };
        (0..problem.node_count()).into_par_iter().with_min_len(256).map(value).collect()
    }

    /// The expected visits to each state. `deciding` is told the probability of each step and node.
    fn visits<'l>(
        &self,
        layer_at: impl Fn(usize) -> &'l Layer,
        mut deciding: impl FnMut(usize, usize, f64),
    ) -> Vec<f64> {
        let problem = self.problem;
        let (mut here, mut visits) = (problem.start_mass().to_vec(), problem.start_mass().to_vec());
        for step in 0..problem.horizon() {
            let (layer, rule, mut arriving) = (layer_at(step), self.policy.rule(step), vec![0.0; here.len()]);
            for (node, &mass) in here.iter().enumerate().filter(|(_, mass)| **mass > 0.0) {
                deciding(step, node, mass);
                for (row, entry) in
                    layer.rows(node).flat_map(|row| layer.entries(row).map(move |at| (row, at)))
                {
                    let next = layer.next[entry] as usize;
                    let moved = mass * rule.probability(layer, node, row) * layer.probability[entry];
                    visits[problem.model().state_of(next)] += moved;
                    arriving[next] += if problem.continues(step, next) { moved } else { 0.0 };
                }
            }
            here = arriving;
        }
        visits
    }
}
