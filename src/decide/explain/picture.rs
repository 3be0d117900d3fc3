//! A policy as bars of colour: one along the steps for each state, or one along the states if every step is alike.

use std::ops::Range;

use super::grid::Grid;
use super::wording::Wording;

const MOST_BARS: usize = 24;
/// In a bar along the states.
const MOST_STRETCHES: usize = 40;

/// A part of a bar in which the likeliest action stays the same.
#[derive(Clone, Debug)]
pub(crate) struct Stretch {
    pub length: usize,
    /// An index into the picture's actions, and whether others are mixed in. `None` where the process never is.
    pub action: Option<(usize, bool)>,
    /// Its steps or states, in words.
    pub place: String,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Picture {
    /// In words, the most used first.
    pub actions: Vec<String>,
    /// Each with its heading.
    pub bars: Vec<(String, Vec<Stretch>)>,
    /// What stands at the two ends of every bar; `None` if a bar has no direction.
    pub ends: Option<[String; 2]>,
    /// The states with a decision that have no bar.
    pub left_out: usize,
}

/// The likeliest action of a cell, and whether it is mixed.
type Shade = Option<(u32, bool)>;

fn runs(shades: &[Shade]) -> Vec<(Shade, Range<usize>)> {
    let mut end = 0;
    let run = |run: &[Shade]| {
        end += run.len();
        (run[0], end - run.len()..end)
    };
    shades.chunk_by(|a, b| a == b).map(run).collect()
}

impl Picture {
    pub(super) fn of(grid: &Grid, wording: &Wording) -> Self {
        let (table, steps) = (grid.problem.table(), 0..grid.steps);
        let shade = |step: usize, node: usize| -> Shade {
            let mix = &grid.mixes[grid.cell(step, node)? as usize];
            Some((mix.iter().max_by(|a, b| a.1.total_cmp(&b.1))?.0, mix.len() > 1))
        };
        let state = |node: usize| table.states.at(table.state_of(node));
        let states = |first: usize, last: usize| wording.states(&[(state(first), state(last))]);
        let mut nodes: Vec<usize> = (0..table.node_count())
            .filter(|&node| steps.clone().any(|step| grid.is_decision(step, node)))
            .collect();
        let mut picture = Self::default();
        let mut bars = Vec::new();

        let is_line = grid.steps == 1
            && table.watched.is_empty()
            && nodes.iter().all(|&node| state(node).as_integer().is_some());
        let line = nodes.first().zip(nodes.last()).filter(|_| is_line).map(|(&first, &last)| {
            (first, last, runs(&(first..=last).map(|node| shade(0, node)).collect::<Vec<_>>()))
        });
        if let Some((first, last, line)) = line.filter(|(.., line)| line.len() <= MOST_STRETCHES) {
            picture.ends = Some([first, last].map(|node| states(node, node)));
            let placed = line
                .into_iter()
                .map(|(shade, run)| (shade, run.len(), states(first + run.start, first + run.end - 1)));
            bars.push(("at every step".to_owned(), placed.collect::<Vec<_>>()));
        } else {
            let visits: Vec<f64> = (0..table.node_count())
                .map(|node| steps.clone().map(|step| grid.visits(step, node)).sum())
                .collect();
            nodes.sort_by(|&a, &b| visits[b].total_cmp(&visits[a]));
            picture.left_out = nodes.len().saturating_sub(MOST_BARS);
            nodes.truncate(MOST_BARS);
            nodes.sort_unstable();
            let step = |step: usize| wording.steps(step..step + 1);
            picture.ends = step(0).zip(step(grid.steps - 1)).map(Into::into);
            for node in nodes {
                let heading = [states(node, node)]
                    .into_iter()
                    .chain(Wording::seen(&super::seen_in(table, node)).collect::<Vec<_>>());
                let placed = runs(&steps.clone().map(|step| shade(step, node)).collect::<Vec<_>>())
                    .into_iter()
                    .map(|(shade, run)| {
                        (shade, run.len(), wording.steps(run).unwrap_or_else(|| "always".to_owned()))
                    });
                bars.push((heading.collect::<Vec<_>>().join(", "), placed.collect()));
            }
        }

        let mut lengths = vec![0; table.actions.len()];
        for (shade, length, _) in bars.iter().flat_map(|(_, bar)| bar) {
            shade.iter().for_each(|(action, _)| lengths[*action as usize] += length);
        }
        let mut used: Vec<usize> = (0..lengths.len()).filter(|&action| lengths[action] > 0).collect();
        used.sort_by_key(|&action| std::cmp::Reverse(lengths[action]));
        picture.actions = used.iter().map(|&action| wording.action(&table.actions.at(action))).collect();
        let stretch = |(shade, length, place): (Shade, usize, String)| {
            let action = shade.and_then(|(action, is_mixed)| {
                Some((used.iter().position(|&own| own == action as usize)?, is_mixed))
            });
            Stretch { length, action, place }
        };
        picture.bars = bars
            .into_iter()
            .map(|(heading, bar)| (heading, bar.into_iter().map(stretch).collect()))
            .collect();
        picture
    }
}
