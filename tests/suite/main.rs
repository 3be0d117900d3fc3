//! One binary for all integration tests, since linking is the slow part of a build.

mod support;

mod archives;
mod bad_input;
mod cautions;
mod command;
mod confidence;
mod devices;
mod extremes;
mod families;
mod files;
mod fuzz;
#[cfg(target_os = "linux")]
mod hardship;
mod inspection;
mod learning;
mod manual;
mod memory;
mod memory_claims;
mod memory_command;
mod offline_default;
mod offline_files;
mod offline_paper;
mod operators;
mod options;
mod planning;
mod random_problem;
mod released;
mod rounding;
mod semantics;
mod sheet_forms;
mod stress;
mod structured;
mod sweeps;
mod terrain;
