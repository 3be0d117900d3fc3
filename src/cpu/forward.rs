//! The forward step of one signal: mass moves on under the worst laws that its dual solutions fix.

use rayon::prelude::*;

use super::slices::Spread;
use super::stage::Stage;
use super::tables::SignalTable;
use super::wasserstein::FIRST_DEPTH;
use super::{Real, TiledModel};
use crate::backend::{Flow, Turn};
use crate::layout::{Blend, Block, Selection};

/// A step is cut into at most this many parts, each summed on its own. The cut does not depend on the number of
/// threads, so neither does the rounding.
const MAX_PARTS: usize = 16;
/// A row with less mass is skipped. It is far below [`crate::backend::UNREACHED`], and keeps subnormals out.
const NEGLIGIBLE_MASS: f64 = 1e-20;

/// One signal's mass on its way through the steps.
pub(super) struct Current<T> {
    blend: Blend,
    mass: Vec<T>,
    hull_depth: usize,
}

impl<T: Real> Current<T> {
    pub fn new(model: &TiledModel<T>, signal: usize) -> Self {
        let mass = model.problem().start_mass().iter().map(|&mass| T::of(mass)).collect();
        Self { blend: model.layout.frame.only(signal), mass, hull_depth: FIRST_DEPTH }
    }

    pub fn step(
        &mut self,
        model: &TiledModel<T>,
        turn: Turn,
        flow: Flow,
        held: &[T],
        own: &mut SignalTable<T>,
    ) {
        let SignalTable { record, occupancy, average } = own;
        std::mem::swap(occupancy, &mut self.mass);
        let inertia = T::of(flow.inertia);
        for (average, &mass) in average.iter_mut().zip(occupancy.iter()) {
            *average = inertia * (*average).max(T::of(NEGLIGIBLE_MASS)) + (T::one() - inertia) * mass;
        }
        let Some(next_layer) = turn.next_layer else { return };
        let blend = self.blend.faded(model.problem(), turn.step);
        let stage = Stage::new(&model.layout, turn.layer, &blend, &record.arrival, self.hull_depth);
        let sender =
            Sender { model, stage: &stage, occupancy, held, radii: &record.radii, faint: T::of(flow.faint) };
        sender.send(&model.layers[turn.layer].blocks, &record.duals, &mut self.mass);
        for (mass, &live) in self.mass.iter_mut().zip(&model.layers[next_layer].live) {
            *mass = if live { *mass } else { T::zero() };
        }
        self.hull_depth = stage.hulls.as_ref().map_or(FIRST_DEPTH, |hulls| hulls.next_depth());
    }
}

struct Sender<'a, T> {
    model: &'a TiledModel<T>,
    stage: &'a Stage<'a, T>,
    occupancy: &'a [T],
    held: &'a [T],
    radii: &'a [T],
    faint: T,
}

/// A block with its dual solutions.
type Task<'a, T> = (&'a Block<T>, &'a [T]);

impl<T: Real> Sender<'_, T> {
    fn send(&self, blocks: &[Block<T>], mut duals: &[T], arriving: &mut [T]) {
        let nodes = self.occupancy.len();
        let tasks: Vec<Task<T>> = blocks
            .iter()
            .map(|block| (block, duals.split_off(..block.slot_row.len()).unwrap_or_default()))
            .collect();
        // Each part costs a table of nodes, so it must bring many more entries than that.
        let part_count = (self.stage.layer.entry_count() / (16 * nodes).max(1 << 16)).clamp(1, MAX_PARTS);
        let (first, others) = tasks.split_at(tasks.len().div_ceil(part_count));
        arriving.fill(T::zero());
        if others.is_empty() {
            return self.send_part(first, arriving);
        }
        let send_apart = |tasks: &[Task<T>]| {
            let mut sum = vec![T::zero(); nodes];
            self.send_part(tasks, &mut sum);
            sum
        };
        let ((), sums): ((), Vec<Vec<T>>) = rayon::join(
            || self.send_part(first, arriving),
            || others.par_chunks(first.len()).map(send_apart).collect(),
        );
        for sum in sums {
            arriving.iter_mut().zip(sum).for_each(|(total, mass)| *total += mass);
        }
    }

    fn send_part(&self, tasks: &[Task<T>], arriving: &mut [T]) {
        let Self { model, stage, .. } = *self;
        let mut selection = Selection::default();
        let mut row_mass = Vec::new();
        let mut own_duals = Vec::new();
        for &(mut block, mut duals) in tasks {
            if self.occupancy[block.nodes.clone()].iter().all(|&mass| mass == T::zero()) {
                continue;
            }
            self.weigh_rows(block, &mut row_mass);
            if selection.pack(block, model.lanes, &row_mass) {
                selection.gather(duals, &mut own_duals);
                block = &selection.block;
                duals = &own_duals;
            }
            let radii = self.radii.get(block.rows.clone()).unwrap_or_default();
            model.arch.dispatch(Spread {
                stage,
                block,
                radii,
                duals,
                row_mass: &row_mass,
                sink: &mut *arriving,
            });
        }
    }

    fn weigh_rows(&self, block: &Block<T>, row_mass: &mut Vec<T>) {
        row_mass.resize(block.rows.len(), T::zero());
        for node in block.nodes.clone() {
            let rows = self.stage.layer.rows(node);
            row_mass[rows.start - block.rows.start..rows.end - block.rows.start].fill(self.occupancy[node]);
        }
        for (mass, &probability) in row_mass.iter_mut().zip(&self.held[block.rows.clone()]) {
            let sent = *mass * if probability > self.faint { probability } else { T::zero() };
            *mass = if sent < T::of(NEGLIGIBLE_MASS) { T::zero() } else { sent };
        }
    }
}
