//! The flags that state a problem.

use std::path::{Path, PathBuf};

use super::Failure;
use crate::error::invalid;
use crate::model::{Label, Model, ModelOptions, PayoffKind, Problem, Start};
use crate::request::{ProblemOptions, assignment};
pub(super) use crate::request::{Set, count};
use crate::{Result, io};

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
    #[command(flatten)]
    pub options: ProblemOptions,
    /// A CSV file with a point for each state, for Wasserstein [default: state ids on a line]
    #[arg(long, value_name = "FILE")]
    coordinates: Option<PathBuf>,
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

    /// For a problem in which a sweep will try these values.
    pub fn load_for(&self, varied: &[String]) -> Result<Problem, Failure> {
        let settings = self.options.settle(self.coordinates.is_some(), varied)?;
        let model = io::read_model(&self.source.model, &self.source.options())?;
        let start = self.source.start(&model)?.unwrap_or_default();
        let mut builder = settings.apply(Problem::builder(model, self.horizon)).start(start);
        if let Some(path) = &self.coordinates {
            builder = builder.coordinates(io::read_coordinates(path)?);
        }
        Ok(builder.build()?)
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
