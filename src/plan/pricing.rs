//! Puts a price on each constraint and solves for one blended signal, by cutting planes over the prices.
//!
//! Any prices give an upper bound. At radius 0 this is column generation for the exact linear program.

use super::goal::{Goal, shortfall};
use super::incumbent::Incumbent;
use super::master::{Mix, Plane, best_mix};
use super::mixing;
use crate::Result;
use crate::engine::Engine;
use crate::model::Policy;

/// Prices are in spans of reward per span of the constraint. A hard constraint is priced up to each of these in
/// turn, until it is met or proved impossible.
const HARD_CAPS: [f64; 3] = [1e4, 1e8, 1e12];
/// Above this total price, f32 rounding would swamp a difference quotient.
const STEEPEST_TANGENT: f64 = 1e3;
/// Rounding in a blended f32 value, as a share of the blended span.
const SEARCH_NOISE: f64 = 1e-6;

/// Where a plane came from, so that its policy can be found again rather than kept.
enum Origin {
    Judge(Vec<f64>),
    Fast(Vec<f64>),
    /// It touches the blended optimum at a positive radius, and belongs to no policy.
    Tangent,
}

pub(super) struct Pricing<'a> {
    goal: &'a Goal,
    best_reward: f64,
    planes: Vec<Plane>,
    origins: Vec<Origin>,
    /// The lowest estimate of the bound so far, in spans above `best_reward`, and its prices.
    lowest: (f64, Vec<f64>),
    pub proved_infeasible: bool,
}

impl<'a> Pricing<'a> {
    /// `extremes[j]` holds the values of the judge's greedy policy for signal `j`.
    pub fn new(goal: &'a Goal, extremes: &[Vec<f64>]) -> Self {
        let mut pricing = Self {
            goal,
            best_reward: extremes[0][0],
            planes: Vec::new(),
            origins: Vec::new(),
            lowest: (0.0, vec![0.0; goal.floors.len()]),
            proved_infeasible: goal.is_unattainable(),
        };
        for (signal, values) in extremes.iter().enumerate() {
            pricing.add(values, Origin::Judge(super::only(signal, extremes.len())));
        }
        pricing
    }

    /// Searches the prices. Every policy on the way is offered to `best`, and at radius 0 so is their best mix.
    pub fn search(&mut self, engine: &mut Engine, best: &mut Incumbent) -> Result<()> {
        let spans = &self.goal.spans;
        if let Some(penalty) = self.goal.penalty {
            let caps: Vec<f64> =
                spans[1..].iter().map(|span| (penalty * span / spans[0]).min(HARD_CAPS[2])).collect();
            let mix = self.converge(engine, best, &caps)?;
            self.offer_mix(engine, best, &mix)?;
        }
        for cap in HARD_CAPS {
            if self.proved_infeasible || engine.monitor().should_stop() {
                break;
            }
            let mix = self.converge(engine, best, &vec![cap; spans.len() - 1])?;
            self.offer_mix(engine, best, &mix)?;
            if mix.prices.iter().all(|&price| price < 0.99 * cap) {
                break;
            }
            self.proved_infeasible = self.refutes(engine, &mix.prices)?;
        }
        Ok(())
    }

    /// No policy that meets the constraints has a higher reward.
    pub fn upper_bound(&self, engine: &mut Engine) -> Result<f64> {
        let prices = &self.lowest.1;
        let weights = self.weights(prices);
        let bound = engine.verify(|judge| judge.optimum(&weights))? - self.blended_floor(&weights);
        let noise = if engine.site.verifies() { 0.0 } else { self.goal.spans[0] * noise(prices) };
        Ok((bound + noise).min(self.best_reward))
    }

    fn converge(&mut self, engine: &mut Engine, best: &mut Incumbent, caps: &[f64]) -> Result<Mix> {
        let (robust, constraints) = (engine.problem.is_robust(), caps.len());
        let (rounds, tolerance) = if robust { (6 + 6 * constraints, 3e-4) } else { (60 * constraints, 1e-9) };
        let mut mix = best_mix(&self.planes, caps);
        let monitor = engine.monitor();
        for _ in (0..rounds).take_while(|_| !monitor.should_stop()) {
            let expected = self.planes.iter().map(|plane| plane.at(&mix.prices)).fold(f64::MIN, f64::max);
            let found = self.probe(engine, best, &mix.prices)?;
            let last = std::mem::replace(&mut mix, best_mix(&self.planes, caps));
            if found - expected <= tolerance || mix.prices == last.prices {
                break;
            }
        }
        Ok(mix)
    }

    /// Adds the planes at some prices, and returns the height of the highest there.
    fn probe(&mut self, engine: &mut Engine, best: &mut Incumbent, prices: &[f64]) -> Result<f64> {
        let (weights, robust) = (self.weights(prices), engine.problem.is_robust());
        let (optimum, policy) = engine.fast()?.greedy(&weights)?;
        let values = if robust {
            engine.fast()?.evaluate(&policy)?
        } else {
            engine.verify(|judge| judge.evaluate(&policy))?
        };
        if !robust {
            best.offer(policy, values.clone());
        } else if best.would_take(&values) {
            best.try_policy(engine, policy)?;
        }
        let mut height = self.add(&values, Origin::Fast(weights.clone())).at(prices);
        let total: f64 = prices.iter().sum();
        if robust {
            let bound = self.height(optimum, &weights);
            if total <= STEEPEST_TANGENT {
                self.add_tangent(engine, prices, bound)?;
                height = bound;
            }
            self.note_bound(bound + noise(prices), prices);
        } else {
            self.note_bound(height, prices);
        }
        Ok(height)
    }

    fn note_bound(&mut self, height: f64, prices: &[f64]) {
        if height < self.lowest.0 {
            self.lowest = (height, prices.to_vec());
        }
    }

    /// With one adversary for the blend and one for each signal, a policy's own plane lies well below the optimum.
    fn add_tangent(&mut self, engine: &mut Engine, prices: &[f64], height: f64) -> Result<()> {
        let nudge = 0.01 * (0.1 + prices.iter().sum::<f64>());
        let mut tangent = Plane { reward: 0.0, surplus: Vec::new() };
        for constraint in 0..prices.len() {
            let mut nudged = prices.to_vec();
            nudged[constraint] += nudge;
            let weights = self.weights(&nudged);
            tangent.surplus.push((self.height(engine.fast()?.optimum(&weights)?, &weights) - height) / nudge);
        }
        tangent.reward = height - tangent.at(prices);
        self.planes.push(tangent);
        self.origins.push(Origin::Tangent);
        Ok(())
    }

    fn add(&mut self, values: &[f64], origin: Origin) -> &Plane {
        let Goal { floors, spans, attainable, .. } = self.goal;
        let surplus = |k: usize| {
            // A mix aims a hair above the floor, so that rounding leaves it on the right side.
            let aim = (floors[k] + 1e-11 * spans[k + 1]).min(attainable[k].max(floors[k]));
            if shortfall(values[k + 1], aim) == 0.0 {
                (values[k + 1] - aim).max(0.0)
            } else {
                values[k + 1] - aim
            }
        };
        let surplus = (0..floors.len()).map(|k| surplus(k) / spans[k + 1]).collect();
        self.origins.push(origin);
        self.planes.push(Plane { reward: (values[0] - self.best_reward) / spans[0], surplus });
        &self.planes[self.planes.len() - 1]
    }

    fn offer_mix(&self, engine: &mut Engine, best: &mut Incumbent, mix: &Mix) -> Result<()> {
        if engine.problem.is_robust() {
            return Ok(());
        }
        let mut parts: Vec<(f64, Policy)> = Vec::new();
        for (&share, origin) in mix.shares.iter().zip(&self.origins).filter(|(share, _)| **share > 0.0) {
            match origin {
                Origin::Judge(weights) => parts.push((share, engine.judge()?.greedy(weights)?.1)),
                Origin::Fast(weights) => parts.push((share, engine.fast()?.greedy(weights)?.1)),
                Origin::Tangent => {}
            }
        }
        parts.sort_by(|a, b| b.0.total_cmp(&a.0));
        if parts.len() > 1 {
            best.try_policy(engine, mixing::by_occupancy(engine.problem, &parts)?)?;
        }
        Ok(())
    }

    /// Whether even the best policy for a blend of the constraints alone misses that blend of the floors.
    fn refutes(&self, engine: &mut Engine, prices: &[f64]) -> Result<bool> {
        let mut weights = self.weights(prices);
        weights[0] = 0.0;
        let optimum = engine.verify(|judge| judge.optimum(&weights))?;
        let sizes =
            self.goal.floors.iter().zip(&self.goal.spans[1..]).map(|(floor, span)| floor.abs() + span);
        let size: f64 = sizes.zip(&weights[1..]).map(|(size, weight)| size * weight).sum();
        let rounding = if engine.site.verifies() { 1e-12 } else { SEARCH_NOISE };
        Ok(optimum < self.blended_floor(&weights) - rounding * size)
    }

    fn weights(&self, prices: &[f64]) -> Vec<f64> {
        let spans = &self.goal.spans;
        [1.0]
            .into_iter()
            .chain(prices.iter().zip(&spans[1..]).map(|(price, span)| price * spans[0] / span))
            .collect()
    }

    fn blended_floor(&self, weights: &[f64]) -> f64 {
        self.goal.floors.iter().zip(&weights[1..]).map(|(floor, weight)| floor * weight).sum()
    }

    fn height(&self, optimum: f64, weights: &[f64]) -> f64 {
        (optimum - self.blended_floor(weights) - self.best_reward) / self.goal.spans[0]
    }
}

fn noise(prices: &[f64]) -> f64 {
    SEARCH_NOISE * (1.0 + prices.iter().sum::<f64>())
}
