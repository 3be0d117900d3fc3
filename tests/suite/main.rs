//! One binary for all integration tests, since linking is the slow part of a build.

mod support;

mod archives;
mod bad_input;
mod boxes;
mod cautions;
mod checkers;
mod command;
mod confidence;
mod devices;
mod endless;
mod everyday;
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
mod questions;
mod random_problem;
mod released;
mod rounding;
mod semantics;
mod sets_everywhere;
mod shared_radius;
mod sheet_forms;
mod stages;
mod stress;
mod structured;
mod sweeps;
mod terrain;
mod workbooks;
