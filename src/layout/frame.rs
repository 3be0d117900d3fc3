//! Scales and centres payoffs, so that single precision spends its digits on what differs between actions.

use rayon::prelude::*;

use super::Scalar;
use crate::backend::Tilt;
use crate::model::{Payoffs, Problem, Signal, nearest_zero};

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

/// The unit of numbers up to a size. It is a power of two, so that scaling rounds nothing.
pub(crate) fn unit_for(size: f64) -> f64 {
    size.max(1e-150).log2().ceil().exp2()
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

impl Blend {
    /// The same sum, as it counts at a step.
    pub fn faded(&self, problem: &Problem, step: usize) -> Self {
        let fade = |&(signal, factor): &(usize, f64)| {
            (signal, factor * problem.fade(problem.signals()[signal], step))
        };
        Self { terms: self.terms.iter().map(fade).collect(), ..*self }
    }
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
            let end_values = problem.account(*signal).end_values.iter().flat_map(|values| values.iter());
            let size = end_values.fold(low.abs().max(high.abs()), |size, value| size.max(value.abs()));
            let unit = unit_for(size);
            // What a centre leaves out is added back as one constant for all steps.
            Scale { unit, centre: if problem.has_one_discount() { nearest_zero(low, high) } else { 0.0 } }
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

    /// For each signal, what a move that ends the episode in each node adds to its stored payoff; empty if nothing.
    pub fn ending_payoffs<T: Scalar>(&self, problem: &Problem) -> Vec<Vec<T>> {
        let of_signal = |(&signal, scale): (&Signal, &Scale)| {
            let account = problem.account(signal);
            let values = account.end_values.iter().flat_map(|values| values.iter());
            values.map(|value| T::of(signal.sign * account.discount * value / scale.unit)).collect()
        };
        problem.signals().iter().zip(&self.scales).map(of_signal).collect()
    }
}
