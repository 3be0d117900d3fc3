//! Problems with no horizon: discounted, until the end, and on average. `docs/mathematics.md` has the method.
//!
//! Values are found by policy iteration and then proved in f64, so each comes as a [`Bracket`]. Policies are stationary.

mod avoidance;
mod bracket;
mod chains;
mod classes;
mod constrained;
mod fixed_point;
mod game;
mod gauge;
mod graph;
mod improvement;
mod inspection;
mod linear;
mod lookahead;
mod mixing;
mod play;
mod proof;
mod response;
mod settlement;
mod stages;
mod stationary;
mod total;

pub(super) use gauge::RuleGauge;
pub(crate) use response::{Response, node_values, respond, visits};

use bracket::Bracket;
use game::Game;
use play::Play;

use super::{Answer, Bound};
use crate::engine::{Engine, RowSolvers};
use crate::error::invalid;
use crate::model::Problem;
use crate::policy::{Policy, Rule};
use crate::progress::Monitor;
use crate::{Result, Status};

/// The iterations that a progress bar expects of one fixed point.
const USUAL_ITERATIONS: usize = 10;
/// A constraint's value is proved this closely if the usual error leaves open which side of its threshold it is on.
const CLOSE_CALL_TOLERANCE: f64 = 1e-14;

/// What finds the worst cases of rows, and who is watching.
struct Solvers<'a> {
    rows: RowSolvers,
    monitor: &'a Monitor,
    /// Whether a time limit or a request to stop cuts the present work short.
    may_stop: bool,
}

impl<'a> Solvers<'a> {
    fn new(engine: &mut Engine<'a>, stage: &str, fixed_points: usize) -> Result<Self> {
        let monitor = engine.monitor();
        monitor.begin(stage, USUAL_ITERATIONS * fixed_points);
        // There is a bracket to return at any time.
        monitor.found_answer();
        Ok(Self { rows: engine.row_solvers()?, monitor, may_stop: true })
    }

    fn stops(&self) -> bool {
        self.may_stop && self.monitor.ends_search()
    }

    /// The optimum of each constraint's signal.
    fn attainable(&mut self, problem: &Problem) -> Result<Vec<Bracket>> {
        (1..problem.signals().len()).map(|signal| Ok(self.optimum(problem, signal)?.1)).collect()
    }

    fn optimum(&mut self, problem: &Problem, signal: usize) -> Result<(Rule, Bracket)> {
        let mut play = Play::new(Game::of_signal(problem, signal));
        let staged = stages::solve(&play, self, None, problem.tolerance())?;
        staged.map_or_else(|| fixed_point::optimum(&mut play, self, None, problem.tolerance()), Ok)
    }

    fn value(&mut self, problem: &Problem, signal: usize, rule: &Rule, tolerance: f64) -> Result<Bracket> {
        let mut play = Play::new(Game::of_signal(problem, signal));
        let staged = stages::solve(&play, self, Some(rule), tolerance)?.map(|(_, bracket)| bracket);
        let bracket = staged.map_or_else(|| fixed_point::value(&mut play, self, rule, tolerance), Ok)?;
        let floor = signal.checked_sub(1).map(|constraint| problem.constraints()[constraint].floor());
        let is_close_call = floor.is_some_and(|floor| (floor - bracket.value).abs() < bracket.error());
        if is_close_call && play.game.accrual != game::Accrual::Total && bracket.fault.is_none() {
            return Ok(bracket.and(&fixed_point::value(&mut play, self, rule, CLOSE_CALL_TOLERANCE)?));
        }
        Ok(bracket)
    }

    /// The check of a policy that may be returned, which always finishes.
    fn judge(&mut self, problem: &Problem, rule: &Rule, tolerance: f64) -> Result<Vec<Bracket>> {
        let may_stop = std::mem::replace(&mut self.may_stop, false);
        let brackets =
            (0..problem.signals().len()).map(|signal| self.value(problem, signal, rule, tolerance)).collect();
        self.may_stop = may_stop;
        brackets
    }
}

pub(super) fn solve(engine: &mut Engine, penalty: Option<f64>) -> Result<Answer<Policy>> {
    let problem = engine.problem;
    if !problem.constraints().is_empty() {
        return constrained::solve(engine, penalty);
    }
    let mut solvers = Solvers::new(engine, "solving", 1)?;
    let (rule, best) = solvers.optimum(problem, 0)?;
    // A policy that gains in a loop may never reach its label, and only the graph of its own rows shows that.
    let may_loop = game::never_ending(problem, problem.signals()[0]) < 0.0
        && Game::of_signal(problem, 0).highest_payoff > 0.0;
    let is_cut_short = solvers.stops();
    let mut own = match best.meets(problem.tolerance()) && !may_loop {
        true => best.clone(),
        false if is_cut_short && best.error().is_finite() => best.clone(),
        false => solvers.judge(problem, &rule, problem.tolerance())?.remove(0),
    };
    // An infinite loss is reported as that of every policy, so it needs the optimum's proof too.
    if own.high == f64::NEG_INFINITY {
        own.fault.clone_from(&best.fault);
    }
    let is_proved_best = best.high <= own.high
        || best.high
            <= own.high + 2.0 * problem.tolerance() * own.value.abs().min(best.high.abs()) + own.error();
    let mut answer = answer(engine, Policy::stationary(problem, rule), vec![own], &[], Status::Solved)?;
    answer.upper_bound = Some(Bound { value: best.high, rounding: 0.0 }).filter(|_| best.high.is_finite());
    if !is_cut_short && !is_proved_best && answer.warnings.is_empty() && !is_zero(problem, 0, &best) {
        let cause =
            best.fault.unwrap_or_else(|| "f64 cannot tell its actions from slightly better ones".to_owned());
        answer.warnings.push(format!("this policy is not proved to be the best, to the tolerance: {cause}"));
    }
    Ok(answer)
}

pub(super) fn evaluate(engine: &mut Engine, policy: &Policy) -> Result<Answer<()>> {
    let problem = engine.problem;
    let signals = problem.signals().len();
    let mut solvers = Solvers::new(engine, "evaluating", signals - 1)?;
    let value = |signal: usize| solvers.value(problem, signal, policy.rule(0), problem.tolerance());
    let brackets = (0..signals).map(value).collect::<Result<_>>()?;
    let best = solvers.attainable(problem)?;
    answer(engine, (), brackets, &best, Status::Relaxed)
}

/// For each constraint, the highest value of any policy.
pub(super) fn attainable(engine: &mut Engine) -> Result<Vec<f64>> {
    let (problem, signals) = (engine.problem, engine.problem.signals().len());
    let mut solvers = Solvers::new(engine, "finding what is attainable", signals - 1)?;
    Ok(solvers.attainable(problem)?.iter().map(|best| best.value).collect())
}

pub(super) fn values(engine: &mut Engine, policy: &Policy) -> Result<Vec<f64>> {
    let problem = engine.problem;
    let brackets =
        Solvers::new(engine, "evaluating", 1)?.judge(problem, policy.rule(0), problem.tolerance())?;
    Ok(answer(engine, (), brackets, &[], Status::Relaxed)?.values)
}

/// Fails if a value has no useful bound, unless that is only because the work was cut short.
fn answer<P>(
    engine: &Engine,
    policy: P,
    brackets: Vec<Bracket>,
    attainable: &[Bracket],
    if_unmet: Status,
) -> Result<Answer<P>> {
    let problem = engine.problem;
    let mut warnings = Vec::new();
    for (index, bracket) in brackets.iter().enumerate().filter(|_| engine.monitor().explain_stop().is_none())
    {
        let name = &problem.table().columns[problem.signals()[index].column].name;
        bracket.fault.as_ref().map_or(Ok(()), |fault| Err(invalid!("{name}: {fault}")))?;
        if !bracket.meets(problem.tolerance()) && !is_zero(problem, index, bracket) {
            warnings.push(format!(
                "{name} is proved only to within {:.1e}, short of the tolerance: episodes are so long, or values so far \
                 apart, that f64 can do no better",
                bracket.error()
            ));
        }
    }
    let values = brackets.iter().map(|bracket| bracket.value).collect();
    Ok(Answer {
        errors: brackets.iter().map(Bracket::error).collect(),
        warnings,
        ..Answer::unbounded(policy, values, attainable.iter().map(|best| best.value).collect(), if_unmet)
    })
}

/// No relative error can be proved for a value that is 0 but for rounding.
fn is_zero(problem: &Problem, signal: usize, bracket: &Bracket) -> bool {
    let error = bracket.error();
    bracket.value.abs() <= error && error <= problem.tolerance() * Game::of_signal(problem, signal).scale()
}
