//! Problems with no horizon, on every back end. `python/tests/test_exact.py` holds them to exact rationals too.

use std::time::Duration;

use rcmdp::problems::{Garnet, grid_world, queue};
use rcmdp::{
    BackendKind, Ball, Learner, Model, ModelBuilder, Policy, Problem, ProblemBuilder, Reach, Rollouts,
    Solution, Solver, Start, Status, Transition, io,
};

use crate::random_problem::{self, SIGNALS};
use crate::support::{BALLS, Desk, Setup, assert_close, ball_of, has_gpu, in_repository, number, read_json};

/// Each line has the state, the action, the next state, the probability, the reward and the cost.
pub fn model(lines: &[(&str, &str, &str, f64, f64, f64)]) -> Model {
    let mut builder = ModelBuilder::new(["reward", "cost"]);
    for &(state, action, next, probability, reward, cost) in lines {
        builder.add(Transition::new(state, action, next, probability), &[reward, cost]).unwrap();
    }
    builder.build().unwrap()
}

pub fn solvers() -> Vec<Solver> {
    let gpu = has_gpu().then_some(BackendKind::Gpu);
    [BackendKind::Reference, BackendKind::Cpu]
        .into_iter()
        .chain(gpu)
        .map(|own| Solver::new().backend(own))
        .collect()
}

fn from(state: &str, model: Model) -> ProblemBuilder {
    Problem::without_horizon(model).start(Start::state(state))
}

/// The bracket holds the truth, and meets the default tolerance. `slack` is the error of the truth itself.
#[track_caller]
fn assert_proved<P>(solution: &Solution<P>, truth: f64, slack: f64) {
    let error = solution.error.unwrap();
    assert_close(solution.reward, truth, error + slack, &solution.warnings);
    assert!(error <= 1e-6 * truth.abs(), "the error {error:e} of {truth} is over the tolerance");
}

#[test]
fn the_discounted_cases_are_met() {
    for (index, case) in read_json("tests/cases/discounted/cases.json").as_array().unwrap().iter().enumerate()
    {
        let path = in_repository("tests/cases/discounted").join(case["model"].as_str().unwrap());
        let free = from("0", io::read_model(path, &Default::default()).unwrap())
            .discount(number(case, "discount"))
            .ball(ball_of(case))
            .radius(number(case, "radius"));
        let [richest, safest, best] =
            ["unconstrained_reward", "safest_reward", "best_known_stationary"].map(|name| number(case, name));
        let problem = free.clone().at_least("utility", number(case, "threshold")).build().unwrap();
        for (backend, solver) in solvers().into_iter().enumerate() {
            // The cases' own values are iterated to about 1e-11.
            assert_proved(&solver.solve(&free.clone().build().unwrap()).unwrap(), richest, 1e-9);
            let utility = solver.solve(&free.clone().maximize("utility").build().unwrap()).unwrap();
            assert_proved(&utility, number(case, "highest_utility"), 1e-9);
            // The other back ends take long over a search.
            if backend != 1 && index > 2 {
                continue;
            }
            let solution = solver.solve(&problem).unwrap();
            let own = &solution.constraints[0];
            assert_eq!((solution.status, solution.policy.steps()), (Status::Solved, None), "{case}");
            assert!(own.value - own.error.unwrap() >= own.threshold * (1.0 - 1e-12));
            assert!(
                best - solution.reward
                    <= if problem.radius() == 0.0 { 1e-8 } else { 0.005 } * (richest - safest)
            );
            assert!(solution.upper_bound.unwrap() >= best - 1e-9, "{case}");
        }
    }
}

#[test]
fn a_discounted_value_is_the_limit_of_long_horizons() {
    for seed in 0..60 {
        let drawn = random_problem::draw(seed);
        if drawn.problem.model().steps().is_some() || drawn.problem.model().states().len() > 50 {
            continue;
        }
        let own = &drawn.problem;
        let ask = |builder: ProblemBuilder| {
            let builder =
                builder.start(own.start().clone()).ball(own.ball()).radius(own.radius()).discount(0.6);
            builder.minimize(SIGNALS[seed as usize % 3]).build().unwrap()
        };
        let finite = Setup::CPU_F64.solver().solve(&ask(Problem::builder(own.model().clone(), 70))).unwrap();
        let (low, high) = drawn.ranges[seed as usize % 3];
        for solver in solvers() {
            let solution = solver.solve(&ask(Problem::without_horizon(own.model().clone()))).unwrap();
            let slack = 1e-12 * (high - low);
            assert_close(solution.reward, finite.reward, solution.error.unwrap() + slack, seed);
            assert!(solution.lower_bound.unwrap() <= finite.reward + slack, "seed {seed}");
        }
    }
}

#[test]
fn totals_and_averages_under_every_ball_agree_with_long_horizons() {
    let (grid, garnet) = (grid_world(4, 1).unwrap(), Garnet::new(12, 3, 3).build().unwrap());
    for (ball, solver) in BALLS.into_iter().flat_map(|ball| solvers().into_iter().map(move |own| (ball, own)))
    {
        let ask = |builder: ProblemBuilder| builder.start(Start::state(0)).ball(ball).radius(0.05);
        let over = |model: &Model, horizon: usize| {
            Solver::new()
                .solve(&ask(Problem::builder(model.clone(), horizon)).build().unwrap())
                .unwrap()
                .reward
        };
        let total = ask(Problem::without_horizon(grid.clone())).build().unwrap();
        assert_proved(&solver.solve(&total).unwrap(), over(&grid, 400), 1e-10);
        let average = ask(Problem::without_horizon(garnet.clone())).average(true).build().unwrap();
        assert_proved(
            &solver.solve(&average).unwrap(),
            (over(&garnet, 600) - over(&garnet, 300)) / 300.0,
            1e-10,
        );
    }
}

#[test]
fn the_gambler_bets_although_a_stake_of_0_is_as_good_for_one_step() {
    let mut builder = ModelBuilder::new(["reward"]);
    for (money, stake) in
        (1..100).flat_map(|money: i32| (0..=money.min(100 - money)).map(move |stake| (money, stake)))
    {
        builder
            .add(Transition::new(money, stake, money + stake, 0.4), &[f64::from(money + stake == 100)])
            .unwrap();
        builder.add(Transition::new(money, stake, money - stake, 0.6), &[0.0]).unwrap();
    }
    let problem = from("25", builder.build().unwrap()).build().unwrap();
    for solver in solvers() {
        let solution = solver.solve(&problem).unwrap();
        assert_proved(&solution, 0.16, 1e-16);
        assert!(solution.policy.choices().all(|choice| choice.action != 0.into()));
        assert_proved(&solver.evaluate(&problem, &solution.policy).unwrap(), 0.16, 1e-16);
    }
}

#[test]
fn a_chain_that_only_seems_to_have_converged_is_proved_or_says_how_far() {
    for (length, is_within_f64) in [(20, true), (60, false)] {
        let mut builder = ModelBuilder::new(["reward"]);
        for (arm, share) in [(1, 0.7), (-1, 0.3)] {
            builder.add(Transition::new(0, "go", arm, share), &[0.0]).unwrap();
            for place in (1..length).map(|step| arm * step) {
                builder.add(Transition::new(place, "go", place + arm, 0.5), &[0.0]).unwrap();
                builder.add(Transition::new(place, "go", 0, 0.5), &[0.0]).unwrap();
            }
        }
        let problem = from("0", builder.build().unwrap()).maximize(format!("ever:{length}")).build().unwrap();
        let solution = Solver::new().solve(&problem).unwrap();
        assert_close(solution.reward, 0.7, solution.error.unwrap() + 1e-15, length);
        assert_eq!(solution.error.unwrap() <= 7e-7, is_within_f64);
        assert_eq!(
            solution.warnings.iter().any(|own| own.contains("short of the tolerance")),
            !is_within_f64
        );
    }
}

#[test]
fn a_rare_failure_keeps_its_digits() {
    let machine =
        model(&[("up", "run", "up", 1.0 - 1e-12, 1.0, 0.0), ("up", "run", "down", 1e-12, 1.0, 0.0)]);
    assert_proved(&Solver::new().solve(&from("up", machine).build().unwrap()).unwrap(), 1e12, 1e-3);
    // An overflow of this queue has the chance 4^-60 or so, which a bound from the largest value could not show.
    let mut builder = ModelBuilder::new(["reward"]);
    for length in 1..60 {
        builder.add(Transition::new(length, "serve", length + 1, 0.2), &[0.0]).unwrap();
        builder.add(Transition::new(length, "serve", length - 1, 0.8), &[0.0]).unwrap();
    }
    let problem = from("1", builder.build().unwrap()).minimize("ever:60").build().unwrap();
    let truth = 3.0 / (4f64.powi(60) - 1.0);
    assert_proved(&Solver::new().solve(&problem).unwrap(), truth, 1e-13 * truth);
}

#[test]
fn what_is_infinite_depends_on_what_the_adversary_can_cut() {
    let trial = model(&[("try", "go", "try", 0.9, 1.0, 1.0), ("try", "go", "done", 0.1, 1.0, 1.0)]);
    let costs = [
        (Ball::Tv(Reach::Listed), 0.05, 20.0),
        (Ball::Tv(Reach::Listed), 0.1, f64::INFINITY),
        (Ball::ChiSquared, 1.0 / 36.0, 20.0),
        (Ball::ChiSquared, 0.12, f64::INFINITY),
        (Ball::Kl, 0.11, f64::INFINITY),
    ];
    for ((ball, radius, cost), solver) in
        costs.into_iter().flat_map(|own| solvers().into_iter().map(move |by| (own, by)))
    {
        let solution = solver
            .solve(&from("try", trial.clone()).ball(ball).radius(radius).minimize("cost").build().unwrap())
            .unwrap();
        if cost.is_finite() {
            assert_proved(&solution, cost, 1e-12);
        } else {
            assert_eq!((solution.status, solution.reward), (Status::Unbounded, cost), "{ball}");
        }
    }
    let line = model(&[("0", "go", "0", 0.9, 1.0, 1.0), ("0", "go", "2", 0.1, 1.0, 1.0)]);
    for (radius, cost) in [(0.1, 20.0), (0.2, f64::INFINITY)] {
        let problem = from("0", line.clone()).ball(Ball::Wasserstein(1.0)).radius(radius).minimize("cost");
        let found = Solver::new().solve(&problem.build().unwrap()).unwrap().reward;
        assert!(found == cost || (found - cost).abs() < 1e-9, "{found}");
    }
}

#[test]
fn a_run_that_misses_its_label_is_infinite_even_if_it_pays_nothing() {
    let errand = model(&[("home", "idle", "home", 1.0, 0.0, 0.0), ("home", "go", "shop", 1.0, 2.0, 3.0)]);
    let solve = |builder: ProblemBuilder| Solver::new().solve(&builder.build().unwrap()).unwrap();
    assert_eq!(solve(from("home", errand.clone()).minimize("cost")).reward, 0.0);
    assert_proved(&solve(from("home", errand.clone()).minimize("cost").until("shop")), 3.0, 0.0);
    assert_eq!(solve(from("home", errand.clone()).until("shop")).status, Status::Unbounded);
    let capped = solve(from("home", errand).until("shop").at_most("cost", 5.0));
    assert_eq!(capped.status, Status::Solved);
    assert_proved(&capped, 2.0, 0.0);
}

#[test]
fn the_error_covers_a_value_that_is_shown_as_its_threshold() {
    let steady = from("on", model(&[("on", "go", "on", 1.0, 1.0, 1000.0)])).discount(0.5);
    let problem = steady.at_most("cost", 2000.0 - 1e-9).build().unwrap();
    for solver in solvers() {
        let cost = &solver.solve(&problem).unwrap().constraints[0];
        assert!(cost.met && cost.value == cost.threshold, "{cost:?}");
        assert_close(cost.value, 2000.0, cost.error.unwrap(), cost);
    }
}

#[test]
fn a_loop_that_loses_is_no_infinite_gain_for_missing_its_label() {
    let lines = [("on", "go", "on", 0.5, -1.0, 0.0), ("on", "go", "off", 0.5, 3.0, 0.0)];
    let problem = from("on", model(&lines)).until("off").radius(1.0).build().unwrap();
    for solver in solvers() {
        let message = solver.evaluate(&problem, &Policy::uniform(&problem)).unwrap_err().to_string();
        assert!(message.contains("no bound can be proved: state 'on'"), "{message}");
    }
}

#[test]
fn what_cannot_be_proved_names_a_state() {
    let swing = model(&[("high", "go", "low", 1.0, 1.0, 0.0), ("low", "go", "high", 1.0, -1.0, 0.0)]);
    let message = Solver::new().solve(&from("high", swing.clone()).build().unwrap()).unwrap_err().to_string();
    assert!(message.contains("state 'low'") && message.contains("both signs"), "{message}");
    let periodic = Solver::new().solve(&from("high", swing).average(true).build().unwrap()).unwrap();
    assert!(periodic.reward.abs() <= periodic.error.unwrap() && periodic.error.unwrap() < 1e-12);

    let drain = model(&[("on", "go", "on", 0.9, -1.0, 0.0), ("on", "go", "off", 0.1, -1.0, 0.0)]);
    let endless = from("on", drain).until("off").radius(1.0).build().unwrap();
    let message = Solver::new().solve(&endless).unwrap_err().to_string();
    assert!(message.contains("state 'on'") && message.contains("may miss the label"), "{message}");

    let fork = model(&[
        ("start", "go", "rich", 0.5, 0.0, 0.0),
        ("start", "go", "poor", 0.5, 0.0, 0.0),
        ("rich", "stay", "rich", 1.0, 2.0, 0.0),
        ("poor", "stay", "poor", 1.0, 1.0, 0.0),
    ]);
    let message = Solver::new()
        .solve(&from("start", fork.clone()).average(true).build().unwrap())
        .unwrap_err()
        .to_string();
    assert!(
        ["state 'poor'", "state 'rich'", "discount"].iter().all(|part| message.contains(part)),
        "{message}"
    );
    assert_proved(
        &Solver::new().solve(&from("poor", fork).average(true).build().unwrap()).unwrap(),
        1.0,
        0.0,
    );
}

#[test]
fn constraints_hold_under_every_criterion() {
    // Running pays 1 and costs 1, for as long as the policy likes.
    let shift = model(&[("on", "run", "on", 1.0, 1.0, 1.0), ("on", "rest", "on", 1.0, 0.0, 0.0)]);
    let quitting = model(&[("on", "run", "on", 1.0, 2.0, 1.0), ("on", "quit", "off", 1.0, 0.0, 0.0)]);
    // The best mean divides the time between two loops, so a rule must cross between them now and then.
    let sites = model(&[
        ("mine", "stay", "mine", 1.0, 1.0, 1.0),
        ("mine", "move", "farm", 1.0, -3.0, 2.0),
        ("farm", "stay", "farm", 1.0, 0.2, 0.0),
        ("farm", "move", "mine", 1.0, -3.0, 2.0),
    ]);
    let cases = [
        (from("mine", sites).average(true).at_most("cost", 0.5), 0.6),
        (from("on", shift.clone()).average(true).at_most("cost", 0.25), 0.25),
        (from("on", shift.clone()).discount(0.9).at_most("cost", 4.0), 4.0),
        (from("on", shift.clone()).discount(0.9).at_most("cost", 0.0), 0.0),
        (from("on", shift).discount(0.9).discount_of("cost", 0.5).at_most("cost", 1.0), 5.0),
        (from("on", quitting).at_most("cost", 7.0), 14.0),
    ];
    for ((problem, reward), solver) in
        cases.iter().flat_map(|own| solvers().into_iter().map(move |by| (own, by)))
    {
        let solution = solver.solve(&problem.clone().build().unwrap()).unwrap();
        assert_eq!(solution.status, Status::Solved, "{solution:?}");
        assert_close(solution.reward, *reward, 1e-3 * reward, &solution);
        assert!(solution.upper_bound.is_none_or(|bound| bound >= *reward), "{solution:?}");
    }
    let server = from("0", queue(30).unwrap()).average(true).ball(Ball::Kl).radius(0.005);
    let solution = Solver::new().solve(&server.clone().at_most("waiting", 3.0).build().unwrap()).unwrap();
    assert!(solution.status == Status::Solved && solution.constraints[0].value > 2.99, "{solution:?}");
    assert_eq!(
        Solver::new().solve(&server.at_most("waiting", 0.1).build().unwrap()).unwrap().status,
        Status::Infeasible
    );
}

#[test]
fn the_exported_adversary_attains_the_value_and_episodes_agree() {
    let grid = || from("0", grid_world(4, 1).unwrap());
    let criteria =
        [grid().discount(0.9), grid(), from("0", queue(6).unwrap()).average(true).minimize("waiting")];
    for (builder, ball) in criteria.iter().flat_map(|own| BALLS.map(|ball| (own, ball))) {
        let problem = builder.clone().ball(ball).radius(0.05).build().unwrap();
        let (solver, policy) = (Solver::new(), Policy::uniform(&problem));
        let worst = solver.evaluate(&problem, &policy).unwrap().reward;
        let adversary = solver.adversary(&problem, &policy, problem.objective()).unwrap();
        assert_eq!(adversary.problem.model().steps(), None);
        let replayed = solver.evaluate(&adversary.problem, &adversary.policy).unwrap().reward;
        [adversary.worst_case, replayed]
            .iter()
            .for_each(|&found| assert_close(found, worst, 2e-6 * worst.abs(), ball));
        let harm: f64 = adversary.states.iter().map(|state| state.harm).sum();
        assert_close(harm, (adversary.nominal - worst).abs(), 1e-5 * worst.abs(), ball);
        let episodes = solver.simulate(&adversary.problem, &adversary.policy, Rollouts::new(400)).unwrap();
        let spread = episodes.spreads().into_iter().find(|own| own.name == problem.objective()).unwrap();
        assert_close(spread.mean, worst, 4.0 * spread.standard_error.unwrap() + 0.01 * worst.abs(), ball);
    }
}

#[test]
fn a_time_limit_returns_the_bracket_so_far() {
    for builder in
        [from("0", grid_world(30, 1).unwrap()).discount(0.99), from("0", grid_world(30, 1).unwrap())]
    {
        let problem = builder.ball(Ball::Kl).radius(0.05).build().unwrap();
        let best = Solver::new().solve(&problem).unwrap().reward;
        let hurried = Solver::new().time_limit(Duration::ZERO).solve(&problem).unwrap();
        assert!(hurried.warnings.iter().any(|own| own.contains("time limit")), "{hurried:?}");
        let truth = Solver::new().evaluate(&problem, &hurried.policy).unwrap().reward;
        assert_close(hurried.reward, truth, hurried.error.unwrap() + 1e-6 * truth.abs(), &hurried.warnings);
        assert!(hurried.upper_bound.is_none_or(|bound| bound >= best - 1e-6 * best.abs()));
    }
}

#[test]
fn learning_takes_a_discount_and_refuses_the_theorems() {
    let truth = from("0", Garnet::new(8, 2, 3).build().unwrap()).discount(0.9).radius(0.05).build().unwrap();
    let solver = Solver::new();
    let learned =
        Learner::new().samples(100_000).sample_table(&truth, &solver).unwrap().solve(&solver).unwrap();
    assert_close(learned.reward, solver.solve(&truth).unwrap().reward, 0.02, "the empirical model");
    assert_eq!(learned.policy.steps(), None);
    let refusal =
        Learner::new().epsilon(0.1).delta(0.1).sample_table(&truth, &solver).unwrap_err().to_string();
    assert!(refusal.contains("epsilon") && refusal.contains("no horizon"), "{refusal}");
}

#[test]
fn the_command_reports_errors_and_infinite_values() {
    let desk = Desk::new();
    desk.write(
        "m.csv",
        "state,action,next_state,probability,cost\nup,run,up,0.9,1\nup,run,down,0.1,1\nup,fix,up,1,2\n",
    );
    let found = desk.json("solve m.csv --minimize cost --horizon inf --radius 0.05 --policy-out p.csv", 0);
    assert_close(number(&found, "reward"), 20.0, number(&found, "error") + 1e-13, &found);
    assert!(found.get("upper_bound").is_none() && number(&found, "lower_bound") <= 20.0 + 1e-13);
    assert_eq!(desk.read("p.csv"), "state,action,probability\nup,run,1\n");
    for command in
        ["solve m.csv --maximize cost", "evaluate m.csv --minimize cost --policy p.csv --radius 0.1"]
    {
        let found = desk.json(command, 3);
        assert!(found["status"] == "unbounded" && found["reward"].is_null(), "{found}");
    }
    let sweep = "sweep m.csv --minimize cost --vary radius=0,0.05,0.1 --out s.csv --report s.html";
    let [first, again] = [0, 3].map(|resumed| {
        let found = desk.json(sweep, 0);
        assert_eq!(found["resumed"], resumed);
        found["results"].clone()
    });
    assert_eq!((&first, &first[2]["status"]), (&again, &"unbounded".into()));
    assert!(desk.read("s.csv").starts_with("set,radius,status,reward,lower_bound,"));

    desk.write("stepped.csv", "step,state,action\n0,up,run\n");
    for (flags, code, phrases) in [
        ("solve m.csv", 1, ["no column 'reward'", "--minimize"]),
        ("solve m.csv --minimize cost --average --discount 0.9", 2, ["--average", "--discount"]),
        ("solve m.csv --minimize cost --horizon 3 --tolerance 0.1", 2, ["--tolerance", "--horizon"]),
        (
            "solve m.csv --minimize cost --at-most cost=30 --memory",
            1,
            ["memory", "needs a horizon, or a discount"],
        ),
        ("learn m.csv --minimize cost --epsilon 1 --delta 0.1", 2, ["--delta", "--horizon"]),
        ("evaluate m.csv --minimize cost --policy stepped.csv", 1, ["has steps", "no horizon"]),
    ] {
        desk.assert_refused(flags, code, &phrases);
    }
}
