//! Turns the worst laws of rows into transitions with payoffs.

use crate::backend::Diversion;
use crate::model::{Layer, Payoffs, Problem, Signal};

/// A row's law with one outcome for each place. Listed entries stay, even at probability 0.
pub(super) fn tidy(nominal: &Layer, row: usize, mut law: Vec<Diversion>) -> Vec<Diversion> {
    let listed = nominal.entries(row);
    for diversion in law.iter_mut().filter(|diversion| diversion.entry.is_none()) {
        diversion.entry = listed.clone().find(|&entry| nominal.next[entry] as usize == diversion.node);
    }
    law.extend(Diversion::nominal(nominal, row).map(|listed| Diversion { probability: 0.0, ..listed }));
    law.sort_by_key(|diversion| (diversion.node, diversion.entry));
    let merged = law.chunk_by(|a, b| (a.node, a.entry) == (b.node, b.entry)).map(|same| Diversion {
        probability: same.iter().map(|diversion| diversion.probability).sum(),
        ..same[0]
    });
    merged.filter(|diversion| diversion.probability > 0.0 || diversion.entry.is_some()).collect()
}

/// What a column pays, in its own sign, on one outcome of a row.
pub(super) fn payoff(
    problem: &Problem,
    attacked: Signal,
    column: usize,
    (layer, row): (&Layer, usize),
    to: &Diversion,
) -> f64 {
    let plain = Signal { column, sign: 1.0 };
    if let Some(entry) = to.entry {
        return plain.listed(layer, row, entry);
    }
    let used = [attacked].iter().chain(problem.signals()).copied().find(|signal| signal.column == column);
    match (used, &layer.payoffs[column]) {
        // Nothing says which way is worse for a column that the problem does not use.
        (None, Payoffs::Transition(paid)) => {
            layer.entries(row).map(|at| layer.probability[at] * paid[at]).sum()
        }
        _ => {
            let signal = used.unwrap_or(plain);
            signal.sign * (signal.unlisted(layer, row) + signal.on_arrival(layer, to.node))
        }
    }
}

/// A layer with the rows of `nominal` and the probabilities of `laws`.
pub(crate) fn build(
    problem: &Problem,
    attacked: Signal,
    nominal: &Layer,
    laws: Vec<Vec<Diversion>>,
) -> Layer {
    let (mut first_entry, mut outcomes) = (vec![0], Vec::new());
    for (row, law) in laws.into_iter().enumerate() {
        outcomes.extend(tidy(nominal, row, law).into_iter().map(|to| (row, to)));
        first_entry.push(outcomes.len());
    }
    let payoffs = |(column, payoffs): (usize, &Payoffs)| match payoffs {
        Payoffs::Transition(_) => Payoffs::Transition(
            outcomes.iter().map(|(row, to)| payoff(problem, attacked, column, (nominal, *row), to)).collect(),
        ),
        shared => shared.clone(),
    };
    Layer {
        first_row: nominal.first_row.clone(),
        action: nominal.action.clone(),
        first_entry,
        next: outcomes.iter().map(|(_, to)| to.node as u32).collect(),
        probability: outcomes.iter().map(|(_, to)| to.probability).collect(),
        payoffs: nominal.payoffs.iter().enumerate().map(payoffs).collect(),
        ..Layer::default()
    }
}
