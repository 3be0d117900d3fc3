//! Finds the smallest multipliers for which a tilt meets the constraints to first order.
//!
//! One batch of predictions tries the last multipliers, and each of them a little lower and higher. Straight lines
//! between those trials make a model, which is solved within their range. So an iteration waits for its back end
//! only once, and the next one corrects what the model got wrong.

use super::knob;
use crate::backend::MAX_PREDICTIONS;
use crate::model::limits::MAX_CONSTRAINTS;

const _: () = assert!(2 * MAX_CONSTRAINTS < MAX_PREDICTIONS);

/// Rounds of solving the model for one multiplier after another.
const SWEEPS: usize = 100;

/// The range of one multiplier.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub least: f64,
    pub most: f64,
    /// Trials are spaced evenly in the logarithm of the multiplier plus this.
    pub offset: f64,
}

#[derive(Clone, Debug)]
struct Dial {
    limits: Limits,
    level: f64,
    /// The distance between trials, in that logarithm.
    stride: f64,
}

pub(super) struct Multipliers {
    dials: Vec<Dial>,
    /// The trials on each side of a multiplier.
    rungs: usize,
    longest_stride: f64,
}

impl Dial {
    /// The levels that are tried, in rising order, with its own in the middle.
    fn ladder(&self, rungs: usize) -> Vec<f64> {
        let Limits { least, most, offset } = self.limits;
        let at = |rung: usize| match rung as f64 - rungs as f64 {
            0.0 => self.level,
            steps => ((self.level + offset) * (steps * self.stride).exp() - offset).max(least).min(most),
        };
        (0..=2 * rungs).map(at).collect()
    }
}

/// What moving one multiplier alone does to every surplus.
struct Effect {
    ladder: Vec<f64>,
    /// By rung, then constraint.
    changes: Vec<Vec<f64>>,
}

impl Effect {
    /// The lowest place on the ladder, as a rung and a share of the way to the next, at which its own constraint has
    /// no shortfall when the others leave it `surplus`.
    fn solve(&self, own: usize, surplus: f64) -> (usize, f64) {
        let at = |rung: usize| surplus + self.changes[rung][own];
        let last = self.ladder.len() - 1;
        match (0..=last).rfind(|&rung| at(rung) < 0.0) {
            None => (0, 0.0),
            Some(rung) if rung == last => (last - 1, 1.0),
            Some(rung) => (rung, at(rung) / (at(rung) - at(rung + 1))),
        }
    }

    fn change(&self, (rung, share): (usize, f64), constraint: usize) -> f64 {
        (1.0 - share) * self.changes[rung][constraint] + share * self.changes[rung + 1][constraint]
    }
}

impl Multipliers {
    pub fn new(starts: impl Iterator<Item = (f64, Limits)>, longest_stride: f64) -> Self {
        let dial = |(level, limits): (f64, Limits)| Dial {
            limits,
            level: level.max(limits.least).min(limits.most),
            stride: longest_stride * knob("STRIDE0", 0.5),
        };
        let dials: Vec<Dial> = starts.map(dial).collect();
        Self { rungs: if dials.len() <= 2 { 2 } else { 1 }, dials, longest_stride }
    }

    pub fn levels(&self) -> Vec<f64> {
        self.dials.iter().map(|dial| dial.level).collect()
    }

    /// The multipliers to predict for; the present ones first.
    pub fn trials(&self) -> Vec<Vec<f64>> {
        let mut trials = vec![self.levels()];
        for (index, dial) in self.dials.iter().enumerate() {
            let mut ladder = dial.ladder(self.rungs);
            ladder.remove(self.rungs);
            trials.extend(ladder.into_iter().map(|level| {
                let mut trial = self.levels();
                trial[index] = level;
                trial
            }));
        }
        trials
    }

    /// `surpluses` has, for each trial and constraint, how far above its aim that constraint would end.
    pub fn update(&mut self, surpluses: &[Vec<f64>]) {
        let (base, others) = (&surpluses[0], surpluses[1..].chunks(2 * self.rungs));
        let effects = self.dials.iter().zip(others).map(|(dial, others)| {
            let change =
                |trial: &Vec<f64>| trial.iter().zip(base).map(|(trial, base)| trial - base).collect();
            let mut changes: Vec<Vec<f64>> = others.iter().map(change).collect();
            changes.insert(self.rungs, vec![0.0; base.len()]);
            Effect { ladder: dial.ladder(self.rungs), changes }
        });
        let effects: Vec<Effect> = effects.collect();
        let mut places = vec![(self.rungs, 0.0); effects.len()];
        for own in
            (0..effects.len()).cycle().take(if effects.len() == 1 { 1 } else { SWEEPS * effects.len() })
        {
            let others = (0..effects.len()).filter(|&other| other != own);
            let moved: f64 = others.map(|other| effects[other].change(places[other], own)).sum();
            places[own] = effects[own].solve(own, base[own] + moved);
        }
        for ((dial, effect), (rung, share)) in self.dials.iter_mut().zip(&effects).zip(places) {
            let level = (1.0 - share) * effect.ladder[rung] + share * effect.ladder[rung + 1];
            let offset = dial.limits.offset;
            let moved = ((level + offset) / (dial.level + offset)).ln().abs();
            let wanted = knob("GROW", 2.0) * moved / self.rungs as f64;
            dial.stride = wanted
                .max(knob("SHRINK", 0.5) * dial.stride)
                .clamp(knob("MINSTRIDE", 0.02), self.longest_stride);
            dial.level = level;
        }
    }
}
