//! Learning without a known model.

pub mod offline;
mod simulator;

pub use simulator::{
    Draw, Learner, Magnitude, Query, Random, SampleBound, Sampled, SignalSpec, Simulator, SimulatorError,
};
