//! Finds the smallest multipliers for which a tilt meets the constraints to first order.
//!
//! One batch of predictions tries the last multipliers, and each of them a little lower and higher. Straight lines
//! between those trials make a model, which is solved within their range. So an iteration waits for its back end
//! only once, and the next one corrects what the model got wrong.

use crate::backend::MAX_PREDICTIONS;
use crate::model::limits::MAX_CONSTRAINTS;

const _: () = assert!(2 * MAX_CONSTRAINTS < MAX_PREDICTIONS);

/// Rounds of solving the model for one multiplier after another.
const SWEEPS: usize = 100;
/// Where one choice decides a whole route, a change of this share in its price turns it.
const SHORTEST_STRIDE: f64 = 0.003;

/// The range of one multiplier.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub least: f64,
    pub most: f64,
    /// Trials are spaced evenly in the logarithm of the multiplier, except that the steps widen below the first of
    /// these and above the second, where a factor changes little.
    pub knees: [f64; 2],
}

impl Limits {
    fn place(&self, level: f64) -> f64 {
        ((level + self.knees[0]) / (1.0 + level / self.knees[1])).ln()
    }

    fn level(&self, place: f64) -> f64 {
        if place >= self.place(self.most) {
            return self.most;
        }
        ((place.exp() - self.knees[0]) / (1.0 - place.exp() / self.knees[1])).max(self.least)
    }
}

#[derive(Clone, Debug)]
struct Dial {
    limits: Limits,
    level: f64,
    /// The distance between trials, in places.
    stride: f64,
    /// The place that it is drawn to, and the surplus that a unit of distance from there counts for.
    anchor: f64,
    stiffness: f64,
}

pub(super) struct Multipliers {
    dials: Vec<Dial>,
    /// The trials on each side of a multiplier.
    rungs: usize,
    longest_stride: f64,
}

impl Dial {
    fn drag(&self, level: f64) -> f64 {
        self.stiffness * (self.limits.place(level) - self.anchor)
    }

    /// The levels that are tried, in rising order, with its own in the middle.
    fn ladder(&self, rungs: usize) -> Vec<f64> {
        let at = |rung: usize| match rung as f64 - rungs as f64 {
            0.0 => self.level,
            steps => self.limits.level(self.limits.place(self.level) + steps * self.stride),
        };
        (0..=2 * rungs).map(at).collect()
    }
}

/// What moving one multiplier alone does to every surplus.
struct Effect {
    ladder: Vec<f64>,
    drags: Vec<f64>,
    /// By rung, then constraint.
    changes: Vec<Vec<f64>>,
}

impl Effect {
    /// The lowest place on the ladder, as a rung and a share of the way to the next, at which its own constraint has
    /// no shortfall when the others leave it `surplus`.
    fn solve(&self, own: usize, surplus: f64) -> (usize, f64) {
        let at = |rung: usize| surplus + self.changes[rung][own] + self.drags[rung];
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
            anchor: 0.0,
            stiffness: 0.0,
            level: level.max(limits.least).min(limits.most),
            stride: longest_stride / 2.0,
        };
        let dials: Vec<Dial> = starts.map(dial).collect();
        Self { rungs: if dials.len() <= 2 { 2 } else { 1 }, dials, longest_stride }
    }

    pub fn levels(&self) -> Vec<f64> {
        self.dials.iter().map(|dial| dial.level).collect()
    }

    /// From now on a multiplier leaves its present place only for a surplus or shortfall of so much for each unit.
    pub fn anchor(&mut self, stiffnesses: impl Iterator<Item = f64>) {
        for (dial, stiffness) in self.dials.iter_mut().zip(stiffnesses) {
            dial.anchor = dial.limits.place(dial.level);
            dial.stiffness = stiffness;
        }
    }

    /// Whether the present multipliers leave each surplus within its allowance, or can do no more for it.
    pub fn are_settled(&self, surpluses: &[f64], allowances: impl Iterator<Item = f64>) -> bool {
        self.dials.iter().zip(surpluses).zip(allowances).all(|((dial, &surplus), allowed)| {
            let end = if surplus < 0.0 { dial.limits.most } else { dial.limits.least };
            surplus.abs() <= allowed || dial.level == end
        })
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

    /// `surpluses` has, for each trial and constraint, how far above its aim that constraint would end. Returns
    /// the same for the new multipliers.
    pub fn update(&mut self, surpluses: &[Vec<f64>]) -> Vec<f64> {
        let (base, others) = (&surpluses[0], surpluses[1..].chunks(2 * self.rungs));
        let effects = self.dials.iter().zip(others).map(|(dial, others)| {
            let change =
                |trial: &Vec<f64>| trial.iter().zip(base).map(|(trial, base)| trial - base).collect();
            let mut changes: Vec<Vec<f64>> = others.iter().map(change).collect();
            changes.insert(self.rungs, vec![0.0; base.len()]);
            let ladder = dial.ladder(self.rungs);
            Effect { drags: ladder.iter().map(|&level| dial.drag(level)).collect(), ladder, changes }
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
        let moved =
            |own: usize| effects.iter().zip(&places).map(|(effect, &at)| effect.change(at, own)).sum::<f64>();
        let expected = (0..effects.len()).map(|own| base[own] + moved(own)).collect();
        for ((dial, effect), (rung, share)) in self.dials.iter_mut().zip(&effects).zip(places) {
            let [low, high] = [rung, rung + 1].map(|rung| dial.limits.place(effect.ladder[rung]));
            let place = low + share * (high - low);
            let level = if share == 0.0 { effect.ladder[rung] } else { dial.limits.level(place) };
            let moved = (place - dial.limits.place(dial.level)).abs();
            let wanted = 2.0 * moved / self.rungs as f64;
            dial.stride = wanted.max(dial.stride / 2.0).clamp(SHORTEST_STRIDE, self.longest_stride);
            dial.level = level;
        }
        expected
    }
}

/// By tilt and constraint, how far above its aim it would end.
pub(super) fn surpluses(values: &[f64], changes: &[Vec<f64>], aims: &[f64]) -> Vec<Vec<f64>> {
    let surplus =
        |changes: &Vec<f64>| (1..values.len()).map(|j| values[j] - aims[j - 1] + changes[j]).collect();
    changes.iter().map(surplus).collect()
}
