//! Intervals, L∞, CVaR and contamination: one row against an LP's answers, and how intervals are read.

use proptest::prelude::*;
use rcmdp::{Ball, ModelBuilder, Problem, RowBatch, Solver, Start, Transition};

use crate::operators::{rows, tolerance, worst};
use crate::support::{BALLS, BOXES, Desk, Setup, assert_close, ball_of, number, numbers, read_json};

/// One step from state 0, whose successors pay their values. With no probabilities the model has only intervals.
fn within(setup: Setup, probabilities: Option<&[f64]>, values: &[f64], [lower, upper]: [&[f64]; 2]) -> f64 {
    let mut model = if probabilities.is_some() {
        ModelBuilder::new(["reward"])
    } else {
        ModelBuilder::intervals(["reward"])
    };
    for (state, &value) in values.iter().enumerate() {
        let line = Transition::new(0, 0, state, probabilities.map_or(0.0, |own| own[state]));
        model.add(line.interval(lower[state], upper[state]), &[value]).unwrap();
    }
    let problem = Problem::builder(model.build().unwrap(), 1).start(Start::state(0)).ball(Ball::Interval);
    setup.solver().solve(&problem.build().unwrap()).unwrap().reward
}

#[test]
fn every_answer_from_the_lp_is_matched() {
    let cases = read_json("tests/cases/boxes.json");
    for setup in Setup::all() {
        let mut largest_share: f64 = 0.0;
        for case in cases.as_array().unwrap() {
            let (probabilities, values) = (numbers(&case["probabilities"]), numbers(&case["values"]));
            let listed: Vec<_> = probabilities.iter().map(|&p| (p > 0.0).then_some(p)).collect();
            for answer in case["answers"].as_array().unwrap() {
                let found = match ball_of(answer) {
                    Ball::Interval => {
                        within(setup, None, &values, [&numbers(&answer["lower"]), &numbers(&answer["upper"])])
                    }
                    ball => worst(setup, &listed, &values, ball, number(answer, "radius")),
                };
                let (expected, tolerance) = (number(answer, "worst"), tolerance(setup, &values));
                assert_close(found, expected, tolerance, (setup, &case["label"], answer));
                largest_share = largest_share.max((found - expected).abs() / tolerance);
            }
        }
        println!("{setup:?}: the largest error is {largest_share:.4} of the tolerance");
    }
}

proptest! {
    #![proptest_config(crate::support::seeded(16))]

    #[test]
    fn intervals_equal_the_nominal_law_or_linf_where_they_spell_those_out((row, values) in rows(), power in -7.0..0.0) {
        let (probabilities, radius): (Vec<f64>, f64) = (row.iter().flatten().copied().collect(), 10f64.powf(power));
        let mean = probabilities.iter().zip(&values).map(|(probability, value)| probability * value).sum();
        let [lower, upper] = [-radius, radius].map(|by| probabilities.iter().map(|p| (p + by).clamp(0.0, 1.0)).collect::<Vec<_>>());
        let expected = worst(Setup::REFERENCE, &row, &values, Ball::Linf, radius);
        for setup in Setup::all() {
            let found = |bounds| within(setup, Some(&probabilities), &values, bounds);
            assert_close(found([&probabilities; 2]), mean, tolerance(setup, &values), setup);
            assert_close(found([&lower, &upper]), expected, tolerance(setup, &values), setup);
        }
    }

    #[test]
    fn a_batch_of_rows_has_the_engines_values_and_laws_that_attain_them((row, values) in rows(), radius in 0.0..0.9) {
        // Backwards, since entries may come in any order.
        let law: Vec<f64> = row.iter().rev().flatten().copied().collect();
        let batch = RowBatch::sparse(values.len(), vec![0, law.len()], (0..law.len() as u32).rev().collect(), Some(law));
        for ball in BALLS.into_iter().chain(BOXES) {
            let expected = worst(Setup::REFERENCE, &row, &values, ball, radius);
            for setup in Setup::all() {
                let mut prepared = setup.solver().prepare(batch.clone().ball(ball).radius(radius)).unwrap();
                for scale in [1.0, 1e-40, 1e60] {
                    let scaled: Vec<f64> = values.iter().map(|value| scale * value).collect();
                    assert_close(prepared.worst_case(&scaled).unwrap()[0] / scale, expected, tolerance(setup, &values), (setup, ball));
                }
                let laws = prepared.worst_laws(&values).unwrap();
                let mean = laws.next.iter().zip(&laws.probability).map(|(&next, p)| p * values[next as usize]).sum();
                assert_close(mean, expected, tolerance(Setup::REFERENCE, &values), (setup, ball));
                assert_close(laws.probability.iter().sum(), 1.0, 1e-12, (setup, ball));
            }
        }
    }
}

const HEADER: &str = "state,action,next_state,lower,upper,reward";

#[test]
fn a_file_with_only_intervals_says_which_law_is_nominal() {
    let desk = Desk::new();
    desk.write("m.csv", format!("{HEADER}\na,go,good,0.5,0.9,1\na,go,bad,0,0.4,0\n"));
    let robust = desk.json("solve m.csv --set interval --policy-out p.csv", 0);
    assert_close(number(&robust, "reward"), 0.6, 1e-12, "the bad outcome takes its most");
    assert_eq!(robust["payoffs"].as_object().unwrap().len(), 1);
    let plain = desk.json("solve m.csv", 0);
    assert_close(number(&plain, "reward"), 0.75, 1e-12, "five eighths of the way up");
    let warnings = plain["warnings"].to_string();
    assert!(warnings.contains("same share of the way") && warnings.contains("--set interval"), "{warnings}");
    let played = desk.json("simulate m.csv --set interval --policy p.csv --under worst-case", 0);
    assert_eq!(played["signals"].as_array().unwrap().len(), 1);
    assert_close(number(&played["signals"][0], "mean"), 0.6, 0.02, &played);
    let swept = desk.json(
        "sweep m.csv --horizon 1 --reach listed --vary set=interval,linf,contamination --vary radius=0.1,0.2",
        0,
    );
    let rewards = swept["results"].as_array().unwrap().iter().map(|point| number(point, "reward"));
    assert_eq!(rewards.len(), 5);
    rewards
        .zip([0.6, 0.65, 0.55, 0.675, 0.6])
        .for_each(|(found, expected)| assert_close(found, expected, 1e-12, &swept));
    let learned = desk.json("learn m.csv --set interval --horizon 1 --samples 1e6", 0);
    assert_close(number(&learned, "reward"), 0.6, 2e-3, "the intervals keep their reach");
}

#[test]
fn bounds_that_admit_no_law_name_their_row_and_sums() {
    let desk = Desk::new();
    for (lines, phrases) in [
        ("a,go,b,0.1,0.4,1\na,go,c,0.2,0.5,0", &["line 2", "state 'a', action 'go'", "0.3", "0.9"][..]),
        ("a,go,b,0.6,0.9,1\na,go,c,0.5,0.9,0", &["state 'a', action 'go'", "1.1", "1.8"]),
        ("a,go,b,0.7,0.6,1\na,go,c,0,1,0", &["lower is 0.7 and upper is 0.6"]),
        ("a,go,b,0.5,,1\na,go,c,0,1,0", &["column 'upper'", "line 2"]),
    ] {
        desk.write("m.csv", format!("{HEADER}\n{lines}\n"));
        desk.assert_refused("solve m.csv --set interval", 1, phrases);
    }
    desk.write("m.csv", format!("{HEADER},probability\na,go,b,0.1,0.4,1,0.5\na,go,c,0.2,0.9,0,0.5\n"));
    desk.json("solve m.csv --at-most upper=1", 0);
    desk.assert_refused("solve m.csv --set interval", 1, &["state 'a', action 'go'", "0.5 is outside"]);
    desk.assert_refused("solve m.csv --set interval --at-most upper=1", 1, &["neither is a signal"]);
    desk.assert_refused(
        "solve m.csv --set interval --radius 0.1",
        2,
        &["--radius does not go with --set interval"],
    );
    desk.assert_refused("solve m.csv --set cvar --radius 1", 1, &["below 1"]);
    desk.write("m.csv", "state,action,next_state,probability,reward\na,go,b,1,1\n");
    desk.assert_refused("solve m.csv --set interval", 1, &["'lower' and 'upper'"]);
    // Thirds as people print them, and a line that is repeated.
    desk.write(
        "m.csv",
        format!("{HEADER}\na,go,b,0.333,0.333,3\na,go,b,0.333,0.333,3\na,go,c,0.333,0.333,0\n"),
    );
    assert_close(number(&desk.json("solve m.csv --set interval", 0), "reward"), 2.0, 1e-12, "rounded");
}

#[test]
fn a_lower_bound_of_0_lets_the_adversary_cut_a_move_and_any_other_does_not() {
    for (least, most, cost) in [(0.0, 1.0, f64::INFINITY), (1e-3, 1.0, 1e3), (0.0, 0.999, 1e3)] {
        let mut model = ModelBuilder::intervals(["cost"]);
        model.add(Transition::new("try", "go", "try", 0.0).interval(0.7, most), &[1.0]).unwrap();
        model.add(Transition::new("try", "go", "done", 0.0).interval(least, 0.3), &[1.0]).unwrap();
        // An upper bound of 0 is no move at all.
        model.add(Transition::new("try", "go", "stuck", 0.0).interval(0.0, 0.0), &[1.0]).unwrap();
        model.add(Transition::new("stuck", "go", "stuck", 0.0).interval(1.0, 1.0), &[1.0]).unwrap();
        let problem = Problem::without_horizon(model.build().unwrap()).start(Start::state("try"));
        let found =
            Solver::new().solve(&problem.ball(Ball::Interval).minimize("cost").build().unwrap()).unwrap();
        assert!(found.reward == cost || (found.reward - cost).abs() < 1e-8, "{found:?}");
    }
}
