//! Turns what a planner found into what the user sees.

use super::shortfall;
use crate::brief::brief;
use crate::engine::{Engine, Site};
use crate::model::{Constraint, Sense};
use crate::{ConstraintValue, Seconds, Solution, Status};

/// No policy that meets the constraints has a higher reward, up to the bound's own rounding error.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bound {
    pub value: f64,
    pub rounding: f64,
}

impl Bound {
    pub fn least(self, other: Self) -> Self {
        if other.value + other.rounding < self.value + self.rounding { other } else { self }
    }

    /// The bound beside a reward that a feasible policy attains. Where the two differ only by rounding, they are
    /// the same number. A bound that is lower still is wrong, and the error says so.
    pub fn beside(self, attained: f64) -> Result<f64, String> {
        if attained - self.value <= self.rounding + self.rounding {
            return Ok(self.value.max(attained));
        }
        Err(format!(
            "internal fault: the upper bound {} is below the reward {attained} of a policy that meets the \
             constraints, so it is withheld. The policy's own values do not depend on it. Please report this",
            self.value
        ))
    }
}

/// Values are signed so that more is better.
pub(crate) struct Answer<P> {
    pub policy: P,
    /// The reward, then each constraint's signal.
    pub values: Vec<f64>,
    /// For each constraint.
    pub attainable: Vec<f64>,
    /// For each signal, as in [`Goal`](super::search::Goal); empty if there was no search.
    pub spans: Vec<f64>,
    /// For each constraint, the reward that one more unit of room would buy; empty if that is not known.
    pub prices: Vec<f64>,
    pub upper_bound: Option<Bound>,
    /// The status if `values` miss a threshold. It is `Solved` whenever they do not.
    pub if_unmet: Status,
    /// For each of `values`, how far it may be from the truth; empty where a horizon makes them exact.
    pub errors: Vec<f64>,
    pub warnings: Vec<String>,
}

impl<P> Answer<P> {
    pub fn unbounded(policy: P, values: Vec<f64>, attainable: Vec<f64>, if_unmet: Status) -> Self {
        let (spans, prices, errors, warnings) = Default::default();
        Self { policy, values, attainable, spans, prices, upper_bound: None, if_unmet, errors, warnings }
    }

    /// The same findings about the problem, beside another policy.
    pub fn with_policy<Q>(self, policy: Q, values: Vec<f64>) -> Answer<Q> {
        let Self { attainable, spans, prices, upper_bound, if_unmet, errors, warnings, .. } = self;
        Answer { policy, values, attainable, spans, prices, upper_bound, if_unmet, errors, warnings }
    }

    pub fn report(self, engine: &Engine) -> Solution<P> {
        let problem = engine.problem;
        let solution =
            self.report_on(problem.constraints(), problem.warnings(), engine.site, engine.seconds());
        solution.for_objective(problem)
    }

    /// As if the objective were maximised.
    pub fn report_on(
        self,
        asked: &[Constraint],
        mut warnings: Vec<String>,
        site: &Site,
        seconds: Seconds,
    ) -> Solution<P> {
        let judged = |(at, asked): (usize, &Constraint)| {
            let own =
                judge(asked, self.values[at + 1], self.errors.get(at + 1).copied(), self.attainable[at]);
            ConstraintValue { price: self.prices.get(at).copied().filter(|_| own.met), ..own }
        };
        let constraints: Vec<_> = asked.iter().enumerate().map(judged).collect();
        let (reward, met) = (self.values[0] + 0.0, constraints.iter().all(|constraint| constraint.met));
        let status = match self.if_unmet {
            _ if met && reward.is_finite() => Status::Solved,
            Status::Relaxed if reward.is_infinite() => Status::Unbounded,
            _ if met => Status::Unbounded,
            other => other,
        };
        warnings.extend(self.warnings);
        warnings.extend(site.notice.clone());
        warnings.extend(constraints.iter().filter(|constraint| !constraint.met).map(explain_miss));
        if status == Status::Infeasible && constraints.iter().all(is_attainable) {
            warnings.push("each threshold is attainable alone, but no policy meets them all".to_owned());
        }
        warnings.extend(site.monitor.explain_stop());
        let upper_bound = self.upper_bound.and_then(|bound| {
            // The reward may be too high by its own error, and the policy may have been simplified since the search.
            let bound = Bound { rounding: bound.rounding + self.errors.first().unwrap_or(&0.0), ..bound };
            let checked = if met { bound.beside(reward) } else { Ok(bound.value) };
            checked.map_err(|fault| warnings.push(fault)).ok()
        });
        let gap = upper_bound.filter(|_| status == Status::Solved).map(|bound| bound - reward);
        Solution {
            status,
            reward,
            error: self.errors.first().copied(),
            upper_bound,
            lower_bound: None,
            gap_share: gap.zip(self.spans.first()).map(|(gap, span)| gap / span),
            certificate: None,
            restriction: None,
            calibration: None,
            constraints,
            backend: site.backend(),
            adapter: site.adapter(),
            verified: site.verifies(),
            seconds,
            warnings,
            policy: self.policy,
        }
    }
}

fn judge(asked: &Constraint, value: f64, error: Option<f64>, attainable: f64) -> ConstraintValue {
    let floor = asked.floor();
    let raised = |value: f64| if shortfall(value, floor) == 0.0 { value.max(floor) } else { value };
    // Adding 0 turns a negative zero into a plain one.
    let shown = |value: f64| asked.sense.sign() * raised(value) + 0.0;
    ConstraintValue {
        name: asked.signal.clone(),
        sense: asked.sense,
        value: shown(value),
        threshold: asked.threshold,
        attainable: shown(attainable.max(value)),
        met: shortfall(value - error.unwrap_or(0.0), floor) == 0.0,
        // A value that is shown as its threshold is that much further from the truth.
        error: error.map(|error| if raised(value) > value { error + (floor - value) } else { error }),
        price: None,
    }
}

fn is_attainable(constraint: &ConstraintValue) -> bool {
    constraint.sense.sign() * (constraint.attainable - constraint.threshold) >= 0.0
}

fn explain_miss(constraint: &ConstraintValue) -> String {
    let ConstraintValue { name, value, threshold, attainable, sense, .. } = constraint;
    let bound = if *sense == Sense::AtLeast { "floor" } else { "cap" };
    let best = sense.best_in_words();
    if let Some(error) = constraint.error.filter(|&error| (value - threshold).abs() <= error) {
        return format!(
            "{name} is within its error of {error:.1e} of its {bound} of {threshold}, so that is not proved to hold"
        );
    }
    let miss = format!("{name} misses its {bound} of {threshold} by {}", brief((value - threshold).abs()));
    if is_attainable(constraint) { miss } else { format!("{miss}; the {best} attainable is {attainable}") }
}

#[cfg(test)]
mod tests {
    use super::Bound;

    #[test]
    fn a_bound_below_a_feasible_reward_is_a_fault_unless_rounding_explains_it() {
        let bound = Bound { value: 5.0, rounding: 1e-12 };
        assert_eq!(bound.beside(4.0), Ok(5.0));
        assert_eq!(bound.beside(5.0 + 1e-12), Ok(5.0 + 1e-12));
        assert!(bound.beside(5.0 + 1e-9).unwrap_err().contains("internal fault"));
    }
}
