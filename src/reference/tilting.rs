//! The search shared by balls whose worst law is the nominal one, tilted towards low values.

use super::operator::Outcome;

/// Among the laws proportional to `p tilt(strength (V - min V))`, the strongest whose divergence from `p` is
/// within the radius. The divergence grows with the strength, so bisection finds it.
pub(super) fn strongest_tilt(
    law: &[Outcome],
    radius: f64,
    tilt: impl Fn(f64) -> f64,
    divergence: impl Fn(f64, f64) -> f64,
) -> Vec<Outcome> {
    let values = law.iter().map(|outcome| outcome.value);
    let lowest = values.clone().fold(f64::INFINITY, f64::min);
    let range = values.fold(lowest, f64::max) - lowest;
    if range == 0.0 {
        return law.to_vec();
    }
    let tilted = |log_strength: f64| -> Vec<Outcome> {
        let strength = log_strength.exp();
        let weigh = |o: &Outcome| o.probability * tilt(strength * ((o.value - lowest) / range));
        let total: f64 = law.iter().map(weigh).sum();
        law.iter().map(|outcome| Outcome { probability: weigh(outcome) / total, ..*outcome }).collect()
    };
    let fits = |trial: Vec<Outcome>| {
        law.iter().zip(trial).map(|(p, q)| divergence(p.probability, q.probability)).sum::<f64>() <= radius
    };
    let [inside, outside] = bisect([-48.0, 80.0], 52, |log_strength| fits(tilted(log_strength))).map(tilted);
    // At a huge radius, even neighbouring floats give laws far apart. The answer lies between them.
    let between = |share: f64| -> Vec<Outcome> {
        let mix = |(a, b): (&Outcome, &Outcome)| (1.0 - share) * a.probability + share * b.probability;
        inside.iter().zip(&outside).map(|pair| Outcome { probability: mix(pair), ..*pair.0 }).collect()
    };
    between(bisect([0.0, 1.0], 28, |share| fits(between(share)))[0])
}

/// Narrows a bracket whose first end fits.
pub(super) fn bisect(mut bracket: [f64; 2], halvings: usize, fits: impl Fn(f64) -> bool) -> [f64; 2] {
    for _ in 0..halvings {
        let middle = (bracket[0] + bracket[1]) / 2.0;
        bracket[usize::from(!fits(middle))] = middle;
    }
    bracket
}
