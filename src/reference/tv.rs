//! Total variation: mass `radius` moves from the highest values to the lowest one within reach.

use super::operator::Outcome;

/// `law` holds every outcome within reach, with probability 0 if need be.
pub(super) fn worst_law(mut law: Vec<Outcome>, radius: f64) -> Vec<Outcome> {
    law.sort_by(|a, b| a.value.total_cmp(&b.value));
    let (lowest, mut moved) = (law[0].value, 0.0);
    for tie in law.chunk_by_mut(|a, b| a.value == b.value).rev().filter(|tie| tie[0].value > lowest) {
        let mass: f64 = tie.iter().map(|outcome| outcome.probability).sum();
        let taken = mass.min(radius - moved);
        if taken > 0.0 {
            tie.iter_mut().for_each(|outcome| outcome.probability *= 1.0 - taken / mass);
            moved += taken;
        }
    }
    law[0].probability += moved;
    law
}
