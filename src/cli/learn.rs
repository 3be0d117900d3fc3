//! `rcmdp learn`.

use std::path::PathBuf;
use std::time::Instant;

use serde_json::json;

use super::common::Common;
use super::problem::ProblemArgs;
use super::summary::{Summary, describe, exit_code};
use super::{Outcome, output};
use crate::brief::brief;
use crate::request::{LearnOptions, SearchOptions, TimeLimit};
use crate::{Learner, io};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    learning: LearnOptions,
    #[command(flatten)]
    time_limit: TimeLimit,
    /// Save the policy as CSV
    #[arg(long, value_name = "FILE")]
    policy_out: Option<PathBuf>,
    /// Save the empirical model as counts, before solving it
    #[arg(long, value_name = "FILE")]
    model_out: Option<PathBuf>,
    #[command(flatten)]
    problem: ProblemArgs,
}

pub(super) fn run(args: &Args, common: &Common) -> Outcome {
    let search = SearchOptions { time_limit: args.time_limit, ..SearchOptions::default() };
    common.check()?;
    search.check()?;
    args.learning.check_beside(&args.problem.options, args.problem.horizon().is_some())?;
    output::check_destinations([&args.policy_out, &args.model_out], args.problem.inputs())?;
    let started = Instant::now();
    let truth = args.problem.load()?;
    let sampled = common.with_solver(|solver| Learner(args.learning).sample_table(&truth, &solver))?;
    args.model_out.iter().try_for_each(|path| io::write_model(path, sampled.problem.model()))?;
    let load = started.elapsed();
    let mut solution = common.with_solver(|solver| sampled.solve(&solver.searching(&search, load)))?;
    solution.seconds.load = load.as_secs_f64();
    args.policy_out.iter().try_for_each(|path| io::write_policy(path, &solution.policy))?;
    let judged = common.quiet_solver().evaluate(&truth, &solution.policy)?;

    let step = if truth.is_endless() { "" } else { "step, " };
    let mut summary = Summary::default();
    summary
        .solution(&solution, &truth)
        .line("True reward", format_args!("{} in the worst case", brief(judged.reward)));
    judged
        .constraints
        .iter()
        .for_each(|constraint| _ = summary.line("True constraint", describe(constraint)));
    summary.line(
        "Samples",
        format_args!("{} for each {step}state and action; {} in all", sampled.per_row, brief(sampled.total)),
    );
    if let Some(penalty) = sampled.penalty.filter(|_| !truth.constraints().is_empty()) {
        let moved = if sampled.margin > 0.0 { "tightened" } else { "loosened" };
        let (margin, penalty) = (brief(sampled.margin.abs()), brief(penalty));
        summary.line("Oracle", format_args!("thresholds {moved} by {margin}, penalty {penalty}"));
    }
    summary.problem(&truth).saved("Policy", &args.policy_out).saved("Counts", &args.model_out);
    summary
        .fields(json!({
            "true": {"reward": judged.reward, "constraints": judged.constraints},
            "samples": {"per_row": sampled.per_row, "total": sampled.total},
            "margin": sampled.margin,
            "penalty": sampled.penalty,
        }))
        .print(common)?;
    Ok(exit_code(solution.status))
}
