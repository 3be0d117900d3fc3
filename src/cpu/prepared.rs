//! The values of all rows, laid out once for many calls.

use pulp::Arch;
use rayon::prelude::*;

use super::slices::Backup;
use super::stage::Stage;
use super::wasserstein::FIRST_DEPTH;
use super::{Real, TiledModel, parts};
use crate::Result;
use crate::backend::{Ask, RowSolver};
use crate::model::Problem;

pub(crate) struct PreparedCpu<T> {
    model: TiledModel<T>,
    /// By slot. The last dual solutions are the next guesses.
    duals: Vec<T>,
    hull_depth: usize,
}

impl<T: Real> PreparedCpu<T> {
    pub fn new(problem: &Problem) -> Result<Self> {
        let model = TiledModel::whole(problem, Arch::new())?;
        Ok(Self { duals: vec![T::zero(); model.layers[0].slot_count()], model, hull_depth: FIRST_DEPTH })
    }
}

impl<T: Real> RowSolver for PreparedCpu<T> {
    /// Every row must be wanted.
    fn values(&mut self, ask: Ask, q: &mut [f64]) -> Result<()> {
        let Self { model, duals, hull_depth } = self;
        let blend = model.layout.frame.blend(ask.weights);
        let (arrival, left_out) = model.layout.arrival::<T>(&blend, ask.future);
        let stage = Stage::new(&model.layout, 0, &blend, &arrival, *hull_depth);
        let blocks = &model.layers[0].blocks;
        let duals = parts(duals, blocks.iter().map(|block| block.slot_row.len()));
        let q = parts(q, blocks.iter().map(|block| block.rows.len()));
        (blocks, duals, q).into_par_iter().for_each_init(Vec::new, |stored, (block, duals, q)| {
            stored.resize(q.len(), T::zero());
            model.arch.dispatch(Backup { stage: &stage, block, radii: &[], duals, q: stored });
            q.iter_mut().zip(stored).for_each(|(q, stored)| *q = blend.unit * (stored.wide() + left_out));
        });
        *hull_depth = stage.hulls.as_ref().map_or(FIRST_DEPTH, |hulls| hulls.next_depth());
        Ok(())
    }
}
