//! The values and the worst laws of some rows in f64, from values that the driver keeps.

use std::ops::Range;

use rayon::prelude::*;

use super::gather::fetch;
use super::sharing::{self, Goal, Share};
use super::slices::{Backup, Sink, Spread};
use super::stage::Stage;
use super::wasserstein::{FIRST_DEPTH, Successors};
use super::{TiledModel, parts, tiling};
use crate::Result;
use crate::backend::{Ask, Diversion, LawSolver, RowSolver, Saddle, Sharing};
use crate::layout::{Block, Gathering};
use crate::model::{Layer, Problem};

/// The blocks whose laws each thread finds before the caller visits them. Laws are large, and should stay in the cache.
const BLOCKS_AT_ONCE: usize = 2;
const CACHE_LINE: usize = 64;
/// Of each wanted row, so many entries are fetched before any is read. The processor follows a longer row by itself.
const FETCHED_ENTRIES: usize = 64;

pub(crate) struct CpuRows {
    model: TiledModel<f64>,
    /// By row. The last dual solutions are the next guesses.
    duals: Vec<f64>,
    hull_depth: usize,
}

/// One block's rows, with their dual solutions.
type Task<'a> = (&'a Block<f64>, &'a mut [f64]);

/// One block's wanted rows. A thread reuses its buffers.
#[derive(Default)]
struct Work {
    gathering: Gathering,
    /// By slot.
    duals: Vec<f64>,
    /// By row of the block.
    q: Vec<f64>,
    shares: Vec<f64>,
    radii: Vec<f64>,
    masses: Vec<f64>,
    sharing: sharing::Tables,
    laws: Laws,
}

impl Work {
    /// Leaves the rows' stored values in `q`. False if no row is wanted.
    fn solve(
        &mut self,
        model: &TiledModel<f64>,
        stage: &Stage<f64>,
        (block, duals): &mut Task,
        Ask { wanted, sharing, .. }: Ask,
    ) -> bool {
        let rows = &block.rows;
        if !wanted[rows.clone()].contains(&true) {
            return false;
        }
        rows.clone().filter(|&row| wanted[row]).for_each(|row| fetch_row(stage.layer, row));
        if model.problem().set().is_shared {
            self.share_radii(model, stage, block, sharing);
        }
        self.gathering.fill(&model.layout, stage.blend, &tiling(model.lanes), rows.clone(), wanted);
        let Gathering { block, sources, .. } = &self.gathering;
        self.duals.clear();
        self.duals.extend(sources.iter().map(|row| duals[row - rows.start]));
        self.q.resize(rows.len(), 0.0);
        model.arch.dispatch(Backup {
            stage,
            block,
            radii: &self.radii,
            duals: &mut self.duals,
            q: &mut self.q,
        });
        sources.iter().zip(&self.duals).for_each(|(row, &dual)| duals[row - rows.start] = dual);
        true
    }

    fn share_radii(
        &mut self,
        model: &TiledModel<f64>,
        stage: &Stage<f64>,
        block: &Block<f64>,
        sharing: Sharing,
    ) {
        let Self { shares, radii, sharing: tables, .. } = self;
        radii.resize(block.rows.len(), 0.0);
        match sharing {
            Sharing::Unshared => unreachable!("a shared radius must be spent somehow"),
            Sharing::Fixed(all) => {
                radii
                    .iter_mut()
                    .zip(&all[block.rows.clone()])
                    .for_each(|(own, &given)| *own = model.layout.budget(given));
            }
            Sharing::Against(rule) => {
                let of_node = |node: usize| {
                    stage.layer.rows(node).map(move |row| rule.probability(stage.layer, node, row))
                };
                shares.clear();
                shares.extend(block.nodes.clone().flat_map(of_node));
                let (nodes, goal) = (block.nodes.clone(), Goal::Against(shares));
                model.arch.dispatch(Share { stage, nodes, goal, radii, tables });
            }
        }
    }

    /// Those of the rows that were just solved.
    fn find_laws(&mut self, model: &TiledModel<f64>, stage: &Stage<f64>) {
        let block = &self.gathering.block;
        self.masses.resize(block.rows.len(), 1.0);
        self.laws.restart(block.rows.len());
        model.arch.dispatch(Spread {
            stage,
            block,
            radii: &self.radii,
            duals: &self.duals,
            row_mass: &self.masses,
            sink: &mut self.laws,
        });
        self.laws.moved.sort_by_key(|&(row, ..)| row);
    }
}

/// Scattered rows defeat the processor's own prefetcher.
pub(super) fn fetch_row(layer: &Layer, row: usize) {
    let entries = layer.entries(row);
    let entries = entries.start..entries.end.min(entries.start + FETCHED_ENTRIES);
    layer.next[entries.clone()].iter().step_by(CACHE_LINE / 4).for_each(|next| fetch(next));
    layer.probability[entries].iter().step_by(CACHE_LINE / 8).for_each(|probability| fetch(probability));
}

/// The laws of one block's rows, as its slices gave them.
#[derive(Default)]
struct Laws {
    listed: Vec<f64>,
    /// For each row, the part of `listed` that its entries lie in, and the distance between them.
    places: Vec<Option<(Range<usize>, usize)>>,
    /// The row, the node and the probability.
    moved: Vec<(u32, u32, f64)>,
}

impl Sink<f64> for Laws {
    fn listed(&mut self, slot_rows: &[u32], slice: &Successors<f64>, masses: &[f64]) {
        let stride = if slice.spread { 1 } else { slot_rows.len() };
        for (lane, &row) in slot_rows.iter().enumerate() {
            if let Some(place) = self.places.get_mut(row as usize) {
                *place = Some((self.listed.len() + lane..self.listed.len() + masses.len(), stride));
            }
        }
        self.listed.extend_from_slice(masses);
    }

    fn moved(&mut self, row: u32, node: u32, mass: f64) {
        if mass > 0.0 {
            self.moved.push((row, node, mass));
        }
    }
}

impl Laws {
    fn restart(&mut self, rows: usize) {
        self.listed.clear();
        self.moved.clear();
        self.places.clear();
        self.places.resize(rows, None);
    }

    /// `entries` are those of the row that its slice holds.
    fn collect(&self, own_row: usize, entries: impl Iterator<Item = Diversion>, law: &mut Vec<Diversion>) {
        law.clear();
        if let Some((slots, stride)) = &self.places[own_row] {
            law.extend(entries);
            let mut masses = self.listed[slots.clone()].iter().step_by(*stride);
            law.iter_mut().zip(masses.by_ref()).for_each(|(to, &mass)| to.probability = mass);
            // Padding repeats a row's last entry, and may have been given a share of its mass.
            law.last_mut().into_iter().for_each(|last| last.probability += masses.by_ref().sum::<f64>());
        }
        let first = self.moved.partition_point(|&(row, ..)| (row as usize) < own_row);
        let moved = self.moved[first..].iter().take_while(|&&(row, ..)| row as usize == own_row);
        law.extend(moved.map(|&(_, node, probability)| Diversion {
            node: node as usize,
            entry: None,
            probability,
        }));
    }
}

impl CpuRows {
    pub fn new(problem: &Problem) -> Self {
        let duals = vec![0.0; problem.layer(0).row_count()];
        Self { model: TiledModel::hollow(problem), duals, hull_depth: FIRST_DEPTH }
    }

    /// `job` also gets what the stored Q values leave out.
    fn with_stage(&mut self, ask: Ask, job: impl FnOnce(&TiledModel<f64>, &Stage<f64>, Vec<Task>, f64)) {
        let Self { model, duals, hull_depth } = self;
        let blend = model.layout.frame.blend(ask.weights);
        let (arrival, left_out) = model.layout.arrival::<f64>(&blend, ask.future);
        let stage = Stage::new(&model.layout, 0, &blend, &arrival, *hull_depth);
        let blocks = &model.layers[0].blocks;
        let duals = parts(duals, blocks.iter().map(|block| block.rows.len()));
        let tasks = blocks.iter().zip(duals).collect();
        job(model, &stage, tasks, left_out);
        *hull_depth = stage.hulls.as_ref().map_or(FIRST_DEPTH, |hulls| hulls.next_depth());
    }
}

impl RowSolver for CpuRows {
    fn values(&mut self, ask: Ask, q: &mut [f64]) -> Result<()> {
        self.with_stage(ask, |model, stage, tasks, left_out| {
            let q = parts(q, tasks.iter().map(|(block, _)| block.rows.len()));
            (tasks, q).into_par_iter().for_each_init(Work::default, |work, (mut task, q)| {
                let wanted = &ask.wanted[task.0.rows.clone()];
                if work.solve(model, stage, &mut task, ask) {
                    for ((q, found), &is_wanted) in q.iter_mut().zip(&work.q).zip(wanted) {
                        *q = if is_wanted { stage.blend.unit * (found + left_out) } else { *q };
                    }
                }
            });
        });
        Ok(())
    }

    fn saddle(&mut self, ask: Ask) -> Result<Saddle> {
        let mut saddle = Saddle { shares: vec![0.0; ask.wanted.len()], radii: vec![0.0; ask.wanted.len()] };
        self.with_stage(ask, |model, stage, tasks, _| {
            let [shares, radii] = [&mut saddle.shares, &mut saddle.radii]
                .map(|table| parts(table, tasks.iter().map(|(block, _)| block.rows.len())));
            (tasks, shares, radii).into_par_iter().for_each_init(
                sharing::Tables::default,
                |tables, ((block, _), shares, radii)| {
                    let goal =
                        Goal::Best { usable: &ask.wanted[block.rows.clone()], shares, values: &mut [] };
                    model.arch.dispatch(Share { stage, nodes: block.nodes.clone(), goal, radii, tables });
                },
            );
        });
        Ok(saddle)
    }
}

impl LawSolver for CpuRows {
    fn laws(&mut self, ask: Ask, visit: &mut dyn FnMut(usize, &[Diversion])) {
        self.with_stage(ask, |model, stage, mut tasks, _| {
            let (layer, keeps_impossible) = (stage.layer, model.layout.keeps_impossible());
            let mut works: Vec<Work> = Vec::new();
            works.resize_with(tasks.len().min(BLOCKS_AT_ONCE * rayon::current_num_threads()), Work::default);
            let mut law = Vec::new();
            for tasks in tasks.chunks_mut(works.len()) {
                tasks.par_iter_mut().zip(&mut works).for_each(|(task, work)| {
                    if work.solve(model, stage, task, ask) {
                        work.find_laws(model, stage);
                    }
                });
                for ((Block { rows, .. }, _), work) in tasks.iter().zip(&works) {
                    for row in rows.clone().filter(|&row| ask.wanted[row]) {
                        let (own_row, entries) = (row - rows.start, Diversion::nominal(layer, row));
                        match keeps_impossible {
                            true => work.laws.collect(own_row, entries, &mut law),
                            false => work.laws.collect(
                                own_row,
                                entries.filter(|to| to.probability > 0.0),
                                &mut law,
                            ),
                        }
                        visit(row, &law);
                    }
                }
            }
        });
    }
}
