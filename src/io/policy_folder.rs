//! The folder in which a sweep saves each point's policy.

use std::path::PathBuf;

use super::{fingerprint, write_memory_policy, write_policy};
use crate::model::ball_name;
use crate::{AnyPolicy, Error, Point, Result, Solver, Sweep};

/// With many constraints, a name has a digest of their thresholds in place of each one.
const LONGEST_SETTINGS: usize = 160;

#[derive(Debug)]
pub(crate) struct PolicyFolder {
    path: PathBuf,
    /// The constrained signals, with only the letters that any file system takes.
    signals: Vec<String>,
    /// The sweep's fingerprint and the extension, so that no other sweep's file is replaced or taken for its own.
    ending: String,
}

impl PolicyFolder {
    /// Makes the folder, if the sweep has one.
    pub fn of(sweep: &Sweep, solver: &Solver) -> Result<Option<Self>> {
        let Some(path) = sweep.policies_out.clone() else { return Ok(None) };
        std::fs::create_dir_all(&path).map_err(|cause| Error::io(&path, cause))?;
        let plain = |name: &str| name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
        let signals = sweep.problem().constraints().iter().map(|own| plain(&own.signal)).collect();
        let ending =
            format!("{}.{}", fingerprint::of(sweep, solver), if sweep.memory { "json" } else { "csv" });
        Ok(Some(Self { path, signals, ending }))
    }

    pub fn file(&self, point: &Point) -> PathBuf {
        let optional = [("discount", point.discount), ("confidence", point.confidence)];
        let numbers = [("radius", point.radius)]
            .into_iter()
            .chain(optional.into_iter().filter_map(|(name, value)| Some((name, value?))))
            .chain(self.signals.iter().map(String::as_str).zip(point.thresholds.iter().copied()));
        let mut settings: String = numbers.map(|(name, value)| format!("_{name}={value}")).collect();
        if settings.len() > LONGEST_SETTINGS {
            settings = format!("_{:016x}", xxhash_rust::xxh3::xxh3_64(settings.as_bytes()));
        }
        self.path.join(format!("{}{settings}_{}", ball_name(point.ball), self.ending))
    }

    pub fn save(&self, point: &Point, policy: AnyPolicy) -> Result<PathBuf> {
        let file = self.file(point);
        match policy {
            AnyPolicy::Markov(policy) => write_policy(&file, policy)?,
            AnyPolicy::Memory(policy) => write_memory_policy(&file, policy)?,
        }
        Ok(file)
    }
}
