//! The small linear program that mixes known policies, and whose dual solution prices the constraints.
//!
//! Each policy is a *plane*: its values, which make its priced objective a linear function of the prices.

use microlp::{ComparisonOp, OptimizationDirection, Problem, SolveOptions};

/// In scales. The solver cannot resolve a plane that lies further out, so it sees it at this distance.
const FARTHEST: f64 = 1e9;
/// In scales. A smaller coefficient is rounding.
const NEAREST: f64 = 1e-14;
/// The least that the solver accepts.
const FEASIBILITY: f64 = 1e-10;

pub(super) struct Master<'a> {
    /// For each signal: the best reward, and then the floors.
    pub aims: &'a [f64],
    pub scales: &'a [f64],
}

#[derive(Clone, Debug)]
pub(super) struct Mix {
    /// One for each plane; they sum to 1.
    pub shares: Vec<f64>,
    /// For each signal. The reward's is 1, or 0 if no mix meets the floors and this one violates them least.
    pub weights: Vec<f64>,
}

impl Mix {
    pub fn is_feasible(&self) -> bool {
        self.weights[0] > 0.0
    }
}

impl Master<'_> {
    /// The mix with the most reward, less `penalty` for each unit of shortfall. `None` if the solver failed.
    pub fn best_mix(&self, planes: &[&[f64]], penalty: Option<f64>) -> Option<Mix> {
        let cost = |penalty: f64| {
            move |signal: usize| (penalty * self.scales[signal] / self.scales[0]).min(FARTHEST)
        };
        match penalty {
            Some(penalty) => self.solve(planes, 1.0, Some(&cost(penalty))),
            None => self.solve(planes, 1.0, None).or_else(|| self.solve(planes, 0.0, Some(&|_| 1.0))),
        }
    }

    /// Whether the program sees a plane as better than it is, so that no share of it can be trusted.
    pub fn flatters(&self, plane: &[f64]) -> bool {
        (0..plane.len()).any(|signal| self.coefficient(plane, signal) == -FARTHEST)
    }

    fn coefficient(&self, plane: &[f64], signal: usize) -> f64 {
        let scaled = (plane[signal] - self.aims[signal]) / self.scales[signal];
        if scaled.abs() >= NEAREST { scaled.clamp(-FARTHEST, FARTHEST) } else { 0.0 }
    }

    /// `shortfall_cost` is by signal, in scales; without it the floors are hard.
    fn solve(
        &self,
        planes: &[&[f64]],
        reward_weight: f64,
        shortfall_cost: Option<&dyn Fn(usize) -> f64>,
    ) -> Option<Mix> {
        let mut program = Problem::new(OptimizationDirection::Maximize);
        let worth = |plane: &[f64]| reward_weight * self.coefficient(plane, 0);
        let shares: Vec<_> =
            planes.iter().map(|plane| program.add_var(worth(plane), (0.0, f64::INFINITY))).collect();
        program.add_constraint(shares.iter().map(|&share| (share, 1.0)), ComparisonOp::Eq, 1.0);
        let mut floors = Vec::new();
        for signal in 1..self.aims.len() {
            let shortfall =
                shortfall_cost.map(|cost| (program.add_var(-cost(signal), (0.0, f64::INFINITY)), 1.0));
            let surplus =
                shares.iter().zip(planes).map(|(&share, plane)| (share, self.coefficient(plane, signal)));
            floors.push(program.add_constraint(surplus.chain(shortfall), ComparisonOp::Ge, 0.0));
        }
        let mut options = SolveOptions::default();
        options.presolve = false;
        options.tolerances.feasibility = FEASIBILITY;
        let solution = program.solve_with(options).ok()?.into_solution().ok()?;
        let mut weights = vec![reward_weight];
        for (&floor, scale) in floors.iter().zip(&self.scales[1..]) {
            weights.push((-solution.dual(floor)?).max(0.0) * self.scales[0] / scale);
        }
        let shares = shares.iter().map(|&share| solution.var_value(share).max(0.0)).collect();
        let is_usable =
            weights.iter().all(|weight| weight.is_finite()) && weights.iter().any(|&weight| weight > 0.0);
        is_usable.then_some(Mix { shares, weights })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLANES: [&[f64]; 3] = [&[1.0, -1.0], &[0.0, 1.0], &[0.8, -0.2]];

    fn assert_mix(floor: f64, penalty: Option<f64>, expected: [f64; 5]) {
        let mix = Master { aims: &[1.0, floor], scales: &[2.0, 0.5] }.best_mix(&PLANES, penalty).unwrap();
        let found = mix.shares.iter().chain(&mix.weights);
        assert!(found.zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-12), "{mix:?}");
    }

    #[test]
    fn mixes_the_two_planes_that_bracket_the_floor() {
        assert_mix(0.0, None, [0.0, 1.0 / 6.0, 5.0 / 6.0, 1.0, 2.0 / 3.0]);
    }

    #[test]
    fn a_cheap_shortfall_is_bought() {
        assert_mix(0.0, Some(0.5), [0.0, 0.0, 1.0, 1.0, 0.5]);
    }

    #[test]
    fn a_floor_out_of_reach_leaves_the_reward_no_say() {
        assert_mix(2.0, None, [0.0, 1.0, 0.0, 0.0, 4.0]);
    }
}
