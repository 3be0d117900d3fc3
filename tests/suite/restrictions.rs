//! Deterministic and stationary policies, the removal of idle randomisation, and prices.

use rcmdp::problems::Garnet;
use rcmdp::{Policy, PolicyBuilder, Problem, ProblemBuilder, Solver, Start, Status};

use crate::families::Structured;
use crate::support::{BALLS, Setup, assert_close};

const STATES: usize = 3;
const HORIZON: usize = 3;

/// With a floor at a share of the way from the richest policy's utility to the highest.
fn floored(builder: ProblemBuilder, share: f64) -> Problem {
    let loose = Solver::new().solve(&builder.clone().at_least("utility", -1.0).build().unwrap()).unwrap();
    let (least, most) = (loose.constraints[0].value, loose.constraints[0].attainable);
    builder.at_least("utility", least + share * (most - least)).build().unwrap()
}

fn tiny(seed: u64, states: usize, horizon: Option<usize>) -> ProblemBuilder {
    let model = Garnet::new(states, 2, 2).seed(seed).build().unwrap();
    let builder = match horizon {
        Some(horizon) => Problem::builder(model, horizon),
        None => Problem::without_horizon(model).discount(0.8),
    };
    builder.ball(BALLS[seed as usize % 4]).radius([0.0, 0.05, 0.2][seed as usize % 3])
}

/// The reward, the utility and the verdict of every deterministic policy.
fn exhaustive(problem: &Problem, steps: Option<usize>) -> Vec<(f64, f64, bool)> {
    let states = problem.model().states().len();
    let cells = states * steps.unwrap_or(1);
    let judge = |choices: usize| {
        let mut builder = PolicyBuilder::new(problem);
        for cell in 0..cells {
            builder.add(steps.map(|_| cell / states), cell % states, choices >> cell & 1, 1.0).unwrap();
        }
        let judged = Solver::new().evaluate(problem, &builder.build().unwrap()).unwrap();
        (judged.reward, judged.constraints[0].value, judged.constraints[0].met)
    };
    (0..1 << cells).map(judge).collect()
}

/// `RCMDP_RESTRICTION_CASES` sets the number of problems of each kind.
#[test]
fn deterministic_policies_are_near_those_of_exhaustive_search() {
    let cases = std::env::var("RCMDP_RESTRICTION_CASES").map_or(24, |count| count.parse().unwrap());
    for (states, horizon, stationary) in
        [(STATES, Some(HORIZON), false), (6, Some(6), true), (6, None, false)]
    {
        let mut near = 0;
        for seed in 0..cases {
            let problem = floored(tiny(seed, states, horizon), [0.3, 0.5, 0.8, 0.95, 0.1][seed as usize % 5]);
            let all = exhaustive(&problem, horizon.filter(|_| !stationary));
            let richest = all.iter().map(|own| own.0).fold(f64::MIN, f64::max);
            let safest = all.iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0;
            let best = all.iter().filter(|own| own.2).map(|own| own.0).reduce(f64::max);

            let found = Solver::new().deterministic(true).stationary(stationary).solve(&problem).unwrap();
            assert!(found.policy.is_deterministic() && (!stationary || found.policy.steps().is_none()));
            let judged = Setup::REFERENCE.solver().evaluate(&problem, &found.policy).unwrap();
            assert_close(found.reward, judged.reward, 1e-5, seed);
            assert_eq!(found.status == Status::Solved, judged.constraints[0].met, "{seed}: {found:?}");
            let is_near = |best: f64| {
                found.status == Status::Solved && best - found.reward <= 0.01 * (richest - safest) + 1e-5
            };
            near += u64::from(best.is_none_or(is_near));
        }
        println!("horizon {horizon:?}, stationary {stationary}: {near} of {cases} are within 1% of the span");
        assert!(near >= cases * 95 / 100);
    }
}

#[test]
fn a_restriction_holds_on_every_back_end_and_reports_its_cost() {
    let problem = floored(tiny(1, 6, Some(5)), 0.5);
    let free = Solver::new().solve(&problem).unwrap();
    assert!(free.restriction.is_none());
    for setup in Setup::all() {
        for (deterministic, stationary) in [(true, false), (false, true), (true, true)] {
            let found =
                setup.solver().deterministic(deterministic).stationary(stationary).solve(&problem).unwrap();
            assert!(
                (!deterministic || found.policy.is_deterministic())
                    && stationary == found.policy.steps().is_none()
            );
            assert_eq!((found.status, found.verified), (Status::Solved, true));
            let restriction = found.restriction.unwrap();
            assert_close(restriction.unrestricted, free.reward, 2e-3, setup);
            assert_close(restriction.cost.unwrap(), restriction.unrestricted - found.reward, 1e-12, setup);
            assert_close(
                Solver::new().evaluate(&problem, &found.policy).unwrap().reward,
                found.reward,
                1e-9,
                setup,
            );
        }
    }
}

#[test]
fn on_models_with_structure_a_deterministic_policy_is_found_and_never_falsely_solved() {
    for seed in 0..10 {
        let problem = Structured::new(seed).problem();
        let found = Solver::new().deterministic(true).solve(&problem).unwrap();
        let judged = Setup::REFERENCE.solver().evaluate(&problem, &found.policy).unwrap();
        assert!(
            found.policy.is_deterministic()
                && found.status == Status::Solved
                && judged.status == Status::Solved,
            "{seed}"
        );
    }
}

#[test]
fn where_only_a_coin_meets_the_constraints_a_deterministic_search_says_so() {
    let mut model = rcmdp::ModelBuilder::new(["reward", "left"]);
    for (action, left) in [("left", 1.0), ("right", 0.0)] {
        model.add(rcmdp::Transition::new(0, action, 0, 1.0), &[left, left]).unwrap();
    }
    let model = model.build().unwrap();
    let solved = |horizon: usize, stationary: bool| {
        let problem = Problem::builder(model.clone(), horizon)
            .at_least("left", 0.4 * horizon as f64)
            .at_most("left", 0.6 * horizon as f64);
        Solver::new().deterministic(true).stationary(stationary).solve(&problem.build().unwrap()).unwrap()
    };
    assert_eq!((solved(2, false).status, solved(2, false).reward), (Status::Solved, 1.0));
    for found in [solved(1, false), solved(2, true)] {
        assert_eq!((found.status, found.restriction.unwrap().cost), (Status::NoFeasiblePolicyFound, None));
        assert!(found.warnings.concat().contains("one of another kind does"));
    }
}

fn mixed_cells(policy: &Policy) -> usize {
    let mut cells: Vec<_> =
        policy.choices().filter(|own| own.probability < 1.0).map(|own| (own.step, own.state)).collect();
    cells.dedup();
    cells.len()
}

#[test]
fn with_no_adversary_one_constraint_needs_one_coin_and_its_price_is_the_slope() {
    for seed in 0..6 {
        let model = Garnet::new(12, 3, 4).seed(seed).build().unwrap();
        let builder = if seed < 3 {
            Problem::builder(model, 8)
        } else {
            Problem::without_horizon(model).discount(0.9).tolerance(1e-11)
        };
        let builder = builder.start(Start::state(0));
        let problem = floored(builder.clone(), 0.6);
        let found = Solver::new().solve(&problem).unwrap();
        assert!(mixed_cells(&found.policy) <= 1, "{seed}: {}", mixed_cells(&found.policy));
        let at = |change: f64| {
            let moved = builder.clone().at_least("utility", problem.constraints()[0].threshold - change);
            Solver::new().solve(&moved.build().unwrap()).unwrap().reward
        };
        let (price, slopes) =
            (found.constraints[0].price.unwrap(), [1e-3, -1e-3].map(|own| (at(own) - found.reward) / own));
        assert!(slopes[0] - 1e-3 <= price && price <= slopes[1] + 1e-3, "{seed}: {price} {slopes:?}");
    }
}

#[test]
fn against_an_adversary_a_price_is_near_the_slope_and_a_loose_constraint_is_free() {
    for seed in 0..4 {
        let builder = Problem::builder(Garnet::new(12, 3, 4).seed(seed).build().unwrap(), 8)
            .ball(BALLS[seed as usize])
            .radius(0.05);
        let [looser, found, tighter] =
            [0.5, 0.55, 0.6].map(|share| Solver::new().solve(&floored(builder.clone(), share)).unwrap());
        let slope = (looser.reward - tighter.reward)
            / (tighter.constraints[0].threshold - looser.constraints[0].threshold);
        assert_close(found.constraints[0].price.unwrap(), slope, 0.15 * slope, seed);
        assert_eq!(Solver::new().solve(&floored(builder, -0.5)).unwrap().constraints[0].price, Some(0.0));
    }
}
