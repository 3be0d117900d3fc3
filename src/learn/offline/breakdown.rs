//! What lies behind the returned policy's values: each step's weights, the values with no margin, and the uncertainty.

use std::time::Duration;

use super::OfflineProblem;
use super::coverage::{self, Uncertainty};
use super::estimate::Estimate;
use super::operator::{Operator, Plan, Planner};
use crate::backend::linear::Decision;
use crate::features::Source;
use crate::linear::Gains;
use crate::progress::Monitor;
use crate::{Error, Result};

/// After a request to stop, the three passes have this long. With the search's own time to wind up, that is within two seconds.
const PATIENCE: Duration = Duration::from_millis(700);
/// With no horizon, values that may be off by this share of the largest total have not settled. Single precision
/// leaves about a tenth of it at a discount of 0.99.
const UNSETTLED: f64 = 1e-3;

/// One step of the estimated model under the returned policy. Signals are the reward and then each constraint's,
/// in their own units and signs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StepEstimate {
    /// By signal and feature, `θ + discount ν`, before this step's bonus.
    pub weights: Vec<Vec<f64>>,
    /// For each feature, `sqrt((Λ⁻¹)_ii)`.
    pub bonus_scale: Vec<f64>,
    /// For each signal, the factor on that scale: the paper's gamma0. A negative one is optimism.
    pub bonus: Vec<f64>,
    /// By signal and state of the feature table, the value to go. Empty with a feature map.
    pub values: Vec<Vec<f64>>,
}

/// Values are signed so that more is better.
pub(super) struct Breakdown {
    pub values: Vec<f64>,
    /// The same with no margin, and the payoffs that give them.
    pub estimated: Vec<f64>,
    pub plain_gains: Vec<Gains>,
    pub steps: Vec<StepEstimate>,
    pub uncertainty: Uncertainty,
    pub warning: Option<String>,
}

impl Breakdown {
    /// The planner must be paid with the whole margins. If a request to stop leaves no time, the values are those that
    /// were `judged` before, and all else is NaN.
    pub fn new(
        problem: &OfflineProblem,
        (estimate, planner): (&Estimate, &mut Planner),
        (plan, judged): (&Plan, Vec<f64>),
        monitor: &Monitor,
    ) -> Result<Self> {
        monitor.begin("reporting", (2 * problem.signals.len() + 1) * problem.steps());
        planner.watch(&monitor.with_patience(PATIENCE));
        match Self::find(problem, estimate, planner, plan) {
            Err(Error::Interrupted) => Ok(Self::unknown(problem, estimate, planner.judge(), judged)),
            found => found,
        }
    }

    fn find(
        problem: &OfflineProblem,
        estimate: &Estimate,
        planner: &mut Planner,
        plan: &Plan,
    ) -> Result<Self> {
        // The values are those of the very policy that is returned, in the form that it is returned in.
        let values = planner.judge().evaluate(plan)?;
        let steps = step_estimates(problem, estimate, planner.judge());
        let residual = planner.judge().pass.residual;
        estimate.pay(problem, planner, 0.0);
        let estimated = planner.judge().sweep(Decision::Held)?;
        let residual = residual.max(planner.judge().pass.residual);
        let plain_gains = planner.judge().gains.clone();
        let uncertainty = coverage::uncertainty(planner.judge(), estimate)?;
        let warning = (residual > UNSETTLED * (1.0 - problem.discount())).then(|| {
            "the values do not settle on the estimated model, so they cannot be trusted; give a horizon, a lower \
             discount or a larger ridge"
                .to_owned()
        });
        Ok(Self { values, estimated, plain_gains, steps, uncertainty, warning })
    }

    fn unknown(problem: &OfflineProblem, estimate: &Estimate, judge: &Operator, values: Vec<f64>) -> Self {
        let mut steps = step_estimates(problem, estimate, judge);
        for StepEstimate { weights, values, .. } in &mut steps {
            weights.iter_mut().chain(values).for_each(|numbers| numbers.fill(f64::NAN));
        }
        let warning =
            "the estimate, its margins and the uncertainty sum are not known: the work was cut short";
        Self {
            estimated: vec![f64::NAN; values.len()],
            values,
            plain_gains: Vec::new(),
            steps,
            uncertainty: Uncertainty { sum: f64::NAN, adversary_per_step: false },
            warning: Some(warning.to_owned()),
        }
    }

    pub fn is_known(&self) -> bool {
        !self.plain_gains.is_empty()
    }
}

fn step_estimates(problem: &OfflineProblem, estimate: &Estimate, judge: &Operator) -> Vec<StepEstimate> {
    let steps = estimate.bonuses.iter().zip(&judge.pass.backups).enumerate();
    let step = steps.map(|(step, (bonus, backups))| {
        let (_, fit) = estimate.regression(step);
        let signals = || backups.iter().zip(&problem.signals).zip(bonus);
        let weights = signals().map(|((backup, signal), bonus)| {
            backup
                .weights
                .iter()
                .zip(fit.bonus_scale())
                .map(|(w, scale)| signal.sign * (w + bonus * scale))
                .collect()
        });
        let values = signals().filter_map(|((backup, signal), _)| match &problem.features().0 {
            Source::Table(table) => {
                Some(backup.values[..table.states.len()].iter().map(|v| signal.sign * v).collect())
            }
            Source::Map(_) => None,
        });
        let bonus_scale = fit.bonus_scale().collect();
        StepEstimate {
            weights: weights.collect(),
            bonus_scale,
            bonus: bonus.clone(),
            values: values.collect(),
        }
    });
    step.collect()
}
