//! The small linear program that mixes known policies and prices the constraints.

/// Bland's rule ends long before this, unless rounding makes it cycle.
const MAX_PIVOTS: usize = 20_000;
const SMALLEST_PIVOT: f64 = 1e-13;

/// A policy's reward, and its surplus over each floor. As a function of the prices it is a plane.
#[derive(Clone, Debug)]
pub(super) struct Plane {
    pub reward: f64,
    pub surplus: Vec<f64>,
}

impl Plane {
    pub fn at(&self, prices: &[f64]) -> f64 {
        self.reward + self.surplus.iter().zip(prices).map(|(surplus, price)| surplus * price).sum::<f64>()
    }
}

pub(super) struct Mix {
    /// One for each plane; they sum to 1.
    pub shares: Vec<f64>,
    /// Where the highest plane is lowest.
    pub prices: Vec<f64>,
}

/// The mix of planes with the most reward, when a shortfall on constraint `k` costs `caps[k]` a unit.
///
/// A dense simplex. Its columns are the planes, then each constraint's shortfall, then each one's excess, then the
/// right-hand side. Its rows are the constraints, then the sum of the shares.
pub(super) fn best_mix(planes: &[Plane], caps: &[f64]) -> Mix {
    let (count, constraints) = (planes.len(), caps.len());
    let (shortfall, excess, rhs) = (count, count + constraints, count + 2 * constraints);
    let mut tableau =
        Tableau { rows: vec![vec![0.0; rhs + 1]; constraints + 1], basis: vec![0; constraints + 1] };
    for (k, row) in tableau.rows[..constraints].iter_mut().enumerate() {
        row.iter_mut().zip(planes).for_each(|(cell, plane)| *cell = plane.surplus[k]);
        (row[shortfall + k], row[excess + k]) = (1.0, -1.0);
    }
    tableau.rows[constraints][..count].fill(1.0);
    tableau.rows[constraints][rhs] = 1.0;
    tableau.pivot(constraints, 0);
    for k in 0..constraints {
        tableau.pivot(k, if planes[0].surplus[k] < 0.0 { shortfall + k } else { excess + k });
    }

    let rewards = planes.iter().map(|plane| plane.reward);
    let worth: Vec<f64> =
        rewards.chain(caps.iter().map(|cap| -cap)).chain(caps.iter().map(|_| 0.0)).collect();
    for _ in 0..MAX_PIVOTS {
        let Some(column) = (0..rhs).find(|&column| tableau.gain(&worth, column) > 0.0) else { break };
        let limiting = tableau.rows.iter().enumerate().filter(|(_, row)| row[column] > SMALLEST_PIVOT);
        let ratios =
            limiting.map(|(index, row)| (row[rhs].max(0.0) / row[column], tableau.basis[index], index));
        let Some((.., row)) = ratios.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))) else { break };
        tableau.pivot(row, column);
    }

    let mut shares = vec![0.0; count];
    for (row, &column) in tableau.rows.iter().zip(&tableau.basis).filter(|(_, column)| **column < count) {
        shares[column] = row[rhs].max(0.0);
    }
    let price = |k: usize| (-tableau.gain(&worth, excess + k)).clamp(0.0, caps[k]);
    Mix { shares, prices: (0..constraints).map(price).collect() }
}

struct Tableau {
    rows: Vec<Vec<f64>>,
    basis: Vec<usize>,
}

impl Tableau {
    fn pivot(&mut self, row: usize, column: usize) {
        let scaled: Vec<f64> = self.rows[row].iter().map(|cell| cell / self.rows[row][column]).collect();
        for other in &mut self.rows {
            let factor = other[column];
            other.iter_mut().zip(&scaled).for_each(|(cell, scaled)| *cell -= factor * scaled);
        }
        (self.rows[row], self.basis[row]) = (scaled, column);
    }

    /// The reduced cost of a column, or 0 where it is within rounding of that.
    fn gain(&self, worth: &[f64], column: usize) -> f64 {
        let terms = self.rows.iter().zip(&self.basis).map(|(row, &basic)| worth[basic] * row[column]);
        let gain = worth[column] - terms.clone().sum::<f64>();
        if gain.abs() > 1e-13 * (1.0 + terms.map(f64::abs).sum::<f64>()) { gain } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn planes() -> [Plane; 3] {
        [(1.0, -1.0), (0.0, 1.0), (0.8, -0.2)]
            .map(|(reward, surplus)| Plane { reward, surplus: vec![surplus] })
    }

    #[test]
    fn mixes_the_two_planes_that_bracket_the_floor() {
        let Mix { shares, prices } = best_mix(&planes(), &[1e6]);
        for (found, expected) in shares.iter().chain(&prices).zip([0.0, 1.0 / 6.0, 5.0 / 6.0, 2.0 / 3.0]) {
            assert!((found - expected).abs() < 1e-12, "{shares:?} at {prices:?}");
        }
    }

    #[test]
    fn a_cheap_shortfall_is_bought() {
        let Mix { shares, prices } = best_mix(&planes(), &[0.5]);
        assert_eq!((shares, prices), (vec![0.0, 0.0, 1.0], vec![0.5]));
    }
}
