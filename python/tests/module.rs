//! Links the library that the Rust tests use as the Python module, so that `scripts/test` compiles it only once.

extern crate rcmdp;
