//! The robust operator on its own, for code that keeps its own values.

use crate::backend::{Ask, LawSolver, RowSolver, Sharing};
use crate::engine::{self, Settings, unit_for};
use crate::error::require;
use crate::model::{Problem, RowBatch, limits};
use crate::{Result, Solver};

use super::worst_layer::tidy;

/// A [`RowBatch`] that is laid out where it is computed. Each call starts from the dual solutions of the last.
pub struct PreparedRows {
    problem: Problem,
    settings: Settings,
    every_row: Vec<bool>,
    values: Box<dyn RowSolver>,
    laws: Box<dyn LawSolver>,
}

/// The worst law of each row, as compressed sparse rows. Every listed entry is there, even at probability 0.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct WorstLaws {
    /// For each row its first entry, and then the number of entries.
    pub first_entry: Vec<usize>,
    /// For each entry, its outcome.
    pub next: Vec<u32>,
    /// For each entry.
    pub probability: Vec<f64>,
}

impl Solver {
    /// The lowest mean of `values` over the set of each row.
    ///
    /// ```
    /// use rcmdp::{Ball, RowBatch, Solver};
    ///
    /// let laws = ndarray::array![[0.5, 0.5, 0.0], [0.1, 0.2, 0.7]];
    /// let rows = RowBatch::dense(laws.view()).ball(Ball::Cvar).radius(0.5);
    /// let worst = Solver::new().worst_case(rows, &[1.0, 2.0, 3.0])?;
    /// assert!((worst[0] - 1.0).abs() < 1e-12 && (worst[1] - 2.2).abs() < 1e-12);
    /// # Ok::<(), rcmdp::Error>(())
    /// ```
    pub fn worst_case(&self, rows: RowBatch, values: &[f64]) -> Result<Vec<f64>> {
        self.prepare(rows)?.worst_case(values)
    }

    /// Checks and lays out rows once, for many calls. They are solved in f64 on the CPU, unless [`Self::verify`] is off;
    /// only then is a GPU used, and only if it is asked for.
    pub fn prepare(&self, rows: RowBatch) -> Result<PreparedRows> {
        let problem = rows.into_problem()?;
        let (values, laws) = engine::prepare_rows(&problem, &self.settings)?;
        let settings = Settings { progress: None, ..self.settings.clone() };
        Ok(PreparedRows {
            every_row: vec![true; problem.layer(0).row_count()],
            problem,
            settings,
            values,
            laws,
        })
    }
}

impl PreparedRows {
    /// The lowest mean of `values` over the set of each row.
    pub fn worst_case(&mut self, values: &[f64]) -> Result<Vec<f64>> {
        let weights = [weight(&self.problem, values)?];
        let ask =
            Ask { weights: &weights, future: values, wanted: &self.every_row, sharing: Sharing::Unshared };
        let mut worst = vec![0.0; self.every_row.len()];
        self.settings.on_threads(|| self.values.values(ask, &mut worst)).map(|()| worst)
    }

    /// The laws that attain those means. They are always found in f64.
    pub fn worst_laws(&mut self, values: &[f64]) -> Result<WorstLaws> {
        let (weights, layer) = ([weight(&self.problem, values)?], self.problem.layer(0));
        let ask =
            Ask { weights: &weights, future: values, wanted: &self.every_row, sharing: Sharing::Unshared };
        let mut found = WorstLaws { first_entry: vec![0], ..WorstLaws::default() };
        self.settings.on_threads(|| {
            self.laws.laws(ask, &mut |row, law| {
                for to in tidy(layer, row, law.to_vec()) {
                    found.next.push(to.node as u32);
                    found.probability.push(to.probability);
                }
                found.first_entry.push(found.next.len());
            });
            Ok(())
        })?;
        Ok(found)
    }
}

/// Checks the values. The rows pay nothing, so their signal's weight only sets the unit that a back end works in; this
/// one makes that the size of the values.
fn weight(problem: &Problem, values: &[f64]) -> Result<f64> {
    let outcomes = problem.node_count();
    require!(
        values.len() == outcomes,
        "there are {} values, but the rows have {outcomes} outcomes",
        values.len()
    );
    if let Some(at) = values.iter().position(|value| value.is_nan() || value.abs() > limits::MAX_PAYOFF) {
        limits::check_payoff(&format!("values[{at}]"), values[at])?;
    }
    Ok(unit_for(values.iter().fold(0.0, |size: f64, value| size.max(value.abs()))) / unit_for(0.0))
}
