//! Puts a price on each constraint and solves for one blended signal, by cutting planes over the prices.
//!
//! Any prices give an upper bound. Where values are linear in the occupancy, this is column generation for the exact
//! linear program. Elsewhere the mix of the priced policies is where the ascent starts.

use super::Kept;
use super::goal::{Goal, shortfall};
use super::master::{Master, Mix};
use super::planner::Pricer;
use crate::Result;
use crate::plan::Bound;
use crate::progress::Monitor;

/// A distance from the best of over this many times the typical one comes from a dreadful action, and is no scale.
const OUTLIER: f64 = 30.0;
/// So does one of over this many times the distance that the constraints force or allow.
const FAR_BEYOND: f64 = 100.0;
/// In scales: how far a new plane must rise above the known ones for the search to go on.
const LINEAR_TOLERANCE: f64 = 1e-9;
const MIX_TOLERANCE: f64 = 3e-3;
const BOUND_TOLERANCE: f64 = 3e-4;
/// The share of the best prices so far in the next that are tried. The program's own prices swing widely, which
/// costs many rounds when there are many constraints.
const SMOOTHING: f64 = 0.8;
/// The step of a difference quotient, as a share of the weight that it moves and of all weights.
const NUDGE: [f64; 2] = [2e-2, 2e-3];

struct Plane {
    values: Vec<f64>,
    /// The weights whose greedy policy it is, so that it can be found again rather than kept. A plane without
    /// them touches the blended optimum, and belongs to no policy.
    origin: Option<Vec<f64>>,
}

pub(super) struct Pricing<'a> {
    goal: &'a Goal,
    monitor: &'a Monitor,
    /// The best reward, and then the floors as far as they can be met.
    aims: Vec<f64>,
    planes: Vec<Plane>,
    noise: f64,
    /// That of the last mix that met the floors; until there is one, the best reward.
    mixed_reward: f64,
    /// The lowest estimate of the bound so far, and its weights.
    lowest: (f64, Vec<f64>),
    pub proved_infeasible: bool,
}

impl<'a> Pricing<'a> {
    /// Starts from each signal's own best policy, and those of some weights that are likely to matter.
    pub fn new(
        pricer: &mut dyn Pricer,
        goal: &'a Goal,
        hints: &[Vec<f64>],
        kept: &mut Kept,
        monitor: &'a Monitor,
    ) -> Result<Self> {
        let signals = goal.best.len();
        let alone = |signal: usize| (0..signals).map(|other| f64::from(other == signal)).collect::<Vec<_>>();
        let mut pricing = Self {
            goal,
            monitor,
            aims: [goal.best[0]].into_iter().chain((1..signals).map(|signal| goal.aim(signal))).collect(),
            planes: Vec::new(),
            noise: pricer.noise(),
            mixed_reward: goal.best[0],
            lowest: (goal.best[0], alone(0)),
            proved_infeasible: goal.is_out_of_reach(),
        };
        for weights in (0..signals).map(alone).chain(hints.iter().cloned()) {
            if kept.is_hurried() {
                break;
            }
            pricing.add_policy(pricer, &weights, kept)?;
        }
        Ok(pricing)
    }

    /// For each signal, a positive size of the differences between reasonable policies.
    pub fn scales(&self) -> Vec<f64> {
        let scale = |signal: usize| {
            let best = self.goal.best[signal];
            let policies = self.planes.iter().filter(|plane| plane.origin.is_some());
            let mut distances: Vec<f64> = policies.map(|plane| best - plane.values[signal]).collect();
            distances.retain(|&distance| distance > self.noise * best.abs());
            let room = best - if signal == 0 { self.mixed_reward } else { self.aims[signal] };
            if room > self.noise * best.abs() {
                distances.retain(|&distance| distance <= FAR_BEYOND * room);
                distances.push(room);
            }
            distances.sort_by(f64::total_cmp);
            let Some(&typical) = distances.get(distances.len().saturating_sub(1) / 2) else {
                return self.goal.spans[signal];
            };
            let ordinary = distances.into_iter().rfind(|&distance| distance <= OUTLIER * typical.max(room));
            ordinary.unwrap_or(typical).max(room)
        };
        (0..self.aims.len()).map(scale).collect()
    }

    /// In scales, the most by which these passes miss a signal's best value.
    pub fn error(&self) -> f64 {
        let error = |(signal, scale): (usize, f64)| {
            let best = self.planes.iter().map(|plane| plane.values[signal]).fold(f64::MIN, f64::max);
            (best - self.goal.best[signal]).abs() / scale
        };
        self.scales().into_iter().enumerate().map(error).fold(0.0, f64::max)
    }

    /// Searches the prices for the policies whose mix is best. Each is offered to `kept`.
    pub fn find_mix(
        &mut self,
        pricer: &mut dyn Pricer,
        penalty: Option<f64>,
        kept: &mut Kept,
    ) -> Result<Option<Mix>> {
        let constraints = self.aims.len() - 1;
        let (rounds, tolerance) = match pricer.is_linear() {
            true => (200 * constraints, LINEAR_TOLERANCE),
            false => (4 + 6 * constraints, MIX_TOLERANCE),
        };
        let mut mix = self.best_mix(penalty);
        let mut smoothing = if constraints > 2 { SMOOTHING } else { 0.0 };
        let usual_smoothing = smoothing;
        for _ in (0..rounds).take_while(|_| !self.monitor.ends_search()) {
            let Some(Mix { weights, .. }) = &mix else { break };
            let is_smoothed = smoothing > 0.0 && weights[0] > 0.0 && penalty.is_none() && pricer.is_linear();
            let between =
                |(own, best): (&f64, &f64)| if is_smoothed { own + smoothing * (best - own) } else { *own };
            let trial: Vec<f64> = weights.iter().zip(&self.lowest.1).map(between).collect();
            let expected = self.highest(weights);
            let optimum = self.add_policy(pricer, &trial, kept)?;
            if self.refutes(pricer, &trial, optimum)? {
                return Ok(self.best_mix(penalty));
            }
            if self.highest(weights) - expected > self.allowance(weights, tolerance) {
                smoothing = usual_smoothing;
                mix = self.best_mix(penalty).or(mix);
            } else if is_smoothed {
                smoothing = 0.0;
            } else {
                break;
            }
        }
        Ok(mix)
    }

    /// With one adversary for the blend and one for each signal, a policy's own plane lies well below the blended
    /// optimum. So the lowest bound needs planes that touch it, each of which costs a pass for every signal.
    pub fn lower_the_bound(&mut self, pricer: &mut dyn Pricer, rounds: usize) -> Result<()> {
        for _ in (0..rounds).take_while(|_| !self.monitor.ends_search()) {
            let Some(Mix { weights, .. }) =
                self.mix_for(&self.aims, None).filter(|_| !self.proved_infeasible)
            else {
                break;
            };
            let expected = self.highest(&weights);
            let is_lowest =
                weights[0] > 0.0 && self.lowest.0 - expected <= self.allowance(&weights, BOUND_TOLERANCE);
            if is_lowest {
                break;
            }
            let optimum = pricer.optimum(&weights)?;
            self.note_bound(&weights, optimum);
            let rise = optimum - self.blended_aim(&weights) - expected;
            if self.refutes(pricer, &weights, optimum)? || rise <= self.allowance(&weights, BOUND_TOLERANCE) {
                break;
            }
            self.add_tangent(pricer, &weights, optimum)?;
        }
        self.planes.retain(|plane| plane.origin.is_some());
        Ok(())
    }

    /// What [`Self::upper_bound_during`] will give, as far as the search's own passes can tell.
    pub fn likely_bound(&self) -> Option<f64> {
        (!self.proved_infeasible).then_some(self.lowest.0)
    }

    /// No policy that meets the constraints has a higher reward. `work` is done too, and meanwhile if it can be.
    pub fn upper_bound_during(
        &self,
        pricer: &mut dyn Pricer,
        work: &mut dyn FnMut(&mut dyn Pricer) -> Result<()>,
    ) -> Result<Bound> {
        let weights = &self.lowest.1;
        if self.proved_infeasible || weights[1..].iter().all(|&weight| weight == 0.0) {
            return work(pricer).map(|()| self.goal.unconstrained_bound());
        }
        let (optimum, rounding) = pricer.judge_optimum_during(weights, work)?;
        let priced = Bound { value: optimum - self.blended_aim(weights), rounding };
        Ok(priced.least(self.goal.unconstrained_bound()))
    }

    /// The parts of a mix, as shares and the weights that give them.
    pub fn parts(&self, mix: &Mix) -> Vec<(f64, &[f64])> {
        let scales = self.scales();
        let master = Master { aims: &self.aims, scales: &scales };
        let used = mix.shares.iter().zip(&self.planes).filter(|(share, _)| **share > 0.0);
        let largest = mix.shares.iter().copied().fold(0.0, f64::max);
        let trusted = used.filter(|(share, plane)| **share == largest || !master.flatters(&plane.values));
        trusted.filter_map(|(&share, plane)| Some((share, plane.origin.as_deref()?))).collect()
    }

    /// The best mix again, with each floor raised by some amount. `None` if no mix then meets them.
    pub fn mix_above(&self, amounts: &[f64]) -> Option<Mix> {
        let aims: Vec<f64> = self.aims.iter().zip(amounts).map(|(aim, amount)| aim + amount).collect();
        self.mix_for(&aims, self.goal.penalty).filter(Mix::is_feasible)
    }

    /// Where dreadful planes had set the reward's scale, the mix shows the true one, and is found again with it.
    fn best_mix(&mut self, penalty: Option<f64>) -> Option<Mix> {
        let mut mix = self.mix_for(&self.aims, penalty)?;
        while mix.is_feasible() && penalty.is_none() {
            let scale = self.scales()[0];
            let parts = mix.shares.iter().zip(&self.planes);
            let loss: f64 = parts.map(|(share, plane)| share * (self.aims[0] - plane.values[0])).sum();
            self.mixed_reward = self.aims[0] - loss;
            if OUTLIER * self.scales()[0] > scale {
                break;
            }
            mix = self.mix_for(&self.aims, penalty).unwrap_or(mix);
        }
        Some(mix)
    }

    fn mix_for(&self, aims: &[f64], penalty: Option<f64>) -> Option<Mix> {
        let planes: Vec<&[f64]> = self.planes.iter().map(|plane| plane.values.as_slice()).collect();
        Master { aims, scales: &self.scales() }.best_mix(&planes, penalty)
    }

    /// Adds the plane of the greedy policy for some weights, and returns their optimum.
    fn add_policy(&mut self, pricer: &mut dyn Pricer, weights: &[f64], kept: &mut Kept) -> Result<f64> {
        let optimum = pricer.hold_greedy(weights)?;
        let mut values = pricer.evaluate()?;
        kept.consider(pricer, &values)?;
        self.note_bound(weights, optimum);
        for (value, &aim) in values.iter_mut().zip(&self.aims).skip(1) {
            *value = if shortfall(*value, aim) == 0.0 { value.max(aim) } else { *value };
        }
        if self.planes.iter().all(|plane| plane.values != values) {
            self.planes.push(Plane { values, origin: Some(weights.to_vec()) });
        }
        Ok(optimum)
    }

    /// The optimum is homogeneous in the weights, so the slope in the largest follows from the others.
    fn add_tangent(&mut self, pricer: &mut dyn Pricer, weights: &[f64], optimum: f64) -> Result<()> {
        let scales = self.scales();
        let size = |signal: usize| weights[signal] * scales[signal];
        let signals = 0..weights.len();
        let largest = signals.clone().max_by(|&a, &b| size(a).total_cmp(&size(b))).unwrap_or(0);
        let mut values = vec![0.0; weights.len()];
        for signal in signals.filter(|&signal| signal != largest) {
            let nudge = (NUDGE[0] * size(signal) + NUDGE[1] * size(largest)) / scales[signal];
            let mut nudged = weights.to_vec();
            nudged[signal] += nudge;
            values[signal] = (pricer.optimum(&nudged)? - optimum) / nudge;
        }
        values[largest] = (optimum - dot(weights, &values)) / weights[largest];
        self.planes.push(Plane { values, origin: None });
        Ok(())
    }

    fn note_bound(&mut self, weights: &[f64], optimum: f64) {
        // At steep prices rounding could pass for a low bound.
        let height = optimum - self.blended_aim(weights) + self.rounding(weights);
        if weights[0] > 0.0 && height < self.lowest.0 {
            self.lowest = (height, weights.to_vec());
        }
    }

    /// Whether even the best policy for a blend of the constraints alone misses that blend of the floors.
    fn refutes(&mut self, pricer: &mut dyn Pricer, weights: &[f64], optimum: f64) -> Result<bool> {
        let floor = self.blended_aim(weights);
        if weights[0] > 0.0 || optimum >= floor || self.proved_infeasible {
            return Ok(false);
        }
        let (optimum, rounding) = pricer.judge_optimum_during(weights, &mut |_| Ok(()))?;
        self.proved_infeasible = optimum + rounding < floor;
        Ok(self.proved_infeasible)
    }

    fn blended_aim(&self, weights: &[f64]) -> f64 {
        dot(&weights[1..], &self.aims[1..])
    }

    /// The priced objective of the best plane.
    fn highest(&self, weights: &[f64]) -> f64 {
        let best = self.planes.iter().map(|plane| dot(weights, &plane.values)).fold(f64::MIN, f64::max);
        best - self.blended_aim(weights)
    }

    fn rounding(&self, weights: &[f64]) -> f64 {
        self.noise * weights.iter().zip(&self.aims).map(|(weight, aim)| weight * aim.abs()).sum::<f64>()
    }

    /// How much of a priced objective is not worth another round.
    fn allowance(&self, weights: &[f64], tolerance: f64) -> f64 {
        let scales = self.scales();
        // A problem with little room is feasible only within a small share of the constraints' scales.
        let scale = if weights[0] > 0.0 { scales[0] } else { 0.1 * dot(weights, &scales) };
        tolerance * scale + self.rounding(weights)
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
