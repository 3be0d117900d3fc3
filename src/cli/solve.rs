//! `rcmdp solve`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::common::Common;
use super::problem::ProblemArgs;
use super::summary::{Summary, exit_code};
use super::{Failure, Outcome, output};
use crate::{Problem, Result, Solution, Solver, io};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("certified").multiple(true))]
pub(super) struct Args {
    /// Soften the constraints: maximise the reward less L times each shortfall
    #[arg(long, value_name = "L")]
    penalty: Option<f64>,
    /// Find a policy with a finite memory, and a tight bound on every policy; for one constraint
    #[arg(long, group = "certified", conflicts_with = "penalty")]
    memory: bool,
    /// Find that tight bound beside a Markov policy
    #[arg(long, group = "certified")]
    certify: bool,
    /// Refine until the bound is within this much reward of a policy with memory [default: 0.1% of the span]
    #[arg(long, value_name = "G", requires = "certified", value_parser = from_zero)]
    gap: Option<f64>,
    /// Stop refining the bound after this long
    #[arg(long, value_name = "SECONDS", requires = "certified", value_parser = from_zero)]
    time_limit: Option<f64>,
    /// Save both bounds on the best reward at every threshold as CSV; implies --certify
    #[arg(long, value_name = "FILE", group = "certified")]
    frontier_out: Option<PathBuf>,
    /// Save the policy as CSV, or as JSON under --memory
    #[arg(long, value_name = "FILE")]
    policy_out: Option<PathBuf>,
    #[command(flatten)]
    problem: ProblemArgs,
}

fn from_zero(text: &str) -> Result<f64, &'static str> {
    text.trim().parse().ok().filter(|number| *number >= 0.0).ok_or("expected a number from 0 up")
}

pub(super) fn run(args: &Args, common: &Common) -> Outcome {
    let [policy, frontier] = [&args.policy_out, &args.frontier_out]
        .map(|path| path.as_ref().and_then(|path| std::path::absolute(path).ok()));
    if policy.is_some() && policy == frontier {
        return Err(Failure::Usage("--policy-out and --frontier-out name the same file".to_owned()));
    }
    for path in args.policy_out.iter().chain(&args.frontier_out) {
        output::check_destination(path, args.problem.inputs())?;
    }
    let started = Instant::now();
    let problem = args.problem.load()?;
    let (load, mut summary) = (started.elapsed(), Summary::default());
    let status = if args.memory {
        let solution =
            common.with_solver(|solver| args.configure(solver, load).solve_with_memory(&problem))?;
        let size = solution.policy.memory_size();
        let status = args.deliver(&mut summary, &problem, solution, load, |path, policy| {
            io::write_memory_policy(path, policy)
        })?;
        summary
            .line("Memory", format_args!("up to {size} in a state"))
            .fields(serde_json::json!({"memory_size": size}));
        status
    } else {
        let solution = common.with_solver(|solver| args.configure(solver, load).solve(&problem))?;
        args.deliver(&mut summary, &problem, solution, load, |path, policy| io::write_policy(path, policy))?
    };
    summary.print(common)?;
    Ok(status)
}

impl Args {
    fn configure(&self, solver: Solver, load: Duration) -> Solver {
        let mut solver = solver
            .penalty(self.penalty.unwrap_or(f64::INFINITY))
            .certify(self.certify)
            .frontier(self.frontier_out.is_some());
        if let Some(gap) = self.gap {
            solver = solver.gap(gap);
        }
        if let Some(seconds) = self.time_limit {
            solver = solver.time_limit(
                Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX).saturating_sub(load),
            );
        }
        solver
    }

    /// Saves what was asked for, fills in the summary, and returns the exit code.
    fn deliver<P>(
        &self,
        summary: &mut Summary,
        problem: &Problem,
        mut solution: Solution<P>,
        load: Duration,
        save: impl Fn(&Path, &P) -> Result<()>,
    ) -> Result<u8> {
        solution.seconds.load = load.as_secs_f64();
        self.policy_out.iter().try_for_each(|path| save(path, &solution.policy))?;
        if let Some((path, certificate)) = self.frontier_out.as_ref().zip(solution.certificate.as_ref()) {
            io::write_frontier(path, &certificate.frontier)?;
        }
        summary.solution(&solution).problem(problem);
        summary.saved("Policy", &self.policy_out).saved("Frontier", &self.frontier_out);
        Ok(exit_code(solution.status))
    }
}
