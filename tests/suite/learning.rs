//! Learning from a table or a simulator, against the true model.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use rcmdp::{
    Ball, Draw, Label, Learner, ModelBuilder, PayoffKind, Policy, Problem, Progress, Query, Random, Reach,
    SignalSpec, Simulator, SimulatorError, Solver, Start, Transition,
};

use crate::command::{MACHINE, desk_with_machine};
use crate::planning::{cases, unconstrained};
use crate::random_problem;
use crate::support::{BALLS, Desk, assert_close, number};

/// `RCMDP_SEEDS=20` runs more of them.
#[test]
fn the_theorems_sample_size_keeps_both_errors_within_epsilon() {
    let seeds = std::env::var("RCMDP_SEEDS").map_or(1, |seeds| seeds.parse().unwrap());
    let (solver, mut worst) = (Solver::new(), [f64::MIN; 3]);
    for case in cases().iter().filter(|case| case["set"] == "tv") {
        let floor = number(case, "threshold");
        let truth = unconstrained(case).at_least("utility", floor).build().unwrap();
        for (seed, strict) in (0..seeds).flat_map(|seed| [(seed, false), (seed, true)]) {
            let learner = Learner::new().epsilon(0.1).delta(0.05).seed(seed).strict(strict);
            let learned = learner.sample_table(&truth, &solver).unwrap().solve(&solver).unwrap();
            let judged = solver.evaluate(&truth, &learned.policy).unwrap();
            let violation = floor - judged.constraints[0].value;
            if !strict {
                worst[0] = worst[0].max(number(case, "best_known_markov") - judged.reward);
                worst[1] = worst[1].max(violation);
            } else if floor + 0.1 <= number(case, "highest_utility") {
                worst[2] = worst[2].max(violation);
            }
        }
    }
    println!("at worst, the sub-optimality, the violation and the strict violation are {worst:?}");
    assert!(worst[0] <= 0.1 && worst[1] <= 0.1 && (-0.1..=0.0).contains(&worst[2]), "{worst:?}");
}

#[test]
fn the_error_of_a_fixed_policy_falls_as_the_root_of_the_samples() {
    let solver = Solver::new();
    for ball in BALLS {
        let truth = unconstrained(&cases()[4]).ball(ball).radius(0.1).build().unwrap();
        let policy = Policy::uniform(&truth);
        let value = |problem: &Problem| solver.evaluate(problem, &policy).unwrap().reward;
        let [few, many] = [100, 1_000_000].map(|samples| {
            let sampled =
                |seed| Learner::new().samples(samples).seed(seed).sample_table(&truth, &solver).unwrap();
            (0..12).map(|seed| (value(&sampled(seed).problem) - value(&truth)).abs()).sum::<f64>()
        });
        assert_close((many / few).log10() / 4.0, -0.55, 0.15, ball);
    }
}

#[test]
fn a_huge_sample_reproduces_any_table_with_its_kinds_ends_and_radii() {
    let solver = Solver::new();
    for seed in 0..60 {
        let random_problem::Drawn { problem, ranges, .. } = random_problem::draw(seed);
        let pool = problem.model().steps().is_none() && seed % 2 == 0;
        let learner = Learner::new().samples(1e15 as u64).pool(pool);
        let sampled = learner.sample_table(&problem, &solver).unwrap().problem;
        assert!(sampled.model().signals().eq(problem.model().signals()), "seed {seed}");
        let [found, expected] = [&sampled, &problem].map(|problem| solver.solve(problem).unwrap().reward);
        assert_close(found, expected, 1e-3 * (ranges[0].1 - ranges[0].0) * problem.horizon() as f64, seed);
    }
}

#[test]
fn a_rare_successor_that_was_never_drawn_stays_within_reach() {
    let mut model = ModelBuilder::new(["reward"]);
    model.add(Transition::new("well", "go", "home", 1.0 - 1e-12), &[1.0]).unwrap();
    model.add(Transition::new("well", "go", "dead", 1e-12), &[-9.0]).unwrap();
    let truth = Problem::builder(model.build().unwrap(), 1).ball(Ball::Tv(Reach::Listed)).radius(0.1);
    let sampled = Learner::new().samples(100).sample_table(&truth.build().unwrap(), &Solver::new()).unwrap();
    assert_close(sampled.solve(&Solver::new()).unwrap().reward, 0.0, 1e-12, "0.9 of 1 and 0.1 of -9");
}

/// A coin that pays noisily, and that can be made to misbehave in state 1.
#[derive(Default)]
struct Coin {
    fault: Option<fn() -> Result<Draw, SimulatorError>>,
    calls: AtomicU64,
}

impl Simulator for Coin {
    fn states(&self) -> Vec<Label> {
        vec![0.into(), 1.into()]
    }

    fn actions(&self, _: usize, _: &Label) -> Vec<Label> {
        vec!["toss".into()]
    }

    fn signals(&self) -> Vec<SignalSpec> {
        vec![SignalSpec::new("reward", PayoffKind::NextState).range(0.0, 2.0)]
    }

    fn draw(&self, query: &Query, random: &mut Random) -> Result<Draw, SimulatorError> {
        self.calls.fetch_add(1, Ordering::Relaxed);
        let heads = random.uniform() < 0.3;
        let fault = self.fault.filter(|_| query.state == 1.into());
        fault.map_or_else(
            || Ok(Draw::new(i32::from(heads), [f64::from(heads) + random.uniform()])),
            |fault| fault(),
        )
    }

    fn is_stationary(&self) -> bool {
        true
    }
}

#[test]
fn a_seed_gives_the_same_model_on_any_threads_and_noise_is_averaged() {
    let [one, three, other] = [(1, 0), (3, 0), (1, 1)].map(|(threads, seed)| {
        let (solver, learner) = (Solver::new().threads(threads), Learner::new().samples(20_000).seed(seed));
        let listed = |problem: rcmdp::ProblemBuilder| problem.ball(Ball::Tv(Reach::Listed)).radius(0.1);
        let sampled = learner.pool(true).sample(&Coin::default(), 2, listed, &solver).unwrap();
        assert_eq!((sampled.problem.model().transition_count(), sampled.total), (4, 80_000.0));
        sampled.solve(&solver).unwrap()
    });
    assert!(one.reward == three.reward && one.reward != other.reward);
    assert_close(one.reward, 2.0 * (0.5 + 0.2), 0.02, "heads falls to 0.2");
    assert!(one.warnings.iter().any(|warning| warning.contains("never drawn")));
}

/// Notes the calls that had been made when they were announced, and stops after 1,000.
struct Impatient(Arc<Coin>, Mutex<Vec<(String, u64)>>);

impl Progress for Impatient {
    fn announce(&self, text: &str) {
        self.1.lock().unwrap().push((text.to_owned(), self.0.calls.load(Ordering::Relaxed)));
    }

    fn should_stop(&self) -> bool {
        self.0.calls.load(Ordering::Relaxed) >= 1000
    }
}

#[test]
fn the_calls_are_announced_first_and_a_stop_keeps_the_draws() {
    let watcher = Arc::new(Impatient(Arc::default(), Mutex::default()));
    let solver = Solver::new().progress(watcher.clone());
    let sampled = Learner::new().samples(10_000).sample(&*watcher.0, 2, |problem| problem, &solver).unwrap();
    let announced = watcher.1.lock().unwrap();
    assert!(announced[0].0.contains("40000 times") && announced[0].1 == 0, "{announced:?}");
    assert_eq!((sampled.per_row, sampled.total), (300, 1200.0));
}

#[test]
fn a_stop_is_heard_while_the_rows_are_still_being_listed() {
    let watcher = Arc::new(Impatient(Arc::new(Coin { fault: None, calls: 1000.into() }), Mutex::default()));
    let solver = Solver::new().progress(watcher.clone());
    let stopped = Learner::new().samples(10).sample(&*watcher.0, 2, |problem| problem, &solver);
    assert!(matches!(stopped, Err(rcmdp::Error::Interrupted)));
    assert!(watcher.1.lock().unwrap().is_empty() && watcher.0.calls.load(Ordering::Relaxed) == 1000);
}

#[test]
fn a_faulty_draw_names_its_query_and_a_faulty_problem_costs_no_draws() {
    let (learner, solver) = (Learner::new().samples(10), Solver::new());
    let faults: [(fn() -> _, &str); 5] = [
        (|| Ok(Draw::new(7, [0.0])), "'7', which is not one of its states"),
        (|| Ok(Draw::new(0, [f64::NAN])), "reward is NaN"),
        (|| Ok(Draw::new(0, [3.0])), "outside its range"),
        (|| Ok(Draw::new(0, [])), "0 payoffs for 1"),
        (|| Err("the licence ran out".into()), "the licence ran out"),
    ];
    for (fault, phrase) in faults {
        let coin = Coin { fault: Some(fault), ..Coin::default() };
        let error = learner.sample(&coin, 2, |problem| problem, &solver).unwrap_err().to_string();
        assert!(error.contains("step 0, state '1', action 'toss'") && error.contains(phrase), "{error}");
    }
    let coin = Coin::default();
    let unknown = learner.sample(&coin, 2, |problem| problem.start(Start::state(5)), &solver).unwrap_err();
    let endless =
        Learner::new().epsilon(1e-6).delta(0.1).sample(&coin, 2, |problem| problem, &solver).unwrap_err();
    assert!(unknown.to_string().contains("no state '5'") && endless.to_string().contains("over the limit"));
    assert_eq!(coin.calls.into_inner(), 0);
}

#[test]
fn the_command_saves_counts_and_a_policy_that_give_what_it_reported() {
    let (desk, problem) = (desk_with_machine(), format!("{MACHINE} --at-most risk=0.5"));
    let learned =
        desk.json(&format!("learn {problem} --samples 1e3 --model-out n.csv --policy-out p.csv"), 0);
    let on_counts = desk.json(&format!("solve {}", problem.replace("machine.csv", "n.csv")), 0);
    let on_truth = desk.json(&format!("evaluate {problem} --policy p.csv"), 0);
    assert_close(number(&on_counts, "reward"), number(&learned, "reward"), 1e-9, "empirical");
    assert_close(number(&on_truth, "reward"), number(&learned["true"], "reward"), 1e-9, "true");
    assert_ne!(on_truth["reward"], learned["reward"]);

    // The reward runs from -12 to 10, so the penalty is 6 H 22 / epsilon.
    let loose = desk.json(&format!("learn {problem} --epsilon 0.03 --delta 0.05"), 0);
    assert_eq!((loose["status"].as_str(), number(&loose, "penalty")), (Some("relaxed"), 88_000.0));
    assert_close(number(&loose["true"]["constraints"][0], "value"), 0.51, 1e-3, "a third of epsilon");
    let sizes = "--horizon 20 --states 4 --actions 4 --payoff-range 22";
    let bound = desk.json(&format!("samples {sizes} --epsilon 0.03 --delta 0.05"), 0);
    assert_eq!(number(&bound["bounds"][0]["per_row"], "count"), number(&loose["samples"], "per_row"));
}

#[test]
fn accuracies_out_of_range_are_refused() {
    let desk = desk_with_machine();
    for (flags, code, phrase) in [
        ("--epsilon 0 --delta 0.1", 1, "epsilon is 0"),
        ("--epsilon NaN --delta 0.1", 1, "epsilon is NaN"),
        ("--epsilon 1e4 --delta 0.1", 1, "at most 66"),
        ("--epsilon 1 --delta 1", 1, "delta is 1"),
        ("--epsilon 1 --delta 0.1 --set kl --radius 0.1", 1, "--zeta"),
        ("--epsilon 1 --delta 0.1 --set kl --radius 0.1 --zeta 0.001", 1, "over the limit"),
        ("--samples 0", 1, "at least 1"),
        ("--samples 10 --strict", 2, "--epsilon"),
        ("--samples 10 --policy-out a.csv --model-out a.csv", 1, "two results"),
        ("--epsilon 1", 2, "--samples"),
    ] {
        desk.assert_refused(&format!("learn machine.csv --horizon 3 {flags}"), code, &[phrase]);
    }
}

#[test]
fn the_bounds_match_the_formulas_worked_out_to_fifty_digits() {
    for (flags, logarithms) in [
        (
            "--horizon 10 --states 20 --actions 4 --epsilon 0.1 --delta 0.05 --radius 0.1 --zeta 0.5",
            [8.566163282, 12.523756189, 35.80615307, 13.228244932],
        ),
        (
            "--horizon 50 --states 715 --actions 25 --epsilon 0.01 --delta 0.001 --radius 0.03 --zeta 0.1 \
             --order 2 --diameter 7",
            [13.618312497, 18.542019073, 667.334390628, 23.202834947],
        ),
    ] {
        let found = Desk::new().json(&format!("samples {flags}"), 0);
        let rows: f64 =
            flags.split(' ').skip(1).step_by(2).take(3).map(|size| size.parse::<f64>().unwrap()).product();
        for (theorem, expected) in logarithms.into_iter().enumerate() {
            let bound = &found["bounds"][theorem];
            assert_close(number(&bound["per_row"], "log10"), expected, 1e-8, bound);
            assert_close(number(&bound["total"], "log10"), expected + rows.log10(), 1e-8, bound);
        }
    }
}
