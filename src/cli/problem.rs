//! The flags that state a problem.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::Failure;
use crate::error::invalid;
use crate::model::{Ball, Constraint, Label, Model, ModelOptions, PayoffKind, Problem, Reach, Start};
use crate::{Result, io};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Set {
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
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ReachName {
    Anywhere,
    Listed,
}

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(super) struct ModelArgs {
    /// A CSV or .npz table with state, action, next_state, probability and reward
    #[arg(help_heading = "Arguments")]
    pub model: PathBuf,
    /// A state, or a CSV file with state and probability [default: uniform over non-terminal states]
    #[arg(long, value_name = "STATE|FILE")]
    start: Option<String>,
    /// States that end the episode, whatever rows they have
    #[arg(long, value_name = "STATE,...", value_delimiter = ',')]
    terminal: Vec<String>,
    /// What a column's payoff depends on: row, next-state or transition [default: the first that fits]
    #[arg(long, value_name = "COLUMN=KIND", value_parser = assignment::<PayoffKind>)]
    payoff: Vec<(String, PayoffKind)>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Problem", allow_negative_numbers = true)]
pub(super) struct ProblemArgs {
    #[command(flatten)]
    pub source: ModelArgs,
    /// The number of steps
    #[arg(long, value_name = "H", value_parser = count::<usize>)]
    horizon: usize,
    /// The discount on every signal
    #[arg(long, value_name = "G", default_value_t = 1.0)]
    discount: f64,
    /// The shape of the adversary's ball around each row
    #[arg(long, value_enum, ignore_case = true, default_value = "tv")]
    set: Set,
    /// The radius of the ball, for rows that have none of their own
    #[arg(long, value_name = "R", default_value_t = 0.0)]
    radius: f64,
    /// Set each row's TV radius from its counts, to cover the true model with this probability
    #[arg(long, value_name = "P", conflicts_with = "radius")]
    confidence: Option<f64>,
    /// Where a TV adversary may send probability [default: anywhere]
    #[arg(long, value_enum, ignore_case = true)]
    reach: Option<ReachName>,
    /// The order of the Wasserstein distance [default: 1]
    #[arg(long, value_name = "K")]
    order: Option<f64>,
    /// A CSV file with a point for each state, for Wasserstein [default: state ids on a line]
    #[arg(long, value_name = "FILE")]
    coordinates: Option<PathBuf>,
    #[command(flatten)]
    constraints: ConstraintArgs,
}

#[derive(clap::Args)]
pub(super) struct ConstraintArgs {
    /// A floor under a column's worst-case total; may be repeated
    #[arg(long, value_name = "COLUMN=B", value_parser = assignment::<f64>)]
    at_least: Vec<(String, f64)>,
    /// A cap on a column's worst-case total; may be repeated
    #[arg(long, value_name = "COLUMN=B", value_parser = assignment::<f64>)]
    at_most: Vec<(String, f64)>,
}

/// A whole number, which may be written as `1e6`.
pub(super) fn count<T: FromStr>(text: &str) -> Result<T, String> {
    let in_full = text.parse::<f64>().ok().filter(|number| number.fract() == 0.0 && *number >= 0.0);
    text.parse().or_else(|_| {
        let in_full = in_full.ok_or("expected a whole number from 0 up")?;
        in_full.to_string().parse().map_err(|_| "it is over the limit of 1.8e19".to_owned())
    })
}

pub(super) fn assignment<T: FromStr<Err: std::fmt::Display>>(text: &str) -> Result<(String, T), String> {
    let (name, value) = text.rsplit_once('=').ok_or("expected a column's name, '=' and a value")?;
    Ok((name.trim().to_owned(), value.trim().parse().map_err(|cause| format!("{cause}"))?))
}

impl ConstraintArgs {
    /// The floors, then the caps.
    pub fn all(&self) -> impl Iterator<Item = Constraint> {
        let floors = self.at_least.iter().map(|(name, floor)| Constraint::at_least(name, *floor));
        floors.chain(self.at_most.iter().map(|(name, cap)| Constraint::at_most(name, *cap)))
    }
}

impl ModelArgs {
    pub fn options(&self) -> ModelOptions {
        let options =
            self.terminal.iter().fold(ModelOptions::new(), |options, state| options.terminal(state.trim()));
        self.payoff.iter().fold(options, |options, (name, kind)| options.payoff(name, *kind))
    }

    pub fn start(&self, model: &Model) -> Result<Option<Start>> {
        self.start.as_deref().map(|given| read_start(given, model)).transpose()
    }
}

impl ProblemArgs {
    /// Every file that the problem may be read from.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        [
            Some(self.source.model.as_path()),
            self.source.start.as_deref().map(Path::new),
            self.coordinates.as_deref(),
        ]
        .into_iter()
        .flatten()
    }

    pub fn load(&self) -> Result<Problem, Failure> {
        self.load_for(&[])
    }

    /// For a problem that will also be solved under some other sets.
    pub fn load_for(&self, others: &[Set]) -> Result<Problem, Failure> {
        self.check_ball_flags(others)?;
        let model = io::read_model(&self.source.model, &self.source.options())?;
        let start = self.source.start(&model)?.unwrap_or_default();
        let mut builder = Problem::builder(model, self.horizon)
            .start(start)
            .discount(self.discount)
            .ball(self.ball(self.set))
            .radius(self.radius);
        if let Some(confidence) = self.confidence {
            builder = builder.confidence(confidence);
        }
        if let Some(path) = &self.coordinates {
            builder = builder.coordinates(io::read_coordinates(path)?);
        }
        Ok(self
            .constraints
            .all()
            .fold(builder, |builder, constraint| builder.constraint(constraint))
            .build()?)
    }

    fn check_ball_flags(&self, others: &[Set]) -> Result<(), Failure> {
        for (flag, given, owner, name) in [
            ("--reach", self.reach.is_some(), Set::Tv, "tv"),
            ("--order", self.order.is_some(), Set::Wasserstein, "wasserstein"),
            ("--coordinates", self.coordinates.is_some(), Set::Wasserstein, "wasserstein"),
        ] {
            if given && self.set != owner && !others.contains(&owner) {
                return Err(Failure::Usage(format!("{flag} belongs to --set {name} alone")));
            }
        }
        Ok(())
    }

    /// With the reach or the order that was given.
    pub fn ball(&self, set: Set) -> Ball {
        match (set, self.reach, self.order) {
            (Set::Tv, Some(ReachName::Listed), _) => Ball::Tv(Reach::Listed),
            (Set::Wasserstein, _, Some(order)) => Ball::Wasserstein(order),
            _ => set.ball(),
        }
    }
}

/// A state's name wins over a file's, which can always be written `./name`.
fn read_start(given: &str, model: &Model) -> Result<Start> {
    let label = Label::from(given.trim());
    if model.states().index_of(&label).is_some() {
        Ok(Start::State(label))
    } else if Path::new(given).exists() {
        io::read_start(given)
    } else {
        Err(invalid!("--start: '{given}' is neither a state of the model nor a file"))
    }
}
