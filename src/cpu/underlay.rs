//! A plane under the values of each cell of the space's tree.
//!
//! With order 1, smooth values make all ways down nearly equally steep, and a cell's lowest value rules nothing out. A
//! plane does. Distance is at least its part along any one heading, so the plane plus the toll for the distance is at
//! least a linear function, whose lowest point in a box is a corner. The best heading is the one nearest to downhill.

use crate::layout::Space;

/// Axes that the space lacks are 0. All lengths are in units of cost.
type Vector = [f64; 3];

#[derive(Clone, Copy, Default)]
struct Plane {
    /// At the cell's lowest corner.
    height: f64,
    gradient: Vector,
}

pub(super) struct Underlay<'a> {
    space: &'a Space,
    inverse_unit: f64,
    planes: Vec<Plane>,
}

/// A box, seen from the source of a search.
#[derive(Clone, Copy)]
struct Extent {
    near: Vector,
    size: Vector,
}

fn each(value: impl FnMut(usize) -> f64) -> Vector {
    std::array::from_fn(value)
}

fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// The lowest that a plane gets in a box, from its height at the lowest corner.
fn deepest_dip(gradient: Vector, size: Vector) -> f64 {
    dot(gradient.map(|rise| rise.min(0.0)), size)
}

impl<'a> Underlay<'a> {
    /// `values` are by site.
    pub fn new(space: &'a Space, values: &[f64]) -> Option<Self> {
        space.gradient_weights.first()?;
        let planes = vec![Plane::default(); 2 * space.leaves];
        let mut own = Self { space, inverse_unit: 1.0 / space.unit, planes };
        for cell in (1..2 * space.leaves).rev() {
            if own.is_empty(cell) {
                continue;
            }
            let Plane { height, gradient } =
                if cell >= space.leaves { own.under_leaf(cell, values) } else { own.under_children(cell) };
            // Lowered by its own rounding, so that one huge value cannot lift it over the others.
            let rounding = 4.0 * f64::EPSILON * dot(gradient.map(f64::abs), own.size(cell));
            own.planes[cell] = Plane { height: height - rounding, gradient };
        }
        Some(own)
    }

    fn is_empty(&self, cell: usize) -> bool {
        let [low, high] = self.space.cell_box(cell)[0];
        low > high
    }

    #[inline]
    fn along_axes(&self, cell: usize, length: impl Fn(usize, [f64; 2]) -> f64) -> Vector {
        let ends = self.space.cell_box(cell);
        each(|axis| ends.get(axis).map_or(0.0, |&ends| length(axis, ends) * self.inverse_unit))
    }

    #[inline]
    fn size(&self, cell: usize) -> Vector {
        self.along_axes(cell, |_, [low, high]| high - low)
    }

    fn under_leaf(&self, cell: usize, values: &[f64]) -> Plane {
        let sites = self.space.sites(cell);
        let gradient = sites.clone().fold([0.0; 3], |sum, site| {
            let rise = values[site] - values[sites.start];
            each(|axis| sum[axis] + self.space.gradient_weights[site][axis] * rise)
        });
        let offset = |site: usize| self.along_axes(cell, |axis, [low, _]| self.space.point(site)[axis] - low);
        let heights = sites.map(|site| values[site] - dot(gradient, offset(site)));
        Plane { height: heights.fold(f64::INFINITY, f64::min), gradient }
    }

    fn under_children(&self, cell: usize) -> Plane {
        let children = [2 * cell, 2 * cell + usize::from(!self.is_empty(2 * cell + 1))];
        let [left, right] = children.map(|child| self.planes[child].gradient);
        let gradient = each(|axis| 0.5 * (left[axis] + right[axis]));
        let [left, right] = children.map(|child| {
            let own = self.planes[child];
            let offset = self.along_axes(child, |axis, [low, _]| low - self.space.cell_box(cell)[axis][0]);
            let difference = each(|axis| own.gradient[axis] - gradient[axis]);
            own.height - dot(gradient, offset) + deepest_dip(difference, self.size(child))
        });
        Plane { height: left.min(right), gradient }
    }

    /// Whether a cell's plane is on average above its `lowest` value. Under rough values it is not, nor worth trying.
    #[inline]
    pub fn improves_on(&self, cell: usize, lowest: f64) -> bool {
        let Plane { height, gradient } = self.planes[cell];
        height + 0.5 * dot(gradient, self.size(cell)) > lowest
    }

    /// Whether every site of a cell has a value, plus `price` times its distance from `point`, of at least `level`.
    #[inline]
    pub fn rules_out(&self, cell: usize, point: &[f64], price: f64, level: f64) -> bool {
        let plane = self.planes[cell];
        let whole =
            Extent { near: self.along_axes(cell, |axis, [low, _]| low - point[axis]), size: self.size(cell) };
        if plane.least(whole, price) >= level {
            return true;
        }
        // On a grid, downhill may pass between the source's own line of sites and the next, where no site is.
        let crosses =
            |&axis: &usize| whole.size[axis] > 0.0 && (0.0..=whole.size[axis]).contains(&-whole.near[axis]);
        let Some(axis) = (0..3).find(crosses) else { return false };
        let spacing = self.space.spacings[axis] * self.inverse_unit;
        let (low, high) = (whole.near[axis], whole.near[axis] + whole.size[axis]);
        let before = (low < 0.0).then_some((low, (-spacing).max(low)));
        let after = (high > 0.0).then_some((spacing.min(high), high));
        [before, Some((0.0, 0.0)), after].into_iter().flatten().all(|(from, to)| {
            let mut part = whole;
            part.near[axis] = from;
            part.size[axis] = to - from;
            let height = plane.height + plane.gradient[axis] * (from - low);
            Plane { height, ..plane }.least(part, price) >= level
        })
    }
}

impl Plane {
    /// No point of a box at whose lowest corner the plane has its height is lower, with the toll for getting there.
    #[inline]
    fn least(self, Extent { near, size }: Extent, price: f64) -> f64 {
        let centre = each(|axis| near[axis] + 0.5 * size[axis]);
        let stretch = (dot(centre, centre) / dot(self.gradient, self.gradient).max(1e-200)).sqrt();
        let heading =
            each(|axis| (-stretch * self.gradient[axis]).max(near[axis]).min(near[axis] + size[axis]));
        let per_length = price / dot(heading, heading).sqrt().max(1e-100);
        let toll = heading.map(|length| per_length * length);
        self.height + dot(toll, near) + deepest_dip(each(|axis| self.gradient[axis] + toll[axis]), size)
    }
}
