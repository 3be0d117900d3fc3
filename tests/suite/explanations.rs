//! Rules, tables of values, and every signal's totals.

use rcmdp::problems::{Garnet, inventory};
use rcmdp::{ModelBuilder, Nouns, Policy, PolicyBuilder, Problem, Solver, Start, Transition};

use crate::random_problem::{self, Drawn, SIGNALS};
use crate::support::{Setup, assert_close};

fn assert_replays(problem: &Problem, policy: &Policy, context: impl std::fmt::Debug) -> usize {
    let explanation = Solver::new().explain(problem, policy, &Nouns::new()).unwrap();
    let [expected, found] =
        [policy, &explanation.policy().unwrap()].map(|own| Solver::new().evaluate(problem, own).unwrap());
    assert_close(
        found.reward,
        expected.reward,
        1e-9 * (1.0 + expected.reward.abs()) + 2.0 * found.error.unwrap_or(0.0),
        context,
    );
    explanation.rules.len()
}

#[test]
fn the_rules_of_any_policy_replay_to_its_value() {
    for seed in 0..120 {
        let Drawn { problem, mut random, .. } = random_problem::draw(seed);
        assert_replays(&problem, &Solver::new().solve(&problem).unwrap().policy, seed);
        assert_replays(&problem, &random_problem::policy(&problem, &mut random), seed);
        assert_replays(&problem, &Policy::uniform(&problem), seed);
    }
    let model = Garnet::new(6, 3, 3).build().unwrap();
    let problem = Problem::builder(model, 6)
        .start(Start::state(0))
        .radius(0.02)
        .at_most("ever:2", 0.6)
        .build()
        .unwrap();
    let policy = Solver::new().solve(&problem).unwrap().policy;
    assert_replays(&problem, &policy, "with a bit");
    assert!(Solver::new().explain(&problem, &policy, &Nouns::new()).unwrap().to_string().contains("after 2"));
}

#[test]
fn the_inventorys_long_run_policy_has_at_most_five_rules() {
    for (capacity, radius) in [(10, 0.0), (30, 0.0), (30, 0.05), (1000, 0.02)] {
        let problem = Problem::without_horizon(inventory(capacity).unwrap())
            .average(true)
            .radius(radius)
            .build()
            .unwrap();
        assert!(assert_replays(&problem, &Solver::new().solve(&problem).unwrap().policy, capacity) <= 5);
    }
}

#[test]
fn rules_merge_steps_and_states_and_leave_out_what_is_never_reached() {
    let mut model = ModelBuilder::new(["reward"]);
    for (stock, order, sold) in (0..10)
        .flat_map(|stock| (0..10 - stock).flat_map(move |order| (0..8).map(move |sold| (stock, order, sold))))
    {
        model.add(Transition::new(stock, order, 0.max(stock + order - sold), 0.125), &[0.0]).unwrap();
    }
    let problem = Problem::builder(model.build().unwrap(), 6).start(Start::state(0)).build().unwrap();
    let mut policy = PolicyBuilder::new(&problem);
    for (step, stock) in (0..6).flat_map(|step| (0..10).map(move |stock| (step, stock))) {
        let order = if stock == 8 {
            1
        } else if stock <= 3 && step < 4 {
            7 - stock
        } else {
            0
        };
        policy.add(Some(step), stock, order, 1.0).unwrap();
    }
    let nouns = Nouns::new().states("stock").actions("order");
    let explanation = Solver::new().explain(&problem, &policy.build().unwrap(), &nouns).unwrap();
    let expected = "stock 0 to 3, step 3 and earlier: order up to 7\nstock 0 to 7, step 4 and later: order 0\n\
        stock 4 to 7, step 3 and earlier: order 0";
    assert_eq!(explanation.to_string(), expected);
    assert_close(
        explanation.rules[0].share,
        (1.0 + 0.5 + 38.0 / 64.0 + 75.0 / 128.0) / 6.0,
        1e-12,
        "the chance of a low stock at each of four steps",
    );
}

#[test]
fn tables_agree_with_the_adversarys_model() {
    for seed in 0..60 {
        let Drawn { problem, mut random, ranges } = random_problem::draw(seed);
        let problem = problem.to_builder().at_most(SIGNALS[1], 0.0).build().unwrap();
        let policy = random_problem::policy(&problem, &mut random);
        let adversary = Solver::new().adversary(&problem, &policy, SIGNALS[1]).unwrap();
        let tolerance = 1e-6 * (ranges[1].1 - ranges[1].0) * problem.horizon() as f64;
        for setup in [Setup::REFERENCE, Setup::CPU_F64] {
            let tables = setup.solver().tables(&problem, &policy, SIGNALS[1]).unwrap();
            let states = || problem.model().states().iter().enumerate();
            for (step, (at, state)) in
                (0..problem.horizon()).flat_map(|step| states().map(move |state| (step, state)))
            {
                let taken = policy.distribution(step, &state).unwrap();
                let mean = taken
                    .iter()
                    .map(|(action, share)| share * tables.q(step, &state, &[], action).unwrap())
                    .reduce(|a, b| a + b);
                assert_eq!(mean.is_some(), tables.value(step, &state, &[]).is_some());
                mean.into_iter().for_each(|mean| {
                    assert_close(mean, adversary.values[step][at], tolerance, (seed, step, at))
                });
            }
            assert_eq!(tables.value(problem.horizon(), 0, &[]), None);
        }
    }
}

#[test]
fn occupancy_times_payoff_is_the_value_under_every_criterion() {
    let model = || Garnet::new(5, 2, 3).seed(3).build().unwrap();
    let once = Problem::builder(model(), 1).build().unwrap();
    let payoffs = Solver::new().tables(&once, &Policy::uniform(&once), "reward").unwrap();
    let endless = || Problem::without_horizon(model());
    for builder in [
        Problem::builder(model(), 7),
        endless().discount(0.9),
        endless().average(true),
        endless().minimize("reward").until("4"),
    ] {
        let problem = builder.ball(rcmdp::Ball::Kl).radius(0.05).start(Start::state(0)).build().unwrap();
        let solution = Solver::new().solve(&problem).unwrap();
        let tables = Solver::new().tables(&problem, &solution.policy, "reward").unwrap();
        let earned = solution.policy.choices().map(|own| {
            tables.occupancy(own.step.unwrap_or(0), &own.state, &[]).unwrap()
                * payoffs.q(0, &own.state, &[], &own.action).unwrap()
        });
        assert_close(earned.sum(), solution.reward, 1e-5, problem.criterion());

        let reasons = Solver::new().why(&problem, &solution.policy, 0, None, &[]).unwrap();
        let sign = if problem.minimizes() { -1.0 } else { 1.0 };
        let best = reasons
            .actions
            .iter()
            .max_by(|a, b| (sign * a.totals[0]).total_cmp(&(sign * b.totals[0])))
            .unwrap();
        assert_eq!((best.probability, reasons.actions.len()), (1.0, 2));
        if problem.criterion() != rcmdp::Criterion::Average {
            assert_close(best.totals[0], solution.reward, 1e-5, problem.criterion());
        }
    }
}

#[test]
fn totals_are_what_dummy_constraints_would_give() {
    for seed in 0..40 {
        let Drawn { problem, mut random, ranges } = random_problem::draw(seed);
        let policy = random_problem::policy(&problem, &mut random);
        let dummies =
            problem.to_builder().at_least(SIGNALS[2], 0.0).at_most(SIGNALS[2], 0.0).build().unwrap();
        let nominal = dummies.nominal_on(rcmdp::Model::clone(problem.model())).unwrap();
        let [bounded, plain] =
            [dummies, nominal].map(|own| Setup::REFERENCE.solver().evaluate(&own, &policy).unwrap());
        let totals = Solver::new().totals(&problem, &policy).unwrap().signals;
        let found = [totals[2].lowest, totals[2].highest, totals[2].nominal];
        for (found, expected) in found.into_iter().zip(bounded.constraints.iter().chain(&plain.constraints)) {
            assert_close(
                found,
                expected.value,
                1e-6 * (ranges[2].1 - ranges[2].0) * problem.horizon() as f64,
                seed,
            );
        }
        assert_eq!((totals[0].worst_case, totals[2].worst_case), (Some(totals[0].lowest), None));
    }
}
