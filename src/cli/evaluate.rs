//! `rcmdp evaluate`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::chain::ChainOut;
use super::common::Common;
use super::problem::ProblemArgs;
use super::summary::{Summary, exit_code};
use super::{Outcome, output};
use crate::{AnyPolicy, Problem, Result, io};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A CSV file with step, state, action and probability, or a policy saved by solve --memory
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    #[command(flatten)]
    chain: ChainOut,
    #[command(flatten)]
    problem: ProblemArgs,
}

pub(super) fn run(args: &Args, common: &Common) -> Outcome {
    common.check()?;
    output::check_destinations([args.chain.path()?], args.problem.inputs().chain([args.policy.clone()]))?;
    let started = Instant::now();
    let problem = args.problem.load()?;
    let mut summary = Summary::default();
    let status = with_policy(&args.policy, &problem, |policy| {
        let load = started.elapsed();
        let mut evaluation = common.with_solver(|solver| match policy {
            AnyPolicy::Markov(policy) => solver.evaluate(&problem, policy),
            AnyPolicy::Memory(policy) => {
                solver.evaluate_with_memory(&problem, policy).map_err(|error| error.at(args.policy.display()))
            }
        })?;
        evaluation.seconds.load = load.as_secs_f64();
        summary.solution(&evaluation, &problem).problem(&problem);
        args.chain.save(&problem, policy, problem.objective(), common, &mut summary)?;
        Ok(evaluation.status)
    })?;
    summary.print(common)?;
    Ok(exit_code(status))
}

/// Reads a policy, of whichever kind it is, for a job.
pub(super) fn with_policy<T>(
    path: &Path,
    problem: &Problem,
    job: impl FnOnce(AnyPolicy) -> Result<T>,
) -> Result<T> {
    if io::holds_memory_policy(path) {
        job((&io::read_memory_policy(path)?).into())
    } else {
        job((&io::read_policy(path, problem)?).into())
    }
}
