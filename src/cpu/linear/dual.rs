//! Every feature's worst case `ν` at one step, by the cheapest way that the law's form allows.
//!
//! | Law | TV | χ² and KL |
//! |---|---|---|
//! | Each feature lists its nodes | Exact, feature by feature | The same |
//! | Rows of masses | Exact, in one scan | On a ladder if masses can be negative, and otherwise exact |
//! | A factor of `Λ` | On a ladder | On a ladder |
//!
//! With no adversary, `ν` is the plain mean.

use super::ladder::Ladder;
use super::scan;
use super::worst_case::{self, Atom};
use crate::backend::linear::Backup;
use crate::linear::{Basis, Dynamics, Gains, Law};
use crate::model::Kernel;

/// Adds `discount ν` to the weights, and sets what fixes each worst law.
pub(super) fn add_worst_cases(
    dynamics: &Dynamics,
    law: &Law,
    values: &[f64],
    gains: &Gains,
    backup: &mut Backup,
) {
    let dimension = dynamics.dimension();
    let lowest = gains.lowest(values);
    let rising = |atoms: &mut Vec<Atom>| atoms.sort_unstable_by(|a, b| a.value.total_cmp(&b.value));
    match &law.basis {
        _ if dynamics.kernel == Kernel::Nominal && gains.centred => {
            let means = law.means(dimension, |node| values[node] - lowest);
            let weights = backup.weights.iter_mut().zip(means);
            weights.for_each(|(weight, mean)| *weight += dynamics.discount * (lowest + mean));
            backup.levels.fill(f64::INFINITY);
        }
        Basis::Unit(nodes_of) => each_feature(dynamics, (gains, lowest), backup, |feature, atoms| {
            atoms.extend(nodes_of.row(feature).map(|(node, mass)| Atom { value: values[node], mass }));
            rising(atoms);
        }),
        Basis::Rows(_) if !dynamics.is_tilted() => {
            scan::add_worst_cases(dynamics, law, values, gains, backup)
        }
        Basis::Rows(rows) if !dynamics.is_signed => {
            each_feature(dynamics, (gains, lowest), backup, |feature, atoms| {
                let mass = |node| {
                    law.mix.row(node).map(|(row, weight)| weight * rows[row * dimension + feature]).sum()
                };
                let all = values.iter().enumerate().map(|(node, &value)| Atom { value, mass: mass(node) });
                atoms.extend(all.filter(|atom| atom.mass > 0.0));
                rising(atoms);
            })
        }
        _ => {
            let ladder = Ladder::new(dynamics, values);
            let masses = ladder.masses(law, values, dimension);
            each_feature(dynamics, (gains, lowest), backup, |feature, atoms| {
                let own = ladder.rungs.iter().zip(masses[feature..].iter().step_by(dimension));
                atoms.extend(
                    own.filter(|(_, mass)| **mass != 0.0).map(|(&value, &mass)| Atom { value, mass }),
                );
            });
        }
    }
}

/// `list` gives a feature's law, in rising order of value.
fn each_feature(
    dynamics: &Dynamics,
    (gains, lowest): (&Gains, f64),
    backup: &mut Backup,
    list: impl Fn(usize, &mut Vec<Atom>),
) {
    let mut atoms = Vec::new();
    for (feature, &radius) in dynamics.radii.iter().enumerate() {
        atoms.clear();
        list(feature, &mut atoms);
        atoms.dedup_by(|later, earlier| {
            let is_tied = later.value == earlier.value;
            earlier.mass += if is_tied { later.mass } else { 0.0 };
            is_tied
        });
        let worst = match dynamics.is_tilted() {
            true => worst_case::tilted(dynamics.kernel, &mut atoms, lowest, radius, dynamics.is_signed),
            false => worst_case::total_variation(&atoms, lowest, radius, gains.centred),
        };
        backup.weights[feature] += dynamics.discount * worst.value;
        backup.levels[feature] = worst.level;
        backup.factors[feature] = worst.factor;
        backup.strengths[feature] = worst.strength;
    }
}
