//! `rcmdp learn`.

use std::path::PathBuf;
use std::time::Instant;

use serde_json::json;

use super::common::Common;
use super::problem::{ProblemArgs, count};
use super::summary::{Summary, describe, exit_code};
use super::{Outcome, output};
use crate::brief::brief;
use crate::{Learner, io};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Draws for each step, state and action
    #[arg(long, value_name = "N", value_parser = count::<u64>, required_unless_present = "delta", conflicts_with = "confidence")]
    samples: Option<u64>,
    /// The sub-optimality and violation to allow, in the signals' units
    #[arg(long, value_name = "E")]
    epsilon: Option<f64>,
    /// Draw as often as the theorems ask for E to hold with probability 1 - 3D
    #[arg(long, value_name = "D", requires = "epsilon", conflicts_with_all = ["samples", "confidence"])]
    delta: Option<f64>,
    /// The problem's own constant in the theorem for KL
    #[arg(long, value_name = "Z", requires = "delta")]
    zeta: Option<f64>,
    /// Tighten each threshold by E, so that the true one is met
    #[arg(long, requires = "epsilon")]
    strict: bool,
    /// Put the draws of all steps into one table
    #[arg(long)]
    pool: bool,
    /// Which draws
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Save the policy as CSV
    #[arg(long, value_name = "FILE")]
    policy_out: Option<PathBuf>,
    /// Save the empirical model as counts, before solving it
    #[arg(long, value_name = "FILE")]
    model_out: Option<PathBuf>,
    #[command(flatten)]
    problem: ProblemArgs,
}

impl Args {
    fn learner(&self) -> Learner {
        let mut learner = Learner::new().strict(self.strict).pool(self.pool).seed(self.seed);
        learner = self.samples.map_or(learner, |samples| learner.samples(samples));
        learner = self.epsilon.map_or(learner, |epsilon| learner.epsilon(epsilon));
        learner = self.delta.map_or(learner, |delta| learner.delta(delta));
        self.zeta.map_or(learner, |zeta| learner.zeta(zeta))
    }
}

pub(super) fn run(args: &Args, common: &Common) -> Outcome {
    output::check_destinations([&args.policy_out, &args.model_out], args.problem.inputs())?;
    let started = Instant::now();
    let truth = args.problem.load()?;
    let sampled = common.with_solver(|solver| args.learner().sample_table(&truth, &solver))?;
    args.model_out.iter().try_for_each(|path| io::write_model(path, sampled.problem.model()))?;
    let load = started.elapsed().as_secs_f64();
    let mut solution = common.with_solver(|solver| sampled.solve(&solver))?;
    solution.seconds.load = load;
    args.policy_out.iter().try_for_each(|path| io::write_policy(path, &solution.policy))?;
    let judged = common.quiet_solver().evaluate(&truth, &solution.policy)?;

    let mut summary = Summary::default();
    summary
        .solution(&solution)
        .line("True reward", format_args!("{} in the worst case", brief(judged.reward)));
    judged
        .constraints
        .iter()
        .for_each(|constraint| _ = summary.line("True constraint", describe(constraint)));
    summary.line(
        "Samples",
        format_args!("{} for each step, state and action; {} in all", sampled.per_row, brief(sampled.total)),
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
