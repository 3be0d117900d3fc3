//! A model's own intervals, which are its columns `lower` and `upper`.

use rayon::prelude::*;

use super::rounding::{NEVER_ALLOWED, SINGLE_ROUNDING, checked_sum};
use super::{Column, Layer, Model, PayoffKind, Payoffs, Signal, column_key};
use crate::Result;
use crate::brief::brief;
use crate::error::{invalid, require};

pub(crate) const BOUND_NAMES: [&str; 2] = ["lower", "upper"];
/// Bounds that a script computed may miss each other, or their probability, by this much.
const LAST_DIGITS: f64 = 1e-12;

/// Where the two columns are among some names, if both are there.
pub(crate) fn find_bounds<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Option<[usize; 2]> {
    let [lower, upper] = BOUND_NAMES.map(|wanted| names.clone().position(|name| column_key(name) == wanted));
    Some([lower?, upper?])
}

/// Fails unless some law lies within a row's bounds, as nearly as their printed digits allow.
fn check_row(bounds: impl Iterator<Item = [f64; 2]> + Clone) -> Result<[f64; 2]> {
    for [lower, upper] in bounds.clone() {
        require!(
            -SINGLE_ROUNDING <= lower && lower <= upper + LAST_DIGITS && upper <= 1.0 + SINGLE_ROUNDING,
            "lower is {lower} and upper is {upper}, but they must rise from 0 to 1"
        );
    }
    let side = |side: usize| bounds.clone().map(move |bound| bound[side]);
    let sums: [f64; 2] = [side(0).sum(), side(1).sum()];
    require!(
        (sums[0] <= 1.0 || checked_sum(side(0)).is_ok()) && (sums[1] >= 1.0 || checked_sum(side(1)).is_ok()),
        "no law fits the intervals: the lower bounds sum to {} and the upper to {}, and 1 must lie between",
        brief(sums[0]),
        brief(sums[1])
    );
    Ok(sums)
}

/// The law that lies the same share of the way from each lower bound to its upper one.
pub(crate) fn proportional_law(bounds: &[[f64; 2]]) -> Result<Vec<f64>> {
    let [least, most] = check_row(bounds.iter().copied())?;
    let share = if least < most { ((1.0 - least) / (most - least)).clamp(0.0, 1.0) } else { 0.0 };
    Ok(bounds.iter().map(|[lower, upper]| (lower + share * (upper - lower)).max(0.0)).collect())
}

/// Checks a row's bounds against its probabilities. Returns the most by which they must be widened to hold those, which
/// rounding explains.
pub(crate) fn check_around(
    bounds: impl Iterator<Item = [f64; 2]> + Clone,
    probabilities: &[f64],
) -> Result<f64> {
    check_row(bounds.clone())?;
    bounds.zip(probabilities).try_fold(0.0, |widening: f64, ([lower, upper], &probability)| {
        let miss = (lower - probability).max(probability - upper);
        require!(
            miss <= NEVER_ALLOWED * probability + LAST_DIGITS,
            "the probability {} is outside its interval, from {lower} to {upper}",
            brief(probability)
        );
        Ok(widening.max(miss))
    })
}

/// What [`Model::check_intervals`] finds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spread {
    /// The most mass that is free in any row.
    pub freest: f64,
    pub widening: f64,
}

impl Model {
    pub(crate) fn interval_columns(&self) -> Option<[usize; 2]> {
        find_bounds(self.columns.iter().map(|column| column.name.as_str()))
    }

    pub(super) fn need_interval_columns(&self) -> Result<[usize; 2]> {
        let is_unusable = |name: &&str| self.unusable_columns.iter().any(|(own, _)| column_key(own) == *name);
        BOUND_NAMES.into_iter().filter(is_unusable).try_for_each(|name| self.find_column(name).map(drop))?;
        self.interval_columns().ok_or_else(|| {
            invalid!("the set 'interval' needs the columns 'lower' and 'upper', or counts and --confidence")
        })
    }

    pub(super) fn check_intervals(&self, columns: [usize; 2], steps: usize) -> Result<Spread> {
        let mut spread = Spread::default();
        for (step, layer) in self.layers.iter().enumerate().take(steps) {
            for row in 0..layer.row_count() {
                let of_entry =
                    |entry| columns.map(|column| Signal { column, sign: 1.0 }.listed(layer, row, entry));
                let (bounds, probabilities) =
                    (layer.entries(row).map(of_entry), &layer.probability[layer.entries(row)]);
                let widening = check_around(bounds.clone(), probabilities).map_err(|error| {
                    error.at(self.describe_row(step, layer.node_of(row), layer.action[row] as usize))
                })?;
                let [below, above] =
                    bounds.zip(probabilities).fold([0.0; 2], |[below, above], ([lower, upper], p)| {
                        [below + (p - lower).max(0.0), above + (upper - p).max(0.0)]
                    });
                // The law is fixed unless some mass can both leave and arrive.
                spread.freest = spread.freest.max(if above > 0.0 { below } else { 0.0 });
                spread.widening = spread.widening.max(widening);
            }
        }
        Ok(spread)
    }

    /// This model with other bounds, which follow from the layer, the row and the entry.
    pub(crate) fn with_intervals(&self, bounds: impl Fn(&Layer, usize, usize) -> [f64; 2] + Sync) -> Self {
        let mut model = self.clone();
        let columns = self.interval_columns().unwrap_or_else(|| {
            model.columns.extend(BOUND_NAMES.map(|name| Column::new(name, PayoffKind::Transition)));
            [self.columns.len(), self.columns.len() + 1]
        });
        for (layer, given) in model.layers.iter_mut().zip(&self.layers) {
            let bounds = &bounds;
            let of_row = |row: usize| given.entries(row).map(move |entry| bounds(given, row, entry).into());
            let (lower, upper): (Vec<f64>, Vec<f64>) =
                (0..given.row_count()).into_par_iter().flat_map_iter(of_row).unzip();
            layer.payoffs.resize(model.columns.len(), Payoffs::Transition(Vec::new()));
            layer.payoffs[columns[0]] = Payoffs::Transition(lower);
            layer.payoffs[columns[1]] = Payoffs::Transition(upper);
        }
        for column in columns {
            model.columns[column] = Column::new(&model.columns[column].name, PayoffKind::Transition);
        }
        model
    }

    /// With intervals that reach this share of each probability to either side.
    pub(crate) fn with_relative_intervals(&self, share: f64) -> Self {
        self.with_intervals(|layer, _, entry| {
            [1.0 - share, 1.0 + share].map(|factor| (factor * layer.probability[entry]).clamp(0.0, 1.0))
        })
    }

    /// With each bound moved by this multiple of its probability, and then kept within some limits.
    pub(crate) fn with_shifted_intervals(&self, multiple: f64, [least, most]: [f64; 2]) -> Result<Self> {
        let columns = self.need_interval_columns()?;
        Ok(self.with_intervals(|layer, row, entry| {
            let bounds = columns.map(|column| Signal { column, sign: 1.0 }.listed(layer, row, entry));
            bounds.map(|bound| (bound + multiple * layer.probability[entry]).clamp(least, most))
        }))
    }
}
