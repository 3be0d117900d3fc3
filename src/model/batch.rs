//! Rows on their own, with no states, actions or payoffs.

use ndarray::ArrayView2;

use super::limits::{self, MAX_INDEX};
use super::{
    Ball, Coordinates, Layer, Model, Payoffs, Problem, check_around, check_probability, checked_sum,
    proportional_law,
};
use crate::Result;
use crate::error::require;

/// Laws over numbered outcomes, each with its set, for [`Solver::worst_case`](crate::Solver::worst_case).
#[derive(Clone, Debug)]
#[must_use]
pub struct RowBatch {
    outcomes: usize,
    first_entry: Vec<usize>,
    next: Vec<u32>,
    probability: Option<Vec<f64>>,
    intervals: Option<[Vec<f64>; 2]>,
    ball: Ball,
    radius: f64,
    radii: Option<Vec<f64>>,
    coordinates: Option<Coordinates>,
}

impl RowBatch {
    /// From compressed sparse rows: row `i` has the entries from `first_entry[i]` up to `first_entry[i + 1]`. An entry at
    /// probability 0 is within the reach `listed`. The probabilities may be `None` if there are [intervals](Self::intervals).
    pub fn sparse(
        outcomes: usize,
        first_entry: Vec<usize>,
        next: Vec<u32>,
        probability: Option<Vec<f64>>,
    ) -> Self {
        let ball = Ball::default();
        Self {
            outcomes,
            first_entry,
            next,
            probability,
            intervals: None,
            ball,
            radius: 0.0,
            radii: None,
            coordinates: None,
        }
    }

    /// From a matrix with a law in each row. Its zeros are not listed.
    pub fn dense(laws: ArrayView2<f64>) -> Self {
        let (mut first_entry, mut next, mut probability) = (vec![0], Vec::new(), Vec::new());
        for law in laws.rows() {
            for (outcome, &own) in (0..).zip(law).filter(|(_, own)| **own != 0.0) {
                next.push(outcome);
                probability.push(own);
            }
            first_entry.push(next.len());
        }
        Self::sparse(laws.ncols(), first_entry, next, Some(probability))
    }

    /// The shape of the sets. The default is TV with reach anywhere.
    pub fn ball(self, ball: Ball) -> Self {
        Self { ball, ..self }
    }

    /// The radius of every row. The default is 0.
    pub fn radius(self, radius: f64) -> Self {
        Self { radius, radii: None, ..self }
    }

    /// A radius for each row.
    pub fn radii(self, radii: Vec<f64>) -> Self {
        Self { radius: 0.0, radii: Some(radii), ..self }
    }

    /// Bounds for each entry, which make the set [`Ball::Interval`].
    pub fn intervals(self, lower: Vec<f64>, upper: Vec<f64>) -> Self {
        Self { intervals: Some([lower, upper]), ball: Ball::Interval, ..self }
    }

    /// The positions of the outcomes, by number, for the Wasserstein ball. The default is a line.
    pub fn coordinates(self, coordinates: Coordinates) -> Self {
        Self { coordinates: Some(coordinates), ..self }
    }

    /// One step of a model that pays nothing, whose rows are these in their order.
    pub(crate) fn into_problem(mut self) -> Result<Problem> {
        self.check_sizes()?;
        let rows = self.first_entry.len() - 1;
        let mut probability = self.probability.take();
        let has_laws = probability.is_some();
        let laws = probability.get_or_insert_with(|| vec![0.0; self.next.len()]);
        for row in 0..rows {
            self.settle_row(row, laws, has_laws).map_err(|error| error.at(format_args!("row {row}")))?;
        }
        // Back ends cut their work by state, so the rows are dealt out evenly.
        let each = rows.div_ceil(self.outcomes);
        let bounds = self.intervals.into_iter().flatten().map(Payoffs::Transition);
        let layer = Layer {
            first_row: (0..=self.outcomes).map(|node| (node * each).min(rows) as u32).collect(),
            action: (0..rows).map(|row| (row % each) as u32).collect(),
            first_entry: self.first_entry,
            next: self.next,
            probability: probability.unwrap_or_default(),
            radius: self.radii,
            draws: None,
            payoffs: [Payoffs::NextState(vec![0.0; self.outcomes].into())]
                .into_iter()
                .chain(bounds)
                .collect(),
        };
        let model = Model::from_layer(layer, each, &["reward", "lower", "upper"]);
        let builder = Problem::builder(model, 1).ball(self.ball).radius(self.radius);
        self.coordinates.into_iter().fold(builder, |builder, own| builder.coordinates(own)).build()
    }

    fn check_sizes(&self) -> Result<()> {
        let (first_entry, entries) = (&self.first_entry, self.next.len());
        require!(
            first_entry.len() > 1 && self.outcomes > 0,
            "there must be at least one row and one outcome"
        );
        limits::at_most(
            "the number of rows or of outcomes",
            first_entry.len().max(self.outcomes),
            MAX_INDEX,
        )?;
        limits::fits_in_memory("the outcomes", 64.0 * self.outcomes as f64)?;
        require!(
            first_entry[0] == 0 && first_entry.is_sorted() && first_entry[first_entry.len() - 1] == entries,
            "the first entries of the rows must rise from 0 to the number of entries, {entries}"
        );
        let tables = self.probability.iter().chain(self.intervals.iter().flatten());
        require!(tables.clone().count() > 0, "give probabilities, or intervals, or both");
        require!(
            tables.clone().all(|table| table.len() == entries),
            "each of the {entries} entries needs one probability, or one bound on each side"
        );
        require!(
            self.intervals.is_some() == (self.ball == Ball::Interval),
            "the set 'interval' needs lower and upper bounds, and no other set takes them"
        );
        let rows = first_entry.len() - 1;
        require!(
            self.radii.as_ref().is_none_or(|radii| radii.len() == rows),
            "there must be one radius, or one for each of the {rows} rows"
        );
        require!(self.radii.is_none() || self.intervals.is_none(), "intervals take no radius");
        Ok(())
    }

    /// Sorts a row's entries, and checks and normalises its law.
    fn settle_row(&mut self, row: usize, laws: &mut [f64], has_law: bool) -> Result<()> {
        let entries = self.first_entry[row]..self.first_entry[row + 1];
        let (next, law) = (&mut self.next[entries.clone()], &mut laws[entries.clone()]);
        if !next.is_sorted() {
            let mut order: Vec<usize> = (0..next.len()).collect();
            order.sort_by_key(|&at| next[at]);
            next.sort_unstable();
            for table in
                self.intervals.iter_mut().flatten().map(|side| &mut side[entries.clone()]).chain([&mut *law])
            {
                let sorted: Vec<f64> = order.iter().map(|&at| table[at]).collect();
                table.copy_from_slice(&sorted);
            }
        }
        let last = next.last().map_or(0, |&last| last as usize);
        require!(last < self.outcomes, "it lists the outcome {last}, but there are only {}", self.outcomes);
        self.radii.iter().try_for_each(|radii| limits::check_radius(radii[row]))?;
        let bounds =
            self.intervals.iter().flat_map(|[lower, upper]| entries.clone().map(|at| [lower[at], upper[at]]));
        if !has_law {
            law.copy_from_slice(&proportional_law(&bounds.clone().collect::<Vec<_>>())?);
        }
        for probability in &mut *law {
            *probability = check_probability(*probability)?;
        }
        let total = checked_sum(law.iter().copied())?;
        law.iter_mut().for_each(|probability| *probability /= total);
        if self.intervals.is_some() { check_around(bounds, law).map(drop) } else { Ok(()) }
    }
}
