//! Warnings about problems that are valid but may not mean what their author intended.

use super::{Layer, Problem, brief_list, column_key, confidence};

pub(super) fn find(problem: &Problem) -> Vec<String> {
    [
        own_radii(problem),
        confidence::caveat(problem),
        terminal_start(problem),
        leaky_absorbing_states(problem),
    ]
    .into_iter()
    .flatten()
    .chain(ambiguous_kinds(problem))
    .collect()
}

fn own_radii(problem: &Problem) -> Option<String> {
    (problem.radius() > 0.0 && problem.layers().iter().any(|layer| layer.radius.is_some())).then(|| {
        format!(
            "the model gives rows their own radius; {} applies only to rows without one",
            problem.radius()
        )
    })
}

fn terminal_start(problem: &Problem) -> Option<String> {
    let live = |(node, &mass): (usize, &f64)| mass > 0.0 && !problem.layer(0).rows(node).is_empty();
    (!problem.start_mass().iter().enumerate().any(live))
        .then(|| "the start is terminal, so every value is 0".into())
}

fn leaky_absorbing_states(problem: &Problem) -> Option<String> {
    if !problem.is_robust() {
        return None;
    }
    let stays = |layer: &Layer, node: usize, row: usize| {
        layer.entries(row).all(|entry| layer.next[entry] as usize == node || layer.probability[entry] == 0.0)
    };
    let leaks = |layer: &Layer, node: usize, row: usize| {
        let lists_exit = || layer.entries(row).any(|entry| layer.next[entry] as usize != node);
        let set = problem.row_set(layer, row);
        set.reaches_unlisted() && problem.node_count() > 1 || set.reaches_impossible() && lists_exit()
    };
    let rows =
        |node| problem.layers().iter().flat_map(move |layer| layer.rows(node).map(move |row| (layer, row)));
    let leaky: Vec<_> = (0..problem.node_count())
        .filter(|&node| !problem.model().ends_on_entry[node])
        .filter(|&node| rows(node).all(|(layer, row)| stays(layer, node, row)))
        .filter(|&node| rows(node).any(|(layer, row)| leaks(layer, node, row)))
        .map(|node| problem.model().states.at(node))
        .collect();
    (!leaky.is_empty()).then(|| {
        format!(
            "the adversary can pull the process out of absorbing states ({}); if they end the episode, \
             name them with --terminal",
            brief_list(&leaky)
        )
    })
}

fn ambiguous_kinds(problem: &Problem) -> impl Iterator<Item = String> {
    let matters = problem.set().reaches_unlisted();
    let used = |index: usize| problem.signals().iter().any(|signal| signal.column == index);
    let columns = problem.model().columns.iter().enumerate();
    columns.filter(move |(index, column)| matters && column.ambiguous && used(*index)).map(|(_, column)| {
        format!(
            "column '{0}' fits both the kinds row and next-state, and was read as row, so it is not paid when the \
             adversary pushes the process into a state; choose with --payoff {0}=next-state or --payoff {0}=row",
            column.name
        )
    })
}

/// For a table with no `terminated` column, in which one of these other columns may have been meant as that.
pub(super) fn unread_ending<'a>(mut columns: impl Iterator<Item = &'a String>) -> Option<String> {
    let name = columns.find(|name| {
        let key = column_key(name);
        let stem = key.strip_prefix("is_").unwrap_or(&key).trim_end_matches('s');
        matches!(stem, "done" | "terminal" | "terminate" | "terminated" | "termination")
    })?;
    Some(format!(
        "column '{name}' was not taken to end an episode; rename it 'terminated' if it marks a real end, \
         and not a time-out"
    ))
}
