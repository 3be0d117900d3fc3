//! `rcmdp samples`.

use serde_json::json;

use super::Outcome;
use super::common::Common;
use super::problem::{Set, count};
use super::summary::Summary;
use crate::brief::brief;
use crate::model::UncertaintySet;
use crate::offline::EpisodeBound;
use crate::request::Refusal;
use crate::request::{Mention, Spelling};
use crate::{Ball, Result, SampleBound};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(super) struct Args {
    /// The number of steps
    #[arg(long, value_name = "H", value_parser = count::<usize>)]
    horizon: usize,
    /// The number of states
    #[arg(long, value_name = "S", value_parser = count::<usize>, requires = "actions", required_unless_present = "features")]
    states: Option<usize>,
    /// The number of actions
    #[arg(long, value_name = "A", value_parser = count::<usize>, requires = "states")]
    actions: Option<usize>,
    /// The sub-optimality and violation to allow
    #[arg(long, value_name = "E")]
    epsilon: f64,
    /// The theorems hold with probability 1 - 3D; the corollaries with 1 - D, 1 - D, 1 - 4D and 1 - 5D
    #[arg(long, value_name = "D")]
    delta: f64,
    /// The highest payoff less the lowest, in the units of E
    #[arg(long, value_name = "W", default_value_t = 1.0)]
    payoff_range: f64,
    /// Only this ball [default: each one that the flags describe]
    #[arg(long, value_enum, ignore_case = true)]
    set: Option<Set>,
    /// The radius, which every ball but TV needs
    #[arg(long, value_name = "R", required_if_eq_any = [("set", "chi2"), ("set", "kl"), ("set", "wasserstein")])]
    radius: Option<f64>,
    /// The problem's own constant in the theorem for KL
    #[arg(long, value_name = "Z")]
    zeta: Option<f64>,
    /// The order of the Wasserstein distance
    #[arg(long, value_name = "K", default_value_t = 1.0)]
    order: f64,
    /// The largest distance between two states [default: S - 1, as on a line]
    #[arg(long, value_name = "DISTANCE")]
    diameter: Option<f64>,
    /// The number of features, for the corollaries on learning from a log
    #[arg(long, alias = "dim", value_name = "D", help_heading = "Logs")]
    features: Option<usize>,
    /// How poorly the log covers the best policy, for Corollaries 1 and 3 [default: 1, the best possible]
    #[arg(long, value_name = "C", requires = "features", help_heading = "Logs")]
    concentrability: Option<f64>,
    /// The smallest eigenvalue of Lambda / K, for Corollaries 2 and 4 [default: 1 / D, the best possible]
    #[arg(long, value_name = "KAPPA", requires = "features", help_heading = "Logs")]
    kappa: Option<f64>,
    /// How far, in L1, the true rows may be from linear ones, for Corollaries 3 and 4
    #[arg(long, value_name = "PSI", requires = "features", help_heading = "Logs")]
    misspecification: Option<f64>,
}

pub(super) fn run(args: &Args, common: &Common) -> Outcome {
    if let Some(set) = args.set.filter(|set| UncertaintySet::of(set.ball()).is_box()) {
        let advice = "the theorems are for tv, chi2, kl and wasserstein";
        Err(Refusal::NotFor { option: set.mention(), job: "samples", advice })?;
    }
    let mut summary = Summary::default();
    args.states
        .zip(args.actions)
        .map(|(states, actions)| theorems(args, states, actions, &mut summary))
        .transpose()?;
    args.features.map(|dimension| corollaries(args, dimension, &mut summary)).transpose()?;
    summary.warn(&unused(args)).warn(&common.unused()).print(common)?;
    Ok(0)
}

fn unused(args: &Args) -> Vec<String> {
    let has_radius = args.radius.is_some();
    let shows = |set: Set| args.states.is_some() && has_radius && args.set.is_none_or(|only| only == set);
    let uses_radius = [Set::Chi2, Set::Kl, Set::Wasserstein].into_iter().any(shows);
    let options = [
        Mention::Any("set").when(args.set.is_some() && args.states.is_none()),
        Mention::Any("radius").when(has_radius && !uses_radius),
        Mention::Any("zeta").when(args.zeta.is_some() && !shows(Set::Kl)),
        Mention::Any("order").when(args.order != 1.0 && !shows(Set::Wasserstein)),
        Mention::Any("diameter").when(args.diameter.is_some() && !shows(Set::Wasserstein)),
    ];
    Spelling::Command.unused(options, "none of these bounds depends on it")
}

fn theorems(args: &Args, states: usize, actions: usize, summary: &mut Summary) -> Result<()> {
    let bound = SampleBound::new(args.horizon, states, actions, args.epsilon, args.delta)
        .payoff_range(args.payoff_range)
        .diameter(args.diameter.unwrap_or((states as f64 - 1.0).max(1.0)));
    let bound = args.zeta.map_or(bound, |zeta| bound.zeta(zeta));
    let mut bounds = Vec::new();
    let balls = [
        (Set::Tv, "tv", Ball::default()),
        (Set::Chi2, "chi2", Ball::ChiSquared),
        (Set::Kl, "kl", Ball::Kl),
        (Set::Wasserstein, "wasserstein", Ball::Wasserstein(args.order)),
    ];
    for (theorem, (set, name, ball)) in (1..).zip(balls) {
        let heading = format!("Theorem {theorem}, {name}");
        match args.set {
            Some(only) if only != set => {}
            None if set != Set::Tv && args.radius.is_none() => _ = summary.line(&heading, "needs --radius"),
            None if set == Set::Kl && args.zeta.is_none() => _ = summary.line(&heading, "needs --zeta"),
            _ => {
                let radius = args.radius.unwrap_or(0.0);
                let (per_row, total) = (bound.per_row(ball, radius)?, bound.total(ball, radius)?);
                summary.line(
                    &heading,
                    format_args!("{per_row} for each step, state and action; {total} in all"),
                );
                bounds.push(json!({"theorem": theorem, "set": name, "per_row": per_row, "total": total}));
            }
        }
    }
    summary.fields(json!({"bounds": bounds}));
    Ok(())
}

fn corollaries(args: &Args, dimension: usize, summary: &mut Summary) -> Result<()> {
    let bound = EpisodeBound::new(args.horizon, dimension, args.epsilon / args.payoff_range, args.delta)
        .misspecification(args.misspecification.unwrap_or(0.0));
    let (concentrability, kappa) =
        (args.concentrability.unwrap_or(1.0), args.kappa.unwrap_or(1.0 / dimension as f64));
    let ([first, third], [second, fourth]) =
        (bound.partial_coverage(concentrability)?, bound.full_coverage(kappa)?);
    let (all, coverage) = (
        [first, second, third, fourth],
        [format!("concentrability {concentrability}"), format!("kappa {}", brief(kappa))],
    );
    for (found, coverage) in all.iter().zip(coverage.iter().cycle()) {
        let text = match found.episodes {
            None => "no log is enough: the misspecification alone costs epsilon".to_owned(),
            Some(episodes) if found.order_of_growth => {
                format!("{episodes} episodes at {coverage}; an order of growth, with no stated constant")
            }
            Some(episodes) => format!("{episodes} episodes at {coverage}"),
        };
        summary.line(&format!("Corollary {}", found.corollary), text);
    }
    summary.fields(json!({"corollaries": all}));
    Ok(())
}
