//! Measures solves of random models, for `rcmdp bench`.

mod peak;
mod product;

use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;

use crate::engine::{Engine, Place};
use crate::model::{Ball, Model, Problem};
use crate::plan::Horizon;
use crate::problems::Garnet;
use crate::{BackendKind, Result, Solver, Status, plan};

/// The reference gets the measured model if it takes no more transitions than this, and otherwise a smaller one.
const REFERENCE_WORK: usize = 20_000_000;
/// Under Wasserstein its work grows with the square of the states.
const REFERENCE_SPATIAL_STATES: usize = 600;
/// A successor and a probability.
const BYTES_PER_TRANSITION: f64 = 8.0;

#[derive(Clone, Copy, Serialize)]
pub(crate) struct Workload {
    pub states: usize,
    pub actions: usize,
    pub branching: usize,
    pub mixed_lengths: bool,
    pub horizon: usize,
    pub radius: f64,
    pub seed: u64,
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

/// A verified solve with a floor halfway between the greedy policy's utility and the highest.
#[derive(Serialize)]
pub(crate) struct Constrained {
    pub status: Status,
    pub seconds: f64,
    pub peak_bytes: Option<u64>,
    pub reward: f64,
    pub upper_bound: Option<f64>,
    pub unconstrained_reward: f64,
}

impl Workload {
    fn model(&self, states: usize) -> Result<Arc<Model>> {
        let garnet = Garnet::new(states, self.actions, self.branching).mixed_lengths(self.mixed_lengths);
        Ok(garnet.seed(self.seed).build()?.into())
    }

    fn problem(&self, model: Arc<Model>, ball: Ball) -> Result<Problem> {
        Problem::builder(model, self.horizon).ball(ball).radius(self.radius).build()
    }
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
        measurement.constrained = constrained.then(|| solve_constrained(&problem, solver)).transpose()?;
        Ok(measurement)
    }

    fn against_reference(&self, ball: Ball, solver: &Solver) -> Result<(usize, f64)> {
        let Workload { states, actions, branching, horizon, .. } = self.workload;
        let affordable = REFERENCE_WORK / horizon / actions / branching;
        let spatial = if matches!(ball, Ball::Wasserstein(_)) { REFERENCE_SPATIAL_STATES } else { states };
        let checked = affordable.min(spatial).clamp(branching, states);
        let problem = self.workload.problem(self.workload.model(checked)?, ball)?;
        let exact = Solver::new().backend(BackendKind::Reference).solve(&problem)?.reward;
        Ok((checked, (solver.solve(&problem)?.reward / exact - 1.0).abs()))
    }
}

fn solve_constrained(problem: &Problem, solver: &Solver) -> Result<Constrained> {
    let with_floor = |floor: f64| problem.to_builder().at_least("utility", floor).build();
    let (unconstrained_reward, utility) =
        solver.solve(&with_floor(0.0)?).map(|mut free| (free.reward, free.constraints.remove(0)))?;
    let problem = with_floor((utility.value + utility.attainable) / 2.0)?;
    peak::reset();
    let started = Instant::now();
    let solution = solver.solve(&problem)?;
    Ok(Constrained {
        status: solution.status,
        seconds: started.elapsed().as_secs_f64(),
        peak_bytes: peak::bytes(),
        reward: solution.reward,
        upper_bound: solution.upper_bound,
        unconstrained_reward,
    })
}
