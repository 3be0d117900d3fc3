//! For one state, the next corner on the lower convex hull of (cost of moving to a state, value there).

use super::underlay::Underlay;
use crate::layout::{LEAF_SITES, MAX_COST, MIN_COST, Scalar, Slack, Space};

/// A corner of a hull. The first is the source itself, at no cost.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Corner {
    pub site: u32,
    pub cost: f64,
    /// The fall in value per unit of cost on the way from the previous corner; 0 past the end of the hull.
    pub slope: f64,
}

#[derive(Clone, Copy)]
struct Cell {
    lowest: f64,
    lowest_site: u32,
    has_useful_plane: bool,
}

/// The space's tree with one step's values, searched by branch and bound.
pub(super) struct ValueTree<'a> {
    space: &'a Space,
    values: Vec<f64>,
    cells: Vec<Cell>,
    inverse_unit: f64,
    /// Whether the space is a line of order 1, where a cost needs no root.
    straight: bool,
    underlay: Option<Underlay<'a>>,
    slack: Slack,
    /// The relative rounding of the values. Gains within it are not worth a search.
    rounding: f64,
}

/// One search for the steepest way down from a corner.
struct Descent<'a> {
    point: &'a [f64],
    cost: f64,
    value: f64,
    best: Corner,
}

impl<'a> ValueTree<'a> {
    pub fn new<T: Scalar>(space: &'a Space, by_node: &[T]) -> Self {
        let values: Vec<f64> = space.site_node.iter().map(|&node| by_node[node as usize].wide()).collect();
        let empty = Cell { lowest: f64::INFINITY, lowest_site: 0, has_useful_plane: false };
        let mut tree = Self {
            space,
            underlay: Underlay::new(space, &values),
            slack: T::SLACK,
            values,
            cells: vec![empty; 2 * space.leaves],
            inverse_unit: 1.0 / space.unit,
            straight: space.dimensions == 1 && space.order == 1.0,
            rounding: Slack::ROUNDINGS * T::epsilon().wide(),
        };
        for cell in (space.leaves..2 * space.leaves).chain((1..space.leaves).rev()) {
            if let Some(summary) = tree.summarise(cell) {
                // Trying a few sites is as quick as trying their plane.
                let is_large = cell < space.leaves / 2;
                let improves = |underlay: &Underlay| is_large && underlay.improves_on(cell, summary.lowest);
                tree.cells[cell] =
                    Cell { has_useful_plane: tree.underlay.as_ref().is_some_and(improves), ..summary };
            }
        }
        tree
    }

    fn summarise(&self, cell: usize) -> Option<Cell> {
        let lower = |a: Cell, b: Cell| if b.lowest < a.lowest { b } else { a };
        if cell < self.space.leaves {
            return Some(lower(self.cells[2 * cell], self.cells[2 * cell + 1]));
        }
        self.space
            .sites(cell)
            .map(|site| Cell { lowest: self.values[site], lowest_site: site as u32, has_useful_plane: false })
            .reduce(lower)
    }

    pub fn start(site: usize) -> Corner {
        Corner { site: site as u32, cost: 0.0, slope: f64::INFINITY }
    }

    /// The corner after `from` on the hull of the site `source`.
    pub fn next_corner(&self, source: usize, from: Corner) -> Corner {
        let (point, value) = (self.space.point(source), self.values[from.site as usize]);
        let mut descent = Descent { point, cost: from.cost, value, best: Corner { slope: 0.0, ..from } };
        let floor = self.cells[1].lowest;
        if from.slope == 0.0 || value <= floor || from.cost > self.space.unaffordable {
            return descent.best;
        }
        let mut cell = self.space.leaves + source / LEAF_SITES;
        self.space.sites(cell).for_each(|site| self.consider(&mut descent, site));
        // Outwards from the source, until even the lowest value of all would be too far away.
        while cell > 1 && descent.could_gain(floor, self.cost_of_leaving(point, cell)) {
            self.explore(&mut descent, cell ^ 1);
            cell /= 2;
        }
        // Rounding must not make the hull bend the wrong way.
        Corner { slope: descent.best.slope.min(from.slope), ..descent.best }
    }

    fn explore(&self, descent: &mut Descent, cell: usize) {
        let summary = &self.cells[cell];
        if summary.lowest >= descent.value {
            return;
        }
        let (point, extent) = (descent.point, self.space.cell_box(cell));
        let gaps = point.iter().zip(extent).map(|(x, [low, high])| (low - x).max(x - high).max(0.0));
        if !descent.could_gain(summary.lowest, self.cost(gaps)) {
            return;
        }
        self.consider(descent, summary.lowest_site as usize);
        let underlay = self.underlay.as_ref().filter(|_| summary.has_useful_plane);
        if underlay.is_some_and(|underlay| self.plane_rules_out(underlay, descent, cell)) {
            return;
        }
        if cell >= self.space.leaves {
            self.space.sites(cell).for_each(|site| self.consider(descent, site));
        } else {
            // Where far sites keep improving on near ones, the lower half spares a search of the other.
            let is_turned =
                underlay.is_some() && self.cells[2 * cell + 1].lowest < self.cells[2 * cell].lowest;
            let first = 2 * cell + usize::from(is_turned);
            self.explore(descent, first);
            self.explore(descent, first ^ 1);
        }
    }

    #[inline]
    fn plane_rules_out(&self, underlay: &Underlay, descent: &Descent, cell: usize) -> bool {
        let Descent { point, cost, value, best } = *descent;
        let Slack { of_range, of_drop } = self.slack;
        let fall = value - self.cells[1].lowest;
        let price = best.slope + (of_range * fall.max(best.slope)).min(of_drop * best.slope);
        let rounding = self.rounding * value.abs().max(self.cells[cell].lowest.abs());
        underlay.rules_out(cell, point, price, value + price * cost - rounding)
    }

    #[inline(always)]
    fn consider(&self, descent: &mut Descent, site: usize) {
        let fall = descent.value - self.values[site];
        let cost = if self.straight {
            ((descent.point[0] - self.space.points[site]).abs() * self.inverse_unit).min(MAX_COST)
        } else {
            self.cost(descent.point.iter().zip(self.space.point(site)).map(|(a, b)| a - b))
        };
        let extra = (cost - descent.cost).max(MIN_COST);
        if fall > descent.best.slope * extra {
            descent.best = Corner { site: site as u32, cost: descent.cost + extra, slope: fall / extra };
        }
    }

    /// A lower bound on the cost of reaching any site outside a cell that holds `point`.
    fn cost_of_leaving(&self, point: &[f64], cell: usize) -> f64 {
        let margins =
            point.iter().zip(self.space.cell_box(cell)).map(|(x, [low, high])| (x - low).min(high - x));
        self.cost([margins.fold(f64::INFINITY, f64::min)].into_iter())
    }

    #[inline]
    fn cost(&self, mut offsets: impl Iterator<Item = f64>) -> f64 {
        let cost = if self.straight {
            offsets.next().unwrap_or(0.0).abs() * self.inverse_unit
        } else {
            let square: f64 = offsets.map(|offset| (offset * self.inverse_unit).powi(2)).sum();
            match self.space.order {
                1.0 => square.sqrt(),
                2.0 => square,
                order => square.powf(order / 2.0),
            }
        };
        cost.min(MAX_COST)
    }
}

impl Descent<'_> {
    /// Whether a point would lie below the best line so far.
    #[inline]
    fn could_gain(&self, value: f64, cost: f64) -> bool {
        value + self.best.slope * (cost.min(MAX_COST) - self.cost) < self.value
    }
}
