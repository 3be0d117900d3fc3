//! Solves one model at every combination of some settings.

mod axis;
mod result;

pub use axis::{Axis, Point};
pub use result::{Baseline, SweepResult};

use std::mem::discriminant;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::engine::Settings;
use crate::error::{invalid, require};
use crate::inspect::OwnedPolicy;
use crate::io::PolicyFolder;
use crate::model::{Ball, Layer, Problem, ProblemBuilder, limits};
use crate::plan::Shape;
use crate::request::{Mention, Spelling};
use crate::{AnyPolicy, BackendKind, Dual, Error, Result, Solution, Solver};

const MAX_POINTS: usize = 10_000;

/// The thresholds, the discount, the penalty, the kind of policy, where it was solved, whether it was verified, and the
/// time limit.
type NominalKey = (Vec<f64>, Option<f64>, Option<f64>, Shape, BackendKind, Dual, bool, Option<Duration>);

/// A solve at radius 0.
#[derive(Debug)]
struct Nominal {
    solution: Solution,
    used_its_time: bool,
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
    pub(crate) baseline: Option<OwnedPolicy>,
    pub(crate) policies_out: Option<PathBuf>,
    /// The last solve at radius 0, with all that it depends on. Neighbouring points share it.
    nominal: Mutex<Option<(NominalKey, Arc<Nominal>)>>,
}

impl Sweep {
    /// Every combination of the axes' values, each of which is checked now. Other settings are the problem's.
    pub fn new(problem: &Problem, axes: impl IntoIterator<Item = Axis>) -> Result<Self> {
        let (mut balls, mut radii, mut discounts, mut confidences) = (None, None, None, None);
        let mut thresholds = vec![None; problem.constraints().len()];
        for axis in axes {
            match axis {
                Axis::Ball(values) => set_once(&mut balls, "the set", values)?,
                Axis::Radius(values) => set_once(&mut radii, "the radius", values)?,
                Axis::Discount(values) => set_once(&mut discounts, "the discount", values)?,
                Axis::Confidence(values) => set_once(&mut confidences, "the confidence", values)?,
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
        let [discounts, confidences]: [Vec<Option<f64>>; 2] = [discounts, confidences]
            .map(|varied| varied.map_or(vec![None], |values| values.into_iter().map(Some).collect()));
        let sizes = thresholds.iter().map(Vec::len).chain([discounts.len(), confidences.len()]);
        let count = sizes.fold(balls.len() * radii.len(), usize::saturating_mul);
        limits::at_most("the number of points in a sweep", count, MAX_POINTS)?;

        let combinations = thresholds.iter().fold(vec![Vec::new()], |so_far, values| {
            so_far
                .iter()
                .flat_map(|first| values.iter().map(|value| [&first[..], &[*value]].concat()))
                .collect()
        });
        let mut points = Vec::with_capacity(count);
        for (&discount, thresholds) in pairs(&discounts, &combinations) {
            for (&ball, &confidence) in pairs(&balls, &confidences) {
                // Intervals have no radius, and so just one point.
                let radii = if ball == Ball::Interval { &[0.0] } else { &radii[..] };
                let at = |&radius: &f64| Point {
                    ball,
                    radius,
                    thresholds: thresholds.clone(),
                    discount,
                    confidence,
                };
                points.extend(radii.iter().map(at));
            }
        }
        let (baseline, policies_out, nominal) = Default::default();
        let sweep = Self { problem: problem.clone(), points, memory: false, baseline, policies_out, nominal };
        // A ball's faults show at its widest, and no other setting's depend on the ball.
        let is_outside = |number: Option<f64>| number.is_some_and(|own| !(own > 0.0 && own < 1.0));
        let odd = sweep.points.iter().filter(|point| {
            !(0.0..f64::INFINITY).contains(&point.radius)
                || point.thresholds.iter().any(|own| !own.is_finite())
                || is_outside(point.confidence)
        });
        let discounted =
            discounts.iter().flatten().map(|&own| Point { discount: Some(own), ..sweep.points[0].clone() });
        let mut trials = sweep.widest().into_iter().chain(odd).cloned().chain(discounted);
        trials.try_for_each(|point| sweep.problem_at(&point).map(drop))?;
        Ok(sweep)
    }

    /// For each ball, a point at which its adversary can go the farthest.
    pub(crate) fn widest(&self) -> Vec<&Point> {
        let mut widest: Vec<&Point> = Vec::new();
        for point in &self.points {
            match widest.iter_mut().find(|own| own.ball == point.ball) {
                Some(own) if (point.radius, point.confidence) > (own.radius, own.confidence) => *own = point,
                Some(_) => {}
                None => widest.push(point),
            }
        }
        widest
    }

    /// A policy, such as current practice, to judge at every point.
    #[must_use]
    pub fn baseline<'a>(self, policy: impl Into<AnyPolicy<'a>>) -> Self {
        Self { baseline: Some(policy.into().into()), ..self }
    }

    pub(crate) fn has_baseline(&self) -> bool {
        self.baseline.is_some()
    }

    /// Saves each point's policy in a folder, which is made if need be. A file's name has the point's settings.
    #[must_use]
    pub fn policies_out(self, folder: impl Into<PathBuf>) -> Self {
        Self { policies_out: Some(folder.into()), ..self }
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

    /// The points: by discount, then by thresholds, by ball, by confidence and by radius.
    pub fn points(&self) -> &[Point] {
        &self.points
    }

    /// The problem with a point's settings.
    pub fn problem_at(&self, point: &Point) -> Result<Problem> {
        let mut builder = self.problem.to_builder().ball(point.ball).radius(point.radius);
        builder.constraints.iter_mut().zip(&point.thresholds).for_each(|(own, &value)| own.threshold = value);
        let builder = point.discount.into_iter().fold(builder, ProblemBuilder::discount);
        point.confidence.into_iter().fold(builder, ProblemBuilder::confidence).build()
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
        let baseline = self.baseline.as_ref().map(|policy| solver.evaluate_any(&problem, policy.get()));
        let baseline = baseline.transpose().map_err(|error| error.at("the baseline"))?;
        let folder = PolicyFolder::of(self, solver)?;
        let save = |policy: AnyPolicy| folder.as_ref().map(|folder| folder.save(point, policy)).transpose();
        let (policy_file, solution) = if self.memory {
            let found = finished(solver, solver.solve_with_memory(&problem))?;
            (save((&found.policy).into())?, found.without_policy())
        } else {
            // At radius 0 the cheap bound is exact already.
            let found = if problem.is_robust() {
                finished(solver, solver.solve(&problem))?
            } else {
                nominal.solution.clone()
            };
            (save((&found.policy).into())?, found.without_policy())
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
            non_robust: judged.into(),
            baseline: baseline.map(Into::into),
            policy_file,
            backend: solution.backend,
            seconds: started.elapsed().as_secs_f64(),
            warnings,
        })
    }

    fn nominal_solution(&self, solver: &Solver, problem: &Problem, point: &Point) -> Result<Arc<Nominal>> {
        let kept = || self.nominal.lock().unwrap_or_else(PoisonError::into_inner);
        let Settings { backend, dual, verify, time_limit, .. } = solver.settings;
        let key = (
            point.thresholds.clone(),
            point.discount,
            solver.penalty,
            solver.shape,
            backend,
            dual,
            verify,
            time_limit,
        );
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

fn pairs<'a, A, B>(outer: &'a [A], inner: &'a [B]) -> impl Iterator<Item = (&'a A, &'a B)> {
    outer.iter().flat_map(move |first| inner.iter().map(move |second| (first, second)))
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
