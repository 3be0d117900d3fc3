//! How much to draw, and the problem that the oracle is then given.

use super::bound::{check_delta, check_epsilon};
use super::tally::{Domain, Tally};
use super::{Magnitude, SampleBound, Simulator, sampling};
use crate::engine::Engine;
use crate::error::{invalid, require};
use crate::model::limits::{self, MAX_HORIZON};
use crate::model::{Ball, Geometry, Model, PayoffKind, Problem, ProblemBuilder};
use crate::progress::Monitor;
use crate::request::LearnOptions;
use crate::{Error, Result, Solution, Solver, plan};

/// For one row, after pooling.
pub(crate) const MAX_DRAWS: f64 = 1e18;

/// Learns a policy from a [`Simulator`]: first [`Self::sample`], then [`Sampled::solve`].
///
/// ```
/// use rcmdp::{Learner, Problem, Solver};
///
/// let truth = Problem::builder(rcmdp::problems::river_swim(5)?, 10).radius(0.05).at_most("effort", 8.0).build()?;
/// let solver = Solver::new();
/// let learned = Learner::new().epsilon(0.1).delta(0.05).sample_table(&truth, &solver)?.solve(&solver)?;
/// assert!(solver.evaluate(&truth, &learned.policy)?.constraints[0].value <= 8.1);
/// # Ok::<(), rcmdp::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Learner(pub(crate) LearnOptions);

/// An empirical model, with the question that is asked of it. Save the model if the draws were costly.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sampled {
    /// The problem as it was stated, on the empirical model.
    pub problem: Problem,
    /// The draws for each step, state and action.
    pub per_row: u64,
    /// The draws in all.
    pub total: f64,
    /// How far the oracle's thresholds lie on the safe side of those that were asked for; negative if looser.
    pub margin: f64,
    /// The oracle's price for a unit of shortfall; `None` for hard constraints.
    pub penalty: Option<f64>,
    warnings: Vec<String>,
}

impl Learner {
    /// Give it [`Self::samples`], or [`Self::epsilon`] and [`Self::delta`].
    pub fn new() -> Self {
        Self::default()
    }

    /// The draws for each step, state and action. Without an epsilon, the constraints are hard.
    pub fn samples(self, samples: u64) -> Self {
        Self(LearnOptions { samples: Some(samples), ..self.0 })
    }

    /// The sub-optimality and violation to allow, in the signals' own units. Each threshold is loosened by a third
    /// of it, and held by the paper's penalty.
    pub fn epsilon(self, epsilon: f64) -> Self {
        Self(LearnOptions { epsilon: Some(epsilon), ..self.0 })
    }

    /// Draws as often as the theorems ask for epsilon to hold with probability `1 - 3 delta`.
    pub fn delta(self, delta: f64) -> Self {
        Self(LearnOptions { delta: Some(delta), ..self.0 })
    }

    /// The problem's own constant in the theorem for KL.
    pub fn zeta(self, zeta: f64) -> Self {
        Self(LearnOptions { zeta: Some(zeta), ..self.0 })
    }

    /// Whether to tighten each threshold by epsilon first, so that the true one is met.
    pub fn strict(self, strict: bool) -> Self {
        Self(LearnOptions { strict, ..self.0 })
    }

    /// Whether a stationary simulator's draws from all steps go into one table.
    pub fn pool(self, pool: bool) -> Self {
        Self(LearnOptions { pool, ..self.0 })
    }

    /// The same seed gives the same draws on any number of threads. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self(LearnOptions { seed, ..self.0 })
    }

    /// Draws from a simulator, on the solver's threads. `state` sets the rest of the problem, which is checked
    /// before the first draw.
    pub fn sample(
        &self,
        simulator: &dyn Simulator,
        horizon: usize,
        state: impl FnOnce(ProblemBuilder) -> ProblemBuilder,
        solver: &Solver,
    ) -> Result<Sampled> {
        self.sample_over(simulator, Some(horizon), state, solver)
    }

    /// [`Self::sample`] for a problem with no last step. The simulator must be stationary, and the draws are given by
    /// [`Self::samples`], since the theorems are about a horizon.
    pub fn sample_without_horizon(
        &self,
        simulator: &dyn Simulator,
        state: impl FnOnce(ProblemBuilder) -> ProblemBuilder,
        solver: &Solver,
    ) -> Result<Sampled> {
        self.sample_over(simulator, None, state, solver)
    }

    pub(crate) fn sample_over(
        &self,
        simulator: &dyn Simulator,
        horizon: Option<usize>,
        state: impl FnOnce(ProblemBuilder) -> ProblemBuilder,
        solver: &Solver,
    ) -> Result<Sampled> {
        require!(horizon != Some(0), "the horizon must be at least 1");
        limits::at_most("the horizon", horizon.unwrap_or(0), MAX_HORIZON)?;
        let (domain, stationary) = (Domain::of(simulator)?, simulator.is_stationary());
        require!(stationary || horizon.is_some(), "a simulator that is not stationary needs a horizon");
        let monitor = Monitor::new(solver.settings.progress.clone());
        let mut outline =
            sampling::rows(simulator, &domain, horizon.filter(|_| !stationary).unwrap_or(1), &monitor)?;
        outline.iter_mut().try_for_each(|tally| tally.add(&domain, &domain.stand_in(&tally.query), 1))?;
        let outline =
            state(Problem::over(domain.model(&outline, stationary, &monitor)?.into(), horizon)).build()?;
        self.draw((simulator, &domain), &outline, solver, Ok)
    }

    /// Draws from a problem's own table, in a time that does not depend on the number of draws.
    pub fn sample_table(&self, truth: &Problem, solver: &Solver) -> Result<Sampled> {
        let mut sampled = if truth.ball() == Ball::Interval && truth.confidence().is_none() {
            // As a ball keeps its radius, an interval keeps its reach to either side of the probability.
            let table = truth.model().with_shifted_intervals(-1.0, [-1.0, 1.0])?;
            let recentre = |drawn: Model| drawn.with_shifted_intervals(1.0, [0.0, 1.0]);
            self.draw((&table, &Domain::of(&table)?), truth, solver, recentre)?
        } else {
            let table: &Model = truth.given_model();
            self.draw((table, &Domain::of(table)?), truth, solver, Ok)?
        };
        let unsaid = truth.warnings().into_iter().filter(|warning| !sampled.warnings.contains(warning));
        sampled.warnings.extend(unsaid.collect::<Vec<_>>());
        Ok(sampled)
    }

    /// `asked` has the settings, on a model with the simulator's rows. `finish` has the last word on the model.
    fn draw(
        &self,
        (simulator, domain): (&dyn Simulator, &Domain),
        asked: &Problem,
        solver: &Solver,
        finish: impl FnOnce(Model) -> Result<Model>,
    ) -> Result<Sampled> {
        require!(!self.0.pool || simulator.is_stationary(), "only a stationary simulator can pool its steps");
        self.0.check()?;
        if self.0.epsilon.is_some() {
            asked.require_plain_totals("an epsilon, with its bound on the samples,")?;
        }
        // With no horizon there is one step to draw from.
        let horizon = if asked.is_endless() { 1 } else { asked.horizon() };
        let widths = self.0.epsilon.map(|epsilon| Widths::of(domain, asked, epsilon)).transpose()?;
        let (steps, pooled) = if self.0.pool { (1, horizon as u64) } else { (horizon, 1) };
        let wanted = self.per_row(asked, widths, pooled)? * pooled;

        let monitor = Monitor::new(solver.settings.progress.clone());
        let mut tallies = sampling::rows(simulator, domain, steps, &monitor)?;
        let (drawn, model) = solver.settings.on_threads(|| {
            let drawn = sampling::draw(simulator, domain, &mut tallies, (wanted, self.0.seed), &monitor)?;
            Ok((drawn, domain.model(&tallies, self.0.pool || asked.is_endless(), &monitor)?))
        })?;
        let problem = asked.to_builder().on_model(finish(model)?).build()?;
        let mut warnings = problem.warnings();
        warnings.extend(unknown_successors(domain, &tallies, &problem));
        warnings.extend(self.0.unused(asked.ball(), solver.spelling));
        if drawn < wanted {
            warnings
                .push(format!("sampling stopped early, after {drawn} of the {wanted} draws for each row"));
        }
        let epsilon = self.0.epsilon.unwrap_or(0.0);
        Ok(Sampled {
            problem,
            per_row: drawn / pooled,
            total: drawn as f64 * tallies.len() as f64,
            margin: f64::from(self.0.strict) * epsilon - epsilon / 3.0,
            penalty: widths.map(|widths| 6.0 * horizon as f64 * widths.reward / epsilon),
            warnings,
        })
    }

    fn per_row(&self, asked: &Problem, widths: Option<Widths>, pooled: u64) -> Result<u64> {
        self.0.delta.map(check_delta).transpose()?;
        let needed = match (self.0.samples, self.0.epsilon.zip(widths), self.0.delta) {
            (Some(0), ..) => return Err(invalid!("the number of samples must be at least 1")),
            (Some(samples), _, None) => {
                Magnitude { log10: (samples as f64).log10(), count: Some(samples as f64) }
            }
            (None, Some((epsilon, widths)), Some(delta)) => {
                require!(
                    !asked.set().is_shared,
                    "no theorem bounds the samples under the coupling 'state'; give their number with --samples"
                );
                let (states, actions) = (asked.model().states().len(), asked.model().actions().len());
                let mut bound = SampleBound::new(asked.horizon(), states, actions, epsilon, delta)
                    .payoff_range(widths.widest);
                // With one state, any positive diameter will do.
                let diameter =
                    asked.geometry().map(Geometry::diameter).map(|size| size.max(f64::MIN_POSITIVE));
                (bound.zeta, bound.diameter) = (self.0.zeta, diameter);
                let mut radii = asked.row_radii();
                radii.dedup();
                let each = radii.into_iter().map(|radius| bound.per_row(asked.ball(), radius));
                each.reduce(|a, b| Ok(std::cmp::max_by(a?, b?, |a, b| a.log10.total_cmp(&b.log10))))
                    .unwrap_or(Ok(Magnitude::from_ln(0.0)))?
            }
            _ => unreachable!("the options were checked"),
        };
        match needed.count {
            Some(count) if count * pooled as f64 <= MAX_DRAWS => Ok(self.0.samples.unwrap_or(count as u64)),
            _ => Err(Error::Limit(format!(
                "each row would need {} draws, over the limit of {MAX_DRAWS:e}; give a smaller number with --samples",
                needed.times(pooled as f64)
            ))),
        }
    }
}

/// The theorems have payoffs from 0 to 1. These carry them over to the user's units.
#[derive(Clone, Copy)]
struct Widths {
    reward: f64,
    widest: f64,
}

impl Widths {
    fn of(domain: &Domain, asked: &Problem, epsilon: f64) -> Result<Self> {
        let width = |signal: &crate::model::Signal| {
            let spec = &domain.signals[signal.column];
            let missing = || invalid!("an epsilon needs the range of the signal '{}'", spec.name);
            spec.range.map(|(low, high)| high - low).ok_or_else(missing)
        };
        let widths: Vec<f64> = asked.signals().iter().map(width).collect::<Result<_>>()?;
        // Any scale suits a constant signal.
        let positive = |width: f64| if width > 0.0 { width } else { 1.0 };
        let widest = positive(widths.iter().copied().fold(0.0, f64::max));
        check_epsilon(epsilon, widest * asked.horizon() as f64)?;
        Ok(Self { reward: positive(widths[0]), widest })
    }
}

fn unknown_successors(domain: &Domain, tallies: &[Tally], problem: &Problem) -> Option<String> {
    if !problem.is_robust() || tallies.iter().all(|tally| tally.is_complete) {
        return None;
    }
    if problem.set().reaches_impossible() && !problem.set().reaches_unlisted() {
        return Some(
            "the simulator does not list its outcomes, so one that was never drawn is out of the adversary's \
             reach; list them, or use the reach anywhere"
                .to_owned(),
        );
    }
    let mut used = problem.signals().iter().filter_map(|signal| domain.signals.get(signal.column));
    let signal =
        used.find(|signal| signal.kind == PayoffKind::NextState && problem.ball().reaches_unlisted())?;
    let unseen = domain.never_entered(tallies);
    Some(format!(
        "{} states were never drawn, '{}' among them, so what '{}' pays on entering them is unknown and was \
         taken as near 0; list the simulator's outcomes",
        unseen.len(),
        domain.states.at(*unseen.first()?),
        signal.name
    ))
}

impl Sampled {
    /// Runs the oracle. The values and the status describe the empirical model, against the thresholds as asked.
    ///
    /// The solver says where to compute, and for how long. The penalty is [`Self::penalty`] and there is no
    /// certificate, so the solver's own settings for those give a warning.
    pub fn solve(&self, solver: &Solver) -> Result<Solution> {
        solver.search_options().check_for_learning()?;
        let mut aimed = self.problem.to_builder();
        for constraint in &mut aimed.constraints {
            constraint.threshold += constraint.sense.sign() * self.margin;
        }
        let (aimed, asked) = (aimed.build()?, self.problem.constraints());
        let settings = solver.settings_for(&aimed);
        let solution = settings.run(plan::solve_work(&aimed, settings.verify), |site| {
            let mut engine = Engine::new(&aimed, site);
            let mut answer = plan::solve(&mut engine, self.penalty)?;
            // A bound under tighter thresholds says nothing about the ones that were asked for.
            answer.upper_bound = answer.upper_bound.filter(|_| self.margin <= 0.0 || asked.is_empty());
            Ok(answer.report_on(asked, self.warnings.clone(), site, engine.seconds()).for_objective(&aimed))
        })?;
        let search = solver.search_options();
        let mut unused =
            solver.spelling.unused([search.softening()], "the learner sets its own, from its epsilon");
        unused.extend(search.unused_without_certificate(solver.spelling));
        Ok(solver.with_unused(solution, unused))
    }
}
