//! Turns what a planner found into what the user sees.

use super::goal::shortfall;
use crate::brief::brief;
use crate::engine::{Engine, Site};
use crate::model::{Constraint, Sense};
use crate::{ConstraintValue, Seconds, Solution, Status};

/// Values are signed so that more is better.
pub(crate) struct Answer<P> {
    pub policy: P,
    /// The reward, then each constraint's signal.
    pub values: Vec<f64>,
    /// For each constraint.
    pub attainable: Vec<f64>,
    pub upper_bound: Option<f64>,
    /// The status if `values` miss a threshold. It is `Solved` whenever they do not.
    pub if_unmet: Status,
}

impl<P> Answer<P> {
    pub fn report(self, engine: &Engine) -> Solution<P> {
        self.report_on(engine.problem.constraints(), engine.problem.warnings(), engine.site, engine.seconds())
    }

    pub fn report_on(
        self,
        asked: &[Constraint],
        mut warnings: Vec<String>,
        site: &Site,
        seconds: Seconds,
    ) -> Solution<P> {
        let constraints = asked.iter().zip(&self.values[1..]).zip(&self.attainable);
        let constraints: Vec<_> =
            constraints.map(|((asked, &value), &best)| judge(asked, value, best)).collect();
        let (reward, met) = (self.values[0] + 0.0, constraints.iter().all(|constraint| constraint.met));
        let status = if met { Status::Solved } else { self.if_unmet };
        warnings.extend(site.notice.clone());
        warnings.extend(constraints.iter().filter(|constraint| !constraint.met).map(explain_miss));
        if status == Status::Infeasible && constraints.iter().all(is_attainable) {
            warnings.push("each threshold is attainable alone, but no policy meets them all".to_owned());
        }
        if site.monitor.should_stop() {
            warnings.push("stopped early; this is the best policy so far".to_owned());
        }
        Solution {
            status,
            reward,
            // Rounding must not put the bound below a reward that was attained.
            upper_bound: self.upper_bound.map(|bound| if met { bound.max(reward) } else { bound }),
            certificate: None,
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

fn judge(asked: &Constraint, value: f64, attainable: f64) -> ConstraintValue {
    let floor = asked.floor();
    // Adding 0 turns a negative zero into a plain one.
    let shown = |value: f64| {
        asked.sense.sign() * if shortfall(value, floor) == 0.0 { value.max(floor) } else { value } + 0.0
    };
    ConstraintValue {
        name: asked.signal.clone(),
        sense: asked.sense,
        value: shown(value),
        threshold: asked.threshold,
        attainable: shown(attainable.max(value)),
        met: shortfall(value, floor) == 0.0,
    }
}

fn is_attainable(constraint: &ConstraintValue) -> bool {
    constraint.sense.sign() * (constraint.attainable - constraint.threshold) >= 0.0
}

fn explain_miss(constraint: &ConstraintValue) -> String {
    let ConstraintValue { name, value, threshold, attainable, sense, .. } = constraint;
    let (bound, best) = if *sense == Sense::AtLeast { ("floor", "highest") } else { ("cap", "lowest") };
    let miss = format!("{name} misses its {bound} of {threshold} by {}", brief((value - threshold).abs()));
    if is_attainable(constraint) { miss } else { format!("{miss}; the {best} attainable is {attainable}") }
}
