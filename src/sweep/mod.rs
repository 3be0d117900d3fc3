//! Solves one model at every combination of some radii, thresholds and balls.

mod axis;

pub use axis::{Axis, Point};

use std::mem::discriminant;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::engine::Settings;
use crate::error::{invalid, require};
use crate::model::{Ball, Layer, Problem, limits};
use crate::request::{Mention, Spelling};
use crate::solution::number_or_null;
use crate::{BackendKind, ConstraintValue, Dual, Error, Result, Solution, Solver, Status};

const MAX_POINTS: usize = 10_000;

/// The thresholds, the penalty, where it was solved, whether it was verified, and the time limit.
type NominalKey = (Vec<f64>, Option<f64>, BackendKind, Dual, bool, Option<Duration>);

/// A solve at radius 0.
#[derive(Debug)]
struct Nominal {
    solution: Solution,
    used_its_time: bool,
}

/// What was found at one point of a sweep.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SweepResult {
    /// The settings.
    #[serde(flatten)]
    pub point: Point,
    /// Whether the constraints are met.
    pub status: Status,
    /// The policy's worst-case objective. An infinite value, here and below, is NaN once it has been saved.
    #[serde(deserialize_with = "number_or_null")]
    pub reward: f64,
    /// As in a [`Solution`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<f64>,
    /// As in a [`Solution`].
    pub upper_bound: Option<f64>,
    /// As in a [`Solution`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lower_bound: Option<f64>,
    /// One for each constraint of the problem.
    pub constraints: Vec<ConstraintValue>,
    /// The policy that was planned with no adversary, when it meets this point's.
    pub non_robust: Baseline,
    /// The back end that did the work.
    pub backend: BackendKind,
    /// The time that this point took.
    pub seconds: f64,
    /// What the reader of these values should know.
    pub warnings: Vec<String>,
}

impl SweepResult {
    /// Each warning once. Every point that misses a threshold says so in its own words, so one of them is enough.
    pub(crate) fn distinct_warnings(results: &[Self]) -> Vec<String> {
        let (solved, missed): (Vec<_>, Vec<_>) =
            results.iter().partition(|result| result.constraints.iter().all(|constraint| constraint.met));
        let mut seen = rustc_hash::FxHashSet::default();
        let all = solved.iter().chain(missed.first()).flat_map(|result| &result.warnings);
        let mut warnings: Vec<String> = all.filter(|warning| seen.insert(*warning)).cloned().collect();
        if !missed.is_empty() {
            warnings.push(format!("a threshold is missed at {} of {} points", missed.len(), results.len()));
        }
        warnings
    }
}

/// The worst-case values of a policy that was planned at radius 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Baseline {
    /// Its worst-case objective.
    #[serde(deserialize_with = "number_or_null")]
    pub reward: f64,
    /// Its worst-case total for each constraint of the problem.
    #[serde(deserialize_with = "numbers_or_nulls")]
    pub values: Vec<f64>,
    /// Whether it still meets them all.
    pub met: bool,
}

fn numbers_or_nulls<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<f64>, D::Error> {
    Ok(Vec::<Option<f64>>::deserialize(deserializer)?
        .into_iter()
        .map(|value| value.unwrap_or(f64::NAN))
        .collect())
}

/// A problem, and the points at which to solve it. The model is shared between them.
///
/// ```
/// use rcmdp::{Axis, Problem, Solver, Sweep};
///
/// let problem = Problem::builder(rcmdp::problems::river_swim(5)?, 10).build()?;
/// let sweep = Sweep::new(&problem, [Axis::Radius(vec![0.0, 0.05, 0.1])])?;
/// for point in sweep.points() {
///     let result = sweep.solve(&Solver::new(), point)?;
///     assert!(result.reward >= result.non_robust.reward - 1e-9);
/// }
/// # Ok::<(), rcmdp::Error>(())
/// ```
#[derive(Debug)]
pub struct Sweep {
    problem: Problem,
    points: Vec<Point>,
    pub(crate) memory: bool,
    /// The last solve at radius 0, with all that it depends on. Neighbouring points share it.
    nominal: Mutex<Option<(NominalKey, Arc<Nominal>)>>,
}

impl Sweep {
    /// Every combination of the axes' values, each of which is checked now. Other settings are the problem's.
    pub fn new(problem: &Problem, axes: impl IntoIterator<Item = Axis>) -> Result<Self> {
        let (mut balls, mut radii) = (None, None);
        let mut thresholds = vec![None; problem.constraints().len()];
        for axis in axes {
            match axis {
                Axis::Ball(values) => set_once(&mut balls, "the set", values)?,
                Axis::Radius(values) => set_once(&mut radii, "the radius", values)?,
                Axis::Threshold(at, values) => {
                    let slot =
                        thresholds.get_mut(at).ok_or_else(|| invalid!("there is no constraint {at}"))?;
                    set_once(slot, &format!("'{}'", problem.constraints()[at].signal), values)?;
                }
            }
        }
        let has_own =
            |layer: &Layer| layer.radius.as_ref().is_some_and(|own| own.iter().all(|r| !r.is_nan()));
        require!(
            radii.is_none() || !problem.layers().iter().all(has_own),
            "every row has its own radius, so varying the radius would change nothing"
        );
        let balls: Vec<Ball> = balls.unwrap_or(vec![problem.ball()]);
        require!(
            radii.is_none() || balls != [Ball::Interval],
            "intervals have no radius to vary; the set 'linf' has one"
        );
        let radii: Vec<f64> = radii.unwrap_or(vec![problem.radius()]);
        let asked = thresholds.into_iter().zip(problem.constraints());
        let thresholds: Vec<Vec<f64>> =
            asked.map(|(values, own)| values.unwrap_or(vec![own.threshold])).collect();
        let count = thresholds.iter().map(Vec::len).fold(balls.len() * radii.len(), usize::saturating_mul);
        limits::at_most("the number of points in a sweep", count, MAX_POINTS)?;

        let combinations = thresholds.iter().fold(vec![Vec::new()], |so_far, values| {
            so_far
                .iter()
                .flat_map(|first| values.iter().map(|value| [&first[..], &[*value]].concat()))
                .collect()
        });
        let mut points = Vec::with_capacity(count);
        for (thresholds, &ball) in
            combinations.iter().flat_map(|all| balls.iter().map(move |ball| (all, ball)))
        {
            // Intervals have no radius, and so just one point.
            let radii = if ball == Ball::Interval { &[0.0] } else { &radii[..] };
            points.extend(radii.iter().map(|&radius| Point { ball, radius, thresholds: thresholds.clone() }));
        }
        let sweep = Self { problem: problem.clone(), points, memory: false, nominal: Mutex::default() };
        // A ball's faults show at any radius above 0, and no threshold's depend on the ball.
        let widest = radii.iter().copied().fold(0.0, f64::max);
        let first = || sweep.points[0].clone();
        let trials = (balls.iter().map(|&ball| Point {
            ball,
            radius: if ball == Ball::Interval { 0.0 } else { widest },
            ..first()
        }))
        .chain(
            radii
                .iter()
                .filter(|r| !(0.0..f64::INFINITY).contains(*r))
                .map(|&radius| Point { radius, ..first() }),
        )
        .chain(sweep.points.iter().filter(|point| point.thresholds.iter().any(|b| !b.is_finite())).cloned());
        trials.into_iter().try_for_each(|point| sweep.problem_at(&point).map(drop))?;
        Ok(sweep)
    }

    /// Whether the robust policies have memory, as from [`Solver::solve_with_memory`].
    #[must_use]
    pub fn memory(self, memory: bool) -> Self {
        Self { memory, ..self }
    }

    /// The problem that the points vary.
    pub fn problem(&self) -> &Problem {
        &self.problem
    }

    /// The points: by thresholds, then by ball, then by radius.
    pub fn points(&self) -> &[Point] {
        &self.points
    }

    /// The problem with a point's settings.
    pub fn problem_at(&self, point: &Point) -> Result<Problem> {
        let mut builder = self.problem.to_builder().ball(point.ball).radius(point.radius);
        builder.constraints.iter_mut().zip(&point.thresholds).for_each(|(own, &value)| own.threshold = value);
        builder.build()
    }

    /// Solves at one point, and judges the non-robust policy there. A solve that is stopped early is an
    /// [`Error::Interrupted`], so that no result is kept that a whole run would have bettered.
    ///
    /// A [time limit](Solver::time_limit) is a setting like any other. It holds for the point's own search, and again
    /// for that of the non-robust policy.
    pub fn solve(&self, solver: &Solver, point: &Point) -> Result<SweepResult> {
        let (started, problem) = (Instant::now(), self.problem_at(point)?);
        let nominal = self.nominal_solution(solver, &problem, point)?;
        let judged = solver.evaluate(&problem, &nominal.solution.policy)?;
        let solution = match (problem.is_robust(), self.memory) {
            (_, true) => finished(solver, solver.solve_with_memory(&problem))?.without_policy(),
            (true, _) => finished(solver, solver.solve(&problem))?.without_policy(),
            // At radius 0 the cheap bound is exact already.
            (false, _) => nominal.solution.clone().without_policy(),
        };
        let mut warnings = solution.warnings;
        let frontier = Mention::On("frontier").when(solver.request.frontier);
        warnings.extend(solver.spelling.unused([frontier], "a sweep keeps only the bound at each point"));
        if nominal.used_its_time {
            warnings.push("the search for the non-robust policy used all of its time limit".to_owned());
        }
        Ok(SweepResult {
            point: point.clone(),
            status: solution.status,
            reward: solution.reward,
            error: solution.error,
            upper_bound: solution.upper_bound,
            lower_bound: solution.lower_bound,
            constraints: solution.constraints,
            non_robust: Baseline {
                reward: judged.reward,
                values: judged.constraints.iter().map(|constraint| constraint.value).collect(),
                met: judged.constraints.iter().all(|constraint| constraint.met),
            },
            backend: solution.backend,
            seconds: started.elapsed().as_secs_f64(),
            warnings,
        })
    }

    fn nominal_solution(&self, solver: &Solver, problem: &Problem, point: &Point) -> Result<Arc<Nominal>> {
        let kept = || self.nominal.lock().unwrap_or_else(PoisonError::into_inner);
        let Settings { backend, dual, verify, time_limit, .. } = solver.settings;
        let key = (point.thresholds.clone(), solver.penalty, backend, dual, verify, time_limit);
        if let Some((_, nominal)) = kept().as_ref().filter(|(own, _)| *own == key) {
            return Ok(nominal.clone());
        }
        // The time limit stays, in the settings.
        let plain = Solver { request: Default::default(), ..solver.clone() };
        let problem = problem.nominal()?;
        let started = Instant::now();
        let solution = finished(solver, plain.solve(&problem))?;
        let has_search = !problem.constraints().is_empty() || problem.is_endless();
        let used_its_time = has_search && time_limit.is_some_and(|limit| started.elapsed() >= limit);
        let nominal = Arc::new(Nominal { solution, used_its_time });
        *kept() = Some((key, nominal.clone()));
        Ok(nominal)
    }

    /// Warnings for a front end, where a radius or a set is given as an option and may be varied as well.
    pub(crate) fn unused(&self, restarts_without_file: bool, spelling: Spelling) -> Vec<String> {
        let radius = self.problem.radius();
        let set = discriminant(&self.problem.ball());
        let skips_radius = self.points.iter().all(|point| point.radius != radius);
        let skips_set = self.points.iter().all(|point| discriminant(&point.ball) != set);
        let replaced = [
            Mention::Any("radius").when(skips_radius && radius != 0.0),
            Mention::Any("set").when(skips_set && set != discriminant(&Ball::default())),
        ];
        let restart = Mention::On("restart").when(restarts_without_file);
        [
            spelling.unused(replaced, "the values that are varied take its place"),
            spelling.unused([restart], "the results are not saved"),
        ]
        .concat()
    }
}

fn finished<T>(solver: &Solver, outcome: Result<T>) -> Result<T> {
    let stopped = solver.settings.progress.as_ref().is_some_and(|progress| progress.should_stop());
    if stopped { Err(Error::Interrupted) } else { outcome }
}

/// Repeated values count once.
fn set_once<T: PartialEq>(slot: &mut Option<Vec<T>>, name: &str, values: Vec<T>) -> Result<()> {
    require!(slot.is_none(), "{name} is varied twice; give all its values at once");
    require!(!values.is_empty(), "{name} is given no values");
    limits::at_most("the number of points in a sweep", values.len(), MAX_POINTS)?;
    let distinct = slot.insert(Vec::new());
    for value in values {
        if !distinct.contains(&value) {
            distinct.push(value);
        }
    }
    Ok(())
}
