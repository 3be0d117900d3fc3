//! What a sweep varies, and the names that its values go by.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Result;
use crate::error::{invalid, require};
use crate::model::{Ball, Problem, ball_from_name, ball_name, column_key};

/// One setting, with the values that it takes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Axis {
    /// The radius of rows that have none of their own.
    Radius(Vec<f64>),
    /// The threshold of the problem's constraint at this position.
    Threshold(usize, Vec<f64>),
    /// The ball.
    Ball(Vec<Ball>),
}

impl Axis {
    /// From the name `radius`, `set`, a constrained signal, or `threshold` where there is only one.
    ///
    /// A ball is `tv-anywhere`, `tv-listed`, `chi2`, `kl`, `wasserstein-K`, `interval`, `linf`, `cvar`,
    /// `contamination-anywhere` or `contamination-listed`. Without its ending, a name keeps the problem's reach or order.
    pub fn parse(problem: &Problem, name: &str, values: &[impl AsRef<str>]) -> Result<Self> {
        let values = || values.iter().map(|value| value.as_ref().trim());
        let number = |text: &str| text.parse().map_err(|_| invalid!("{name}: '{text}' is not a number"));
        let (key, constraints) = (column_key(name), problem.constraints());
        let mut named: Vec<usize> =
            (0..constraints.len()).filter(|&at| column_key(&constraints[at].signal) == key).collect();
        match key.as_str() {
            _ if !named.is_empty() => {}
            "radius" => return values().map(number).collect::<Result<_>>().map(Self::Radius),
            "set" | "ball" => {
                let balls = values().map(|text| ball_from_name(text, problem.ball()));
                return balls.collect::<Result<_>>().map(Self::Ball);
            }
            "threshold" => named.extend(0..constraints.len()),
            _ => {}
        }
        require!(
            !named.is_empty(),
            "cannot vary '{name}'; vary radius, set, or a signal that is given --at-least or --at-most"
        );
        require!(
            named.len() == 1,
            "'{name}' could mean {} constraints; name a signal that has one",
            named.len()
        );
        Ok(Self::Threshold(named[0], values().map(number).collect::<Result<_>>()?))
    }
}

/// The settings of one solve.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Point {
    /// The ball.
    #[serde(rename = "set", serialize_with = "write_ball", deserialize_with = "read_ball")]
    pub ball: Ball,
    /// The radius of rows that have none of their own.
    pub radius: f64,
    /// One for each constraint of the problem.
    pub thresholds: Vec<f64>,
}

fn write_ball<S: Serializer>(ball: &Ball, serializer: S) -> Result<S::Ok, S::Error> {
    ball_name(*ball).serialize(serializer)
}

fn read_ball<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Ball, D::Error> {
    ball_from_name(&String::deserialize(deserializer)?, Ball::default()).map_err(serde::de::Error::custom)
}
