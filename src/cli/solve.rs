//! `rcmdp solve`.

use std::path::PathBuf;
use std::time::Instant;

use super::common::Common;
use super::problem::ProblemArgs;
use super::summary::{Summary, exit_code};
use super::{Outcome, output};
use crate::io;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Soften the constraints: maximise the reward less L times each shortfall
    #[arg(long, value_name = "L")]
    penalty: Option<f64>,
    /// Save the policy as CSV
    #[arg(long, value_name = "FILE")]
    policy_out: Option<PathBuf>,
    #[command(flatten)]
    problem: ProblemArgs,
}

pub(super) fn run(args: &Args, common: &Common) -> Outcome {
    args.policy_out.iter().try_for_each(|path| output::check_destination(path, args.problem.inputs()))?;
    let started = Instant::now();
    let problem = args.problem.load()?;
    let load = started.elapsed().as_secs_f64();
    let mut solution =
        common.with_solver(|solver| solver.penalty(args.penalty.unwrap_or(f64::INFINITY)).solve(&problem))?;
    solution.seconds.load = load;
    let mut summary = Summary::default();
    summary.solution(&solution).problem(&problem);
    if let Some(path) = &args.policy_out {
        io::write_policy(path, &solution.policy)?;
        summary.line("Policy", format_args!("saved in {}", path.display()));
    }
    summary.print(common)?;
    Ok(exit_code(solution.status))
}
