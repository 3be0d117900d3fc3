//! Large models with few loops, which the CPU solves a component at a time and the reference as a whole.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rcmdp::{BackendKind, Ball, Model, ModelBuilder, Policy, Problem, Solver, Start, Transition};

const STATES: usize = 1500;

/// Moves lead onward, but within some stretches back too. Many cost nothing. The last states are the goal and a failure.
fn protocol(seed: u64, can_fail: bool) -> Model {
    let (mut random, mut model) = (ChaCha8Rng::seed_from_u64(seed), ModelBuilder::new(["cost"]));
    for state in 0..STATES {
        let stretch = state / 100 * 100;
        for action in 0..random.random_range(1..4) {
            let cost = if random.random_bool(0.6) { 0.0 } else { random.random_range(1..9).into() };
            let onward = (state + random.random_range(1..30)).min(STATES);
            let other = match random.random_range(0..40) {
                0 if can_fail && action > 0 => STATES + 1,
                _ if stretch % 300 == 0 => stretch + random.random_range(0..100),
                _ => (state + 1).min(STATES),
            };
            // A loop that may be taken for ever.
            let share =
                if can_fail && action == 2 && other <= state { 1.0 } else { random.random_range(0.2..0.8) };
            model.add(Transition::new(state, action, other, share), &[cost]).unwrap();
            model.add(Transition::new(state, action, onward, 1.0 - share), &[cost]).unwrap();
        }
    }
    model.build().unwrap()
}

#[test]
fn brackets_agree_with_those_of_the_reference() {
    let mut finite = 0;
    for seed in 0..16 {
        let problem = Problem::without_horizon(protocol(seed, seed % 4 > 0))
            .start(Start::state(0))
            .label("goal", [STATES]);
        let problem = match seed % 4 {
            0 => problem.maximize("cost").until("goal"),
            1 => problem.minimize("cost").until("goal"),
            2 => problem.maximize("ever:goal"),
            _ => problem.minimize("ever:goal"),
        };
        let (ball, radius) =
            [(Ball::Linf, 0.0), (Ball::Linf, 0.05), (Ball::Cvar, 0.1), (Ball::Cvar, 0.3)][seed as usize / 4];
        let problem = problem.ball(ball).radius(radius).build().unwrap();
        let [staged, whole] =
            [BackendKind::Cpu, BackendKind::Reference].map(|backend| Solver::new().backend(backend));
        let (found, expected) = (staged.solve(&problem).unwrap(), whole.solve(&problem).unwrap());
        let (own, mixed) = (whole.evaluate(&problem, &found.policy).unwrap(), Policy::uniform(&problem));
        let [mixed, mixed_expected] =
            [staged, whole].map(|solver| solver.evaluate(&problem, &mixed).unwrap());
        for [(found, error), (expected, other_error)] in [
            [(found.reward, found.error), (expected.reward, expected.error)],
            [(found.reward, found.error), (own.reward, own.error)],
            [(mixed.reward, mixed.error), (mixed_expected.reward, mixed_expected.error)],
        ] {
            let [error, other_error] = [error, other_error].map(Option::unwrap);
            assert!(
                found == expected || (found - expected).abs() <= error + other_error,
                "seed {seed}: {found}, {expected}"
            );
            assert!(
                error.max(other_error) <= 1e-6 * found.abs(),
                "seed {seed}: {error}, {other_error} on {found}"
            );
        }
        finite += usize::from(found.reward.is_finite());
    }
    assert!(finite >= 12);
}
