//! The flags that say where a log's features come from.

use std::path::{Path, PathBuf};

use crate::error::require;
use crate::offline::{Anchors, FeatureTable, Features, Log};
use crate::{Result, io};

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
#[command(next_help_heading = "Features (give one)")]
pub(super) struct FeatureArgs {
    /// A CSV file with state, action and a column for each feature; or anchors as .json
    #[arg(long, value_name = "FILE")]
    features: Option<PathBuf>,
    /// One feature for each logged state and action
    #[arg(long)]
    one_hot: bool,
    /// One feature for each group and action, from a CSV file with state and group
    #[arg(long, value_name = "FILE")]
    groups: Option<PathBuf>,
    /// Interpolate between evenly spaced anchors: N or LOW:HIGH:N, once or for each coordinate
    #[arg(long, value_name = "AXIS,...", value_delimiter = ',', value_parser = axis, allow_hyphen_values = true)]
    anchors: Vec<Axis>,
    /// Group states in equal bins: N or LOW:HIGH:N, once or for each coordinate
    #[arg(long, value_name = "AXIS,...", value_delimiter = ',', value_parser = axis, allow_hyphen_values = true)]
    bins: Vec<Axis>,
}

#[derive(Clone, Copy)]
struct Axis {
    /// The default is the log's own range.
    range: Option<(f64, f64)>,
    count: usize,
}

fn axis(text: &str) -> Result<Axis, String> {
    let parts: Vec<&str> = text.split(':').map(str::trim).collect();
    let read = || match parts[..] {
        [count] => Some(Axis { range: None, count: count.parse().ok()? }),
        [low, high, count] => {
            Some(Axis { range: Some((low.parse().ok()?, high.parse().ok()?)), count: count.parse().ok()? })
        }
        _ => None,
    };
    read().ok_or_else(|| "expected a count, or LOW:HIGH:COUNT".to_owned())
}

impl FeatureArgs {
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        [&self.features, &self.groups].into_iter().flatten().map(PathBuf::as_path)
    }

    fn saved_anchors(&self) -> Option<&Path> {
        self.features
            .as_deref()
            .filter(|path| path.extension().is_some_and(|kind| kind.eq_ignore_ascii_case("json")))
    }

    pub fn load(&self, log: &Path) -> Result<(Log, Features)> {
        let axes = if self.bins.is_empty() { &self.anchors } else { &self.bins };
        let is_continuous = !axes.is_empty() || self.saved_anchors().is_some();
        let log = if is_continuous { io::read_continuous_log(log) } else { io::read_log(log) }?;
        let features = match (self.saved_anchors(), &self.features, &self.groups) {
            (Some(path), ..) => io::read_anchors(path)?.into(),
            (_, Some(path), _) => io::read_features(path)?.into(),
            (.., Some(path)) => {
                let table = FeatureTable::aggregated(io::read_groups(path)?, log.actions().iter());
                table.map_err(|error| error.at(path.display()))?.into()
            }
            _ if self.one_hot => FeatureTable::one_hot(&log)?.into(),
            _ => self.grid(axes, &log)?.into(),
        };
        Ok((log, features))
    }

    fn grid(&self, axes: &[Axis], log: &Log) -> Result<Anchors> {
        let (bounds, given) = (log.bounds()?, axes.len());
        require!(
            given == 1 || given == bounds.len(),
            "{given} axes for states with {} coordinates; give one, or one each",
            bounds.len()
        );
        let positions = bounds.into_iter().zip(axes.iter().cycle()).map(|(logged, axis)| {
            let (low, high) = axis.range.unwrap_or(logged);
            // A bin's anchor is its middle.
            let inset = if self.bins.is_empty() {
                0.0
            } else {
                (high - low) / (2 * axis.count.clamp(1, 1 << 30)) as f64
            };
            Anchors::evenly(low + inset, high - inset, axis.count)
        });
        let grid = if self.bins.is_empty() { Anchors::interpolating } else { Anchors::nearest };
        grid(positions.collect::<Result<_>>()?, log.actions().iter())
    }
}
