//! One backup on every back end, against answers from a conic solver and against the operators' laws.

use proptest::prelude::*;
use rcmdp::{Ball, Dual, ModelBuilder, ModelOptions, PayoffKind, Problem, Reach, Start, Transition};

use crate::support::{BALLS, Setup, assert_close, ball_of, number, numbers, read_json};

/// One step from state 0, where entering state `i` pays `values[i]`. `None` is an unlisted successor.
fn one_row(probabilities: &[Option<f64>], values: &[f64], ball: Ball, radius: f64) -> Problem {
    let options = ModelOptions::new().payoff("reward", PayoffKind::NextState);
    let mut model = ModelBuilder::new(["reward"]).options(options);
    for (state, (probability, &value)) in probabilities.iter().zip(values).enumerate() {
        // A row of another state gives an unlisted successor its payoff.
        let transition = match probability {
            Some(probability) => Transition::new(0, 0, state, *probability),
            None => Transition::new(1, state, state, 1.0),
        };
        model.add(transition, &[value]).unwrap();
    }
    Problem::builder(model.build().unwrap(), 1)
        .start(Start::state(0))
        .ball(ball)
        .radius(radius)
        .build()
        .unwrap()
}

pub fn worst(setup: Setup, probabilities: &[Option<f64>], values: &[f64], ball: Ball, radius: f64) -> f64 {
    setup.solver().solve(&one_row(probabilities, values, ball, radius)).unwrap().reward
}

pub fn tolerance(setup: Setup, values: &[f64]) -> f64 {
    let (low, high) =
        values.iter().fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)));
    setup.tolerance(high - low, high.max(-low))
}

#[test]
fn every_answer_from_the_conic_solver_is_matched() {
    let cases = read_json("tests/cases/operators.json");
    for setup in Setup::all() {
        let mut largest_share: f64 = 0.0;
        for case in cases.as_array().unwrap() {
            let listed: Vec<_> =
                numbers(&case["probabilities"]).into_iter().map(|p| (p > 0.0).then_some(p)).collect();
            let (values, label) = (numbers(&case["values"]), &case["label"]);
            for answer in case["answers"].as_array().unwrap() {
                let found = worst(setup, &listed, &values, ball_of(answer), number(answer, "radius"));
                let (expected, tolerance) = (number(answer, "worst"), tolerance(setup, &values));
                assert_close(found, expected, tolerance, (setup, label, answer));
                largest_share = largest_share.max((found - expected).abs() / tolerance);
            }
        }
        println!("{setup:?}: the largest error is {largest_share:.4} of the tolerance");
    }
}

#[test]
fn tv_can_use_a_successor_listed_at_probability_zero() {
    let (values, listed) = ([1.0, 2.0, -10.0], Ball::Tv(Reach::Listed));
    for setup in Setup::all() {
        let with =
            |last: Option<f64>, ball: Ball| worst(setup, &[Some(0.5), Some(0.5), last], &values, ball, 0.1);
        assert_close(with(Some(0.0), listed), 0.3, 1e-5, setup);
        assert_close(with(None, listed), 1.4, 1e-5, setup);
        for ball in [Ball::Kl, Ball::ChiSquared] {
            assert_close(with(Some(0.0), ball), with(None, ball), 1e-6, (setup, ball));
        }
    }
}

/// A row of one of the lengths that the kernels treat differently, with ties and rare outcomes.
pub fn rows() -> impl Strategy<Value = (Vec<Option<f64>>, Vec<f64>)> {
    let weight = prop_oneof![4 => 0.01..1.0, 1 => (-12.0..0.0).prop_map(|power: f64| 10f64.powf(power))];
    let value = prop_oneof![3 => -5.0..5.0, 1 => (-2..3).prop_map(f64::from)];
    let length = prop_oneof![3 => 1..10usize, 2 => 10..70usize, 1 => 200..400usize];
    length
        .prop_flat_map(move |length| prop::collection::vec((weight.clone(), value.clone()), length))
        .prop_map(|row| {
            let total: f64 = row.iter().map(|(weight, _)| weight).sum();
            row.into_iter().map(|(weight, value)| (Some(weight / total), value)).unzip()
        })
}

fn radii() -> impl Strategy<Value = f64> {
    (-7.0..1.0).prop_map(|power: f64| 10f64.powf(power))
}

proptest! {
    #![proptest_config(crate::support::seeded(24))]

    #[test]
    fn back_ends_agree_with_the_reference((row, values) in rows(), radius in radii()) {
        for ball in BALLS {
            let expected = worst(Setup::REFERENCE, &row, &values, ball, radius);
            for setup in Setup::all() {
                assert_close(worst(setup, &row, &values, ball, radius), expected, tolerance(setup, &values), (setup, ball));
            }
        }
    }

    #[test]
    fn a_larger_radius_never_helps((row, values) in rows(), radius in radii(), growth in 1.0..3.0) {
        for (setup, ball) in Setup::all().into_iter().flat_map(|setup| BALLS.map(|ball| (setup, ball))) {
            let [small, large] = [radius, growth * radius].map(|radius| worst(setup, &row, &values, ball, radius));
            prop_assert!(large <= small + tolerance(setup, &values), "{setup:?} {ball}: {small} then {large}");
        }
    }

    #[test]
    fn radius_zero_is_the_plain_expectation((row, values) in rows()) {
        let mean = row.iter().flatten().zip(&values).map(|(probability, value)| probability * value).sum();
        for (setup, ball) in Setup::all().into_iter().flat_map(|setup| BALLS.map(|ball| (setup, ball))) {
            assert_close(worst(setup, &row, &values, ball, 0.0), mean, tolerance(setup, &values), (setup, ball));
        }
    }

    #[test]
    fn adding_a_constant_shifts_the_value((row, values) in rows(), radius in radii(), shift in -1e6..1e6) {
        let shifted: Vec<f64> = values.iter().map(|value| value + shift).collect();
        for (setup, ball) in Setup::all().into_iter().flat_map(|setup| BALLS.map(|ball| (setup, ball))) {
            let (before, after) = (worst(setup, &row, &values, ball, radius), worst(setup, &row, &shifted, ball, radius));
            // Centring means that the offset costs no f32 digits.
            assert_close(after - shift, before, 2.0 * tolerance(setup, &values) + 1e-9, (setup, ball));
        }
    }
}

#[test]
fn a_huge_radius_reaches_outcomes_too_rare_for_single_precision_to_add() {
    let mut random = rcmdp::Random::new(0, 0);
    for _ in 0..150 {
        let mut power = |low: f64, high: f64| 10f64.powf(low + (high - low) * random.uniform());
        let weights = [-12.0, -12.0, -9.0, -1.0, -1.0, -1.0].map(|lowest| power(lowest, lowest / 2.0));
        let row = weights.map(|weight| Some(weight / weights.iter().sum::<f64>()));
        let (values, radius) = (weights.map(|_| power(-1.0, 0.0)), power(5.0, 13.0));
        for (ball, radius) in [(Ball::ChiSquared, radius), (Ball::Kl, radius.ln())] {
            let expected = worst(Setup::REFERENCE, &row, &values, ball, radius);
            for setup in Setup::all() {
                let found = worst(setup, &row, &values, ball, radius);
                assert_close(found, expected, tolerance(setup, &values), (setup, ball, radius, row, values));
            }
        }
    }
}

#[test]
fn a_rare_catastrophe_leaves_a_small_value_its_digits() {
    // The grid solver is accurate only to a share of the range.
    let setups: Vec<Setup> = Setup::all().into_iter().filter(|setup| setup.dual == Dual::Exact).collect();
    for (chance, length) in [(1e-4, 2), (1e-6, 4), (1e-8, 4), (1e-6, 300)] {
        let mut row = vec![Some((1.0 - chance) / (length - 1) as f64); length];
        let mut values: Vec<f64> = (0..length).map(|state| -chance * (state % 3) as f64).collect();
        row[0] = Some(chance);
        values[0] = -1.0;
        for ball in [Ball::ChiSquared, Ball::Kl] {
            for radius in [1e-10, 1e-6, 1e-3] {
                let expected = worst(Setup::REFERENCE, &row, &values, ball, radius);
                for &setup in &setups {
                    let found = worst(setup, &row, &values, ball, radius);
                    assert_close(found, expected, -2e-5 * expected, (setup, ball, radius, chance, length));
                }
            }
        }
    }
}

#[test]
fn a_row_of_two_thousand_successors_agrees_with_the_reference() {
    let weights: Vec<f64> = (1..=2000).map(|state| f64::from(state * 7919 % 101 + 1)).collect();
    let row: Vec<_> = weights.iter().map(|weight| Some(weight / weights.iter().sum::<f64>())).collect();
    let values: Vec<f64> = (0..2000).map(|state| f64::from(state * 104_729 % 997) / 100.0).collect();
    for (ball, radius) in BALLS.into_iter().flat_map(|ball| [1e-3, 0.3, 20.0].map(|radius| (ball, radius))) {
        let expected = worst(Setup::REFERENCE, &row, &values, ball, radius);
        for setup in Setup::all() {
            let found = worst(setup, &row, &values, ball, radius);
            assert_close(found, expected, tolerance(setup, &values), (setup, ball, radius));
        }
    }
}
