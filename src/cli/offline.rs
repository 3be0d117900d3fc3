//! `rcmdp offline`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use serde_json::json;

use super::common::Common;
use super::features::FeatureArgs;
use super::summary::{Summary, exit_code};
use super::{Outcome, output};
use crate::brief::{brief, rough};
use crate::features::Source;
use crate::model::{Ball, Label, Start};
use crate::offline::{Coverage, Features, Method, OfflinePolicy, OfflineProblem, OfflineSolution};
use crate::problems::{Trial, TrueValues, Truth};
use crate::request::{OfflineOptions, SearchOptions, TimeLimit};
use crate::{Result, Solver, io};

/// The summary names this many barely covered features.
const NAMED_FEATURES: usize = 6;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(super) struct Args {
    /// A table with episode, step, state, action, reward and next_state (CSV, .xlsx or .parquet), or .npz in D4RL's layout
    log: PathBuf,
    #[command(flatten)]
    features: FeatureArgs,
    /// A state, or a CSV file with state and probability [default: the log's first states]
    #[arg(long, value_name = "STATE|FILE", allow_hyphen_values = true, help_heading = "Problem")]
    start: Option<String>,
    /// Save the policy: as CSV if the features are a table, and otherwise as JSON
    #[arg(long, value_name = "FILE", help_heading = "Results")]
    policy_out: Option<PathBuf>,
    /// Also judge the policy on the true model that `generate` saved
    #[arg(long, value_name = "FILE", conflicts_with = "start", help_heading = "Results")]
    truth: Option<PathBuf>,
    #[command(flatten)]
    options: OfflineOptions,
    #[command(flatten, next_help_heading = "Method")]
    time_limit: TimeLimit,
}

impl Args {
    fn inputs(&self) -> impl Iterator<Item = &Path> {
        let others = [Some(self.log.as_path()), self.truth.as_deref(), self.start.as_deref().map(Path::new)];
        self.features.inputs().chain(others.into_iter().flatten())
    }

    fn load(&self) -> Result<OfflineProblem> {
        let (log, features) = self.features.load(&self.log, self.options.is_pooled())?;
        let start = self.start.as_deref().map(|given| read_start(given, &features)).transpose()?;
        let builder = OfflineProblem::builder(log, features).options(&self.options);
        start.into_iter().fold(builder, |builder, start| builder.start(start)).build()
    }
}

/// A state's name wins over a file's, which can always be written `./name`.
fn read_start(given: &str, features: &Features) -> Result<Start> {
    let label = Label::from(given.trim());
    let is_listed = matches!(&features.0, Source::Table(table) if table.states().index_of(&label).is_some());
    if !is_listed && Path::new(given).is_file() { io::read_start(given) } else { Ok(Start::State(label)) }
}

pub(super) fn run(args: &Args, common: &Common) -> Outcome {
    let search = SearchOptions {
        penalty: args.options.penalty,
        time_limit: args.time_limit,
        ..SearchOptions::default()
    };
    common.check()?;
    search.check()?;
    args.options.check()?;
    args.features.check()?;
    output::check_destinations([&args.policy_out], args.inputs())?;
    let started = Instant::now();
    let truth = args.truth.as_deref().map(io::read_truth).transpose()?;
    let problem = args.load()?;
    let load = started.elapsed();
    let mut learned = common.with_solver(|solver| solver.searching(&search, load).offline(&problem))?;
    learned.solution.seconds.load = load.as_secs_f64();
    // First, so that a truth that does not fit costs no policy.
    match (&args.policy_out, &learned.solution.policy) {
        (None, _) => {}
        (Some(path), OfflinePolicy::Table(policy)) => io::write_policy(path, policy)?,
        (Some(path), OfflinePolicy::Function(policy)) => io::write_feature_policy(path, policy)?,
    }

    let mut summary = Summary::default();
    summary.reward_solution(&learned.solution);
    describe_estimates(&mut summary, &problem, &learned);
    if let Some(truth) = &truth {
        judge(
            &mut summary,
            truth,
            Solver::new().evaluate_on_truth(truth, &learned.solution.policy, &trial(truth, &problem))?,
        );
    }
    describe(&mut summary, args, &problem, &learned);
    summary.saved("Policy", &args.policy_out).fields(&learned).print(common)?;
    Ok(exit_code(learned.solution.status))
}

/// The problem's own question, except that the put is judged with no adversary.
fn trial(truth: &Truth, problem: &OfflineProblem) -> Trial {
    let trial = Trial::new().discount(problem.discount());
    let trial = problem.has_horizon().then(|| problem.horizon()).into_iter().fold(trial, Trial::horizon);
    let known = problem.constraints().iter().filter(|own| Trial::column_of(&own.signal).is_ok());
    let trial = known.cloned().fold(trial, Trial::constraint);
    match truth {
        Truth::Linear(_) => trial.ball(problem.ball()).radii(problem.radii().to_vec()),
        Truth::Put(_) => trial,
    }
}

fn judge(summary: &mut Summary, truth: &Truth, found: TrueValues) {
    let TrueValues { evaluation, utility, horizon } = found;
    let steps = horizon.map_or("with no horizon".to_owned(), |steps| format!("over {steps} steps"));
    let adversary = if matches!(truth, Truth::Put(_)) { ", with no adversary" } else { "" };
    summary.line(
        "True values",
        format_args!("reward {}, utility {}, {steps}{adversary}", brief(evaluation.reward), brief(utility)),
    );
    summary.warn(
        &evaluation
            .warnings
            .iter()
            .map(|warning| format!("on the true model, {warning}"))
            .collect::<Vec<_>>(),
    );
    summary.fields(json!({"true": {"reward": evaluation.reward, "utility": utility, "constraints": evaluation.constraints}}));
}

fn describe_estimates(summary: &mut Summary, problem: &OfflineProblem, learned: &OfflineSolution) {
    // A warning says that Ctrl-C left no time for them.
    if learned.estimated[0].is_nan() {
        return;
    }
    let list = |numbers: &[f64]| {
        let named = numbers
            .iter()
            .enumerate()
            .map(|(at, &own)| format!("{} {}", problem.signal_name(at), brief(own)));
        named.collect::<Vec<_>>().join(", ")
    };
    let kind = if learned.method == Method::Paper { "the paper's bonus" } else { "a heuristic" };
    summary.line("Estimate", format_args!("{} (with no margin)", list(&learned.estimated)));
    summary.line(
        "Margins",
        format_args!("{} ({kind}; the reward and constraints above include them)", list(&learned.margins)),
    );
    if let Some(held_out) = &learned.held_out {
        let intervals = held_out.signals.iter().map(|own| {
            format!("{} {} ({} to {})", own.name, rough(own.value), rough(own.low), rough(own.high))
        });
        let intervals = intervals.collect::<Vec<_>>().join(", ");
        let source =
            format!("{:.0}% intervals from {} episodes", 100.0 * held_out.confidence, held_out.episodes);
        summary.line("Held out", format_args!("{intervals}; {source}"));
    }
}

fn describe(summary: &mut Summary, args: &Args, problem: &OfflineProblem, learned: &OfflineSolution) {
    let log = problem.log();
    let dimension = problem.features().dimension();
    let (episodes, transitions) = (log.episode_count(), log.transition_count());
    let used: usize = learned.coverage.iter().map(|step| step.samples).sum();
    summary.line(
        "Log",
        format_args!("{episodes} episodes, {transitions} transitions, {used} used; {dimension} features"),
    );
    let start = args.start.as_deref().unwrap_or("the log's first states");
    let steps = match (problem.has_horizon(), problem.is_pooled()) {
        (false, _) => format!("no horizon, discount {}", problem.discount()),
        (_, true) => format!("{} steps, pooled", problem.horizon()),
        (_, false) => format!("{} steps", problem.horizon()),
    };
    summary.line("Episode", format_args!("{steps}; start: {start}"));
    let ball = if problem.ball() == Ball::default() { "TV".to_owned() } else { problem.ball().to_string() };
    let place =
        |step: usize| if problem.is_pooled() { "all steps".to_owned() } else { format!("step {step}") };
    let radii: Vec<String> = problem.radii().iter().map(f64::to_string).collect();
    summary.line("Adversary", format_args!("{ball} around each feature's law, radius {}", radii.join(", ")));
    let eigenvalue = |step: &(usize, &Coverage)| step.1.smallest_eigenvalue;
    if let Some(worst) =
        learned.coverage.iter().enumerate().min_by(|a, b| eigenvalue(a).total_cmp(&eigenvalue(b)))
    {
        let mut text = format!("smallest eigenvalue {}, at {}", brief(eigenvalue(&worst)), place(worst.0));
        if !learned.uncertainty.sum.is_nan() {
            text += &format!("; uncertainty sum {}", brief(learned.uncertainty.sum));
        }
        summary.line("Coverage", text);
    }
    let thin = learned
        .coverage
        .iter()
        .map(|step| &step.barely_covered)
        .enumerate()
        .filter(|(_, names)| !names.is_empty());
    if let Some((step, names)) = thin.clone().min_by_key(|(_, names)| std::cmp::Reverse(names.len())) {
        let (some, more) = names.split_at(names.len().min(NAMED_FEATURES));
        let more = if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
        let count =
            if problem.is_pooled() { String::new() } else { format!("features at {} steps; ", thin.count()) };
        let text = format!("{count}at {}: {}{more}", place(step), some.join(", "));
        summary.line("Barely covered", text);
    }
    let form = if learned.solution.policy.table().is_some() { "table" } else { "function" };
    summary.line("Form", format_args!("a {form}, by the method '{}'", learned.method));
    summary.fields(json!({"form": form, "pooled": problem.is_pooled(), "start": start, "log": {"episodes": episodes, "transitions": transitions, "features": dimension}}));
}
