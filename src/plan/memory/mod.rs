//! Policies with memory, and the bound that holds for every policy. `docs/memory.md` has the method and its proof.
//!
//! For each step and state, a cell brackets the convex set of the (reward, level) pairs that policies can secure,
//! where the *level* is the worst-case total of the constrained signal.

mod backup;
mod cell;
mod demand;
mod extract;
mod polygon;
mod proof;
mod refine;
mod request;
mod round;
mod stage;
mod start;
mod tables;

pub(crate) use request::Request;

use refine::End;
use stage::Setting;
use start::Start;
use tables::Tables;

use super::search::THRESHOLD_ROUNDING;
use super::{Answer, Bound, attainable, shortfall};
use crate::backend::memory::{Adversary, Pair};
use crate::engine::Engine;
use crate::model::{Fitted, MemoryPolicy, Policy};
use crate::{Certificate, Evaluation, FrontierPoint, Result, Solution, Status};

const FRONTIER_POINTS: usize = 201;
/// A policy aims this far above the floor, in spans. Each is tried until rounding leaves it on the right side.
const MARGINS: [f64; 3] = [1e-11, 1e-8, 1e-5];
/// In spans: how far the rounding in the rows' dual solutions may put a reward above the tables' bound.
const TABLE_ROUNDING: f64 = 1e-9;

/// A Markov answer, with the tight bound.
pub(crate) fn certify(engine: &mut Engine, request: &Request, penalty: Option<f64>) -> Result<Solution> {
    solve(engine, request, penalty, |_, _, markov| Ok(markov))
}

pub(crate) fn solve_with_memory(engine: &mut Engine, request: &Request) -> Result<Solution<MemoryPolicy>> {
    let mut solution = solve(engine, request, None, |engine, tables, markov| {
        let problem = engine.problem;
        let better = tables.map(|tables| best_policy(engine, tables)).transpose()?.flatten();
        let (policy, values) = match better.filter(|(_, values)| values[0] > markov.values[0]) {
            Some(better) => better,
            None => (MemoryPolicy::from_markov(problem, &markov.policy)?, markov.values.clone()),
        };
        Ok(markov.with_policy(policy, values))
    })?;
    let sign = engine.problem.signals()[0].sign;
    let unattained = solution
        .certificate
        .as_ref()
        .and_then(|found| request::explain_unattained(found, solution.reward, sign));
    solution.warnings.extend(unattained);
    Ok(solution)
}

pub(crate) fn evaluate(engine: &mut Engine, policy: &MemoryPolicy) -> Result<Evaluation> {
    let (problem, signals) = (engine.problem, engine.problem.signals().len());
    engine.monitor().begin("evaluating", (2 * signals - 1) * problem.horizon());
    let mut values = values(engine, policy)?;
    let attainable = attainable(engine, &mut values)?;
    Ok(Answer::unbounded((), values, attainable, Status::Relaxed).report(engine))
}

/// The value of each signal alone, signed so that more is better.
pub(crate) fn values(engine: &mut Engine, policy: &MemoryPolicy) -> Result<Vec<f64>> {
    let fitted = Fitted::new(engine.problem, policy)?;
    let referee = engine.referee(&Adversary::new(engine.problem)?);
    engine.verify(|_| referee.evaluate(&fitted))
}

/// Finds the Markov answer, refines the tables if they could add to it, and lets `choose` pick the policy.
fn solve<P>(
    engine: &mut Engine,
    request: &Request,
    penalty: Option<f64>,
    choose: impl FnOnce(&mut Engine, Option<&Tables>, Answer<Policy>) -> Result<Answer<P>>,
) -> Result<Solution<P>> {
    let (problem, monitor) = (engine.problem, engine.monitor());
    let mut markov = super::solve(engine, penalty)?;
    let Some(floor) = problem.constraints().first().map(|constraint| constraint.floor()) else {
        return Ok(choose(engine, None, markov)?.report(engine));
    };
    let spans = [markov.spans[0], markov.spans[1]];
    let cheap_bound = markov.upper_bound.map(|bound| bound.value);
    let target = request.target(engine, spans, floor, cheap_bound);
    let mut secured = Some(markov.values[0]).filter(|_| shortfall(markov.values[1], floor) == 0.0);
    let known_gap = cheap_bound.map_or(0.0, |bound| bound - secured.unwrap_or(f64::NEG_INFINITY));

    let adversary = Adversary::new(problem)?;
    let referee = engine.referee(&adversary);
    let setting = Setting { problem, adversary: &adversary, referee: referee.as_ref(), spans };
    let (mut tables, mut end, mut frontier) = (None, End::Met, Vec::new());
    let mut faults = Vec::new();
    if request.frontier || known_gap > target.gap * spans[0] {
        monitor.begin("filling the tables", problem.horizon());
        // A frontier that was asked for is returned, however coarse.
        tables = Tables::new(&setting, &markov.policy, monitor, || {
            !request.frontier && target.stop(monitor).is_some()
        })?;
        end = target.stop(monitor).unwrap_or(End::Met);
    }
    if let Some(tables) = &mut tables {
        end = refine::refine(tables, engine.games(&adversary)?.as_mut(), &target, monitor)?;
        tables.settle();
        let start = Start::new(problem.start_mass(), &tables.cells);
        if let Some((bound, floor)) = markov.upper_bound.as_mut().zip(target.floor) {
            let tight = tight_bound(&start, floor, spans[0]);
            *bound = bound.least(Bound { rounding: tight.rounding.max(bound.rounding), ..tight });
            secured = Some(secured.unwrap_or(f64::NEG_INFINITY).max(start.reward(floor) * spans[0]));
        }
        if request.frontier {
            frontier = trace_frontier(&start, spans, problem.signals()[1].sign, &mut faults);
        }
    }
    if let Some((bound, secured)) = markov.upper_bound.zip(secured) {
        let checked = bound.beside(secured).map_err(|fault| faults.push(fault));
        markov.upper_bound = checked.ok().map(|value| Bound { value, ..bound });
    }
    let table_bytes = tables.as_ref().map_or(0, Tables::bytes);
    let mut solution =
        choose(engine, tables.as_ref().filter(|_| target.floor.is_some()), markov)?.report(engine);
    let met = solution.status == Status::Solved;
    let gap = solution.distance_to_bound().filter(|_| met);
    let in_own_sign = |value: f64| problem.signals()[0].sign * value + 0.0;
    let reward_with_memory = secured.filter(|_| cheap_bound.is_some()).map(in_own_sign);
    for point in &mut frontier {
        (point.reward, point.upper_bound) = (in_own_sign(point.reward), in_own_sign(point.upper_bound));
    }
    solution.certificate =
        Some(Certificate { gap, span: spans[0], reward_with_memory, table_bytes, frontier });
    solution.warnings.extend(request::explain(end, problem).into_iter().chain(faults.into_iter().take(1)));
    Ok(solution)
}

/// The tables' bound at a floor in their own units. A level is rounded too, which counts at the frontier's slope.
fn tight_bound(start: &Start, floor: f64, span: f64) -> Bound {
    let value = start.bound(floor);
    let loosened = start.bound(floor - TABLE_ROUNDING - THRESHOLD_ROUNDING * floor.abs());
    Bound { value: value * span, rounding: (TABLE_ROUNDING + (loosened - value).max(0.0)) * span }
}

/// The tables' best policy that the referee finds feasible, with its values.
fn best_policy(engine: &mut Engine, tables: &Tables) -> Result<Option<(MemoryPolicy, Vec<f64>)>> {
    let Setting { problem, referee, spans, .. } = *tables.setting;
    let (floor, start) = (problem.constraints()[0].floor(), Start::new(problem.start_mass(), &tables.cells));
    for margin in MARGINS {
        engine.monitor().begin("checking the policy", 2 * problem.horizon());
        let policy = extract::policy(tables, start.slacks(floor / spans[1] + margin));
        let values = engine.verify(|_| referee.evaluate(&Fitted::new(problem, &policy)?))?;
        if shortfall(values[1], floor) == 0.0 {
            return Ok(Some((policy, values)));
        }
    }
    Ok(None)
}

/// Evenly spaced thresholds, from the loosest that binds to the strictest that can be met. A point whose bound is
/// at fault is left out.
fn trace_frontier(start: &Start, spans: Pair, sign: f64, faults: &mut Vec<String>) -> Vec<FrontierPoint> {
    let [low, high] = start.levels();
    let point = |index: usize| {
        let floor = high - (high - low) * (FRONTIER_POINTS - 1 - index) as f64 / (FRONTIER_POINTS - 1) as f64;
        let reward = start.reward(floor) * spans[0];
        let upper_bound =
            tight_bound(start, floor, spans[0]).beside(reward).map_err(|fault| faults.push(fault)).ok()?;
        Some(FrontierPoint { threshold: sign * floor * spans[1] + 0.0, reward, upper_bound })
    };
    let mut points: Vec<FrontierPoint> = (0..FRONTIER_POINTS).filter_map(point).collect();
    points.dedup_by_key(|point| point.threshold);
    points
}
