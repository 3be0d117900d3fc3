//! A result as a person reads it, and as a script does.

use std::fmt::Display;
use std::path::PathBuf;

use serde_json::{Map, Value, json};

use super::common::Common;
use super::output;
use crate::brief::brief;
use crate::model::{Model, Problem, Sense};
use crate::request::{Spelling, describe_gap_share};
use crate::{Certificate, ConstraintValue, Result, Seconds, Solution, Status};

pub(super) fn exit_code(status: Status) -> u8 {
    if matches!(status, Status::Solved | Status::Relaxed) { 0 } else { 3 }
}

/// Lines of text under headings, and the fields of the JSON object that says the same.
#[derive(Default)]
pub(super) struct Summary {
    lines: Vec<(String, String)>,
    fields: Map<String, Value>,
    warnings: Vec<String>,
}

impl Summary {
    pub fn line(&mut self, heading: &str, text: impl Display) -> &mut Self {
        self.lines.push((heading.to_owned(), text.to_string()));
        self
    }

    pub fn fields(&mut self, object: impl serde::Serialize) -> &mut Self {
        self.fields.extend(json!(object).as_object().cloned().unwrap_or_default());
        self
    }

    pub fn warn(&mut self, warnings: &[String]) -> &mut Self {
        self.warnings.extend_from_slice(warnings);
        self
    }

    /// Says where a result went, if it was asked for.
    pub fn saved(&mut self, heading: &str, path: &Option<PathBuf>) -> &mut Self {
        path.iter().for_each(|path| _ = self.line(heading, format_args!("saved in {}", path.display())));
        self
    }

    pub fn solution<P>(&mut self, solution: &Solution<P>) -> &mut Self {
        self.values(solution, false)
    }

    /// [`Self::solution`], for a command that takes `--certify`.
    pub fn certifiable_solution<P>(&mut self, solution: &Solution<P>) -> &mut Self {
        self.values(solution, solution.constraints.len() == 1)
    }

    fn values<P>(&mut self, solution: &Solution<P>, can_certify: bool) -> &mut Self {
        let meaning = match solution.status {
            Status::Solved if solution.constraints.is_empty() => "",
            Status::Solved => ": every constraint is met",
            Status::Relaxed => ": a threshold is missed",
            Status::Infeasible => ": no policy meets the constraints, so this is the safest one",
            Status::NoFeasiblePolicyFound => ": not proved impossible; this policy violates them least",
        };
        self.line("Status", format_args!("{}{meaning}", solution.status));
        self.line("Reward", format_args!("{} in the worst case", brief(solution.reward)));
        if let Some(bound) = solution.upper_bound {
            let gap = bound - solution.reward;
            let remark = match gap {
                _ if solution.status != Status::Solved => "on policies that meet the constraints".to_owned(),
                _ if gap <= 1e-7 * bound.abs() => "so this policy is optimal".to_owned(),
                _ => format!("so at most {} is left to gain", brief(gap)),
            };
            self.line("Upper bound", format_args!("{}, {remark}", brief(bound)));
        }
        if let Some(Certificate { gap: Some(gap), span, reward_with_memory, .. }) = solution.certificate {
            let better = reward_with_memory.filter(|better| better - solution.reward > 1e-6 * span);
            let better =
                better.map_or(String::new(), |better| format!("; --memory attains {}", brief(better)));
            self.line(
                "Gap",
                format_args!("{}, or {:.3}% of the span{better}", brief(gap), 100.0 * gap / span),
            );
        } else if let Some(share) = solution.gap_share {
            self.line("Gap", describe_gap_share(share, can_certify, Spelling::Command));
        }
        solution.constraints.iter().for_each(|constraint| _ = self.line("Constraint", describe(constraint)));
        let Seconds { load, prepare, solve, verify } = solution.seconds;
        let adapter = solution.adapter.as_ref().map_or(String::new(), |name| format!(" ({name})"));
        let checked = if solution.verified { "values in f64" } else { "values in f32, not verified" };
        self.line(
            "Computed",
            format_args!(
                "in {:.2} s on {}{adapter}; {checked}",
                load + prepare + solve + verify,
                solution.backend
            ),
        );
        self.warn(&solution.warnings).fields(solution)
    }

    pub fn model(&mut self, model: &Model) -> &mut Self {
        let (states, actions, transitions) =
            (model.states().len(), model.actions().len(), model.transition_count());
        self.line("Model", format_args!("{states} states, {actions} actions, {transitions} transitions"));
        let kinds: Vec<String> = model.signals().map(|(name, kind)| format!("{name} ({kind})")).collect();
        self.line("Signals", kinds.join(", "));
        let payoffs: Map<_, _> =
            model.signals().map(|(name, kind)| (name.to_owned(), json!(kind.to_string()))).collect();
        let sizes = json!({"states": states, "actions": actions, "transitions": transitions});
        self.fields(json!({"model": sizes, "payoffs": payoffs}))
    }

    pub fn problem(&mut self, problem: &Problem) -> &mut Self {
        self.model(problem.model());
        let start = problem.start().to_string();
        let discount = if problem.discount() < 1.0 {
            format!(", discount {}", problem.discount())
        } else {
            String::new()
        };
        self.line("Episode", format_args!("{} steps{discount}; start: {start}", problem.horizon()));
        let adversary = match problem.layers()[0].radius {
            _ if !problem.is_robust() => "none (radius 0)".to_owned(),
            Some(_) => {
                let radii = problem.row_radii();
                let [least, median, most] = [0, radii.len() / 2, radii.len() - 1].map(|at| radii[at]);
                let confidence = problem.confidence();
                self.fields(json!({
                    "radii": {"smallest": least, "median": median, "largest": most, "confidence": confidence}
                }));
                let source =
                    confidence.map_or(String::new(), |level| format!(", for a confidence of {level}"));
                let [least, median, most] = [least, median, most].map(brief);
                format!("{}, radii from {least} to {most}, median {median}{source}", problem.ball())
            }
            None => format!("{}, radius {}", problem.ball(), problem.radius()),
        };
        self.line("Adversary", adversary).fields(json!({"start": start}))
    }

    pub fn print(&self, common: &Common) -> Result<()> {
        output::warn(&self.warnings);
        let width = self.lines.iter().map(|(heading, _)| heading.len()).max().unwrap_or(0);
        let lines = self.lines.iter().map(|(heading, text)| format!("{heading:width$}  {text}\n"));
        let mut fields = self.fields.clone();
        fields.insert("warnings".to_owned(), json!(self.warnings));
        output::print(common, fields, lines.collect::<String>())
    }
}

pub(super) fn describe(constraint: &ConstraintValue) -> String {
    let ConstraintValue { name, sense, value, threshold, attainable, met } = constraint;
    let (bound, best) =
        if *sense == Sense::AtLeast { ("at least", "highest") } else { ("at most", "lowest") };
    let verdict = if *met { "met" } else { "NOT MET" };
    format!(
        "{name} {}, {bound} {threshold}: {verdict} ({best} attainable {})",
        brief(*value),
        brief(*attainable)
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{BackendKind, Evaluation};

    fn made_up(gap_share: Option<f64>, constraints: usize) -> Evaluation {
        let name = "risk".to_owned();
        let cap = ConstraintValue {
            name,
            sense: Sense::AtMost,
            value: 1.0,
            threshold: 1.0,
            attainable: 0.0,
            met: true,
        };
        Solution {
            status: Status::Solved,
            reward: 9.0,
            upper_bound: Some(10.0),
            gap_share,
            certificate: None,
            constraints: vec![cap; constraints],
            backend: BackendKind::Cpu,
            adapter: None,
            verified: true,
            seconds: Seconds::default(),
            warnings: Vec::new(),
            policy: (),
        }
    }

    fn gap_lines(summary: &Summary) -> Vec<String> {
        summary.lines.iter().filter(|(heading, _)| heading == "Gap").map(|(_, text)| text.clone()).collect()
    }

    #[test]
    fn a_wide_gap_suggests_a_certificate_only_where_one_can_be_had() {
        let solved = |solution: &Evaluation| gap_lines(Summary::default().certifiable_solution(solution));
        let wide = made_up(Some(0.025), 1);
        let plain = "at most 2.500% of the span from the best";
        assert_eq!(solved(&wide), [format!("{plain}; --certify gives a tighter bound")]);
        assert_eq!(solved(&made_up(Some(0.025), 2)), [plain]);
        assert_eq!(gap_lines(Summary::default().solution(&wide)), [plain]);
        assert_eq!(solved(&made_up(Some(0.01), 1)), ["at most 1.000% of the span from the best"]);
        assert!(solved(&made_up(None, 1)).is_empty());

        let certificate = Certificate {
            gap: Some(1.0),
            span: 40.0,
            reward_with_memory: None,
            table_bytes: 0,
            frontier: vec![],
        };
        assert_eq!(
            solved(&Solution { certificate: Some(certificate), ..wide }),
            ["1, or 2.500% of the span"]
        );
    }
}
