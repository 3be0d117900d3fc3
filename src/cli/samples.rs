//! `rcmdp samples`.

use serde_json::json;

use super::Outcome;
use super::common::Common;
use super::problem::{Set, count};
use super::summary::Summary;
use crate::{Ball, SampleBound};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(super) struct Args {
    /// The number of steps
    #[arg(long, value_name = "H", value_parser = count::<usize>)]
    horizon: usize,
    /// The number of states
    #[arg(long, value_name = "S", value_parser = count::<usize>)]
    states: usize,
    /// The number of actions
    #[arg(long, value_name = "A", value_parser = count::<usize>)]
    actions: usize,
    /// The sub-optimality and violation to allow
    #[arg(long, value_name = "E")]
    epsilon: f64,
    /// The bounds hold with probability 1 - 3D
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
}

pub(super) fn run(args: &Args, common: &Common) -> Outcome {
    let bound = SampleBound::new(args.horizon, args.states, args.actions, args.epsilon, args.delta)
        .payoff_range(args.payoff_range)
        .diameter(args.diameter.unwrap_or((args.states as f64 - 1.0).max(1.0)));
    let bound = args.zeta.map_or(bound, |zeta| bound.zeta(zeta));
    let (mut summary, mut bounds) = (Summary::default(), Vec::new());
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
    summary.fields(json!({"bounds": bounds})).print(common)?;
    Ok(0)
}
