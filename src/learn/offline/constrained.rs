//! The default method's plan: what is attainable, then the policy oracle, then the judge's check.

use super::cells::{self, Partition};
use super::operator::{Form, Operator, Plan, Planner};
use super::search::Climber;
use crate::backend::linear::Decision;
use crate::backend::{Search, Step};
use crate::plan::{Answer, Ascent, Goal, run_oracle, shortfall};
use crate::{Result, Status};

const REPAIR_ATTEMPTS: i32 = 8;
/// The oracle's budget is set for tabular transitions, which it sweeps this much faster than [`Dynamics::work`].
///
/// [`Dynamics::work`]: crate::model::linear::Dynamics::work
const WORK_FACTOR: f64 = 2.0;

pub(super) fn solve(
    planner: &mut Planner,
    floors: Vec<f64>,
    penalty: Option<f64>,
    form: Form,
) -> Result<Answer<Plan>> {
    let (signals, horizon) = (floors.len() + 1, planner.fast.dynamics.horizon());
    let monitor = planner.fast.monitor.clone();
    monitor.begin("finding what is attainable", signals * signals * horizon);
    let (mut plans, mut extremes, mut gauges) = (Vec::new(), Vec::new(), vec![Vec::new(); horizon]);
    for signal in 0..signals {
        let (plan, values) = planner.decide(Decision::Best(signal), form)?;
        plans.push(plan);
        extremes.push(values);
        gauges
            .iter_mut()
            .zip(&planner.fast.pass.backups)
            .for_each(|(own, step)| own.push(step[signal].weights.clone()));
    }
    monitor.found_answer();
    let goal = Goal::new(floors, &extremes, penalty);
    let unconstrained_will_do = goal.is_met(&extremes[0]);
    let mut candidates: Vec<(Plan, Vec<f64>)> = plans.into_iter().zip(extremes).collect();
    let hopeless = penalty.is_none() && signals == 2 && goal.is_unattainable();
    if unconstrained_will_do {
        candidates.truncate(1);
    } else if !hopeless && !monitor.should_stop() {
        for (gauge, span) in gauges.iter_mut().flat_map(|step| step.iter_mut().zip(&goal.spans)) {
            let mean = gauge.iter().sum::<f64>() / gauge.len() as f64;
            gauge.iter_mut().for_each(|weight| *weight = (*weight - mean) / span);
        }
        candidates.push(climb(planner, &goal, (form == Form::Function).then_some(gauges))?);
    }
    let better = |best: (Plan, Vec<f64>), next: (Plan, Vec<f64>)| {
        if goal.prefers(&next.1, &best.1) { next } else { best }
    };
    let (policy, values) = candidates.into_iter().reduce(better).expect("the reward has a policy");
    let if_unmet = match penalty {
        Some(_) => Status::Relaxed,
        None if is_refuted(planner.judge(), &goal) => Status::Infeasible,
        None => Status::NoFeasiblePolicyFound,
    };
    Ok(Answer { policy, values, attainable: goal.attainable, upper_bound: None, if_unmet })
}

/// Value iteration is exact only if no estimated mass is negative. Otherwise just the range of Q proves anything.
fn is_refuted(operator: &Operator, goal: &Goal) -> bool {
    let is_monotone = || operator.dynamics.laws.iter().all(|law| law.basis.iter().all(|&mass| mass >= 0.0));
    let mut floors = goal.floors.iter().zip(&operator.gains[1..]);
    floors.any(|(&floor, gains)| shortfall(gains.steps[0].high, floor) > 0.0)
        || goal.is_unattainable() && is_monotone()
}

/// Runs the oracle for a table, or for a function if there are gauges. Returns the judge's values.
fn climb(planner: &mut Planner, goal: &Goal, gauges: Option<Vec<Vec<Vec<f64>>>>) -> Result<(Plan, Vec<f64>)> {
    let (monitor, horizon) = (planner.fast.monitor.clone(), planner.fast.dynamics.horizon());
    let (partitions, sketch): (Vec<Partition>, _) =
        gauges.map_or((Vec::new(), None), |gauges| cells::partition(&planner.fast.dynamics, gauges));
    let search = |climber: &mut Climber| {
        let work = WORK_FACTOR * goal.spans.len() as f64 * climber.operator.dynamics.work();
        run_oracle(climber, goal, horizon, work, &monitor)
    };
    let Planner { fast, second: judge } = planner;
    let mut climber = Climber::new(fast, &partitions);
    let ascent = match sketch {
        None => search(&mut climber)?,
        Some(sketch) => {
            let mut small = climber.operator.with_dynamics(sketch.dynamics)?;
            let mut scout = Climber::new(&mut small, &sketch.partitions);
            let ascent = search(&mut scout)?;
            climber.adopt(scout);
            ascent
        }
    };
    monitor.begin("checking", 8 * goal.spans.len() * horizon);
    let mut seen = climber.backward()?;
    let mut best: Option<(Plan, Vec<f64>)> = None;
    for attempt in 0..=REPAIR_ATTEMPTS {
        let plan = climber.plan();
        let values = judge.confirm(&plan, seen.clone())?;
        if best.as_ref().is_none_or(|(_, best)| goal.prefers(&values, best)) {
            best = Some((plan, values.clone()));
        }
        let gives_up = goal.penalty.is_some() || goal.is_unattainable() || monitor.should_stop();
        if goal.is_met(&values) || attempt == if gives_up { 1 } else { REPAIR_ATTEMPTS } {
            break;
        }
        seen = repair(&mut climber, &ascent, goal, (seen, &values), attempt)?;
    }
    Ok(best.expect("there was an attempt"))
}

/// Aims above each floor by what the judge sees less. Later attempts first lean, ever harder, on the missed signals.
fn repair(
    climber: &mut Climber,
    ascent: &Ascent,
    goal: &Goal,
    (mut seen, judged): (Vec<f64>, &[f64]),
    attempt: i32,
) -> Result<Vec<f64>> {
    let lift: Vec<f64> =
        (1..seen.len()).map(|signal| 2.0 * (seen[signal] - judged[signal]).max(0.0)).collect();
    if attempt > 1 {
        let missed: Vec<f64> =
            [0.0].into_iter().chain(goal.shortfalls(judged).map(|gap| f64::from(gap > 0.0))).collect();
        let share: Vec<f64> = missed.iter().map(|own| own / missed.iter().sum::<f64>()).collect();
        let pull =
            share.iter().zip(&goal.spans).map(|(share, span)| share * 6f64.powi(attempt) / span).collect();
        climber.forward(0.0)?;
        climber.advance(&Step { pull, share, floor: 1e-9 })?;
        seen = climber.backward()?;
    }
    ascent.repair(climber, seen, &lift)
}
