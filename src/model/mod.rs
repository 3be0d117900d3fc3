//! Checked data: models, balls, constraints, problems and policies.

mod arrays;
mod assemble;
mod ball;
mod builder;
mod caveats;
mod confidence;
mod constraint;
mod faults;
mod geometry;
mod label;
mod layer;
pub(crate) mod limits;
pub(crate) mod linear;
mod memory;
mod payoff;
mod policy;
mod policy_builder;
mod problem;
mod reach;
mod rounding;
mod start;
mod table;

pub use arrays::ArrayModel;
pub use ball::{Ball, Reach};
pub use builder::{ModelBuilder, ModelOptions, Transition};
pub use constraint::{Constraint, Sense};
pub use geometry::Coordinates;
pub use label::{Label, Labels};
pub use memory::{Episode, MemoryPolicy};
pub use payoff::PayoffKind;
pub use policy::{Choice, Policy};
pub use policy_builder::PolicyBuilder;
pub use problem::{Problem, ProblemBuilder};
pub use start::Start;
pub use table::Model;

pub(crate) use builder::{Columns, Weights};
pub(crate) use faults::Faults;
pub(crate) use geometry::Geometry;
pub(crate) use label::{Interner, brief_list};
pub(crate) use layer::Layer;
pub(crate) use memory::{Draw, Fitted, Memory, MemoryTable, Move, Place};
pub(crate) use payoff::{Column, Payoffs, Signal, nearest_zero};
pub(crate) use policy::Rule;
pub(crate) use rounding::{check_probability, checked_sum};
pub(crate) use table::column_key;
