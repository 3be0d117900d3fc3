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
    /// A CSV file with step, state, action and probability
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    #[command(flatten)]
    problem: ProblemArgs,
}

pub(super) fn run(args: &Args, common: &Common) -> Outcome {
    let started = Instant::now();
    let problem = args.problem.load()?;
    let policy = io::read_policy(&args.policy, &problem)?;
    let load = started.elapsed().as_secs_f64();
    let mut evaluation = common.with_solver(|solver| solver.evaluate(&problem, &policy))?;
    evaluation.seconds.load = load;
    Summary::default().solution(&evaluation).problem(&problem).print(common)?;
    Ok(0)
}
