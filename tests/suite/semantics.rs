//! What a model means, on problems small enough to work out by hand.

use ndarray::array;
use rcmdp::{
    ArrayModel, Ball, Coordinates, Model, ModelBuilder, ModelOptions, PayoffKind, Problem, ProblemBuilder,
    Reach, Solver, Start, Transition,
};

use crate::support::{BALLS, Setup, assert_close};

/// Lines are a state, an action, a next state, a probability and a reward.
fn model(lines: &[(i32, i32, i32, f64, f64)], options: ModelOptions) -> Model {
    let mut builder = ModelBuilder::new(["reward"]).options(options);
    for &(state, action, next, probability, reward) in lines {
        builder.add(Transition::new(state, action, next, probability), &[reward]).unwrap();
    }
    builder.build().unwrap()
}

fn from_zero(model: Model, horizon: usize) -> ProblemBuilder {
    Problem::builder(model, horizon).start(Start::state(0))
}

#[track_caller]
fn assert_reward(problem: ProblemBuilder, expected: f64) {
    let problem = problem.build().unwrap();
    for setup in Setup::all() {
        let tolerance = setup.tolerance(1.0, expected.abs());
        assert_close(setup.solver().solve(&problem).unwrap().reward, expected, tolerance, setup);
    }
}

#[test]
fn one_state_leaves_the_adversary_nothing_and_ties_go_to_the_first_action() {
    let single =
        || model(&[(0, 0, 0, 1.0, 1.0), (0, 1, 0, 1.0, 2.0), (0, 2, 0, 1.0, 2.0)], ModelOptions::new());
    for ball in BALLS {
        assert_reward(from_zero(single(), 1).ball(ball).radius(0.5), 2.0);
        assert_reward(from_zero(single(), 3).ball(ball).radius(0.5).discount(0.5), 3.5);
    }
    for setup in Setup::all() {
        let policy = setup.solver().solve(&from_zero(single(), 2).build().unwrap()).unwrap().policy;
        assert_eq!(policy.distribution(1, 0), Some(vec![(1.into(), 1.0)]));
    }
}

#[test]
fn the_adversary_cannot_leave_a_terminal_state_but_can_leave_an_absorbing_one() {
    let lines = [(0, 0, 1, 1.0, 0.0), (1, 0, 1, 1.0, 0.0), (2, 0, 2, 1.0, -1.0)];
    let row = || ModelOptions::new().payoff("reward", PayoffKind::Row);
    // State 2 holds 0.1 of the mass at step 1, and 0.1 or 0.19 at step 2.
    assert_reward(from_zero(model(&lines, row().terminal(1)), 3).radius(0.1), -0.2);
    let leaky = from_zero(model(&lines, row()), 3).radius(0.1);
    assert_reward(leaky.clone(), -0.29);
    assert!(leaky.build().unwrap().warnings().iter().any(|warning| warning.contains("--terminal")));
}

#[test]
fn each_kind_of_payoff_prices_an_unlisted_move_its_own_way() {
    let lines = [(0, 0, 1, 1.0, 1.0), (1, 0, 2, 1.0, -9.0)];
    let of_kind = |kind| from_zero(model(&lines, ModelOptions::new().payoff("reward", kind)), 1).radius(0.1);
    assert_reward(of_kind(PayoffKind::Row), 1.0);
    assert_reward(of_kind(PayoffKind::NextState), 0.0);
    let unstated = from_zero(model(&lines, ModelOptions::new()), 1).radius(0.1).build().unwrap();
    assert!(unstated.warnings().iter().any(|warning| warning.contains("--payoff reward=next-state")));

    // The move to state 2 earns the row's worst payoff, 1, and then -9.
    let lines = [(0, 0, 1, 0.5, 1.0), (0, 0, 1, 0.5, 3.0), (2, 0, 1, 1.0, -9.0)];
    assert_reward(from_zero(model(&lines, ModelOptions::new()), 2).radius(0.1), 0.5 + 0.4 * 3.0 - 0.1 * 8.0);
    let listed = from_zero(model(&lines, ModelOptions::new()), 2).radius(0.1).ball(Ball::Tv(Reach::Listed));
    assert_reward(listed, 0.6 + 0.4 * 3.0);
}

#[test]
fn a_terminated_transition_ends_the_episode_wherever_it_leads() {
    let mut builder = ModelBuilder::new(["reward"]);
    builder.add(Transition::new(0, 0, 0, 0.5).terminated(true), &[1.0]).unwrap();
    builder.add(Transition::new(0, 0, 0, 0.5), &[1.0]).unwrap();
    assert_reward(from_zero(builder.build().unwrap(), 3), 1.75);
}

#[test]
fn steps_and_rows_have_their_own_tables_and_radii() {
    let mut builder = ModelBuilder::new(["reward"]);
    for (step, radius) in [(0, Some(0.25)), (1, None)] {
        for (next, reward) in [(0, 1.0), (1, 0.0)] {
            let line = Transition::new(0, 0, next, 0.5).step(step);
            builder.add(radius.map_or(line.clone(), |radius| line.radius(radius)), &[reward]).unwrap();
        }
    }
    assert_reward(from_zero(builder.build().unwrap(), 2).radius(0.1), 0.25 * (1.0 + 0.4));
}

#[test]
fn wasserstein_measures_distance_by_the_coordinates() {
    let options = ModelOptions::new().payoff("reward", PayoffKind::NextState);
    let pair = model(&[(0, 0, 0, 1.0, 1.0), (1, 0, 1, 1.0, 0.0)], options);
    let mut points = Coordinates::new();
    points.add(0, &[1.0, 1.0]).unwrap().add(1, &[4.0, 5.0]).unwrap();
    let problem = from_zero(pair, 1).coordinates(points).radius(1.0);
    for order in [1.0, 2.0, 2.5] {
        assert_reward(problem.clone().ball(Ball::Wasserstein(order)), 1.0 - 0.2f64.powf(order));
    }
}

#[test]
fn a_cap_is_held_against_the_adversary_who_raises_the_cost() {
    let transitions = array![[[0.0, 0.5, 0.5], [0.0, 1.0, 0.0]], [[0.0; 3]; 2], [[0.0; 3]; 2]];
    let reward = array![[1.0, 0.0], [0.0, 0.0], [0.0, 0.0]];
    let cost = array![[[0.0, 0.0, 1.0]; 2], [[0.0; 3]; 2], [[0.0; 3]; 2]];
    let model =
        ArrayModel::new(transitions.view()).signal("reward", reward.view()).signal("cost", cost.view());
    let problem = from_zero(model.build().unwrap(), 1).radius(0.1).at_most("cost", 0.35).build().unwrap();
    // The actions cost 0.6 and 0.1 at worst, so the best policy takes each half the time.
    let solution = Solver::new().solve(&problem).unwrap();
    assert_close(solution.reward, 0.5, 1e-4, "reward");
    assert_close(solution.constraints[0].attainable, 0.1, 1e-12, "attainable");
    assert!(solution.constraints[0].value <= 0.35);
}
