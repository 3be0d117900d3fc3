//! Why a policy takes its action in one state: what each action would lead to.

use std::fmt;

use serde::Serialize;

use super::subject::without_memory;
use super::text::{aligned, percent};
use crate::brief::brief;
use crate::error::{invalid, require};
use crate::model::{Criterion, Label, Problem};
use crate::{AnyPolicy, Result, Solver};

/// One action of a state.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Alternative {
    /// The action.
    pub action: Label,
    /// The probability that the policy gives it.
    pub probability: f64,
    /// For each signal, the worst-case total from here on if it is taken now, and the policy is followed afterwards.
    pub totals: Vec<f64>,
}

/// What [`Solver::why`] returns. It prints as a table.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Reasons {
    /// The state.
    pub state: Label,
    /// The step, as it was given; `None` with no horizon.
    pub step: Option<usize>,
    /// The objective, and then the signal of each constraint.
    pub signals: Vec<String>,
    /// Every action that the state has.
    pub actions: Vec<Alternative>,
    /// How to read the totals.
    pub notes: Vec<String>,
}

impl Solver {
    /// Each action's worst-case totals in one state. `step` is counted as an [explanation](Self::explain) counts it, and is
    /// by default the first. `seen` has the labels that earlier states of the episode had.
    pub fn why<'a>(
        &self,
        problem: &Problem,
        policy: impl Into<AnyPolicy<'a>>,
        state: impl Into<Label>,
        step: Option<usize>,
        seen: &[&str],
    ) -> Result<Reasons> {
        let (problem, policy) = without_memory(policy.into(), "an explanation")?.fitted_to(problem)?;
        let (model, table) = (problem.model(), problem.table());
        let state = model.states.at(model.find_state(&state.into())?);
        let (clock, first) = model.clock();
        require!(
            step.is_none() || !problem.is_endless(),
            "the problem has no horizon, so every step is alike; give none"
        );
        let shown = step.unwrap_or(first);
        let at = shown.checked_sub(first).filter(|&at| at < problem.horizon());
        let at = at.ok_or_else(|| {
            invalid!("there is no {clock} {shown}; it runs from {first} to {}", first + problem.horizon() - 1)
        })?;
        for label in seen {
            require!(
                table.watched.iter().any(|own| own.name == *label),
                "the policy keeps no bit for the label '{label}'"
            );
        }
        let (layer, mut actions) = (problem.layer(at), Vec::<Alternative>::new());
        for signal in 0..problem.signals().len() {
            let tables = self.tables_at(&problem, &policy, signal)?;
            let node = tables.node(at, &state, seen).expect("the state and the step were checked");
            require!(
                !layer.rows(node).is_empty(),
                "state '{state}' is terminal, so there is no action to take"
            );
            let blank = |row: usize| Alternative {
                action: model.actions.at(layer.action[row] as usize),
                probability: policy.rule(at).probability(layer, node, row),
                totals: Vec::new(),
            };
            if signal == 0 {
                actions.extend(layer.rows(node).map(blank));
            }
            actions
                .iter_mut()
                .zip(layer.rows(node))
                .for_each(|(own, row)| own.totals.push(tables.q[at][row]));
        }
        let signals = problem.signals().iter().map(|&signal| problem.name_of(signal).to_owned()).collect();
        let step = (!problem.is_endless()).then_some(shown);
        let when = step.map_or(String::new(), |step| format!(" at {clock} {step}"));
        Ok(Reasons {
            notes: notes(&problem, &format!("state '{state}'{when}")),
            state,
            step,
            signals,
            actions,
        })
    }
}

fn notes(problem: &Problem, place: &str) -> Vec<String> {
    let kind = if problem.is_robust() { "worst-case" } else { "expected" };
    let main = format!(
        "These are the {kind} totals from {place} on, if the action is taken now and the policy followed afterwards."
    );
    let others = [
        (
            problem.criterion() == Criterion::Average,
            "Under an average only their differences mean anything: each is a gain over the whole future.",
        ),
        (
            !problem.constraints().is_empty(),
            "The policy may pass over the best objective here, to save what a constraint allows for a better use.",
        ),
        (
            problem.set().is_shared,
            "The adversary spends the shared radius against the policy's own mix, so an action that it seldom takes looks better than it would be.",
        ),
    ];
    [main]
        .into_iter()
        .chain(others.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()))
        .collect()
}

impl fmt::Display for Reasons {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let header =
            ["action", "taken"].map(String::from).into_iter().chain(self.signals.iter().cloned()).collect();
        let row = |own: &Alternative| {
            [own.action.to_string(), percent(own.probability)]
                .into_iter()
                .chain(own.totals.iter().copied().map(brief))
                .collect()
        };
        let rows: Vec<Vec<String>> = [header].into_iter().chain(self.actions.iter().map(row)).collect();
        write!(f, "{}\n\n{}", aligned(&rows), self.notes.join("\n"))
    }
}
