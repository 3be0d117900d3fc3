//! What a result from a log says of its own worth: margins, the fall-back, held-out intervals and bad fits.

use std::sync::Arc;

use ndarray::Array2;
use rayon::prelude::*;
use rcmdp::offline::{
    Anchors, FeaturePolicy, FeatureTable, Log, LogBuilder, OfflineProblem, OfflineProblemBuilder,
};
use rcmdp::problems::{RandomLinear, Trial, Truth};
use rcmdp::{Ball, Error, Progress, Random, Solver, Status, io};

use crate::offline_paper::{learn, linear_setups, warns};
use crate::support::{Desk, StopsAt, assert_close, number};

struct Move {
    step: usize,
    state: [f64; 4],
    pushes_right: bool,
    next: [f64; 4],
    falls: bool,
}

impl Move {
    fn cost(&self) -> f64 {
        f64::from(self.next[0].abs() > 0.1)
    }
}

/// Episodes of Barto, Sutton and Anderson's cart and pole, cut at 60 steps.
fn cart_pole(
    episodes: usize,
    seed: u64,
    pushes_right: impl Fn(usize, [f64; 4], &mut Random) -> bool,
) -> Vec<Move> {
    let mut random = Random::new(seed, 0);
    let mut moves = Vec::new();
    for _ in 0..episodes {
        let mut state = [(); 4].map(|()| 0.1 * random.uniform() - 0.05);
        for step in 0..60 {
            let pushes_right = pushes_right(step, state, &mut random);
            let [place, speed, angle, spin] = state;
            let push = (if pushes_right { 10.0 } else { -10.0 } + 0.05 * spin * spin * angle.sin()) / 1.1;
            let turn =
                (9.8 * angle.sin() - angle.cos() * push) / (2.0 / 3.0 - 0.05 * angle.cos().powi(2) / 1.1);
            let shove = push - 0.05 * turn * angle.cos() / 1.1;
            let next = [place + 0.02 * speed, speed + 0.02 * shove, angle + 0.02 * spin, spin + 0.02 * turn];
            let falls = next[2].abs() > 12f64.to_radians();
            moves.push(Move { step, state, pushes_right, next, falls });
            state = next;
            if falls {
                break;
            }
        }
    }
    moves
}

/// 1,500 episodes in which 40% of the actions follow a good rule, with 3 anchors on each coordinate.
fn cart_pole_problem(seed: u64) -> OfflineProblemBuilder {
    let moves = cart_pole(1500, seed, |_, [_, _, angle, spin], random| {
        if random.uniform() < 0.4 { angle + 0.3 * spin > 0.0 } else { random.uniform() < 0.5 }
    });
    let states = |of: fn(&Move) -> [f64; 4]| {
        Array2::from_shape_fn((moves.len(), 4), |(at, axis)| of(&moves[at])[axis])
    };
    let log = LogBuilder::new()
        .steps(moves.iter().map(|own| own.step))
        .observations(states(|own| own.state), states(|own| own.next))
        .actions(moves.iter().map(|own| usize::from(own.pushes_right)))
        .terminals(moves.iter().map(|own| own.falls))
        .signal("reward", moves.iter().map(|_| 1.0))
        .signal("cost", moves.iter().map(Move::cost))
        .build()
        .unwrap();
    let axes = log.bounds().unwrap().into_iter().map(|(low, high)| Anchors::evenly(low, high, 3).unwrap());
    OfflineProblem::builder(log, Anchors::interpolating(axes.collect(), [0, 1]).unwrap())
}

/// The mean reward and cost of 200 rollouts.
fn play(policy: &FeaturePolicy) -> [f64; 2] {
    let moves = cart_pole(200, 99, |step, state, random| {
        policy.act(step, &state, random.uniform()).unwrap() == 1.into()
    });
    [moves.len() as f64 / 200.0, moves.iter().map(Move::cost).sum::<f64>() / 200.0]
}

#[test]
fn on_cart_pole_the_margins_are_called_out_and_the_capped_policy_is_useful_and_safe() {
    let problem = cart_pole_problem(0);
    let free = learn(problem.clone());
    let [best, _] = play(free.solution.policy.function().unwrap());
    assert!(warns(&free, "the margins decide") && warns(&free, "pool(true)"), "{:?}", free.solution.warnings);
    assert!(free.solution.reward < 0.75 * best && free.estimated[0] > 0.9 * best, "{:?}", free.estimated);

    let capped = learn(problem.at_most("cost", 8.0).hold_out(0.0));
    let [reward, cost] = play(capped.solution.policy.function().unwrap());
    assert!(reward >= 0.8 * best && cost <= 8.0, "{reward} at a cost of {cost}");
    assert_eq!(capped.solution.status, Status::MetByEstimate);
    let cap = &capped.solution.constraints[0];
    assert!(!cap.met && capped.estimated[1] <= 8.0 && warns(&capped, "BY THE ESTIMATE ONLY"));
    assert_close(cap.value - capped.margins[1], capped.estimated[1], 1e-9, "the estimate and the margin");
}

#[test]
fn a_useless_policy_is_not_kept_because_the_estimate_flatters_it() {
    // On this log the search meets the cap with the margins, by a policy that is estimated at 46 and earns 12.
    let capped = learn(cart_pole_problem(39).at_most("cost", 8.0).hold_out(0.0));
    let [reward, cost] = play(capped.solution.policy.function().unwrap());
    assert!(reward >= 45.0 && cost <= 8.0, "{reward} at a cost of {cost}");
}

/// One step, 20 times for each action. Resting pays nothing, and racing costs more than walking.
fn errand() -> Log {
    let actions = ["rest", "walk", "race"];
    let each = |numbers: [f64; 3]| (0..60).map(move |at| numbers[at % 3]);
    let log =
        LogBuilder::new().steps([0; 60]).states([0; 60], [0; 60]).actions((0..60).map(|at| actions[at % 3]));
    log.signal("reward", each([0.0, 0.9, 1.0])).signal("cost", each([0.0, 0.1, 1.0])).build().unwrap()
}

#[test]
fn a_cap_that_only_the_estimate_meets_gives_a_marked_policy_on_every_back_end() {
    let log = Arc::new(errand());
    let problem =
        OfflineProblem::builder(log.clone(), FeatureTable::one_hot(&log).unwrap()).bonus(1.0).hold_out(0.0);
    for (setup, _) in linear_setups() {
        let solve = |cap: f64| {
            setup.solver().offline(&problem.clone().at_most("cost", cap).build().unwrap()).unwrap()
        };
        // Every action's margin is 0.22. Racing a twentieth of the time would earn 0.005 more, and use all the room.
        let marked = solve(0.15);
        assert_eq!(marked.solution.status, Status::MetByEstimate, "{setup:?}");
        assert_eq!(
            marked.solution.policy.table().unwrap().distribution(0, 0).unwrap(),
            [("walk".into(), 1.0)]
        );
        assert_close(marked.estimated[1], 0.1, 1e-3, setup);
        assert_eq!(solve(0.5).solution.status, Status::Solved);
        assert_eq!(solve(-0.1).solution.status, Status::Infeasible);
    }
    let desk = Desk::new();
    io::write_log(desk.path("log.csv"), &log).unwrap();
    let found = desk.json("offline log.csv --one-hot --bonus 1 --at-most cost=0.15", 3);
    assert_eq!(found["status"], "met-by-estimate");
    assert!(found["warnings"].to_string().contains("give --pool"), "{}", found["warnings"]);
    assert_close(number(&found["held_out"]["signals"][0], "value"), 0.9, 0.01, "the held-out reward");
}

/// `RCMDP_HELD_OUT_LOGS=100` with `--nocapture` gives the manual's table.
#[test]
fn held_out_intervals_cover_the_truth_and_true_features_are_not_blamed() {
    let many: Option<u64> = std::env::var("RCMDP_HELD_OUT_LOGS").ok().map(|count| count.parse().unwrap());
    let tv = Ball::default();
    let cases = [
        (1000, tv, false),
        (100, tv, false),
        (10_000, tv, false),
        (1000, tv, true),
        (1000, Ball::Kl, false),
        (1000, Ball::ChiSquared, false),
    ];
    for (episodes, ball, pools) in cases.into_iter().take(if many.is_some() { cases.len() } else { 1 }) {
        let run = |seed: u64| {
            let truth = RandomLinear::default().stationary(pools).seed(seed).build().unwrap();
            let problem =
                OfflineProblem::builder(truth.log(episodes, seed).unwrap(), truth.features().clone());
            let floor = truth.threshold(0.1).unwrap();
            let learned = learn(problem.ball(ball).radius(0.1).pool(pools).at_least("utility", floor));
            let span = truth.span(0.1).unwrap();
            let trial = Trial::new().ball(ball).radius(0.1);
            let found = Solver::new()
                .evaluate_on_truth(&Truth::Linear(truth), &learned.solution.policy, &trial)
                .unwrap();
            let [reward, utility] = &learned.held_out.as_ref().unwrap().signals[..] else {
                panic!("two signals")
            };
            [
                f64::from((reward.low..=reward.high).contains(&found.evaluation.reward)),
                f64::from((utility.low..=utility.high).contains(&found.utility)),
                (reward.high - reward.low) / span,
                f64::from(warns(&learned, "fit badly") || warns(&learned, "flatters")),
                f64::from(warns(&learned, "margins decide")),
            ]
        };
        let runs: Vec<[f64; 5]> = (0..many.unwrap_or(20)).into_par_iter().map(run).collect();
        let means = [0, 1, 2, 3, 4].map(|at| runs.iter().map(|run| run[at]).sum::<f64>() / runs.len() as f64);
        println!(
            "{episodes} episodes, {ball}, pooled {pools}: covered, covered, width in spans, blamed, swamped {means:.2?}"
        );
        let [reward, utility, width, blamed, _] = means;
        let widest = 12.0 / (episodes as f64).sqrt();
        assert!(
            many.is_some() || reward.min(utility) >= 0.85 && width < widest && blamed == 0.0,
            "{means:?}"
        );
    }
}

#[test]
fn held_out_episodes_expose_an_estimate_that_was_chosen_from_noise() {
    // Each of 100 actions pays 0 or 1 at even odds, and is tried 8 times. The luckiest looks as if it always paid.
    let flattery = |seed: u64| {
        let mut random = Random::new(seed, 0);
        let log =
            LogBuilder::new().steps([0; 800]).states([0; 800], [0; 800]).actions((0..800).map(|at| at % 100));
        let log = log.signal("reward", (0..800).map(|_| random.uniform().round())).build().unwrap();
        let features = FeatureTable::one_hot(&log).unwrap();
        let problem = OfflineProblem::builder(log, features);
        let learned = learn(problem.clone());
        assert_eq!(
            learned.estimates,
            learn(problem.hold_out(0.0)).estimates,
            "the answer uses every episode"
        );
        [learned.estimated[0] - 0.5, learned.held_out.unwrap().signals[0].value - 0.5]
    };
    let runs: Vec<[f64; 2]> = (0..40).map(flattery).collect();
    let [estimated, held_out] = [0, 1].map(|at| runs.iter().map(|run| run[at]).sum::<f64>() / 40.0);
    assert!(estimated > 0.35 && held_out.abs() < 0.2, "{estimated} {held_out}");
}

#[test]
fn features_that_hide_a_lasting_state_are_said_to_fit_badly() {
    // A mood seldom changes, and the reward is the mood with noise.
    let mut random = Random::new(0, 0);
    let mut moods = vec![0];
    (0..3000).for_each(|at| moods.push(if random.uniform() < 0.1 { 1 - moods[at] } else { moods[at] }));
    let log = LogBuilder::new().steps((0..3000).map(|at| at % 10)).actions([0; 3000]);
    let log = log.states(moods[..3000].to_vec(), moods[1..].to_vec());
    let log = log.signal("reward", moods[..3000].iter().map(|&mood: &usize| mood as f64 + random.uniform()));
    let log = Arc::new(log.build().unwrap());
    for pools in [false, true] {
        let [apart, together] = [1, 0].map(|group| {
            let features = FeatureTable::aggregated([(0, 0), (1, group)], [0]).unwrap();
            learn(OfflineProblem::builder(log.clone(), features).pool(pools))
        });
        assert!(
            !warns(&apart, "fit badly") && warns(&together, "fit badly"),
            "{:?}",
            [apart.held_out, together.held_out]
        );
    }
}

#[test]
fn a_stop_keeps_whatever_answer_there_is_and_drops_the_held_out_estimate() {
    let truth = RandomLinear::default().build().unwrap();
    let problem = OfflineProblem::builder(truth.log(500, 0).unwrap(), truth.features().clone());
    let problem = problem.at_least("utility", truth.threshold(0.0).unwrap()).build().unwrap();
    let stopped = |stage| Solver::new().progress(Arc::new(StopsAt::new(stage))).offline(&problem);
    for stage in ["matching features", "fitting", "measuring the residuals"] {
        assert!(matches!(stopped(stage), Err(Error::Interrupted)), "{stage}");
    }
    for stage in ["searching", "judging on held-out episodes"] {
        let learned = stopped(stage).unwrap();
        assert_eq!((learned.solution.status, &learned.held_out), (Status::Solved, &None), "{stage}");
        assert!(warns(&learned, "no held-out estimate") && warns(&learned, "stopped early"), "{stage}");
    }
}

/// Makes each pass after its request as slow as on a huge log.
struct StopsAndStalls(StopsAt);

impl Progress for StopsAndStalls {
    fn begin(&self, stage: &str, total: u64) {
        self.0.begin(stage, total);
    }

    fn advance(&self, _units: u64) {
        if self.should_stop() {
            std::thread::sleep(std::time::Duration::from_secs(1));
        }
    }

    fn should_stop(&self) -> bool {
        self.0.should_stop()
    }
}

#[test]
fn a_stop_that_leaves_no_time_for_the_estimate_keeps_the_policy_and_its_values() {
    let truth = RandomLinear::default().build().unwrap();
    let problem = OfflineProblem::builder(truth.log(500, 0).unwrap(), truth.features().clone());
    let problem = problem.at_least("utility", truth.threshold(0.0).unwrap()).build().unwrap();
    let watcher = StopsAndStalls(StopsAt::new("reporting"));
    let cut = Solver::new().progress(Arc::new(watcher)).offline(&problem).unwrap();
    let whole = Solver::new().offline(&problem).unwrap();
    assert_eq!(cut.solution.status, Status::Solved);
    assert!((cut.solution.reward - whole.solution.reward).abs() < 1e-12);
    assert!(
        cut.solution.policy.table().unwrap().choices().eq(whole.solution.policy.table().unwrap().choices())
    );
    assert!(warns(&cut, "are not known") && cut.uncertainty.sum.is_nan());
    assert_eq!((cut.estimated.len(), cut.estimates.len()), (2, whole.estimates.len()));
    assert!(
        cut.estimated.iter().chain(&cut.margins).chain(&cut.estimates[0].weights[1]).all(|own| own.is_nan())
    );
}
