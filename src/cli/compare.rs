//! `rcmdp compare`.

use std::path::PathBuf;

use super::Outcome;
use super::common::Common;
use super::given::Reading;
use super::problem::ProblemArgs;
use super::summary::Summary;
use crate::Result;
use crate::request::PosteriorOptions;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A saved policy; repeat it. Differences are from the first
    #[arg(long, value_name = "FILE", required = true)]
    policy: Vec<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    posterior: PosteriorOptions,
    #[command(flatten)]
    problem: ProblemArgs,
}

pub(super) fn run(args: &Args, common: &Common) -> Outcome {
    common.check()?;
    let draws = args.posterior.draws(&args.problem.options)?;
    let problem = args.problem.load_for(&[])?;
    let (worlds, mut warnings) = (problem.worlds(draws.is_some())?, Vec::new());
    let read =
        |path: &PathBuf| Ok((path.display().to_string(), args.reading.policy(path, &worlds, &mut warnings)?));
    let policies = args.policy.iter().map(read).collect::<Result<Vec<_>>>()?;
    let named: Vec<_> = policies.iter().map(|(name, policy)| (name.as_str(), policy.get())).collect();
    let comparison = common.with_solver(|solver| solver.compare(&problem, &named, draws))?;
    Summary::default()
        .warn(&warnings)
        .warn(&comparison.warnings)
        .fields(&comparison)
        .print_as(common, &comparison)?;
    Ok(0)
}
