//! The values of one game so far, and the adversary's best response to a rule.
//!
//! The response is policy iteration for the adversary: take the laws that are worst for the values, solve their chain,
//! and repeat. Without a discount, a node keeps its law unless the new one is clearly worse for the policy. On a tie
//! the kernel's law might idle in a loop that pays nothing, and undo all that was found.

use super::Solvers;
use super::chains::{equations, taken_rows, worst_chain};
use super::game::{Accrual, Game};
use super::linear::{Chain, Effort, System};
use crate::backend::{Diversion, Sharing};
use crate::policy::Rule;

/// A closed class that pays is worth its mean payoff over this.
pub(super) const TRAP_LEAK: f64 = 1e-12;
/// Newton's method needs a handful of rounds, and a path that the adversary finds step by step one for each step.
const SPARE_ROUNDS: usize = 100;

pub(super) struct Play<'a> {
    pub game: Game<'a>,
    pub values: Vec<f64>,
    /// That of the last response.
    pub chain: Option<Chain>,
    /// By row, the laws behind that chain; empty unless they are asked for.
    pub laws: Vec<Vec<Diversion>>,
    pub trap_leak: f64,
    /// The share of a value that either side may leave ungained in a step. A proof pays it as a bonus.
    pub unresolved: f64,
    pub effort: Effort,
}

/// How far to take a response.
#[derive(Clone, Copy)]
pub(super) struct Depth {
    /// The residual that each node's equation may keep.
    pub allowed: f64,
    /// Whether to solve for the first laws alone.
    pub is_one_step: bool,
}

impl Depth {
    pub fn within(allowed: f64) -> Self {
        Self { allowed, is_one_step: false }
    }
}

impl<'a> Play<'a> {
    pub fn new(game: Game<'a>) -> Self {
        let values = vec![0.0; game.sink() + 1];
        Self {
            game,
            values,
            chain: None,
            laws: Vec::new(),
            trap_leak: TRAP_LEAK,
            unresolved: 0.0,
            effort: Effort::default(),
        }
    }

    /// The estimate of the value from the start. That of an average is the same sum, as the equations are set up.
    pub fn start_value(&self) -> f64 {
        match self.game.accrual {
            Accrual::Average => {
                self.game.start().iter().zip(&self.values).map(|(mass, value)| mass * value).sum()
            }
            Accrual::Discounted(_) | Accrual::Total => self.game.start_value(&self.values),
        }
    }

    /// A residual that is lost in the rounding of the value from the start, even if every step has it.
    pub fn negligible(&self) -> f64 {
        let size = Some(self.start_value().abs()).filter(|size| size.is_finite()).unwrap_or(0.0);
        0.1 * f64::EPSILON * size.min(self.game.scale())
    }

    /// `changed` has the nodes where the rule differs from that of the last response, if that is known.
    pub fn respond(&mut self, solvers: &mut Solvers, rule: &Rule, changed: Option<&[bool]>, depth: Depth) {
        let is_robust = self.game.problem.is_robust();
        let changed = changed.filter(|_| self.chain.is_some());
        let renewed =
            self.game.open_nodes().filter(|&node| is_robust || changed.is_none_or(|changed| changed[node]));
        let taken = taken_rows(&self.game, rule, renewed);
        for round in 0..SPARE_ROUNDS + self.values.len() {
            let is_new = |node: usize| round == 0 && changed.is_none_or(|changed| changed[node]);
            let compares = round > 0 || self.game.accrual == Accrual::Total;
            let has_moved = self.renew_laws(solvers, (rule, &taken), is_new, (depth.allowed, compares));
            if round > 0 && !has_moved {
                break;
            }
            self.solve(depth.allowed, &|| solvers.stops());
            if !is_robust || depth.is_one_step || solvers.stops() {
                break;
            }
        }
    }

    /// Returns whether any node's law is clearly worse than before, if it `compares` them.
    fn renew_laws(
        &mut self,
        solvers: &mut Solvers,
        (rule, taken): (&Rule, &[bool]),
        is_new: impl Fn(usize) -> bool,
        (allowed, compares): (f64, bool),
    ) -> bool {
        let Self { game, values, laws, unresolved, .. } = self;
        let is_robust = game.problem.is_robust();
        let old = self.chain.take();
        let is_all_new = game.open_nodes().all(&is_new);
        let before: Vec<(f64, f64)> = match &old {
            Some(old) if is_robust && !is_all_new && compares => {
                game.nodes().map(|node| old.advantage(node, values)).collect()
            }
            _ => Vec::new(),
        };
        let (old, spare) = match !is_all_new && (game.accrual == Accrual::Total || !is_robust) {
            true => (old, Chain::default()),
            false => (None, old.unwrap_or_default()),
        };
        let mut found = Vec::new();
        let note =
            |row: usize, law: &[Diversion]| found.extend((!laws.is_empty()).then(|| (row, law.to_vec())));
        let fresh = worst_chain(
            game,
            solvers.rows.exact.as_mut(),
            (rule, taken, Sharing::Against(rule)),
            values,
            spare,
            note,
        );
        let noise = 4.0 * game.problem.set().precision(0) + *unresolved / 2.0;
        let is_worse = |node: usize| {
            before.get(node).is_some_and(|&(before, size_before)| {
                // A law that idles has no rounding of its own, and must not win by that of the old one.
                let (advantage, size) = fresh.advantage(node, values);
                advantage < before - allowed - noise * size.max(size_before)
            })
        };
        let is_open = |node: usize| game.open.get(node) == Some(&true);
        let is_replaced: Vec<bool> =
            (0..fresh.len()).map(|node| is_open(node) && (is_new(node) || is_worse(node))).collect();
        for (row, law) in
            found.into_iter().filter(|(row, _)| old.is_none() || is_replaced[game.layer.node_of(*row)])
        {
            laws[row] = law;
        }
        self.chain = Some(match old {
            Some(mut old) => {
                old.replace(&fresh, &is_replaced);
                old
            }
            None => fresh,
        });
        is_replaced.contains(&true)
    }

    fn solve(&mut self, allowed: f64, stops: &dyn Fn() -> bool) {
        let Self { game, values, effort, .. } = self;
        let chain = self.chain.as_ref().expect("laws come first");
        let (system, is_barren) = match game.accrual {
            Accrual::Discounted(_) => (System::new(chain), Vec::new()),
            Accrual::Total | Accrual::Average => equations(game, chain, self.trap_leak),
        };
        let is_known = |node: usize| game.open.get(node) == Some(&false);
        let guess = |node: usize| {
            if is_known(node) || is_barren.get(node) == Some(&true) { 0.0 } else { values[node] }
        };
        let mut unknown: Vec<f64> = (0..values.len()).map(guess).collect();
        system.solve(&mut unknown, allowed, effort, stops);
        (0..values.len()).filter(|&node| !is_known(node)).for_each(|node| values[node] = unknown[node]);
    }

    /// Improves the visits to each node under the last response: discounted, or as shares of the long run. In a loop
    /// that never pays, they count only the first few.
    pub fn find_visits(&mut self, visits: &mut Vec<f64>, allowed: f64) {
        let chain = self.chain.as_ref().expect("a response comes first");
        let system = match self.game.accrual {
            Accrual::Discounted(_) => System::new(chain),
            Accrual::Total | Accrual::Average => equations(&self.game, chain, self.trap_leak).0,
        };
        visits.resize(chain.len(), 0.0);
        system.visits(&self.game.start(), visits, allowed, &mut self.effort);
    }
}
