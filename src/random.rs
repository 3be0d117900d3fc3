//! Seeded random numbers. No type of `rand` is public, so upgrading it breaks nobody.

use rand::{RngExt, SeedableRng};
use std::ops::Range;

use rand::rngs::ChaCha8Rng;
use rand_distr::Binomial;

pub(crate) fn random_stream(seed: u64, stream: u64) -> ChaCha8Rng {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream(stream);
    random
}

/// The option that a uniform draw falls in, for probabilities that sum to 1. Rounding never picks one at 0.
pub(crate) fn pick(options: Range<usize>, probability: impl Fn(usize) -> f64, draw: f64) -> usize {
    let (mut left, mut chosen) = (draw, options.start);
    for option in options.filter(|&option| probability(option) > 0.0) {
        (left, chosen) = (left - probability(option), option);
        if left < 0.0 {
            break;
        }
    }
    chosen
}

/// One row's own stream of random numbers.
#[derive(Debug)]
pub struct Random(ChaCha8Rng);

impl Random {
    /// One of a seed's independent streams.
    pub fn new(seed: u64, stream: u64) -> Self {
        Self(random_stream(seed, stream))
    }

    /// Uniform from 0 up to, but not including, 1.
    pub fn uniform(&mut self) -> f64 {
        self.0.random()
    }

    /// 64 random bits, for seeding a generator of your own.
    pub fn bits(&mut self) -> u64 {
        self.0.random()
    }

    /// How often each outcome comes up in `count` draws, in a time that does not depend on `count`. Outcomes are
    /// drawn in proportion to their weights, and one whose weight is not positive never is.
    pub fn multinomial(&mut self, count: u64, weights: &[f64]) -> Vec<u64> {
        // Summed from the end, so that the last possible outcome has a share of exactly 1.
        let mut rest = 0.0;
        let shares = weights.iter().rev().map(|weight| {
            rest += weight.max(0.0);
            weight / rest
        });
        let (shares, mut left) = (shares.collect::<Vec<_>>(), count);
        let draw = |share: f64| {
            let drawn = Binomial::new(left, share).map_or(0, |law| self.0.sample(law).min(left));
            left -= drawn;
            drawn
        };
        shares.into_iter().rev().map(draw).collect()
    }
}
