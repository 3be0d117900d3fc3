//! Evaluates a policy on several drawn models at once. With a model in each SIMD lane, nothing needs to be gathered.

use std::array::from_fn;

use pulp::{Arch, Simd, WithSimd};

use crate::Result;
use crate::backend::{Take, Walk, Walker};

type Lanes = [f64; CpuWalker::LANES];

pub(crate) struct CpuWalker<'a>(pub &'a Walk);

impl CpuWalker<'_> {
    pub const LANES: usize = 8;
}

impl Walker for CpuWalker<'_> {
    fn lanes(&self) -> usize {
        Self::LANES
    }

    fn totals(&mut self, laws: &[f64], payoffs: &[f64]) -> Result<Vec<f64>> {
        let (walk, laws, payoffs) = (self.0, laws.as_chunks().0, payoffs.as_chunks().0);
        let total = |signal: usize| {
            let payoffs = &payoffs[signal * walk.row_count()..];
            Arch::new().dispatch(Pass { walk, signal, laws, payoffs })
        };
        Ok((0..walk.discounts.len()).flat_map(total).collect())
    }
}

/// One signal's backward pass.
struct Pass<'a> {
    walk: &'a Walk,
    signal: usize,
    laws: &'a [Lanes],
    payoffs: &'a [Lanes],
}

impl Pass<'_> {
    #[inline(always)]
    fn q(&self, row: usize, later: &[Lanes]) -> Lanes {
        let entries = self.walk.first_entry[row] as usize..self.walk.first_entry[row + 1] as usize;
        let mut mean = Lanes::default();
        for (law, &next) in self.laws[entries.clone()].iter().zip(&self.walk.next[entries]) {
            let worth = &later[next as usize];
            mean = from_fn(|lane| mean[lane] + law[lane] * worth[lane]);
        }
        let (paid, discount) = (&self.payoffs[row], self.walk.discounts[self.signal]);
        from_fn(|lane| paid[lane] + discount * mean[lane])
    }
}

impl WithSimd for Pass<'_> {
    type Output = Lanes;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Lanes {
        let (walk, ends) = (self.walk, &self.walk.end_values[self.signal]);
        let mut later: Vec<Lanes> = ends.iter().map(|&end| [end; CpuWalker::LANES]).collect();
        let mut values = later.clone();
        for step in (0..walk.horizon).rev() {
            let takes = &walk.takes[walk.takes_index(step)];
            for (node, value) in values.iter_mut().enumerate() {
                let own = &takes.all[takes.first[node] as usize..takes.first[node + 1] as usize];
                *value = [if own.is_empty() { ends[node] } else { 0.0 }; CpuWalker::LANES];
                for &Take { row, share } in own {
                    let q = self.q(row as usize, &later);
                    *value = from_fn(|lane| value[lane] + share * q[lane]);
                }
            }
            std::mem::swap(&mut values, &mut later);
        }
        from_fn(|lane| walk.start.iter().zip(&later).map(|(mass, value)| mass * value[lane]).sum())
    }
}
