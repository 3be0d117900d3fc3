//! `rcmdp evaluate`.

use std::path::PathBuf;
use std::time::Instant;

use serde_json::json;

use super::chain::ChainOut;
use super::common::Common;
use super::given::Reading;
use super::problem::ProblemArgs;
use super::summary::{Summary, exit_code};
use super::{Outcome, output};
use crate::AnyPolicy;
use crate::request::PosteriorOptions;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A CSV file with step, state, action and probability, or a policy saved by solve --memory
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    #[command(flatten)]
    reading: Reading,
    /// Also give every signal's total, with no adversary and with one
    #[arg(long)]
    totals: bool,
    #[command(flatten)]
    posterior: PosteriorOptions,
    #[command(flatten)]
    chain: ChainOut,
    #[command(flatten)]
    problem: ProblemArgs,
}

pub(super) fn run(args: &Args, common: &Common) -> Outcome {
    common.check()?;
    let draws = args.posterior.draws(&args.problem.options)?;
    output::check_destinations([args.chain.path()?], args.problem.inputs().chain([args.policy.clone()]))?;
    let started = Instant::now();
    let problem = args.problem.load_for(&[])?;
    let (mut summary, mut warnings) = (Summary::default(), Vec::new());
    let policy = args.reading.policy(&args.policy, &problem.worlds(draws.is_some())?, &mut warnings)?;
    let (policy, load) = (policy.get(), started.elapsed());
    let evaluation = common.with_solver(|solver| solver.evaluate_any(&problem, policy));
    let mut evaluation = match policy {
        AnyPolicy::Markov(_) => evaluation?,
        AnyPolicy::Memory(_) => evaluation.map_err(|error| error.at(args.policy.display()))?,
    };
    evaluation.seconds.load = load.as_secs_f64();
    summary.warn(&warnings).solution(&evaluation, &problem);
    if args.totals {
        summary.totals(&common.with_solver(|solver| solver.totals(&problem, policy))?);
    }
    if let Some(draws) = draws {
        let posterior = common.with_solver(|solver| solver.posterior(&problem, policy, draws))?;
        summary.lines(posterior.lines()).warn(&posterior.warnings).fields(json!({"posterior": posterior}));
    }
    summary.problem(&problem);
    args.chain.save(&problem, policy, problem.objective(), common, &mut summary)?;
    summary.print(common)?;
    Ok(exit_code(evaluation.status))
}
