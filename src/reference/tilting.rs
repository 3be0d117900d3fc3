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
    let (mut inside, mut outside) = (-48.0, 80.0);
    for _ in 0..56 {
        let middle = (inside + outside) / 2.0;
        let spent: f64 =
            law.iter().zip(tilted(middle)).map(|(p, q)| divergence(p.probability, q.probability)).sum();
        if spent <= radius {
            inside = middle;
        } else {
            outside = middle;
        }
    }
    tilted(inside)
}
