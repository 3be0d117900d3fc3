//! A ridge regression, by Cholesky's factor of `Λ`. Samples of the same pair are counted, so each pair's features are
//! squared once.

use std::sync::Arc;

use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView2};

use crate::Result;
use crate::linear::{Basis, Cholesky, Envelope, Fit, Inverse, Law, Samples, Storage};
use crate::model::limits;
use crate::progress::Monitor;
use crate::simd::vectorised;

/// Dense rows are multiplied this many at a time, which fits the cache.
const PANEL_ROWS: usize = 256;
/// A row with more than this share of the features is multiplied faster as a dense one.
const DENSE_SHARE: usize = 8;

pub(crate) fn fit(
    samples: &Samples,
    dimension: usize,
    ridge: f64,
    storage: Storage,
    monitor: &Monitor,
) -> Result<Fit> {
    let mut lambda = gram(samples, dimension, monitor)?;
    (0..dimension).for_each(|feature| lambda.add(feature, feature, ridge));
    let factor = Arc::new(Cholesky::new(lambda, monitor)?);
    let inverse = Inverse::Factored(factor.clone());
    let theta = samples
        .payoffs
        .iter()
        .map(|payoffs| inverse.times(samples.moment(&samples.by_row(payoffs.iter().copied()), dimension)));
    let theta = theta.collect();
    if storage == Storage::Whole {
        let mut whole = vec![0.0; dimension * dimension];
        whole.iter_mut().step_by(dimension + 1).for_each(|entry| *entry = 1.0);
        factor.solve_many(&mut whole, monitor)?;
        let whole: Arc<[f64]> = whole.into();
        return Ok(Fit::whole(whole.clone(), theta, whole_law(samples, &factor, whole, monitor)?));
    }
    let variances = factor.inverse_diagonal(monitor)?;
    let mut mix = samples.inflow().without_repeats(dimension);
    let law = if storage == Storage::Diagonal {
        mix.values
            .iter_mut()
            .zip(&mix.columns)
            .for_each(|(mass, &feature)| *mass *= variances[feature as usize]);
        Law::listed(mix, dimension)
    } else {
        Law { mix, basis: Basis::Inverse(factor) }
    };
    Ok(Fit { inverse, variances, theta, law: Arc::new(law) })
}

/// `Σ φ φᵀ`.
fn gram(samples: &Samples, dimension: usize, monitor: &Monitor) -> Result<Envelope> {
    let features = &samples.nodes.features;
    let counts = samples.counts();
    let logged: Vec<usize> = (0..counts.len()).filter(|&row| counts[row] > 0.0).collect();
    let mut sum = Envelope::around(features, &logged, dimension)?;
    let (dense, sparse): (Vec<usize>, Vec<usize>) =
        logged.iter().partition(|&&row| features.span(row).len() > 4 + dimension / DENSE_SHARE);
    for rows in sparse.chunks(PANEL_ROWS) {
        monitor.check()?;
        for &row in rows {
            for (i, left) in features.row(row) {
                features.row(row).for_each(|(j, right)| sum.add(i, j, counts[row] * (left * right)));
            }
        }
    }
    let side = if dense.is_empty() { 0 } else { dimension };
    let mut whole = Array2::zeros((side, side));
    for rows in dense.chunks(PANEL_ROWS) {
        monitor.check()?;
        let mut panel = vec![0.0; rows.len() * dimension];
        panel
            .chunks_mut(dimension)
            .zip(rows)
            .for_each(|(line, &row)| features.add_to(row, counts[row].sqrt(), line));
        general_mat_mul(1.0, &view(&panel, dimension).t(), &view(&panel, dimension), 1.0, &mut whole);
    }
    whole
        .indexed_iter()
        .filter(|(_, entry)| **entry != 0.0)
        .for_each(|((i, j), &entry)| sum.add(i, j, entry));
    Ok(sum)
}

fn view(numbers: &[f64], width: usize) -> ArrayView2<'_, f64> {
    let shaped = ArrayView2::from_shape((numbers.len() / width, width), numbers);
    shaped.expect("the rows are whole")
}

fn whole_law(samples: &Samples, factor: &Cholesky, inverse: Arc<[f64]>, monitor: &Monitor) -> Result<Law> {
    let dimension = inverse.len().isqrt();
    let entered = samples.entered();
    if let Some(mix) = samples.short_mix(&entered, dimension) {
        return Ok(Law { mix, basis: Basis::Rows(inverse) });
    }
    let mix = Law::own_rows(entered.into_iter());
    limits::fits_in_memory("a step's laws", 16.0 * (mix.values.len() * dimension) as f64)?;
    let mut masses = vec![0.0; mix.values.len() * dimension];
    vectorised(
        #[inline(always)]
        || {
            for (next, row) in samples.moves() {
                samples.nodes.features.add_to(
                    row,
                    1.0,
                    &mut masses[mix.starts[next] * dimension..][..dimension],
                );
            }
        },
    );
    factor.solve_many(&mut masses, monitor)?;
    Ok(Law { mix, basis: Basis::Rows(masses.into()) })
}
