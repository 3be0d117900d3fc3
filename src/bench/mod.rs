//! Measures solves of generated models, for `rcmdp bench`.

mod peak;
mod product;

use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;

use crate::engine::{Engine, Place};
use crate::model::{Ball, Constraint, Coupling, Model, Problem, Start};
use crate::plan::Horizon;
use crate::problems::{Garnet, queue};
use crate::{BackendKind, Result, Solution, Solver, Status, plan};

/// The reference gets the measured model if it takes no more transitions than this, and otherwise a smaller one.
const REFERENCE_WORK: usize = 20_000_000;
/// Under Wasserstein its work grows with the square of the states.
const REFERENCE_SPATIAL_STATES: usize = 600;
/// Under a shared radius it takes this many times as long.
const COUPLED_SLOWNESS: usize = 100;
/// A successor and a probability.
const BYTES_PER_TRANSITION: f64 = 8.0;

#[derive(Clone, Copy, Debug, Default, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Family {
    /// Random successors; its constraint is a floor under the utility
    #[default]
    Garnet,
    /// 3 actions and 3 successors; its constraint is a cap on the waiting
    Queue,
}

#[derive(Clone, Copy, Serialize)]
pub(crate) struct Workload {
    pub family: Family,
    pub states: usize,
    pub actions: usize,
    pub branching: usize,
    pub mixed_lengths: bool,
    pub horizon: usize,
    pub radius: f64,
    pub coupling: Coupling,
    pub seed: u64,
    /// Without one, the start is uniform.
    pub start: Option<usize>,
    /// Without one, it lies halfway between the richest policy's value and the best.
    pub threshold: Option<f64>,
}

/// A workload with its model.
pub(crate) struct Bench {
    workload: Workload,
    model: Arc<Model>,
    product_nanoseconds: f64,
}

#[derive(Serialize)]
pub(crate) struct Measurement {
    #[serde(flatten)]
    pub workload: Workload,
    pub transitions: usize,
    pub backend: BackendKind,
    pub adapter: Option<String>,
    /// The f32 sweeps of an unconstrained solve, without laying out the model.
    pub seconds: f64,
    pub prepare_seconds: f64,
    pub transitions_per_second: f64,
    /// For one transition of an f32 sparse product on the CPU.
    pub product_nanoseconds: f64,
    pub times_product: f64,
    /// Resident in this process, the model included.
    pub peak_bytes: Option<u64>,
    /// The relative difference in the optimum, on a model with `reference_states`.
    pub reference_difference: f64,
    pub reference_states: usize,
    pub device_seconds: Option<f64>,
    pub copy_bandwidth_share: Option<f64>,
    pub constrained: Option<Constrained>,
}

/// A whole solve under the family's constraint.
#[derive(Serialize)]
pub(crate) struct Constrained {
    pub status: Status,
    pub seconds: f64,
    pub peak_bytes: Option<u64>,
    pub reward: f64,
    pub upper_bound: Option<f64>,
    pub unconstrained_reward: f64,
    pub threshold: f64,
    /// An f32 solve of the same problem without the constraint, laying out the model included.
    pub unconstrained_seconds: f64,
    pub times_unconstrained: f64,
}

impl Workload {
    fn model(&self, states: usize) -> Result<Arc<Model>> {
        let garnet = Garnet::new(states, self.actions, self.branching).mixed_lengths(self.mixed_lengths);
        let model = match self.family {
            Family::Garnet => garnet.seed(self.seed).build()?,
            Family::Queue => queue(states.saturating_sub(1))?,
        };
        Ok(model.into())
    }

    fn problem(&self, model: Arc<Model>, ball: Ball) -> Result<Problem> {
        let start = self.start.map(Start::state).unwrap_or_default();
        let builder = match ball {
            Ball::Interval => Problem::builder(model.with_relative_intervals(self.radius), self.horizon),
            _ => Problem::builder(model, self.horizon).radius(self.radius),
        };
        builder.start(start).ball(ball).coupling(self.coupling).build()
    }

    fn solve_constrained(&self, problem: &Problem, solver: &Solver) -> Result<Constrained> {
        let (constraint, loose): (fn(f64) -> Constraint, f64) = match self.family {
            Family::Garnet => (|floor| Constraint::at_least("utility", floor), 0.0),
            Family::Queue => (|cap| Constraint::at_most("waiting", cap), (self.states * self.horizon) as f64),
        };
        let within = |threshold: f64| problem.to_builder().constraint(constraint(threshold)).build();
        let (unconstrained_reward, free) =
            solver.solve(&within(loose)?).map(|mut free| (free.reward, free.constraints.remove(0)))?;
        let threshold = self.threshold.unwrap_or((free.value + free.attainable) / 2.0);
        let unverified = solver.clone().verify(false);
        let mut times = (0..3).map(|_| Ok(timed(&unverified, problem)?.1)).collect::<Result<Vec<f64>>>()?;
        times.sort_by(f64::total_cmp);
        peak::reset();
        let (solution, seconds) = timed(solver, &within(threshold)?)?;
        Ok(Constrained {
            status: solution.status,
            seconds,
            peak_bytes: peak::bytes(),
            reward: solution.reward,
            upper_bound: solution.upper_bound,
            unconstrained_reward,
            threshold,
            unconstrained_seconds: times[1],
            times_unconstrained: seconds / times[1],
        })
    }
}

fn timed(solver: &Solver, problem: &Problem) -> Result<(Solution, f64)> {
    let started = Instant::now();
    Ok((solver.solve(problem)?, started.elapsed().as_secs_f64()))
}

impl Bench {
    pub fn new(workload: Workload) -> Result<Self> {
        let model = workload.model(workload.states)?;
        Ok(Self { workload, product_nanoseconds: product::nanoseconds(model.layer(0))?, model })
    }

    pub fn measure(&self, ball: Ball, solver: &Solver, constrained: bool) -> Result<Measurement> {
        let (problem, search) =
            (self.workload.problem(self.model.clone(), ball)?, solver.clone().verify(false));
        let transitions = self.model.transition_count();
        let swept = transitions as f64 * problem.horizon() as f64;
        let mut measurement = search.settings.run(plan::solve_work(&problem, false), |site| {
            // This comes first, so that compiling the shaders is not timed.
            let (reference_states, reference_difference) =
                self.against_reference(ball, &search.clone().backend(site.backend()))?;
            let (mut engine, started) = (Engine::new(&problem, site), Instant::now());
            peak::reset();
            let mut passes = Horizon::fast(&mut engine)?;
            let prepare_seconds = started.elapsed().as_secs_f64();
            site.monitor.begin(&format!("{} states, {ball}", self.workload.states), problem.horizon());
            passes.optimum(&[1.0])?;
            let (seconds, peak_bytes) = (started.elapsed().as_secs_f64() - prepare_seconds, peak::bytes());
            let mut device_seconds = None;
            if matches!(site.place, Place::Gpu(_)) {
                passes.backend.start_timing()?;
                passes.optimum(&[1.0])?;
                device_seconds = passes.backend.stop_timing()?.map(|time| time.as_secs_f64());
            }
            let bandwidth =
                if let Place::Gpu(device) = &site.place { Some(device.copy_bandwidth()?) } else { None };
            let streamed = BYTES_PER_TRANSITION * swept / device_seconds.unwrap_or(seconds);
            Ok(Measurement {
                workload: self.workload,
                transitions,
                backend: site.backend(),
                adapter: site.adapter(),
                seconds,
                prepare_seconds,
                transitions_per_second: swept / seconds,
                product_nanoseconds: self.product_nanoseconds,
                times_product: 1e9 * seconds / swept / self.product_nanoseconds,
                peak_bytes,
                reference_difference,
                reference_states,
                device_seconds,
                copy_bandwidth_share: bandwidth.map(|bandwidth| streamed / bandwidth),
                constrained: None,
            })
        })?;
        measurement.constrained =
            constrained.then(|| self.workload.solve_constrained(&problem, solver)).transpose()?;
        Ok(measurement)
    }

    fn against_reference(&self, ball: Ball, solver: &Solver) -> Result<(usize, f64)> {
        let Workload { states, actions, branching, horizon, .. } = self.workload;
        let affordable = REFERENCE_WORK / horizon / actions / branching;
        let spatial = if matches!(ball, Ball::Wasserstein(_)) { REFERENCE_SPATIAL_STATES } else { states };
        let affordable = if self.workload.coupling == Coupling::State {
            affordable / COUPLED_SLOWNESS
        } else {
            affordable
        };
        let checked = affordable.min(spatial).max(branching).min(states);
        let problem =
            Workload { start: None, ..self.workload }.problem(self.workload.model(checked)?, ball)?;
        let exact = Solver::new().backend(BackendKind::Reference).solve(&problem)?.reward;
        Ok((checked, (solver.solve(&problem)?.reward - exact).abs() / exact.abs().max(1.0)))
    }
}
