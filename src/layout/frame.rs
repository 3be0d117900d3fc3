//! Scales and centres payoffs, so that single precision spends its digits on what differs between actions.

use rayon::prelude::*;

use super::Scalar;
use crate::backend::Tilt;
use crate::model::{Payoffs, Problem, nearest_zero};

/// A signed payoff is stored as `(payoff - centre) / unit`.
///
/// A centre is the point of a range nearest to zero, never its middle or its end: one catastrophic payoff must
/// not cost the ordinary ones their precision.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scale {
    pub unit: f64,
    pub centre: f64,
}

impl Scale {
    #[inline]
    pub fn store<T: Scalar>(self, payoff: f64) -> T {
        T::of((payoff - self.centre) / self.unit)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub scales: Vec<Scale>,
}

/// A weighted sum of signals, itself scaled and centred.
#[derive(Clone, Debug)]
pub(crate) struct Blend {
    /// The signals that take part, each with the factor on its stored payoffs.
    pub terms: Vec<(usize, f64)>,
    pub unit: f64,
    /// What the stored payoffs leave out of every move, in units of `unit`.
    pub centre: f64,
}

impl Frame {
    pub fn new(problem: &Problem) -> Self {
        let scales = problem.signals().iter().map(|signal| {
            let widen = |a: (f64, f64), b: (f64, f64)| (a.0.min(b.0), a.1.max(b.1));
            let none = (f64::INFINITY, f64::NEG_INFINITY);
            let ranges = problem.layers().iter().map(|layer| {
                let payoffs = layer.payoffs[signal.column].values().par_iter().with_min_len(1 << 16);
                payoffs.map(|payoff| (signal.sign * payoff, signal.sign * payoff)).reduce(|| none, widen)
            });
            let (low, high) = ranges.fold(none, widen);
            // A power of two, so that scaling rounds nothing.
            let unit = low.abs().max(high.abs()).max(1e-150).log2().ceil().exp2();
            Scale { unit, centre: nearest_zero(low, high) }
        });
        Self { scales: scales.collect() }
    }

    pub fn blend(&self, weights: &[f64]) -> Blend {
        let weighted = || self.scales.iter().zip(weights);
        let unit: f64 = weighted().map(|(scale, weight)| weight * scale.unit).sum();
        let terms = weighted().map(|(scale, weight)| weight * scale.unit / unit).enumerate();
        Blend {
            terms: terms.filter(|(_, factor)| *factor > 0.0).collect(),
            unit,
            centre: weighted().map(|(scale, weight)| weight * scale.centre).sum::<f64>() / unit,
        }
    }

    pub fn only(&self, signal: usize) -> Blend {
        let Scale { unit, centre } = self.scales[signal];
        Blend { terms: vec![(signal, 1.0)], unit, centre: centre / unit }
    }

    /// The same tilt, with pulls per unit of the stored Q values.
    pub fn store_tilt<T: Scalar>(&self, tilt: &Tilt) -> Tilt {
        let pull =
            tilt.pull.iter().zip(&self.scales).map(|(pull, scale)| (pull * scale.unit).min(1.0 / T::TINY));
        Tilt { pull: pull.collect(), ..tilt.clone() }
    }

    /// For each signal, its stored payoff for entering each node; empty unless it is of the kind next-state.
    pub fn arrival_payoffs<T: Scalar>(&self, problem: &Problem) -> Vec<Vec<T>> {
        let signals = problem.signals().iter().zip(&self.scales);
        signals
            .map(|(signal, scale)| match &problem.layer(0).payoffs[signal.column] {
                Payoffs::NextState(payoffs) => {
                    payoffs.iter().map(|payoff| scale.store(signal.sign * payoff)).collect()
                }
                _ => Vec::new(),
            })
            .collect()
    }
}
