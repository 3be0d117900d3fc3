//! Policies with memory, and the bound that holds for every policy. `docs/memory.md` has the method and its proof.
//!
//! For each step and state, a cell brackets the convex set of the (reward, level) pairs that policies can secure,
//! where the *level* is the worst-case total of the constrained signal.

mod backup;
mod cell;
mod demand;
mod density;
mod extract;
mod pace;
mod polygon;
mod prices;
mod proof;
mod refine;
mod request;
mod round;
mod seed;
mod several;
mod splits;
mod stage;
mod start;
mod tables;
mod value;

pub(crate) use request::Request;
pub(crate) use value::values;

use refine::End;
use stage::Setting;
use start::Start;
use tables::Tables;
use value::Valued;

use super::search::THRESHOLD_ROUNDING;
use super::{Answer, Bound, attainable, endless, shortfall};
use crate::backend::memory::{Adversary, Pair};
use crate::engine::Engine;
use crate::policy::{MemoryPolicy, Policy};
use crate::{Certificate, Evaluation, FrontierPoint, Result, Solution, Status};

const FRONTIER_POINTS: usize = 201;
/// A policy aims this far above the floor, in spans. Each is tried until rounding leaves it on the right side.
const MARGINS: [f64; 3] = [1e-11, 1e-8, 1e-5];
/// In spans: how far the rounding in the rows' dual solutions may put a reward above the tables' bound.
const TABLE_ROUNDING: f64 = 1e-9;

/// A Markov answer, with the tight bound.
pub(crate) fn certify(engine: &mut Engine, request: &Request, penalty: Option<f64>) -> Result<Solution> {
    if engine.problem.constraints().len() > 1 {
        return certify_several(engine, request, penalty);
    }
    let (mut solution, end) = solve(engine, request, penalty, false, |_, _, markov| Ok(markov))?;
    let secured = solution.certificate.as_ref().and_then(|found| found.reward_with_memory);
    warn_of_gap(&mut solution, request, end, secured);
    Ok(solution)
}

fn certify_several(engine: &mut Engine, request: &Request, penalty: Option<f64>) -> Result<Solution> {
    let problem = engine.problem;
    let mut markov = super::solve(engine, penalty)?;
    let is_met = problem
        .constraints()
        .iter()
        .zip(&markov.values[1..])
        .all(|(own, &value)| shortfall(value, own.floor()) == 0.0);
    let (mut end, mut table_bytes) = (End::Met, 0);
    if problem.is_robust() && (is_met || markov.if_unmet == Status::NoFeasiblePolicyFound) {
        let found = several::bound(engine, request, &markov, is_met)?;
        (end, table_bytes) = (found.end, found.table_bytes);
        match found.bound {
            Some(bound) if is_met => {
                markov.upper_bound = Some(markov.upper_bound.map_or(bound, |known| tighter(known, bound)))
            }
            Some(bound) if bound.value + bound.rounding < 0.0 => {
                (markov.if_unmet, markov.upper_bound, end) = (Status::Infeasible, None, End::Met)
            }
            _ => {}
        }
    }
    let span = markov.spans[0];
    let mut solution = markov.report(engine);
    let gap = solution.distance_to_bound().filter(|_| solution.status == Status::Solved);
    solution.certificate =
        Some(Certificate { gap, span, reward_with_memory: None, table_bytes, frontier: Vec::new() });
    solution.warnings.extend(request::explain(end, problem));
    let reward = gap.map(|_| solution.reward);
    warn_of_gap(&mut solution, request, end, reward);
    Ok(solution)
}

pub(crate) fn solve_with_memory(engine: &mut Engine, request: &Request) -> Result<Solution<MemoryPolicy>> {
    let (mut solution, end) = solve(engine, request, None, true, |engine, tables, markov| {
        let problem = engine.problem;
        let better = tables.map(|tables| best_policy(engine, tables)).transpose()?.flatten();
        Ok(match better.filter(|(_, own)| own.values[0] > markov.values[0]) {
            Some((policy, Valued { values, errors })) => {
                Answer { errors, ..markov.with_policy(policy, values) }
            }
            None => {
                let (policy, values) =
                    (MemoryPolicy::from_markov(problem, &markov.policy)?, markov.values.clone());
                markov.with_policy(policy, values)
            }
        })
    })?;
    let sign = engine.problem.signals()[0].sign;
    let unattained = solution
        .certificate
        .as_ref()
        .and_then(|found| request::explain_unattained(found, solution.reward, sign));
    let reward = (solution.status == Status::Solved && unattained.is_none()).then_some(solution.reward);
    warn_of_gap(&mut solution, request, end, reward);
    solution.warnings.extend(unattained);
    Ok(solution)
}

/// Any other end has its warning already.
fn warn_of_gap<P>(solution: &mut Solution<P>, request: &Request, end: End, attained: Option<f64>) {
    let bound = solution.upper_bound.or(solution.lower_bound).filter(|_| end == End::Met);
    if let Some(((bound, attained), found)) = bound.zip(attained).zip(solution.certificate.as_ref()) {
        let missed = request::explain_missed(
            request,
            (bound - attained).abs(),
            found.span,
            solution.constraints.len(),
        );
        solution.warnings.extend(missed);
    }
}

pub(crate) fn evaluate(engine: &mut Engine, policy: &MemoryPolicy) -> Result<Evaluation> {
    let (problem, signals) = (engine.problem, engine.problem.signals().len());
    engine.monitor().begin("evaluating", (2 * signals - 1) * round::sweeps(problem) / 2);
    let Valued { mut values, errors } = values(engine, policy)?;
    let attainable =
        if problem.is_endless() { endless::attainable(engine)? } else { attainable(engine, &mut values)? };
    Ok(Answer { errors, ..Answer::unbounded((), values, attainable, Status::Relaxed) }.report(engine))
}

fn tighter(known: Bound, tight: Bound) -> Bound {
    known.least(Bound { rounding: tight.rounding.max(known.rounding), ..tight })
}

/// Finds the Markov answer, refines the tables if they could add to it, and lets `choose` pick the policy.
fn solve<P>(
    engine: &mut Engine,
    request: &Request,
    penalty: Option<f64>,
    keeps_plans: bool,
    choose: impl FnOnce(&mut Engine, Option<&Tables>, Answer<Policy>) -> Result<Answer<P>>,
) -> Result<(Solution<P>, End)> {
    let (problem, monitor) = (engine.problem, engine.monitor());
    let mut markov = super::solve(engine, penalty)?;
    let Some(floor) = problem.constraints().first().map(|constraint| constraint.floor()) else {
        return Ok((choose(engine, None, markov)?.report(engine), End::Met));
    };
    let spans = [markov.spans[0], markov.spans[1]];
    let cheap_bound = markov.upper_bound.map(|bound| bound.value);
    let target = request.target(engine, spans, floor, cheap_bound);
    let mut secured = Some(markov.values[0]).filter(|_| shortfall(markov.values[1], floor) == 0.0);
    let known_gap = cheap_bound.map_or(0.0, |bound| bound - secured.unwrap_or(f64::NEG_INFINITY));

    let adversary = Adversary::new(problem)?;
    let referee = engine.referee(&adversary);
    let price = markov
        .prices
        .first()
        .map(|price| price * spans[1] / spans[0])
        .filter(|own| own.is_normal())
        .unwrap_or(1.0);
    let blends = [0, 1].map(|signal| problem.weights_of(signal));
    let setting = Setting {
        problem,
        adversary: &adversary,
        referee: referee.as_ref(),
        blends,
        spans,
        price,
        keeps_plans,
    };
    let (mut tables, mut end, mut frontier) = (None, End::Met, Vec::new());
    let mut faults = Vec::new();
    if request.frontier || known_gap > target.gap * spans[0] {
        monitor.begin("filling the tables", problem.distinct_steps());
        // A frontier that was asked for is returned, however coarse.
        tables = Tables::new(&setting, &markov.policy, engine, || {
            !request.frontier && target.stop(monitor).is_some()
        })?;
        end = target.stop(monitor).unwrap_or(End::Met);
    }
    if let Some(tables) = &mut tables {
        end = refine::refine(tables, engine.games(&adversary)?.as_mut(), &target, monitor)?.0;
        if keeps_plans {
            tables.settle();
        }
        let start = tables.start();
        if let Some((bound, floor)) = markov.upper_bound.as_mut().zip(target.floor) {
            *bound = tighter(*bound, tight_bound(&start, floor, spans[0]));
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
    Ok((solution, end))
}

/// The tables' bound at a floor in their own units. A level is rounded too, which counts at the frontier's slope.
fn tight_bound(start: &Start, floor: f64, span: f64) -> Bound {
    let value = start.bound(floor);
    let loosened = start.bound(floor - TABLE_ROUNDING - THRESHOLD_ROUNDING * floor.abs());
    Bound { value: value * span, rounding: (TABLE_ROUNDING + (loosened - value).max(0.0)) * span }
}

/// The tables' best policy that the referee finds feasible, with its values.
fn best_policy(engine: &mut Engine, tables: &Tables) -> Result<Option<(MemoryPolicy, Valued)>> {
    let Setting { problem, spans, .. } = *tables.setting;
    let (floor, start) = (problem.constraints()[0].floor(), tables.start());
    for margin in MARGINS {
        engine.monitor().begin("checking the policy", round::sweeps(problem));
        let policy = extract::policy(tables, start.slacks(floor / spans[1] + margin));
        let found = values(engine, &policy)?;
        if shortfall(found.values[1] - found.errors.get(1).unwrap_or(&0.0), floor) == 0.0 {
            return Ok(Some((policy, found)));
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
