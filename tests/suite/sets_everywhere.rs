//! The boxes and the shared radius, under each criterion and in each job.

use rcmdp::problems::{Garnet, grid_world};
use rcmdp::{BackendKind, Ball, Coupling, Learner, Model, Problem, ProblemBuilder, Solver, Start, Status};

use crate::endless::solvers;
use crate::support::{BOXES, assert_close, boxes_and_shared, has_gpu};

fn robust(builder: ProblemBuilder, (ball, coupling): (Ball, Coupling)) -> ProblemBuilder {
    builder.start(Start::state(0)).ball(ball).coupling(coupling).radius(0.05)
}

#[test]
fn every_criterion_agrees_with_long_horizons() {
    let (grid, garnet) = (grid_world(3, 1).unwrap(), Garnet::new(8, 3, 3).build().unwrap());
    for set in boxes_and_shared() {
        let over = |model: &Model, horizon: usize, discount: f64| {
            let problem = robust(Problem::builder(model.clone(), horizon), set).discount(discount);
            Solver::new().solve(&problem.build().unwrap()).unwrap().reward
        };
        let endless = |model: &Model| robust(Problem::without_horizon(model.clone()), set);
        for (problem, expected) in [
            (endless(&grid), over(&grid, 300, 1.0)),
            (endless(&garnet).discount(0.9), over(&garnet, 300, 0.9)),
            (endless(&garnet).average(true), (over(&garnet, 400, 1.0) - over(&garnet, 200, 1.0)) / 200.0),
        ] {
            let problem = problem.build().unwrap();
            for solver in solvers() {
                let found = solver.solve(&problem).unwrap();
                let (error, bound) = (found.error.unwrap(), found.upper_bound.unwrap());
                assert!(
                    found.reward - error <= expected + 1e-9 && expected <= bound + 1e-9,
                    "{set:?}, {expected}: {found:?}"
                );
                assert!(
                    bound - found.reward <= 3e-6 * expected.abs() && found.warnings.is_empty(),
                    "{set:?}: {found:?}"
                );
            }
        }
    }
}

#[test]
fn constraints_are_met_and_the_exported_adversaries_attain_the_values() {
    let garnet = Garnet::new(10, 3, 4).seed(2).build().unwrap();
    let horizons = [Problem::builder(garnet.clone(), 5), Problem::without_horizon(garnet).discount(0.8)];
    for (set, builder) in boxes_and_shared().flat_map(|set| horizons.iter().map(move |own| (set, own))) {
        let (free, solver) = (robust(builder.clone(), set), Solver::new());
        let loose = solver
            .solve(&free.clone().at_least("utility", 0.0).build().unwrap())
            .unwrap()
            .constraints
            .remove(0);
        let problem = free.at_least("utility", (loose.value + loose.attainable) / 2.0).build().unwrap();
        let solution = solver.solve(&problem).unwrap();
        assert_eq!(solution.status, Status::Solved, "{set:?}");
        for (signal, expected) in [("reward", solution.reward), ("utility", solution.constraints[0].value)] {
            let adversary = solver.adversary(&problem, &solution.policy, signal).unwrap();
            let replayed = solver.evaluate(&adversary.problem, &adversary.policy).unwrap();
            let found = if signal == "reward" { replayed.reward } else { replayed.constraints[0].value };
            assert_close(found, expected, 2e-6 * expected, (set, signal));
        }
        let learned = Learner::new()
            .samples(100_000_000)
            .sample_table(&problem, &solver)
            .unwrap()
            .solve(&solver)
            .unwrap();
        assert_close(learned.reward, solution.reward, 0.01, set);
    }
}

#[test]
fn memory_closes_its_gap_under_each_box() {
    let gpu = has_gpu().then_some(BackendKind::Gpu);
    for (ball, backend) in BOXES.into_iter().flat_map(|ball| {
        [BackendKind::Cpu, BackendKind::Reference].into_iter().chain(gpu).map(move |own| (ball, own))
    }) {
        let problem =
            robust(Problem::builder(Garnet::new(5, 2, 3).build().unwrap(), 3), (ball, Coupling::Row))
                .radius(0.15);
        let loose = Solver::new()
            .solve(&problem.clone().at_least("utility", 0.0).build().unwrap())
            .unwrap()
            .constraints
            .remove(0);
        let problem = problem.at_least("utility", (loose.value + loose.attainable) / 2.0).build().unwrap();
        let markov = Solver::new().solve(&problem).unwrap();
        let found = Solver::new().backend(backend).gap(2e-3).solve_with_memory(&problem).unwrap();
        let bound = found.upper_bound.unwrap();
        assert!(
            found.status == Status::Solved && markov.reward <= bound + 1e-9 && bound - found.reward <= 2e-3,
            "{ball} on {backend}: {found:?}"
        );
        let adversary = Solver::new().adversary(&problem, &found.policy, "reward").unwrap();
        assert_close(adversary.worst_case, found.reward, 1e-9, (ball, backend));
    }
}
