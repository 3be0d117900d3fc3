//! Convex sets of pairs that hold everything below them, given by their corners or by the lines that cut them out.

use crate::backend::memory::{Pair, blend};

/// No pair of the set has a higher blend at this weight.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cut {
    pub weight: f64,
    pub value: f64,
    /// In an intersection, the node whose set this cut came from.
    pub node: usize,
}

/// Keeps the items whose points make the upper concave hull. The points come by rising x, and then by falling y.
fn upper_hull<T>(items: Vec<T>, point: impl Fn(&T) -> Pair) -> Vec<T> {
    let mut hull: Vec<T> = Vec::with_capacity(items.len());
    for item in items {
        let [x, y] = point(&item);
        if hull.last().is_some_and(|last| point(last)[0] == x) {
            continue;
        }
        while let [.., before, last] = &hull[..] {
            let ([x0, y0], [x1, y1]) = (point(before), point(last));
            if (y1 - y0) * (x - x0) > (y - y0) * (x1 - x0) {
                break;
            }
            hull.pop();
        }
        hull.push(item);
    }
    hull
}

/// Keeps the items whose pairs are corners of the set that they span, by falling reward and rising level.
pub(super) fn corners_among<T>(mut items: Vec<T>, pair: impl Fn(&T) -> Pair) -> Vec<T> {
    items.sort_by(|a, b| pair(a)[1].total_cmp(&pair(b)[1]).then(pair(b)[0].total_cmp(&pair(a)[0])));
    let richest = (0..items.len()).max_by(|&a, &b| pair(&items[a])[0].total_cmp(&pair(&items[b])[0]));
    items.drain(..richest.unwrap_or(0));
    upper_hull(items, |item| [pair(item)[1], pair(item)[0]])
}

/// The weight at which two neighbouring corners are equally good.
pub(super) fn tie(richer: Pair, safer: Pair) -> f64 {
    let (loss, gain) = ((richer[0] - safer[0]).max(0.0), (safer[1] - richer[1]).max(f64::MIN_POSITIVE));
    loss / (loss + gain)
}

/// The corner with the highest blend.
pub(super) fn best_corner(corners: &[Pair], weight: f64) -> Pair {
    let (mut low, mut high) = (0, corners.len() - 1);
    while low < high {
        let middle = (low + high) / 2;
        let (richer, safer) = (corners[middle], corners[middle + 1]);
        let gains = blend(weight, [safer[0] - richer[0], safer[1] - richer[1]]) > 0.0;
        (low, high) = if gains { (middle + 1, high) } else { (low, middle) };
    }
    corners[low]
}

/// The highest level of a set.
pub(super) fn top(corners: &[Pair]) -> f64 {
    corners[corners.len() - 1][1]
}

/// The point of the boundary whose level lies this far below the top: a corner, and a share of the way to the one
/// before it. A slack that is a corner's but for rounding gives that corner alone.
pub(super) fn locate(corners: &[Pair], slack: f32) -> (usize, f64) {
    let (level, rounding) = (top(corners) - f64::from(slack), f64::from(slack * f32::EPSILON));
    let safer = corners.partition_point(|corner| corner[1] < level - rounding);
    let beyond = corners[safer][1] - level;
    if safer == 0 || beyond <= rounding {
        return (safer, 0.0);
    }
    (safer, beyond / (corners[safer][1] - corners[safer - 1][1]))
}

/// The pair that [`locate`] finds.
pub(super) fn at_slack(corners: &[Pair], slack: f32) -> Pair {
    let (safer, share) = locate(corners, slack);
    let (from, to) = (corners[safer], corners[safer.saturating_sub(1)]);
    [from[0] + share * (to[0] - from[0]), from[1] + share * (to[1] - from[1])]
}

/// A set as its cuts, by rising weight from 0 to 1. Between two weights the chord bounds it, since the highest blend
/// is convex in the weight.
#[derive(Clone, Debug, Default)]
pub(super) struct Cuts(Vec<Cut>);

impl Cuts {
    /// Drops the cuts that the others imply.
    pub fn new(mut cuts: Vec<Cut>) -> Self {
        cuts.sort_by(|a, b| a.weight.total_cmp(&b.weight).then(a.value.total_cmp(&b.value)));
        Self(upper_hull(cuts, |cut| [cut.weight, -cut.value]))
    }

    /// Those of the set with these corners.
    pub fn around(corners: &[Pair]) -> Self {
        let edges = corners.windows(2).map(|edge| (tie(edge[0], edge[1]), edge[0]));
        let inner = edges.filter(|(weight, _)| 0.0 < *weight && *weight < 1.0);
        let cuts = inner.chain([(0.0, corners[0]), (1.0, corners[corners.len() - 1])]);
        Self::new(cuts.map(|(weight, pair)| Cut { weight, value: blend(weight, pair), node: 0 }).collect())
    }

    pub fn scaled(&self, factor: f64) -> Self {
        Self(self.0.iter().map(|cut| Cut { value: factor * cut.value, ..*cut }).collect())
    }

    pub fn as_slice(&self) -> &[Cut] {
        &self.0
    }

    /// The cuts at the two ends are exact from the first, and stay as they are.
    pub fn add(&mut self, more: impl IntoIterator<Item = Cut>) {
        let before = self.0.len();
        self.0.extend(more.into_iter().filter(|cut| 0.0 < cut.weight && cut.weight < 1.0));
        if self.0.len() > before {
            *self = Self::new(std::mem::take(&mut self.0));
        }
    }

    /// The two cuts around a weight, with the shares that make it their mean.
    pub fn around_weight(&self, weight: f64) -> [(Cut, f64); 2] {
        let above = self.0.partition_point(|cut| cut.weight <= weight).clamp(1, self.0.len() - 1);
        let (low, high) = (self.0[above - 1], self.0[above]);
        let share = (weight - low.weight) / (high.weight - low.weight);
        [(low, 1.0 - share), (high, share)]
    }

    /// A bound on the highest blend.
    pub fn at(&self, weight: f64) -> f64 {
        self.around_weight(weight).iter().map(|(cut, share)| share * cut.value).sum()
    }

    /// The corners of the set that they cut out.
    pub fn corners(&self) -> Vec<Pair> {
        let (richest, top) = (self.0[0].value, self.0[self.0.len() - 1].value);
        let meet = |pair: &[Cut]| {
            let slope = (pair[1].value - pair[0].value) / (pair[1].weight - pair[0].weight);
            let (reward, level) =
                (pair[0].value - pair[0].weight * slope, pair[1].value + (1.0 - pair[1].weight) * slope);
            [reward.min(richest), level.min(top)]
        };
        corners_among(self.0.windows(2).map(meet).collect(), |corner| *corner)
    }
}

/// A pair of masses, as their total and the share of it that is on the constrained signal.
pub(super) fn polar([on_reward, on_level]: Pair) -> Option<(f64, f64)> {
    let total = on_reward + on_level;
    (total > 0.0).then(|| (total, on_level / total))
}
