//! A bound on a total that needs no discount, and whose error goes with each node's own value.
//!
//! If `T U <= U`, the expected total of `n` steps is at most `U(start) - E U(X_n)`. If the inequality is strict wherever
//! `U < 0`, then either those nodes are left for good or the total is infinitely bad, so `U` bounds the whole total from
//! above. Mirrored, `L` bounds a policy's total from below if `T L >= L`, strictly wherever `L > 0`.
//!
//! To find such a bound, every step is paid a *bonus* of a few times its rounding margin, and the chain is solved again.
//! Where a row then fails the check, its class takes that row and its worst law, as in policy iteration. Only the last
//! check makes the bound sound; how it was found does not matter. [`Classes`] explains the steps that get no bonus.

use super::Solvers;
use super::bracket::start_rounding;
use super::chains::{equations, taken_rows, worst_chain};
use super::classes::{Classes, after_loops};
use super::fixed_point::MANY_NODES;
use super::game::{Accrual, Game};
use super::inspection::{Advantage, Inspection};
use super::linear::{Chain, Components, ROUNDING};
use super::mixing;
use super::play::{Play, TRAP_LEAK};
use crate::Result;
use crate::backend::{Diversion, Sharing};
use crate::policy::Rule;

/// A multiple of the margin and of what the linear solve may leave. It grows by this factor where that was more.
const BONUS: f64 = 2.0;
const LEAST_BONUS: f64 = 1e-100;
/// Values this near each other, as a share of their size, may be one value.
const FLAT: f64 = 1e-11;
/// A size above this share of an idling class's floor comes from that floor.
const STAND_IN_SHARE: f64 = 1e-4;
/// Not far beyond this size, as it is or in units of the payoffs, a value's square overflows, and later a back end clips
/// the value itself. A check then proves nothing.
const OVERFLOW: f64 = 1e140;
const MOST_ROUNDS: usize = 200;
/// After a request to stop.
const FEW_ROUNDS: usize = 4;

/// What a bound must hold for.
#[derive(Clone, Copy)]
pub(super) struct Claim<'a> {
    /// 1 for a bound from above, -1 for one from below.
    pub side: f64,
    pub rule: &'a Rule,
    /// With these, the bound is on every policy that takes only such rows, and the rule is only a first guess.
    pub usable: Option<&'a [bool]>,
}

pub(super) struct Proved {
    /// On the value from the start, or a node where the check kept failing.
    pub bound: Result<f64, usize>,
    /// If there is one: the same for each node that the start can lead to.
    pub bounds: Vec<f64>,
    /// The claim's rule, with the rows that proved to be as good or better.
    pub rule: Rule,
}

struct Proof<'a> {
    play: &'a Play<'a>,
    game: &'a Game<'a>,
    side: f64,
    is_free: bool,
    rule: Rule,
    /// The rows to check, and the nodes that they can reach.
    checked: Vec<bool>,
    relevant: Vec<bool>,
    /// Rows for which a law is known that keeps a bound from above exactly.
    is_flat: Vec<bool>,
    classes: Classes,
    /// Each node's step, with no bonus.
    chain: Chain,
    bonus: Vec<f64>,
    /// The residual that a linear solve may leave in any equation.
    negligible: f64,
    bounds: Vec<f64>,
    q: Vec<f64>,
    /// For a bound on every policy under a shared radius, the part of it that each row keeps throughout.
    radii: Vec<f64>,
}

/// The play must hold the adversary's response to the claim's rule.
pub(super) fn prove(play: &Play, solvers: &mut Solvers, claim: Claim) -> Result<Proved> {
    let game = &play.game;
    let mut checked =
        claim.usable.map_or_else(|| taken_rows(game, claim.rule, game.open_nodes()), <[bool]>::to_vec);
    let relevant = game.within_reach(&checked);
    game.nodes().filter(|&node| !relevant[node]).for_each(|node| checked[game.layer.rows(node)].fill(false));
    let radii = match claim.usable {
        Some(_) => mixing::holding_radii(game, solvers, &game.future(&play.values), &checked)?,
        None => Vec::new(),
    };
    let mut proof = Proof {
        radii,
        play,
        game,
        side: claim.side,
        is_free: claim.usable.is_some(),
        rule: claim.rule.clone(),
        is_flat: vec![false; checked.len()],
        q: vec![0.0; checked.len()],
        checked,
        relevant,
        classes: Classes::new(play.values.len()),
        chain: play.chain.clone().expect("a response comes first"),
        bonus: vec![0.0; play.values.len()],
        negligible: play.negligible(),
        bounds: play.values.clone(),
    };
    let bound = proof.run(solvers)?;
    Ok(Proved { bound, bounds: proof.bounds, rule: proof.rule })
}

fn sharing<'a>(radii: &'a [f64], rule: &'a Rule) -> Sharing<'a> {
    if radii.is_empty() { Sharing::Against(rule) } else { Sharing::Fixed(radii) }
}

/// A row, or a node's whole rule, that fails the check.
struct Failure {
    node: usize,
    row: Option<usize>,
    advantage: Advantage,
}

impl Proof<'_> {
    fn nodes(&self) -> impl Iterator<Item = usize> + '_ {
        self.game.nodes().filter(|&node| self.relevant[node])
    }

    fn back_up(&mut self, solvers: &mut Solvers) -> Result<Vec<f64>> {
        let future = self.game.future(&self.bounds);
        let ask = self.game.ask(&future, &self.checked, sharing(&self.radii, &self.rule));
        solvers.rows.exact.values(ask, &mut self.q).map(|()| future)
    }

    fn run(&mut self, solvers: &mut Solvers) -> Result<Result<f64, usize>> {
        let future = self.back_up(solvers)?;
        let look = Inspection::new(self.game, &self.bounds, &future, &self.q);
        let bonus = |node: usize| {
            if self.relevant[node] { self.bonus_for(look.of_rule(node, &self.rule)) } else { 0.0 }
        };
        self.bonus = self.game.nodes().map(bonus).chain([0.0]).collect();
        if self.game.accrual == Accrual::Total && self.idle_floor().is_some() {
            self.find_classes(solvers, &future);
        }
        let mut round = 0;
        loop {
            self.solve();
            if let Some(node) = self.nodes().find(|&node| self.overflows(node)) {
                return Ok(Err(node));
            }
            let future = self.back_up(solvers)?;
            let failures = self.failures(&future);
            round += 1;
            match failures.first() {
                None => return Ok(self.conclude(solvers, &future)),
                Some(failure) if round >= if solvers.stops() { FEW_ROUNDS } else { MOST_ROUNDS } => {
                    return Ok(Err(failure.node));
                }
                Some(_) => self.adopt(solvers, failures),
            }
        }
    }

    fn overflows(&self, node: usize) -> bool {
        let size = self.bounds[node].abs() / self.game.scale().min(1.0);
        size > OVERFLOW || size.is_nan()
    }

    fn bonus_for(&self, advantage: Advantage) -> f64 {
        // Where a bound must be strict even at 0, no margin gives the bonus a size.
        let least = if self.idle_floor().is_none() { LEAST_BONUS * self.game.scale() } else { 0.0 };
        BONUS * (advantage.margin + (ROUNDING + self.play.unresolved) * advantage.size + self.negligible)
            + least
    }

    /// The floor of a class that may idle; `None` if idling would break the bound. Where idling is infinitely far on the
    /// safe side, any floor is sound.
    fn idle_floor(&self) -> Option<f64> {
        match self.side * self.game.never_ending {
            0.0 => Some(0.0),
            f64::INFINITY => None,
            _ => Some(-1.0 / TRAP_LEAK * self.game.scale()),
        }
    }

    /// Joins the nodes of each flat step that is as good as any, and gives each class a first exit.
    fn find_classes(&mut self, solvers: &mut Solvers, future: &[f64]) {
        let (game, side, values) = (self.game, self.side, &self.play.values);
        let idle = self.idle_floor().unwrap_or(0.0);
        // Where payoffs cancel, the rounding in a value does not go with its own size.
        let largest = self.nodes().map(|node| values[node].abs()).fold(0.0, f64::max);
        let grain = if game.has_mixed_signs() { 1e-3 * FLAT * largest } else { 1e3 * self.negligible };
        let near = |node: usize| FLAT * values[node].abs() + grain;
        let mut tied = vec![false; self.checked.len()];
        for node in self.nodes().filter(|&node| side * values[node] >= idle - near(node)) {
            for row in game.layer.rows(node) {
                tied[row] = self.checked[row] && (self.q[row] - values[node]).abs() <= 2.0 * near(node);
            }
        }
        let (mut node, mut steps) = (0, Vec::new());
        let ask = game.ask(future, &tied, sharing(&self.radii, &self.rule));
        solvers.rows.exact.laws(ask, &mut |row, law| {
            node +=
                game.layer.first_row[node + 1..].iter().take_while(|&&first| first as usize <= row).count();
            let outcomes = || law.iter().filter(|to| game.is_real(row, to));
            let goes_on = |to: &Diversion| game.live[to.node] && game.open[to.node];
            let total = |to: &Diversion| game.payoff(row, to) + game.worth(values, to.node);
            let is_flat = |to: &Diversion| {
                (total(to) - values[node]).abs() <= near(node)
                    && (!goes_on(to) || game.payoff(row, to) == 0.0)
            };
            self.is_flat[row] = outcomes().all(is_flat);
            if self.is_flat[row] {
                let floor = |to: &Diversion| {
                    let is_sum = game.payoff(row, to) != 0.0 && game.worth(values, to.node) != 0.0;
                    if is_sum { (side * total(to)).next_up() } else { side * total(to) }
                };
                steps.extend(outcomes().map(|to| {
                    if goes_on(to) { (node, Some(to.node), idle) } else { (node, None, floor(to).max(idle)) }
                }));
            }
        });
        if game.sink() > MANY_NODES {
            // A bonus serves a step that cannot recur. In a class, its ties would be settled one in each round.
            let recurs = after_loops(game.sink(), &steps);
            steps.retain(|&(node, ..)| recurs[node]);
            game.nodes()
                .filter(|&node| !recurs[node])
                .for_each(|node| self.is_flat[game.layer.rows(node)].fill(false));
        }
        let is_flat = |own: &Self, node: usize| {
            game.layer
                .rows(node)
                .all(|row| own.is_flat[row] || own.rule.probability(game.layer, node, row) == 0.0)
        };
        let has_flat_rule: Vec<bool> =
            game.nodes().map(|node| self.relevant[node] && is_flat(self, node)).collect();
        for (node, next, floor) in steps.into_iter().filter(|&(node, ..)| self.is_free || has_flat_rule[node])
        {
            self.classes.join(node, next.unwrap_or(node));
            self.classes.rest_on(node, floor);
        }
        // From below, one law proves nothing. In a mix of rows, all must be flat.
        for node in game.nodes().filter(|&node| side < 0.0 || !self.is_free && !has_flat_rule[node]) {
            self.is_flat[game.layer.rows(node)].fill(false);
        }
        let leaders = self.classes.leaders();
        let mut widest = vec![0.0; leaders.len()];
        for node in game.nodes().filter(|&node| self.relevant[node] && !has_flat_rule[node]) {
            let (leader, moves) = (leaders[node], self.chain.moves(node));
            let leaving = self.chain.leak[node]
                + moves.filter(|(next, _)| leaders[*next] != leader).map(|(_, share)| share).sum::<f64>();
            if leaving > widest[leader] && side * values[node] > self.classes.floor[leader] + near(node) {
                (widest[leader], self.classes.exit[leader]) = (leaving, Some(node as u32));
            }
        }
    }

    /// The chain over the classes, each of which has its leader's equation.
    fn chain_of_classes(&self, leaders: &[usize]) -> Chain {
        let mut chain = Chain::default().restarted(self.chain.move_count());
        for leader in self.nodes().filter(|&node| leaders[node] == node) {
            chain.skip_to(leader);
            match self.classes.exit[leader].map(|exit| exit as usize) {
                None => chain.finish_node(1.0, self.side * self.classes.floor[leader]),
                Some(exit) => {
                    self.chain.moves(exit).for_each(|(next, share)| chain.add_move(leaders[next], share));
                    chain.finish_node(
                        self.chain.leak[exit],
                        self.chain.payoff[exit] + self.side * self.bonus[exit],
                    );
                }
            }
        }
        chain.skip_to(leaders.len());
        chain
    }

    /// Sets the bounds to the values of the chain with its bonuses.
    fn solve(&mut self) {
        loop {
            let leaders = self.classes.leaders();
            let chain = self.chain_of_classes(&leaders);
            let (system, is_barren) = equations(self.game, &chain, TRAP_LEAK);
            if self.join_idle_loops(&chain, system.components.as_ref().expect("they have been found")) {
                continue;
            }
            let guess = |node: usize| if is_barren[node] { 0.0 } else { self.bounds[node] };
            let mut unknown: Vec<f64> = (0..leaders.len()).map(guess).collect();
            system.solve(&mut unknown, self.negligible, &mut self.play.effort.clone(), &|| false);
            let mut has_sunk = false;
            for node in self.game.nodes().filter(|&node| self.relevant[node]) {
                let (floor, exit) =
                    (self.classes.floor[leaders[node]], &mut self.classes.exit[leaders[node]]);
                has_sunk |= exit.take_if(|_| self.side * unknown[leaders[node]] < floor).is_some();
                self.bounds[node] = if exit.is_some() { unknown[leaders[node]] } else { self.side * floor };
            }
            if !has_sunk {
                return;
            }
        }
    }

    /// Makes one class of each loop of exits that pays nothing. Returns whether there was any.
    fn join_idle_loops(&mut self, chain: &Chain, components: &Components) -> bool {
        let Some(idle) = self.idle_floor() else { return false };
        let mut has_joined = false;
        for leaders in components.closed(chain) {
            let exits: Vec<usize> = leaders
                .iter()
                .filter_map(|&leader| Some(self.classes.exit[leader as usize]? as usize))
                .collect();
            if exits.iter().any(|&exit| self.chain.payoff[exit] != 0.0) {
                continue;
            }
            for &exit in &exits {
                self.classes.join(exits[0], exit);
                for row in self.game.layer.rows(exit).filter(|_| self.side > 0.0) {
                    self.is_flat[row] |= self.rule.probability(self.game.layer, exit, row) > 0.0;
                }
            }
            self.classes.rest_on(exits[0], idle);
            has_joined = true;
        }
        has_joined
    }

    fn failures(&self, future: &[f64]) -> Vec<Failure> {
        let (layer, side) = (self.game.layer, self.side);
        let look = Inspection::new(self.game, &self.bounds, future, &self.q);
        let mut failures = Vec::new();
        for node in self.nodes() {
            let may_idle =
                self.idle_floor().is_some_and(|idle| idle < 0.0 || side * self.bounds[node] >= 0.0);
            let holds = |row: usize| {
                may_idle && (self.is_flat[row] || look.holds_outcome_by_outcome(node, row, side))
            };
            let mut rows = layer.rows(node).filter(|&row| self.checked[row]);
            if !self.is_free {
                let advantage = look.of_rule(node, &self.rule);
                let passes = advantage.at_most(side) < 0.0 || rows.all(holds);
                failures.extend((!passes).then_some(Failure { node, row: None, advantage }));
                continue;
            }
            let clearly_passes = |row: usize| look.roughly_at_most(node, row) < 0.0;
            for row in rows.filter(|&row| !clearly_passes(row)) {
                let advantage = look.of_row(node, row);
                let passes = advantage.at_most(side) < 0.0 || holds(row);
                failures.extend((!passes).then_some(Failure { node, row: Some(row), advantage }));
            }
        }
        failures
    }

    /// Makes the worst failure of each class its exit, under the law that is now the worst.
    fn adopt(&mut self, solvers: &mut Solvers, mut failures: Vec<Failure>) {
        let (game, side) = (self.game, self.side);
        failures.sort_by(|a, b| b.advantage.at_most(side).total_cmp(&a.advantage.at_most(side)));
        let mut is_adopted = vec![false; self.bounds.len()];
        let mut is_served = is_adopted.clone();
        for Failure { node, row, advantage } in failures {
            let leader = self.classes.leader(node);
            if std::mem::replace(&mut is_served[leader], true) {
                continue;
            }
            let mut was_exit = self.classes.exit[leader].replace(node as u32) == Some(node as u32);
            if let Some(row) = row {
                was_exit &= !self.rule.take_row(game.layer, node, row);
            }
            // A class that rests on its stand-in floor has a size that says nothing of the rounding to come.
            let is_stand_in =
                self.idle_floor().is_some_and(|idle| idle < 0.0 && advantage.size > -STAND_IN_SHARE * idle);
            if !is_stand_in {
                self.bonus[node] =
                    self.bonus_for(advantage).max(if was_exit { BONUS * self.bonus[node] } else { 0.0 });
            }
            is_adopted[node] = true;
        }
        let taken = taken_rows(game, &self.rule, game.nodes().filter(|&node| is_adopted[node]));
        let fresh = worst_chain(
            game,
            solvers.rows.exact.as_mut(),
            (&self.rule, &taken, sharing(&self.radii, &self.rule)),
            &self.bounds,
            Chain::default(),
            |_, _| {},
        );
        self.chain.replace(&fresh, &is_adopted);
    }

    /// The kernels saw an infinite gain as a finite one, so from above the worst laws must really avoid all of those.
    fn conclude(&self, solvers: &mut Solvers, future: &[f64]) -> Result<f64, usize> {
        let game = self.game;
        let is_infinite = |to: &Diversion| self.side * game.worth(&self.bounds, to.node) == f64::INFINITY;
        let mut culprit = None;
        if game.nodes().any(|node| self.side * game.worth(&self.bounds, node) == f64::INFINITY) {
            let is_risky = |row: usize| {
                self.checked[row] && !self.is_flat[row] && game.reachable(row).any(|to| is_infinite(&to))
            };
            let wanted: Vec<bool> = (0..self.checked.len()).map(is_risky).collect();
            solvers.rows.exact.laws(
                game.ask(future, &wanted, sharing(&self.radii, &self.rule)),
                &mut |row, law| {
                    if law.iter().any(|to| game.is_real(row, to) && is_infinite(to)) {
                        culprit = Some(game.layer.node_of(row));
                    }
                },
            );
        }
        culprit.map_or(
            Ok(game.start_value(&self.bounds) + self.side * start_rounding(self.play, &self.bounds)),
            Err,
        )
    }
}
