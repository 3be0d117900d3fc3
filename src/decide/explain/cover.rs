//! Covers the reached cells of a grid with few rectangles of steps and states, in each of which the policy does one thing.
//!
//! The fewest are hard to find. A rectangle grows from the first open cell along one axis and then the other, over cells
//! that agree with it or are never reached. Of four ways to do that, the one with the fewest is kept, and
//! then the one that least often has to name steps.

use std::ops::Range;

use super::grid::Grid;

/// An order up to a level is told apart from plain actions only if it covers this many states.
const FEWEST_FOR_A_LEVEL: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Pattern {
    /// One of the grid's mixes.
    Mix(u32),
    /// The action whose number, added to the state's, makes this.
    UpTo(i64),
}

const STEPS: usize = 0;
const STATES: usize = 1;

#[derive(Clone, Debug)]
pub(super) struct Patch {
    /// Steps, and positions of states.
    extent: [Range<usize>; 2],
    pub pattern: Pattern,
}

impl Patch {
    pub fn steps(&self) -> Range<usize> {
        self.extent[STEPS].clone()
    }

    pub fn states(&self) -> Range<usize> {
        self.extent[STATES].clone()
    }

    pub fn cells(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let states = self.states();
        self.steps().flat_map(move |step| states.clone().map(move |state| (step, state)))
    }

    fn slice(&self, axis: usize, at: usize) -> Self {
        let mut slice = self.clone();
        slice.extent[axis] = at..at + 1;
        slice
    }
}

/// For the copy of the states that begins at a node.
pub(super) fn patches(grid: &Grid, first_node: usize) -> Vec<Patch> {
    let numbers: Vec<Option<i64>> =
        grid.problem.model().states.iter().map(|state| state.as_integer()).collect();
    let ways = [(STEPS, false), (STATES, false), (STEPS, true), (STATES, true)];
    let cover = |(axis, is_tight)| {
        Cover { grid, first_node, numbers: &numbers, claimed: vec![false; grid.steps * numbers.len()] }
            .all(axis, is_tight)
    };
    ways.into_iter()
        .map(cover)
        .min_by_key(|own| (own.len(), own.iter().filter(|patch| patch.steps().len() < grid.steps).count()))
        .unwrap_or_default()
}

struct Cover<'a> {
    grid: &'a Grid<'a>,
    first_node: usize,
    /// By state. Only numbered states form ranges.
    numbers: &'a [Option<i64>],
    claimed: Vec<bool>,
}

impl Cover<'_> {
    fn all(mut self, axis: usize, is_tight: bool) -> Vec<Patch> {
        let (sizes, mut patches) = (self.sizes(), Vec::new());
        for (across, along) in
            (0..sizes[1 - axis]).flat_map(|across| (0..sizes[axis]).map(move |along| (across, along)))
        {
            let seed = if axis == STEPS { (along, across) } else { (across, along) };
            let Some(mix) = self.cell(seed).filter(|_| !self.is_claimed(seed)) else { continue };
            let grown = |pattern: Pattern| self.grown(seed, pattern, axis, is_tight);
            let plain = grown(Pattern::Mix(mix));
            let up_to = self.level(seed).map(|level| grown(Pattern::UpTo(level))).filter(|up_to| {
                up_to.states().len() >= FEWEST_FOR_A_LEVEL && self.reached(up_to) > self.reached(&plain)
            });
            patches.push(up_to.unwrap_or(plain));
            self.claim(&patches[patches.len() - 1]);
        }
        // "From step 3 on" says less than "always" where the state cannot be reached sooner.
        for patch in &mut patches {
            for gap in [0..patch.steps().start, patch.steps().end..sizes[STEPS]] {
                let beside = Patch { extent: [gap.clone(), patch.states()], ..*patch };
                if beside.cells().all(|cell| self.cell(cell).is_none() && !self.is_claimed(cell)) {
                    self.claim(&beside);
                    patch.extent[STEPS] = patch.steps().start.min(gap.start)..patch.steps().end.max(gap.end);
                }
            }
        }
        patches
    }

    fn sizes(&self) -> [usize; 2] {
        [self.grid.steps, self.numbers.len()]
    }

    fn cell(&self, (step, state): (usize, usize)) -> Option<u32> {
        self.grid.cell(step, self.first_node + state)
    }

    fn is_claimed(&self, (step, state): (usize, usize)) -> bool {
        self.claimed[step * self.numbers.len() + state]
    }

    fn claim(&mut self, patch: &Patch) {
        patch.cells().for_each(|(step, state)| self.claimed[step * self.numbers.len() + state] = true);
    }

    fn reached(&self, patch: &Patch) -> usize {
        patch.cells().filter(|&cell| self.cell(cell).is_some()).count()
    }

    /// The state's number plus the action's, if the policy takes one numbered action for certain.
    fn level(&self, cell: (usize, usize)) -> Option<i64> {
        let [(action, _)] = self.grid.mixes[self.cell(cell)? as usize][..] else { return None };
        let amount = self.grid.problem.model().actions.at(action as usize).as_integer()?;
        self.numbers[cell.1]?.checked_add(amount)
    }

    /// Where the policy's one action in a cell may lead.
    fn successors(&self, (step, state): (usize, usize)) -> Option<&[u32]> {
        let (layer, action) =
            (self.grid.problem.layer(step), self.grid.mixes[self.cell((step, state))? as usize][0].0);
        Some(&layer.next[layer.entries(layer.row_of(self.first_node + state, action as usize)?)])
    }

    fn grown(&self, seed: (usize, usize), pattern: Pattern, axis: usize, is_tight: bool) -> Patch {
        let agrees = |cell: (usize, usize)| {
            !self.is_claimed(cell)
                && self.cell(cell).is_none_or(|mix| match pattern {
                    Pattern::Mix(own) => mix == own,
                    // The sum is a level only if it decides where the process goes.
                    Pattern::UpTo(level) => {
                        self.level(cell) == Some(level) && self.successors(cell) == self.successors(seed)
                    }
                })
        };
        let mut patch = Patch { extent: [seed.0..seed.0 + 1, seed.1..seed.1 + 1], pattern };
        let may_join = |patch: &Patch, axis: usize, at: usize| {
            let is_ordered = axis == STEPS || self.numbers[at].and(self.numbers[seed.1]).is_some();
            is_ordered && patch.slice(axis, at).cells().all(agrees)
        };
        while !is_tight
            && patch.extent[axis].start.checked_sub(1).is_some_and(|at| may_join(&patch, axis, at))
        {
            patch.extent[axis].start -= 1;
        }
        for axis in [axis, 1 - axis] {
            while patch.extent[axis].end < self.sizes()[axis]
                && may_join(&patch, axis, patch.extent[axis].end)
            {
                patch.extent[axis].end += 1;
            }
            if is_tight {
                self.trim(&mut patch);
            }
        }
        self.trim(&mut patch);
        patch
    }

    /// Leaves out the edges that are never reached.
    fn trim(&self, patch: &mut Patch) {
        for axis in [STEPS, STATES] {
            while self.reached(&patch.slice(axis, patch.extent[axis].start)) == 0 {
                patch.extent[axis].start += 1;
            }
            while self.reached(&patch.slice(axis, patch.extent[axis].end - 1)) == 0 {
                patch.extent[axis].end -= 1;
            }
        }
    }
}
