//! `rcmdp evaluate`.

use std::path::PathBuf;
use std::time::Instant;

use super::Outcome;
use super::common::Common;
use super::problem::ProblemArgs;
use super::summary::Summary;
use crate::io;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A CSV file with step, state, action and probability, or a policy saved by solve --memory
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    #[command(flatten)]
    problem: ProblemArgs,
}

pub(super) fn run(args: &Args, common: &Common) -> Outcome {
    common.check()?;
    let started = Instant::now();
    let problem = args.problem.load()?;
    let (load, mut evaluation) = if io::holds_memory_policy(&args.policy) {
        let policy = io::read_memory_policy(&args.policy)?;
        let (load, found) =
            (started.elapsed(), common.with_solver(|solver| solver.evaluate_with_memory(&problem, &policy)));
        (load, found.map_err(|error| error.at(args.policy.display()))?)
    } else {
        let policy = io::read_policy(&args.policy, &problem)?;
        (started.elapsed(), common.with_solver(|solver| solver.evaluate(&problem, &policy))?)
    };
    evaluation.seconds.load = load.as_secs_f64();
    Summary::default().solution(&evaluation).problem(&problem).print(common)?;
    Ok(0)
}
