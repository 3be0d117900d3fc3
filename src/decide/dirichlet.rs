//! Draws rows from the posterior. A row's law depends only on the seed, the number of the draw and the row's place in
//! the model, so every back end, number of threads and policy sees the same models.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::Gamma;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::model::Problem;
use crate::random::pick;

/// The draws from `first` on, one in each lane.
pub(super) struct Dirichlet<'a> {
    /// A [posterior mean](Problem::posterior_mean).
    mean: &'a Problem,
    seed: u64,
    first: usize,
    streams: Vec<Xoshiro256PlusPlus>,
    sums: Vec<f64>,
}

impl<'a> Dirichlet<'a> {
    pub fn new(mean: &'a Problem, seed: u64, first: usize, lanes: usize) -> Self {
        let streams = vec![Xoshiro256PlusPlus::seed_from_u64(seed); lanes];
        Self { mean, seed, first, streams, sums: vec![0.0; lanes] }
    }

    /// Fills `laws`, by entry and then lane, for a row of the problem's table.
    pub fn draw(&mut self, layer: usize, row: usize, laws: &mut [f64]) {
        let own = &self.mean.model().layers[layer];
        // The copies of a row that remember labels are all the same row of the world.
        let row = row % own.row_count();
        let (centre, lanes) = (&own.probability[own.entries(row)], self.streams.len());
        let weight = own.draws.as_ref().expect("a posterior mean has weights")[row];
        for (lane, stream) in self.streams.iter_mut().enumerate() {
            let place = [self.first + lane, layer, row].map(|number| (number as u64).to_le_bytes());
            *stream = Xoshiro256PlusPlus::seed_from_u64(xxh3_64_with_seed(place.as_flattened(), self.seed));
        }
        self.sums.fill(0.0);
        for (share, drawn) in centre.iter().zip(laws.chunks_exact_mut(lanes)) {
            // An entry with no count and no prior has no law, and stays impossible.
            let gamma = Gamma::new(share * weight, 1.0).ok();
            for ((mass, stream), sum) in drawn.iter_mut().zip(&mut self.streams).zip(&mut self.sums) {
                *mass = gamma.as_ref().map_or(0.0, |gamma| stream.sample(gamma));
                *sum += *mass;
            }
        }
        for (lane, sum) in self.sums.iter_mut().enumerate().filter(|(_, sum)| !sum.is_normal()) {
            // Tiny weights underflow. In their limit a draw puts all its mass on one entry.
            let entry = pick(0..centre.len(), |entry| centre[entry], self.streams[lane].random());
            (laws[entry * lanes + lane], *sum) = (1.0, 1.0);
        }
        for drawn in laws.chunks_exact_mut(lanes) {
            drawn.iter_mut().zip(&self.sums).for_each(|(mass, sum)| *mass /= sum);
        }
    }
}
