//! Runs the sweep's χ² and KL kernels on a single row, which it spreads across the SIMD lanes.

use std::marker::PhantomData;

use pulp::{Arch, Simd, WithSimd};

use crate::backend::memory::Nominal;
use crate::cpu::rows::Rows;
use crate::cpu::vector::{Real, Vector};
use crate::cpu::{chi_squared, kl};
use crate::layout::Scalar;

/// A kernel's two halves, as a type, since they must be inlined where the instruction set is chosen.
pub(super) trait Tilt {
    fn solve<V: Vector>(rows: &mut Rows<V>, radius: V, guess: V) -> (V, V);
    fn law<V: Vector>(rows: &mut Rows<V>, dual: V, mass: V);
}

macro_rules! tilt {
    ($name:ident, $kernel:ident) => {
        pub(super) struct $name;

        impl Tilt for $name {
            #[inline(always)]
            fn solve<V: Vector>(rows: &mut Rows<V>, radius: V, guess: V) -> (V, V) {
                $kernel::solve(rows, radius, guess)
            }

            #[inline(always)]
            fn law<V: Vector>(rows: &mut Rows<V>, dual: V, mass: V) {
                $kernel::law(rows, dual, mass);
            }
        }
    };
}
tilt!(ChiSquared, chi_squared);
tilt!(Kl, kl);

/// One row's storage, and its last dual solution as the guess for the next values.
#[derive(Default)]
pub(super) struct SpreadRow {
    arch: Arch,
    /// The values and then the weights, each padded to whole vectors.
    entries: Vec<f64>,
    dual: f64,
}

impl SpreadRow {
    pub fn forget_guess(&mut self) {
        self.dual = 0.0;
    }

    /// Writes the worst law, and returns its mean.
    pub fn worst<K: Tilt>(&mut self, nominal: &Nominal, values: &[f64], law: &mut [f64]) -> f64 {
        self.arch.dispatch(Worst { row: self, nominal, values, law, kernel: PhantomData::<K> })
    }
}

struct Worst<'a, K> {
    row: &'a mut SpreadRow,
    nominal: &'a Nominal,
    values: &'a [f64],
    law: &'a mut [f64],
    kernel: PhantomData<K>,
}

impl<K: Tilt> WithSimd for Worst<'_, K> {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f64 {
        let Self { row, nominal, law, .. } = self;
        let zero = f64::zeros(simd);
        let padded = law.len().next_multiple_of(zero.lanes().len());
        row.entries.resize(2 * padded, 0.0);
        let (values, weights) = row.entries.split_at_mut(padded);
        // A kernel takes every value to be within reach, so a place with no mass repeats one that has some.
        let possible = nominal.masses.iter().position(|&mass| mass > 0.0).unwrap_or(0);
        for (outcome, (value, weight)) in values.iter_mut().zip(weights.iter_mut()).enumerate() {
            let mass = nominal.masses.get(outcome).copied().unwrap_or(0.0);
            *value = self.values[if mass > 0.0 { outcome } else { possible }];
            *weight = if mass > 0.0 { mass.max(f64::TINY) } else { 0.0 };
        }
        let mut rows = Rows { values, weights, spread: true, zero };
        let radius = zero.splat(nominal.budget).min(rows.huge());
        let (mean, dual) = K::solve(&mut rows, radius, zero.splat(row.dual));
        // The values are now heights, which have the same worst law.
        K::law(&mut rows, dual, zero.splat(1.0));
        law.copy_from_slice(&rows.values[..law.len()]);
        row.dual = dual.lanes()[0];
        mean.lanes()[0]
    }
}
