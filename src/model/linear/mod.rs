//! Logs, features, and the linear models and policies that are learned from them.

mod anchors;
mod dynamics;
mod episodes;
mod feature_map;
mod feature_policy;
mod feature_table;
mod layouts;
mod log;
mod log_builder;
pub(crate) mod matrix;
mod rule;
mod samples;
mod spacing;
mod sparse;

pub use anchors::Anchors;
pub use feature_map::{FeatureMap, Features};
pub use feature_policy::FeaturePolicy;
pub use feature_table::{FeatureTable, FeatureTableBuilder};
pub use log::Log;
pub use log_builder::LogBuilder;

pub(crate) use dynamics::{Dynamics, Gains, Law, Nodes, StepGains};
pub(crate) use feature_map::{Mapping, Source, label_of, point_of};
pub(crate) use log::{Labelled, Points, States};
pub(crate) use rule::{Cells, FeatureRule, LOWEST_LOGIT, rectified, softmax, take_readings};
pub(crate) use samples::{Fit, Samples};
pub(crate) use spacing::Spacing;
pub(crate) use sparse::Sparse;

/// Each step holds a few square matrices of this side.
pub(crate) const MAX_FEATURES: usize = 4096;
