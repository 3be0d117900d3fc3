//! `rcmdp solve`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::chain::ChainOut;
use super::common::Common;
use super::problem::ProblemArgs;
use super::summary::{Summary, exit_code};
use super::{Outcome, output};
use crate::request::SearchOptions;
use crate::{AnyPolicy, Problem, Result, Solution, io};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    search: SearchOptions,
    /// Save both bounds on the best reward at every threshold as CSV; implies --certify
    #[arg(long, value_name = "FILE")]
    frontier_out: Option<PathBuf>,
    /// Save the policy as CSV, or as JSON under --memory
    #[arg(long, value_name = "FILE")]
    policy_out: Option<PathBuf>,
    #[command(flatten)]
    chain: ChainOut,
    #[command(flatten)]
    problem: ProblemArgs,
}

pub(super) fn run(args: &Args, common: &Common) -> Outcome {
    let search = SearchOptions { frontier: args.frontier_out.is_some(), ..args.search };
    common.check()?;
    search.check()?;
    output::check_destinations(
        [&args.policy_out, &args.frontier_out, args.chain.path()?],
        args.problem.inputs(),
    )?;
    let started = Instant::now();
    let problem = args.problem.load()?;
    let load = started.elapsed();
    let mut summary = Summary::default();
    let status = if args.search.memory {
        let solution =
            common.with_solver(|solver| solver.searching(&search, load).solve_with_memory(&problem))?;
        let size = solution.policy.memory_size();
        let status = args.deliver(&mut summary, &problem, solution, load, common, |path, policy| {
            io::write_memory_policy(path, policy)
        })?;
        summary
            .line("Memory", format_args!("up to {size} in a state"))
            .fields(serde_json::json!({"memory_size": size}));
        status
    } else {
        let solution = common.with_solver(|solver| solver.searching(&search, load).solve(&problem))?;
        args.deliver(&mut summary, &problem, solution, load, common, |path, policy| {
            io::write_policy(path, policy)
        })?
    };
    summary.print(common)?;
    Ok(status)
}

impl Args {
    /// Saves what was asked for, fills in the summary, and returns the exit code.
    fn deliver<P>(
        &self,
        summary: &mut Summary,
        problem: &Problem,
        mut solution: Solution<P>,
        load: Duration,
        common: &Common,
        save: impl Fn(&Path, &P) -> Result<()>,
    ) -> Result<u8>
    where
        for<'a> &'a P: Into<AnyPolicy<'a>>,
    {
        solution.seconds.load = load.as_secs_f64();
        self.policy_out.iter().try_for_each(|path| save(path, &solution.policy))?;
        if let Some((path, certificate)) = self.frontier_out.as_ref().zip(solution.certificate.as_ref()) {
            io::write_frontier_of(path, &certificate.frontier, problem.minimizes())?;
        }
        summary.certifiable_solution(&solution, problem).problem(problem);
        summary.saved("Policy", &self.policy_out).saved("Frontier", &self.frontier_out);
        self.chain.save(problem, (&solution.policy).into(), problem.objective(), common, summary)?;
        Ok(exit_code(solution.status))
    }
}
