//! The sets of transition laws that the adversary chooses from.

use std::fmt;

use super::UncertaintySet;
use crate::Result;
use crate::error::invalid;

/// Where a total-variation adversary may send probability.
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
    }
}

/// `usual` supplies a reach or an order that the name leaves out.
pub(crate) fn ball_from_name(name: &str, usual: Ball) -> Result<Ball> {
    let lower = name.to_lowercase();
    let order = lower.strip_prefix("wasserstein-").and_then(|order| order.parse().ok());
    Ok(match (lower.as_str(), usual, order) {
        ("tv", Ball::Tv(_), _) | ("wasserstein", Ball::Wasserstein(_), _) => usual,
        ("tv" | "tv-anywhere", ..) => Ball::Tv(Reach::Anywhere),
        ("tv-listed", ..) => Ball::Tv(Reach::Listed),
        ("chi2", ..) => Ball::ChiSquared,
        ("kl", ..) => Ball::Kl,
        ("wasserstein", ..) => Ball::Wasserstein(1.0),
        (_, _, Some(order)) => Ball::Wasserstein(order),
        _ => {
            return Err(invalid!(
                "'{name}' is not a set; use tv, tv-anywhere, tv-listed, chi2, kl, wasserstein or wasserstein-K"
            ));
        }
    })
}
