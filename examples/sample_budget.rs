//! Measures what a number of samples buys under each ball, over many seeds, and prints it as CSV.
//!
//!     cargo run --release --example sample_budget > budget.csv

use rayon::prelude::*;
use rcmdp::problems::Garnet;
use rcmdp::{Ball, Learner, Problem, SampleBound, Solver, Start};

const STATES: usize = 20;
const ACTIONS: usize = 4;
const HORIZON: usize = 10;
const RADIUS: f64 = 0.1;
const SEEDS: u64 = 20;

fn main() -> rcmdp::Result<()> {
    let (solver, model) = (Solver::new(), Garnet::new(STATES, ACTIONS, 5).build()?);
    let base = Problem::builder(model, HORIZON).start(Start::state(0)).radius(RADIUS);
    let bound = SampleBound::new(HORIZON, STATES, ACTIONS, 0.1, 0.05).zeta(1.0).diameter(STATES as f64 - 1.0);
    println!("set,samples,seed,suboptimality,violation,estimate_error,log10_theorem");
    let balls = [
        ("tv", Ball::default()),
        ("chi2", Ball::ChiSquared),
        ("kl", Ball::Kl),
        ("wasserstein", Ball::Wasserstein(1.0)),
    ];
    for (name, ball) in balls {
        let with_floor = |floor: f64| base.clone().ball(ball).at_least("utility", floor).build();
        let greedy = solver.solve(&with_floor(0.0)?)?.constraints.remove(0);
        let floor = (greedy.value + greedy.attainable) / 2.0;
        let (truth, theorem) = (with_floor(floor)?, bound.per_row(ball, RADIUS)?.log10);
        let best = solver.solve(&truth)?;
        let measure = |(samples, seed): (u64, u64)| {
            let sampled = Learner::new().samples(samples).seed(seed).sample_table(&truth, &solver)?;
            let judged = solver.evaluate(&truth, &sampled.solve(&solver)?.policy)?;
            let error = (solver.evaluate(&sampled.problem, &best.policy)?.reward - best.reward).abs();
            let (loss, violation) = (best.reward - judged.reward, floor - judged.constraints[0].value);
            Ok(format!("{name},{samples},{seed},{},{},{error},{theorem}", loss.max(0.0), violation.max(0.0)))
        };
        let runs = (1..=6).flat_map(|power| (0..SEEDS).map(move |seed| (10u64.pow(power), seed)));
        let lines: Vec<String> =
            Vec::from_iter(runs).into_par_iter().map(measure).collect::<rcmdp::Result<_>>()?;
        println!("{}", lines.join("\n"));
    }
    Ok(())
}
