//! Convex sets of pairs that hold everything below them, given by their corners or by the lines that cut them out.

use std::hint::select_unpredictable;

use crate::backend::memory::{Pair, best_for_prices, blend, last_where};

/// No pair of the set has a higher blend at this weight.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cut {
    pub weight: f64,
    pub value: f64,
    /// In an intersection, the node whose set this cut came from.
    pub node: usize,
}

/// Keeps the items whose points make the upper concave hull. The points come by rising x, and then by falling y.
fn upper_hull<T>(mut items: Vec<T>, point: impl Fn(&T) -> Pair) -> Vec<T> {
    let mut kept = 0;
    for next in 0..items.len() {
        let [x, y] = point(&items[next]);
        if kept > 0 && point(&items[kept - 1])[0] == x {
            continue;
        }
        while let [.., before, last] = &items[..kept] {
            let ([x0, y0], [x1, y1]) = (point(before), point(last));
            if (y1 - y0) * (x - x0) > (y - y0) * (x1 - x0) {
                break;
            }
            kept -= 1;
        }
        items.swap(kept, next);
        kept += 1;
    }
    items.truncate(kept);
    items.shrink_to_fit();
    items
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
#[inline]
pub(super) fn best_corner(corners: &[Pair], weight: f64) -> Pair {
    corners[best_for_prices(corners, [1.0 - weight, weight])]
}

/// The highest level of a set.
pub(super) fn top(corners: &[Pair]) -> f64 {
    corners[corners.len() - 1][1]
}

/// The lines that touch a set at the two ends, and wherever two of its corners tie.
pub(super) fn kinks(corners: &[Pair]) -> impl Iterator<Item = Cut> {
    let edges = corners.windows(2).map(|edge| (tie(edge[0], edge[1]), edge[0]));
    let inner = edges.filter(|(weight, _)| 0.0 < *weight && *weight < 1.0);
    let all = inner.chain([(0.0, corners[0]), (1.0, corners[corners.len() - 1])]);
    all.map(|(weight, pair)| Cut { weight, value: blend(weight, pair), node: 0 })
}

/// The point of the boundary whose level lies this far below the top: a corner, and a share of the way to the one
/// before it. A slack that is a corner's but for rounding gives that corner alone.
#[inline(always)]
pub(super) fn locate(corners: &[Pair], slack: f32) -> (usize, f64) {
    let (level, rounding) = (top(corners) - f64::from(slack), f64::from(slack * f32::EPSILON));
    let safer = last_where(corners.len(), |at| corners[at - 1][1] < level - rounding);
    let (high, low) = (corners[safer][1], corners[safer.saturating_sub(1)][1]);
    let is_between = (safer > 0) & (high - level > rounding);
    (safer, select_unpredictable(is_between, (high - level) / (high - low), 0.0))
}

/// The pair that [`locate`] finds.
#[inline(always)]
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
        Self::new(kinks(corners).collect())
    }

    pub fn scaled(&self, factor: f64) -> Self {
        Self(self.0.iter().map(|cut| Cut { value: factor * cut.value, ..*cut }).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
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
    #[inline(always)]
    pub fn around_weight(&self, weight: f64) -> [(Cut, f64); 2] {
        let below = last_where(self.0.len() - 1, |at| self.0[at].weight <= weight);
        let (low, high) = (self.0[below], self.0[below + 1]);
        let share = (weight - low.weight) / (high.weight - low.weight);
        [(low, 1.0 - share), (high, share)]
    }

    /// A bound on the highest blend.
    #[inline(always)]
    pub fn at(&self, weight: f64) -> f64 {
        let [(low, rest), (high, share)] = self.around_weight(weight);
        rest * low.value + share * high.value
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

/// What an outcome is handed when the two laws give it these masses: their blend, and the weight to go on with.
#[inline]
pub(super) fn polar(weight: f64, masses: Pair) -> (f64, f64) {
    let total = blend(weight, masses);
    (total, if total > 0.0 { weight * masses[1] / total } else { weight })
}
