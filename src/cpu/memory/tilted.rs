//! The worst law of one row under χ² and KL, which tilt the nominal law towards low values.

use super::dot;
use crate::backend::memory::Nominal;

/// The values that have mass, measured from the lowest.
struct Heights<'a> {
    masses: &'a [f64],
    values: &'a [f64],
    low: f64,
    range: f64,
    mass_at_low: f64,
    mass_above: f64,
}

impl<'a> Heights<'a> {
    fn new(nominal: &'a Nominal, values: &'a [f64]) -> Self {
        let held = || nominal.masses.iter().zip(values).filter(|(mass, _)| **mass > 0.0);
        let ends = (f64::INFINITY, f64::NEG_INFINITY);
        let (low, high) = held().fold(ends, |(low, high), (_, &value)| (low.min(value), high.max(value)));
        let mut split = [0.0; 2];
        held().for_each(|(mass, &value)| split[usize::from(value > low)] += mass);
        let [mass_at_low, mass_above] = split;
        Self { masses: &nominal.masses, values, low, range: high - low, mass_at_low, mass_above }
    }

    /// Each outcome's mass, and its height from 0 to 1.
    fn iter(&self) -> impl Iterator<Item = (f64, f64)> + '_ {
        let per_range = 1.0 / self.range.max(f64::MIN_POSITIVE);
        let heights = self.values.iter().map(move |value| ((value - self.low) * per_range).clamp(0.0, 1.0));
        self.masses.iter().copied().zip(heights)
    }

    fn write_law(&self, law: &mut [f64], tilt: impl Fn(f64) -> f64) {
        law.iter_mut().zip(self.iter()).for_each(|(own, (mass, height))| *own = mass * tilt(height));
        let scale = 1.0 / law.iter().sum::<f64>();
        law.iter_mut().for_each(|mass| *mass *= scale);
    }

    /// Puts all the mass on the lowest value.
    fn saturate(&self, law: &mut [f64]) -> f64 {
        self.write_law(law, |height| f64::from(height == 0.0));
        self.low
    }
}

/// The outcomes below a trial cut give the next cut in closed form. The cuts fall until the set stops changing.
pub(super) fn chi_squared(nominal: &Nominal, values: &[f64], law: &mut [f64]) -> f64 {
    let (heights, radius) = (Heights::new(nominal, values), nominal.budget);
    if heights.mass_above <= radius * heights.mass_at_low {
        return heights.saturate(law);
    }
    let mut cut = f64::INFINITY;
    loop {
        let (mut inside, mut outside, mut sum, mut highest) = (0.0, 0.0, 0.0, 0.0f64);
        for (mass, height) in heights.iter().filter(|(mass, _)| *mass > 0.0) {
            if height <= cut {
                (inside, sum, highest) = (inside + mass, sum + mass * height, highest.max(height));
            } else {
                outside += mass;
            }
        }
        let mean = sum / inside;
        let squares = heights.iter().filter(|(_, height)| *height <= cut);
        let variance = squares.map(|(mass, height)| mass * (height - mean).powi(2)).sum::<f64>() / inside;
        // This is `inside (1 + radius) - 1`, without the cancellation.
        let room = (radius * inside - outside).max(f64::MIN_POSITIVE);
        cut = cut.min(mean + (variance / room).sqrt());
        if highest <= cut {
            heights.write_law(law, |height| (1.0 - height / cut.max(f64::MIN_POSITIVE)).max(0.0));
            return heights.low + heights.range * (mean - (variance * room).sqrt()).max(0.0);
        }
    }
}

/// Newton's method on the square root of the divergence, which is nearly linear in the tilt, inside a bracket.
pub(super) fn kl(nominal: &Nominal, values: &[f64], tilt: &mut f64, law: &mut [f64]) -> f64 {
    let (heights, radius) = (Heights::new(nominal, values), nominal.budget);
    if (heights.mass_above / heights.mass_at_low).ln_1p() <= radius {
        return heights.saturate(law);
    }
    // Hoeffding's lemma gives the lower end. At the upper end the duality gap is mere rounding.
    let (mut least, mut most) = ((8.0 * radius).sqrt(), 1e18f64);
    *tilt = tilt.clamp(least, most);
    let mut worst = 0.0;
    for turn in 0..100 {
        let (mut total, mut lost, mut first, mut second) = (0.0, 0.0, 0.0, 0.0);
        for (own, (mass, height)) in law.iter_mut().zip(heights.iter()) {
            let exponent = -*tilt * height;
            let (power, less_one) = if exponent > -0.01 {
                (1.0 + small_exp_m1(exponent), small_exp_m1(exponent))
            } else {
                let power = exponent.exp();
                (power, power - 1.0)
            };
            *own = mass * power;
            (total, lost) = (total + *own, lost + mass * less_one);
            (first, second) = (first + *own * height, second + *own * height * height);
        }
        law.iter_mut().for_each(|mass| *mass /= total);
        let (log_total, mean) = (if total > 0.5 { lost.ln_1p() } else { total.ln() }, first / total);
        let divergence = (-*tilt * mean - log_total).max(0.0);
        let curvature = *tilt * *tilt * (second / total - mean * mean).max(1e-15 * mean * mean);
        let excess = divergence - radius;
        worst = (-log_total - radius) / *tilt;
        (least, most) = if excess > 0.0 { (least, *tilt) } else { (*tilt, most) };
        if excess.abs() <= 1e-7 * curvature.min(radius) || most - least <= 1e-12 * most {
            break;
        }
        let newton =
            *tilt * (1.0 + 2.0 * (radius.sqrt() - divergence.sqrt()) * divergence.sqrt() / curvature);
        let trusted = least < newton && newton < most && (turn < 8 || turn % 2 == 1);
        *tilt = if trusted { newton } else { (least * most).sqrt().min(least * 1e3) };
    }
    if worst.is_finite() { heights.low + heights.range * worst.max(0.0) } else { dot(law, values) }
}

/// `exp(x) - 1` to the last bit, for x within 0.01 of 0.
fn small_exp_m1(x: f64) -> f64 {
    x + x * x * (1.0 / 2.0 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x * (1.0 / 120.0 + x * (1.0 / 720.0)))))
}
