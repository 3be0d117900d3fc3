//! For one state, the next corner on the lower convex hull of (cost of moving to a state, value there).

use crate::layout::{LEAF_SITES, MAX_COST, MIN_COST, Scalar, Space};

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
    /// On a line: the heights, at the two ends of the cell, of a straight line that no value is below.
    under: [f64; 2],
}

/// The space's tree with one step's values, searched by branch and bound.
pub(super) struct ValueTree<'a> {
    space: &'a Space,
    values: Vec<f64>,
    cells: Vec<Cell>,
    inverse_unit: f64,
    /// With order 1 on a line, smooth values make slopes so alike that a cell's lowest value rules nothing out.
    straight: bool,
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
        let empty = Cell { lowest: f64::INFINITY, lowest_site: 0, under: [f64::INFINITY; 2] };
        let mut tree = Self {
            space,
            values,
            cells: vec![empty; 2 * space.leaves],
            inverse_unit: 1.0 / space.unit,
            straight: space.dimensions == 1 && space.order == 1.0,
            rounding: T::epsilon().wide(),
        };
        for cell in (space.leaves..2 * space.leaves).chain((1..space.leaves).rev()) {
            if let Some(summary) = tree.summarise(cell) {
                tree.cells[cell] = summary;
            }
        }
        tree
    }

    fn sites(&self, leaf: usize) -> std::ops::Range<usize> {
        let first = (leaf - self.space.leaves) * LEAF_SITES;
        first..(first + LEAF_SITES).min(self.values.len())
    }

    fn summarise(&self, cell: usize) -> Option<Cell> {
        let lower = |a: (f64, u32), b: (f64, u32)| if b.0 < a.0 { b } else { a };
        let ((lowest, lowest_site), under) = if cell >= self.space.leaves {
            let lowest = self.sites(cell).map(|site| (self.values[site], site as u32)).reduce(lower)?;
            (lowest, line_under(self.sites(cell).map(|site| (self.space.point(site)[0], self.values[site]))))
        } else {
            let children = (2 * cell..2 * cell + 2).filter(|&child| self.cells[child].lowest.is_finite());
            let lowest =
                children.clone().map(|child| (self.cells[child].lowest, self.cells[child].lowest_site));
            let ends = children
                .flat_map(|child| self.space.cell_box(child)[0].into_iter().zip(self.cells[child].under));
            (lowest.reduce(lower)?, line_under(ends))
        };
        Some(Cell { lowest, lowest_site, under })
    }

    pub fn start(site: usize) -> Corner {
        Corner { site: site as u32, cost: 0.0, slope: f64::INFINITY }
    }

    /// The corner after `from` on the hull of the site `source`.
    pub fn next_corner(&self, source: usize, from: Corner) -> Corner {
        let (point, value) = (self.space.point(source), self.values[from.site as usize]);
        let mut descent = Descent { point, cost: from.cost, value, best: Corner { slope: 0.0, ..from } };
        let floor = self.cells[1].lowest;
        if from.slope == 0.0 || value <= floor {
            return descent.best;
        }
        let mut cell = self.space.leaves + source / LEAF_SITES;
        self.sites(cell).for_each(|site| self.consider(&mut descent, site));
        // Outwards from the source, until even the lowest value of all would be too far away.
        while cell > 1 && descent.could_gain(floor, self.cost_of_leaving(point, cell), 0.0) {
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
        if !descent.could_gain(summary.lowest, self.cost(gaps), 0.0) {
            return;
        }
        self.consider(descent, summary.lowest_site as usize);
        let slack = self.rounding * descent.value.abs().max(summary.lowest.abs());
        let end_gains = |end: usize| {
            descent.could_gain(
                summary.under[end],
                (extent[0][end] - point[0]).abs() * self.inverse_unit,
                slack,
            )
        };
        if self.straight && descent.best.slope > 0.0 && !end_gains(0) && !end_gains(1) {
            return;
        }
        if cell >= self.space.leaves {
            self.sites(cell).for_each(|site| self.consider(descent, site));
        } else {
            self.explore(descent, 2 * cell);
            self.explore(descent, 2 * cell + 1);
        }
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
    /// Whether a point would lie below the best line so far by more than `slack`.
    #[inline]
    fn could_gain(&self, value: f64, cost: f64, slack: f64) -> bool {
        value + self.best.slope * (cost.min(MAX_COST) - self.cost) < self.value - slack
    }
}

/// The chord through the first and last of some points, lowered until it is under them all.
fn line_under(points: impl Iterator<Item = (f64, f64)> + Clone) -> [f64; 2] {
    let (first, last) =
        (points.clone().next().unwrap_or_default(), points.clone().last().unwrap_or_default());
    let slope = if last.0 > first.0 { (last.1 - first.1) / (last.0 - first.0) } else { 0.0 };
    let sag = points.map(|(x, y)| first.1 + slope * (x - first.0) - y).fold(0.0, f64::max);
    [first.1 - sag, last.1 - sag]
}
