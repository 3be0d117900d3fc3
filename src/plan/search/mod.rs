//! The one search under constraints, for tables and for logs.
//!
//! It starts from each signal's own best policy. Prices then give a bound and a mix, the ascent improves on the mix,
//! and the judge checks the result. Signal 0 is the reward, and more is always better.

mod ascent;
mod goal;
mod landing;
#[cfg(test)]
mod long_runs;
mod master;
mod multipliers;
mod pace;
mod planner;
mod pricing;
mod schedule;
mod slack;

pub(crate) use goal::{Goal, THRESHOLD_ROUNDING, shortfall};
pub(crate) use planner::{Climber, Judged, Planner, Pricer};
pub(crate) use schedule::iterations;

use master::Mix;
use pace::Pace;
use pricing::Pricing;
use slack::Landed;

use super::{Answer, Bound};
use crate::progress::Monitor;
use crate::{Result, Status};

/// How often a policy that the judge finds just short is moved and judged again.
const ATTEMPTS: i32 = 4;
/// If the search's values differ from the judge's by this share of a scale, f32 is too coarse for the problem.
const COARSE: f64 = 1e-3;
/// With fewer transitions in a pass, a linear problem's exact mix in f64 costs too little to be worth saving.
const SMALL_PASS: f64 = 1e5;
/// In a larger one, a mix in f32 will do if the judge proves it within this share of the reward's scale.
const NEAR_EXACT: f64 = 1e-4;
/// Winding a search up takes a dozen passes or more. With more transitions in a pass, that is over a second.
const LONG_PASS: f64 = 5e7;

/// The search's own values of the policy that its climber keeps, which is the best that it has seen.
struct Kept<'a> {
    goal: &'a Goal,
    monitor: &'a Monitor,
    values: Option<Vec<f64>>,
    has_long_passes: bool,
}

impl Kept<'_> {
    /// Whether someone is waiting for a stop, so that no further stage begins. An ascent that has begun is still landed,
    /// since its policies fall just short of the floors, and all that it gained would be lost.
    fn is_hurried(&self) -> bool {
        self.has_long_passes && self.monitor.should_stop()
    }

    /// Keeps the held policy if it is better.
    fn consider(&mut self, climber: &mut dyn Climber, values: &[f64]) -> Result<()> {
        if self.values.as_ref().is_none_or(|kept| self.goal.prefers(values, kept)) {
            climber.keep()?;
            self.values = Some(values.to_vec());
            self.feasible_reward()
                .inspect(|reward| self.monitor.remark(|| format!("best reward {}", *reward as f32)));
        }
        Ok(())
    }

    fn feasible_reward(&self) -> Option<f64> {
        self.values.as_ref().filter(|values| self.goal.is_met(values)).map(|values| values[0])
    }
}

pub(crate) struct Search<'a, P> {
    goal: &'a Goal,
    monitor: &'a Monitor,
    best: Judged<P>,
    bound: Option<Bound>,
    proved_infeasible: bool,
    /// Whether the reward's own optimum meets the constraints.
    pub is_unconstrained: bool,
    /// The weights of the last mix, and those of its parts.
    prices: Option<Vec<f64>>,
    hints: Vec<Vec<f64>>,
    /// As in [`Settings`](crate::engine::Settings).
    pub effort: usize,
}

impl<'a, P> Search<'a, P> {
    /// `richest` is the reward's own optimum.
    pub fn new(goal: &'a Goal, richest: Judged<P>, monitor: &'a Monitor) -> Self {
        monitor.found_answer();
        Self {
            goal,
            monitor,
            is_unconstrained: goal.is_met(&richest.values),
            best: richest,
            bound: None,
            proved_infeasible: goal.is_out_of_reach(),
            prices: None,
            hints: Vec::new(),
            effort: 1,
        }
    }

    pub fn offer(&mut self, judged: Judged<P>) {
        if !self.is_unconstrained && self.goal.prefers(&judged.values, &self.best.values) {
            self.best = judged;
        }
    }

    /// Whether the policies so far settle the question. A single floor out of reach leaves only the safest.
    pub fn is_over(&self) -> bool {
        let is_hopeless =
            self.goal.penalty.is_none() && self.goal.floors.len() == 1 && self.goal.is_unattainable();
        self.is_unconstrained || is_hopeless || self.monitor.ends_search()
    }

    pub fn run(&mut self, planner: &mut impl Planner<Policy = P>) -> Result<()> {
        while !self.is_over() && !self.attempt(planner)? && planner.can_sharpen() {
            planner.sharpen();
        }
        Ok(())
    }

    /// Weights on the signals whose greedy policy is like the answer.
    pub fn weights(&self) -> Vec<f64> {
        let spans = self.goal.spans.iter().enumerate();
        let unpriced = spans.map(|(signal, span)| f64::from((signal == 0) == self.is_unconstrained) / span);
        self.prices.clone().unwrap_or_else(|| unpriced.collect())
    }

    /// `known` is a bound that holds without any search.
    pub fn answer(self, known: Option<Bound>) -> Answer<P> {
        let if_unmet = match self.goal.penalty {
            Some(_) => Status::Relaxed,
            None if self.proved_infeasible => Status::Infeasible,
            None => Status::NoFeasiblePolicyFound,
        };
        let prices = match self.prices.as_deref() {
            _ if self.is_unconstrained => vec![0.0; self.goal.floors.len()],
            Some([of_reward, others @ ..]) if *of_reward > 0.0 && !self.proved_infeasible => {
                others.iter().map(|weight| weight / of_reward + 0.0).collect()
            }
            _ => Vec::new(),
        };
        Answer {
            prices,
            policy: self.best.policy,
            values: self.best.values,
            attainable: self.goal.best[1..].to_vec(),
            spans: self.goal.spans.clone(),
            upper_bound: self.bound.or(known).filter(|_| !self.proved_infeasible),
            if_unmet,
            errors: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// One whole search at the planner's precision. Returns whether that was enough.
    fn attempt(&mut self, planner: &mut impl Planner<Policy = P>) -> Result<bool> {
        let Self { goal, monitor, .. } = *self;
        let mut kept = Kept { goal, monitor, values: None, has_long_passes: planner.pass_work() > LONG_PASS };
        let can_sharpen = planner.can_sharpen();
        let Some(pricer) = planner.pricer() else {
            let weights: Vec<f64> = goal.spans.iter().map(|span| goal.spans[0] / span).collect();
            let mut pace = Pace::new(goal, &goal.spans, &weights);
            self.climb(planner, &mut pace, None, &mut kept)?;
            return self.check(planner, &pace, kept);
        };
        let signals = goal.best.len();
        monitor.begin("pricing the constraints", 8 * signals * signals * pricer.pass_units());
        let mut pricing = Pricing::new(pricer, goal, &self.hints, &mut kept, monitor)?;
        if kept.is_hurried() {
            return Ok(true);
        }
        let mut mix = pricing.find_mix(pricer, None, &mut kept)?;
        let is_linear = pricer.is_linear();
        if can_sharpen && pricing.error() > COARSE && !monitor.ends_search() {
            return Ok(false);
        }
        if !is_linear {
            let rounds = schedule::bound_rounds(pricer.pass_work() * signals as f64, signals - 1);
            pricing.lower_the_bound(pricer, rounds)?;
        }
        if goal.penalty.is_some() {
            mix = pricing.find_mix(pricer, goal.penalty, &mut kept)?;
        }
        self.proved_infeasible |= pricing.proved_infeasible;
        // If the linear program fails, the search goes on from the first plane.
        let mix = mix.unwrap_or_else(|| Mix { shares: vec![1.0], weights: vec![1.0; signals] });
        self.prices = Some(mix.weights.clone());
        self.hints = pricing.parts(&mix).iter().map(|(_, weights)| weights.to_vec()).collect();
        let is_rough = is_linear && can_sharpen && !monitor.ends_search();
        if is_rough && (pricer.pass_work() < SMALL_PASS || goal.penalty.is_some()) {
            // Only a mix in f64 is exact, and it takes few rounds from these parts.
            return Ok(false);
        }
        let mut pace = Pace::new(goal, &pricing.scales(), &mix.weights);
        if kept.is_hurried() {
            return self.check(planner, &pace, kept);
        }
        let bound = pricing.upper_bound_during(pricer, &mut |pricer| {
            if kept.is_hurried() && !is_linear {
                return Ok(());
            }
            pricer.mix(&pricing.parts(&mix))?;
            if is_linear { Ok(()) } else { self.climb(pricer, &mut pace, pricing.likely_bound(), &mut kept) }
        })?;
        self.bound = Some(self.bound.map_or(bound, |known| known.least(bound)));
        if is_linear {
            let is_settled = self.settle_mix(planner, &pricing, &mix)?;
            if is_rough && !monitor.ends_search() {
                let is_near = bound.value - self.best.values[0] <= NEAR_EXACT * pace.scales[0];
                return Ok(is_settled && (is_near || self.proved_infeasible));
            }
            if is_settled {
                return Ok(true);
            }
            self.climb(planner, &mut pace, Some(bound.value), &mut kept)?;
        }
        self.check(planner, &pace, kept)
    }

    /// Judges the held mix, and aims it higher while rounding leaves it short. Returns whether it is the answer.
    fn settle_mix(
        &mut self,
        planner: &mut impl Planner<Policy = P>,
        pricing: &Pricing,
        mix: &Mix,
    ) -> Result<bool> {
        let mut missed = vec![0.0; mix.weights.len()];
        for attempt in 1..=ATTEMPTS {
            let values = self.judge(planner)?;
            if self.goal.is_met(&values) || self.proved_infeasible {
                return Ok(true);
            }
            for (signal, miss) in self.goal.shortfalls(&values).enumerate() {
                missed[signal + 1] += 2f64.powi(attempt) * miss;
            }
            let (Some(higher), Some(pricer)) = (pricing.mix_above(&missed), planner.pricer()) else { break };
            pricer.mix(&pricing.parts(&higher))?;
        }
        Ok(self.goal.penalty.is_some())
    }

    /// Runs the ascent, unless the constraints are hard and no policy meets them.
    fn climb(
        &self,
        climber: &mut dyn Climber,
        pace: &mut Pace<'a>,
        bound: Option<f64>,
        kept: &mut Kept<'a>,
    ) -> Result<()> {
        if self.proved_infeasible && self.goal.penalty.is_none() && kept.values.is_some() {
            let values = climber.evaluate()?;
            return kept.consider(climber, &values);
        }
        schedule::search(climber, pace, bound, self.effort, kept)
    }

    /// Moves the ascent's best policy until the judge agrees that it meets the constraints. Returns whether the two
    /// saw the same values.
    fn check(&mut self, planner: &mut impl Planner<Policy = P>, pace: &Pace, kept: Kept) -> Result<bool> {
        let Self { goal, monitor, .. } = *self;
        let is_hurried = kept.is_hurried();
        let Some(mut seen) = kept.values else { return Ok(true) };
        let is_like_best =
            |signal: usize| (seen[signal] - self.best.values[signal]).abs() <= COARSE * pace.scales[signal];
        if is_hurried && (0..seen.len()).all(is_like_best) {
            return Ok(true);
        }
        monitor.begin("checking", 2 * goal.best.len() * planner.pass_units());
        planner.restore()?;
        let mut aims = pace.aims();
        let mut short = None;
        for attempt in 1..=ATTEMPTS {
            let values = self.judge(planner)?;
            let agrees =
                |signal: usize| (seen[signal] - values[signal]).abs() <= COARSE * pace.scales[signal];
            if planner.can_sharpen() && !(0..values.len()).all(agrees) && !monitor.ends_search() {
                return Ok(false);
            }
            if let Some(short) = short.take().filter(|_| goal.is_met(&values)) {
                self.take_back_slack(planner, pace, short, Landed { aims, values })?;
                break;
            }
            let is_hopeless = attempt > 1 && !goal.is_met(&seen) || self.proved_infeasible;
            if goal.is_met(&values) || is_hopeless || attempt == ATTEMPTS {
                break;
            }
            seen = planner.evaluate()?;
            planner.keep()?;
            let reached = aims.iter().zip(&seen[1..]).map(|(aim, seen)| aim.min(*seen)).collect();
            short = Some(Landed { aims: reached, values: values.clone() });
            for (constraint, aim) in aims.iter_mut().enumerate() {
                let error = (seen[constraint + 1] - values[constraint + 1]).max(0.0);
                *aim += f64::from(attempt + 1) * error;
            }
            seen = landing::land(planner, pace, &aims, None)?;
        }
        Ok(true)
    }

    /// Offers the held policy, and returns the judge's values of it.
    fn judge(&mut self, planner: &mut impl Planner<Policy = P>) -> Result<Vec<f64>> {
        let judged = planner.judge_held()?;
        let values = judged.values.clone();
        self.offer(judged);
        Ok(values)
    }
}
