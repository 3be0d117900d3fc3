//! Learns how to run a reservoir from a simulator written in code.
//!
//!     cargo run --release --example simulator

use rcmdp::{
    Draw, Label, Learner, PayoffKind, ProblemBuilder, Query, Random, SignalSpec, Simulator, SimulatorError,
    Solver, Start,
};

const FULL: i64 = 12;

/// A high level makes each release worth more, but a storm may then cause a flood.
struct Reservoir;

impl Simulator for Reservoir {
    fn states(&self) -> Vec<Label> {
        (0..=FULL).map(Label::from).collect()
    }

    fn actions(&self, _step: usize, level: &Label) -> Vec<Label> {
        (0..=level.as_integer().unwrap_or(0).min(4)).map(Label::from).collect()
    }

    fn signals(&self) -> Vec<SignalSpec> {
        vec![SignalSpec::new("reward", PayoffKind::Row), SignalSpec::new("floods", PayoffKind::NextState)]
    }

    fn draw(&self, query: &Query, random: &mut Random) -> Result<Draw, SimulatorError> {
        let level = query.state.as_integer().ok_or("a level is a whole number")?;
        let release = query.action.as_integer().ok_or("a release is a whole number")?;
        let rain = (-2.0 * (1.0 - random.uniform()).ln()) as i64;
        let next = (level - release + rain).min(FULL);
        let power = (release as f64).sqrt() * level as f64 / FULL as f64 * (0.5 + random.uniform());
        Ok(Draw::new(next, [power, f64::from(next == FULL)]))
    }

    fn is_stationary(&self) -> bool {
        true
    }
}

fn main() -> rcmdp::Result<()> {
    let solver = Solver::new();
    let question =
        |problem: ProblemBuilder| problem.start(Start::state(6)).radius(0.02).at_most("floods", 1.0);
    let sampled = Learner::new().samples(2000).pool(true).sample(&Reservoir, 20, question, &solver)?;
    let solution = sampled.solve(&solver)?;
    println!("{} after {} draws", solution.status, sampled.total);
    println!("in the worst case: power {:.3}, floods {:.3}", solution.reward, solution.constraints[0].value);
    for level in (2..=FULL).step_by(2) {
        let choices = solution.policy.distribution(10, level).unwrap_or_default();
        let choices: Vec<_> =
            choices.iter().map(|(release, share)| format!("{release} ({share:.2})")).collect();
        println!("at step 10 and level {level}, release {}", choices.join(" or "));
    }
    Ok(())
}
