//! The question that is asked of a model: the discount, the adversary's set and the constraints.

use clap::ValueEnum;

use super::{Mention, Refusal, assignment};
use crate::model::{Ball, Constraint, ProblemBuilder, Reach, ball_name};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Set {
    #[default]
    Tv,
    Chi2,
    Kl,
    Wasserstein,
}

impl Set {
    /// With the default reach and order.
    pub fn ball(self) -> Ball {
        match self {
            Self::Tv => Ball::Tv(Reach::Anywhere),
            Self::Chi2 => Ball::ChiSquared,
            Self::Kl => Ball::Kl,
            Self::Wasserstein => Ball::Wasserstein(1.0),
        }
    }

    fn named(name: &str) -> Option<Self> {
        Self::from_str(name.trim(), true).ok()
    }
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum ReachName {
    Anywhere,
    Listed,
}

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct ProblemOptions {
    /// The discount on every signal
    #[arg(long, value_name = "G", default_value_t = Self::default().discount)]
    pub discount: f64,
    /// The shape of the adversary's ball around each row
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub set: Set,
    /// The radius of the ball, for rows that have none of their own
    #[arg(long, value_name = "R", default_value_t = Self::default().radius)]
    pub radius: f64,
    /// Set each row's TV radius from its counts, to cover the true model with this probability
    #[arg(long, value_name = "P")]
    pub confidence: Option<f64>,
    /// Where a TV adversary may send probability [default: anywhere]
    #[arg(long, value_enum, ignore_case = true)]
    pub reach: Option<ReachName>,
    /// The order of the Wasserstein distance [default: 1]
    #[arg(long, value_name = "K")]
    pub order: Option<f64>,
    #[command(flatten)]
    pub thresholds: Thresholds,
}

impl Default for ProblemOptions {
    fn default() -> Self {
        Self {
            discount: 1.0,
            set: Set::default(),
            radius: 0.0,
            confidence: None,
            reach: None,
            order: None,
            thresholds: Thresholds::default(),
        }
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct Thresholds {
    /// A floor under a column's worst-case total; may be repeated
    #[arg(long, value_name = "COLUMN=B", value_parser = assignment::<f64>)]
    pub at_least: Vec<(String, f64)>,
    /// A cap on a column's worst-case total; may be repeated
    #[arg(long, value_name = "COLUMN=B", value_parser = assignment::<f64>)]
    pub at_most: Vec<(String, f64)>,
}

impl Thresholds {
    /// The floors, then the caps.
    pub fn constraints(&self) -> impl Iterator<Item = Constraint> {
        let floors = self.at_least.iter().map(|(name, floor)| Constraint::at_least(name, *floor));
        floors.chain(self.at_most.iter().map(|(name, cap)| Constraint::at_most(name, *cap)))
    }
}

/// [`ProblemOptions`] that have passed their rules.
pub(crate) struct ProblemSettings {
    pub discount: f64,
    pub ball: Ball,
    pub radius: f64,
    pub confidence: Option<f64>,
    pub thresholds: Thresholds,
}

impl ProblemSettings {
    pub fn apply(&self, builder: ProblemBuilder) -> ProblemBuilder {
        let builder = builder.discount(self.discount).ball(self.ball).radius(self.radius);
        let builder = self.confidence.into_iter().fold(builder, ProblemBuilder::confidence);
        self.thresholds.constraints().fold(builder, ProblemBuilder::constraint)
    }
}

impl ProblemOptions {
    /// `varied` has every value that a sweep will try. Some may name sets, whose options are then in use.
    pub fn settle(&self, has_coordinates: bool, varied: &[String]) -> Result<ProblemSettings, Refusal> {
        let varied_sets = varied.iter().filter_map(|value| Set::named(value.split('-').next()?));
        let sets: Vec<Set> = varied_sets.chain([self.set]).collect();
        for (name, is_given, owner) in [
            ("reach", self.reach.is_some(), "tv"),
            ("order", self.order.is_some(), "wasserstein"),
            ("coordinates", has_coordinates, "wasserstein"),
        ] {
            let is_used = Set::named(owner).is_some_and(|owner| sets.contains(&owner));
            let stray = Refusal::BelongsTo { option: Mention::Any(name), owner: Mention::word("set", owner) };
            stray.unless(is_used || !is_given)?;
        }
        let conflict = Refusal::Conflict {
            option: Mention::Any("confidence"),
            other: Mention::Any("radius"),
            reason: "a confidence sets the radii",
        };
        conflict.unless(self.confidence.is_none() || self.radius == 0.0)?;
        Ok(ProblemSettings {
            discount: self.discount,
            ball: self.ball(self.set),
            radius: self.radius,
            confidence: self.confidence,
            thresholds: self.thresholds.clone(),
        })
    }

    /// A sweep's values, with the reach or the order that was given added to each plain set.
    pub fn in_full(&self, values: &[String]) -> Vec<String> {
        let full = |value: &String| Set::named(value).map_or(value.clone(), |set| ball_name(self.ball(set)));
        values.iter().map(full).collect()
    }

    fn ball(&self, set: Set) -> Ball {
        match (set, self.reach, self.order) {
            (Set::Tv, Some(ReachName::Listed), _) => Ball::Tv(Reach::Listed),
            (Set::Wasserstein, _, Some(order)) => Ball::Wasserstein(order),
            _ => set.ball(),
        }
    }
}

/// In a simulation, a signal only says whose adversary to play against.
pub(crate) fn check_simulated_signal(has_signal: bool, under_worst_case: bool) -> Result<(), Refusal> {
    let owner = Mention::word("under", "worst-case");
    Refusal::BelongsTo { option: Mention::Any("signal"), owner }.unless(under_worst_case || !has_signal)
}
