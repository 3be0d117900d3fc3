//! One binary for all integration tests, since linking is the slow part of a build.

mod support;

mod operators;
