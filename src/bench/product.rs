//! A plain f32 sparse product, which is the floor under any robust sweep.

use std::hint::black_box;
use std::time::Instant;

use rayon::prelude::*;

use crate::Result;
use crate::model::{Layer, limits};

const REPEATS: usize = 3;

/// The best time for one transition.
pub(super) fn nanoseconds(layer: &Layer) -> Result<f64> {
    limits::fits_in_memory("the plain product", 4.0 * (layer.entry_count() + layer.row_count()) as f64)?;
    let probability: Vec<f32> = layer.probability.par_iter().map(|&probability| probability as f32).collect();
    let values: Vec<f32> = (1..layer.first_row.len()).map(|node| node as f32).collect();
    let mut means = vec![0.0f32; layer.row_count()];
    let once = |_| {
        let started = Instant::now();
        means.par_iter_mut().with_min_len(1024).enumerate().for_each(|(row, mean)| {
            let entries = layer.next[layer.entries(row)].iter().zip(&probability[layer.entries(row)]);
            *mean = entries.map(|(&next, probability)| probability * values[next as usize]).sum();
        });
        black_box(&means);
        started.elapsed().as_secs_f64()
    };
    Ok(1e9 * (0..REPEATS).map(once).fold(f64::INFINITY, f64::min) / layer.entry_count() as f64)
}
