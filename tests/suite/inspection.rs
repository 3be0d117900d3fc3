//! The adversary's model, and episodes played under it and under others.

use proptest::prelude::*;
use rcmdp::{ModelBuilder, Policy, Problem, Rollouts, Solver, Start, Transition, io};

use crate::command::{MACHINE, desk_with_machine};
use crate::random_problem::{self, SIGNALS};
use crate::support::{Desk, assert_close, number, seeded};

/// A drawn problem with a floor under one signal and a cap on another, a policy, and each signal's scale.
fn drawn(seed: u64) -> (Problem, Policy, [f64; 3]) {
    let mut drawn = random_problem::draw(seed);
    let problem = drawn.problem.to_builder().at_least("first", 0.0).at_most("second", 0.0).build().unwrap();
    let scales = drawn.ranges.map(|(low, high)| (high - low) * problem.horizon() as f64);
    (problem.clone(), random_problem::policy(&problem, &mut drawn.random), scales)
}

fn values(problem: &Problem, policy: &Policy) -> [f64; 3] {
    let judged = Solver::new().evaluate(problem, policy).unwrap();
    [judged.reward, judged.constraints[0].value, judged.constraints[1].value]
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn the_exported_model_attains_its_signal_s_worst_case_and_beats_no_other(seed: u64, attacked in 0..3usize) {
        let (problem, policy, scales) = drawn(seed);
        let adversary = Solver::new().adversary(&problem, &policy, SIGNALS[attacked]).unwrap();
        let (robust, exported) = (values(&problem, &policy), values(&adversary.problem, &policy));
        let tolerance = 1e-7 * scales[attacked];
        assert_close(exported[attacked], robust[attacked], tolerance, seed);
        assert_close(adversary.worst_case, robust[attacked], tolerance, seed);
        // A model outside the balls could harm another signal more than that signal's own adversary does.
        for (signal, sign) in [1.0, 1.0, -1.0].into_iter().enumerate() {
            prop_assert!(sign * (exported[signal] - robust[signal]) >= -1e-7 * scales[signal]);
        }
        let nominal = values(&problem.nominal_on((**problem.model()).clone()).unwrap(), &policy)[attacked];
        assert_close(adversary.nominal, nominal, tolerance, seed);
        let harm: f64 = adversary.states.iter().map(|state| state.harm).sum();
        assert_close(harm, (nominal - robust[attacked]).abs(), tolerance, seed);
        prop_assert!(adversary.states.is_sorted_by(|a, b| a.harm >= b.harm));
    }
}

#[test]
fn episodes_average_to_the_exact_values_on_any_number_of_threads() {
    const EPISODES: usize = 3000;
    for seed in 0..40 {
        let (problem, policy, scales) = drawn(seed);
        let world = Solver::new().adversary(&problem, &policy, "second").unwrap().problem;
        let play = |threads| {
            Solver::new().threads(threads).simulate(&world, &policy, Rollouts::new(EPISODES).seed(seed))
        };
        let episodes = play(1).unwrap();
        assert_eq!(episodes.totals, play(3).unwrap().totals);
        for ((spread, exact), scale) in episodes.spreads().iter().zip(values(&world, &policy)).zip(scales) {
            // The second term allows for outcomes too rare to have come up.
            let tolerance = 4.5 * spread.standard_error.unwrap() + 3.0 * scale / EPISODES as f64;
            assert_close(spread.mean, exact, tolerance, (seed, spread));
        }
    }
}

#[test]
fn a_policy_with_memory_has_an_adversary_and_episodes_that_match_its_exact_values() {
    let mut with_memory = 0;
    for seed in 0..60 {
        let (both, _, scales) = drawn(seed);
        if both.horizon() > 8 || both.model().states().len() > 10 {
            continue;
        }
        // Halfway between the richest policy's total and the safest's, a floor binds.
        let plain = random_problem::draw(seed).problem;
        let richest = Solver::new().evaluate(&both, &Solver::new().solve(&plain).unwrap().policy).unwrap();
        let floor = richest.constraints[0].value.midpoint(richest.constraints[0].attainable);
        let problem = plain.to_builder().at_least("first", floor).build().unwrap();
        let solved = Solver::new().gap(1e-3 * scales[0]).solve_with_memory(&problem).unwrap();
        with_memory += usize::from(solved.policy.memory_size() > 1);
        let nominal = both.nominal_on((**both.model()).clone()).unwrap();
        let [robust, spared] = [&both, &nominal].map(|problem| {
            let judged = Solver::new().evaluate_with_memory(problem, &solved.policy).unwrap();
            [judged.reward, judged.constraints[0].value, judged.constraints[1].value]
        });
        let episodes = Solver::new().simulate(&both, &solved.policy, Rollouts::new(3000)).unwrap().spreads();
        for (signal, name) in SIGNALS.into_iter().enumerate() {
            let (adversary, tolerance) =
                (Solver::new().adversary(&both, &solved.policy, name).unwrap(), 1e-7 * scales[signal]);
            assert_close(
                values(&adversary.problem, &adversary.policy)[signal],
                robust[signal],
                tolerance,
                seed,
            );
            assert_close(adversary.nominal, spared[signal], tolerance, seed);
            let harm: f64 = adversary.states.iter().map(|state| state.harm).sum();
            assert_close(harm, (spared[signal] - robust[signal]).abs(), tolerance, seed);
            let noise = 4.5 * episodes[signal].standard_error.unwrap() + 1e-3 * scales[signal];
            assert_close(episodes[signal].mean, spared[signal], noise, seed);
        }
    }
    assert!(with_memory >= 5, "only {with_memory} policies had a memory");
}

#[test]
fn the_harm_is_put_down_to_the_state_where_it_is_done() {
    let mut model = ModelBuilder::new(["reward"]);
    model.add(Transition::new("road", "go", "bridge", 1.0), &[0.0]).unwrap();
    model.add(Transition::new("bridge", "go", "home", 0.9), &[10.0]).unwrap();
    model.add(Transition::new("bridge", "go", "river", 0.1), &[0.0]).unwrap();
    let problem = Problem::builder(model.build().unwrap(), 2).start(Start::state("road"));
    let problem = problem.ball(rcmdp::Ball::Tv(rcmdp::Reach::Listed)).radius(0.25).build().unwrap();
    let adversary = Solver::new().adversary(&problem, &Policy::uniform(&problem), "reward").unwrap();
    assert_eq!(adversary.values, [[6.5, 0.0, 0.0, 6.5], [6.5, 0.0, 0.0, 0.0]]);
    let desk = Desk::new();
    io::write_exposures(desk.path("states.csv"), &adversary.states).unwrap();
    let fixture = std::fs::read_to_string(crate::support::in_repository("tests/fixtures/exposures-v1.csv"));
    assert_eq!(desk.read("states.csv"), fixture.unwrap());
}

#[test]
fn the_command_saves_a_worst_case_that_other_commands_read() {
    let desk = desk_with_machine();
    let problem = format!("{MACHINE} --at-most risk=0.5");
    let solved = desk.json(&format!("solve {problem} --policy-out p.csv"), 0);
    let risk = number(&solved["constraints"][0], "value");
    for file in ["worst.csv", "worst.npz"] {
        let found =
            desk.json(&format!("adversary {problem} --policy p.csv --signal risk --model-out {file}"), 0);
        assert_close(number(&found, "worst_case"), risk, 1e-9, file);
        assert!(number(&found, "nominal") < risk && found["exploited"][0]["state"].is_string());
        let judged = desk
            .json(&format!("evaluate {file} --horizon 20 --start new --at-most risk=1 --policy p.csv"), 0);
        assert_close(number(&judged["constraints"][0], "value"), risk, 1e-9, file);
    }
    let play = |under: &str| {
        desk.json(&format!("simulate {problem} --policy p.csv --under {under}"), 0)["signals"][1].clone()
    };
    let (nominal, worst) = (play("nominal"), play("worst-case --signal risk"));
    assert_close(number(&worst, "mean"), risk, 4.0 * number(&worst, "standard_error"), &worst);
    assert!(number(&nominal, "mean") < risk - 0.05);
    assert_eq!(play("worst.csv"), worst);
}

#[test]
fn a_log_of_episodes_marks_an_end_but_not_the_horizon() {
    let desk = Desk::new();
    desk.write("m.csv", "state,action,next_state,probability,reward,cost\n=a,go,b,1,1.5,0\nb,go,end,1,2,1\n");
    desk.write("p.csv", "state,action\nb,go\n");
    let ended = ",terminated\n0,0,'=a,go,1.5,0,b,0\n0,1,b,go,2,1,end,1\n";
    for (horizon, rest) in [(1, "\n0,0,'=a,go,1.5,0,b\n"), (5, ended)] {
        desk.json(
            &format!(
                "simulate m.csv --horizon {horizon} --start =a --policy p.csv --episodes 1 --log-out l.csv"
            ),
            0,
        );
        assert_eq!(desk.read("l.csv"), format!("episode,step,state,action,reward,cost,next_state{rest}"));
    }
}

#[test]
fn a_request_that_makes_no_sense_is_refused() {
    let desk = desk_with_machine();
    desk.json(&format!("solve {MACHINE} --policy-out p.csv"), 0);
    desk.write("other.csv", "state,action,next_state,probability,reward\nnew,idle,new,1,0\n");
    for (command, flags, code, phrase) in [
        ("adversary", "--signal risk", 1, "no floor or cap"),
        ("adversary", "--signal risk --at-most risk=1 --at-least risk=0", 1, "a floor and a cap"),
        ("adversary", "--signal rust", 1, "no column 'rust'"),
        ("adversary", "--model-out p.csv", 1, "is an input"),
        ("simulate", "--episodes 0", 1, "at least 1"),
        ("simulate", "--episodes 1e15", 1, "over the limit"),
        ("simulate", "--signal risk", 2, "--under worst-case"),
        ("simulate", "--under other.csv", 1, "no state"),
    ] {
        desk.assert_refused(&format!("{command} {MACHINE} --policy p.csv {flags}"), code, &[phrase]);
    }
}
