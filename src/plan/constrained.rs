//! The order of work under constraints: what is attainable, then prices, then the oracle, then the check in f64.

use super::goal::Goal;
use super::incumbent::Incumbent;
use super::pricing::Pricing;
use super::{Answer, mixing, only, pass_work, schedule};
use crate::engine::Engine;
use crate::model::{Constraint, Policy};
use crate::{Result, Status};

/// A floor within this share of the span of what is attainable leaves only the safest policies.
const AT_THE_EDGE: f64 = 1e-3;
/// The reward's weight, in spans, when it only breaks ties between the safest policies.
const TIE_BREAK: f64 = 1e-9;
const REPAIR_ATTEMPTS: i32 = 4;

pub(super) fn solve(engine: &mut Engine, penalty: Option<f64>) -> Result<Answer<Policy>> {
    let (problem, monitor) = (engine.problem, engine.monitor());
    let signals = problem.signals().len();
    monitor.begin("finding what is attainable", signals * (1 + signals) * problem.horizon());
    let (mut policies, mut extremes) = (Vec::new(), Vec::new());
    for signal in 0..signals {
        let (_, policy) = engine.judge()?.greedy(&only(signal, signals))?;
        extremes.push(engine.judge()?.evaluate(&policy)?);
        policies.push(policy);
    }
    monitor.found_answer();
    let goal = Goal::new(problem.constraints().iter().map(Constraint::floor).collect(), &extremes, penalty);
    let mut best = Incumbent::new(&goal, policies.remove(0), extremes[0].clone());
    let (mut upper_bound, mut infeasible) = (Some(extremes[0][0]), false);
    if !goal.is_met(&extremes[0]) {
        policies
            .into_iter()
            .zip(&extremes[1..])
            .for_each(|(policy, values)| best.offer(policy, values.clone()));
        monitor.begin("pricing the constraints", 20 * signals * signals * problem.horizon());
        break_ties(engine, &goal, &mut best)?;
        let mut pricing = Pricing::new(&goal, &extremes);
        pricing.search(engine, &mut best)?;
        infeasible = pricing.proved_infeasible;
        upper_bound = (!infeasible).then(|| pricing.upper_bound(engine)).transpose()?;

        let tight = upper_bound.is_some_and(|bound| bound - best.values[0] <= 1e-6 * goal.spans[0]);
        let settled = match penalty {
            Some(_) => !problem.is_robust(),
            None => infeasible || goal.is_met(&best.values) && (tight || !problem.is_robust()),
        };
        if !settled && !monitor.should_stop() {
            climb(engine, &goal, &mut best)?;
        }
    }
    let if_unmet = match penalty {
        Some(_) => Status::Relaxed,
        None if infeasible => Status::Infeasible,
        None => Status::NoFeasiblePolicyFound,
    };
    let Incumbent { policy, values, .. } = best;
    Ok(Answer { policy, values, attainable: goal.attainable, upper_bound, if_unmet })
}

/// Among the safest policies, looks for the one with the most reward.
fn break_ties(engine: &mut Engine, goal: &Goal, best: &mut Incumbent) -> Result<()> {
    let mut weights = vec![TIE_BREAK / goal.spans[0]];
    for ((floor, attainable), span) in goal.floors.iter().zip(&goal.attainable).zip(&goal.spans[1..]) {
        weights.push(if attainable - floor <= AT_THE_EDGE * span { 1.0 / span } else { 0.0 });
    }
    if weights[1..].iter().any(|&weight| weight > 0.0) {
        let (_, policy) = engine.judge()?.greedy(&weights)?;
        best.try_policy(engine, policy)?;
    }
    Ok(())
}

/// Runs the oracle, and repairs its policy until the judge agrees that it meets the constraints.
fn climb(engine: &mut Engine, goal: &Goal, best: &mut Incumbent) -> Result<()> {
    let (problem, monitor) = (engine.problem, engine.monitor());
    let ascent = schedule::run_oracle(engine.fast()?, goal, problem.horizon(), pass_work(problem), monitor)?;
    let mut lift = vec![0.0; goal.floors.len()];
    let mut policy = engine.fast()?.held_policy()?;
    for _ in 0..REPAIR_ATTEMPTS {
        let values = best.try_policy(engine, policy)?;
        let shortfalls: Vec<f64> = goal.shortfalls(&values).collect();
        if shortfalls.iter().zip(&goal.spans[1..]).all(|(&gap, span)| gap == 0.0 || gap > AT_THE_EDGE * span)
        {
            return Ok(());
        }
        let fast = engine.fast()?;
        let seen = fast.backward()?;
        for (k, lift) in lift.iter_mut().enumerate() {
            *lift = seen[k + 1] - values[k + 1] + shortfalls[k];
        }
        ascent.repair(fast, seen, &lift)?;
        policy = fast.held_policy()?;
    }
    // The last resort is to lean on a policy that is known to be safe.
    let safe = best.policy.clone();
    for share in [0.0, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1] {
        let leaning = mixing::by_decision(problem, &policy, &safe, share)?;
        if goal.is_met(&best.try_policy(engine, leaning)?) {
            break;
        }
    }
    Ok(())
}
