//! Every signal's total under a policy, with no adversary and with one.

use std::fmt;

use serde::Serialize;

use super::subject::{Subject, for_parts};
use crate::brief::brief;
use crate::engine::Settings;
use crate::model::{PayoffKind, Problem, Signal};
use crate::request::Mention;
use crate::{AnyPolicy, Error, Result, Solution, Solver};

/// A confidence that takes more than this share of the objective's nominal total has swamped it.
const SWAMPING_SHARE: f64 = 0.1;

/// One signal's expected total, in its own units and sign.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Total {
    /// The signal.
    pub name: String,
    /// With no adversary.
    pub nominal: f64,
    /// Against an adversary that wants less of it.
    pub lowest: f64,
    /// Against one that wants more.
    pub highest: f64,
    /// Whichever of the two is worse; `None` if it is neither the objective nor constrained, so that nothing says.
    pub worst_case: Option<f64>,
}

/// The totals of every signal of a model, and of each `ever:LABEL` of the problem.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Totals {
    /// In the model's order.
    pub signals: Vec<Total>,
    /// Why any signal is left out.
    pub warnings: Vec<String>,
}

impl fmt::Display for Total {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} with no adversary", self.name, brief(self.nominal))?;
        match self.worst_case {
            _ if self.lowest == self.highest => Ok(()),
            Some(worst) => write!(f, ", {} in the worst case", brief(worst)),
            None => write!(f, ", from {} to {} with one", brief(self.lowest), brief(self.highest)),
        }
    }
}

fn total_of(subject: &Subject, spared: &Problem, signal: Signal, settings: &Settings) -> Result<Total> {
    let problem = &*subject.problem;
    crate::error::require!(
        problem.geometry().is_none() || problem.table().columns[signal.column].kind != PayoffKind::Transition,
        "it depends on the whole transition, which the Wasserstein ball does not support"
    );
    let nominal = subject.total(spared, signal, settings)?;
    let pushed = |sign: f64| match problem.is_robust() {
        true => subject.total(problem, Signal { sign, ..signal }, settings),
        false => Ok(nominal),
    };
    let (lowest, highest) = (pushed(1.0)?, pushed(-1.0)?);
    let has_side = problem.signals().iter().any(|own| own.column == signal.column);
    let worst_case = has_side.then_some(if signal.sign > 0.0 { lowest } else { highest });
    Ok(Total { name: problem.name_of(signal).to_owned(), nominal, lowest, highest, worst_case })
}

impl Solver {
    /// Each signal's total under a policy, whether or not it has a constraint. They are computed in f64.
    ///
    /// ```
    /// use rcmdp::{Problem, Solver};
    ///
    /// let problem = Problem::builder(rcmdp::problems::inventory(10)?, 12).radius(0.05).build()?;
    /// let solution = Solver::new().solve(&problem)?;
    /// let stockouts = &Solver::new().totals(&problem, &solution.policy)?.signals[1];
    /// assert!(stockouts.lowest < stockouts.nominal && stockouts.nominal < stockouts.highest);
    /// # Ok::<(), rcmdp::Error>(())
    /// ```
    pub fn totals<'a>(&self, problem: &Problem, policy: impl Into<AnyPolicy<'a>>) -> Result<Totals> {
        let played = problem.played()?;
        let subject = Subject::new(&played, policy.into())?;
        let (settings, spared) = (self.for_given_policy(true).0, subject.problem.spared());
        let mut totals = Totals { signals: Vec::new(), warnings: Vec::new() };
        for signal in subject.problem.every_signal() {
            match total_of(&subject, &spared, signal, &settings) {
                Ok(total) => totals.signals.push(total),
                Err(Error::Input(cause)) => {
                    totals.warnings.push(format!("'{}' has no total: {cause}", spared.name_of(signal)));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(totals)
    }

    /// A warning, if the sets that a confidence gives decide much of the answer.
    pub(crate) fn swamping<P>(
        &self,
        problem: &Problem,
        policy: AnyPolicy,
        found: &Solution<P>,
    ) -> Option<String> {
        let level = problem.confidence().filter(|_| problem.is_robust())?;
        let subject = Subject::new(problem, policy).ok()?;
        let (settings, spared) = (self.for_given_policy(true).0, subject.problem.spared());
        let settings = Settings { threads: settings.threads, ..for_parts(&settings) };
        let nominal = |index: usize| subject.total(&spared, problem.signals()[index], &settings).ok();
        let objective =
            nominal(0).filter(|usual| (usual - found.reward).abs() > SWAMPING_SHARE * usual.abs());
        let (name, usual, worst) =
            objective.map(|usual| (problem.objective(), usual, found.reward)).or_else(|| {
                (1..).zip(&found.constraints).filter(|(_, own)| !own.met).find_map(|(index, own)| {
                    let usual =
                        nominal(index).filter(|usual| own.sense.sign() * (usual - own.threshold) >= 0.0)?;
                    Some((own.name.as_str(), usual, own.value))
                })
            })?;
        Some(format!(
            "the confidence swamps the answer: {name} is {} with no adversary and {} in the worst case. A confidence \
             covers every row at once, which is far more than one decision needs; try {} in its place",
            brief(usual),
            brief(worst),
            self.spelling.of(&Mention::Number("calibrate", level))
        ))
    }
}
