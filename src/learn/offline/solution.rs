//! What learning from a log returns.

use serde::Serialize;

use super::breakdown::{Breakdown, StepEstimate};
use super::coverage::{self, Coverage, Uncertainty};
use super::estimate::Estimate;
use super::held_out::{self, HeldOut};
use super::operator::{Plan, Planner};
use super::swamping::{self, Readings};
use super::{Method, OfflineProblem};
use crate::engine::Site;
use crate::features::{FeatureTable, Source};
use crate::linear::FeaturePolicy;
use crate::model::{ModelBuilder, Problem, Transition};
use crate::plan::Answer;
use crate::policy::{Policy, Rule};
use crate::{BackendKind, Error, Result, Seconds, Solution, Solver, Status};

/// A table if the features were one, and otherwise a function of the features.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum OfflinePolicy {
    /// It covers every state of the feature table, logged or not.
    Table(Policy),
    /// It acts in any state.
    Function(FeaturePolicy),
}

impl OfflinePolicy {
    /// The table, if it is one.
    pub fn table(&self) -> Option<&Policy> {
        if let Self::Table(policy) = self { Some(policy) } else { None }
    }

    /// The function, if it is one.
    pub fn function(&self) -> Option<&FeaturePolicy> {
        if let Self::Function(policy) = self { Some(policy) } else { None }
    }
}

/// A policy learned from a log, with its values on the estimated model and what the log covers.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OfflineSolution {
    /// The policy and its values, which include the margins. There is no upper bound.
    #[serde(flatten)]
    pub solution: Solution<OfflinePolicy>,
    /// How it was learned.
    pub method: Method,
    /// For the reward and then each constraint, the policy's value with no margin, in the signal's own units and sign.
    /// If a request to stop leaves no time, these are NaN, as are the margins, the uncertainty and the steps' weights.
    pub estimated: Vec<f64>,
    /// For the reward and then each constraint, how much better the policy's value is without the bonus.
    pub margins: Vec<f64>,
    /// The same values by episodes that were held out, with intervals. `None` if none were.
    pub held_out: Option<HeldOut>,
    /// How much the policy leans on what the log covers poorly.
    pub uncertainty: Uncertainty,
    /// For each step, or one for all if they are pooled.
    pub coverage: Vec<Coverage>,
    /// For each step; with no horizon there is one.
    #[serde(skip)]
    pub estimates: Vec<StepEstimate>,
}

/// What a method leaves behind.
pub(super) struct Findings {
    pub estimate: Estimate,
    /// It is paid with the whole margins.
    pub planner: Planner,
    pub answer: Answer<Plan>,
    pub coverage: Vec<Coverage>,
    /// The seconds that the regressions took.
    pub prepared: f64,
}

pub(super) fn report(
    problem: &OfflineProblem,
    findings: Findings,
    site: &Site,
    solver: &Solver,
) -> Result<OfflineSolution> {
    let Findings { estimate, mut planner, answer, coverage, prepared } = findings;
    let Answer { policy: plan, values: judged, attainable, if_unmet, .. } = answer;
    site.monitor.found_answer();
    let breakdown = Breakdown::new(problem, (&estimate, &mut planner), (&plan, judged), &site.monitor)?;
    let Breakdown { values, estimated, .. } = &breakdown;

    let mut warnings = estimate.design.warnings.clone();
    warnings.extend(coverage::mismatches(problem, &estimate));
    warnings.extend(breakdown.warning.clone());
    let held_out = hold_out(problem, (&estimate, &mut planner), estimated, (site, solver), &mut warnings)?;
    let verify = planner.second.seconds;
    let solve = site.started.elapsed().as_secs_f64() - prepared - verify;
    let seconds = Seconds { prepare: prepared, solve, verify, ..Seconds::default() };
    let answer = Answer::unbounded(in_its_form(problem, plan)?, values.clone(), attainable, if_unmet);
    let mut solution = answer.report_on(problem.constraints(), warnings, site, seconds);
    if problem.method() == Method::Default && breakdown.is_known() {
        let readings = Readings { values, estimated, gains: &breakdown.plain_gains };
        solution.warnings.extend(swamping::warning(problem, &solution, readings, solver.spelling));
    }
    solution.warnings.extend((solution.status == Status::Infeasible).then(|| {
        "this is infeasible on the estimated model with its margins, which says little of the true one where \
         the log is thin"
            .to_owned()
    }));
    solution.verified |= solution.backend == BackendKind::Cpu;
    Ok(OfflineSolution {
        solution,
        method: problem.method(),
        estimated: estimated
            .iter()
            .zip(&problem.signals)
            .map(|(value, signal)| signal.sign * value + 0.0)
            .collect(),
        margins: estimated.iter().zip(values).map(|(plain, value)| plain - value).collect(),
        held_out,
        uncertainty: breakdown.uncertainty,
        coverage,
        estimates: breakdown.steps,
    })
}

/// The answer stands without this, so whatever but a device keeps it from being made is only a warning.
fn hold_out(
    problem: &OfflineProblem,
    model: (&Estimate, &mut Planner),
    estimated: &[f64],
    (site, solver): (&Site, &Solver),
    warnings: &mut Vec<String>,
) -> Result<Option<HeldOut>> {
    if problem.held_out_episodes() == 0 {
        return Ok(None);
    }
    let assessed = match site.monitor.is_out_of_time() {
        true => Err(Error::Interrupted),
        false => held_out::assess(problem, model, estimated, site, solver.penalty),
    };
    let cause = match assessed {
        Ok((held_out, remarks)) => {
            warnings.extend(remarks);
            return Ok(Some(held_out));
        }
        Err(error @ Error::Device(_)) => return Err(error),
        Err(Error::Interrupted) => "the work was cut short".to_owned(),
        Err(error) => error.to_string(),
    };
    warnings.push(format!("there is no held-out estimate: {cause}"));
    Ok(None)
}

fn in_its_form(problem: &OfflineProblem, plan: Plan) -> Result<OfflinePolicy> {
    let stationary = !problem.has_horizon();
    Ok(match (plan, &problem.features().0) {
        (Plan::Table(rules), Source::Table(table)) => {
            OfflinePolicy::Table(table_policy(table, rules, stationary)?)
        }
        (Plan::Function(rules), Source::Map(mapping)) => OfflinePolicy::Function(FeaturePolicy {
            actions: mapping.actions()?,
            dimension: problem.features().dimension(),
            mapping: Some(mapping.clone()),
            rules,
            stationary,
        }),
        _ => unreachable!("the form follows the features"),
    })
}

/// A [`Policy`] names its rows through a model, so it gets one with the table's pairs and no dynamics to speak of.
fn table_policy(table: &FeatureTable, rules: Vec<Vec<f64>>, stationary: bool) -> Result<Policy> {
    let mut model = ModelBuilder::new(["reward"]);
    for (state, action) in table.pairs() {
        model.add(Transition::new(&state, action, &state, 1.0), &[0.0])?;
    }
    let problem = Problem::builder(model.build()?, rules.len()).build()?;
    Ok(Policy { stationary, ..Policy::new(&problem, rules.into_iter().map(Rule::Randomised).collect()) })
}
