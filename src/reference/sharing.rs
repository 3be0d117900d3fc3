//! A radius that the rows of a state share, by bisection on the adversary's prices.
//!
//! At the price `λ` a row's law minimises its mean plus `λ` times its distance. Against a policy `π`, the rows have the
//! prices `μ / π`, for the `μ` at which the distances sum to the radius. The best value is the lowest level to which the
//! radius brings every row, and the best policy is proportional to `1 / λ` there.

use super::operator::Outcome;
use super::tilting::bisect;
use super::{chi_squared, kl};
use crate::model::Kernel;

/// The logarithms of the range of a row's values over the price lie within these.
const STRENGTHS: [f64; 2] = [-48.0, 120.0];
const HALVINGS: usize = 56;

/// A row's outcomes within reach, as probabilities and as heights above the lowest value, from that one up.
pub(super) struct Row {
    kernel: Kernel,
    lowest: f64,
    outcomes: Vec<(f64, f64)>,
}

impl Row {
    pub fn new(kernel: Kernel, mut outcomes: Vec<Outcome>) -> Self {
        outcomes.sort_by(|a, b| a.value.total_cmp(&b.value));
        let lowest = outcomes[0].value;
        Self {
            kernel,
            lowest,
            outcomes: outcomes.iter().map(|own| (own.probability, own.value - lowest)).collect(),
        }
    }

    fn range(&self) -> f64 {
        self.outcomes[self.outcomes.len() - 1].1
    }

    fn nominal(&self) -> f64 {
        self.lowest + self.outcomes.iter().map(|(probability, height)| probability * height).sum::<f64>()
    }

    /// The distance and the mean of the law at a price.
    fn priced(&self, price: f64) -> (f64, f64) {
        let outcomes = || self.outcomes.iter().copied();
        let tilted = |factor: &dyn Fn(f64) -> f64, divergence: fn(f64, f64) -> f64| {
            let total: f64 = outcomes().map(|(p, height)| p * factor(height)).sum();
            outcomes().fold((0.0, self.lowest), |(distance, mean), (p, height)| {
                let q = p * factor(height) / total;
                (distance + divergence(p, q), mean + q * height)
            })
        };
        match self.kernel {
            Kernel::Kl => tilted(&|height| (-height / price).exp(), kl::divergence),
            Kernel::ChiSquared => {
                // The law is `p (η - h)₊ / 2λ`, and `η` is the first that sums to 1 with the next outcome above it.
                let (mut mass, mut moment, mut cut) = (0.0, 0.0, f64::INFINITY);
                for (p, height) in outcomes() {
                    if height < cut {
                        (mass, moment) = (mass + p, moment + p * height);
                        cut = (2.0 * price + moment) / mass;
                    }
                }
                tilted(&|height| (1.0 - height / cut).max(0.0), chi_squared::divergence)
            }
            _ => outcomes().fold((0.0, self.lowest), |(distance, mean), (p, height)| {
                if height > price { (distance + p, mean) } else { (distance, mean + p * height) }
            }),
        }
    }

    /// The least distance at which the mean is at most a level, and 1 over the price there.
    fn cost_of(&self, level: f64) -> (f64, f64) {
        if self.nominal() <= level {
            return (0.0, 0.0);
        }
        let price = |strength: f64| self.range() * (-strength).exp();
        let strengths = bisect(STRENGTHS, HALVINGS - 12, |strength| self.priced(price(strength)).1 > level);
        let [(near, above), (far, below)] = strengths.map(|strength| self.priced(price(strength)));
        let share = if above > below { ((above - level) / (above - below)).clamp(0.0, 1.0) } else { 1.0 };
        (near + share * (far - near), 1.0 / price(strengths[1]))
    }
}

/// The radius of each row that is worst for a policy which takes it with some share.
pub(super) fn radii_against(rows: &[Row], shares: &[f64], radius: f64) -> Vec<f64> {
    let scale =
        rows.iter().zip(shares).map(|(row, share)| share * row.range()).fold(f64::MIN_POSITIVE, f64::max);
    let distances = |strength: f64| -> Vec<f64> {
        let price = (scale * (-strength).exp()).max(f64::MIN_POSITIVE);
        rows.iter().zip(shares).map(|(row, share)| row.priced((price / share).min(1e300)).0).collect()
    };
    let total = |distances: &[f64]| distances.iter().sum::<f64>();
    let [near, far] =
        bisect(STRENGTHS, HALVINGS, |strength| total(&distances(strength)) <= radius).map(distances);
    let share =
        if total(&far) > total(&near) { (radius - total(&near)) / (total(&far) - total(&near)) } else { 0.0 };
    let mixed = near.iter().zip(&far).map(|(near, far)| near + share.clamp(0.0, 1.0) * (far - near));
    summing_to(radius, mixed.collect())
}

/// The best policy's shares, and the radii that hold every row to its value.
pub(super) fn saddle(rows: &[Row], radius: f64) -> (Vec<f64>, Vec<f64>) {
    let first_highest = |key: &dyn Fn(&Row) -> f64| {
        let highest = rows.iter().map(key).fold(f64::NEG_INFINITY, f64::max);
        (highest, rows.iter().position(|row| key(row) == highest).unwrap_or(0))
    };
    let ((floor, safest), (top, richest)) = (first_highest(&|row| row.lowest), first_highest(&Row::nominal));
    let costs = |level: f64| -> (Vec<f64>, Vec<f64>) { rows.iter().map(|row| row.cost_of(level)).unzip() };
    let is_within = |level: f64| costs(level).0.iter().sum::<f64>() <= radius;
    let only = |row: usize| (0..rows.len()).map(|own| f64::from(own == row)).collect();
    if radius == 0.0 {
        return (only(richest), vec![0.0; rows.len()]);
    }
    if is_within(floor) {
        return (only(safest), summing_to(radius, costs(floor).0));
    }
    let (radii, slopes) = costs(bisect([top, floor], HALVINGS - 8, is_within)[1]);
    (summing_to(1.0, slopes), summing_to(radius, radii))
}

fn summing_to(wanted: f64, parts: Vec<f64>) -> Vec<f64> {
    let total: f64 = parts.iter().sum();
    parts
        .iter()
        .map(|part| wanted * if total > 0.0 { part / total } else { 1.0 / parts.len() as f64 })
        .collect()
}
