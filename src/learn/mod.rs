//! Learning without a known model.

mod simulator;

pub use simulator::{
    Draw, Learner, Magnitude, Query, Random, SampleBound, Sampled, SignalSpec, Simulator, SimulatorError,
};
