//! Totals with no discount: settle what the graph can, iterate on the rest, and prove both ends.

use super::Solvers;
use super::bracket::Bracket;
use super::chains::taken_rows;
use super::fixed_point::MANY_NODES;
use super::graph::Graph;
use super::improvement::{Aim, Sweeps, improve};
use super::inspection::Inspection;
use super::linear::Components;
use super::mixing;
use super::play::{Depth, Play};
use super::proof::{Claim, prove};
use super::settlement::Settlement;
use crate::Result;
use crate::policy::Rule;

/// The gains that each attempt resolves, as shares of a value. Coarse ones come first, since the last digits can often
/// be had only from a policy that takes astronomically long.
const RESOLUTIONS: [f64; 4] = [1e-10, 1e-12, 1e-14, 1e-14];
/// A loop that loses for ever is worth its mean over a leak, and the usual one drowns the gains of the actions that lead out.
const WIDE_LEAK: f64 = 1e-5;

/// The policy, or the choice of one, that a total is about.
pub(super) struct Total {
    /// The rows that a policy may take, or those that the given one does.
    usable: Vec<bool>,
    pub rule: Rule,
    graph: Graph,
}

impl Total {
    pub fn new(play: &mut Play, given: Option<&Rule>) -> Self {
        let game = &play.game;
        let usable = given.map_or_else(
            || vec![true; game.layer.row_count()],
            |rule| taken_rows(game, rule, game.open_nodes()),
        );
        let mut own = Self {
            graph: Graph::new(game, &usable, given.is_some()),
            usable,
            rule: game.rule(vec![0; game.sink()]),
        };
        own.settle(play);
        own
    }

    fn settle(&mut self, play: &mut Play) {
        let Self { usable, rule, graph } = self;
        play.chain = None;
        let mut settlement = Settlement { play, usable, rule, graph };
        settlement.settle_infinite();
        // A given policy that could miss its label is settled now, so the rest is an ordinary total.
        if settlement.graph.is_given && settlement.play.game.never_ending < 0.0 {
            settlement.play.game.never_ending = 0.0;
        }
        settlement.settle_zeros();
        play.game
            .nodes()
            .filter(|&node| !play.game.open[node])
            .for_each(|node| usable[play.game.layer.rows(node)].fill(false));
    }

    /// Finds the best rule and its values, with no proof.
    pub fn improve(&mut self, play: &mut Play, solvers: &mut Solvers, resolution: f64) -> Result<()> {
        let resolution = resolution.max(4.0 * play.game.problem.set().precision(0));
        loop {
            let aim = Aim { tolerance: 0.0, resolution };
            improve(play, solvers, &mut Sweeps::new(&self.usable), &mut self.rule, aim)?;
            if !self.settle_mixed_loops(play, solvers, &self.rule.clone(), true)? {
                return Ok(());
            }
        }
    }

    /// The low end holds for the rule that this leaves, and the high end for every policy.
    pub fn optimum(&mut self, play: &mut Play, solvers: &mut Solvers, tolerance: f64) -> Result<Bracket> {
        let [least, most] = play.game.limits();
        let (mut high, mut best) = (Err(0), None::<(Result<f64, usize>, f64, Rule)>);
        let mut bracket = Bracket::around(0.0, least, most);
        for resolution in RESOLUTIONS {
            // In a large model, settling every near tie would take many more solves than the tolerance needs.
            let is_first_of_large = resolution == RESOLUTIONS[0] && play.values.len() > MANY_NODES;
            play.unresolved = if is_first_of_large { resolution } else { 0.0 };
            self.improve(play, solvers, resolution)?;
            let (rule, estimate) = (self.rule.clone(), play.start_value());
            if estimate.is_infinite() {
                return Ok(Bracket::exact(estimate));
            }
            let low = prove(play, solvers, Claim { side: -1.0, rule: &rule, usable: None })?.bound;
            if best.as_ref().is_none_or(|(known, ..)| low.unwrap_or(least) > known.unwrap_or(least)) {
                best = Some((low, estimate, self.rule.clone()));
            }
            let above = prove(play, solvers, Claim { side: 1.0, rule: &rule, usable: Some(&self.usable) })?;
            high = high.map_or(above.bound, |known: f64| Ok(known.min(above.bound.unwrap_or(known))));
            let (low, estimate, _) = best.as_ref().expect("it was just set");
            bracket = between(play, *estimate, [*low, high]);
            if bracket.meets(tolerance) || solvers.stops() {
                break;
            }
            // Where idling is best, no single change of action gains anything, and only the proof finds that out.
            self.rule = above.rule;
            if low.is_err() && play.game.has_mixed_signs() {
                let usual = std::mem::replace(&mut play.trap_leak, WIDE_LEAK);
                self.improve(play, solvers, RESOLUTIONS[0])?;
                play.trap_leak = usual;
            }
        }
        best.into_iter().for_each(|(_, _, rule)| self.rule = rule);
        Ok(bracket)
    }

    pub fn value(&mut self, play: &mut Play, solvers: &mut Solvers, rule: &Rule) -> Result<Bracket> {
        loop {
            play.respond(solvers, rule, None, Depth::within(0.0));
            if !self.settle_mixed_loops(play, solvers, rule, false)? {
                break;
            }
        }
        match play.start_value() {
            value if value.is_infinite() => Ok(Bracket::exact(value)),
            _ => both_ends(play, solvers, rule, None),
        }
    }

    /// For each node, a bound from one side: from below on the `given` rule or its own, and from above on the given rule or
    /// on every policy. The payoffs must have one sign.
    pub fn bound_every_node(
        &self,
        play: &mut Play,
        solvers: &mut Solvers,
        given: Option<&Rule>,
        side: f64,
    ) -> Result<Option<Vec<f64>>> {
        if play.chain.is_none() {
            play.respond(solvers, given.unwrap_or(&self.rule), None, Depth::within(0.0));
        }
        let usable = (given.is_none() && side > 0.0).then_some(&self.usable[..]);
        let proved = prove(play, solvers, Claim { side, rule: given.unwrap_or(&self.rule), usable })?;
        Ok(proved.bound.is_ok().then_some(proved.bounds))
    }

    /// Settles each closed class of the response that gains or loses on average, whatever the other side does. The
    /// values within it, less a constant, are the proof. Returns whether there was any.
    fn settle_mixed_loops(
        &mut self,
        play: &mut Play,
        solvers: &mut Solvers,
        rule: &Rule,
        is_free: bool,
    ) -> Result<bool> {
        let Some(chain) = play.chain.as_ref().filter(|_| play.game.has_mixed_signs()) else {
            return Ok(false);
        };
        let (game, components) = (&play.game, Components::new(chain));
        let loops: Vec<&[u32]> =
            components.closed(chain).filter(|nodes| play.values[nodes[0] as usize] != 0.0).collect();
        if loops.is_empty() {
            return Ok(false);
        }
        let mut centred = vec![0.0; play.values.len()];
        for (first, &node) in loops.iter().flat_map(|nodes| nodes.iter().map(|node| (nodes[0], node))) {
            centred[node as usize] = play.values[node as usize] - play.values[first as usize];
        }
        let future = game.future(&centred);
        let own = mixing::q_against(game, solvers.rows.exact.as_mut(), &future, rule)?;
        let above =
            if is_free { mixing::q_from_above(game, solvers, &future, &self.usable)? } else { Vec::new() };
        let [look, from_above] = [&own, &above].map(|q| Inspection::new(game, &centred, &future, q));
        let mut settled = Vec::new();
        for nodes in loops {
            let sign = play.values[nodes[0] as usize].signum();
            let holds = |node: usize| {
                let any_row = is_free && sign < 0.0;
                let mut rows = game.layer.rows(node).filter(|&row| {
                    self.usable[row] && (any_row || rule.probability(game.layer, node, row) > 0.0)
                });
                let is_inside =
                    |to: usize| game.live[to] && components.of_node[to] == components.of_node[node];
                let stays = |row: usize| {
                    if game.roams(row) {
                        game.problem.table().nodes_beside(node).all(is_inside)
                    } else {
                        game.reachable(row).all(|to| is_inside(to.node))
                    }
                };
                look.of_rule(node, rule).at_most(-sign) < 0.0
                    && rows.all(|row| {
                        stays(row) && (!any_row || from_above.of_row(node, row).at_most(1.0) < 0.0)
                    })
            };
            // Against a given policy, the laws that were found are all that the adversary needs. A loop that loses may
            // still have a positive value, for missing its label, and is then left to the proof.
            let loses = |node: usize| {
                let (advantage, size) = chain.advantage(node, &centred);
                !is_free && advantage + game.problem.set().precision(chain.moves(node).len()) * size < 0.0
            };
            if nodes.iter().all(|&node| holds(node as usize))
                || sign < 0.0 && nodes.iter().all(|&node| loses(node as usize))
            {
                settled.extend(nodes.iter().map(|&node| (node as usize, sign * f64::INFINITY)));
            }
        }
        for &(node, value) in &settled {
            (play.game.open[node], play.values[node]) = (false, value);
        }
        if !settled.is_empty() {
            self.settle(play);
        }
        Ok(!settled.is_empty())
    }
}

/// Proves a bracket around the play's response to a rule. With `usable`, the high end holds for every policy.
pub(super) fn both_ends(
    play: &Play,
    solvers: &mut Solvers,
    rule: &Rule,
    usable: Option<&[bool]>,
) -> Result<Bracket> {
    let low = prove(play, solvers, Claim { side: -1.0, rule, usable: None })?.bound;
    let high = prove(play, solvers, Claim { side: 1.0, rule, usable })?.bound;
    Ok(between(play, play.start_value(), [low, high]))
}

fn between(play: &Play, estimate: f64, [low, high]: [Result<f64, usize>; 2]) -> Bracket {
    let [least, most] = play.game.limits();
    let bracket = Bracket::around(estimate, low.unwrap_or(least).max(least), high.unwrap_or(most).min(most));
    let game = &play.game;
    let opposes_label =
        [game.lowest_payoff, game.highest_payoff].iter().any(|own| own * game.never_ending < 0.0);
    let cause = if game.has_mixed_signs() {
        "is on a loop with payoffs of both signs, whose total may never settle"
    } else if opposes_label {
        "is on a loop that may miss the label, which counts as an infinite total of the other sign than its payoffs"
    } else {
        "is on a loop that is left too rarely for f64 to tell what it pays"
    };
    let fault = low.and(high).err().filter(|_| bracket.error().is_infinite());
    let explain = |node: usize| {
        format!("no bound can be proved: {} {cause}; give a discount or a horizon", play.game.describe(node))
    };
    Bracket { fault: fault.map(explain), ..bracket }
}
