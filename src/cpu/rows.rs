//! The view that a kernel has of one slice: a value and a weight for each entry of several rows at once.

use super::vector::Vector;
use crate::layout::Scalar;

/// Kernels work lane by lane, and pass what they accumulate through [`Rows::sum`], [`Rows::min`] and
/// [`Rows::max`]. Those join the lanes when one row is spread across them, so one kernel serves both mappings.
pub(super) struct Rows<'a, V: Vector> {
    pub values: &'a mut [V::Scalar],
    pub weights: &'a [V::Scalar],
    pub spread: bool,
    pub zero: V,
}

/// Runs a body on each vector of values and weights. A macro, because a closure might not be inlined.
macro_rules! for_entries {
    (($value:pat, $weight:pat) in $rows:expr => $body:block) => {
        for (value, weight) in $rows.values.chunks_exact(V::LANES).zip($rows.weights.chunks_exact(V::LANES)) {
            let ($value, $weight) = ($rows.zero.load(value), $rows.zero.load(weight));
            $body
        }
    };
}

/// Replaces each vector of values by the result of a body.
macro_rules! rewrite_entries {
    (($value:pat, $weight:pat) in $rows:expr => $body:block) => {
        for (slot, weight) in
            $rows.values.chunks_exact_mut(V::LANES).zip($rows.weights.chunks_exact(V::LANES))
        {
            let ($value, $weight) = ($rows.zero.load(slot), $rows.zero.load(weight));
            Vector::store($body, slot);
        }
    };
}

pub(super) use {for_entries, rewrite_entries};

/// A row whose values have been mapped onto 0 to 1, as heights above its lowest.
pub(super) struct Heights<V> {
    pub low: V,
    pub range: V,
    /// The nominal mean of the original values.
    pub nominal: V,
    pub mean: V,
    pub mean_square: V,
    pub mass_at_zero: V,
}

/// A value this many times smaller than the row's lowest loses four bits when it is measured from there.
const DWARFED: f64 = 16.0;
/// Heights that vary more than this have no rare low: a small value is then a cancellation, which nothing can mend.
const BUNCHED_VARIANCE: f64 = 1.0 / 256.0;

impl<V: Vector> Heights<V> {
    /// Whether this precision has so few digits that a rare low value can take them all.
    pub const COARSE: bool = V::EPSILON > 1e-10;

    #[inline(always)]
    pub fn value_at(&self, height: V) -> V {
        height.mul_add(self.range, self.low)
    }

    /// The rows whose lowest value is rare, and so large that [`Self::value_at`] would blur a value of this size.
    #[inline(always)]
    pub fn dwarfs(&self, size: V) -> V::Mask {
        let variance = self.mean_square - self.mean * self.mean;
        (size * size.constant(DWARFED)).lt(-self.low) & variance.lt(size.constant(BUNCHED_VARIANCE))
    }
}

impl<V: Vector> Rows<'_, V> {
    #[inline(always)]
    pub fn sum(&self, lanes: V) -> V {
        if self.spread { lanes.splat(lanes.total()) } else { lanes }
    }

    #[inline(always)]
    pub fn min(&self, lanes: V) -> V {
        if self.spread { lanes.splat(lanes.least()) } else { lanes }
    }

    #[inline(always)]
    pub fn max(&self, lanes: V) -> V {
        if self.spread { lanes.splat(lanes.greatest()) } else { lanes }
    }

    #[inline(always)]
    pub fn tiny(&self) -> V {
        self.zero.constant(V::Scalar::TINY)
    }

    #[inline(always)]
    pub fn huge(&self) -> V {
        self.zero.constant(1.0 / V::Scalar::TINY)
    }

    #[inline(always)]
    pub fn mean(&self) -> V {
        let mut mean = self.zero;
        for_entries!((value, weight) in self => { mean = weight.mul_add(value, mean); });
        self.sum(mean)
    }

    /// The lowest and highest value.
    #[inline(always)]
    pub fn extent(&self) -> (V, V) {
        let first = self.zero.load(self.values);
        let (mut low, mut high) = (first, first);
        for_entries!((value, _) in self => { (low, high) = (low.min(value), high.max(value)); });
        (self.min(low), self.max(high))
    }

    /// Replaces the values by their heights.
    #[inline(always)]
    pub fn normalise(&mut self) -> Heights<V> {
        let (low, high) = self.extent();
        let (zero, range) = (self.zero, high - low);
        let scale = zero.constant(1.0) / range.max(self.tiny());
        let (mut nominal, mut mean, mut mean_square, mut mass_at_zero) = (zero, zero, zero, zero);
        rewrite_entries!((value, weight) in self => {
            let height = (value - low) * scale;
            let weighted = weight * height;
            nominal = weight.mul_add(value, nominal);
            mean += weighted;
            mean_square = weighted.mul_add(height, mean_square);
            mass_at_zero += weight.only(value.eq(low));
            height
        });
        let (nominal, mean) = (self.sum(nominal), self.sum(mean));
        Heights {
            low,
            range,
            nominal,
            mean,
            mean_square: self.sum(mean_square),
            mass_at_zero: self.sum(mass_at_zero),
        }
    }

    /// The value at the height `centre + offset`, as the nominal mean less a drop. With a centre near the mean height,
    /// its error goes with its own size and not with the range.
    #[inline(always)]
    pub fn value_near_mean(&self, heights: &Heights<V>, centre: V, offset: V) -> V {
        let mut mean_offset = self.zero;
        for_entries!((height, weight) in self => { mean_offset = weight.mul_add(height - centre, mean_offset); });
        (offset - self.sum(mean_offset)).min(self.zero).mul_add(heights.range, heights.nominal)
    }

    /// Scales the values, which are an unnormalised law, to sum to `mass`.
    #[inline(always)]
    pub fn scale_to(&mut self, mass: V, total: V) {
        let factor = mass / self.sum(total);
        rewrite_entries!((value, _) in self => { value * factor });
    }
}
