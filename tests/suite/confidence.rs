//! Radii from counts.

use rcmdp::{
    Ball, Model, ModelBuilder, ModelOptions, PayoffKind, Problem, Random, Reach, Solver, Transition,
};

use crate::support::{Desk, assert_close, number};

type Divergence = fn(f64, f64) -> f64;

const STATES: usize = 4;
const ROWS: usize = 2 * STATES;

fn model(mut builder: ModelBuilder, weights: &[Vec<f64>]) -> Model {
    for (row, next) in (0..ROWS).flat_map(|row| (0..STATES).map(move |next| (row, next))) {
        builder.add(Transition::new(row / 2, row % 2, next, weights[row][next]), &[next as f64]).unwrap();
    }
    builder.options(ModelOptions::new().payoff("reward", PayoffKind::NextState)).build().unwrap()
}

#[test]
fn the_radii_cover_the_truth_as_often_as_stated_and_then_the_value_is_a_lower_bound() {
    let (solver, mut covered, mut tightest) = (Solver::new(), 0, 0.0f64);
    for seed in 0..1000 {
        let mut random = Random::new(seed, 0);
        let mut law = |_| {
            let weights = [(); STATES].map(|()| random.uniform());
            weights.map(|weight| weight / weights.iter().sum::<f64>()).to_vec()
        };
        let laws: Vec<Vec<f64>> = (0..ROWS).map(&mut law).collect();
        let draws = |row: usize| 30 << row;
        let tally =
            |row: usize| random.multinomial(draws(row), &laws[row]).into_iter().map(|n| n as f64).collect();
        let counts: Vec<Vec<f64>> = (0..ROWS).map(tally).collect();
        let reach = [Reach::Anywhere, Reach::Listed][seed as usize % 2];
        let counted = Problem::builder(model(ModelBuilder::counts(["reward"]), &counts), 3);
        let counted = counted.ball(Ball::Tv(reach)).confidence(0.95).build().unwrap();
        let share_of_radius = |row: usize| {
            let gaps =
                laws[row].iter().zip(&counts[row]).map(|(p, count)| (p - count / draws(row) as f64).abs());
            gaps.sum::<f64>() / 2.0 / counted.radius_of(0, row / 2, row % 2).unwrap()
        };
        let widest = (0..ROWS).map(share_of_radius).fold(0.0, f64::max);
        tightest = tightest.max(widest);
        if widest <= 1.0 {
            covered += 1;
            let solution = solver.solve(&counted).unwrap();
            let truth = Problem::builder(model(ModelBuilder::new(["reward"]), &laws), 3).build().unwrap();
            assert!(
                solution.reward <= solver.evaluate(&truth, &solution.policy).unwrap().reward,
                "seed {seed}"
            );
        }
    }
    println!("{covered} of 1000 were covered; the largest distance was {tightest:.2} of its radius");
    assert!(covered >= 950 && tightest > 0.5, "{covered}, {tightest}");
}

#[test]
fn divergences_and_intervals_cover_the_truth_too() {
    let mut covered = [0; 3];
    let mut tightest = [0.0f64; 2];
    for seed in 0..300 {
        let mut random = Random::new(seed, 1);
        let mut law = |_| {
            let weights = [(); STATES].map(|()| 0.2 + random.uniform());
            weights.map(|weight| weight / weights.iter().sum::<f64>()).to_vec()
        };
        let laws: Vec<Vec<f64>> = (0..ROWS).map(&mut law).collect();
        let draws = |row: usize| 100 << row;
        let tally =
            |row: usize| random.multinomial(draws(row), &laws[row]).into_iter().map(|n| n as f64).collect();
        let counts: Vec<Vec<f64>> = (0..ROWS).map(tally).collect();
        let counted = Problem::builder(model(ModelBuilder::counts(["reward"]), &counts), 3).confidence(0.9);
        let divergences: [(Ball, Divergence); 2] =
            [(Ball::Kl, |p, q| q * (q / p).ln()), (Ball::ChiSquared, |p, q| (q - p).powi(2) / p)];
        for (index, (ball, divergence)) in divergences.into_iter().enumerate() {
            let problem = counted.clone().ball(ball).build().unwrap();
            let share_of_radius = |row: usize| {
                let parts = counts[row]
                    .iter()
                    .zip(&laws[row])
                    .map(|(count, &q)| divergence(count / draws(row) as f64, q));
                parts.sum::<f64>() / problem.radius_of(0, row / 2, row % 2).unwrap()
            };
            let widest = (0..ROWS).map(share_of_radius).fold(0.0, f64::max);
            tightest[index] = tightest[index].max(widest);
            covered[index] += u32::from(widest <= 1.0);
        }
        let solution = Solver::new().solve(&counted.ball(Ball::Interval).build().unwrap()).unwrap();
        let truth = Problem::builder(model(ModelBuilder::new(["reward"]), &laws), 3).build().unwrap();
        covered[2] +=
            u32::from(solution.reward <= Solver::new().evaluate(&truth, &solution.policy).unwrap().reward);
    }
    println!("{covered:?} of 300 were covered; the largest divergences were {tightest:.2?} of their radii");
    assert!(
        covered.iter().all(|&count| count >= 270) && tightest.iter().all(|&share| share > 0.5),
        "{covered:?}, {tightest:?}"
    );
}

#[test]
fn the_command_reports_the_radii_and_warns_when_they_are_large() {
    let desk = Desk::new();
    let counts = |scale: u32| {
        format!(
            "state,action,next_state,count,reward\na,go,a,{scale},1\na,go,b,0,0\nb,go,c,{},0\n",
            4 * scale
        )
    };
    desk.write("few.csv", counts(10));
    desk.write("many.csv", counts(10_000));
    let radius =
        |outcomes: f64, draws: f64| ((outcomes * 2f64.ln() + (2.0f64 / 0.05).ln()) / (2.0 * draws)).sqrt();
    let few = desk.json("solve few.csv --horizon 2 --confidence 0.95", 0);
    assert_close(number(&few["radii"], "largest"), radius(3.0, 10.0), 1e-12, "all three states");
    assert!(few["warnings"].to_string().contains("says little"));
    let many = desk.json("solve many.csv --horizon 2 --confidence 0.95 --reach listed", 0);
    assert_close(number(&many["radii"], "largest"), radius(2.0, 1e4), 1e-12, "the count of 0 is listed");
    assert_close(number(&many["radii"], "smallest"), radius(1.0, 4e4), 1e-12, "one successor");
    assert!(!many["warnings"].to_string().contains("says little"));

    desk.write("shares.csv", counts(1).replace("count", "probability").replace(",4,", ",1,"));
    desk.assert_refused("solve shares.csv --horizon 2 --confidence 0.95", 1, &["'count'"]);
    desk.assert_refused("solve few.csv --horizon 2 --confidence 95", 1, &["such as 0.95"]);
    desk.assert_refused("solve few.csv --horizon 2 --confidence 0.95 --set linf", 1, &["TV"]);
    assert!(
        desk.json("solve few.csv --horizon 2 --confidence 0.95 --set kl", 0)["warnings"]
            .to_string()
            .contains("count of 0")
    );
    desk.assert_refused("solve few.csv --horizon 2 --confidence 0.95 --radius 0.1", 2, &["--radius"]);
}
