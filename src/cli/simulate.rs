//! `rcmdp simulate`.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::adversary::Target;
use super::common::Common;
use super::summary::Summary;
use super::{Outcome, output};
use crate::brief::brief;
use crate::io;
use crate::request::{check_simulated_signal, count};
use crate::{Adversary, AnyPolicy, Problem, Rollouts, Spread};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The dynamics: nominal, worst-case, or another model's file
    #[arg(long, value_name = "nominal|worst-case|FILE", default_value = "nominal")]
    under: PathBuf,
    /// How many episodes to play
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = count::<usize>)]
    episodes: usize,
    /// With no horizon: the most steps in an episode [default: while the discount leaves any weight; 1000 with --average]
    #[arg(long, value_name = "N", value_parser = count::<usize>)]
    max_steps: Option<usize>,
    /// Which draws
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Save every move as a log: CSV, or .parquet or .npz
    #[arg(long, value_name = "FILE")]
    log_out: Option<PathBuf>,
    #[command(flatten)]
    target: Target,
}

pub(super) fn run(args: &Args, common: &Common) -> Outcome {
    let Args { under, target, .. } = args;
    check_simulated_signal(target.signal.is_some(), under == Path::new("worst-case"))?;
    output::check_destinations([&args.log_out], target.inputs().chain(io::model_files(under, None)))?;
    let problem = target.problem.load()?;
    let rollouts = Rollouts::new(args.episodes).seed(args.seed).record(args.log_out.is_some());
    let rollouts = args.max_steps.into_iter().fold(rollouts, Rollouts::max_steps);
    let play = |world: &Problem, policy: AnyPolicy| {
        common.with_solver(|solver| solver.simulate(world, policy, rollouts))
    };
    let mut summary = Summary::default();
    let given = target.read(&problem, &mut summary)?;
    let play_own = |world: &Problem| play(world, given.get());
    let (episodes, name) = match under.to_str() {
        Some("nominal") => (play_own(&problem)?, "the nominal model".to_owned()),
        Some("worst-case") => {
            let Adversary { problem, policy, signal, .. } =
                target.adversary(&problem, given.get(), common)?;
            (play(&problem, (&policy).into())?, format!("the worst case for {signal}"))
        }
        _ => {
            let world = problem.nominal_on(io::read_model(under, &target.problem.model_options())?);
            let played = world.and_then(|world| play_own(&world));
            (
                played.map_err(|error| error.at(format_args!("under {}", under.display())))?,
                under.display().to_string(),
            )
        }
    };
    args.log_out.iter().try_for_each(|path| io::write_log(path, &episodes.log()?))?;

    let mut spreads = episodes.spreads();
    let is_bound =
        |name: &str| problem.model().find_column(name).is_ok_and(|column| problem.is_bound(column));
    spreads.retain(|spread| !is_bound(&spread.name));
    let length = episodes.lengths.iter().sum::<usize>() as f64 / args.episodes as f64;
    summary.line(
        "Episodes",
        format_args!("{} under {name}, of {} steps on average", args.episodes, brief(length)),
    );
    for spread @ Spread { name, mean, standard_error, lowest, highest, .. } in &spreads {
        let error =
            standard_error.map_or(String::new(), |error| format!(" (standard error {})", brief(error)));
        let [mean, lowest, highest] = [*mean, *lowest, *highest].map(brief);
        summary.line("Mean", format_args!("{name} {mean}{error}; episodes range from {lowest} to {highest}"));
        summary.line("Quantiles", spread.in_quantiles());
    }
    if problem.is_robust() && under != Path::new("worst-case") {
        summary.warn(&[format!(
            "the adversary takes no part under {name}; --under worst-case plays against it"
        )]);
    }
    summary
        .problem(&problem)
        .saved("Log", &args.log_out)
        .fields(json!({"under": name, "episodes": args.episodes, "mean_length": length, "signals": spreads}))
        .warn(&problem.warnings())
        .warn(&episodes.warnings)
        .print(common)?;
    Ok(0)
}
