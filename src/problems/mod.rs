//! Benchmark problems of any size. The same arguments give the same model on any number of threads.

mod classic;
mod garnet;
mod rows;

pub use classic::{grid_world, inventory, machine_replacement, queue, river_swim};
pub use garnet::Garnet;
pub(crate) use rows::random_stream;
