//! The sets of transition laws that the adversary chooses from.

use std::fmt;

use super::UncertaintySet;
use crate::Result;
use crate::error::invalid;

/// Where a total-variation or contamination adversary may send probability.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reach {
    /// To any state, as the papers define it.
    #[default]
    Anywhere,
    /// To the successors that the row lists, those at probability 0 included.
    Listed,
}

/// The shape of the set of laws `q` around each nominal row `p`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Ball {
    /// Total variation: `½ ‖q - p‖₁ <= radius`.
    Tv(Reach),
    /// `Σ (q - p)² / p <= radius`.
    ChiSquared,
    /// Kullback-Leibler: `Σ q log(q / p) <= radius`.
    Kl,
    /// The Wasserstein distance of this order, from 1 up, is at most the radius.
    Wasserstein(f64),
    /// Each transition lies between the model's columns `lower` and `upper`. It takes no radius.
    Interval,
    /// Each listed transition is within the radius of its probability.
    Linf,
    /// `q <= p / (1 - radius)`: the mean over the worst `1 - radius` of the outcomes. The radius is below 1.
    Cvar,
    /// `q >= (1 - radius) p`: with the chance `radius`, the adversary picks the next state.
    Contamination(Reach),
}

/// What a radius is spent on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Coupling {
    /// Each state and action has the whole radius.
    #[default]
    Row,
    /// The distances of a state's rows sum to the radius (s-rectangular). For TV, χ² and KL.
    State,
}

impl Ball {
    /// Whether the adversary can move to a state that the row does not list.
    pub(crate) fn reaches_unlisted(self) -> bool {
        UncertaintySet::of(self).reaches_unlisted()
    }
}

impl Default for Ball {
    fn default() -> Self {
        Self::Tv(Reach::Anywhere)
    }
}

impl fmt::Display for Ball {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tv(Reach::Anywhere) => f.write_str("TV (reach anywhere)"),
            Self::Tv(Reach::Listed) => f.write_str("TV (reach listed)"),
            Self::ChiSquared => f.write_str("chi-squared"),
            Self::Kl => f.write_str("KL"),
            Self::Wasserstein(order) => write!(f, "Wasserstein (order {order})"),
            Self::Interval => f.write_str("intervals"),
            Self::Linf => f.write_str("L-infinity"),
            Self::Cvar => f.write_str("CVaR"),
            Self::Contamination(Reach::Anywhere) => f.write_str("contamination (reach anywhere)"),
            Self::Contamination(Reach::Listed) => f.write_str("contamination (reach listed)"),
        }
    }
}

pub(crate) fn ball_name(ball: Ball) -> String {
    match ball {
        Ball::Tv(Reach::Anywhere) => "tv-anywhere".to_owned(),
        Ball::Tv(Reach::Listed) => "tv-listed".to_owned(),
        Ball::ChiSquared => "chi2".to_owned(),
        Ball::Kl => "kl".to_owned(),
        Ball::Wasserstein(order) => format!("wasserstein-{order}"),
        Ball::Interval => "interval".to_owned(),
        Ball::Linf => "linf".to_owned(),
        Ball::Cvar => "cvar".to_owned(),
        Ball::Contamination(Reach::Anywhere) => "contamination-anywhere".to_owned(),
        Ball::Contamination(Reach::Listed) => "contamination-listed".to_owned(),
    }
}

/// `usual` supplies a reach or an order that the name leaves out.
pub(crate) fn ball_from_name(name: &str, usual: Ball) -> Result<Ball> {
    let lower = name.to_lowercase();
    let order = lower.strip_prefix("wasserstein-").and_then(|order| order.parse().ok());
    Ok(match (lower.as_str(), usual, order) {
        ("tv", Ball::Tv(reach) | Ball::Contamination(reach), _) => Ball::Tv(reach),
        ("contamination", Ball::Tv(reach) | Ball::Contamination(reach), _) => Ball::Contamination(reach),
        ("wasserstein", Ball::Wasserstein(_), _) => usual,
        ("interval", ..) => Ball::Interval,
        ("linf", ..) => Ball::Linf,
        ("cvar", ..) => Ball::Cvar,
        ("contamination" | "contamination-anywhere", ..) => Ball::Contamination(Reach::Anywhere),
        ("contamination-listed", ..) => Ball::Contamination(Reach::Listed),
        ("tv" | "tv-anywhere", ..) => Ball::Tv(Reach::Anywhere),
        ("tv-listed", ..) => Ball::Tv(Reach::Listed),
        ("chi2", ..) => Ball::ChiSquared,
        ("kl", ..) => Ball::Kl,
        ("wasserstein", ..) => Ball::Wasserstein(1.0),
        (_, _, Some(order)) => Ball::Wasserstein(order),
        _ => {
            return Err(invalid!(
                "'{name}' is not a set; use tv, tv-anywhere, tv-listed, chi2, kl, wasserstein, wasserstein-K, \
                 interval, linf, cvar, contamination, contamination-anywhere or contamination-listed"
            ));
        }
    })
}
