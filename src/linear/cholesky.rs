//! The factor `L` of `Λ = L Lᵀ`, within the envelope of `Λ`.
//!
//! It solves for `Λ⁻¹ b` in two sweeps over the envelope. The diagonal of `Z = Λ⁻¹` comes from Takahashi's recurrence,
//! which runs from the last column to the first and never needs an entry of `Z` outside the envelope:
//!
//! ```text
//! Z_ij = δ_ij / L_jj² - Σ_{k > j} Z_ik L_kj / L_jj        for i ≥ j
//! ```

use super::Envelope;
use crate::Result;
use crate::progress::Monitor;
use crate::simd::vectorised;

/// Right-hand sides are solved this many at a time, which is as many as the vector registers hold.
const PANEL: usize = 16;

#[derive(Debug)]
pub(crate) struct Cholesky(Envelope);

/// In eight independent chains, which become vector lanes.
#[inline(always)]
fn dot(one: &[f64], other: &[f64]) -> f64 {
    let (ours, our_rest) = one.as_chunks::<8>();
    let (theirs, their_rest) = other[..one.len()].as_chunks::<8>();
    let mut lanes = [0.0; 8];
    for (ours, theirs) in ours.iter().zip(theirs) {
        (0..8).for_each(|lane| lanes[lane] += ours[lane] * theirs[lane]);
    }
    lanes.iter().sum::<f64>() + our_rest.iter().zip(their_rest).map(|(a, b)| a * b).sum::<f64>()
}

impl Cholesky {
    /// Its numbers are not finite unless the matrix is positive definite to working precision.
    pub fn new(mut matrix: Envelope, monitor: &Monitor) -> Result<Self> {
        let mut own = Vec::new();
        for row in 0..matrix.side() {
            monitor.check()?;
            let first = matrix.first(row);
            let span = matrix.span(row);
            own.clear();
            own.extend(&matrix.entries[span.clone()]);
            vectorised(
                #[inline(always)]
                || {
                    for column in first..row {
                        let (earlier, pivot) = matrix.row(column);
                        let shared = earlier.len().min(column - first);
                        let at = column - first;
                        own[at] = (own[at] - dot(&own[at - shared..at], &earlier[earlier.len() - shared..]))
                            / pivot;
                    }
                    let at = row - first;
                    own[at] = (own[at] - dot(&own[..at], &own[..at])).sqrt();
                },
            );
            matrix.entries[span].copy_from_slice(&own);
        }
        Ok(Self(matrix))
    }

    /// The number of entries.
    pub fn size(&self) -> usize {
        self.0.entries.len()
    }

    pub fn is_diagonal(&self) -> bool {
        self.size() == self.0.side()
    }

    /// Replaces each of some vectors, laid end to end, by `Λ⁻¹` times it.
    pub fn solve(&self, vectors: &mut [f64]) {
        let side = self.0.side();
        vectorised(
            #[inline(always)]
            || {
                if vectors.len() == side {
                    return self.solve_panel::<1>(vectors);
                }
                for panel in vectors.chunks_mut(PANEL * side) {
                    self.solve_panel::<PANEL>(panel);
                }
            },
        );
    }

    /// [`Self::solve`], for so many vectors that the caller may want to stop meanwhile.
    pub fn solve_many(&self, vectors: &mut [f64], monitor: &Monitor) -> Result<()> {
        vectors.chunks_mut(PANEL * self.0.side()).try_for_each(|panel| {
            self.solve(panel);
            monitor.check()
        })
    }

    #[inline(always)]
    fn solve_panel<const LANES: usize>(&self, vectors: &mut [f64]) {
        let Self(factor) = self;
        let side = factor.side();
        let mut panel = vec![[0.0; LANES]; side];
        for (lane, vector) in vectors.chunks(side).enumerate() {
            vector.iter().zip(&factor.place).for_each(|(&number, &at)| panel[at][lane] = number);
        }
        for at in 0..side {
            let (row, pivot) = factor.row(at);
            let mut own = panel[at];
            for (&entry, earlier) in row.iter().zip(&panel[at - row.len()..at]) {
                (0..LANES).for_each(|lane| own[lane] -= entry * earlier[lane]);
            }
            panel[at] = own.map(|number| number / pivot);
        }
        for at in (0..side).rev() {
            let (row, pivot) = factor.row(at);
            let own = panel[at].map(|number| number / pivot);
            panel[at] = own;
            for (&entry, earlier) in row.iter().zip(&mut panel[at - row.len()..at]) {
                (0..LANES).for_each(|lane| earlier[lane] -= entry * own[lane]);
            }
        }
        for (lane, vector) in vectors.chunks_mut(side).enumerate() {
            vector.iter_mut().zip(&factor.place).for_each(|(number, &at)| *number = panel[at][lane]);
        }
    }

    /// For each feature, `(Λ⁻¹)_ii`.
    pub fn inverse_diagonal(&self, monitor: &Monitor) -> Result<Vec<f64>> {
        let Self(factor) = self;
        let mut inverse = vec![0.0; factor.entries.len()];
        // The later rows that reach the current column, with that column of the factor and of the inverse.
        let mut below: Vec<usize> = Vec::new();
        let [mut column, mut product] = [(); 2].map(|()| vec![0.0; factor.side()]);
        for at in (0..factor.side()).rev() {
            monitor.check()?;
            let pivot = factor.row(at).1;
            let entry = |row: usize, column: usize| factor.span(row).end - 1 - (row - column);
            below.iter().for_each(|&row| column[row] = 0.0);
            below.retain(|&row| factor.first(row) <= at);
            for &row in &below {
                column[row] = factor.entries[entry(row, at)] / pivot;
                product[row] = 0.0;
            }
            vectorised(
                #[inline(always)]
                || {
                    for &row in &below {
                        let known = &inverse[entry(row, at + 1)..entry(row, row)];
                        let own = column[row];
                        product[row] += dot(known, &column[at + 1..]) + inverse[entry(row, row)] * own;
                        product[at + 1..].iter_mut().zip(known).for_each(|(sum, known)| *sum += own * known);
                    }
                },
            );
            below.iter().for_each(|&row| inverse[entry(row, at)] = -product[row]);
            inverse[entry(at, at)] =
                pivot.powi(-2) + below.iter().map(|&row| column[row] * product[row]).sum::<f64>();
            below.push(at);
        }
        Ok(factor.place.iter().map(|&at| inverse[factor.span(at).end - 1]).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::features::Sparse;

    #[test]
    fn a_shuffled_chain_stays_narrow_and_its_inverse_is_right() {
        // Neighbours in the chain are 37 apart in the numbering, and the last feature is in no row.
        let dimension = 102;
        let mut features = Sparse::default();
        (0..99).for_each(|link| {
            features.push([0, 1, 2].map(|next| ((link + next) * 37 % 101, 0.2 + next as f64)))
        });
        let rows: Vec<usize> = (0..99).collect();
        let mut lambda = Envelope::around(&features, &rows, dimension).unwrap();
        let mut whole = nalgebra::DMatrix::<f64>::identity(dimension, dimension);
        (0..dimension).for_each(|feature| lambda.add(feature, feature, 1.0));
        for row in rows {
            for (one, left) in features.row(row) {
                for (other, right) in features.row(row) {
                    lambda.add(one, other, left * right);
                    whole[(one, other)] += left * right;
                }
            }
        }
        let factor = Cholesky::new(lambda, &Monitor::default()).unwrap();
        assert!(factor.size() <= 4 * dimension, "{} entries", factor.size());

        let expected = whole.try_inverse().unwrap();
        let mut found = nalgebra::DMatrix::<f64>::identity(dimension, dimension);
        factor.solve(found.as_mut_slice());
        assert!((found - &expected).amax() < 1e-12);
        let diagonal = nalgebra::DVector::from(factor.inverse_diagonal(&Monitor::default()).unwrap());
        assert!((diagonal - expected.diagonal()).amax() < 1e-12);
    }
}
