//! A radius that the rows of a state share.

use rcmdp::problems::Garnet;
use rcmdp::{
    Ball, Coupling, ModelBuilder, PolicyBuilder, Problem, ProblemBuilder, Reach, Solver, Start, Status,
    Transition,
};
use serde_json::Value;

use crate::endless::{model, solvers};
use crate::support::{Desk, SHARED, Setup, assert_close, ball_of, number, numbers, read_json};

/// The conic solver is good to this.
const CASE_ERROR: f64 = 1e-5;

/// Each action pays its own, and the case's values are paid where the episode ends.
fn one_state(case: &Value) -> ProblemBuilder {
    let (mut model, mut ends) = (ModelBuilder::new(["reward"]), rcmdp::EndValues::new());
    for (state, value) in numbers(&case["values"]).into_iter().enumerate() {
        model.add_state(state);
        ends.add(state, "reward", value).unwrap();
    }
    for (action, payoff) in numbers(&case["payoffs"]).into_iter().enumerate() {
        for (state, p) in
            numbers(&case["probabilities"][action]).into_iter().enumerate().filter(|(_, p)| *p > 0.0)
        {
            model.add(Transition::new(0, action, state, p), &[payoff]).unwrap();
        }
    }
    Problem::builder(model.build().unwrap(), 1)
        .start(Start::state(0))
        .end_values(ends)
        .coupling(Coupling::State)
}

#[test]
fn every_answer_from_the_conic_solver_is_matched() {
    let cases = read_json("tests/cases/coupled.json");
    for setup in Setup::all() {
        let mut largest: f64 = 0.0;
        for (index, case) in cases.as_array().unwrap().iter().enumerate() {
            let tolerance = CASE_ERROR + crate::operators::tolerance(setup, &numbers(&case["values"]));
            for answer in case["answers"].as_array().unwrap() {
                let problem =
                    one_state(case).ball(ball_of(answer)).radius(number(answer, "radius")).build().unwrap();
                let mut given = PolicyBuilder::new(&problem);
                for (action, share) in numbers(&case["policy"]).into_iter().enumerate() {
                    given.add(None, 0, action, share).unwrap();
                }
                let best = setup.solver().solve(&problem).unwrap();
                for (found, expected) in [
                    (best.reward, "best"),
                    (Setup::REFERENCE.solver().evaluate(&problem, &best.policy).unwrap().reward, "best"),
                    (
                        setup.solver().evaluate(&problem, &given.build().unwrap()).unwrap().reward,
                        "value_of_policy",
                    ),
                ] {
                    assert_close(
                        found,
                        number(answer, expected),
                        tolerance,
                        (setup, index, expected, answer),
                    );
                    largest = largest.max((found - number(answer, expected)).abs());
                }
            }
        }
        println!("{setup:?}: the largest difference is {largest:.1e}");
    }
}

#[test]
fn sharing_is_never_worse_than_a_radius_on_each_row_and_the_same_with_one_action() {
    // The last has rows that a GPU spreads over a workgroup.
    let shapes = [(12, 1, 4), (12, 4, 3), (9, 7, 9), (150, 2, 150)];
    for (seed, ((states, actions, branching), ball)) in
        (0..).zip(shapes.into_iter().flat_map(|own| SHARED.map(|ball| (own, ball))))
    {
        let garnet =
            Garnet::new(states, actions, branching).mixed_lengths(states > 100).seed(seed).build().unwrap();
        let apart = Problem::builder(garnet, 3).ball(ball).radius(0.4);
        let shared = apart.clone().coupling(Coupling::State).build().unwrap();
        let [apart, exact] = [&apart.build().unwrap(), &shared].map(|own| Solver::new().solve(own).unwrap());
        assert!(
            exact.reward >= apart.reward - 1e-12 && (exact.reward > apart.reward + 1e-6) == (actions > 1),
            "{ball}, seed {seed}"
        );
        assert_close(
            Solver::new().evaluate(&shared, &exact.policy).unwrap().reward,
            exact.reward,
            1e-10,
            (ball, seed),
        );
        assert_close(
            Solver::new().evaluate(&shared, &apart.policy).unwrap().reward,
            apart.reward,
            1e-10,
            (ball, seed),
        );
        for setup in Setup::all().into_iter().filter(|setup| *setup != Setup::REFERENCE || states < 100) {
            assert_close(
                setup.solver().solve(&shared).unwrap().reward,
                exact.reward,
                setup.tolerance(3.0, 3.0),
                (setup, ball, seed),
            );
        }
    }
}

#[test]
fn a_mix_gets_out_where_the_adversary_can_block_either_door_but_not_both() {
    let doors = model(&[
        ("in", "left", "in", 0.9, 0.0, 1.0),
        ("in", "left", "out", 0.1, 0.0, 1.0),
        ("in", "right", "in", 0.9, 0.0, 1.0),
        ("in", "right", "out", 0.1, 0.0, 1.0),
    ]);
    let problem = Problem::without_horizon(doors).ball(Ball::Tv(Reach::Listed)).radius(0.15).minimize("cost");
    for solver in solvers() {
        let solve = |builder: ProblemBuilder| solver.solve(&builder.build().unwrap()).unwrap();
        assert_eq!(solve(problem.clone()).status, Status::Unbounded);
        assert_eq!(solve(problem.clone().coupling(Coupling::State).radius(0.2)).status, Status::Unbounded);
        let mixed = solve(problem.clone().coupling(Coupling::State));
        assert_close(mixed.reward, 1.0 / 0.025, 1e-9, &mixed);
        assert_close(mixed.lower_bound.unwrap(), 1.0 / 0.025, 1e-5, &mixed);
    }
}

#[test]
fn what_does_not_go_with_it_is_refused_by_name() {
    let desk = Desk::new();
    desk.copy("examples/machine.csv", "m.csv");
    for (flags, code, phrase) in [
        ("solve m.csv --set linf", 2, "--coupling state belongs to"),
        ("solve m.csv --confidence 0.9", 2, "--confidence does not go with --coupling state"),
        ("solve m.csv --radius 0.1 --at-most risk=1 --memory", 1, "coupling 'state'"),
        ("sweep m.csv --radius 0.1 --vary set=tv,wasserstein", 1, "not for Wasserstein"),
        ("learn m.csv --radius 0.1 --epsilon 1 --delta 0.1", 1, "--samples"),
    ] {
        desk.assert_refused(&format!("{flags} --horizon 3 --coupling state"), code, &[phrase]);
    }
    desk.write("r.csv", "state,action,next_state,probability,reward,radius\na,x,b,1,1,0.1\na,y,b,1,1,0.2\n");
    desk.assert_refused("solve r.csv --coupling state", 1, &["state 'a', action 'y'", "one radius"]);
}
