//! What kind of policy and of bound to search for, and for how long.

use std::time::Duration;

use super::parse::number;
use super::{Mention, Refusal, Spelling};

/// With a wider gap than this share of the span, a certificate is worth its time.
const GAP_WORTH_CERTIFYING: f64 = 0.01;

#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub(crate) struct SearchOptions {
    /// Soften the constraints: maximise the reward less L times each shortfall
    #[arg(long, value_name = "L")]
    pub penalty: Option<f64>,
    /// Take one action for certain, wherever the process is, and report what that costs
    #[arg(long)]
    pub deterministic: bool,
    /// Keep one rule for all steps, and report what that costs
    #[arg(long)]
    pub stationary: bool,
    /// Find a policy with a finite memory, and a tight bound on every policy; for one constraint
    #[arg(long)]
    pub memory: bool,
    /// Find that tight bound beside a Markov policy; also for several constraints
    #[arg(long)]
    pub certify: bool,
    /// The command sets it when it is given a file for the frontier.
    #[arg(skip)]
    pub frontier: bool,
    /// Refine until the bound is within this much reward of a policy with memory [default: 0.1% of the span]
    #[arg(long, value_name = "G", value_parser = number)]
    pub gap: Option<f64>,
    #[command(flatten)]
    pub time_limit: TimeLimit,
}

#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub(crate) struct TimeLimit {
    /// Stop searching after this long, and return the best policy so far
    #[arg(long = "time-limit", id = "time_limit", value_name = "SECONDS", value_parser = number)]
    pub seconds: Option<f64>,
}

impl TimeLimit {
    /// What is left after `spent`. Too many seconds to count mean no limit.
    pub fn after(self, spent: Duration) -> Option<Duration> {
        let left = (self.seconds? - spent.as_secs_f64()).max(0.0);
        Some(Duration::try_from_secs_f64(left).unwrap_or(Duration::MAX))
    }
}

impl SearchOptions {
    pub fn check(&self) -> Result<(), Refusal> {
        for (name, given) in [("gap", self.gap), ("time_limit", self.time_limit.seconds)] {
            let value = given.unwrap_or(0.0);
            Refusal::Negative { option: Mention::Any(name), value }.unless(value >= 0.0)?;
        }
        let stray = Refusal::Needs {
            option: Mention::Any("gap"),
            any_of: vec![Mention::On("memory"), Mention::On("certify")],
            reason: "it is the target of a certificate",
        };
        stray.unless(self.gap.is_none() || self.certifies())?;
        if let Some((option, other)) = self.restriction().zip(self.certificate()) {
            return Err(Refusal::Conflict { option, other, reason: "that is about policies of every kind" });
        }
        let conflict = Refusal::Conflict {
            option: Mention::Any("penalty"),
            other: Mention::On("memory"),
            reason: "a policy with memory takes a hard constraint, not a penalty; its frontier shows every trade-off",
        };
        conflict.unless(!self.memory || self.softening().is_none())
    }

    pub fn certifies(&self) -> bool {
        self.certificate().is_some()
    }

    pub fn certificate(&self) -> Option<Mention> {
        let frontier = Mention::On("frontier").when(self.frontier);
        Mention::On("memory").when(self.memory).or(Mention::On("certify").when(self.certify)).or(frontier)
    }

    fn restriction(&self) -> Option<Mention> {
        Mention::On("deterministic")
            .when(self.deterministic)
            .or(Mention::On("stationary").when(self.stationary))
    }

    pub fn check_for_calibration(&self) -> Result<(), Refusal> {
        let (option, reason) =
            (Mention::Any("calibrate"), "calibrate first, and then give the radius scale that it finds");
        self.certificate().map_or(Ok(()), |other| Err(Refusal::Conflict { option, other, reason }))
    }

    pub fn check_for_learning(&self) -> Result<(), Refusal> {
        let advice = "solve a table for that, such as one of counts";
        self.restriction().map_or(Ok(()), |option| Err(Refusal::NotFor { option, job: "learning", advice }))
    }

    /// An infinite penalty is a hard constraint, as is none.
    pub fn softening(&self) -> Option<Mention> {
        Mention::Any("penalty").when(self.penalty.is_some_and(|penalty| penalty != f64::INFINITY))
    }

    /// For a job that never has a certificate.
    pub fn unused_without_certificate(&self, spelling: Spelling) -> Vec<String> {
        let options = [
            Mention::On("certify").when(self.certify),
            Mention::On("frontier").when(self.frontier),
            Mention::Any("gap").when(self.gap.is_some()),
        ];
        spelling.unused(options, "a learned policy has no certificate")
    }

    pub fn unused_without_constraints(&self, spelling: Spelling) -> Vec<String> {
        let options = [
            self.softening(),
            Mention::On("certify").when(self.certify),
            Mention::Any("gap").when(self.gap.is_some()),
        ];
        spelling.unused(options, "the problem has no constraint")
    }
}

/// How far an answer may be from the best. `can_certify` is for a solve that could have a certificate, and has none.
pub(crate) fn describe_gap_share(share: f64, can_certify: bool, spelling: Spelling) -> String {
    let distance = format!("at most {:.3}% of the span from the best", 100.0 * share);
    if can_certify && share > GAP_WORTH_CERTIFYING {
        format!("{distance}; {} gives a tighter bound", spelling.of(&Mention::On("certify")))
    } else {
        distance
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_that_is_spent_comes_off_the_limit() {
        let left = |seconds| TimeLimit { seconds }.after(Duration::from_secs(2));
        assert_eq!(left(Some(5.0)), Some(Duration::from_secs(3)));
        assert_eq!(left(Some(1.0)), Some(Duration::ZERO));
        assert_eq!(left(Some(f64::INFINITY)), Some(Duration::MAX));
        assert_eq!(left(None), None);
    }
}
