//! Solves a chain's equations, or their transpose for the visits to each node.
//!
//! Each round finds the true residual and a correction for it. Plain BiCGSTAB is tried first, and ever fuller
//! eliminations only when it is slow. Nothing here needs to be exact: every bound is checked afterwards.
//!
//! For a long-run average the equations gain the term `start · x`, which makes them regular. At the solution that term
//! is the gain, and the transposed solution is the stationary law.

use std::borrow::Cow;

use rayon::prelude::*;

use super::elimination::Factors;
use super::krylov::{self, Operator, dot};
use super::{Chain, Components};

/// Up to this many nodes, exact elimination is the quickest whatever the chain.
const FEW_NODES: usize = 128;
/// The moves that a node may gain in the first elimination, and the factor on that each time it falls short.
const FIRST_FILL: usize = 6;
const FILL_GROWTH: usize = 4;
/// No elimination may keep more moves in all than this, or than a few for each node.
const MOST_FILL: usize = 30_000_000;
/// The iterations in which a residual must fall tenfold: with no elimination, with one, and with the fullest.
const PATIENCE: [usize; 3] = [6, 15, 500];
/// What one round can take off a residual before its own rounding shows.
const DEEPEST_CUT: f64 = 1e-12;
/// No vector of floats can be counted on to leave a smaller residual, as a share of the sizes of an equation's terms.
pub(in super::super) const ROUNDING: f64 = 0.6 * f64::EPSILON;
const FAR_ABOVE_ROUNDING: f64 = 1e-7;
const MOST_ROUNDS: usize = 40;
/// Rounds that leave the residual as it was, after which only rounding is left.
const IDLE_ROUNDS: usize = 2;
/// An average's matrix is singular without its extra term, so its elimination is given this leak.
const STAND_IN_LEAK: f64 = 1e-11;
const NODES_PER_TASK: usize = 2048;

/// How much elimination earlier chains of one problem have needed. Later ones are much like them.
#[derive(Clone, Copy, Debug, Default)]
pub(in super::super) struct Effort {
    fill: usize,
}

pub(in super::super) struct System<'a> {
    pub chain: &'a Chain,
    /// These begin as the chain's own. Every closed class needs a leak, except for one under an average.
    pub leak: Cow<'a, [f64]>,
    pub payoff: Cow<'a, [f64]>,
    /// Present for a long-run average.
    pub start: Option<Vec<f64>>,
    /// If they are known already.
    pub components: Option<Components>,
}

struct Matrix<'a> {
    system: &'a System<'a>,
    is_transposed: bool,
    factors: Option<Factors>,
    /// With a start: the factors' solution for the column of the extra term.
    /// With no factors: the shape of the slow part, unless that is constant.
    column_solution: Vec<f64>,
    /// How much of that shape each unit of a right side adds to the solution.
    deflation: f64,
}

impl<'a> System<'a> {
    pub fn new(chain: &'a Chain) -> Self {
        Self {
            chain,
            leak: (&chain.leak).into(),
            payoff: (&chain.payoff).into(),
            start: None,
            components: None,
        }
    }

    /// Improves `values` until each equation holds to `allowed`, or to rounding.
    pub fn solve(&self, values: &mut [f64], allowed: f64, effort: &mut Effort, stops: &dyn Fn() -> bool) {
        self.refine(None, values, allowed, effort, stops);
    }

    /// The same for the discounted visits of episodes that begin with `mass`.
    pub fn visits(&self, mass: &[f64], visits: &mut [f64], allowed: f64, effort: &mut Effort) {
        self.refine(Some(mass), visits, allowed, effort, &|| false);
        visits.iter_mut().for_each(|visits| *visits = visits.max(0.0));
    }

    fn refine(
        &self,
        mass: Option<&[f64]>,
        unknown: &mut [f64],
        allowed: f64,
        effort: &mut Effort,
        stops: &dyn Fn() -> bool,
    ) {
        let count = self.chain.len();
        let most_fill = (MOST_FILL / count).max(FIRST_FILL).min(count);
        effort.fill = if count <= FEW_NODES { count } else { effort.fill };
        let mut matrix = Matrix::new(self, mass.map(|_| &*unknown));
        let (mut lowest, mut idle_rounds) = (f64::INFINITY, 0);
        for round in 0..MOST_ROUNDS {
            let (mut residual, strictest) = self.residual(mass, unknown, allowed);
            let largest = residual.iter().fold(0.0, |largest: f64, entry| largest.max(entry.abs()));
            idle_rounds += usize::from(largest > lowest / 2.0);
            lowest = lowest.min(largest);
            if largest == 0.0 || idle_rounds > IDLE_ROUNDS || round > 0 && stops() {
                return;
            }
            if effort.fill > 0 && matrix.factors.is_none() {
                matrix.eliminate(effort.fill);
            }
            let is_exact = matrix.factors.as_ref().is_some_and(|own| own.is_exact);
            let is_fullest = is_exact || effort.fill >= most_fill;
            let patience =
                PATIENCE[if is_exact { 0 } else { usize::from(effort.fill > 0) + usize::from(is_fullest) }];
            let goal = (strictest / largest / 2.0).max(DEEPEST_CUT);
            residual.iter_mut().for_each(|entry| *entry /= largest);
            let mut attempt = if is_exact && self.start.is_none() {
                // Where the chain is very slow, a product with the solution would be all rounding.
                matrix.precondition(&mut residual);
                krylov::Attempt { solution: residual, residual: 0.0 }
            } else {
                krylov::solve(&matrix, residual, goal, patience, stops)
            };
            attempt.solution.iter_mut().for_each(|change| *change *= largest);
            if attempt.residual < 1.0 && attempt.solution.iter().all(|change| change.is_finite()) {
                unknown.iter_mut().zip(attempt.solution).for_each(|(value, change)| *value += change);
            }
            // Far above rounding, the iteration's own residual is the true one.
            if attempt.residual * largest <= allowed && allowed >= FAR_ABOVE_ROUNDING * largest && !is_exact {
                return;
            }
            if attempt.residual > goal && !is_fullest && !stops() {
                effort.fill = (FILL_GROWTH * effort.fill).max(FIRST_FILL).min(most_fill);
                (matrix.factors, lowest) = (None, f64::INFINITY);
            }
        }
    }

    /// With 0 where an equation holds well enough, so that a later round sees to the smallest values. Also returns the
    /// least that any other equation is allowed.
    fn residual(&self, mass: Option<&[f64]>, unknown: &[f64], allowed: f64) -> (Vec<f64>, f64) {
        let entries: Vec<(f64, f64)> = match mass {
            None => {
                let gain = self.start.as_ref().map_or(0.0, |start| dot(start, unknown));
                let entry = |node: usize| {
                    let (sum, size) = self.chain.shortfall(node, self.leak[node], self.payoff[node], unknown);
                    (sum - gain, size + gain.abs())
                };
                (0..unknown.len()).into_par_iter().with_min_len(NODES_PER_TASK).map(entry).collect()
            }
            Some(mass) => {
                let mut product = vec![0.0; mass.len()];
                self.apply_transposed(unknown, &mut product);
                (0..mass.len())
                    .map(|node| (mass[node] - product[node], 16.0 * (mass[node] + unknown[node].abs())))
                    .collect()
            }
        };
        let mut strictest = f64::INFINITY;
        let unmet = |(residual, size): (f64, f64)| {
            let own = allowed + ROUNDING * size;
            strictest = if residual.abs() > own { strictest.min(own) } else { strictest };
            if residual.abs() > own { residual } else { 0.0 }
        };
        (entries.into_iter().map(unmet).collect(), strictest)
    }

    fn apply_transposed(&self, visits: &[f64], product: &mut [f64]) {
        let total: f64 = visits.iter().sum();
        for (node, product) in product.iter_mut().enumerate() {
            *product =
                self.leak[node] * visits[node] + self.start.as_ref().map_or(0.0, |start| start[node] * total);
        }
        for (node, &own) in visits.iter().enumerate().filter(|(_, own)| **own != 0.0) {
            let mut leaving = 0.0;
            for (next, share) in self.chain.moves(node) {
                product[next] -= share * own;
                leaving += share;
            }
            product[node] += leaving * own;
        }
    }
}

impl<'a> Matrix<'a> {
    /// With earlier `visits` it is the transposed one.
    fn new(system: &'a System, visits: Option<&[f64]>) -> Self {
        // The last node stands apart from the others.
        let leaks = &system.leak[..system.leak.len() - 1];
        let is_even = system.start.is_none() && leaks.iter().all(|&leak| leak == leaks[0]);
        let mut shape = visits.map(<[f64]>::to_vec).unwrap_or_default();
        if shape.iter().all(|&visits| visits == 0.0) {
            shape.clear();
        }
        let total = if shape.is_empty() { leaks.len() as f64 } else { shape.iter().sum() };
        let deflation = if is_even { (1.0 / leaks[0] - 1.0) / total } else { 0.0 };
        Self { system, is_transposed: visits.is_some(), factors: None, column_solution: shape, deflation }
    }

    /// In a chain that mixes quickly, all that is slow is the leak of a constant. This solves for that part at once.
    fn deflate(&self, vector: &mut [f64]) {
        let slow_part = self.deflation * vector.iter().sum::<f64>();
        match &self.column_solution[..] {
            [] => vector.iter_mut().rev().skip(1).for_each(|value| *value += slow_part),
            shape => vector.iter_mut().zip(shape).for_each(|(value, share)| *value += slow_part * share),
        }
    }

    fn eliminate(&mut self, fill: usize) {
        let System { chain, leak, start, components, .. } = self.system;
        let own_components = components.is_none().then(|| Components::new(chain));
        let components = components.iter().chain(&own_components).next().expect("one of them is there");
        let least = if start.is_some() { STAND_IN_LEAK } else { 0.0 };
        let factors = Factors::new(chain, |node| leak[node].max(least), components, fill);
        if let Some(start) = start {
            self.column_solution = if self.is_transposed { start.clone() } else { vec![1.0; start.len()] };
            factors.solve(&mut self.column_solution, self.is_transposed);
        }
        self.factors = Some(factors);
    }
}

impl Operator for Matrix<'_> {
    fn apply(&self, vector: &[f64], product: &mut [f64]) {
        let System { chain, leak, start, .. } = self.system;
        if self.is_transposed {
            return self.system.apply_transposed(vector, product);
        }
        let gain = start.as_ref().map_or(0.0, |start| dot(start, vector));
        product.par_chunks_mut(NODES_PER_TASK).enumerate().for_each(|(task, products)| {
            for (node, product) in (task * NODES_PER_TASK..).zip(products) {
                let own = vector[node];
                let [moved] = chain.sum_over_moves(node, vector, |next| [own - next]);
                *product = moved + leak[node] * own + gain;
            }
        });
    }

    fn precondition(&self, vector: &mut [f64]) {
        let Some(factors) = &self.factors else { return self.deflate(vector) };
        factors.solve(vector, self.is_transposed);
        // Sherman and Morrison's formula brings in the extra term.
        if let Some(start) = &self.system.start {
            let along_row = |own: &[f64]| if self.is_transposed { own.iter().sum() } else { dot(start, own) };
            let share = along_row(vector) / (1.0 + along_row(&self.column_solution));
            vector.iter_mut().zip(&self.column_solution).for_each(|(value, column)| *value -= share * column);
        }
    }
}
