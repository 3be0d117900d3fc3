//! Solves robust constrained Markov decision processes.
//!
//! Over `H` steps or with no horizon, find the policy with the highest worst-case reward whose worst-case constraints still hold, when
//! an adversary may move each row of the transition table within a ball. Each signal has its own adversary.
//!
//! A [`Model`] holds the table, a [`Problem`] asks a question of it, and a [`Solver`] answers with a [`Solution`].
//!
//! ```
//! use rcmdp::{ModelBuilder, Problem, Solver, Start, Status, Transition};
//!
//! let mut model = ModelBuilder::new(["reward", "wear"]);
//! model.add(Transition::new("working", "fast", "working", 0.9), &[3.0, 1.0])?;
//! model.add(Transition::new("working", "fast", "broken", 0.1), &[3.0, 1.0])?;
//! model.add(Transition::new("working", "slow", "working", 1.0), &[1.0, 0.0])?;
//!
//! let problem = Problem::builder(model.build()?, 10)
//!     .start(Start::state("working"))
//!     .radius(0.05)
//!     .at_most("wear", 2.0)
//!     .build()?;
//! let solution = Solver::new().solve(&problem)?;
//! assert_eq!(solution.status, Status::Solved);
//! assert!(solution.constraints[0].value <= 2.0);
//! # Ok::<(), rcmdp::Error>(())
//! ```

// The tests' model families name the crate as its users do.
#[cfg(test)]
extern crate self as rcmdp;

mod backend;
mod bench;
mod brief;
mod checkup;
#[doc(hidden)]
pub mod cli;
mod cpu;
mod decide;
mod engine;
mod error;
mod features;
mod gpu;
mod inspect;
pub mod io;
mod layout;
mod learn;
mod linear;
mod logs;
mod model;
mod plan;
mod policy;
pub mod problems;
mod progress;
#[cfg(all(feature = "python", not(test)))]
mod python;
mod random;
mod reference;
mod request;
mod simd;
mod solution;
mod solver;
mod sweep;

pub use backend::BackendKind;
pub use decide::{
    Alternative, Briefing, Calibrated, Chance, Comparison, Dossier, Explanation, Guideline, Instruction,
    Posterior, Reasons, Standing, Tables, Total, Totals,
};
pub use engine::Dual;
pub use error::{Error, Result};
pub use gpu::{Adapter, adapters};
pub use inspect::{
    Adversary, AnyPolicy, Episodes, Exposure, PreparedRows, Quantile, Rollouts, Spread, WorstLaws,
};
pub use learn::offline;
pub use learn::{
    Draw, Learner, Magnitude, Query, SampleBound, Sampled, SignalSpec, Simulator, SimulatorError,
};
pub use model::{
    ArrayModel, Ball, Constraint, Coordinates, Coupling, Criterion, EndValues, Label, Labels, Model,
    ModelBuilder, ModelFormat, ModelOptions, PayoffKind, Problem, ProblemBuilder, Reach, RowBatch, Sense,
    Start, Transition,
};
pub use policy::{Choice, Episode, MemoryPolicy, Policy, PolicyBuilder};
pub use progress::Progress;
pub use random::Random;
pub use request::{Draws, Nouns};
pub use solution::{
    Calibration, Certificate, ConstraintValue, Evaluation, FrontierPoint, Restriction, Seconds, Solution,
    Status,
};
pub use solver::Solver;
pub use sweep::{Axis, Baseline, Point, Sweep, SweepResult};
