//! The question that is asked of a model: the adversary's set and the constraints.

use clap::ValueEnum;

use super::{Mention, Refusal, assignment};
use crate::model::{Ball, Constraint, Coupling, ProblemBuilder, Reach, ball_name};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Set {
    #[default]
    Tv,
    Chi2,
    Kl,
    Wasserstein,
    Interval,
    Linf,
    Cvar,
    Contamination,
}

impl Set {
    /// With the default reach and order.
    pub fn ball(self) -> Ball {
        match self {
            Self::Tv => Ball::Tv(Reach::Anywhere),
            Self::Chi2 => Ball::ChiSquared,
            Self::Kl => Ball::Kl,
            Self::Wasserstein => Ball::Wasserstein(1.0),
            Self::Interval => Ball::Interval,
            Self::Linf => Ball::Linf,
            Self::Cvar => Ball::Cvar,
            Self::Contamination => Ball::Contamination(Reach::Anywhere),
        }
    }

    pub fn ball_with(self, reach: Option<ReachName>, order: Option<f64>) -> Ball {
        match (self, reach, order) {
            (Self::Tv, Some(ReachName::Listed), _) => Ball::Tv(Reach::Listed),
            (Self::Contamination, Some(ReachName::Listed), _) => Ball::Contamination(Reach::Listed),
            (Self::Wasserstein, _, Some(order)) => Ball::Wasserstein(order),
            _ => self.ball(),
        }
    }

    pub fn mention(self) -> Mention {
        Mention::word("set", format!("{self:?}").to_lowercase())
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
    /// The shape of the adversary's set around each row; interval takes the columns lower and upper [default: tv, or a model checker's intervals]
    #[arg(long, value_enum, ignore_case = true)]
    pub set: Option<Set>,
    /// The radius of the ball, for rows that have none of their own
    #[arg(long, value_name = "R", default_value_t = Self::default().radius)]
    pub radius: f64,
    /// Set each row's radius or intervals from its counts, to cover the true model with this probability
    #[arg(long, value_name = "P")]
    pub confidence: Option<f64>,
    /// Centre each row on its posterior mean, with the radius C/n for n counts; solve --calibrate finds C [default set: kl]
    #[arg(long, value_name = "C")]
    pub radius_scale: Option<f64>,
    /// The count that a posterior adds to every listed transition [default: 1]
    #[arg(long, value_name = "A")]
    pub prior: Option<f64>,
    /// What the radius is spent on; with state, even the best unconstrained policy is randomised
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub coupling: Coupling,
    /// Where a TV or contamination adversary may send probability [default: anywhere]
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
            set: None,
            radius: 0.0,
            confidence: None,
            radius_scale: None,
            prior: None,
            coupling: Coupling::default(),
            reach: None,
            order: None,
            thresholds: Thresholds::default(),
        }
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct Thresholds {
    /// A floor under a column's worst-case total, or under ever:LABEL; may be repeated
    #[arg(long, value_name = "COLUMN=B", value_parser = assignment::<f64>)]
    pub at_least: Vec<(String, f64)>,
    /// A cap on a column's worst-case total, or on ever:LABEL; may be repeated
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
    pub ball: Ball,
    pub coupling: Coupling,
    pub radius: f64,
    pub confidence: Option<f64>,
    pub radius_scale: Option<f64>,
    pub prior: Option<f64>,
    pub thresholds: Thresholds,
}

impl ProblemSettings {
    pub fn apply(&self, builder: ProblemBuilder) -> ProblemBuilder {
        let builder = builder.ball(self.ball).coupling(self.coupling).radius(self.radius);
        let builder = self.confidence.into_iter().fold(builder, ProblemBuilder::confidence);
        let builder = self.radius_scale.into_iter().fold(builder, ProblemBuilder::radius_scale);
        let builder = self.prior.into_iter().fold(builder, ProblemBuilder::prior);
        self.thresholds.constraints().fold(builder, ProblemBuilder::constraint)
    }
}

impl ProblemOptions {
    /// With the default set of a model that is, or is not, a checker's intervals.
    pub fn for_model(&self, means_intervals: bool) -> Self {
        Self { set: self.set.or(means_intervals.then_some(Set::Interval)), ..self.clone() }
    }

    /// `varied` has every value that a sweep will try. Some may name sets, whose options are then in use.
    pub fn settle(&self, has_coordinates: bool, varied: &[String]) -> Result<ProblemSettings, Refusal> {
        let varied_sets = varied.iter().filter_map(|value| Set::named(value.split('-').next()?));
        if self.radius_scale.is_some() {
            self.check_posterior_radii(Mention::Any("radius_scale"))?;
        }
        let set = self.set.or(self.radius_scale.and(Some(Set::Kl))).unwrap_or_default();
        let sets: Vec<Set> = varied_sets.chain([set]).collect();
        let is_coupled = self.coupling == Coupling::State;
        for (option, is_given, owners) in [
            (Mention::Any("reach"), self.reach.is_some(), &[Set::Tv, Set::Contamination][..]),
            (Mention::Any("order"), self.order.is_some(), &[Set::Wasserstein]),
            (Mention::Any("coordinates"), has_coordinates, &[Set::Wasserstein]),
            (Mention::word("coupling", "state"), is_coupled, &[Set::Tv, Set::Chi2, Set::Kl]),
        ] {
            let stray =
                Refusal::BelongsTo { option, owners: owners.iter().map(|owner| owner.mention()).collect() };
            stray.unless(owners.iter().any(|owner| sets.contains(owner)) || !is_given)?;
        }
        let has_confidence = self.confidence.is_some();
        for (option, other, are_given, reason) in [
            (
                "confidence",
                Mention::Any("radius"),
                has_confidence && self.radius != 0.0,
                "a confidence sets the radii",
            ),
            (
                "confidence",
                Mention::word("coupling", "state"),
                has_confidence && is_coupled,
                "it covers each row on its own",
            ),
            (
                "radius",
                Set::Interval.mention(),
                self.radius != 0.0 && set == Set::Interval,
                "the bounds come from the model; the set linf takes a radius",
            ),
        ] {
            Refusal::Conflict { option: Mention::Any(option), other, reason }.unless(!are_given)?;
        }
        Ok(ProblemSettings {
            ball: self.ball(set),
            coupling: self.coupling,
            radius: self.radius,
            confidence: self.confidence,
            radius_scale: self.radius_scale,
            prior: self.prior,
            thresholds: self.thresholds.clone(),
        })
    }

    /// For an option that sets the radii from the posterior.
    pub fn check_posterior_radii(&self, option: Mention) -> Result<(), Refusal> {
        let (radii, ball) = (
            "each sets the radii",
            "radii from a posterior are for a KL or chi-squared ball around each row",
        );
        let is_scaled = self.radius_scale.is_some() && option != Mention::Any("radius_scale");
        let others = [
            (Mention::Any("radius").when(self.radius != 0.0), radii),
            (Mention::Any("confidence").when(self.confidence.is_some()), radii),
            (Mention::Any("radius_scale").when(is_scaled), radii),
            (self.set.filter(|set| !matches!(set, Set::Kl | Set::Chi2)).map(Set::mention), ball),
            (Mention::Any("reach").when(self.reach.is_some()), ball),
            (Mention::word("coupling", "state").when(self.coupling == Coupling::State), ball),
        ];
        let found = others.into_iter().find_map(|(other, reason)| Some((other?, reason)));
        found.map_or(Ok(()), |(other, reason)| Err(Refusal::Conflict { option, other, reason }))
    }

    /// `users` are the job's own options that draw models, and `draws` says whether one of them was given.
    pub fn check_prior(&self, users: &[&'static str], draws: bool) -> Result<(), Refusal> {
        let any_of = users.iter().copied().chain(["radius_scale"]).map(Mention::Any).collect();
        Refusal::Needs { option: Mention::Any("prior"), any_of, reason: "it is the prior of a posterior" }
            .unless(self.prior.is_none() || draws || self.radius_scale.is_some())
    }

    /// A sweep's values, with the reach or the order that was given added to each plain set.
    pub fn in_full(&self, values: &[String]) -> Vec<String> {
        let full = |value: &String| Set::named(value).map_or(value.clone(), |set| ball_name(self.ball(set)));
        values.iter().map(full).collect()
    }

    fn ball(&self, set: Set) -> Ball {
        set.ball_with(self.reach, self.order)
    }
}

/// For a job whose only policy from outside is a baseline.
pub(crate) fn check_renormalising(renormalises: bool, has_baseline: bool) -> Result<(), Refusal> {
    Refusal::BelongsTo { option: Mention::On("renormalise"), owners: vec![Mention::Any("baseline")] }
        .unless(has_baseline || !renormalises)
}

/// In a simulation, a signal only says whose adversary to play against.
pub(crate) fn check_simulated_signal(has_signal: bool, under_worst_case: bool) -> Result<(), Refusal> {
    let owners = vec![Mention::word("under", "worst-case")];
    Refusal::BelongsTo { option: Mention::Any("signal"), owners }.unless(under_worst_case || !has_signal)
}
