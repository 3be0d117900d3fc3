//! What must hold of one case.
//!
//! The thresholds are planted at or near the values of a *witness*, which mixes the best policies for each signal
//! alone. So the reference knows a feasible policy, which the status and the bound of a search must allow for.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rcmdp::{
    BackendKind, Criterion, Dual, Evaluation, Policy, PolicyBuilder, Problem, ProblemBuilder, Sense,
    Solution, Status,
};

use super::case::{Aim, Case};
use crate::random_problem;
use crate::support::Setup;

/// No value comes near this threshold, so none is rounded onto it.
const FAR: f64 = 1e90;
/// In transitions over all steps. A search takes most of a case's time, so a larger model has one only now and then.
const USUAL_SEARCH_WORK: f64 = 80.0;
/// An iteration of a search with no horizon costs about as much as this many steps.
const SWEEPS_WITHOUT_HORIZON: usize = 4;
/// A search on a software adapter takes seconds, so only one seed in this many has one.
const GPU_SEARCH_EVERY: u64 = 50;
/// The share of the span that the search may lose where it is exact, which is at radius 0.
const EXACT_GAP: f64 = 2e-3;
/// A value this near its threshold, as a share of it, meets it.
const MEETS_WITHIN: f64 = 1e-12;

/// With no horizon: a total never settles, a mean depends on the start, or episodes are too long for f64.
const REFUSALS: [&str; 4] =
    ["may miss the label", "payoffs of both signs", "not the same everywhere", "left too rarely"];

/// How far a case got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Refused,
    /// The values were compared, and there was no search.
    Compared,
    Solved,
    /// Solved, but the local search ended below the witness by over 1% of the span.
    SolvedPoorly,
    Infeasible,
    /// Several constraints were neither met nor proved impossible.
    Undecided,
    Unbounded,
}

/// A value signed so that more is better, and its proved error.
#[derive(Clone, Copy, Debug)]
struct Value {
    signed: f64,
    error: f64,
}

pub fn check(case: Case, setups: &[Setup]) -> Outcome {
    let description = case.to_string();
    let watched = constrained(&case, &[FAR; 2]);
    Trial { case, watched }.run(setups).unwrap_or_else(|error| {
        let message = error.to_string();
        assert!(REFUSALS.iter().any(|own| message.contains(own)), "{description}: {message}");
        Outcome::Refused
    })
}

fn aiming_at(settings: &ProblemBuilder, aim: &Aim) -> ProblemBuilder {
    match aim.sense {
        Sense::AtLeast => settings.clone().maximize(&aim.name),
        Sense::AtMost => settings.clone().minimize(&aim.name),
    }
}

/// The floors are on the signed values.
fn constrained(case: &Case, floors: &[f64]) -> Problem {
    let add = |problem: ProblemBuilder, (aim, &floor): (&Aim, &f64)| match aim.sense {
        Sense::AtLeast => problem.at_least(&aim.name, floor),
        Sense::AtMost => problem.at_most(&aim.name, -floor),
    };
    case.aims[1..].iter().zip(floors).fold(aiming_at(&case.settings, &case.aims[0]), add).build().unwrap()
}

struct Trial {
    case: Case,
    /// With every signal, and no threshold that matters.
    watched: Problem,
}

impl Trial {
    fn run(&mut self, setups: &[Setup]) -> rcmdp::Result<Outcome> {
        let alone = |aim: &Aim| aiming_at(&self.case.settings, aim).build().unwrap();
        let alone: Vec<Problem> = self.case.aims.iter().map(alone).collect();
        let optima = alone.iter().map(|problem| Setup::REFERENCE.solver().solve(problem));
        let optima: Vec<Solution> = optima.collect::<rcmdp::Result<_>>()?;
        let witness = self.witness(&optima);
        let known = self.values(&self.judge(&witness)?);
        for (signal, optimum) in optima.iter().enumerate() {
            self.assert_bounds(signal, optimum, known[signal]);
        }
        // With no horizon every value is proved in f64, so the other setups would only repeat these.
        let is_distinct =
            |setup: &&Setup| self.has_horizon() || matches!(**setup, Setup::CPU_F64 | Setup::GPU);
        let setups: Vec<Setup> = setups.iter().filter(is_distinct).copied().collect();
        for &setup in &setups {
            for (signal, (problem, optimum)) in alone.iter().zip(&optima).enumerate() {
                self.compare_optima(setup, signal, &setup.solver().solve(problem)?, optimum);
            }
            let found = self.values(&setup.solver().evaluate(&self.watched, &witness)?);
            (0..found.len()).for_each(|at| self.assert_agree(setup, at, found[at], known[at], "the witness"));
        }
        let work = (self.watched.model().transition_count() * self.steps_of_each_layer()) as f64;
        let is_affordable = self.case.random.random_bool((USUAL_SEARCH_WORK / work).min(1.0));
        let floors = self.plant(&known, &optima);
        let mut outcome = Outcome::Compared;
        for setup in setups.into_iter().filter(|setup| setup.dual == Dual::Exact) {
            let is_due = match setup.backend {
                BackendKind::Gpu => self.case.seed % GPU_SEARCH_EVERY == 1,
                _ => setup.verify,
            };
            if is_due && is_affordable && floors.iter().all(|floor| floor.abs() < FAR) {
                outcome = self.search(setup, &floors, &known, &optima)?;
            }
        }
        Ok(outcome)
    }

    fn has_horizon(&self) -> bool {
        self.watched.criterion() == Criterion::Horizon
    }

    fn steps_of_each_layer(&self) -> usize {
        match self.watched.model().steps() {
            _ if !self.has_horizon() => SWEEPS_WITHOUT_HORIZON,
            Some(_) => 1,
            None => self.watched.horizon(),
        }
    }

    fn judge(&self, policy: &Policy) -> rcmdp::Result<Evaluation> {
        Setup::REFERENCE.solver().evaluate(&self.watched, policy)
    }

    fn value(&self, signal: usize, value: f64, error: Option<f64>) -> Value {
        assert!(
            !value.is_nan() && error.is_some() != self.has_horizon(),
            "{}: {value}, {error:?}",
            self.case
        );
        Value { signed: self.case.aims[signal].signed(value), error: error.unwrap_or(0.0) }
    }

    fn values<P>(&self, solution: &Solution<P>) -> Vec<Value> {
        let faults = solution.warnings.iter().filter(|warning| warning.contains("internal fault"));
        assert_eq!(faults.count(), 0, "{}: {:?}", self.case, solution.warnings);
        let constraints = solution.constraints.iter().map(|own| (own.value, own.error));
        let all = [(solution.reward, solution.error)].into_iter().chain(constraints);
        all.enumerate().map(|(signal, (value, error))| self.value(signal, value, error)).collect()
    }

    fn objective(&self, signal: usize, solution: &Solution) -> Value {
        self.value(signal, solution.reward, solution.error)
    }

    /// No bound is an infinite one.
    fn bound(&self, signal: usize, solution: &Solution) -> f64 {
        let bound = solution.upper_bound.or(solution.lower_bound);
        bound.map_or(f64::INFINITY, |bound| self.case.aims[signal].signed(bound))
    }

    /// One backup's tolerance, for values that have added up over the horizon. With none, the errors say the rest.
    fn tolerance(&self, setup: Setup, signal: usize) -> f64 {
        let (low, high) = self.case.aims[signal].range;
        if !self.has_horizon() {
            return 1e-11 * (high - low);
        }
        let steps = self.watched.horizon() as f64 + 1.0;
        setup.tolerance(steps * (high - low), steps * high.max(-low))
    }

    fn slack(&self, signal: usize, value: Value) -> f64 {
        self.tolerance(Setup::REFERENCE, signal) + value.error
    }

    #[track_caller]
    fn assert_agree(&self, setup: Setup, signal: usize, found: Value, expected: Value, what: &str) {
        let allowed = self.tolerance(setup, signal) + found.error + expected.error;
        assert!(
            found.signed == expected.signed || (found.signed - expected.signed).abs() <= allowed,
            "{}: on {setup:?}, signal {signal} of {what} is {found:?}, not {expected:?}",
            self.case
        );
    }

    #[track_caller]
    fn assert_bounds(&self, signal: usize, solution: &Solution, attained: Value) {
        let bound = self.bound(signal, solution);
        assert!(
            bound >= attained.signed - self.slack(signal, attained) || attained.error.is_infinite(),
            "{}: signal {signal} attains {attained:?}, which beats the bound {bound}",
            self.case
        );
    }

    /// With no horizon each is the value of its own policy, which is best only as far as its bound says.
    fn compare_optima(&self, setup: Setup, signal: usize, found: &Solution, expected: &Solution) {
        let [own, other] = [found, expected].map(|solution| self.objective(signal, solution));
        if self.has_horizon() || own.signed.is_infinite() || other.signed.is_infinite() {
            return self.assert_agree(setup, signal, own, other, "the optimum");
        }
        self.assert_bounds(signal, found, other);
        self.assert_bounds(signal, expected, own);
        let gap = self.bound(signal, found) - own.signed;
        let (low, high) = self.case.aims[signal].range;
        assert!(
            gap <= 1e-5 * own.signed.abs().max(high - low).max(1e-90) || !found.warnings.is_empty(),
            "{}: on {setup:?}, signal {signal} is {gap} from its bound, with no warning: {found:?}",
            self.case
        );
    }

    /// In each place it mixes the optima, and mostly a little of a random policy too.
    fn witness(&mut self, optima: &[Solution]) -> Policy {
        let random = &mut self.case.random;
        let leaning = random_problem::policy(&self.watched, random);
        let mut parts: Vec<(&Policy, f64)> =
            optima.iter().map(|optimum| (&optimum.policy, random.random_range(0.05..1.0))).collect();
        parts.push((&leaning, *[0.0, 0.01, 0.01, 3.0].choose(random).unwrap()));
        let total: f64 = parts.iter().map(|(_, weight)| weight).sum();
        let mut mix = PolicyBuilder::new(&self.watched);
        for (policy, weight) in parts {
            for choice in policy.choices() {
                let is_seen = |label: &str| choice.seen.iter().any(|seen| seen == label);
                let seen: Vec<(&str, bool)> = policy.remembered().map(|own| (own, is_seen(own))).collect();
                let share = choice.probability * weight / total;
                mix.add_after(&seen, choice.step, &choice.state, &choice.action, share).unwrap();
            }
        }
        mix.build().unwrap()
    }

    /// Mostly just below the witness's values. Otherwise near the best attainable value, on either side.
    fn plant(&mut self, known: &[Value], optima: &[Solution]) -> Vec<f64> {
        let is_extreme = self.case.random.random_bool(0.3);
        let mut floors = Vec::new();
        for (signal, optimum) in optima.iter().enumerate().skip(1) {
            let (best, own) = (self.objective(signal, optimum).signed, known[signal]);
            let shares = [0.5, 0.999, 1.0 - 1e-9, 1.0, 1.0 + 1e-9, 1.1];
            floors.push(match *shares.choose(&mut self.case.random).unwrap() {
                share if is_extreme => best + (1.0 - share) * (own.signed - best),
                _ => own.signed - 3.0 * self.slack(signal, own),
            });
        }
        floors
    }

    fn search(
        &self,
        setup: Setup,
        floors: &[f64],
        known: &[Value],
        optima: &[Solution],
    ) -> rcmdp::Result<Outcome> {
        let case = &self.case;
        let solution = setup.solver().verify(true).solve(&constrained(case, floors))?;
        let found = self.values(&solution);
        let judged = self.values(&self.judge(&solution.policy)?);
        for signal in 0..found.len() {
            self.assert_agree(Setup::REFERENCE, signal, found[signal], judged[signal], "the solution");
        }
        // For each constraint, how far a policy is above its floor, in units of what the reference may be off by.
        let margins = |values: &[Value]| -> Vec<f64> {
            let margin = |(at, floor): (usize, &f64)| {
                let slack = self.slack(at + 1, values[at + 1]).max(MEETS_WITHIN * floor.abs());
                (values[at + 1].signed - floor) / slack.max(f64::MIN_POSITIVE)
            };
            floors.iter().enumerate().map(margin).collect()
        };
        let clearly_meets = |values: &[Value]| margins(values).iter().all(|&margin| margin > 2.0);
        let clearly_misses = |values: &[Value]| margins(values).iter().any(|&margin| margin < -2.0);
        let best: Vec<Value> =
            (0..optima.len()).map(|signal| self.objective(signal, &optima[signal])).collect();
        let ceilings: Vec<Value> =
            (0..optima.len()).map(|at| Value { signed: self.bound(at, &optima[at]), ..best[at] }).collect();
        let is_feasible = clearly_meets(known) || floors.len() == 1 && clearly_meets(&best);
        let context =
            || format!("{case}: floors {floors:?}, witness {known:?}, optima {best:?}: {solution:?}");
        let outcome = match solution.status {
            Status::Solved | Status::Unbounded => {
                assert!(!clearly_misses(&judged), "a floor is missed. {}", context());
                if solution.status == Status::Solved { Outcome::Solved } else { Outcome::Unbounded }
            }
            Status::Infeasible => {
                assert!(!is_feasible && !clearly_meets(&judged), "it is feasible. {}", context());
                Outcome::Infeasible
            }
            _ => {
                // It may stay undecided within its own errors, even where another proof came out tighter.
                let is_plain = clearly_misses(&self.as_promised(&ceilings))
                    || floors.len() == 1 && clearly_meets(&self.as_promised(&best));
                assert!(!is_plain && !clearly_meets(&found), "it is undecided. {}", context());
                Outcome::Undecided
            }
        };
        if outcome != Outcome::Solved {
            return Ok(outcome);
        }
        let bound = self.bound(0, &solution);
        assert!(bound.is_finite() || ceilings[0].signed.is_infinite(), "there is no bound. {}", context());
        self.assert_bounds(0, &solution, judged[0]);
        if !clearly_meets(known) {
            return Ok(outcome);
        }
        self.assert_bounds(0, &solution, known[0]);
        let span = best[0].signed - known[0].signed.min(found[0].signed);
        let shortfall = known[0].signed - found[0].signed - self.slack(0, known[0]) - found[0].error;
        let is_exact = self.is_a_linear_program();
        assert!(!is_exact || shortfall <= EXACT_GAP * span.abs(), "the witness is better. {}", context());
        Ok(if shortfall > 0.01 * span.abs() { Outcome::SolvedPoorly } else { outcome })
    }

    /// With errors as wide as the problem's tolerance allows.
    fn as_promised(&self, values: &[Value]) -> Vec<Value> {
        let share = if self.has_horizon() { 0.0 } else { self.watched.tolerance() };
        let allowed = |own: &Value| if own.signed.is_finite() { share * own.signed.abs() } else { 0.0 };
        values.iter().map(|own| Value { error: own.error.max(allowed(own)), ..*own }).collect()
    }

    /// With no adversary and one discount, mixing the priced policies is optimal.
    fn is_a_linear_program(&self) -> bool {
        let Case { kinds, .. } = &self.case;
        let problem = &self.watched;
        let rows = Policy::uniform(problem);
        let is_nominal = rows.choices().all(|own| {
            problem
                .radius_of(own.step.unwrap_or(0), &own.state, &own.action)
                .is_none_or(|radius| radius == 0.0)
        });
        let has_one_discount = !kinds.iter().any(|kind| ["ever", "own discount"].contains(&kind.as_str()));
        let mixes = problem.criterion() != Criterion::Average || !self.case.has_one_way_moves;
        is_nominal && problem.ball() != rcmdp::Ball::Interval && has_one_discount && mixes
    }
}
