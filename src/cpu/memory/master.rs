//! The game restricted to the strategies found so far, as a small linear program that grows by rows and columns.
//!
//! It maximises the blend of two values over mixes of the policy's picks. Each law bounds its signal's value by the
//! mix's mean under that law. The multipliers of those bounds are the adversaries' mixes.

use crate::backend::memory::blend;

/// Costs and infeasibilities below this are rounding.
const ROUNDING: f64 = 1e-13;
const LEAST_PIVOT: f64 = 1e-11;
/// Degenerate pivots can cycle. The caller checks every answer, so an unfinished one only wastes a round.
const MOST_PIVOTS: usize = 100;
/// A strategy that has had no weight for this many rounds is dropped. Pivots are most of a game's time, and the
/// best mixes remember what it gave.
const MOST_IDLE_ROUNDS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Variable {
    Value,
    /// The weight of a pick.
    Pick(usize),
    /// The slack in the bound of a law.
    Law(usize),
}

#[derive(Clone, Copy)]
struct Label {
    variable: Variable,
    /// The round of its last pivot.
    since: usize,
}

/// A condensed simplex tableau. Each row gives a basic variable as its entry 0 plus the others times the nonbasic
/// variables. The first two rows are the values, which are free and never leave.
pub(super) struct Master {
    weight: f64,
    rows: Vec<Vec<f64>>,
    basic: Vec<Label>,
    /// Entry 0 only holds the place of the constant.
    nonbasic: Vec<Label>,
    round: usize,
}

impl Master {
    /// With pick 0, and laws 0 and 1 for the two signals. Means are measured from theirs.
    pub fn new(weight: f64) -> Self {
        let label = |variable| Label { variable, since: 0 };
        Self {
            // Both signals need some weight to have multipliers.
            weight: weight.clamp(1e-9, 1.0 - 1e-9),
            rows: vec![vec![0.0, -1.0, 0.0], vec![0.0, 0.0, -1.0], vec![1.0, 0.0, 0.0]],
            basic: [Variable::Value, Variable::Value, Variable::Pick(0)].map(label).into(),
            nonbasic: [Variable::Value, Variable::Law(0), Variable::Law(1)].map(label).into(),
            round: 0,
        }
    }

    fn cost(&self, column: usize) -> f64 {
        blend(self.weight, [self.rows[0][column], self.rows[1][column]])
    }

    /// The picks that have weight.
    pub fn picks(&self) -> impl Iterator<Item = (usize, f64)> {
        self.basic.iter().zip(&self.rows).filter_map(|(label, row)| match label.variable {
            Variable::Pick(pick) if row[0] > 0.0 => Some((pick, row[0])),
            _ => None,
        })
    }

    /// The laws that have weight, in proportion among those of one signal.
    pub fn laws(&self) -> impl Iterator<Item = (usize, f64)> {
        self.nonbasic.iter().enumerate().filter_map(|(column, label)| match label.variable {
            Variable::Law(law) if self.cost(column) < 0.0 => Some((law, -self.cost(column))),
            _ => None,
        })
    }

    /// Adds a pick, given its mean under each law, and optimises again.
    pub fn add_pick(&mut self, pick: usize, mean: impl Fn(usize) -> f64) {
        let under = |label: &Label| if let Variable::Law(law) = label.variable { mean(law) } else { 0.0 };
        let mut uses: Vec<f64> = self.nonbasic.iter().map(under).collect();
        uses[0] = 1.0;
        for (row, label) in self.rows.iter_mut().zip(&self.basic) {
            row.push(under(label) - super::dot(row, &uses));
        }
        self.nonbasic.push(Label { variable: Variable::Pick(pick), since: self.round });
        for _ in 0..MOST_PIVOTS {
            let gaining = (1..self.nonbasic.len()).map(|column| (column, -self.cost(column)));
            let Some(column) = least(gaining.filter(|(_, loss)| *loss < -ROUNDING)) else { break };
            let limiting = self.rows.iter().enumerate().skip(2).filter(|(_, row)| row[column] < -LEAST_PIVOT);
            // The added rounding breaks ties towards large pivots.
            let room = limiting.map(|(index, row)| (index, (row[0].max(0.0) + ROUNDING) / -row[column]));
            let Some(row) = least(room) else { break };
            self.pivot(row, column);
        }
    }

    /// Adds a law's bound on a signal, given each pick's mean under it. [`Self::restore`] comes next.
    pub fn add_law(&mut self, signal: usize, law: usize, mean: impl Fn(usize) -> f64) {
        let of = |label: &Label| if let Variable::Pick(pick) = label.variable { mean(pick) } else { 0.0 };
        let mut added: Vec<f64> =
            self.nonbasic.iter().zip(&self.rows[signal]).map(|(label, value)| of(label) - value).collect();
        for (row, label) in self.rows.iter().zip(&self.basic) {
            super::add_scaled(&mut added, of(label), row);
        }
        if added[0] < -ROUNDING {
            self.rows.push(added);
            self.basic.push(Label { variable: Variable::Law(law), since: self.round });
        }
    }

    /// Makes the mix keep every bound, by the dual simplex method, and ends the round.
    pub fn restore(&mut self) {
        for _ in 0..MOST_PIVOTS {
            let values = self.rows.iter().map(|row| row[0]).enumerate().skip(2);
            let Some(row) = least(values.filter(|(_, value)| *value < -ROUNDING)) else { break };
            let helping = self.rows[row].iter().enumerate().skip(1).filter(|(_, rate)| **rate > LEAST_PIVOT);
            let loss =
                helping.map(|(column, rate)| (column, ((-self.cost(column)).max(0.0) + ROUNDING) / rate));
            let Some(column) = least(loss) else { break };
            self.pivot(row, column);
        }
        self.round += 1;
        let idle = |label: &Label| self.round - label.since > MOST_IDLE_ROUNDS;
        while let Some(row) =
            self.basic.iter().position(|label| idle(label) && matches!(label.variable, Variable::Law(_)))
        {
            self.basic.swap_remove(row);
            self.rows.swap_remove(row);
        }
        while let Some(column) =
            self.nonbasic.iter().position(|label| idle(label) && matches!(label.variable, Variable::Pick(_)))
        {
            self.nonbasic.swap_remove(column);
            self.rows.iter_mut().for_each(|row| _ = row.swap_remove(column));
        }
    }

    fn pivot(&mut self, row: usize, column: usize) {
        let mut solved = std::mem::take(&mut self.rows[row]);
        let scale = -1.0 / std::mem::replace(&mut solved[column], -1.0);
        solved.iter_mut().for_each(|entry| *entry *= scale);
        for other in self.rows.iter_mut().filter(|other| !other.is_empty()) {
            let factor = std::mem::take(&mut other[column]);
            super::add_scaled(other, factor, &solved);
        }
        self.rows[row] = solved;
        std::mem::swap(&mut self.basic[row], &mut self.nonbasic[column]);
        (self.basic[row].since, self.nonbasic[column].since) = (self.round, self.round);
    }
}

/// The index with the least key.
fn least(keys: impl Iterator<Item = (usize, f64)>) -> Option<usize> {
    keys.reduce(|best, other| if other.1 < best.1 { other } else { best }).map(|(index, _)| index)
}
