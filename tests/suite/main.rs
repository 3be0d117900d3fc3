//! One binary for all integration tests, since linking is the slow part of a build.

mod support;

mod bad_input;
mod command;
mod confidence;
mod learning;
mod manual;
mod operators;
mod planning;
mod random_problem;
mod semantics;
mod stress;
